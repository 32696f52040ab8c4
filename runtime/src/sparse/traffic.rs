//! Counts the items that a sparse sum moves. A trial pass, the *warm-up*, times each stage and checks its routes.

use super::carrier::{Cargo, Carrier, PassDirection};
use super::routines::{SparseRoutine, Workshop};
use super::stage::{OwnedItem, SumStage};
use super::wire::Codec;
use crate::backend::Stream;
use crate::cluster::Cluster;
use crate::{Combine, Error, Result};
use std::collections::BTreeMap;
use std::fmt;
use std::time::{Duration, Instant};

/// What one pass of a [`SparsePlan`](super::SparsePlan) moves, in either direction. Triples are by tier: within a
/// socket, within a node, and between nodes. It prints as a table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// The items, over all ranks, that go to another rank, to another socket and to another node.
    pub entries: [u64; 3],
    /// How long each tier took on this rank in the warm-up: forward, then backward.
    pub warm_up: [[Duration; 3]; 2],
}

impl fmt::Display for Traffic {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{:14} {:>10} {:>12} {:>12}",
            "", "entries", "forward", "backward"
        )?;
        let names = ["within sockets", "within nodes", "between nodes"];
        for (tier, name) in names.into_iter().enumerate() {
            let [forward, backward] = self.warm_up.map(|times| 1e6 * times[tier].as_secs_f64());
            let entries = self.entries[tier];
            write!(
                out,
                "\n{name:14} {entries:10} {forward:9.1} us {backward:9.1} us"
            )?;
        }
        Ok(())
    }
}

impl Traffic {
    /// Counts the entries, and times each tier in each direction. Collective.
    pub(super) fn measure(
        cluster: &Cluster,
        shop: &mut Workshop,
        carrier: &mut Carrier,
        stages: &[SumStage],
        slots: &BTreeMap<OwnedItem, usize>,
    ) -> Result<Self> {
        let (rank, topology) = (cluster.comm.rank(), &cluster.topology);
        let homes = |rank: usize| [rank, topology.socket_of[rank], topology.node_of[rank]];
        let (mut traffic, mut is_sound) = (Self::default(), true);
        let table = &cluster.comm.agree(shop.allocate(slots.len()))?;
        for (tier, stage) in stages.iter().enumerate() {
            // Each item carries its own number, to show that it arrives where it belongs.
            let (mut numbers, mut totals) = (vec![0; slots.len()], vec![0u64; slots.len()]);
            let mut at_adders = numbers.clone();
            let mut at_senders = numbers.clone();
            for (&peer, route) in stage {
                if homes(peer)[tier] != homes(rank)[tier] {
                    traffic.entries[tier] += route.sends.len() as u64;
                }
                for item @ &[_, number] in &route.sends {
                    (at_senders[slots[item]], numbers[slots[item]]) = (number, number);
                }
                for item @ &[_, number] in &route.receives {
                    let slot = slots[item];
                    (at_adders[slot], numbers[slot]) = (number, number);
                    totals[slot] = totals[slot].wrapping_add(number);
                }
            }
            let (codec, columns, scale) = (Codec::Words, 1, 1.0);
            if !stage.is_empty() {
                shop.compile(SparseRoutine::Pack(codec))?;
                shop.compile(SparseRoutine::Unpack(codec))?;
            }
            let cargo = Cargo {
                table,
                columns,
                codec,
                scale,
            };
            for (pass, input, expected) in [
                (PassDirection::Forward, at_senders, totals),
                (PassDirection::Backward, at_adders, numbers),
            ] {
                shop.fill(table, &input)?;
                let began = Instant::now();
                carrier.run(shop, tier, pass, cargo)?;
                shop.backend.synchronize(Some(Stream::MAIN))?;
                traffic.warm_up[pass as usize][tier] = began.elapsed();
                is_sound &= shop.fetch::<u64>(table)? == expected;
            }
        }
        cluster.all_reduce(&mut traffic.entries, Combine::Add)?;
        cluster.comm.require(is_sound, || {
            Error::Communication("a sparse plan's warm-up moved the wrong values".into())
        })?;
        Ok(traffic)
    }
}
