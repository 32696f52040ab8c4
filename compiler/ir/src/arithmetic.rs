//! What each arithmetic operation gives. The interpreter and constant folding share this.

use crate::{Binary, Compare, Op, Scalar, Type, Unary, Value, math};

/// The result of `op`, if it is arithmetic on operands alone.
#[inline]
pub fn evaluate(op: &Op, ty: Type, get: impl Fn(Value) -> Scalar) -> Option<Scalar> {
    Some(match *op {
        Op::Const(scalar) => scalar,
        Op::Unary(op, a) => unary(op, get(a)),
        Op::Binary(op, a, b) => binary(op, get(a), get(b)),
        Op::Compare(op, a, b) => compare(op, get(a), get(b)).into(),
        Op::Fma(a, b, c) => fma(get(a), get(b), get(c)),
        Op::Select(condition, a, b) => get(if get(condition).as_bool() { a } else { b }),
        Op::Convert(a) => get(a).convert(ty),
        Op::Reinterpret(a) => Scalar::from_bits(ty, get(a).bits()),
        Op::Call(function, ref arguments) => {
            let arguments: Vec<Scalar> = arguments.iter().map(|&argument| get(argument)).collect();
            math::evaluate(function, &arguments)
        }
        _ => return None,
    })
}

/// See [`Unary`].
pub fn unary(op: Unary, a: Scalar) -> Scalar {
    let (x, n) = (a.as_f64(), a.as_i64());
    let integer = |n: i64| Scalar::from(n).convert(a.ty());
    let float = match op {
        Unary::Not if a.ty() == Type::Bool => return (!a.as_bool()).into(),
        Unary::Not => return integer(!n),
        Unary::Neg if a.ty().is_integer() => return integer(n.wrapping_neg()),
        Unary::Abs if a.ty().is_integer() => return integer(n.wrapping_abs()),
        Unary::Neg => -x,
        Unary::Abs => x.abs(),
        Unary::Sqrt => x.sqrt(),
        Unary::Floor => x.floor(),
        Unary::Ceil => x.ceil(),
        Unary::Trunc => x.trunc(),
        Unary::Nearest => x.round_ties_even(),
    };
    Scalar::from(float).convert(a.ty())
}

/// See [`Binary`].
#[inline]
pub fn binary(op: Binary, a: Scalar, b: Scalar) -> Scalar {
    match a.ty() {
        Type::F64 => float_binary(op, a.as_f64(), b.as_f64()).into(),
        // An f64 has over twice the digits, so rounding twice gives the f32 operation's result.
        Type::F32 => (float_binary(op, a.as_f64(), b.as_f64()) as f32).into(),
        ty => Scalar::from(integer_binary(op, a, b)).convert(ty),
    }
}

fn float_binary(op: Binary, x: f64, y: f64) -> f64 {
    match op {
        Binary::Add => x + y,
        Binary::Sub => x - y,
        Binary::Mul => x * y,
        Binary::Div => x / y,
        Binary::Min | Binary::Max if x.is_nan() => y,
        Binary::Min | Binary::Max if y.is_nan() => x,
        Binary::Min => std::cmp::min_by(x, y, f64::total_cmp),
        Binary::Max => std::cmp::max_by(x, y, f64::total_cmp),
        _ => unreachable!("the verifier refuses {op:?} on floats"),
    }
}

fn integer_binary(op: Binary, a: Scalar, b: Scalar) -> i64 {
    let (x, y) = (a.as_i64(), b.as_i64());
    let count = y as u32 % (8 * a.ty().bytes() as u32);
    match op {
        Binary::Add => x.wrapping_add(y),
        Binary::Sub => x.wrapping_sub(y),
        Binary::Mul => x.wrapping_mul(y),
        Binary::Div if y == 0 => 0,
        Binary::Div => x.wrapping_div(y),
        Binary::Rem if y == 0 => x,
        Binary::Rem => x.wrapping_rem(y),
        Binary::Min => x.min(y),
        Binary::Max => x.max(y),
        Binary::And => x & y,
        Binary::Or => x | y,
        Binary::Xor => x ^ y,
        Binary::Shl => x << count,
        Binary::Shr => x >> count,
        Binary::ShrLogical => (a.bits() >> count) as i64,
    }
}

/// See [`Compare`].
pub fn compare(op: Compare, a: Scalar, b: Scalar) -> bool {
    let order = if a.ty().is_float() {
        a.as_f64().partial_cmp(&b.as_f64())
    } else {
        Some(a.as_i64().cmp(&b.as_i64()))
    };
    match (op, order) {
        (_, None) => op == Compare::Ne,
        (Compare::Eq, Some(order)) => order.is_eq(),
        (Compare::Ne, Some(order)) => order.is_ne(),
        (Compare::Lt, Some(order)) => order.is_lt(),
        (Compare::Le, Some(order)) => order.is_le(),
    }
}

fn fma(a: Scalar, b: Scalar, c: Scalar) -> Scalar {
    match a.ty() {
        Type::F32 => a.as_f32().mul_add(b.as_f32(), c.as_f32()).into(),
        _ => a.as_f64().mul_add(b.as_f64(), c.as_f64()).into(),
    }
}
