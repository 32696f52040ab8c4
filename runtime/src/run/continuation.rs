//! Lets a run go on from a simulation's present state, for Python and C, which keep a simulation between runs.

use super::start::Start;
use super::{Outcome, Run};
use crate::api::{Dynamic, History};
use crate::snapshot::StepOptions;
use crate::{Clock, Error, Model, Notice, Result, Simulation, Snapshot};
use std::path::{Path, PathBuf};

/// The simulation as it stood when a run took it over.
#[derive(Clone, Debug)]
pub(super) struct Standing {
    pub clock: Clock,
    pub history: History,
}

impl Run {
    /// The snapshot whose folder and series the run may continue.
    pub(super) fn earlier(&self) -> Option<&Snapshot> {
        self.restart.as_ref().or(self
            .standing
            .as_ref()
            .and_then(|standing| standing.history.origin.as_ref()))
    }

    /// Whether these are the simulation's first steps, which is not so after a restart from one of Alfven's snapshots.
    pub(super) fn is_first(&self) -> bool {
        let is_untouched =
            |it: &Standing| it.history.steps.is_none() && it.history.origin.is_none();
        self.restart.is_none()
            && (self.standing.as_deref()).is_none_or(|it| is_untouched(it) && self.count != Some(0))
    }

    /// This run, changed to skip `init` and to keep the clock. Unless it names a step, it takes that of the last run.
    fn standing_at<M: Model>(&self, simulation: &Simulation<M>) -> Run {
        let (clock, history) = (simulation.clock(), History::clone(&simulation.history));
        let inherited = history
            .steps
            .clone()
            .filter(|_| self.steps == StepOptions::default());
        Run {
            init: Some(String::new()),
            steps: inherited.unwrap_or_else(|| self.steps.clone()),
            standing: Some(Box::new(Standing { clock, history })),
            ..self.clone()
        }
    }

    /// Executes the run from the present state. It starts afresh if nothing has happened to the simulation yet, or if
    /// it names its own `init` or a restart. `file` holds the options from the model's file of options. Collective.
    pub(crate) fn go_on<M: Model>(
        &self,
        file: &Run,
        simulation: &mut Simulation<M>,
    ) -> Result<Outcome> {
        let engine = simulation.core();
        let has_begun = simulation.history.has_written_fields
            || engine.host.random.calls > 0
            || engine.clock.step() > 0;
        let goes_on = has_begun && self.init.is_none() && !self.resumes();
        let run = self.clone().completed_by(file, !goes_on);
        let outcome = match goes_on {
            true => run.standing_at(simulation).execute(simulation),
            false => run.execute(simulation),
        }?;
        remember(simulation, &outcome).map(|()| outcome)
    }

    /// Saves the present state in the run's folder, and takes no step. Collective.
    pub(crate) fn save<M: Model>(&self, simulation: &mut Simulation<M>) -> Result<PathBuf> {
        let run = self.standing_at(simulation).steps(0).allow_nan();
        let outcome = match simulation.history.steps {
            Some(_) => run.execute(simulation),
            None => run.execute_with(simulation, |_, _| Ok(0.0)),
        }?;
        remember(simulation, &outcome)?;
        outcome
            .snapshot
            .ok_or_else(|| Error::Invalid("a snapshot needs a folder".to_owned()))
    }
}

fn remember<M: Model>(simulation: &mut Simulation<M>, outcome: &Outcome) -> Result<()> {
    if let Some(path) = &outcome.snapshot {
        simulation.history.origin = Some(simulation.communicator().agree(Snapshot::open(path))?);
        simulation.history.has_changed = false;
    }
    Ok(())
}

/// Brings a simulation to the state of a snapshot, without asking yet whether its step can run. Collective.
pub(crate) fn restore(simulation: &mut Simulation<Dynamic>, snapshot: &Snapshot) -> Result<()> {
    let (engine, history) = simulation.engine_and_history();
    let steps = snapshot.steps().cloned();
    let run = Run {
        steps: steps.clone().unwrap_or_default(),
        ..Run::new().steps(0).restart(snapshot.clone())
    };
    let start = Start::new(&run, &mut engine.host, steps.is_none(), &engine.assigned);
    let start = engine.comm().agree(start)?;
    engine.assigned.extend(&start.recipe.assigned);
    engine.clock = snapshot.clock();
    engine
        .comm()
        .tell(start.differences.iter().cloned().map(Notice::Note));
    start.store(engine)?;
    *history = History {
        origin: Some(snapshot.clone()),
        has_changed: false,
        has_written_fields: true,
        steps,
        ..History::default()
    };
    Ok(())
}

/// The same for what another program has saved. Collective.
pub(crate) fn import(simulation: &mut Simulation<Dynamic>, path: &Path) -> Result<()> {
    Run::new()
        .steps(0)
        .import(path)
        .start(simulation.engine_and_history(), true)
        .map(drop)
}
