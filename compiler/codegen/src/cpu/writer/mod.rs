//! Writes a routine as a function over [`super::lanes`], in text that serves every instruction set.
//!
//! A vector holds as many vertices of a row as a register holds reals. In single precision a 64-bit
//! value therefore takes two registers, such as `v7` and `v7h`. In double precision a 32-bit value
//! uses the low half of one.

mod arithmetic;
mod effects;
mod kernel;
mod locals;
mod loops;
mod memory;
mod prefetch;

pub use effects::entry_spreads;
pub use kernel::{Form, kernel};

use super::order::is_ambient;
use super::spread::Spread;
use alfven_ir::{Layout, LocalMemory, Op, Place, Precision, Routine, Scalar, Side, Type, Value};
use rustc_hash::{FxHashMap, FxHashSet};

/// A function without its name, attributes or `unsafe`.
#[derive(Clone, PartialEq, Eq)]
pub struct Function {
    /// From the opening parenthesis to the result's type.
    pub signature: String,
    /// Indented lines.
    pub statements: String,
}

/// The functions that hold rarely needed code, called `rare_0` and so on. Kernels may share them.
pub type RareFunctions = Vec<Function>;

const INDENT: &str = "    ";

struct Writer<'a> {
    routine: &'a Routine,
    spreads: &'a [Spread],
    layout: Option<&'a Layout>,
    locals: LocalMemory,
    rare: &'a mut RareFunctions,
    /// Variables are numbered as they appear, so that equal code has equal text.
    numbers: FxHashMap<Value, usize>,
    /// See [`Form::rereads_slots`].
    rereads_slots: bool,
    /// The values that a function of rare code is given.
    parameters: Vec<Value>,
    /// The statements at the head of the function.
    once: Definitions,
    /// The statements at the head of the loop along x.
    each_vector: Definitions,
    text: String,
    depth: usize,
    /// The variable that holds the lanes that are running.
    active: String,
}

/// Statements that may be asked for many times, and are written once.
#[derive(Default)]
struct Definitions {
    known: FxHashSet<String>,
    lines: Vec<String>,
}

impl Definitions {
    fn add(&mut self, line: String) {
        if self.known.insert(line.clone()) {
            self.lines.push(line);
        }
    }

    fn text(&self, depth: usize) -> String {
        self.lines
            .iter()
            .map(|line| format!("{}{line}\n", INDENT.repeat(depth)))
            .collect()
    }
}

impl<'a> Writer<'a> {
    fn new(
        routine: &'a Routine,
        spreads: &'a [Spread],
        rare: &'a mut RareFunctions,
        depth: usize,
    ) -> Self {
        Writer {
            routine,
            spreads,
            layout: None,
            locals: LocalMemory::default(),
            rare,
            numbers: FxHashMap::default(),
            parameters: Vec::new(),
            once: Definitions::default(),
            each_vector: Definitions::default(),
            text: String::new(),
            depth,
            rereads_slots: false,
            active: "live".to_owned(),
        }
    }

    fn line(&mut self, line: impl AsRef<str>) {
        self.text
            .extend([&INDENT.repeat(self.depth), line.as_ref(), "\n"]);
    }

    fn ty(&self, value: Value) -> Type {
        self.routine.body[value].ty
    }

    fn spread(&self, value: Value) -> Spread {
        self.spreads[value.index()]
    }

    /// Whether a type has 64-bit lanes. A `Bool` has those of a real.
    fn is_wide(&self, ty: Type) -> bool {
        match ty {
            Type::Bool => self.routine.precision == Precision::F64,
            _ => ty.bytes() == 8,
        }
    }

    /// The number of registers that a value takes.
    fn parts(&self, ty: Type) -> usize {
        1 + usize::from(self.is_wide(ty) && !self.is_wide(Type::Bool))
    }

    /// The module of a type's operations.
    fn module(&self, ty: Type) -> &'static str {
        match ty {
            Type::Bool if self.is_wide(ty) => "m64",
            Type::Bool => "m32",
            Type::Int => "i32x",
            Type::Long => "i64x",
            Type::F32 => "f32x",
            Type::F64 => "f64x",
        }
    }

    /// The Rust type of each of a value's registers.
    fn vector_type(&self, value: Value) -> String {
        format!("{}::Vector", self.module(self.ty(value)))
    }

    /// The variables or expressions that hold a value.
    fn registers(&mut self, value: Value) -> Vec<String> {
        let (ty, module) = (self.ty(value), self.module(self.ty(value)));
        let slot = |slot| {
            format!(
                "{module}::splat({})",
                from_bits(ty, &format!("*slots.add({slot})"))
            )
        };
        let (is_steady, expression) = match self.routine.body[value].op {
            _ if self.parameters.contains(&value) => return self.name(value),
            ref op @ Op::Unary(..) if is_ambient(&self.routine.body, op) => {
                return self.arithmetic(op, ty);
            }
            Op::Slot(number) if self.rereads_slots => return vec![slot(number); self.parts(ty)],
            Op::Slot(number) => (true, slot(number)),
            Op::Const(scalar) => (true, format!("{module}::splat({})", literal(scalar))),
            Op::Vertex(0) => (false, "i32x::ramp(x as i32)".to_owned()),
            Op::Vertex(1) => (false, "i32x::splat(y)".to_owned()),
            Op::Vertex(_) => (true, "i32x::splat(z)".to_owned()),
            _ => return self.name(value),
        };
        let names = self.name(value);
        let lines = if is_steady {
            &mut self.once
        } else {
            &mut self.each_vector
        };
        for name in &names {
            lines.add(format!("let {name} = {expression};"));
        }
        names
    }

    fn name(&mut self, value: Value) -> Vec<String> {
        let next = self.numbers.len();
        let number = *self.numbers.entry(value).or_insert(next);
        let suffixes = ["", "h"].iter().take(self.parts(self.ty(value)));
        suffixes
            .map(|suffix| format!("v{number}{suffix}"))
            .collect()
    }

    /// The variable of a value that takes one register.
    fn register(&mut self, value: Value) -> String {
        self.registers(value).swap_remove(0)
    }

    /// Writes an instruction, or a whole loop.
    fn step(&mut self, value: Value) {
        let op = &self.routine.body[value].op;
        let expressions = match *op {
            Op::Loop => return self.write_loop(value.index()),
            _ if op.guard().is_some() => return self.effect(value),
            Op::Tap { field, offset } => vec![self.read(field, Side::In, offset)],
            Op::Previous(field) => vec![self.read(field, Side::Out, [0; 3])],
            Op::Entry { array, index } => {
                self.load(Place::Array(array, Side::In, index), self.ty(value))
            }
            Op::Local { length } => self.local(value, length),
            Op::Load(Place::Local(array, index)) => self.load_local(array, index),
            Op::Load(place) => self.load(place, self.ty(value)),
            _ => self.arithmetic(op, self.ty(value)),
        };
        for (name, expression) in self.name(value).iter().zip(expressions) {
            self.line(format!("let {name} = {expression};"));
        }
    }
}

/// The Rust type of one lane in memory.
fn lane(ty: Type) -> &'static str {
    match ty {
        Type::Bool => "u8",
        Type::Int => "i32",
        Type::Long => "i64",
        Type::F32 => "f32",
        Type::F64 => "f64",
    }
}

fn from_bits(ty: Type, bits: &str) -> String {
    match ty {
        Type::F64 => format!("f64::from_bits({bits})"),
        Type::F32 => format!("f32::from_bits({bits} as u32)"),
        _ => format!("{bits} as {}", lane(ty)),
    }
}

fn literal(scalar: Scalar) -> String {
    match scalar.ty() {
        Type::Bool => scalar.bits().to_string(),
        _ if scalar.as_f64().is_finite() => scalar.to_string(),
        ty => from_bits(ty, &format!("{:#x}u64", scalar.bits())),
    }
}
