//! The text form of the IR, for `alfven emit ir`, snapshots and bug reports.

use crate::{
    ArrayId, Body, Command, FieldId, Finish, Model, Op, Place, Routine, Side, Source, Value,
};
use std::fmt::{self, Display, Formatter};

impl Display for Value {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(f, "%{}", self.0)
    }
}

impl Display for Body {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        Names(None).body(f, self)
    }
}

/// The code of a routine without its names or locations, so equal text means equal behaviour.
impl Display for Routine {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        write!(
            f,
            "host {{\n{}}}\ndevice {} {{\n{}}}\n",
            self.host,
            self.precision.real(),
            self.body
        )
    }
}

impl Display for Model {
    fn fmt(&self, f: &mut Formatter) -> fmt::Result {
        writeln!(
            f,
            "real {}, {} ghost layers",
            self.precision.real(),
            self.ghost_width
        )?;
        for field in &self.fields {
            writeln!(
                f,
                "field {}{}",
                field.name,
                if field.auxiliary { " auxiliary" } else { "" }
            )?;
        }
        for array in self.arrays.iter().filter(|array| !array.origin.library) {
            writeln!(
                f,
                "array {}: {} {}",
                array.name,
                array.element,
                lower(&array.kind)
            )?;
        }
        for kernel in &self.kernels {
            writeln!(
                f,
                "\nkernel {}({}) {{",
                kernel.name,
                list(kernel.arguments.iter().map(|(name, _)| name))
            )?;
            Names(Some(self)).body(f, &kernel.body)?;
            writeln!(f, "}}")?;
        }
        for steps in &self.steps {
            let within = steps
                .bounds
                .map(|bounds| format!(" within {}", self[bounds].name));
            writeln!(f, "\nsteps {}{} {{", steps.name, within.unwrap_or_default())?;
            Names(Some(self)).body(f, &steps.body)?;
            writeln!(f, "}}")?;
        }
        Ok(())
    }
}

fn lower(name: &impl fmt::Debug) -> String {
    format!("{name:?}").to_lowercase()
}

fn list<T: Display>(items: impl IntoIterator<Item = T>) -> String {
    items
        .into_iter()
        .map(|item| item.to_string())
        .collect::<Vec<_>>()
        .join(", ")
}

/// Spells handles by name if there is a model, else by number.
struct Names<'a>(Option<&'a Model>);

impl Names<'_> {
    fn body(&self, f: &mut Formatter, body: &Body) -> fmt::Result {
        for (value, inst, depth) in body.iter_with_depth() {
            write!(f, "{}", "  ".repeat(1 + depth))?;
            match inst.op.guard() {
                Some(guard) => writeln!(f, "{} if {guard}", self.op(&inst.op))?,
                None if matches!(inst.op, Op::Loop | Op::Repeat(_)) => {
                    writeln!(f, "{}", self.op(&inst.op))?
                }
                None => writeln!(f, "{value}: {} = {}", inst.ty, self.op(&inst.op))?,
            }
        }
        if body.results.is_empty() {
            Ok(())
        } else {
            writeln!(f, "  return {}", list(&body.results))
        }
    }

    fn op(&self, op: &Op) -> String {
        let name = match op {
            Op::Const(scalar) => return scalar.to_string(),
            Op::Source(source) => return self.source(*source),
            Op::Slot(slot) => return format!("slot {slot}"),
            Op::Vertex(axis) => return format!("vertex {axis}"),
            Op::Tap { field, offset } => return format!("tap {} {offset:?}", self.field(*field)),
            Op::Upstream {
                field,
                offset,
                to_ghost,
            } => {
                let name = if *to_ghost { "inflow" } else { "incoming" };
                return format!("{name} {} {offset:?}", self.field(*field));
            }
            Op::Previous(field) => return format!("previous {}", self.field(*field)),
            Op::Entry { array, index } => return format!("entry {}[{index}]", self.array(*array)),
            Op::Shifted { value, offset } => return format!("shifted {value} {offset:?}"),
            Op::Local { length } => return format!("local {length}"),
            Op::Load(place) => return format!("load {}", self.place(*place)),
            Op::Store { place, value, .. } => {
                return format!("store {}, {value}", self.place(*place));
            }
            Op::Write { field, value, .. } => {
                return format!("write {}, {value}", self.field(*field));
            }
            Op::Reduce {
                kind,
                target,
                index,
                value,
                finish,
                ..
            } => {
                let finish = match finish {
                    Finish::Total => String::new(),
                    Finish::AddedToOld => " added to the old".to_owned(),
                    Finish::Over(divisor) => format!(" over {divisor}"),
                    Finish::RootOfTimes(factor) => format!(" times {factor}, rooted"),
                };
                return format!(
                    "reduce {}[{index}], {} of {value}{finish}",
                    self.array(*target),
                    lower(kind)
                );
            }
            Op::Print {
                format, arguments, ..
            } => return format!("print {format:?} ({})", list(arguments)),
            Op::Fail { message, .. } => return format!("fail {message:?}"),
            Op::Command {
                command, operands, ..
            } => return format!("{}({})", self.command(*command), list(operands)),
            Op::Fetch {
                output,
                index,
                wanted,
            } => return format!("fetch {}[{index}] if {wanted}", self.array(*output)),
            Op::Loop => return "loop".to_owned(),
            Op::Unary(op, _) => lower(op),
            Op::Binary(op, ..) => lower(op),
            Op::Compare(op, ..) => lower(op),
            Op::Call(function, _) => lower(function),
            Op::Fma(..) => "fma".to_owned(),
            Op::Select(..) => "select".to_owned(),
            Op::Convert(_) => "convert".to_owned(),
            Op::Reinterpret(_) => "reinterpret".to_owned(),
            Op::Carried(_) => "carried from".to_owned(),
            Op::Repeat(_) => "repeat with".to_owned(),
        };
        format!("{name} {}", list(op.operands()))
    }

    fn source(&self, source: Source) -> String {
        match (source, self.0) {
            (Source::Parameter(parameter, leaf), Some(model)) => {
                format!("parameter {}.{leaf}", model[parameter].name)
            }
            (Source::Given(parameter), Some(model)) => format!("given {}", model[parameter].name),
            _ => lower(&source),
        }
    }

    fn command(&self, command: Command) -> String {
        match (command, self.0) {
            (Command::Call(kernel), Some(model)) => format!("call {}", model[kernel].name),
            (Command::Run(steps), Some(model)) => format!("run {}", model[steps].name),
            (Command::Fill(bounds), Some(model)) => format!("fill {}", model[bounds].name),
            (Command::Give(parameter), Some(model)) => format!("give {}", model[parameter].name),
            (Command::Set(output), _) => format!("set {}", self.array(output)),
            _ => lower(&command),
        }
    }

    fn field(&self, field: FieldId) -> String {
        self.0.map_or_else(
            || format!("field{}", field.0),
            |model| model[field].name.clone(),
        )
    }

    fn array(&self, array: ArrayId) -> String {
        self.0.map_or_else(
            || format!("array{}", array.0),
            |model| model[array].name.clone(),
        )
    }

    fn place(&self, place: Place) -> String {
        let (name, side, index) = match place {
            Place::Field(field, side, index) => (self.field(field), side, list(index)),
            Place::Array(array, side, index) => (self.array(array), side, index.to_string()),
            Place::Local(array, index) => (array.to_string(), Side::In, index.to_string()),
        };
        format!(
            "{name}{}[{index}]",
            if side == Side::Out { ".out" } else { "" }
        )
    }
}
