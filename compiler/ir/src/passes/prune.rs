//! Removes what no effect and no result needs, down to single carried values of a loop.

use crate::{Body, Inst, Op, Value};
use rustc_hash::FxHashMap;

/// The body without its unused instructions.
pub fn prune(body: &Body) -> Body {
    let live = live_instructions(body);
    let mut renamed = vec![Value(0); body.insts.len()];
    let mut insts = Vec::new();
    let mut first_carried = Vec::new();
    for (value, inst) in body.iter().filter(|(value, _)| live[value.index()]) {
        let op = match &inst.op {
            Op::Loop => {
                first_carried.push(value.index() + 1);
                Op::Loop
            }
            Op::Repeat(next) => {
                let carried_is_live = &live[first_carried.pop().expect("a loop is open")..];
                let kept = next.iter().zip(carried_is_live).filter(|(_, live)| **live);
                Op::Repeat(kept.map(|(next, _)| renamed[next.index()]).collect())
            }
            op => op.map(|operand| renamed[operand.index()]),
        };
        renamed[value.index()] = Value(insts.len() as u32);
        insts.push(Inst { op, ..*inst });
    }
    let results = body
        .results
        .iter()
        .map(|result| renamed[result.index()])
        .collect();
    super::checked("prune", Body { insts, results })
}

/// The body with only the effects that are wanted, and what they need.
pub fn keep_effects(body: &Body, is_wanted: impl Fn(&Op) -> bool) -> Body {
    let mut body = body.clone();
    for inst in &mut body.insts {
        if inst.op.has_outward_effect() && !is_wanted(&inst.op) {
            inst.op = Op::Const(false.into());
        }
    }
    prune(&body)
}

fn live_instructions(body: &Body) -> Vec<bool> {
    let ties = loop_ties(body);
    let mut live = vec![false; body.insts.len()];
    let mut stores: FxHashMap<Value, Vec<Value>> = FxHashMap::default();
    for (store, inst) in body.iter().filter(|(_, inst)| inst.op.guard().is_some()) {
        if let Some(array) = inst.op.local_array() {
            stores.entry(array).or_default().push(store);
        }
    }
    let effects = body
        .iter()
        .filter(|(_, inst)| inst.op.has_outward_effect())
        .map(|(value, _)| value);
    let mut pending: Vec<Value> = effects.chain(body.results.iter().copied()).collect();
    while let Some(value) = pending.pop() {
        if std::mem::replace(&mut live[value.index()], true) {
            continue;
        }
        let Ties { enclosing, partner } = ties[value.index()];
        pending.extend(enclosing.into_iter().chain(partner));
        match &body[value].op {
            Op::Loop => pending.push(Value(value.0 + 1)),
            Op::Local { .. } => pending.extend(stores.remove(&value).unwrap_or_default()),
            // Each next value is needed only by its own carried one.
            Op::Repeat(_) => {}
            op => op.for_each_operand(|operand| pending.push(operand)),
        }
    }
    live
}

/// What an instruction needs besides its operands, and a loop besides its condition.
#[derive(Clone, Copy, Default)]
struct Ties {
    /// The innermost loop around it.
    enclosing: Option<Value>,
    /// The `Repeat` of a `Loop`, or the next value of a `Carried`.
    partner: Option<Value>,
}

fn loop_ties(body: &Body) -> Vec<Ties> {
    let mut ties = vec![Ties::default(); body.insts.len()];
    let mut open: Vec<Value> = Vec::new();
    for (value, inst) in body.iter() {
        ties[value.index()].enclosing = open.last().copied();
        match &inst.op {
            Op::Loop => open.push(value),
            Op::Repeat(next) => {
                let opening = open.pop().expect("a loop is open").index();
                ties[opening].partner = Some(value);
                for (carried, &next) in ties[opening + 1..].iter_mut().zip(next) {
                    carried.partner = Some(next);
                }
            }
            _ => {}
        }
    }
    ties
}
