//! Decides which calls may share a launch. A back end says only whether it can run the result, and how fast.

use super::{CutReason, Stages, has_stencil};
use crate::body_tools;
use crate::passes::draft::DraftPiece;
use crate::passes::{Periodic, Planner};
use crate::plan::{Launch, Node, Plan};
use alfven_ir::{ArrayId, Body, Finish, Footprint, Op, Place};
use std::ops::Range;

/// What stands in the way of one launch for these stages, as far as their calls show it.
pub(super) fn obstacle(all: &Stages, stages: &Range<usize>) -> Option<CutReason> {
    let (planner, pieces) = (all.planner, &all.draft.pieces[all.span(stages)]);
    let calls = || pieces.iter().filter_map(DraftPiece::call);
    let (mut reduced, mut read_by_walls) = (Vec::<ArrayId>::new(), Vec::new());
    for piece in pieces {
        match piece {
            DraftPiece::Wave(wave) => {
                let conditions = wave
                    .jobs
                    .iter()
                    .map(|job| &wave.walls.walls[job.wall].variant.body);
                read_by_walls.extend(conditions.flat_map(arrays_read));
            }
            DraftPiece::Node(Node::Exchange(_)) => {}
            _ => {
                let Some(call) = piece.call() else {
                    return Some("other work must come between");
                };
                if arrays_read(&call.body).any(|array| reduced.contains(&array)) {
                    return Some("it waits for a reduction");
                }
                let earlier = reduced.len();
                for inst in &call.body.insts {
                    match inst.op {
                        Op::Reduce {
                            target,
                            finish: Finish::AddedToOld,
                            ..
                        } if reduced[..earlier].contains(&target) => {
                            return Some("it waits for a reduction");
                        }
                        Op::Reduce { target, .. } => reduced.push(target),
                        _ => {}
                    }
                }
            }
        }
    }
    let stores_images = planner.target.periodic == Periodic::StoresImages;
    let mut wraps = calls()
        .filter(|call| stores_images || has_stencil(call))
        .map(|call| call.wrap);
    let has_two_ways = wraps
        .next()
        .is_some_and(|first| wraps.any(|other| other != first));
    // Only the first call of a plain launch may keep its box, which tiles would not change.
    let sees_box = calls()
        .skip(1)
        .any(|call| body_tools::reads(&call.body, body_tools::is_corner));
    match () {
        () if read_by_walls.iter().any(|array| reduced.contains(array)) => {
            Some("a wall waits for a reduction")
        }
        () if has_two_ways || sees_box => Some("it must be launched in another way"),
        () => calls().find_map(|call| hindrance(planner, &all.draft.plan, call)),
    }
}

fn arrays_read(body: &Body) -> impl Iterator<Item = ArrayId> {
    body.insts.iter().filter_map(|inst| match inst.op {
        Op::Load(Place::Array(array, ..)) => Some(array),
        _ => None,
    })
}

/// What keeps a call from being fused: anything that it does besides reducing and writing fields.
pub(super) fn hindrance(planner: &Planner, plan: &Plan, call: &Launch) -> Option<CutReason> {
    let effect = call.body.insts.iter().find_map(|inst| match inst.op {
        Op::Print { .. } => Some("a kernel prints"),
        Op::Upstream { .. } => Some("a kernel follows rays"),
        Op::Load(Place::Field(..))
        | Op::Store {
            place: Place::Field(..),
            ..
        } => Some("a kernel indexes a field"),
        Op::Store {
            place: Place::Array(..),
            ..
        } => Some("a kernel stores to an array"),
        _ => None,
    });
    let mut fields = call
        .operands
        .iter()
        .map(|operand| plan[operand.sides()[0]].field);
    effect.or(fields
        .any(|field| planner.ghosts_are_state(&plan.exit, field))
        .then_some("the ghosts of a field are state"))
}

/// What stands in the way of the code that joins these stages.
pub(super) fn unfit_code(
    all: &Stages,
    stages: &Range<usize>,
    launch: &Launch,
) -> Option<CutReason> {
    let grid = &all.planner.grid;
    if !launch.is_staged() {
        let footprint = Footprint::of(&launch.body);
        let is_within = |axis: usize| {
            footprint
                .reach(axis)
                .iter()
                .all(|&reach| reach as i32 <= grid.ghosts()[axis])
        };
        return (!(0..3).all(is_within)).then_some("its walls read too far");
    }
    // A tile also computes vertices whose data mean nothing, and a loop might never end on those.
    let has_loop = stages.clone().any(|stage| {
        all.call(stage)
            .body
            .insts
            .iter()
            .any(|inst| inst.op == Op::Loop)
    });
    match () {
        () if has_loop => Some("a kernel has a loop"),
        () if body_tools::reads(&launch.body, body_tools::is_corner) => {
            Some("it must be launched in another way")
        }
        () if all.planner.target.periodic == Periodic::StoresImages => Some("it reads neighbours"),
        () => None,
    }
}
