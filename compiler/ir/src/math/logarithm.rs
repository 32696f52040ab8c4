//! Logarithms.
//!
//! With x = 2^e (1 + f) and s = f / (2 + f), log(x) = e ln(2) + 2 atanh(s), an odd series in a small s.

use super::constants::{PRECISE_LOG, TWO_THIRDS};
use super::formula::Formula;
use super::pair::Pair;
use std::f64::consts::FRAC_1_SQRT_2;

/// e and f, with 1 + f between √½ and √2, for a positive finite x.
fn split(x: Formula) -> [Formula; 2] {
    let format = x.format();
    let is_subnormal = x.below(format.least_normal());
    let normal = x.unless(is_subnormal, x * format.first_integer());
    // Moved so that the exponent steps up at √2 instead of at 2.
    let lowest = x.like(FRAC_1_SQRT_2).bits();
    let moved = normal.bits() + (x.like(1.0).bits() - lowest);
    let fraction = ((moved & ((1i64 << format.fraction_bits) - 1)) + lowest).float();
    // AVX2 cannot convert a 64-bit integer, so the exponent goes into the low bits of a float.
    let exponent = (moved >> format.fraction_bits | x.like(format.first_integer()).bits()).float();
    let zero = format.first_integer() + format.bias as f64;
    let zero = x
        .like(zero)
        .unless(is_subnormal, zero + format.fraction_bits as f64);
    [exponent - zero, fraction - 1.0]
}

/// log(1 + f) - f. As 2s = f - sf, the rounding of s touches only this small part.
fn beyond_linear(f: Formula) -> Formula {
    let s = f / (f + 2.0);
    let square = s * s;
    s * square.mul_add(square.polynomial(f.format().constants.log), -f)
}

fn with_special_values<'w>(x: Formula<'w>, log: Formula<'w>) -> Formula<'w> {
    let special = x
        .unless(x.below(0.0), f64::NAN)
        .unless(x.equals(0.0), f64::NEG_INFINITY);
    special.unless(x.above(0.0) & x.below(f64::INFINITY), log)
}

pub fn log(x: Formula) -> Formula {
    let [high, low] = x.format().constants.ln_2;
    let [e, f] = split(x);
    with_special_values(x, e.mul_add(high, f + e.mul_add(low, beyond_linear(f))))
}

/// Carries enough digits to give whole numbers at the powers of ten.
pub fn log10(x: Formula) -> Formula {
    let constants = &x.format().constants;
    let [high, low] = constants.log10_2;
    let [e, f] = split(x);
    let of_fraction = Pair {
        high: f,
        low: beyond_linear(f),
    }
    .times(constants.log10_e);
    let sum = Pair::sum(e * high, of_fraction.high).plus(e.mul_add(low, of_fraction.low));
    with_special_values(x, sum.rounded())
}

/// The logarithm of an `f64` to about 65 bits. A special value is in the high part.
pub fn precise_log(x: Formula) -> Pair {
    let [high, low] = x.format().constants.ln_2;
    let [e, f] = split(x);
    let inverse = x.like(1.0) / (f + 2.0);
    let s = f * inverse;
    let s_low = (-s).mul_add(f, s.mul_add(-2.0, f)) * inverse;
    let square = Pair::product(s, s);
    let cube = Pair::product(square.high, s).plus(square.low * s);
    let cubic = cube.times(TWO_THIRDS);
    // The series is taken at s, and moved to s + s_low by its slope, 2 / (1 - s²).
    let moved = s_low * square.high.polynomial(&[2.0; 3]);
    let rest =
        (cube.high * square.high).mul_add(square.high.polynomial(PRECISE_LOG), moved + cubic.low);
    let series = Pair::sum(s * 2.0, cubic.high).plus(rest);
    let log = Pair::sum(e * high, series.high)
        .plus(e.mul_add(low, series.low))
        .normalised();
    Pair {
        high: with_special_values(x, log.high),
        ..log
    }
}
