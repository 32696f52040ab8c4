//! Computing the inner box while halos travel. The messages are the same either way, so each rank
//! chooses for itself.

use super::Engine;
use super::ghosts::Refresh;
use super::launch::Placement;
use super::program::Invocation;
use crate::Result;
use crate::halo::{Reach, Split, split};
use std::time::{Duration, Instant};

/// How often each way is timed. The first time of each includes warming up.
const TRIALS: usize = 4;

/// Whether one call overlaps with one exchange.
pub(super) struct Overlap {
    /// The ghosts that are not there until the refresh has ended.
    reach: Reach,
    /// The boxes, with the tile for which they were cut.
    split: Option<([i32; 3], Split)>,
    choice: Option<bool>,
    trials: usize,
    /// The least time without and with overlap.
    fastest: [Duration; 2],
}

impl Overlap {
    /// None if the user has switched overlap off.
    pub fn new(reach: Reach, choice: Option<bool>) -> Option<Self> {
        let overlap = Overlap {
            reach,
            split: None,
            choice,
            trials: 0,
            fastest: [Duration::MAX; 2],
        };
        (choice != Some(false)).then_some(overlap)
    }

    fn record(&mut self, overlapped: bool, time: Duration) {
        let fastest = &mut self.fastest[usize::from(overlapped)];
        *fastest = time.min(*fastest);
        self.trials += 1;
        if self.trials == 2 * TRIALS {
            self.choice = Some(self.fastest[1] < self.fastest[0]);
        }
    }
}

impl Engine {
    /// Whether calls have tried out schedules or overlap since this was last asked. Not collective.
    pub fn is_tuning(&mut self) -> bool {
        std::mem::take(&mut self.tried_overlap) | self.backend.is_tuning()
    }

    /// Refreshes and launches, side by side where that is chosen or measures faster.
    pub(super) fn overlapped(
        &mut self,
        refresh: &mut Refresh,
        invocation: &Invocation,
        placement: Placement,
    ) -> Result<u64> {
        let mut overlap = refresh.overlap.take().expect("the refresh can overlap");
        let outcome = self.try_overlap(&mut overlap, refresh, invocation, placement);
        refresh.overlap = Some(overlap);
        outcome.map(|()| 1)
    }

    fn try_overlap(
        &mut self,
        overlap: &mut Overlap,
        refresh: &mut Refresh,
        invocation: &Invocation,
        placement: Placement,
    ) -> Result<()> {
        // Parts that are being timed must run one after another.
        let may_overlap = self.halo.phases.is_none();
        let is_undecided = may_overlap && overlap.choice.is_none();
        self.tried_overlap |= is_undecided;
        // Trials wait until the schedule has settled, and then take turns.
        let is_trial = is_undecided && !self.backend.is_tuning();
        let is_its_turn = is_trial && overlap.trials % 2 == 1;
        let overlaps = may_overlap && overlap.choice.unwrap_or(is_its_turn);
        if is_trial {
            self.backend.synchronize(None)?;
        }
        let began = is_trial.then(Instant::now);
        if overlaps {
            self.launch_beside(overlap, refresh, invocation, placement)?;
        } else {
            self.refresh(refresh)?;
            self.launch_provided(invocation, placement)?;
        }
        if let Some(began) = began {
            self.backend.synchronize(None)?;
            overlap.record(overlaps, began.elapsed());
        }
        Ok(())
    }

    fn launch_beside(
        &mut self,
        overlap: &mut Overlap,
        refresh: &mut Refresh,
        invocation: &Invocation,
        placement: Placement,
    ) -> Result<()> {
        let prepared = self.compiled(&invocation.variant().code, placement.wrap)?;
        let tile = self.backend.tile(prepared);
        overlap.split.take_if(|(cut_for, _)| *cut_for != tile);
        let (_, boxes) = overlap
            .split
            .get_or_insert_with(|| (tile, split(placement.region, &overlap.reach, tile)));
        let exchange = refresh.exchange.expect("only an exchange is overlapped");
        self.halo.start(&mut *self.backend, exchange, |field| {
            &self.fields[field.index()].input
        })?;
        self.launch_provided(invocation, placement.on(boxes.inner))?;
        self.halo.finish(&mut *self.backend, exchange, |field| {
            &self.fields[field.index()].input
        })?;
        self.apply_conditions(refresh)?;
        for &region in &boxes.slabs {
            self.launch_provided(invocation, placement.on(region))?;
        }
        Ok(())
    }
}
