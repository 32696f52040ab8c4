//! A plane or a line through a field of a snapshot.

use super::Plot;
use super::figure::{Content, Curve, Figure};
use super::heatmap::Plane;
use super::scale::{PlotAxis, Scale, rounded};
use super::warp::{self, Warp};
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

pub fn figure(snapshot: &Snapshot, plot: &Plot) -> Result<Figure> {
    let (size, positions) = (snapshot.size(), snapshot.coordinates());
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
    let names = warp::names(snapshot.coordinate_system());
    let place = if size[axis] > 1 {
        format!(
            " at {} = {}",
            names[axis],
            rounded(positions[axis][index], 3)
        )
    } else {
        String::new()
    };
    let (step, time) = (snapshot.clock().step(), rounded(snapshot.clock().time(), 3));
    Ok(Figure {
        title: format!("{field}{place}, step {step}, t = {time}"),
        content: content(
            &field,
            shown.map(|axis| (names[axis], &*positions[axis])),
            values,
        ),
    })
}

/// Values on a rectangle, whose first axis is fastest. If it is only a line, they are a curve.
pub fn content(name: &str, axes: [(&str, &[f64]); 2], values: Vec<f64>) -> Content {
    let size = axes.map(|(_, positions)| positions.len());
    let (along, positions) = match size {
        [_, 1] => axes[0],
        [1, _] => axes[1],
        _ => {
            let mut drawn = axes.map(|(name, positions)| axis_of_cells(name, positions));
            return Content::Plane(Plane {
                warp: Warp::new(axes.map(|(_, positions)| positions), &mut drawn),
                is_to_scale: axes.map(|(name, _)| name) != ["φ", "z"],
                axes: drawn,
                size,
                values,
            });
        }
    };
    let curve = Curve {
        name: name.to_owned(),
        points: positions.iter().zip(values).map(|(&x, y)| [x, y]).collect(),
    };
    Content::Curves(axis_of_cells(along, positions), vec![curve])
}

/// An axis that covers the cells around some positions.
pub fn axis_of_cells(name: &str, positions: &[f64]) -> PlotAxis {
    PlotAxis {
        name: name.to_owned(),
        scale: Scale::covering(warp::extent(positions), false),
    }
}
