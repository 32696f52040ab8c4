//! Keeps memory alive until every process that has mapped it has closed its mapping.
//!
//! A barrier would do that, but a rank that unwinds from an error would hang in it. So each borrower sends a signal
//! when it has closed its mapping. The owner waits a moment for those signals. If they do not come, it sets the memory
//! aside, to be freed at the next set-up or when the process ends.

use crate::Communicator;
use crate::backend::{Buffer, Memory};
use crate::comm::{Flow, MessageRequest, tags, wait_until};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

const PATIENCE: Duration = Duration::from_millis(250);

/// Signals that are still to come, and memory that must last until they have.
#[derive(Default)]
pub(super) struct Remains {
    pub signals: Vec<MessageRequest>,
    pub _memory: Option<Buffer>,
}

fn set_aside() -> MutexGuard<'static, Vec<Remains>> {
    static REMAINS: Mutex<Vec<Remains>> = Mutex::new(Vec::new());
    REMAINS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Remains {
    pub fn dispose(mut self) {
        let began = Instant::now();
        let _ = wait_until(|| Ok(self.is_over() || began.elapsed() > PATIENCE));
        if !self.signals.is_empty() {
            set_aside().push(self);
        }
    }

    /// After an error no signal will come.
    fn is_over(&mut self) -> bool {
        self.signals
            .retain_mut(|signal| matches!(signal.poll(), Ok(false)));
        self.signals.is_empty()
    }
}

/// Frees what was set aside and is no longer in use.
pub(super) fn collect() {
    set_aside().retain_mut(|remains| !remains.is_over());
}

/// A buffer that does something more when its last clone is dropped.
struct Guarded<End: FnOnce(Buffer)> {
    address: u64,
    on_host: Option<usize>,
    parts: Option<(Buffer, End)>,
}

fn guard(buffer: Buffer, end: impl FnOnce(Buffer) + Send + Sync + 'static) -> Buffer {
    let (address, bytes) = (buffer.address(), buffer.len());
    let on_host = buffer.host_pointer().map(|pointer| pointer as usize);
    Buffer::new(
        Guarded {
            address,
            on_host,
            parts: Some((buffer, end)),
        },
        bytes,
    )
}

// SAFETY: it repeats what a buffer says, and holds that buffer until it is dropped.
unsafe impl<End: FnOnce(Buffer) + Send + Sync> Memory for Guarded<End> {
    fn bytes(&self) -> usize {
        self.parts.as_ref().map_or(0, |(buffer, _)| buffer.len())
    }

    fn address(&self) -> u64 {
        self.address
    }

    fn host_pointer(&self) -> Option<*mut u8> {
        self.on_host.map(|address| address as *mut u8)
    }
}

impl<End: FnOnce(Buffer)> Drop for Guarded<End> {
    fn drop(&mut self) {
        if let Some((buffer, end)) = self.parts.take() {
            end(buffer);
        }
    }
}

/// The owner's buffer, which now outlives the [`borrowed`] ones of these ranks.
pub(super) fn lent(
    buffer: Buffer,
    comm: &Communicator,
    borrowers: impl Iterator<Item = usize>,
) -> Buffer {
    let signals = borrowers
        .map(|rank| comm.signal(Flow::Receive, rank, tags::CLOSED))
        .collect();
    guard(buffer, |buffer| {
        Remains {
            signals,
            _memory: Some(buffer),
        }
        .dispose()
    })
}

/// A mapping that tells its owner when it has closed.
pub(super) fn borrowed(mapping: Buffer, comm: &Communicator, owner: usize) -> Buffer {
    let comm = comm.clone();
    guard(mapping, move |mapping| {
        drop(mapping);
        comm.signal(Flow::Send, owner, tags::CLOSED);
    })
}
