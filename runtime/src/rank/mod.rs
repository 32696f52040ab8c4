//! What one rank computes with: its device, its part of the grid, its [`Budget`] of memory and its links to the other
//! ranks.
//!
//! It also keeps the streams in order. Work on a side stream follows all that the main stream held when that work was
//! queued, and the main stream's next work follows it in turn. Side streams are not ordered among themselves.

mod budget;
mod conversion;

pub(crate) use budget::Budget;

use crate::backend::{Backend, BoxCopy, Buffer, CopyList, Event, Stream, Strided};
use crate::cluster::Cluster;
use crate::halo::Halo;
use crate::{Decomposition, Result};
use alfven_ir::{Box3, FieldId, Model, Type};
use alfven_step::{Elements, Grid};
use conversion::Conversions;
use std::array::from_fn;
use std::sync::Arc;

/// What one rank computes with.
pub(crate) struct Rank {
    pub model: Arc<Model>,
    pub grid: Grid,
    pub elements: Elements,
    pub decomposition: Decomposition,
    pub budget: Budget,
    streams: Streams,
    /// The copies that fill a buffer's periodic images along some axes, by its type, once needed.
    wrappings: Vec<(([bool; 3], Type), CopyList)>,
    conversions: Conversions,
    pub halo: Halo,
    pub backend: Box<dyn Backend>,
    pub cluster: Cluster,
}

/// Names queued copies, so that they can be waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct CopyTicket(u64);

struct InFlight {
    ticket: CopyTicket,
    stream: Stream,
    done: Event,
    list: Option<CopyList>,
    /// Kept alive until the copies have ended, whatever their owners do.
    _buffers: Vec<Buffer>,
}

#[derive(Default)]
struct Streams {
    /// The side streams with work that the main stream does not yet wait for.
    forked: Vec<Stream>,
    in_flight: Vec<InFlight>,
    spare_events: Vec<Event>,
    tickets: u64,
}

impl Rank {
    /// Checks that the memory has room for at least one field, and connects to the other ranks. Collective.
    pub fn open(
        model: &Arc<Model>,
        (grid, elements): (Grid, Elements),
        decomposition: Decomposition,
        cluster: Cluster,
        mut backend: Box<dyn Backend>,
    ) -> Result<Self> {
        let count = alfven_step::busy_fields(model);
        let budget = Budget::new(&*backend, &cluster).and_then(|budget| {
            budget
                .require_buffers(&grid, grid.buffer_bytes() as u128)
                .map(|()| budget)
        });
        let budget = cluster.comm.agree(budget)?;
        let halo = Halo::new(
            &cluster,
            &decomposition,
            &mut *backend,
            grid.layout,
            count,
            elements
                .all()
                .iter()
                .map(|element| element.bytes())
                .collect(),
        )?;
        let (streams, wrappings, conversions) = Default::default();
        Ok(Rank {
            model: model.clone(),
            grid,
            elements,
            decomposition,
            budget,
            streams,
            wrappings,
            conversions,
            halo,
            backend,
            cluster,
        })
    }

    /// The [`Rank::periodic_copies`] of a whole buffer of a field, ready to run.
    pub fn wrapping(&mut self, field: FieldId, axes: [bool; 3]) -> Result<CopyList> {
        let key = (axes, self.elements[field]);
        if let Some(&(_, list)) = self.wrappings.iter().find(|(known, _)| *known == key) {
            return Ok(list);
        }
        let copies = self.periodic_copies(axes, self.grid.layout.padded_box());
        let list = self.backend.prepare_copies(&copies, key.1.bytes())?;
        self.wrappings.push((key, list));
        Ok(list)
    }

    /// The copies within one buffer that fill its ghosts along `axes` inside a local box, with this rank
    /// as its own neighbour. They span the ghosts of the other axes.
    pub fn periodic_copies(&self, axes: [bool; 3], within: Box3) -> Vec<BoxCopy> {
        let layout = &self.grid.layout;
        let (mut source, size) = (layout.padded_box(), layout.interior);
        // An interior narrower than its ghosts has several images on each side.
        let mut images = [0; 3];
        for axis in (0..3).filter(|&axis| axes[axis]) {
            (source.start[axis], source.end[axis]) =
                (layout.ghosts[axis], layout.ghosts[axis] + size[axis]);
            images[axis] = (layout.ghosts[axis] + size[axis] - 1) / size[axis];
        }
        let shifts = Box3::new(images.map(|count| -count), images.map(|count| count + 1));
        let copy = |image: [i32; 3]| {
            let shift: [i32; 3] = from_fn(|axis| image[axis] * size[axis]);
            let to = source.shifted(shift).intersect(&within);
            (image != [0; 3] && !to.is_empty()).then(|| BoxCopy {
                from: Strided::in_field(0, layout, from_fn(|axis| to.start[axis] - shift[axis])),
                to: Strided::in_field(0, layout, to.start),
                size: to.size().map(|points| points as usize),
            })
        };
        shifts.points().filter_map(copy).collect()
    }

    fn take_event(&mut self) -> Result<Event> {
        self.streams
            .spare_events
            .pop()
            .map_or_else(|| self.backend.create_event(), Ok)
    }

    /// Makes the later work of `waiter` follow the present work of `stream`.
    fn order(&mut self, stream: Stream, waiter: Stream) -> Result<()> {
        let event = self.take_event()?;
        self.streams.spare_events.push(event);
        self.backend.record(stream, event)?;
        self.backend.wait_for(waiter, event)
    }

    /// Prepares to queue work on a stream. Not collective.
    pub fn enter_stream(&mut self, stream: Stream) -> Result<()> {
        if stream == Stream::MAIN {
            return self.join_streams();
        }
        if !self.streams.forked.contains(&stream) {
            self.streams.forked.push(stream);
        }
        self.order(Stream::MAIN, stream)
    }

    /// Makes the main stream's later work follow that of all others. Not collective.
    pub fn join_streams(&mut self) -> Result<()> {
        while let Some(stream) = self.streams.forked.pop() {
            self.order(stream, Stream::MAIN)?;
        }
        Ok(())
    }

    /// Blocks until one stream, or every stream, of this rank is idle. Not collective.
    pub fn synchronize(&mut self, stream: Option<Stream>) -> Result<()> {
        self.backend.synchronize(stream)?;
        self.retire_copies()
    }

    /// Queues copies that run only once, from elements of the first type to those of the second. Not collective.
    pub fn queue_copies(
        &mut self,
        stream: Stream,
        (copies, types): (&[BoxCopy], [Type; 2]),
        buffers: &[&Buffer],
    ) -> Result<CopyTicket> {
        self.retire_copies()?;
        self.streams.tickets += 1;
        let ticket = CopyTicket(self.streams.tickets);
        if !copies.is_empty() {
            let done = self.take_event()?;
            let list = (types[0] == types[1])
                .then(|| self.backend.prepare_copies(copies, types[0].bytes()));
            let list = list.transpose()?;
            let _buffers = buffers.iter().copied().cloned().collect();
            self.streams.in_flight.push(InFlight {
                ticket,
                stream,
                done,
                list,
                _buffers,
            });
            match list {
                Some(list) => self.backend.run_copies(stream, list, buffers)?,
                None => self.conversions.queue(
                    (&mut *self.backend, self.grid.layout),
                    stream,
                    (copies, types),
                    buffers,
                )?,
            }
            self.backend.record(stream, done)?;
        }
        Ok(ticket)
    }

    /// Blocks until queued copies have ended. Not collective.
    pub fn wait(&mut self, ticket: CopyTicket) -> Result<()> {
        self.retire_copies()?;
        match self
            .streams
            .in_flight
            .iter()
            .find(|copies| copies.ticket == ticket)
        {
            Some(copies) => self.synchronize(Some(copies.stream)),
            None => Ok(()),
        }
    }

    fn retire_copies(&mut self) -> Result<()> {
        for position in (0..self.streams.in_flight.len()).rev() {
            if self
                .backend
                .has_reached(self.streams.in_flight[position].done)?
            {
                let ended = self.streams.in_flight.swap_remove(position);
                if let Some(list) = ended.list {
                    self.backend.release_copies(list);
                }
                self.streams.spare_events.push(ended.done);
            }
        }
        Ok(())
    }
}

impl Drop for Rank {
    fn drop(&mut self) {
        // Queued work uses the buffers. If the device has failed, there is none left to wait for.
        let _ = self.backend.synchronize(None);
    }
}
