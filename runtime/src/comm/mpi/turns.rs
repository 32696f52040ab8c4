//! Keeps our threads within the level of thread support at which MPI runs.
//!
//! | level | who may call |
//! |---|---|
//! | multiple | any thread, at any time |
//! | serialized | any thread, while it holds one lock |
//! | funneled, single | the thread that started MPI; any other gets an error |

use crate::{Error, Result};
use mpi::environment::{is_finalized, threading_support};
use mpi::{Threading, ffi};
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError, TryLockError};

/// First read when a group is made, by a thread that has just called MPI.
pub(super) static LEVEL: LazyLock<Threading> = LazyLock::new(threading_support);

/// The right to call MPI, or to claim it for a long time.
pub(super) type MpiTurn = Option<MutexGuard<'static, ()>>;

/// For a call that does not wait for other ranks.
pub(super) fn take() -> Result<MpiTurn> {
    static CALLS: Mutex<()> = Mutex::new(());
    if is_finalized() {
        return Err(Error::Communication("MPI has been finalized".into()));
    }
    match *LEVEL {
        Threading::Multiple => Ok(None),
        Threading::Serialized => Ok(Some(CALLS.lock().unwrap_or_else(PoisonError::into_inner))),
        _ if is_main_thread() => Ok(None),
        _ => Err(Error::Communication(
            "MPI allows only the thread that started it to communicate: start it with \
             MPI_THREAD_SERIALIZED or more"
                .into(),
        )),
    }
}

/// The leave to make a call that waits for other ranks, unless another thread has that leave.
pub(super) fn try_to_block() -> Option<MpiTurn> {
    static BLOCKING: Mutex<()> = Mutex::new(());
    if *LEVEL != Threading::Serialized {
        return Some(None);
    }
    match BLOCKING.try_lock() {
        Ok(guard) => Some(Some(guard)),
        Err(TryLockError::Poisoned(guard)) => Some(Some(guard.into_inner())),
        Err(TryLockError::WouldBlock) => None,
    }
}

pub(super) fn is_main_thread() -> bool {
    let mut is_main = 0;
    // SAFETY: it writes one integer, and MPI lets any thread ask this at any level.
    unsafe { ffi::MPI_Is_thread_main(&mut is_main) };
    is_main != 0
}
