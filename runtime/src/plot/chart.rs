//! Curves against one axis.

use super::axis::{ABOVE, Axis, BELOW, Scale, SideTicks, draw_frame};
use super::canvas::{Canvas, LINE_HEIGHT, Rect, Rgb, text_width};

const WIDTH: i32 = 720;
const HEIGHT: i32 = 440;
const GRID: Rgb = [228; 3];

pub struct Curve {
    pub name: String,
    pub points: Vec<[f64; 2]>,
}

/// The colour of the `index`th curve.
pub fn curve_colour(index: usize) -> Rgb {
    colorous::CATEGORY10[index % colorous::CATEGORY10.len()].as_array()
}

/// Draws `curves` with a legend. A value that the scale cannot show leaves a gap.
pub fn draw(title: &str, across: &Axis, up: Scale, curves: &[Curve]) -> Canvas {
    let ticks = SideTicks::new(up, HEIGHT);
    let area = Rect::new(ticks.width() + 16, ABOVE, WIDTH, HEIGHT);
    let legend = curves.iter().map(|curve| text_width(&curve.name)).max();
    let height = HEIGHT.max(curves.len() as i32 * LINE_HEIGHT) + ABOVE + BELOW;
    let mut canvas = Canvas::new(area.right() + 64 + legend.unwrap_or(0), height);
    for offset in ticks.offsets() {
        canvas.fill(Rect::new(area.x, area.y + offset, WIDTH, 1), GRID);
    }
    let place = |&[x, y]: &[f64; 2]| {
        [
            f64::from(area.x) + across.scale.fraction(x) * f64::from(WIDTH - 1),
            f64::from(area.y) + (1.0 - up.fraction(y)) * f64::from(HEIGHT - 1),
        ]
    };
    for (index, curve) in curves.iter().enumerate() {
        let colour = curve_colour(index);
        let places: Vec<_> = curve.points.iter().map(place).collect();
        for stretch in places.split(|place| !place.iter().all(|v| v.is_finite())) {
            let starts = stretch.iter().take(1).chain(stretch);
            for (&from, &to) in starts.zip(stretch) {
                canvas.line(from, to, colour, area);
            }
        }
        let y = area.y + index as i32 * LINE_HEIGHT;
        canvas.fill(
            Rect::new(area.right() + 16, y + LINE_HEIGHT / 2 - 1, 24, 3),
            colour,
        );
        canvas.text(area.right() + 48, y, &curve.name);
    }
    ticks.draw_left_of(area, &mut canvas);
    draw_frame(&mut canvas, area, title, across);
    canvas
}
