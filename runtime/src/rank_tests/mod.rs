//! Tests that need several ranks.
//!
//! Under `cargo test` the ranks are threads. When `mpirun -n 8` starts the same binary with
//! `--test-threads=1 --skip in_one_process`, they are processes.

mod cases;
mod communicator;
mod fourier;
mod halos;
mod in_one_process;
mod mock_gpu;
mod models;
mod probes;
mod reductions;
mod shuffles;
mod simulations;
mod sparse;
mod steady_state;
mod streams;
mod tiers;
#[cfg(feature = "mpi")]
mod whole_jobs;

use crate::{Communicator, Distribution, Result, Tier, Transport, run_ranks};

/// Runs a test on so many ranks.
fn on_ranks(ranks: usize, test: impl Fn(Communicator) -> Result<()> + Sync) {
    let world = Communicator::world().unwrap();
    if world.size() == 1 {
        run_ranks(ranks, test).unwrap();
        return;
    }
    assert!(ranks <= world.size(), "this test needs {ranks} processes");
    let takes_part = world.rank() < ranks;
    let group = world.split(takes_part.into(), world.rank()).unwrap();
    if takes_part {
        test(group).unwrap();
    }
    // A message, unlike a barrier, lets the idle ranks sleep.
    for idle in ranks..world.size() {
        match world.rank() {
            0 => drop(world.send(idle, 0, vec![0]).unwrap().wait()),
            rank if rank == idle => drop(world.receive(0, 0, 1).unwrap().wait()),
            _ => {}
        }
    }
}

/// Every way to choose tiers: the nearest, each that both threads and processes can be forced to,
/// and the mixture of a machine that poses as two nodes of two sockets.
fn every_transport() -> Vec<Distribution> {
    let forced = [Tier::Ipc, Tier::Direct, Tier::Staged].map(forcing);
    [Distribution::default(), posing("2x2")]
        .into_iter()
        .chain(forced)
        .collect()
}

fn forcing(tier: Tier) -> Distribution {
    Distribution {
        transport: Transport::only(tier),
        ..Default::default()
    }
}

fn posing(pose: &str) -> Distribution {
    Distribution {
        pose: Some(pose.parse().unwrap()),
        ..Default::default()
    }
}

/// A process grid of at most 8 ranks that leaves none empty.
fn random_extent(random: &mut fastrand::Rng, grid: [usize; 3]) -> [usize; 3] {
    loop {
        let extent = grid.map(|points| random.usize(1..=points));
        if extent.iter().product::<usize>() <= 8 {
            return extent;
        }
    }
}

#[track_caller]
fn assert_refused<T>(outcome: Result<T>, words: &[&str]) {
    let message = outcome.err().expect("it should be refused").to_string();
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}
