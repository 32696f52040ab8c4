//! Which ghosts a call needs, which of them are stale, and how they are filled.
//!
//! Images of interior vertices stay fresh until their field changes. What conditions set is fresh for
//! one run. Along an unsplit periodic axis the back end looks after the images, unless a kernel could
//! tell the difference.

use super::Engine;
use super::grid::face_name;
use super::launch::{Placement, UNWRAPPED};
use super::overlap::Overlap;
use super::program::{Invocation, Variant};
use super::steps::Site;
use super::walls::Walls;
use crate::backend::{BoxCopy, Periodic, Stream, Strided};
use crate::halo::{Exchange, Reach};
use crate::{Error, Result};
use alfven_ir::{BoundsId, Box3, FieldId, FieldUse};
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
    bypassed: [bool; 3],
    /// Whether the kernel may run on several boxes in place of one.
    can_split: bool,
    /// One for each set of stale ghosts that has been met.
    refreshes: Vec<Refresh>,
    /// Scratch.
    stale: Vec<Need>,
}

/// The work that fills one set of stale ghosts.
pub(super) struct Refresh {
    stale: Vec<Need>,
    pub exchange: Option<Exchange>,
    /// The launches of conditions, each with the exchange that must follow it.
    jobs: Vec<(Invocation, Option<Exchange>)>,
    /// If the kernel can run beside the exchange.
    pub overlap: Option<Overlap>,
}

impl Engine {
    /// Starts a run of a `ComputeSteps` under these conditions.
    pub(super) fn begin_run(&mut self, walls: &Walls) {
        self.run += 1;
        let are_others = std::mem::replace(&mut self.bounds_in_force, walls.bounds) != walls.bounds;
        for field in self
            .fields
            .iter_mut()
            .filter(|field| are_others || field.is_indexed)
        {
            field.fresh = Reach::default();
        }
    }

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
        site.current = match site
            .plans
            .iter()
            .position(|plan| Arc::ptr_eq(&plan.variant, variant))
        {
            Some(known) => known,
            None => {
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
        summed.for_each(|field| walls.need_all(field, &mut needs));
        walls.add_what_conditions_read(&self.model, &mut needs);

        let is_indexed = |field: FieldId| self.fields[field.index()].is_indexed;
        let sees_ghosts = !site.ghost_sums.is_empty()
            || footprint.fields.iter().any(|used| is_indexed(used.field));
        let wraps_taps = self.backend.periodic() == Periodic::WrapsTaps;
        let has_conditions = needs.iter().any(|need| need.conditions != Conditions::None);
        let is_whole = |axis| !self.grid.decomposition.is_partitioned(axis);
        let wrap = from_fn(|axis| {
            let is_exact = !(wraps_taps && has_conditions) || walls.is_uniform_along(axis);
            ghosts[axis] > 0 && walls.only_wraps(axis) && is_whole(axis) && is_exact && !sees_ghosts
        });
        let bypassed = wrap.map(|wraps| wraps && wraps_taps);
        for axis in
            (0..3).filter(|&axis| bypassed[axis] || (is_whole(axis) && !walls.periodic[axis]))
        {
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

    /// The work that makes a plan's ghosts fresh, if any are stale.
    pub(super) fn stale_ghosts<'a>(
        &mut self,
        plan: &'a mut Plan,
        walls: &Walls,
    ) -> Result<Option<&'a mut Refresh>> {
        plan.stale.clear();
        for need in &plan.needs {
            let owed = self.fields[need.field.index()].owed;
            if (0..3).any(|axis| owed[axis] && !plan.bypassed[axis]) {
                self.settle_ghosts(need.field)?;
            }
            let field = &self.fields[need.field.index()];
            let conditions = match need.conditions {
                Conditions::All if field.walled_in != self.run => Conditions::All,
                Conditions::Altering if field.altered_in != self.run => Conditions::Altering,
                _ => Conditions::None,
            };
            if conditions != Conditions::None || !field.fresh.covers(&need.images) {
                plan.stale.push(Need {
                    field: need.field,
                    images: need.images.beyond(&field.fresh),
                    conditions,
                });
            }
        }
        if plan.stale.is_empty() {
            return Ok(None);
        }
        if let Some(known) = plan
            .refreshes
            .iter()
            .position(|refresh| refresh.stale == plan.stale)
        {
            return Ok(Some(&mut plan.refreshes[known]));
        }
        let mut refresh = self.plan_refresh(plan.stale.clone(), walls)?;
        let travels = refresh
            .exchange
            .is_some_and(|exchange| self.halo.travels(exchange));
        if travels && plan.can_split && plan.stale.iter().all(|need| walls.leaves_interior(need)) {
            let reach = plan.stale.iter().fold(Reach::default(), |reach, need| {
                reach.union(&if need.conditions == Conditions::None {
                    need.images
                } else {
                    Reach::full(self.grid.ghosts())
                })
            });
            refresh.overlap = Overlap::new(reach, self.cluster.choices.overlap);
        }
        plan.refreshes.push(refresh);
        Ok(plan.refreshes.last_mut())
    }

    fn plan_refresh(&mut self, stale: Vec<Need>, walls: &Walls) -> Result<Refresh> {
        let images = stale.iter().filter(|need| !need.images.is_empty());
        let images: Vec<_> = images.map(|need| (need.field, need.images)).collect();
        let exchange = (!images.is_empty()).then(|| {
            self.halo
                .prepare(&mut *self.backend, &images, walls.periodic)
        });
        let exchange = exchange.transpose()?;
        let mut jobs = Vec::new();
        for job in walls.jobs(&self.grid, &stale) {
            let shipment = walls.ships.then(|| {
                self.halo
                    .prepare_walls(&mut *self.backend, &job.fields, walls.unwalled())
            });
            jobs.push((
                walls.invocation(&mut self.host, &self.grid, job),
                shipment.transpose()?,
            ));
        }
        Ok(Refresh {
            stale,
            exchange,
            jobs,
            overlap: None,
        })
    }

    /// Fills ghosts on the main stream.
    pub(super) fn refresh(&mut self, refresh: &mut Refresh) -> Result<()> {
        refresh
            .exchange
            .map_or(Ok(()), |exchange| self.exchange(exchange))?;
        self.apply_conditions(refresh)
    }

    pub(super) fn exchange(&mut self, exchange: Exchange) -> Result<()> {
        self.halo.exchange(&mut *self.backend, exchange, |field| {
            &self.fields[field.index()].input
        })
    }

    /// The part of a refresh that follows its exchange.
    pub(super) fn apply_conditions(&mut self, refresh: &mut Refresh) -> Result<()> {
        for (job, shipment) in &mut refresh.jobs {
            self.update(job, 0)?;
            self.provide(job, false)?;
            self.launch_provided(job, Placement::of(job))?;
            shipment.map_or(Ok(()), |shipment| self.exchange(shipment))?;
        }
        Ok(())
    }

    /// Notes that all the ghosts which a plan needs are fresh.
    pub(super) fn mark_refreshed(&mut self, plan: &Plan) {
        plan.stale.iter().for_each(|need| self.mark_filled(need));
        for need in plan.needs.iter().filter(|_| plan.bypassed != UNWRAPPED) {
            let owed = &mut self.fields[need.field.index()].owed;
            *owed = from_fn(|axis| owed[axis] || plan.bypassed[axis]);
        }
    }

    fn mark_filled(&mut self, need: &Need) {
        let field = &mut self.fields[need.field.index()];
        field.fresh = field.fresh.union(&need.images);
        if need.conditions != Conditions::None {
            (field.altered_in, field.is_pristine) = (self.run, false);
        }
        if need.conditions == Conditions::All {
            field.walled_in = self.run;
        }
    }

    /// Fills every ghost of every communicated field that a `BoundConds` governs.
    pub fn apply_bounds(&mut self, bounds: BoundsId) -> Result<()> {
        self.join_streams()?;
        self.with_walls(Some(bounds), |engine, walls| {
            engine.begin_run(walls);
            let communicated =
                FieldId::all(&engine.model).filter(|&field| engine.model[field].communicated);
            let mut refresh = engine.plan_refresh(
                communicated.map(|field| walls.full_need(field)).collect(),
                walls,
            )?;
            engine.refresh(&mut refresh)?;
            for need in &refresh.stale {
                engine.fields[need.field.index()].mark_stale();
                engine.mark_filled(need);
            }
            Ok(())
        })
    }

    /// Stores the periodic images that taps have bypassed, before something looks at them. Not collective.
    pub(super) fn settle_ghosts(&mut self, field: FieldId) -> Result<()> {
        let owed = std::mem::take(&mut self.fields[field.index()].owed);
        if owed == UNWRAPPED {
            return Ok(());
        }
        self.join_streams()?;
        let (copies, buffer) = (
            self.periodic_copies(owed, self.grid.layout.padded_box()),
            self.fields[field.index()].input.clone(),
        );
        self.queue_copies(Stream::MAIN, &copies, &[&buffer])
            .map(drop)
    }

    /// The copies within one buffer that fill its ghosts along `axes` inside a local box, with this rank
    /// as its own neighbour. They span the ghosts of the other axes.
    pub(super) fn periodic_copies(&self, axes: [bool; 3], within: Box3) -> Vec<BoxCopy> {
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
}
