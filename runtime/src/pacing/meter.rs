//! How far the steps have come: told to a monitor, drawn as a bar on a terminal, or written as lines in a log.

use crate::monitor::show;
use crate::{Clock, Communicator, Monitor, Progress};
use std::io::IsTerminal;
use std::sync::Arc;
use std::time::{Duration, Instant};

const BAR_WIDTH: usize = 16;
const REDRAWN_EVERY: Duration = Duration::from_millis(100);
/// In a log, the pause between lines doubles from the first of these to the second.
const LOG_PAUSES: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(60)];
const ERASE_LINE: &str = "\r\x1b[K";

enum Outlet {
    Monitor(Arc<dyn Monitor>),
    Terminal,
    Log,
    Nowhere,
}

/// Measures the progress, and passes it on.
pub(crate) struct Meter {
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
