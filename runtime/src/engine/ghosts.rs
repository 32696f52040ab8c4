//! Which of the ghosts that a call needs are stale, and how they are filled.
//!
//! Images of interior vertices stay fresh until their field changes. What conditions set is fresh for
//! one run of a `ComputeSteps`.

use super::Engine;
use super::launch::{Placement, UNWRAPPED};
use super::needs::{Conditions, Need, Plan};
use super::overlap::Overlap;
use super::program::Invocation;
use super::walls::Walls;
use crate::Result;
use crate::backend::{BoxCopy, Stream, Strided};
use crate::halo::{Exchange, Reach};
use alfven_ir::{BoundsId, Box3, FieldId};
use std::array::from_fn;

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
            let awaited = |need: &Need| match need.conditions {
                Conditions::None => need.images,
                _ => Reach::full(self.grid.ghosts()),
            };
            let each = plan.stale.iter().map(awaited);
            let reach = each.fold(Reach::default(), |all, reach| all.union(&reach));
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
            let mut needs = Vec::new();
            for field in FieldId::all(&engine.model).filter(|&id| engine.model[id].communicated) {
                walls.require_depth(&engine.model, field)?;
                needs.push(walls.full_need(field));
            }
            engine.begin_run(walls);
            let mut refresh = engine.plan_refresh(needs, walls)?;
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
