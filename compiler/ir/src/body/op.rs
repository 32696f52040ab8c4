//! What an instruction does, and what it can name.

use super::{Binary, Compare, Function, Offset, Unary, Value};
use crate::{ArrayId, BoundsId, FieldId, KernelId, ParameterId, Scalar, StepsId};
use serde::{Deserialize, Serialize};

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
    /// A field at the vertex before this one on a ray, once the kernel has run there. A ghost holds what it did before
    /// the kernel. With `to_ghost`, it is the first ghost that repeating the offset leads to. A routine has none.
    Upstream {
        field: FieldId,
        offset: Offset,
        to_ghost: bool,
    },
    /// What the vertex at `offset` computes for a value that stands outside any loop. Only fusion makes these.
    /// Beyond a wall the result means nothing, and along an axis that wraps the taps of that vertex wrap.
    Shifted { value: Value, offset: Offset },
    /// A field's out buffer at the vertex.
    Previous(FieldId),
    /// An element of an array that the host owns and no kernel changes; 0 if out of range.
    Entry { array: ArrayId, index: Value },
    /// A new array of zeros, of the instruction's type, that belongs to the vertex.
    Local { length: u32 },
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
    /// In a body that the host evaluates, it refuses the results if `guard` holds.
    Fail { message: String, guard: Value },
    /// Has the runtime do something if `guard` holds. Only the body of a `ComputeSteps` has these.
    Command {
        command: Command,
        operands: Vec<Value>,
        guard: Value,
    },
    /// An element of an output, once the commands before it have ended; 0 unless `wanted` holds, so
    /// that the host waits only where it must. Only the body of a `ComputeSteps` has these.
    Fetch {
        output: ArrayId,
        index: Value,
        wanted: Value,
    },
    /// Opens a loop, and is followed by one or more `Carried`. The first is a `Bool`, and the
    /// instructions up to the matching `Repeat` run while it is true, perhaps not at all.
    Loop,
    /// A value that a loop changes, given its initial value. It stays visible after the loop.
    Carried(Value),
    /// Closes a loop, giving all its carried values their next ones at once.
    Repeat(Vec<Value>),
}

/// What the body of a `ComputeSteps` can have the runtime do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Command {
    /// Calls a kernel. The operands are its arguments, flattened.
    Call(KernelId),
    /// Runs another `ComputeSteps`, under its own conditions.
    Run(StepsId),
    /// Fills every ghost by a `BoundConds`.
    Fill(BoundsId),
    /// Sets a parameter or an input. The operands are its leaves.
    Give(ParameterId),
    /// Sets an element of an output. The operands are the index and the value.
    Set(ArrayId),
    /// Moves on to the next key of the random numbers.
    Draw,
    /// Has the runtime do what no kernel can.
    Operate(Operation),
}

/// What the library can have the runtime do between two kernels. A field is given by its handle.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Operation {
    /// Has the ghosts of a field count as stale, as a write does.
    MakeStale,
    /// Tells a solver how the conditions treat a field.
    DescribeWalls,
    /// Roughly inverts a solver's operator, under the conditions that were described last. The operands are the
    /// residual, the correction, the shift, the order, one over the square of each spacing, and whether the grid is
    /// curved or stretched.
    Invert,
    /// Ends the step, since a solve does not converge. The operands are the field, the iterations, the
    /// residual and the tolerance.
    GiveUp,
    /// A Fourier transform. The operands are the field, the real and the imaginary parts of its modes, whether
    /// it goes from the field to the modes, and whether it goes along z too.
    Fourier,
    /// Draws a wave as Astaroth's stock program does for its forcing. The operands are the number of the draw,
    /// and the least and the greatest length of the wave vector.
    DrawWave,
}

impl Operation {
    /// Each, with the name by which the library calls it and the number of its operands.
    pub const ALL: &[(Operation, &str, usize)] = &[
        (Operation::MakeStale, "__make_stale", 1),
        (Operation::DescribeWalls, "__describe_walls", 1),
        (Operation::Invert, "__invert", 8),
        (Operation::GiveUp, "__give_up", 4),
        (Operation::Fourier, "__fourier", 5),
        (Operation::DrawWave, "__draw_wave", 3),
    ];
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
    /// The key of the random numbers, new for each kernel call and the same on all ranks (`Long`).
    RandomKey,
    /// How many times this request has already run the `ComputeSteps` (`Int`). A run is one request.
    Iteration,
    /// The steps that the simulation has taken (`Long`).
    Step,
    /// The simulated time at the start of the step (`F64`).
    Time,
}

impl Source {
    /// Whether it can change from one step to the next although nobody sets anything.
    pub fn is_timed(self) -> bool {
        matches!(self, Source::Iteration | Source::Step | Source::Time)
    }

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
    /// An [`Op::Local`], and the index.
    Local(Value, Value),
}

/// How the values of many vertices combine. [`crate::accumulator`] defines each.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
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
            Place::Local(array, index) => Place::Local(f(array), f(index)),
        }
    }
}

impl Op {
    /// The field that it reads or writes, to be seen or renamed.
    pub fn field_mut(&mut self) -> Option<&mut FieldId> {
        match self {
            Op::Tap { field, .. }
            | Op::Upstream { field, .. }
            | Op::Previous(field)
            | Op::Write { field, .. }
            | Op::Load(Place::Field(field, ..))
            | Op::Store {
                place: Place::Field(field, ..),
                ..
            } => Some(field),
            _ => None,
        }
    }

    /// The memory that it loads or stores by index.
    pub fn place(&self) -> Option<Place> {
        match *self {
            Op::Load(place) | Op::Store { place, .. } => Some(place),
            _ => None,
        }
    }

    /// The same operation on other operands.
    pub fn map(&self, mut f: impl FnMut(Value) -> Value) -> Op {
        match *self {
            Op::Const(_)
            | Op::Source(_)
            | Op::Slot(_)
            | Op::Vertex(_)
            | Op::Tap { .. }
            | Op::Upstream { .. }
            | Op::Previous(_)
            | Op::Local { .. }
            | Op::Loop => self.clone(),
            Op::Unary(op, a) => Op::Unary(op, f(a)),
            Op::Binary(op, a, b) => Op::Binary(op, f(a), f(b)),
            Op::Compare(op, a, b) => Op::Compare(op, f(a), f(b)),
            Op::Fma(a, b, c) => Op::Fma(f(a), f(b), f(c)),
            Op::Select(condition, a, b) => Op::Select(f(condition), f(a), f(b)),
            Op::Convert(a) => Op::Convert(f(a)),
            Op::Shifted { value, offset } => Op::Shifted {
                value: f(value),
                offset,
            },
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
            Op::Command {
                command,
                ref operands,
                guard,
            } => Op::Command {
                command,
                operands: operands.iter().copied().map(&mut f).collect(),
                guard: f(guard),
            },
            Op::Fetch {
                output,
                index,
                wanted,
            } => Op::Fetch {
                output,
                index: f(index),
                wanted: f(wanted),
            },
            Op::Carried(initial) => Op::Carried(f(initial)),
            Op::Repeat(ref next) => Op::Repeat(next.iter().copied().map(f).collect()),
        }
    }

    /// The values that it uses, in order.
    pub fn operands(&self) -> Vec<Value> {
        let mut operands = Vec::new();
        self.for_each_operand(|operand| operands.push(operand));
        operands
    }

    /// Visits them. This allocates only for an operation that itself holds a list or a text.
    pub fn for_each_operand(&self, mut visit: impl FnMut(Value)) {
        self.map(|operand| {
            visit(operand);
            operand
        });
    }

    /// Whether every operand passes, as it does if there is none.
    pub(crate) fn all_operands(&self, test: impl Fn(Value) -> bool) -> bool {
        let mut all_pass = true;
        self.for_each_operand(|operand| all_pass = all_pass && test(operand));
        all_pass
    }

    /// Whether the host can compute it, given which earlier values it can.
    pub(crate) fn is_uniform(&self, uniform: &[bool]) -> bool {
        self.is_arithmetic() && self.all_operands(|operand| uniform[operand.index()])
    }

    /// The guard, which exactly the operations with an effect have.
    pub fn guard(&self) -> Option<Value> {
        match *self {
            Op::Store { guard, .. }
            | Op::Write { guard, .. }
            | Op::Reduce { guard, .. }
            | Op::Print { guard, .. }
            | Op::Fail { guard, .. }
            | Op::Command { guard, .. } => Some(guard),
            _ => None,
        }
    }

    /// Whether it has an effect outside the vertex's own memory.
    pub fn has_outward_effect(&self) -> bool {
        self.guard().is_some() && self.local_array().is_none()
    }

    /// The [`Op::Local`] that it loads from or stores to.
    pub fn local_array(&self) -> Option<Value> {
        match *self {
            Op::Load(Place::Local(array, _))
            | Op::Store {
                place: Place::Local(array, _),
                ..
            } => Some(array),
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
