//! `exp`, the hyperbolic functions and `pow`.

use super::formula::Formula;
use super::logarithm;
use super::pair::Pair;
use crate::{Type, Unary};
use std::f64::consts::LOG2_E;

/// An argument x as k ln(2) + r, with k whole and r small.
struct ReducedExponent<'w> {
    x: Formula<'w>,
    k: Formula<'w>,
    /// Has k plus twice the bias in its low bits.
    exponents: Formula<'w>,
    /// Exact, but still without the low part of ln(2).
    r: Formula<'w>,
}

impl<'w> ReducedExponent<'w> {
    fn new(x: Formula<'w>) -> Self {
        let format = x.format();
        let rounder = format.rounder() + 2.0 * format.bias as f64;
        let shifted = x.mul_add(LOG2_E, rounder);
        let k = shifted - rounder;
        let r = k.mul_add(-format.constants.ln_2[0], x);
        ReducedExponent {
            x,
            k,
            exponents: shifted.bits(),
            r,
        }
    }

    /// `fraction` times 2^(k + extra). With two factors, overflow and gradual underflow come by
    /// themselves until x is beyond the limit.
    fn scale(&self, fraction: Formula<'w>, extra: i64) -> Formula<'w> {
        let format = self.x.format();
        let both = self.exponents + extra;
        let half = both >> 1;
        let [first, second] = [half, both - half].map(|e| (e << format.fraction_bits).float());
        (fraction * first * second)
            .unless(self.x.above(format.exp_limit), f64::INFINITY)
            .unless(self.x.below(-format.exp_limit), 0.0)
    }
}

/// exp(x) times 2^extra.
fn scaled_exp(x: Formula, extra: i64) -> Formula {
    let constants = &x.format().constants;
    let reduced = ReducedExponent::new(x);
    let r = reduced.k.mul_add(-constants.ln_2[1], reduced.r);
    reduced.scale(
        r.polynomial(constants.exp).mul_add(r, 1.0).mul_add(r, 1.0),
        extra,
    )
}

/// The error before the last rounding is under half a unit, so that exact powers come out exact.
fn exp_of_pair(x: Pair) -> Formula {
    let constants = &x.high.format().constants;
    let reduced = ReducedExponent::new(x.high);
    let r = Pair::sum(reduced.r, reduced.k.mul_add(-constants.ln_2[1], x.low));
    let rest = (r.high * r.high).mul_add(
        r.high.polynomial(constants.exp),
        r.low.mul_add(r.high, r.low),
    );
    reduced.scale(Pair::sum(r.high.like(1.0), r.high).plus(rest).rounded(), 0)
}

pub fn exp(x: Formula) -> Formula {
    scaled_exp(x, 0)
}

/// exp(|x|) / 2 and exp(-|x|) / 2.
fn halves(x: Formula) -> [Formula; 2] {
    let rising = scaled_exp(x.abs(), -1);
    [rising, x.like(0.25) / rising]
}

/// x + x³ P(x²).
fn odd_series<'w>(x: Formula<'w>, coefficients: &[f64]) -> Formula<'w> {
    let square = x * x;
    (square * square.polynomial(coefficients)).mul_add(x, x)
}

pub fn cosh(x: Formula) -> Formula {
    let [rising, falling] = halves(x);
    rising + falling
}

pub fn sinh(x: Formula) -> Formula {
    let [rising, falling] = halves(x);
    let near_zero = odd_series(x.abs(), x.format().constants.sinh);
    (rising - falling)
        .unless(x.abs().below(1.0), near_zero)
        .with_sign_of(x)
}

pub fn tanh(x: Formula) -> Formula {
    let far = x.like(1.0) - x.like(2.0) / (exp(x.abs() * 2.0) + 1.0);
    let near_zero = odd_series(x.abs(), x.format().constants.tanh);
    far.unless(x.abs().below(0.625), near_zero).with_sign_of(x)
}

pub fn pow<'w>(x: Formula<'w>, y: Formula<'w>) -> Formula<'w> {
    // The product's absolute error becomes the result's relative one, so it needs extra digits.
    let magnitude = if x.ty() == Type::F32 {
        exp(logarithm::log(x.abs().convert(Type::F64)) * y.convert(Type::F64)).convert(Type::F32)
    } else {
        let log = logarithm::precise_log(x.abs());
        exp_of_pair(Pair::product(log.high, y).plus(log.low * y))
    };
    let (whole, half) = (y.unary(Unary::Trunc), y * 0.5);
    let is_odd = whole.equals(y) & half.unary(Unary::Trunc).differs(half);
    let is_complex = x.below(0.0) & x.above(f64::NEG_INFINITY) & whole.differs(y);
    let is_one = y.equals(0.0) | x.equals(1.0) | x.equals(-1.0) & y.abs().equals(f64::INFINITY);
    magnitude
        .unless(is_odd & x.has_sign(), -magnitude)
        .unless(is_complex, f64::NAN)
        .unless(is_one, 1.0)
}
