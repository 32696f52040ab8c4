//! Remembers that a simulation is broken. A panic may leave it half changed, so it refuses all work after one.

use crate::{Error, Result};
use std::sync::{Arc, OnceLock};

/// What has broken a simulation, if anything has. Clones share it.
#[derive(Clone, Default)]
pub(crate) struct Soundness(Arc<OnceLock<&'static str>>);

/// Lives as long as one call of the API, and marks the simulation as broken if a panic ends that call.
pub(crate) struct CallGuard {
    soundness: Soundness,
    /// A call from a destructor is not to blame for the panic that is under way.
    was_panicking: bool,
}

impl Soundness {
    pub fn require(&self) -> Result<()> {
        self.0.get().map_or(Ok(()), |cause| {
            Err(Error::Broken(format!(
                "this simulation cannot go on, since {cause}; make a new one, or restart from a snapshot"
            )))
        })
    }

    /// Begins a call of the API, unless the simulation is broken.
    pub fn enter(&self) -> Result<CallGuard> {
        self.require().map(|()| CallGuard {
            soundness: self.clone(),
            was_panicking: std::thread::panicking(),
        })
    }

    /// Marks the simulation as broken. Only the first cause is kept.
    pub fn lose(&self, cause: &'static str) {
        let _ = self.0.set(cause);
    }
}

impl Drop for CallGuard {
    fn drop(&mut self) {
        if std::thread::panicking() && !self.was_panicking {
            self.soundness.lose("an earlier call panicked");
        }
    }
}
