//! Computes a neighbour's value again at the vertex that wants it, in place of fetching it from there.
//!
//! ```text
//! %1 = mul tap T [0,0,0], 2               %1 = mul tap T [1,0,0], 2
//! %2 = shifted %1 [1,0,0]         =>      %2 = mul tap T [0,0,0], 2
//! %3 = sub %2, %1                         %3 = sub %1, %2
//! ```

use crate::{Body, Builder, Offset, Op, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};
use std::ops::Range;

/// For each value, the offsets from the vertex at which it is needed. One that `is_kept` is computed only at
/// the vertex itself, whoever needs it.
pub(crate) fn needed_at(body: &Body, is_kept: impl Fn(Value) -> bool) -> Vec<Vec<Offset>> {
    let mut needed: Vec<Vec<Offset>> = vec![Vec::new(); body.insts.len()];
    for (value, inst) in body.iter().rev() {
        let mut own = std::mem::take(&mut needed[value.index()]);
        // A loop is needed whole, wherever one of its results is.
        let carried = matches!(inst.op, Op::Repeat(_)).then(|| body.loop_closed_by(value).carried);
        let head = carried.map_or(0..0, |carried| carried.start - 1..carried.end);
        head.clone()
            .for_each(|position| own.extend(&needed[position]));
        if inst.op.guard().is_some() || (is_kept(value) && !own.is_empty()) {
            own = vec![[0; 3]];
        }
        own.sort_unstable();
        own.dedup();
        head.for_each(|position| needed[position].clone_from(&own));
        let shift = if let Op::Shifted { offset, .. } = inst.op {
            offset
        } else {
            [0; 3]
        };
        inst.op.for_each_operand(|operand| {
            needed[operand.index()].extend(own.iter().map(|&at| sum(at, shift)))
        });
        needed[value.index()] = own;
    }
    needed
}

pub(crate) fn sum(a: Offset, b: Offset) -> Offset {
    std::array::from_fn(|axis| a[axis] + b[axis])
}

/// Inlines each shifted value that takes at most `most_operations` from taps and from the values that stay
/// shifted. There is no result if it would have more than `most_instructions`.
pub fn inline(body: &Body, most_operations: usize, most_instructions: usize) -> Option<Body> {
    let uniform = body.uniform_values();
    let shifted = body.insts.iter().filter_map(|inst| match inst.op {
        Op::Shifted { value, .. } => Some(value),
        _ => None,
    });
    let mut kept = FxHashSet::default();
    for value in std::collections::BTreeSet::from_iter(shifted) {
        if operations(body, value, &uniform, &kept) > most_operations {
            kept.insert(value);
        }
    }
    let needed = needed_at(body, |value| kept.contains(&value));
    let copies = needed
        .iter()
        .zip(&uniform)
        .map(|(offsets, &is_uniform)| if is_uniform { 1 } else { offsets.len() });
    (copies.sum::<usize>() <= most_instructions).then(|| {
        let mut inliner = Inliner {
            body,
            kept,
            b: Builder::new(),
            renamed: FxHashMap::default(),
        };
        let mut position = 0;
        while position < body.insts.len() {
            let extent = body.extent(position);
            needed[position]
                .iter()
                .for_each(|&at| inliner.copy(extent.clone(), at));
            position = extent.end;
        }
        super::prune(&inliner.b.finish(Vec::new()))
    })
}

fn operations(body: &Body, value: Value, uniform: &[bool], kept: &FxHashSet<Value>) -> usize {
    let (mut seen, mut pending, mut count) = (FxHashSet::default(), vec![value], 0usize);
    while let Some(next) = pending.pop() {
        if !uniform[next.index()] && !kept.contains(&next) && seen.insert(next) {
            count = count.saturating_add(match body[next].op {
                Op::Tap { .. } | Op::Shifted { .. } | Op::Vertex(_) => 0,
                Op::Carried(_) => usize::MAX,
                _ => 1,
            });
            pending.extend(body[next].op.operands());
        }
    }
    count
}

struct Inliner<'a> {
    body: &'a Body,
    kept: FxHashSet<Value>,
    b: Builder,
    renamed: FxHashMap<(Value, Offset), Value>,
}

impl Inliner<'_> {
    fn get(&mut self, value: Value, at: Offset) -> Value {
        match self.kept.contains(&value) {
            true => self.b.shifted(self.renamed[&(value, [0; 3])], at),
            false => self.renamed[&(value, at)],
        }
    }

    fn copy(&mut self, range: Range<usize>, at: Offset) {
        let body = self.body;
        for position in range {
            let (value, inst) = (Value(position as u32), &body.insts[position]);
            self.b.at = inst.at;
            let new = match inst.op {
                Op::Shifted { value, offset } => self.get(value, sum(at, offset)),
                Op::Tap { field, offset } => self.b.tap(field, sum(at, offset), inst.ty),
                Op::Vertex(axis) => {
                    let (index, step) = (
                        self.b.push(Op::Vertex(axis), Type::Int),
                        self.b.constant(i32::from(at[usize::from(axis)])),
                    );
                    self.b.add(index, step)
                }
                Op::Loop => {
                    let carried = body.loop_at(position).carried;
                    let initial = Vec::from_iter(
                        carried
                            .clone()
                            .map(|own| self.get(body.insts[own].op.operands()[0], at)),
                    );
                    let keys = carried.map(|own| (Value(own as u32), at));
                    self.renamed.extend(keys.zip(self.b.begin_loop(&initial)));
                    continue;
                }
                Op::Carried(_) => continue,
                ref op => match op.map(|operand| self.get(operand, at)) {
                    Op::Repeat(next) => {
                        self.b.end_loop(next);
                        continue;
                    }
                    op if op.guard().is_some() => {
                        self.b.effect(op);
                        continue;
                    }
                    op => self.b.push(op, inst.ty),
                },
            };
            self.renamed.insert((value, at), new);
        }
    }
}
