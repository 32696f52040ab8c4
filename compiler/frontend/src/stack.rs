//! Room for the front end's recursion.

use std::{panic, thread};

/// Enough for the limits on nesting in an unoptimised build. Only the pages used take memory.
const STACK_BYTES: usize = 64 << 20;

/// Runs `work` on a thread of its own, since the caller's stack may be small, as in a procedural macro.
pub(crate) fn with_large_stack<T: Send>(work: impl Fn() -> T + Sync) -> T {
    thread::scope(|scope| {
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        match builder.spawn_scoped(scope, &work) {
            Ok(worker) => worker
                .join()
                .unwrap_or_else(|payload| panic::resume_unwind(payload)),
            Err(_) => work(),
        }
    })
}
