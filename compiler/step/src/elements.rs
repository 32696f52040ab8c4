//! The types in which the fields are stored.

use std::sync::Arc;

use alfven_ir::{Body, FieldId, Item, Occasion, ParameterKind, Precision, Settings, Type};

/// The type of each field's elements. It follows from `run_const` values, and is never wider than `real`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Elements(Arc<[Type]>);

impl Elements {
    /// Finds the types from the settings.
    pub fn of(settings: &mut Settings) -> Self {
        let model = settings.model().clone();
        let element = |field: FieldId| {
            let declared = model[field].storage.as_ref();
            match declared.and_then(|storage| fixed_bits(storage, settings)) {
                Some(16) => Type::F16,
                Some(32) => Type::F32,
                _ => model.precision.real(),
            }
        };
        Elements(FieldId::stored(&model).map(element).collect())
    }

    /// The type of each field.
    pub fn all(&self) -> &[Type] {
        &self.0
    }

    /// The precision for which rows are best aligned: that of the widest field, or else of `real`.
    pub(crate) fn widest(&self, real: Precision) -> Precision {
        match self.0.is_empty() || self.0.contains(&Type::F64) {
            true => real,
            false => Precision::F32,
        }
    }
}

impl std::ops::Index<FieldId> for Elements {
    type Output = Type;

    fn index(&self, field: FieldId) -> &Type {
        &self.0[field.index()]
    }
}

/// The bits of an element, unless they may change during the run. Such a field only rounds what it is given.
fn fixed_bits(storage: &Body, settings: &mut Settings) -> Option<i32> {
    let mut bits = storage.clone();
    bits.results.truncate(1);
    let (bits, model) = (alfven_ir::passes::prune(&bits), settings.model().clone());
    let (mut pending, mut seen) = (Item::read_by(&bits), Vec::new());
    while let Some(item) = pending.pop() {
        let Item::Parameter(parameter) = item else {
            return None;
        };
        if model[parameter].kind != ParameterKind::RunConstant {
            return None;
        }
        if !seen.contains(&parameter) && !settings.is_given(item) {
            pending.extend(model[parameter].default.iter().flat_map(Item::read_by));
        }
        seen.push(parameter);
    }
    let mut results = Vec::new();
    (settings.evaluate(&bits, &Occasion::default(), &mut results)).ok()?;
    results[0]
        .unset
        .is_none()
        .then(|| results[0].scalar.as_i32())
}
