//! Which buffer holds a field's value after a launch.

use super::Engine;
use super::program::Invocation;
use crate::Result;
use crate::backend::Stream;
use crate::halo::Reach;
use alfven_ir::{ArrayId, FieldId, Side, Swap};

impl Engine {
    /// An auxiliary field that cannot be written in place goes through a hidden second buffer. This
    /// copies the field there first, unless the launch will set all of it without looking.
    pub(super) fn seed_auxiliaries(
        &mut self,
        invocation: &Invocation,
        stream: Stream,
        covers_interior: bool,
    ) -> Result<()> {
        let variant = invocation.variant();
        let footprint = &variant.exact.footprint;
        for &id in variant.apart.iter().filter(|&&id| self.model[id].auxiliary) {
            let field = &self.fields[id.index()];
            let used = &footprint.fields[footprint.field_position(id)];
            let is_replaced = covers_interior
                && !field.is_indexed
                && !used.previous
                && invocation.always_writes(used);
            if !is_replaced {
                self.backend
                    .copy(stream, &field.input, field.target(true))?;
            }
        }
        Ok(())
    }

    /// Swaps what a call of a `ComputeSteps` wrote. `images` are the ghosts that its writes left fresh.
    pub(super) fn swap_written(&mut self, invocation: &Invocation, images: &Reach) -> Result<()> {
        let (variant, rule) = (invocation.variant(), self.model[invocation.kernel].swap);
        if rule == Swap::Everything {
            let model = self.model.clone();
            let doubled = || FieldId::all(&model).filter(|&field| !model[field].auxiliary);
            self.require_outputs(doubled())?;
            doubled().for_each(|field| self.fields[field.index()].swap());
        }
        for used in &variant.exact.footprint.fields {
            let field = &mut self.fields[used.field.index()];
            let out_stores = &used.indexed[Side::Out as usize].stores;
            field.is_pristine &= used.indexed[Side::In as usize].stores.is_empty();
            if used.write.is_none() && out_stores.is_empty() {
                continue;
            }
            // Whether it swaps may differ between ranks; which ghosts are stale must not.
            let wrote =
                invocation.may_store(used.write.into_iter().chain(out_stores.iter().copied()));
            match (field.auxiliary, rule) {
                (true, _) if variant.apart.contains(&used.field) => field.swap(),
                (false, Swap::Written) if wrote => field.swap(),
                (false, Swap::Nothing) => continue,
                _ => field.mark_stale(),
            }
            if used
                .write
                .is_some_and(|guard| variant.exact.body.constant(guard).is_some())
            {
                field.fresh = *images;
            }
        }
        if rule == Swap::Nothing {
            return Ok(());
        }
        for used in &variant.exact.footprint.arrays {
            if invocation.may_store(used.indexed[Side::Out as usize].stores.iter().copied()) {
                self.arrays[used.array.index()].swap();
            }
        }
        Ok(())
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
}
