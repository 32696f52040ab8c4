//! Where the vertices lie in the model's coordinates.

use super::Engine;
use crate::{Error, Result};
use alfven_ir::{CoordinateSystem, Precision, Settings};
use serde::{Deserialize, Serialize};

/// A point within this fraction of a spacing from a vertex counts as lying on it. Otherwise rounding could put a point
/// on the last vertex outside the grid.
const ON_VERTEX: f64 = 1e-9;

/// The interior of the whole grid. Each triple is in x, y, z order. A snapshot's manifest holds one.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Frame {
    pub size: [i32; 3],
    pub spacing: [f64; 3],
    pub origin: [f64; 3],
    #[serde(default, skip_serializing_if = "is_default")]
    pub system: CoordinateSystem,
    /// For each axis that `origin` and `spacing` do not describe, its vertices, and then the next ghost if it has one.
    #[serde(default, skip_serializing_if = "is_default")]
    pub vertices: [Option<Vec<f64>>; 3],
}

/// For serde: a value that equals the default is left out of a manifest.
pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Frame {
    /// The frame that the settings give to a grid of this size.
    pub fn of(settings: &mut Settings, size: [i32; 3]) -> Self {
        Frame {
            size,
            spacing: triple(settings, "AC_ds", 1.0),
            origin: triple(settings, "AC_first_gridpoint", 0.0),
            system: settings.coordinate_system(),
            vertices: [0, 1, 2].map(|axis| settings.uneven_vertices(axis)),
        }
    }

    /// Refuses `what` on a grid that is curved or stretched.
    pub fn require_uniform(settings: &mut Settings, what: &str) -> Result<()> {
        settings.is_uniform_cartesian().then_some(()).ok_or_else(|| Error::Invalid(format!(
            "{what} needs a uniform Cartesian grid, and `AC_coordinate_system` or `AC_nonequidistant_grid` asks for another"
        )))
    }

    /// Whether it has a position for every vertex, as one from a file might not.
    pub fn is_sound(&self) -> bool {
        let mut axes = self.size.iter().zip(&self.vertices);
        axes.all(|(&points, vertices)| {
            points > 0
                && vertices
                    .as_ref()
                    .is_none_or(|all| all.len() >= points as usize)
        })
    }

    /// The coordinate of a vertex along an axis, or of the ghost after the last vertex.
    pub fn position(&self, axis: usize, index: i32) -> f64 {
        let listed = self.vertices[axis]
            .as_ref()
            .and_then(|all| all.get(index as usize));
        listed.map_or(
            self.origin[axis] + f64::from(index) * self.spacing[axis],
            |&it| it,
        )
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
            let (spacings, magnitude) = match &self.vertices[axis] {
                Some(all) if all.len() > 1 => {
                    let above = all.partition_point(|&it| it <= point[axis]);
                    let cell = above.clamp(1, all.len() - 1) - 1;
                    let width = all[cell + 1] - all[cell];
                    (
                        cell as f64 + (point[axis] - all[cell]) / width,
                        point[axis] / width,
                    )
                }
                _ => [(point[axis] - self.origin[axis]) / self.spacing[axis]; 2].into(),
            };
            let slack = ON_VERTEX + rounding * (1.0 + magnitude.abs());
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
            let position = |index| self.position(axis, index);
            (0..self.size[axis]).map(position).collect()
        })
    }
}

impl Engine {
    /// Not collective.
    pub fn frame(&mut self) -> Frame {
        Frame::of(&mut self.host.settings, self.grid.size)
    }

    /// A warning for each stretched axis whose vertices nobody has given. Not collective.
    pub fn unplaced_axes(&mut self) -> impl Iterator<Item = String> + use<> {
        let settings = &mut self.host.settings;
        let warnings = [(0, "x"), (1, "y"), (2, "z")].map(|(axis, name)| {
            (settings.is_stretched(axis) && settings.uneven_vertices(axis).is_none()).then(|| format!(
                "{name} is stretched, but there are no vertices in `AC_{name}`, so the output has even coordinates along it"
            ))
        });
        warnings.into_iter().flatten()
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
