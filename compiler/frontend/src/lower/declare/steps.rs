//! Lowers `BoundConds` and `ComputeSteps`.

use alfven_ir::{Body, Bounds, BoundsId, Call, Faces, KernelId, Op, Place, Steps, Value};
use rustc_hash::FxHashMap;

use super::Level;
use crate::ast::{self, Ident, Item};
use crate::diagnostic::Diagnostic;
use crate::lower::context::Purpose;
use crate::lower::{Lowerer, Outcome};

impl<'a> Lowerer<'a> {
    /// The items that `pick` takes, without those that another of the same name hides.
    fn standing<T>(&mut self, pick: impl Fn(&'a Item) -> Option<(&'a Ident, &'a T)>) -> Vec<&'a T> {
        let mut items = Vec::new();
        let mut seen = FxHashMap::default();
        for (name, item) in self.parsed.model.items.iter().filter_map(pick) {
            let (position, old) = *seen.entry(&name.name).or_insert((items.len(), name.span));
            if position == items.len() {
                items.push(item);
            } else if self.replaces(name, old) {
                items[position] = item;
            }
        }
        items
    }

    pub(in crate::lower) fn lower_bounds(&mut self) {
        let all = self.standing(|item| match item {
            Item::BoundConds(bounds) => Some((&bounds.name, bounds)),
            _ => None,
        });
        for definition in all {
            let mut bounds = Bounds {
                name: definition.name.name.to_string(),
                origin: self.origin(definition.name.span, &None),
                ..Bounds::default()
            };
            for call in &definition.calls {
                let _ = self.lower_condition(call, &mut bounds);
                self.findings.settle_all();
            }
            self.model.bounds.push(bounds);
        }
    }

    fn faces(&mut self, call: &'a ast::Call) -> Outcome<Faces> {
        const ADVICE: &str = "a boundary condition takes its faces first, such as `BOUNDARY_X`";
        let Some(first) = call.args.first() else {
            return self.fail(ADVICE);
        };
        if self.expr(first)?.ty().is_some_and(|ty| ty.is_handles()) {
            return self.fail(ADVICE);
        }
        match self.constant_int(first, "the set of faces")? {
            faces @ 0..64 => Ok(Faces(faces as u8)),
            other => {
                let error = self.error_at(first.span, format!("{other} is not a set of faces"));
                Err(self.report(error))
            }
        }
    }

    fn lower_condition(&mut self, call: &'a ast::Call, bounds: &mut Bounds) -> Outcome<()> {
        let faces = self.in_scratch(call.span, |this| this.faces(call))?;
        self.at = call.span;
        if &*call.callee.name == "periodic" {
            bounds.periodic.0 |= faces.0;
            return match call.args.len() {
                1 => Ok(()),
                _ => self.fail("`periodic` takes only the faces, and wraps every field"),
            };
        }
        let mut kernel = self.kernel(Purpose::Condition, &call.callee, |this| {
            this.move_to(call.span);
            let arguments = this.arguments(&call.args)?;
            // A function that has no parameter for the faces does not receive them.
            let skipped = !this.takes(&call.callee.name, arguments.len())
                && this.takes(&call.callee.name, arguments.len() - 1);
            this.call(&call.callee, &arguments[usize::from(skipped)..])
                .map(drop)
        });
        if self.model.ghost_width > 0 && !sets_a_field_or_fails(&kernel.body) {
            let warning = Diagnostic::warning(call.span, "this boundary condition sets no field");
            self.warn(
                warning.note(
                    "a condition governs the fields that it assigns, as in `F[i][j][k] = 0.0`",
                ),
            );
        }
        kernel.name = format!(
            "{}_{}_{}",
            bounds.name,
            bounds.conditions.len(),
            kernel.name
        );
        let at = kernel.origin.at;
        bounds.conditions.push((
            faces,
            Call {
                kernel: self.add_kernel(kernel),
                arguments: Body::default(),
                at,
            },
        ));
        Ok(())
    }

    pub(in crate::lower) fn lower_steps(&mut self, tolerant: bool) {
        let all = self.standing(|item| match item {
            Item::ComputeSteps(steps) => Some((&steps.name, steps)),
            _ => None,
        });
        let named = KernelId::all(&self.model).filter(|&id| !self.model[id].is_condition);
        let mut ids: FxHashMap<String, KernelId> =
            named.map(|id| (self.model[id].name.clone(), id)).collect();
        for definition in all {
            // The library's steps may name conditions that only some models define.
            if self.level_of(definition.name.span) != Level::User
                && BoundsId::named(&self.model, &definition.bounds.name).is_none()
            {
                continue;
            }
            let bounds = self.bounds_named(&definition.bounds);
            let mut calls = Vec::new();
            for call in &definition.calls {
                self.findings.settle_all();
                calls.extend(self.lower_call(call, &mut ids, tolerant));
            }
            let origin = self.origin(definition.name.span, &definition.doc);
            let name = definition.name.name.to_string();
            self.model.steps.extend(bounds.map(|bounds| Steps {
                name,
                origin,
                bounds,
                calls,
            }));
        }
    }

    fn bounds_named(&mut self, name: &Ident) -> Outcome<BoundsId> {
        BoundsId::named(&self.model, &name.name).ok_or_else(|| {
            let known = self.model.bounds.iter().map(|bounds| &*bounds.name);
            let error = self.error_at(name.span, format!("unknown `BoundConds` `{}`", name.name));
            self.report(error.suggest(&name.name, known))
        })
    }

    fn is_steps(&self, name: &str) -> bool {
        let mut items = self.parsed.model.items.iter();
        items.any(|item| matches!(item, Item::ComputeSteps(steps) if &*steps.name.name == name))
    }

    fn lower_call(
        &mut self,
        call: &'a ast::Call,
        ids: &mut FxHashMap<String, KernelId>,
        tolerant: bool,
    ) -> Outcome<Call> {
        let name = &*call.callee.name;
        let Some(definition) = self.symbols.kernels.get(name).cloned() else {
            let error = match self.symbols.functions.get(name) {
                Some(overloads) => self
                    .error_at(call.callee.span, format!("`{name}` is not a kernel"))
                    .related(overloads[0].ident().span, "defined here without `Kernel`"),
                None if self.is_steps(name) => self
                    .error_at(call.callee.span, format!("`{name}` is not a kernel"))
                    .help("a `ComputeSteps` cannot call another; repeat its calls, or list both in `--step`"),
                None => self
                    .error_at(call.callee.span, format!("unknown kernel `{name}`"))
                    .suggest(name, self.symbols.kernels.keys().copied()),
            };
            return Err(self.report(error));
        };
        let kernel = *ids
            .entry(name.to_owned())
            .or_insert_with(|| self.lower_kernel(&definition, tolerant));
        if !tolerant && self.level_of(call.span) == Level::User {
            let faults = self.symbols.faults.remove(name).unwrap_or_default();
            self.findings.settle(faults);
        }
        let function = definition.function().expect("a kernel is a function");
        // A kernel whose parameters could not be lowered refuses its launch, and takes no arguments.
        let arguments = match self.model[kernel].arguments.len() == function.params.len() {
            true => self.host_body(call.span, "the arguments of a kernel", |this| {
                this.launch_arguments(call, function)
            })?,
            false => Body::default(),
        };
        Ok(Call {
            kernel,
            arguments,
            at: self.location(call.span),
        })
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

fn sets_a_field_or_fails(body: &Body) -> bool {
    body.insts.iter().any(|inst| match inst.op {
        Op::Store { place, .. } => matches!(place, Place::Field(..)),
        Op::Fail { .. } => true,
        _ => false,
    })
}
