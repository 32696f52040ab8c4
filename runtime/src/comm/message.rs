//! Non-blocking messages between two ranks, for the user's own data.

use super::{Communicator, Flow, MessageEnd, MessageRequest, tags};
use crate::{Error, Result};

/// The ring of ranks counts as a fourth axis.
const RING: usize = 3;

/// One of the two ways along an axis or around the ring of ranks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Heading {
    /// Towards lower coordinates.
    Backward,
    /// Towards higher coordinates.
    Forward,
}

/// The other end of a message: a rank, or a neighbour.
///
/// What is sent to the forward neighbour is received from the backward one. So the two messages stay
/// apart when both neighbours are the same rank.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Peer {
    rank: usize,
    /// For a neighbour: the axis, or [`RING`], and the way to it.
    way: Option<(usize, Heading)>,
}

impl From<usize> for Peer {
    fn from(rank: usize) -> Self {
        Self { rank, way: None }
    }
}

impl Peer {
    pub(crate) fn neighbour(rank: usize, axis: usize, heading: Heading) -> Self {
        Self {
            rank,
            way: Some((axis, heading)),
        }
    }

    /// The rank.
    pub fn rank(self) -> usize {
        self.rank
    }

    /// Joins the user's tag with the message's direction of travel.
    fn tag(self, flow: Flow, tag: u8) -> u16 {
        let lane = self.way.map_or(0, |(axis, heading)| {
            let travels_forward = (heading == Heading::Forward) == (flow == Flow::Send);
            1 + 2 * axis as u16 + u16::from(travels_forward)
        });
        tags::FIRST_OF_USER + (lane << 8) + u16::from(tag)
    }
}

/// A send or a receive in flight. Dropping it gives it up.
#[must_use = "a message is given up when it is dropped"]
pub struct Message {
    request: MessageRequest,
    bytes: Vec<u8>,
}

impl Message {
    /// Whether it is complete. Never blocks.
    pub fn poll(&mut self) -> Result<bool> {
        self.request.poll()
    }

    /// Waits, and returns the bytes that were sent or received.
    pub fn wait(mut self) -> Result<Vec<u8>> {
        self.request.wait()?;
        Ok(std::mem::take(&mut self.bytes))
    }
}

impl Drop for Message {
    fn drop(&mut self) {
        if !self.request.withdraw() {
            // MPI may still use the memory, and cannot say for how long.
            std::mem::forget(std::mem::take(&mut self.bytes));
        }
    }
}

impl Communicator {
    /// The next or the previous rank, with the last and the first joined in a ring.
    pub fn ring(&self, heading: Heading) -> Peer {
        let step = if heading == Heading::Forward {
            1
        } else {
            self.size() - 1
        };
        Peer::neighbour((self.rank() + step) % self.size(), RING, heading)
    }

    /// Starts to send. Messages with the same peer and tag arrive in order.
    pub fn send(&self, to: impl Into<Peer>, tag: u8, bytes: Vec<u8>) -> Result<Message> {
        let to = to.into();
        self.start(Flow::Send, to.rank, to.tag(Flow::Send, tag), bytes)
    }

    /// Starts to receive a message of exactly `length` bytes.
    pub fn receive(&self, from: impl Into<Peer>, tag: u8, length: usize) -> Result<Message> {
        let from = from.into();
        self.start(
            Flow::Receive,
            from.rank,
            from.tag(Flow::Receive, tag),
            vec![0; length],
        )
    }

    pub(crate) fn start(
        &self,
        flow: Flow,
        peer: usize,
        tag: u16,
        mut bytes: Vec<u8>,
    ) -> Result<Message> {
        if peer >= self.size() {
            return Err(Error::Invalid(format!(
                "there is no rank {peer} among {}",
                self.size()
            )));
        }
        let address = bytes.as_mut_ptr() as usize;
        // SAFETY: the message owns the bytes, and gives them up only once the request has let go.
        let request = unsafe {
            self.post(MessageEnd {
                flow,
                peer,
                tag,
                address,
                bytes: bytes.len(),
            })
        };
        Ok(Message { request, bytes })
    }

    /// Sends each listed peer its bytes, and returns what each sent back. The peers must list us too.
    pub(crate) fn swap(&self, outgoing: Vec<(usize, Vec<u8>)>) -> Result<Vec<Vec<u8>>> {
        let peers: Vec<usize> = outgoing.iter().map(|(peer, _)| *peer).collect();
        let mut sends = Vec::new();
        for (peer, bytes) in outgoing {
            let length = bytes.len().to_ne_bytes().to_vec();
            sends.push(self.start(Flow::Send, peer, tags::SET_UP, length)?);
            sends.push(self.start(Flow::Send, peer, tags::SET_UP, bytes)?);
        }
        let receive = |peer, length| {
            self.start(Flow::Receive, peer, tags::SET_UP, vec![0; length])?
                .wait()
        };
        let mut incoming = Vec::new();
        for peer in peers {
            let length = bytemuck::pod_read_unaligned(&receive(peer, size_of::<usize>())?);
            incoming.push(receive(peer, length)?);
        }
        sends
            .into_iter()
            .try_for_each(|send| send.wait().map(drop))?;
        Ok(incoming)
    }

    /// The ranks that have this one among their `destinations`. Collective.
    ///
    /// Each rank's number travels to its destinations in hops of powers of two, so that no rank must hear from all
    /// others.
    pub(crate) fn senders(&self, destinations: impl Iterator<Item = usize>) -> Result<Vec<usize>> {
        let (rank, size) = (self.rank(), self.size());
        let mut wishes = Vec::from_iter(destinations.map(|to| [rank, to]));
        for hop in (0..).map(|bit| 1 << bit).take_while(|&hop| hop < size) {
            let hops = |[_, to]: &mut [usize; 2]| ((*to + size - rank) % size) & hop != 0;
            let leaving = Vec::from_iter(wishes.extract_if(.., hops));
            let (ahead, behind) = ((rank + hop) % size, (rank + size - hop) % size);
            let mut outgoing = vec![(ahead, bytemuck::cast_slice(&leaving).to_vec())];
            outgoing.extend((behind != ahead).then_some((behind, Vec::new())));
            let arrived = self.swap(outgoing)?.concat();
            let arrived = arrived.chunks(size_of::<[usize; 2]>());
            wishes.extend(arrived.map(bytemuck::pod_read_unaligned::<[usize; 2]>));
        }
        Ok(wishes.into_iter().map(|[from, _]| from).collect())
    }
}
