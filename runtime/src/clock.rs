//! The step number and the simulated time.

use alfven_ir::{Moment, Scalar, Type};
use serde::{Deserialize, Serialize};

/// The parameters that say where a run starts and ends, and when it writes. They are no part of its state.
pub(crate) const MODEL_SCHEDULE: [&str; 9] = [
    "AC_start_step",
    "AC_max_steps",
    "AC_max_time",
    "AC_save_steps",
    "AC_bin_steps",
    "AC_bin_save_t",
    "AC_num_snapshots",
    "AC_slice_steps",
    "AC_slice_save_t",
];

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

impl Clock {
    /// The steps that have been taken.
    pub fn step(&self) -> u64 {
        self.step
    }

    /// The sum of their time steps. In a model that names no time step, each counts as 1.
    pub fn time(&self) -> f64 {
        self.time
    }

    /// The clock of another program's snapshot.
    pub(crate) fn at(step: u64, time: f64) -> Self {
        let pace = Pace {
            dt: 0.0,
            since_step: step,
            since_time: time,
        };
        Clock { step, time, pace }
    }

    /// Whether a run can have come so far. Then no count of further steps overflows the `long` that a model sees.
    pub(crate) fn is_sound(&self) -> bool {
        self.step < 1 << 62
    }

    /// Takes one step.
    pub(crate) fn tick(&mut self, length: Scalar) {
        let dt = match length.ty() {
            Type::F32 if self.pace.dt as f32 == length.as_f32() => self.pace.dt,
            Type::F32 => as_it_was_written(length.as_f32()),
            _ => length.as_f64(),
        };
        if dt != self.pace.dt {
            self.pace = Pace {
                dt,
                since_step: self.step,
                since_time: self.time,
            };
        }
        self.step += 1;
        self.time = self.time_at(self.step);
    }

    fn time_at(&self, step: u64) -> f64 {
        self.pace.since_time + step.saturating_sub(self.pace.since_step) as f64 * self.pace.dt
    }

    /// What the time was before the latest step, to the bit.
    pub(crate) fn time_before(&self) -> f64 {
        self.time_at(self.step.saturating_sub(1))
    }

    /// The latest time step, or 0 before the first.
    pub(crate) fn dt(&self) -> f64 {
        self.pace.dt
    }

    /// What a model sees of the clock. `iteration` is what `AC_ITERATION_NUMBER` is to be.
    pub(crate) fn moment(&self, iteration: u64) -> Moment {
        Moment {
            iteration: iteration as i32,
            step: self.step as i64,
            time: self.time,
            random_key: 0,
        }
    }
}

/// The shortest decimal that rounds to a float, as a double. A time step of 0.01 is then that in both
/// precisions, and a hundred of them end at 1.
fn as_it_was_written(float: f32) -> f64 {
    use std::io::Write;
    let mut text = [b' '; 32];
    write!(&mut text[..], "{float:e}").expect("a float has at most nine digits");
    let text = str::from_utf8(&text).expect("digits are ASCII");
    text.trim_end().parse().expect("Rust reads what it writes")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rounding_does_not_pile_up_in_either_precision() {
        for dt in [Scalar::from(0.1), Scalar::from(0.1f32)] {
            let mut clock = Clock::default();
            (0..1000).for_each(|_| clock.tick(dt));
            assert_eq!(clock.time, 100.0);
        }
    }

    #[test]
    fn every_float_is_a_time_step() {
        for float in [
            f32::MIN,
            f32::MIN_POSITIVE,
            1e-45,
            -0.0,
            f32::INFINITY,
            1.0 / 3.0,
        ] {
            assert_eq!(as_it_was_written(float) as f32, float);
        }
        assert!(as_it_was_written(f32::NAN).is_nan());
    }
}
