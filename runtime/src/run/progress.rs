//! How far the steps have come: told to a monitor, drawn as a bar on a terminal, or written as lines in a log.

use crate::monitor::show;
use crate::{Clock, Communicator, Monitor};
use std::fmt;
use std::io::IsTerminal;
use std::sync::Arc;
use std::time::{Duration, Instant};

const BAR_WIDTH: usize = 16;
const REDRAWN_EVERY: Duration = Duration::from_millis(100);
/// In a log, the pause between lines doubles from the first of these to the second.
const LOG_PAUSES: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(60)];
const ERASE_LINE: &str = "\r\x1b[K";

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

enum Outlet {
    Monitor(Arc<dyn Monitor>),
    Terminal,
    Log,
    Nowhere,
}

/// Measures the progress, and passes it on.
pub(super) struct Meter {
    outlet: Outlet,
    pause: Duration,
    /// When the first batch ended, which takes the tuning with it, with the step and the share done by then.
    warm: Option<(Instant, u64, f64)>,
    shown: Instant,
}

impl Meter {
    /// Only rank 0 speaks, and to standard error only if it has no monitor and `may_print`.
    pub fn new(comm: &Communicator, may_print: bool) -> Self {
        let is_terminal = || {
            std::io::stderr().is_terminal()
                && std::env::var_os("TERM").is_none_or(|term| term != "dumb")
        };
        let (outlet, pause) = match comm.sink().0.clone() {
            _ if comm.rank() != 0 => (Outlet::Nowhere, Duration::MAX),
            Some(monitor) => (Outlet::Monitor(monitor), REDRAWN_EVERY),
            None if !may_print => (Outlet::Nowhere, Duration::MAX),
            None if is_terminal() => (Outlet::Terminal, REDRAWN_EVERY),
            None => (Outlet::Log, LOG_PAUSES[0]),
        };
        Meter {
            outlet,
            pause,
            warm: None,
            shown: Instant::now(),
        }
    }

    /// `done` is the share of the run that is over.
    pub fn update(&mut self, clock: Clock, done: f64) {
        let (since, first_step, first_done) =
            *self
                .warm
                .get_or_insert((Instant::now(), clock.step(), done));
        if self.shown.elapsed() < self.pause || clock.step() == first_step {
            return;
        }
        self.shown = Instant::now();
        let seconds = since.elapsed().as_secs_f64();
        let progress = Progress {
            clock,
            done,
            steps_per_second: (clock.step() - first_step) as f64 / seconds,
            seconds_left: seconds * (1.0 - done) / (done - first_done),
        };
        match &self.outlet {
            Outlet::Monitor(monitor) => monitor.progress(&progress),
            Outlet::Terminal => {
                let filled = "#".repeat((done * BAR_WIDTH as f64) as usize);
                show(&format!("{ERASE_LINE}[{filled:-<BAR_WIDTH$}] {progress}"));
            }
            Outlet::Log => {
                self.pause = (2 * self.pause).min(LOG_PAUSES[1]);
                show(&format!("{progress}\n"));
            }
            Outlet::Nowhere => {}
        }
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        if matches!(self.outlet, Outlet::Terminal) {
            show(ERASE_LINE);
        }
    }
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
