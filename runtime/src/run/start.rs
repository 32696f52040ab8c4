//! The start of a run. [`Start::new`] checks all that can be checked without a device, and [`Run::start`] then brings
//! the simulation to its first state.
//!
//! A [`Rehearsal`] stops after the checks. `alfven check` and `alfven emit` use it.

use super::limits::{Limits, fixed_time_step};
use super::load::FileLoad;
use super::recipe::Recipe;
use super::restart::{Restart, require_own_folder};
use super::samples::{self, CheckedSource};
use super::stock::{self, Import};
use super::{Run, conventions};
use crate::api::History;
use crate::engine::Engine;
use crate::snapshot::{Provenance, StepOptions, require_free};
use crate::{Clock, Distribution, Error, Notice, Result};
use alfven_codegen::ptx;
use alfven_ir::{ArrayId, FieldId, Geometry, Moment, ParameterId, Routine, Settings, StepsId};
use alfven_step::plan::PlanText;
use alfven_step::{
    Elements, FieldStorage, Grid, Host, Loadable, Plan, Planner, Refusal, State, Survey, Target,
    spell_size,
};
use std::collections::BTreeSet;

/// A run whose names, files and limits have been checked.
pub(super) struct Start {
    pub recipe: Recipe,
    pub limits: Limits,
    pub samples: samples::CheckedSamples,
    pub sources: Vec<CheckedSource>,
    /// What its snapshots will record about its options.
    pub provenance: Provenance,
    /// Whether the model has a time step. Without one, each step counts as a time of 1.
    pub has_time: bool,
    /// Whether its first state differs from the snapshot that it starts from.
    pub changes_snapshot: bool,
    clock: Clock,
    restart: Option<Restart>,
    import: Option<Import>,
    loads: Vec<FileLoad>,
    /// The faults that have been found so far. They are reported together.
    refusals: Vec<Refusal>,
    /// The error from reading the only file that it loads. A run returns it as an `Error::Io`, and `alfven check` lists
    /// it with the other faults.
    unreadable: Option<Error>,
    /// Notes that are always shown, such as how the run differs from the one that it restarts.
    pub differences: Vec<String>,
    /// Notes that are shown only with the progress.
    hints: Vec<String>,
    /// What the parameters ask for, and the run will not do.
    shortfall: Option<String>,
}

impl Start {
    /// Gives the host the parameters of the restart and of the loaded files. If `has_own_step`, the caller
    /// takes the steps. Not collective.
    pub fn new(
        run: &Run,
        host: &mut Host,
        has_own_step: bool,
        left_to_host: &BTreeSet<ParameterId>,
    ) -> Result<Self> {
        let model = host.settings.model().clone();
        let (mut options, mut differences, mut clock) = (
            run.steps.clone(),
            Vec::new(),
            run.standing
                .as_ref()
                .map_or_else(Clock::default, |standing| standing.clock),
        );
        if run.regrids && run.earlier().is_none() {
            return Err(Error::Invalid(match run.import {
                Some(_) => "the option `regrid` takes only Alfven's snapshots; make one first, by a restart with --steps 0",
                None => "the option `regrid` needs the option `restart`",
            }.to_owned()));
        }
        let assumed = stock::assume_isothermal(&mut host.settings);
        let import = run.import.as_ref().map(|path| Import::open(path, host));
        let import = import.transpose()?;
        if let Some(import) = &import {
            clock = import.clock;
            differences.push(import.note.clone());
        }
        let restart =
            (run.restart.as_ref()).map(|saved| Restart::new(run, saved, host, &mut differences));
        let mut restart = restart.transpose()?;
        require_own_folder(run, host)?;
        if let Some(Restart { snapshot, .. }) = &restart {
            clock = snapshot.clock();
            if !has_own_step {
                options = snapshot.step_options(
                    &run.steps,
                    conventions::step_list(&model).is_some(),
                    &mut differences,
                );
            }
        }
        let (mut loads, mut refusals, mut unreadable) = (Vec::new(), Vec::new(), None);
        for (name, file) in &run.loads {
            match FileLoad::open(host, name, file) {
                Ok(load) => loads.push(load),
                Err(error @ Error::Io { .. }) if run.loads.len() == 1 => unreadable = Some(error),
                Err(error) => refusals.push(Refusal::new(error.to_string())),
            }
        }

        let options = Some(options).filter(|_| !has_own_step);
        let recipe = Recipe::new(run, options.as_ref(), host, left_to_host, import.as_ref())?;
        if let Some(Restart { snapshot, .. }) = &restart {
            snapshot.restore_assigned(host, &recipe.assigned)?;
            differences.extend(snapshot.differences(host));
        }
        let dt = fixed_time_step(
            recipe.time_step.filter(|_| !has_own_step),
            &recipe.unsettled,
            &mut host.settings,
        );
        if let Some(restart) = &mut restart {
            differences.extend(restart.settle(host, &recipe, dt, &loads));
        }
        let is_unbroken = match (&restart, &run.standing) {
            (Some(restart), _) => restart.is_exact(&mut host.settings),
            (_, standing) => standing.as_ref().is_some_and(|it| !it.history.has_new_data),
        };
        let has_past = run.restart.is_some() || run.standing.is_some();
        stock::forget(host, is_unbroken && loads.is_empty(), has_past)?;
        let has_time = has_own_step || recipe.time_step.is_some();
        let (samples, sources, faults) = run.sampling.check(host);
        let spans = Vec::from_iter(sources.iter().map(CheckedSource::span));
        differences.extend(
            restart
                .iter()
                .flat_map(|restart| restart.snapshot.changed_sources(&spans)),
        );
        let intervals = [run.every, run.series_every, run.sampling.interval];
        let flaws = intervals.into_iter().filter_map(|it| it?.flaw(has_time));
        refusals.extend(
            faults
                .iter()
                .map(Error::to_string)
                .chain(flaws)
                .map(Refusal::new),
        );
        let limits =
            Limits::new(run, &mut host.settings, clock, has_time, dt).or_else(|error| {
                if matches!(error, Error::NotFinite(_)) && refusals.is_empty() {
                    return Err(error);
                }
                refusals.push(Refusal::new(error.to_string()));
                Limits::new(&Run::new(), &mut host.settings, clock, has_time, None)
            })?;
        if run.resumes() && run.count != Some(0) && limits.reached(clock).is_some() {
            differences.push(format!(
                "the snapshot is at step {} and time {}, so the run has reached its end already",
                clock.step(),
                clock.time()
            ));
        }

        let hints = [
            (
                !run.resumes()
                    && recipe.lacks_init
                    && run.loads.is_empty()
                    && !stock::is_hosted(&model),
                "the model has no `init`, so its fields start as zeros; see --init and --load",
            ),
            (
                !has_time && run.out.is_some(),
                "the model has no `dt`, so each step counts as a time of 1; --dt names the time step",
            ),
        ];
        let left_out = (run.fields.as_deref()).map_or(Ok(BTreeSet::new()), |chosen| {
            crate::snapshot::all_fields_but(&model, chosen)
        })?;
        let saves_more = (run.earlier()).is_some_and(|saved| saved.lacks_more(&model, &left_out));
        Ok(Start {
            provenance: Provenance {
                left_out,
                steps: options,
                sources: spans,
                assigned: recipe.assigned.clone(),
            },
            changes_snapshot: (run.earlier().is_some() && !run.loads.is_empty())
                || saves_more
                || run
                    .standing
                    .as_ref()
                    .is_some_and(|standing| standing.history.has_changed),
            hints: hints
                .into_iter()
                .filter(|&(holds, _)| holds)
                .map(|(_, hint)| hint.to_owned())
                .chain(assumed)
                .collect(),
            shortfall: (run.is_first() && !has_own_step)
                .then(|| stock::shortfall(run, &mut host.settings))
                .flatten(),
            has_time,
            import,
            recipe,
            limits,
            samples,
            sources,
            clock,
            restart,
            loads,
            refusals,
            unreadable,
            differences,
        })
    }

    /// Whether `init` runs.
    fn has_init(&self) -> bool {
        (self.restart.as_ref()).is_none_or(|restart| restart.init.is_some())
    }

    /// Brings back the state of the snapshot, if there is one, and stores the loaded data. Collective.
    pub fn store(&self, engine: &mut Engine) -> Result<()> {
        let Some(restart) = &self.restart else {
            self.import
                .iter()
                .try_for_each(|import| import.store(engine))?;
            return self.loads.iter().try_for_each(|load| load.store(engine));
        };
        let branching = restart.restore(engine, &self.loads)?;
        engine.comm().tell(branching.map(Notice::Note));
        Ok(())
    }

    /// Surveys `init` if that runs, and then two steps.
    fn survey(
        &self,
        run: &Run,
        host: &mut Host,
        planner: &Planner,
        state: &State,
        mut filled: BTreeSet<ArrayId>,
    ) -> Survey {
        let model = host.settings.model().clone();
        let named = run.loads.iter().map(|(name, _)| name.as_str()).chain(
            self.restart
                .iter()
                .flat_map(|restart| restart.snapshot.arrays()),
        );
        filled.extend(named.filter_map(|name| ArrayId::named(&model, model.spelt_in_full(name))));
        let first = self.clock.moment(self.clock.step());
        let second = Moment {
            iteration: first.iteration.wrapping_add(1),
            step: first.step + 1,
            ..first
        };
        let step = [first, second].map(|moment| (self.recipe.step, moment));
        let init = self.has_init().then_some((self.recipe.init, first));
        let runs: Vec<(StepsId, Moment)> = init.into_iter().chain(step).collect();

        let restored = self.restart.iter().flat_map(|restart| restart.data(&model));
        let kept = self.loads.iter().map(FileLoad::data).chain(restored);
        host.keep_loaded(kept.filter(|_| init.is_some()).collect::<Vec<Loadable>>());
        let mut survey = host.survey(planner, state, &runs, &filled);
        if self.limits.reached(self.clock).is_some() {
            // It takes no step, so only its start can stop it.
            let start = host.survey(planner, state, &runs[..init.iter().len()], &filled);
            (survey.refusals, survey.doubts) = (start.refusals, start.doubts);
        }
        host.release_loaded();
        survey.refusals.splice(..0, self.refusals.iter().cloned());
        survey
    }

    fn warnings(&self, survey: &Survey) -> impl Iterator<Item = String> {
        let doubts = (survey.doubts.iter()).map(|doubt| format!("a step may be refused: {doubt}"));
        self.shortfall.clone().into_iter().chain(doubts)
    }
}

impl Run {
    /// Restarts, or else loads and runs `init`. If `has_own_step`, the caller takes the steps.
    pub(super) fn start(
        &self,
        (engine, history): (&mut Engine, &mut History),
        has_own_step: bool,
    ) -> Result<Start> {
        let start = Start::new(self, &mut engine.host, has_own_step, &engine.assigned);
        let start = start.and_then(|mut start| start.unreadable.take().map_or(Ok(start), Err));
        let start = engine.comm().agree(start)?;
        engine.assigned.extend(&start.recipe.assigned);
        let written = engine.arrays().written();
        let survey = start.survey(
            self,
            &mut engine.host,
            &engine.executor.planner,
            &engine.executor.state,
            written,
        );
        engine.comm().agree(Error::of_refusals(&survey.refusals))?;
        engine
            .comm()
            .tell(start.warnings(&survey).map(Notice::Warning));
        let hints = start.hints.iter().filter(|_| self.progress);
        let notes = start.differences.iter().chain(hints).cloned();
        engine.comm().tell(notes.map(Notice::Note));

        let prepared = engine.prepare(&survey);
        engine.comm().agree(prepared)?;
        engine.clock = start.clock;
        history.origin = self.earlier().cloned();
        history.steps = start.provenance.steps.clone();
        history.note_written();
        history.has_new_data = false;
        if self.standing.is_none() {
            history.foreign_folder = start.import.as_ref().and_then(|it| it.continued.clone());
        }
        start.store(engine)?;
        if self.restart.is_none() {
            engine
                .host
                .keep_loaded(start.loads.iter().map(FileLoad::data).collect());
            let outcome = engine
                .run(|host, running, clock| host.run(start.recipe.init, clock.moment(0), running));
            let notes = engine.host.release_loaded();
            outcome?;
            engine.comm().tell(notes.into_iter().map(Notice::Note));
        }
        let unplaced = engine.unplaced_axes().filter(|_| self.out.is_some());
        engine.comm().tell(unplaced.map(Notice::Warning));
        Ok(start)
    }

    /// Finds out what the run would do on the first of `ranks`, without a device and without running anything.
    #[doc(hidden)]
    pub fn rehearse(
        &self,
        mut settings: Settings,
        target: Target,
        ranks: usize,
        distribution: &Distribution,
    ) -> Result<Rehearsal> {
        let (size, ghosts) = Grid::shape(&mut settings)?;
        let decomposition = crate::Decomposition::new(size, ghosts, ranks, distribution)?;
        let grid = Grid::new(&mut settings, decomposition.share(0))?;
        let grid = target.deepen(grid);
        let mut host = Host::new(settings, grid, target)?;
        let mut start = Start::new(self, &mut host, false, &BTreeSet::new())?;
        let restart = self.restart.as_ref();
        let mut flaws = (start.restart.as_ref())
            .map_or(Vec::new(), |restart| restart.snapshot.flaws(&mut host));
        flaws.extend(start.unreadable.take());
        flaws.extend(
            self.out
                .iter()
                .filter_map(|out| require_free(out, self.folder, restart).err()),
        );
        start
            .refusals
            .extend(flaws.iter().map(|flaw| Refusal::new(flaw.to_string())));
        let (planner, state) = (Planner::new(&host), State::new(host.settings.model()));
        let survey = start.survey(self, &mut host, &planner, &state, BTreeSet::new());
        let warnings = start
            .warnings(&survey)
            .chain(host.take_warnings())
            .collect();
        Error::of_refusals(&survey.refusals)?;
        let own_storage = FieldId::all(host.settings.model())
            .filter_map(|field| Some((field, grid.storage_of(field, &mut host.settings)?)))
            .filter(|&(_, storage)| storage != grid.storage());
        Ok(Rehearsal {
            own_storage: own_storage.collect(),
            elements: host.elements,
            grid,
            target,
            ranks,
            has_init: start.has_init(),
            planner,
            survey,
            fused: Vec::new(),
            warnings,
            notes: start.differences,
        })
    }

    /// Whether there is anything to run every step.
    pub(crate) fn has_step(&self, model: &alfven_ir::Model) -> bool {
        let earlier = self
            .restart
            .iter()
            .map(|snapshot| snapshot.step_options(&StepOptions::default(), false, &mut Vec::new()));
        conventions::step_list(model).is_some()
            || earlier
                .chain([self.steps.clone()])
                .any(|options| options.step.is_some())
    }
}

/// What a run would do.
pub struct Rehearsal {
    /// The grid, and the first rank's part of it.
    pub grid: Grid,
    target: Target,
    ranks: usize,
    /// Whether the survey starts with `init`. Two steps follow.
    has_init: bool,
    /// The fields that are declared with a type or a grid of their own.
    own_storage: Vec<(FieldId, FieldStorage)>,
    elements: Elements,
    planner: Planner,
    /// The plans of `init` and of the steps.
    survey: Survey,
    /// The fused plans that a GPU is likely to choose for a step, each with the steps that it stands for.
    fused: Vec<(Plan, u32)>,
    /// What may stop a later step, or is likely a mistake.
    pub warnings: Vec<String>,
    /// How it would differ from the run that it restarts.
    pub notes: Vec<String>,
}

impl Rehearsal {
    /// The plans of any step after the first.
    pub fn step(&self) -> impl Iterator<Item = &Plan> {
        let fused = self.fused.iter().map(|(plan, _)| plan);
        self.survey.plans(self.survey.sights.len() - 1).chain(fused)
    }

    /// Adds the fusions that the cost model favours on a typical GPU of a compute capability.
    pub fn fused_for(self, arch: u32, preference: &ptx::Preference) -> Self {
        let gpu = ptx::GpuSpec::typical(arch);
        let mut estimate = |routine: &Routine, geometry: &Geometry| {
            ptx::estimate(
                routine,
                &ptx::GridClass::of(geometry, routine.precision),
                &gpu,
                preference,
            )
        };
        Rehearsal {
            fused: self.survey.fusions(&self.planner, &mut estimate),
            ..self
        }
    }

    /// What `alfven emit plan` prints.
    pub fn text(&self, model: &alfven_ir::Model) -> String {
        let device = match self.target {
            Target {
                is_literal: true, ..
            } => "the interpreter",
            Target {
                launches_are_dear: true,
                ..
            } => "a GPU",
            _ => "a CPU",
        };
        let mut text = format!("{} on {device}", spell_size(self.grid.size));
        if self.ranks > 1 {
            text += &format!(
                ", the first of {} ranks, which has {}",
                self.ranks,
                spell_size(self.grid.layout.interior)
            );
        }
        let buffers = self.survey.exit.buffers();
        let megabytes = self.survey.exit.bytes(&self.grid, &self.elements) as f64 / 1e6;
        text += &format!("\nbuffers: {buffers}, of {megabytes:.1} MB in all\n");
        for (field, own) in &self.own_storage {
            let spell = |it: &FieldStorage| {
                format!(
                    "{} bits on {} with ghosts of {}",
                    it.bits,
                    spell_size(it.padded),
                    spell_size(it.ghosts)
                )
            };
            let (name, bits) = (
                &model[*field].name,
                8 * self.elements[*field].bytes() as i32,
            );
            text += &match (FieldStorage {
                bits,
                ..self.grid.storage()
            }) {
                held if held == *own => format!("{name} is held in {bits} bits\n"),
                held => format!(
                    "{name} is declared as {}, and held as {}\n",
                    spell(own),
                    spell(&held)
                ),
            };
        }
        let mut parts =
            (0..self.survey.sights.len()).map(|position| self.survey.text(position, model));
        let init = parts
            .by_ref()
            .take(self.has_init.into())
            .collect::<String>();
        let [first, later] = [(); 2].map(|()| parts.next().unwrap_or_default());
        let first = if first == later { String::new() } else { first };
        for (heading, part) in [
            ("the start", init),
            ("the first step", first),
            ("each step", later),
        ] {
            if !part.is_empty() {
                text += &format!("\n{heading}:\n{part}");
            }
        }
        for (plan, steps) in &self.fused {
            text += &match steps {
                1 => "\nfused, if that proves faster:\n".to_owned(),
                _ => format!("\n{steps} steps fused, if that proves faster:\n"),
            };
            let lines = PlanText(plan, model).to_string();
            text.extend(lines.lines().map(|line| format!("    {line}\n")));
        }
        text
    }
}
