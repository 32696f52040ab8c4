//! Code: a list of instructions in SSA form.
//!
//! # The rules
//!
//! - **Every operation is total**, so any value may be computed whether or not it is needed. There is
//!   therefore no branch: a choice between values is a [`Op::Select`], and an effect has a guard. The
//!   only control flow is the loop.
//! - **Every operation rounds once**, to nearest even, and subnormals are kept. The builder decides
//!   which multiply-adds fuse; no pass or back end fuses, splits or reorders arithmetic after that.
//! - **All NaNs are equal.** No result may depend on a NaN's sign or payload, so code that uses
//!   [`Op::Reinterpret`] must treat NaN separately.
//! - **Taps and `previous` see the data from before the kernel.** A field has at most one
//!   [`Op::Write`], outside any loop and after every [`Op::Previous`] of it.
//! - **A field is read and written in one type.** In a kernel that is `real`, and a narrow field is only given
//!   values that it can hold. In a launch it is the type of the field's elements: see [`crate::passes::narrow`].
//! - Loads, stores and prints of one vertex happen in the order of the list. Vertices have no order,
//!   except that each follows those which its [`Op::Upstream`]s read.
//! - **An [`Op::Local`] is an array of the vertex's own**, and all zeros each time that the vertex gets
//!   there. It is no number: only a [`Place::Local`] may name it. A store to it is no effect that
//!   anything else could see, so it counts only if a load follows.
//! - A value defined inside a loop is invisible after it, except for the carried values.
//!
//! The body of a `ComputeSteps` runs once, on the host. Its [`Op::Command`]s happen in the order of
//! the list, and a [`Op::Source`] or [`Op::Fetch`] there reads what holds at its place in the list.

mod op;
mod operators;

pub use op::{Command, Finish, Op, Operation, Place, Reduction, Side, Source};
pub use operators::{Binary, Compare, Function, Unary};

use crate::{Scalar, Type};
use serde::{Deserialize, Serialize};

/// The result of an instruction, which is also its position in the body.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Value(pub u32);

impl Value {
    /// The position of the instruction that defines it.
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// A place in the source.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Location {
    /// An index into [`crate::Model::files`].
    pub file: u32,
    /// Counted from 1. Code that has no source has line 0.
    pub line: u32,
}

/// A step from a vertex, in x, y, z order.
pub type Offset = [i8; 3];

/// A sequence of instructions.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Body {
    /// In order of execution.
    pub insts: Vec<Inst>,
    /// What a body that the host evaluates returns. A kernel has none.
    pub results: Vec<Value>,
}

/// One instruction.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Inst {
    /// What it does.
    pub op: Op,
    /// The type of its result; `Bool` if it has none.
    pub ty: Type,
    /// Where it came from.
    pub at: Location,
}

/// Where the parts of one loop are in a body.
#[derive(Clone, Debug)]
pub struct LoopShape {
    /// The `Carried` instructions.
    pub carried: std::ops::Range<usize>,
    /// The `Repeat`. The instructions between the carried values and it are the loop's own.
    pub repeat: usize,
}

impl Body {
    /// Each value with the instruction that defines it.
    pub fn iter(&self) -> impl DoubleEndedIterator<Item = (Value, &Inst)> {
        self.insts
            .iter()
            .enumerate()
            .map(|(index, inst)| (Value(index as u32), inst))
    }

    /// As [`Body::iter`], with the number of loops around each. `Loop` and `Repeat` stand outside theirs.
    pub fn iter_with_depth(&self) -> impl Iterator<Item = (Value, &Inst, usize)> {
        let pairs = self.iter().zip(loop_depths(&self.insts));
        pairs.map(|((value, inst), depth)| (value, inst, depth))
    }

    /// The constant that a value is, if it is one.
    pub fn constant(&self, value: Value) -> Option<Scalar> {
        match self[value].op {
            Op::Const(scalar) => Some(scalar),
            _ => None,
        }
    }

    /// The loop opened at position `opening`.
    pub fn loop_at(&self, opening: usize) -> LoopShape {
        let first = opening + 1;
        let count = self.insts[first..]
            .iter()
            .take_while(|inst| matches!(inst.op, Op::Carried(_)))
            .count();
        let length = loop_depths(&self.insts[opening..])
            .skip(1)
            .position(|depth| depth == 0);
        LoopShape {
            carried: first..first + count,
            repeat: first + length.expect("a loop is closed"),
        }
    }

    /// The instructions that move as one with that at `position`: a whole loop if it opens one, else itself.
    pub fn extent(&self, position: usize) -> std::ops::Range<usize> {
        match self.insts[position].op {
            Op::Loop => position..self.loop_at(position).repeat + 1,
            _ => position..position + 1,
        }
    }

    /// The next values that the `Repeat` of a loop gives.
    pub fn next_values(&self, shape: &LoopShape) -> &[Value] {
        match &self.insts[shape.repeat].op {
            Op::Repeat(next) => next,
            _ => unreachable!("a loop ends with its repeat"),
        }
    }

    /// The loop that an [`Op::Repeat`] closes.
    pub fn loop_closed_by(&self, repeat: Value) -> LoopShape {
        let openings = (0..repeat.index())
            .rev()
            .filter(|&position| self.insts[position].op == Op::Loop);
        openings
            .map(|opening| self.loop_at(opening))
            .find(|shape| shape.repeat == repeat.index())
            .expect("a loop is open")
    }

    /// Whether it has an [`Op::Shifted`], so that vertices must share their work or repeat it.
    pub fn is_staged(&self) -> bool {
        self.insts
            .iter()
            .any(|inst| matches!(inst.op, Op::Shifted { .. }))
    }

    /// For each value, whether the host can compute it.
    pub fn uniform_values(&self) -> Vec<bool> {
        let mut uniform: Vec<bool> = Vec::with_capacity(self.insts.len());
        for Inst { op, .. } in &self.insts {
            uniform.push(op.is_uniform(&uniform));
        }
        uniform
    }
}

/// This bears a stray `Repeat`, so that a flawed body can be printed.
fn loop_depths(insts: &[Inst]) -> impl Iterator<Item = usize> {
    let mut open = 0_usize;
    insts.iter().map(move |inst| match inst.op {
        Op::Loop => {
            open += 1;
            open - 1
        }
        Op::Repeat(_) => {
            open = open.saturating_sub(1);
            open
        }
        _ => open,
    })
}

impl std::ops::Index<Value> for Body {
    type Output = Inst;

    fn index(&self, value: Value) -> &Inst {
        &self.insts[value.index()]
    }
}
