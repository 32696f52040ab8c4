//! Numbers on which arithmetic tends to go wrong.

use alfven_ir::{Scalar, Type};
use fastrand::Rng;
use std::f64::consts::{FRAC_PI_2, LN_2};

/// Zeros, ties, the ends of the ranges and the like, with both signs.
pub fn edges(ty: Type) -> Vec<Scalar> {
    let integers = [
        0,
        1,
        2,
        3,
        31,
        32,
        33,
        63,
        64,
        (1 << 24) + 1,
        i32::MAX.into(),
        1 << 31,
        (1 << 53) + 1,
        i64::MAX,
        i64::MIN,
    ];
    let extremes = match ty {
        Type::F32 => [
            f32::from_bits(1),
            f32::MIN_POSITIVE,
            f32::MAX,
            0.5f32.next_down(),
            88.8,
            103.9,
        ]
        .map(f64::from),
        _ => [
            f64::from_bits(1),
            f64::MIN_POSITIVE,
            f64::MAX,
            0.5f64.next_down(),
            709.9,
            745.1,
        ],
    };
    let reals = [
        0.0,
        0.5,
        1.0,
        1.5,
        2.0,
        2.5,
        3.0,
        FRAC_PI_2,
        2147483648.0,
        1e19,
        f64::INFINITY,
        f64::NAN,
    ];
    let both_signs: Vec<Scalar> = match ty {
        Type::Bool => vec![false.into(), true.into()],
        Type::Int | Type::Long => integers
            .iter()
            .flat_map(|&n: &i64| [n.into(), n.wrapping_neg().into()])
            .collect(),
        Type::F16 | Type::F32 | Type::F64 => reals
            .iter()
            .chain(&extremes)
            .flat_map(|&x| [x.into(), (-x).into()])
            .collect(),
    };
    both_signs
        .into_iter()
        .map(|scalar| scalar.convert(ty))
        .collect()
}

/// A float from one of the ranges that the elementary functions tell apart, or of any bits at all.
pub fn argument(rng: &mut Rng, real: Type) -> Scalar {
    let mut within = |limit: f64| limit * (2.0 * rng.f64() - 1.0);
    let (unit, size) = (within(1.0), within(40.0).exp2());
    let number = match rng.u8(..10) {
        0 => return Scalar::from_bits(real, rng.u64(..)),
        1 | 2 => unit,
        3 | 4 => 4.0 * unit,
        5 => 1.0 + unit * size.min(0.5),
        6 => unit * if real == Type::F32 { 110.0 } else { 760.0 },
        7 => (unit * size).round() * FRAC_PI_2,
        8 => ((40.0 * unit).round() + 0.5) * LN_2 + 0.01 * rng.f64(),
        _ => unit * size,
    };
    Scalar::from(number).convert(real)
}

/// A number between -1 and 1; or, in a `wild` field, one time in eight an edge value.
pub fn field_value(rng: &mut Rng, real: Type, wild: bool) -> Scalar {
    if wild && rng.u8(..8) == 0 {
        rng.choice(edges(real)).expect("there are edges")
    } else {
        Scalar::from(2.0 * rng.f64() - 1.0).convert(real)
    }
}
