//! Moving boxes between the device buffers of ranks, prepared once and run many times.
//!
//! All that goes to one peer is one packet. One launch packs every packet and copies what stays on the
//! rank, and one unpacks.

use super::{Capacity, LinkLoad, Links};
use crate::Result;
use crate::backend::{Backend, BoxCopy, Buffer, CopyList, Stream, Strided};
use crate::cluster::Cluster;
use std::collections::BTreeMap;

/// A box in one of the buffers that [`Shuffle::run`] is given.
#[derive(Clone, Copy)]
struct BufferBox {
    place: Strided,
    size: [usize; 3],
}

#[derive(Clone, Default)]
struct Partner {
    sends: Vec<BufferBox>,
    receives: Vec<BufferBox>,
}

/// One rank's part in a round. The nth box that it sends to a peer, which may be itself, is the nth that
/// the peer receives from it, and has the same size. No box that is received may overlap any other.
#[derive(Clone, Default)]
pub(crate) struct Moves {
    partners: BTreeMap<usize, Partner>,
}

impl Moves {
    /// An empty box is left out.
    pub fn send(&mut self, peer: usize, place: Strided, size: [usize; 3]) {
        if !size.contains(&0) {
            let partner = self.partners.entry(peer).or_default();
            partner.sends.push(BufferBox { place, size });
        }
    }

    /// An empty box is left out.
    pub fn receive(&mut self, peer: usize, place: Strided, size: [usize; 3]) {
        if !size.contains(&0) {
            let partner = self.partners.entry(peer).or_default();
            partner.receives.push(BufferBox { place, size });
        }
    }

    fn load(&self, peer: usize, element_bytes: usize) -> LinkLoad {
        let bytes = |parts: &[BufferBox]| {
            parts.iter().map(BufferBox::volume).sum::<usize>() * element_bytes
        };
        self.partners
            .get(&peer)
            .map_or_else(LinkLoad::default, |partner| LinkLoad {
                send: bytes(&partner.sends),
                receive: bytes(&partner.receives),
            })
    }

    /// The copies before and after the transfer. They number the packets of `peers` first, and then the
    /// caller's buffers.
    fn copies(&self, rank: usize, peers: &[usize]) -> [Vec<BoxCopy>; 2] {
        let placed = |part: &BufferBox| Strided {
            buffer: peers.len() + part.place.buffer,
            ..part.place
        };
        let (mut pack, mut unpack) = (Vec::new(), Vec::new());
        if let Some(Partner { sends, receives }) = self.partners.get(&rank) {
            let sizes = |parts: &[BufferBox]| Vec::from_iter(parts.iter().map(|part| part.size));
            assert_eq!(sizes(sends), sizes(receives), "boxes arrive as they left");
            let pairs = sends.iter().zip(receives);
            pack.extend(pairs.map(|(from, to)| from.copy(placed(from), placed(to))));
        }
        for (link, peer) in peers.iter().enumerate() {
            let Some(Partner { sends, receives }) = self.partners.get(peer) else {
                continue;
            };
            pack.extend(packed(link, sends).map(|(part, to)| part.copy(placed(part), to)));
            unpack.extend(packed(link, receives).map(|(part, from)| part.copy(from, placed(part))));
        }
        [pack, unpack]
    }
}

impl BufferBox {
    fn volume(&self) -> usize {
        self.size.iter().product()
    }

    fn copy(&self, from: Strided, to: Strided) -> BoxCopy {
        let size = self.size;
        BoxCopy { from, to, size }
    }
}

/// Each box with its place in a packet.
fn packed(packet: usize, parts: &[BufferBox]) -> impl Iterator<Item = (&BufferBox, Strided)> {
    parts.iter().scan(0, move |end, part| {
        let start = std::mem::replace(end, *end + part.volume());
        Some((part, Strided::packed(packet, start, part.size)))
    })
}

struct PreparedMoves {
    pack: Option<CopyList>,
    unpack: Option<CopyList>,
    /// By link.
    loads: Vec<LinkLoad>,
}

/// Sets of [`Moves`] that share their links and the memory of their packets.
pub(crate) struct Shuffle {
    links: Links,
    sets: Vec<PreparedMoves>,
}

impl Shuffle {
    /// Connects each rank to its partners in any of the sets. Elements have 4 or 8 bytes. Collective.
    pub fn new(
        cluster: &Cluster,
        backend: &mut dyn Backend,
        sets: &[Moves],
        element_bytes: usize,
    ) -> Result<Self> {
        let rank = cluster.comm.rank();
        let mut greatest = BTreeMap::<usize, LinkLoad>::new();
        for moves in sets {
            for &peer in moves.partners.keys().filter(|&&peer| peer != rank) {
                let (most, load) = (
                    greatest.entry(peer).or_default(),
                    moves.load(peer, element_bytes),
                );
                most.send = most.send.max(load.send);
                most.receive = most.receive.max(load.receive);
            }
        }
        let peers = Vec::from_iter(greatest.keys().copied());
        let capacities = greatest
            .into_iter()
            .map(|(peer, most)| Capacity { peer, most });
        let links = Links::connect(cluster, backend, &Vec::from_iter(capacities))?;
        let prepare = |moves: &Moves| {
            let [pack, unpack] = moves.copies(rank, &peers).map(|copies| {
                (!copies.is_empty()).then(|| backend.prepare_copies(&copies, element_bytes))
            });
            Ok(PreparedMoves {
                pack: pack.transpose()?,
                unpack: unpack.transpose()?,
                loads: Vec::from_iter(peers.iter().map(|&peer| moves.load(peer, element_bytes))),
            })
        };
        let sets = cluster.comm.agree(sets.iter().map(prepare).collect())?;
        Ok(Shuffle { links, sets })
    }

    /// Carries out one set in the order of the main stream. It waits only for the partners in that set,
    /// and all ranks must run the sets in the same order.
    pub fn run(
        &mut self,
        backend: &mut dyn Backend,
        set: usize,
        buffers: &[&Buffer],
    ) -> Result<()> {
        let (links, set) = (&mut self.links, &self.sets[set]);
        let copy = |backend: &mut dyn Backend,
                    links: &Links,
                    list: Option<CopyList>,
                    packet: fn(&Links, usize) -> &Buffer| {
            let Some(list) = list else { return Ok(()) };
            let packets = (0..links.len()).map(|link| packet(links, link));
            let buffers = Vec::from_iter(packets.chain(buffers.iter().copied()));
            backend.run_copies(Stream::MAIN, list, &buffers)
        };
        if set.loads.iter().all(|load| load.is_empty()) {
            return copy(backend, links, set.pack, Links::outbox);
        }
        links.open(backend, Stream::MAIN, &set.loads)?;
        copy(backend, links, set.pack, Links::outbox)?;
        links.send(backend, Stream::MAIN)?;
        links.receive(backend, Stream::MAIN)?;
        copy(backend, links, set.unpack, Links::inbox)?;
        links.release(backend, Stream::MAIN)
    }

    /// Frees its lists of copies, once the device is idle.
    pub fn release(self, backend: &mut dyn Backend) {
        let lists = self.sets.iter().flat_map(|set| [set.pack, set.unpack]);
        lists
            .flatten()
            .for_each(|list| backend.release_copies(list));
    }
}
