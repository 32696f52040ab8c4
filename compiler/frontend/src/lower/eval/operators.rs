//! Operators on structs, arrays, matrices and complex numbers.

use super::access::transposed;
use crate::ast::{BinaryOp, UnaryOp};
use crate::lower::{Lowerer, Outcome, Prim, Ty, Val};

impl Lowerer<'_> {
    pub(in crate::lower) fn unary(&mut self, op: UnaryOp, operand: Val) -> Outcome {
        let of_element = |this: &mut Self, one: &[Val]| this.unary(op, one[0].clone());
        if let Some(array) = self.map_stored(std::slice::from_ref(&operand), &of_element)? {
            return Ok(array);
        }
        let operand = self.decay(operand)?;
        self.map(&operand, &mut |this, part| {
            let number = this.scalar(part.clone())?;
            let prim = if op == UnaryOp::Not {
                Prim::Bool
            } else {
                number.0.common(Prim::Int)
            };
            let value = this.cast(number, prim);
            Ok(Val::Scalar(
                prim,
                match op {
                    UnaryOp::Plus => value,
                    UnaryOp::Neg => this.cx.b.neg(value),
                    UnaryOp::Not => this.cx.b.not(value),
                },
            ))
        })
    }

    pub(in crate::lower) fn binary(&mut self, op: BinaryOp, left: Val, right: Val) -> Outcome {
        use BinaryOp::*;
        let is_operand = |val: &Val| !matches!(val, Val::Text(_));
        if !is_operand(&left) || !is_operand(&right) {
            return self.no_operation(op.symbol(), &left, &right);
        }
        let of_elements =
            |this: &mut Self, pair: &[Val]| this.binary(op, pair[0].clone(), pair[1].clone());
        if !matches!(op, Eq | Ne | Lt | Le | Gt | Ge)
            && let Some(array) = self.map_stored(&[left.clone(), right.clone()], &of_elements)?
        {
            return Ok(array);
        }
        let compares_handles = matches!(op, Eq | Ne)
            && left.ty() == right.ty()
            && left.ty().is_some_and(|ty| ty.is_handles());
        let (left, right) = match compares_handles {
            true => (left, right),
            false => (self.decay(left)?, self.decay(right)?),
        };
        let is_vector = |val: &Val| val.is_named("real3") || val.is_named("int3");
        match (op, &left, &right) {
            (_, &Val::Scalar(a, x), &Val::Scalar(b, y)) => self.arithmetic(op, (a, x), (b, y)),
            (Eq | Ne | Lt | Le | Gt | Ge, ..) => self.compare_members(op, &left, &right),
            (Mul, ..)
                if left.is_named("Matrix") && (right.is_named("Matrix") || is_vector(&right)) =>
            {
                self.product(&left, &right)
            }
            (Mul, ..) if is_vector(&left) && right.is_named("Matrix") => {
                self.product(&transposed(&right), &left)
            }
            (Add | Sub | Mul | Div, ..) if is_complex_pair(&left, &right) => {
                self.complex(op, &left, &right)
            }
            _ => self.zip(op.symbol(), &left, &right, &mut |this, a, b| {
                this.binary(op, a, b)
            }),
        }
    }

    fn no_operation<T>(&mut self, name: &str, left: &Val, right: &Val) -> Outcome<T> {
        self.fail(format!(
            "`{name}` cannot combine `{}` and `{}`",
            self.describe(left),
            self.describe(right)
        ))
    }

    /// Applies `f` to corresponding parts. A scalar goes with every part, and a struct with every
    /// element of an array.
    pub(in crate::lower) fn zip(
        &mut self,
        name: &str,
        left: &Val,
        right: &Val,
        f: &mut impl FnMut(&mut Self, Val, Val) -> Outcome,
    ) -> Outcome {
        let (like, splits) = match (left, right) {
            (Val::Aggregate(a, _), Val::Aggregate(b, _)) => match (a, b) {
                (Ty::Struct(first), Ty::Struct(second)) if first.is_like(second) => {
                    (a, [true, true])
                }
                (Ty::Array(_, first), Ty::Array(_, second)) if first == second => (a, [true, true]),
                (Ty::Array(..), Ty::Struct(_)) => (a, [true, false]),
                (Ty::Struct(_), Ty::Array(..)) => (b, [false, true]),
                _ => return self.no_operation(name, left, right),
            },
            (Val::Aggregate(ty, _), Val::Scalar(..)) => (ty, [true, false]),
            (Val::Scalar(..), Val::Aggregate(ty, _)) => (ty, [false, true]),
            _ => return self.no_operation(name, left, right),
        };
        self.spend(like.width())?;
        let part = |val: &Val, is_split: bool, position: usize| {
            if is_split {
                val.parts()[position].clone()
            } else {
                val.clone()
            }
        };
        let parts = (0..like.width()).map(|position| {
            f(
                self,
                part(left, splits[0], position),
                part(right, splits[1], position),
            )
        });
        let parts = parts.collect::<Outcome<_>>()?;
        self.assemble(like, parts)
    }

    /// `!=` must hold in some member, and the others in all.
    fn compare_members(&mut self, op: BinaryOp, left: &Val, right: &Val) -> Outcome {
        let members = self.zip(op.symbol(), left, right, &mut |this, a, b| {
            this.binary(op, a, b)
        })?;
        let b = &mut self.cx.b;
        let empty = b.constant(op != BinaryOp::Ne);
        let all = members
            .leaves()
            .into_iter()
            .fold(empty, |so_far, member| match op {
                BinaryOp::Ne => b.or(so_far, member),
                _ => b.and(so_far, member),
            });
        Ok(Val::Scalar(Prim::Bool, all))
    }

    /// The sum of the products of corresponding parts, from the first on.
    pub(in crate::lower) fn dot(&mut self, left: &Val, right: &Val) -> Outcome {
        if matches!(left, Val::Scalar(..)) != matches!(right, Val::Scalar(..)) {
            return self.no_operation("dot", left, right);
        }
        fn multiply(this: &mut Lowerer, a: Val, b: Val) -> Outcome {
            match (&a, &b) {
                (Val::Scalar(..), Val::Scalar(..)) => this.binary(BinaryOp::Mul, a, b),
                _ => this.zip("dot", &a, &b, &mut multiply),
            }
        }
        let products = multiply(self, left.clone(), right.clone())?;
        self.total(&products)
    }

    /// The sum of all the scalars.
    pub(in crate::lower) fn total(&mut self, val: &Val) -> Outcome {
        let Val::Aggregate(_, parts) = val else {
            return Ok(val.clone());
        };
        self.spend(parts.len())?;
        let mut sum = None;
        for part in parts.iter() {
            let term = self.total(part)?;
            sum = Some(match sum {
                Some(sum) => self.binary(BinaryOp::Add, sum, term)?,
                None => term,
            });
        }
        Ok(sum.unwrap_or_else(|| self.number(self.real, 0)))
    }

    /// A matrix times a vector or a matrix.
    fn product(&mut self, matrix: &Val, right: &Val) -> Outcome {
        let is_square = right.is_named("Matrix");
        let columns = if is_square {
            transposed(right)
        } else {
            Val::Void
        };
        let rows = matrix.parts().iter().map(|row| {
            if is_square {
                self.product(&columns, row)
            } else {
                self.dot(row, right)
            }
        });
        let rows = rows.collect::<Outcome<_>>()?;
        let like = self.core_type("real3");
        self.assemble(&like, rows)
    }

    fn complex(&mut self, op: BinaryOp, left: &Val, right: &Val) -> Outcome {
        use BinaryOp::*;
        let mut apply = |op, a: &Val, b: &Val| self.binary(op, a.clone(), b.clone());
        let parts = match (op, left.parts(), right.parts()) {
            (Add | Sub, [a, b], [c, d]) => [apply(op, a, c)?, apply(op, b, d)?],
            (Add | Sub, [a, b], _) => [apply(op, a, right)?, b.clone()],
            (Add, _, [c, d]) => [apply(op, left, c)?, d.clone()],
            (Sub, _, [c, d]) => [apply(op, left, c)?, self.unary(UnaryOp::Neg, d.clone())?],
            (Mul, [a, b], [c, d]) => {
                let [ac, bd, ad, bc] = [
                    apply(Mul, a, c)?,
                    apply(Mul, b, d)?,
                    apply(Mul, a, d)?,
                    apply(Mul, b, c)?,
                ];
                [apply(Sub, &ac, &bd)?, apply(Add, &ad, &bc)?]
            }
            (Mul, _, [c, d]) => [apply(op, left, c)?, apply(op, left, d)?],
            (_, _, [c, d]) => {
                let conjugate = [c.clone(), self.unary(UnaryOp::Neg, d.clone())?];
                let conjugate = Val::Aggregate(self.core_type("complex"), conjugate.into());
                let (numerator, denominator) = (
                    self.complex(Mul, left, &conjugate)?,
                    self.dot(right, right)?,
                );
                return self.complex(Div, &numerator, &denominator);
            }
            (_, [a, b], _) => [apply(op, a, right)?, apply(op, b, right)?],
            _ => unreachable!("one operand is complex"),
        };
        let ty = self.core_type("complex");
        self.convert(Val::Braces(parts.into()), &ty)
    }
}

/// Whether one is complex, and the other complex or a scalar.
fn is_complex_pair(left: &Val, right: &Val) -> bool {
    let operands = [left, right];
    operands.iter().any(|val| val.is_named("complex"))
        && operands
            .iter()
            .all(|val| val.is_named("complex") || matches!(val, Val::Scalar(..)))
}
