//! Lowers `ComputeSteps`.
//!
//! The body of one is lowered as that of a kernel is. A call of a kernel, of other steps or of conditions
//! becomes a command, as does an assignment to an input or an output.

use std::rc::Rc;

use alfven_ir::{
    ArrayId, ArrayKind, Body, BoundsId, Command, Kernel, KernelId, Steps, StepsId, Value, passes,
};
use rustc_hash::FxHashMap;

use super::symbols::Global;
use super::{Callee, Definition, Level};
use crate::ast::{self, Ident, Item, QualifierKind as Q};
use crate::lower::context::{Frame, Purpose};
use crate::lower::{Lowerer, Outcome, Val};
use crate::source::Span;

/// How deep `ComputeSteps` may run one another.
const MOST_LEVELS: usize = 64;

/// What a `ComputeSteps` can call, and the calls of the one in hand.
#[derive(Default)]
pub struct Callable<'a> {
    kernels: FxHashMap<String, KernelId>,
    steps: FxHashMap<&'a str, StepsId>,
    /// The kernels that it calls, each with whether the user's own text does.
    called: Vec<(Rc<Definition<'a>>, bool)>,
    /// For each `ComputeSteps` so far, those that it runs, and where.
    runs: Vec<Vec<(StepsId, Span)>>,
}

impl<'a> Lowerer<'a> {
    pub(in crate::lower) fn lower_steps(&mut self, tolerant: bool) {
        let mut all = self.standing(|item| match item {
            Item::ComputeSteps(steps) => Some((&steps.function.name, steps)),
            _ => None,
        });
        // The library's steps may name conditions that only some models define.
        all.retain(|steps| {
            self.level_of(steps.function.name.span) == Level::User
                || BoundsId::named(&self.model, &steps.bounds.name).is_some()
        });
        let kernels = KernelId::all(&self.model).filter(|&id| !self.model[id].is_condition);
        self.callable.kernels = kernels
            .map(|id| (self.model[id].name.clone(), id))
            .collect();
        self.callable.steps = all
            .iter()
            .map(|steps| &*steps.function.name.name)
            .zip((0..).map(StepsId))
            .collect();

        for ast::ComputeSteps { function, bounds } in all {
            let bounds = self.bounds_named(bounds).ok();
            let definition = Definition {
                callee: Callee::Function(function),
                level: self.level_of(function.name.span),
                order: usize::MAX,
                patterns: Default::default(),
                mentions: Default::default(),
            };
            let body = self.steps_body(Rc::new(definition));
            self.findings.settle_all();
            self.finish_called_kernels(tolerant);
            let origin = self.origin(function.name.span, &function.doc);
            self.model.steps.push(Steps {
                name: function.name.name.to_string(),
                origin,
                bounds,
                body,
            });
        }
        self.check_nesting();
        self.add_stock_steps(tolerant);
    }

    pub(super) fn steps_body(&mut self, definition: Rc<Definition<'a>>) -> Body {
        let function = definition.function().expect("steps are a function");
        self.callable.runs.push(Vec::new());
        if self.fit.is_outline {
            return Body::default();
        }
        let (result, cx) = self.apart(Purpose::Steps, function.name.span, |this| {
            this.in_frame(Frame::of(definition, None), |this| {
                this.function_body(function, Vec::new())
            })
        });
        self.at = function.name.span;
        if result.is_ok_and(|result| result != Val::Void) {
            let _ =
                self.fail::<()>("a `ComputeSteps` cannot return a value; assign it to an output");
        }
        self.verified(passes::prune(&cx.b.finish(Vec::new())))
            .unwrap_or_default()
    }

    /// Lowers the prelude's kernels that have been called, and reports the faults of the library's.
    pub(super) fn finish_called_kernels(&mut self, tolerant: bool) {
        for (definition, is_by_user) in std::mem::take(&mut self.callable.called) {
            let kernel = self.callable.kernels[definition.name()];
            if self.model[kernel].name.is_empty() {
                self.model.kernels[kernel.index()] = self.lower_kernel(&definition, tolerant);
            }
            if is_by_user && !tolerant {
                let faults = self
                    .symbols
                    .faults
                    .remove(definition.name())
                    .unwrap_or_default();
                self.findings.settle(faults);
            }
        }
    }

    fn bounds_named(&mut self, name: &Ident) -> Outcome<BoundsId> {
        BoundsId::named(&self.model, &name.name).ok_or_else(|| {
            let known = self.model.bounds.iter().map(|bounds| &*bounds.name);
            let error = self.error_at(name.span, format!("unknown `BoundConds` `{}`", name.name));
            self.report(error.suggest(&name.name, known))
        })
    }

    /// Refuses `ComputeSteps` that run themselves, or that are nested too deeply.
    fn check_nesting(&mut self) {
        let runs = std::mem::take(&mut self.callable.runs);
        let mut levels: Vec<Option<usize>> = vec![None; runs.len()];
        // Each round finds the depth of those that run only what has one.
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
                break self.error_at(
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
                        .map(|&steps| format!("`{}`", self.model.steps[steps].name)),
                );
                let error = self.error_at(
                    span,
                    format!("recursion is not allowed: {}", names.join(" runs ")),
                );
                break error.help("repeat calls with `while` or `for`");
            }
        };
        self.report(error);
        self.findings.settle_all();
    }

    pub(in crate::lower) fn is_in_steps(&self) -> bool {
        self.cx.purpose == Purpose::Steps
    }

    /// Refuses `what`, which only a kernel can reach, in a `ComputeSteps`.
    pub(in crate::lower) fn check_not_in_steps(&mut self, what: &str) -> Outcome<()> {
        if !self.is_in_steps() {
            return Ok(());
        }
        let error = self
            .error(format!("the host needs a value here, and cannot reach {what}"))
            .note("a `ComputeSteps` may use constants, parameters, inputs and `global` outputs")
            .help("have a kernel reduce what you need into a `global output`, as in `reduce_max(T, peak)`");
        Err(self.report(error))
    }

    pub(in crate::lower) fn check_readable_in_steps(&mut self, array: ArrayId) -> Outcome<()> {
        match self.model[array].kind {
            ArrayKind::Device => self.check_not_in_steps("a `gmem` array"),
            ArrayKind::Output { global: false }
                if self.decided(self.cx.guard) != Some(false) && !self.frame().is_prelude() =>
            {
                let name = &self.model[array].name;
                let error = self
                    .error(format!(
                        "each rank has its own `{name}`, so a `ComputeSteps` cannot read it"
                    ))
                    .note("the ranks would part ways")
                    .help("declare it as a `global output`");
                Err(self.report(error))
            }
            _ => Ok(()),
        }
    }

    /// Whether an assignment to its name is meant for a global, wherever that is declared.
    pub(in crate::lower) fn is_assigned_in_steps(&self, global: Global<'a>) -> bool {
        let qualifiers = &global.declaration.qualifiers;
        let name = &global.declaration.declarator.name.name;
        self.is_in_steps()
            && match self.frame().is_prelude() {
                // It stands in for a host program. None of its locals has such a name.
                true => {
                    !global.is_const && (name.starts_with("AC_") || alfven_ir::is_internal(name))
                }
                false => qualifiers.has(Q::Input) || qualifiers.has(Q::Output),
            }
    }

    /// Lowers a call in a `ComputeSteps`, unless it is that of a plain function.
    pub(in crate::lower) fn command(&mut self, call: &'a ast::Call) -> Option<Outcome> {
        let name = Some(&*call.callee.name).filter(|_| self.is_in_steps())?;
        let is_function = self.symbols.functions.contains_key(name)
            || crate::lower::builtin::find(name).is_some();
        let command = match (
            self.callable.steps.get(name),
            BoundsId::named(&self.model, name),
        ) {
            _ if self.symbols.kernels.contains_key(name) => {
                return Some(self.call_kernel(call).map(|()| Val::Void));
            }
            // Only a function takes arguments.
            _ if is_function && !call.args.is_empty() => return None,
            (Some(&steps), _) => {
                self.callable.runs.last_mut()?.push((steps, call.span));
                Command::Run(steps)
            }
            (None, Some(bounds)) => Command::Fill(bounds),
            _ if is_function || self.symbols.types.contains_key(name) => return None,
            _ => {
                let known = self
                    .symbols
                    .kernels
                    .keys()
                    .chain(self.callable.steps.keys())
                    .copied();
                let known = known.chain(self.model.bounds.iter().map(|bounds| &*bounds.name));
                let error = self
                    .error_at(call.callee.span, format!("unknown kernel `{name}`"))
                    .suggest(name, known);
                return Some(Err(self.report(error)));
            }
        };
        if !call.args.is_empty() {
            let error = self.error_at(call.span, format!("`{name}` takes no arguments"));
            return Some(Err(
                self.report(error.help("assign to an `input` before the call"))
            ));
        }
        self.cx.b.command(command, Vec::new(), self.cx.guard);
        Some(Ok(Val::Void))
    }

    fn call_kernel(&mut self, call: &'a ast::Call) -> Outcome<()> {
        let definition = self.symbols.kernels[&*call.callee.name].clone();
        let function = definition.function().expect("a kernel is a function");
        let known = self.callable.kernels.get(definition.name()).copied();
        // The prelude's kernels are lowered only once they have been called.
        let kernel = known.unwrap_or_else(|| self.add_kernel(Kernel::default()));
        self.callable
            .kernels
            .insert(definition.name().to_owned(), kernel);
        self.callable
            .called
            .push((definition, self.level_of(call.span) == Level::User));
        // A kernel whose parameters could not be lowered refuses its launch, and takes no arguments.
        let arguments = match self.model[kernel].arguments.len() == function.params.len() {
            true => self.launch_arguments(call, function)?,
            false => Vec::new(),
        };
        self.move_to(call.span);
        self.cx
            .b
            .command(Command::Call(kernel), arguments, self.cx.guard);
        Ok(())
    }

    fn launch_arguments(
        &mut self,
        call: &'a ast::Call,
        kernel: &'a ast::Function,
    ) -> Outcome<Vec<Value>> {
        if call.args.len() != kernel.params.len() {
            let error = self.wrong_count(&kernel.name.name, kernel.params.len(), call.args.len());
            return Err(self.report(error.related(kernel.name.span, "defined here")));
        }
        let mut leaves = Vec::new();
        for (argument, ty) in call.args.iter().zip(self.kernel_parameters(kernel)?) {
            self.at = argument.span;
            let val = self.expr(argument)?;
            leaves.extend(self.convert(val, &ty)?.leaves());
        }
        Ok(leaves)
    }
}
