//! The ways in which control leaves a piece of code, and how they become selects.
//!
//! A `return`, `break` or `continue` takes a copy of the [`VertexState`] with it, and the copies are merged
//! where control meets again. The condition of an exit is relative to the start of the code that it leaves. So a
//! choice that the host can decide stays one, even inside a branch on the fields' values.

use std::mem;

use alfven_ir::{Builder, Value};

use crate::lower::emit::VertexState;
use crate::lower::value::merge;
use crate::lower::{Checked, Lowering, Val};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum ExitKind {
    Return,
    Break,
    Continue,
}

pub struct Exit {
    pub taken: Value,
    pub state: VertexState,
    pub result: Val,
}

/// How control leaves some code. The state at its end is the emitter's own.
#[derive(Default)]
pub struct Exits {
    /// By [`ExitKind`]. At most one is taken.
    pub exits: [Option<Box<Exit>>; 3],
    /// Whether one is always taken, so that control never reaches the end.
    pub diverges: bool,
}

impl Exits {
    pub fn has_exits(&self) -> bool {
        self.exits.iter().any(Option::is_some)
    }
}

/// The flow of a `return`, `break` or `continue`.
pub fn leave(cx: &mut Lowering, way: ExitKind, result: Val) -> Exits {
    let state = match way {
        ExitKind::Return => cx.code.state.without_locals(),
        _ => snapshot(cx),
    };
    let mut flow = Exits {
        diverges: true,
        ..Exits::default()
    };
    flow.exits[way as usize] = Some(Box::new(Exit {
        taken: cx.code.b.constant(true),
        state,
        result,
    }));
    flow
}

/// A copy of the state, whose cost counts against the limits.
pub fn snapshot(cx: &mut Lowering) -> VertexState {
    cx.report
        .findings
        .count_work((cx.code.state.locals.chunks() + cx.code.state.pending.len()) / 16);
    cx.code.state.clone()
}

/// Whether none of the exits is taken.
pub fn none_taken(b: &mut Builder, flow: &Exits) -> Value {
    let mut left = b.constant(false);
    for exit in flow.exits.iter().flatten() {
        left = b.or(left, exit.taken);
    }
    b.not(left)
}

/// Runs `f` for the vertices that have not left `flow`.
pub fn after<'a, T>(
    cx: &mut Lowering<'a>,
    flow: &Exits,
    f: impl FnOnce(&mut Lowering<'a>) -> T,
) -> T {
    if !flow.has_exits() {
        return f(cx);
    }
    let stays = none_taken(&mut cx.code.b, flow);
    cx.only_if(stays, f)
}

/// Appends the code that `f` lowers to that of `flow`.
pub fn extend<'a>(
    cx: &mut Lowering<'a>,
    flow: &mut Exits,
    f: impl FnOnce(&mut Lowering<'a>) -> Exits,
) {
    let mut next = after(cx, flow, f);
    flow.diverges = next.diverges;
    if !next.has_exits() {
        return;
    }
    for way in 0..next.exits.len() {
        if let Some(later) = &mut next.exits[way] {
            let same_way = flow.exits[way].take();
            let reached = none_taken(&mut cx.code.b, flow);
            later.taken = cx.code.b.and(reached, later.taken);
            flow.exits[way] = same_way;
        }
    }
    for (earlier, later) in flow.exits.iter_mut().zip(next.exits) {
        *earlier = match (earlier.take(), later) {
            (Some(first), Some(second)) => {
                let taken = cx.code.b.or(first.taken, second.taken);
                Some(merge_exits(cx, first.taken, *first, *second, taken))
            }
            (first, second) => first.or(second),
        };
    }
}

/// Joins the arms of a branch. The state of the second is the emitter's own.
pub fn join(
    cx: &mut Lowering,
    condition: Value,
    (then, state): (Exits, VertexState),
    otherwise: Exits,
) -> Exits {
    if otherwise.diverges {
        cx.code.state = state;
    } else if !then.diverges {
        merge_into_state(cx, condition, state);
    }
    let mut flow = Exits {
        diverges: then.diverges && otherwise.diverges,
        ..Exits::default()
    };
    let never = cx.code.b.constant(false);
    for (joined, arms) in flow
        .exits
        .iter_mut()
        .zip(then.exits.into_iter().zip(otherwise.exits))
    {
        let [first, second] =
            [&arms.0, &arms.1].map(|arm| arm.as_ref().map_or(never, |exit| exit.taken));
        let taken = cx.code.b.select(condition, first, second);
        *joined = match arms {
            (Some(first), Some(second)) => Some(merge_exits(cx, condition, *first, *second, taken)),
            (first, second) => first
                .or(second)
                .map(|exit| Box::new(Exit { taken, ..*exit })),
        };
    }
    flow
}

/// Lets the vertices that left by `way` go on from here, and gives that exit's condition and result.
pub fn rejoin(cx: &mut Lowering, flow: &mut Exits, way: ExitKind) -> Option<(Value, Val)> {
    let Exit {
        taken,
        state,
        result,
    } = *flow.exits[way as usize].take()?;
    if mem::take(&mut flow.diverges) {
        let locals = mem::replace(&mut cx.code.state, state).locals;
        if way == ExitKind::Return {
            cx.code.state.locals = locals;
        }
    } else {
        merge_into_state(cx, taken, state);
    }
    Some((taken, result))
}

fn merge_exits(
    cx: &mut Lowering,
    condition: Value,
    first: Exit,
    second: Exit,
    taken: Value,
) -> Box<Exit> {
    let mut state = second.state;
    merge_states(cx, condition, &first.state, &mut state);
    let result = merge::choose(cx, condition, first.result, second.result).unwrap_or(Val::Poison);
    Box::new(Exit {
        taken,
        state,
        result,
    })
}

fn merge_into_state(cx: &mut Lowering, condition: Value, then: VertexState) {
    let placeholder = cx.code.state.without_locals();
    let mut state = mem::replace(&mut cx.code.state, placeholder);
    merge_states(cx, condition, &then, &mut state);
    cx.code.state = state;
}

fn merge_states(
    cx: &mut Lowering,
    condition: Value,
    then: &VertexState,
    otherwise: &mut VertexState,
) {
    otherwise.locals.merge(&then.locals, |second, first| {
        if !merge::is_same(first, second) {
            *second =
                merge::choose(cx, condition, first.clone(), second.clone()).unwrap_or(Val::Poison);
        }
    });
    otherwise.merge_effects(&mut cx.code.b, condition, then);
}

/// Evaluates one expression where `condition` holds and another elsewhere.
pub fn either<'a, T>(
    cx: &mut Lowering<'a>,
    condition: Value,
    then: impl FnOnce(&mut Lowering<'a>) -> Checked<T>,
    otherwise: impl FnOnce(&mut Lowering<'a>) -> Checked<T>,
) -> Checked<(T, T)> {
    // An expression changes no local.
    let before = cx.code.state.without_locals();
    let first = cx.only_if(condition, then);
    let state = cx.code.state.without_locals();
    let locals = mem::take(&mut cx.code.state.locals);
    cx.code.state = VertexState { locals, ..before };
    let opposite = cx.code.b.not(condition);
    let second = cx.only_if(opposite, otherwise);
    merge_into_state(cx, condition, state);
    Ok((first?, second?))
}
