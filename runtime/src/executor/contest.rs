//! Finds the fastest fusion of a stretch by timing the candidates on the simulation's own steps.
//!
//! All fusions give the same bits, so they can take turns at the real work. As in [`super::waiting`], a *run* is one
//! execution of the stretch.

use alfven_step::{Fusion, Shared, State};
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// A contender is timed this often, or twice if that has taken [`ENOUGH_SECONDS`]. Its least time counts.
const TRIALS: u32 = 8;
const ENOUGH_SECONDS: f64 = 4e-3;
/// With a fusion of six runs, ten waiting runs leave a remainder of four. A remainder gets a fusion of its own once it
/// has come this often.
const REMAINDERS: u32 = 3;

/// A fusion with its seconds for each run, in the form that is cached and sent between ranks.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Score {
    pub runs: u32,
    pub cuts: Vec<bool>,
    pub seconds: Option<f64>,
}

/// One of the fusions in a contest.
pub(super) struct FusionContender {
    pub fusion: Fusion,
    /// Whether it is the plan that needs no contest.
    pub is_plain: bool,
    /// The positions of its plans, by the state at their start and their number of runs.
    pub plans: FxHashMap<(Shared<State>, u32), usize>,
    /// The longest of its plans that has run: the number of runs, and the position.
    pub longest: Option<(u32, usize)>,
    /// Whether it is out of the contest, because it could not be planned or compiled, or memory was short.
    pub is_out: bool,
    /// Its least time for one run, once its trials are over.
    pub seconds: Option<f64>,
    turns: u32,
    /// The seconds of each trial, and its runs.
    trials: Vec<(f64, u32)>,
}

pub(super) struct FusionContest {
    /// In the cost model's order.
    pub contenders: Vec<FusionContender>,
    /// Whether the contenders are timed. If not, the cost model's favourite is taken.
    is_timed: bool,
    /// The times from the cache, which earlier simulations have measured.
    known: Vec<Score>,
    /// How often each number of runs has been left over.
    remainders: FxHashMap<u32, u32>,
}

/// The contender that is to do the next runs.
pub(super) struct ContestTurn {
    pub contender: usize,
    pub is_trial: bool,
    /// Whether a later turn may go another way.
    pub is_undecided: bool,
}

impl FusionContest {
    /// The last of the fusions is the plain one.
    pub fn new(fusions: Vec<Fusion>, known: Vec<Score>, is_timed: bool) -> Self {
        let count = fusions.len();
        let mut contest = FusionContest {
            contenders: Vec::new(),
            is_timed: is_timed && count > 1,
            known,
            remainders: FxHashMap::default(),
        };
        for (number, fusion) in fusions.into_iter().enumerate() {
            contest.enter(fusion, number + 1 == count);
        }
        contest
    }

    fn known_seconds(&self, fusion: &Fusion) -> Option<f64> {
        self.known
            .iter()
            .find(|score| score.runs == fusion.runs && score.cuts == fusion.shape())?
            .seconds
    }

    fn enter(&mut self, fusion: Fusion, is_plain: bool) {
        self.contenders.push(FusionContender {
            seconds: self.known_seconds(&fusion),
            fusion,
            is_plain,
            plans: FxHashMap::default(),
            longest: None,
            is_out: false,
            turns: 0,
            trials: Vec::new(),
        });
    }

    /// Whether anything but the plain plan can serve.
    pub fn has_choice(&self) -> bool {
        self.contenders
            .iter()
            .any(|contender| !contender.is_plain && !contender.is_out)
    }

    /// The contenders that are yet to be timed.
    pub fn open(&self) -> impl Iterator<Item = &FusionContender> {
        self.contenders
            .iter()
            .filter(|contender| self.is_timed && !contender.is_out && contender.seconds.is_none())
    }

    /// The fastest of the contenders that `serves` accepts. Without times, a fused one goes before the plain one, and a
    /// longer before a shorter.
    pub fn best(&self, serves: impl Fn(&FusionContender) -> bool) -> Option<usize> {
        let rank = |contender: &FusionContender| {
            (
                contender.seconds.unwrap_or(f64::INFINITY),
                contender.is_plain,
                std::cmp::Reverse(contender.fusion.runs),
            )
        };
        let serving = self
            .contenders
            .iter()
            .enumerate()
            .filter(|(_, contender)| !contender.is_out && serves(contender));
        serving
            .min_by(|a, b| {
                rank(a.1)
                    .partial_cmp(&rank(b.1))
                    .expect("times are numbers")
            })
            .map(|(number, _)| number)
    }

    /// Chooses among the contenders that need at most so many runs.
    pub fn turn(&mut self, available: u32, may_time: bool) -> ContestTurn {
        let awaits_remainder = may_time && self.note_remainder(available);
        let serves = |contender: &FusionContender| contender.fusion.runs <= available;
        let least_turns = self
            .open()
            .filter(|contender| may_time && serves(contender))
            .map(|contender| contender.turns)
            .min();
        let is_next = |contender: &FusionContender| {
            serves(contender)
                && least_turns
                    .is_none_or(|turns| contender.seconds.is_none() && contender.turns == turns)
        };
        let contender = self.best(is_next).expect("the plain plan always serves");
        self.contenders[contender].turns += u32::from(least_turns.is_some());
        ContestTurn {
            contender,
            is_trial: least_turns.is_some(),
            is_undecided: least_turns.is_some() || awaits_remainder,
        }
    }

    /// If a promising fusion needs more runs than are `available`, and that keeps happening, a shortened one joins the
    /// contest. Returns true while that may still happen.
    fn note_remainder(&mut self, available: u32) -> bool {
        let fastest = self
            .contenders
            .iter()
            .filter_map(|contender| contender.seconds)
            .fold(f64::INFINITY, f64::min);
        let is_promising = |contender: &&FusionContender| {
            !contender.is_out && contender.seconds.is_none_or(|seconds| seconds == fastest)
        };
        let Some(longer) = self
            .contenders
            .iter()
            .filter(is_promising)
            .find(|contender| contender.fusion.runs > available)
        else {
            return false;
        };
        let times = self.remainders.entry(available).or_default();
        if *times >= REMAINDERS {
            return false;
        }
        *times += 1;
        let (is_due, shorter) = (
            *times == REMAINDERS || !self.is_timed,
            longer.fusion.shortened(available),
        );
        let is_new = self
            .contenders
            .iter()
            .all(|other| (other.fusion.runs, other.fusion.shape()) != (available, shorter.shape()));
        if is_new && !is_due && self.known_seconds(&shorter).is_none() {
            return true;
        }
        self.remainders.insert(available, REMAINDERS);
        if is_new {
            self.enter(shorter, false);
        }
        false
    }

    /// Takes the time of some runs, and says whether that ends the contender's trials.
    pub fn note_trial(&mut self, contender: usize, seconds: f64, runs: u32) -> bool {
        let FusionContender {
            trials,
            seconds: result,
            ..
        } = &mut self.contenders[contender];
        trials.push((seconds, runs));
        let is_enough =
            trials.len() >= 2 && trials.iter().map(|trial| trial.0).sum::<f64>() >= ENOUGH_SECONDS;
        if is_enough || trials.len() >= TRIALS as usize {
            *result = trials
                .iter()
                .map(|&(seconds, runs)| seconds / f64::from(runs))
                .reduce(f64::min);
        }
        result.is_some()
    }

    /// The times from the cache, and those that this contest has added.
    pub fn scores(&self) -> Vec<Score> {
        let new = self
            .contenders
            .iter()
            .filter(|contender| self.known_seconds(&contender.fusion).is_none());
        let new = new
            .filter(|contender| contender.seconds.is_some())
            .map(|contender| Score::of(&contender.fusion, contender.seconds));
        self.known.iter().cloned().chain(new).collect()
    }
}

impl Score {
    pub fn of(fusion: &Fusion, seconds: Option<f64>) -> Self {
        Score {
            runs: fusion.runs,
            cuts: fusion.shape(),
            seconds,
        }
    }

    /// The fusion, without the reasons for its cuts.
    pub fn fusion(&self) -> Fusion {
        Fusion {
            runs: self.runs,
            cuts: self
                .cuts
                .iter()
                .map(|&is_cut| is_cut.then_some(""))
                .collect(),
            stages: Vec::new(),
            seconds: 0.0,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn steps(runs: u32) -> Fusion {
        Score {
            runs,
            cuts: (0..runs).map(|stage| stage == 0).collect(),
            seconds: None,
        }
        .fusion()
    }

    /// Takes turns until they are decided, and gives the runs of the last.
    fn settle(
        contest: &mut FusionContest,
        available: u32,
        seconds_of_run: impl Fn(u32) -> f64,
    ) -> u32 {
        loop {
            let turn = contest.turn(available, true);
            let runs = contest.contenders[turn.contender].fusion.runs;
            if turn.is_trial {
                contest.note_trial(turn.contender, seconds_of_run(runs) * f64::from(runs), runs);
            } else if !turn.is_undecided {
                return runs;
            }
        }
    }

    #[test]
    fn the_fastest_wins_whatever_the_cost_model_expects() {
        for winner in [1, 3, 4] {
            let mut contest = FusionContest::new([4, 3, 1].map(steps).into(), Vec::new(), true);
            assert_eq!(
                settle(&mut contest, 16, |runs| if runs == winner {
                    1e-6
                } else {
                    2e-6
                }),
                winner
            );
        }
    }

    #[test]
    fn a_remainder_that_recurs_gets_its_own_fusion_and_a_later_run_makes_no_trial() {
        let mut contest = FusionContest::new([6, 1].map(steps).into(), Vec::new(), true);
        let seconds = |runs| 1e-3 / f64::from(runs);
        assert_eq!(
            [16, 4].map(|available| settle(&mut contest, available, seconds)),
            [6, 4]
        );
        let mut later = FusionContest::new([6, 1].map(steps).into(), contest.scores(), true);
        for (available, runs) in [(16, 6), (4, 4)] {
            let turn = later.turn(available, true);
            assert_eq!(
                (
                    later.contenders[turn.contender].fusion.runs,
                    turn.is_undecided
                ),
                (runs, false)
            );
        }
    }
}
