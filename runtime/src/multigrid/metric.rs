//! The shape of the grid as multigrid needs it. In each coordinate system the Laplacian is a sum of terms
//!
//! ```text
//! factor(the other coordinates) * 1/J d/dq (J du/dq)
//! ```
//!
//! where q is the coordinate of one axis, and J depends on q alone. So an axis is a chain of *masses* J dq at the vertices and
//! *resistances* dq / J between them. Both simply add up when cells are joined.

use alfven_ir::{CoordinateSystem, Settings};

use crate::{Error, Result};

/// An axis whose factor varies by more than this ratio across the grid needs [a cycle of its own](super::cycle).
const MOST_VARIATION: f64 = 16.0;

/// One axis of the finest level. A *link* joins two vertices, and link i lies below vertex i.
#[derive(Clone, Debug, Default)]
pub(super) struct Chain {
    /// For each vertex, J dq.
    pub mass: Vec<f64>,
    /// For each vertex, its contribution to the factors of the Laplacian's y term and z term, such as 1 / r^2.
    pub factors: [Vec<f64>; 2],
    /// For each link, dq / J.
    pub resistance: Vec<f64>,
    /// For each link, a length that can be compared between axes: the shorter it is, the more strongly the operator couples.
    pub length: Vec<f64>,
}

pub(super) struct Metric {
    pub chains: [Chain; 3],
    /// Whether any factor differs from 1.
    pub is_curved: bool,
    /// The axis that needs a cycle of its own, because no one `length` suits the whole grid: the azimuth near a pole.
    pub apart: Option<usize>,
}

/// The interior entries of a table.
fn table(settings: &mut Settings, name: &str, size: i32) -> Result<Vec<f64>> {
    let whole = settings.table_named(name)?.unwrap_or_default();
    let inside = whole.get(whole.len().saturating_sub(size as usize) / 2..);
    let inside = inside.and_then(|rest| rest.get(..size as usize));
    let inside = inside.filter(|entries| entries.iter().all(|entry| entry.is_finite()));
    let missing = || Error::Invalid(format!("a solve needs a finite `{name}` at every vertex"));
    inside.map(Vec::from).ok_or_else(missing)
}

impl Chain {
    /// `widths` is dq at each vertex, and J is `base` to the `power`. `solvers.h` gives the vertices the same weights.
    fn new(widths: &[f64], base: &[f64], power: i32) -> Self {
        let last = widths.len() - 1;
        let link = |at: usize| {
            let [below, above] = [at.saturating_sub(1), at.min(last)];
            let width = widths[below].midpoint(widths[above]);
            let base = match at {
                _ if below != above || last == 0 => base[below].midpoint(base[above]),
                0 => 1.5 * base[0] - 0.5 * base[1],
                _ => 1.5 * base[last] - 0.5 * base[last - 1],
            };
            (width, width / base.abs().max(1e-3 * width).powi(power))
        };
        let (length, resistance) = (0..=widths.len()).map(link).unzip();
        let mass = |(width, base): (&f64, &f64)| width * base.abs().max(0.25 * width).powi(power);
        Chain {
            mass: widths.iter().zip(base).map(mass).collect(),
            factors: [0; 2].map(|_| vec![1.0; widths.len()]),
            resistance,
            length,
        }
    }
}

impl Metric {
    /// `stiffness` is one over the square of `AC_ds`.
    pub fn new(settings: &mut Settings, size: [i32; 3], stiffness: [f64; 3]) -> Result<Self> {
        let system = settings.coordinate_system();
        let mut chains: [Chain; 3] = Default::default();
        for (axis, name) in ["x", "y", "z"].into_iter().enumerate() {
            let (name, count) = (format!("AC_inv_mapping_func_derivative_{name}"), size[axis]);
            let inverses = match settings.is_stretched(axis) {
                true => table(settings, &name, count)?,
                false => vec![stiffness[axis].sqrt(); count as usize],
            };
            let widths = Vec::from_iter(inverses.iter().map(|inverse| inverse.recip()));
            let (base, power) = match (system, axis) {
                (CoordinateSystem::Spherical, 0) => (table(settings, "AC_r", count)?, 2),
                (CoordinateSystem::Cylindrical, 0) => (table(settings, "AC_r", count)?, 1),
                (CoordinateSystem::Spherical, 1) => (table(settings, "AC_sin_theta", count)?, 1),
                _ => (widths.clone(), 0),
            };
            chains[axis] = Chain::new(&widths, &base, power);
        }
        let mut metric = Metric {
            chains,
            is_curved: system != CoordinateSystem::Cartesian,
            apart: None,
        };
        let mut squares = |name, axis: usize| -> Result<Vec<f64>> {
            let entries = table(settings, name, size[axis])?;
            Ok(entries.iter().map(|entry| entry * entry).collect())
        };
        let [x, y, _] = &mut metric.chains;
        match system {
            CoordinateSystem::Cartesian => {}
            CoordinateSystem::Spherical => {
                x.factors = [squares("AC_inv_r", 0)?, squares("AC_inv_r", 0)?];
                y.factors[1] = squares("AC_inv_sin_theta", 1)?;
                metric.measure_radius_in_angles();
                metric.measure_azimuth(2, 1);
            }
            CoordinateSystem::Cylindrical => {
                x.factors[0] = squares("AC_inv_cyl_r", 0)?;
                match size[2] {
                    1 => metric.measure_radius_in_angles(),
                    _ => metric.measure_azimuth(1, 0),
                }
            }
        }
        Ok(metric)
    }

    /// If all other terms have the factor 1 / r^2, their lengths are angles, so the radial length to compare with them is dr /
    /// r.
    fn measure_radius_in_angles(&mut self) {
        let Chain {
            length, factors, ..
        } = &mut self.chains[0];
        let last = factors[0].len() - 1;
        for (at, length) in length.iter_mut().enumerate() {
            let factor = factors[0][at.saturating_sub(1)].max(factors[0][at.min(last)]);
            *length *= if factor > 0.0 { factor.sqrt() } else { 1.0 };
        }
    }

    /// Scales the lengths of the azimuth, which is `axis`, by a typical value of its factor, which varies along `across`.
    fn measure_azimuth(&mut self, axis: usize, across: usize) {
        let factors = self.chains[across].factors[axis - 1].iter().copied();
        let factors = factors.filter(|&factor| factor > 0.0);
        let least = factors.clone().reduce(f64::min).unwrap_or(1.0);
        let most = factors.reduce(f64::max).unwrap_or(1.0);
        let (chain, typical) = (&mut self.chains[axis], (least * most).sqrt());
        (chain.length.iter_mut()).for_each(|length| *length /= typical.sqrt());
        self.apart = (most > MOST_VARIATION * least).then_some(axis);
    }
}
