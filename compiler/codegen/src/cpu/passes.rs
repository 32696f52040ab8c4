//! Cuts a long body into passes, each of which goes over many vectors before the next begins.
//!
//! ```text
//! for each vector:                   for each vector: a = taps of U; hold a
//!     a = taps of U                  for each vector: b = taps of A; write held a * b
//!     b = taps of A
//!     write a * b
//! ```
//!
//! A pass then fits the processor's cache of decoded instructions, and the rows that it is reading
//! fit the first-level cache. The cuts lie where the fewest values must be held.

use super::order::{is_ambient, is_read};
use alfven_ir::{Body, Value};
use std::ops::Range;

/// A pass has about this many steps at most. Each is an instruction or two.
const LONGEST_PASS: usize = 600;

/// A value that one pass computes and a later one uses.
#[derive(Clone, Copy, Debug)]
pub struct Held {
    /// The value itself.
    pub value: Value,
    /// The step that computes it.
    pub step: Value,
}

/// The passes of a body's ordered steps, of which there is at least one, and what they hand on.
pub fn passes(body: &Body, steps: &[Value]) -> (Vec<Vec<Value>>, Vec<Held>) {
    let lives = lives(body, steps);
    let mut crossing = vec![0; steps.len() + 1];
    for (_, life) in &lives {
        crossing[life.start + 1..life.end]
            .iter_mut()
            .for_each(|count| *count += 1);
    }
    let mut cuts = vec![0];
    for left in (2..=steps.len().div_ceil(LONGEST_PASS)).rev() {
        let start = cuts[cuts.len() - 1];
        let even = (steps.len() - start) / left;
        let choices = start + even * 3 / 4..=start + even * 5 / 4;
        cuts.extend(choices.min_by_key(|&cut| crossing[cut]));
    }
    cuts.push(steps.len());
    let is_cut = |life: &Range<usize>| cuts.iter().any(|&cut| life.start < cut && cut < life.end);
    let held = lives.iter().filter(|(_, life)| is_cut(life));
    let held = held.map(|(value, life)| Held {
        value: *value,
        step: steps[life.start],
    });
    let passes = cuts.windows(2).map(|ends| steps[ends[0]..ends[1]].to_vec());
    (passes.collect(), held.collect())
}

/// The instructions of a step. The reads inside a loop are steps of their own.
fn members(body: &Body, step: Value) -> impl Iterator<Item = usize> {
    body.extent(step.index()).filter(move |&position| {
        let op = &body.insts[position].op;
        position == step.index() || !(is_read(op) || is_ambient(body, op))
    })
}

/// All that the instructions of a step use.
pub fn operands(body: &Body, step: Value) -> impl Iterator<Item = Value> {
    members(body, step).flat_map(|position| body.insts[position].op.operands())
}

/// For each value, the steps from the one that computes it to the last that uses it.
fn lives(body: &Body, steps: &[Value]) -> Vec<(Value, Range<usize>)> {
    let mut lives: Vec<Option<Range<usize>>> = vec![None; body.insts.len()];
    for (number, &step) in steps.iter().enumerate() {
        for position in members(body, step) {
            lives[position] = Some(number..number + 1);
        }
        for operand in operands(body, step) {
            if let Some(life) = &mut lives[operand.index()] {
                life.end = number + 1;
            }
        }
    }
    let values = body.iter().map(|(value, _)| value).zip(lives);
    values
        .filter_map(|(value, life)| Some((value, life?)))
        .collect()
}
