//! Gives each pair of ranks the fastest tier that passes a self-test.
//!
//! The two ends of a link tell each other how their tests went. So they drop a tier together, and try the same one
//! next.

use super::export::{Export, ExportHandle};
use super::heap::{self, GRANULE, Pieces};
use super::link::{Link, LinkRoute, Milestones};
use super::{Capacity, Links, loan};
use crate::backend::{Backend, Buffer, Event, SharedHandle};
use crate::cluster::Cluster;
use crate::comm::{GpuAwareness, Record};
use crate::{Communicator, Error, Result, Tier};
use serde::{Deserialize, Serialize};
use std::sync::Once;

const NOT_CUDA_AWARE: &str = "it needs a CUDA-aware MPI";

/// What a rank tells a peer that would write into its heap.
#[derive(Serialize, Deserialize)]
struct HeapOffer {
    heap: ExportHandle,
    offset: usize,
    /// Its milestones, on a GPU.
    events: Option<[SharedHandle; 2]>,
}

/// Why a tier does not work.
pub(super) type Verdict<T = ()> = Result<T, String>;

struct SetUp<'a> {
    cluster: &'a Cluster,
    comm: Communicator,
    backend: &'a mut dyn Backend,
    capacities: &'a [Capacity],
    /// For each link, the tiers still to try; the first is the one in use.
    candidates: Vec<Vec<Tier>>,
    inboxes: Pieces,
    /// Why a tier was dropped, the first time.
    trouble: Option<String>,
}

/// What a rank shares with its peers.
struct SharedHeap {
    heap: Export,
    own: Milestones,
    events: Option<[SharedHandle; 2]>,
}

impl Links {
    /// Connects to the listed peers, each of which lists this rank too. Collective.
    pub fn connect(
        cluster: &Cluster,
        backend: &mut dyn Backend,
        capacities: &[Capacity],
    ) -> Result<Self> {
        loan::collect();
        let comm = cluster.comm.duplicate()?;
        let candidates = capacities
            .iter()
            .map(|capacity| possible_tiers(cluster, capacity.peer))
            .collect();
        let inboxes = Pieces::new(capacities.iter().map(|capacity| capacity.most.receive));
        let mut set_up = SetUp {
            cluster,
            comm,
            backend,
            capacities,
            candidates,
            inboxes,
            trouble: None,
        };
        let shared = cluster.comm.agree(set_up.share())?;
        loop {
            cluster.comm.agree(set_up.check_candidates())?;
            if let Some(mut links) = set_up.attempt(shared.as_ref())? {
                let first_trouble = links.comm.first_to_speak(set_up.trouble)?;
                links.notice = first_trouble.map(|(_, trouble)| trouble);
                if let Some(notice) = &links.notice {
                    notify(&links.comm, notice);
                }
                return Ok(links);
            }
        }
    }
}

/// Says once for the whole job that a faster way does not work.
pub(super) fn notify(comm: &Communicator, notice: &str) {
    static SAID: Once = Once::new();
    if comm.rank() == 0 {
        let note = crate::Notice::Note(format!("{notice}; taking a slower way"));
        SAID.call_once(|| comm.tell([note]));
    }
}

/// The self-test would crash in a library that takes no GPU memory. So where the library cannot say, only
/// a user who has switched staging off can vouch for it.
fn may_try_direct(awareness: GpuAwareness, is_demanded: bool) -> Verdict {
    match awareness {
        GpuAwareness::Aware => Ok(()),
        GpuAwareness::Likely | GpuAwareness::Unknown if is_demanded => Ok(()),
        GpuAwareness::Likely => Err(
            "this MPI library cannot tell whether its network layer is CUDA-aware; \
             if it is, choose --transport no-staged"
                .into(),
        ),
        GpuAwareness::Unknown | GpuAwareness::Unaware => Err(NOT_CUDA_AWARE.into()),
    }
}

pub(super) fn possible_tiers(cluster: &Cluster, peer: usize) -> Vec<Tier> {
    let (rank, nodes) = (cluster.comm.rank(), &cluster.topology.node_of);
    let is_possible = |tier| match tier {
        Tier::Local => {
            nodes[rank] == nodes[peer] && (peer == rank || cluster.comm.is_one_process())
        }
        Tier::Ipc => nodes[rank] == nodes[peer],
        Tier::Direct | Tier::Staged => true,
    };
    Tier::ALL
        .into_iter()
        .filter(|&tier| is_possible(tier) && cluster.choices.transport.allows(tier))
        .collect()
}

impl SetUp<'_> {
    /// None for a rank without peers, which then costs nothing.
    fn share(&mut self) -> Result<Option<SharedHeap>> {
        if self.capacities.is_empty() {
            return Ok(None);
        }
        self.check_room(0)?;
        let for_processes = self
            .candidates
            .iter()
            .any(|tiers| tiers.first() == Some(&Tier::Ipc));
        let heap = Export::new(
            self.backend,
            self.inboxes.bytes(),
            for_processes,
            self.cluster.choices.huge_pages,
        )?;
        let ([packed, unpacked], events) = match self.backend.sharing() {
            Some(sharing) => {
                if !self.comm.is_one_process() {
                    sharing.keep_open()?;
                }
                let (packed, packed_handle) = sharing.create_shared_event()?;
                let (unpacked, unpacked_handle) = sharing.create_shared_event()?;
                ([packed, unpacked], Some([packed_handle, unpacked_handle]))
            }
            None => (
                [self.backend.create_event()?, self.backend.create_event()?],
                None,
            ),
        };
        let own = Milestones { packed, unpacked };
        Ok(Some(SharedHeap { heap, own, events }))
    }

    fn check_room(&self, outbox_bytes: usize) -> Result<()> {
        let needed = self.inboxes.bytes() + outbox_bytes;
        heap::check_room(
            needed,
            self.cluster.choices.heap_limit,
            self.backend.report()?.free_memory,
        )
    }

    fn check_candidates(&self) -> Result<()> {
        let Some(link) = self.candidates.iter().position(Vec::is_empty) else {
            return Ok(());
        };
        let (rank, peer) = (self.comm.rank(), self.capacities[link].peer);
        let nodes = &self.cluster.topology.node_of;
        let why = match &self.trouble {
            Some(trouble) => trouble,
            None if nodes[rank] != nodes[peer] => "they are on different nodes",
            None if peer != rank && !self.comm.is_one_process() => "they are different processes",
            None => "every tier is switched off",
        };
        Err(Error::Unavailable(format!(
            "the chosen transport cannot join ranks {rank} and {peer}: {why}"
        )))
    }

    /// Builds and tests every link on its first candidate. None if some rank must try again.
    fn attempt(&mut self, shared: Option<&SharedHeap>) -> Result<Option<Links>> {
        let (mut mapped, mut verdicts) = (Vec::new(), Vec::new());
        if let Some(shared) = shared {
            let offers = (0..self.capacities.len()).map(|link| self.offer(shared, link));
            let offers = self.swap(&Vec::from_iter(offers))?;
            for (link, offer) in offers.into_iter().enumerate() {
                let opened = self.accept(link, offer);
                verdicts.push(opened.as_ref().map(drop).map_err(String::clone));
                mapped.push(opened.ok().flatten());
            }
        }
        if !self.judge(verdicts)? {
            return Ok(None);
        }
        let built = self.build(shared, mapped);
        let mut links = self.cluster.comm.agree(built)?;
        let verdicts = links.self_test(self.backend)?;
        Ok(self.judge(verdicts)?.then_some(links))
    }

    fn is_mapped(&self, link: usize) -> bool {
        self.candidates[link][0].is_mapped() && self.capacities[link].peer != self.comm.rank()
    }

    fn offer(&self, shared: &SharedHeap, link: usize) -> Verdict<Option<HeapOffer>> {
        let offer = |heap| HeapOffer {
            heap,
            offset: self.inboxes.offset(link),
            events: shared.events.clone(),
        };
        self.is_mapped(link)
            .then(|| shared.heap.handle(self.candidates[link][0]).map(offer))
            .transpose()
    }

    /// Opens our slot in the peer's heap, and its milestones, if the tier is a mapped one.
    fn accept(
        &mut self,
        link: usize,
        offer: Verdict<Option<HeapOffer>>,
    ) -> Verdict<Option<(Buffer, Milestones)>> {
        let on_device = self.backend.sharing().is_some();
        if self.candidates[link][0] == Tier::Direct && on_device {
            let is_demanded = !self.cluster.choices.transport.allows(Tier::Staged);
            may_try_direct(self.comm.gpu_awareness(), is_demanded)?;
        }
        let Some(offer) = offer? else { return Ok(None) };
        let mut open = || -> Result<_> {
            let slot = offer
                .heap
                .open(self.backend)?
                .slice(offer.offset, heap::rounded(self.capacities[link].most.send));
            let [packed, unpacked] = match (&offer.events, self.backend.sharing()) {
                (Some([packed, unpacked]), Some(sharing)) => {
                    [sharing.open_event(packed)?, sharing.open_event(unpacked)?]
                }
                _ => [self.backend.create_event()?; 2],
            };
            Ok(Some((slot, Milestones { packed, unpacked })))
        };
        open().map_err(|cause| cause.to_string())
    }

    fn build(
        &mut self,
        shared: Option<&SharedHeap>,
        mapped: Vec<Option<(Buffer, Milestones)>>,
    ) -> Result<Links> {
        let own = shared.map_or(
            Milestones {
                packed: Event(0),
                unpacked: Event(0),
            },
            |shared| shared.own,
        );
        let mut links = Links {
            comm: self.comm.clone(),
            links: Vec::new(),
            _heap: None,
            own,
            notice: None,
        };
        let Some(shared) = shared else {
            return Ok(links);
        };
        let by_message = (0..mapped.len()).filter(|&link| !self.candidates[link][0].is_mapped());
        let outboxes = Pieces::new(by_message.map(|link| self.capacities[link].most.send));
        self.check_room(outboxes.bytes())?;
        let sending = self.backend.allocate(outboxes.bytes().max(GRANULE))?;
        let mut outboxes_cut = 0;
        let mut borrowers = Vec::new();
        for (link, mapped) in mapped.into_iter().enumerate() {
            let (peer, tier) = (self.capacities[link].peer, self.candidates[link][0]);
            let inbox = self.inboxes.cut(&shared.heap.buffer, link);
            let (outbox, route) = match mapped {
                Some((slot, theirs)) if tier == Tier::Ipc => {
                    borrowers.push(peer);
                    (
                        loan::borrowed(slot, &self.comm, peer),
                        LinkRoute::Mapped { theirs },
                    )
                }
                Some((slot, theirs)) => (slot, LinkRoute::Mapped { theirs }),
                None if tier.is_mapped() => (inbox.clone(), LinkRoute::Itself),
                None => {
                    let outbox = outboxes.cut(&sending, outboxes_cut);
                    outboxes_cut += 1;
                    let route = self.message_route(tier, &outbox, &inbox)?;
                    (outbox, route)
                }
            };
            links
                .links
                .push(Link::new(peer, tier, outbox, inbox, route));
        }
        links._heap = Some(loan::lent(
            shared.heap.buffer.clone(),
            &self.comm,
            borrowers.into_iter(),
        ));
        Ok(links)
    }

    fn message_route(&mut self, tier: Tier, outbox: &Buffer, inbox: &Buffer) -> Result<LinkRoute> {
        let mut stage = |buffer: &Buffer| self.backend.allocate_staging(buffer.len());
        let staging = if tier == Tier::Staged {
            Some([stage(outbox)?, stage(inbox)?])
        } else {
            None
        };
        Ok(LinkRoute::Message {
            copied: self.backend.create_event()?,
            staging,
        })
    }

    /// Drops the tier of each link that either end found wanting. True if no rank dropped any.
    fn judge(&mut self, own: Vec<Verdict>) -> Result<bool> {
        let theirs = self.swap(&own)?;
        let mut has_dropped = false;
        for (link, (own, theirs)) in own.into_iter().zip(theirs).enumerate() {
            let Err(why) = own.and(theirs) else { continue };
            let (tier, peer) = (self.candidates[link].remove(0), self.capacities[link].peer);
            has_dropped = true;
            // Most MPI libraries are not CUDA-aware. Staging is then the ordinary way, and not worth a note.
            if why != NOT_CUDA_AWARE || self.candidates[link].is_empty() {
                let rank = self.comm.rank();
                self.trouble.get_or_insert(format!(
                    "the {tier} tier fails between ranks {rank} and {peer}: {why}"
                ));
            }
        }
        Ok(!self.comm.any(has_dropped)?)
    }

    /// Gives each peer a record, and returns theirs.
    fn swap<T: Record>(&self, records: &[T]) -> Result<Vec<T>> {
        let peers = self.capacities.iter().map(|capacity| capacity.peer);
        self.comm.swap_records(peers.zip(records))
    }
}

#[cfg(test)]
mod tests {
    use super::GpuAwareness::*;
    use super::*;

    #[test]
    fn only_the_user_can_vouch_for_a_library_that_cannot_say() {
        let tried = |is_demanded| {
            [Aware, Likely, Unknown, Unaware]
                .map(|found| may_try_direct(found, is_demanded).is_ok())
        };
        assert_eq!(tried(false), [true, false, false, false]);
        assert_eq!(tried(true), [true, true, true, false]);
    }
}
