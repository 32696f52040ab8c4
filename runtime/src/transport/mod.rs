//! Moves packets between the devices of ranks. `docs/transport.md` explains how, with pictures.
//!
//! A rank has a *link* to each of its peers. Each link uses the fastest [`Tier`] that works, from writing straight into
//! the peer's memory down to MPI messages through the host. [`connect`] chooses the tiers, and [`link`] has their
//! protocols.
//!
//! Halos, sparse sums and [`Shuffle`]s all use the links in *rounds*: call [`Links::open`], pack into the outboxes,
//! call [`Links::send`], do other work, call [`Links::receive`], unpack from the inboxes, and call [`Links::release`].

mod connect;
mod export;
mod heap;
#[cfg(target_os = "linux")]
mod host_memory;
mod link;
mod loan;
mod self_test;
mod shuffle;
mod table;

pub(crate) use shuffle::{Moves, Shuffle};
pub(crate) use table::TableGroup;

use crate::backend::{Backend, Buffer, Stream};
use crate::comm::wait_until;
use crate::{Communicator, Result, Tier};
use link::{Link, Milestones, Round};
use loan::Remains;

/// The bytes that a link sends and receives in one round.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct LinkLoad {
    pub send: usize,
    pub receive: usize,
}

impl LinkLoad {
    pub fn both_ways(bytes: usize) -> Self {
        Self {
            send: bytes,
            receive: bytes,
        }
    }

    pub fn is_empty(self) -> bool {
        self.send == 0 && self.receive == 0
    }
}

/// The greatest load of the link to a peer.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Capacity {
    pub peer: usize,
    pub most: LinkLoad,
}

/// A rank's connections to its peers, numbered as their capacities were.
pub(crate) struct Links {
    comm: Communicator,
    /// Declared before the heap, and so dropped first. Freeing the heap waits until the peers have unmapped it, so each
    /// rank must unmap theirs before that.
    links: Vec<Link>,
    _heap: Option<Buffer>,
    own: Milestones,
    /// Which tier was dropped, and why. The same on every rank.
    pub notice: Option<String>,
}

impl Links {
    pub fn len(&self) -> usize {
        self.links.len()
    }

    pub fn rank(&self) -> usize {
        self.comm.rank()
    }

    pub fn peer(&self, link: usize) -> usize {
        self.links[link].peer
    }

    pub fn tier(&self, link: usize) -> Tier {
        self.links[link].tier
    }

    pub fn outbox(&self, link: usize) -> &Buffer {
        &self.links[link].outbox
    }

    pub fn inbox(&self, link: usize) -> &Buffer {
        &self.links[link].inbox
    }

    /// Begins a round with a load for each link. Its peer must pass the same load the other way
    /// round. Rounds on different streams must be ordered by the caller.
    pub fn open(
        &mut self,
        backend: &mut dyn Backend,
        stream: Stream,
        loads: &[LinkLoad],
    ) -> Result<()> {
        let (links, mut round) = self.round(backend, stream);
        links
            .iter_mut()
            .zip(loads)
            .try_for_each(|(link, &load)| link.open(&mut round, load))
    }

    /// Sends what the stream packs, without waiting.
    pub fn send(&mut self, backend: &mut dyn Backend, stream: Stream) -> Result<()> {
        backend.record(stream, self.own.packed)?;
        let (links, mut round) = self.round(backend, stream);
        links
            .iter_mut()
            .try_for_each(|link| link.send(&mut round))?;
        self.advance(backend, stream).map(drop)
    }

    /// Returns once the stream's further work will find the inboxes filled.
    pub fn receive(&mut self, backend: &mut dyn Backend, stream: Stream) -> Result<()> {
        wait_until(|| self.advance(backend, stream))
    }

    /// Ends the round: the inboxes may be refilled once the stream has done what it now holds.
    pub fn release(&mut self, backend: &mut dyn Backend, stream: Stream) -> Result<()> {
        backend.record(stream, self.own.unpacked)?;
        let (links, mut round) = self.round(backend, stream);
        links
            .iter_mut()
            .try_for_each(|link| link.release(&mut round))
    }

    /// A whole round between buffers on the host: one to send and one to fill for each link.
    fn swap(
        &mut self,
        backend: &mut dyn Backend,
        outgoing: &[Vec<u8>],
        incoming: &mut [Vec<u8>],
    ) -> Result<()> {
        let stream = Stream::MAIN;
        let loads = outgoing.iter().zip(&*incoming).map(|(out, into)| LinkLoad {
            send: out.len(),
            receive: into.len(),
        });
        self.open(backend, stream, &Vec::from_iter(loads))?;
        for (link, bytes) in self.links.iter().zip(outgoing) {
            if !bytes.is_empty() {
                backend.upload(stream, bytes, &link.outbox.slice(0, bytes.len()))?;
            }
        }
        self.send(backend, stream)?;
        self.receive(backend, stream)?;
        for (link, bytes) in self.links.iter().zip(incoming) {
            if !bytes.is_empty() {
                backend.download(stream, &link.inbox.slice(0, bytes.len()), bytes)?;
            }
        }
        self.release(backend, stream)
    }

    fn advance(&mut self, backend: &mut dyn Backend, stream: Stream) -> Result<bool> {
        let (links, mut round) = self.round(backend, stream);
        links.iter_mut().try_fold(true, |all_through, link| {
            Ok(link.advance(&mut round)? && all_through)
        })
    }

    fn round<'a>(
        &'a mut self,
        backend: &'a mut dyn Backend,
        stream: Stream,
    ) -> (&'a mut [Link], Round<'a>) {
        (
            &mut self.links,
            Round {
                comm: &self.comm,
                backend,
                stream,
                own: self.own,
            },
        )
    }
}

impl Drop for Links {
    /// Receives the signals that are still on their way. MPI might otherwise deliver one to a later communicator.
    fn drop(&mut self) {
        let signals = self
            .links
            .iter_mut()
            .filter_map(|link| link.slot_free.take())
            .collect();
        Remains {
            signals,
            _memory: None,
        }
        .dispose();
    }
}
