//! The frame of most passes: builds a body again, with some values replaced.
//!
//! The builder folds what the replacements make constant, and a loop whose trip count becomes a
//! small constant is unrolled.

use crate::{Body, Builder, LoopShape, Op, Value};
use std::ops::Range;

const MOST_UNROLLED_TRIPS: usize = 64;
/// How many instructions one pass may visit in attempts to unroll.
const UNROLLING_BUDGET: usize = 200_000;

/// Copies `body`. For each value, `replace` sees the original and its operation on the new operands,
/// and may give another value in its place.
pub fn rewrite(
    body: &Body,
    mut replace: impl FnMut(&mut Builder, Value, &Op) -> Option<Value>,
) -> Body {
    let mut rewriter = Rewriter {
        body,
        b: Builder::new(),
        renamed: vec![Value(0); body.insts.len()],
        budget: UNROLLING_BUDGET,
        replace: &mut replace,
    };
    rewriter.copy(0..body.insts.len());
    let results = rewriter.rename(&body.results);
    super::prune(&rewriter.b.finish(results))
}

struct Rewriter<'a> {
    body: &'a Body,
    b: Builder,
    renamed: Vec<Value>,
    budget: usize,
    replace: &'a mut dyn FnMut(&mut Builder, Value, &Op) -> Option<Value>,
}

impl Rewriter<'_> {
    fn rename(&self, values: &[Value]) -> Vec<Value> {
        values
            .iter()
            .map(|value| self.renamed[value.index()])
            .collect()
    }

    fn copy(&mut self, range: Range<usize>) {
        let mut position = range.start;
        while position < range.end {
            let inst = &self.body.insts[position];
            self.b.at = inst.at;
            let op = inst.op.map(|operand| self.renamed[operand.index()]);
            if op == Op::Loop {
                let shape = self.body.loop_at(position);
                self.copy_loop(&shape);
                position = shape.repeat;
            } else if op.guard().is_some() {
                self.b.effect(op);
            } else {
                let replacement = (self.replace)(&mut self.b, Value(position as u32), &op);
                self.renamed[position] = replacement.unwrap_or_else(|| self.b.push(op, inst.ty));
            }
            position += 1;
        }
    }

    fn copy_loop(&mut self, shape: &LoopShape) {
        let initial: Vec<Value> = self.body.insts[shape.carried.clone()]
            .iter()
            .flat_map(|inst| inst.op.operands())
            .collect();
        let initial = self.rename(&initial);
        let checkpoint = self.b.checkpoint();
        let last = self.unroll(shape, initial.clone()).unwrap_or_else(|| {
            self.b.rewind(checkpoint);
            let carried = self.b.begin_loop(&initial);
            let next = self.copy_trip(shape, &carried);
            self.b.end_loop(next);
            carried
        });
        self.renamed[shape.carried.clone()].copy_from_slice(&last);
    }

    fn unroll(&mut self, shape: &LoopShape, mut carried: Vec<Value>) -> Option<Vec<Value>> {
        for _ in 0..=MOST_UNROLLED_TRIPS {
            if !self.b.as_constant(carried[0])?.as_bool() {
                return Some(carried);
            }
            self.budget = self
                .budget
                .checked_sub(shape.repeat - shape.carried.start)?;
            carried = self.copy_trip(shape, &carried);
        }
        None
    }

    fn copy_trip(&mut self, shape: &LoopShape, carried: &[Value]) -> Vec<Value> {
        self.renamed[shape.carried.clone()].copy_from_slice(carried);
        self.copy(shape.carried.end..shape.repeat);
        self.rename(self.body.next_values(shape))
    }
}
