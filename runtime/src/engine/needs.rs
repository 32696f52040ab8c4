//! Which ghosts a call needs, and along which axes the back end can look after them.
//!
//! It does so along an unsplit periodic axis, unless a kernel could tell the difference.

use super::Engine;
use super::ghosts::Refresh;
use super::grid::face_name;
use super::program::{Invocation, MOST_KEPT_VARIANTS, Variant};
use super::sequence::Site;
use super::walls::Walls;
use crate::backend::Periodic;
use crate::halo::Reach;
use crate::{Error, Result};
use alfven_ir::{FieldId, FieldUse};
use std::array::from_fn;
use std::sync::Arc;

/// Which of a field's boundary conditions are applied.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Conditions {
    None,
    /// Those that alter interior vertices.
    Altering,
    All,
}

/// What is to be filled of one field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Need {
    pub field: FieldId,
    /// The images of interior vertices, on this rank or another.
    pub images: Reach,
    pub conditions: Conditions,
}

/// What one variant of a call needs under one set of boundary conditions.
pub(super) struct Plan {
    variant: Arc<Variant>,
    walls_version: u64,
    pub wrap: [bool; 3],
    /// The ghosts that its writes leave fresh.
    pub images: Reach,
    pub needs: Vec<Need>,
    /// The axes along which taps wrap in place of a refresh.
    pub bypassed: [bool; 3],
    /// Whether the kernel may run on several boxes in place of one.
    pub can_split: bool,
    /// One for each set of stale ghosts that has been met.
    pub refreshes: Vec<Refresh>,
    /// Scratch.
    pub stale: Vec<Need>,
}

impl Engine {
    /// Points a site at the plan of its present variant.
    pub(super) fn choose_plan(
        &mut self,
        site: &mut Site,
        walls: &Walls,
        iteration: i32,
    ) -> Result<()> {
        site.ghost_sums
            .iter_mut()
            .try_for_each(|sum| self.update(sum, iteration))?;
        site.plans
            .retain(|plan| plan.walls_version == walls.version);
        let variant = site.invocation.variant();
        let is_its = |plan: &Plan| Arc::ptr_eq(&plan.variant, variant);
        site.current = match site.plans.iter().position(is_its) {
            Some(known) => known,
            None => {
                site.plans.truncate(MOST_KEPT_VARIANTS);
                site.plans.push(self.plan(site, walls)?);
                site.plans.len() - 1
            }
        };
        Ok(())
    }

    fn plan(&self, site: &Site, walls: &Walls) -> Result<Plan> {
        let (variant, ghosts) = (site.invocation.variant(), self.grid.ghosts());
        let footprint = &variant.exact.footprint;
        let mut needs = Vec::new();
        for used in &footprint.fields {
            needs.extend(self.need(&site.invocation, used, walls)?);
        }
        let summed = site
            .ghost_sums
            .iter()
            .flat_map(|sum| &sum.variant().exact.footprint.fields);
        let summed = summed
            .map(|used| used.field)
            .filter(|&field| self.model[field].communicated);
        for field in summed {
            walls.require_depth(&self.model, field)?;
            walls.need_all(field, &mut needs);
        }
        walls.add_what_conditions_read(&self.model, &mut needs);

        let is_indexed = |field: FieldId| self.fields[field.index()].is_indexed;
        let sees_ghosts = !site.ghost_sums.is_empty()
            || footprint.fields.iter().any(|used| is_indexed(used.field));
        let wraps_taps = self.backend.periodic() == Periodic::WrapsTaps;
        let has_conditions = needs.iter().any(|need| need.conditions != Conditions::None);
        // Ghosts that a condition leaves as they are need not be images of each other.
        let keeps_ghosts = !needs.iter().all(|need| walls.overwrites(need.field));
        let is_whole = |axis| !self.grid.decomposition.is_partitioned(axis);
        let wrap = from_fn(|axis| {
            let commutes = !keeps_ghosts && (!has_conditions || walls.is_uniform_along(axis));
            let is_exact = !wraps_taps || commutes;
            ghosts[axis] > 0 && walls.only_wraps(axis) && is_whole(axis) && is_exact && !sees_ghosts
        });
        let bypassed = wrap.map(|wraps| wraps && wraps_taps);
        let has_no_images =
            |axis: usize| bypassed[axis] || (is_whole(axis) && !walls.periodic[axis]);
        for axis in (0..3).filter(|&axis| has_no_images(axis)) {
            needs
                .iter_mut()
                .for_each(|need| need.images = need.images.wrapped(axis));
        }
        let stores_images = |axis: usize| wrap[axis] && !wraps_taps;
        Ok(Plan {
            variant: variant.clone(),
            walls_version: walls.version,
            wrap,
            images: Reach::full(from_fn(
                |axis| if stores_images(axis) { ghosts[axis] } else { 0 },
            )),
            bypassed,
            can_split: !sees_ghosts
                && !site.invocation.reads_region()
                && !variant
                    .apart
                    .iter()
                    .any(|&field| self.model[field].auxiliary),
            needs,
            refreshes: Vec::new(),
            stale: Vec::new(),
        })
    }

    /// What a call needs of one field.
    fn need(
        &self,
        invocation: &Invocation,
        used: &FieldUse,
        walls: &Walls,
    ) -> Result<Option<Need>> {
        let (kernel, declared) = (&self.model[invocation.kernel], &self.model[used.field]);
        let altering = if walls.alters(used.field) {
            Conditions::Altering
        } else {
            Conditions::None
        };
        if !used.reads_off_centre() {
            let is_altered =
                altering != Conditions::None && declared.communicated && !kernel.fixed_boundary;
            let need = Need {
                field: used.field,
                images: Reach::default(),
                conditions: altering,
            };
            return Ok((is_altered && !used.taps.is_empty()).then_some(need));
        }
        if !declared.communicated {
            return Err(Error::Invalid(format!(
                "{}: `{}` applies a stencil to `{}`, whose ghosts are never refreshed: declare it `communicated`",
                self.model.describe(kernel.origin.at),
                kernel.name,
                declared.name
            )));
        }
        let mut meets_wall = false;
        for (axis, side) in (0..3).flat_map(|axis| [(axis, -1), (axis, 1)]) {
            if used.reach(axis)[usize::from(side > 0)] > 0 {
                meets_wall |= walls.governs_at(used.field, axis, side).map_err(|why| {
                    let face = face_name(axis, side);
                    Error::Invalid(format!(
                        "`{}` reads the ghosts of `{}` at {face}, but {why}",
                        kernel.name, declared.name
                    ))
                })?;
            }
        }
        let takes_all = meets_wall || self.fields[used.field.index()].is_indexed;
        Ok(Some(match takes_all {
            true => walls.full_need(used.field),
            false => Need {
                field: used.field,
                images: Variant::reach(used),
                conditions: altering,
            },
        }))
    }
}
