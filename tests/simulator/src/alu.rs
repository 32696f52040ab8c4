//! Arithmetic as the PTX manual defines it, which at its edges is not how Rust does.

use std::cmp::Ordering;

use super::instruction::{Comparison, Function, Rounding, Type};

#[inline(always)]
pub fn evaluate(function: Function, ty: Type, [a, b, c]: [u64; 3]) -> u64 {
    match (function, ty) {
        (Function::Move, _) => a,
        (Function::Exchange, _) => b,
        (Function::Select, _) => {
            if c != 0 {
                a
            } else {
                b
            }
        }
        (Function::Pack, _) => Type::U32.truncate(a) | b << 32,
        (Function::Convert(to, rounding), _) => convert(a, ty, to, rounding),
        (Function::RoughReciprocal, _) => roughly(1.0 / roughly(f64::from_bits(a))).to_bits(),
        (Function::RoughInverseRoot, _) => {
            roughly(1.0 / roughly(f64::from_bits(a)).sqrt()).to_bits()
        }
        (_, Type::F64) => double(function, a, b, c),
        (_, Type::F32) => single(function, a, b, c),
        _ => integer(function, ty, a, b, c),
    }
}

fn roughly(number: f64) -> f64 {
    let kept = if number.is_subnormal() {
        1 << 63
    } else {
        u64::MAX << 32
    };
    f64::from_bits(number.to_bits() & kept)
}

fn holds(comparison: Comparison, ordering: Option<Ordering>) -> u64 {
    u64::from(match ordering {
        Some(Ordering::Less) => comparison.less,
        Some(Ordering::Equal) => comparison.equal,
        Some(Ordering::Greater) => comparison.greater,
        None => comparison.unordered,
    })
}

macro_rules! float_unit {
    ($name:ident, $float:ty, $bits:ty) => {
        #[inline(always)]
        fn $name(function: Function, a: u64, b: u64, c: u64) -> u64 {
            let float = |bits: u64| <$float>::from_bits(bits as $bits);
            let (a, b, c) = (float(a), float(b), float(c));
            let result = match function {
                Function::Compare(comparison) => return holds(comparison, a.partial_cmp(&b)),
                Function::CopySign => return b.copysign(a).to_bits().into(),
                Function::Add => a + b,
                Function::Sub => a - b,
                Function::Mul => a * b,
                Function::MulAdd => a.mul_add(b, c),
                Function::Div => a / b,
                Function::Sqrt => a.sqrt(),
                Function::Reciprocal => 1.0 / a,
                Function::Neg => -a,
                Function::Abs => a.abs(),
                Function::MinOrNan | Function::MaxOrNan if a.is_nan() || b.is_nan() => {
                    <$float>::NAN
                }
                Function::Min | Function::Max if a.is_nan() => b,
                Function::Min | Function::Max if b.is_nan() => a,
                Function::Min | Function::MinOrNan => std::cmp::min_by(a, b, <$float>::total_cmp),
                Function::Max | Function::MaxOrNan => std::cmp::max_by(a, b, <$float>::total_cmp),
                _ => unreachable!("{function:?} is not decoded for floats"),
            };
            // Unlike the host's NaN, so that code which depends on a NaN's bits is found out.
            if result.is_nan() {
                (<$bits>::MAX >> 1).into()
            } else {
                result.to_bits().into()
            }
        }
    };
}

float_unit!(double, f64, u64);
float_unit!(single, f32, u32);

#[inline(always)]
fn integer(function: Function, ty: Type, a: u64, b: u64, c: u64) -> u64 {
    /// The manual leaves the result of a division by zero to the machine.
    const UNSPECIFIED: i128 = 0x5bad_5bad_5bad_5bad;
    let (x, y) = (ty.integer(a), ty.integer(b));
    let shift = Type::U32.truncate(b).min(ty.bits().into());
    let result = match function {
        Function::Compare(comparison) => return holds(comparison, Some(x.cmp(&y))),
        Function::MulWide => return ty.widened().truncate((x * y) as u64),
        Function::MulAddWide => return ty.widened().truncate(((x * y) as u64).wrapping_add(c)),
        Function::Add => x + y,
        Function::Sub => x - y,
        Function::Mul => x.wrapping_mul(y),
        Function::MulHigh => x.wrapping_mul(y) >> ty.bits(),
        Function::MulAdd => x.wrapping_mul(y).wrapping_add(c.into()),
        Function::Div => x.checked_div(y).unwrap_or(UNSPECIFIED),
        Function::Rem => x.checked_rem(y).unwrap_or(UNSPECIFIED),
        Function::Neg => -x,
        Function::Abs => x.abs(),
        Function::Min => x.min(y),
        Function::Max => x.max(y),
        Function::And => x & y,
        Function::Or => x | y,
        Function::Xor => x ^ y,
        Function::Not => !x,
        Function::ShiftLeft => x << shift,
        Function::ShiftRight => x >> shift,
        Function::LeadingZeros => (ty.truncate(a).leading_zeros() + ty.bits() - 64).into(),
        Function::CountOnes => ty.truncate(a).count_ones().into(),
        _ => unreachable!("{function:?} is not decoded for integers"),
    };
    ty.truncate(result as u64)
}

fn convert(value: u64, from: Type, to: Type, rounding: Option<Rounding>) -> u64 {
    let real = match (from, to) {
        (Type::F64, _) => f64::from_bits(value),
        (Type::F32, _) => f32::from_bits(value as u32).into(),
        (Type::F16, _) => from_half(value),
        (_, Type::F64) => return (from.integer(value) as f64).to_bits(),
        (_, Type::F32) => return (from.integer(value) as f32).to_bits().into(),
        _ => return to.truncate(from.integer(value) as u64),
    };
    let real = match rounding {
        None => real,
        Some(Rounding::Nearest) => real.round_ties_even(),
        Some(Rounding::Zero) => real.trunc(),
        Some(Rounding::Down) => real.floor(),
        Some(Rounding::Up) => real.ceil(),
    };
    let top_bit = 1i128 << (to.bits() - 1);
    match to {
        Type::F64 => real.to_bits(),
        Type::F32 => (real as f32).to_bits().into(),
        Type::F16 => to_half(real),
        // A NaN gives zero only where neither side has 64 bits.
        _ if real.is_nan() && (from == Type::F64 || to.bits() == 64) => top_bit as u64,
        Type::Signed(_) => to.truncate((real as i128).clamp(-top_bit, top_bit - 1) as u64),
        Type::Unsigned(_) => (real as i128).clamp(0, 2 * top_bit - 1) as u64,
    }
}

const HALF_INFINITY: u64 = 0x7c00;

/// The size of a half without a sign, with 65536 in place of infinity.
fn half_size(bits: u64) -> f64 {
    let (exponent, fraction) = ((bits >> 10) as i32, (bits & 0x3ff) as f64 / 1024.0);
    (f64::from(exponent.min(1)) + fraction) * f64::from(1u32 << exponent.max(1)) / 32768.0
}

fn from_half(bits: u64) -> f64 {
    let size = match bits & 0x7fff {
        finite @ ..HALF_INFINITY => half_size(finite),
        HALF_INFINITY => f64::INFINITY,
        _ => f64::NAN,
    };
    if bits & 0x8000 == 0 { size } else { -size }
}

/// Searches for the nearest, and so shares nothing with the product's rounding.
fn to_half(real: f64) -> u64 {
    if real.is_nan() {
        return 0x7fff;
    }
    let is_reached = |bits: u64| {
        let middle = (half_size(bits - 1) + half_size(bits)) / 2.0;
        real.abs() > middle || (real.abs() == middle && bits.is_multiple_of(2))
    };
    let steps = (0..15).rev().map(|bit| 1 << bit);
    let size = steps.fold(0, |bits, step| match bits + step {
        next if next <= HALF_INFINITY && is_reached(next) => next,
        _ => bits,
    });
    size | u64::from(real.is_sign_negative()) << 15
}
