//! Roots of unity, from plain arithmetic alone, so that they have the same bits on every machine.

use std::f64::consts::FRAC_PI_4;

/// The real and the imaginary part.
pub type ComplexNumber = [f64; 2];

/// `exp(-2 pi i k / n)`. The angle is reduced to the first octant in integers, so the symmetries of the roots hold exactly.
pub fn root(k: u64, n: u64) -> ComplexNumber {
    let (octant, rest) = (8 * (k % n) / n, 8 * (k % n) % n);
    let rest = if octant % 2 == 0 { rest } else { n - rest };
    let [cos, sin] = match rest == n {
        true => [std::f64::consts::FRAC_1_SQRT_2; 2],
        false => cos_and_sin(FRAC_PI_4 * (rest as f64 / n as f64)),
    };
    match octant {
        0 => [cos, -sin],
        1 => [sin, -cos],
        2 => [-sin, -cos],
        3 => [-cos, -sin],
        4 => [-cos, sin],
        5 => [-sin, cos],
        6 => [sin, cos],
        _ => [cos, sin],
    }
}

/// By Taylor's series. For angles up to pi/4, ten terms give full precision.
fn cos_and_sin(x: f64) -> ComplexNumber {
    let tail = |first: u32| {
        (0..10).rev().fold(0.0, |tail, term| {
            let power = f64::from(first + 2 * term);
            x * x / (power * (power - 1.0)) * (1.0 - tail)
        })
    };
    [1.0 - tail(2), x - x * tail(3)]
}

pub fn conjugate([re, im]: ComplexNumber) -> ComplexNumber {
    [re, -im]
}

/// The least factor of `n` above 1, or 1 if it has none.
pub fn least_factor(n: usize) -> usize {
    (2..=n.isqrt()).find(|&p| n.is_multiple_of(p)).unwrap_or(n)
}

/// The transform of a table on the host. It is fast if the length has only small factors.
pub fn transform(values: &[ComplexNumber]) -> Vec<ComplexNumber> {
    let n = values.len();
    let roots = Vec::from_iter((0..n).map(|k| root(k as u64, n as u64)));
    every_nth(values, 1, &roots)
}

fn every_nth(
    values: &[ComplexNumber],
    stride: usize,
    roots: &[ComplexNumber],
) -> Vec<ComplexNumber> {
    let n = roots.len() / stride;
    if n == 1 {
        return vec![values[0]];
    }
    let (factor, mut sums) = (least_factor(n), vec![[0.0; 2]; n]);
    for first in 0..factor {
        let part = every_nth(&values[first * stride..], stride * factor, roots);
        for (k, sum) in sums.iter_mut().enumerate() {
            let ([a, b], [c, d]) = (part[k % part.len()], roots[first * k % n * stride]);
            *sum = [sum[0] + (a * c - b * d), sum[1] + (a * d + b * c)];
        }
    }
    sums
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn roots_are_accurate_and_exact_on_the_axes() {
        assert_eq!(
            [0, 3, 6, 9].map(|k| root(k, 12)),
            [[1.0, 0.0], [0.0, -1.0], [-1.0, 0.0], [0.0, 1.0]]
        );
        for k in -498..=498_i64 {
            let (sin, cos) = (-std::f64::consts::TAU * k as f64 / 997.0).sin_cos();
            let [re, im] = root(k.rem_euclid(997) as u64, 997);
            assert!((re - cos).hypot(im - sin) < 1e-15, "{k}");
        }
    }
}
