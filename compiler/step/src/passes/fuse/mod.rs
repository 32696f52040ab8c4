//! Fuses calls into one launch, within a step and across steps.
//!
//! ```text
//! launch laplacian: taps T.0, writes L.1
//! walls of L.1                                   launch laplacian + update: taps T.0, writes T.1,
//! launch update: taps L.1, writes T.1     =>         where L.1 and its walls stay on the chip
//! ```
//!
//! Each call is a *stage*. A [`Fusion`] says at which stages a new launch starts, [`legal`] is the one place
//! that says which stages may share one, and [`join`] writes its code. Every operation stays as it is, and a
//! version that nothing else needs is not stored at all. [`propose()`] finds the fusions that are worth timing.

mod deep;
mod join;
mod legal;
mod propose;

pub(super) use propose::propose;

use super::Planner;
use super::draft::{Draft, DraftPiece};
use crate::body_tools;
use crate::plan::{Exchange, Launch, Node, Purpose, Version};
use alfven_ir::{Footprint, Op, passes::keep_effects};
use std::ops::Range;

/// Why a stage does not join the launch before it.
type CutReason = &'static str;

const TOO_SLOW: CutReason = "together they would be slower";

/// How the calls of a stretch, or of several runs of it, share launches.
#[derive(Clone, Debug, PartialEq)]
pub struct Fusion {
    /// How many runs of the stretch the pattern covers before it repeats.
    pub runs: u32,
    /// For each stage of those runs, why a new launch starts there, if one does.
    pub cuts: Vec<Option<&'static str>>,
    /// For each call of one run, its stage. If its reductions are split off by `lift_reductions`, they are the stage
    /// before.
    pub stages: Vec<usize>,
    /// The seconds that the cost model expects one run to take.
    pub seconds: f64,
}

impl Fusion {
    /// For each stage, whether a new launch starts there.
    pub fn shape(&self) -> Vec<bool> {
        self.cuts.iter().map(Option::is_some).collect()
    }

    /// Why a call of the run does not share the launch before it, if that is known.
    pub fn obstacle_to(&self, call: usize) -> Option<&'static str> {
        self.cuts[*self.stages.get(call)?]
    }

    /// Whether a run's last launch also starts the next run. A plan is then the better the more runs it has.
    pub fn overlaps_runs(&self) -> bool {
        self.cuts.first() == Some(&None)
    }

    /// The runs that one of its plans should have, when so many are at hand.
    pub fn runs_within(&self, available: u32) -> u32 {
        if self.overlaps_runs() {
            available
        } else {
            self.runs
        }
    }

    /// This fusion for fewer runs.
    pub fn shortened(&self, runs: u32) -> Fusion {
        Fusion {
            runs,
            cuts: self.cuts[..self.cuts.len() / self.runs as usize * runs as usize].to_vec(),
            ..self.clone()
        }
    }
}

/// Such as `2 x |ooo`, where `|` is a stage that starts a launch.
impl std::fmt::Display for Fusion {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        let stages = self
            .shortened(1)
            .shape()
            .into_iter()
            .map(|is_cut| if is_cut { '|' } else { 'o' });
        write!(f, "{} x {}", self.runs, String::from_iter(stages))
    }
}

/// A draft, with its calls as stages.
pub(super) struct Stages<'a> {
    planner: &'a Planner,
    draft: Draft,
    /// Where each stage stands among the pieces.
    positions: Vec<usize>,
    last_uses: Vec<Option<usize>>,
    /// For each value of the stretch, the first that is known to equal it. It is empty if none is.
    first_inputs: Vec<u32>,
}

impl<'a> Stages<'a> {
    pub fn new(planner: &'a Planner, mut draft: Draft) -> Self {
        let pieces = std::mem::take(&mut draft.pieces)
            .into_iter()
            .flat_map(|piece| {
                let halves = piece
                    .call()
                    .filter(|call| legal::hindrance(planner, &draft.plan, call).is_none())
                    .and_then(lift_reductions);
                halves.map_or(vec![piece], |halves| {
                    halves
                        .map(|half| DraftPiece::Node(Node::Launch(half)))
                        .into()
                })
            });
        draft.pieces = pieces.collect();
        let positions = (0..draft.pieces.len())
            .filter(|&position| draft.pieces[position].call().is_some())
            .collect();
        Stages {
            planner,
            last_uses: draft.last_uses(),
            draft,
            positions,
            first_inputs: Vec::new(),
        }
    }

    pub fn with_inputs(self, first_inputs: Vec<u32>) -> Self {
        Stages {
            first_inputs,
            ..self
        }
    }

    fn call(&self, stage: usize) -> &Launch {
        self.draft.pieces[self.positions[stage]]
            .call()
            .expect("a stage is a call")
    }

    /// The pieces from the first of some stages to the last.
    fn span(&self, stages: &Range<usize>) -> Range<usize> {
        self.positions[stages.start]..self.positions[stages.end - 1] + 1
    }

    fn is_needed_after(&self, stages: &Range<usize>, version: Version) -> bool {
        self.last_uses[version.0 as usize] >= Some(self.span(stages).end)
    }

    /// A *cut* is the start of a new launch. These are the cuts that pay on any device: a call that reads no neighbours
    /// joins the stencil call before it. The second pass of a two-pass Runge-Kutta stage then costs no trip through
    /// memory.
    pub fn plain_cuts(&self) -> Vec<Option<CutReason>> {
        let mut first = 0;
        let cut = |stage: usize| {
            let is_adjacent = stage > 0 && self.positions[stage - 1] + 1 == self.positions[stage];
            let obstacle = match () {
                () if stage == 0 => Some(""),
                () if is_adjacent && first + 1 == stage && is_lifted(self.call(first)) => None,
                () if has_stencil(self.call(stage)) || is_lifted(self.call(stage)) => {
                    Some("it reads neighbours")
                }
                () => legal::obstacle(self, &(first..stage + 1)).or(match () {
                    () if !is_adjacent => Some("other work must come between"),
                    () if !(first..stage).any(|earlier| has_stencil(self.call(earlier))) => {
                        Some("the call before it has no stencil to hide it in")
                    }
                    () => None,
                }),
            };
            first = if obstacle.is_some() { stage } else { first };
            obstacle
        };
        (0..self.positions.len()).map(cut).collect()
    }

    /// The draft with one launch for the stages between each two cuts. The list of cuts repeats if there are more
    /// stages. There is no result if some of those stages cannot share a launch.
    pub fn fuse(&self, cuts: &[Option<CutReason>]) -> Option<Draft> {
        let (mut pieces, mut done) = (Vec::<DraftPiece>::new(), 0);
        let cut = |stage: usize| cuts[stage % cuts.len()];
        let mut starts = (0..self.positions.len())
            .filter(|&stage| stage == 0 || cut(stage).is_some())
            .peekable();
        while let Some(start) = starts.next() {
            let stages = start..starts.peek().copied().unwrap_or(self.positions.len());
            pieces.extend_from_slice(&self.draft.pieces[done..self.span(&stages).start]);
            let (before, launch, after) = self.launch(&stages).ok()?;
            if stages
                .clone()
                .filter(|&stage| has_stencil(self.call(stage)))
                .count()
                > 1
                || launch.is_staged()
                || !before.is_empty()
                || !after.is_empty()
            {
                wait_for_exchanges(&mut pieces);
            }
            deep::push(&mut pieces, before);
            let apart_because = cut(start).filter(|reason| start > 0 && !reason.is_empty());
            pieces.push(DraftPiece::Node(Node::Launch(Launch {
                apart_because,
                ..launch
            })));
            pieces.extend(after);
            done = self.span(&stages).end;
        }
        pieces.extend_from_slice(&self.draft.pieces[done..]);
        Some(Draft {
            plan: self.draft.plan.clone(),
            pieces,
        })
    }

    /// One launch for some stages, with what must come before and after it in place of the work between them.
    fn launch(
        &self,
        stages: &Range<usize>,
    ) -> Result<(Vec<Exchange>, Launch, Vec<DraftPiece>), CutReason> {
        if stages.len() == 1 {
            return Ok((Vec::new(), self.call(stages.start).clone(), Vec::new()));
        }
        legal::obstacle(self, stages).map_or(Ok(()), Err)?;
        let joined = join::join(self, stages)?;
        legal::unfit_code(self, stages, &joined.launch).map_or(Ok(()), Err)?;
        let before = match joined.crosses_seams {
            true => deep::exchanges(self.planner, &joined.launch)?,
            false => Vec::new(),
        };
        Ok((before, joined.launch, joined.after))
    }
}

/// Keeps the inner box of the next launch from starting while the exchanges before it are under way.
fn wait_for_exchanges(pieces: &mut [DraftPiece]) {
    for piece in pieces
        .iter_mut()
        .rev()
        .take_while(|piece| piece.call().is_none())
    {
        if let DraftPiece::Node(Node::Exchange(exchange)) = piece {
            exchange.rim = None;
        }
    }
}

fn has_stencil(launch: &Launch) -> bool {
    launch
        .body
        .insts
        .iter()
        .any(|inst| matches!(inst.op, Op::Tap { offset, .. } if offset != [0; 3]))
}

fn is_lifted(launch: &Launch) -> bool {
    matches!(
        launch.purpose,
        Purpose::Calls {
            is_lifted: true,
            ..
        }
    )
}

/// Splits a stencil call into its reductions and the rest, if the reductions read no neighbours. They can then join the
/// call that has made their data, and a call that waits for them is free to join the rest.
fn lift_reductions(call: &Launch) -> Option<[Launch; 2]> {
    let footprint = Footprint::of(&call.body);
    let is_read = |target| footprint.arrays.iter().any(|used| used.array == target);
    if footprint.reductions.is_empty()
        || !has_stencil(call)
        || footprint.reductions.iter().any(|used| is_read(used.target))
    {
        return None;
    }
    let halves = [true, false].map(|is_lifted| {
        let body = body_tools::tidy(&keep_effects(&call.body, |op| {
            matches!(op, Op::Reduce { .. }) == is_lifted
        }));
        let Purpose::Calls { kernels, .. } = call.purpose.clone() else {
            unreachable!("it is a call")
        };
        Launch {
            purpose: Purpose::Calls { kernels, is_lifted },
            body,
            ..call.clone()
        }
        .without_idle_operands()
    });
    (!has_stencil(&halves[0])).then_some(halves)
}
