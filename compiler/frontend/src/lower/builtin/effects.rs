//! Writes and reductions. They are carried like variables, and emitted once at the kernel's end.

use std::rc::Rc;

use alfven_ir::{
    ArrayId, ArrayKind, Binary, Compare, FieldId, Finish, Op, Place, Reduction, Side, Type, Value,
};

use crate::diagnostic::Diagnostic;
use crate::lower::context::Purpose;
use crate::lower::control::Deferred;
use crate::lower::types::Axes;
use crate::lower::{Lowerer, Outcome, Prim, Val};

/// What becomes of a sum.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ending {
    Total,
    AddedToOld,
    Mean,
    Norm,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Write(FieldId),
    WriteProfile(ArrayId),
    /// Into an element of an output, or into a profile. `kind` indexes [`KINDS`].
    Reduce {
        target: ArrayId,
        element: usize,
        kind: usize,
        ending: Ending,
    },
}

const KINDS: [Reduction; 3] = [Reduction::Sum, Reduction::Min, Reduction::Max];

/// An output's element or a profile, and whether it is the one meant.
type Target = ((ArrayId, usize), Value);

impl Lowerer<'_> {
    fn check_in_kernel(&mut self, name: &str) -> Outcome<()> {
        if self.cx.purpose != Purpose::Condition {
            return Ok(());
        }
        let error = self.error(format!("a boundary condition cannot use `{name}`"));
        Err(self.report(error.help("set a ghost by its indices, as in `F[i][j][k] = 0.0`")))
    }

    /// Asks for an effect where `wanted` holds. `merge` combines the value with an earlier one.
    fn defer(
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

    pub(super) fn reduce(
        &mut self,
        name: &str,
        kind: Reduction,
        ending: Ending,
        val: Val,
        target: &Val,
    ) -> Outcome<()> {
        self.check_in_kernel(name)?;
        let mut val = self.decay(val)?;
        let target = match *target {
            Val::Memory(array) => self.read_whole(array)?,
            _ => target.clone(),
        };
        if let Val::Aggregate(..) = target {
            let mut each = |this: &mut Self, val, target: Val| {
                this.reduce(name, kind, ending, val, &target)
                    .map(|()| Val::Void)
            };
            return self.zip(name, &val, &target, &mut each).map(drop);
        }
        let (prim, targets) = self.targets(name, &target)?;
        if ending == Ending::Norm {
            val = self.dot(&val, &val)?;
        }
        let number = self.scalar(val)?;
        let needs_float = number.0.is_float() || matches!(ending, Ending::Mean | Ending::Norm);
        if prim == Prim::Bool || needs_float && !prim.is_float() {
            return self.fail(format!(
                "`{name}` of a `{}` cannot set an output of type `{}`",
                self.describe(&Val::Scalar(number.0, number.1)),
                self.describe(&target)
            ));
        }
        let value = self.cast(number, prim);
        for ((target, element), is_this) in targets {
            let position = KINDS.iter().position(|&known| known == kind).unwrap_or(0);
            let effect = Effect::Reduce {
                target,
                element,
                kind: position,
                ending,
            };
            self.drop_other_kinds(effect, is_this);
            self.defer(effect, is_this, value, |this, old| {
                let both = this.combined(kind, old.value, value);
                this.cx.b.select(old.guard, both, value)
            });
        }
        Ok(())
    }

    /// Of two kinds of reduction into one output, the later counts.
    fn drop_other_kinds(&mut self, new: Effect, wanted: Value) {
        let (
            Effect::Reduce {
                target, element, ..
            },
            Some(true),
        ) = (new, self.decided(wanted))
        else {
            return;
        };
        let [first, last] = [0, KINDS.len()].map(|kind| Effect::Reduce {
            target,
            element,
            kind,
            ending: Ending::Total,
        });
        let never = self.cx.b.constant(false);
        let mut has_dropped = false;
        for (_, old) in Rc::make_mut(&mut self.cx.state.pending)
            .range_mut(first..last)
            .filter(|(effect, _)| **effect != new)
        {
            has_dropped |= self.cx.b.as_constant(old.guard) == Some(true.into());
            old.guard = never;
        }
        if has_dropped {
            self.warn_user(format!(
                "this replaces the result of an earlier reduction into `{}`",
                self.model[target].name
            ));
        }
    }

    /// Two contributions of one vertex. As in the reduction itself, a NaN wins.
    fn combined(&mut self, kind: Reduction, x: Value, y: Value) -> Value {
        let b = &mut self.cx.b;
        let extreme = match kind {
            Reduction::Sum => return b.add(x, y),
            Reduction::Min => b.binary(Binary::Min, x, y),
            Reduction::Max => b.binary(Binary::Max, x, y),
        };
        [x, y].into_iter().fold(extreme, |result, operand| {
            let is_nan = b.compare(Compare::Ne, operand, operand);
            b.select(is_nan, operand, result)
        })
    }

    fn targets(&mut self, name: &str, target: &Val) -> Outcome<(Prim, Vec<Target>)> {
        let mut targets = Vec::new();
        let always = self.cx.b.constant(true);
        match *target {
            Val::Scalar(Prim::Profile(axes), handle) => {
                let profiles = self.profiles_of(handle, axes)?.into_iter();
                Ok((
                    self.real,
                    profiles
                        .map(|(array, is_this)| ((array, 0), is_this))
                        .collect(),
                ))
            }
            Val::Scalar(prim, value) if self.outputs_read_by(value, always, &mut targets)? => {
                Ok((prim, targets))
            }
            _ => {
                let error = self.error(format!(
                    "the second argument of `{name}` must be an output or a profile"
                ));
                Err(self.report(error.help("declare one as in `global output real total`")))
            }
        }
    }

    /// Naming an output reads it, so the output that an argument means is found from that read.
    fn outputs_read_by(
        &mut self,
        value: Value,
        condition: Value,
        targets: &mut Vec<Target>,
    ) -> Outcome<bool> {
        match self.cx.b.body()[value].op {
            Op::Load(Place::Array(array, _, index))
                if matches!(self.model[array].kind, ArrayKind::Output { .. }) =>
            {
                let memory = self.storage.memory(array);
                let count = match (memory.fixed_sizes(), self.constant(index)) {
                    (Some(sizes), _) => sizes.iter().product::<usize>() * memory.element.leaves(),
                    (None, Some(_)) => i32::MAX as usize,
                    (None, None) => return self.abandon("a reduction by a computed index into outputs whose number is not a constant"),
                };
                for (element, is_this) in self.candidates(index, count, "output")? {
                    targets.push(((array, element), self.cx.b.and(condition, is_this)));
                }
                Ok(true)
            }
            Op::Select(choice, a, b) => self.nested(|this| {
                let opposite = this.cx.b.not(choice);
                let [first, second] = [choice, opposite].map(|arm| this.cx.b.and(condition, arm));
                Ok(this.outputs_read_by(a, first, targets)?
                    && (this.constant(b).is_some() || this.outputs_read_by(b, second, targets)?))
            }),
            _ => Ok(false),
        }
    }

    pub(super) fn is_global_output(&mut self, output: &Val) -> Outcome {
        let (_, targets) = self.targets("ac_is_global", output)?;
        let is_global = targets
            .iter()
            .all(|&((array, _), _)| self.model[array].kind != ArrayKind::Output { global: false });
        Ok(self.number(Prim::Bool, is_global))
    }

    fn axes_of(&self, array: ArrayId) -> Option<Axes> {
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
                    kind: KINDS[kind],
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

    fn finish(&mut self, ending: Ending, target: ArrayId, ty: Type) -> Outcome<Finish<Value>> {
        let kept: Vec<u8> = self
            .axes_of(target)
            .into_iter()
            .flat_map(Axes::iter)
            .collect();
        let mut product = |name| {
            let factors = self.built_in(name)?;
            let b = &mut self.cx.b;
            let one = b.number(Type::F64, 1);
            let product = (0..3)
                .filter(|axis| !kept.contains(axis))
                .fold(one, |product, axis| {
                    let factor = b.convert(factors[usize::from(axis)], Type::F64);
                    b.mul(product, factor)
                });
            Ok(b.convert(product, ty))
        };
        Ok(match ending {
            Ending::Total => Finish::Total,
            Ending::AddedToOld => Finish::AddedToOld,
            Ending::Mean => Finish::Over(product("AC_ngrid")?),
            Ending::Norm => Finish::RootOfTimes(product("AC_ds")?),
        })
    }
}
