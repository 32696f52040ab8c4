//! Kernels that assign a field by index, and so change the buffer that `value` and stencils read.

use alfven_ir::{Body, FieldId, Op, Place, Side, passes};
use rustc_hash::FxHashSet;

use crate::diagnostic::Diagnostic;
use crate::lower::Lowering;

/// Reads such a field's `value` first of all, so that it is that from before the kernel. The
/// neighbours belong to other vertices, which may have run already, so a stencil gets a warning.
pub fn read_before_assigning(cx: &mut Lowering, body: Body) -> Body {
    let assigned = assigned_fields(&body);
    let mut first = Vec::new();
    for inst in &body.insts {
        match inst.op {
            Op::Tap { field, .. } if !assigned.contains(&field) => {}
            Op::Tap {
                offset: [0, 0, 0], ..
            } => first.push((inst.op.clone(), inst.ty)),
            Op::Tap { field, .. } => warn_of_race(cx, field),
            _ => {}
        }
    }
    if first.is_empty() {
        return body;
    }
    // The builder gives each later tap the value of its earlier twin.
    passes::rewrite(&body, |b, _, _| {
        for (tap, ty) in first.drain(..) {
            b.push(tap, ty);
        }
        None
    })
}

fn warn_of_race(cx: &mut Lowering, field: FieldId) {
    let name = &cx.declared.model()[field].name;
    let message = format!("this kernel assigns `{name}` by index and applies a stencil to it");
    let warning = Diagnostic::warning(cx.report.at, message)
        .note("vertices run in no set order, so a neighbour may be old or new")
        .help(format!(
            "`write({name}, ...)` leaves the old values in place"
        ));
    cx.report.warn(warning);
}

fn assigned_fields(body: &Body) -> FxHashSet<FieldId> {
    let assigned = body.insts.iter().filter_map(|inst| match inst.op {
        Op::Store {
            place: Place::Field(field, Side::In, _),
            ..
        } => Some(field),
        _ => None,
    });
    assigned.collect()
}
