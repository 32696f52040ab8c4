//! `sin`, `cos` and `tan`.

use super::constants::TWO_OVER_PI;
use super::formula::Formula;
use super::pair::Pair;
use crate::{Type, Unary};
use std::f64::consts::FRAC_2_PI;

/// An angle as k π/2 + r, with |r| at most about π/4.
struct ReducedAngle<'w> {
    /// An integer with k in its low bits.
    k: Formula<'w>,
    r: Pair<'w>,
}

fn reduce(x: Formula) -> ReducedAngle {
    let format = x.format();
    let [first, second, third] = format.constants.half_pi;
    let shifted = x.mul_add(FRAC_2_PI, format.rounder());
    let k = shifted - format.rounder();
    // The first part cancels without rounding.
    let product = Pair::product(k, -second);
    let Pair { high, low } =
        Pair::sum(k.mul_add(-first, x), product.high).plus(k.mul_add(-third, product.low));

    let is_huge = x.abs().above(format.angle_limit);
    let [shifted, high, low] = is_huge.repeat([shifted, high, low], |_| {
        let (k, r) = reduce_huge(x.convert(Type::F64));
        let high = r.high.convert(format.real);
        let low = ((r.high - high.convert(Type::F64)) + r.low).convert(format.real);
        (
            is_huge.like(false),
            [k.convert(format.real) + format.rounder(), high, low],
        )
    });
    ReducedAngle {
        k: shifted.bits(),
        r: Pair { high, low },
    }
}

/// A small k and the r of any `f64`.
///
/// It multiplies x by each digit of 2/π in turn, drops whole turns, and adds what is left to a
/// fixed-point sum of three words. No `f64` is within 2^-62 of a multiple of π/2, so the 130 bits
/// of that sum are enough.
fn reduce_huge(x: Formula) -> (Formula, Pair) {
    /// Adding these rounds to multiples of 2^-44 and 2^-88, whose sums here are exact.
    const ROUNDERS: [f64; 2] = [384.0, 384.0 / (1u64 << 44) as f64];
    let zero = x.like(0.0);
    let start = [zero.convert(Type::Int), x, zero, zero, zero];
    let [_, _, top, middle, bottom] = x.like(1.0).convert(Type::Bool).repeat(start, |state| {
        let [index, scaled, top, middle, mut bottom] = state;
        let mut words = [top, middle];
        let digit = (0..).zip(TWO_OVER_PI).fold(zero, |found, (n, &digit)| {
            found.unless(index.equals(n), digit)
        });
        let scaled = scaled * f64::EPSILON;
        let product = Pair::product(scaled, digit);
        for part in [product.high, product.low] {
            let mut rest = (part * 0.25).unary(Unary::Nearest).mul_add(-4.0, part);
            for (word, rounder) in words.iter_mut().zip(ROUNDERS) {
                let piece = (rest + rounder) - rounder;
                (*word, rest) = (*word + piece, rest - piece);
            }
            bottom = bottom + rest;
        }
        let next = index + 1;
        (
            next.below(TWO_OVER_PI.len() as i32),
            [next, scaled, words[0], words[1], bottom],
        )
    });
    let k = top.unary(Unary::Nearest);
    let [first, second, _] = x.format().constants.half_pi;
    (
        k,
        Pair::sum(top - k, middle)
            .plus(bottom)
            .normalised()
            .times([first, second]),
    )
}

/// sin(r) - r.high.
fn sine_beyond_linear(r: Pair) -> Formula {
    let square = r.high * r.high;
    (r.high * square).mul_add(square.polynomial(square.format().constants.sin), r.low)
}

/// sin(x + quarters π/2).
fn shifted_sine(x: Formula, quarters: i32) -> Formula {
    let ReducedAngle { k, r } = reduce(x);
    let square = r.high * r.high;
    let sine = r.high + sine_beyond_linear(r);
    let cosine = square
        .polynomial(x.format().constants.cos)
        .mul_add(square, -0.5)
        .mul_add(square, 1.0);
    let k = k + quarters;
    let sign = (k & 2) << (8 * x.ty().bytes() as i32 - 2);
    (sine.unless((k & 1).differs(0), cosine).bits() ^ sign).float()
}

pub fn sin(x: Formula) -> Formula {
    shifted_sine(x, 0).unless(x.equals(0.0), x)
}

pub fn cos(x: Formula) -> Formula {
    shifted_sine(x, 1)
}

/// The errors of sine and cosine would add up to over 2 ulp, so both carry extra digits.
pub fn tan(x: Formula) -> Formula {
    let ReducedAngle { k, r } = reduce(x);
    let square = Pair::product(r.high, r.high);
    let sine = Pair::sum(r.high, sine_beyond_linear(r));
    let small = -r.high.mul_add(r.low, square.low * 0.5);
    let quartic = (square.high * square.high)
        .mul_add(square.high.polynomial(x.format().constants.cos), small);
    let cosine = Pair::sum(x.like(1.0), square.high * -0.5)
        .plus(quartic)
        .normalised();

    let is_odd = (k & 1).differs(0);
    let (above, below) = (sine.unless(is_odd, cosine), cosine.unless(is_odd, sine));
    let inverse = x.like(1.0) / below.high;
    let rough = above.high * inverse;
    let remainder = (-rough).mul_add(
        below.low,
        (-rough).mul_add(below.high, above.high) + above.low,
    );
    let quotient = remainder.mul_add(inverse, rough);
    quotient.unless(is_odd, -quotient).unless(x.equals(0.0), x)
}
