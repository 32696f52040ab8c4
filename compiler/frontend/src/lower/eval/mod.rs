//! Expressions.

mod access;
mod calls;
mod convert;
mod memory;
mod names;
mod numbers;
mod operators;
mod overloads;
mod unmatched;

use alfven_ir::Value;

use super::{Lowerer, Outcome, Prim, Ty, Val};
use crate::ast::{BinaryOp, Expr, ExprKind};
pub use access::{Step, reaches_memory};
pub use numbers::Number;
pub use overloads::Pattern;

/// The sizes of a literal array, from the outermost brackets in. Anything else has none.
pub fn literal_sizes(mut expr: &Expr) -> Vec<usize> {
    let mut sizes = Vec::new();
    while let ExprKind::Array(elements) = &expr.kind {
        sizes.push(elements.len());
        let Some(first) = elements.first() else { break };
        expr = first;
    }
    sizes
}

impl<'a> Lowerer<'a> {
    pub(super) fn expr(&mut self, expr: &'a Expr) -> Outcome {
        let val = self.expr_in_place(expr)?;
        self.split(val)
    }

    /// As [`Self::expr`], but a stored array stays in memory.
    pub(super) fn expr_in_place(&mut self, expr: &'a Expr) -> Outcome {
        self.pointing_at(expr, |this| this.nested(|this| this.evaluate(expr)))
    }

    /// As [`Self::expr_in_place`], where braces in a literal array are known to build an `element`.
    pub(super) fn initialiser(&mut self, expr: &'a Expr, element: &Ty) -> Outcome {
        match expr.kind {
            ExprKind::Array(_) => {
                self.pointing_at(expr, |this| this.array_literal(expr, Some(element)))
            }
            _ => self.expr_in_place(expr),
        }
    }

    fn pointing_at<T>(&mut self, expr: &Expr, f: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.at, expr.span);
        let result = f(self);
        self.at = outer;
        result
    }

    fn evaluate(&mut self, expr: &'a Expr) -> Outcome {
        match &expr.kind {
            &ExprKind::Int(bits @ ..0) => Ok(self.number(Prim::Ulong, bits)),
            &ExprKind::Int(number) if i32::try_from(number).is_ok() => {
                Ok(self.number(Prim::Int, number))
            }
            &ExprKind::Int(number) => Ok(self.number(Prim::Long, number)),
            &ExprKind::Real(number) => Ok(self.real_literal(self.real, number)),
            &ExprKind::Double(number) => Ok(self.real_literal(Prim::Double, number)),
            &ExprKind::Bool(truth) => Ok(self.number(Prim::Bool, truth)),
            ExprKind::Str(text) => Ok(Val::Text(text.clone())),
            ExprKind::Name(name) => self.name(name),
            ExprKind::Unary(op, operand) => {
                let operand = self.expr_in_place(operand)?;
                self.unary(*op, operand)
            }
            ExprKind::Chain(first, rest) => self.chain(first, rest),
            ExprKind::Ternary(parts) => self.ternary(parts),
            ExprKind::Index(..) | ExprKind::Member(..) => {
                let (root, steps) = self.path(expr)?;
                let root = self.expr_in_place(root)?;
                self.follow(root, &steps)
            }
            ExprKind::Call(call) => self.call_expr(call),
            ExprKind::Method(base, call) => {
                let (base, arguments) = (self.expr(base)?, self.arguments(&call.args)?);
                self.method(&base, &call.callee, &arguments)
            }
            ExprKind::Construct(ty, arguments) => {
                let (arguments, ty) = (self.arguments(arguments)?, self.named_type(&ty.name)?);
                self.construct(&ty, arguments)
            }
            ExprKind::Braces(parts) => Ok(Val::Braces(self.arguments(parts)?.into())),
            ExprKind::Array(_) => self.array_literal(expr, None),
        }
    }

    pub(super) fn arguments(&mut self, exprs: &'a [Expr]) -> Outcome<Vec<Val>> {
        let vals = self.arguments_in_place(exprs)?;
        vals.into_iter().map(|val| self.split(val)).collect()
    }

    /// Evaluates all of them, so that each reports its errors.
    fn arguments_in_place(&mut self, exprs: &'a [Expr]) -> Outcome<Vec<Val>> {
        let evaluate = |expr| match self.expr_in_place(expr)? {
            Val::Void => self.pointing_at(expr, |this| this.mismatch("a value", &Val::Void)),
            val => Ok(val),
        };
        let all: Vec<Outcome> = exprs.iter().map(evaluate).collect();
        all.into_iter().collect()
    }

    pub(super) fn condition(&mut self, expr: &'a Expr) -> Outcome<Value> {
        let val = self.expr(expr)?;
        let truth = self.pointing_at(expr, |this| this.number_as(val, Prim::Bool))?;
        Ok(self.folded(truth))
    }

    pub(super) fn integer(&mut self, expr: &'a Expr) -> Outcome<Value> {
        let val = self.expr(expr)?;
        self.pointing_at(expr, |this| this.number_as(val, Prim::Int))
    }

    fn chain(&mut self, first: &'a Expr, rest: &'a [(BinaryOp, Expr)]) -> Outcome {
        if let Some((op @ (BinaryOp::And | BinaryOp::Or), _)) = rest.first() {
            let mut truth = self.condition(first)?;
            for (_, operand) in rest {
                truth = self.short_circuit(*op == BinaryOp::Or, truth, operand)?;
            }
            return Ok(Val::Scalar(Prim::Bool, truth));
        }
        self.warn_of_slips(first, rest);
        let mut left = self.expr_in_place(first);
        for (op, operand) in rest {
            let right = self.expr_in_place(operand);
            self.at = self.parsed.sources.join(first.span, operand.span);
            left = left.and_then(|left| {
                let [left, right] = self.compared_by_number(*op, [first, operand], [left, right?]);
                self.binary(*op, left, right)
            });
        }
        left
    }

    /// `left || right` if `deciding` is true, else `left && right`.
    fn short_circuit(&mut self, deciding: bool, left: Value, right: &'a Expr) -> Outcome<Value> {
        match self.decided(left) {
            Some(truth) if truth == deciding => Ok(left),
            Some(_) => self.condition(right),
            None => {
                let needed = if deciding { self.cx.b.not(left) } else { left };
                let (right, _) = self.either(needed, |this| this.condition(right), |_| Ok(left))?;
                Ok(if deciding {
                    self.cx.b.or(left, right)
                } else {
                    self.cx.b.and(left, right)
                })
            }
        }
    }

    fn ternary(&mut self, [condition, then, otherwise]: &'a [Expr; 3]) -> Outcome {
        let holds = self.condition(condition)?;
        let Some(truth) = self.decided(holds) else {
            let (then, otherwise) = self.either(
                holds,
                |this| this.expr_in_place(then),
                |this| this.expr_in_place(otherwise),
            )?;
            return self.choose(holds, then, otherwise);
        };
        let (taken, skipped) = if truth {
            (then, otherwise)
        } else {
            (otherwise, then)
        };
        match self.expr_in_place(taken)? {
            // `true ? 1 : 0.5` is a real, which matters to a division.
            Val::Scalar(prim, value) if prim.is_whole() => match self.type_of(skipped) {
                Some(Ty::Prim(other)) if other != prim => {
                    let common = prim.common(if other.is_handle() { self.real } else { other });
                    Ok(Val::Scalar(common, self.cast((prim, value), common)))
                }
                _ => Ok(Val::Scalar(prim, value)),
            },
            val if val.ty().is_some_and(|ty| ty.has_handles()) => match self.type_of(skipped) {
                Some(other) if !other.has_handles() => self.decay(val),
                _ => Ok(val),
            },
            val => Ok(val),
        }
    }

    /// The type of an expression that is not evaluated, if it has no errors.
    fn type_of(&mut self, expr: &'a Expr) -> Option<Ty> {
        let (mark, state) = (self.mark(), self.cx.state.without_locals());
        let ty = self.expr(expr).ok().and_then(|val| val.ty());
        self.rewind(&mark);
        (self.cx.state.pending, self.cx.state.draws) = (state.pending, state.draws);
        ty
    }

    /// A nested literal is flattened in text order, and then indexed with the first index fastest.
    fn array_literal(&mut self, literal: &'a Expr, element: Option<&Ty>) -> Outcome {
        let sizes = literal_sizes(literal);
        let mut exprs = vec![literal];
        for &size in &sizes {
            let mut inner = Vec::new();
            for row in exprs {
                match &row.kind {
                    ExprKind::Array(elements) if elements.len() == size => inner.extend(elements),
                    _ => {
                        return Err(self.report(self.error_at(
                            row.span,
                            format!("expected a list of {size} elements, like the first"),
                        )));
                    }
                }
            }
            exprs = inner;
        }
        let mut elements = Vec::new();
        for expr in exprs {
            let val = self.expr(expr)?;
            elements.push(self.pointing_at(expr, |this| match (element, &val) {
                (Some(element), Val::Braces(_) | Val::Scalar(..)) => this.convert(val, element),
                _ => this.settle(val),
            })?);
        }
        let element = self.unify_all(&mut elements)?;
        let ty = self.within_limits(Ty::array(element, &sizes))?;
        if elements
            .first()
            .is_some_and(|first| matches!(first, Val::Aggregate(Ty::Array(..), _)))
        {
            return self.convert(Val::Braces(elements.into()), &ty);
        }
        Ok(Val::from_elements(&ty, &elements))
    }
}
