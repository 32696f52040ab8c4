//! Operators on structs, arrays, matrices and complex numbers.

use super::access::transposed;
use super::{convert, numbers};
use crate::ast::{BinaryOp, UnaryOp};
use crate::lower::declare::structs;
use crate::lower::report::Reporter;
use crate::lower::stored::whole;
use crate::lower::{Checked, Lowering, Prim, Ty, Val};

pub fn unary<'a>(cx: &mut Lowering<'a>, op: UnaryOp, operand: Val) -> Checked {
    let of_element = |cx: &mut Lowering<'a>, one: &[Val]| unary(cx, op, one[0].clone());
    if let Some(array) = whole::map_stored(cx, std::slice::from_ref(&operand), &of_element)? {
        return Ok(array);
    }
    let operand = convert::decay(cx, operand)?;
    convert::map(cx, &operand, &mut |cx, part| {
        let number = convert::as_number(cx, part.clone())?;
        let prim = if op == UnaryOp::Not {
            Prim::Bool
        } else {
            number.0.common(Prim::Int)
        };
        let value = numbers::cast(&mut cx.code.b, number, prim);
        Ok(Val::Scalar(
            prim,
            match op {
                UnaryOp::Plus => value,
                UnaryOp::Neg => cx.code.b.neg(value),
                UnaryOp::Not => cx.code.b.not(value),
            },
        ))
    })
}

pub fn binary<'a>(cx: &mut Lowering<'a>, op: BinaryOp, left: Val, right: Val) -> Checked {
    use BinaryOp::*;
    let is_operand = |val: &Val| !matches!(val, Val::Text(_));
    if !is_operand(&left) || !is_operand(&right) {
        return no_operation(&mut cx.report, op.symbol(), &left, &right);
    }
    let of_elements =
        |cx: &mut Lowering<'a>, pair: &[Val]| binary(cx, op, pair[0].clone(), pair[1].clone());
    if !matches!(op, Eq | Ne | Lt | Le | Gt | Ge)
        && let Some(array) = whole::map_stored(cx, &[left.clone(), right.clone()], &of_elements)?
    {
        return Ok(array);
    }
    let compares_handles = matches!(op, Eq | Ne)
        && left.ty() == right.ty()
        && left.ty().is_some_and(|ty| ty.is_handles());
    let (left, right) = match compares_handles {
        true => (left, right),
        false => (convert::decay(cx, left)?, convert::decay(cx, right)?),
    };
    let is_vector = |val: &Val| val.is_named("real3") || val.is_named("int3");
    match (op, &left, &right) {
        (_, &Val::Scalar(a, x), &Val::Scalar(b, y)) => numbers::arithmetic(cx, op, (a, x), (b, y)),
        (Eq | Ne | Lt | Le | Gt | Ge, ..) => compare_members(cx, op, &left, &right),
        (Mul, ..) if left.is_named("Matrix") && (right.is_named("Matrix") || is_vector(&right)) => {
            product(cx, &left, &right)
        }
        (Mul, ..) if is_vector(&left) && right.is_named("Matrix") => {
            product(cx, &transposed(&right), &left)
        }
        (Add | Sub | Mul | Div, ..) if is_complex_pair(&left, &right) => {
            complex_arithmetic(cx, op, &left, &right)
        }
        _ => zip(cx, op.symbol(), &left, &right, &mut |cx, a, b| {
            binary(cx, op, a, b)
        }),
    }
}

fn no_operation<T>(report: &mut Reporter, name: &str, left: &Val, right: &Val) -> Checked<T> {
    report.fail(format!(
        "`{name}` cannot combine `{}` and `{}`",
        report.describe(left),
        report.describe(right)
    ))
}

/// Applies `f` to corresponding parts. A scalar goes with every part, and a struct with every
/// element of an array.
pub fn zip<'a>(
    cx: &mut Lowering<'a>,
    name: &str,
    left: &Val,
    right: &Val,
    f: &mut impl FnMut(&mut Lowering<'a>, Val, Val) -> Checked,
) -> Checked {
    let (like, splits) = match (left, right) {
        (Val::Aggregate(a, _), Val::Aggregate(b, _)) => match (a, b) {
            (Ty::Struct(first), Ty::Struct(second)) if first.is_like(second) => (a, [true, true]),
            (Ty::Array(_, first), Ty::Array(_, second)) if first == second => (a, [true, true]),
            (Ty::Array(..), Ty::Struct(_)) => (a, [true, false]),
            (Ty::Struct(_), Ty::Array(..)) => (b, [false, true]),
            _ => return no_operation(&mut cx.report, name, left, right),
        },
        (Val::Aggregate(ty, _), Val::Scalar(..)) => (ty, [true, false]),
        (Val::Scalar(..), Val::Aggregate(ty, _)) => (ty, [false, true]),
        _ => return no_operation(&mut cx.report, name, left, right),
    };
    cx.report.spend(like.width())?;
    let part = |val: &Val, is_split: bool, position: usize| {
        if is_split {
            val.parts()[position].clone()
        } else {
            val.clone()
        }
    };
    let parts = (0..like.width()).map(|position| {
        f(
            cx,
            part(left, splits[0], position),
            part(right, splits[1], position),
        )
    });
    let parts = parts.collect::<Checked<_>>()?;
    convert::assemble(cx, like, parts)
}

/// `!=` must hold in some member, and the others in all.
fn compare_members(cx: &mut Lowering, op: BinaryOp, left: &Val, right: &Val) -> Checked {
    let members = zip(cx, op.symbol(), left, right, &mut |cx, a, b| {
        binary(cx, op, a, b)
    })?;
    let b = &mut cx.code.b;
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
pub fn dot(cx: &mut Lowering, left: &Val, right: &Val) -> Checked {
    if matches!(left, Val::Scalar(..)) != matches!(right, Val::Scalar(..)) {
        return no_operation(&mut cx.report, "dot", left, right);
    }
    fn multiply(cx: &mut Lowering, a: Val, b: Val) -> Checked {
        match (&a, &b) {
            (Val::Scalar(..), Val::Scalar(..)) => binary(cx, BinaryOp::Mul, a, b),
            _ => zip(cx, "dot", &a, &b, &mut multiply),
        }
    }
    let products = multiply(cx, left.clone(), right.clone())?;
    total(cx, &products)
}

/// The sum of all the scalars.
pub fn total(cx: &mut Lowering, val: &Val) -> Checked {
    let Val::Aggregate(_, parts) = val else {
        return Ok(val.clone());
    };
    cx.report.spend(parts.len())?;
    let mut sum = None;
    for part in parts.iter() {
        let term = total(cx, part)?;
        sum = Some(match sum {
            Some(sum) => binary(cx, BinaryOp::Add, sum, term)?,
            None => term,
        });
    }
    Ok(sum.unwrap_or_else(|| cx.code.number(cx.real, 0)))
}

/// A matrix times a vector or a matrix.
fn product(cx: &mut Lowering, matrix: &Val, right: &Val) -> Checked {
    let is_square = right.is_named("Matrix");
    let columns = if is_square {
        transposed(right)
    } else {
        Val::Void
    };
    let rows = matrix.parts().iter().map(|row| {
        if is_square {
            product(cx, &columns, row)
        } else {
            dot(cx, row, right)
        }
    });
    let rows = rows.collect::<Checked<_>>()?;
    let like = structs::core_type(cx, "real3");
    convert::assemble(cx, &like, rows)
}

fn complex_arithmetic(cx: &mut Lowering, op: BinaryOp, left: &Val, right: &Val) -> Checked {
    use BinaryOp::*;
    let mut apply = |op, a: &Val, b: &Val| binary(cx, op, a.clone(), b.clone());
    let parts = match (op, left.parts(), right.parts()) {
        (Add | Sub, [a, b], [c, d]) => [apply(op, a, c)?, apply(op, b, d)?],
        (Add | Sub, [a, b], _) => [apply(op, a, right)?, b.clone()],
        (Add, _, [c, d]) => [apply(op, left, c)?, d.clone()],
        (Sub, _, [c, d]) => [apply(op, left, c)?, unary(cx, UnaryOp::Neg, d.clone())?],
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
            let conjugate = [c.clone(), unary(cx, UnaryOp::Neg, d.clone())?];
            let conjugate = Val::Aggregate(structs::core_type(cx, "complex"), conjugate.into());
            let (numerator, denominator) = (
                complex_arithmetic(cx, Mul, left, &conjugate)?,
                dot(cx, right, right)?,
            );
            return complex_arithmetic(cx, Div, &numerator, &denominator);
        }
        (_, [a, b], _) => [apply(op, a, right)?, apply(op, b, right)?],
        _ => unreachable!("one operand is complex"),
    };
    let ty = structs::core_type(cx, "complex");
    convert::to_type(cx, Val::Braces(parts.into()), &ty)
}

/// Whether one is complex, and the other complex or a scalar.
fn is_complex_pair(left: &Val, right: &Val) -> bool {
    let operands = [left, right];
    operands.iter().any(|val| val.is_named("complex"))
        && operands
            .iter()
            .all(|val| val.is_named("complex") || matches!(val, Val::Scalar(..)))
}
