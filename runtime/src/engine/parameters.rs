//! Parameters and inputs, between launches.

use super::Engine;
use super::grid::{LOCAL_PARAMETERS, SHAPING_PARAMETERS};
use crate::{Communicator, Error, Result};
use alfven_ir::{Item, ParameterId, ParameterKind, Scalar, Settings};

impl Engine {
    /// The values that were given, and the defaults of the rest. Change them through [`Engine::give`].
    pub fn settings(&mut self) -> &mut Settings {
        &mut self.host.settings
    }

    /// Whether the runtime gives a parameter from the decomposition, so that it is no part of a run's state.
    pub fn is_from_decomposition(&self, parameter: ParameterId) -> bool {
        let name = self.model[parameter].name.as_str();
        LOCAL_PARAMETERS.contains(&name) || name == "AC_domain_decomposition"
    }

    /// The leaves of a parameter, unless it is unset. Not collective.
    pub fn parameter(&mut self, parameter: ParameterId) -> Result<Vec<Scalar>> {
        let leaves = self.host.settings.value(parameter)?;
        let name = &self.model[parameter].name;
        match leaves.iter().find_map(|leaf| leaf.unset) {
            None => Ok(leaves.iter().map(|leaf| leaf.scalar).collect()),
            Some(unset) if unset == Item::Parameter(parameter) => {
                Err(Error::Invalid(format!("`{name}` is not set")))
            }
            Some(unset) => {
                let unset = unset.name(&self.model);
                Err(Error::Invalid(format!(
                    "`{name}` is computed from `{unset}`, which is not set"
                )))
            }
        }
    }

    /// Sets a parameter for the launches that follow. All ranks must give the same value.
    pub fn give(&mut self, parameter: ParameterId, values: &[Scalar]) -> Result<()> {
        if let Some(reason) = self.why_fixed(parameter) {
            let converted = |old: &[Scalar]| {
                old.iter()
                    .zip(values)
                    .map(|(old, new)| new.convert(old.ty()))
                    .collect::<Vec<_>>()
            };
            if !self
                .parameter(parameter)
                .is_ok_and(|old| old == converted(&old))
            {
                let name = &self.model[parameter].name;
                return Err(Error::Invalid(format!(
                    "`{name}` {reason}, so it must be set before the simulation is built"
                )));
            }
        }
        Ok(self.host.settings.give(parameter, values)?)
    }

    fn why_fixed(&self, parameter: ParameterId) -> Option<&'static str> {
        let declared = &self.model[parameter];
        let name = declared.name.as_str();
        if LOCAL_PARAMETERS.contains(&name)
            || SHAPING_PARAMETERS.contains(&name)
            || ["AC_dimension_inactive", "AC_shear"].contains(&name)
        {
            return Some("shapes the grid");
        }
        (declared.kind == ParameterKind::RunConstant).then_some("is a `run_const`")
    }
}

/// Replaces values by those of rank 0.
pub(crate) fn take_from_first_rank(comm: &Communicator, values: &mut [Scalar]) -> Result<()> {
    for value in values.iter_mut().filter(|_| comm.size() > 1) {
        let mut bytes = value.bits().to_le_bytes();
        comm.broadcast_in_place(0, &mut bytes)?;
        *value = Scalar::from_bits(value.ty(), u64::from_le_bytes(bytes));
    }
    Ok(())
}
