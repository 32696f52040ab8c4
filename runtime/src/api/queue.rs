//! Streams, and copies that run beside the host.

use super::{Data, Faces, Field, Kernel, Model, Parity, Part, Real, Region, Simulation};
use crate::backend::{self, Buffer, host};
use crate::engine::{Engine, Selection, Typed};
use crate::rank::CopyTicket;
use crate::soundness::CallGuard;
use crate::{Error, Result};
use alfven_ir::FieldId;
use ndarray::{ArrayView3, ArrayViewMut3};
use std::fmt;
use std::marker::PhantomData;

/// A queue of work on a simulation's device. See [`Simulation::on`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Stream {
    simulation: u64,
    stream: backend::Stream,
}

/// Host memory that the device can copy to and from while the program goes on.
///
/// A copy takes the buffer away, and [`Simulation::wait`] gives it back, so it cannot be read, changed or
/// freed in between.
pub struct HostBuffer<T> {
    simulation: u64,
    memory: Buffer,
    shape: [usize; 3],
    element: PhantomData<T>,
}

impl<T> fmt::Debug for HostBuffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("HostBuffer")
            .field("shape", &self.shape)
            .finish_non_exhaustive()
    }
}

impl<T: Real> HostBuffer<T> {
    /// The elements, indexed `[z, y, x]`.
    pub fn view(&self) -> ArrayView3<'_, T> {
        // SAFETY: the memory is aligned, initialised and of this shape. While the caller has the buffer,
        // no copy is under way, since each keeps it inside its `Transfer` until it has ended.
        unsafe { ArrayView3::from_shape_ptr(self.shape, host::pointer(&self.memory).cast()) }
    }

    /// The elements, to be changed.
    pub fn view_mut(&mut self) -> ArrayViewMut3<'_, T> {
        // SAFETY: as in `view`, and the borrow is exclusive.
        unsafe { ArrayViewMut3::from_shape_ptr(self.shape, host::pointer(&self.memory).cast()) }
    }
}

/// A copy that is under way. If it is dropped, the copy still ends before its buffer is freed.
#[derive(Debug)]
#[must_use = "`Simulation::wait` gives the buffer back"]
pub struct Transfer<T> {
    buffer: HostBuffer<T>,
    ticket: CopyTicket,
}

/// A simulation, with the stream on which work is to be queued.
///
/// Work on one stream runs in order. It follows all that the simulation's own methods queued before, and
/// precedes all that they queue afterwards. Two streams are not ordered, so neither may write vertices
/// that the other uses.
#[derive(Debug)]
pub struct Queue<'a, M: Model> {
    simulation: &'a mut Simulation<M>,
    stream: Stream,
}

impl<M: Model> Simulation<M> {
    /// A new stream. On a CPU, work is done at once on any stream.
    pub fn create_stream(&mut self) -> Result<Stream> {
        let _call = self.engine.soundness.enter()?;
        let stream = self.engine.rank.backend.create_stream(false)?;
        Ok(Stream {
            simulation: self.identity,
            stream,
        })
    }

    /// Queues work on a stream, as in `simulation.on(stream).launch(..)`.
    pub fn on(&mut self, stream: Stream) -> Queue<'_, M> {
        Queue {
            simulation: self,
            stream,
        }
    }

    pub(super) fn main(&mut self) -> Queue<'_, M> {
        self.on(Stream {
            simulation: self.identity,
            stream: backend::Stream::MAIN,
        })
    }

    /// A buffer of zeros for asynchronous copies. For a GPU it is page-locked.
    pub fn host_buffer(&mut self, shape: [usize; 3]) -> Result<HostBuffer<M::Real>> {
        let _call = self.engine.soundness.enter()?;
        let element_bytes = size_of::<M::Real>();
        if element_bytes != self.engine.grid.element_bytes {
            return Err(Error::Invalid(
                "an asynchronous copy cannot convert between precisions".to_owned(),
            ));
        }
        let bytes = shape.iter().try_fold(element_bytes, |bytes, &extent| {
            bytes.checked_mul(extent.max(1))
        });
        let too_large = || Error::Invalid(format!("a host buffer of shape {shape:?} is too large"));
        let memory = self
            .engine
            .rank
            .backend
            .allocate_staging(bytes.ok_or_else(too_large)?)?;
        Ok(HostBuffer {
            simulation: self.identity,
            memory,
            shape,
            element: PhantomData,
        })
    }

    /// Waits for a copy to end, and returns its buffer.
    pub fn wait(&mut self, transfer: Transfer<M::Real>) -> Result<HostBuffer<M::Real>> {
        let _call = self.engine.soundness.enter()?;
        self.require_own("transfer", transfer.buffer.simulation)?;
        self.engine.rank.wait(transfer.ticket)?;
        Ok(transfer.buffer)
    }

    pub(super) fn require_own(&self, what: &str, simulation: u64) -> Result<()> {
        if simulation != self.identity {
            return Err(Error::Invalid(format!(
                "the {what} belongs to another simulation"
            )));
        }
        Ok(())
    }
}

impl<M: Model> Queue<'_, M> {
    fn enter(&self) -> Result<(CallGuard, backend::Stream)> {
        self.simulation
            .require_own("stream", self.stream.simulation)?;
        Ok((
            self.simulation.engine.soundness.enter()?,
            self.stream.stream,
        ))
    }

    fn select(&self, field: Field<M>, part: Part) -> Result<(FieldId, Selection)> {
        let engine = &self.simulation.engine;
        Ok((field.id(&engine.model)?, part.inside(&engine.grid)?))
    }

    /// As [`Simulation::launch`]. A kernel that reduces waits for all streams.
    pub fn launch<A: Data>(
        &mut self,
        kernel: Kernel<M, A>,
        arguments: A,
        region: impl Into<Region>,
    ) -> Result<()> {
        let (_call, stream) = self.enter()?;
        let Simulation {
            engine, scalars, ..
        } = self.simulation;
        scalars.clear();
        arguments.flatten(&mut |leaf| scalars.push(leaf));
        let (kernel, region) = (
            kernel.id(&engine.model)?,
            region.into().inside(&engine.grid)?,
        );
        engine.launch(stream, kernel, scalars, region)
    }

    /// As [`Simulation::fill_periodic`].
    pub fn fill_periodic(&mut self, fields: &[Field<M>], region: impl Into<Region>) -> Result<()> {
        let ((_call, stream), fields) = (self.enter()?, self.simulation.ids(fields)?);
        let engine = &mut self.simulation.engine;
        let region = region.into().inside(&engine.grid)?;
        engine.fill_periodic(stream, &fields, region)
    }

    /// As [`Simulation::fill_mirrored`].
    pub fn fill_mirrored(
        &mut self,
        fields: &[Field<M>],
        faces: Faces,
        parity: Parity,
        region: impl Into<Region>,
    ) -> Result<()> {
        let ((_call, stream), fields) = (self.enter()?, self.simulation.ids(fields)?);
        let engine = &mut self.simulation.engine;
        let region = region.into().inside(&engine.grid)?;
        let sign = match parity {
            Parity::Symmetric => 1.0,
            Parity::Antisymmetric => -1.0,
        };
        engine.fill_mirrored(stream, &fields, faces.0, sign, region)
    }

    /// As [`Simulation::copy`].
    pub fn copy(
        &mut self,
        from: Field<M>,
        from_part: impl Into<Part>,
        to: Field<M>,
        to_part: impl Into<Part>,
    ) -> Result<()> {
        let (_call, stream) = self.enter()?;
        let from = self.select(from, from_part.into())?;
        let to = self.select(to, to_part.into())?;
        self.simulation
            .engine
            .copy(stream, (from.0, &from.1), (to.0, &to.1))
    }

    /// Starts to copy part of a field into a buffer of its shape. Under several ranks, each copies only
    /// its own vertices, so the usual part is its [`subdomain`](Simulation::subdomain).
    pub fn read(
        &mut self,
        field: Field<M>,
        part: impl Into<Part>,
        buffer: HostBuffer<M::Real>,
    ) -> Result<Transfer<M::Real>> {
        self.transfer(field, part.into(), buffer, Engine::queue_read)
    }

    /// Starts to copy a buffer into part of a field. Under several ranks, each copies only its own vertices.
    pub fn write(
        &mut self,
        field: Field<M>,
        part: impl Into<Part>,
        buffer: HostBuffer<M::Real>,
    ) -> Result<Transfer<M::Real>> {
        self.transfer(field, part.into(), buffer, Engine::queue_write)
    }

    fn transfer(
        &mut self,
        field: Field<M>,
        part: Part,
        buffer: HostBuffer<M::Real>,
        queue: fn(&mut Engine, backend::Stream, FieldId, &Selection, Typed) -> Result<CopyTicket>,
    ) -> Result<Transfer<M::Real>> {
        let (_call, stream) = self.enter()?;
        let (field, selection) = self.select(field, part)?;
        let simulation = &mut *self.simulation;
        simulation.require_own("host buffer", buffer.simulation)?;
        simulation.require_shape(field, &buffer.shape, part.shape())?;
        let real = simulation.engine.model.precision.real();
        let ticket = queue(
            simulation.engine(),
            stream,
            field,
            &selection,
            (&buffer.memory, real),
        )?;
        Ok(Transfer { buffer, ticket })
    }

    /// Waits until this stream is idle.
    pub fn synchronize(&mut self) -> Result<()> {
        let (_call, stream) = self.enter()?;
        self.simulation.engine.synchronize(Some(stream))
    }
}
