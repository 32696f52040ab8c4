//! C's arithmetic on scalars. The IR has only signed integers, so the unsigned ones are spelt out.

use alfven_ir::{Binary, Builder, Compare, Op, Scalar, Type, Value};

use super::losses;
use crate::ast::BinaryOp;
use crate::lower::{Checked, Lowering, Prim, Val};

/// A scalar with its type in the language.
pub type Number = (Prim, Value);

/// Converts a number as a cast does in C.
pub fn cast(b: &mut Builder, (from, value): Number, to: Prim) -> Value {
    match (from, to) {
        _ if from == to => value,
        (Prim::Uint, _) if to.ir() != Type::Int => {
            let long = zero_extended(b, value);
            b.convert(long, to.ir())
        }
        (Prim::Ulong, _) if to.is_float() => unsigned_to_float(b, value, to.ir()),
        (_, Prim::Ulong) if from.is_float() => float_to_unsigned(b, value),
        (_, Prim::Uint) if from.is_float() => {
            let long = b.convert(value, Type::Long);
            b.convert(long, Type::Int)
        }
        _ => b.convert(value, to.ir()),
    }
}

/// Both operands in the type that C computes in.
pub fn promote(b: &mut Builder, left: Number, right: Number) -> (Prim, Value, Value) {
    let prim = left.0.common(right.0);
    (prim, cast(b, left, prim), cast(b, right, prim))
}

pub fn arithmetic(cx: &mut Lowering, op: BinaryOp, left: Number, right: Number) -> Checked {
    use BinaryOp::*;
    if let Some(comparison) = compare(&mut cx.code.b, op, left, right) {
        return Ok(Val::Scalar(Prim::Bool, comparison));
    }
    if !matches!(op, Add | Sub | Mul | Div) && (left.0.is_float() || right.0.is_float()) {
        let error = cx.report.error(format!("`{}` needs integers", op.symbol()));
        return Err(cx.report.raise(if op == Rem {
            error.help("`mod(a, p)` takes reals")
        } else {
            error
        }));
    }
    let (prim, x, y) = match (op, left.0, right.0) {
        (BitAnd | BitOr | BitXor, Prim::Bool, Prim::Bool) => (Prim::Bool, left.1, right.1),
        (Shl | Shr, ..) => {
            let prim = left.0.common(Prim::Int);
            (
                prim,
                cast(&mut cx.code.b, left, prim),
                cast(&mut cx.code.b, right, prim),
            )
        }
        _ => promote(&mut cx.code.b, left, right),
    };
    if matches!(op, Div | Rem)
        && prim.is_whole()
        && cx.code.decided(y) == Some(false)
        && cx.code.decided(cx.code.guard) == Some(true)
    {
        cx.report.warn_user("an integer is divided by zero");
    }
    let b = &mut cx.code.b;
    let value = match op {
        Add => b.fused_add(x, y),
        Sub => b.fused_sub(x, y),
        Mul => b.mul(x, y),
        Div if prim.is_unsigned() => unsigned_quotient(b, x, y),
        Div => b.div(x, y),
        Rem if prim.is_unsigned() => {
            let quotient = unsigned_quotient(b, x, y);
            let whole = b.mul(quotient, y);
            b.sub(x, whole)
        }
        Rem => b.binary(Binary::Rem, x, y),
        Shl => b.binary(Binary::Shl, x, y),
        Shr if prim.is_unsigned() => b.binary(Binary::ShrLogical, x, y),
        Shr => b.binary(Binary::Shr, x, y),
        BitAnd | And => b.and(x, y),
        BitOr | Or => b.or(x, y),
        BitXor => b.binary(Binary::Xor, x, y),
        Eq | Ne | Lt | Le | Gt | Ge => unreachable!("comparisons came first"),
    };
    let wrapping = [(Add, Binary::Add), (Sub, Binary::Sub), (Mul, Binary::Mul)];
    if matches!(prim, Prim::Int | Prim::Long)
        && let Some((_, op)) = wrapping.into_iter().find(|pair| pair.0 == op)
    {
        losses::check_signed_arithmetic(cx, &Op::Binary(op, x, y), value);
    }
    Ok(Val::Scalar(prim, value))
}

/// The truth of a comparison, or none if `op` is not one.
pub fn compare(b: &mut Builder, op: BinaryOp, left: Number, right: Number) -> Option<Value> {
    let (compare, left, right) = match op {
        BinaryOp::Eq => (Compare::Eq, left, right),
        BinaryOp::Ne => (Compare::Ne, left, right),
        BinaryOp::Lt => (Compare::Lt, left, right),
        BinaryOp::Le => (Compare::Le, left, right),
        BinaryOp::Gt => (Compare::Lt, right, left),
        BinaryOp::Ge => (Compare::Le, right, left),
        _ => return None,
    };
    let (prim, x, y) = promote(b, left, right);
    Some(match prim.is_unsigned() {
        true => unsigned_compare(b, compare, x, y),
        false => b.compare(compare, x, y),
    })
}

fn with_constant(b: &mut Builder, op: Binary, value: Value, constant: i64) -> Value {
    let constant = b.number(b.ty(value), constant);
    b.binary(op, value, constant)
}

fn zero_extended(b: &mut Builder, int: Value) -> Value {
    let long = b.convert(int, Type::Long);
    with_constant(b, Binary::And, long, u32::MAX.into())
}

fn has_top_bit(b: &mut Builder, value: Value) -> Value {
    let zero = b.constant(Scalar::zero(b.ty(value)));
    b.compare(Compare::Lt, value, zero)
}

fn unsigned_compare(b: &mut Builder, compare: Compare, x: Value, y: Value) -> Value {
    let top_bit = if b.ty(x) == Type::Int {
        i32::MIN.into()
    } else {
        i64::MIN
    };
    let [x, y] = [x, y].map(|value| with_constant(b, Binary::Xor, value, top_bit));
    b.compare(compare, x, y)
}

/// A number too large for a signed one is halved first, keeping its last bit for the rounding.
fn unsigned_to_float(b: &mut Builder, long: Value, to: Type) -> Value {
    let (half, last_bit) = (
        with_constant(b, Binary::ShrLogical, long, 1),
        with_constant(b, Binary::And, long, 1),
    );
    let half = b.or(half, last_bit);
    let (half, small) = (b.convert(half, to), b.convert(long, to));
    let (is_large, large) = (has_top_bit(b, long), b.add(half, half));
    b.select(is_large, large, small)
}

/// A number too large for a signed one is lowered by 2^63 first, which is exact.
fn float_to_unsigned(b: &mut Builder, float: Value) -> Value {
    let top_bit = b.number(b.ty(float), -(i64::MIN as f64));
    let (is_large, rest) = (
        b.compare(Compare::Le, top_bit, float),
        b.sub(float, top_bit),
    );
    let (rest, small) = (b.convert(rest, Type::Long), b.convert(float, Type::Long));
    let large = with_constant(b, Binary::Xor, rest, i64::MIN);
    b.select(is_large, large, small)
}

/// Divides half the dividend as a signed number, doubles that, and corrects it by at most one.
fn unsigned_quotient(b: &mut Builder, x: Value, y: Value) -> Value {
    let ty = b.ty(x);
    let half = with_constant(b, Binary::ShrLogical, x, 1);
    let (half_quotient, is_large, zero) = (b.div(half, y), has_top_bit(b, y), b.number(ty, 0));
    let doubled = b.add(half_quotient, half_quotient);
    let estimate = b.select(is_large, zero, doubled);
    let product = b.mul(estimate, y);
    let remainder = b.sub(x, product);
    let (fits, is_defined) = (
        unsigned_compare(b, Compare::Le, y, remainder),
        b.compare(Compare::Ne, y, zero),
    );
    let is_short = b.and(fits, is_defined);
    let correction = b.convert(is_short, ty);
    b.add(estimate, correction)
}
