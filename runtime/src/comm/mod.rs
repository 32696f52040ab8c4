//! [`Communicator`]: a group of ranks, with messages and collective operations on the host.
//!
//! Ranks are MPI processes or [`threads`] of one process. A [`Fabric`] hides the difference. [`launch`] finds or starts
//! the ranks, and [`agreement`] makes them fail together.

mod agreement;
mod fabric;
mod launch;
mod launcher;
mod message;
#[cfg(feature = "mpi")]
mod mpi;
mod records;
mod seat;
mod team;
mod threads;

pub(crate) use fabric::{Combine, Flow, GpuAwareness, MessageEnd, MessageRequest, wait_until};
pub use launch::run_ranks;
pub use message::{Heading, Message, Peer};
#[cfg(feature = "mpi")]
pub(crate) use mpi::MpiGroup;
pub(crate) use records::Record;
pub(crate) use seat::{Seat, allowed_cores};
pub(crate) use team::Team;

use crate::monitor::Sink;
use crate::{Error, Notice, Result};
use alfven_ir::{Reduction, Type, accumulator};
use fabric::Fabric;
use std::sync::Arc;

/// One tag for each kind of traffic, so that no two kinds can be confused.
pub(crate) mod tags {
    pub const COLLECTIVE: u16 = 0;
    pub const SET_UP: u16 = 1;
    pub const PACKET: u16 = 2;
    pub const SLOT_FREE: u16 = 3;
    pub const CLOSED: u16 = 4;
    pub const PROFILE: u16 = 5;
    pub const FIRST_OF_USER: u16 = 16;
}

/// MPI counts in 32 bits, so longer messages travel in pieces.
const PIECE_BYTES: usize = 1 << 30;

/// A group of ranks, as seen by one of them. Ranks are threads or MPI processes.
///
/// A *collective* call must be made by every rank of the group, in the same order.
#[derive(Clone)]
pub struct Communicator {
    fabric: Arc<dyn Fabric>,
    piece_bytes: usize,
    seat: Seat,
    /// Where warnings go. It is kept here because every part of a simulation has a communicator.
    sink: Sink,
}

/// How the accumulators of two ranks merge.
impl From<Reduction> for Combine {
    fn from(kind: Reduction) -> Self {
        match kind {
            Reduction::Sum => Self::Add,
            Reduction::Min | Reduction::Max => Self::Max,
        }
    }
}

impl std::fmt::Debug for Communicator {
    fn fmt(&self, formatter: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(formatter, "rank {} of {}", self.rank(), self.size())
    }
}

impl Communicator {
    fn over(fabric: Arc<dyn Fabric>) -> Self {
        Self {
            fabric,
            piece_bytes: PIECE_BYTES,
            seat: Seat::default(),
            sink: Sink::default(),
        }
    }

    /// The caller's number in the group, from 0.
    pub fn rank(&self) -> usize {
        self.fabric.rank()
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.fabric.size()
    }

    /// Returns once every rank has called it.
    pub fn barrier(&self) -> Result<()> {
        self.all_reduce(&mut [0], Combine::Max)
    }

    /// Replaces `bytes` by those of rank 0, whatever their length. Collective.
    pub fn broadcast(&self, bytes: &mut Vec<u8>) -> Result<()> {
        self.broadcast_from(0, bytes)
    }

    /// Every rank's bytes, by rank. Lengths may differ. Collective.
    pub(crate) fn all_gather(&self, own: &[u8]) -> Result<Vec<Vec<u8>>> {
        let lengths = self.all_gather_values(own.len())?;
        let longest = lengths.iter().copied().max().unwrap_or(0);
        let mut padded = own.to_vec();
        padded.resize(longest, 0);
        let mut parts = vec![Vec::new(); self.size()];
        for piece in padded.chunks((self.piece_bytes / self.size()).max(1)) {
            let mut all = vec![0; piece.len() * self.size()];
            self.fabric.all_gather(piece, &mut all)?;
            parts
                .iter_mut()
                .zip(all.chunks(piece.len()))
                .for_each(|(part, more)| part.extend(more));
        }
        parts
            .iter_mut()
            .zip(lengths)
            .for_each(|(part, length)| part.truncate(length));
        Ok(parts)
    }

    /// The same, on rank 0 alone. Collective.
    pub(crate) fn gather_on_first(&self, own: Vec<u8>) -> Result<Option<Vec<Vec<u8>>>> {
        if self.rank() != 0 {
            return self.swap(vec![(0, own)]).map(|_| None);
        }
        let mut parts = self.swap((1..self.size()).map(|peer| (peer, Vec::new())).collect())?;
        parts.insert(0, own);
        Ok(Some(parts))
    }

    /// Merges the ranks' words, element by element, and leaves the result on all. Collective.
    pub(crate) fn all_reduce(&self, words: &mut [u64], combine: Combine) -> Result<()> {
        if self.size() == 1 {
            return Ok(());
        }
        let mut pieces = words.chunks_mut(self.piece_bytes.div_ceil(size_of::<u64>()));
        pieces.try_for_each(|piece| self.fabric.all_reduce(piece, combine))
    }

    /// Replaces each value by its exact sum over the ranks, rounded once. Collective.
    pub fn sum(&self, values: &mut [f64]) -> Result<()> {
        self.reduce(values, Reduction::Sum)
    }

    /// Replaces each value by its greatest over the ranks, or by NaN if any is NaN. Collective.
    pub fn max(&self, values: &mut [f64]) -> Result<()> {
        self.reduce(values, Reduction::Max)
    }

    /// The ranks that pass the same `colour`, numbered by rising `key`. Collective.
    ///
    /// The new group's messages never meet the old one's, and it can run a simulation of its own.
    pub fn split(&self, colour: usize, key: usize) -> Result<Self> {
        let narrow = |value: usize| match i32::try_from(value) {
            Ok(value) => Ok(value as u32),
            Err(_) => Err(Error::Invalid(format!(
                "a colour or key must be below 2^31, not {value}"
            ))),
        };
        let fabric = self.fabric.split(narrow(colour)?, narrow(key)?)?;
        Ok(Self {
            fabric,
            ..self.clone()
        })
    }

    fn reduce(&self, values: &mut [f64], kind: Reduction) -> Result<()> {
        let width = accumulator::words(kind, Type::F64);
        let mut words = vec![0; width * values.len()];
        for (words, &value) in words.chunks_mut(width).zip(&*values) {
            accumulator::add(kind, words, value.into());
        }
        self.all_reduce(&mut words, kind.into())?;
        for (words, value) in words.chunks(width).zip(values) {
            *value = accumulator::total(kind, Type::F64, words).as_f64();
        }
        Ok(())
    }

    fn broadcast_from(&self, root: usize, bytes: &mut Vec<u8>) -> Result<()> {
        let mut length = bytes.len();
        self.broadcast_in_place(root, bytemuck::bytes_of_mut(&mut length))?;
        bytes.resize(length, 0);
        self.broadcast_in_place(root, bytes)
    }

    /// Replaces values by those of rank 0.
    pub(crate) fn take_from_first_rank(&self, values: &mut [alfven_ir::Scalar]) -> Result<()> {
        for value in values.iter_mut().filter(|_| self.size() > 1) {
            let mut bytes = value.bits().to_le_bytes();
            self.broadcast_in_place(0, &mut bytes)?;
            *value = alfven_ir::Scalar::from_bits(value.ty(), u64::from_le_bytes(bytes));
        }
        Ok(())
    }

    /// A broadcast whose length all ranks know.
    pub(crate) fn broadcast_in_place(&self, root: usize, bytes: &mut [u8]) -> Result<()> {
        bytes
            .chunks_mut(self.piece_bytes)
            .try_for_each(|piece| self.fabric.broadcast(root, piece))
    }

    pub(crate) fn all_gather_values<T: bytemuck::Pod>(&self, own: T) -> Result<Vec<T>> {
        let mut all = vec![own; self.size()];
        self.fabric
            .all_gather(bytemuck::bytes_of(&own), bytemuck::cast_slice_mut(&mut all))?;
        Ok(all)
    }

    /// The same ranks, with messages of their own. Collective.
    pub(crate) fn duplicate(&self) -> Result<Self> {
        self.split(0, self.rank())
    }

    /// # Safety
    /// As for [`MessageRequest::post`].
    pub(crate) unsafe fn post(&self, transfer: MessageEnd) -> MessageRequest {
        // SAFETY: passed on to the caller.
        unsafe { MessageRequest::post(&self.fabric, transfer, self.piece_bytes) }
    }

    /// One end of an empty message.
    pub(crate) fn signal(&self, flow: Flow, peer: usize, tag: u16) -> MessageRequest {
        let address = std::ptr::dangling::<u8>() as usize;
        // SAFETY: no memory is touched.
        unsafe {
            self.post(MessageEnd {
                flow,
                peer,
                tag,
                address,
                bytes: 0,
            })
        }
    }

    /// The lowest rank that can share memory with the caller. Collective.
    pub(crate) fn first_on_node(&self) -> Result<usize> {
        self.fabric.first_on_node()
    }

    /// The same ranks, whose notices go to `sink`, as do those of the groups that are made from them.
    pub(crate) fn heard_by(self, sink: Sink) -> Self {
        Self { sink, ..self }
    }

    pub(crate) fn sink(&self) -> &Sink {
        &self.sink
    }

    /// Tells the user what all ranks know, and so only on rank 0.
    pub(crate) fn tell(&self, notices: impl IntoIterator<Item = Notice>) {
        for notice in notices.into_iter().filter(|_| self.rank() == 0) {
            self.sink.tell(notice);
        }
    }

    pub(crate) fn seat(&self) -> Seat {
        self.seat
    }

    pub(crate) fn is_one_process(&self) -> bool {
        self.fabric.is_one_process()
    }

    pub(crate) fn gpu_awareness(&self) -> GpuAwareness {
        self.fabric.gpu_awareness()
    }

    /// The MPI group underneath, if there is one.
    #[cfg(feature = "mpi")]
    pub(crate) fn as_mpi(&self) -> Option<&MpiGroup> {
        self.fabric.as_mpi()
    }

    /// Lowers the length at which messages are cut into pieces, so that a test can reach it.
    #[cfg(test)]
    pub(crate) fn with_piece_bytes(self, piece_bytes: usize) -> Self {
        Self {
            piece_bytes: piece_bytes.clamp(1, PIECE_BYTES),
            ..self
        }
    }
}
