//! Where the cells of a plane lie in a picture, if they are uneven or bent round an axis.

use super::scale::{PlotAxis, Scale};
use alfven_ir::CoordinateSystem;
use std::f64::consts::TAU;

/// The names of the three coordinates.
pub fn names(system: CoordinateSystem) -> [&'static str; 3] {
    match system {
        CoordinateSystem::Cartesian => ["x", "y", "z"],
        CoordinateSystem::Spherical => ["r", "θ", "φ"],
        CoordinateSystem::Cylindrical => ["r", "φ", "z"],
    }
}

/// The outer ends of the cells around some positions.
pub fn extent(positions: &[f64]) -> [f64; 2] {
    let last = positions.len() - 1;
    [[0, last.min(1)], [last, last.saturating_sub(1)]]
        .map(|[end, next]| 1.5 * positions[end] - 0.5 * positions[next])
}

pub struct Warp {
    positions: [Vec<f64>; 2],
    /// Set if the coordinates are a radius and an angle. It is true if the angle is measured from the vertical, as θ is.
    polar: Option<bool>,
}

impl Warp {
    /// None if the cells are equal rectangles. For a radius and an angle, `axes` are replaced with Cartesian ones.
    pub fn new(positions: [&[f64]; 2], axes: &mut [PlotAxis; 2]) -> Option<Self> {
        let polar = (axes[0].name == "r" && ["θ", "φ"].contains(&&*axes[1].name))
            .then(|| axes[1].name == "θ");
        let is_even = |positions: &[f64]| {
            let spacing = positions[1.min(positions.len() - 1)] - positions[0];
            let is_so = |pair: &[f64]| (pair[1] - pair[0] - spacing).abs() <= 1e-4 * spacing.abs();
            positions.windows(2).all(is_so)
        };
        if polar.is_none() && positions.into_iter().all(is_even) {
            return None;
        }
        if let Some(from_vertical) = polar {
            let [radii, [first, last]] = positions.map(extent);
            let angles = (0..=360).map(|nth| first + (last - first) * f64::from(nth) / 360.0);
            let angle = axes[1].name.clone();
            for (side, axis) in axes.iter_mut().enumerate() {
                let (name, part): (_, fn(f64) -> f64) = match from_vertical == (side == 0) {
                    true => ("sin", f64::sin),
                    false => ("cos", f64::cos),
                };
                let rim = (angles.clone()).flat_map(|it| radii.map(|r| r.max(0.0) * part(it)));
                *axis = PlotAxis {
                    name: format!("r {name} {angle}"),
                    scale: Scale::covering(rim, false),
                };
            }
        }
        Some(Warp {
            positions: positions.map(Vec::from),
            polar,
        })
    }

    /// The fractional indices of the grid at a point of the picture. None outside the grid.
    pub fn indices(&self, [across, up]: [f64; 2]) -> Option<[f64; 2]> {
        let least = extent(&self.positions[1])[0];
        let turned = |angle: f64| [across.hypot(up), least + (angle - least).rem_euclid(TAU)];
        let point = match self.polar {
            Some(true) => turned(across.atan2(up)),
            Some(false) => turned(up.atan2(across)),
            None => [across, up],
        };
        let [column, row] = [0, 1].map(|axis| {
            let (positions, at) = (&self.positions[axis], point[axis]);
            let ([low, high], last) = (extent(positions), positions.len() - 1);
            (low..=high)
                .contains(&at)
                .then(|| match positions.partition_point(|&it| it <= at) {
                    0 => 0.0,
                    above if above > last => last as f64,
                    above => {
                        above as f64
                            - (positions[above] - at) / (positions[above] - positions[above - 1])
                    }
                })
        });
        Some([column?, row?])
    }
}
