//! One link in one round: a packet goes to the peer, and another comes from it.
//!
//! The two advance independently. The host waits for its device only where it must hand bytes to MPI. On a *mapped*
//! tier, which is `local` or `ipc`, this rank's outbox is the peer's inbox itself.
//!
//! | tier | sending | receiving |
//! |---|---|---|
//! | mapped | wait until the peer's inbox is free, pack into it, signal | await the signal, unpack, signal that the inbox is free |
//! | direct | pack, wait for the device, send | wait for the last unpacking, receive, unpack |
//! | staged | the same, through a copy to the host | the same, through a copy to the device |
//!
//! A *signal* is an empty message. It says that an event has been queued, and not that the device has reached it. The
//! other rank makes its stream wait for that event, so its host need not wait.

use super::LinkLoad;
use crate::backend::{Backend, Buffer, Event, Stream};
use crate::comm::{Flow, MessageEnd, MessageRequest, tags};
use crate::{Communicator, Result, Tier};

/// The events of one rank that its peers wait for.
#[derive(Clone, Copy)]
pub(super) struct Milestones {
    pub packed: Event,
    pub unpacked: Event,
}

pub(super) enum LinkRoute {
    /// A rank that is its own neighbour unpacks what it packed, in stream order.
    Itself,
    /// The outbox is part of the peer's heap, and the milestones are the peer's.
    Mapped { theirs: Milestones },
    /// With staging buffers, outgoing and incoming, unless MPI can use the device's memory.
    Message {
        copied: Event,
        staging: Option<[Buffer; 2]>,
    },
}

#[derive(Default)]
enum PacketState {
    #[default]
    Idle,
    /// Its buffer is still in use on the device.
    AwaitingDevice,
    Posted(MessageRequest),
}

/// What a link works with during a round.
pub(super) struct Round<'a> {
    pub comm: &'a Communicator,
    pub backend: &'a mut dyn Backend,
    pub stream: Stream,
    pub own: Milestones,
}

pub(super) struct Link {
    pub peer: usize,
    pub tier: Tier,
    pub outbox: Buffer,
    pub inbox: Buffer,
    route: LinkRoute,
    /// Of this round.
    load: LinkLoad,
    outgoing: PacketState,
    incoming: PacketState,
    /// The signal by which the peer will say that it has unpacked our last packet.
    pub slot_free: Option<MessageRequest>,
}

impl Link {
    pub fn new(peer: usize, tier: Tier, outbox: Buffer, inbox: Buffer, route: LinkRoute) -> Self {
        let (outgoing, incoming) = Default::default();
        Self {
            peer,
            tier,
            outbox,
            inbox,
            route,
            load: LinkLoad::default(),
            outgoing,
            incoming,
            slot_free: None,
        }
    }

    /// Makes the outbox safe to pack on the round's stream.
    pub fn open(&mut self, round: &mut Round, load: LinkLoad) -> Result<()> {
        assert!(
            load.send <= self.outbox.len() && load.receive <= self.inbox.len(),
            "a packet outgrew its slot"
        );
        self.load = load;
        match self.route {
            LinkRoute::Itself => {}
            LinkRoute::Mapped { theirs } => {
                if load.receive > 0 {
                    self.incoming = PacketState::Posted(round.comm.signal(
                        Flow::Receive,
                        self.peer,
                        tags::PACKET,
                    ));
                }
                if let Some(mut slot_free) = self.slot_free.take_if(|_| load.send > 0) {
                    slot_free.wait()?;
                    round.backend.wait_for(round.stream, theirs.unpacked)?;
                }
            }
            LinkRoute::Message { .. } if load.receive > 0 => {
                self.incoming = PacketState::AwaitingDevice
            }
            LinkRoute::Message { .. } => {}
        }
        Ok(())
    }

    /// Packing has been queued, and its milestone recorded.
    pub fn send(&mut self, round: &mut Round) -> Result<()> {
        match &self.route {
            _ if self.load.send == 0 => {}
            LinkRoute::Itself => {}
            LinkRoute::Mapped { .. } => {
                self.slot_free = Some(round.comm.signal(Flow::Receive, self.peer, tags::SLOT_FREE));
                self.outgoing =
                    PacketState::Posted(round.comm.signal(Flow::Send, self.peer, tags::PACKET));
            }
            LinkRoute::Message { copied, staging } => {
                if let Some([staged, _]) = staging {
                    copy(round, &self.outbox, staged, self.load.send)?;
                }
                round.backend.record(round.stream, *copied)?;
                self.outgoing = PacketState::AwaitingDevice;
            }
        }
        Ok(())
    }

    /// Moves both packets as far as they go without blocking, and says whether both are through.
    pub fn advance(&mut self, round: &mut Round) -> Result<bool> {
        if let LinkRoute::Message { copied, staging } = &self.route {
            let [from, to] = staging
                .as_ref()
                .map_or([&self.outbox, &self.inbox], <[_; 2]>::each_ref);
            if matches!(self.incoming, PacketState::AwaitingDevice)
                && round.backend.has_reached(round.own.unpacked)?
            {
                self.incoming = self.post(round.comm, Flow::Receive, to, self.load.receive);
            }
            if matches!(self.outgoing, PacketState::AwaitingDevice)
                && round.backend.has_reached(*copied)?
            {
                self.outgoing = self.post(round.comm, Flow::Send, from, self.load.send);
            }
        }
        self.outgoing.completes()?;
        if self.incoming.completes()? {
            match &self.route {
                LinkRoute::Mapped { theirs } => {
                    round.backend.wait_for(round.stream, theirs.packed)?
                }
                LinkRoute::Message {
                    staging: Some([_, staged]),
                    ..
                } => copy(round, staged, &self.inbox, self.load.receive)?,
                _ => {}
            }
        }
        Ok(matches!(
            (&self.outgoing, &self.incoming),
            (PacketState::Idle, PacketState::Idle)
        ))
    }

    /// Unpacking has been queued, and its milestone recorded.
    pub fn release(&mut self, round: &mut Round) -> Result<()> {
        if matches!(self.route, LinkRoute::Mapped { .. }) && self.load.receive > 0 {
            round
                .comm
                .signal(Flow::Send, self.peer, tags::SLOT_FREE)
                .wait()?;
        }
        Ok(())
    }

    fn post(&self, comm: &Communicator, flow: Flow, buffer: &Buffer, bytes: usize) -> PacketState {
        let address = buffer
            .host_pointer()
            .map_or(buffer.address() as usize, |pointer| pointer as usize);
        // SAFETY: the device is done with the buffer, `open` checked its length, and the link keeps
        // it until the request has let go. Set-up gives device memory only to a fabric that takes it.
        PacketState::Posted(unsafe {
            comm.post(MessageEnd {
                flow,
                peer: self.peer,
                tag: tags::PACKET,
                address,
                bytes,
            })
        })
    }
}

fn copy(round: &mut Round, from: &Buffer, to: &Buffer, bytes: usize) -> Result<()> {
    round
        .backend
        .copy(round.stream, &from.slice(0, bytes), &to.slice(0, bytes))
}

impl PacketState {
    /// Whether a posted packet has completed just now.
    fn completes(&mut self) -> Result<bool> {
        let PacketState::Posted(request) = self else {
            return Ok(false);
        };
        let done = request.poll()?;
        if done {
            *self = PacketState::Idle;
        }
        Ok(done)
    }

    fn withdraw(&mut self) -> bool {
        match self {
            PacketState::Posted(request) => request.withdraw(),
            _ => true,
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if !(self.outgoing.withdraw() & self.incoming.withdraw()) {
            // A round was cut short by an error, and MPI may still use the memory.
            let route = std::mem::replace(&mut self.route, LinkRoute::Itself);
            std::mem::forget((self.outbox.clone(), self.inbox.clone(), route));
        }
    }
}
