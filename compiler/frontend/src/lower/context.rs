//! The body under construction, and the calls and scopes that are open.

use std::collections::BTreeSet;
use std::mem;
use std::rc::Rc;

use alfven_ir::{
    ArrayId, Body, Builder, Checkpoint, Compare, FieldId, Location, Op, Scalar, Source, Type,
    Value, passes,
};
use rustc_hash::{FxHashMap, FxHashSet};

use super::builtin::Taps;
use super::control::State;
use super::declare::{Definition, Level};
use super::stored::Placement;
use super::{Lowerer, Outcome, Prim, Val};
use crate::source::Span;

/// What a body is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Kernel,
    /// A call in a `BoundConds`.
    Condition,
    /// The body of a `ComputeSteps`.
    Steps,
    /// A default or a size.
    Host,
}

/// Something that is computed once in a body. Stencils go by their position in the text.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Key {
    Global(usize),
    Taps(usize),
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
    Taps(Rc<Taps>),
}

pub struct Context {
    pub purpose: Purpose,
    /// False where the host computes, as it does the coefficients of a stencil.
    pub has_vertex: bool,
    pub b: Builder,
    pub state: State,
    /// Whether the vertex gets here.
    pub guard: Value,
    /// The first write to each field in the user's text.
    pub write_sites: FxHashMap<FieldId, Span>,
    pub profile_stencils: BTreeSet<ArrayId>,
    /// How often a handle, and how often an element of a local array, was picked by a constant.
    pub picked_handles: usize,
    pub picked_elements: usize,
    pub placement: Placement,
    memos: FxHashMap<Key, Memo>,
    memo_order: Vec<Key>,
}

impl Context {
    pub fn new(purpose: Purpose) -> Self {
        let mut b = if purpose == Purpose::Steps {
            Builder::for_steps()
        } else {
            Builder::new()
        };
        Context {
            purpose,
            has_vertex: matches!(purpose, Purpose::Kernel | Purpose::Condition),
            guard: b.constant(true),
            state: State::new(b.constant(0)),
            b,
            write_sites: FxHashMap::default(),
            profile_stencils: BTreeSet::new(),
            picked_handles: 0,
            picked_elements: 0,
            placement: Placement::default(),
            memos: FxHashMap::default(),
            memo_order: Vec::new(),
        }
    }

    pub fn recall(&self, key: Key) -> Option<&Memo> {
        self.memos.get(&key)
    }

    pub fn remember(&mut self, key: Key, memo: Memo) {
        // A step may assign to what the value was computed from.
        if self.purpose != Purpose::Steps {
            self.memos.insert(key, memo);
            self.memo_order.push(key);
        }
    }

    /// Forgets the values made since `mark`, which a loop's end hides.
    pub fn forget(&mut self, mark: &Mark) {
        for key in self.memo_order.drain(mark.memos..) {
            self.memos.remove(&key);
        }
    }
}

/// A state that [`Lowerer::rewind`] can return to.
pub struct Mark {
    builder: Checkpoint,
    memos: usize,
    findings: (usize, usize),
}

/// One call, or the scope outside all functions.
#[derive(Default)]
pub struct Frame<'a> {
    pub function: Option<Rc<Definition<'a>>>,
    /// Where it was called, and with what.
    pub call: Option<(Span, Vec<Val>)>,
    /// Parallel to [`State::locals`].
    pub locals: Vec<Local<'a>>,
    visible: FxHashMap<&'a str, usize>,
}

impl<'a> Frame<'a> {
    pub fn of(function: Rc<Definition<'a>>, call: Option<(Span, Vec<Val>)>) -> Self {
        Frame {
            function: Some(function),
            call,
            ..Frame::default()
        }
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.visible.get(name).copied()
    }

    pub fn is_prelude(&self) -> bool {
        matches!(&self.function, Some(function) if function.level == Level::Prelude)
    }
}

pub struct Local<'a> {
    pub name: &'a str,
    pub span: Span,
    pub role: Role,
    hidden: Option<usize>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Role {
    Variable,
    /// A variable whose type is `int` because it was first given an integer literal.
    FromLiteral,
    Constant,
    Parameter,
    /// A parameter of the 2.x dialect, which the function may change.
    Argument,
}

impl<'a> Lowerer<'a> {
    pub(super) fn frame(&self) -> &Frame<'a> {
        self.frames.last().expect("there is always a frame")
    }

    pub(super) fn add_local(&mut self, name: &'a str, span: Span, role: Role, val: Val) -> usize {
        let val = self.placed(name, role, val).unwrap_or(Val::Poison);
        let frame = self.frames.last_mut().expect("there is always a frame");
        let slot = frame.locals.len();
        let hidden = frame.visible.insert(name, slot);
        frame.locals.push(Local {
            name,
            span,
            role,
            hidden,
        });
        self.cx.state.locals.push(val);
        slot
    }

    /// Ends the life of all but the first `kept` locals.
    pub(super) fn drop_locals(&mut self, kept: usize) {
        let frame = self.frames.last_mut().expect("there is always a frame");
        for local in frame.locals.drain(kept..).rev() {
            match local.hidden {
                Some(slot) => frame.visible.insert(local.name, slot),
                None => frame.visible.remove(local.name),
            };
        }
        self.cx.state.locals.truncate(kept);
    }

    pub(super) fn in_frame<T>(&mut self, frame: Frame<'a>, f: impl FnOnce(&mut Self) -> T) -> T {
        let (locals, at, location) = (mem::take(&mut self.cx.state.locals), self.at, self.cx.b.at);
        self.frames.push(frame);
        let result = f(self);
        self.frames.pop();
        (self.cx.state.locals, self.at, self.cx.b.at) = (locals, at, location);
        result
    }

    /// Evaluates text that stands outside any function, whatever led to it.
    pub(super) fn at_top_level<T>(&mut self, f: impl FnOnce(&mut Self) -> T) -> T {
        let always = self.cx.b.constant(true);
        let guard = mem::replace(&mut self.cx.guard, always);
        let was_in_global = mem::replace(&mut self.cx.placement.is_in_global, true);
        let result = self.in_frame(Frame::default(), f);
        (self.cx.guard, self.cx.placement.is_in_global) = (guard, was_in_global);
        result
    }

    /// Runs `f` on a body of its own.
    pub(super) fn apart<T>(
        &mut self,
        purpose: Purpose,
        span: Span,
        f: impl FnOnce(&mut Self) -> T,
    ) -> (T, Context) {
        let outer = mem::replace(&mut self.cx, Context::new(purpose));
        let result = self.in_frame(Frame::default(), |this| {
            this.move_to(span);
            f(this)
        });
        (result, mem::replace(&mut self.cx, outer))
    }

    /// Evaluates something whose code is not kept, such as a size that must be a constant.
    pub(super) fn in_scratch<T>(&mut self, span: Span, f: impl FnOnce(&mut Self) -> T) -> T {
        self.apart(Purpose::Host, span, f).0
    }

    /// A body that the host evaluates. `what` names its results in errors.
    pub(super) fn host_body(
        &mut self,
        span: Span,
        what: &str,
        f: impl FnMut(&mut Self) -> Outcome<Vec<Value>>,
    ) -> Outcome<Body> {
        let (results, cx) = self.whole_body(Purpose::Host, span, f);
        let body = passes::prune(&cx.b.finish(results?));
        let is_known = |op: &Op| match op {
            Op::Source(source) => {
                !source.is_fleeting() && !matches!(source, Source::Step | Source::Time)
            }
            Op::Loop | Op::Carried(_) | Op::Repeat(_) | Op::Fail { .. } => true,
            Op::Local { .. } => true,
            op => op.is_arithmetic() || op.local_array().is_some(),
        };
        if cx.state.pending.is_empty() && body.insts.iter().all(|inst| is_known(&inst.op)) {
            return self.verified(body);
        }
        let error = self
            .error_at(span, format!("{what} must be known on the host"))
            .note(
                "it may use constants and parameters, but no vertex, time, field, output or `gmem` array",
            );
        Err(self.report(error))
    }

    pub(super) fn verified(&mut self, body: Body) -> Outcome<Body> {
        match alfven_ir::verify(&body) {
            Ok(()) => Ok(body),
            Err(flaw) => self.fail(format!("bug in Alfven: in the code made for this, {flaw}")),
        }
    }

    pub(super) fn mark(&self) -> Mark {
        Mark {
            builder: self.cx.b.checkpoint(),
            memos: self.cx.memo_order.len(),
            findings: self.findings.counts(),
        }
    }

    /// Undoes the code and the findings since `mark`. The caller restores the state.
    pub(super) fn rewind(&mut self, mark: &Mark) {
        self.cx.b.rewind(mark.builder);
        self.cx.forget(mark);
        self.findings.truncate(mark.findings);
    }

    /// Makes `span` the place of the errors and the instructions that follow.
    pub(super) fn move_to(&mut self, span: Span) {
        self.at = span;
        // What the library does for a step is told as happening where the model calls it.
        let level = |frame: &Frame| frame.function.as_ref().map(|function| function.level);
        let serves_step = self.is_in_steps()
            && level(self.frame()) == Some(Level::Library)
            && (self.frames.iter()).any(|frame| level(frame) == Some(Level::User));
        if !self.frame().is_prelude() && !serves_step {
            self.cx.b.at = self.location(span);
        }
    }

    pub(super) fn location(&mut self, span: Span) -> Location {
        let sources = &self.parsed.sources;
        let text = sources.file_of(span);
        let file = *self.files.entry(sources.file_id(span)).or_insert_with(|| {
            self.model.files.push(text.name.clone());
            self.model.files.len() as u32 - 1
        });
        Location {
            file,
            line: text.line_index(span.range().start) as u32 + 1,
        }
    }

    pub(super) fn constant(&self, value: Value) -> Option<Scalar> {
        self.cx.b.as_constant(value)
    }

    /// The truth of a `Bool`, if it is a constant.
    pub(super) fn decided(&self, value: Value) -> Option<bool> {
        self.constant(value).map(Scalar::as_bool)
    }

    pub(super) fn int(&mut self, number: usize) -> Value {
        self.cx.b.constant(number as i32)
    }

    pub(super) fn number(&mut self, prim: Prim, number: impl Into<Scalar>) -> Val {
        Val::Scalar(prim, self.cx.b.number(prim.ir(), number))
    }

    /// Whether an `Int` is `number`.
    pub(super) fn equals(&mut self, value: Value, number: usize) -> Value {
        let number = self.int(number);
        self.cx.b.compare(Compare::Eq, value, number)
    }

    /// Zero, or a handle of nothing.
    pub(super) fn blank(&mut self, prim: Prim) -> Value {
        self.findings.work += 1;
        self.cx.b.number(prim.ir(), -i32::from(prim.is_handle()))
    }

    pub(super) fn source(&mut self, source: Source, ty: Type) -> Value {
        self.cx.b.push(Op::Source(source), ty)
    }

    /// Whether a value follows from the vertex or from data, leaving aside what loops add.
    pub(super) fn varies(&self, value: Value) -> bool {
        let (mut seen, mut pending) = (FxHashSet::default(), vec![value]);
        while let Some(value) = pending.pop() {
            match &self.cx.b.body()[value].op {
                _ if self.cx.b.is_uniform(value) || !seen.insert(value) => {}
                Op::Vertex(_) | Op::Tap { .. } | Op::Upstream { .. } | Op::Previous(_) => {
                    return true;
                }
                Op::Local { .. } => {
                    let ops = self.cx.b.body().insts.iter().map(|inst| &inst.op);
                    let stores =
                        ops.filter(|op| op.guard().is_some() && op.local_array() == Some(value));
                    pending.extend(stores.flat_map(Op::operands));
                }
                op => pending.extend(op.operands()),
            }
        }
        false
    }
}
