//! One place from which a kernel is launched, with the values that the host last computed for it.

use super::variant::{Code, Inputs, Variant};
use crate::{Error, Result};
use alfven_ir::{Body, Box3, FieldId, FieldUse, KernelId, Known, Occasion, Scalar, Value};
use std::sync::Arc;

/// The values that change from one call to the next.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(in crate::engine) struct Moment {
    pub random_key: i64,
    pub iteration: i32,
}

/// One place from which a kernel is launched.
pub(in crate::engine) struct Invocation {
    pub kernel: KernelId,
    pub(super) program: usize,
    /// Computes the arguments; none if the host program gives them.
    pub(super) arguments: Option<(Body, Inputs)>,
    pub(super) argument_values: Vec<Known>,
    pub(super) region: Box3,
    pub(super) normal: [i32; 3],
    pub(super) governs: Vec<FieldId>,
    /// The settings' epoch and the moment for which the rest holds.
    pub(super) valid_for: Option<(u64, Moment)>,
    pub(super) variant: Option<Arc<Variant>>,
    /// For the routine that runs.
    pub slots: Vec<Scalar>,
    /// For the specialised routine.
    pub exact_slots: Vec<Scalar>,
    /// Why it must not be launched.
    pub(super) complaint: Option<String>,
}

impl Invocation {
    /// The variant as of the last [`Host::update`](super::Host::update).
    pub fn variant(&self) -> &Arc<Variant> {
        self.variant
            .as_ref()
            .expect("the invocation has been updated")
    }

    /// The box that it covers, in local indices.
    pub fn region(&self) -> Box3 {
        self.region
    }

    /// Restricts a boundary condition to some fields.
    pub fn governing(self, governs: Vec<FieldId>) -> Self {
        Invocation {
            governs,
            valid_for: None,
            ..self
        }
    }

    /// A launch of other code on the same box. Its slots are for the caller to fill.
    pub fn running(&self, code: Arc<Code>) -> Self {
        let variant = Variant {
            decisions: Vec::new(),
            exact: code.routine.clone(),
            code,
            apart: Vec::new(),
            indexed: Vec::new(),
            inputs: Inputs::default(),
        };
        Invocation {
            arguments: None,
            argument_values: Vec::new(),
            governs: Vec::new(),
            variant: Some(Arc::new(variant)),
            slots: Vec::new(),
            exact_slots: Vec::new(),
            complaint: None,
            ..*self
        }
    }

    /// Sets what a host program chooses at each launch.
    pub fn aim(&mut self, arguments: impl Iterator<Item = Scalar>, region: Box3) {
        self.argument_values.clear();
        self.argument_values.extend(arguments.map(Known::from));
        (self.region, self.valid_for) = (region, None);
    }

    /// Refuses a launch that reads something unset or reaches an error of the model.
    pub fn check(&self) -> Result<()> {
        self.complaint
            .clone()
            .map_or(Ok(()), |complaint| Err(Error::Invalid(complaint)))
    }

    pub(super) fn reads(&self, test: impl Fn(&Inputs) -> bool) -> bool {
        let of_arguments = self.arguments.iter().map(|(_, inputs)| inputs);
        of_arguments
            .chain(self.variant.iter().map(|variant| &variant.inputs))
            .any(test)
    }

    /// Whether its slots may differ from one call to the next although no setting does.
    pub fn changes_by_itself(&self) -> bool {
        self.reads(|inputs| inputs.random_key || inputs.iteration)
    }

    /// Whether it can tell one launch from several that tile its box.
    pub fn reads_region(&self) -> bool {
        self.reads(|inputs| inputs.region)
    }

    /// Whether a guard of the specialised routine holds everywhere or nowhere.
    fn known(&self, guard: Value) -> Option<bool> {
        self.variant()
            .exact
            .known(guard, &self.exact_slots)
            .map(Scalar::as_bool)
    }

    /// Whether it writes a field at every vertex.
    pub fn always_writes(&self, used: &FieldUse) -> bool {
        used.write
            .is_some_and(|guard| self.known(guard) == Some(true))
    }

    /// Whether any of these guards may hold.
    pub fn may_store(&self, guards: impl IntoIterator<Item = Value>) -> bool {
        guards
            .into_iter()
            .any(|guard| self.known(guard) != Some(false))
    }

    pub(super) fn occasion(&self, moment: Moment) -> Occasion<'_> {
        Occasion {
            arguments: &self.argument_values,
            region: self.region,
            normal: self.normal,
            governs: &self.governs,
            random_key: moment.random_key,
            iteration: moment.iteration,
        }
    }
}
