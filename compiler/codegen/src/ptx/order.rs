//! Orders a body so that few values are live at once.
//!
//! A model computes all first derivatives, then all second ones, which would keep every tap alive in
//! between. Here the order of the text stands, but an instruction moves up to the point where it is
//! the last use of one of its operands, since it then needs no new register.

use alfven_ir::{Body, Inst, Op, Value};
use std::ops::Range;

/// An instruction or a whole loop.
struct Unit {
    insts: Range<usize>,
    operands: Vec<usize>,
    users: Vec<usize>,
    users_left: usize,
    movable: bool,
    placed: bool,
}

/// Reorders `body`. The values for which `is_resident` holds occupy registers from the start.
/// Writes stay in place unless `writes_move`.
pub fn thrifty(body: &Body, is_resident: impl Fn(&Op) -> bool, writes_move: bool) -> Body {
    let uniform = body.uniform_values();
    let mut units = split(body, &uniform, writes_move);
    let mut order: Vec<usize> = Vec::with_capacity(body.insts.len());
    for unit in &mut units {
        let first = unit.insts.start;
        if uniform[first] || is_resident(&body.insts[first].op) {
            unit.placed = true;
            order.push(first);
        }
    }
    for next in 0..units.len() {
        let mut pending = vec![next];
        while let Some(unit) = pending.pop() {
            if !units[unit].placed && (unit == next || frees_a_register(&units, unit)) {
                order.extend(units[unit].insts.clone());
                place(&mut units, unit, &mut pending);
            }
        }
    }
    permuted(body, &order)
}

fn split(body: &Body, uniform: &[bool], writes_move: bool) -> Vec<Unit> {
    let mut units: Vec<Unit> = Vec::new();
    let mut unit_of: Vec<usize> = Vec::with_capacity(body.insts.len());
    while let Some(Inst { op, .. }) = body.insts.get(unit_of.len()) {
        let (first, this) = (unit_of.len(), units.len());
        let end = if *op == Op::Loop {
            body.loop_at(first).repeat
        } else {
            first
        } + 1;
        unit_of.resize(end, this);
        let used = body.insts[first..end]
            .iter()
            .flat_map(|inst| inst.op.operands());
        let mut operands: Vec<usize> = used
            .filter(|value| value.index() < first && !uniform[value.index()])
            .map(|value| unit_of[value.index()])
            .collect();
        operands.sort_unstable();
        operands.dedup();
        for &operand in &operands {
            units[operand].users.push(this);
            units[operand].users_left += 1;
        }
        let movable = op.is_arithmetic() || writes_move && matches!(op, Op::Write { .. });
        units.push(Unit {
            insts: first..end,
            operands,
            users: Vec::new(),
            users_left: 0,
            movable,
            placed: false,
        });
    }
    units
}

fn frees_a_register(units: &[Unit], unit: usize) -> bool {
    let operands = || units[unit].operands.iter().map(|&operand| &units[operand]);
    units[unit].movable
        && operands().all(|operand| operand.placed)
        && operands().any(|operand| operand.users_left == 1)
}

/// Adds to `pending` the units that placing this one may have made worth moving.
fn place(units: &mut [Unit], unit: usize, pending: &mut Vec<usize>) {
    units[unit].placed = true;
    for operand in units[unit].operands.clone() {
        units[operand].users_left -= 1;
        if units[operand].users_left == 1 {
            pending.extend(&units[operand].users);
        }
    }
    pending.extend(units[unit].users.iter().rev());
}

fn permuted(body: &Body, order: &[usize]) -> Body {
    let mut renamed = vec![Value(0); body.insts.len()];
    for (new, &old) in order.iter().enumerate() {
        renamed[old] = Value(new as u32);
    }
    let moved = |&old: &usize| Inst {
        op: body.insts[old].op.map(|operand| renamed[operand.index()]),
        ..body.insts[old]
    };
    Body {
        insts: order.iter().map(moved).collect(),
        results: Vec::new(),
    }
}

/// The most 32-bit registers that the values of an ordered body fill at once. A value that is written
/// to a port for which `stays` holds is live to the end.
pub fn peak_registers(body: &Body, stays: impl Fn(&Op) -> bool) -> u32 {
    let uniform = body.uniform_values();
    let width = |value: Value| {
        if uniform[value.index()] {
            0
        } else {
            body[value].ty.bytes() as u32 / 4
        }
    };
    let mut is_live = vec![false; body.insts.len()];
    let (mut live, mut peak) = (0, 0);
    let staying = body.iter().filter(|(_, inst)| stays(&inst.op));
    for (value, inst) in staying.chain(body.iter().rev()) {
        if std::mem::take(&mut is_live[value.index()]) {
            live -= width(value);
        }
        for operand in inst.op.operands() {
            if !std::mem::replace(&mut is_live[operand.index()], true) {
                live += width(operand);
            }
        }
        peak = peak.max(live);
    }
    peak
}
