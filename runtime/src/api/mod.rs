//! The typed Rust API. [`Simulation`] wraps an [`Engine`], and takes handles whose types say which model they belong
//! to.

mod advance;
mod builder;
mod copies;
mod data;
mod handles;
mod history;
mod lookup;
mod phases;
mod probes;
mod queue;
mod reduce;
mod region;

pub use builder::Builder;
pub use data::{Data, Element, Real};
pub use handles::{
    Array, Bounds, Definition, Dynamic, Field, Input, Kernel, Model, Output, Parameter, Profile,
    Steps, Variable, make,
};
pub(crate) use history::History;
pub use phases::StepTimes;
pub use probes::{Probes, Projection};
pub use queue::{HostBuffer, Queue, Stream, Transfer};
pub use reduce::{Quantity, Statistic};
pub use region::{Faces, Parity, Part, Region};

use crate::engine::Engine;
use crate::pacing::Stride;
use crate::{Clock, Communicator, Decomposition, Device, DeviceReport, KernelReport, Result};
use alfven_ir::{FieldId, Scalar, Side, StepsId};
use std::collections::HashMap;
use std::fmt;
use std::marker::PhantomData;

/// A model with its grid, its data and the device that it runs on.
///
/// Under several ranks each owns one `Simulation`, and all of them must make the same calls in the same
/// order. Indices and arrays refer to the whole grid, so a program does not change with the rank count.
///
/// Methods queue their work and may return before the device has done it. Those that return data wait.
///
/// After a panic in one of its methods, it refuses further work with [`Error::Broken`](crate::Error::Broken).
pub struct Simulation<M: Model> {
    engine: Box<Engine>,
    /// What earlier runs and restarts have left for the next run.
    pub(crate) history: Box<History>,
    /// The size of a batch, for each `ComputeSteps` that has needed several batches.
    strides: HashMap<StepsId, Stride>,
    /// Tells its streams and host buffers from those of other simulations.
    identity: u64,
    /// Scratch, so that setting a value allocates nothing.
    scalars: Vec<Scalar>,
    model: PhantomData<fn() -> M>,
}

impl<M: Model> fmt::Debug for Simulation<M> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let mut summary = f.debug_struct("Simulation");
        summary
            .field("grid", &self.engine.grid.size)
            .field("device", &self.device())
            .finish_non_exhaustive()
    }
}

impl<M: Model> Simulation<M> {
    /// Starts to set up a simulation.
    pub fn builder() -> Builder<M> {
        Builder::new(M::definition())
    }

    /// Runs a `ComputeSteps` once, such as the one that sets the simulation up. It is no step of the clock.
    pub fn run(&mut self, steps: Steps<M>) -> Result<()> {
        let _call = self.engine.soundness.enter()?;
        let steps = steps.id(&self.engine.model)?;
        self.take_steps(steps, 1, false)
    }

    /// Runs a `ComputeSteps` `count` times. The result is that of `count` calls of [`run`](Self::run),
    /// but the device may fuse steps, `AC_ITERATION_NUMBER` counts up from 0, and each is a step of the clock
    /// that `AC_step` and `AC_time` show.
    ///
    /// # Errors
    /// If a kernel reads a parameter that is not set, or ghosts that no boundary condition fills. Nothing
    /// has run by then, unless the step had to wait for an output or go round a loop to get there.
    pub fn advance(&mut self, steps: Steps<M>, count: u64) -> Result<()> {
        let _call = self.engine.soundness.enter()?;
        let steps = steps.id(&self.engine.model)?;
        self.take_steps(steps, count, true)
    }

    /// Fills the ghosts of all communicated fields from a `BoundConds`.
    pub fn apply(&mut self, bounds: Bounds<M>) -> Result<()> {
        let _call = self.engine.soundness.enter()?;
        let bounds = bounds.id(&self.engine.model)?;
        self.engine.apply_bounds(bounds)
    }

    /// Sets a parameter, an input or an output, for the work that is queued from now on. Defaults that
    /// depend on it follow. Under several ranks, the value of rank 0 wins.
    ///
    /// # Errors
    /// If it changes a `run_const` or the shape of the grid. Those belong in the [`Builder`].
    pub fn set<V: Variable<M>>(&mut self, variable: V, value: V::Value) -> Result<()> {
        let _call = self.engine.soundness.enter()?;
        self.scalars.clear();
        value.flatten(&mut |leaf| self.scalars.push(leaf));
        self.engine.comm().take_from_first_rank(&mut self.scalars)?;
        match variable.item(&self.engine.model)? {
            alfven_ir::Item::Parameter(parameter) => {
                Ok(self.engine.host.give(parameter, &self.scalars)?)
            }
            alfven_ir::Item::Array(output) => {
                self.engine.write_array(output, Side::In, 0, &self.scalars)
            }
        }
    }

    /// The value of a parameter, an input or an output.
    ///
    /// # Errors
    /// If it has neither a value nor a default.
    pub fn get<V: Variable<M>>(&mut self, variable: V) -> Result<V::Value> {
        let _call = self.engine.soundness.enter()?;
        let leaves = match variable.item(&self.engine.model)? {
            alfven_ir::Item::Parameter(parameter) => self.engine.parameter(parameter)?,
            alfven_ir::Item::Array(output) => self.engine.arrays().read(output, Side::In)?,
        };
        let mut leaves = leaves.into_iter();
        Ok(V::Value::gather(&mut || leaves.next().unwrap_or(0.into())))
    }

    /// Runs a kernel on a box, with a tuple of its arguments. Unlike a `ComputeSteps` it refreshes no
    /// ghosts and swaps nothing: what it writes stays in the out buffers until [`swap`](Self::swap).
    ///
    /// # Errors
    /// If the box, or a stencil from it, leaves the grid and its ghosts.
    pub fn launch<A: Data>(
        &mut self,
        kernel: Kernel<M, A>,
        arguments: A,
        region: impl Into<Region>,
    ) -> Result<()> {
        self.main().launch(kernel, arguments, region)
    }

    /// Exchanges the in and out buffers of a field. Nothing is copied.
    pub fn swap(&mut self, field: Field<M>) -> Result<()> {
        let _call = self.engine.soundness.enter()?;
        let field = field.id(&self.engine.model)?;
        self.engine.swap(field)
    }

    /// Exchanges the in and out buffers of a profile.
    pub fn swap_profile(&mut self, profile: Profile<M>) -> Result<()> {
        let _call = self.engine.soundness.enter()?;
        let profile = profile.id(&self.engine.model)?;
        self.engine.swap_profile(profile)
    }

    /// Sets each ghost in `region` to the interior vertex whose periodic image it is.
    pub fn fill_periodic(&mut self, fields: &[Field<M>], region: impl Into<Region>) -> Result<()> {
        self.main().fill_periodic(fields, region)
    }

    /// Sets each ghost in `region` that lies beyond one of `faces` to its mirror image in the outermost
    /// interior vertex. Edges and corners mirror the ghosts of the earlier axes. No interior vertex changes.
    pub fn fill_mirrored(
        &mut self,
        fields: &[Field<M>],
        faces: Faces,
        parity: Parity,
        region: impl Into<Region>,
    ) -> Result<()> {
        self.main().fill_mirrored(fields, faces, parity, region)
    }

    /// Waits until every stream of every rank is idle.
    pub fn synchronize(&mut self) -> Result<()> {
        let _call = self.engine.soundness.enter()?;
        self.engine.synchronize(None)?;
        self.engine.comm().barrier()
    }

    /// How many CUDA graphs this rank has launched.
    #[doc(hidden)]
    pub fn replays(&self) -> u64 {
        self.engine.rank.backend.replays()
    }

    /// The steps that [`advance`](Self::advance) and a [`Run`](crate::Run) have taken, and the time.
    pub fn clock(&self) -> Clock {
        self.engine.clock
    }

    /// The interior of the whole grid.
    pub fn interior(&self) -> Region {
        Region::of(self.engine.grid.interior())
    }

    /// The whole grid with its ghosts.
    pub fn padded(&self) -> Region {
        Region::of(self.engine.grid.padded())
    }

    /// The part of the interior that this rank computes.
    pub fn subdomain(&self) -> Region {
        Region::of(self.engine.grid.subdomain())
    }

    /// The ranks of this simulation.
    pub fn communicator(&self) -> &Communicator {
        self.engine.comm()
    }

    /// How the grid is spread over them.
    pub fn decomposition(&self) -> &Decomposition {
        &self.engine.rank.decomposition
    }

    /// The kind of device in use. It is never [`Device::Auto`].
    pub fn device(&self) -> Device {
        self.engine.device
    }

    /// What this rank's device says about itself.
    pub fn device_report(&self) -> Result<DeviceReport> {
        self.engine.rank.backend.report()
    }

    /// The bytes of device memory that this rank's fields, arrays and reductions take. A field that nothing has
    /// filled takes none.
    pub fn memory_in_use(&self) -> u64 {
        self.engine.memory_in_use()
    }

    /// Whether launches have tried out schedules, or overlap with halos, since this was last asked. That changes
    /// their time but no bit of their results. Schedules are cached on disk for later runs.
    pub fn is_tuning(&mut self) -> bool {
        self.engine.is_tuning()
    }

    /// How each call of a `ComputeSteps` runs, and what it costs.
    pub fn kernel_reports(&mut self, steps: Steps<M>) -> Result<Vec<KernelReport>> {
        let _call = self.engine.soundness.enter()?;
        let steps = steps.id(&self.engine.model)?;
        Ok(self
            .engine
            .kernel_reports(steps)?
            .into_iter()
            .map(|(report, _)| report)
            .collect())
    }

    fn ids(&self, fields: &[Field<M>]) -> Result<Vec<FieldId>> {
        let model = &self.engine.model;
        fields.iter().map(|field| field.id(model)).collect()
    }

    /// The untyped core, to look at.
    pub(crate) fn core(&self) -> &Engine {
        &self.engine
    }

    /// The untyped core, for the rest of this crate.
    pub(crate) fn engine(&mut self) -> &mut Engine {
        &mut self.engine
    }

    pub(crate) fn engine_and_history(&mut self) -> (&mut Engine, &mut History) {
        (&mut self.engine, &mut self.history)
    }
}
