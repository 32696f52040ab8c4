//! The bare steps of a run.

use crate::engine::Engine;
use crate::{Clock, Error, KernelReport, Model, Result, Simulation};
use alfven_ir::{Scalar, StepsId};
use std::time::Instant;

/// Takes the steps of a run, and does nothing between them.
pub struct Stepper {
    pub(super) step: StepsId,
}

impl Stepper {
    /// Takes up to `count` steps: fewer if the run `pauses` after one of them.
    pub(super) fn take(
        &self,
        engine: &mut Engine,
        count: u64,
        pauses: impl Fn(Clock) -> bool,
    ) -> Result<()> {
        engine.run(|host, running, clock| {
            for _ in 0..count {
                let length = host.run(self.step, clock.moment(clock.step()), running)?;
                clock.tick(length.unwrap_or(Scalar::from(1.0)));
                if pauses(*clock) {
                    break;
                }
            }
            Ok(())
        })
    }

    /// Takes `count` steps. It may return before the device has finished.
    pub fn advance<M: Model>(&mut self, simulation: &mut Simulation<M>, count: u64) -> Result<()> {
        let engine = simulation.engine();
        self.take(engine, count, |_| false)?;
        match engine.clock {
            clock if clock.time().is_finite() => Ok(()),
            clock => Err(Error::NotFinite(format!(
                "the time step is {}, seen at step {}",
                clock.dt(),
                clock.step()
            ))),
        }
    }

    /// How each call of a step runs on this rank, with its seconds once [`Stepper::time_calls`] has met it.
    pub fn kernel_reports<M: Model>(
        &self,
        simulation: &mut Simulation<M>,
    ) -> Result<Vec<(KernelReport, Option<f64>)>> {
        simulation.engine().kernel_reports(self.step)
    }

    /// Times each call, with the ghosts that it needs, in further steps in which the device is left to finish it.
    pub fn time_calls<M: Model>(
        &mut self,
        simulation: &mut Simulation<M>,
        steps: u64,
    ) -> Result<()> {
        let engine = simulation.engine();
        engine.synchronize(None)?;
        engine.executor.timed_since = Some(Instant::now());
        let outcome = self.take(engine, steps, |_| false);
        engine.executor.timed_since = None;
        outcome
    }

    /// The bytes per second, read and written together, of a plain copy on this rank's device.
    pub fn copy_bandwidth<M: Model>(simulation: &mut Simulation<M>) -> Result<f64> {
        simulation.engine().copy_bandwidth()
    }
}
