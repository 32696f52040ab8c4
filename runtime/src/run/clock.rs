//! The step number and the simulated time.

use serde::{Deserialize, Serialize};

/// How far a run has come.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Clock {
    step: u64,
    time: f64,
    pace: Pace,
}

/// How a manifest holds a [`Clock`]. It stands apart so that serde is no part of our public API.
#[derive(Serialize, Deserialize)]
#[serde(remote = "Clock")]
pub(crate) struct SavedClock {
    step: u64,
    time: f64,
    pace: Pace,
}

/// The time step in force, and where it began. Time is a multiple of it, not a running sum, so that
/// rounding neither piles up nor depends on how steps are batched.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
struct Pace {
    dt: f64,
    since_step: u64,
    since_time: f64,
}

/// The share of a step by which a run may fall short of a time and still count as there.
const SLACK: f64 = 1e-6;

impl Clock {
    /// The steps that have been taken.
    pub fn step(&self) -> u64 {
        self.step
    }

    /// The sum of their time steps. In a model that names no time step, each counts as 1.
    pub fn time(&self) -> f64 {
        self.time
    }

    pub(super) fn advance(&mut self, steps: u64, dt: f64) {
        if dt != self.pace.dt {
            self.pace = Pace {
                dt,
                since_step: self.step,
                since_time: self.time,
            };
        }
        self.step += steps;
        self.time =
            self.pace.since_time + self.step.saturating_sub(self.pace.since_step) as f64 * dt;
    }

    /// The latest time step, or 0 before the first.
    pub(super) fn dt(&self) -> f64 {
        self.pace.dt
    }

    /// The steps of the latest length that it takes to reach `time`. At least 1, unless it is reached.
    pub(super) fn steps_to(&self, time: f64) -> u64 {
        let (left, dt) = (time - self.time, self.pace.dt);
        match () {
            () if left <= SLACK * dt.abs() => 0,
            () if dt > 0.0 => (left / dt - SLACK).ceil() as u64,
            () => 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn time_does_not_depend_on_batches() {
        let (mut single, mut batched) = (Clock::default(), Clock::default());
        (0..1000).for_each(|_| single.advance(1, 0.1));
        [1, 7, 992]
            .into_iter()
            .for_each(|steps| batched.advance(steps, 0.1));
        assert_eq!((single, single.time), (batched, 100.0));
    }

    #[test]
    fn rounding_costs_no_extra_step() {
        let mut clock = Clock::default();
        clock.advance(1, 0.3);
        assert_eq!([0.3, 0.9, 1.0].map(|time| clock.steps_to(time)), [0, 2, 3]);
        clock.advance(2, 0.3);
        assert_eq!(clock.steps_to(0.9), 0);
    }
}
