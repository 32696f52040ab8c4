//! Writes, and how they and reductions wait: both are carried like variables, and emitted once at
//! the kernel's end.

use std::rc::Rc;

use alfven_ir::{ArrayId, ArrayKind, FieldId, Op, Place, Reduction, Side, Value};

use super::reductions::Ending;
use crate::diagnostic::Diagnostic;
use crate::lower::context::Purpose;
use crate::lower::control::Deferred;
use crate::lower::types::Axes;
use crate::lower::{Lowerer, Outcome, Prim, Val};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Write(FieldId),
    WriteProfile(ArrayId),
    /// Into an element of an output, or into a profile.
    Reduce {
        target: ArrayId,
        element: usize,
        kind: Reduction,
        ending: Ending,
    },
}

impl Lowerer<'_> {
    pub(super) fn check_in_kernel(&mut self, name: &str) -> Outcome<()> {
        if self.is_in_steps() {
            let error = self.error(format!("a `ComputeSteps` cannot use `{name}`"));
            return Err(self.report(error.help("do that in a kernel, and call the kernel")));
        }
        if self.cx.purpose != Purpose::Condition {
            return Ok(());
        }
        let error = self.error(format!("a boundary condition cannot use `{name}`"));
        Err(self.report(error.help("set a ghost by its indices, as in `F[i][j][k] = 0.0`")))
    }

    /// Asks for an effect where `wanted` holds. `merge` combines the value with an earlier one.
    pub(super) fn defer(
        &mut self,
        effect: Effect,
        wanted: Value,
        value: Value,
        merge: impl FnOnce(&mut Self, Deferred) -> Value,
    ) {
        let deferred = match self.cx.state.pending.get(&effect).copied() {
            Some(old) if self.decided(old.guard) != Some(false) => {
                let merged = merge(self, old);
                Deferred {
                    value: self.cx.b.select(wanted, merged, old.value),
                    guard: self.cx.b.or(old.guard, wanted),
                }
            }
            _ => Deferred {
                value,
                guard: wanted,
            },
        };
        Rc::make_mut(&mut self.cx.state.pending).insert(effect, deferred);
    }

    pub(super) fn write(&mut self, target: &Val, value: Val) -> Outcome<()> {
        self.check_in_kernel("write")?;
        let value = self.number_as(value, self.real)?;
        match *target {
            Val::Scalar(Prim::Field, handle) => {
                for (field, is_this) in self.fields_of(handle)? {
                    self.defer(Effect::Write(field), is_this, value, |_, _| value);
                    if let Some(site) = self.user_site() {
                        self.cx.write_sites.entry(field).or_insert(site);
                    }
                }
            }
            Val::Scalar(Prim::Profile(axes), handle) => {
                for (profile, is_this) in self.profiles_of(handle, axes)? {
                    self.defer(Effect::WriteProfile(profile), is_this, value, |_, _| value);
                }
            }
            _ => return self.mismatch("a field or a profile", target),
        }
        Ok(())
    }

    pub(super) fn axes_of(&self, array: ArrayId) -> Option<Axes> {
        match &self.model[array].kind {
            ArrayKind::Profile(axes) => Some(Axes(axes[0], axes.get(1).copied())),
            _ => None,
        }
    }

    pub(in crate::lower) fn emit_pending(&mut self) -> Outcome<()> {
        for (&effect, &Deferred { value, guard }) in self.cx.state.pending.clone().iter() {
            let op = match effect {
                Effect::Write(field) => {
                    self.note_write(field, guard);
                    Op::Write {
                        field,
                        value: self.as_stored(field, value)?,
                        guard,
                    }
                }
                Effect::WriteProfile(profile) => Op::Store {
                    place: Place::Array(profile, Side::Out, self.entry_of(profile, 0)?),
                    value,
                    guard,
                },
                Effect::Reduce {
                    target,
                    element,
                    kind,
                    ending,
                } => Op::Reduce {
                    kind,
                    target,
                    index: self.entry_of(target, element)?,
                    value,
                    guard,
                    finish: self.finish(ending, target, self.cx.b.ty(value))?,
                },
            };
            self.cx.b.effect(op);
        }
        Ok(())
    }

    fn entry_of(&mut self, target: ArrayId, element: usize) -> Outcome<Value> {
        match self.axes_of(target) {
            Some(axes) => self.entry_near(axes, [0; 3]),
            None => Ok(self.int(element)),
        }
    }

    fn note_write(&mut self, field: FieldId, guard: Value) {
        let Some(&site) = self.cx.write_sites.get(&field) else {
            return;
        };
        self.move_to(site);
        if !self.model[field].auxiliary && self.varies(guard) {
            let name = &self.model[field].name;
            let warning = Diagnostic::warning(site, format!("only some vertices write `{name}`"))
                .note("the buffers are swapped all the same, so the others get back an older value")
                .help(format!(
                    "to keep their present value, start the kernel with `write({name}, {name})`"
                ));
            self.warn(warning);
        }
    }
}
