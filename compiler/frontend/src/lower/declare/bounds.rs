//! Lowers `BoundConds`.

use alfven_ir::{Body, Bounds, Faces, Op, Place};
use rustc_hash::FxHashMap;

use crate::ast::{self, Ident, Item};
use crate::diagnostic::Diagnostic;
use crate::lower::context::Purpose;
use crate::lower::{Lowerer, Outcome};

impl<'a> Lowerer<'a> {
    /// The items that `pick` takes, without those that another of the same name hides.
    pub(super) fn standing<T>(
        &mut self,
        pick: impl Fn(&'a Item) -> Option<(&'a Ident, &'a T)>,
    ) -> Vec<&'a T> {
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
            let is_outline = self.fit.is_outline;
            for call in definition.calls.iter().filter(|_| !is_outline) {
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
        let kernel = self.kernel(Purpose::Condition, &call.callee, |this| {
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
        bounds.conditions.push((faces, self.add_kernel(kernel)));
        Ok(())
    }
}

fn sets_a_field_or_fails(body: &Body) -> bool {
    body.insts.iter().any(|inst| match inst.op {
        Op::Store { place, .. } => matches!(place, Place::Field(..)),
        Op::Fail { .. } => true,
        _ => false,
    })
}
