//! The functions that the compiler itself provides. Those whose names begin with `__` serve the
//! prelude, which gives them typed signatures.

pub mod effects;
mod maths;
mod messages;
mod reductions;

use alfven_ir::{Command, Function, Operation, Reduction, Side, Unary};

use super::emit::Ending;
use super::fields::rays::{self, OnRay};
use super::fields::{self};
use super::stored::{self, whole};
use super::value::{access, convert, operators};
use super::{Checked, Lowering, Prim, Val, refuse};
use crate::ast::BinaryOp;
use maths::{FloatClass, Maths};

#[derive(Clone, Copy)]
pub enum BuiltinFunction {
    Maths(Maths),
    Extreme {
        is_max: bool,
    },
    Dot,
    Sum,
    Size,
    Random,
    SharedRandom,
    Neighbour,
    Ray(OnRay),
    Value,
    Previous,
    Write,
    WriteAt,
    KeepGhost,
    Reduce(Reduction, Ending),
    IsGlobal,
    Print,
    FailIf,
    /// Refuses the launch if a condition on parameters holds, even behind one on data.
    RefuseIf,
    /// Whether the code runs at a vertex, and not on the host.
    HasVertex,
    CompileError,
    Warn,
    /// Refuses the feature that its argument names.
    Refuse,
    Unsupported,
    Ignore,
    /// With the number of its arguments.
    Operate(Operation, usize),
}

const BUILTINS: &[(&str, BuiltinFunction)] = {
    use BuiltinFunction::*;
    use maths::Maths::{Abs, Classify, Elementary, Exact};
    &[
        ("__value", Value),
        ("__previous", Previous),
        ("__write", Write),
        ("__write_at", WriteAt),
        ("__sum", Sum),
        ("AC_dot", Dot),
        ("sin", Maths(Elementary(Function::Sin))),
        ("cos", Maths(Elementary(Function::Cos))),
        ("tan", Maths(Elementary(Function::Tan))),
        ("asin", Maths(Elementary(Function::Asin))),
        ("acos", Maths(Elementary(Function::Acos))),
        ("atan", Maths(Elementary(Function::Atan))),
        ("atan2", Maths(Elementary(Function::Atan2))),
        ("sinh", Maths(Elementary(Function::Sinh))),
        ("cosh", Maths(Elementary(Function::Cosh))),
        ("tanh", Maths(Elementary(Function::Tanh))),
        ("exp", Maths(Elementary(Function::Exp))),
        ("log", Maths(Elementary(Function::Log))),
        ("log10", Maths(Elementary(Function::Log10))),
        ("pow", Maths(Elementary(Function::Pow))),
        ("round", Maths(Elementary(Function::Round))),
        ("sqrt", Maths(Exact(Unary::Sqrt))),
        ("floor", Maths(Exact(Unary::Floor))),
        ("ceil", Maths(Exact(Unary::Ceil))),
        ("trunc", Maths(Exact(Unary::Trunc))),
        ("fabs", Maths(Exact(Unary::Abs))),
        ("abs", Maths(Abs)),
        ("AC_abs", Maths(Abs)),
        ("isnan", Maths(Classify(FloatClass::Nan))),
        ("isinf", Maths(Classify(FloatClass::Infinite))),
        ("isfinite", Maths(Classify(FloatClass::Finite))),
        ("min", Extreme { is_max: false }),
        ("max", Extreme { is_max: true }),
        ("size", Size),
        ("len", Size),
        ("rand_uniform", Random),
        ("rand_shared", SharedRandom),
        ("__neighbour", Neighbour),
        ("__incoming", Ray(OnRay::Incoming)),
        ("__outgoing", Ray(OnRay::Outgoing)),
        ("__inflow", Ray(OnRay::Inflow)),
        ("reduce_sum", Reduce(Reduction::Sum, Ending::Total)),
        ("reduce_min", Reduce(Reduction::Min, Ending::Total)),
        ("reduce_max", Reduce(Reduction::Max, Ending::Total)),
        ("reduce_sum_add", Reduce(Reduction::Sum, Ending::AddedToOld)),
        ("reduce_average", Reduce(Reduction::Sum, Ending::Mean)),
        ("reduce_rms", Reduce(Reduction::Sum, Ending::Norm)),
        ("reduce_l2_norm", Reduce(Reduction::Sum, Ending::Norm)),
        ("ac_is_global", IsGlobal),
        ("ac_dummy_write", KeepGhost),
        ("print", Print),
        ("fatal_error_message", FailIf),
        ("error_message", FailIf),
        ("__refuse_if", RefuseIf),
        ("__has_vertex", HasVertex),
        ("ac_compile_error", CompileError),
        ("ac_warn", Warn),
        ("ac_unsupported", Refuse),
        ("atomicAdd", Unsupported),
        ("fprintf", Unsupported),
        ("broadcast_scalar", Unsupported),
        ("copy_arr", Unsupported),
        ("safe_access", Unsupported),
        ("__syncthreads", Unsupported),
        ("postprocess_reduce_result", Unsupported),
        ("suppress_unused_warning", Ignore),
    ]
};

pub fn find(name: &str) -> Option<BuiltinFunction> {
    BUILTINS
        .iter()
        .find(|(known, _)| *known == name)
        .map(|&(_, builtin)| builtin)
        .or_else(|| {
            let &(operation, _, count) = Operation::ALL.iter().find(|known| known.1 == name)?;
            Some(BuiltinFunction::Operate(operation, count))
        })
}

pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    BUILTINS.iter().map(|&(name, _)| name)
}

impl BuiltinFunction {
    /// The least number of arguments, and whether it takes more.
    fn arity(self) -> (usize, bool) {
        use BuiltinFunction::*;
        match self {
            Unsupported | Ignore => (0, true),
            Extreme { .. } | Print => (1, true),
            Random | SharedRandom | HasVertex => (0, false),
            Maths(maths::Maths::Elementary(function)) => (function.arity(), false),
            Maths(_) | Sum | Size | Value | Previous | IsGlobal | CompileError | Warn | Refuse => {
                (1, false)
            }
            KeepGhost | Neighbour | Ray(_) => (4, false),
            Dot | Write | Reduce(..) | FailIf | RefuseIf => (2, false),
            WriteAt => (5, false),
            Operate(_, count) => (count, false),
        }
    }

    pub fn takes(self, count: usize) -> bool {
        let (least, more) = self.arity();
        count == least || more && count > least
    }
}

pub fn call(cx: &mut Lowering, name: &str, builtin: BuiltinFunction, arguments: &[Val]) -> Checked {
    if !builtin.takes(arguments.len()) {
        return Err(cx.report.raise(cx.report.wrong_count(
            name,
            builtin.arity().0,
            arguments.len(),
        )));
    }
    if arguments.iter().any(|val| matches!(val, Val::Stored(_))) {
        return call_on_stored(cx, name, builtin, arguments);
    }
    let first = arguments.first().unwrap_or(&Val::Void);
    match builtin {
        BuiltinFunction::Maths(function) => maths::apply(cx, name, function, arguments),
        BuiltinFunction::Extreme { is_max } => maths::extreme(cx, name, is_max, arguments),
        BuiltinFunction::Dot => {
            let (left, right) = (
                convert::decay(cx, first.clone())?,
                convert::decay(cx, arguments[1].clone())?,
            );
            operators::dot(cx, &left, &right)
        }
        BuiltinFunction::Sum => {
            convert::decay(cx, first.clone()).and_then(|val| operators::total(cx, &val))
        }
        BuiltinFunction::Size => Ok(Val::Scalar(Prim::Int, access::length_of(cx, first)?)),
        BuiltinFunction::Random => maths::random(cx),
        BuiltinFunction::SharedRandom => Ok(maths::shared_random(cx)),
        BuiltinFunction::HasVertex => Ok(cx.code.number(Prim::Bool, cx.code.has_vertex)),
        BuiltinFunction::Neighbour => fields::neighbour(cx, first, &arguments[1..]),
        BuiltinFunction::Ray(place) => rays::follow_direction(cx, place, first, &arguments[1..]),
        BuiltinFunction::Value => fields::value_of(cx, first),
        BuiltinFunction::Previous => fields::previous_of(cx, first),
        BuiltinFunction::IsGlobal => reductions::is_global_output(cx, first),
        BuiltinFunction::Refuse => {
            messages::as_text(&mut cx.report, first)
                .map(|feature| refuse::unsupported(cx, feature))?;
            Ok(cx.code.number(cx.real, 0))
        }
        BuiltinFunction::Unsupported => {
            refuse::unsupported(cx, &format!("`{name}`"));
            Ok(cx.code.number(cx.real, 0))
        }
        _ => procedure(cx, name, builtin, arguments).map(|()| Val::Void),
    }
}

/// Loops over a stored array where the function allows, and else splits it.
fn call_on_stored<'a>(
    cx: &mut Lowering<'a>,
    name: &str,
    builtin: BuiltinFunction,
    arguments: &[Val],
) -> Checked {
    let itself = |cx: &mut Lowering<'a>, elements: &[Val]| match (builtin, elements) {
        (BuiltinFunction::Extreme { .. }, [only @ Val::Scalar(..)]) => Ok(only.clone()),
        _ => call(cx, name, builtin, elements),
    };
    let add = |cx: &mut Lowering<'a>, pair: &[Val]| {
        operators::binary(cx, BinaryOp::Add, pair[0].clone(), pair[1].clone())
    };
    let result = match (builtin, arguments) {
        (BuiltinFunction::Ignore, _) => Some(Val::Void),
        (BuiltinFunction::Size, [array]) => {
            Some(Val::Scalar(Prim::Int, access::length_of(cx, array)?))
        }
        (BuiltinFunction::Sum | BuiltinFunction::Dot, _) => {
            whole::fold_stored(cx, arguments, &itself, &add)?
        }
        (BuiltinFunction::Extreme { .. }, [_]) => {
            whole::fold_stored(cx, arguments, &itself, &itself)?
        }
        (BuiltinFunction::Maths(_) | BuiltinFunction::Extreme { .. }, _) => {
            whole::map_stored(cx, arguments, &itself)?
        }
        _ => None,
    };
    result.map(Ok).unwrap_or_else(|| {
        let split = arguments
            .iter()
            .map(|val| stored::split_up(cx, val.clone()));
        let split = split.collect::<Checked<Vec<_>>>()?;
        call(cx, name, builtin, &split)
    })
}

fn procedure(
    cx: &mut Lowering,
    name: &str,
    builtin: BuiltinFunction,
    arguments: &[Val],
) -> Checked<()> {
    match (builtin, arguments) {
        (BuiltinFunction::Write, [target, value]) => effects::write(cx, target, value.clone()),
        (BuiltinFunction::WriteAt, [Val::Scalar(Prim::Field, field), value, x, y, z]) => {
            let value = convert::to_prim(cx, value.clone(), cx.real)?;
            let index = [
                access::as_index(cx, x)?,
                access::as_index(cx, y)?,
                access::as_index(cx, z)?,
            ];
            fields::store_field(cx, *field, Side::Out, index, value)
        }
        (BuiltinFunction::KeepGhost, [field @ Val::Scalar(Prim::Field, handle), x, y, z]) => {
            let index = [
                access::as_index(cx, x)?,
                access::as_index(cx, y)?,
                access::as_index(cx, z)?,
            ];
            let old = fields::load_field(cx, field, index)?.leaves()[0];
            fields::store_field(cx, *handle, Side::In, index, old)
        }
        (BuiltinFunction::WriteAt | BuiltinFunction::KeepGhost, [other, ..]) => {
            cx.report.mismatch("a field", other)
        }
        (BuiltinFunction::Reduce(kind, ending), [value, target]) => {
            reductions::reduce(cx, name, kind, ending, value.clone(), target)
        }
        (BuiltinFunction::Print, [format, rest @ ..]) => messages::print(cx, format, rest),
        (BuiltinFunction::Operate(operation, _), _) => operate(cx, operation, arguments),
        (BuiltinFunction::FailIf, [condition, text]) => {
            messages::fail_if(cx, condition.clone(), text)
        }
        (BuiltinFunction::RefuseIf, [condition, text]) => {
            messages::refuse_once(cx, condition.clone(), text)
        }
        (BuiltinFunction::CompileError, [text]) => messages::as_text(&mut cx.report, text)
            .and_then(|text| messages::library_error(cx, text)),
        (BuiltinFunction::Warn, [text]) => {
            messages::as_text(&mut cx.report, text).map(|text| cx.report.warn_user(text))
        }
        _ => Ok(()),
    }
}

fn operate(cx: &mut Lowering, operation: Operation, arguments: &[Val]) -> Checked<()> {
    if !cx.code.is_in_steps() {
        return cx
            .report
            .fail("this works on the whole grid, so only a `ComputeSteps` can call it");
    }
    let operands = arguments.iter().flat_map(Val::leaves).collect();
    (cx.code.b).command(Command::Operate(operation), operands, cx.code.guard);
    Ok(())
}
