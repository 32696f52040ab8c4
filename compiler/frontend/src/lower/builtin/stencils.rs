//! Applies stencils.

use std::rc::Rc;

use alfven_ir::{Binary, Function, Offset, Side, Value};
use rustc_hash::FxHashMap;

use crate::ast::{Stencil, StencilKind, Tap};
use crate::diagnostic::Diagnostic;
use crate::lower::context::{Key, Memo, Purpose};
use crate::lower::declare::{Definition, Level};
use crate::lower::{Lowerer, Outcome, Prim, Val};
use crate::source::Span;

/// The evaluated taps of a stencil.
#[derive(Default)]
pub struct Taps {
    weights: Vec<(Offset, Value)>,
    /// The tap that reaches furthest beyond the ghosts, and how far from the vertex.
    too_wide: Option<(u32, Span)>,
}

impl<'a> Lowerer<'a> {
    pub(in crate::lower) fn apply_stencil(
        &mut self,
        definition: &Definition,
        stencil: &'a Stencil,
        target: &Val,
    ) -> Outcome {
        let taps = self.taps(definition.order, stencil)?;
        if let Some((reach, span)) = taps.too_wide {
            self.refuse_width(definition, reach, span)?;
        }
        self.refuse_placeholders(definition, &taps.weights);
        if let Val::Scalar(Prim::Profile(_), _) = target {
            let read = |this: &mut Self, offset| {
                Ok(this.profile_near(target, Side::In, offset)?.leaves()[0])
            };
            return Ok(Val::Scalar(
                self.real,
                self.combine(stencil.kind, &taps, read)?,
            ));
        }
        self.read_field(target, |this, field| {
            let key = Key::Applied(definition.order, field);
            if let Some(&Memo::Val(Val::Scalar(_, value))) = this.cx.recall(key) {
                return Ok(value);
            }
            let value = this.combine(stencil.kind, &taps, |this, offset| {
                Ok(this.tap(field, offset))
            })?;
            // A condition may change the field before it applies the stencil again.
            if this.cx.purpose != Purpose::Condition {
                this.cx
                    .remember(key, Memo::Val(Val::Scalar(this.real, value)));
            }
            Ok(value)
        })
    }

    /// The library may choose a stencil by a parameter, so there the fault waits for the launch.
    fn refuse_width(&mut self, stencil: &Definition, reach: u32, tap: Span) -> Outcome<()> {
        let name = stencil.name().trim_start_matches("ac_taps_");
        let width = self.model.ghost_width;
        let message = format!(
            "the stencil `{name}` reaches {reach} vertices away, but the ghost width is {width}"
        );
        if stencil.level != Level::User && self.is_reached_by_choice() {
            let advice = "`hostdefine STENCIL_ORDER` must come before the library's `#include`";
            self.refuse_if(self.cx.guard, format!("{message}; {advice}"));
            return Ok(());
        }
        let mut error = self.error_at(tap, message).related(self.at, "used here");
        if let Some(span) = self.parsed.stencil_order_span {
            error = error.related(span, "the ghost width is half of this");
        }
        Err(self.report(error.help(format!(
            "write `hostdefine STENCIL_ORDER ({})`",
            2 * u64::from(reach)
        ))))
    }

    fn combine(
        &mut self,
        kind: StencilKind,
        taps: &Taps,
        mut read: impl FnMut(&mut Self, Offset) -> Outcome<Value>,
    ) -> Outcome<Value> {
        self.spend(taps.weights.len())?;
        let mut values = FxHashMap::default();
        for &(offset, _) in &taps.weights {
            values.insert(offset, read(self, offset)?);
        }
        let (b, real) = (&mut self.cx.b, self.real.ir());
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

    fn taps(&mut self, order: usize, stencil: &'a Stencil) -> Outcome<Rc<Taps>> {
        if let Some(Memo::Taps(taps)) = self.cx.recall(Key::Taps(order)) {
            return Ok(taps.clone());
        }
        let taps = Rc::new(self.defining(&stencil.name, |this| {
            this.at_top_level(|this| this.evaluate_taps(stencil))
        })?);
        self.cx.remember(Key::Taps(order), Memo::Taps(taps.clone()));
        Ok(taps)
    }

    fn evaluate_taps(&mut self, stencil: &'a Stencil) -> Outcome<Taps> {
        let mut given = FxHashMap::default();
        for tap in &stencil.taps {
            let (offset, weight) = self.evaluate_tap(tap)?;
            if let Some((_, earlier)) = given.insert(offset, (weight, tap.span)) {
                let warning = Diagnostic::warning(
                    tap.span,
                    format!(
                        "`{}` has this offset twice, and only the later counts",
                        stencil.name.name
                    ),
                );
                self.warn(warning.related(earlier, "also given here"));
            }
        }
        let mut given: Vec<_> = given.into_iter().collect();
        given.sort_by_key(|&([x, y, z], _)| (z, y, x));
        let mut taps = Taps::default();
        for (offset, (weight, span)) in given {
            let reach = offset.map(i32::unsigned_abs).into_iter().max().unwrap_or(0);
            if stencil.kind != StencilKind::Max && self.decided(weight) == Some(false) {
                continue;
            } else if reach > self.model.ghost_width.min(i8::MAX as u32) {
                taps.too_wide = taps.too_wide.max(Some((reach, span)));
            } else {
                taps.weights.push((offset.map(|step| step as i8), weight));
            }
        }
        Ok(taps)
    }

    fn evaluate_tap(&mut self, tap: &'a Tap) -> Outcome<([i32; 3], Value)> {
        let [x, y, z] = tap
            .offset
            .each_ref()
            .map(|step| self.constant_int(step, "an offset of a stencil"));
        let had_vertex = std::mem::replace(&mut self.cx.has_vertex, false);
        let weight = self.expr(&tap.coefficient);
        self.cx.has_vertex = had_vertex;
        let weight = weight?;
        self.at = tap.coefficient.span;
        let weight = self.number_as(weight, self.real)?;
        if self.varies(weight) {
            return self.fail("a coefficient of a stencil cannot vary from vertex to vertex");
        }
        Ok(([x?, y?, z?], weight))
    }
}
