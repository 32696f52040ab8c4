//! Writes a routine as a function over [`super::lanes`], in text that serves every instruction set.
//!
//! A vector holds as many vertices of a row as a register holds reals. In single precision a 64-bit
//! value therefore takes two registers, such as `v7` and `v7h`. In double precision a 32-bit value
//! uses the low half of one.

mod arithmetic;
mod effects;
mod loops;
mod memory;

pub use effects::entry_spreads;

use super::order::{is_ambient, order};
use super::spread::{Spread, spreads};
use alfven_ir::{Layout, Op, Precision, Routine, Scalar, Type, Value};
use rustc_hash::FxHashMap;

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

/// The kernel for a routine. Without a layout it serves any.
pub fn kernel(routine: &Routine, layout: Option<&Layout>, rare: &mut RareFunctions) -> Function {
    let spreads = spreads(&routine.body);
    let mut writer = Writer::new(routine, &spreads, rare, 3);
    writer.layout = layout;
    for step in order(&routine.body).steps {
        writer.step(step);
    }
    let pitch = match layout {
        Some(layout) => format!("{:?}", layout.pitch),
        None => "task.pitch".to_owned(),
    };
    let masks = writer.module(Type::Bool);
    let [once, each_vector] =
        [(&writer.once, 1), (&writer.each_vector, 3)].map(|(lines, depth)| {
            let indented = lines
                .iter()
                .map(|line| format!("{}{line}\n", INDENT.repeat(depth)));
            indented.collect::<String>()
        });
    let statements = format!(
        "    let pitch: [isize; 3] = {pitch};
    let (step, z, end) = (task.step, rows.z, rows.x[1] as isize);
{once}    for y in rows.y[0]..rows.y[1] {{
        let row = y as isize * pitch[1] + z as isize * pitch[2];
        let mut x = rows.x[0] as isize;
        while x < end {{
            let live = {masks}::first(end - x);
{each_vector}{}            x += {masks}::LANES as isize;
        }}
    }}
",
        writer.text
    );
    Function {
        signature: "(task: &Task, rows: &Rows)".to_owned(),
        statements,
    }
}

const INDENT: &str = "    ";

struct Writer<'a> {
    routine: &'a Routine,
    spreads: &'a [Spread],
    layout: Option<&'a Layout>,
    rare: &'a mut RareFunctions,
    /// Variables are numbered as they appear, so that equal code has equal text.
    numbers: FxHashMap<Value, usize>,
    /// The statements at the head of the function.
    once: Vec<String>,
    /// The statements at the head of the loop along x.
    each_vector: Vec<String>,
    text: String,
    depth: usize,
    /// The variable that holds the lanes that are running.
    active: String,
}

fn add_new(lines: &mut Vec<String>, line: String) {
    if !lines.contains(&line) {
        lines.push(line);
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
            rare,
            numbers: FxHashMap::default(),
            once: Vec::new(),
            each_vector: Vec::new(),
            text: String::new(),
            depth,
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

    /// The variables that hold a value.
    fn registers(&mut self, value: Value) -> Vec<String> {
        let op = &self.routine.body[value].op;
        let is_undefined = is_ambient(op) && !self.numbers.contains_key(&value);
        let names = self.name(value);
        if is_undefined {
            self.define_ambient(value, &names);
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

    fn define_ambient(&mut self, value: Value, names: &[String]) {
        let (ty, module) = (self.ty(value), self.module(self.ty(value)));
        let (lines, expression) = match self.routine.body[value].op {
            Op::Const(scalar) => (&mut self.once, format!("splat({})", literal(scalar))),
            Op::Slot(slot) => (
                &mut self.once,
                format!("splat({})", from_bits(ty, &format!("task.slot({slot})"))),
            ),
            Op::Vertex(0) => (&mut self.each_vector, "ramp(x as i32)".to_owned()),
            Op::Vertex(1) => (&mut self.each_vector, "splat(y)".to_owned()),
            _ => (&mut self.once, "splat(z)".to_owned()),
        };
        lines.extend(
            names
                .iter()
                .map(|name| format!("let {name} = {module}::{expression};")),
        );
    }

    /// Writes an instruction, or a whole loop.
    fn step(&mut self, value: Value) {
        let op = &self.routine.body[value].op;
        let expressions = match *op {
            Op::Loop => return self.write_loop(value.index()),
            _ if op.guard().is_some() => return self.effect(value),
            Op::Tap { field, offset } => vec![self.tap(field, offset)],
            Op::Previous(field) => vec![self.previous(field)],
            Op::Entry { array, index } => self.load(
                alfven_ir::Place::Array(array, alfven_ir::Side::In, index),
                self.ty(value),
            ),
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
