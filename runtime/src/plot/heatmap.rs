//! A plane of values as colours, with axes and a colour bar.

use super::axis::{ABOVE, Axis, BELOW, Scale, SideTicks, draw_frame};
use super::canvas::{Canvas, LINE_HEIGHT, Rect, Rgb, text_width};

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
    pub axes: [Axis; 2],
    pub size: [usize; 2],
    pub values: Vec<f64>,
}

impl Plane {
    /// The mean of the cells under one pixel of a picture that measures `pixels`.
    fn mean_under(&self, pixel: [i32; 2], pixels: [i32; 2]) -> f64 {
        let [columns, rows] = [0, 1].map(|axis| {
            let cell = |pixel: i32| pixel as usize * self.size[axis] / pixels[axis] as usize;
            let first = cell(pixel[axis]);
            first..cell(pixel[axis] + 1).max(first + 1)
        });
        let count = (columns.len() * rows.len()) as f64;
        let cells = rows.flat_map(|row| &self.values[row * self.size[0]..][columns.clone()]);
        cells.map(|value| value / count).sum()
    }

    /// The value at one pixel, interpolated between the four nearest cells.
    fn interpolated(&self, pixel: [i32; 2], pixels: [i32; 2]) -> f64 {
        let [columns, rows] = [0, 1].map(|axis| {
            let (cells, last) = (self.size[axis] as f64, self.size[axis] - 1);
            let place = (f64::from(pixel[axis]) + 0.5) * cells / f64::from(pixels[axis]) - 0.5;
            let place = place.clamp(0.0, last as f64);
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

/// How values become colours.
#[derive(Clone, Copy)]
pub struct Shading {
    pub scale: Scale,
    pub colours: Colours,
    pub smooth: bool,
}

pub fn draw(title: &str, plane: &Plane, shading: Shading) -> Canvas {
    let [across, up] = &plane.axes;
    let lengths = [across, up].map(|axis| axis.scale.high - axis.scale.low);
    let longest = lengths[0].max(lengths[1]);
    let [width, height] =
        lengths.map(|side| (LONG_SIDE * side / longest).max(SHORTEST_SIDE) as i32);
    let (ticks, bar_ticks) = (
        SideTicks::new(up.scale, height),
        SideTicks::new(shading.scale, height),
    );
    let area = Rect::new(
        ticks.width() + text_width(&up.name) + 24,
        ABOVE,
        width,
        height,
    );
    let bar = Rect::new(area.right() + 28, ABOVE, 22, height);
    // Every frame of an animation has the same width, with room for a longer title.
    let canvas_width = (bar.right() + bar_ticks.width() + 16).max(LONG_SIDE as i32);
    let mut canvas = Canvas::new(canvas_width, area.bottom() + BELOW);

    let enlarged = plane.size[0] < width as usize && plane.size[1] < height as usize;
    let sample = if shading.smooth && enlarged {
        Plane::interpolated
    } else {
        Plane::mean_under
    };
    for row in 0..height {
        let y = area.bottom() - 1 - row;
        for column in 0..width {
            let value = sample(plane, [column, row], [width, height]);
            canvas.set(
                area.x + column,
                y,
                shading.colours.at(shading.scale.fraction(value)),
            );
        }
        let colour = shading.colours.at(f64::from(row) / f64::from(height - 1));
        canvas.fill(Rect::new(bar.x, y, bar.width, 1), colour);
    }
    draw_frame(&mut canvas, area, title, across);
    ticks.draw_left_of(area, &mut canvas);
    canvas.text(12, area.y + (height - LINE_HEIGHT) / 2, &up.name);
    canvas.outline(bar);
    bar_ticks.draw_right_of(bar, &mut canvas);
    canvas
}
