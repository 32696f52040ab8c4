//! Builds bodies. It shares equal values and folds what it can, always keeping every bit.

mod rounding;
mod simplify;

use crate::{
    ArrayId, Binary, Body, Command, Compare, FieldId, Function, Inst, Location, Loss, Offset, Op,
    Place, Scalar, Type, Unary, Value,
};
use rustc_hash::FxHashMap;

/// A body under construction.
#[derive(Default)]
pub struct Builder {
    body: Body,
    uniform: Vec<bool>,
    /// The values in scope that can be reused. A load is reused only within its epoch.
    known: FxHashMap<(Op, Type, u32), Value>,
    /// A number that changes whenever memory may have changed.
    epoch: u32,
    /// Whether commands can change what the host knows, so that a source too is reused only within its epoch.
    sources_change: bool,
    /// The keys of `known`, in order of definition.
    defined: Vec<(Op, Type, u32)>,
    /// For each open loop, how many keys were defined before it.
    open_loops: Vec<usize>,
    /// The location given to the instructions that follow.
    pub at: Location,
    /// Set when folding constants takes a float out of its range.
    pub folding_loss: Option<Loss>,
}

/// A state that [`Builder::rewind`] can return to.
#[derive(Clone, Copy)]
pub struct Checkpoint {
    insts: usize,
    defined: usize,
    open_loops: usize,
}

macro_rules! binary_methods {
    ($($name:ident: $op:ident),*) => {$(
        #[doc = concat!("[`Binary::", stringify!($op), "`].")]
        pub fn $name(&mut self, a: Value, b: Value) -> Value {
            self.binary(Binary::$op, a, b)
        }
    )*};
}

impl Builder {
    /// An empty body.
    pub fn new() -> Self {
        Self::default()
    }

    /// An empty body of a `ComputeSteps`.
    pub fn for_steps() -> Self {
        Builder {
            sources_change: true,
            ..Self::default()
        }
    }

    /// The instructions so far.
    pub fn body(&self) -> &Body {
        &self.body
    }

    /// The finished body. It may hold unused values, which [`crate::passes::prune`] removes.
    pub fn finish(mut self, results: Vec<Value>) -> Body {
        self.body.results = results;
        self.body
    }

    /// The type of a value.
    pub fn ty(&self, value: Value) -> Type {
        self.body[value].ty
    }

    /// The constant that a value is, if it is one.
    pub fn as_constant(&self, value: Value) -> Option<Scalar> {
        self.body.constant(value)
    }

    /// Whether the host can compute a value.
    pub fn is_uniform(&self, value: Value) -> bool {
        self.uniform[value.index()]
    }

    /// Appends an operation that is no effect and no part of a loop, or finds its value elsewhere.
    pub fn push(&mut self, op: Op, ty: Type) -> Value {
        if matches!(op, Op::Local { .. }) {
            return self.append(op, ty);
        }
        let op = self.in_canonical_order(op);
        if let Some(value) = self.simplify(&op, ty) {
            return value;
        }
        let epoch = match op {
            Op::Load(_) | Op::Fetch { .. } => self.epoch,
            Op::Source(_) | Op::Entry { .. } if self.sources_change => self.epoch,
            _ => 0,
        };
        let key = (op, ty, epoch);
        if let Some(&value) = self.known.get(&key) {
            return value;
        }
        let value = self.append(key.0.clone(), ty);
        self.known.insert(key.clone(), value);
        self.defined.push(key);
        value
    }

    /// Appends an operation that has a guard, unless the guard is false.
    pub fn effect(&mut self, op: Op) {
        let guard = op.guard().expect("an effect has a guard");
        if self.as_constant(guard) != Some(false.into()) {
            self.epoch += u32::from(matches!(op, Op::Store { .. } | Op::Command { .. }));
            self.append(op, Type::Bool);
        }
    }

    /// [`Op::Command`].
    pub fn command(&mut self, command: Command, operands: Vec<Value>, guard: Value) {
        self.effect(Op::Command {
            command,
            operands,
            guard,
        });
    }

    fn append(&mut self, op: Op, ty: Type) -> Value {
        self.uniform.push(op.is_uniform(&self.uniform));
        self.body.insts.push(Inst {
            op,
            ty,
            at: self.at,
        });
        Value(self.body.insts.len() as u32 - 1)
    }

    /// Opens a loop that runs while the first carried value is true, and returns the carried values.
    pub fn begin_loop(&mut self, initial: &[Value]) -> Vec<Value> {
        self.epoch += 1;
        self.open_loops.push(self.defined.len());
        self.append(Op::Loop, Type::Bool);
        initial
            .iter()
            .map(|&value| self.append(Op::Carried(value), self.ty(value)))
            .collect()
    }

    /// Closes the innermost loop. Of the values made since it opened, constants too, only the
    /// carried ones may be used afterwards.
    pub fn end_loop(&mut self, next: Vec<Value>) {
        self.epoch += 1;
        let defined = self.open_loops.pop().expect("a loop is open");
        self.forget(defined);
        self.append(Op::Repeat(next), Type::Bool);
    }

    /// `rare`'s results where `condition` holds, else `usual`, without the cost of `rare` elsewhere.
    pub fn rarely(
        &mut self,
        condition: Value,
        usual: &[Value],
        rare: impl FnOnce(&mut Self) -> Vec<Value>,
    ) -> Vec<Value> {
        let carried = self.begin_loop(&[&[condition], usual].concat());
        let results = rare(self);
        let again = self.constant(false);
        self.end_loop([&[again], &results[..]].concat());
        carried[1..].to_vec()
    }

    /// The present state.
    pub fn checkpoint(&self) -> Checkpoint {
        Checkpoint {
            insts: self.body.insts.len(),
            defined: self.defined.len(),
            open_loops: self.open_loops.len(),
        }
    }

    /// Removes all that was added since `checkpoint`. No loop open at that time may have been closed.
    pub fn rewind(&mut self, checkpoint: Checkpoint) {
        self.epoch += 1;
        self.forget(checkpoint.defined);
        self.open_loops.truncate(checkpoint.open_loops);
        self.body.insts.truncate(checkpoint.insts);
        self.uniform.truncate(checkpoint.insts);
    }

    fn forget(&mut self, keep: usize) {
        for key in self.defined.drain(keep..) {
            self.known.remove(&key);
        }
    }

    /// A constant.
    pub fn constant(&mut self, scalar: impl Into<Scalar>) -> Value {
        let scalar = scalar.into();
        self.push(Op::Const(scalar), scalar.ty())
    }

    /// A number converted to the type `ty`.
    pub fn number(&mut self, ty: Type, number: impl Into<Scalar>) -> Value {
        self.constant(number.into().convert(ty))
    }

    /// [`Op::Unary`].
    pub fn unary(&mut self, op: Unary, a: Value) -> Value {
        self.push(Op::Unary(op, a), self.ty(a))
    }

    /// [`Unary::Neg`].
    pub fn neg(&mut self, a: Value) -> Value {
        self.unary(Unary::Neg, a)
    }

    /// [`Unary::Not`].
    pub fn not(&mut self, a: Value) -> Value {
        self.unary(Unary::Not, a)
    }

    /// [`Op::Binary`], which never fuses. A model's own sums go through [`Builder::fused_add`].
    pub fn binary(&mut self, op: Binary, a: Value, b: Value) -> Value {
        self.push(Op::Binary(op, a, b), self.ty(a))
    }

    binary_methods!(add: Add, sub: Sub, mul: Mul, div: Div, and: And, or: Or);

    /// [`Op::Compare`].
    pub fn compare(&mut self, op: Compare, a: Value, b: Value) -> Value {
        self.push(Op::Compare(op, a, b), Type::Bool)
    }

    /// [`Op::Fma`].
    pub fn fma(&mut self, a: Value, b: Value, c: Value) -> Value {
        self.push(Op::Fma(a, b, c), self.ty(a))
    }

    /// [`Op::Select`].
    pub fn select(&mut self, condition: Value, then: Value, otherwise: Value) -> Value {
        self.push(Op::Select(condition, then, otherwise), self.ty(then))
    }

    /// [`Op::Convert`].
    pub fn convert(&mut self, a: Value, to: Type) -> Value {
        self.push(Op::Convert(a), to)
    }

    /// [`Op::Reinterpret`].
    pub fn reinterpret(&mut self, a: Value, to: Type) -> Value {
        self.push(Op::Reinterpret(a), to)
    }

    /// [`Op::Call`].
    pub fn call(&mut self, function: Function, arguments: &[Value]) -> Value {
        self.push(
            Op::Call(function, arguments.to_vec()),
            self.ty(arguments[0]),
        )
    }

    /// [`Op::Tap`].
    pub fn tap(&mut self, field: FieldId, offset: Offset, real: Type) -> Value {
        self.push(Op::Tap { field, offset }, real)
    }

    /// [`Op::Entry`].
    pub fn entry(&mut self, array: ArrayId, index: Value, element: Type) -> Value {
        self.push(Op::Entry { array, index }, element)
    }

    /// [`Op::Shifted`], or what comes to the same.
    pub fn shifted(&mut self, value: Value, offset: Offset) -> Value {
        let (ty, further) = (self.ty(value), |own| crate::passes::sum(own, offset));
        match self.body[value].op {
            _ if offset == [0; 3] || self.is_uniform(value) => value,
            Op::Tap { field, offset } => self.tap(field, further(offset), ty),
            Op::Shifted { value, offset } => self.shifted(value, further(offset)),
            _ => self.push(Op::Shifted { value, offset }, ty),
        }
    }

    /// [`Op::Local`].
    pub fn local(&mut self, length: u32, element: Type) -> Value {
        self.push(Op::Local { length }, element)
    }

    /// [`Op::Load`].
    pub fn load(&mut self, place: Place, element: Type) -> Value {
        self.push(Op::Load(place), element)
    }
}
