//! The dynamo in a spherical shell.

use super::{Check, Device, Verdict, example, require};
use std::f64::consts::PI;

const ALPHA: f64 = 8.0;

pub fn checks() -> Vec<Check> {
    checks![the_dipole_grows_at_the_rate_of_the_exact_mode]
}

/// A dipole that grows at `rate` is a sum of force-free fields of the two wavenumbers with `alpha k - k^2 = rate`.
/// This vanishes if such a sum, of spherical Bessel functions of both kinds, is radial on both walls.
fn determinant(rate: f64) -> f64 {
    let spread = (ALPHA * ALPHA / 4.0 - rate).sqrt();
    let column = |k: f64, phase: f64| {
        [0.5, 1.0].map(|r: f64| {
            let (sin, cos) = (k * r + phase).sin_cos();
            let bessel = (sin / (k * r) - cos) / (k * r);
            [k * bessel, sin - bessel]
        })
    };
    let columns =
        [-spread, spread].map(|it| [0.0, PI / 2.0].map(|phase| column(ALPHA / 2.0 + it, phase)));
    let columns = columns.as_flattened();
    let minor = |wall: usize, [i, j]: [usize; 2]| {
        columns[i][wall][0] * columns[j][wall][1] - columns[j][wall][0] * columns[i][wall][1]
    };
    let pairings = [[[0, 1], [2, 3]], [[0, 2], [3, 1]], [[0, 3], [1, 2]]];
    let terms = pairings.map(|[a, b]| minor(0, a) * minor(1, b) + minor(0, b) * minor(1, a));
    terms.iter().sum()
}

fn growth_rate(device: Device, radii: u32, dt: f64) -> Verdict<f64> {
    let settings = format!(
        "AC_ngrid = {{{radii}, 8, 1}}\nAC_first_gridpoint.y = {}\nAC_len.y = {}\ndt = {dt}\nalpha = {ALPHA}\nseed = 1e-6",
        PI / 16.0,
        PI * 7.0 / 8.0
    );
    let mut shell = example!("spherical-dynamo", device, &settings);
    shell.advance_by(0.2)?;
    let before = shell.output("magnetic_energy")?;
    shell.advance_by(0.05)?;
    Ok((shell.output("magnetic_energy")? / before).ln() / 0.1)
}

fn the_dipole_grows_at_the_rate_of_the_exact_mode(device: Device) -> Verdict {
    let [mut low, mut high] = [1.0, 4.0];
    assert!(determinant(low) * determinant(high) < 0.0);
    for _ in 0..40 {
        let middle = f64::midpoint(low, high);
        match determinant(low) * determinant(middle) > 0.0 {
            true => low = middle,
            false => high = middle,
        }
    }
    // The mirrors leave an error of second order, and the cells differ by 3/2.
    let rate = (2.25 * growth_rate(device, 13, 6.25e-4)? - growth_rate(device, 9, 1e-3)?) / 1.25;
    let what = format!("spherical dynamo, growth rate where the exact one is {low:.4}");
    require(&what, rate, 0.99 * low..1.01 * low)
}
