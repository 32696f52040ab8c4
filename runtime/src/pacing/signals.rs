//! Turns the signals that would end the process into a request to stop.
//!
//! A run hears the request between steps. Before its first step has ended it has nothing to save. So if that takes
//! long, SIGINT and SIGTERM end the process as they would have without Alfven.

use crate::monitor::show;
use crate::{Error, Result};
use signal_hook::consts::{SIGINT, SIGTERM, SIGUSR1, SIGXFSZ};
use signal_hook::iterator::{Handle, Signals};
use signal_hook::low_level::{emulate_default_handler, signal_name};
use std::sync::atomic::{AtomicBool, AtomicI32, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// With SIGXFSZ caught, a limit on the size of files fails the write, and we can say so.
const CAUGHT: [i32; 4] = [SIGINT, SIGTERM, SIGUSR1, SIGXFSZ];
/// How long a run that was asked to stop may take to finish its first step.
const TIME_TO_START: Duration = Duration::from_secs(2);

/// Catches the signals while it lives.
pub(crate) struct SignalListener {
    heard: Arc<Heard>,
    signals: Handle,
    thread: Option<JoinHandle<()>>,
    /// Dropped last.
    _loan: Loan,
}

#[derive(Default)]
struct Heard {
    latest: AtomicI32,
    has_stepped: AtomicBool,
}

/// Which signal a [`SignalListener`] has heard last.
#[derive(Clone)]
pub(crate) struct Latest(Arc<Heard>);

impl Latest {
    pub fn name(&self) -> Option<&'static str> {
        Some(self.0.latest.load(Relaxed))
            .filter(|&signal| signal != 0)
            .map(name)
    }
}

impl SignalListener {
    pub fn new() -> Result<Self> {
        let failed = || Error::io("cannot listen for signals");
        let (loan, heard) = (Loan::new(), Arc::new(Heard::default()));
        let signals = Signals::new(CAUGHT).map_err(failed())?;
        let (handle, shared, fatal) = (signals.handle(), heard.clone(), loan.fatal.clone());
        let thread = std::thread::Builder::new().name("signals".to_owned());
        let thread = thread.spawn(move || listen(signals, &shared, &fatal));
        Ok(SignalListener {
            heard,
            signals: handle,
            thread: Some(thread.map_err(failed())?),
            _loan: loan,
        })
    }

    /// A view for code that runs within a step.
    pub fn latest(&self) -> Latest {
        Latest(self.heard.clone())
    }

    /// The number of the latest signal, or 0. The run asks after each batch of steps.
    pub fn received(&self) -> i32 {
        self.heard.has_stepped.store(true, Relaxed);
        self.heard.latest.load(Relaxed)
    }
}

impl Drop for SignalListener {
    fn drop(&mut self) {
        self.signals.close();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

/// `fatal` are the signals for which the program has no handler of its own.
fn listen(mut signals: Signals, heard: &Heard, fatal: &[i32]) {
    let (handle, mut was_interrupted) = (signals.handle(), false);
    let never_starts = || {
        let began = Instant::now();
        let is_starting = || !heard.has_stepped.load(Relaxed) && !handle.is_closed();
        while is_starting() && began.elapsed() < TIME_TO_START {
            std::thread::sleep(Duration::from_millis(10));
        }
        is_starting()
    };
    for signal in signals.forever().filter(|&signal| signal != SIGXFSZ) {
        heard.latest.store(signal, Relaxed);
        if signal == SIGINT && std::mem::replace(&mut was_interrupted, true) {
            let _ = emulate_default_handler(signal);
        }
        // SIGUSR1 is a queue's early warning, which leaves time for a slow start.
        if signal != SIGUSR1 && fatal.contains(&signal) && never_starts() {
            let name = name(signal);
            show(&format!(
                "ended by {name} before the first step was over, with nothing to save\n"
            ));
            let _ = emulate_default_handler(signal);
        }
    }
}

pub(crate) fn name(signal: i32) -> &'static str {
    signal_name(signal).unwrap_or("a signal")
}

/// Gives the program its own handlers back after the last run, which `signal-hook` does not do: it
/// installs its handler once, and would leave the process deaf to Ctrl-C.
struct Loan {
    fatal: Vec<i32>,
}

struct Handlers {
    /// The ranks of one process each have a loan.
    loans: usize,
    /// By [`CAUGHT`], those that are not installed: the program's during a run, and otherwise the crate's.
    spare: Option<[libc::sigaction; 4]>,
}

static HANDLERS: Mutex<Handlers> = Mutex::new(Handlers {
    loans: 0,
    spare: None,
});

impl Loan {
    fn new() -> Self {
        let mut handlers = HANDLERS.lock().unwrap_or_else(PoisonError::into_inner);
        if handlers.loans == 0 {
            handlers.exchange();
        }
        handlers.loans += 1;
        let actions = CAUGHT.into_iter().zip(handlers.spare.iter().flatten());
        let fatal = actions.filter(|(_, action)| action.sa_sigaction == libc::SIG_DFL);
        Loan {
            fatal: fatal.map(|(signal, _)| signal).collect(),
        }
    }
}

impl Drop for Loan {
    fn drop(&mut self) {
        let mut handlers = HANDLERS.lock().unwrap_or_else(PoisonError::into_inner);
        handlers.loans -= 1;
        if handlers.loans == 0 {
            handlers.exchange();
        }
    }
}

impl Handlers {
    /// Installs the spare handlers, if there are any yet, and keeps those that were installed.
    fn exchange(&mut self) {
        let spare = self.spare;
        self.spare = Some(std::array::from_fn(|at| {
            let new = spare.as_ref().map_or(std::ptr::null(), |all| &all[at]);
            // SAFETY: all zeros is a valid action, and the system gave us `new` for this signal.
            unsafe {
                let mut old = std::mem::zeroed();
                libc::sigaction(CAUGHT[at], new, &mut old);
                old
            }
        }));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_run_hears_signals_and_gives_the_programs_handler_back() {
        // SAFETY: the signal is ignored, or gets the action that it had.
        let install = |handler| unsafe { libc::signal(SIGUSR1, handler) };
        for own in [libc::SIG_IGN, libc::SIG_DFL] {
            install(own);
            let listener = SignalListener::new().unwrap();
            assert_eq!(listener.received(), 0);
            signal_hook::low_level::raise(SIGUSR1).unwrap();
            while listener.received() != SIGUSR1 {
                std::thread::yield_now();
            }
            drop(listener);
            assert_eq!(install(own), own);
        }
    }
}
