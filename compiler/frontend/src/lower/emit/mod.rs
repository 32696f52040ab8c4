//! The body under construction.
//!
//! The IR has no branches. So the emitter keeps a *guard*, which is the condition under which a vertex reaches the
//! current statement, and every effect is emitted under it.

mod locals;
mod state;

use std::collections::BTreeSet;
use std::rc::Rc;

use alfven_ir::{
    ArrayId, Binary, Builder, Checkpoint, Compare, FieldId, Op, Scalar, Source, Type, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::fields::StencilTaps;
use super::stored::ArrayPlacement;
use super::{Prim, Val};
use crate::source::Span;
pub use locals::Locals;
pub use state::{Deferred, DeferredEffect, Ending, VertexState};

/// What a body is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum BodyPurpose {
    Kernel,
    /// A call in a `BoundConds`.
    Condition,
    /// The body of a `ComputeSteps`.
    Steps,
    /// A default or a size.
    Host,
}

/// Something that is computed only once in a body. A stencil is known by its position among the items.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum MemoKey {
    Global(usize),
    /// The coefficients of a stencil.
    Taps(usize),
    /// A stencil applied to a field.
    Applied(usize, FieldId),
    /// The check of a field's storage under a guard.
    Storage(FieldId, Value),
    /// The check of a handle's range under a guard.
    Numbered(Value, Value),
    /// The library's refusal under a guard.
    Refusal(Value),
}

#[derive(Clone)]
pub enum Memo {
    Val(Val),
    Taps(Rc<StencilTaps>),
}

/// A moment that [`Emitter::rewind`] can return to.
#[derive(Clone, Copy)]
pub struct EmitterMark {
    builder: Checkpoint,
    memos: usize,
}

/// Emits the instructions of one body, and answers questions about the values in it.
pub struct Emitter {
    pub purpose: BodyPurpose,
    /// False where the host computes, as it does the coefficients of a stencil.
    pub has_vertex: bool,
    pub b: Builder,
    pub state: VertexState,
    /// Whether the vertex gets here.
    pub guard: Value,
    /// The first write to each field in the user's text.
    pub write_sites: FxHashMap<FieldId, Span>,
    /// The profiles that a stencil is applied to.
    pub profile_stencils: BTreeSet<ArrayId>,
    /// How often a handle, and how often an element of a local array, was picked by a constant index.
    /// Unrolling a loop pays if it does that.
    pub picked_handles: usize,
    pub picked_elements: usize,
    pub placement: ArrayPlacement,
    memos: FxHashMap<MemoKey, Memo>,
    memo_order: Vec<MemoKey>,
}

impl Emitter {
    pub fn new(purpose: BodyPurpose) -> Self {
        let mut b = if purpose == BodyPurpose::Steps {
            Builder::for_steps()
        } else {
            Builder::new()
        };
        Emitter {
            purpose,
            has_vertex: matches!(purpose, BodyPurpose::Kernel | BodyPurpose::Condition),
            guard: b.constant(true),
            state: VertexState::new(b.constant(0)),
            b,
            write_sites: FxHashMap::default(),
            profile_stencils: BTreeSet::new(),
            picked_handles: 0,
            picked_elements: 0,
            placement: ArrayPlacement::default(),
            memos: FxHashMap::default(),
            memo_order: Vec::new(),
        }
    }

    pub fn recall(&self, key: MemoKey) -> Option<&Memo> {
        self.memos.get(&key)
    }

    pub fn remember(&mut self, key: MemoKey, memo: Memo) {
        // A step may assign to what the value was computed from.
        if self.purpose != BodyPurpose::Steps {
            self.memos.insert(key, memo);
            self.memo_order.push(key);
        }
    }

    pub fn mark(&self) -> EmitterMark {
        EmitterMark {
            builder: self.b.checkpoint(),
            memos: self.memo_order.len(),
        }
    }

    /// Removes the instructions since `mark`.
    pub fn rewind(&mut self, mark: EmitterMark) {
        self.b.rewind(mark.builder);
        self.forget(mark);
    }

    /// Forgets what has been remembered since `mark`. A value that is made in a loop cannot be used after it.
    pub fn forget(&mut self, mark: EmitterMark) {
        for key in self.memo_order.drain(mark.memos..) {
            self.memos.remove(&key);
        }
    }

    pub fn constant(&self, value: Value) -> Option<Scalar> {
        self.b.as_constant(value)
    }

    /// The truth of a `Bool`, if it is a constant.
    pub fn decided(&self, value: Value) -> Option<bool> {
        self.constant(value).map(Scalar::as_bool)
    }

    pub fn int(&mut self, number: usize) -> Value {
        self.b.constant(number as i32)
    }

    pub fn number(&mut self, prim: Prim, number: impl Into<Scalar>) -> Val {
        Val::Scalar(prim, self.b.number(prim.ir(), number))
    }

    /// Whether an `Int` is `number`.
    pub fn equals(&mut self, value: Value, number: usize) -> Value {
        let number = self.int(number);
        self.b.compare(Compare::Eq, value, number)
    }

    pub fn source(&mut self, source: Source, ty: Type) -> Value {
        self.b.push(Op::Source(source), ty)
    }

    /// Whether a value depends on the position of the vertex or on a field. What a loop carries does not count.
    pub fn varies(&self, value: Value) -> bool {
        let (mut seen, mut pending) = (FxHashSet::default(), vec![value]);
        while let Some(value) = pending.pop() {
            match &self.b.body()[value].op {
                _ if self.b.is_uniform(value) || !seen.insert(value) => {}
                Op::Vertex(_) | Op::Tap { .. } | Op::Upstream { .. } | Op::Previous(_) => {
                    return true;
                }
                Op::Local { .. } => {
                    let ops = self.b.body().insts.iter().map(|inst| &inst.op);
                    let stores =
                        ops.filter(|op| op.guard().is_some() && op.local_array() == Some(value));
                    pending.extend(stores.flat_map(Op::operands));
                }
                op => pending.extend(op.operands()),
            }
        }
        false
    }

    /// Whether one of the conditions that make up `guard` is on parameters or arguments.
    pub fn host_can_rule_out(&self, guard: Value) -> bool {
        let (mut seen, mut pending) = (FxHashSet::default(), vec![guard]);
        while let Some(condition) = pending.pop() {
            match self.b.body()[condition].op {
                Op::Const(_) => {}
                _ if self.b.is_uniform(condition) => return true,
                Op::Binary(Binary::And, a, b) if seen.insert(condition) => pending.extend([a, b]),
                _ => {}
            }
        }
        false
    }

    /// Whether parameters or arguments decide if the vertex gets here.
    pub fn is_reached_by_choice(&self) -> bool {
        self.decided(self.guard).is_none() && self.b.is_uniform(self.guard)
    }

    pub fn is_constant(&self, val: &Val) -> bool {
        match *val {
            Val::Scalar(_, value) => self.constant(value).is_some(),
            _ => val.parts().iter().all(|part| self.is_constant(part)),
        }
    }

    pub fn is_in_steps(&self) -> bool {
        self.purpose == BodyPurpose::Steps
    }

    /// The indices of the vertex.
    pub fn vertex(&mut self) -> [Value; 3] {
        [0, 1, 2].map(|axis| self.b.push(Op::Vertex(axis), Type::Int))
    }
}
