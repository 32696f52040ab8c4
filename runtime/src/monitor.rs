//! What a simulation says to the program that runs it, and how that program stops it.

use crate::Clock;
use std::fmt;
use std::io::Write;
use std::sync::Arc;

/// Hears a simulation's warnings and progress, in place of standard error, and may stop its steps.
///
/// Give one to [`Builder::monitor`](crate::Builder::monitor). Its methods may be called from any thread.
pub trait Monitor: Send + Sync {
    /// Hears a warning or a note. One that concerns all ranks comes from rank 0 alone.
    fn notice(&self, notice: &Notice) {
        show(&format!("{notice}\n"));
    }

    /// Hears from rank 0 how far a long call has come, about four times a second.
    fn progress(&self, _progress: &Progress) {}

    /// Whether to stop. It is asked between batches of steps and before each trip of a loop, so it must
    /// be quick. One rank's `true` stops all.
    fn wants_stop(&self) -> bool {
        false
    }
}

/// Something that the user should know, and that stops nothing. It prints with its label.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Notice {
    /// Likely a mistake.
    Warning(String),
    /// What Alfven has decided, or has found worth knowing.
    Note(String),
}

impl fmt::Display for Notice {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Notice::Warning(text) => write!(f, "warning: {text}"),
            Notice::Note(text) => write!(f, "note: {text}"),
        }
    }
}

/// How far a long call has come. It prints as one line.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Progress {
    /// Where the simulation stands.
    pub clock: Clock,
    /// The share of the work that is over, from 0 to 1.
    pub done: f64,
    /// The mean since the first batch of steps.
    pub steps_per_second: f64,
    /// An estimate, which is not finite while there is none.
    pub seconds_left: f64,
}

impl fmt::Display for Progress {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (step, time, rate) = (self.clock.step(), self.clock.time(), self.steps_per_second);
        let (percent, decimals) = (100.0 * self.done, if rate < 100.0 { 2 } else { 0 });
        write!(
            f,
            "{percent:3.0}% step {step}, time {time:.3e}, {rate:.decimals$} steps/s"
        )?;
        if !self.seconds_left.is_finite() {
            return Ok(());
        }
        let seconds = self.seconds_left.ceil() as u64;
        write!(
            f,
            ", {}:{:02}:{:02} left",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60
        )
    }
}

/// Where notices go: to the program's monitor, or else to standard error.
#[derive(Clone, Default)]
pub(crate) struct Sink(pub Option<Arc<dyn Monitor>>);

impl Sink {
    pub fn tell(&self, notice: Notice) {
        match &self.0 {
            Some(monitor) => monitor.notice(&notice),
            None => show(&format!("{notice}\n")),
        }
    }

    pub fn wants_stop(&self) -> bool {
        self.0.as_ref().is_some_and(|monitor| monitor.wants_stop())
    }
}

/// Writes to standard error in one piece, so that the lines of ranks do not mix. A run must outlive its
/// terminal, so a failed write is no error.
pub(crate) fn show(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_status_has_the_rate_and_the_time_left() {
        let mut clock = Clock::default();
        (0..250).for_each(|_| clock.tick(0.01.into()));
        let progress = Progress {
            clock,
            done: 0.25,
            steps_per_second: 12.5,
            seconds_left: 3725.0,
        };
        assert_eq!(
            progress.to_string(),
            " 25% step 250, time 2.500e0, 12.50 steps/s, 1:02:05 left"
        );
    }
}
