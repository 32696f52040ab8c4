//! Reductions into outputs and profiles.

use std::rc::Rc;

use alfven_ir::{
    ArrayId, ArrayKind, Binary, Builder, Compare, Finish, Op, Place, Reduction, Type, Value,
};

use super::effects;
use crate::lower::emit::{DeferredEffect, Ending};
use crate::lower::fields::{self, profiles};
use crate::lower::value::{Axes, convert, memory, numbers, operators};
use crate::lower::walk::top_level;
use crate::lower::{Checked, Lowering, Prim, Val, refuse};

/// An element of an output, or a profile, that an argument may mean.
struct ReductionTarget {
    array: ArrayId,
    element: usize,
    /// Whether it is the one meant.
    is_this: Value,
}

pub fn reduce<'a>(
    cx: &mut Lowering<'a>,
    name: &str,
    kind: Reduction,
    ending: Ending,
    val: Val,
    target: &Val,
) -> Checked<()> {
    refuse::check_in_kernel(cx, name)?;
    let mut val = convert::decay(cx, val)?;
    let target = match *target {
        Val::Memory(array, _) => memory::read_whole(cx, array)?,
        _ => target.clone(),
    };
    if let Val::Aggregate(..) = target {
        let mut each = |cx: &mut Lowering<'a>, val, target: Val| {
            reduce(cx, name, kind, ending, val, &target).map(|()| Val::Void)
        };
        return operators::zip(cx, name, &val, &target, &mut each).map(drop);
    }
    let (prim, targets) = targets_of(cx, name, &target)?;
    if ending == Ending::Norm {
        val = operators::dot(cx, &val, &val)?;
    }
    let number = convert::as_number(cx, val)?;
    let needs_float = number.0.is_float() || matches!(ending, Ending::Mean | Ending::Norm);
    if prim == Prim::Bool || needs_float && !prim.is_float() {
        return cx.report.fail(format!(
            "`{name}` of a `{}` cannot set an output of type `{}`",
            cx.report.describe(&Val::Scalar(number.0, number.1)),
            cx.report.describe(&target)
        ));
    }
    let value = numbers::cast(&mut cx.code.b, number, prim);
    for ReductionTarget {
        array,
        element,
        is_this,
    } in targets
    {
        let effect = DeferredEffect::Reduce {
            target: array,
            element,
            kind,
            ending,
        };
        drop_other_kinds(cx, effect, is_this);
        effects::defer(cx, effect, is_this, value, |cx, old| {
            let both = combined(&mut cx.code.b, kind, old.value, value);
            cx.code.b.select(old.guard, both, value)
        });
    }
    Ok(())
}

/// Of two kinds of reduction into one output, the later counts.
fn drop_other_kinds(cx: &mut Lowering, new: DeferredEffect, wanted: Value) {
    let DeferredEffect::Reduce {
        target, element, ..
    } = new
    else {
        return;
    };
    if cx.code.decided(wanted) != Some(true) {
        return;
    }
    let into_it = |kind, ending| DeferredEffect::Reduce {
        target,
        element,
        kind,
        ending,
    };
    let every_kind = into_it(Reduction::Sum, Ending::Total)..=into_it(Reduction::Max, Ending::Norm);
    let never = cx.code.b.constant(false);
    let mut has_dropped = false;
    for (_, old) in Rc::make_mut(&mut cx.code.state.pending)
        .range_mut(every_kind)
        .filter(|(effect, _)| **effect != new)
    {
        has_dropped |= cx.code.b.as_constant(old.guard) == Some(true.into());
        old.guard = never;
    }
    if has_dropped {
        cx.report.warn_user(format!(
            "this replaces the result of an earlier reduction into `{}`",
            cx.declared.model()[target].name
        ));
    }
}

/// Two contributions of one vertex. As in the reduction itself, a NaN wins.
fn combined(b: &mut Builder, kind: Reduction, x: Value, y: Value) -> Value {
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

fn targets_of(
    cx: &mut Lowering,
    name: &str,
    target: &Val,
) -> Checked<(Prim, Vec<ReductionTarget>)> {
    let mut targets = Vec::new();
    let always = cx.code.b.constant(true);
    match *target {
        Val::Scalar(Prim::Profile(axes), handle) => {
            for (array, is_this) in profiles::profiles_of(cx, handle, axes)? {
                targets.push(ReductionTarget {
                    array,
                    element: 0,
                    is_this,
                });
            }
            Ok((cx.real, targets))
        }
        Val::Scalar(prim, value) if outputs_read_by(cx, value, always, &mut targets)? => {
            Ok((prim, targets))
        }
        _ => {
            let error = cx.report.error(format!(
                "the second argument of `{name}` must be an output or a profile"
            ));
            Err(cx
                .report
                .raise(error.help("declare one as in `global output real total`")))
        }
    }
}

/// Naming an output reads it, so the output that an argument means is found from that read.
fn outputs_read_by(
    cx: &mut Lowering,
    value: Value,
    condition: Value,
    targets: &mut Vec<ReductionTarget>,
) -> Checked<bool> {
    match cx.code.b.body()[value].op {
        Op::Load(Place::Array(array, _, index))
            if matches!(cx.declared.model()[array].kind, ArrayKind::Output { .. }) =>
        {
            const UNCOUNTED: &str =
                "a reduction by a computed index into outputs whose number is not a constant";
            let memory = cx.declared.memory(array);
            let count = match (memory.fixed_sizes(), cx.code.constant(index)) {
                (Some(sizes), _) => sizes.iter().product::<usize>() * memory.element.leaves(),
                (None, Some(_)) => i32::MAX as usize,
                (None, None) => return refuse::abandon(cx, UNCOUNTED),
            };
            for (element, is_this) in fields::candidates_of(cx, index, count, "output")? {
                let is_this = cx.code.b.and(condition, is_this);
                targets.push(ReductionTarget {
                    array,
                    element,
                    is_this,
                });
            }
            Ok(true)
        }
        Op::Select(choice, a, b) => cx.nested(|cx| {
            let opposite = cx.code.b.not(choice);
            let [first, second] = [choice, opposite].map(|arm| cx.code.b.and(condition, arm));
            Ok(outputs_read_by(cx, a, first, targets)?
                && (cx.code.constant(b).is_some() || outputs_read_by(cx, b, second, targets)?))
        }),
        _ => Ok(false),
    }
}

pub fn is_global_output(cx: &mut Lowering, output: &Val) -> Checked {
    let (_, targets) = targets_of(cx, "ac_is_global", output)?;
    let is_global = targets.iter().all(|target| {
        cx.declared.model()[target.array].kind != ArrayKind::Output { global: false }
    });
    Ok(cx.code.number(Prim::Bool, is_global))
}

/// The IR's form of an ending, with the count of vertices or the volume of a cell where it needs one.
pub fn finish_of(
    cx: &mut Lowering,
    ending: Ending,
    target: ArrayId,
    ty: Type,
) -> Checked<Finish<Value>> {
    let kept: Vec<u8> = cx
        .declared
        .axes_of(target)
        .into_iter()
        .flat_map(Axes::iter)
        .collect();
    let mut product = |name| {
        let factors = top_level::built_in(cx, name)?;
        let b = &mut cx.code.b;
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
