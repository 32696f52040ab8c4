//! The first state of a run, and its bare steps.

use super::plan::{self, Plan};
use super::{Clock, Run, load, progress};
use crate::engine::Engine;
use crate::{Error, KernelReport, Model, Result, Simulation};

impl Run {
    /// Restarts, or else loads and runs `init`. If `has_own_step`, the caller takes the steps.
    pub(super) fn start(&self, engine: &mut Engine, has_own_step: bool) -> Result<Stepper> {
        if let Some(snapshot) = &self.restart {
            snapshot.restore_parameters(engine)?;
        }
        let plan = Plan::new(self, engine, has_own_step)?;
        let has_time = has_own_step || plan.time_step.is_some();
        if self.until.is_some_and(|time| time.is_nan() || !has_time) {
            return Err(Error::Invalid(
            "a limit on the time needs a number, and a time step: name the parameter or output \
                 that holds it (--dt NAME)".to_owned(),
        ));
        }
        let mut clock = Clock::default();
        if let Some(snapshot) = &self.restart {
            snapshot.restore_data(engine)?;
            clock = snapshot.clock();
        }
        for (name, file) in &self.loads {
            load::load(engine, name, file)?;
        }
        plan.prepare(engine, self.restart.is_none())?;
        if self.restart.is_none() {
            plan::perform(&plan.init, engine, clock)?;
            for (name, file) in &self.loads {
                if load::is_replaced_by(&engine.model, name, &plan.init) {
                    load::load(engine, name, file)?;
                }
            }
        }
        if self.progress && engine.comm().rank() == 0 {
            let lacks_init = self.init.is_none() && plan.init.is_empty() && !has_own_step;
            self.show_notes(engine, lacks_init);
        }
        Ok(Stepper { plan, clock })
    }

    /// Tells what the user may not expect of the first state.
    fn show_notes(&self, engine: &Engine, lacks_init: bool) {
        let note = match &self.restart {
            Some(snapshot) if !snapshot.is_of_model(engine) => {
                "the model has changed since the snapshot was taken"
            }
            None if lacks_init && self.loads.is_empty() => {
                "the model has no `init`, so its fields start as zeros; see --init and --load"
            }
            _ => return,
        };
        progress::show(&format!("note: {note}\n"));
    }
}

/// Takes the steps of a run, and does nothing between them.
pub struct Stepper {
    pub(super) plan: Plan,
    pub(super) clock: Clock,
}

impl Stepper {
    /// Takes `count` steps. It may return before the device has finished.
    pub fn advance<M: Model>(&mut self, simulation: &mut Simulation<M>, count: u64) -> Result<()> {
        self.plan
            .advance(simulation.engine(), &mut self.clock, count, None)?;
        match self.clock.dt() {
            dt if dt.is_finite() => Ok(()),
            dt => Err(Error::NotFinite(format!(
                "the time step is {dt}, seen at step {}",
                self.clock.step()
            ))),
        }
    }

    /// How each call of a step runs on this rank.
    pub fn kernel_reports<M: Model>(&self, simulation: &mut Simulation<M>) -> Vec<KernelReport> {
        self.plan.kernel_reports(simulation.engine())
    }

    /// The seconds that each call of a step takes, as the mean of `steps` further steps in which the device
    /// is left to finish each call.
    pub fn time_calls<M: Model>(
        &mut self,
        simulation: &mut Simulation<M>,
        steps: u64,
    ) -> Result<Vec<f64>> {
        self.plan.time_calls(simulation.engine(), self.clock, steps)
    }

    /// The bytes per second, read and written together, of a plain copy on this rank's device.
    pub fn copy_bandwidth<M: Model>(simulation: &mut Simulation<M>) -> Result<f64> {
        simulation.engine().copy_bandwidth()
    }
}
