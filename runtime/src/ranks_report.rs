//! Where each rank runs, and how fast it reaches its neighbours.

use crate::backend::{Backend, Stream};
use crate::cluster::{BackendOptions, Cluster, group, spell};
use crate::transport::{Capacity, LinkLoad, Links};
use crate::{Communicator, Decomposition, Device, Distribution, Result, SparsePlan, Traffic, Wire};
use alfven_ir::Box3;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::fmt;
use std::time::Instant;

const PACKET_BYTES: usize = 4 << 20;
const ROUNDS: usize = 6;
/// The process grid is the one that a large cube would get.
const CUBE: [i32; 3] = [1 << 20; 3];

/// The ranks of a run, and the paths between them. It prints as a table.
#[derive(Debug)]
pub struct RanksReport {
    /// How many subdomains a cubic grid has along each axis.
    process_grid: [usize; 3],
    ranks: Vec<RankReport>,
    /// Of one item to which every rank adds.
    sum: Traffic,
}

#[derive(Debug, Serialize, Deserialize)]
struct RankReport {
    host: String,
    node: usize,
    /// Counted over all nodes.
    socket: usize,
    device: String,
    /// The UUID of its GPU, if it has one.
    gpu: Option<[u8; 16]>,
    coordinate: [usize; 3],
    /// By rank.
    neighbours: Vec<NeighbourReport>,
}

#[derive(Debug, Serialize, Deserialize)]
struct NeighbourReport {
    rank: usize,
    tier: String,
    /// The best rate for one packet, while every rank sends one the same way.
    bytes_per_second: f64,
}

impl RanksReport {
    /// Opens a device on each rank, connects the neighbours as a simulation would, and times each
    /// path and a sparse sum. Collective; every rank gets the result, with its own times of the sum.
    pub fn measure(
        comm: &Communicator,
        device: Device,
        distribution: &Distribution,
    ) -> Result<Self> {
        let cluster = Cluster::join(comm, distribution)?;
        let (comm, decomposition) = (&cluster.comm, cluster.decompose(CUBE, [1; 3])?);
        let (_, mut backend) = cluster.open_backend(&BackendOptions {
            device,
            threads: Some(1),
            ..Default::default()
        })?;
        let (rank, report) = (comm.rank(), comm.agree(backend.report())?);
        let own = RankReport {
            host: cluster.topology.ranks[rank].host.clone(),
            node: cluster.topology.node_of[rank],
            socket: cluster.topology.socket_of[rank],
            device: report.name,
            gpu: report.gpu.map(|gpu| gpu.uuid),
            coordinate: decomposition.coordinate(rank),
            neighbours: time_neighbours(&cluster, &decomposition, backend.as_mut())?,
        };
        Ok(Self {
            process_grid: decomposition.process_grid(),
            ranks: comm.gather_records(&own)?,
            sum: SparsePlan::on(&cluster, &[0], |_| 0, 1, Wire::Exact)?.traffic(),
        })
    }
}

fn time_neighbours(
    cluster: &Cluster,
    decomposition: &Decomposition,
    backend: &mut dyn Backend,
) -> Result<Vec<NeighbourReport>> {
    let steps = steps_to_neighbours(decomposition);
    let peer_at = |step| decomposition.displaced(cluster.comm.rank(), step);
    let mut peers = Vec::from_iter(steps.iter().copied().map(peer_at));
    peers.sort_unstable();
    let most = LinkLoad::both_ways(PACKET_BYTES);
    let capacities = Vec::from_iter(peers.iter().map(|&peer| Capacity { peer, most }));
    let mut links = Links::connect(cluster, backend, &capacities)?;
    let packet = cluster.comm.agree(backend.allocate(PACKET_BYTES))?;
    let mut neighbours = Vec::new();
    for step in steps {
        let link_at = |step| peers.partition_point(|&peer| peer < peer_at(step));
        let (to, from) = (link_at(step), link_at(step.map(|along| -along)));
        let mut loads = vec![LinkLoad::default(); peers.len()];
        loads[to].send = PACKET_BYTES;
        loads[from].receive = PACKET_BYTES;
        let mut seconds = f64::INFINITY;
        for _ in 0..ROUNDS {
            cluster.comm.barrier()?;
            let began = Instant::now();
            links.open(backend, Stream::MAIN, &loads)?;
            backend.copy(Stream::MAIN, &packet, links.outbox(to))?;
            links.send(backend, Stream::MAIN)?;
            links.receive(backend, Stream::MAIN)?;
            links.release(backend, Stream::MAIN)?;
            backend.synchronize(None)?;
            seconds = seconds.min(began.elapsed().as_secs_f64());
        }
        neighbours.push(NeighbourReport {
            rank: peers[to],
            tier: links.tier(to).to_string(),
            bytes_per_second: PACKET_BYTES as f64 / seconds.max(1e-9),
        });
    }
    neighbours.sort_by_key(|neighbour| neighbour.rank);
    Ok(neighbours)
}

/// Displacements that are the same on every rank, each of which leads to another neighbour.
fn steps_to_neighbours(decomposition: &Decomposition) -> BTreeSet<[isize; 3]> {
    let extent = decomposition.process_grid();
    let travels = |step: &[i32; 3]| {
        *step != [0; 3] && (0..3).all(|axis| step[axis] == 0 || decomposition.is_partitioned(axis))
    };
    let wrapped = |step: [i32; 3]| {
        std::array::from_fn(|axis| (step[axis] as isize).rem_euclid(extent[axis] as isize))
    };
    let steps = Box3::new([-1; 3], [2; 3]).points();
    steps.filter(travels).map(wrapped).collect()
}

impl fmt::Display for RanksReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nodes = group(self.ranks.iter().map(|rank| rank.node)).len();
        let gpus = group(self.ranks.iter().filter_map(|rank| rank.gpu)).len();
        let (ranks, grid) = (self.ranks.len(), spell(self.process_grid));
        writeln!(
            out,
            "ranks: {ranks}, nodes: {nodes}, GPUs: {gpus}, process grid: {grid}"
        )?;
        for (number, rank) in self.ranks.iter().enumerate() {
            write!(out, "rank {number} {rank}")?;
        }
        write!(
            out,
            "\na sparse sum of one value from each rank:\n{}",
            self.sum
        )
    }
}

impl fmt::Display for RankReport {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let ([x, y, z], host, device) = (self.coordinate, &self.host, &self.device);
        let (node, socket) = (self.node, self.socket);
        write!(
            out,
            "at ({x},{y},{z}): {host}, node {node}, socket {socket}, {device}"
        )?;
        match self.gpu {
            Some(uuid) => writeln!(out, " ({:032x})", u128::from_be_bytes(uuid))?,
            None => writeln!(out)?,
        }
        for path in &self.neighbours {
            let (rank, tier, rate) = (path.rank, &path.tier, path.bytes_per_second / 1e9);
            writeln!(out, "  to rank {rank:<4} {tier:<6} {rate:8.1} GB/s")?;
        }
        Ok(())
    }
}
