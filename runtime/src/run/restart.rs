//! The first state of a run that comes from a snapshot.

use super::Run;
use super::load::FileLoad;
use super::recipe::Recipe;
use crate::engine::{Engine, parameter_value};
use crate::snapshot::{Regrid, listed};
use crate::{Clock, Error, Result, Snapshot};
use alfven_ir::{ArrayId, ArrayKind, FieldId, Item, Model, Settings, StepsId};
use alfven_step::{Host, Loadable};

pub(super) struct Restart {
    /// The snapshot, less the fields and arrays that this run has no place for.
    pub snapshot: Snapshot,
    /// None if the data are taken as they are.
    regrid: Option<Regrid>,
    /// The `ComputeSteps` that gives first values to the fields and arrays that the snapshot lacks.
    pub init: Option<StepsId>,
}

impl Restart {
    /// Gives the host the snapshot's parameters, and adds each difference to `notes`. Not collective.
    pub fn new(
        run: &Run,
        saved: &Snapshot,
        host: &mut Host,
        notes: &mut Vec<String>,
    ) -> Result<Self> {
        let mut snapshot = match run.regrids {
            true => saved.clone().regrid(),
            false => saved.clone(),
        };
        let regrid = snapshot.fit(host, notes)?;
        notes.extend(snapshot.restore_settings(host)?);
        Ok(Restart {
            snapshot,
            regrid,
            init: None,
        })
    }

    /// Makes the decisions that need the run's recipe, and returns more notes. `dt` is the time step, if that is fixed.
    pub fn settle(
        &mut self,
        host: &mut Host,
        recipe: &Recipe,
        dt: Option<f64>,
        loads: &[FileLoad],
    ) -> Vec<String> {
        let (model, snapshot) = (host.settings.model().clone(), &self.snapshot);
        let mut notes = Vec::new();
        if let Some(regrid) = &mut self.regrid {
            notes.extend(regrid.pace(snapshot, dt));
            let time_step = recipe.time_step.filter(|_| dt.is_some());
            if regrid.resizes() && recipe.time_step != time_step {
                notes.push("the step finds its own time step; until it measures again, that rests on the old grid".to_owned());
            }
            notes.extend(regrid.kept_parameters(
                snapshot,
                &model,
                host.assigned_by(recipe.init),
                time_step,
            ));
        } else if snapshot.time_step_ratio(dt).is_some() {
            notes.push(
                "the time step changes, but `previous` still lies one old time step back; \
                 if the model is a leapfrog, add the option `regrid` (--regrid), which moves it"
                    .to_owned(),
            );
        }
        self.regrid.take_if(|regrid| regrid.is_idle(snapshot, host));
        let lacking = self.regrid.iter().flat_map(|regrid| &regrid.lacking);
        let lacking = lacking.filter(|&&data| loads.iter().all(|load| load.data() != data));
        if let Some(names) = listed(lacking.map(|data| data.name(&model))) {
            self.init = Some(recipe.init).filter(|_| recipe.has_init);
            notes.push(match self.init {
                Some(_) => format!("`init` runs to give first values to {names}; what it does to the rest is undone"),
                None => format!("there is no `init` to give first values to {names}; see --init and --load"),
            });
        }
        notes.extend(loads.iter().map(|load| {
            let name = load.data().name(&model);
            match self.init {
                Some(_) => format!("`{name}` is loaded, and takes nothing from the snapshot"),
                None => format!("`{name}` is loaded in place of the snapshot's; `init` does not run, so nothing that it derives follows"),
            }
        }));
        notes
    }

    /// Whether the run goes on with the grid and the parameters of the one before.
    pub fn is_exact(&self, settings: &mut Settings) -> bool {
        self.regrid.is_none() && self.snapshot.has_parameters_of(settings)
    }

    /// What it restores, but for the outputs, which may steer `init`.
    pub fn data(&self, model: &Model) -> Vec<Loadable> {
        let fields = (self.snapshot.known_fields())
            .filter_map(|name| FieldId::named(model, model.spelt_in_full(name)));
        let arrays = (self.snapshot.arrays())
            .filter_map(|name| ArrayId::named(model, model.spelt_in_full(name)));
        let arrays = arrays.filter(|&array| !matches!(model[array].kind, ArrayKind::Output { .. }));
        Vec::from_iter(
            fields
                .map(Loadable::Field)
                .chain(arrays.map(Loadable::Array)),
        )
    }

    /// Brings back the data, and tells of a seed that differs. Collective.
    pub fn restore(&self, engine: &mut Engine, loads: &[FileLoad]) -> Result<Option<String>> {
        let restore = |engine: &mut Engine| -> Result<Option<String>> {
            let branching = self.snapshot.restore_data(engine, self.regrid.as_ref())?;
            loads.iter().try_for_each(|load| load.store(engine))?;
            Ok(branching)
        };
        let branching = restore(engine)?;
        let Some(init) = self.init else {
            return Ok(branching);
        };
        // `init` sees the snapshot's data, so that new fields can follow them. It may also work on them, as a
        // solver must to converge, so they are restored once more.
        let (model, host) = (engine.model.clone(), &mut engine.host);
        let mut values = Vec::new();
        for parameter in host.assigned_by(init) {
            if host.settings.is_given(Item::Parameter(parameter))
                && self.snapshot.settles(&model[parameter].name)
            {
                values.push((parameter, parameter_value(&mut host.settings, parameter)?));
            }
        }
        // It draws the numbers of a fresh start, which no later step draws again.
        host.random.calls = 0;
        host.keep_loaded(
            self.data(&model)
                .into_iter()
                .chain(loads.iter().map(FileLoad::data))
                .collect(),
        );
        let outcome =
            engine.run(|host, running, _| host.run(init, Clock::default().moment(0), running));
        engine.host.release_loaded();
        outcome?;
        for (parameter, leaves) in values {
            engine.host.give(parameter, &leaves)?;
        }
        restore(engine)
    }
}

/// Refuses a run that would add snapshots of another shape to those that it comes from.
pub(super) fn require_own_folder(run: &Run, host: &Host) -> Result<()> {
    match (&run.out, run.earlier()) {
        (Some(out), Some(earlier))
            if !earlier.has_shape_of(host.settings.model(), host.grid().size)
                && earlier.is_in(out) =>
        {
            Err(Error::Invalid(format!(
                "{} holds the run before, whose grid, precision or fields are others; give this run a folder of its own",
                out.display()
            )))
        }
        _ => Ok(()),
    }
}
