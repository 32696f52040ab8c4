//! Starts MPI, and ends it with the process.

use super::gpus;
use crate::{Error, Result};
use mpi::environment::is_finalized;
use mpi::topology::{Communicator, SimpleCommunicator};
use mpi::{Threading, ffi};
use std::ffi::{c_int, c_void};
use std::sync::Once;

const LEVEL: &str = "ALFVEN_MPI_THREADS";

/// Starts MPI unless the program has, and says whether it did.
pub(super) fn unless_running() -> Result<bool> {
    if mpi::environment::is_initialized() {
        return Ok(false);
    }
    // More than this makes Open MPI drop a UCX that was built without threads, and with it the fast network.
    let level = match std::env::var(LEVEL).unwrap_or_default().as_str() {
        "" | "serialized" => Threading::Serialized,
        "funneled" => Threading::Funneled,
        "multiple" => Threading::Multiple,
        other => {
            return Err(Error::Invalid(format!(
                "{LEVEL} is `{other}`: choose funneled, serialized or multiple"
            )));
        }
    };
    gpus::load_cray_transport();
    let Some((universe, granted)) = mpi::initialize_with_threading(level) else {
        return Ok(false);
    };
    // Dropping it on the way out of a failure would wait for ranks that wait for us.
    std::mem::forget(universe);
    finalize_at_exit();
    if granted == Threading::Single {
        return Err(Error::Unavailable(
            "this MPI library allows no threads: use one that has MPI_THREAD_FUNNELED".into(),
        ));
    }
    Ok(true)
}

pub(crate) fn abort_on_panic() {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| {
        let report = std::panic::take_hook();
        std::panic::set_hook(Box::new(move |panic| {
            report(panic);
            if !is_finalized() {
                SimpleCommunicator::world().abort(101);
            }
        }));
    });
}

/// A process that exits without finalizing makes the launcher end the job, as a failure should.
extern "C" fn finalize_on_success(status: c_int, _: *mut c_void) {
    if status == 0 && !is_finalized() {
        // SAFETY: MPI is running, and the program has ended.
        unsafe { ffi::MPI_Finalize() };
    }
}

#[cfg(target_env = "gnu")]
fn finalize_at_exit() {
    unsafe extern "C" {
        fn on_exit(handler: extern "C" fn(c_int, *mut c_void), argument: *mut c_void) -> c_int;
    }
    // SAFETY: the handler lives as long as the program and ignores its argument.
    unsafe { on_exit(finalize_on_success, std::ptr::null_mut()) };
}

/// Only glibc tells a handler the exit status; elsewhere only `run_ranks` knows of a failure.
#[cfg(not(target_env = "gnu"))]
fn finalize_at_exit() {
    extern "C" fn handler() {
        finalize_on_success(
            crate::comm::launch::has_failed().into(),
            std::ptr::null_mut(),
        );
    }
    // SAFETY: the handler lives as long as the program.
    unsafe { libc::atexit(handler) };
}
