//! Removes what no effect and no result needs, down to single carried values of a loop.

use crate::{Body, Inst, Op, Value};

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

fn live_instructions(body: &Body) -> Vec<bool> {
    // What each instruction needs besides its operands: its loop, and a carried value its next one.
    let mut needs: Vec<Vec<Value>> = vec![Vec::new(); body.insts.len()];
    let mut open: Vec<Value> = Vec::new();
    for (value, inst) in body.iter() {
        needs[value.index()].extend(open.last());
        match &inst.op {
            Op::Loop => open.push(value),
            Op::Repeat(next) => {
                let opening = open.pop().expect("a loop is open");
                needs[opening.index()].extend([value, Value(opening.0 + 1)]);
                for (carried, &next) in needs[opening.index() + 1..].iter_mut().zip(next) {
                    carried.push(next);
                }
            }
            op => needs[value.index()].extend(op.operands()),
        }
    }
    let mut live = vec![false; body.insts.len()];
    let effects = body
        .iter()
        .filter(|(_, inst)| inst.op.guard().is_some())
        .map(|(value, _)| value);
    let mut pending: Vec<Value> = effects.chain(body.results.iter().copied()).collect();
    while let Some(value) = pending.pop() {
        if !std::mem::replace(&mut live[value.index()], true) {
            pending.append(&mut needs[value.index()]);
        }
    }
    live
}
