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
//! - Loads, stores and prints of one vertex happen in the order of the list. Vertices have no order.
//! - A value defined inside a loop is invisible after it, except for the carried values.

use crate::{ArrayId, FieldId, ParameterId, Scalar, Type};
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

/// What an instruction does.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "each variant's comment covers its fields")]
pub enum Op {
    /// A constant.
    Const(Scalar),
    /// A value that the host knows. In a routine these have become slots.
    Source(Source),
    /// One of the values that the host computes for a launch of a [`crate::Routine`].
    Slot(u32),
    /// The vertex's local index along an axis, counting ghosts, as an `Int`.
    Vertex(u8),
    /// See [`Unary`].
    Unary(Unary, Value),
    /// See [`Binary`]. Both operands have the type of the result.
    Binary(Binary, Value, Value),
    /// Compares two numbers of one type. Only `Ne` holds for NaN.
    Compare(Compare, Value, Value),
    /// `a * b + c` on floats, rounded once.
    Fma(Value, Value, Value),
    /// The second operand if the first is true, else the third.
    Select(Value, Value, Value),
    /// To the instruction's type, as [`Scalar::convert`] does.
    Convert(Value),
    /// The same bits in the other type of that width: `Int` and `F32`, or `Long` and `F64`.
    Reinterpret(Value),
    /// An elementary function. In a routine's body these have been expanded.
    Call(Function, Vec<Value>),
    /// A field's in buffer near the vertex. Along an axis without ghosts the offset counts as 0.
    Tap { field: FieldId, offset: Offset },
    /// A field's out buffer at the vertex.
    Previous(FieldId),
    /// An element of an array that the host owns and no kernel changes; 0 if out of range.
    Entry { array: ArrayId, index: Value },
    /// Reads memory; 0 if out of range.
    Load(Place),
    /// Writes memory if `guard` holds and the place is in range.
    Store {
        place: Place,
        value: Value,
        guard: Value,
    },
    /// Writes a field's out buffer at the vertex if `guard` holds.
    Write {
        field: FieldId,
        value: Value,
        guard: Value,
    },
    /// Contributes `value` to element `index` of `target` if `guard` holds. It stands outside any loop.
    /// The target changes only when the kernel has ended, and only if the guard can hold. For an
    /// output `index` is a constant; for a profile it is the vertex's entry.
    Reduce {
        kind: Reduction,
        target: ArrayId,
        index: Value,
        value: Value,
        guard: Value,
        finish: Finish<Value>,
    },
    /// Prints as C's `printf` if `guard` holds. Each conversion matches its `Int`, `Long` or `F64`.
    Print {
        format: String,
        arguments: Vec<Value>,
        guard: Value,
    },
    /// Refuses the launch unless `guard` is known on the host to be false. A routine has none.
    Fail { message: String, guard: Value },
    /// Opens a loop, and is followed by one or more `Carried`. The first is a `Bool`, and the
    /// instructions up to the matching `Repeat` run while it is true, perhaps not at all.
    Loop,
    /// A value that a loop changes, given its initial value. It stays visible after the loop.
    Carried(Value),
    /// Closes a loop, giving all its carried values their next ones at once.
    Repeat(Vec<Value>),
}

/// A value that is the same at every vertex, and that the host knows at launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Source {
    /// A scalar of a parameter or input, numbered as by [`crate::DataType::leaves`].
    Parameter(ParameterId, u32),
    /// Whether the `.conf` or the host gave the parameter (`Bool`).
    Given(ParameterId),
    /// A scalar of the kernel's arguments, all flattened into one list.
    Argument(u32),
    /// The low corner of the launched box along an axis (`Int`).
    BoxStart(u8),
    /// The high corner, which lies outside the box (`Int`).
    BoxEnd(u8),
    /// The outward normal of the region that a boundary condition is filling (`Int`).
    Normal(u8),
    /// Whether this launch of a boundary condition is to set the field (`Bool`).
    Governs(FieldId),
    /// The key of the random numbers, new for each kernel call and the same on all ranks (`Long`).
    RandomKey,
    /// How many times this request has already run the `ComputeSteps` (`Int`).
    Iteration,
}

impl Source {
    /// Whether it changes so often that no code should be specialised on it.
    pub fn is_fleeting(self) -> bool {
        matches!(
            self,
            Source::BoxStart(_) | Source::BoxEnd(_) | Source::RandomKey
        )
    }
}

/// One of the two buffers of a field or profile. Other arrays have only `In`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Side {
    /// What `value` reads.
    In,
    /// What `write` writes and `previous` reads.
    Out,
}

/// An element of memory, by `Int` indices.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Place {
    /// By local x, y, z, counting ghosts. Periodic wrapping never applies.
    Field(FieldId, Side, [Value; 3]),
    /// By flat index.
    Array(ArrayId, Side, Value),
}

/// An operation on one value, with a result of the same type.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Unary {
    /// Flips a float's sign; wraps on integers.
    Neg,
    /// Clears a float's sign; wraps on integers.
    Abs,
    /// Logical on `Bool`, bitwise on integers.
    Not,
    /// Correctly rounded.
    Sqrt,
    /// To a whole float, downward.
    Floor,
    /// To a whole float, upward.
    Ceil,
    /// To a whole float, toward zero.
    Trunc,
    /// To the nearest whole float, with ties to even.
    Nearest,
}

/// An operation on two values. Integer arithmetic wraps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Binary {
    /// On numbers.
    Add,
    /// On numbers.
    Sub,
    /// On numbers.
    Mul,
    /// On numbers. Integers round toward zero, `x / 0` is 0 and `MIN / -1` is `MIN`.
    Div,
    /// On integers: `x - x / y * y`, so `x % 0` is `x`.
    Rem,
    /// On numbers. As C's `fmin`, a single NaN is passed over; -0 is less than +0.
    Min,
    /// On numbers, as `Min`.
    Max,
    /// On `Bool` and integers.
    And,
    /// On `Bool` and integers.
    Or,
    /// On `Bool` and integers.
    Xor,
    /// On integers. Every shift takes its count modulo the width.
    Shl,
    /// On integers, copying the sign.
    Shr,
    /// On integers, filling with zeros.
    ShrLogical,
}

/// A comparison. Integers are signed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Compare {
    /// Equal.
    Eq,
    /// Not equal, or unordered.
    Ne,
    /// Less.
    Lt,
    /// Less or equal.
    Le,
}

/// A function of floats with the meaning of its C namesake, within 2 ulp. [`crate::math`] defines it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[allow(missing_docs, reason = "the names are C's")]
pub enum Function {
    Exp,
    Log,
    Log10,
    Sin,
    Cos,
    Tan,
    Asin,
    Acos,
    Atan,
    Sinh,
    Cosh,
    Tanh,
    Round,
    Atan2,
    Pow,
}

impl Function {
    /// Every function, in order of declaration.
    pub const ALL: [Function; 15] = {
        use Function::*;
        [
            Exp, Log, Log10, Sin, Cos, Tan, Asin, Acos, Atan, Sinh, Cosh, Tanh, Round, Atan2, Pow,
        ]
    };

    /// How many arguments it takes.
    pub fn arity(self) -> usize {
        if matches!(self, Function::Atan2 | Function::Pow) {
            2
        } else {
            1
        }
    }
}

/// How the values of many vertices combine. [`crate::accumulator`] defines each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Reduction {
    /// The exact sum, rounded once.
    Sum,
    /// The least; NaN if any is.
    Min,
    /// The greatest; NaN if any is.
    Max,
}

/// What a reduction's target becomes. The operand is one that the host knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Finish<T> {
    /// The combined value.
    Total,
    /// The combined value plus what the target held.
    AddedToOld,
    /// The combined value divided by the operand.
    Over(T),
    /// The square root of the combined value times the operand.
    RootOfTimes(T),
}

impl<T> Finish<T> {
    /// Replaces the operand.
    pub fn map<U>(self, f: impl FnOnce(T) -> U) -> Finish<U> {
        match self {
            Finish::Total => Finish::Total,
            Finish::AddedToOld => Finish::AddedToOld,
            Finish::Over(operand) => Finish::Over(f(operand)),
            Finish::RootOfTimes(operand) => Finish::RootOfTimes(f(operand)),
        }
    }
}

impl Place {
    fn map(self, mut f: impl FnMut(Value) -> Value) -> Place {
        match self {
            Place::Field(field, side, index) => Place::Field(field, side, index.map(f)),
            Place::Array(array, side, index) => Place::Array(array, side, f(index)),
        }
    }
}

impl Op {
    /// The same operation on other operands.
    pub fn map(&self, mut f: impl FnMut(Value) -> Value) -> Op {
        match *self {
            Op::Const(_)
            | Op::Source(_)
            | Op::Slot(_)
            | Op::Vertex(_)
            | Op::Tap { .. }
            | Op::Previous(_)
            | Op::Loop => self.clone(),
            Op::Unary(op, a) => Op::Unary(op, f(a)),
            Op::Binary(op, a, b) => Op::Binary(op, f(a), f(b)),
            Op::Compare(op, a, b) => Op::Compare(op, f(a), f(b)),
            Op::Fma(a, b, c) => Op::Fma(f(a), f(b), f(c)),
            Op::Select(condition, a, b) => Op::Select(f(condition), f(a), f(b)),
            Op::Convert(a) => Op::Convert(f(a)),
            Op::Reinterpret(a) => Op::Reinterpret(f(a)),
            Op::Call(function, ref arguments) => {
                Op::Call(function, arguments.iter().copied().map(f).collect())
            }
            Op::Entry { array, index } => Op::Entry {
                array,
                index: f(index),
            },
            Op::Load(place) => Op::Load(place.map(f)),
            Op::Store {
                place,
                value,
                guard,
            } => Op::Store {
                place: place.map(&mut f),
                value: f(value),
                guard: f(guard),
            },
            Op::Write {
                field,
                value,
                guard,
            } => Op::Write {
                field,
                value: f(value),
                guard: f(guard),
            },
            Op::Reduce {
                kind,
                target,
                index,
                value,
                guard,
                finish,
            } => Op::Reduce {
                kind,
                target,
                index: f(index),
                value: f(value),
                guard: f(guard),
                finish: finish.map(f),
            },
            Op::Print {
                ref format,
                ref arguments,
                guard,
            } => Op::Print {
                format: format.clone(),
                arguments: arguments.iter().copied().map(&mut f).collect(),
                guard: f(guard),
            },
            Op::Fail { ref message, guard } => Op::Fail {
                message: message.clone(),
                guard: f(guard),
            },
            Op::Carried(initial) => Op::Carried(f(initial)),
            Op::Repeat(ref next) => Op::Repeat(next.iter().copied().map(f).collect()),
        }
    }

    /// The values that it uses, in order.
    pub fn operands(&self) -> Vec<Value> {
        let mut operands = Vec::new();
        self.map(|operand| {
            operands.push(operand);
            operand
        });
        operands
    }

    /// The guard, which exactly the operations with an effect have.
    pub fn guard(&self) -> Option<Value> {
        match *self {
            Op::Store { guard, .. }
            | Op::Write { guard, .. }
            | Op::Reduce { guard, .. }
            | Op::Print { guard, .. }
            | Op::Fail { guard, .. } => Some(guard),
            _ => None,
        }
    }

    /// Whether its result follows from its operands and from what the host knows.
    pub fn is_arithmetic(&self) -> bool {
        use Op::*;
        matches!(
            self,
            Const(_)
                | Source(_)
                | Slot(_)
                | Unary(..)
                | Binary(..)
                | Compare(..)
                | Fma(..)
                | Select(..)
                | Convert(_)
                | Reinterpret(_)
                | Call(..)
                | Entry { .. }
        )
    }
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
        let mut depth = 0;
        let length = self.insts[opening..].iter().position(|inst| {
            depth += i32::from(inst.op == Op::Loop) - i32::from(matches!(inst.op, Op::Repeat(_)));
            depth == 0
        });
        LoopShape {
            carried: first..first + count,
            repeat: opening + length.expect("a loop is closed"),
        }
    }

    /// The next values that the `Repeat` of a loop gives.
    pub fn next_values(&self, shape: &LoopShape) -> &[Value] {
        match &self.insts[shape.repeat].op {
            Op::Repeat(next) => next,
            _ => unreachable!("a loop ends with its repeat"),
        }
    }

    /// For each value, whether the host can compute it.
    pub fn uniform_values(&self) -> Vec<bool> {
        let mut uniform: Vec<bool> = Vec::with_capacity(self.insts.len());
        for Inst { op, .. } in &self.insts {
            uniform.push(
                op.is_arithmetic() && op.operands().iter().all(|operand| uniform[operand.index()]),
            );
        }
        uniform
    }
}

impl std::ops::Index<Value> for Body {
    type Output = Inst;

    fn index(&self, value: Value) -> &Inst {
        &self.insts[value.index()]
    }
}
