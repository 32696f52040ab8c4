//! The dynamo in a spherical shell.

use super::{Check, Device, Verdict, example, require};
use std::f64::consts::PI;

pub fn checks() -> Vec<Check> {
    checks![the_dipole_grows_at_the_rate_of_the_exact_mode]
}

/// A dipole that grows at `rate` is a sum of force-free fields of the two wavenumbers with `alpha k - k^2 = rate`.
/// This vanishes if such a sum, of spherical Bessel functions of both kinds, is radial on both walls.
fn determinant(alpha: f64, rate: f64) -> f64 {
    let spread = (alpha * alpha / 4.0 - rate).sqrt();
    let column = |k: f64, phase: f64| {
        [0.5, 1.0].map(|r: f64| {
            let (sin, cos) = (k * r + phase).sin_cos();
            let bessel = (sin / (k * r) - cos) / (k * r);
            [k * bessel, sin - bessel]
        })
    };
    let columns =
        [-spread, spread].map(|it| [0.0, PI / 2.0].map(|phase| column(alpha / 2.0 + it, phase)));
    let columns = columns.as_flattened();
    let minor = |wall: usize, [i, j]: [usize; 2]| {
        columns[i][wall][0] * columns[j][wall][1] - columns[j][wall][0] * columns[i][wall][1]
    };
    let pairings = [[[0, 1], [2, 3]], [[0, 2], [3, 1]], [[0, 3], [1, 2]]];
    let terms = pairings.map(|[a, b]| minor(0, a) * minor(1, b) + minor(0, b) * minor(1, a));
    terms.iter().sum()
}

fn the_dipole_grows_at_the_rate_of_the_exact_mode(device: Device) -> Verdict {
    const TIME: f64 = 0.1;
    let settings = format!(
        "AC_ngrid = {{16, 8, 1}}\nAC_first_gridpoint.y = {}\nAC_len.y = {}\ndt = 4e-4\nseed = 1e-6",
        PI / 16.0,
        PI * 7.0 / 8.0
    );
    let mut shell = example!("spherical-dynamo", device, &settings);
    let alpha = shell.parameter("alpha")?;
    let [mut low, mut high] = [1.0, 4.0];
    assert!(determinant(alpha, low) * determinant(alpha, high) < 0.0);
    for _ in 0..40 {
        let middle = f64::midpoint(low, high);
        match determinant(alpha, low) * determinant(alpha, middle) > 0.0 {
            true => low = middle,
            false => high = middle,
        }
    }
    shell.advance_by(3.0 * TIME)?;
    let before = shell.output("magnetic_energy")?;
    shell.advance_by(TIME)?;
    let rate = (shell.output("magnetic_energy")? / before).ln() / (2.0 * TIME);
    let what = format!("spherical dynamo, growth rate where the exact one is {low:.4}");
    require(&what, rate, 0.99 * low..1.01 * low)
}
