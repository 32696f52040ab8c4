//! Where the time of a step goes when halos travel.

use super::{Model, Simulation, Steps};
use crate::engine::{Engine, SequenceId};
use crate::{Activity, Combine, Result};
use std::time::{Duration, Instant};

/// The parts of one step, as means over the steps and the ranks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct StepTimes {
    /// Kernels, boundary conditions and reductions.
    pub compute: Duration,
    /// Packing and unpacking halos. On the local and IPC tiers the packing is also the transfer.
    pub pack: Duration,
    /// From the end of packing until all packets have arrived.
    pub transfer: Duration,
    /// Waiting for slower ranks to reach an exchange.
    pub wait: Duration,
    /// The bytes that a rank sends.
    pub bytes_sent: u64,
}

impl<M: Model> Simulation<M> {
    /// Advances by `count` steps, and times their parts.
    ///
    /// Each part runs to its end before the next begins, and the ranks meet before each exchange. So
    /// the parts add up to more than an ordinary step takes, but the fields end up the same.
    pub fn time_parts(&mut self, steps: Steps<M>, count: u64) -> Result<StepTimes> {
        let steps = steps.id(&self.engine.model)?.into();
        self.engine.time_parts(&[steps], count)
    }

    /// Switches one half of the work off, to time the other alone; `None` switches it on again.
    /// Steps that are taken meanwhile leave the fields meaningless.
    pub fn restrict_to(&mut self, activity: Option<Activity>) {
        self.engine.halo.only = activity;
    }
}

impl Engine {
    pub(crate) fn time_parts(&mut self, sequences: &[SequenceId], count: u64) -> Result<StepTimes> {
        self.prepare(sequences)?;
        self.synchronize(None)?;
        self.comm().barrier()?;
        self.halo.phases = Some(Default::default());
        let began = Instant::now();
        let outcome = self
            .advance(sequences, count)
            .and_then(|()| self.synchronize(None));
        let (elapsed, phases) = (began.elapsed(), self.halo.phases.take().unwrap_or_default());
        outcome?;
        let compute = elapsed.saturating_sub(phases.pack + phases.transfer + phases.wait);
        let [compute, pack, transfer, wait] =
            [compute, phases.pack, phases.transfer, phases.wait].map(|time| time.as_nanos() as u64);
        let mut sums = [compute, pack, transfer, wait, phases.bytes_sent];
        self.cluster.all_reduce(&mut sums, Combine::Add)?;
        let [times @ .., bytes_sent] =
            sums.map(|sum| sum / self.comm().size() as u64 / count.max(1));
        let [compute, pack, transfer, wait] = times.map(Duration::from_nanos);
        Ok(StepTimes {
            compute,
            pack,
            transfer,
            wait,
            bytes_sent,
        })
    }
}
