//! Reductions into outputs and profiles.

use std::rc::Rc;

use alfven_ir::{ArrayId, ArrayKind, Binary, Compare, Finish, Op, Place, Reduction, Type, Value};

use super::Effect;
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

/// An element of an output, or a profile, that an argument may mean.
struct Target {
    array: ArrayId,
    element: usize,
    /// Whether it is the one meant.
    is_this: Value,
}

impl Lowerer<'_> {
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
        for Target {
            array,
            element,
            is_this,
        } in targets
        {
            let effect = Effect::Reduce {
                target: array,
                element,
                kind,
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
        let Effect::Reduce {
            target, element, ..
        } = new
        else {
            return;
        };
        if self.decided(wanted) != Some(true) {
            return;
        }
        let into_it = |kind, ending| Effect::Reduce {
            target,
            element,
            kind,
            ending,
        };
        let every_kind =
            into_it(Reduction::Sum, Ending::Total)..=into_it(Reduction::Max, Ending::Norm);
        let never = self.cx.b.constant(false);
        let mut has_dropped = false;
        for (_, old) in Rc::make_mut(&mut self.cx.state.pending)
            .range_mut(every_kind)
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
                for (array, is_this) in self.profiles_of(handle, axes)? {
                    targets.push(Target {
                        array,
                        element: 0,
                        is_this,
                    });
                }
                Ok((self.real, targets))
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
                const UNCOUNTED: &str =
                    "a reduction by a computed index into outputs whose number is not a constant";
                let memory = self.storage.memory(array);
                let count = match (memory.fixed_sizes(), self.constant(index)) {
                    (Some(sizes), _) => sizes.iter().product::<usize>() * memory.element.leaves(),
                    (None, Some(_)) => i32::MAX as usize,
                    (None, None) => return self.abandon(UNCOUNTED),
                };
                for (element, is_this) in self.candidates(index, count, "output")? {
                    let is_this = self.cx.b.and(condition, is_this);
                    targets.push(Target {
                        array,
                        element,
                        is_this,
                    });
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
            .all(|target| self.model[target.array].kind != ArrayKind::Output { global: false });
        Ok(self.number(Prim::Bool, is_global))
    }

    pub(super) fn finish(
        &mut self,
        ending: Ending,
        target: ArrayId,
        ty: Type,
    ) -> Outcome<Finish<Value>> {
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
