//! Where the time of a step goes when halos travel.

use super::{Model, Simulation};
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
    /// Times the parts of `work`, which takes `steps` steps. Take some first, so that none is compiled
    /// or tuned meanwhile.
    ///
    /// Each part runs to its end before the next begins, and the ranks meet before each exchange. So
    /// the parts add up to more than an ordinary step takes, but the fields end up the same.
    pub fn time_parts(
        &mut self,
        steps: u64,
        work: impl FnOnce(&mut Self) -> Result<()>,
    ) -> Result<StepTimes> {
        let _call = self.engine.soundness.enter()?;
        self.synchronize()?;
        self.engine.rank.halo.phases = Some(Default::default());
        let began = Instant::now();
        let outcome = work(self).and_then(|()| self.engine.synchronize(None));
        let (elapsed, phases) = (
            began.elapsed(),
            self.engine.rank.halo.phases.take().unwrap_or_default(),
        );
        outcome?;
        let compute = elapsed.saturating_sub(phases.pack + phases.transfer + phases.wait);
        let [compute, pack, transfer, wait] =
            [compute, phases.pack, phases.transfer, phases.wait].map(|time| time.as_nanos() as u64);
        let mut sums = [compute, pack, transfer, wait, phases.bytes_sent];
        self.engine
            .rank
            .cluster
            .all_reduce(&mut sums, Combine::Add)?;
        let [times @ .., bytes_sent] =
            sums.map(|sum| sum / self.communicator().size() as u64 / steps.max(1));
        let [compute, pack, transfer, wait] = times.map(Duration::from_nanos);
        Ok(StepTimes {
            compute,
            pack,
            transfer,
            wait,
            bytes_sent,
        })
    }

    /// Switches one half of the work off, to time the other alone; `None` switches it on again.
    /// Steps that are taken meanwhile leave the fields meaningless.
    pub fn restrict_to(&mut self, activity: Option<Activity>) {
        self.engine.executor.only = activity;
    }
}
