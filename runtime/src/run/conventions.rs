//! What to run when the user does not say. It goes by the names in the model: Alfven's `init` and `step`, or those that
//! Astaroth's host programs call.

use super::listing::{self, ListItem, offers};
use super::stock;
use crate::engine::parameter_value;
use crate::{Error, Result};
use alfven_ir::{KernelId, Model, ParameterId, StepsId};
use alfven_step::Host;
use std::collections::BTreeSet;

pub(super) fn has_steps(model: &Model, name: &str) -> bool {
    StepsId::named(model, name).is_some()
}

pub(super) fn has_plain_kernel(model: &Model, name: &str) -> bool {
    KernelId::named(model, name).is_some_and(|kernel| model[kernel].arguments.is_empty())
}

/// The list that starts a run.
pub(super) fn init(model: &Model) -> &'static str {
    if has_steps(model, "init") || has_plain_kernel(model, "init") {
        "init"
    } else {
        ""
    }
}

/// The list of one step, if the model has one of the usual names.
pub(super) fn step_list(model: &Model) -> Option<&'static str> {
    let has_parameter = |name| ParameterId::named(model, name).is_some();
    Some(match () {
        () if has_steps(model, "step") || has_plain_kernel(model, "step") => "step",
        () if has_steps(model, "AC_rhs_substep") && has_parameter("AC_SUBSTEP") => {
            "AC_rhs_substep(AC_SUBSTEP=0), AC_rhs_substep(AC_SUBSTEP=1), AC_rhs_substep(AC_SUBSTEP=2)"
        }
        () if has_steps(model, "AC_rhs") => "AC_rhs",
        () if has_plain_kernel(model, "solve") && has_parameter("AC_step_number") => {
            "solve(AC_step_number=0), solve(AC_step_number=1), solve(AC_step_number=2)"
        }
        () => return None,
    })
}

/// The items of one step, with what Astaroth's stock program would add. `is_free` says whether a parameter is left
/// to the host. The flag tells whether the first item only finds the time step.
pub(super) fn step(
    host: &mut Host,
    is_free: impl Fn(&mut Host, &str) -> bool,
) -> Result<(Vec<ListItem>, bool)> {
    let model = host.settings.model().clone();
    let list = step_list(&model).ok_or_else(|| {
        Error::Invalid(format!(
            "the model has no `ComputeSteps step`, so say what to run every step (--step NAME[,NAME...]) and \
             what to run first (--init). It offers:\n{}",
            offers(&model)
        ))
    })?;
    let list = stock::step_list(host, list, is_free);
    Ok((
        listing::items(host, &list)?,
        list.starts_with(stock::TIME_STEP),
    ))
}

/// The parameter of this name, if it has no value from the model or the user. An `earlier` run may have set it.
pub(super) fn is_left_to_host(
    host: &mut Host,
    earlier: &BTreeSet<ParameterId>,
    name: &str,
) -> Option<ParameterId> {
    let parameter = ParameterId::named(host.settings.model(), name)?;
    (earlier.contains(&parameter) || parameter_value(&mut host.settings, parameter).is_err())
        .then_some(parameter)
}
