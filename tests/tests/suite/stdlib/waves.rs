//! Plane waves, whose every derivative is known, and the library's results on them.
//!
//! Only the middle vertex is read. Its stencils do not wrap, so the spacing can be anything.

use std::f64::consts::FRAC_PI_2;

use super::{Run, probe};

/// The wave numbers of `V.x`, `V.y` and `V.z`. The field `F` is `V.x`.
const WAVE_NUMBERS: [[f64; 3]; 3] = [[1.0, 0.8, -0.6], [-0.5, 1.1, 0.9], [0.7, -0.4, 1.2]];
/// Of every wave at the middle vertex.
const PHASE: f64 = 0.7;
/// Unequal, so that a spacing taken from the wrong axis shows.
pub const ASPECT: [f64; 3] = [1.0, 0.9, 1.2];

/// The derivative of one component along each of `axes` in turn, at the middle vertex.
pub fn exact(component: usize, axes: &[usize]) -> f64 {
    let scale: f64 = axes
        .iter()
        .map(|&axis| WAVE_NUMBERS[component][axis])
        .product();
    scale * (PHASE + axes.len() as f64 * FRAC_PI_2).sin()
}

pub struct Waves {
    pub order: usize,
    pub header: &'static str,
    pub flat_axis: Option<usize>,
}

impl Waves {
    pub fn evaluate(&self, spacing: f64, expressions: &[impl AsRef<str>]) -> Vec<f64> {
        let Waves {
            order,
            header,
            flat_axis,
        } = *self;
        let head = format!(
            "hostdefine STENCIL_ORDER {order}\n#include \"{header}\"\nField3 V\nconst Field F = V_X"
        );
        let waves =
            WAVE_NUMBERS.map(|[x, y, z]| format!("sin({PHASE} + dot(r, real3({x}, {y}, {z})))"));
        let setup = format!(
            "r = (globalVertexIdx - AC_nmin - AC_ngrid / 2) * AC_ds  write(V, real3({}))",
            waves.join(",")
        );
        let [nx, ny, nz] = [0, 1, 2].map(|axis| {
            if flat_axis == Some(axis) {
                1
            } else {
                order.max(6) + 1
            }
        });
        let [dx, dy, dz] = ASPECT.map(|aspect| aspect * spacing);
        let conf = format!("AC_ngrid = {{{nx}, {ny}, {nz}}}\nAC_ds = {{{dx}, {dy}, {dz}}}");
        let mut run = Run::new(&probe(&head, &setup, expressions), &conf, &["step"]);
        (0..expressions.len())
            .map(|at| run.read(&format!("OUT_{at}"))[[nz / 2, ny / 2, nx / 2]])
            .collect()
    }
}
