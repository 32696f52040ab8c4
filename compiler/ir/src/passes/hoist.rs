//! Moves the values that are the same at every vertex to the host.
//!
//! ```text
//! %2 = mul dt, nu            host:    slot 0 = mul dt, nu
//! %4 = mul %2, tap T         device:  %2 = mul slot 0, tap T
//! ```
//!
//! A loop stays on the device even if all that it reads is uniform.

use super::rewrite;
use crate::{Body, Op, Unary, Value};
use rustc_hash::FxHashMap;

/// A body in two parts.
pub struct Hoisted {
    /// Computes the slots.
    pub host: Body,
    /// Has slots where the original had uniform values.
    pub device: Body,
}

/// Splits a kernel's body.
pub fn hoist(body: &Body) -> Hoisted {
    let uniform = body.uniform_values();
    let mut slots: Vec<Value> = Vec::new();
    let mut slot_of: FxHashMap<Value, u32> = FxHashMap::default();
    for value in frontier(body, &uniform) {
        // Negation is free on the device, and opposite coefficients then share a slot.
        let value = match body[value].op {
            Op::Unary(Unary::Neg, magnitude) if body[value].ty.is_float() => magnitude,
            _ => value,
        };
        slot_of.entry(value).or_insert_with(|| {
            slots.push(value);
            slots.len() as u32 - 1
        });
    }
    let device = rewrite(body, |b, value, _| {
        slot_of
            .get(&value)
            .map(|&slot| b.push(Op::Slot(slot), body[value].ty))
    });
    Hoisted {
        host: host_part(body, &uniform, &slots),
        device,
    }
}

/// The uniform values, other than constants, that something not uniform uses. There may be repeats.
pub(super) fn frontier<'a>(
    body: &'a Body,
    uniform: &'a [bool],
) -> impl Iterator<Item = Value> + 'a {
    let users = body.iter().filter(|(value, _)| !uniform[value.index()]);
    users
        .flat_map(|(_, inst)| inst.op.operands())
        .filter(|&operand| uniform[operand.index()] && body.constant(operand).is_none())
}

/// A body that computes these uniform values of `body`.
pub(super) fn host_part(body: &Body, uniform: &[bool], wanted: &[Value]) -> Body {
    let mut b = crate::Builder::new();
    let mut renamed = vec![Value(0); body.insts.len()];
    for (value, inst) in body.iter().filter(|(value, _)| uniform[value.index()]) {
        b.at = inst.at;
        renamed[value.index()] = b.push(inst.op.map(|operand| renamed[operand.index()]), inst.ty);
    }
    super::prune(&b.finish(wanted.iter().map(|value| renamed[value.index()]).collect()))
}
