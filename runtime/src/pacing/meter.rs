//! How far the steps have come: told to a monitor, drawn as a bar on a terminal, or written as lines in a log.

use crate::monitor::show;
use crate::{Clock, Communicator, Monitor, Progress};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// The positions of the bar.
const BAR_LENGTH: u64 = 1000;
const REDRAWN_EVERY: Duration = Duration::from_millis(100);
/// In a log, the pause between lines doubles from the first of these to the second.
const LOG_PAUSES: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(60)];

enum Outlet {
    Monitor(Arc<dyn Monitor>),
    Terminal(ProgressBar),
    Log,
    Nowhere,
}

/// Measures the progress, and passes it on.
pub(crate) struct Meter {
    outlet: Outlet,
    pause: Duration,
    /// The time, the step and the share done at the end of the first batch. The speed is measured from there,
    /// since that batch includes compiling and tuning.
    warm: Option<(Instant, u64, f64)>,
    shown: Instant,
}

impl Meter {
    /// Only rank 0 shows progress. It tells its monitor, or without one writes to standard error if it `may_print`.
    pub fn new(comm: &Communicator, may_print: bool) -> Self {
        let (outlet, pause) = match comm.sink().0.clone() {
            _ if comm.rank() != 0 => (Outlet::Nowhere, Duration::MAX),
            Some(monitor) => (Outlet::Monitor(monitor), REDRAWN_EVERY),
            None if !may_print => (Outlet::Nowhere, Duration::MAX),
            None => match bar() {
                bar if bar.is_hidden() => (Outlet::Log, LOG_PAUSES[0]),
                bar => (Outlet::Terminal(bar), REDRAWN_EVERY),
            },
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
            Outlet::Terminal(bar) => {
                bar.set_message(progress.to_string());
                bar.set_position((done * BAR_LENGTH as f64) as u64);
            }
            Outlet::Log => {
                self.pause = (2 * self.pause).min(LOG_PAUSES[1]);
                show(&format!("{progress}\n"));
            }
            Outlet::Nowhere => {}
        }
    }
}

/// A bar on standard error that erases itself when dropped. It is hidden unless that is a terminal.
fn bar() -> ProgressBar {
    let style =
        ProgressStyle::with_template("[{bar:16}] {wide_msg}").expect("the template is valid");
    ProgressBar::new(BAR_LENGTH)
        .with_style(style.progress_chars("#-"))
        .with_finish(ProgressFinish::AndClear)
}
