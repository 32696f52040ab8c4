//! Brings warnings and progress to Python during a call, and Ctrl-C to the simulation.
//!
//! Only the thread that made the call ever takes the GIL. Notices from the threads of other ranks are queued for it.

use alfven::{Monitor, Notice, Progress};
use parking_lot::Mutex;
use pyo3::prelude::*;
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

/// Taking the GIL from a busy thread costs 5 ms, so it is done seldom.
const POLLED_EVERY: Duration = Duration::from_millis(100);

/// The monitor of a simulation in Python. Its lock is never held while Python runs.
#[derive(Default)]
pub struct Listener(Mutex<CallNews>);

/// What the present call has yet to pass on to Python.
#[derive(Default)]
pub struct CallNews {
    /// The thread that made the call, and when it last took the GIL.
    thread: Option<(ThreadId, Instant)>,
    notices: Vec<Notice>,
    /// Python's function for progress. It is called with each report, and with `None` at the end.
    report: Option<Py<PyAny>>,
    has_reported: bool,
    /// The exception that a signal handler, the progress function or a warnings filter has raised. It stops the call.
    exception: Option<PyErr>,
}

impl Listener {
    /// Runs `work` with this thread as the one that talks to Python, and returns what is still to be passed on.
    pub fn during<T>(&self, report: Option<Py<PyAny>>, work: impl FnOnce() -> T) -> (T, CallNews) {
        let thread = Some((thread::current().id(), Instant::now()));
        *self.0.lock() = CallNews {
            thread,
            report,
            ..CallNews::default()
        };
        let outcome = work();
        (outcome, std::mem::take(&mut self.0.lock()))
    }

    fn poll(&self, progress: Option<&Progress>) {
        let notices = {
            let call = &mut *self.0.lock();
            let Some((thread, polled)) = &mut call.thread else {
                return;
            };
            let is_due = progress.is_some() || polled.elapsed() >= POLLED_EVERY;
            if !is_due || call.exception.is_some() || *thread != thread::current().id() {
                return;
            }
            *polled = Instant::now();
            std::mem::take(&mut call.notices)
        };
        // There is no Python to attach to once it is shutting down.
        let outcome = Python::try_attach(|py| {
            tell(py, notices)?;
            py.check_signals()?;
            progress.map_or(Ok(()), |progress| self.report(py, progress))
        });
        self.0.lock().exception = outcome.and_then(Result::err);
    }

    fn report(&self, py: Python, progress: &Progress) -> PyResult<()> {
        let report = {
            let mut call = self.0.lock();
            call.has_reported = true;
            call.report.as_ref().map(|report| report.clone_ref(py))
        };
        let Progress {
            clock,
            done,
            steps_per_second,
            seconds_left,
            ..
        } = *progress;
        let news = (
            clock.step(),
            clock.time(),
            done,
            steps_per_second,
            seconds_left,
            progress.to_string(),
        );
        report.map_or(Ok(()), |report| report.call1(py, (news,)).map(drop))
    }
}

impl Monitor for Listener {
    fn notice(&self, notice: &Notice) {
        self.0.lock().notices.push(notice.clone());
    }

    fn progress(&self, progress: &Progress) {
        self.poll(Some(progress));
    }

    fn wants_stop(&self) -> bool {
        self.poll(None);
        self.0.lock().exception.is_some()
    }
}

impl CallNews {
    /// Passes on the remaining warnings, and raises the exception that has stopped the call, if any.
    pub fn finish(self, py: Python) -> PyResult<()> {
        let report = self.report.filter(|_| self.has_reported);
        let ended = report.map_or(Ok(()), |report| report.call1(py, (py.None(),)).map(drop));
        let told = tell(py, self.notices);
        self.exception.map_or(ended.and(told), Err)
    }
}

fn tell(py: Python, notices: Vec<Notice>) -> PyResult<()> {
    notices.into_iter().try_for_each(|notice| {
        let (function, text) = match notice {
            Notice::Warning(text) => ("warn", text),
            other => ("note", other.to_string()),
        };
        py.import("alfven._reporting")?
            .call_method1(function, (text,))
            .map(drop)
    })
}
