//! Evaluates expressions.

use alfven_ir::Value;

use super::scope::Scope;
use super::{calls, flow, lints, names};
use crate::ast::{BinaryOp, Expr, ExprKind};
use crate::limits;
use crate::lower::declare::globals::literal_sizes;
use crate::lower::declare::structs;
use crate::lower::symbols::names_in;
use crate::lower::value::{Accessor, access, convert, losses, merge, numbers, operators};
use crate::lower::{Checked, Lowering, Prim, Ty, Val, stored};

/// The value of an expression, as separate scalars.
pub fn value<'a>(cx: &mut Lowering<'a>, scope: &Scope<'a>, expr: &'a Expr) -> Checked {
    let val = value_in_place(cx, scope, expr)?;
    stored::split_up(cx, val)
}

/// As [`value`], but a stored array stays in memory.
pub fn value_in_place<'a>(cx: &mut Lowering<'a>, scope: &Scope<'a>, expr: &'a Expr) -> Checked {
    cx.pointing_at(expr, |cx| cx.nested(|cx| evaluate(cx, scope, expr)))
}

/// As [`value_in_place`], where braces in a literal array are known to build an `element`.
pub fn initialiser<'a>(
    cx: &mut Lowering<'a>,
    scope: &Scope<'a>,
    expr: &'a Expr,
    element: &Ty,
) -> Checked {
    match expr.kind {
        ExprKind::Array(_) => {
            cx.pointing_at(expr, |cx| array_literal(cx, scope, expr, Some(element)))
        }
        _ => value_in_place(cx, scope, expr),
    }
}

fn evaluate<'a>(cx: &mut Lowering<'a>, scope: &Scope<'a>, expr: &'a Expr) -> Checked {
    match &expr.kind {
        &ExprKind::Int(bits @ ..0) => Ok(cx.code.number(Prim::Ulong, bits)),
        &ExprKind::Int(number) if i32::try_from(number).is_ok() => {
            Ok(cx.code.number(Prim::Int, number))
        }
        &ExprKind::Int(number) => Ok(cx.code.number(Prim::Long, number)),
        &ExprKind::Real(number) => Ok(losses::real_literal(cx, cx.real, number)),
        &ExprKind::Double(number) => Ok(losses::real_literal(cx, Prim::Double, number)),
        &ExprKind::Bool(truth) => Ok(cx.code.number(Prim::Bool, truth)),
        ExprKind::Str(text) => Ok(Val::Text(text.clone())),
        ExprKind::Name(name) => names::lookup(cx, scope, name),
        ExprKind::Unary(op, operand) => {
            let operand = value_in_place(cx, scope, operand)?;
            operators::unary(cx, *op, operand)
        }
        ExprKind::Chain(first, rest) => chain(cx, scope, first, rest),
        ExprKind::Ternary(parts) => ternary(cx, scope, parts),
        ExprKind::Index(..) | ExprKind::Member(..) => {
            let (root, accessors) = split_path(cx, scope, expr)?;
            let root = value_in_place(cx, scope, root)?;
            access::follow(cx, root, &accessors)
        }
        ExprKind::Call(call) => calls::call_expr(cx, scope, call),
        ExprKind::Method(base, call) => {
            let (base, arguments) = (value(cx, scope, base)?, values_of(cx, scope, &call.args)?);
            access::call_method(cx, &base, &call.callee, &arguments)
        }
        ExprKind::Construct(ty, arguments) => {
            let (arguments, ty) = (
                values_of(cx, scope, arguments)?,
                structs::named_type(cx, &ty.name)?,
            );
            convert::construct(cx, &ty, arguments)
        }
        ExprKind::Braces(parts) => Ok(Val::Braces(values_of(cx, scope, parts)?.into())),
        ExprKind::Array(_) => array_literal(cx, scope, expr, None),
    }
}

/// Splits `root.a[i]` into the root and the accessors, and evaluates the indices.
pub fn split_path<'a>(
    cx: &mut Lowering<'a>,
    scope: &Scope<'a>,
    mut expr: &'a Expr,
) -> Checked<(&'a Expr, Vec<Accessor<'a>>)> {
    let mut links = Vec::new();
    while let ExprKind::Index(base, _) | ExprKind::Member(base, _) = &expr.kind {
        links.push(&expr.kind);
        expr = base;
    }
    let accessors = links.into_iter().rev().map(|link| match link {
        ExprKind::Index(_, index) => Ok(Accessor::Index(value(cx, scope, index)?, index)),
        ExprKind::Member(_, name) => Ok(Accessor::Member(name)),
        _ => unreachable!("only these were gathered"),
    });
    Ok((expr, accessors.collect::<Checked<_>>()?))
}

pub fn values_of<'a>(
    cx: &mut Lowering<'a>,
    scope: &Scope<'a>,
    exprs: &'a [Expr],
) -> Checked<Vec<Val>> {
    let vals = values_in_place(cx, scope, exprs)?;
    vals.into_iter()
        .map(|val| stored::split_up(cx, val))
        .collect()
}

/// Evaluates all of them, so that each reports its errors.
pub fn values_in_place<'a>(
    cx: &mut Lowering<'a>,
    scope: &Scope<'a>,
    exprs: &'a [Expr],
) -> Checked<Vec<Val>> {
    let evaluate = |expr| match value_in_place(cx, scope, expr)? {
        Val::Void => cx.pointing_at(expr, |cx| cx.report.mismatch("a value", &Val::Void)),
        val => Ok(val),
    };
    let all: Vec<Checked> = exprs.iter().map(evaluate).collect();
    all.into_iter().collect()
}

/// The value of a condition, as a `Bool`.
pub fn truth_of<'a>(cx: &mut Lowering<'a>, scope: &Scope<'a>, expr: &'a Expr) -> Checked<Value> {
    let val = value(cx, scope, expr)?;
    let truth = cx.pointing_at(expr, |cx| convert::to_prim(cx, val, Prim::Bool))?;
    Ok(cx.fit.folded(&mut cx.code.b, truth))
}

pub fn integer_of<'a>(cx: &mut Lowering<'a>, scope: &Scope<'a>, expr: &'a Expr) -> Checked<Value> {
    let val = value(cx, scope, expr)?;
    cx.pointing_at(expr, |cx| convert::to_prim(cx, val, Prim::Int))
}

fn chain<'a>(
    cx: &mut Lowering<'a>,
    scope: &Scope<'a>,
    first: &'a Expr,
    rest: &'a [(BinaryOp, Expr)],
) -> Checked {
    if let Some((op @ (BinaryOp::And | BinaryOp::Or), _)) = rest.first() {
        let mut truth = truth_of(cx, scope, first)?;
        for (_, operand) in rest {
            truth = short_circuit(cx, scope, *op == BinaryOp::Or, truth, operand)?;
        }
        return Ok(Val::Scalar(Prim::Bool, truth));
    }
    lints::warn_of_slips(cx, first, rest);
    let mut left = value_in_place(cx, scope, first);
    for (op, operand) in rest {
        let right = value_in_place(cx, scope, operand);
        cx.report.at = cx.parsed.sources.join(first.span, operand.span);
        left = left.and_then(|left| {
            let [left, right] =
                compared_by_number(cx, scope, *op, [first, operand], [left, right?]);
            operators::binary(cx, *op, left, right)
        });
    }
    left
}

/// `left || right` if `deciding` is true, else `left && right`.
fn short_circuit<'a>(
    cx: &mut Lowering<'a>,
    scope: &Scope<'a>,
    deciding: bool,
    left: Value,
    right: &'a Expr,
) -> Checked<Value> {
    match cx.code.decided(left) {
        Some(truth) if truth == deciding => Ok(left),
        Some(_) => truth_of(cx, scope, right),
        None => {
            let needed = if deciding { cx.code.b.not(left) } else { left };
            let (right, _) =
                flow::either(cx, needed, |cx| truth_of(cx, scope, right), |_| Ok(left))?;
            Ok(if deciding {
                cx.code.b.or(left, right)
            } else {
                cx.code.b.and(left, right)
            })
        }
    }
}

fn ternary<'a>(
    cx: &mut Lowering<'a>,
    scope: &Scope<'a>,
    [condition, then, otherwise]: &'a [Expr; 3],
) -> Checked {
    let holds = truth_of(cx, scope, condition)?;
    let Some(truth) = cx.code.decided(holds) else {
        let (then, otherwise) = flow::either(
            cx,
            holds,
            |cx| value_in_place(cx, scope, then),
            |cx| value_in_place(cx, scope, otherwise),
        )?;
        return merge::choose(cx, holds, then, otherwise);
    };
    let (taken, skipped) = if truth {
        (then, otherwise)
    } else {
        (otherwise, then)
    };
    match value_in_place(cx, scope, taken)? {
        // `true ? 1 : 0.5` is a real, which matters to a division.
        Val::Scalar(prim, value) if prim.is_whole() => match type_of(cx, scope, skipped) {
            Some(Ty::Prim(other)) if other != prim => {
                let common = prim.common(if other.is_handle() { cx.real } else { other });
                Ok(Val::Scalar(
                    common,
                    numbers::cast(&mut cx.code.b, (prim, value), common),
                ))
            }
            _ => Ok(Val::Scalar(prim, value)),
        },
        val if val.ty().is_some_and(|ty| ty.has_handles()) => match type_of(cx, scope, skipped) {
            Some(other) if !other.has_handles() => convert::decay(cx, val),
            _ => Ok(val),
        },
        val => Ok(val),
    }
}

/// The type of an expression that is not evaluated, if it has no errors.
fn type_of<'a>(cx: &mut Lowering<'a>, scope: &Scope<'a>, expr: &'a Expr) -> Option<Ty> {
    let (mark, state) = (cx.mark(), cx.code.state.without_locals());
    let ty = value(cx, scope, expr).ok().and_then(|val| val.ty());
    cx.rewind(&mark);
    (cx.code.state.pending, cx.code.state.draws) = (state.pending, state.draws);
    ty
}

/// A nested literal is flattened in text order, and then indexed with the first index fastest.
fn array_literal<'a>(
    cx: &mut Lowering<'a>,
    scope: &Scope<'a>,
    literal: &'a Expr,
    element: Option<&Ty>,
) -> Checked {
    let sizes = literal_sizes(literal);
    let mut exprs = vec![literal];
    for &size in &sizes {
        let mut inner = Vec::new();
        for row in exprs {
            match &row.kind {
                ExprKind::Array(elements) if elements.len() == size => inner.extend(elements),
                _ => {
                    return cx.report.fail_at(
                        row.span,
                        format!("expected a list of {size} elements, like the first"),
                    );
                }
            }
        }
        exprs = inner;
    }
    let mut elements = Vec::new();
    for expr in exprs {
        let val = value(cx, scope, expr)?;
        elements.push(cx.pointing_at(expr, |cx| match (element, &val) {
            (Some(element), Val::Braces(_) | Val::Scalar(..)) => convert::to_type(cx, val, element),
            _ => convert::settle(cx, val),
        })?);
    }
    let element = convert::unify_all(cx, &mut elements)?;
    let ty = cx.report.within_limits(Ty::array(element, &sizes))?;
    if elements
        .first()
        .is_some_and(|first| matches!(first, Val::Aggregate(Ty::Array(..), _)))
    {
        return convert::to_type(cx, Val::Braces(elements.into()), &ty);
    }
    Ok(Val::from_elements(&ty, &elements))
}

/// An `int` that must be a constant. `what` names it in the error.
pub fn constant_int<'a>(
    cx: &mut Lowering<'a>,
    scope: &Scope<'a>,
    expr: &'a Expr,
    what: &str,
) -> Checked<i32> {
    let val = value(cx, scope, expr)?;
    cx.pointing_at(expr, |cx| {
        convert::as_number(cx, val).and_then(|(prim, value)| match cx.code.constant(value) {
            None => cx.report.fail(format!("{what} must be a constant")),
            Some(number) if number.as_f64() == f64::from(number.as_i32()) => Ok(number.as_i32()),
            Some(_) if prim == Prim::Long => cx.report.fail(format!("{what} is too large")),
            Some(number) => cx
                .report
                .fail(format!("{what} must be an integer, but it is {number}")),
        })
    })
}

/// Where `run_const`s number the fields, `F == n` with such an integer asks whether `F` is `Field(n)`.
fn compared_by_number<'a>(
    cx: &Lowering<'a>,
    scope: &Scope<'a>,
    op: BinaryOp,
    exprs: [&'a Expr; 2],
    mut sides: [Val; 2],
) -> [Val; 2] {
    if cx.declared.model().wishes.is_empty() || !matches!(op, BinaryOp::Eq | BinaryOp::Ne) {
        return sides;
    }
    let is_switch = |name| scope.find(name).is_none() && cx.symbols.is_run_const(name);
    for (field, number) in [(0, 1), (1, 0)] {
        if let (&Val::Scalar(Prim::Field, handle), Val::Scalar(Prim::Int, _)) =
            (&sides[field], &sides[number])
            && names_in(exprs[number]).any(is_switch)
        {
            sides[field] = Val::Scalar(Prim::Int, handle);
        }
    }
    sides
}

/// The sizes of an array, which must be constants.
pub fn constant_sizes<'a>(
    cx: &mut Lowering<'a>,
    scope: &Scope<'a>,
    dims: &'a [Expr],
) -> Checked<Vec<usize>> {
    if dims.len() > limits::VALUE_DEPTH {
        return cx.report.fail(format!(
            "an array may have at most {} indices",
            limits::VALUE_DEPTH
        ));
    }
    let size = |dim: &'a Expr| {
        let size = constant_int(cx, scope, dim, "the size of this array")?;
        usize::try_from(size).map_err(|_| {
            cx.report.raise(
                cx.report
                    .error_at(dim.span, format!("an array cannot have {size} elements")),
            )
        })
    };
    dims.iter().map(size).collect()
}
