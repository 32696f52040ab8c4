//! Where the vertices lie in the model's coordinates.

use super::Engine;
use alfven_ir::{Precision, Settings};
use serde::{Deserialize, Serialize};

/// A point this share of a spacing off a vertex is meant to lie on it, and not, by rounding, outside the grid.
const ON_VERTEX: f64 = 1e-9;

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

    /// The size of the domain. Where the model has no lengths, the spacing counts as 1.
    pub fn sides(settings: &mut Settings, size: [i32; 3]) -> [f64; 3] {
        let given = triple(settings, "AC_len", f64::NAN);
        [0, 1, 2].map(|axis| match given[axis] {
            side if side.is_nan() => size[axis].into(),
            side => side,
        })
    }

    /// A point in spacings from the first interior vertex. Along an axis of one vertex it may lie anywhere.
    pub fn in_spacings(&self, point: [f64; 3], precision: Precision) -> [f64; 3] {
        // Single precision has rounded the spacing, and that error grows along the axis.
        let rounding = match precision {
            Precision::F32 => f32::EPSILON.into(),
            Precision::F64 => 0.0,
        };
        std::array::from_fn(|axis| {
            let spacings = (point[axis] - self.origin[axis]) / self.spacing[axis];
            let slack = ON_VERTEX + rounding * (1.0 + spacings.abs());
            match self.size[axis] {
                1 => 0.0,
                _ if (spacings - spacings.round()).abs() < slack => spacings.round() + 0.0,
                _ => spacings,
            }
        })
    }

    /// A direction in spacings.
    pub fn direction_in_spacings(&self, direction: [f64; 3]) -> [f64; 3] {
        std::array::from_fn(|axis| match self.spacing[axis] {
            0.0 => direction[axis],
            spacing => direction[axis] / spacing,
        })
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
