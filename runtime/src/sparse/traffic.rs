//! What a plan moves, and the warm-up that times and checks it.

use super::SparsePlan;
use super::stage::{self, Item, Pass};
use super::wire::Codec;
use crate::{Combine, Error, Result};
use std::fmt;
use std::time::{Duration, Instant};

/// What one pass of a [`SparsePlan`] moves, in either direction. Triples are by tier: within a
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

impl SparsePlan {
    pub(super) fn count_traffic(&mut self) -> Result<()> {
        let (rank, topology) = (self.cluster.comm.rank(), &self.cluster.topology);
        let homes = |rank: usize| [rank, topology.socket_of[rank], topology.node_of[rank]];
        for (tier, stage) in self.stages.iter().enumerate() {
            for (&peer, route) in &stage.routes {
                if homes(peer)[tier] != homes(rank)[tier] {
                    self.traffic.entries[tier] += route.sends.len() as u64;
                }
            }
        }
        self.cluster
            .all_reduce(&mut self.traffic.entries, Combine::Add)
    }

    /// Times each tier in each direction. Each item carries its own number, to show that it arrives
    /// where it belongs. `held` lists the rank's items before each stage, and after the last.
    pub(super) fn warm_up(&mut self, held: &[Vec<Item>]) -> Result<()> {
        let mut is_sound = true;
        for (tier, stage) in self.stages.iter().enumerate() {
            let (before, after) = (stage::numbers(&held[tier]), stage::numbers(&held[tier + 1]));
            let mut totals = vec![0u64; after.len()];
            for &at in stage.routes.values().flat_map(|route| &route.receives) {
                totals[at] = totals[at].wrapping_add(after[at]);
            }
            for (pass, input, expected) in [
                (Pass::Forward, &before, &totals),
                (Pass::Backward, &after, &before),
            ] {
                let began = Instant::now();
                let found = stage.run(&mut self.carrier, pass, Codec::Words, 1, input)?;
                self.traffic.warm_up[pass as usize][tier] = began.elapsed();
                is_sound &= found == *expected;
            }
        }
        self.cluster.comm.require(is_sound, || {
            Error::Communication("a sparse plan's warm-up moved the wrong values".into())
        })
    }
}
