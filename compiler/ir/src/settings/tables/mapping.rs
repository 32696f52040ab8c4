//! The coordinate q along one axis as a function of the index s, which is 0 at the first interior vertex.

use crate::{Function, math};

/// The greatest degree by which the logarithm of the spacing is continued beyond a wall.
const MOST_DEGREE: usize = 5;

/// An elementary function, with the same bits on every machine.
pub(super) fn call(function: Function, argument: f64) -> f64 {
    math::evaluate(function, &[argument.into()]).as_f64()
}

/// `base` to a power, continued to negative bases as an odd function.
fn odd_power(base: f64, exponent: f64) -> f64 {
    let power = math::evaluate(Function::Pow, &[base.abs().into(), exponent.into()]);
    power.as_f64().copysign(base)
}

/// Where the vertices of an axis lie.
pub(super) enum AxisMapping {
    Even {
        first: f64,
        spacing: f64,
    },
    /// `q^exponent` is evenly spaced, or `ln q` if the exponent is 0. It starts at `first` and gains `step`.
    Power {
        exponent: f64,
        first: f64,
        step: f64,
    },
    /// Its derivatives are central differences of this radius, so those of the library are exact on q itself.
    Listed {
        /// From the index `-before` on.
        vertices: Vec<f64>,
        before: i32,
        radius: i32,
    },
}

impl AxisMapping {
    /// From one positive end to the other.
    pub fn power(exponent: f64, ends: [f64; 2], intervals: f64) -> Self {
        let [first, last] = ends.map(|end| match exponent {
            0.0 => call(Function::Log, end),
            _ => odd_power(end, exponent),
        });
        AxisMapping::Power {
            exponent,
            first,
            step: (last - first) / intervals,
        }
    }

    /// Through rising vertices, of which `ghosts` lie beyond each end.
    pub fn listed(vertices: &[f64], ghosts: usize, is_periodic: bool, radius: usize) -> Self {
        let interior = vertices.len() - 2 * ghosts;
        let period = (is_periodic && ghosts > 0)
            .then(|| (interior, vertices[ghosts + interior] - vertices[ghosts]));
        // The third derivative is a difference of differences.
        AxisMapping::Listed {
            vertices: extended(vertices, 2 * radius, period),
            before: (ghosts + 2 * radius) as i32,
            radius: radius as i32,
        }
    }

    /// q at a vertex, or half a cell above it.
    pub fn position(&self, s: i32, is_halfway: bool) -> f64 {
        let place = f64::from(s) + if is_halfway { 0.5 } else { 0.0 };
        match *self {
            AxisMapping::Even { first, spacing } => first + place * spacing,
            AxisMapping::Power {
                exponent,
                first,
                step,
            } => match exponent {
                0.0 => call(Function::Exp, first + place * step),
                _ => odd_power(first + place * step, 1.0 / exponent),
            },
            AxisMapping::Listed { radius, .. } if is_halfway => {
                let pair = |k| self.position(s + k, false) + self.position(s + 1 - k, false);
                let terms = (1..=radius).map(|k| midpoint_weight(k, radius) * pair(k));
                terms.sum()
            }
            AxisMapping::Listed {
                ref vertices,
                before,
                ..
            } => vertices[(s + before) as usize],
        }
    }

    /// The first, second or third derivative of q.
    pub fn derivative(&self, s: i32, nth: u32) -> f64 {
        let q = |s| self.position(s, false);
        match *self {
            AxisMapping::Even { spacing, .. } if nth == 1 => spacing,
            AxisMapping::Even { .. } => 0.0,
            AxisMapping::Power { exponent, step, .. } => {
                let here = q(s);
                let growth = match exponent {
                    0.0 => step,
                    _ => step / (exponent * odd_power(here, exponent)),
                };
                let next = |so_far, n| so_far * (1.0 - f64::from(n) * exponent) * growth;
                (0..nth).fold(here, next)
            }
            AxisMapping::Listed { radius, .. } => {
                let term = |k| match nth {
                    1 => q(s + k) - q(s - k),
                    2 => ((q(s + k) - q(s)) - (q(s) - q(s - k))) * 2.0 / f64::from(k),
                    _ => self.derivative(s + k, 2) - self.derivative(s - k, 2),
                };
                let terms = (1..=radius).map(|k| slope_weight(k, radius) * term(k));
                terms.sum()
            }
        }
    }
}

/// The weight of the vertex `k` cells up in a central first difference.
fn slope_weight(k: i32, radius: i32) -> f64 {
    let factor = |j| -f64::from(radius + 1 - j) / f64::from(radius + j);
    -(1..=k).map(factor).product::<f64>() / f64::from(k)
}

/// The weight of the two vertices `k - 1/2` cells away, in the polynomial through the nearest `2 * radius`.
fn midpoint_weight(k: i32, radius: i32) -> f64 {
    let factor = |j: i32| f64::from((2 * j - 1).pow(2)) / f64::from(4 * (j - k) * (j + k - 1));
    let others = (1..=radius).filter(|&j| j != k);
    0.5 * others.map(factor).product::<f64>()
}

/// Two or more rising vertices, with `count` more at each end. A periodic axis has so many vertices in a period of such
/// a length.
pub(super) fn extended(vertices: &[f64], count: usize, period: Option<(usize, f64)>) -> Vec<f64> {
    let upward = |mut all: Vec<f64>| {
        let mut differences = log_spacing_differences(&all);
        for _ in 0..count {
            all.push(match period {
                Some((cells, length)) => all[all.len() - cells] + length,
                None => all[all.len() - 1] + next_spacing(&mut differences),
            });
        }
        Vec::from_iter(all.into_iter().rev().map(|q| -q))
    };
    upward(upward(vertices.to_vec()))
}

/// The logarithm of the last spacing, and as many of its backward differences as promise the least error. Vertices
/// that are smooth get a high degree, and those with a kink or few digits a low one.
fn log_spacing_differences(vertices: &[f64]) -> Vec<f64> {
    let last = vertices.windows(2).rev().take(MOST_DEGREE + 3);
    let mut row = Vec::from_iter(last.map(|pair| call(Function::Log, pair[1] - pair[0])));
    let mut differences = Vec::new();
    while let Some(&first) = row.first() {
        differences.push(first);
        row = row.windows(2).map(|pair| pair[0] - pair[1]).collect();
    }
    let error = |&kept: &usize| differences[kept].abs() + differences[kept + 1].abs();
    let kept =
        (1..differences.len().saturating_sub(1)).min_by(|a, b| error(a).total_cmp(&error(b)));
    differences.truncate(kept.unwrap_or(1));
    differences
}

/// The next spacing beyond an end. It is positive, and within a factor of e of the one before.
fn next_spacing(differences: &mut [f64]) -> f64 {
    for nth in (1..differences.len()).rev() {
        differences[nth - 1] += differences[nth].clamp(-1.0, 1.0);
    }
    call(Function::Exp, differences[0])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn listed_vertices_give_the_derivatives_and_ghosts_of_the_law_that_they_follow() {
        for exponent in [0.0, 0.5, -1.0, 2.0] {
            let law = AxisMapping::power(exponent, [1.0, 2.0], 63.0);
            let interior = Vec::from_iter((0..64).map(|s| law.position(s, false)));
            assert!((interior[63] - 2.0).abs() < 1e-14);
            let listed = AxisMapping::listed(&extended(&interior, 3, None), 3, false, 3);
            for s in -3..67 {
                let [a, b] = [&law, &listed].map(|mapping| {
                    let [first, second, third] = [1, 2, 3].map(|nth| mapping.derivative(s, nth));
                    [mapping.position(s, true), first, second, third]
                });
                let errors = [0, 1, 2, 3].map(|nth| (a[nth] - b[nth]).abs());
                let most = if (3..61).contains(&s) { 1e-7 } else { 2e-6 };
                assert!(errors.iter().all(|&it| it < most), "{s}: {errors:?}");
            }
        }
    }

    #[test]
    fn a_kink_near_the_wall_does_not_throw_the_ghosts_out() {
        let vertices = [0.0, 1.0, 2.0, 3.0, 4.0, 6.0, 8.0, 10.0, 12.0];
        let all = extended(&vertices, 2, None);
        let ghosts = [all[0], all[1], all[11], all[12]];
        let mut pairs = ghosts.iter().zip([-2.0, -1.0, 14.0, 16.0]);
        assert!(pairs.all(|(a, b)| (a - b).abs() < 1e-12), "{all:?}");
    }
}
