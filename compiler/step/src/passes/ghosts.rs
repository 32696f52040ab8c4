//! Places the exchanges and the boundary conditions that calls need.
//!
//! ```text
//! begin                          exchange T (z-1+1)
//! call diffuse: taps T     =>    walls of T at x low, x high
//! call damp: reads T             call diffuse, wrapping y
//!                                call damp
//! ```
//!
//! # When the language refreshes a field
//!
//! A refresh copies the images of interior vertices into the ghosts, [shifts](crate::shifts) them if need be, and then
//! applies the field's conditions. It comes before a call that applies an off-centre stencil to the field, if the field is
//! stale. Before a call that reads only its centre, only the conditions that alter it are applied. The fields
//! that those conditions read are refreshed with it.
//!
//! A field is stale when a `ComputeSteps` starts, after it is written, and after anything changes that its
//! conditions read. What its own conditions set does not count.
//!
//! # What may be left out
//!
//! Only what nothing can tell, which depends on the field's [`GhostKind`].

use std::array::from_fn;
use std::collections::BTreeMap;

use alfven_ir::{ArrayId, Faces, FieldId, FieldUse, Item, Side, Swap};

use super::scans::{RayOrder, follows_rays};
use super::{Periodic, Planner};
use crate::plan::Supply;
use crate::refusal::{Refusal, Result};
use crate::state::{FieldState, Ghosts};
use crate::stretch::RecordedCall;
use crate::variant::{LaunchRole, Variant};
use crate::walls::{ConditionSet, Job, Walls, Wanted};
use crate::{Reach, Shared, State, StepEvent, axis_of, body_tools, face_name};

/// One item of this pass's result, which is the stretch with its exchanges and conditions. It still names fields, and
/// not their versions.
pub(super) enum PlacedWork {
    Under(Shared<Walls>, u32),
    Exchange {
        ghosts: Vec<(FieldId, Reach)>,
        from: Supply,
        rim: Option<Reach>,
    },
    Wrap(FieldId, [bool; 3]),
    /// Shifts the images that the exchange before it has fetched.
    Shift(Vec<FieldId>),
    /// Jobs that do not depend on each other.
    Conditions(Vec<Job>),
    /// With [`Launch::wrap`](crate::plan::Launch) and `cyclic`.
    Call(RecordedCall, [bool; 3], Option<[bool; 3]>),
    Set(ArrayId, u32, u32),
    Open(FieldId, Side),
    Swap(FieldId),
}

/// How closely the refreshes of a field must follow the rules.
#[derive(Clone, Copy, PartialEq, Eq)]
enum GhostKind {
    /// Its ghosts follow from the present data alone. They are filled only as far as taps reach, and only
    /// if memory does not hold them already, perhaps from an earlier step.
    Derived,
    /// It matters when and how often its conditions run, for example because they alter it. They run when
    /// the rules say so, but a periodic axis may still be left to the back end.
    Punctual,
    /// Old or stale ghosts can be seen, so memory must hold exactly what the rules say.
    Literal,
}

/// What is asked of the ghosts of one field.
#[derive(Clone, Copy)]
struct Demand {
    level: ConditionSet,
    /// The ghosts that will be read.
    reach: Reach,
}

pub(super) fn place(
    planner: &Planner,
    events: &[StepEvent],
    entry: &State,
) -> Result<(Vec<PlacedWork>, State)> {
    let mut placer = Placer {
        planner,
        state: entry.clone(),
        work: Vec::new(),
    };
    events.iter().try_for_each(|event| placer.event(event))?;
    Ok((placer.work, placer.state))
}

struct Placer<'a> {
    planner: &'a Planner,
    state: State,
    work: Vec<PlacedWork>,
}

impl Placer<'_> {
    fn ghosts(&mut self, field: FieldId) -> &mut Ghosts {
        &mut self.state.fields[field.index()].ghosts
    }

    fn walls(&self) -> Shared<Walls> {
        self.state
            .walls
            .clone()
            .expect("the conditions are named before they are needed")
    }

    fn fields(&self) -> impl Iterator<Item = FieldId> + use<> {
        FieldId::stored(&self.planner.model)
    }

    fn everywhere(&self) -> Reach {
        Reach::full(self.planner.grid.ghosts())
    }

    fn event(&mut self, event: &StepEvent) -> Result<()> {
        match *event {
            StepEvent::Under(ref walls, values) => {
                if self
                    .state
                    .walls
                    .as_ref()
                    .is_none_or(|old| old.bounds != walls.bounds)
                {
                    self.state = self.state.stale();
                }
                if self.state.walls.replace(walls.clone()).as_ref() != Some(walls) {
                    self.state
                        .fields
                        .iter_mut()
                        .for_each(|field| field.ghosts.covered = Reach::default());
                }
                self.work.push(PlacedWork::Under(walls.clone(), values));
            }
            StepEvent::Begin => self.begin(),
            StepEvent::Call(ref call) => self.call(call)?,
            StepEvent::Fill => {
                let (walls, model) = (self.walls(), &self.planner.model);
                let all = Demand {
                    level: ConditionSet::All,
                    reach: self.everywhere(),
                };
                let communicated = self.fields().filter(|&field| model[field].communicated);
                let demands: BTreeMap<_, _> = communicated.map(|field| (field, all)).collect();
                demands
                    .keys()
                    .try_for_each(|&field| walls.require_depth(model, field))?;
                self.refresh(demands, [false; 3], None)?;
            }
            StepEvent::Changed(item) => self.item_changed(item),
            StepEvent::Set(output, element, value) => {
                self.item_changed(Item::Array(output));
                self.work.push(PlacedWork::Set(output, element, value));
            }
            StepEvent::Look(field) => self.look(field)?,
            StepEvent::Seams(field) => self.seams([field]),
            StepEvent::Index(field) => self.index(field)?,
            StepEvent::Open(field, side) => {
                if side == Side::In || self.planner.model[field].auxiliary {
                    self.field_changed(field);
                }
                self.work.push(PlacedWork::Open(field, side));
            }
            StepEvent::Swap(field) => {
                self.field_changed(field);
                self.work.push(PlacedWork::Swap(field));
            }
        }
        Ok(())
    }

    fn begin(&mut self) {
        let walls = self.walls();
        for field in self.fields() {
            let ghosts = self.ghosts(field);
            ghosts.applied = ConditionSet::None;
            if walls.treatment(field).is_timed {
                ghosts.covered = Reach::default();
            }
        }
    }

    /// Makes a field stale if `reads_it` holds for its conditions.
    fn make_stale(&mut self, reads_it: impl Fn(&crate::walls::Treatment) -> bool) {
        let Some(walls) = self.state.walls.clone() else {
            return;
        };
        for field in self
            .fields()
            .filter(|&field| reads_it(walls.treatment(field)))
        {
            let ghosts = self.ghosts(field);
            *ghosts = Ghosts {
                images: ghosts.images,
                has_seams: ghosts.has_seams,
                ..Ghosts::default()
            };
        }
    }

    fn item_changed(&mut self, item: Item) {
        if (self.state.walls.as_ref())
            .is_some_and(|walls| walls.shifts.displacement() == Some(item))
        {
            for FieldState { ghosts, .. } in &mut self.state.fields {
                ghosts.images = ghosts.images.wrapped([true, false, false]);
            }
        }
        self.make_stale(|treatment| treatment.items.binary_search(&item).is_ok());
    }

    fn field_changed(&mut self, field: FieldId) {
        *self.ghosts(field) = Ghosts::default();
        self.make_stale(|treatment| treatment.reads.contains(&field));
    }

    fn is_literal(&self, field: FieldId) -> bool {
        self.planner.target.is_literal || self.planner.ghosts_are_state(&self.state, field)
    }

    /// Whether the field or one that its conditions read is literal.
    fn involves_literal(&self, walls: &Walls, field: FieldId) -> bool {
        walls
            .treatment(field)
            .reads
            .iter()
            .chain([&field])
            .any(|&other| self.is_literal(other))
    }

    fn kind(&self, walls: &Walls, field: FieldId) -> GhostKind {
        match () {
            () if self.is_literal(field) => GhostKind::Literal,
            () if walls.treatment(field).is_repeatable && !self.involves_literal(walls, field) => {
                GhostKind::Derived
            }
            () => GhostKind::Punctual,
        }
    }

    /// Fills the ghosts that the language's rules have refreshed but the plans have left out, because the host will
    /// look at them.
    fn look(&mut self, field: FieldId) -> Result<()> {
        let Ghosts {
            is_due, wrapped, ..
        } = *self.ghosts(field);
        if is_due {
            let walls = self.walls();
            if self.kind(&walls, field) != GhostKind::Derived {
                self.unwrap(field, wrapped, [false; 3]);
            } else if walls.can_fill(field) {
                let demand = Demand {
                    level: ConditionSet::All,
                    reach: self.everywhere(),
                };
                self.refresh(BTreeMap::from([(field, demand)]), [false; 3], None)?;
            }
            self.ghosts(field).is_due = false;
        }
        Ok(())
    }

    fn index(&mut self, field: FieldId) -> Result<()> {
        if !self.state.is_indexed(field) {
            self.look(field)?;
            self.state.fields[field.index()].is_indexed = true;
        }
        Ok(())
    }

    /// Stores the images along the axes that a refresh had `wrapped`, unless the back end still looks after them.
    fn unwrap(&mut self, field: FieldId, wrapped: [bool; 3], bypassed: [bool; 3]) {
        if (0..3).any(|axis| wrapped[axis] && !bypassed[axis]) {
            self.work.push(PlacedWork::Wrap(field, wrapped));
            self.ghosts(field).wrapped = [false; 3];
        }
    }

    /// Updates the ghosts that are interior vertices of other ranks. The language does not count them as
    /// ghosts, so this is no refresh.
    fn seams(&mut self, fields: impl IntoIterator<Item = FieldId>) {
        let (everywhere, mut ghosts) = (self.everywhere(), Vec::new());
        for field in fields.into_iter().filter(|_| self.planner.grid.is_split()) {
            if !std::mem::replace(&mut self.ghosts(field).has_seams, true) {
                ghosts.push((field, everywhere));
            }
        }
        if !ghosts.is_empty() {
            self.work.push(PlacedWork::Exchange {
                ghosts,
                from: Supply::Interiors {
                    periodic: [false; 3],
                },
                rim: None,
            });
        }
    }

    fn call(&mut self, call: &RecordedCall) -> Result<()> {
        let variant = &*call.variant;
        let used = || variant.footprint.fields.iter();
        self.require_heading(variant)?;
        let wrap = match variant.role {
            LaunchRole::ByHand => {
                let reading = Vec::from_iter(
                    used()
                        .filter(|used| used.reads_off_centre())
                        .map(|used| used.field),
                );
                used().try_for_each(|used| self.look(used.field))?;
                variant
                    .indexed
                    .iter()
                    .try_for_each(|&field| self.index(field))?;
                self.seams(reading.into_iter().chain(variant.indexed.iter().copied()));
                [false; 3]
            }
            LaunchRole::GhostSums(_) => {
                let (walls, model) = (self.walls(), &self.planner.model);
                let all = Demand {
                    level: ConditionSet::All,
                    reach: self.everywhere(),
                };
                let summed = used()
                    .map(|used| used.field)
                    .filter(|&field| model[field].communicated);
                let demands: BTreeMap<_, _> = summed.map(|field| (field, all)).collect();
                demands
                    .keys()
                    .try_for_each(|&field| walls.require_depth(model, field))?;
                self.refresh(demands, [false; 3], None)?;
                // A refresh passes over fields that have only been stored to by index, or that are not communicated.
                self.seams(variant.indexed.iter().copied());
                self.work
                    .push(PlacedWork::Call(call.clone(), [false; 3], None));
                return Ok(());
            }
            LaunchRole::Step | LaunchRole::Condition(_) => self.prepare_for(variant)?,
        };
        self.work
            .push(PlacedWork::Call(call.clone(), wrap, self.cyclic(variant)));
        self.note_changes(variant, wrap);
        Ok(())
    }

    /// Refuses a call whose rays cannot be followed.
    fn require_heading(&self, variant: &Variant) -> Result<()> {
        let fault = match variant.role {
            _ if !follows_rays(&variant.body) => return Ok(()),
            LaunchRole::ByHand => {
                "follows rays across the whole grid, so only a `ComputeSteps` can call it"
            }
            _ if RayOrder::of(&variant.body).is_some() => return Ok(()),
            _ => {
                "follows rays that do not all go the same way along any axis: give them kernels of their own"
            }
        };
        let model = &self.planner.model;
        let kernel = &model[variant.kernel];
        let at = model.describe(kernel.origin.at);
        Err(Refusal::new(format!("{at}: `{}` {fault}", kernel.name)))
    }

    /// See [`Launch::cyclic`](crate::plan::Launch). An axis goes round if no condition can tell its ghosts from images.
    fn cyclic(&self, variant: &Variant) -> Option<[bool; 3]> {
        let (walls, grid) = (self.state.walls.as_ref()?, &self.planner.grid);
        let goes_round = |axis: usize| {
            walls.unwalled()[axis]
                && self
                    .fields()
                    .all(|field| walls.treatment(field).uniform[axis])
        };
        let cyclic = from_fn(|axis| walls.periodic[axis] && grid.ghosts()[axis] > 0);
        let mut fields = variant.footprint.fields.iter();
        let serves = variant.is_portable
            && !follows_rays(&variant.body)
            && grid.layout.margin != [0; 3]
            && !fields.any(|used| self.involves_literal(walls, used.field))
            && (0..3).all(|axis| !cyclic[axis] || goes_round(axis));
        serves.then_some(cyclic)
    }

    /// Refreshes what a call of a step reads, and returns the axes that are left to the back end.
    fn prepare_for(&mut self, variant: &Variant) -> Result<[bool; 3]> {
        let (walls, Planner { grid, target, .. }) = (self.walls(), self.planner);
        variant
            .indexed
            .iter()
            .try_for_each(|&field| self.index(field))?;
        let mut demands = BTreeMap::new();
        for used in &variant.footprint.fields {
            demands.extend(
                self.demand(&walls, variant, used)?
                    .map(|demand| (used.field, demand)),
            );
        }

        let wraps_taps = target.periodic == Periodic::WrapsTaps;
        let sees_ghosts = follows_rays(&variant.body)
            || variant
                .footprint
                .fields
                .iter()
                .any(|used| self.is_literal(used.field))
            || demands
                .keys()
                .any(|&field| self.involves_literal(&walls, field));
        let wrap: [bool; 3] = from_fn(|axis| {
            let is_own_neighbour =
                walls.periodic[axis] && walls.unwalled()[axis] && !grid.share.is_partitioned[axis];
            let commutes = || {
                demands
                    .keys()
                    .all(|&field| walls.treatment(field).uniform[axis])
            };
            let writes_shifted = || {
                let mut written = variant
                    .footprint
                    .fields
                    .iter()
                    .filter(|used| used.write.is_some());
                written.any(|used| walls.treatment(used.field).shifted[axis])
            };
            grid.ghosts()[axis] > 0
                && is_own_neighbour
                && !target.is_literal
                && !sees_ghosts
                && if wraps_taps {
                    commutes()
                } else {
                    !writes_shifted()
                }
        });

        let can_split = !sees_ghosts && !self.needs_one_launch(variant);
        self.refresh(
            demands,
            wrap.map(|wraps| wraps && wraps_taps),
            can_split.then_some(variant),
        )?;
        let reads_around = |used: &&FieldUse| {
            let is_loaded =
                used.indexed[Side::In as usize].loads && variant.indexed.contains(&used.field);
            is_loaded || (used.reads_off_centre() && self.state.is_indexed(used.field))
        };
        self.seams(Vec::from_iter(
            variant
                .footprint
                .fields
                .iter()
                .filter(reads_around)
                .map(|used| used.field),
        ));
        Ok(wrap)
    }

    /// Whether a call must be one launch: it could tell that from several that tile its box, or it needs a copy made
    /// before it.
    fn needs_one_launch(&self, variant: &Variant) -> bool {
        let is_copied = |used: &FieldUse| {
            self.planner.model[used.field].auxiliary
                && used.write.is_some()
                && used.reads_off_centre()
        };
        body_tools::reads(&variant.body, body_tools::is_corner)
            || variant.footprint.fields.iter().any(is_copied)
    }

    /// What a call needs of one field.
    fn demand(&self, walls: &Walls, variant: &Variant, used: &FieldUse) -> Result<Option<Demand>> {
        let model = &self.planner.model;
        let (kernel, declared) = (&model[variant.kernel], &model[used.field]);
        if !used.reads_off_centre() {
            let is_altered = walls.treatment(used.field).is_altered
                && declared.communicated
                && !kernel.fixed_boundary;
            let demand = Demand {
                level: ConditionSet::Altering,
                reach: Reach::default(),
            };
            return Ok((is_altered && !used.taps.is_empty()).then_some(demand));
        }
        if !declared.communicated {
            return Err(Refusal::new(format!(
                "{}: `{}` applies a stencil to `{}`, whose ghosts are never refreshed: declare it `communicated`",
                model.describe(kernel.origin.at),
                kernel.name,
                declared.name
            )));
        }
        let (reach, mut meets_wall) = (Reach::of_offsets(used.taps.iter().copied()), false);
        for normal in Faces(0b11_1111)
            .normals()
            .filter(|&normal| reach.has(normal))
        {
            meets_wall |= walls.governs_at(used.field, normal).map_err(|why| {
                let face = face_name(axis_of(normal), normal[axis_of(normal)]);
                let message = format!(
                    "`{}` reads the ghosts of `{}` at {face}, but {why}",
                    kernel.name, declared.name
                );
                Refusal { message, ..why }
            })?;
        }
        // A condition that cannot run stops only a call that needs it.
        let level = if meets_wall || walls.can_fill(used.field) {
            ConditionSet::All
        } else {
            ConditionSet::Altering
        };
        Ok(Some(Demand { level, reach }))
    }

    /// Fills the ghosts that are demanded. Taps wrap along the `bypassed` axes, which therefore need none. `beside` is
    /// a call that may start while the exchange is under way.
    fn refresh(
        &mut self,
        demands: BTreeMap<FieldId, Demand>,
        bypassed: [bool; 3],
        beside: Option<&Variant>,
    ) -> Result<()> {
        let walls = self.walls();
        let everywhere = self.everywhere();
        let (mut images, mut wanted, mut seams) = (BTreeMap::new(), BTreeMap::new(), Vec::new());
        let mut pending = Vec::from_iter(demands);
        while let Some((field, demand)) = pending.pop() {
            let (fetched, jobs) = self.meet(&walls, field, demand, bypassed);
            if !fetched.is_empty() {
                images
                    .entry(field)
                    .and_modify(|reach: &mut Reach| *reach = reach.union(&fetched))
                    .or_insert(fetched);
            }
            let Some(jobs) = jobs else { continue };
            walls.require_runnable(field)?;
            wanted.insert(field, jobs);
            for &read in &walls.treatment(field).reads {
                let (level, reach) = (ConditionSet::All, everywhere);
                let is_communicated = self.planner.model[read].communicated;
                pending.extend(is_communicated.then_some((read, Demand { level, reach })));
                // A store by index leaves a field fresh, and yet changes what other ranks hold of it.
                seams.extend((!is_communicated || self.state.is_indexed(read)).then_some(read));
            }
        }
        self.seams(seams);

        let leaves_interior = |&field: &FieldId| {
            !walls.treatment(field).is_altered && walls.treatment(field).reads.is_empty()
        };
        let travels = (0..3).any(|axis| self.planner.grid.share.is_partitioned[axis]);
        let rim = beside
            .filter(|_| travels && wanted.keys().all(leaves_interior))
            .map(|variant| {
                let awaited = variant.footprint.fields.iter().filter(|used| {
                    images.contains_key(&used.field) || wanted.contains_key(&used.field)
                });
                Reach::of_offsets(awaited.flat_map(|used| used.taps.iter().copied()))
                    .wrapped(bypassed)
            });
        let is_shifted = |(&field, reach): (&FieldId, &Reach)| {
            (!reach.across(walls.treatment(field).shifted).is_empty()).then_some(field)
        };
        let shifted = Vec::from_iter(images.iter().filter_map(is_shifted));
        if !images.is_empty() {
            let from = Supply::Interiors {
                periodic: walls.periodic,
            };
            self.work.push(PlacedWork::Exchange {
                ghosts: Vec::from_iter(images),
                from,
                rim,
            });
        }
        if !shifted.is_empty() {
            walls.require_shiftable()?;
            self.work.push(PlacedWork::Shift(shifted));
        }
        self.apply(&walls, &Vec::from_iter(wanted.into_values()));
        Ok(())
    }

    /// Notes that a demand is met, and returns the images to fetch and the conditions to apply for that.
    fn meet(
        &mut self,
        walls: &Walls,
        field: FieldId,
        demand: Demand,
        bypassed: [bool; 3],
    ) -> (Reach, Option<Wanted>) {
        let (treatment, kind, grid) = (
            walls.treatment(field),
            self.kind(walls, field),
            &self.planner.grid,
        );
        let everywhere = self.everywhere().wrapped(bypassed);
        // Along such an axis no ghost is an image of anything.
        let ends_at_walls =
            from_fn(|axis| !walls.periodic[axis] && !grid.share.is_partitioned[axis]);
        let mut ghosts = *self.ghosts(field);
        let (mut images, mut wanted) = (Reach::default(), None);
        if kind == GhostKind::Derived {
            images = demand.reach.wrapped(bypassed);
            let meets_wall = demand.level == ConditionSet::All && walls.meets(field, &images);
            if meets_wall && !ghosts.covered.covers(&images) {
                // A job runs along the seams too, so it is repeated once more of their images are needed.
                let needs_all = treatment.reads_far || !treatment.reads.is_empty();
                images = if needs_all {
                    everywhere
                } else {
                    images.union(&ghosts.covered.wrapped(bypassed))
                };
                ghosts.covered = images;
                wanted = Some(Wanted {
                    field,
                    level: ConditionSet::All,
                    regions: images,
                });
            }
            ghosts.is_due = true;
        } else if ghosts.applied < demand.level {
            if kind == GhostKind::Literal {
                ghosts.images = Reach::default();
            }
            if demand.level == ConditionSet::All
                || kind == GhostKind::Literal
                || treatment.reads_far
                || !demand.reach.is_empty()
            {
                images = everywhere;
            }
            wanted = treatment.has_walls().then_some(Wanted {
                field,
                level: demand.level,
                regions: everywhere,
            });
            ghosts.applied = demand.level;
            (ghosts.is_due, ghosts.wrapped) = if demand.level == ConditionSet::All {
                (bypassed != [false; 3], bypassed)
            } else {
                (false, [false; 3])
            };
        } else if demand.level == ConditionSet::All {
            self.unwrap(field, ghosts.wrapped, bypassed);
            return (images, None);
        } else {
            // The conditions cannot all run, and the taps need none of them.
            images = demand.reach.wrapped(bypassed);
        }

        images = images.wrapped(ends_at_walls);
        let mut fetched = images.beyond(&ghosts.images);
        if !fetched.across(treatment.shifted).is_empty() {
            // A shift takes all the images beyond its axis at once, and they must be plain.
            let plain = self.everywhere().across(treatment.shifted);
            fetched = fetched.union(&plain.wrapped(ends_at_walls));
        }
        ghosts.images = ghosts.images.union(&images).union(&fetched);
        ghosts.has_seams |= ghosts.images.covers(
            &self
                .everywhere()
                .wrapped(from_fn(|axis| grid.share.processes[axis] == 1)),
        );
        if wanted.is_some() && (treatment.is_altered || treatment.covers_images) {
            ghosts.images = Reach::default();
        }
        *self.ghosts(field) = ghosts;
        (fetched, wanted)
    }

    fn apply(&mut self, walls: &Walls, wanted: &[Wanted]) {
        let jobs = walls.jobs(wanted);
        let waves = match self.planner.target.is_literal {
            true => jobs.into_iter().map(|job| vec![job]).collect(),
            false => walls.waves(jobs),
        };
        for wave in waves {
            let mut set: Vec<FieldId> = wave.iter().flat_map(|job| &job.fields).copied().collect();
            self.work.push(PlacedWork::Conditions(wave));
            if walls.ships {
                set.sort();
                set.dedup();
                let ghosts = set
                    .into_iter()
                    .map(|field| (field, self.everywhere()))
                    .collect();
                self.work.push(PlacedWork::Exchange {
                    ghosts,
                    from: Supply::Walls {
                        periodic: walls.unwalled(),
                    },
                    rim: None,
                });
            }
        }
    }

    /// Notes what a call has changed. `wrap` are the axes whose ghosts the back end looked after.
    fn note_changes(&mut self, variant: &Variant, wrap: [bool; 3]) {
        let Planner {
            model,
            grid,
            target,
            ..
        } = self.planner;
        let swap = variant.swap(model);
        if swap == Swap::Everything {
            self.fields()
                .filter(|&field| !model[field].auxiliary)
                .for_each(|field| self.field_changed(field));
        }
        for used in &variant.footprint.fields {
            let is_stored = |side: Side| !used.indexed[side as usize].stores.is_empty();
            let is_written = used.write.is_some() || is_stored(Side::Out);
            if (is_written && (swap != Swap::Nothing || model[used.field].auxiliary))
                || (is_stored(Side::In) && variant.role == LaunchRole::ByHand)
            {
                self.field_changed(used.field);
                if target.periodic == Periodic::StoresImages
                    && used.write.is_some_and(|guard| variant.always(guard))
                {
                    self.ghosts(used.field).images =
                        Reach::full(from_fn(
                            |axis| if wrap[axis] { grid.ghosts()[axis] } else { 0 },
                        ));
                }
            } else if is_stored(Side::In) {
                // A store by index asks for no refresh of the field itself.
                let ghosts = self.ghosts(used.field);
                (ghosts.images, ghosts.has_seams) = (Reach::default(), false);
                self.make_stale(|treatment| treatment.reads.contains(&used.field));
            }
        }
        let stored = variant
            .footprint
            .arrays
            .iter()
            .filter(|used| used.indexed.iter().any(|side| !side.stores.is_empty()));
        let reduced = variant
            .footprint
            .reductions
            .iter()
            .map(|reduction| reduction.target);
        stored
            .map(|used| used.array)
            .chain(reduced)
            .for_each(|array| self.item_changed(Item::Array(array)));
    }
}
