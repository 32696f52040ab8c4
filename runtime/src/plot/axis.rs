//! Scales, their ticks, and the frame around a plot.

use super::canvas::{Canvas, INK, LINE_HEIGHT, Rect, text_width};

const TICK: i32 = 5;
/// The room above a frame, for its title.
pub const ABOVE: i32 = 2 * LINE_HEIGHT + 8;
/// The room below a frame, for the numbers and the name of the horizontal axis.
pub const BELOW: i32 = 2 * LINE_HEIGHT + 20;

/// Maps values to the range from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    pub low: f64,
    pub high: f64,
    pub log: bool,
}

impl Scale {
    /// The smallest scale that holds those of `values` that it can show.
    pub fn covering(values: impl IntoIterator<Item = f64>, log: bool) -> Self {
        let shown = values
            .into_iter()
            .filter(|v| v.is_finite() && (!log || *v > 0.0))
            .map(|v| if log { v.max(1e-299) } else { v });
        let (low, high) = shown.fold((f64::MAX, f64::MIN), |(l, h), v| (l.min(v), h.max(v)));
        // Differences of values must stay finite.
        let [low, high] = [low, high].map(|end| end.clamp(f64::MIN / 4.0, f64::MAX / 4.0));
        let size = low.abs().max(high.abs());
        let (low, high) = match () {
            () if low > high => (1.0, 10.0),
            () if high - low > 1e-13 * size && size > 1e-300 => (low, high),
            () if size > 1e-300 => (low - 0.1 * size, high + 0.1 * size),
            () => (-1.0, 1.0),
        };
        Self { low, high, log }
    }

    /// Adds a little room at both ends.
    pub fn padded(self) -> Self {
        let (low, high) = (self.value_at(-0.04), self.value_at(1.04));
        Self::covering([low, high, self.low, self.high], self.log)
    }

    pub fn fraction(self, value: f64) -> f64 {
        let [low, high, value] =
            [self.low, self.high, value].map(|v| if self.log { v.ln() } else { v });
        (value - low) / (high - low)
    }

    fn value_at(self, fraction: f64) -> f64 {
        if self.log {
            (self.low.ln() + fraction * (self.high.ln() - self.low.ln())).exp()
        } else {
            self.low + fraction * (self.high - self.low)
        }
    }

    /// At most about `count` round values on the scale, with their labels.
    pub fn ticks(self, count: i32) -> Vec<(f64, String)> {
        let count = f64::from(count.max(2));
        if self.log && self.high / self.low >= 100.0 {
            let (first, last) = (self.low.log10().ceil(), self.high.log10().floor());
            let stride = ((last - first + 1.0) / count).ceil() as usize;
            let decades = (first as i32..=last as i32).step_by(stride);
            return decades.map(|n| (10f64.powi(n), format!("1e{n}"))).collect();
        }
        let least = (self.high - self.low) / count;
        let power = 10f64.powf(least.log10().floor());
        let steps = [1.0, 2.0, 5.0].map(|factor| factor * power);
        let step = steps
            .into_iter()
            .find(|&s| s >= least)
            .unwrap_or(10.0 * power);
        let size = self.low.abs().max(self.high.abs());
        let multiples =
            (self.low / step - 1e-9).ceil() as i64..=(self.high / step + 1e-9).floor() as i64;
        let values = multiples.take(count as usize + 2).map(|n| n as f64 * step);
        values
            .map(|value| (value, label(value, step, size)))
            .collect()
    }
}

/// `value` with just the digits that tell ticks `step` apart, on an axis that reaches `size`.
fn label(value: f64, step: f64, size: f64) -> String {
    let exponent = |x: f64| (x.abs().log10() + 1e-9).floor();
    if value == 0.0 {
        "0".to_owned()
    } else if (1e-3..1e6).contains(&size) {
        format!("{value:.*}", (-exponent(step)).max(0.0) as usize)
    } else {
        format!(
            "{value:.*e}",
            (exponent(value) - exponent(step)).max(0.0) as usize
        )
    }
}

/// A scale with a name.
pub struct Axis {
    pub name: String,
    pub scale: Scale,
}

/// Ticks beside a vertical edge.
pub struct SideTicks(Vec<(i32, String)>);

impl SideTicks {
    pub fn new(scale: Scale, height: i32) -> Self {
        let from_top =
            |value| ((1.0 - scale.fraction(value)) * f64::from(height - 1)).round() as i32;
        let ticks = scale.ticks(height / 55).into_iter();
        Self(
            ticks
                .map(|(value, label)| (from_top(value), label))
                .collect(),
        )
    }

    /// The room that the ticks and their numbers take.
    pub fn width(&self) -> i32 {
        let widest = self.0.iter().map(|(_, label)| text_width(label)).max();
        widest.unwrap_or(0) + 2 * TICK
    }

    pub fn offsets(&self) -> impl Iterator<Item = i32> {
        self.0.iter().map(|&(offset, _)| offset)
    }

    pub fn draw_left_of(&self, area: Rect, canvas: &mut Canvas) {
        for (offset, label) in &self.0 {
            let y = area.y + offset;
            canvas.fill(Rect::new(area.x - TICK - 1, y, TICK, 1), INK);
            canvas.text(
                area.x - 2 * TICK - text_width(label),
                y - LINE_HEIGHT / 2,
                label,
            );
        }
    }

    pub fn draw_right_of(&self, area: Rect, canvas: &mut Canvas) {
        for (offset, label) in &self.0 {
            let y = area.y + offset;
            canvas.fill(Rect::new(area.right() + 1, y, TICK, 1), INK);
            canvas.text(area.right() + 2 * TICK, y - LINE_HEIGHT / 2, label);
        }
    }
}

/// Draws the border of `area`, the title above it and the horizontal axis below it.
pub fn draw_frame(canvas: &mut Canvas, area: Rect, title: &str, axis: &Axis) {
    canvas.outline(area);
    let middle = area.x + area.width / 2;
    canvas.text((middle - text_width(title) / 2).max(8), 12, title);
    let fits = |ticks: &Vec<(f64, String)>| {
        let widest = ticks.iter().map(|(_, label)| text_width(label)).max();
        (widest.unwrap_or(0) + 30) * ticks.len() as i32 <= area.width
    };
    let choice = (3..=10)
        .rev()
        .map(|count| axis.scale.ticks(count))
        .find(fits);
    for (value, label) in choice.unwrap_or_else(|| axis.scale.ticks(2)) {
        let x = area.x + (axis.scale.fraction(value) * f64::from(area.width - 1)).round() as i32;
        canvas.fill(Rect::new(x, area.bottom() + 1, 1, TICK), INK);
        canvas.centred_text(x, area.bottom() + TICK + 3, &label);
    }
    canvas.centred_text(middle, area.bottom() + LINE_HEIGHT + 12, &axis.name);
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(low: f64, high: f64, log: bool) -> String {
        let ticks = Scale::covering([low, high], log).ticks(5);
        let labels: Vec<_> = ticks.into_iter().map(|(_, label)| label).collect();
        labels.join(" ")
    }

    #[test]
    fn ticks_are_round_and_distinct() {
        assert_eq!(labels(-0.1, 6.2, false), "0 2 4 6");
        assert_eq!(labels(0.0, 1e-7, false), "0 2e-8 4e-8 6e-8 8e-8 1.0e-7");
        assert_eq!(
            labels(1.0, 1.0004, false),
            "1.0000 1.0001 1.0002 1.0003 1.0004"
        );
        assert_eq!(labels(2e-9, 30.0, true), "1e-8 1e-6 1e-4 1e-2 1e0");
    }

    #[test]
    fn any_values_give_a_usable_scale() {
        let edges = [
            0.0,
            1.0,
            -1.0,
            5e-324,
            1e-310,
            f64::MAX,
            f64::MIN,
            f64::NAN,
            f64::INFINITY,
        ];
        for (a, b, log) in edges.iter().flat_map(|&a| {
            edges
                .iter()
                .flat_map(move |&b| [(a, b, false), (a, b, true)])
        }) {
            let scale = Scale::covering([a, b], log).padded();
            assert!(scale.low < scale.high, "{a} {b} {scale:?}");
            assert!(scale.ticks(8).len() <= 10, "{a} {b} {scale:?}");
        }
    }
}
