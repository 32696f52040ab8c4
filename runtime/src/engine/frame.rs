//! Where the vertices lie in the model's coordinates.

use super::Engine;
use serde::{Deserialize, Serialize};

/// The interior of the whole grid. Each triple is in x, y, z order. A snapshot's manifest holds one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub size: [i32; 3],
    pub spacing: [f64; 3],
    pub origin: [f64; 3],
}

impl Frame {
    /// The position of each vertex along each axis.
    pub fn coordinates(&self) -> [Vec<f64>; 3] {
        std::array::from_fn(|axis| {
            let position = |index| self.origin[axis] + f64::from(index) * self.spacing[axis];
            (0..self.size[axis]).map(position).collect()
        })
    }
}

impl Engine {
    /// Not collective.
    pub fn frame(&mut self) -> Frame {
        Frame {
            size: self.grid.size,
            spacing: self.triple("AC_ds", 1.0),
            origin: self.triple("AC_first_gridpoint", 0.0),
        }
    }

    /// A built-in `real3`, with `otherwise` for what is unset or not finite.
    fn triple(&mut self, name: &str, otherwise: f64) -> [f64; 3] {
        let leaves = self
            .host
            .settings
            .named(name)
            .ok()
            .flatten()
            .unwrap_or_default();
        let member = |axis: usize| leaves.get(axis).map(|leaf| leaf.as_f64());
        [0, 1, 2].map(|axis| {
            member(axis)
                .filter(|value| value.is_finite())
                .unwrap_or(otherwise)
        })
    }
}
