//! Warns if a field's type cannot hold what a snapshot has for it.

use crate::engine::Engine;
use crate::{Combine, Notice, Result};
use alfven_ir::{FieldId, Loss, Scalar, Type};

/// Watches the values that go into a field.
pub(super) struct Range {
    field: FieldId,
    /// The greatest finite magnitude so far, unless the field can hold any.
    peak: Option<f64>,
}

impl Range {
    /// For values of this type.
    pub fn of(engine: &Engine, field: FieldId, given: Type) -> Self {
        let peak = (engine.element(field).bytes() < given.bytes()).then_some(0.0);
        Range { field, peak }
    }

    pub fn note(&mut self, values: impl Iterator<Item = f64>) {
        if let Some(peak) = &mut self.peak {
            let finite = values.filter(|value| value.is_finite());
            *peak = finite.fold(*peak, |peak, value| peak.max(value.abs()));
        }
    }

    /// Collective.
    pub fn warn(self, engine: &Engine) -> Result<()> {
        let Some(own) = self.peak else { return Ok(()) };
        // Magnitudes are in the order of their bits.
        let mut bits = [own.to_bits()];
        engine.comm().all_reduce(&mut bits, Combine::Max)?;
        let (peak, name) = (f64::from_bits(bits[0]), &engine.model[self.field].name);
        let held = Scalar::from(peak).convert(engine.element(self.field));
        let loss = Loss::of_float(held).filter(|_| held.as_f64() != peak);
        let warning =
            loss.map(|loss| format!("the snapshot's `{name}` reaches {peak:e}, which {loss}"));
        engine.comm().tell(warning.map(Notice::Warning));
        Ok(())
    }
}
