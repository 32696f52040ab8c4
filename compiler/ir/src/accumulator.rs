//! Accumulators whose result does not depend on the order or grouping of the values.
//!
//! An accumulator is a slice of `u64` words, all zero when empty, which changes only by wrapping
//! addition (sums) or by unsigned maximum (least and greatest). Threads, devices and ranks can
//! therefore merge theirs word by word, in any order.
//!
//! - **A sum of floats** is exact. Word `i < DIGITS` is a signed count of units of `2^(32 i - 1074)`;
//!   the next three count NaNs, positive and negative infinities. One addition changes a digit by
//!   less than `2^32`, so [`normalise`] is due every `2^31` additions. A back end may first add
//!   values in any way that loses nothing, such as in a pair of floats.
//! - **A sum of integers** is one word, and wraps.
//! - **A least or greatest value** is one word: the greatest [`key`] so far.

use crate::{Binary, Finish, Reduction, Scalar, Type, Unary, arithmetic};

/// The digits of a sum of floats. The last is only carried into.
pub const DIGITS: usize = 67;
/// The word that counts NaNs.
pub const NAN_WORD: usize = DIGITS;
/// The word that counts positive infinities. The next counts negative ones.
pub const INFINITY_WORD: usize = DIGITS + 1;

const SIGN: u64 = 1 << 63;
const FRACTION_BITS: u32 = 52;

/// The length of an accumulator.
pub fn words(kind: Reduction, ty: Type) -> usize {
    if kind == Reduction::Sum && ty.is_float() {
        DIGITS + 3
    } else {
        1
    }
}

/// Orders values so that the wanted one is greatest, with NaN above all. An `f32` counts as an `f64`.
pub fn key(kind: Reduction, value: Scalar) -> u64 {
    let rising = if !value.ty().is_float() {
        value.as_i64() as u64 ^ SIGN
    } else if value.as_f64().is_nan() {
        return u64::MAX;
    } else {
        let bits = value.as_f64().to_bits();
        if bits & SIGN == 0 { bits ^ SIGN } else { !bits }
    };
    if kind == Reduction::Min {
        !rising
    } else {
        rising
    }
}

/// Adds one value.
pub fn add(kind: Reduction, words: &mut [u64], value: Scalar) {
    match kind {
        Reduction::Sum if value.ty().is_float() => add_float(words, value.as_f64()),
        Reduction::Sum => words[0] = words[0].wrapping_add(value.as_i64() as u64),
        Reduction::Min | Reduction::Max => words[0] = words[0].max(key(kind, value)),
    }
}

/// Adds one value to a sum of floats.
pub fn add_float(words: &mut [u64], value: f64) {
    if !value.is_finite() {
        let counter = if value.is_nan() {
            NAN_WORD
        } else {
            INFINITY_WORD + usize::from(value < 0.0)
        };
        words[counter] += 1;
        return;
    }
    let magnitude = value.abs().to_bits();
    let shift = (magnitude >> FRACTION_BITS).max(1) - 1;
    let significand = magnitude - (shift << FRACTION_BITS);
    let spread = u128::from(significand) << (shift % 32);
    for (place, word) in words[(shift / 32) as usize..][..3].iter_mut().enumerate() {
        let digit = u64::from((spread >> (32 * place)) as u32);
        *word = word.wrapping_add(if value < 0.0 {
            digit.wrapping_neg()
        } else {
            digit
        });
    }
}

/// Adds all that `other` holds. Both may be lists of accumulators.
pub fn merge(kind: Reduction, words: &mut [u64], other: &[u64]) {
    for (word, &other) in words.iter_mut().zip(other) {
        *word = if kind == Reduction::Sum {
            word.wrapping_add(other)
        } else {
            other.max(*word)
        };
    }
}

/// Carries, so that every digit of a sum of floats but the last lies in `0..2^32`.
pub fn normalise(words: &mut [u64]) {
    for place in 0..DIGITS - 1 {
        words[place + 1] = words[place + 1].wrapping_add((words[place] as i64 >> 32) as u64);
        words[place] &= 0xffff_ffff;
    }
}

/// The result. A sum of floats is rounded to the nearest `f64`, and from there to `f32` if `ty` is
/// that; an exact zero is +0. An empty least or greatest is the far end of the type.
pub fn total(kind: Reduction, ty: Type, words: &[u64]) -> Scalar {
    let rising = if kind == Reduction::Min {
        !words[0]
    } else {
        words[0]
    };
    let total: Scalar = match (kind, ty.is_float()) {
        (Reduction::Sum, true) => rounded_sum(words).into(),
        (Reduction::Sum, false) => (words[0] as i64).into(),
        (Reduction::Min, _) if words[0] == 0 => f64::INFINITY.into(),
        (Reduction::Max, _) if words[0] == 0 => f64::NEG_INFINITY.into(),
        (_, true) if rising & SIGN == 0 => f64::from_bits(!rising).into(),
        (_, true) => f64::from_bits(rising ^ SIGN).into(),
        (_, false) => ((rising ^ SIGN) as i64).into(),
    };
    total.convert(ty)
}

/// What a target that held `old` becomes.
pub fn finish(finish: Finish<Scalar>, total: Scalar, old: Scalar) -> Scalar {
    match finish {
        Finish::Total => total,
        Finish::AddedToOld => arithmetic::binary(Binary::Add, old, total),
        Finish::Over(divisor) => arithmetic::binary(Binary::Div, total, divisor),
        Finish::RootOfTimes(factor) => {
            arithmetic::unary(Unary::Sqrt, arithmetic::binary(Binary::Mul, total, factor))
        }
    }
}

fn rounded_sum(words: &[u64]) -> f64 {
    match [NAN_WORD, INFINITY_WORD, INFINITY_WORD + 1].map(|word| words[word] != 0) {
        [false, false, false] => {}
        [false, true, false] => return f64::INFINITY,
        [false, false, true] => return f64::NEG_INFINITY,
        _ => return f64::NAN,
    }
    let mut digits: [u64; DIGITS] = std::array::from_fn(|place| words[place]);
    normalise(&mut digits);
    let negative = (digits[DIGITS - 1] as i64) < 0;
    if negative {
        digits = digits.map(u64::wrapping_neg);
        normalise(&mut digits);
    }
    let Some(top) = digits.iter().rposition(|&digit| digit != 0) else {
        return 0.0;
    };
    // The top three digits hold over 64 bits, so one sticky bit can stand for all below them.
    let low = top.saturating_sub(2);
    let leading = digits[low..=top]
        .iter()
        .rev()
        .fold(0, |sum, &digit| sum << 32 | u128::from(digit));
    let rounded = (leading | u128::from(digits[..low].iter().any(|&digit| digit != 0))) as f64;
    // Scaling is exact: a result small enough to be subnormal has few enough bits.
    let half_scale = f64::from_bits(((1023 + 16 * low - 537) as u64) << FRACTION_BITS);
    let magnitude = rounded * half_scale * half_scale;
    if negative { -magnitude } else { magnitude }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reduce<T: Into<Scalar> + Copy>(kind: Reduction, values: &[T]) -> Scalar {
        let ty = values[0].into().ty();
        let mut accumulator = vec![0; words(kind, ty)];
        values
            .iter()
            .for_each(|&value| add(kind, &mut accumulator, value.into()));
        total(kind, ty, &accumulator)
    }

    #[test]
    fn a_sum_of_two_is_the_float_sum() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let a = f64::from_bits(random.u64(..) >> random.u32(..12) ^ random.u64(..) & SIGN);
            let b = f64::from_bits(
                a.to_bits() ^ random.u64(..) >> random.u32(5..64) ^ random.u64(..) & SIGN,
            );
            assert_eq!(
                reduce(Reduction::Sum, &[a, b]),
                (a + b).into(),
                "{a:e} + {b:e}"
            );
        }
    }

    #[test]
    fn nothing_is_lost_to_cancellation_or_overflow() {
        assert_eq!(
            reduce(
                Reduction::Sum,
                &[f64::MAX, f64::MAX, 5e-324, -f64::MAX, -f64::MAX]
            ),
            5e-324.into()
        );
        assert_eq!(
            reduce(Reduction::Sum, &[1.0, f64::EPSILON / 2.0, 1e-300]),
            (1.0 + f64::EPSILON).into()
        );
        assert_eq!(
            reduce(Reduction::Sum, &[-f64::MAX, -f64::MAX]),
            f64::NEG_INFINITY.into()
        );
        assert_eq!(
            reduce(Reduction::Sum, &[f64::INFINITY, 1.0, f64::NEG_INFINITY]),
            f64::NAN.into()
        );
    }

    #[test]
    fn extremes_keep_nan_and_order_zeros() {
        for kind in [Reduction::Min, Reduction::Max] {
            assert_eq!(reduce(kind, &[1.0f32, f32::NAN, 2.0]), f32::NAN.into());
        }
        assert_eq!(reduce(Reduction::Max, &[-5.0, -7.0]), (-5.0).into());
        assert_eq!(reduce(Reduction::Min, &[0.0, -0.0]), (-0.0).into());
        assert_eq!(reduce(Reduction::Min, &[3, -4, i32::MAX]), (-4).into());
    }
}
