//! Keeps a profile consistent between ranks. Each rank stores only the entries of its own subdomain, with their ghosts.
//!
//! After a reduction, the ranks that store the same entries merge their accumulators. After that, or after a kernel has
//! written the profile, each rank sends the entries that it owns to the neighbours that store them as ghosts.

use crate::Result;
use crate::cluster::Cluster;
use crate::comm::{Flow, Message, tags};
use crate::halo::neighbours;
use crate::rank::Rank;
use alfven_ir::{Box3, ReductionUse, accumulator};
use alfven_step::Grid;

pub(super) struct Merge {
    axes: Vec<u8>,
    /// The ranks at the same coordinates along the profile's axes.
    group: Cluster,
    /// The receives, then the sends.
    packets: Vec<SeamPacket>,
    /// Empty between merges.
    in_flight: Vec<Message>,
}

struct SeamPacket {
    flow: Flow,
    peer: usize,
    entries: Vec<usize>,
    bytes: Vec<u8>,
}

impl Merge {
    fn new(
        Rank {
            cluster,
            grid,
            decomposition,
            ..
        }: &Rank,
        axes: &[u8],
    ) -> Result<Self> {
        let rank = cluster.comm.rank();
        let is_along = |axis: usize| axes.contains(&(axis as u8));
        let own = decomposition.coordinate(rank);
        let to_first = std::array::from_fn(|axis| {
            if is_along(axis) {
                0
            } else {
                -(own[axis] as isize)
            }
        });
        let is_in_line = |&peer: &usize| {
            peer != rank
                && (0..3)
                    .all(|axis| is_along(axis) || decomposition.coordinate(peer)[axis] == own[axis])
        };
        let peers: Vec<usize> = neighbours(decomposition, rank)
            .into_iter()
            .filter(is_in_line)
            .collect();
        let mut packets = Vec::new();
        for (flow, &peer) in [Flow::Receive, Flow::Send]
            .into_iter()
            .flat_map(|flow| peers.iter().map(move |peer| (flow, peer)))
        {
            let (owner, reader) = if flow == Flow::Send {
                (rank, peer)
            } else {
                (peer, rank)
            };
            let interior = decomposition.subdomain(reader);
            let stored = Box3::new(
                interior.start,
                std::array::from_fn(|axis| interior.end[axis] + 2 * grid.ghosts()[axis]),
            );
            let entries = entries(
                grid,
                axes,
                grid.to_local(
                    grid.owned_with(decomposition.subdomain(owner))
                        .intersect(&stored),
                ),
            );
            packets.extend((!entries.is_empty()).then(|| SeamPacket {
                flow,
                peer,
                entries,
                bytes: Vec::new(),
            }));
        }
        let group = cluster.split(decomposition.displaced(rank, to_first))?;
        Ok(Self {
            axes: axes.to_vec(),
            group,
            in_flight: Vec::with_capacity(packets.len()),
            packets,
        })
    }

    /// Merges the ranks' accumulators, of which there is one for each local entry.
    pub fn reduce(
        &mut self,
        cluster: &Cluster,
        of: &ReductionUse,
        words: &mut [u64],
    ) -> Result<()> {
        self.group.merge(of.kind, of.ty, words)?;
        let width = accumulator::words(of.kind, of.ty);
        self.fill_seams(cluster, bytemuck::cast_slice_mut(words), 8 * width)
    }

    /// Replaces this rank's ghost entries by those of the neighbours that own them.
    pub fn fill_seams(
        &mut self,
        cluster: &Cluster,
        all: &mut [u8],
        entry_bytes: usize,
    ) -> Result<()> {
        let place = |entry: usize| entry * entry_bytes..(entry + 1) * entry_bytes;
        for packet in &mut self.packets {
            let mut bytes = std::mem::take(&mut packet.bytes);
            bytes.clear();
            packet
                .entries
                .iter()
                .for_each(|&entry| bytes.extend_from_slice(&all[place(entry)]));
            self.in_flight.push(cluster.comm.start(
                packet.flow,
                packet.peer,
                tags::PROFILE,
                bytes,
            )?);
        }
        for (packet, message) in self.packets.iter_mut().zip(self.in_flight.drain(..)) {
            packet.bytes = message.wait()?;
            for (&entry, bytes) in packet.entries.iter().zip(packet.bytes.chunks(entry_bytes)) {
                all[place(entry)].copy_from_slice(bytes);
            }
        }
        Ok(())
    }
}

/// The local entries of a profile along `axes` that stand in a local box.
fn entries(grid: &Grid, axes: &[u8], mut part: Box3) -> Vec<usize> {
    for axis in (0..3).filter(|&axis| !axes.contains(&(axis as u8))) {
        (part.start[axis], part.end[axis]) = (0, 1);
    }
    let slowest_first = || axes.iter().rev().map(|&axis| usize::from(axis));
    let padded = grid.layout.padded();
    let entry = |vertex: [i32; 3]| {
        slowest_first().fold(0, |entry, axis| {
            entry * padded[axis] as usize + vertex[axis] as usize
        })
    };
    part.points().map(entry).collect()
}

/// The one of `merges` for a profile along `axes`, which is added if there is none.
pub(super) fn along<'a>(
    merges: &'a mut Vec<Merge>,
    rank: &Rank,
    axes: &[u8],
) -> Result<&'a mut Merge> {
    let known = merges.iter().position(|merge| merge.axes == axes);
    let index = known.unwrap_or(merges.len());
    if known.is_none() {
        merges.push(Merge::new(rank, axes)?);
    }
    Ok(&mut merges[index])
}
