//! `asin`, `acos` and `atan2`. Each is a multiple of π/2 plus a multiple of an odd series.

use super::formula::Formula;
use super::pair::Pair;
use crate::Unary;

/// quarters π/2 + t + t square P(square), with a single rounding of any size.
fn angle<'w>(
    quarters: Formula<'w>,
    t: Formula<'w>,
    square: Formula<'w>,
    coefficients: &[f64],
) -> Formula<'w> {
    let [high, low, _] = t.format().constants.half_pi;
    let sum = Pair::sum(quarters * high, t);
    sum.high
        + (t * square).mul_add(
            square.polynomial(coefficients),
            quarters.mul_add(low, sum.low),
        )
}

/// Whether |x| is over 1/2, and the t and the square with which the series gives acos(|x|) there,
/// as 2 asin(√((1 - |x|) / 2)), and asin(|x|) elsewhere.
fn fold(x: Formula) -> [Formula; 3] {
    let is_steep = x.abs().above(0.5);
    let square = (x * x).unless(is_steep, x.abs().mul_add(-0.5, 0.5));
    [
        is_steep,
        x.abs().unless(is_steep, square.unary(Unary::Sqrt) * 2.0),
        square,
    ]
}

pub fn asin(x: Formula) -> Formula {
    let [is_steep, t, square] = fold(x);
    let quarters = x.like(0.0).unless(is_steep, 1.0);
    angle(
        quarters,
        t.unless(is_steep, -t),
        square,
        x.format().constants.asin,
    )
    .with_sign_of(x)
}

pub fn acos(x: Formula) -> Formula {
    let [is_steep, t, square] = fold(x);
    let is_positive = x.above(0.0);
    let quarters = x
        .like(1.0)
        .unless(is_steep, x.like(2.0).unless(is_positive, 0.0));
    angle(
        quarters,
        t.unless(is_steep ^ is_positive, -t),
        square,
        x.format().constants.asin,
    )
}

pub fn atan2<'w>(y: Formula<'w>, x: Formula<'w>) -> Formula<'w> {
    let (rise, run) = (y.abs(), x.abs());
    let (is_steep, is_left) = (rise.above(run), x.has_sign());
    // Two zeros or two infinities have no quotient.
    let tie = x.like(1.0).unless(run.equals(0.0), 0.0);
    let t = (rise.unless(is_steep, run) / run.unless(is_steep, rise)).unless(rise.equals(run), tie);
    let quarters = x.like(0.0).unless(is_left, 2.0).unless(is_steep, 1.0);
    angle(
        quarters,
        t.unless(is_steep ^ is_left, -t),
        t * t,
        x.format().constants.atan,
    )
    .with_sign_of(y)
}
