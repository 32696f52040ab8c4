//! Copies of fields and of their parts: to and from the host, and within the device.
//!
//! On the host the vertices lie packed, x fastest, in the model's precision unless a method takes a type.
//! The device converts them from and to the type of a narrow field.

use super::Engine;
use super::selection::{Selection, rows, unsigned};
use crate::backend::{BoxCopy, Buffer, Stream, Strided, host};
use crate::rank::CopyTicket;
use crate::{Device, Error, Result};
use alfven_ir::{Box3, FieldId, Side, Type};
use alfven_step::StepEvent;

/// The most bytes that a blocking copy stages at once: enough to hide a wait for a GPU.
const STAGED_FOR_GPU: usize = 8 << 20;
/// The same in the host's memory: few enough to stay in the cache between their two copies.
const STAGED_FOR_HOST: usize = 256 << 10;

/// Which way a copy between a field and packed memory goes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Pack,
    Unpack,
}

/// A buffer, and the type of its elements.
pub(crate) type Typed<'a> = (&'a Buffer, Type);

impl Engine {
    fn real(&self) -> Type {
        self.model.precision.real()
    }

    /// All that this rank stores, in global indices.
    fn stored(&self) -> Box3 {
        self.grid.layout.padded_box().shifted(self.grid.offset)
    }

    fn in_field(&self, buffer: usize, piece: Box3) -> Strided {
        Strided::in_field(buffer, &self.grid.layout, self.grid.to_local(piece).start)
    }

    /// Queues the copies between the selected vertices in `window` and their places in `packed`.
    fn queue_packing(
        &mut self,
        stream: Stream,
        direction: Direction,
        [field, packed]: [Typed; 2],
        selection: &Selection,
        window: Box3,
    ) -> Result<CopyTicket> {
        let copy = |(piece, place): (Box3, Strided)| {
            let (in_field, size) = (self.in_field(0, piece), unsigned(piece.size()));
            let (from, to) = if direction == Direction::Pack {
                (in_field, place)
            } else {
                (place, in_field)
            };
            BoxCopy { from, to, size }
        };
        let copies: Vec<BoxCopy> = selection.pieces(window, 1).map(copy).collect();
        let types = match direction {
            Direction::Pack => [field.1, packed.1],
            Direction::Unpack => [packed.1, field.1],
        };
        self.rank
            .queue_copies(stream, (&copies, types), &[field.0, packed.0])
    }

    /// The same on the main stream, for vertices that this rank stores, and waits for it.
    fn pack_now(
        &mut self,
        direction: Direction,
        buffers: [Typed; 2],
        run: &Selection,
    ) -> Result<()> {
        let ticket = self.queue_packing(Stream::MAIN, direction, buffers, run, self.stored())?;
        self.rank.wait(ticket)
    }

    /// The most bytes that a blocking copy moves at once. Smaller copies are slower.
    pub fn staged_bytes(&self) -> usize {
        if self.device == Device::Cuda {
            STAGED_FOR_GPU
        } else {
            STAGED_FOR_HOST
        }
    }

    /// Cuts a box into runs that fit one staging buffer, which it returns with them.
    fn staged_runs(
        &mut self,
        ty: Type,
        region: Box3,
    ) -> Result<(Buffer, impl Iterator<Item = Selection> + use<>)> {
        let bytes = self
            .staged_bytes()
            .min(self.grid.buffer_bytes().next_multiple_of(8));
        let kept = self.staging.take();
        let staging = kept.map_or_else(|| self.rank.backend.allocate_staging(bytes), Ok)?;
        let runs = Selection::runs_of(region, staging.len() / ty.bytes());
        Ok((self.staging.insert(staging).clone(), runs))
    }

    /// Reads a global box that this rank stores. Not collective.
    pub fn read_box(
        &mut self,
        field: FieldId,
        side: Side,
        region: Box3,
        data: &mut [u8],
    ) -> Result<()> {
        self.read_box_as(self.real(), (field, side), region, data)
    }

    /// The same in a type of float.
    pub fn read_box_as(
        &mut self,
        ty: Type,
        (field, side): (FieldId, Side),
        region: Box3,
        data: &mut [u8],
    ) -> Result<()> {
        assert_eq!(data.len(), region.volume() * ty.bytes());
        self.look(field, side, &Selection::of_box(region))?;
        if side == Side::In && !self.is_filled(field) {
            data.fill(0);
            return Ok(());
        }
        let buffer = self.buffer(field, side)?;
        self.rank.join_streams()?;
        let (staging, runs) = self.staged_runs(ty, region)?;
        for (run, data) in runs.zip(data.chunks_mut(staging.len())) {
            self.pack_now(
                Direction::Pack,
                [(&buffer, self.element(field)), (&staging, ty)],
                &run,
            )?;
            host::download(&staging.slice(0, data.len()), data);
        }
        Ok(())
    }

    /// Sets a global box that this rank stores. It sends no message, but marks the field's ghosts as stale:
    /// so if one rank calls it, each must at least once.
    pub fn write_box(
        &mut self,
        field: FieldId,
        side: Side,
        region: Box3,
        data: &[u8],
    ) -> Result<()> {
        self.write_box_as(self.real(), (field, side), region, data)
    }

    /// The same from a type of float.
    pub fn write_box_as(
        &mut self,
        ty: Type,
        (field, side): (FieldId, Side),
        region: Box3,
        data: &[u8],
    ) -> Result<()> {
        assert_eq!(data.len(), region.volume() * ty.bytes());
        self.rank.join_streams()?;
        let buffer = self.buffer_to_change(field, side)?;
        let (staging, runs) = self.staged_runs(ty, region)?;
        for (run, data) in runs.zip(data.chunks(staging.len())) {
            host::upload(data, &staging.slice(0, data.len()));
            self.pack_now(
                Direction::Unpack,
                [(&buffer, self.element(field)), (&staging, ty)],
                &run,
            )?;
        }
        Ok(())
    }

    /// A buffer of a field. If the selection includes ghosts, they are refreshed first, and the call is collective.
    pub fn buffer_to_read(
        &mut self,
        field: FieldId,
        side: Side,
        selection: &Selection,
    ) -> Result<Buffer> {
        self.look(field, side, selection)?;
        self.buffer(field, side)
    }

    /// Refreshes a field's stale ghosts, if the selection includes any. All ranks must take part, even if only one
    /// reads them.
    fn look(&mut self, field: FieldId, side: Side, selection: &Selection) -> Result<()> {
        let interior = self.grid.interior();
        let has_ghosts = |part: &Box3| part.intersect(&interior) != *part;
        if side == Side::In
            && self.executor.state.is_due(field)
            && selection.boxes.iter().any(has_ghosts)
        {
            self.tell([StepEvent::Look(field)])?;
        }
        if side == Side::Out {
            self.buffer(field, side)?;
        }
        Ok(())
    }

    /// Reads vertices of any rank, onto every rank.
    pub fn read(
        &mut self,
        field: FieldId,
        side: Side,
        selection: &Selection,
        data: &mut [u8],
    ) -> Result<()> {
        let (bytes, owned) = (self.grid.element_bytes, self.grid.owned());
        if self.comm().size() == 1 {
            self.look(field, side, selection)?;
            return selection.pieces(owned, 0).try_for_each(|(piece, place)| {
                self.read_box(
                    field,
                    side,
                    piece,
                    &mut data[place.offset * bytes..][..piece.volume() * bytes],
                )
            });
        }
        let own = self.read_owned(field, side, selection)?;
        self.assemble(selection, &self.comm().all_gather(&own)?, data)
    }

    /// The selected vertices that this rank owns, packed.
    pub fn read_owned(
        &mut self,
        field: FieldId,
        side: Side,
        selection: &Selection,
    ) -> Result<Vec<u8>> {
        // A rank that owns none of the vertices must still take part in filling their ghosts.
        self.look(field, side, selection)?;
        let (bytes, mut own) = (self.grid.element_bytes, Vec::new());
        for (piece, _) in selection.pieces(self.grid.owned(), 0) {
            let filled = own.len();
            own.resize(filled + piece.volume() * bytes, 0);
            self.read_box(field, side, piece, &mut own[filled..])?;
        }
        Ok(own)
    }

    /// Puts what [`Engine::read_owned`] has given on each rank in its place. Not collective.
    pub fn assemble(
        &self,
        selection: &Selection,
        parts: &[Vec<u8>],
        data: &mut [u8],
    ) -> Result<()> {
        let bytes = self.grid.element_bytes;
        for (rank, part) in parts.iter().enumerate() {
            let pieces = selection.pieces(
                self.grid
                    .owned_with(self.rank.decomposition.subdomain(rank)),
                0,
            );
            let mut rest = &part[..];
            for row in pieces.flat_map(|(piece, place)| rows(piece, place, bytes)) {
                let differs =
                    || Error::Invalid("the ranks asked for different parts of a field".to_owned());
                data[row.clone()].copy_from_slice(rest.split_off(..row.len()).ok_or_else(differs)?);
            }
        }
        Ok(())
    }

    /// Sets vertices of any rank from data that every rank has.
    pub fn write(
        &mut self,
        field: FieldId,
        side: Side,
        selection: &Selection,
        data: &[u8],
    ) -> Result<()> {
        let bytes = self.grid.element_bytes;
        self.buffer_to_change(field, side)?;
        for (piece, place) in selection.pieces(self.stored(), 0) {
            if selection.boxes.contains(&piece) {
                self.write_box(
                    field,
                    side,
                    piece,
                    &data[place.offset * bytes..][..piece.volume() * bytes],
                )?;
            } else {
                let own: Vec<&[u8]> = rows(piece, place, bytes).map(|row| &data[row]).collect();
                self.write_box(field, side, piece, &own.concat())?;
            }
        }
        Ok(())
    }

    /// Queues a copy of the selected vertices that this rank owns to their places in staging memory.
    pub fn queue_read(
        &mut self,
        stream: Stream,
        field: FieldId,
        selection: &Selection,
        packed: Typed,
    ) -> Result<CopyTicket> {
        let buffer = self.buffer_to_read(field, Side::In, selection)?;
        self.rank.enter_stream(stream)?;
        let owned = self.grid.owned();
        self.queue_packing(
            stream,
            Direction::Pack,
            [(&buffer, self.element(field)), packed],
            selection,
            owned,
        )
    }

    /// Queues a copy of the selected vertices that this rank stores from their places in staging memory.
    pub fn queue_write(
        &mut self,
        stream: Stream,
        field: FieldId,
        selection: &Selection,
        packed: Typed,
    ) -> Result<CopyTicket> {
        let buffer = self.buffer_to_change(field, Side::In)?;
        self.rank.enter_stream(stream)?;
        self.queue_packing(
            stream,
            Direction::Unpack,
            [(&buffer, self.element(field)), packed],
            selection,
            self.stored(),
        )
    }

    /// Copies vertices, in order, to as many vertices of the same field or another. The two may overlap.
    pub fn copy(
        &mut self,
        stream: Stream,
        from: (FieldId, &Selection),
        to: (FieldId, &Selection),
    ) -> Result<()> {
        let (count, bytes) = (from.1.volume(), self.grid.element_bytes);
        self.require_volume(&self.model[from.0].name, count, to)?;
        if from == to || count == 0 {
            return Ok(());
        }
        if from.1 == to.1 {
            return self.copy_in_place(stream, from.0, to.0, to.1);
        }
        if self.comm().size() > 1 {
            let mut data = vec![0; count * bytes];
            self.read(from.0, Side::In, from.1, &mut data)?;
            return self.write(to.0, Side::In, to.1, &data);
        }
        let ty = self.element(from.0);
        let packed = self.rank.backend.allocate(count * ty.bytes())?;
        self.queue_read(stream, from.0, from.1, (&packed, ty))?;
        self.queue_write(stream, to.0, to.1, (&packed, ty))
            .map(drop)
    }

    /// Copies vertices of another simulation of the same precision, and waits for that.
    pub fn copy_from(
        &mut self,
        source: &mut Engine,
        from: (FieldId, &Selection),
        to: (FieldId, &Selection),
    ) -> Result<()> {
        self.require_volume(&source.model[from.0].name, from.1.volume(), to)?;
        if source.model.precision != self.model.precision {
            return Err(Error::Invalid(
                "a copy between simulations cannot convert between precisions".to_owned(),
            ));
        }
        let bytes = from.1.volume() * self.grid.element_bytes;
        let are_alone = source.comm().size() == 1 && self.comm().size() == 1;
        if !are_alone || source.device != self.device || bytes == 0 {
            let mut data = vec![0; bytes];
            source.read(from.0, Side::In, from.1, &mut data)?;
            return self.write(to.0, Side::In, to.1, &data);
        }
        let (sent, received) = (
            source.rank.backend.allocate(bytes)?,
            self.rank.backend.allocate(bytes)?,
        );
        let packing = source.queue_read(Stream::MAIN, from.0, from.1, (&sent, self.real()))?;
        source.rank.wait(packing)?;
        self.rank.backend.copy(Stream::MAIN, &sent, &received)?;
        let unpacking = self.queue_write(Stream::MAIN, to.0, to.1, (&received, self.real()))?;
        self.rank.wait(unpacking)
    }

    fn require_volume(&self, source: &str, count: usize, to: (FieldId, &Selection)) -> Result<()> {
        let (target, room) = (&self.model[to.0].name, to.1.volume());
        if count != room {
            return Err(Error::Invalid(format!(
                "cannot copy {count} vertices of `{source}` to {room} of `{target}`"
            )));
        }
        Ok(())
    }

    fn copy_in_place(
        &mut self,
        stream: Stream,
        from: FieldId,
        to: FieldId,
        selection: &Selection,
    ) -> Result<()> {
        let (source, target) = (
            self.buffer_to_read(from, Side::In, selection)?,
            self.buffer_to_change(to, Side::In)?,
        );
        self.rank.enter_stream(stream)?;
        let copy = |(piece, _): (Box3, _)| BoxCopy {
            from: self.in_field(0, piece),
            to: self.in_field(1, piece),
            size: unsigned(piece.size()),
        };
        let copies: Vec<BoxCopy> = selection.pieces(self.stored(), 0).map(copy).collect();
        self.rank
            .queue_copies(
                stream,
                (&copies, [from, to].map(|field| self.element(field))),
                &[&source, &target],
            )
            .map(drop)
    }
}
