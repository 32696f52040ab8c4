//! The reference interpreter: one vertex, one instruction at a time. It defines what a body means.

use crate::{
    ArrayId, Body, FieldId, Offset, Op, Place, Scalar, Side, Source, Type, Value, arithmetic,
};
use rustc_hash::FxHashMap;

/// An element of memory whose indices are known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Address {
    /// By local x, y, z.
    Field(FieldId, Side, [i32; 3]),
    /// By flat index.
    Array(ArrayId, Side, i32),
}

/// Something that a body reads from outside.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Read {
    /// [`Op::Source`].
    Source(Source),
    /// [`Op::Slot`].
    Slot(u32),
    /// [`Op::Vertex`].
    Vertex(u8),
    /// [`Op::Tap`].
    Tap(FieldId, Offset),
    /// [`Op::Previous`].
    Previous(FieldId),
    /// [`Op::Load`] or [`Op::Entry`].
    Load(Address),
}

/// An effect whose guard held.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect<'a> {
    /// [`Op::Store`].
    Store(Address, Scalar),
    /// [`Op::Write`].
    Write(FieldId, Scalar),
    /// [`Op::Reduce`]: which of the body's reductions it is, the index, and the value.
    Reduce(usize, i32, Scalar),
    /// [`Op::Print`].
    Print(&'a str, Vec<Scalar>),
    /// [`Op::Fail`].
    Fail(&'a str),
}

/// The world outside a body.
pub trait Machine {
    /// Answers a read with a value of type `ty`.
    fn read(&mut self, what: Read, ty: Type) -> Scalar;

    /// Carries out an effect.
    fn apply(&mut self, effect: Effect);
}

/// A closure serves a body whose effects do not matter.
impl<F: FnMut(Read, Type) -> Scalar> Machine for F {
    fn read(&mut self, what: Read, ty: Type) -> Scalar {
        self(what, ty)
    }

    fn apply(&mut self, _: Effect) {}
}

/// Runs a body, as often as wanted.
pub struct Interpreter<'a> {
    body: &'a Body,
    values: Vec<Scalar>,
    locals: FxHashMap<Value, Vec<Scalar>>,
}

/// Runs a body once and returns its results.
pub fn results(body: &Body, machine: &mut impl Machine) -> Vec<Scalar> {
    let mut interpreter = Interpreter::new(body);
    interpreter.run(machine);
    body.results
        .iter()
        .map(|&result| interpreter.value(result))
        .collect()
}

impl<'a> Interpreter<'a> {
    /// Prepares to run `body`.
    pub fn new(body: &'a Body) -> Self {
        Interpreter {
            body,
            values: vec![false.into(); body.insts.len()],
            locals: FxHashMap::default(),
        }
    }

    /// What a value was when it was last computed.
    pub fn value(&self, value: Value) -> Scalar {
        self.values[value.index()]
    }

    /// Runs the body once.
    pub fn run(&mut self, machine: &mut impl Machine) {
        self.run_range(0..self.body.insts.len(), machine);
    }

    /// Not generic, so that it is compiled once, in this crate, which debug builds optimise too.
    fn run_range(&mut self, range: std::ops::Range<usize>, machine: &mut dyn Machine) {
        let mut position = range.start;
        let mut reductions = 0;
        while position < range.end {
            let inst = &self.body.insts[position];
            if let Some(result) =
                arithmetic::evaluate(&inst.op, inst.ty, |operand| self.value(operand))
            {
                self.values[position] = result;
            } else if let Some(guard) = inst.op.guard() {
                match inst.op {
                    _ if !self.value(guard).as_bool() => {}
                    Op::Store {
                        place: Place::Local(array, index),
                        value,
                        ..
                    } => {
                        let value = self.value(value);
                        if let Some(element) = self.local_element(array, index) {
                            *element = value;
                        }
                    }
                    _ => machine.apply(self.effect(&inst.op, reductions)),
                }
                reductions += usize::from(matches!(inst.op, Op::Reduce { .. }));
            } else {
                match inst.op {
                    Op::Loop => position = self.run_loop(position, machine),
                    Op::Carried(initial) => self.values[position] = self.value(initial),
                    Op::Local { length } => {
                        let elements = self.locals.entry(Value(position as u32)).or_default();
                        elements.clear();
                        elements.resize(length as usize, Scalar::zero(inst.ty));
                    }
                    Op::Load(Place::Local(array, index)) => {
                        let element = self.local_element(array, index).copied();
                        self.values[position] = element.unwrap_or(Scalar::zero(inst.ty));
                    }
                    ref op => self.values[position] = machine.read(self.read(op), inst.ty),
                }
            }
            position += 1;
        }
    }

    /// Returns the position of the loop's end.
    fn run_loop(&mut self, opening: usize, machine: &mut dyn Machine) -> usize {
        let shape = self.body.loop_at(opening);
        self.run_range(shape.carried.clone(), machine);
        while self.values[shape.carried.start].as_bool() {
            self.run_range(shape.carried.end..shape.repeat, machine);
            let next: Vec<Scalar> = self
                .body
                .next_values(&shape)
                .iter()
                .map(|&value| self.value(value))
                .collect();
            self.values[shape.carried.clone()].copy_from_slice(&next);
        }
        shape.repeat
    }

    fn local_element(&mut self, array: Value, index: Value) -> Option<&mut Scalar> {
        let index = usize::try_from(self.value(index).as_i32()).ok()?;
        self.locals.get_mut(&array)?.get_mut(index)
    }

    fn address(&self, place: Place) -> Address {
        match place {
            Place::Field(field, side, index) => {
                Address::Field(field, side, index.map(|index| self.value(index).as_i32()))
            }
            Place::Array(array, side, index) => {
                Address::Array(array, side, self.value(index).as_i32())
            }
            Place::Local(..) => unreachable!("local memory is the interpreter's own"),
        }
    }

    fn read(&self, op: &Op) -> Read {
        match *op {
            Op::Source(source) => Read::Source(source),
            Op::Slot(slot) => Read::Slot(slot),
            Op::Vertex(axis) => Read::Vertex(axis),
            Op::Tap { field, offset } => Read::Tap(field, offset),
            Op::Previous(field) => Read::Previous(field),
            Op::Entry { array, index } => {
                Read::Load(self.address(Place::Array(array, Side::In, index)))
            }
            Op::Load(place) => Read::Load(self.address(place)),
            _ => unreachable!("{op:?} reads nothing"),
        }
    }

    fn effect(&self, op: &'a Op, reduction: usize) -> Effect<'a> {
        match *op {
            Op::Store { place, value, .. } => Effect::Store(self.address(place), self.value(value)),
            Op::Write { field, value, .. } => Effect::Write(field, self.value(value)),
            Op::Reduce { index, value, .. } => {
                Effect::Reduce(reduction, self.value(index).as_i32(), self.value(value))
            }
            Op::Print {
                ref format,
                ref arguments,
                ..
            } => Effect::Print(
                format,
                arguments
                    .iter()
                    .map(|&argument| self.value(argument))
                    .collect(),
            ),
            Op::Fail { ref message, .. } => Effect::Fail(message),
            _ => unreachable!("{op:?} has no effect"),
        }
    }
}
