//! Streams beside the main one, and copies that are still under way.
//!
//! Work on a side stream follows all that the main stream held when it was queued, and the main
//! stream's next work follows it. Side streams are not ordered among themselves.

use super::Engine;
use crate::Result;
use crate::backend::{BoxCopy, Buffer, CopyList, Event, Stream};

/// Names queued copies, so that they can be waited for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Ticket(u64);

struct InFlight {
    ticket: Ticket,
    stream: Stream,
    done: Event,
    list: CopyList,
    /// Kept alive until the copies have ended, whatever their owners do.
    _buffers: Vec<Buffer>,
}

#[derive(Default)]
pub(super) struct Streams {
    /// The side streams with work that the main stream does not yet wait for.
    forked: Vec<Stream>,
    in_flight: Vec<InFlight>,
    spare_events: Vec<Event>,
    tickets: u64,
}

impl Engine {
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
    pub(super) fn enter_stream(&mut self, stream: Stream) -> Result<()> {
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

    /// Queues copies of reals that run only once. Not collective.
    pub(super) fn queue_copies(
        &mut self,
        stream: Stream,
        copies: &[BoxCopy],
        buffers: &[&Buffer],
    ) -> Result<Ticket> {
        self.retire_copies()?;
        self.streams.tickets += 1;
        let ticket = Ticket(self.streams.tickets);
        if !copies.is_empty() {
            let (done, list) = (
                self.take_event()?,
                self.backend
                    .prepare_copies(copies, self.grid.element_bytes)?,
            );
            let _buffers = buffers.iter().copied().cloned().collect();
            self.streams.in_flight.push(InFlight {
                ticket,
                stream,
                done,
                list,
                _buffers,
            });
            self.backend.run_copies(stream, list, buffers)?;
            self.backend.record(stream, done)?;
        }
        Ok(ticket)
    }

    /// Blocks until queued copies have ended. Not collective.
    pub fn wait(&mut self, ticket: Ticket) -> Result<()> {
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
                self.backend.release_copies(ended.list);
                self.streams.spare_events.push(ended.done);
            }
        }
        Ok(())
    }
}
