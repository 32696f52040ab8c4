//! Progress on standard error: a bar on a terminal, and plain lines in a log.

use super::Clock;
use std::io::{IsTerminal, Write};
use std::time::{Duration, Instant};

const BAR_WIDTH: usize = 16;
const REDRAWN_EVERY: Duration = Duration::from_millis(100);
/// In a log, the pause between lines doubles from the first of these to the second.
const LOG_PAUSES: [Duration; 2] = [Duration::from_secs(2), Duration::from_secs(60)];
const ERASE_LINE: &str = "\r\x1b[K";

pub(super) struct Progress {
    is_terminal: bool,
    pause: Duration,
    /// When the first batch ended, which takes the tuning with it, with the step and the share done by then.
    warm: Option<(Instant, u64, f64)>,
    shown: Instant,
}

impl Progress {
    pub fn new() -> Self {
        let is_terminal = std::io::stderr().is_terminal()
            && std::env::var_os("TERM").is_none_or(|term| term != "dumb");
        let pause = if is_terminal {
            REDRAWN_EVERY
        } else {
            LOG_PAUSES[0]
        };
        Progress {
            is_terminal,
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
        let rate = (clock.step() - first_step) as f64 / seconds;
        let status = status(
            clock,
            done,
            rate,
            seconds * (1.0 - done) / (done - first_done),
        );
        if self.is_terminal {
            let filled = "#".repeat((done * BAR_WIDTH as f64) as usize);
            show(&format!("{ERASE_LINE}[{filled:-<BAR_WIDTH$}] {status}"));
        } else {
            self.pause = (2 * self.pause).min(LOG_PAUSES[1]);
            show(&format!("{status}\n"));
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.is_terminal {
            show(ERASE_LINE);
        }
    }
}

/// A run must outlive its terminal, so a failed write is no error.
pub(super) fn show(text: &str) {
    let _ = std::io::stderr().write_all(text.as_bytes());
}

fn status(clock: Clock, done: f64, rate: f64, seconds_left: f64) -> String {
    let (step, time, decimals) = (clock.step(), clock.time(), if rate < 100.0 { 2 } else { 0 });
    let left = match seconds_left.ceil() as u64 {
        _ if !seconds_left.is_finite() => String::new(),
        seconds => format!(
            ", {}:{:02}:{:02} left",
            seconds / 3600,
            seconds / 60 % 60,
            seconds % 60
        ),
    };
    format!(
        "{:3.0}% step {step}, time {time:.3e}, {rate:.decimals$} steps/s{left}",
        100.0 * done
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_status_has_the_rate_and_the_time_left() {
        let mut clock = Clock::default();
        (0..250).for_each(|_| clock.tick(0.01.into()));
        assert_eq!(
            status(clock, 0.25, 12.5, 3725.0),
            " 25% step 250, time 2.500e0, 12.50 steps/s, 1:02:05 left"
        );
    }
}
