//! Lowers `ComputeSteps`.
//!
//! The body of one is lowered as that of a kernel is. A call of a kernel, of other steps or of conditions
//! becomes a command, as does an assignment to an input or an output.

use std::rc::Rc;

use alfven_ir::{Body, BoundsId, Steps, StepsId, passes};

use super::kernels::KernelLowerer;
use super::stock;
use crate::ast::{self, Ident, ModelItem};
use crate::lower::emit::BodyPurpose;
use crate::lower::symbols::{Callable, Callee, Level};
use crate::lower::walk::{self, StepCalls};
use crate::lower::{Checked, Lowering, Val, refuse};
use crate::source::Span;

/// How deep `ComputeSteps` may run one another.
const MOST_LEVELS: usize = 64;

pub fn lower_steps<'a>(cx: &mut Lowering<'a>, kernels: &mut KernelLowerer<'a>) {
    let mut all = super::standing(cx, |item| match item {
        ModelItem::ComputeSteps(steps) => Some((&steps.function.name, steps)),
        _ => None,
    });
    // The library's steps may name conditions that only some models define.
    all.retain(|steps| {
        cx.symbols.level_of(steps.function.name.span) == Level::User
            || BoundsId::named(cx.declared.model(), &steps.bounds.name).is_some()
    });
    let names = all.iter().map(|steps| &*steps.function.name.name);
    cx.calls = StepCalls::new(cx.declared.model(), names);

    let mut runs = Vec::new();
    for ast::ComputeSteps { function, bounds } in all {
        let bounds = bounds_named(cx, bounds).ok();
        let level = cx.symbols.level_of(function.name.span);
        let definition = Callable::new(Callee::Function(function), level, usize::MAX);
        let body = steps_body(cx, &Rc::new(definition));
        runs.push(cx.calls.take_runs());
        cx.report.findings.settle_all();
        kernels.finish_called(cx);
        let origin = cx.declared.origin(function.name.span, &function.doc);
        cx.declared.add_steps(Steps {
            name: function.name.name.to_string(),
            origin,
            bounds,
            body,
        });
    }
    check_nesting(cx, &runs);
    stock::add_stock_steps(cx, kernels);
}

pub fn steps_body<'a>(cx: &mut Lowering<'a>, definition: &Rc<Callable<'a>>) -> Body {
    let function = definition.function().expect("steps are a function");
    if cx.fit.is_outline() {
        return Body::default();
    }
    let (result, code) = cx.in_new_body(BodyPurpose::Steps, function.name.span, |cx| {
        walk::run_function(cx, definition, None, Vec::new())
    });
    cx.report.at = function.name.span;
    if result.is_ok_and(|result| result != Val::Void) {
        let _ = cx
            .report
            .fail::<()>("a `ComputeSteps` cannot return a value; assign it to an output");
    }
    refuse::verified(&mut cx.report, passes::prune(&code.b.finish(Vec::new()))).unwrap_or_default()
}

fn bounds_named(cx: &mut Lowering, name: &Ident) -> Checked<BoundsId> {
    BoundsId::named(cx.declared.model(), &name.name).ok_or_else(|| {
        let known = cx
            .declared
            .model()
            .bounds
            .iter()
            .map(|bounds| &*bounds.name);
        let error = cx
            .report
            .error_at(name.span, format!("unknown `BoundConds` `{}`", name.name));
        cx.report.raise(error.suggest(&name.name, known))
    })
}

/// Refuses `ComputeSteps` that run themselves, or that are nested too deeply. `runs` has those that each one runs.
fn check_nesting(cx: &mut Lowering, runs: &[Vec<(StepsId, Span)>]) {
    let mut levels: Vec<Option<usize>> = vec![None; runs.len()];
    // Each round gives a depth to the steps whose inner steps all have one. Those in a cycle never get one.
    for level in 0..MOST_LEVELS {
        let is_next = |steps: &usize| {
            levels[*steps].is_none()
                && runs[*steps]
                    .iter()
                    .all(|(inner, _)| levels[inner.index()].is_some())
        };
        Vec::from_iter((0..runs.len()).filter(is_next))
            .into_iter()
            .for_each(|steps| levels[steps] = Some(level));
    }
    let Some(first) = levels.iter().position(Option::is_none) else {
        return;
    };
    let unsettled = |steps: usize| {
        runs[steps]
            .iter()
            .find(|(inner, _)| levels[inner.index()].is_none())
    };
    let mut path = vec![first];
    let error = loop {
        let Some(&(inner, span)) = unsettled(path[path.len() - 1]) else {
            let span = runs[first][0].1;
            break cx.report.error_at(
                span,
                format!("`ComputeSteps` are nested more than {MOST_LEVELS} deep here"),
            );
        };
        let start = path.iter().position(|&steps| steps == inner.index());
        path.push(inner.index());
        if let Some(start) = start {
            let names = Vec::from_iter(
                path[start..]
                    .iter()
                    .map(|&steps| format!("`{}`", cx.declared.model().steps[steps].name)),
            );
            let error = cx.report.error_at(
                span,
                format!("recursion is not allowed: {}", names.join(" runs ")),
            );
            break error.help("repeat calls with `while` or `for`");
        }
    };
    cx.report.raise(error);
    cx.report.findings.settle_all();
}
