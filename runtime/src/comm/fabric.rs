//! The [`Fabric`] trait, which carries the messages of a communicator. Threads and MPI each implement it.

use crate::{Error, Result};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// How ranks merge their words in [`Communicator::all_reduce`](crate::Communicator::all_reduce).
/// Both ways are exact, so the order of merging does not matter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Combine {
    /// Wrapping addition.
    Add,
    /// Unsigned maximum.
    Max,
}

/// Which way bytes travel, seen from this rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Flow {
    Send,
    Receive,
}

/// One end of a message. Ends with the same peers and tag match in the order of posting.
#[derive(Clone, Copy, Debug)]
pub(crate) struct MessageEnd {
    pub flow: Flow,
    pub peer: usize,
    /// At most 32767, the bound that MPI guarantees.
    pub tag: u16,
    /// Host memory, or device memory if the fabric takes it.
    pub address: usize,
    pub bytes: usize,
}

/// A fabric's name for a posted transfer.
pub(crate) type TransferTicket = u64;

/// A group of ranks. No slice or transfer given to a fabric is longer than its piece size.
pub(crate) trait Fabric: Send + Sync {
    fn rank(&self) -> usize;

    fn size(&self) -> usize;

    /// Starts a transfer.
    ///
    /// # Safety
    /// The memory must stay valid, and untouched by others, until [`Fabric::poll`] has returned a
    /// length or [`Fabric::withdraw`] has returned true.
    unsafe fn post(&self, transfer: MessageEnd) -> TransferTicket;

    /// The length of the message, once the transfer is over. The ticket is then spent.
    fn poll(&self, transfer: &MessageEnd, ticket: TransferTicket) -> Result<Option<usize>>;

    /// Gives up on a transfer, and says whether its memory is free for other use.
    fn withdraw(&self, transfer: &MessageEnd, ticket: TransferTicket) -> bool;

    fn all_reduce(&self, words: &mut [u64], combine: Combine) -> Result<()>;

    fn broadcast(&self, root: usize, bytes: &mut [u8]) -> Result<()>;

    /// `all` is as long as `own` times the number of ranks.
    fn all_gather(&self, own: &[u8], all: &mut [u8]) -> Result<()>;

    /// The ranks that pass the same colour, ordered by key and then by rank.
    fn split(&self, colour: u32, key: u32) -> Result<Arc<dyn Fabric>>;

    /// The lowest rank that can share memory with this one. Collective.
    fn first_on_node(&self) -> Result<usize>;

    /// Whether all ranks are threads of this process.
    fn is_one_process(&self) -> bool;

    fn gpu_awareness(&self) -> GpuAwareness {
        GpuAwareness::Unaware
    }

    #[cfg(feature = "mpi")]
    fn as_mpi(&self) -> Option<&super::MpiGroup> {
        None
    }
}

/// Whether transfers may name GPU memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "mpi"), allow(dead_code))]
pub(crate) enum GpuAwareness {
    Aware,
    /// The library was built for it, but cannot speak for the layers below.
    Likely,
    /// The library cannot say.
    Unknown,
    Unaware,
}

/// A message in flight, in as many pieces as its length needs. Dropping it withdraws what is left.
pub(crate) struct MessageRequest {
    fabric: Arc<dyn Fabric>,
    /// Kept apart from the rest, so that a message of one piece allocates nothing.
    first: Option<(MessageEnd, TransferTicket)>,
    rest: Vec<(MessageEnd, TransferTicket)>,
}

impl MessageRequest {
    /// # Safety
    /// The memory must stay valid, and untouched by others, until the request has completed or
    /// [`MessageRequest::withdraw`] has returned true.
    pub unsafe fn post(fabric: &Arc<dyn Fabric>, transfer: MessageEnd, piece_bytes: usize) -> Self {
        let mut pieces = (0..transfer.bytes.max(1))
            .step_by(piece_bytes)
            .map(|offset| {
                let piece = MessageEnd {
                    address: transfer.address + offset,
                    bytes: piece_bytes.min(transfer.bytes - offset),
                    ..transfer
                };
                // SAFETY: the piece lies within the memory that the caller vouches for.
                (piece, unsafe { fabric.post(piece) })
            });
        Self {
            fabric: fabric.clone(),
            first: pieces.next(),
            rest: pieces.collect(),
        }
    }

    /// Whether the message is complete. Never blocks.
    pub fn poll(&mut self) -> Result<bool> {
        while let Some((piece, ticket)) = self.first {
            let Some(length) = self.fabric.poll(&piece, ticket)? else {
                return Ok(false);
            };
            self.first = self.rest.pop();
            check_length(&piece, length)?;
        }
        Ok(true)
    }

    pub fn wait(&mut self) -> Result<()> {
        wait_until(|| self.poll())
    }

    /// Gives up, and says whether the memory is free for other use.
    pub fn withdraw(&mut self) -> bool {
        let pieces = self.first.take().into_iter().chain(self.rest.drain(..));
        pieces
            .filter(|(piece, ticket)| !self.fabric.withdraw(piece, *ticket))
            .count()
            == 0
    }
}

impl Drop for MessageRequest {
    fn drop(&mut self) {
        self.withdraw();
    }
}

pub(super) fn check_length(transfer: &MessageEnd, length: usize) -> Result<()> {
    if transfer.flow == Flow::Send || length == transfer.bytes {
        return Ok(());
    }
    Err(Error::Communication(format!(
        "rank {} sent {length} bytes where {} were expected: do all ranks make the same calls?",
        transfer.peer, transfer.bytes
    )))
}

/// Polls until `done`. A short wait stays on the core; a long one leaves it to the awaited rank.
pub(crate) fn wait_until(mut done: impl FnMut() -> Result<bool>) -> Result<()> {
    const PATIENCE: Duration = Duration::from_millis(1);
    let began = Instant::now();
    while !done()? {
        let waited = began.elapsed();
        if waited < PATIENCE {
            std::thread::yield_now();
        } else {
            std::thread::sleep((waited / 64).min(PATIENCE));
        }
    }
    Ok(())
}
