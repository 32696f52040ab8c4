//! Writes PTX text, and hands out registers and labels in order of use.

use alfven_ir::{Scalar, Type};
use std::fmt::{self, Display, Write};

/// A virtual register.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Reg {
    pub ty: Type,
    number: u32,
}

/// A place to branch to.
#[derive(Clone, Copy)]
pub struct Label(u32);

/// An address operand: a register and a byte offset.
#[derive(Clone, Copy)]
pub struct At(pub Reg, pub i32);

/// One register, or several in braces.
pub struct RegList<'a>(pub &'a [Reg]);

/// The instructions of one entry.
#[derive(Default)]
pub struct Asm {
    text: String,
    registers: [u32; TYPES.len()],
    labels: u32,
    /// The predicate of the next instruction.
    guard: Option<Reg>,
}

/// Each type, with its registers' prefix and declared type.
const TYPES: [(&str, &str); 6] = [
    ("p", "pred"),
    ("r", "b32"),
    ("rd", "b64"),
    ("f", "f32"),
    ("fd", "f64"),
    ("h", "b16"),
];

/// Appends an instruction: `put!(asm, "mov.b32", to, 0)`. The opcode is a format string.
macro_rules! put {
    ($asm:expr, $opcode:literal $(, $operand:expr)*) => {
        $asm.instruction(format_args!($opcode), &[$(&$operand),*])
    };
}

/// Appends an instruction whose first operand is a new register of the given type, and returns that.
macro_rules! def {
    ($asm:expr, $ty:expr, $opcode:literal $(, $operand:expr)*) => {{
        let result = $asm.register($ty);
        $asm.instruction(format_args!($opcode), &[&result $(, &$operand)*]);
        result
    }};
}

pub(super) use {def, put};

/// The suffix of arithmetic on a type.
pub fn signed(ty: Type) -> &'static str {
    match ty {
        Type::Int => "s32",
        Type::Long => "s64",
        _ => bits(ty),
    }
}

/// The suffix of moves and logic on a type.
pub fn bits(ty: Type) -> &'static str {
    TYPES[ty as usize].1
}

impl Asm {
    pub fn register(&mut self, ty: Type) -> Reg {
        self.registers[ty as usize] += 1;
        Reg {
            ty,
            number: self.registers[ty as usize] - 1,
        }
    }

    pub fn instruction(&mut self, opcode: fmt::Arguments, operands: &[&dyn Display]) {
        let guard = self
            .guard
            .take()
            .map_or(String::new(), |guard| format!("@{guard} "));
        self.append(format_args!("    {guard}{opcode}"));
        for (position, operand) in operands.iter().enumerate() {
            self.append(format_args!(
                "{} {operand}",
                if position == 0 { "" } else { "," }
            ));
        }
        self.text.push_str(";\n");
    }

    fn append(&mut self, text: fmt::Arguments) {
        self.text
            .write_fmt(text)
            .expect("a string accepts all text");
    }

    /// A line that is no instruction.
    pub fn line(&mut self, text: impl Display) {
        self.append(format_args!("    {text}\n"));
    }

    /// Makes the next instruction depend on `guard`.
    pub fn when(&mut self, guard: impl Into<Option<Reg>>) -> &mut Self {
        self.guard = guard.into();
        self
    }

    pub fn label(&mut self) -> Label {
        self.labels += 1;
        Label(self.labels - 1)
    }

    pub fn place(&mut self, label: Label) {
        self.append(format_args!("{label}:\n"));
    }

    pub fn branch_unless(&mut self, condition: Reg, to: Label) {
        self.line(format_args!("@!{condition} bra {to};"));
    }

    /// Runs `inside` if `condition` holds.
    pub fn only_if(&mut self, condition: Reg, inside: impl FnOnce(&mut Self)) {
        let end = self.label();
        self.branch_unless(condition, end);
        inside(self);
        self.place(end);
    }

    /// Runs `inside` for as long as the result of `condition` holds.
    pub fn repeat_while(
        &mut self,
        condition: impl FnOnce(&mut Self) -> Reg,
        inside: impl FnOnce(&mut Self),
    ) {
        let (head, end) = (self.label(), self.label());
        self.place(head);
        self.line(".pragma \"nounroll\";");
        let condition = condition(self);
        self.branch_unless(condition, end);
        inside(self);
        put!(self, "bra", head);
        self.place(end);
    }

    pub fn constant(&mut self, scalar: impl Into<Scalar>) -> Reg {
        let scalar = scalar.into();
        let (ty, suffix) = (scalar.ty(), bits(scalar.ty()));
        match ty {
            Type::Bool => def!(self, ty, "setp.ne.s32", scalar.bits(), 0),
            Type::Int | Type::Long => def!(self, ty, "mov.{suffix}", scalar.as_i64()),
            Type::F16 => def!(self, ty, "mov.b16", scalar.bits()),
            Type::F32 => def!(self, ty, "mov.f32", format!("0f{:08X}", scalar.bits())),
            Type::F64 => def!(self, ty, "mov.f64", format!("0d{:016X}", scalar.bits())),
        }
    }

    pub fn assign(&mut self, to: Reg, from: Reg) {
        let suffix = bits(to.ty);
        put!(self, "mov.{suffix}", to, from);
    }

    pub fn copy(&mut self, from: Reg) -> Reg {
        let to = self.register(from.ty);
        self.assign(to, from);
        to
    }

    /// A special register such as `tid.x`.
    pub fn special(&mut self, name: &str, axis: usize) -> Reg {
        def!(
            self,
            Type::Int,
            "mov.u32",
            format!("%{name}.{}", ["x", "y", "z"][axis])
        )
    }

    /// A base address plus a signed 32-bit number of bytes.
    pub fn displaced(&mut self, base: Reg, bytes: Reg) -> Reg {
        let bytes = def!(self, Type::Long, "cvt.s64.s32", bytes);
        def!(self, Type::Long, "add.s64", base, bytes)
    }

    /// `value` modulo a positive `size`, never negative.
    pub fn modulo(&mut self, value: Reg, size: Reg) -> Reg {
        let remainder = def!(self, Type::Int, "rem.s32", value, size);
        let negative = def!(self, Type::Bool, "setp.lt.s32", remainder, 0);
        put!(self.when(negative), "add.s32", remainder, remainder, size);
        remainder
    }

    /// Loads `lanes` neighbouring values with an opcode such as `ld.shared`.
    pub fn load(&mut self, opcode: &str, ty: Type, lanes: usize, from: At) -> Vec<Reg> {
        let values: Vec<Reg> = (0..lanes).map(|_| self.register(ty)).collect();
        let suffix = vector_suffix(&values);
        put!(self, "{opcode}{suffix}", RegList(&values), from);
        values
    }

    /// Stores neighbouring values with an opcode such as `st.global`.
    pub fn store(&mut self, opcode: &str, to: At, values: &[Reg]) {
        let suffix = vector_suffix(values);
        put!(self, "{opcode}{suffix}", to, RegList(values));
    }

    /// The declarations of the registers, then the instructions.
    pub fn finish(self) -> String {
        let used = TYPES
            .iter()
            .zip(self.registers)
            .filter(|&(_, count)| count > 0);
        let declarations =
            used.map(|((prefix, ty), count)| format!("    .reg .{ty} %{prefix}<{count}>;\n"));
        declarations.chain([self.text]).collect()
    }
}

fn vector_suffix(values: &[Reg]) -> String {
    match values.len() {
        1 => format!(".{}", bits(values[0].ty)),
        lanes => format!(".v{lanes}.{}", bits(values[0].ty)),
    }
}

impl Display for Reg {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "%{}{}", TYPES[self.ty as usize].0, self.number)
    }
}

impl Display for Label {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "$L{}", self.0)
    }
}

impl Display for At {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        if self.1 == 0 {
            write!(f, "[{}]", self.0)
        } else {
            write!(f, "[{}+{}]", self.0, self.1)
        }
    }
}

impl Display for RegList<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.0 {
            [single] => single.fmt(f),
            several => write!(
                f,
                "{{{}}}",
                several
                    .iter()
                    .map(Reg::to_string)
                    .collect::<Vec<_>>()
                    .join(", ")
            ),
        }
    }
}
