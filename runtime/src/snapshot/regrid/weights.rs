//! The weights by which the vertices of one axis follow from those of the snapshot's.
//!
//! They are a sinc under a Kaiser window, changed as little as it takes to make them exact for polynomials of
//! degree 7. The sinc keeps the waves that both grids can hold and removes the others; the change gives
//! convergence at eighth order, also where a wall cuts the window short. Only arithmetic is used, so that
//! every machine finds the same bits.

use std::collections::BTreeMap;
use std::f64::consts::PI;

/// The order of convergence.
const ORDER: usize = 8;
/// Half the window, in cells of the coarser grid. A filter needs more room than an interpolation.
const REFINING_REACH: f64 = 12.0;
const COARSENING_REACH: f64 = 24.0;
/// The shape of a whole window, for side lobes of 1e-9.
const KAISER_SHAPE: f64 = 20.0;
/// The middle of the filter's slope, as a share of the new grid's highest wave number. The slope ends there.
const CUTOFF: f64 = 0.8;

/// Old indices in rising order, each with its weight. Indices count from the first interior vertex.
pub(super) type Weights = Vec<(i32, f64)>;

/// One axis of the two grids. Each pair is the old and the new.
#[derive(Clone, Copy, Debug)]
pub(super) struct RegridAxis {
    pub points: [i32; 2],
    /// The cells that fill the box.
    pub cells: [i32; 2],
    /// Where the first value lies, in cells.
    pub first: [f64; 2],
    /// Whether the data are periodic.
    pub wraps: bool,
    /// The old values, from the first, that lie within the box.
    pub inside: i32,
    /// The old layers of ghosts.
    pub ghosts: i32,
}

impl RegridAxis {
    /// An axis along which there is nothing.
    pub const FLAT: RegridAxis = RegridAxis {
        points: [1; 2],
        cells: [1; 2],
        first: [0.0; 2],
        wraps: true,
        inside: 1,
        ghosts: 0,
    };

    /// The same for a field that lies half a cell up. Its last value is then beyond a wall.
    pub fn staggered(self) -> Self {
        RegridAxis {
            first: self.first.map(|first| first + 0.5),
            inside: self.cells[0].max(1),
            ..self
        }
    }

    /// For a new index, which may be that of a ghost.
    pub fn taps(&self, index: i32) -> Weights {
        let [old, new] = self.points;
        match () {
            () if old == new => vec![(index, 1.0)],
            () if old == 1 => vec![(0, 1.0)],
            () if new == 1 => self.mean(),
            () if self.wraps => self.around(self.position(index.rem_euclid(new))),
            () if (0..new).contains(&index) => self.around(self.position(index)),
            () if index < 0 => self.among_ghosts(-self.ghosts, self.position(index)),
            () => self.among_ghosts(old, self.position(index)),
        }
    }

    /// A new index as an old one.
    fn position(&self, index: i32) -> f64 {
        let [old, new] = self.cells.map(f64::from);
        (f64::from(index) + self.first[1]) * old / new - self.first[0]
    }

    fn mean(&self) -> Weights {
        let (cells, last) = (self.cells[0], self.inside - 1);
        let is_on_wall = |index| self.inside > cells && (index == 0 || index == last);
        let weight = |index| if is_on_wall(index) { 0.5 } else { 1.0 } / f64::from(cells);
        Vec::from_iter((0..=last).map(|index| (index, weight(index))))
    }

    /// Ghosts need not continue the interior smoothly, so they follow linearly from the old ones alone.
    fn among_ghosts(&self, first: i32, position: f64) -> Weights {
        if self.ghosts < 2 {
            return vec![(first, 1.0)];
        }
        let below = (position.floor() as i32).clamp(first, first + self.ghosts - 2);
        let share = position - f64::from(below);
        vec![(below, 1.0 - share), (below + 1, share)]
    }

    fn around(&self, position: f64) -> Weights {
        let (points, last) = (self.points[0], f64::from(self.inside - 1));
        let scale = (f64::from(self.cells[0]) / f64::from(self.cells[1])).max(1.0);
        let (whole, cutoff) = match scale > 1.0 {
            true => (COARSENING_REACH * scale, CUTOFF / scale),
            false => (REFINING_REACH, 1.0),
        };
        let (position, to_wall) = match self.wraps {
            true => (position.rem_euclid(points.into()), f64::INFINITY),
            false => {
                let position = position.clamp(-scale, last + scale);
                (position, position.min(last - position))
            }
        };
        // A condition may have fixed the value on a wall, so that is never filtered.
        if to_wall == 0.0 || (scale == 1.0 && to_wall > 0.0 && position.fract() == 0.0) {
            return vec![(position as i32 % points, 1.0)];
        }
        // Toward a wall the window narrows and flattens, down to what the polynomials need.
        let room = (to_wall.max(0.0) + 1.0).min(whole);
        let reach = room.max((ORDER + 1) as f64 * scale - to_wall);
        let near = (position - reach).floor() as i32 + 1..(position + reach).ceil() as i32;
        let near = near.filter(|index| self.wraps || (0..self.inside).contains(index));
        let indices = Vec::from_iter(near);
        let places = Vec::from_iter(indices.iter().map(|&i| (f64::from(i) - position) / reach));

        let shape = KAISER_SHAPE * room / whole;
        let peak = bessel(shape);
        let kaiser = |x: &f64| bessel(shape * (1.0 - x * x).max(0.0).sqrt()) / peak;
        let window = Vec::from_iter(places.iter().map(kaiser));
        let windowed = |(x, window): (&f64, &f64)| window * cutoff * sinc(cutoff * reach * x);
        let mut weights = Vec::from_iter(places.iter().zip(&window).map(windowed));
        fit_polynomials(&mut weights, &places, &window);

        let mut folded = BTreeMap::new();
        for (index, weight) in indices.into_iter().zip(weights) {
            *folded.entry(index.rem_euclid(points)).or_insert(0.0) += weight;
        }
        Vec::from_iter(folded)
    }
}

/// Adds the window times a polynomial, so that the weights give any polynomial of low degree its value at 0.
fn fit_polynomials(weights: &mut [f64], places: &[f64], window: &[f64]) {
    let product = |a: &[f64], b: &[f64]| -> f64 {
        let terms = window.iter().zip(a).zip(b);
        terms.map(|((window, a), b)| window * a * b).sum()
    };
    // Each is orthonormal under the window, and is held as its values at the places and then at 0.
    let mut basis: Vec<Vec<f64>> = Vec::new();
    for _ in 0..ORDER.min(places.len()) {
        let mut next = match basis.last() {
            Some(last) => Vec::from_iter(places.iter().chain(&[0.0]).zip(last).map(|(x, p)| x * p)),
            None => vec![1.0; places.len() + 1],
        };
        for earlier in &basis {
            let share = product(&next, earlier);
            (next.iter_mut().zip(earlier)).for_each(|(value, earlier)| *value -= share * earlier);
        }
        let norm = product(&next, &next).sqrt();
        next.iter_mut().for_each(|value| *value /= norm);

        let found: f64 = weights.iter().zip(&next).map(|(w, p)| w * p).sum();
        let missing = next[places.len()] - found;
        for ((weight, window), value) in weights.iter_mut().zip(window).zip(&next) {
            *weight += missing * window * value;
        }
        basis.push(next);
    }
}

/// The sum of a series that starts with 1, from the ratio of each term to the one before.
fn series(ratio: impl Fn(f64) -> f64) -> f64 {
    let (mut sum, mut term, mut number) = (1.0, 1.0, 1.0);
    while sum + term != sum {
        term *= ratio(number);
        (sum, number) = (sum + term, number + 1.0);
    }
    sum
}

/// The modified Bessel function I₀.
fn bessel(x: f64) -> f64 {
    series(|k| x * x / (4.0 * k * k))
}

/// sin(πx) / (πx).
fn sinc(x: f64) -> f64 {
    let (whole, rest) = (x.round(), x - x.round());
    let of_rest = series(|k| -(PI * rest) * (PI * rest) / (2.0 * k * (2.0 * k + 1.0)));
    match whole {
        0.0 => of_rest,
        _ if whole % 2.0 == 0.0 => of_rest * rest / x,
        _ => -of_rest * rest / x,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::f64::consts::TAU;

    fn axis(points: [i32; 2], wraps: bool) -> RegridAxis {
        RegridAxis {
            points,
            cells: points.map(|points| points - i32::from(!wraps)),
            first: [if wraps { 0.5 } else { 0.0 }; 2],
            wraps,
            inside: points[0],
            ghosts: 3,
        }
    }

    /// The greatest difference between `old` as it arrives and `new`. Both take a share of the box.
    fn error(axis: RegridAxis, old: impl Fn(f64) -> f64, new: impl Fn(f64) -> f64) -> f64 {
        let at = |grid: usize, i| (f64::from(i) + axis.first[grid]) / f64::from(axis.cells[grid]);
        let errors = (0..axis.points[1]).filter(|&j| at(1, j) <= 1.0).map(|j| {
            let terms = axis.taps(j).into_iter().map(|(i, w)| w * old(at(0, i)));
            (terms.sum::<f64>() - new(at(1, j))).abs()
        });
        errors.max_by(f64::total_cmp).unwrap()
    }

    #[test]
    fn a_smooth_field_converges_at_eighth_order_between_walls() {
        let smooth = |x: f64| (5.0 * x + 0.3).sin();
        for [old, new] in [[1, 2], [2, 7], [2, 1], [7, 3]] {
            for shift in [|axis| axis, RegridAxis::staggered] {
                let [coarse, fine] = [32, 64].map(|cells| {
                    let points = [old, new].map(|share| share * cells / old.min(new) + 1);
                    error(shift(axis(points, false)), smooth, smooth)
                });
                assert!(fine < 1e-9 && coarse / fine > 200.0, "{coarse} {fine}");
            }
        }
    }

    #[test]
    fn long_waves_pass_and_those_that_the_new_grid_cannot_hold_vanish() {
        for points in [[32, 64], [32, 33], [32, 101], [64, 32], [101, 32], [33, 32]] {
            for waves in [1, 4, 8, 16, 18, 25, 32]
                .into_iter()
                .filter(|&waves| waves <= points[0] / 2)
            {
                let wave = |x: f64| (TAU * f64::from(waves) * x + 1.0).sin();
                let axis = axis(points, true);
                match waves {
                    ..=8 => assert!(error(axis, wave, wave) < 1e-6),
                    16 if points[0] > 33 => assert!(error(axis, wave, |_| 0.0) < 2e-4),
                    18.. => assert!(error(axis, wave, |_| 0.0) < 1e-8),
                    _ => {}
                }
            }
        }
    }

    #[test]
    fn any_two_sizes_keep_a_constant_and_the_walls_and_amplify_little() {
        for (old, new) in [1, 2, 3, 6, 9, 11]
            .into_iter()
            .flat_map(|old| [1, 2, 3, 7, 20].map(|new| (old, new)))
        {
            for wraps in [true, false] {
                let plain = axis([old, new], wraps);
                for index in -3..new + 3 {
                    let weights = |axis: RegridAxis| axis.taps(index).into_iter().map(|tap| tap.1);
                    assert!((weights(plain).sum::<f64>() - 1.0).abs() < 1e-12);
                    if (0..plain.cells[1]).contains(&index) {
                        assert!(weights(plain).map(f64::abs).sum::<f64>() < 7.0);
                        assert!((weights(plain.staggered()).sum::<f64>() - 1.0).abs() < 1e-12);
                    }
                }
                if !wraps && new > 1 {
                    assert_eq!(plain.taps(0), [(0, 1.0)]);
                    assert_eq!(plain.taps(new - 1), [(old - 1, 1.0)]);
                }
            }
        }
    }
}
