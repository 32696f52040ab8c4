//! What a host program does in place of a `ComputeSteps`: launches on boxes, swaps and boundaries.
//!
//! Boxes are global and lie in the grid. The ghosts between two ranks are interior vertices of the whole grid, so they are
//! kept up to date here without being asked for.

use super::Engine;
use super::grid::{directions, face_name};
use super::launch::{Placement, UNWRAPPED};
use super::program::{Invocation, Variant};
use super::statistics::Builtin;
use crate::backend::{BoxCopy, Launch, Stream, Strided};
use crate::halo::Reach;
use crate::{Error, Result};
use alfven_ir::{ArrayId, Box3, Faces, FieldId, KernelId, Known, Occasion, Scalar, Side, derive};
use std::array::from_fn;

impl Engine {
    /// Runs a kernel on a box. It swaps nothing and refreshes no ghost of the whole grid.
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
        let mut invocation = self
            .launched
            .remove(&kernel)
            .unwrap_or_else(|| self.host.bare_invocation(kernel));
        let own = self
            .grid
            .to_local(region.intersect(&self.grid.owned_by(self.comm().rank())));
        invocation.aim(
            arguments
                .iter()
                .zip(types)
                .map(|(argument, ty)| argument.convert(ty)),
            own,
        );
        let outcome = self
            .update(&mut invocation, 0)
            .and_then(|()| self.launch_on(stream, &invocation, region));
        self.launched.insert(kernel, invocation);
        outcome
    }

    fn launch_on(&mut self, stream: Stream, invocation: &Invocation, region: Box3) -> Result<()> {
        let variant = invocation.variant();
        let footprint = &variant.exact.footprint;
        invocation.check()?;
        self.require_room_for_taps(variant, region)?;
        self.provide(invocation, false)?;
        self.note_indexing(invocation, None)?;
        footprint
            .fields
            .iter()
            .try_for_each(|used| self.settle_ghosts(used.field))?;
        self.update_seams(
            footprint
                .fields
                .iter()
                .map(|used| (used.field, Variant::reach(used))),
        )?;
        // Accumulators and hidden buffers serve one launch at a time.
        let uses_hidden = variant
            .apart
            .iter()
            .any(|&field| self.model[field].auxiliary);
        let stream = if uses_hidden || !footprint.reductions.is_empty() {
            Stream::MAIN
        } else {
            stream
        };
        self.enter_stream(stream)?;
        self.seed_auxiliaries(invocation, stream, false)?;
        self.launch_provided(
            invocation,
            Placement {
                stream,
                ..Placement::of(invocation)
            },
        )?;
        self.conclude(invocation)?;
        self.random.calls += 1;
        for used in &footprint.fields {
            let field = &mut self.fields[used.field.index()];
            let stores = |side: Side| !used.indexed[side as usize].stores.is_empty();
            if field.auxiliary && variant.apart.contains(&used.field) {
                field.swap();
            } else if stores(Side::In)
                || (field.auxiliary && (used.write.is_some() || stores(Side::Out)))
            {
                field.mark_stale();
            }
        }
        Ok(())
    }

    fn require_room_for_taps(&self, variant: &Variant, region: Box3) -> Result<()> {
        let (routine, padded) = (&variant.code.routine, self.grid.padded());
        for axis in (0..3).filter(|&axis| self.grid.ghosts()[axis] > 0 && !region.is_empty()) {
            let [below, above] = routine.footprint.reach(axis).map(|reach| reach as i32);
            if region.start[axis] < below || region.end[axis] + above > padded.end[axis] {
                return Err(Error::Invalid(format!(
                    "from the box {:?} to {:?}, the stencils of `{}` reach beyond the ghosts along {}",
                    region.start,
                    region.end,
                    routine.name,
                    ["x", "y", "z"][axis]
                )));
            }
        }
        Ok(())
    }

    /// Fills the stale ghosts within these reaches that are interior vertices of other ranks.
    fn update_seams(&mut self, reaches: impl Iterator<Item = (FieldId, Reach)>) -> Result<()> {
        if self.comm().size() == 1 {
            return Ok(());
        }
        let stale: Vec<_> = reaches
            .filter(|(field, reach)| !self.fields[field.index()].fresh.covers(reach))
            .collect();
        if stale.is_empty() {
            return Ok(());
        }
        self.join_streams()?;
        let exchange = self.halo.prepare(&mut *self.backend, &stale, [false; 3])?;
        self.exchange(exchange)
    }

    /// Exchanges the in and out buffers of a field. An auxiliary field has only one.
    pub fn swap(&mut self, field: FieldId) -> Result<()> {
        self.join_streams()?;
        if !self.model[field].auxiliary {
            self.settle_ghosts(field)?;
            self.require_outputs([field])?;
            self.fields[field.index()].swap();
        }
        Ok(())
    }

    /// Exchanges the in and out buffers of a profile.
    pub fn swap_profile(&mut self, profile: ArrayId) -> Result<()> {
        self.join_streams()?;
        self.array_buffer(profile)?;
        self.arrays[profile.index()].swap();
        Ok(())
    }

    /// Sets each ghost in a box to the interior vertex whose periodic image it is.
    pub fn fill_periodic(
        &mut self,
        stream: Stream,
        fields: &[FieldId],
        region: Box3,
    ) -> Result<()> {
        if self.comm().size() > 1 {
            return self.fill_periodic_across_ranks(fields, region);
        }
        let copies = self.periodic_copies([true; 3], region);
        for &field in fields {
            let buffer = self.buffer_to_change(field, Side::In)?;
            self.enter_stream(stream)?;
            self.queue_copies(stream, &copies, &[&buffer])?;
        }
        Ok(())
    }

    fn fill_periodic_across_ranks(&mut self, fields: &[FieldId], region: Box3) -> Result<()> {
        self.join_streams()?;
        let (layout, full) = (self.grid.layout, Reach::full(self.grid.ghosts()));
        let ghosts = directions([true; 3]).map(|direction| {
            self.grid
                .to_local(self.grid.region(direction).intersect(&region))
        });
        let copy = |part: Box3| BoxCopy {
            from: Strided::in_field(0, &layout, part.start),
            to: Strided::in_field(1, &layout, part.start),
            size: part.size().map(|points| points as usize),
        };
        let copies: Vec<BoxCopy> = ghosts.filter(|part| !part.is_empty()).map(copy).collect();
        let is_everywhere = region == self.grid.padded();
        for &field in fields {
            let buffer = self.buffer_to_change(field, Side::In)?;
            let exchange = self
                .halo
                .prepare(&mut *self.backend, &[(field, full)], [true; 3])?;
            if is_everywhere {
                self.exchange(exchange)?;
            } else {
                // An exchange fills all ghosts, so it works on a copy.
                let spare = self.backend.allocate(buffer.len())?;
                self.backend.copy(Stream::MAIN, &buffer, &spare)?;
                self.halo
                    .exchange(&mut *self.backend, exchange, |_| &spare)?;
                self.queue_copies(Stream::MAIN, &copies, &[&spare, &buffer])?;
                self.synchronize(None)?;
            }
        }
        Ok(())
    }

    /// Sets each ghost in a box, beyond these faces, to `sign` times its mirror image in the outermost
    /// interior vertex. The x faces come first, and each later axis spans the ghosts of the earlier.
    pub fn fill_mirrored(
        &mut self,
        stream: Stream,
        fields: &[FieldId],
        faces: Faces,
        sign: f64,
        region: Box3,
    ) -> Result<()> {
        let mut reflections = Vec::new();
        for normal in derive::normals(faces) {
            reflections.extend(self.reflection(normal, sign, region)?);
        }
        let code = self.builtins.code(Builtin::Mirror, self.model.precision);
        let prepared = self.compiled(&code, UNWRAPPED)?;
        fields
            .iter()
            .try_for_each(|&field| self.buffer_to_change(field, Side::In).map(drop))?;
        let full = Reach::full(self.grid.ghosts());
        self.update_seams(fields.iter().map(|&field| (field, full)))?;
        self.enter_stream(stream)?;
        let mut slots = Vec::new();
        for (region, arguments) in reflections {
            let occasion = Occasion {
                arguments: &arguments,
                ..Occasion::default()
            };
            self.host
                .settings
                .evaluate(&code.routine.host, &occasion, &mut slots)?;
            let slots: Vec<Scalar> = slots.iter().map(|slot| slot.scalar).collect();
            for field in fields {
                let buffer = &self.fields[field.index()].input;
                let launch = Launch {
                    region,
                    slots: &slots,
                    fields: &[[buffer; 2]],
                    arrays: &[],
                    accumulators: &[],
                };
                self.backend.launch(stream, prepared, &launch)?;
            }
        }
        Ok(())
    }

    /// This rank's box beyond one face, if it has one, with the arguments of the mirror routine.
    fn reflection(
        &self,
        normal: [i32; 3],
        sign: f64,
        within: Box3,
    ) -> Result<Option<(Box3, Vec<Known>)>> {
        let axis = normal
            .iter()
            .position(|&member| member != 0)
            .expect("a normal has an axis");
        let (grid, ghosts) = (&self.grid, self.grid.ghosts()[axis]);
        if (1..=ghosts).contains(&grid.size[axis]) {
            return Err(Error::Invalid(format!(
                "cannot mirror {ghosts} ghost layers at {}: the grid has only {} points along that axis",
                face_name(axis, normal[axis]),
                grid.size[axis]
            )));
        }
        let (mut slab, face) = (grid.padded(), grid.region(normal));
        (slab.start[axis], slab.end[axis]) = (face.start[axis], face.end[axis]);
        let boundary = if normal[axis] < 0 {
            face.end[axis]
        } else {
            face.start[axis] - 1
        } - grid.offset[axis];
        let shift: [i32; 3] = from_fn(|other| if other == axis { 2 * boundary } else { 0 });
        let scale: [i32; 3] = from_fn(|other| if other == axis { -1 } else { 1 });
        let sign = Scalar::from(sign).convert(self.model.precision.real());
        let arguments = shift
            .into_iter()
            .chain(scale)
            .map(Scalar::from)
            .chain([sign])
            .map(Known::from);
        let region = grid.to_local(slab.intersect(&within));
        Ok((!region.is_empty()).then(|| (region, arguments.collect())))
    }
}
