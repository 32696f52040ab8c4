//! Loops. One is unrolled for as long as its test is a constant and that pays; the rest of it
//! becomes a loop of the IR.

use alfven_ir::{Compare, Op, Unary, Value};

use super::flow::{self, ExitKind, Exits};
use super::scope::{LocalRole, Scope};
use super::{expr, rolled, statements};
use crate::ast::{Block, Expr, Ident};
use crate::lower::emit::Emitter;
use crate::lower::stored::{LocalUsage, placement};
use crate::lower::value::{access, numbers};
use crate::lower::{Checked, Lowering, Prim, Val};

/// The trips that are unrolled even if that removes no indexing.
const FEW_TRIPS: usize = 32;

/// The steps of evaluation that unrolling one loop may take, unless it visits fields.
const UNROLLING_BUDGET: usize = 200_000;

pub(super) enum LoopHeader<'a> {
    While(&'a Expr),
    /// Counts the local in slot `counter` up to `end`, and perhaps names an element of an array.
    Count {
        counter: usize,
        end: Value,
        each: Option<(&'a Ident, Val)>,
    },
}

/// How much had been lowered at some moment. The growth since the start of a loop says whether unrolling pays.
struct WorkSoFar {
    work: usize,
    insts: usize,
    handles: usize,
    elements: usize,
}

pub fn while_loop<'a>(
    cx: &mut Lowering<'a>,
    scope: &mut Scope<'a>,
    condition: &'a Expr,
    body: &'a Block,
) -> Exits {
    repeat(cx, scope, &LoopHeader::While(condition), body)
}

pub fn range_loop<'a>(
    cx: &mut Lowering<'a>,
    scope: &mut Scope<'a>,
    variable: &'a Ident,
    bounds: [&'a Expr; 2],
    body: &'a Block,
) -> Checked<Exits> {
    let [start, end] = [(bounds[0], Unary::Trunc), (bounds[1], Unary::Ceil)]
        .map(|(bound, rounding)| bound_of_range(cx, scope, bound, rounding));
    let (start, end) = (start?, end?);
    Ok(statements::in_block(cx, scope, |cx, scope| {
        let counter = scope.add(
            cx,
            &variable.name,
            variable.span,
            LocalRole::Variable,
            Val::Scalar(Prim::Int, start),
        );
        repeat(
            cx,
            scope,
            &LoopHeader::Count {
                counter,
                end,
                each: None,
            },
            body,
        )
    }))
}

/// A handle counts as its number. The counter runs while it is below the end, even a real one.
fn bound_of_range<'a>(
    cx: &mut Lowering<'a>,
    scope: &Scope<'a>,
    bound: &'a Expr,
    rounding: Unary,
) -> Checked<Value> {
    let val = expr::value(cx, scope, bound)?;
    cx.report.at = bound.span;
    match val {
        Val::Scalar(prim, value) if prim.is_float() && cx.code.varies(value) => {
            let error = cx.report.error("the bounds of a range must be integers");
            Err(cx.report.raise(
                error.help("convert with `int(...)`; `int(F)` is the number of the field `F`"),
            ))
        }
        Val::Scalar(prim, value) if prim.is_float() => {
            let whole = cx.code.b.unary(rounding, value);
            Ok(numbers::cast(&mut cx.code.b, (prim, whole), Prim::Int))
        }
        _ => access::as_index(cx, &val),
    }
}

pub fn each_loop<'a>(
    cx: &mut Lowering<'a>,
    scope: &mut Scope<'a>,
    variable: &'a Ident,
    array: &'a Expr,
    body: &'a Block,
) -> Checked<Exits> {
    let elements = expr::value_in_place(cx, scope, array)?;
    // The loop sees the elements as they are now, whatever it assigns.
    let elements = placement::placed(cx, LocalUsage::Unchanged, elements)?;
    cx.report.at = array.span;
    let end = access::length_of(cx, &elements)?;
    Ok(statements::in_block(cx, scope, |cx, scope| {
        let zero = cx.code.number(Prim::Int, 0);
        let counter = scope.add(cx, "", variable.span, LocalRole::Variable, zero);
        repeat(
            cx,
            scope,
            &LoopHeader::Count {
                counter,
                end,
                each: Some((variable, elements)),
            },
            body,
        )
    }))
}

fn counter_in(code: &mut Emitter, slot: usize) -> Value {
    match code.state.locals[slot] {
        Val::Scalar(_, value) => value,
        _ => code.int(i32::MAX as usize),
    }
}

/// Whether the loop takes another trip.
pub fn test_header<'a>(cx: &mut Lowering<'a>, scope: &Scope<'a>, header: &LoopHeader<'a>) -> Value {
    match *header {
        LoopHeader::While(condition) => statements::test(cx, scope, condition),
        LoopHeader::Count { counter, end, .. } => {
            let counter = counter_in(&mut cx.code, counter);
            cx.code.b.compare(Compare::Lt, counter, end)
        }
    }
}

/// Lowers the body once, and advances the counter.
pub fn run_trip<'a>(
    cx: &mut Lowering<'a>,
    scope: &mut Scope<'a>,
    header: &LoopHeader<'a>,
    body: &'a Block,
) -> Exits {
    let span = cx.report.at;
    let mut flow = statements::in_block(cx, scope, |cx, scope| {
        if let LoopHeader::Count {
            counter,
            each: Some((name, array)),
            ..
        } = header
        {
            let index = counter_in(&mut cx.code, *counter);
            let element = access::element_at(cx, array, index).unwrap_or(Val::Poison);
            scope.add(cx, &name.name, name.span, LocalRole::Variable, element);
        }
        statements::run_block(cx, scope, body)
    });
    cx.move_to(span);
    flow::rejoin(cx, &mut flow, ExitKind::Continue);
    if let LoopHeader::Count { counter: slot, .. } = *header {
        let (counter, one) = (counter_in(&mut cx.code, slot), cx.code.int(1));
        cx.code.state.locals[slot] = Val::Scalar(Prim::Int, cx.code.b.add(counter, one));
    }
    flow
}

fn progress(cx: &Lowering) -> WorkSoFar {
    WorkSoFar {
        work: cx.report.findings.work(),
        insts: cx.code.b.body().insts.len(),
        handles: cx.code.picked_handles,
        elements: cx.code.picked_elements,
    }
}

fn repeat<'a>(
    cx: &mut Lowering<'a>,
    scope: &mut Scope<'a>,
    header: &LoopHeader<'a>,
    body: &'a Block,
) -> Exits {
    let mut flow = Exits::default();
    let start = progress(cx);
    for trips in 0.. {
        if flow.diverges || cx.report.spend(1).is_err() {
            break;
        }
        let goes_on = flow::after(cx, &flow, |cx| test_header(cx, scope, header));
        match cx.code.decided(goes_on) {
            Some(false) => break,
            Some(true) if trips == 0 || unrolling_pays(cx, header, &flow, &start, trips) => {
                flow::extend(cx, &mut flow, |cx| run_trip(cx, scope, header, body));
            }
            _ => {
                flow::extend(cx, &mut flow, |cx| {
                    rolled::rolled_loop(cx, scope, header, body, goes_on).unwrap_or_default()
                });
                break;
            }
        }
    }
    flow::rejoin(cx, &mut flow, ExitKind::Break);
    flow
}

/// Whether to unroll another trip, judging by those so far.
fn unrolling_pays<'a>(
    cx: &mut Lowering<'a>,
    header: &LoopHeader<'a>,
    flow: &Exits,
    start: &WorkSoFar,
    done: usize,
) -> bool {
    let left = match *header {
        LoopHeader::While(_) if flow.has_exits() => return false,
        LoopHeader::While(_) => 1,
        LoopHeader::Count { counter, end, .. } => {
            let bounds = [counter_in(&mut cx.code, counter), end]
                .map(|bound| cx.code.constant(bound).map_or(0, |bound| bound.as_i64()));
            (bounds[1] - bounds[0]) as usize
        }
    };
    let (now, trips) = (progress(cx), done + left);
    if now.handles > start.handles
        && trips <= cx.declared.model().fields.len() + cx.declared.profiles().len()
    {
        return true;
    }
    let mut code = cx.code.b.body().insts[start.insts..]
        .iter()
        .rev()
        .take(FEW_TRIPS);
    let folds_away = code.all(|inst| matches!(inst.op, Op::Const(_)));
    let cost = (now.work - start.work).div_ceil(done).saturating_mul(trips);
    cost <= UNROLLING_BUDGET && (trips <= FEW_TRIPS || folds_away || now.elements > start.elements)
}
