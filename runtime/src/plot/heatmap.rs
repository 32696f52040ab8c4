//! A plane of values as colours.

use super::figure::Rgb;
use super::scale::PlotAxis;
use super::warp::Warp;

const LONG_SIDE: f64 = 600.0;
const SHORTEST_SIDE: f64 = 160.0;
/// For NaN, and for what a logarithmic scale cannot show.
const MISSING: Rgb = [140; 3];

/// How a slice shows its values. NaN is mid grey.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Colours {
    /// Dark blue to yellow.
    Viridis,
    /// Black through red to yellow.
    Inferno,
    /// Blue through white to red, centred on zero.
    Diverging,
    /// Black to white.
    Grey,
}

impl Colours {
    pub(super) fn at(self, fraction: f64) -> Rgb {
        let fraction = fraction.clamp(0.0, 1.0);
        match self {
            _ if fraction.is_nan() => MISSING,
            Self::Viridis => colorous::VIRIDIS.eval_continuous(fraction).as_array(),
            Self::Inferno => colorous::INFERNO.eval_continuous(fraction).as_array(),
            Self::Diverging => colorous::RED_BLUE
                .eval_continuous(1.0 - fraction)
                .as_array(),
            Self::Grey => [(255.0 * fraction).round() as u8; 3],
        }
    }
}

/// Values on a rectangle. The first axis runs to the right and is fastest; the second runs up.
pub struct Plane {
    pub axes: [PlotAxis; 2],
    pub size: [usize; 2],
    pub values: Vec<f64>,
    /// Whether the two axes have the same unit, so that the picture should keep the plane's proportions.
    pub is_to_scale: bool,
    pub warp: Option<Warp>,
}

impl Plane {
    /// The width and height of the plane in a picture.
    pub fn pixels(&self) -> [u32; 2] {
        let lengths = self.axes.each_ref().map(|it| it.scale.high - it.scale.low);
        let lengths = if self.is_to_scale { lengths } else { [1.0; 2] };
        let longest = lengths[0].max(lengths[1]);
        lengths.map(|side| (LONG_SIDE * (side / longest)).max(SHORTEST_SIDE) as u32)
    }

    /// The value at a pixel, counted from the lower left corner of an area that measures `pixels`. None outside the grid.
    pub fn value_at(&self, pixel: [u32; 2], pixels: [u32; 2], is_smooth: bool) -> Option<f64> {
        let fraction = |axis: usize| (f64::from(pixel[axis]) + 0.5) / f64::from(pixels[axis]);
        if let Some(warp) = &self.warp {
            let point = [0, 1].map(|axis| self.axes[axis].scale.value_at(fraction(axis)));
            let indices = warp.indices(point)?;
            let [column, row] = indices.map(|index| index.round() as usize);
            return Some(match is_smooth {
                true => self.interpolated(indices),
                false => self.values[row * self.size[0] + column],
            });
        }
        Some(
            if is_smooth && (0..2).all(|axis| self.size[axis] < pixels[axis] as usize) {
                self.interpolated([0, 1].map(|axis| fraction(axis) * self.size[axis] as f64 - 0.5))
            } else {
                self.mean_under(pixel, pixels)
            },
        )
    }

    /// The mean of the cells under one pixel of a picture that measures `pixels`.
    fn mean_under(&self, pixel: [u32; 2], pixels: [u32; 2]) -> f64 {
        let [columns, rows] = [0, 1].map(|axis| {
            let cell = |pixel: u32| pixel as usize * self.size[axis] / pixels[axis] as usize;
            let first = cell(pixel[axis]);
            first..cell(pixel[axis] + 1).max(first + 1)
        });
        let count = (columns.len() * rows.len()) as f64;
        let cells = rows.flat_map(|row| &self.values[row * self.size[0]..][columns.clone()]);
        cells.map(|value| value / count).sum()
    }

    /// The value between the four cells that are nearest to these indices.
    fn interpolated(&self, indices: [f64; 2]) -> f64 {
        let [columns, rows] = [0, 1].map(|axis| {
            let last = self.size[axis] - 1;
            let place = indices[axis].clamp(0.0, last as f64);
            let (below, share) = (place as usize, place.fract());
            [(below, 1.0 - share), ((below + 1).min(last), share)]
        });
        let along =
            |row: usize| columns.map(|(x, share)| share * self.values[row * self.size[0] + x]);
        rows.map(|(row, share)| share * along(row).iter().sum::<f64>())
            .iter()
            .sum()
    }
}
