//! Decides whether to compute the inner box of a call while the ghosts are on their way, by timing both ways.
//!
//! The messages are the same either way, so each rank chooses for itself.

use crate::Result;
use crate::backend::Prepared;
use crate::halo::{Split, split};
use crate::rank::Rank;
use alfven_ir::Box3;
use alfven_step::Reach;
use std::time::{Duration, Instant};

/// How often each way is timed. The first time of each includes warming up.
const TRIALS: usize = 4;

/// Whether one call overlaps with one exchange.
pub(super) struct Overlap {
    /// The ghosts that are not there until the refresh has ended.
    rim: Reach,
    /// The boxes, with the tile for which they were cut.
    split: Option<([i32; 3], Split)>,
    choice: Option<bool>,
    trials: usize,
    /// The least time without and with overlap.
    fastest: [Duration; 2],
}

/// The choice for one execution of the call.
#[derive(Clone, Copy)]
pub(super) struct Trial {
    overlaps: bool,
    /// If it is timed.
    began: Option<Instant>,
}

impl Overlap {
    /// None if the user has switched overlap off.
    pub fn new(rim: Reach, choice: Option<bool>) -> Option<Self> {
        let overlap = Overlap {
            rim,
            split: None,
            choice,
            trials: 0,
            fastest: [Duration::MAX; 2],
        };
        (choice != Some(false)).then_some(overlap)
    }

    /// Chooses the way for one run of a routine on a box. `is_undecided` is set while the ways take turns.
    pub fn begin(
        &mut self,
        rank: &mut Rank,
        is_undecided: &mut bool,
        region: Box3,
        routine: Prepared,
    ) -> Result<Trial> {
        // While the phases of exchanges are being timed, nothing may run beside them.
        let may_overlap = rank.halo.phases.is_none();
        let is_open = may_overlap && self.choice.is_none();
        *is_undecided |= is_open;
        // Trials wait until the schedule has settled.
        let is_timed = is_open && !rank.backend.is_tuning();
        let overlaps = may_overlap && self.choice.unwrap_or(is_timed && self.trials % 2 == 1);
        if overlaps {
            let tile = rank.backend.tile(routine);
            self.split.take_if(|(cut_for, _)| *cut_for != tile);
            self.split
                .get_or_insert_with(|| (tile, split(region, &self.rim, tile)));
        }
        if is_timed {
            rank.backend.synchronize(None)?;
        }
        Ok(Trial {
            overlaps,
            began: is_timed.then(Instant::now),
        })
    }

    /// The boxes, if the run overlaps.
    pub fn split(&self, trial: Trial) -> Option<&Split> {
        self.split
            .as_ref()
            .filter(|_| trial.overlaps)
            .map(|(_, split)| split)
    }

    pub fn end(&mut self, rank: &mut Rank, trial: Trial) -> Result<()> {
        let Some(began) = trial.began else {
            return Ok(());
        };
        rank.backend.synchronize(None)?;
        let fastest = &mut self.fastest[usize::from(trial.overlaps)];
        *fastest = began.elapsed().min(*fastest);
        self.trials += 1;
        if self.trials == 2 * TRIALS {
            self.choice = Some(self.fastest[1] < self.fastest[0]);
        }
        Ok(())
    }
}
