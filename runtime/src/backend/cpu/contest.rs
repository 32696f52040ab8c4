//! Times a few ways to size the sweeps, called *tactics*, on a run's own launches. The size of a cache does not tell
//! how fast it is, or who else uses it.

use super::course::Tactic;
use std::time::Duration;

/// A tactic gets at most this many trials, of which its best counts.
const MOST_TRIALS: usize = 3;
/// One that has taken this much longer than another gets no more.
const HOPELESS: f64 = 1.15;
/// Nor does any once the trials have taken this long.
const PATIENCE: Duration = Duration::from_secs(4);

/// The tactics for batches of one kind.
pub struct TacticContest {
    contenders: Vec<TacticContender>,
    spent: Duration,
}

struct TacticContender {
    tactic: Tactic,
    trials: usize,
    /// Its least time so far, for one call.
    seconds: f64,
}

impl TacticContest {
    /// The likeliest comes first.
    pub fn new(tactics: impl Iterator<Item = Tactic>) -> Self {
        let untried = |tactic| TacticContender {
            tactic,
            trials: 0,
            seconds: f64::INFINITY,
        };
        TacticContest {
            contenders: tactics.map(untried).collect(),
            spent: Duration::ZERO,
        }
    }

    fn fastest(&self) -> &TacticContender {
        let fastest = self
            .contenders
            .iter()
            .min_by(|a, b| a.seconds.total_cmp(&b.seconds));
        fastest.expect("there is a tactic")
    }

    /// The position of the contender that is to be timed next, if any is.
    fn next_trial(&self) -> Option<usize> {
        let is_close = |own: &TacticContender| {
            own.seconds < HOPELESS * self.fastest().seconds && self.spent < PATIENCE
        };
        // The very first trial may have found pages that were yet to be mapped.
        let has_hope = |&(position, own): &(usize, &TacticContender)| {
            own.trials <= usize::from(position == 0) || is_close(own)
        };
        let hopeful = || self.contenders.iter().enumerate().filter(has_hope);
        let has_rival = hopeful().any(|(_, own)| own.tactic != self.fastest().tactic);
        let (position, next) = hopeful().min_by_key(|(_, own)| own.trials)?;
        (has_rival && next.trials < MOST_TRIALS).then_some(position)
    }

    pub fn is_open(&self) -> bool {
        self.next_trial().is_some()
    }

    /// The tactic for the next batch.
    pub fn turn(&self) -> Tactic {
        let next = self.next_trial().map(|position| &self.contenders[position]);
        next.unwrap_or_else(|| self.fastest()).tactic
    }

    /// Takes the time of the batch whose turn it was.
    pub fn note(&mut self, time: Duration, calls: usize) {
        if let Some(position) = self.next_trial() {
            let own = &mut self.contenders[position];
            own.seconds = own.seconds.min(time.as_secs_f64() / calls as f64);
            own.trials += 1;
            self.spent += time;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_time_wins_and_only_close_rivals_are_timed_again() {
        for (milliseconds, winner) in [
            (&[90, 50, 70, 30][..], 1),
            (&[50, 52, 70, 55, 48, 51, 60], 2),
            (&[5000, 5200, 4900, 5000], 3),
        ] {
            let mut contest = TacticContest::new([1, 2, 3].map(Tactic::Within).into_iter());
            for &time in milliseconds {
                assert!(contest.is_open());
                contest.note(Duration::from_millis(time), 4);
            }
            assert!(!contest.is_open());
            assert_eq!(contest.turn(), Tactic::Within(winner));
        }
    }
}
