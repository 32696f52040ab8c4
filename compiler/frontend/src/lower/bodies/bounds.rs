//! Lowers `BoundConds`.

use alfven_ir::{Body, Bounds, Faces, Op, Place};

use super::kernels;
use crate::ast::{self, ModelItem};
use crate::diagnostic::Diagnostic;
use crate::lower::emit::BodyPurpose;
use crate::lower::walk::top_level;
use crate::lower::{Checked, Lowering};

pub fn lower_bounds(cx: &mut Lowering) {
    let all = super::standing(cx, |item| match item {
        ModelItem::BoundConds(bounds) => Some((&bounds.name, bounds)),
        _ => None,
    });
    for definition in all {
        let mut bounds = Bounds {
            name: definition.name.name.to_string(),
            origin: cx.declared.origin(definition.name.span, &None),
            ..Bounds::default()
        };
        let is_outline = cx.fit.is_outline();
        for call in definition.calls.iter().filter(|_| !is_outline) {
            let _ = lower_condition(cx, call, &mut bounds);
            cx.report.findings.settle_all();
        }
        cx.declared.add_bounds(bounds);
    }
}

fn faces_of<'a>(cx: &mut Lowering<'a>, call: &'a ast::Call) -> Checked<Faces> {
    const ADVICE: &str = "a boundary condition takes its faces first, such as `BOUNDARY_X`";
    let Some(first) = call.args.first() else {
        return cx.report.fail(ADVICE);
    };
    if top_level::value(cx, first)?
        .ty()
        .is_some_and(|ty| ty.is_handles())
    {
        return cx.report.fail(ADVICE);
    }
    match top_level::constant_int(cx, first, "the set of faces")? {
        faces @ 0..64 => Ok(Faces(faces as u8)),
        other => cx
            .report
            .fail_at(first.span, format!("{other} is not a set of faces")),
    }
}

fn lower_condition<'a>(
    cx: &mut Lowering<'a>,
    call: &'a ast::Call,
    bounds: &mut Bounds,
) -> Checked<()> {
    let faces = cx.in_discarded_body(call.span, |cx| faces_of(cx, call))?;
    cx.report.at = call.span;
    if &*call.callee.name == "periodic" {
        bounds.periodic.0 |= faces.0;
        return match call.args.len() {
            1 => Ok(()),
            _ => cx
                .report
                .fail("`periodic` takes only the faces, and wraps every field"),
        };
    }
    let kernel = kernels::kernel_from(cx, BodyPurpose::Condition, &call.callee, |cx| {
        cx.move_to(call.span);
        let arguments = top_level::values_of(cx, &call.args)?;
        // A function that has no parameter for the faces does not receive them.
        let skipped = !cx.symbols.takes(&call.callee.name, arguments.len())
            && cx.symbols.takes(&call.callee.name, arguments.len() - 1);
        top_level::call_by_name(cx, &call.callee, &arguments[usize::from(skipped)..]).map(drop)
    });
    if cx.declared.model().ghost_width > 0 && !sets_a_field_or_fails(&kernel.body) {
        let warning = Diagnostic::warning(call.span, "this boundary condition sets no field");
        cx.report.warn(
            warning
                .note("a condition governs the fields that it assigns, as in `F[i][j][k] = 0.0`"),
        );
    }
    bounds
        .conditions
        .push((faces, cx.declared.add_kernel(kernel)));
    Ok(())
}

fn sets_a_field_or_fails(body: &Body) -> bool {
    body.insts.iter().any(|inst| match inst.op {
        Op::Store { place, .. } => matches!(place, Place::Field(..)),
        Op::Fail { .. } => true,
        _ => false,
    })
}
