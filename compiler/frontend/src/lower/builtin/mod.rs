//! The functions that the compiler itself provides. Those whose names begin with `__` serve the
//! prelude, which gives them typed signatures.

mod effects;
mod fields;
mod maths;
mod messages;
mod operations;
mod profiles;
mod rays;
mod reductions;
mod stencils;
mod storage;
mod unbuilt;

use alfven_ir::{Function, Operation, Reduction, Side, Source, Type, Unary};

use super::declare::Binding;
use super::{Lowerer, Outcome, Prim, Val};
use crate::ast::{BinaryOp, Call, ExprKind};
pub use effects::Effect;
use maths::{Class, Maths};
use rays::OnRay;
use reductions::Ending;
pub use stencils::Taps;

#[derive(Clone, Copy)]
pub enum Intrinsic {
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

const INTRINSICS: &[(&str, Intrinsic)] = {
    use Intrinsic::*;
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
        ("isnan", Maths(Classify(Class::Nan))),
        ("isinf", Maths(Classify(Class::Infinite))),
        ("isfinite", Maths(Classify(Class::Finite))),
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

pub fn find(name: &str) -> Option<Intrinsic> {
    INTRINSICS
        .iter()
        .find(|(known, _)| *known == name)
        .map(|&(_, intrinsic)| intrinsic)
        .or_else(|| {
            let &(operation, _, count) = Operation::ALL.iter().find(|known| known.1 == name)?;
            Some(Intrinsic::Operate(operation, count))
        })
}

pub fn names<'a>() -> impl Iterator<Item = &'a str> {
    INTRINSICS.iter().map(|&(name, _)| name)
}

impl Intrinsic {
    /// The least number of arguments, and whether it takes more.
    fn arity(self) -> (usize, bool) {
        use Intrinsic::*;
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

impl<'a> Lowerer<'a> {
    pub(super) fn intrinsic(
        &mut self,
        name: &str,
        intrinsic: Intrinsic,
        arguments: &[Val],
    ) -> Outcome {
        if !intrinsic.takes(arguments.len()) {
            return Err(self.report(self.wrong_count(name, intrinsic.arity().0, arguments.len())));
        }
        if arguments.iter().any(|val| matches!(val, Val::Stored(_))) {
            return self.intrinsic_of_stored(name, intrinsic, arguments);
        }
        let first = arguments.first().unwrap_or(&Val::Void);
        match intrinsic {
            Intrinsic::Maths(function) => self.maths(name, function, arguments),
            Intrinsic::Extreme { is_max } => self.extreme(name, is_max, arguments),
            Intrinsic::Dot => {
                let (left, right) = (
                    self.decay(first.clone())?,
                    self.decay(arguments[1].clone())?,
                );
                self.dot(&left, &right)
            }
            Intrinsic::Sum => self.decay(first.clone()).and_then(|val| self.total(&val)),
            Intrinsic::Size => Ok(Val::Scalar(Prim::Int, self.length(first)?)),
            Intrinsic::Random => self.random(),
            Intrinsic::SharedRandom => Ok(self.shared_random()),
            Intrinsic::HasVertex => Ok(self.number(Prim::Bool, self.cx.has_vertex)),
            Intrinsic::Neighbour => self.neighbour(first, &arguments[1..]),
            Intrinsic::Ray(place) => self.follow_direction(place, first, &arguments[1..]),
            Intrinsic::Value => self.value_of(first),
            Intrinsic::Previous => self.previous_of(first),
            Intrinsic::IsGlobal => self.is_global_output(first),
            Intrinsic::Refuse => {
                self.text(first).map(|feature| self.unsupported(feature))?;
                Ok(self.number(self.real, 0))
            }
            Intrinsic::Unsupported => {
                self.unsupported(&format!("`{name}`"));
                Ok(self.number(self.real, 0))
            }
            _ => self
                .procedure(name, intrinsic, arguments)
                .map(|()| Val::Void),
        }
    }

    /// Loops over a stored array where the function allows, and else splits it.
    fn intrinsic_of_stored(
        &mut self,
        name: &str,
        intrinsic: Intrinsic,
        arguments: &[Val],
    ) -> Outcome {
        let itself = |this: &mut Self, elements: &[Val]| match (intrinsic, elements) {
            (Intrinsic::Extreme { .. }, [only @ Val::Scalar(..)]) => Ok(only.clone()),
            _ => this.intrinsic(name, intrinsic, elements),
        };
        let add = |this: &mut Self, pair: &[Val]| {
            this.binary(BinaryOp::Add, pair[0].clone(), pair[1].clone())
        };
        let result = match (intrinsic, arguments) {
            (Intrinsic::Ignore, _) => Some(Val::Void),
            (Intrinsic::Size, [array]) => Some(Val::Scalar(Prim::Int, self.length(array)?)),
            (Intrinsic::Sum | Intrinsic::Dot, _) => self.fold_stored(arguments, &itself, &add)?,
            (Intrinsic::Extreme { .. }, [_]) => self.fold_stored(arguments, &itself, &itself)?,
            (Intrinsic::Maths(_) | Intrinsic::Extreme { .. }, _) => {
                self.map_stored(arguments, &itself)?
            }
            _ => None,
        };
        result.map(Ok).unwrap_or_else(|| {
            let split = arguments.iter().map(|val| self.split(val.clone()));
            let split = split.collect::<Outcome<Vec<_>>>()?;
            self.intrinsic(name, intrinsic, &split)
        })
    }

    fn procedure(&mut self, name: &str, intrinsic: Intrinsic, arguments: &[Val]) -> Outcome<()> {
        match (intrinsic, arguments) {
            (Intrinsic::Write, [target, value]) => self.write(target, value.clone()),
            (Intrinsic::WriteAt, [Val::Scalar(Prim::Field, field), value, x, y, z]) => {
                let value = self.number_as(value.clone(), self.real)?;
                let index = [self.index(x)?, self.index(y)?, self.index(z)?];
                self.store_field(*field, Side::Out, index, value)
            }
            (Intrinsic::KeepGhost, [field @ Val::Scalar(Prim::Field, handle), x, y, z]) => {
                let index = [self.index(x)?, self.index(y)?, self.index(z)?];
                let old = self.load_field(field, index)?.leaves()[0];
                self.store_field(*handle, Side::In, index, old)
            }
            (Intrinsic::WriteAt | Intrinsic::KeepGhost, [other, ..]) => {
                self.mismatch("a field", other)
            }
            (Intrinsic::Reduce(kind, ending), [value, target]) => {
                self.reduce(name, kind, ending, value.clone(), target)
            }
            (Intrinsic::Print, [format, rest @ ..]) => self.print(format, rest),
            (Intrinsic::Operate(operation, _), _) => self.operate(operation, arguments),
            (Intrinsic::FailIf, [condition, text]) => self.fail_if(condition.clone(), text),
            (Intrinsic::RefuseIf, [condition, text]) => self.refuse_once(condition.clone(), text),
            (Intrinsic::CompileError, [text]) => {
                self.text(text).and_then(|text| self.library_error(text))
            }
            (Intrinsic::Warn, [text]) => self.text(text).map(|text| self.warn_user(text)),
            _ => Ok(()),
        }
    }

    /// A call whose argument is a name and not a value.
    pub(super) fn special_form(&mut self, call: &'a Call) -> Option<Outcome> {
        let (form @ ("ac_is_loaded" | "__has_value"), [argument]) =
            (&*call.callee.name, &call.args[..])
        else {
            return self.command(call);
        };
        let binding = match &argument.kind {
            ExprKind::Name(name) => self.global_binding(name),
            _ => None,
        };
        Some(match binding {
            Some(Binding::Parameter(id, _))
                if form == "__has_value" && self.model[id].default.is_none() =>
            {
                Ok(Val::Scalar(
                    Prim::Bool,
                    self.source(Source::Given(id), Type::Bool),
                ))
            }
            // Whether the model has a global of that name, and it is not a parameter that was left unset.
            _ if form == "__has_value" => Ok(self.number(Prim::Bool, binding.is_some())),
            Some(Binding::Parameter(id, _)) => Ok(Val::Scalar(
                Prim::Bool,
                self.source(Source::Given(id), Type::Bool),
            )),
            Some(Binding::Constant) => Ok(self.number(Prim::Bool, true)),
            _ => self.expr(argument).and_then(|_| {
                self.fail("`ac_is_loaded` takes the name of a parameter that is not an array")
            }),
        })
    }
}
