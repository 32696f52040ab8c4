//! A plane or a line through a field of a snapshot.

use super::Plot;
use super::axis::{Axis, Scale};
use super::canvas::Canvas;
use super::chart::{self, Curve};
use super::heatmap::{self, Plane, Shading};
use crate::{Error, Result, Snapshot};

const AXES: [&str; 3] = ["x", "y", "z"];

/// A plane of the grid. Its index counts from the first interior vertex, and none means the middle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cut {
    /// A plane of constant x.
    X(Option<usize>),
    /// A plane of constant y.
    Y(Option<usize>),
    /// A plane of constant z.
    Z(Option<usize>),
}

pub struct Slice {
    field: String,
    title: String,
    plane: Plane,
}

impl Slice {
    pub fn read(snapshot: &Snapshot, plot: &Plot) -> Result<Self> {
        let (size, spacing, origin) = (snapshot.size(), snapshot.spacing(), snapshot.origin());
        let flat = size.iter().rposition(|&points| points == 1);
        let (axis, index) = match plot.cut {
            Some(Cut::X(index)) => (0, index),
            Some(Cut::Y(index)) => (1, index),
            Some(Cut::Z(index)) => (2, index),
            None => (flat.unwrap_or(2), None),
        };
        let (name, index) = (AXES[axis], index.unwrap_or(size[axis] / 2));
        if index >= size[axis] {
            return Err(Error::Invalid(format!(
                "there is no plane {name}={index}: the vertices run from 0 to {}",
                size[axis] - 1
            )));
        }
        // The language's `F[2]` is saved as `F_2`.
        let field = plot.field.replace('[', "_").replace(']', "");
        let mut ranges = size.map(|points| 0..points);
        ranges[axis] = index..index + 1;
        let values = snapshot.read(&field, ranges)?.into_iter().collect();
        let shown = [[1, 2], [0, 2], [0, 1]][axis];
        let position = |axis: usize, index: f64| origin[axis] + index * spacing[axis];
        let axes = shown.map(|axis| Axis {
            name: AXES[axis].to_owned(),
            scale: Scale::covering(
                [-0.5, size[axis] as f64 - 0.5].map(|index| position(axis, index)),
                false,
            ),
        });
        let place = if size[axis] > 1 {
            format!(" at {name} = {}", short(position(axis, index as f64)))
        } else {
            String::new()
        };
        let title = format!(
            "{field}{place}, step {}, t = {}",
            snapshot.clock().step(),
            short(snapshot.clock().time())
        );
        Ok(Slice {
            field,
            title,
            plane: Plane {
                axes,
                size: shown.map(|axis| size[axis]),
                values,
            },
        })
    }

    pub fn values(&self) -> impl Iterator<Item = f64> {
        self.plane.values.iter().copied()
    }

    pub fn draw(&self, scale: Scale, plot: &Plot) -> Canvas {
        let along = match self.plane.size {
            [_, 1] => &self.plane.axes[0],
            [1, _] => &self.plane.axes[1],
            _ => {
                return heatmap::draw(
                    &self.title,
                    &self.plane,
                    Shading {
                        scale,
                        colours: plot.colours,
                        smooth: plot.smooth,
                    },
                );
            }
        };
        let spacing = (along.scale.high - along.scale.low) / self.plane.values.len() as f64;
        let points = self
            .values()
            .enumerate()
            .map(|(index, value)| [along.scale.low + (index as f64 + 0.5) * spacing, value]);
        chart::draw(
            &self.title,
            along,
            plot.roomy(scale),
            &[Curve {
                name: self.field.clone(),
                points: points.collect(),
            }],
        )
    }
}

/// A number to four significant digits.
fn short(value: f64) -> String {
    let rounded: f64 = format!("{value:.3e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-3..1e6).contains(&rounded.abs()) {
        format!("{rounded}")
    } else {
        format!("{rounded:e}")
    }
}
