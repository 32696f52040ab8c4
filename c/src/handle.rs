//! What a pointer to a simulation stands for, before and after it is built.

use crate::boundary::{Status, c_string, call, given};
use alfven::dynamic::{Declaration, Setup, Simulation};
use alfven::{Error, Result, Run};
use std::collections::HashSet;
use std::ffi::{CString, c_char};
use std::sync::{Mutex, TryLockError};

/// A model, and after alfven_build() its grid and its data. One thread at a time may use it.
pub struct Handle(Mutex<HandleState>);

pub struct HandleState {
    setup: Setup,
    pub simulation: Option<Simulation>,
    /// With the options for the next `alfven_simulate`.
    pub run: Run,
    /// The names that have been returned to the caller, kept so that those pointers stay valid.
    names: HashSet<CString>,
}

impl Handle {
    pub fn new(setup: Setup) -> Self {
        Handle(Mutex::new(HandleState {
            setup,
            simulation: None,
            run: Run::new(),
            names: HashSet::new(),
        }))
    }

    pub fn is_in_use(&self) -> bool {
        matches!(self.0.try_lock(), Err(TryLockError::WouldBlock))
    }
}

pub fn in_use() -> Error {
    Error::Invalid("the simulation is in the middle of another call".to_owned())
}

/// Runs the body of a C function with the handle locked. A second call at the same time is refused.
pub fn with_state(
    handle: Option<&Handle>,
    work: impl FnOnce(&mut HandleState) -> Result<()>,
) -> Status {
    call(|| match given(handle, "simulation")?.0.try_lock() {
        Ok(mut state) => work(&mut state),
        Err(TryLockError::WouldBlock) => Err(in_use()),
        Err(TryLockError::Poisoned(_)) => Err(Error::Broken(
            "this simulation cannot go on, since an earlier call panicked".to_owned(),
        )),
    })
}

/// One call that needs the simulation to be built.
pub fn with_simulation(
    handle: Option<&Handle>,
    work: impl FnOnce(&mut Simulation) -> Result<()>,
) -> Status {
    with_state(handle, |state| work(state.built()?))
}

impl HandleState {
    pub fn built(&mut self) -> Result<&mut Simulation> {
        let too_soon = || Error::Invalid("this call must come after `alfven_build`".to_owned());
        self.simulation.as_mut().ok_or_else(too_soon)
    }

    pub fn unbuilt(&mut self) -> Result<&mut Setup> {
        match self.simulation {
            None => Ok(&mut self.setup),
            Some(_) => Err(Error::Invalid(
                "the simulation has been built already".to_owned(),
            )),
        }
    }

    pub fn declarations(&mut self) -> Result<&[Declaration]> {
        match &self.simulation {
            Some(simulation) => Ok(simulation.declarations()),
            None => self.setup.declarations(),
        }
    }

    /// The name as C text that lives as long as the handle.
    pub fn lend(&mut self, name: &str) -> *const c_char {
        let name = c_string(name);
        self.names.insert(name.clone());
        self.names
            .get(&name)
            .expect("it has just been put in")
            .as_ptr()
    }
}
