//! The calls that only a `ComputeSteps` can make: of a kernel, of other steps, or of a `BoundConds`. Each becomes a
//! [`Command`] for the host.

use std::mem;
use std::rc::Rc;

use alfven_ir::{BoundsId, Command, Kernel, KernelId, Model, StepsId, Value};
use rustc_hash::FxHashMap;

use super::expr;
use super::scope::Scope;
use crate::ast;
use crate::lower::bodies::kernels;
use crate::lower::symbols::{Callable, Level};
use crate::lower::value::convert;
use crate::lower::{Checked, Lowering, Val, builtin};
use crate::source::Span;

/// What a `ComputeSteps` can call, and what it has called.
#[derive(Default)]
pub struct StepCalls<'a> {
    kernels: FxHashMap<String, KernelId>,
    steps: FxHashMap<&'a str, StepsId>,
    called: Vec<CalledKernel<'a>>,
    runs: Vec<(StepsId, Span)>,
}

pub struct CalledKernel<'a> {
    pub kernel: KernelId,
    pub definition: Rc<Callable<'a>>,
    /// Whether the call is in the user's own text.
    pub is_by_user: bool,
}

impl<'a> StepCalls<'a> {
    /// `steps` are the names of all `ComputeSteps`, in the order of their numbers.
    pub fn new(model: &Model, steps: impl Iterator<Item = &'a str>) -> Self {
        let kernels = KernelId::all(model).filter(|&id| !model[id].is_condition);
        StepCalls {
            kernels: kernels.map(|id| (model[id].name.clone(), id)).collect(),
            steps: steps.zip((0..).map(StepsId)).collect(),
            ..StepCalls::default()
        }
    }

    /// The calls of kernels since this was last asked.
    pub fn take_kernel_calls(&mut self) -> Vec<CalledKernel<'a>> {
        mem::take(&mut self.called)
    }

    /// The `ComputeSteps` that have been run since this was last asked, and where.
    pub fn take_runs(&mut self) -> Vec<(StepsId, Span)> {
        mem::take(&mut self.runs)
    }
}

/// Lowers a call in a `ComputeSteps`, unless it is that of a plain function.
pub fn try_command<'a>(
    cx: &mut Lowering<'a>,
    scope: &Scope<'a>,
    call: &'a ast::Call,
) -> Option<Checked> {
    let name = Some(&*call.callee.name).filter(|_| cx.code.is_in_steps())?;
    let is_function = cx.symbols.functions.contains_key(name) || builtin::find(name).is_some();
    let command = match (
        cx.calls.steps.get(name),
        BoundsId::named(cx.declared.model(), name),
    ) {
        _ if cx.symbols.kernels.contains_key(name) => {
            return Some(call_kernel(cx, scope, call).map(|()| Val::Void));
        }
        // Only a function takes arguments.
        _ if is_function && !call.args.is_empty() => return None,
        (Some(&steps), _) => {
            cx.calls.runs.push((steps, call.span));
            Command::Run(steps)
        }
        (None, Some(bounds)) => Command::Fill(bounds),
        _ if is_function || cx.symbols.types.contains_key(name) => return None,
        _ => {
            let known = cx
                .symbols
                .kernels
                .keys()
                .chain(cx.calls.steps.keys())
                .copied();
            let known = known.chain(
                cx.declared
                    .model()
                    .bounds
                    .iter()
                    .map(|bounds| &*bounds.name),
            );
            let error = cx
                .report
                .error_at(call.callee.span, format!("unknown kernel `{name}`"))
                .suggest(name, known);
            return Some(Err(cx.report.raise(error)));
        }
    };
    if !call.args.is_empty() {
        let error = cx
            .report
            .error_at(call.span, format!("`{name}` takes no arguments"));
        return Some(Err(cx
            .report
            .raise(error.help("assign to an `input` before the call"))));
    }
    cx.code.b.command(command, Vec::new(), cx.code.guard);
    Some(Ok(Val::Void))
}

fn call_kernel<'a>(cx: &mut Lowering<'a>, scope: &Scope<'a>, call: &'a ast::Call) -> Checked<()> {
    let definition = cx.symbols.kernels[&*call.callee.name].clone();
    let function = definition.function().expect("a kernel is a function");
    let known = cx.calls.kernels.get(definition.name()).copied();
    // The prelude's kernels are lowered only once they have been called.
    let kernel = known.unwrap_or_else(|| cx.declared.add_kernel(Kernel::default()));
    cx.calls
        .kernels
        .insert(definition.name().to_owned(), kernel);
    cx.calls.called.push(CalledKernel {
        kernel,
        definition,
        is_by_user: cx.symbols.level_of(call.span) == Level::User,
    });
    // A kernel whose parameters could not be lowered refuses its launch, and takes no arguments.
    let arguments = match cx.declared.model()[kernel].arguments.len() == function.params.len() {
        true => launch_arguments(cx, scope, call, function)?,
        false => Vec::new(),
    };
    cx.move_to(call.span);
    cx.code
        .b
        .command(Command::Call(kernel), arguments, cx.code.guard);
    Ok(())
}

fn launch_arguments<'a>(
    cx: &mut Lowering<'a>,
    scope: &Scope<'a>,
    call: &'a ast::Call,
    kernel: &'a ast::Function,
) -> Checked<Vec<Value>> {
    if call.args.len() != kernel.params.len() {
        let error = cx
            .report
            .wrong_count(&kernel.name.name, kernel.params.len(), call.args.len());
        return Err(cx
            .report
            .raise(error.related(kernel.name.span, "defined here")));
    }
    let mut leaves = Vec::new();
    for (argument, ty) in call
        .args
        .iter()
        .zip(kernels::kernel_parameters(cx, kernel)?)
    {
        cx.report.at = argument.span;
        let val = expr::value(cx, scope, argument)?;
        leaves.extend(convert::to_type(cx, val, &ty)?.leaves());
    }
    Ok(leaves)
}
