//! The steps of `run` and `advance`, taken in batches so that a monitor can follow and stop them.

use super::{Model, Simulation};
use crate::pacing::{Meter, Patience};
use crate::{Combine, Error, Result};
use alfven_ir::StepsId;
use std::time::Instant;

impl<M: Model> Simulation<M> {
    /// Runs a `ComputeSteps` `count` times. It may return before the device has finished. Collective.
    pub(crate) fn take_steps(
        &mut self,
        steps: StepsId,
        count: u64,
        moves_clock: bool,
    ) -> Result<()> {
        let (engine, strides) = (&mut *self.engine, &mut self.strides);
        if !engine.is_monitored {
            return engine.advance(steps, 0..count, moves_clock);
        }
        Patience::new(None, None, engine.comm().sink()).guard(
            engine,
            |engine| engine,
            |engine, patience| {
                let (mut taken, mut meter) = (0, None);
                loop {
                    let mut stride = strides.get(&steps).copied().unwrap_or_default();
                    let (batch, began) = (stride.0.min(count - taken), Instant::now());
                    engine.advance(steps, taken..taken + batch, moves_clock)?;
                    taken += batch;
                    if taken == count {
                        return Ok(());
                    }
                    // Otherwise a GPU's queue could hold minutes of work by the time of a request to stop.
                    engine.synchronize(None)?;
                    let wants_stop = engine.comm().sink().wants_stop();
                    let mut news = [began.elapsed().as_nanos() as u64, wants_stop.into()];
                    engine.comm().all_reduce(&mut news, Combine::Max)?;
                    if news[1] != 0 {
                        return Err(Error::Interrupted(format!(
                            "stopped on request after {taken} of {count} steps"
                        )));
                    }
                    stride.adjust(batch, news[0]);
                    strides.insert(steps, stride);
                    patience.note_step(began.elapsed().div_f64(batch as f64));
                    meter
                        .get_or_insert_with(|| Meter::new(engine.comm(), false))
                        .update(engine.clock, taken as f64 / count as f64);
                }
            },
        )
    }
}
