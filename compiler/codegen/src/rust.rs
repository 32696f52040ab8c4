//! Routines as plain Rust, one vertex at a time, for people to read and to port. Alfven never runs it.

use alfven_ir::{Binary, Body, Compare, Op, Place, Routine, Scalar, Type, Unary, Value};

/// What each crate begins with.
const HEAD: &str =
    "//! Kernels written by Alfven. Each computes one vertex, with the bits of every back end.

#![allow(unused)]

pub enum Side {
    In,
    Out,
}

/// An element of a field or an array, which are numbered as the model declares them.
pub enum Place {
    Field(u32, Side, [i32; 3]),
    Array(u32, Side, i32),
}

/// The world outside a kernel. `T` is `bool`, `i32`, `i64`, `f32` or `f64`.
pub trait Vertex {
    /// One of the values that are the same at every vertex.
    fn slot<T: 'static>(&self, slot: u32) -> T;
    /// The local index along an axis, counting ghosts.
    fn index(&self, axis: u8) -> i32;
    /// What a field's in buffer held near the vertex before the kernel.
    fn tap<T: 'static>(&self, field: u32, offset: [i8; 3]) -> T;
    /// What a field's out buffer held at the vertex before the kernel.
    fn previous<T: 'static>(&self, field: u32) -> T;
    /// Gives zero if the place is out of range.
    fn load<T: 'static>(&self, place: Place) -> T;
    /// Does nothing if the place is out of range.
    fn store<T: 'static>(&mut self, place: Place, value: T);
    /// Writes a field's out buffer at the vertex.
    fn write<T: 'static>(&mut self, field: u32, value: T);
    /// Contributes to the `Sum`, `Min` or `Max` that becomes an element of an array.
    fn reduce<T: 'static>(&mut self, kind: &str, array: u32, index: i32, value: T);
    /// Prints as C's `printf`.
    fn print(&mut self, format: &str, arguments: &[&dyn std::any::Any]);
}
";

/// What a crate ends with if it needs it. Stable Rust has no `f16`, so such a value is an `f32`.
const TO_HALF: &str = "
/// The nearest IEEE 754 binary16.
fn to_half(number: f64) -> f32 {
    let power = f64::from_bits(number.to_bits() & 0x7ff << 52);
    let step = power.clamp(1.0 / 16384.0, 65536.0) / 1024.0;
    let rounded = (number / step).round_ties_even() * step;
    (if rounded.abs() < 65536.0 { rounded } else { rounded * f64::INFINITY }) as f32
}
";

/// A crate with a function for each routine, under its name.
pub fn module(routines: &[Routine]) -> String {
    let mut text = HEAD.to_owned();
    for (number, Routine { name, body, .. }) in routines.iter().enumerate() {
        let name = name.escape_debug();
        text += &format!("\n/// {name}\npub fn kernel_{number}(at: &mut impl Vertex) {{\n");
        let mut openings = Vec::new();
        for (value, _, depth) in body.iter_with_depth() {
            for line in statement(body, value, &mut openings).lines() {
                text += &format!("{}{line}\n", "    ".repeat(depth + 1));
            }
        }
        text += "}\n";
    }
    let mut insts = routines.iter().flat_map(|routine| &routine.body.insts);
    if insts.any(|inst| inst.ty == Type::F16) {
        text += TO_HALF;
    }
    text
}

fn variable(value: Value) -> String {
    format!("v{}", value.0)
}

fn list(values: impl IntoIterator<Item = Value>) -> String {
    Vec::from_iter(values.into_iter().map(variable)).join(", ")
}

fn type_name(ty: Type) -> &'static str {
    ["bool", "i32", "i64", "f32", "f64", "f32"][ty as usize]
}

/// `open_loops` has the carried values of each.
fn statement(body: &Body, value: Value, open_loops: &mut Vec<Vec<Value>>) -> String {
    let (op, ty) = (&body[value].op, type_name(body[value].ty));
    let effect = match op {
        Op::Loop => {
            let carried = body.loop_at(value.index()).carried;
            let carried = Vec::from_iter(carried.map(|position| Value(position as u32)));
            let start = |&value: &Value| {
                let initial = list(body[value].op.operands());
                format!("let mut {} = {initial};\n", variable(value))
            };
            let head = String::from_iter(carried.iter().map(start));
            let condition = variable(carried[0]);
            open_loops.push(carried);
            return format!("{head}while {condition} {{");
        }
        Op::Carried(_) => return String::new(),
        Op::Local { length } => {
            return format!(
                "let mut {} = vec![{ty}::default(); {length}];",
                variable(value)
            );
        }
        &Op::Store {
            place: Place::Local(array, index),
            value,
            guard,
        } => {
            let [array, index, value, guard] = [array, index, value, guard].map(variable);
            let element = format!("({guard}, {array}.get_mut({index} as usize))");
            return format!("if let (true, Some(element)) = {element} {{ *element = {value}; }}");
        }
        Op::Repeat(next) => {
            let carried = list(open_loops.pop().expect("a loop is open"));
            return format!("    ({carried},) = ({},);\n}}", list(next.clone()));
        }
        Op::Store { place, value, .. } => {
            format!("store({}, {})", place_of(*place), variable(*value))
        }
        Op::Write { field, value, .. } => format!("write({}, {})", field.0, variable(*value)),
        Op::Reduce {
            kind,
            target,
            index,
            value,
            ..
        } => format!(
            "reduce(\"{kind:?}\", {}, {})",
            target.0,
            list([*index, *value])
        ),
        Op::Print {
            format, arguments, ..
        } => {
            let arguments = arguments
                .iter()
                .map(|&value| format!("&{}", variable(value)));
            format!(
                "print({format:?}, &[{}])",
                Vec::from_iter(arguments).join(", ")
            )
        }
        _ => {
            return format!(
                "let {}: {ty} = {};",
                variable(value),
                expression(body, value)
            );
        }
    };
    format!("if {} {{ at.{effect}; }}", list(op.guard()))
}

fn place_of(place: Place) -> String {
    match place {
        Place::Field(field, side, index) => {
            format!(
                "Place::Field({}, Side::{side:?}, [{}])",
                field.0,
                list(index)
            )
        }
        Place::Array(array, side, index) => {
            format!(
                "Place::Array({}, Side::{side:?}, {})",
                array.0,
                variable(index)
            )
        }
        Place::Local(..) => unreachable!("a local array is a variable"),
    }
}

fn expression(body: &Body, value: Value) -> String {
    let (op, ty) = (&body[value].op, body[value].ty);
    let (operands, name) = (op.operands(), type_name(ty));
    let [a, b, c] = [0, 1, 2].map(|position| list(operands.get(position).copied()));
    match *op {
        Op::Const(scalar) => literal(scalar),
        Op::Slot(slot) => format!("at.slot({slot})"),
        Op::Vertex(axis) => format!("at.index({axis})"),
        Op::Tap { field, offset } => format!("at.tap({}, {offset:?})", field.0),
        Op::Previous(field) => format!("at.previous({})", field.0),
        Op::Entry { array, index } => {
            let place = Place::Array(array, alfven_ir::Side::In, index);
            format!("at.load({})", place_of(place))
        }
        Op::Load(Place::Local(..)) => format!("{a}.get({b} as usize).copied().unwrap_or_default()"),
        Op::Load(place) => format!("at.load({})", place_of(place)),
        Op::Unary(op, _) => unary(op, ty, &a),
        Op::Binary(op, ..) => binary(op, ty, &a, &b),
        Op::Compare(Compare::Eq, ..) => format!("{a} == {b}"),
        Op::Compare(Compare::Ne, ..) => format!("{a} != {b}"),
        Op::Compare(Compare::Lt, ..) => format!("{a} < {b}"),
        Op::Compare(Compare::Le, ..) => format!("{a} <= {b}"),
        Op::Fma(..) => format!("{a}.mul_add({b}, {c})"),
        Op::Select(..) => format!("if {a} {{ {b} }} else {{ {c} }}"),
        Op::Convert(from) => match (body[from].ty, ty) {
            (from, Type::Bool) => format!("{a} != {}", literal(Scalar::zero(from))),
            (Type::Bool, _) => format!("{a} as u8 as {name}"),
            (_, Type::F16) => format!("to_half({a}.into())"),
            _ => format!("{a} as {name}"),
        },
        Op::Reinterpret(_) if ty.is_float() => format!("{name}::from_bits({a} as _)"),
        Op::Reinterpret(_) => format!("{a}.to_bits() as {name}"),
        _ => unreachable!("a routine's body has no {op:?} here"),
    }
}

fn literal(scalar: Scalar) -> String {
    match scalar.ty() {
        Type::Bool => scalar.as_bool().to_string(),
        Type::Int | Type::Long => scalar.as_i64().to_string(),
        Type::F16 => literal(scalar.convert(Type::F32)),
        ty if !scalar.as_f64().is_finite() => {
            format!("{}::from_bits({:#x})", type_name(ty), scalar.bits())
        }
        Type::F32 => format!("{:?}", scalar.as_f32()),
        Type::F64 => format!("{:?}", scalar.as_f64()),
    }
}

fn method(op: impl std::fmt::Debug) -> String {
    format!("{op:?}").to_lowercase()
}

fn unary(op: Unary, ty: Type, a: &str) -> String {
    match (op, ty.is_float()) {
        (Unary::Not, _) => format!("!{a}"),
        (Unary::Neg, true) => format!("-{a}"),
        (Unary::Nearest, _) => format!("{a}.round_ties_even()"),
        (_, true) => format!("{a}.{}()", method(op)),
        (_, false) => format!("{a}.wrapping_{}()", method(op)),
    }
}

fn binary(op: Binary, ty: Type, a: &str, b: &str) -> String {
    use Binary::*;
    match (op, ty.is_float()) {
        (Add, true) => format!("{a} + {b}"),
        (Sub, true) => format!("{a} - {b}"),
        (Mul, true) => format!("{a} * {b}"),
        (Div, true) => format!("{a} / {b}"),
        (Min | Max, true) => {
            let wins = if op == Min { "is_lt" } else { "is_gt" };
            let is_first = format!("{b}.is_nan() || !{a}.is_nan() && {a}.total_cmp(&{b}).{wins}()");
            format!("if {is_first} {{ {a} }} else {{ {b} }}")
        }
        (And, _) => format!("{a} & {b}"),
        (Or, _) => format!("{a} | {b}"),
        (Xor, _) => format!("{a} ^ {b}"),
        (Min | Max, _) => format!("{a}.{}({b})", method(op)),
        (Div, _) => format!("if {b} == 0 {{ 0 }} else {{ {a}.wrapping_div({b}) }}"),
        (Rem, _) => format!("if {b} == 0 {{ {a} }} else {{ {a}.wrapping_rem({b}) }}"),
        (ShrLogical, _) => format!("{a}.cast_unsigned().wrapping_shr({b} as u32).cast_signed()"),
        (Shl | Shr, _) => format!("{a}.wrapping_{}({b} as u32)", method(op)),
        (Add | Sub | Mul, _) => format!("{a}.wrapping_{}({b})", method(op)),
    }
}
