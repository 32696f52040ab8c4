//! The core of a simulation, which knows a model by the numbers of its IR.
//!
//! - [`program`] specialises kernels and keeps the values that the host computes for their launches.
//! - [`sequence`] prepares a `ComputeSteps` and [`steps`] runs it. Before each call, [`ghosts`] and [`walls`]
//!   refresh what it [`needs`]; after it come its [`reductions`] and [`swaps`].
//! - [`launch`] binds buffers and launches; [`fields`] and [`arrays`] own the memory, within a [`budget`].
//! - [`manual`], [`fills`], [`transfer`], [`streams`] and [`statistics`] are what a host program does by itself.
//!
//! Under several ranks every method is collective unless it says otherwise: the ranks track which
//! ghosts are stale separately, and agree because they make the same calls.

mod arrays;
mod budget;
mod costs;
mod fields;
mod fills;
mod fusion;
mod ghosts;
mod grid;
mod launch;
mod manual;
mod needs;
mod overlap;
mod parameters;
mod probes;
mod profiles;
mod program;
mod projection;
mod reductions;
mod selection;
mod sequence;
mod statistics;
mod steps;
mod streams;
mod swaps;

mod transfer;
mod walls;

pub use costs::KernelReport;
pub(crate) use grid::Grid;
pub(crate) use parameters::take_from_first_rank;
pub(crate) use probes::Points;
pub(crate) use projection::Sightlines;
pub(crate) use selection::Selection;
pub(crate) use sequence::SequenceId;
pub(crate) use streams::Ticket;

use crate::backend::{self, Backend, Device};
use crate::cluster::{BackendOptions, Cluster};
use crate::halo::Halo;
use crate::transport::TableGroup;
use crate::{Communicator, Distribution, Result};
use alfven_ir::{BoundsId, Box3, KernelId, Model, ParameterId, Settings};

use std::collections::HashMap;
use std::sync::Arc;

/// The state of the random numbers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Randomness {
    pub seed: u64,
    /// The kernel calls so far.
    pub calls: u64,
}

impl Randomness {
    /// The key of the next call. The calls of one seed have distinct keys.
    fn key(self) -> i64 {
        const ODD_GOLDEN_RATIO: u64 = 0x9e37_79b9_7f4a_7c15;
        self.seed
            .wrapping_mul(ODD_GOLDEN_RATIO)
            .wrapping_add(self.calls) as i64
    }
}

/// One rank's part of a simulation.
pub(crate) struct Engine {
    pub model: Arc<Model>,
    pub grid: Grid,
    pub random: Randomness,
    /// The inputs that a run sets anew in every step, and that are therefore no part of its state.
    pub fed: Vec<alfven_ir::ParameterId>,
    /// While it is set, each call of a sequence is waited for, and its end is noted here.
    pub call_ends: Option<Vec<std::time::Instant>>,
    /// What `Device::Auto` came to.
    pub device: Device,
    host: program::Host,
    /// The parameters on which the storage rests, sorted.
    shaping: Vec<ParameterId>,
    fields: Vec<fields::Field>,
    /// The model's arrays, then their shadows: see [`alfven_ir::derive::shadowed`].
    arrays: Vec<arrays::Array>,
    accumulators: reductions::Accumulators,
    budget: budget::Budget,
    /// Each is taken out while it is in use. The model's `ComputeSteps` come first.
    sequences: Vec<sequence::Sequence>,
    /// By [`BoundsId`], once needed, and last those of a sequence that names none. Each is taken out while it is in use.
    walls: Vec<Option<Box<walls::Walls>>>,
    /// The conditions under which the fresh ghosts were filled.
    bounds_in_force: Option<BoundsId>,
    /// Counts runs of a `ComputeSteps`, from 1. Ghosts at walls are fresh for one run only.
    run: u64,
    /// The kernels that the host has launched by itself.
    launched: HashMap<KernelId, program::Invocation>,
    /// The routines that do two calls at once.
    fused_code: Vec<Arc<program::Code>>,
    builtins: statistics::Builtins,
    streams: streams::Streams,
    scratch: launch::Scratch,
    /// Kept between blocking copies, since page-locked memory is slow to get.
    staging: Option<backend::Buffer>,
    /// Whether a call has tried out overlap, or waited to, since [`Engine::is_tuning`] was last asked.
    tried_overlap: bool,
    /// One for each set of axes that a profile has been merged along.
    profile_merges: Vec<profiles::Merge>,
    /// Formed when the first table is shared.
    pub table_group: Option<TableGroup>,
    pub halo: Halo,
    pub backend: Box<dyn Backend>,
    pub cluster: Cluster,
}

impl Engine {
    /// Spreads the grid over the ranks, opens the back end and allocates the fields.
    pub fn new(
        mut settings: Settings,
        comm: &Communicator,
        distribution: &Distribution,
        options: &BackendOptions,
    ) -> Result<Self> {
        let model = settings.model().clone();
        let cluster = Cluster::join(comm, distribution)?;
        let grid = Grid::new(&mut settings, &cluster)?;
        let (device, mut backend) = cluster.open_backend(options)?;
        let allocated = budget::Budget::new(&*backend, &cluster).and_then(|mut budget| {
            let fields = fields::allocate(&model, &grid, &mut budget, &mut *backend)?;
            Ok((budget, fields))
        });
        let (budget, fields) = cluster.comm.agree(allocated)?;
        let halo = Halo::new(
            &cluster,
            &grid.decomposition,
            &mut *backend,
            grid.layout,
            fields.len(),
            grid.element_bytes,
        )?;
        let mut engine = Engine {
            shaping: parameters::shaping(&settings),
            host: program::Host::new(settings, &grid, &cluster.comm),
            arrays: (0..2 * model.arrays.len())
                .map(|_| arrays::Array::default())
                .collect(),
            sequences: model.steps.iter().map(sequence::Sequence::of).collect(),
            walls: (0..=model.bounds.len()).map(|_| None).collect(),
            random: Randomness::default(),
            fed: Vec::new(),
            call_ends: None,
            accumulators: Default::default(),
            bounds_in_force: None,
            run: 0,
            launched: HashMap::new(),
            fused_code: Vec::new(),
            builtins: Default::default(),
            streams: Default::default(),
            scratch: Default::default(),
            staging: None,
            tried_overlap: false,
            profile_merges: Vec::new(),
            table_group: None,
            model,
            grid,
            device,
            fields,
            budget,
            halo,
            backend,
            cluster,
        };
        let checked = engine.check_given_arrays();
        engine.comm().agree(checked)?;
        engine.share_given_tables()?;
        Ok(engine)
    }

    /// The ranks of this simulation.
    pub fn comm(&self) -> &Communicator {
        &self.cluster.comm
    }

    /// The vertices for which this rank answers: see [`Grid::owned_by`].
    fn owned(&self) -> Box3 {
        self.grid.owned_by(self.comm().rank())
    }
}

impl Drop for Engine {
    fn drop(&mut self) {
        // Queued work uses the buffers. If the device has failed, there is none left to wait for.
        let _ = self.backend.synchronize(None);
    }
}
