//! The shells of a spectrum.

use crate::{Error, Result};
use alfven_ir::Scalar;
use std::f64::consts::TAU;

/// Each shell has an exact accumulator of some hundred bytes.
const MOST_SHELLS: f64 = 1e7;

/// The bins of a spectrum. Shell n has the modes whose wavenumber rounds to n times 2 pi / L, where L is the longest side.
pub(crate) struct Shells {
    /// The least wavenumber along each axis, in units of a shell.
    pub(super) steps: [Scalar; 3],
    /// The number of shells, which is enough for every mode.
    pub(super) count: usize,
    width: f64,
}

impl Shells {
    /// For a grid whose sides have these lengths. Axes with one vertex are ignored.
    pub fn new(size: [i32; 3], sides: [f64; 3]) -> Result<Self> {
        let active = || (0..3).filter(|&axis| size[axis] > 1);
        let longest = active()
            .map(|axis| sides[axis])
            .reduce(f64::max)
            .unwrap_or(1.0);
        let steps = [0, 1, 2].map(|axis| {
            if size[axis] > 1 {
                longest / sides[axis]
            } else {
                0.0
            }
        });
        // The highest mode. The routine finds its shell by the same arithmetic, so no mode falls beyond the last shell.
        let corner = [0, 1, 2].map(|axis| f64::from(size[axis] / 2) * steps[axis]);
        let last = corner
            .iter()
            .map(|k| k * k)
            .sum::<f64>()
            .sqrt()
            .round_ties_even();
        if !(active().all(|axis| sides[axis] > 0.0) && last < MOST_SHELLS) {
            return Err(Error::Invalid(format!(
                "a spectrum needs sides that are positive and give at most {MOST_SHELLS} shells, but `AC_len` is {sides:?}"
            )));
        }
        Ok(Shells {
            steps: steps.map(Scalar::from),
            count: last as usize + 1,
            width: TAU / longest,
        })
    }

    /// The wavenumber at the middle of each shell.
    pub fn wavenumbers(&self) -> Vec<f64> {
        (0..self.count)
            .map(|shell| shell as f64 * self.width)
            .collect()
    }
}
