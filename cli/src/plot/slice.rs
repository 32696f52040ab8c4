//! A plane or a line through a field of a snapshot.

use super::Arguments;
use super::axis::{Axis, Scale};
use super::canvas::Canvas;
use super::chart::{self, Curve};
use super::heatmap::{self, Plane, Shading};
use crate::Result;
use alfven::Snapshot;
use std::str::FromStr;

const AXES: [&str; 3] = ["x", "y", "z"];

/// Where to cut the grid.
#[derive(Clone, Copy)]
pub struct Cut {
    axis: usize,
    /// The middle by default.
    index: Option<usize>,
}

impl FromStr for Cut {
    type Err = &'static str;

    fn from_str(text: &str) -> std::result::Result<Self, Self::Err> {
        let (name, index) = text.split_once('=').map_or((text, None), |(name, index)| {
            (name, Some(index.trim().parse()))
        });
        match (
            AXES.iter()
                .position(|axis| axis.eq_ignore_ascii_case(name.trim())),
            index.transpose(),
        ) {
            (Some(axis), Ok(index)) => Ok(Cut { axis, index }),
            _ => Err("expected x, y or z, with the index of a vertex if you like, such as z=12"),
        }
    }
}

pub struct Slice {
    field: String,
    title: String,
    plane: Plane,
}

impl Slice {
    pub fn read(snapshot: &Snapshot, arguments: &Arguments) -> Result<Self> {
        let (size, spacing, origin) = (snapshot.size(), snapshot.spacing(), snapshot.origin());
        let flat = size.iter().rposition(|&points| points == 1);
        let Cut { axis, index } = arguments.slice.unwrap_or(Cut {
            axis: flat.unwrap_or(2),
            index: None,
        });
        let (name, index) = (AXES[axis], index.unwrap_or(size[axis] / 2));
        if index >= size[axis] {
            return Err(format!(
                "there is no plane {name}={index}: the vertices run from 0 to {}",
                size[axis] - 1
            )
            .into());
        }
        // The language's `F[2]` is saved as `F_2`.
        let field = arguments.field.replace('[', "_").replace(']', "");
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

    pub fn draw(&self, scale: Scale, arguments: &Arguments) -> Canvas {
        let along = match self.plane.size {
            [_, 1] => &self.plane.axes[0],
            [1, _] => &self.plane.axes[1],
            _ => {
                return heatmap::draw(
                    &self.title,
                    &self.plane,
                    Shading {
                        scale,
                        colours: arguments.colours,
                        smooth: arguments.smooth,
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
            arguments.roomy(scale),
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
