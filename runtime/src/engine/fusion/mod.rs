//! Runs a call that reads only centres in the same launch as the stencil call before it.
//!
//! The second pass of a two-pass Runge-Kutta stage then costs no trip through memory. A field that both
//! calls write must end with the second value in its in buffer and the first in its out buffer, while
//! neighbours still read the old one, so it takes a third, spare buffer.

mod routine;

use super::Engine;
use super::program::{Code, Invocation, MOST_KEPT_VARIANTS, Variant};
use super::sequence::Site;
use super::walls::Walls;
use crate::{Device, Result};
use alfven_ir::{FieldId, FieldUse, Footprint, Swap};
use std::sync::Arc;

/// Whether two variants run as one under one set of boundary conditions.
pub(super) struct Pairing {
    variants: [Arc<Variant>; 2],
    walls_version: u64,
    pub fusion: Option<Fusion>,
}

/// Two calls as one.
pub(super) struct Fusion {
    pub invocation: Invocation,
    /// The fields that both write.
    twice: Vec<FieldId>,
}

fn use_of(footprint: &Footprint, field: FieldId) -> Option<&FieldUse> {
    footprint.fields.iter().find(|used| used.field == field)
}

fn written(footprint: &Footprint) -> impl Iterator<Item = FieldId> {
    footprint
        .fields
        .iter()
        .filter(|used| used.write.is_some())
        .map(|used| used.field)
}

impl Engine {
    /// Decides whether `second` runs within the launch of `first`. Both are up to date and have plans.
    pub(super) fn pair(&mut self, first: &mut Site, second: &Site, walls: &Walls) -> Result<()> {
        let variants = [first.invocation.variant(), second.invocation.variant()];
        first
            .pairings
            .retain(|pairing| pairing.walls_version == walls.version);
        let is_it = |pairing: &Pairing| {
            (0..2).all(|nth| Arc::ptr_eq(&pairing.variants[nth], variants[nth]))
        };
        let position = match first.pairings.iter().position(is_it) {
            Some(known) => known,
            None => {
                let (variants, fusion) =
                    (variants.map(Arc::clone), self.fuse(first, second, walls)?);
                first.pairings.truncate(MOST_KEPT_VARIANTS);
                first.pairings.push(Pairing {
                    variants,
                    walls_version: walls.version,
                    fusion,
                });
                first.pairings.len() - 1
            }
        };
        first.pairings.swap(0, position);
        first.is_paired = true;
        if let Some(fusion) = &mut first.pairings[0].fusion {
            let slots = &mut fusion.invocation.slots;
            slots.clear();
            slots.extend(&first.invocation.slots);
            slots.extend(&second.invocation.slots);
        }
        Ok(())
    }

    fn fuse(&mut self, first: &Site, second: &Site, walls: &Walls) -> Result<Option<Fusion>> {
        // The interpreter keeps to the plain rules, against which all else is tested.
        if self.device == Device::Reference || !self.can_fuse(first, second) {
            return Ok(None);
        }
        let [earlier, later] = [first, second].map(|site| &*site.invocation.variant().exact);
        let in_first = |field| use_of(&earlier.footprint, field);
        let is_twice = |field: &FieldId| in_first(*field).is_some_and(|used| used.write.is_some());
        let is_tapped = |field: &FieldId| in_first(*field).is_some_and(FieldUse::reads_off_centre);
        let twice: Vec<FieldId> = written(&later.footprint).filter(is_twice).collect();
        // A spare does not carry the ghosts along, and is not worth it for a field that is written in place.
        let suits_a_spare = |field: &FieldId| {
            walls.overwrites(*field) && (is_tapped(field) || self.fields[field.index()].has_history)
        };
        if !twice.iter().all(suits_a_spare) {
            return Ok(None);
        }
        let count = self.fields.len() as u32;
        let joined = routine::join(earlier, later, |field| FieldId(count + field.0));
        let doubled: Vec<FieldId> = written(&later.footprint)
            .filter(|field| is_twice(field) || is_tapped(field))
            .collect();
        if !self.provide_spares(&doubled, &twice)? {
            return Ok(None);
        }
        let known = self
            .fused_code
            .iter()
            .position(|code| *code.routine == joined)
            .unwrap_or_else(|| {
                self.fused_code.push(Code::new(joined));
                self.fused_code.len() - 1
            });
        let invocation = first.invocation.running(self.fused_code[known].clone());
        Ok(Some(Fusion { invocation, twice }))
    }

    fn can_fuse(&self, first: &Site, second: &Site) -> bool {
        let [earlier, later] =
            [first, second].map(|site| &site.invocation.variant().exact.footprint);
        let [first_plan, second_plan] = [first, second].map(|site| &site.plans[site.current]);
        let is_auxiliary = |field: FieldId| self.fields[field.index()].auxiliary;
        let is_entangled = |field| {
            use_of(later, field).is_some() || first.invocation.variant().apart.contains(&field)
        };
        let waits_for = |target| {
            later.arrays.iter().any(|used| used.array == target)
                || later.reductions.iter().any(|other| other.target == target)
        };
        earlier.fields.iter().any(FieldUse::reads_off_centre)
            && second_plan.needs.is_empty()
            && first_plan.images == second_plan.images
            && !second.invocation.reads_region()
            && self.is_plain(first)
            && self.is_plain(second)
            && !written(later).any(is_auxiliary)
            && !written(earlier).any(|field| is_auxiliary(field) && is_entangled(field))
            && !earlier
                .reductions
                .iter()
                .any(|reduction| waits_for(reduction.target))
    }

    /// Whether a call does nothing but reduce, and write fields at every vertex.
    fn is_plain(&self, site: &Site) -> bool {
        let (variant, exact) = (site.invocation.variant(), &site.invocation.variant().exact);
        let is_plain = |used: &FieldUse| {
            used.write
                .is_none_or(|guard| exact.body.constant(guard).is_some())
                && !self.fields[used.field.index()].is_indexed
        };
        variant.is_specialised()
            && self.model[site.invocation.kernel].swap == Swap::Written
            && site.ghost_sums.is_empty()
            && !exact.footprint.prints
            && exact.footprint.fields.iter().all(is_plain)
            && !variant.indexes_fields_or_stores_arrays()
    }

    /// Gives `doubled` their second buffers and `twice` their spares, unless memory is short.
    fn provide_spares(&mut self, doubled: &[FieldId], twice: &[FieldId]) -> Result<bool> {
        let lacks_output = |field: &&FieldId| self.fields[field.index()].output.is_none();
        let lacking: Vec<_> = twice
            .iter()
            .filter(|field| self.fields[field.index()].spare.is_none())
            .collect();
        let bytes = self.grid.buffer_bytes();
        let count = lacking.len() + doubled.iter().filter(lacks_output).count();
        if !self.budget.can_afford(count, bytes) {
            return Ok(false);
        }
        self.require_outputs(doubled.iter().copied())?;
        self.budget
            .commit(lacking.len(), bytes, || "spare buffers".to_owned())?;
        for field in lacking {
            self.fields[field.index()].spare = Some(self.backend.allocate(bytes)?);
        }
        Ok(true)
    }

    /// Between the swaps of the two calls, puts what the second wrote where it would have written it.
    pub(super) fn take_spares(&mut self, fusion: &Fusion) {
        for field in &fusion.twice {
            let field = &mut self.fields[field.index()];
            std::mem::swap(&mut field.output, &mut field.spare);
        }
    }
}
