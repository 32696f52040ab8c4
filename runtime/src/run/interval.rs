//! How often a run writes something: every so many steps, or every so much simulated time.

use crate::Clock;
use std::num::NonZeroU64;
use std::str::FromStr;

/// The share of an interval by which the time may fall short of a multiple, since 3 × 0.3 is less than 0.9,
/// and what is added to that share for each interval that has passed.
const SLACK: (f64, f64) = (1e-9, 8.0 * f64::EPSILON);

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Interval {
    Steps(NonZeroU64),
    Time(f64),
}

impl Interval {
    pub const EACH_STEP: Interval = Interval::Steps(NonZeroU64::MIN);

    /// None for 0.
    pub fn of_steps(steps: u64) -> Option<Self> {
        NonZeroU64::new(steps).map(Interval::Steps)
    }

    /// Whether the latest step is the first at or past a multiple. That follows from the clock alone, so a
    /// restart finds the steps of an unbroken run.
    pub fn is_due(self, clock: Clock) -> bool {
        match self {
            Interval::Steps(steps) => clock.step() % steps == 0,
            Interval::Time(_) if clock.step() == 0 => true,
            Interval::Time(length) => {
                let passed = |time: f64| {
                    let intervals = clock.dt().signum() * time / length;
                    (intervals + SLACK.0 + SLACK.1 * intervals.abs()).floor()
                };
                let (before, now) = (passed(clock.time_before()), passed(clock.time()));
                now > before || now.is_infinite()
            }
        }
    }

    /// Why the run cannot keep to this interval, if it cannot. `has_time` says whether the model has a time step.
    pub fn flaw(self, has_time: bool) -> Option<String> {
        match self {
            Interval::Time(length) if !(length > 0.0 && length.is_finite()) => Some(format!(
                "an interval of time must be positive and finite, not {length}"
            )),
            Interval::Time(length) if !has_time => Some(format!(
                "the interval {length}t needs a time step: name the parameter or output that holds it (--dt NAME)"
            )),
            _ => None,
        }
    }
}

impl FromStr for Interval {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let interval = match text.strip_suffix('t') {
            Some(time) => time.trim().parse().ok().map(Interval::Time),
            None => text.parse().ok().map(Interval::Steps),
        };
        interval
            .filter(|interval| interval.flaw(true).is_none())
            .ok_or("expected a number of steps above zero, such as 100, or a simulated time, such as 0.5t")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn due_steps(interval: &str, time_steps: &[f64]) -> Vec<u64> {
        let (interval, mut clock) = (interval.parse::<Interval>().unwrap(), Clock::default());
        let due = time_steps.iter().filter_map(|&dt| {
            clock.tick(dt.into());
            interval.is_due(clock).then_some(clock.step())
        });
        due.collect()
    }

    #[test]
    fn the_first_step_at_or_past_each_multiple_is_due() {
        assert_eq!(due_steps("0.9t", &[0.3; 9]), [3, 6, 9]);
        assert_eq!(due_steps("0.9t", &[-0.3; 9]), [3, 6, 9]);
        assert_eq!(due_steps("1t", &[0.4, 0.5, 0.2, 2.5, 0.1, 0.3]), [3, 4, 6]);
        assert_eq!(due_steps("1e-320t", &[1.0; 2]), [1, 2]);
    }

    #[test]
    fn an_interval_is_above_zero_and_steps_are_whole() {
        for text in ["0", "0t", "-1t", "0.5", "t", "inft", "nant", ""] {
            assert!(text.parse::<Interval>().is_err(), "{text}");
        }
    }
}
