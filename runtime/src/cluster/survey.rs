//! Where each rank runs, and how fast it reaches its neighbours.

use super::arrangement::spell;
use super::{Cluster, topology};
use crate::backend::{self, Backend, Request, Stream};
use crate::transport::{Capacity, Links, Load};
use crate::{Communicator, Decomposition, Device, Distribution, Result, Tier};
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
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Survey {
    /// How many subdomains a cubic grid has along each axis.
    pub process_grid: [usize; 3],
    /// By rank.
    pub ranks: Vec<RankReport>,
}

/// One rank of a [`Survey`].
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RankReport {
    /// The name of its machine.
    pub host: String,
    /// The number of its node.
    pub node: usize,
    /// The number of its socket, counted over all nodes.
    pub socket: usize,
    /// The name of its device.
    pub device: String,
    /// The UUID of its GPU, if it has one.
    pub gpu: Option<[u8; 16]>,
    /// Where it lies in the process grid.
    pub coordinate: [usize; 3],
    /// By rank.
    pub neighbours: Vec<NeighbourReport>,
}

/// The path from a rank to one neighbour.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct NeighbourReport {
    /// The neighbour.
    pub rank: usize,
    /// What carries its packets.
    pub tier: Tier,
    /// The best rate for packets of 4 MiB, while every rank sends one the same way.
    pub bytes_per_second: f64,
}

impl Survey {
    /// Opens a device on each rank, connects the neighbours as a simulation would, and times each
    /// path. Collective; every rank gets the whole result.
    pub fn measure(
        comm: &Communicator,
        device: Device,
        distribution: &Distribution,
    ) -> Result<Self> {
        let cluster = Cluster::join(comm, distribution)?;
        let (comm, decomposition) = (&cluster.comm, cluster.decompose(CUBE, [1; 3])?);
        let request = Request {
            threads: Some(1),
            schedule: None,
            embedded: &Default::default(),
            choose_gpu: &|visible| cluster.choose_device(visible),
        };
        let (_, mut backend) = comm.agree(backend::open(device, &request))?;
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
        })
    }
}

fn time_neighbours(
    cluster: &Cluster,
    decomposition: &Decomposition,
    backend: &mut dyn Backend,
) -> Result<Vec<NeighbourReport>> {
    // The same on every rank, and each leads to another neighbour.
    let (rank, extent) = (cluster.comm.rank(), decomposition.process_grid());
    let steps: BTreeSet<[isize; 3]> = Box3::new([-1; 3], [2; 3])
        .points()
        .filter(|step| {
            *step != [0; 3]
                && (0..3).all(|axis| step[axis] == 0 || decomposition.is_partitioned(axis))
        })
        .map(|step| {
            std::array::from_fn(|axis| (step[axis] as isize).rem_euclid(extent[axis] as isize))
        })
        .collect();
    let mut peers: Vec<usize> = steps
        .iter()
        .map(|&step| decomposition.displaced(rank, step))
        .collect();
    peers.sort_unstable();
    let capacity = |&peer| Capacity {
        peer,
        most: Load::both_ways(PACKET_BYTES),
    };
    let mut links = Links::connect(
        cluster,
        backend,
        &peers.iter().map(capacity).collect::<Vec<_>>(),
    )?;
    let packet = cluster.comm.agree(backend.allocate(PACKET_BYTES))?;
    let mut neighbours = Vec::new();
    for step in steps {
        let link_at =
            |step| peers.partition_point(|&peer| peer < decomposition.displaced(rank, step));
        let (to, from) = (link_at(step), link_at(step.map(|along| -along)));
        let mut loads = vec![Load::default(); peers.len()];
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
        let bytes_per_second = PACKET_BYTES as f64 / seconds.max(1e-9);
        neighbours.push(NeighbourReport {
            rank: peers[to],
            tier: links.tier(to),
            bytes_per_second,
        });
    }
    neighbours.sort_by_key(|neighbour| neighbour.rank);
    Ok(neighbours)
}

impl fmt::Display for Survey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let nodes = topology::group(self.ranks.iter().map(|rank| rank.node)).len();
        let gpus = topology::group(self.ranks.iter().filter_map(|rank| rank.gpu)).len();
        let (ranks, grid) = (self.ranks.len(), spell(self.process_grid));
        writeln!(
            out,
            "ranks: {ranks}, nodes: {nodes}, GPUs: {gpus}, process grid: {grid}"
        )?;
        for (number, rank) in self.ranks.iter().enumerate() {
            let RankReport {
                host,
                node,
                socket,
                device,
                coordinate: [x, y, z],
                ..
            } = rank;
            write!(
                out,
                "rank {number} at ({x},{y},{z}): {host}, node {node}, socket {socket}, {device}"
            )?;
            match rank.gpu {
                Some(uuid) => writeln!(out, " ({:032x})", u128::from_be_bytes(uuid))?,
                None => writeln!(out)?,
            }
            for NeighbourReport {
                rank,
                tier,
                bytes_per_second,
            } in &rank.neighbours
            {
                writeln!(
                    out,
                    "  to rank {rank:<4} {tier:<6} {:8.1} GB/s",
                    bytes_per_second / 1e9
                )?;
            }
        }
        Ok(())
    }
}
