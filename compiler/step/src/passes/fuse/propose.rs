//! Searches the fusions of a stretch, with the back end's estimate of each launch.

use super::{CutReason, Fusion, Stages, TOO_SLOW, has_stencil};
use crate::passes::{Estimate, Fusing};
use crate::refusal::Result;
use alfven_ir::Geometry;
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// More runs in one launch would gain little.
const MOST_RUNS: u32 = 8;
const MOST_PROPOSALS: usize = 3;
/// Beyond these, stages are bound by arithmetic or registers, and computing rims twice cannot pay.
const MOST_STAGES: usize = 12;
const MOST_INSTRUCTIONS: usize = 2500;
/// What a launch costs beyond its work.
const LAUNCH_SECONDS: f64 = 2e-6;
/// A fusion is timed unless the cost model takes it to be this much slower than the plain launches.
const DOUBT: f64 = 1.1;

/// The fusions that may beat the plain one, the likeliest first, and then the plain one.
/// `unroll` gives the stages of so many runs.
/// Unless a run `is_followed` by another, it must leave all its versions in memory.
pub(in crate::passes) fn propose<'a>(
    unroll: impl Fn(u32) -> Result<Stages<'a>>,
    is_followed: bool,
    estimate: Estimate,
) -> Result<Vec<Fusion>> {
    let all = unroll(if is_followed { 4 } else { 1 })?;
    let count = all.positions.len() / if is_followed { 4 } else { 1 };
    if count == 0 {
        return Ok(Vec::new());
    }
    let most_runs = match all.planner.target.fusing {
        Fusing::Forced(runs) => runs,
        _ => MOST_RUNS,
    };
    let mut costs = Costs {
        estimate,
        count,
        known: FxHashMap::default(),
    };
    // The first run is left out, since it may find other ghosts than the later ones.
    let (first, starts) = if is_followed { (count, count) } else { (0, 1) };
    let mut plain = all.plain_cuts()[first..][..count].to_vec();
    plain[0] = Some("");
    let mut could_join = false;
    for (stage, cut) in plain
        .iter_mut()
        .enumerate()
        .filter(|(stage, cut)| cut.is_some() && (is_followed || *stage > 0))
    {
        let joined = costs.of(&all, first + stage - 1..first + stage + 1);
        could_join |= joined.is_ok();
        *cut = Some(joined.err().unwrap_or(TOO_SLOW));
    }
    let stages = Vec::from_iter((0..count).filter(|&stage| !all.call(stage).kernels().is_empty()));
    let mut plain = Fusion {
        runs: 1,
        stages,
        seconds: f64::INFINITY,
        cuts: plain,
    };
    if !could_join {
        return Ok(vec![plain]);
    }
    plain.seconds = costs
        .of_cuts(&all, first, &plain.cuts)
        .unwrap_or(f64::INFINITY);
    let mut fusions = Vec::from_iter(
        (first..first + starts)
            .filter_map(|start| costs.best_cuts(&all, start))
            .map(|(cuts, seconds)| Fusion {
                cuts,
                seconds,
                ..plain.clone()
            }),
    );
    if is_followed && most_runs > 1 && costs.of(&all, count..3 * count).is_ok() {
        let all = unroll(most_runs + 2)?;
        for runs in 2..=most_runs {
            let Ok(seconds) = costs.of(&all, count..count * (1 + runs as usize)) else {
                break;
            };
            let cuts = (0..count * runs as usize)
                .map(|stage| (stage == 0).then_some(""))
                .collect();
            fusions.push(Fusion {
                runs,
                cuts,
                seconds: seconds / f64::from(runs),
                ..plain.clone()
            });
        }
    }
    fusions.sort_by(|a, b| a.seconds.total_cmp(&b.seconds));
    let mut seen = FxHashSet::from_iter([plain.shape()]);
    fusions.retain(|fusion| fusion.seconds < DOUBT * plain.seconds && seen.insert(fusion.shape()));
    fusions.truncate(MOST_PROPOSALS);
    fusions.push(plain);
    Ok(fusions)
}

struct Costs<'e> {
    estimate: Estimate<'e>,
    /// The stages of one run.
    count: usize,
    /// By the place of the first stage in its run, and the number of stages.
    known: FxHashMap<(usize, usize), Result<f64, CutReason>>,
}

impl Costs<'_> {
    /// The estimated seconds of one launch for these stages, with the walls before it.
    fn of(&mut self, all: &Stages, stages: Range<usize>) -> Result<f64, CutReason> {
        let key = (stages.start % self.count, stages.len());
        if !self.known.contains_key(&key) {
            let cost = self.work_out(all, &stages);
            self.known.insert(key, cost);
        }
        self.known[&key]
    }

    fn work_out(&mut self, all: &Stages, stages: &Range<usize>) -> Result<f64, CutReason> {
        let calls = || stages.clone().map(|stage| all.call(stage));
        let is_large = calls().map(|call| call.body.insts.len()).sum::<usize>() > MOST_INSTRUCTIONS;
        if (is_large && calls().filter(|call| has_stencil(call)).count() > 1)
            || stages.len() > MOST_STAGES.max(self.count)
        {
            return Err("together they are too large");
        }
        let (deep, launch, after) = all.launch(stages)?;
        let geometry = Geometry {
            layout: all.planner.grid.layout,
            wrap: launch.wrap,
        };
        let mut narrowed = launch.clone();
        all.planner.narrow(&mut narrowed, &all.draft.plan.versions);
        let work = (self.estimate)(&narrowed.code(&all.planner.model).routine, &geometry)
            .ok_or("together they do not fit on the chip")?;
        let before = all.draft.pieces[..all.span(stages).start]
            .iter()
            .rev()
            .take_while(|piece| piece.call().is_none());
        Ok(match all.planner.target.fusing {
            Fusing::Forced(_) => LAUNCH_SECONDS,
            _ => work + LAUNCH_SECONDS * (1 + before.count() + deep.len() + after.len()) as f64,
        })
    }

    fn of_cuts(
        &mut self,
        all: &Stages,
        first: usize,
        cuts: &[Option<CutReason>],
    ) -> Result<f64, CutReason> {
        let starts = Vec::from_iter(
            (0..self.count)
                .filter(|&stage| stage == 0 || cuts[stage].is_some())
                .chain([self.count]),
        );
        starts
            .windows(2)
            .map(|pair| self.of(all, first + pair[0]..first + pair[1]))
            .sum()
    }

    /// The cheapest cuts of one run's worth of stages, of which one is at `start`, and their seconds.
    fn best_cuts(&mut self, all: &Stages, start: usize) -> Option<(Vec<Option<CutReason>>, f64)> {
        // For each number of stages, their least cost and where their last launch begins.
        let mut best: Vec<(f64, usize)> = vec![(0.0, 0)];
        for end in 1..=self.count {
            let last = (0..end).rev().take(MOST_STAGES).map_while(|from| {
                Some((
                    best[from].0 + self.of(all, start + from..start + end).ok()?,
                    from,
                ))
            });
            let cheapest = last.min_by(|a, b| a.0.total_cmp(&b.0))?;
            best.push(cheapest);
        }
        let (mut cuts, mut end) = (vec![None; self.count], self.count);
        while end > 0 {
            let from = best[end].1;
            let longer = Some(start + from..start + end + 1)
                .filter(|longer| longer.end <= all.positions.len());
            cuts[(start + end) % self.count] =
                Some(longer.map_or("", |longer| self.of(all, longer).err().unwrap_or(TOO_SLOW)));
            end = from;
        }
        Some((cuts, best[self.count].0))
    }
}
