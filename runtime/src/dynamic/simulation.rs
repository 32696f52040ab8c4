//! The ranks of one process as one simulation: its values and its steps.

use super::options::filled_list;
use super::points::RecentPoints;
use super::value::{Converter, require_shape};
use super::view::Loans;
use super::{Declaration, Dynamic, Kind, Value};
use crate::api::History;
use crate::backend::Stream;
use crate::catalogue::{Catalogue, element_type};
use crate::comm::Team;
use crate::engine::Engine;
use crate::{
    Clock, Communicator, Device, Error, Notice, Outcome, Region, Result, Run, Snapshot, run,
};
use alfven_conf::{self as conf, Destination};
use alfven_ir::{ArrayId, KernelId, Model, Side, StepsId};
use ndarray::ArrayD;
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// What has a [`Value`]. The first three can have one before the simulation is built.
pub(super) const VALUES: [Kind; 5] = [
    Kind::Parameter,
    Kind::Input,
    Kind::Array,
    Kind::Output,
    Kind::Profile,
];

/// A model with its grid and its data, on all ranks of this process. A [`Setup`](super::Setup) builds it.
///
/// Under MPI each process has one, and all must make the same calls in the same order. After a wrong name,
/// type, shape or value nothing has changed. A panic inside it becomes [`Error::Broken`], and so does every
/// later call. So does any call from a process that `fork` has made, which lacks its threads and its GPU.
pub struct Simulation {
    members: Vec<LocalRank>,
    /// None only while it is dropped.
    team: Option<Team>,
    pub(super) model: Arc<Model>,
    pub(super) catalogue: Arc<Catalogue>,
    pub(super) loans: Loans,
    /// Whether it was built with the option `regrid`, which then holds for every restart.
    pub(super) regrids: bool,
    /// The lists that have been run.
    lists: FxHashMap<String, StepsId>,
    process: u32,
    /// The options for its runs from the file of options.
    pub(super) described: Run,
}

/// One rank.
pub(super) struct LocalRank {
    pub recent: RecentPoints,
    pub rank: crate::Simulation<Dynamic>,
}

impl Simulation {
    pub(super) fn new(
        world: &Communicator,
        ranks: usize,
        catalogue: Arc<Catalogue>,
        build: impl Fn(&Communicator) -> Result<crate::Simulation<Dynamic>> + Sync,
    ) -> Result<Self> {
        let (team, mut comms) = Team::new(world, ranks)?;
        let members = team.each(&mut comms, |comm| {
            Ok(LocalRank {
                rank: build(comm)?,
                recent: RecentPoints::default(),
            })
        })?;
        Ok(Simulation {
            model: members[0].rank.core().model.clone(),
            members,
            team: Some(team),
            catalogue,
            loans: Loans::default(),
            regrids: false,
            lists: FxHashMap::default(),
            described: Run::undescribed(),
            process: std::process::id(),
        })
    }

    /// Does the same work on every rank of this process at once, and returns the result of each.
    pub(super) fn on_members<T: Send>(
        &mut self,
        work: impl Fn(&mut LocalRank) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.require_own_process()?;
        let team = self.team.as_ref().expect("the simulation is alive");
        team.each(&mut self.members, |member| {
            let _call = member.rank.engine().soundness.enter()?;
            work(member)
        })
    }

    /// Does the same work on the engine of every rank of this process, and returns the result of the first.
    pub(super) fn on_engines<T: Send>(
        &mut self,
        work: impl Fn(&mut Engine) -> Result<T> + Sync,
    ) -> Result<T> {
        Ok(self
            .on_members(|member| work(member.rank.engine()))?
            .swap_remove(0))
    }

    /// As [`Self::on_engines`], for work that the simulation's history must take note of.
    pub(super) fn on_engines_with_history(
        &mut self,
        work: impl Fn(&mut Engine, &mut History) -> Result<()> + Sync,
    ) -> Result<()> {
        self.on_members(|member| {
            let (engine, history) = member.rank.engine_and_history();
            work(engine, history)
        })
        .map(drop)
    }

    /// As [`Self::on_engines`], for work that may move the fields to other buffers. It makes every view stale.
    fn step<T: Send>(&mut self, work: impl Fn(&mut Engine) -> Result<T> + Sync) -> Result<T> {
        Ok(self.each(|rank| work(rank.engine()))?.swap_remove(0))
    }

    fn require_own_process(&self) -> Result<()> {
        if self.is_inherited() {
            return Err(Self::refusal_after_fork());
        }
        Ok(())
    }

    /// What every call gives in a process that `fork` has made.
    pub fn refusal_after_fork() -> Error {
        Error::Broken(
            "this simulation belongs to the process from which this one was forked; make a new one here".to_owned(),
        )
    }

    fn is_inherited(&self) -> bool {
        self.process != std::process::id()
    }

    /// Calls `work` with every rank of this process, all at once, and returns their results. This reaches all
    /// that has no method here. It makes every [`View`](super::View) stale.
    pub fn each<T: Send>(
        &mut self,
        work: impl Fn(&mut crate::Simulation<Dynamic>) -> Result<T> + Sync,
    ) -> Result<Vec<T>> {
        self.end_loans()?;
        self.on_members(|member| {
            let outcome = work(&mut member.rank);
            member.rank.history.note_change();
            outcome
        })
    }

    /// The first rank of this process, which knows the grid, the device and the other ranks.
    pub fn first_rank(&self) -> &crate::Simulation<Dynamic> {
        &self.members[0].rank
    }

    /// How many ranks this process has.
    pub fn local_ranks(&self) -> usize {
        self.members.len()
    }

    pub(super) fn engine(&self) -> &Engine {
        self.first_rank().core()
    }

    /// What the model has, each kind in order of declaration.
    pub fn declarations(&self) -> &[Declaration] {
        &self.catalogue.all
    }

    /// The declaration of this name that is of one of the `kinds`.
    pub fn declaration(&self, name: &str, kinds: &[Kind]) -> Result<&Declaration> {
        self.catalogue.find(name, kinds)
    }

    /// The steps that have been taken, and the time.
    pub fn clock(&self) -> Clock {
        self.engine().clock
    }

    /// The kind of device in use.
    pub fn device(&self) -> Device {
        self.engine().device
    }

    /// Such as `64 x 64 x 64 on cpu (AMD EPYC), 4 ranks`.
    pub fn describe(&self) -> Result<String> {
        self.require_own_process()?;
        let (rank, [x, y, z]) = (self.first_rank(), self.engine().grid.size);
        let ranks = match rank.communicator().size() {
            1 => String::new(),
            ranks => format!(", {ranks} ranks"),
        };
        Ok(format!(
            "{x} x {y} x {z} on {} ({}){ranks}",
            self.device(),
            rank.device_report()?.name
        ))
    }

    /// Whether the model's `real` has 32 bits.
    pub fn is_single_precision(&self) -> bool {
        self.engine().grid.element_bytes == 4
    }

    /// A parameter or one of its members, such as `wind.x`, with the type of that.
    fn parameter<'a>(&self, model: &'a Model, name: &str) -> Result<Destination<'a>> {
        match self.catalogue.get(name, &VALUES) {
            Some(found) if matches!(found.kind, Kind::Parameter | Kind::Input) => {
                let parameter = alfven_ir::ParameterId(found.ids[0]);
                Ok(Destination::Leaves {
                    parameter,
                    first: 0,
                    ty: &model[parameter].ty,
                })
            }
            Some(found) => Ok(Destination::Array(ArrayId(found.ids[0]))),
            None => Destination::named(model, name)
                .map_err(Error::Unknown)?
                .ok_or_else(|| self.catalogue.lack(name, &VALUES)),
        }
    }

    /// The value of a parameter, a member such as `wind.x`, an input, an output, an array or a profile. A
    /// profile spans the whole grid with its ghosts.
    ///
    /// # Errors
    /// [`Error::Unknown`] also if a parameter has neither a value nor a default.
    pub fn get(&mut self, name: &str) -> Result<Value> {
        let model = self.model.clone();
        match self.parameter(&model, name)? {
            Destination::Leaves {
                parameter,
                first,
                ty,
            } => {
                let leaves = self.on_engines(|engine| Ok(engine.parameter(parameter)))?;
                let leaves = leaves.map_err(|unset| Error::Unknown(unset.to_string()))?;
                Ok(Value::of(&model, ty, &mut leaves.into_iter().skip(first)))
            }
            Destination::Array(array) => {
                let (shape, elements) = self.on_engines(|engine| {
                    Ok((
                        engine.arrays().shape(array)?,
                        engine.arrays().read(array, Side::In)?,
                    ))
                })?;
                let ty = element_type(&model[array]);
                let mut elements = Vec::from_iter(
                    elements
                        .into_iter()
                        .map(|element| Value::of_leaf(&model, &ty, element)),
                );
                Ok(match shape[..] {
                    [] => elements.swap_remove(0),
                    _ => Value::Array(Box::new(
                        ArrayD::from_shape_vec(shape, elements)
                            .expect("an array fills its extents"),
                    )),
                })
            }
        }
    }

    /// Sets what [`get`](Self::get) reads, for the work that is queued from now on. Defaults that depend on it
    /// follow. Under MPI a parameter takes the value of rank 0.
    pub fn set(&mut self, name: &str, value: impl Into<Value>) -> Result<()> {
        let (model, value) = (self.model.clone(), value.into());
        let mut converter = Converter::new(&model, name);
        match self.parameter(&model, name)? {
            Destination::Leaves {
                parameter,
                first,
                ty,
            } => {
                let member = converter.scalars(ty, &value)?;
                self.on_engines_with_history(|engine, history| {
                    let mut whole =
                        conf::with_member(&mut engine.host.settings, parameter, first, &member)?;
                    engine.comm().take_from_first_rank(&mut whole)?;
                    engine.host.give(parameter, &whole)?;
                    history.note_change();
                    Ok(())
                })?;
            }
            Destination::Array(array) => {
                let (elements, given) = (
                    converter.elements(&element_type(&model[array]), &value)?,
                    value.shape(),
                );
                self.on_engines_with_history(|engine, history| {
                    // The size of an array may follow that of the subdomain.
                    let fits = engine
                        .arrays()
                        .shape_for(array, &given)
                        .and_then(|wanted| require_shape(name, &given, &wanted));
                    engine.comm().agree(fits)?;
                    history.note_change();
                    engine.write_array(array, Side::In, 0, &elements)
                })?;
            }
        }
        self.warn(converter.warning);
        Ok(())
    }

    pub(super) fn warn(&self, warning: Option<String>) {
        self.engine().comm().tell(warning.map(Notice::Warning));
    }

    /// Runs a list like that of [`Run::step`] once, such as `"init"` or `"seed, smooth(T, 0.5)"`. It is no
    /// step of the clock.
    pub fn run(&mut self, list: &str) -> Result<()> {
        let steps = self.listed(list)?;
        self.each(|rank| rank.take_steps(steps, 1, false)).map(drop)
    }

    /// Takes `count` steps, each of which runs the list. See [`crate::Simulation::advance`].
    pub fn advance(&mut self, list: &str, count: u64) -> Result<()> {
        let steps = self.listed(list)?;
        self.each(|rank| rank.take_steps(steps, count, true))
            .map(drop)
    }

    fn listed(&mut self, list: &str) -> Result<StepsId> {
        if let Some(&known) = self.lists.get(list) {
            return Ok(known);
        }
        filled_list(list).map_err(Error::Invalid)?;
        if !list.contains([',', '(']) {
            self.catalogue
                .find(list.trim(), &[Kind::Steps, Kind::Kernel, Kind::Bounds])?;
        }
        let steps = self.on_engines(|engine| run::steps_of_list(&mut engine.host, list))?;
        self.lists.insert(list.to_owned(), steps);
        Ok(steps)
    }

    /// Runs a kernel on a box, or on the interior. See [`crate::Simulation::launch`].
    pub fn launch(
        &mut self,
        kernel: &str,
        arguments: &[Value],
        region: Option<Region>,
    ) -> Result<()> {
        let (found, model) = (
            self.catalogue.find(kernel, &[Kind::Kernel])?,
            self.model.clone(),
        );
        let (id, grid) = (KernelId(found.ids[0]), &self.engine().grid);
        let declared = &model[id].arguments;
        if declared.len() != arguments.len() {
            let (signature, wanted, given) = (&found.type_name, declared.len(), arguments.len());
            return Err(Error::Type(format!(
                "`{signature}` takes {wanted} arguments, not {given}"
            )));
        }
        let mut scalars = Vec::new();
        for ((name, ty), value) in declared.iter().zip(arguments) {
            let mut converter = Converter::new(&model, name);
            scalars.extend(converter.scalars(ty, value)?);
            self.warn(converter.warning);
        }
        let region = region.map_or(Ok(grid.interior()), |region| region.inside(grid))?;
        self.step(|engine| engine.launch(Stream::MAIN, id, &scalars, region))
    }

    /// Exchanges the in and out buffers of a field, of each field of a group, or of a profile.
    pub fn swap(&mut self, name: &str) -> Result<()> {
        let found = self
            .catalogue
            .find(name, &[Kind::Field, Kind::Group, Kind::Profile])?;
        let (ids, is_profile) = (found.ids.clone(), found.kind == Kind::Profile);
        self.step(|engine| {
            ids.iter().try_for_each(|&id| match is_profile {
                true => engine.swap_profile(ArrayId(id)),
                false => engine.swap(alfven_ir::FieldId(id)),
            })
        })
    }

    /// Waits until the devices of this process have done all queued work.
    pub fn synchronize(&mut self) -> Result<()> {
        self.on_engines(|engine| engine.synchronize(None))
    }

    /// Runs the loop of `alfven run`, and goes on from where the simulation stands.
    ///
    /// It starts with `init` only if no kernel has run and no field has been written yet, or if the run names
    /// its own `init`. A run that says nothing of its step takes that of the last run or restart. It may go on
    /// in the folder of the snapshot that was last written or restored.
    pub fn simulate(&mut self, run: &Run) -> Result<Outcome> {
        let run = run.clone().map_restart(|snapshot| self.admit(snapshot));
        self.end_loans()?;
        let file = self.described.clone();
        Ok(self
            .on_members(|member| run.go_on(&file, &mut member.rank))?
            .swap_remove(0))
    }

    /// Writes a snapshot of the present state to the folder of a run, and returns the snapshot's own folder.
    /// See [`Run::overwrite`] for the switch.
    pub fn save(&mut self, folder: impl Into<PathBuf>, overwrite: bool) -> Result<PathBuf> {
        let run = Run::new().out(folder);
        let run = if overwrite { run.overwrite() } else { run };
        self.end_loans()?;
        Ok(self
            .on_members(|member| run.save(&mut member.rank))?
            .swap_remove(0))
    }

    /// Takes the state, the clock and the parameters of a snapshot, as a [restart](Run::restart) does.
    pub fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        self.end_loans()?;
        let snapshot = self.admit(snapshot.clone());
        self.on_members(|member| run::restore(&mut member.rank, &snapshot))
            .map(drop)
    }

    /// The same for whatever is saved at a path: see [`Run::restart_from`].
    pub fn restore_from(&mut self, path: impl AsRef<Path>) -> Result<()> {
        match path.as_ref() {
            path if run::is_foreign(path) => self.each(|rank| run::import(rank, path)).map(drop),
            path => self.restore(&Snapshot::open(path)?),
        }
    }

    fn admit(&self, snapshot: Snapshot) -> Snapshot {
        if self.regrids {
            snapshot.regrid()
        } else {
            snapshot
        }
    }
}

impl Drop for Simulation {
    fn drop(&mut self) {
        self.loans.end();
        let (members, team) = (std::mem::take(&mut self.members), self.team.take());
        match team {
            // Its threads and its GPU are not ours to wait for.
            _ if self.is_inherited() => std::mem::forget((members, team)),
            Some(team) => team.dismiss(members),
            None => {}
        }
    }
}
