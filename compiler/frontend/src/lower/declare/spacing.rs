//! Older models declare the grid's spacing themselves, as `AC_dsx`, `AC_dsy` and `AC_dsz`. The
//! built-in `AC_ds` follows them, and with it the library, `AC_dsmin` and the snapshots.

use alfven_ir::{Item, ParameterId, Source, Type, Value, passes};
use rustc_hash::FxHashSet;

use super::{Binding, Declarations, structs};
use crate::lower::emit::BodyPurpose;
use crate::lower::value::convert;
use crate::lower::walk::top_level;
use crate::lower::{Checked, Lowering, Ty, Val};

/// Its default is lowered after all others, so that what depends on it can be told.
pub(super) const SPACING: &str = "AC_ds";

/// The prelude's `__older_spacing`: for each axis the model's own spacing, or else 1.
pub fn older_spacing(cx: &mut Lowering) -> Checked {
    let spacings = ["AC_dsx", "AC_dsy", "AC_dsz"].map(|name| {
        let one = cx.code.b.number(cx.real.ir(), 1);
        let own = own_spacing(cx, name);
        own.map_or(one, |(is_set, own)| cx.code.b.select(is_set, own, one))
    });
    Ok(structs::core_type(cx, "real3").build_numbered(|axis, _| spacings[axis]))
}

/// Whether the global `name` has a value that does not come from `AC_ds`, and that value.
fn own_spacing(cx: &mut Lowering, name: &str) -> Option<(Value, Value)> {
    let binding = top_level::global_binding(cx, name)?;
    let mark = cx.mark();
    let (result, code) = cx.in_new_body(BodyPurpose::Host, cx.report.at, |cx| {
        top_level::global(cx, name)
    });
    cx.rewind(&mark);
    let value = match result.ok()? {
        Val::Scalar(prim, value) if prim.is_float() => value,
        _ => return None,
    };
    let body = passes::prune(&code.b.finish(vec![value]));
    let stands_alone = body.uniform_values()[body.results[0].index()]
        && !reaches_spacing(&cx.declared, Item::read_by(&body));
    let is_set = match binding {
        Binding::Parameter(id, Ty::Prim(_)) if !stands_alone || lacks_default(&cx.declared, id) => {
            cx.code.source(Source::Given(id), Type::Bool)
        }
        _ if stands_alone => cx.code.b.constant(true),
        _ => return None,
    };
    let own = top_level::global(cx, name).ok()?;
    Some((is_set, convert::to_prim(cx, own, cx.real).ok()?))
}

fn lacks_default(declared: &Declarations, parameter: ParameterId) -> bool {
    declared.model[parameter].default.is_none()
}

/// Whether the defaults of these items lead to `AC_ds`.
fn reaches_spacing(declared: &Declarations, mut pending: Vec<Item>) -> bool {
    let mut seen = FxHashSet::default();
    while let Some(item) = pending.pop() {
        if seen.insert(item.name(&declared.model)) {
            pending.extend(
                item.default(&declared.model)
                    .into_iter()
                    .flat_map(Item::read_by),
            );
        }
    }
    seen.contains(SPACING)
}
