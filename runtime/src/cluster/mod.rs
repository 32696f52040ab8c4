//! Where the ranks of a simulation run, and which part of the grid each has.
//!
//! [`topology`] finds the ranks that share a node or a socket. [`arrangement`] places the ranks in a process grid,
//! [`decomposition`] cuts the grid to match, and [`devices`] opens each rank's back end.

mod arrangement;
mod decomposition;
mod devices;
mod options;
mod topology;
mod whole_grid;

pub(crate) use arrangement::spell;
pub use decomposition::Decomposition;
pub(crate) use devices::BackendOptions;
pub use options::{Distribution, Pose, ProcessGrid, Tier, Transport};
pub(crate) use topology::{Topology, group};

use crate::{Combine, Communicator, Result};
use alfven_ir::{Reduction, Type, accumulator};
use std::sync::Arc;
use topology::Whereabouts;

/// The ranks of one simulation, and where they run.
#[derive(Clone)]
pub(crate) struct Cluster {
    /// A duplicate of the caller's communicator, so that our messages never meet the caller's.
    pub comm: Communicator,
    pub choices: Distribution,
    pub topology: Arc<Topology>,
    /// The groups through which a reduction climbs. The first is this rank's socket. The lowest rank of a socket is
    /// also in a group with the other such ranks of its node, and the lowest of a node in a group across the nodes.
    ladder: Vec<Communicator>,
}

impl Cluster {
    /// Collective.
    pub fn join(comm: &Communicator, choices: &Distribution) -> Result<Self> {
        let comm = comm.duplicate()?;
        comm.require_equal("the distribution", &format!("{choices:?}"))?;
        let (posed_node, socket) = match &choices.pose {
            Some(pose) => pose.place(comm.rank(), comm.size())?,
            None => (0, topology::socket().unwrap_or(0)),
        };
        let own = Whereabouts {
            host: sysinfo::System::host_name().unwrap_or_else(|| "localhost".into()),
            machine: comm.first_on_node()?,
            posed_node,
            socket,
        };
        let topology = Topology::new(comm.gather_records(&own)?, &choices.node_order)?;
        Self::new(comm, choices, topology)
    }

    fn new(comm: Communicator, choices: &Distribution, topology: Topology) -> Result<Self> {
        Ok(Self {
            ladder: ladder(&comm, &topology)?,
            comm,
            choices: choices.clone(),
            topology: Arc::new(topology),
        })
    }

    /// Spreads the interior points of `grid` over the ranks. Collective.
    pub fn decompose(&self, grid: [i32; 3], ghosts: [i32; 3]) -> Result<Decomposition> {
        self.comm.require_equal(
            "the grid and its ghosts",
            &format!("{grid:?} and {ghosts:?}"),
        )?;
        let mut decomposition = Decomposition::new(grid, ghosts, self.comm.size(), &self.choices)?;
        if !self.choices.keeps_order {
            decomposition.arrangement = decomposition
                .arrangement
                .in_node_blocks(&self.topology.nodes);
        }
        Ok(decomposition)
    }

    /// The ranks that pass the same `colour`, in the same order and the same places. Collective.
    pub fn split(&self, colour: usize) -> Result<Self> {
        let comm = self.comm.split(colour, self.comm.rank())?;
        let members = comm.all_gather_values(self.comm.rank())?;
        let places = members
            .iter()
            .map(|&rank| self.topology.ranks[rank].clone());
        Self::new(comm, &self.choices, Topology::new(places.collect(), &[])?)
    }

    /// How many ranks share this machine's cores.
    pub fn ranks_on_machine(&self) -> usize {
        self.topology.machine_mates(self.comm.rank()).count()
    }

    /// Replaces a list of accumulators by those of all ranks together. Outputs, profiles, statistics and spectra,
    /// whose totals every rank needs, all end here. Collective.
    pub fn merge(&self, kind: Reduction, ty: Type, words: &mut [u64]) -> Result<()> {
        let width = accumulator::words(kind, ty);
        if width > 1 {
            words.chunks_mut(width).for_each(accumulator::normalise);
        }
        self.all_reduce(words, kind.into())
    }

    /// Combines words within each socket, then within each node, and then between nodes, so that only one copy leaves
    /// each socket and node. Every rank gets the result. Collective.
    pub fn all_reduce(&self, words: &mut [u64], combine: Combine) -> Result<()> {
        self.ladder
            .iter()
            .try_for_each(|rung| rung.all_reduce(words, combine))?;
        let mut downward = self.ladder.iter().rev().filter(|rung| rung.size() > 1);
        downward.try_for_each(|rung| rung.broadcast_in_place(0, bytemuck::cast_slice_mut(words)))
    }
}

/// The groups of [`Cluster::ladder`]. Ranks that have stopped climbing share colour 0, and drop it.
fn ladder(comm: &Communicator, topology: &Topology) -> Result<Vec<Communicator>> {
    if topology.sockets.len() == 1 {
        return Ok(vec![comm.clone()]);
    }
    let (rank, mut rungs) = (comm.rank(), Vec::new());
    let mut climbing = true;
    for group in [topology.socket_of[rank], topology.node_of[rank], 0] {
        let rung = comm.split(if climbing { 1 + group } else { 0 }, rank)?;
        if climbing {
            climbing = rung.rank() == 0;
            rungs.push(rung);
        }
    }
    Ok(rungs)
}
