//! Kernels that a host program launches by itself, on boxes.
//!
//! Boxes are global and lie in the grid. The ghosts between two ranks are interior vertices of the whole
//! grid, so they are kept up to date here without being asked for.

use super::Engine;
use super::launch::Placement;
use super::program::{Invocation, Variant};
use crate::backend::Stream;
use crate::halo::Reach;
use crate::{Error, Result};
use alfven_ir::{Box3, FieldId, FieldUse, KernelId, Scalar, Side};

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
        let own = self.grid.to_local(region.intersect(&self.owned()));
        let typed = arguments.iter().zip(types);
        invocation.aim(typed.map(|(argument, ty)| argument.convert(ty)), own);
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
        for used in &footprint.fields {
            self.settle_ghosts(used.field)?;
        }
        let reach = |used: &FieldUse| (used.field, Variant::reach(used));
        self.update_seams(footprint.fields.iter().map(reach))?;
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
    pub(super) fn update_seams(
        &mut self,
        reaches: impl Iterator<Item = (FieldId, Reach)>,
    ) -> Result<()> {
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
}
