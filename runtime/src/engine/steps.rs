//! Runs a `ComputeSteps`: for each call, refresh, launch, conclude, swap.

use super::Engine;
use super::launch::Placement;
use super::needs::Plan;
use super::program::Invocation;
use super::sequence::{Sequence, SequenceId, Site};
use super::walls::Walls;
use crate::Result;
use crate::backend::Stream;
use alfven_ir::{FieldUse, Swap};

impl Engine {
    /// Runs these sequences in turn, `count` times over. It may return before the device has finished.
    pub fn advance(&mut self, sequences: &[SequenceId], count: u64) -> Result<()> {
        self.join_streams()?;
        self.keep_prepared(sequences)?;
        if count > 0 {
            // Refuse before anything has changed.
            self.require_runnable(sequences)?;
        }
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
        let (variant, ghosts) = (invocation.variant(), self.grid.ghosts());
        let footprint = &variant.exact.footprint;
        let alternates = |used: &FieldUse| {
            let field = &self.fields[used.field.index()];
            invocation.always_writes(used) && field.output.is_some() && !field.auxiliary
        };
        let mut written = footprint.fields.iter().filter(|used| used.write.is_some());
        variant.is_specialised()
            && (0..3).all(|axis| plan.wrap[axis] || ghosts[axis] == 0)
            && self.model[invocation.kernel].swap == Swap::Written
            && !invocation.changes_by_itself()
            && footprint.reductions.is_empty()
            && written.all(alternates)
            && !variant.indexes_fields_or_stores_arrays()
    }
}
