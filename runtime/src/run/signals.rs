//! Turns the signals that would end the process into a request to stop.

use std::sync::atomic::{AtomicI32, Ordering};
use std::sync::{Mutex, PoisonError};

static RECEIVED: AtomicI32 = AtomicI32::new(0);
/// How many runs listen, as the ranks of one process each do, and the handlers that were there before.
static LISTENERS: Mutex<(usize, Vec<(i32, libc::sigaction)>)> = Mutex::new((0, Vec::new()));

extern "C" fn note(signal: i32) {
    RECEIVED.store(signal, Ordering::Relaxed);
}

/// Catches the signals while it lives.
pub(super) struct Listener(());

impl Listener {
    pub fn new() -> Self {
        let (count, before) = &mut *LISTENERS.lock().unwrap_or_else(PoisonError::into_inner);
        if *count == 0 {
            RECEIVED.store(0, Ordering::Relaxed);
            let note = note as extern "C" fn(i32) as libc::sighandler_t;
            *before = vec![
                // A second Ctrl-C ends the process at once.
                install(libc::SIGINT, note, libc::SA_RESETHAND),
                install(libc::SIGTERM, note, 0),
                install(libc::SIGUSR1, note, 0),
                // A limit on file size then fails the write, and we can say so.
                install(libc::SIGXFSZ, libc::SIG_IGN, 0),
            ];
        }
        *count += 1;
        Listener(())
    }

    /// The number of the latest signal, or 0.
    pub fn received(&self) -> i32 {
        RECEIVED.load(Ordering::Relaxed)
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        let (count, before) = &mut *LISTENERS.lock().unwrap_or_else(PoisonError::into_inner);
        *count -= 1;
        for (signal, action) in before.iter().filter(|_| *count == 0) {
            // SAFETY: the system gave us this action for this signal.
            unsafe { libc::sigaction(*signal, action, std::ptr::null_mut()) };
        }
    }
}

fn install(signal: i32, handler: libc::sighandler_t, flags: i32) -> (i32, libc::sigaction) {
    // SAFETY: all zeros is a valid action with an empty mask, and our handler only stores to an atomic.
    unsafe {
        let (mut action, mut before): (libc::sigaction, libc::sigaction) = std::mem::zeroed();
        (action.sa_sigaction, action.sa_flags) = (handler, flags | libc::SA_RESTART);
        libc::sigaction(signal, &action, &mut before);
        (signal, before)
    }
}

pub(super) fn name(signal: i32) -> &'static str {
    match signal {
        libc::SIGINT => "SIGINT",
        libc::SIGTERM => "SIGTERM",
        _ => "SIGUSR1",
    }
}
