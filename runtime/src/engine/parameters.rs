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

    /// `AC_periodic_grid`, if it is set. Not collective.
    pub fn periodic_grid(&mut self) -> Result<Option<[bool; 3]>> {
        let leaves = self.host.settings.named("AC_periodic_grid")?;
        Ok(leaves
            .and_then(|leaves| <[Scalar; 3]>::try_from(leaves).ok())
            .map(|leaves| leaves.map(Scalar::as_bool)))
    }

    /// Sets a parameter for the launches that follow. All ranks must give the same value.
    pub fn give(&mut self, parameter: ParameterId, values: &[Scalar]) -> Result<()> {
        let reason = match self.model[parameter].kind {
            _ if self.shaping.binary_search(&parameter).is_ok() => "shapes the grid",
            ParameterKind::RunConstant => "is a `run_const`",
            _ => return Ok(self.host.settings.give(parameter, values)?),
        };
        let is_same = |(old, new): (&Scalar, &Scalar)| *old == new.convert(old.ty());
        if self
            .parameter(parameter)
            .is_ok_and(|old| old.iter().zip(values).all(is_same))
        {
            return Ok(());
        }
        let name = &self.model[parameter].name;
        Err(Error::Invalid(format!(
            "`{name}` {reason}, so it must be set before the simulation is built"
        )))
    }
}

/// The parameters that describe the grid, and those from which their defaults are computed, sorted.
pub(super) fn shaping(settings: &Settings) -> Vec<ParameterId> {
    let (model, mut found) = (settings.model(), std::collections::BTreeSet::new());
    let names = LOCAL_PARAMETERS.iter().chain(&SHAPING_PARAMETERS);
    let mut pending: Vec<_> = names
        .filter_map(|name| ParameterId::named(model, name))
        .collect();
    while let Some(parameter) = pending.pop() {
        if found.insert(parameter) && !settings.is_given(Item::Parameter(parameter)) {
            for read in model[parameter].default.iter().flat_map(Item::read_by) {
                if let Item::Parameter(read) = read {
                    pending.push(read);
                }
            }
        }
    }
    Vec::from_iter(found)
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
