//! The core of a simulation on one rank. It knows a model only by the numbers in its IR; the layers above add types and
//! names.
//!
//! A step passes through these parts:
//!
//! ```text
//! Host ── stretches ──► Executor ── launches ──► Rank (the device, and the links to other ranks)
//!                           └────── buffers ───► Storage
//! ```
//!
//! The [`Host`] of `alfven-step` runs the `ComputeSteps` and records its calls. The [`Executor`] gets a plan for each
//! such record, or *stretch*, and carries it out.
//!
//! The modules below this one serve a *host program*, which is the user's own Rust, C or Python. They copy fields
//! ([`transfer`]), fill ghosts ([`fills`]), read and add at points ([`probes`], [`stations`]), sum along lines
//! ([`projection`]), reduce ([`statistics`]) and describe the kernels ([`reports`]).
//!
//! Every method is *collective* unless it says otherwise, which means that all ranks must call it, in the same order.
//! Each rank plans for itself, and the plans agree because the calls do.

mod builtin;
mod fills;
mod frame;
mod probes;
mod projection;
mod reports;
mod selection;
mod stations;
mod statistics;
mod time_step;
mod transfer;

pub(crate) use builtin::{Measure, Measured};
pub(crate) use frame::{Frame, is_default};
pub(crate) use probes::{ProbePoints, axis_outside};
pub(crate) use projection::{Sightlines, check_direction};
pub use reports::KernelReport;
pub(crate) use selection::Selection;
pub(crate) use stations::{Emitters, Receivers};
pub(crate) use time_step::TimeStep;
pub(crate) use transfer::Typed;

use crate::backend::{Backend, Buffer, Device, Stream};
use crate::cluster::{BackendOptions, Cluster};
use crate::executor::{Executor, HostLaunch, Running};
use crate::rank::Rank;
use crate::soundness::Soundness;
use crate::storage::{ArrayAccess, Storage};
use crate::{Clock, Combine, Communicator, Distribution, Error, Notice, Result};
use alfven_ir::{
    ArrayId, BoundsId, Box3, Builder, Command, FieldId, Item, KernelId, Known, Model, Moment,
    ParameterId, Scalar, Settings, Side, Steps, StepsId, Type,
};
use alfven_step::{Elements, Grid, Host, Planner, Runner, StepEvent, Survey, Target};
use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

/// One rank's part of a simulation.
pub(crate) struct Engine {
    pub model: Arc<Model>,
    pub grid: Grid,
    /// The kind of device in use. It is never `Device::Auto`.
    pub device: Device,
    /// The step and the time, which a model reads as `AC_step` and `AC_time`.
    pub clock: Clock,
    /// The parameters that the steps of a run have assigned to. A later run must not take their values for the user's
    /// choice.
    pub assigned: BTreeSet<ParameterId>,
    /// Whether the user has chosen the seed, which then wins over that of a snapshot.
    pub has_own_seed: bool,
    /// Whether any rank has a [`crate::Monitor`], so that steps are taken in batches.
    pub is_monitored: bool,
    pub soundness: Soundness,
    /// The `.conf` files that it was built from, each with its text as it was last read.
    pub conf_files: Vec<(PathBuf, String)>,
    pub host: Host,
    pub executor: Executor,
    /// Dropped before the storage, since queued work uses the buffers.
    pub rank: Rank,
    storage: Storage,
    /// For each `ComputeSteps` that a host program has run, a wrapper that runs it and then gives the time step.
    timed: HashMap<StepsId, StepsId>,
    builtins: statistics::Builtins,
    /// Kept between blocking copies, since page-locked memory is slow to get.
    staging: Option<Buffer>,
}

/// Gives the buffers extra layers beyond their ghosts, so that one exchange can serve several fused calls. It does so
/// only if the back end fuses and every rank has memory to spare. Collective.
fn with_margin(
    grid: Grid,
    model: &Model,
    cluster: &Cluster,
    backend: &dyn Backend,
) -> Result<Grid> {
    /// How many buffers a field may need in all: in, out, the spares of fused launches, and its share of the packets.
    const AMPLE_BUFFERS: u64 = 6;
    let deep = backend.target().deepen(grid);
    let report = cluster.comm.agree(backend.report())?;
    let wanted = (AMPLE_BUFFERS * alfven_step::busy_fields(model) as u64)
        .saturating_mul(deep.buffer_bytes() as u64);
    let is_short = report.total_memory > 0 && report.free_memory < wanted;
    Ok(if cluster.comm.any(is_short)? {
        grid
    } else {
        deep
    })
}

impl Engine {
    /// Spreads the grid over the ranks, and opens the back end.
    pub fn new(
        mut settings: Settings,
        comm: &Communicator,
        distribution: &Distribution,
        options: &BackendOptions,
    ) -> Result<Self> {
        let model = settings.model().clone();
        let cluster = Cluster::join(comm, distribution)?;
        let (size, ghosts) = cluster
            .comm
            .agree(Grid::shape(&mut settings).map_err(Error::from))?;
        let decomposition = cluster.decompose(size, ghosts)?;
        let grid = Grid::new(&mut settings, decomposition.share(cluster.comm.rank()));
        let grid = cluster.comm.agree(grid.map_err(Error::from))?;
        let (device, backend) = cluster.open_backend(options)?;
        let grid = with_margin(grid, &model, &cluster, &*backend)?;
        let elements = Elements::of(&mut settings);
        let mut rank = Rank::open(&model, (grid, elements), decomposition, cluster, backend)?;
        let mut storage = Storage::new(&mut rank)?;

        // All ranks must choose the same fusions, so each plans for the free memory of the rank that has least.
        let own_room = rank.budget.room_for(grid.buffer_bytes());
        let mut shortage = [(i64::MAX as u64).saturating_sub(own_room)];
        rank.cluster.all_reduce(&mut shortage, Combine::Max)?;
        let room = (i64::MAX as u64 - shortage[0])
            .try_into()
            .unwrap_or(usize::MAX);
        let host = Host::new(
            settings,
            grid,
            Target {
                room,
                ..rank.backend.target()
            },
        );
        let mut host = rank.cluster.comm.agree(host.map_err(Error::from))?;
        let mut arrays = storage.arrays(&mut rank, &mut host.settings);
        arrays.share_given_tables()?;
        (0..3).try_for_each(|axis| arrays.check_vertices(axis))?;
        Ok(Engine {
            is_monitored: rank.cluster.comm.any(comm.sink().0.is_some())?,
            soundness: Soundness::default(),
            conf_files: Vec::new(),
            executor: Executor::new(Planner::new(&host), &model),
            clock: Clock::default(),
            assigned: BTreeSet::new(),
            has_own_seed: false,
            timed: HashMap::new(),
            builtins: Default::default(),
            staging: None,
            model,
            grid,
            device,
            host,
            rank,
            storage,
        })
    }

    /// The ranks of this simulation.
    pub fn comm(&self) -> &Communicator {
        &self.rank.cluster.comm
    }

    /// The type in which a field is stored.
    pub fn element(&self, field: FieldId) -> Type {
        self.rank.elements[field]
    }

    /// The arrays, profiles and outputs.
    pub fn arrays(&mut self) -> ArrayAccess<'_> {
        self.storage.arrays(&mut self.rank, &mut self.host.settings)
    }

    /// Blocks until one stream, or every stream, of this rank is idle. Not collective.
    pub fn synchronize(&mut self, stream: Option<Stream>) -> Result<()> {
        self.rank.synchronize(stream)
    }

    /// Calls `work` with all that it needs to run steps. Afterwards it queues the launches that are still held back.
    pub fn run<T>(
        &mut self,
        work: impl FnOnce(&mut Host, &mut Running, &mut Clock) -> Result<T>,
    ) -> Result<T> {
        self.rank.join_streams()?;
        self.run_on(None, work)
    }

    fn run_on<T>(
        &mut self,
        by_hand: Option<HostLaunch>,
        work: impl FnOnce(&mut Host, &mut Running, &mut Clock) -> Result<T>,
    ) -> Result<T> {
        let mut running = Running {
            executor: &mut self.executor,
            rank: &mut self.rank,
            storage: &mut self.storage,
            by_hand,
        };
        let outcome = work(&mut self.host, &mut running, &mut self.clock);
        let drained = running.drain(&mut self.host.settings);
        self.show_warnings();
        outcome.and_then(|value| drained.map(|()| value))
    }

    fn show_warnings(&mut self) {
        let warnings = self.host.take_warnings().map(Notice::Warning);
        self.rank.cluster.comm.tell(warnings);
    }

    /// Finds out what these `ComputeSteps` will do when they run one after another.
    pub fn survey(&mut self, runs: &[(StepsId, Moment)]) -> Survey {
        let filled = self.arrays().written();
        let survey = self
            .host
            .survey(&self.executor.planner, &self.executor.state, runs, &filled);
        self.show_warnings();
        survey
    }

    /// Compiles all launches of a survey in one batch. It fails if the survey has found a fault, or the fields would
    /// not fit in memory.
    pub fn prepare(&mut self, survey: &Survey) -> Result<()> {
        Error::of_refusals(&survey.refusals)?;
        let bytes = |state: &alfven_step::State| state.bytes(&self.grid, &self.rank.elements);
        let more = bytes(&survey.exit).saturating_sub(bytes(&self.executor.state));
        self.rank.budget.require_buffers(&self.grid, more)?;
        self.executor.compile(
            &mut self.rank,
            (0..survey.sights.len()).flat_map(|run| survey.plans(run)),
        )?;
        // A kernel that reads a field by index can see any of its ghosts, so they must be kept from the first step on.
        let is_news = |field: &FieldId| {
            survey.exit.is_indexed(*field) && !self.executor.state.is_indexed(*field)
        };
        let indexed = Vec::from_iter(FieldId::all(&self.model).filter(is_news));
        self.tell(indexed.into_iter().map(StepEvent::Index))
    }

    /// Runs a `ComputeSteps` for a host program, once for each value of `AC_ITERATION_NUMBER`. It may return
    /// before the device has finished.
    pub fn advance(
        &mut self,
        steps: StepsId,
        iterations: Range<u64>,
        moves_clock: bool,
    ) -> Result<()> {
        let count = iterations.end - iterations.start;
        let timed = match self.timed.get(&steps) {
            Some(&timed) => timed,
            None if count == 0 => return Ok(()),
            None => {
                let timed = time_step::with_length(&mut self.host, steps);
                let runs = [0, 1].map(|iteration| (steps, self.clock.moment(iteration)));
                let survey = self.survey(&runs[..count.min(2) as usize]);
                self.prepare(&survey)?;
                *self.timed.entry(steps).or_insert(timed)
            }
        };
        self.run(|host, running, clock| {
            for iteration in iterations {
                let length = host.run(
                    if moves_clock { timed } else { steps },
                    clock.moment(iteration),
                    running,
                )?;
                if moves_clock {
                    clock.tick(length.unwrap_or(Scalar::from(1.0)));
                }
            }
            Ok(())
        })
    }

    /// Fills every ghost of every communicated field that a `BoundConds` governs.
    pub fn apply_bounds(&mut self, bounds: BoundsId) -> Result<()> {
        let mut b = Builder::for_steps();
        let always = b.constant(true);
        b.command(Command::Fill(bounds), Vec::new(), always);
        let (name, origin) = (
            self.model[bounds].name.clone(),
            self.model[bounds].origin.clone(),
        );
        let steps = self.host.add_steps(Steps {
            name,
            origin,
            bounds: None,
            body: b.finish(Vec::new()),
        });
        let moment = self.clock.moment(0);
        self.run(|host, running, _| host.run(steps, moment, running).map(drop))
    }

    /// Runs a kernel on a global box. It swaps nothing and refreshes no ghost of the whole grid.
    pub fn launch(
        &mut self,
        stream: Stream,
        kernel: KernelId,
        arguments: &[Scalar],
        region: Box3,
    ) -> Result<()> {
        let declared = &self.model[kernel];
        let types: Vec<_> = declared
            .arguments
            .iter()
            .flat_map(|(_, ty)| ty.leaves())
            .collect();
        if types.len() != arguments.len() {
            let (name, wanted, given) = (&declared.name, types.len(), arguments.len());
            return Err(Error::Invalid(format!(
                "the arguments of `{name}` are {wanted} values, not {given}"
            )));
        }
        let arguments: Vec<Known> = arguments
            .iter()
            .zip(types)
            .map(|(argument, ty)| argument.convert(ty).into())
            .collect();
        let moment = self.clock.moment(0);
        self.run_on(Some(HostLaunch { stream, region }), |host, running, _| {
            host.launch(kernel, &arguments, moment, running)
        })?;
        self.arrays().settle_tables()
    }

    /// Tells the planner what a host program has done to fields and arrays outside a step, so that it knows which
    /// ghosts are stale.
    fn tell(&mut self, events: impl IntoIterator<Item = StepEvent>) -> Result<()> {
        let moment = self.clock.moment(0);
        self.run_on(None, |host, running, _| host.tell(events, moment, running))
    }

    /// Exchanges the in and out buffers of a field. An auxiliary field has only one.
    pub fn swap(&mut self, field: FieldId) -> Result<()> {
        self.rank.join_streams()?;
        self.tell([StepEvent::Swap(field)])
    }

    /// Exchanges the in and out buffers of a profile.
    pub fn swap_profile(&mut self, profile: ArrayId) -> Result<()> {
        self.arrays().swap_now(profile)?;
        self.tell([StepEvent::Changed(Item::Array(profile))])
    }

    /// Sets the elements of an array from `start` on. A profile is indexed over the whole grid.
    pub fn write_array(
        &mut self,
        array: ArrayId,
        side: Side,
        start: usize,
        values: &[Scalar],
    ) -> Result<()> {
        self.arrays().write(array, side, start, values)?;
        self.tell([StepEvent::Changed(Item::Array(array))])
    }

    /// One buffer of a field. The out buffer of an auxiliary field is its in buffer.
    fn buffer(&mut self, field: FieldId, side: Side) -> Result<Buffer> {
        let is_out = side == Side::Out && !self.model[field].auxiliary;
        if is_out && !self.executor.state.has_out(field) {
            self.tell([StepEvent::Open(field, side)])?;
        }
        self.make_readable(&[field])?;
        Ok(self.storage.fields.buffer(field, is_out.into()).clone())
    }

    /// Whether a field has memory. One that has none is zero. It is the same on every rank.
    pub fn is_filled(&self, field: FieldId) -> bool {
        self.executor.state.is_filled(field)
    }

    fn make_readable(&mut self, fields: &[FieldId]) -> Result<()> {
        (self.storage.fields).make_readable(&mut self.rank, fields.iter().copied())
    }

    /// One buffer of a field, for a caller that will change it. Its ghosts then count as stale. It sends no message.
    pub fn buffer_to_change(&mut self, field: FieldId, side: Side) -> Result<Buffer> {
        self.tell([StepEvent::Open(field, side)])?;
        self.buffer(field, side)
    }

    /// The elements of an output. One that is not global has those of rank 0.
    pub fn output(&mut self, output: ArrayId) -> Result<Vec<Scalar>> {
        let mut values = self.arrays().read(output, Side::In)?;
        if self.model[output].kind == (alfven_ir::ArrayKind::Output { global: false }) {
            self.comm().take_from_first_rank(&mut values)?;
        }
        Ok(values)
    }

    /// The bytes of device memory that the fields, arrays and accumulators take on this rank.
    pub fn memory_in_use(&self) -> u64 {
        self.rank.budget.committed()
    }

    /// See [`parameter_value`]. Not collective.
    pub fn parameter(&mut self, parameter: ParameterId) -> Result<Vec<Scalar>> {
        parameter_value(&mut self.host.settings, parameter)
    }
}

/// The scalars of a parameter, such as the three of a `real3`. It is an error if one of them is not set.
pub(crate) fn parameter_value(
    settings: &mut Settings,
    parameter: ParameterId,
) -> Result<Vec<Scalar>> {
    let model = settings.model().clone();
    let (leaves, name) = (settings.value(parameter)?, &model[parameter].name);
    match leaves.iter().find_map(|leaf| leaf.unset) {
        None => Ok(leaves.iter().map(|leaf| leaf.scalar).collect()),
        Some(unset) if unset == Item::Parameter(parameter) => {
            Err(Error::Invalid(format!("`{name}` is not set")))
        }
        Some(unset) => Err(Error::Invalid(format!(
            "`{name}` is computed from `{}`, which is not set",
            unset.name(&model)
        ))),
    }
}
