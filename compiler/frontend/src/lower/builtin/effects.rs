//! Writes, and the deferring of writes and reductions. Both are carried through the kernel like variables, and are
//! emitted once, at its end.

use std::rc::Rc;

use alfven_ir::{ArrayId, FieldId, Op, Place, Side, Value};

use super::reductions;
use crate::diagnostic::Diagnostic;
use crate::lower::emit::{Deferred, DeferredEffect};
use crate::lower::fields::{self, profiles, qualifiers};
use crate::lower::value::convert;
use crate::lower::{Checked, Lowering, Prim, Val, refuse};

/// Asks for an effect where `wanted` holds. `merge` combines the value with an earlier one.
pub fn defer<'a>(
    cx: &mut Lowering<'a>,
    effect: DeferredEffect,
    wanted: Value,
    value: Value,
    merge: impl FnOnce(&mut Lowering<'a>, Deferred) -> Value,
) {
    let deferred = match cx.code.state.pending.get(&effect).copied() {
        Some(old) if cx.code.decided(old.guard) != Some(false) => {
            let merged = merge(cx, old);
            Deferred {
                value: cx.code.b.select(wanted, merged, old.value),
                guard: cx.code.b.or(old.guard, wanted),
            }
        }
        _ => Deferred {
            value,
            guard: wanted,
        },
    };
    Rc::make_mut(&mut cx.code.state.pending).insert(effect, deferred);
}

pub fn write(cx: &mut Lowering, target: &Val, value: Val) -> Checked<()> {
    refuse::check_in_kernel(cx, "write")?;
    let value = convert::to_prim(cx, value, cx.real)?;
    match *target {
        Val::Scalar(Prim::Field, handle) => {
            for (field, is_this) in fields::fields_of(cx, handle)? {
                defer(cx, DeferredEffect::Write(field), is_this, value, |_, _| {
                    value
                });
                if let Some(site) = cx.report.user_site() {
                    cx.code.write_sites.entry(field).or_insert(site);
                }
            }
        }
        Val::Scalar(Prim::Profile(axes), handle) => {
            for (profile, is_this) in profiles::profiles_of(cx, handle, axes)? {
                defer(
                    cx,
                    DeferredEffect::WriteProfile(profile),
                    is_this,
                    value,
                    |_, _| value,
                );
            }
        }
        _ => return cx.report.mismatch("a field or a profile", target),
    }
    Ok(())
}

/// Emits the deferred writes and reductions, at the end of a kernel.
pub fn emit_pending(cx: &mut Lowering) -> Checked<()> {
    for (&effect, &Deferred { value, guard }) in cx.code.state.pending.clone().iter() {
        let op = match effect {
            DeferredEffect::Write(field) => {
                note_write(cx, field, guard);
                Op::Write {
                    field,
                    value: qualifiers::as_stored(cx, field, value)?,
                    guard,
                }
            }
            DeferredEffect::WriteProfile(profile) => Op::Store {
                place: Place::Array(profile, Side::Out, entry_of(cx, profile, 0)?),
                value,
                guard,
            },
            DeferredEffect::Reduce {
                target,
                element,
                kind,
                ending,
            } => Op::Reduce {
                kind,
                target,
                index: entry_of(cx, target, element)?,
                value,
                guard,
                finish: reductions::finish_of(cx, ending, target, cx.code.b.ty(value))?,
            },
        };
        cx.code.b.effect(op);
    }
    Ok(())
}

fn entry_of(cx: &mut Lowering, target: ArrayId, element: usize) -> Checked<Value> {
    match cx.declared.axes_of(target) {
        Some(axes) => profiles::entry_near(cx, axes, [0; 3]),
        None => Ok(cx.code.int(element)),
    }
}

fn note_write(cx: &mut Lowering, field: FieldId, guard: Value) {
    let Some(&site) = cx.code.write_sites.get(&field) else {
        return;
    };
    cx.move_to(site);
    if !cx.declared.model()[field].auxiliary && cx.code.varies(guard) {
        let name = &cx.declared.model()[field].name;
        let warning = Diagnostic::warning(site, format!("only some vertices write `{name}`"))
            .note("the buffers are swapped all the same, so the others get back an older value")
            .help(format!(
                "to keep their present value, start the kernel with `write({name}, {name})`"
            ));
        cx.report.warn(warning);
    }
}
