//! Where the vertices lie in the model's coordinates.

use super::Engine;
use alfven_ir::Settings;
use serde::{Deserialize, Serialize};

/// The interior of the whole grid. Each triple is in x, y, z order. A snapshot's manifest holds one.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub size: [i32; 3],
    pub spacing: [f64; 3],
    pub origin: [f64; 3],
}

impl Frame {
    /// That of a grid of this size.
    pub fn of(settings: &mut Settings, size: [i32; 3]) -> Self {
        Frame {
            size,
            spacing: triple(settings, "AC_ds", 1.0),
            origin: triple(settings, "AC_first_gridpoint", 0.0),
        }
    }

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
        Frame::of(&mut self.host.settings, self.grid.size)
    }
}

/// A built-in `real3`, with `otherwise` for what is unset or not finite.
fn triple(settings: &mut Settings, name: &str, otherwise: f64) -> [f64; 3] {
    let leaves = settings.named(name).ok().flatten().unwrap_or_default();
    let member = |axis: usize| leaves.get(axis).map(|leaf| leaf.as_f64());
    [0, 1, 2].map(|axis| {
        member(axis)
            .filter(|value| value.is_finite())
            .unwrap_or(otherwise)
    })
}
