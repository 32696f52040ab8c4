//! Lets any threads use one simulation, a call at a time and without the GIL.

use crate::error::{guarded, raise};
use crate::listener::Listener;
use alfven::Error;
use alfven::dynamic::{Setup, Simulation};
use parking_lot::ReentrantMutex;
use pyo3::prelude::*;
use std::cell::RefCell;
use std::sync::Arc;
use std::time::Duration;

/// A thread that waits for its turn looks for Ctrl-C this often.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

pub struct SharedSimulation {
    /// None once it is closed. The `RefCell` detects a call from within a call, such as a signal handler may make.
    simulation: ReentrantMutex<RefCell<Option<Simulation>>>,
    listener: Arc<Listener>,
    process: u32,
}

impl SharedSimulation {
    pub fn build(
        py: Python,
        describe: impl FnOnce() -> alfven::Result<Setup> + Send,
    ) -> PyResult<Self> {
        let listener = Arc::new(Listener::default());
        let build = || {
            let mut setup = describe()?;
            setup.monitor(listener.clone());
            setup.build()
        };
        let (built, call) = py.detach(|| listener.during(None, || guarded(build)));
        call.finish(py)?;
        let simulation = built.map_err(|error| raise(py, error))?;
        Ok(SharedSimulation {
            simulation: ReentrantMutex::new(RefCell::new(Some(simulation))),
            listener,
            process: std::process::id(),
        })
    }

    pub fn call<T: Send>(
        &self,
        py: Python,
        work: impl FnOnce(&mut Simulation) -> alfven::Result<T> + Send,
    ) -> PyResult<T> {
        self.reporting(py, None, work)
    }

    /// A call whose progress goes to `report`.
    pub fn reporting<T: Send>(
        &self,
        py: Python,
        report: Option<Py<PyAny>>,
        work: impl FnOnce(&mut Simulation) -> alfven::Result<T> + Send,
    ) -> PyResult<T> {
        let closed = || Error::Broken("this simulation has been closed".to_owned());
        self.take_turn(py, report, |simulation| {
            work(simulation.as_mut().ok_or_else(closed)?)
        })
    }

    pub fn close(&self, py: Python) -> PyResult<()> {
        if self.is_inherited() {
            return Ok(());
        }
        self.take_turn(py, None, |simulation| {
            *simulation = None;
            Ok(())
        })
    }

    fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    fn take_turn<T: Send>(
        &self,
        py: Python,
        report: Option<Py<PyAny>>,
        work: impl FnOnce(&mut Option<Simulation>) -> alfven::Result<T> + Send,
    ) -> PyResult<T> {
        // In a forked child, the lock may be held by a thread that exists only in the parent.
        if self.is_inherited() {
            return Err(raise(py, Simulation::refusal_after_fork()));
        }
        let mut waiting = Some((report, work));
        let mut attempt = || {
            let turn = self.simulation.try_lock_for(LONGEST_WAIT)?;
            let (report, work) = waiting.take()?;
            Some(match turn.try_borrow_mut() {
                Ok(mut simulation) => self
                    .listener
                    .during(report, || guarded(|| work(&mut simulation))),
                Err(_) => {
                    let why = "the simulation is in the middle of a call, so a callback or a signal's handler cannot use it";
                    (Err(Error::Invalid(why.to_owned())), Default::default())
                }
            })
        };
        loop {
            if let Some((outcome, call)) = py.detach(&mut attempt) {
                call.finish(py)?;
                return outcome.map_err(|error| raise(py, error));
            }
            py.check_signals()?;
        }
    }
}
