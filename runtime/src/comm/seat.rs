//! A rank's *seat* is its share of its machine: its number there, which chooses its GPU, and how many cores it may use.
//!
//! Seats are given out once, among all ranks of the job, and a group that is split off keeps them. Otherwise each
//! simulation of the job would start at GPU 0 and take all cores.

use super::Communicator;
use super::launcher::Launcher;
use crate::Result;
use std::collections::HashMap;

/// Where a rank sits among those of its machine.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Seat {
    /// Counts the ranks of the machine from 0.
    pub number: usize,
    /// Its share of the cores, or none if it has the machine to itself.
    pub threads: Option<usize>,
}

impl Seat {
    /// The seat of a process that cannot ask the others, such as one of many independent runs.
    pub(super) fn of_lone_process() -> Self {
        let launch = Launcher::of_process().ok();
        Seat {
            number: launch.and_then(|launch| launch.local_rank).unwrap_or(0),
            threads: None,
        }
    }

    /// The seat of one of the `ranks` threads that this rank starts.
    pub(super) fn divided(self, rank: usize, ranks: usize) -> Self {
        Seat {
            number: self.number * ranks + rank,
            threads: Some((self.threads.unwrap_or_else(usable_cores) / ranks).max(1)),
        }
    }
}

impl Communicator {
    /// Seats ranks that are processes. Collective.
    #[cfg_attr(not(feature = "mpi"), allow(dead_code))]
    pub(super) fn seated(self) -> Result<Self> {
        let machine = self.split(self.first_on_node()?, self.rank())?;
        let own = allowed_cores();
        let all = machine.gather_records(&own)?;
        // A quota on processor time can allow less than the cores would give.
        let allowed = usable_cores() as f64 / own.len() as f64;
        let threads = (share_of_cores(&own, &all) * allowed + 1e-9) as usize;
        let seat = Seat {
            number: machine.rank(),
            threads: (machine.size() > 1).then_some(threads.max(1)),
        };
        Ok(Self { seat, ..self })
    }
}

/// Each core counts equally for all ranks that may run on it.
fn share_of_cores(own: &[usize], all: &[Vec<usize>]) -> f64 {
    let mut users = HashMap::new();
    for core in all.iter().flatten() {
        *users.entry(core).or_insert(0.0) += 1.0;
    }
    own.iter().map(|core| 1.0 / users[core]).sum()
}

fn usable_cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// The cores on which this process may run, which a batch system or a launcher has chosen.
pub(crate) fn allowed_cores() -> Vec<usize> {
    #[cfg(target_os = "linux")]
    if let Ok(set) = rustix::thread::sched_getaffinity(None) {
        let cores = 0..rustix::thread::CpuSet::MAX_CPU;
        return cores.filter(|&core| set.is_set(core)).collect();
    }
    (0..usable_cores()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranks_share_only_the_cores_that_they_may_use() {
        let shares = |sets: &[std::ops::Range<usize>]| {
            let all = Vec::from_iter(sets.iter().cloned().map(Vec::from_iter));
            Vec::from_iter(all.iter().map(|own| share_of_cores(own, &all)))
        };
        // A job with 8 cores of a large node, unbound; bound to cores; and bound to two sockets.
        assert_eq!(shares(&[64..72, 64..72, 64..72, 64..72]), [2.0; 4]);
        assert_eq!(shares(&[0..4, 4..8]), [4.0; 2]);
        assert_eq!(shares(&[0..8, 8..16, 0..8]), [4.0, 8.0, 4.0]);
    }
}
