//! Scales for any values that a run can produce.
//!
//! Plotters takes numbers below 1e-16 for zero, so it chooses its ticks among values that are scaled to about 1.

use plotters::coord::combinators::{IntoLogRange, LogCoord};
use plotters::coord::ranged1d::{KeyPointHint, NoDefaultFormatting, Ranged, ValueFormatter};
use plotters::coord::types::RangedCoordf64;

/// Maps values to the range from 0 to 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Scale {
    pub low: f64,
    pub high: f64,
    pub log: bool,
    /// Whether it is drawn from high to low.
    pub is_reversed: bool,
}

/// A scale with a name.
#[derive(Clone)]
pub struct PlotAxis {
    pub name: String,
    pub scale: Scale,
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
        Self {
            low,
            high,
            log,
            is_reversed: false,
        }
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

    pub fn value_at(self, fraction: f64) -> f64 {
        if self.log {
            (self.low.ln() + fraction * (self.high.ln() - self.low.ln())).exp()
        } else {
            self.low + fraction * (self.high - self.low)
        }
    }

    fn spans_decades(self) -> bool {
        self.log && self.high / self.low >= 10.0
    }
}

impl Ranged for Scale {
    type FormatOption = NoDefaultFormatting;
    type ValueType = f64;

    fn map(&self, &value: &f64, (start, end): (i32, i32)) -> i32 {
        let fraction = self.fraction(value).clamp(0.0, 1.0);
        let share = if self.is_reversed {
            1.0 - fraction
        } else {
            fraction
        };
        start + (share * f64::from(end - start)).round() as i32
    }

    fn key_points<Hint: KeyPointHint>(&self, hint: Hint) -> Vec<f64> {
        let decade_of = |value: f64| 10f64.powf(value.log10().floor());
        let (unit, mut ticks) = if self.spans_decades() {
            let unit = decade_of(self.low);
            let scaled = self.low / unit..(self.high / unit).min(1e200);
            (unit, LogCoord::from(scaled.log_scale()).key_points(hint))
        } else {
            let unit = decade_of(self.high - self.low);
            let scaled = RangedCoordf64::from(self.low / unit..self.high / unit);
            (unit, scaled.key_points(hint))
        };
        ticks.dedup_by(|a, b| self.spans_decades() && (*a / *b - 1.0).abs() < 1e-9);
        let ticks = ticks.into_iter().map(|tick| tick * unit);
        let is_shown = |&tick: &f64| (-1e-9..=1.0 + 1e-9).contains(&self.fraction(tick));
        ticks.filter(is_shown).collect()
    }

    fn range(&self) -> std::ops::Range<f64> {
        self.low..self.high
    }
}

impl ValueFormatter<f64> for Scale {
    /// Writes a tick's value with just enough digits to tell it from its neighbours.
    fn format_ext(&self, &value: &f64) -> String {
        let finest = match self.spans_decades() {
            true => value / 10.0,
            false => (self.high - self.low) / 100.0,
        };
        match value.abs().log10().floor() - finest.log10().floor() {
            ..0.0 => "0".to_owned(),
            decimals => rounded(value, decimals as usize),
        }
    }
}

/// The shortest text for a number that is rounded to `decimals + 1` significant digits.
pub fn rounded(value: f64, decimals: usize) -> String {
    let rounded: f64 = format!("{value:.decimals$e}").parse().unwrap_or(value);
    if rounded == 0.0 || (1e-3..1e6).contains(&rounded.abs()) {
        format!("{rounded}")
    } else {
        format!("{rounded:e}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn labels(low: f64, high: f64, log: bool) -> String {
        let scale = Scale::covering([low, high], log);
        let ticks = scale.key_points(5);
        Vec::from_iter(ticks.iter().map(|tick| scale.format_ext(tick))).join(" ")
    }

    #[test]
    fn ticks_are_round_and_distinct_at_any_magnitude() {
        assert_eq!(labels(-0.1, 6.2, false), "0 2 4 6");
        assert_eq!(labels(-1e-30, 7e-30, false), "0 2e-30 4e-30 6e-30");
        assert_eq!(labels(0.99995, 1.00035, false), "1 1.0001 1.0002 1.0003");
        assert_eq!(labels(2e-29, 3e-26, true), "1e-28 1e-27 1e-26");
    }

    #[test]
    fn any_values_give_a_usable_scale() {
        let (tiny, close) = ([5e-324, 1e-310], 1.0 + 2e-13);
        let edges = [
            0.0,
            1.0,
            -1.0,
            close,
            f64::MAX,
            f64::MIN,
            f64::NAN,
            f64::INFINITY,
        ];
        for a in edges.into_iter().chain(tiny) {
            for (b, log) in edges.into_iter().flat_map(|b| [(b, false), (b, true)]) {
                let scale = Scale::covering([a, b], log).padded();
                assert!(scale.low < scale.high, "{a} {b} {scale:?}");
                assert!(scale.key_points(8).len() <= 20, "{a} {b} {scale:?}");
            }
        }
    }
}
