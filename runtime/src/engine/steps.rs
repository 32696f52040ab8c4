//! Runs a `ComputeSteps`: for each call, refresh, launch, conclude, swap.

use super::Engine;
use super::fusion::{Fusion, Pairing};
use super::grid::directions;
use super::launch::{Placement, UNWRAPPED};
use super::needs::Plan;
use super::program::{Code, Invocation};
use super::walls::Walls;
use crate::backend::Stream;
use crate::halo::Reach;
use crate::{Error, Result};
use alfven_ir::derive::{self, Role};
use alfven_ir::{ArrayKind, BoundsId, Call, FieldId, FieldUse, Side, Steps, StepsId, Swap};
use std::sync::Arc;

/// A sequence of calls: one of the model's `ComputeSteps`, or one that the host has added.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct SequenceId(usize);

impl From<StepsId> for SequenceId {
    fn from(steps: StepsId) -> Self {
        SequenceId(steps.index())
    }
}

#[derive(Default)]
pub(super) struct Sequence {
    /// None stands for the periodic axes of `AC_periodic_grid`.
    bounds: Option<BoundsId>,
    calls: Vec<Call>,
    /// One for each call, once the sequence has been prepared.
    pub sites: Vec<Site>,
    /// The epoch of the settings for which it was last prepared.
    prepared_at: Option<u64>,
}

impl Sequence {
    pub fn of(steps: &Steps) -> Self {
        Sequence {
            bounds: Some(steps.bounds),
            calls: steps.calls.clone(),
            ..Sequence::default()
        }
    }
}

/// One call of a sequence.
pub(super) struct Site {
    pub invocation: Invocation,
    /// The launches that form the ghost entries of profiles.
    pub ghost_sums: Vec<Invocation>,
    /// One for each variant that has been met.
    pub plans: Vec<Plan>,
    /// The plan of the latest call.
    pub current: usize,
    /// Why one of the boundary conditions that it needs cannot run.
    refusal: Option<String>,
    /// How many calls the latest launches stood for, at most.
    pub fused: u64,
    /// One for each pair of variants that it has met with the next call, the latest first.
    pub pairings: Vec<Pairing>,
    /// Whether the first of them holds now.
    pub is_paired: bool,
}

impl Site {
    /// The launch that does the next call too, if there is one.
    pub fn fusion(&self) -> Option<&Fusion> {
        self.pairings
            .first()
            .filter(|_| self.is_paired)?
            .fusion
            .as_ref()
    }

    fn check(&self) -> Result<()> {
        self.invocation.check()?;
        self.refusal
            .clone()
            .map_or(Ok(()), |refusal| Err(Error::Invalid(refusal)))
    }
}

/// Routines to compile and second buffers to allocate, all at once.
#[derive(Default)]
struct Wanted {
    code: Vec<(Arc<Code>, [bool; 3])>,
    outputs: Vec<FieldId>,
}

impl Wanted {
    fn add_code(&mut self, invocation: &Invocation, wrap: [bool; 3]) {
        let code = &invocation.variant().code;
        if code.prepared(wrap).get().is_none() {
            self.code.push((code.clone(), wrap));
        }
    }
}

impl Engine {
    /// Adds a sequence. Without `bounds`, the axes of `AC_periodic_grid` wrap.
    pub fn add_sequence(&mut self, bounds: Option<BoundsId>, calls: Vec<Call>) -> SequenceId {
        self.sequences.push(Sequence {
            bounds,
            calls,
            ..Sequence::default()
        });
        SequenceId(self.sequences.len() - 1)
    }

    /// The calls of a sequence that has been prepared.
    pub(super) fn sites(&self, sequence: SequenceId) -> &[Site] {
        &self.sequences[sequence.0].sites
    }

    /// Lends out a sequence and its boundary conditions.
    fn with_sequence<T>(
        &mut self,
        id: SequenceId,
        work: impl FnOnce(&mut Self, &mut Sequence, &mut Walls) -> Result<T>,
    ) -> Result<T> {
        let mut sequence = std::mem::take(&mut self.sequences[id.0]);
        let outcome = self.with_walls(sequence.bounds, |engine, walls| {
            work(engine, &mut sequence, walls)
        });
        self.sequences[id.0] = sequence;
        outcome
    }

    /// Compiles these sequences in one batch and allocates what they will need. A call that cannot run
    /// yet, such as one that waits for an input, is left for later.
    pub fn prepare(&mut self, sequences: &[SequenceId]) -> Result<()> {
        let mut wanted = Wanted::default();
        for &id in sequences {
            self.with_sequence(id, |engine, sequence, walls| {
                engine.survey(sequence, walls, &mut wanted)
            })?;
        }
        self.require_outputs(wanted.outputs)?;
        self.compile(&wanted.code)
    }

    fn survey(
        &mut self,
        sequence: &mut Sequence,
        walls: &mut Walls,
        wanted: &mut Wanted,
    ) -> Result<()> {
        if sequence.sites.is_empty() {
            sequence.sites = sequence
                .calls
                .iter()
                .map(|call| self.site(&sequence.calls, call))
                .collect();
        }
        for site in &mut sequence.sites {
            (site.refusal, site.is_paired) = (None, false);
            self.update(&mut site.invocation, 0)?;
            self.note_indexing(&site.invocation, Some(walls))?;
        }
        for site in &mut sequence.sites {
            if site.invocation.check().is_err() {
                continue;
            }
            self.choose_plan(site, walls, 0)?;
            let plan = &site.plans[site.current];
            let conditions = plan.needs.iter().flat_map(|need| walls.conditions_of(need));
            for other in conditions.chain(&site.ghost_sums) {
                wanted.add_code(other, UNWRAPPED);
                if let Err(refusal) = other.check() {
                    site.refusal = Some(refusal.to_string());
                }
            }
            let apart = site.invocation.variant().apart.iter();
            wanted
                .outputs
                .extend(apart.filter(|field| self.fields[field.index()].output.is_none()));
        }
        let mut rest = &mut sequence.sites[..];
        while let Some(site) = rest.split_off_first_mut() {
            if site.invocation.check().is_err() {
                continue;
            }
            if let Some(next) = rest.first().filter(|next| next.invocation.check().is_ok()) {
                self.pair(site, next, walls)?;
            }
            let running = site
                .fusion()
                .map_or(&site.invocation, |fusion| &fusion.invocation);
            wanted.add_code(running, site.plans[site.current].wrap);
            rest = &mut rest[usize::from(site.fusion().is_some())..];
        }
        Ok(())
    }

    fn site(&mut self, calls: &[Call], call: &Call) -> Site {
        let (grid, mut ghost_sums) = (&self.grid, Vec::new());
        let owned = grid.owned_by(self.cluster.comm.rank());
        for profile in derive::profiles_with_ghosts(&self.model, calls, call) {
            let ArrayKind::Profile(axes) = &self.model[profile].kind else {
                continue;
            };
            for direction in directions([0, 1, 2].map(|axis| axes.contains(&axis))) {
                let region = grid.to_local(grid.region(direction).intersect(&owned));
                ghost_sums.push(self.host.invocation(call, Role::GhostSums(profile), region));
            }
        }
        let invocation = self
            .host
            .invocation(call, Role::Interior, grid.layout.interior_box());
        Site {
            invocation,
            ghost_sums,
            plans: Vec::new(),
            current: 0,
            refusal: None,
            fused: 1,
            pairings: Vec::new(),
            is_paired: false,
        }
    }

    /// Runs these sequences in turn, `count` times over. It may return before the device has finished.
    pub fn advance(&mut self, sequences: &[SequenceId], count: u64) -> Result<()> {
        self.join_streams()?;
        let epoch = Some(self.host.settings.epoch());
        if sequences
            .iter()
            .any(|id| self.sequences[id.0].prepared_at != epoch)
        {
            self.prepare(sequences)?;
            sequences
                .iter()
                .for_each(|id| self.sequences[id.0].prepared_at = epoch);
        }
        // Refuse before anything has changed.
        let mut sites = sequences
            .iter()
            .flat_map(|id| self.sites(*id))
            .filter(|_| count > 0);
        sites.try_for_each(Site::check)?;
        if let &[only] = sequences {
            return self.with_sequence(only, |engine, sequence, walls| {
                engine.repeat(sequence, walls, count)
            });
        }
        for iteration in 0..count {
            for &id in sequences {
                self.with_sequence(id, |engine, sequence, walls| {
                    engine.run_once(sequence, walls, iteration, 1)
                })?;
            }
        }
        Ok(())
    }

    fn repeat(&mut self, sequence: &mut Sequence, walls: &mut Walls, count: u64) -> Result<()> {
        let mut done = 0;
        while done < count {
            // The last call is a plain one, which leaves both buffers as single steps would.
            let at_most = if sequence.sites.len() == 1 {
                (count - done - 1).max(1)
            } else {
                1
            };
            done += self.run_once(sequence, walls, done, at_most)?;
        }
        Ok(())
    }

    /// Returns how many runs it stood for, which is at most `at_most`.
    fn run_once(
        &mut self,
        sequence: &mut Sequence,
        walls: &mut Walls,
        iteration: u64,
        at_most: u64,
    ) -> Result<u64> {
        self.begin_run(walls);
        let mut runs = 1;
        let (mut rest, iteration) = (&mut sequence.sites[..], iteration as i32);
        while let Some(site) = rest.split_off_first_mut() {
            self.make_ready(site, walls, iteration)?;
            if let Some(next) = rest.first_mut() {
                // The next call draws from the next key.
                self.random.calls += 1;
                let outcome = self.make_ready(next, walls, iteration);
                self.random.calls -= 1;
                outcome.and_then(|()| self.pair(site, next, walls))?;
            }
            let second = site.fusion().and_then(|_| rest.split_off_first_mut());
            let calls = 1 + usize::from(second.is_some());
            runs = self.call(
                site,
                second.map(|second| &second.invocation),
                walls,
                at_most,
            )?;
            if let Some(ends) = &mut self.call_ends {
                self.backend.synchronize(None)?;
                ends.extend((0..calls).map(|_| std::time::Instant::now()));
            }
        }
        Ok(runs)
    }

    fn make_ready(&mut self, site: &mut Site, walls: &mut Walls, iteration: i32) -> Result<()> {
        site.is_paired = false;
        self.update(&mut site.invocation, iteration)?;
        site.invocation.check()?;
        self.note_indexing(&site.invocation, Some(walls))?;
        self.choose_plan(site, walls, iteration)
    }

    /// Makes one call, and in the same launch `second`, if the site is fused with it.
    fn call(
        &mut self,
        site: &mut Site,
        second: Option<&Invocation>,
        walls: &mut Walls,
        at_most: u64,
    ) -> Result<u64> {
        let Site {
            invocation,
            ghost_sums,
            plans,
            current,
            fused,
            pairings,
            ..
        } = site;
        let plan = &mut plans[*current];
        let second = second.and_then(|second| Some((second, pairings[0].fusion.as_ref()?)));
        let running = second.map_or(&*invocation, |(_, fusion)| &fusion.invocation);
        self.provide(invocation, true)?;
        second.map_or(Ok(()), |(second, _)| self.provide(second, true))?;
        let at_most = if at_most > 1 && self.can_repeat(invocation, plan) {
            at_most
        } else {
            1
        };
        let placement = Placement {
            wrap: plan.wrap,
            at_most,
            ..Placement::of(invocation)
        };
        let calls = match self.stale_ghosts(plan, walls)? {
            Some(refresh) if refresh.overlap.is_some() => {
                self.overlapped(refresh, running, placement)?
            }
            refresh => {
                refresh.map_or(Ok(()), |refresh| self.refresh(refresh))?;
                for ghost_sum in ghost_sums {
                    self.provide(ghost_sum, true)?;
                    self.launch_provided(ghost_sum, Placement::of(ghost_sum))?;
                }
                self.seed_auxiliaries(invocation, Stream::MAIN, true)?;
                self.launch_provided(running, placement)?
            }
        };
        self.mark_refreshed(plan);
        self.conclude(invocation)?;
        self.swap_written(invocation, &plan.images)?;
        if let Some((second, fusion)) = second {
            self.take_spares(fusion);
            self.conclude(second)?;
            self.swap_written(second, &plan.images)?;
        }
        self.random.calls += calls + u64::from(second.is_some());
        *fused = calls.max(*fused);
        Ok(calls)
    }

    /// Whether the back end may be offered several calls as one launch.
    fn can_repeat(&self, invocation: &Invocation, plan: &Plan) -> bool {
        let footprint = &invocation.variant().code.routine.footprint;
        let alternates = |used: &FieldUse| {
            let field = &self.fields[used.field.index()];
            let is_written_always = used
                .write
                .is_some_and(|guard| invocation.known(guard) == Some(true));
            used.write.is_none()
                || (is_written_always && field.output.is_some() && !field.auxiliary)
        };
        Arc::ptr_eq(
            &invocation.variant().exact,
            &invocation.variant().code.routine,
        ) && (0..3).all(|axis| plan.wrap[axis] || self.grid.ghosts()[axis] == 0)
            && self.model[invocation.kernel].swap == Swap::Written
            && !invocation.changes_by_itself()
            && footprint.reductions.is_empty()
            && footprint
                .fields
                .iter()
                .all(|used| alternates(used) && !used.indexed.iter().any(|side| side.any()))
            && footprint
                .arrays
                .iter()
                .flat_map(|used| &used.indexed)
                .all(|side| side.stores.is_empty())
    }

    /// An auxiliary field that cannot be written in place goes through a hidden second buffer. This
    /// copies the field there first, unless the launch will set all of it without looking.
    pub(super) fn seed_auxiliaries(
        &mut self,
        invocation: &Invocation,
        stream: Stream,
        covers_interior: bool,
    ) -> Result<()> {
        let variant = invocation.variant();
        for &id in &variant.apart {
            let field = &self.fields[id.index()];
            if field.auxiliary {
                let used =
                    &variant.exact.footprint.fields[variant.exact.footprint.field_position(id)];
                let is_replaced = covers_interior
                    && !field.is_indexed
                    && !used.previous
                    && used
                        .write
                        .is_some_and(|guard| invocation.known(guard) == Some(true));
                if !is_replaced {
                    self.backend
                        .copy(stream, &field.input, field.target(true))?;
                }
            }
        }
        Ok(())
    }

    fn swap_written(&mut self, invocation: &Invocation, images: &Reach) -> Result<()> {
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
        for used in variant
            .exact
            .footprint
            .arrays
            .iter()
            .filter(|_| rule != Swap::Nothing)
        {
            if invocation.may_store(used.indexed[Side::Out as usize].stores.iter().copied()) {
                self.arrays[used.array.index()].swap();
            }
        }
        Ok(())
    }
}
