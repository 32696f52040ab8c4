//! Applies stencils.

use std::mem;
use std::rc::Rc;

use alfven_ir::{Binary, Function, Offset, Side, Value};
use rustc_hash::FxHashMap;

use super::profiles;
use crate::ast::{Stencil, StencilKind, Tap};
use crate::diagnostic::Diagnostic;
use crate::lower::emit::{BodyPurpose, Memo, MemoKey};
use crate::lower::symbols::{Callable, Level};
use crate::lower::value::convert;
use crate::lower::walk::top_level;
use crate::lower::{Checked, Lowering, Prim, Val, fields, refuse};
use crate::source::Span;

/// The evaluated taps of a stencil.
#[derive(Default)]
pub struct StencilTaps {
    weights: Vec<(Offset, Value)>,
    /// The tap that reaches furthest beyond the ghosts, and how far from the vertex.
    too_wide: Option<(u32, Span)>,
}

pub fn apply_stencil<'a>(
    cx: &mut Lowering<'a>,
    definition: &Callable,
    stencil: &'a Stencil,
    target: &Val,
) -> Checked {
    let taps = taps_of(cx, definition.order, stencil)?;
    if let Some((reach, span)) = taps.too_wide {
        refuse_width(cx, definition, reach, span)?;
    }
    refuse_placeholders(cx, definition, &taps.weights);
    if let Val::Scalar(Prim::Profile(_), _) = target {
        let read = |cx: &mut Lowering<'a>, offset| {
            Ok(profiles::profile_near(cx, target, Side::In, offset)?.leaves()[0])
        };
        return Ok(Val::Scalar(
            cx.real,
            combine(cx, stencil.kind, &taps, read)?,
        ));
    }
    fields::read_field(cx, target, |cx, field| {
        let key = MemoKey::Applied(definition.order, field);
        if let Some(&Memo::Val(Val::Scalar(_, value))) = cx.code.recall(key) {
            return Ok(value);
        }
        let value = combine(cx, stencil.kind, &taps, |cx, offset| {
            Ok(fields::read_at_offset(cx, field, offset))
        })?;
        // A condition may change the field before it applies the stencil again.
        if cx.code.purpose != BodyPurpose::Condition {
            cx.code
                .remember(key, Memo::Val(Val::Scalar(cx.real, value)));
        }
        Ok(value)
    })
}

/// The library may choose a stencil by a parameter, so there the fault waits for the launch.
fn refuse_width(cx: &mut Lowering, stencil: &Callable, reach: u32, tap: Span) -> Checked<()> {
    let name = stencil.name().trim_start_matches("ac_taps_");
    let width = cx.declared.model().ghost_width;
    let message = format!(
        "the stencil `{name}` reaches {reach} vertices away, but the ghost width is {width}"
    );
    if stencil.level != Level::User && cx.code.is_reached_by_choice() {
        let advice = "`hostdefine STENCIL_ORDER` must come before the library's `#include`";
        refuse::refuse_if(cx, cx.code.guard, format!("{message}; {advice}"));
        return Ok(());
    }
    let mut error = cx
        .report
        .error_at(tap, message)
        .related(cx.report.at, "used here");
    if let Some(span) = cx.parsed.stencil_order_span {
        error = error.related(span, "the ghost width is half of this");
    }
    Err(cx.report.raise(error.help(format!(
        "write `hostdefine STENCIL_ORDER ({})`",
        2 * u64::from(reach)
    ))))
}

fn combine<'a>(
    cx: &mut Lowering<'a>,
    kind: StencilKind,
    taps: &StencilTaps,
    mut read: impl FnMut(&mut Lowering<'a>, Offset) -> Checked<Value>,
) -> Checked<Value> {
    cx.report.spend(taps.weights.len())?;
    let mut values = FxHashMap::default();
    for &(offset, _) in &taps.weights {
        values.insert(offset, read(cx, offset)?);
    }
    let (b, real) = (&mut cx.code.b, cx.real.ir());
    Ok(match kind {
        StencilKind::Sum => b.stencil_sum(&taps.weights, real, |_, offset| values[&offset]),
        StencilKind::ExpSum => b.stencil_sum(&taps.weights, real, |b, offset| {
            b.call(Function::Exp, &[values[&offset]])
        }),
        StencilKind::Max => {
            let products: Vec<Value> = taps
                .weights
                .iter()
                .map(|&(offset, weight)| b.mul(weight, values[&offset]))
                .collect();
            let largest = products
                .into_iter()
                .reduce(|x, y| b.binary(Binary::Max, x, y));
            largest.unwrap_or_else(|| b.number(real, 0))
        }
    })
}

fn taps_of<'a>(
    cx: &mut Lowering<'a>,
    order: usize,
    stencil: &'a Stencil,
) -> Checked<Rc<StencilTaps>> {
    if let Some(Memo::Taps(taps)) = cx.code.recall(MemoKey::Taps(order)) {
        return Ok(taps.clone());
    }
    let taps = Rc::new(cx.defining(&stencil.name, |cx| {
        cx.at_top_level(|cx| evaluate_taps(cx, stencil))
    })?);
    cx.code
        .remember(MemoKey::Taps(order), Memo::Taps(taps.clone()));
    Ok(taps)
}

fn evaluate_taps<'a>(cx: &mut Lowering<'a>, stencil: &'a Stencil) -> Checked<StencilTaps> {
    let mut given = FxHashMap::default();
    for tap in &stencil.taps {
        let (offset, weight) = evaluate_tap(cx, tap)?;
        if let Some((_, earlier)) = given.insert(offset, (weight, tap.span)) {
            let warning = Diagnostic::warning(
                tap.span,
                format!(
                    "`{}` has this offset twice, and only the later counts",
                    stencil.name.name
                ),
            );
            cx.report.warn(warning.related(earlier, "also given here"));
        }
    }
    let mut given: Vec<_> = given.into_iter().collect();
    given.sort_by_key(|&([x, y, z], _)| (z, y, x));
    let mut taps = StencilTaps::default();
    for (offset, (weight, span)) in given {
        let reach = offset.map(i32::unsigned_abs).into_iter().max().unwrap_or(0);
        if stencil.kind != StencilKind::Max && cx.code.decided(weight) == Some(false) {
            continue;
        } else if reach > cx.declared.model().ghost_width.min(i8::MAX as u32) {
            taps.too_wide = taps.too_wide.max(Some((reach, span)));
        } else {
            taps.weights.push((offset.map(|step| step as i8), weight));
        }
    }
    Ok(taps)
}

fn evaluate_tap<'a>(cx: &mut Lowering<'a>, tap: &'a Tap) -> Checked<([i32; 3], Value)> {
    let [x, y, z] = tap
        .offset
        .each_ref()
        .map(|step| top_level::constant_int(cx, step, "an offset of a stencil"));
    let had_vertex = mem::replace(&mut cx.code.has_vertex, false);
    let weight = top_level::value(cx, &tap.coefficient);
    cx.code.has_vertex = had_vertex;
    let weight = weight?;
    cx.report.at = tap.coefficient.span;
    let weight = convert::to_prim(cx, weight, cx.real)?;
    if cx.code.varies(weight) {
        return cx
            .report
            .fail("a coefficient of a stencil cannot vary from vertex to vertex");
    }
    Ok(([x?, y?, z?], weight))
}

/// The stencils of Astaroth's multigrid hold one placeholder in every tap, until its host loads
/// the true coefficients. A copy that has been given coefficients of its own is sound.
fn refuse_placeholders(cx: &mut Lowering, stencil: &Callable, taps: &[(Offset, Value)]) {
    let name = stencil.name();
    if name.starts_with("gmg_laplace_") && taps.iter().all(|tap| tap.1 == taps[0].1) {
        refuse::unsupported(
            cx,
            &format!("multigrid, whose stencil `{name}` holds only placeholders,"),
        );
    }
}
