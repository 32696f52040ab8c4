//! Older models declare the grid's spacing themselves, as `AC_dsx`, `AC_dsy` and `AC_dsz`. The
//! built-in `AC_ds` follows them, and with it the library, `AC_dsmin` and the snapshots.

use alfven_ir::{Item, ParameterId, Source, Type, Value, passes};
use rustc_hash::FxHashSet;

use super::Binding;
use crate::lower::context::Purpose;
use crate::lower::{Lowerer, Outcome, Ty, Val};

/// Its default is lowered after all others, so that what depends on it can be told.
pub(super) const SPACING: &str = "AC_ds";

impl Lowerer<'_> {
    /// The prelude's `__older_spacing`: for each axis the model's own spacing, or else 1.
    pub(in crate::lower) fn older_spacing(&mut self) -> Outcome {
        let spacings = ["AC_dsx", "AC_dsy", "AC_dsz"].map(|name| {
            let one = self.cx.b.number(self.real.ir(), 1);
            let own = self.own_spacing(name);
            own.map_or(one, |(is_set, own)| self.cx.b.select(is_set, own, one))
        });
        Ok(self
            .core_type("real3")
            .build_numbered(|axis, _| spacings[axis]))
    }

    /// Whether the global `name` has a value that does not come from `AC_ds`, and that value.
    fn own_spacing(&mut self, name: &str) -> Option<(Value, Value)> {
        let binding = self.global_binding(name)?;
        let mark = self.mark();
        let (result, cx) = self.apart(Purpose::Host, self.at, |this| this.global(name));
        self.rewind(&mark);
        let value = match result.ok()? {
            Val::Scalar(prim, value) if prim.is_float() => value,
            _ => return None,
        };
        let body = passes::prune(&cx.b.finish(vec![value]));
        let stands_alone = body.uniform_values()[body.results[0].index()]
            && !self.reaches_spacing(Item::read_by(&body));
        let is_set = match binding {
            Binding::Parameter(id, Ty::Prim(_)) if !stands_alone || self.lacks_default(id) => {
                self.source(Source::Given(id), Type::Bool)
            }
            _ if stands_alone => self.cx.b.constant(true),
            _ => return None,
        };
        let own = self.global(name).ok()?;
        Some((is_set, self.number_as(own, self.real).ok()?))
    }

    fn lacks_default(&self, parameter: ParameterId) -> bool {
        self.model[parameter].default.is_none()
    }

    /// Whether the defaults of these items lead to `AC_ds`.
    fn reaches_spacing(&self, mut pending: Vec<Item>) -> bool {
        let mut seen = FxHashSet::default();
        while let Some(item) = pending.pop() {
            if seen.insert(item.name(&self.model)) {
                pending.extend(
                    item.default(&self.model)
                        .into_iter()
                        .flat_map(Item::read_by),
                );
            }
        }
        seen.contains(SPACING)
    }
}
