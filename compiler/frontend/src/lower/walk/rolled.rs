//! Makes a loop of the IR, which carries exactly the scalars that a trip changes.

use std::rc::Rc;

use alfven_ir::{Type, Value};

use super::flow::{self, Exit, ExitKind, Exits};
use super::loops::{self, LoopHeader};
use super::scope::Scope;
use crate::ast::Block;
use crate::lower::emit::{Deferred, VertexState};
use crate::lower::{Checked, Lowering, Val, stored};

/// All that a loop of the IR may carry.
struct LoopState {
    state: VertexState,
    /// Whether the function has returned, and what.
    returned: Option<(Value, Val)>,
}

impl LoopState {
    fn map(&self, f: &mut impl FnMut(Value) -> Value) -> LoopState {
        let locals = self
            .state
            .locals
            .iter()
            .map(|local| local.with_leaves(&mut |_, leaf| f(leaf)))
            .collect();
        let [draws, shared_draws] = [self.state.draws, self.state.shared_draws].map(&mut *f);
        let pending = self.state.pending.iter().map(|(&effect, deferred)| {
            (
                effect,
                Deferred {
                    value: f(deferred.value),
                    guard: f(deferred.guard),
                },
            )
        });
        let pending = Rc::new(pending.collect());
        let returned = self
            .returned
            .as_ref()
            .map(|(taken, result)| (f(*taken), result.with_leaves(&mut |_, leaf| f(leaf))));
        LoopState {
            state: VertexState {
                locals,
                pending,
                draws,
                shared_draws,
            },
            returned,
        }
    }

    fn leaves(&self) -> Vec<Value> {
        let mut leaves = Vec::new();
        self.map(&mut |leaf| {
            leaves.push(leaf);
            leaf
        });
        leaves
    }

    /// Replaces the leaves that `mask` marks.
    fn with(&self, mask: &[bool], values: &[Value]) -> LoopState {
        let (mut mask, mut values) = (mask.iter(), values.iter().copied());
        self.map(&mut |leaf| {
            if mask.next() == Some(&true) {
                values.next().unwrap_or(leaf)
            } else {
                leaf
            }
        })
    }

    fn has_shape_of(&self, other: &LoopState) -> bool {
        let result = |carried: &LoopState| carried.returned.as_ref().map(|(_, result)| result.ty());
        self.state.pending.keys().eq(other.state.pending.keys())
            && result(self) == result(other)
            && self
                .state
                .locals
                .iter()
                .map(Val::ty)
                .eq(other.state.locals.iter().map(Val::ty))
    }
}

fn masked(values: &[Value], mask: &[bool]) -> impl Iterator<Item = Value> {
    values
        .iter()
        .zip(mask)
        .filter(|(_, kept)| **kept)
        .map(|(value, _)| *value)
}

/// Lowers a trip again and again, until it changes only what the loop carries.
pub fn rolled_loop<'a>(
    cx: &mut Lowering<'a>,
    scope: &mut Scope<'a>,
    header: &LoopHeader<'a>,
    body: &'a Block,
    goes_on: Value,
) -> Checked<Exits> {
    let enters = cx.code.b.and(cx.code.guard, goes_on);
    let mut entry = LoopState {
        state: flow::snapshot(cx),
        returned: None,
    };
    let mut mask = Vec::new();
    let carried = loop {
        let initial = entry.leaves();
        mask.resize(initial.len(), false);
        cx.code.state = entry.state.clone();
        cx.report.spend(1 + initial.len() / 4)?;
        let (mark, before_loop) = (cx.mark(), cx.code.mark());
        let heads: Vec<Value> = std::iter::once(enters)
            .chain(masked(&initial, &mask))
            .collect();
        let carried = cx.code.b.begin_loop(&heads);
        let before = entry.with(&mask, &carried[1..]);
        let (again, after) = rolled_trip(cx, scope, header, body, &before);
        if !after.has_shape_of(&before) {
            let types: Vec<_> = after
                .state
                .pending
                .values()
                .map(|deferred| cx.code.b.ty(deferred.value))
                .collect();
            cx.rewind(&mark);
            reshape(cx, &mut entry, &after, &types);
            mask.clear();
            continue;
        }
        let (next, known) = (after.leaves(), mask.clone());
        for (is_carried, (old, new)) in mask.iter_mut().zip(before.leaves().iter().zip(&next)) {
            *is_carried |= old != new;
        }
        if mask != known && !cx.report.findings.is_halted() {
            cx.rewind(&mark);
            continue;
        }
        if cx.code.decided(again) == Some(true) {
            let _ = cx.report.fail::<()>("this loop never ends");
        }
        mask = known;
        cx.code
            .b
            .end_loop(std::iter::once(again).chain(masked(&next, &mask)).collect());
        cx.code.forget(before_loop);
        break carried;
    };
    let LoopState { state, returned } = entry.with(&mask, &carried[1..]);
    let mut flow = Exits::default();
    flow.exits[ExitKind::Return as usize] = returned.map(|(taken, result)| {
        Box::new(Exit {
            taken,
            state: state.without_locals(),
            result,
        })
    });
    cx.code.state = state;
    Ok(flow)
}

/// Whether there is another trip, and what it starts from.
fn rolled_trip<'a>(
    cx: &mut Lowering<'a>,
    scope: &mut Scope<'a>,
    header: &LoopHeader<'a>,
    body: &'a Block,
    before: &LoopState,
) -> (Value, LoopState) {
    cx.code.state = before.state.clone();
    let mut flow = loops::run_trip(cx, scope, header, body);
    let again = if flow.diverges {
        cx.code.b.constant(false)
    } else {
        let (stays, goes_on) = (
            flow::none_taken(&mut cx.code.b, &flow),
            flow::after(cx, &flow, |cx| loops::test_header(cx, scope, header)),
        );
        cx.code.b.and(stays, goes_on)
    };
    flow::rejoin(cx, &mut flow, ExitKind::Break);
    let returned = match (
        flow::rejoin(cx, &mut flow, ExitKind::Return),
        &before.returned,
    ) {
        (Some((taken, result)), Some((_, kept))) => {
            Some((taken, carry_result(cx, taken, result, kept)))
        }
        (returned, kept) => returned.or_else(|| kept.clone()),
    };
    (
        again,
        LoopState {
            state: cx.code.state.clone(),
            returned,
        },
    )
}

/// The result of a `return` in the form in which the loop keeps it: as scalars that it carries,
/// or in memory that was set aside before it.
fn carry_result(cx: &mut Lowering, taken: Value, result: Val, kept: &Val) -> Val {
    let carried = match kept {
        _ if result.ty() != kept.ty() => Ok(result),
        Val::Stored(place) => {
            let stored = cx.only_if(taken, |cx| stored::store(cx, place, &result));
            stored.map(|()| kept.clone())
        }
        _ => stored::split_up(cx, result),
    };
    carried.unwrap_or_else(|_| kept.clone())
}

/// Gives the entry of a loop a place for each effect and result that a trip turned out to have.
fn reshape(cx: &mut Lowering, entry: &mut LoopState, after: &LoopState, effect_types: &[Type]) {
    let never = cx.code.b.constant(false);
    for (&effect, &ty) in after.state.pending.keys().zip(effect_types) {
        let idle = Deferred {
            value: cx.code.b.number(ty, 0),
            guard: never,
        };
        Rc::make_mut(&mut entry.state.pending)
            .entry(effect)
            .or_insert(idle);
    }
    entry
        .state
        .locals
        .merge(&after.state.locals, |local, changed| {
            if local.ty() != changed.ty() {
                *local = Val::Poison;
            }
        });
    entry.returned = after.returned.as_ref().map(|(_, result)| {
        let nothing_yet = match result {
            Val::Stored(stored) => {
                stored::allocate_stored(cx, &stored.ty).map_or(Val::Poison, Val::from)
            }
            _ => result.with_leaves(&mut |prim, _| cx.blank(prim)),
        };
        (never, nothing_yet)
    });
}
