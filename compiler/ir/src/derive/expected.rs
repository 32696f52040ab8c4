//! Foresees, at build time, which routines a run will ask for.

use super::{Derivation, Role, generic, normals, profiles_with_ghosts};
use crate::{
    Call, Item, KernelId, Known, Model, Occasion, ParameterId, ParameterKind, Routine, Scalar,
    SettingError, Settings, builtin,
};

/// Every routine that a runtime with these settings may ask for: the built-in ones, the generic one
/// of each kernel, and the specialised ones of the calls that the settings decide.
pub fn expected_routines(settings: &mut Settings) -> Vec<Routine> {
    let model = settings.model().clone();
    let mut routines = builtin::all(model.precision);
    let mut add = |routine: Routine| {
        if !routines.contains(&routine) {
            routines.push(routine);
        }
    };
    for kernel in KernelId::all(&model).filter(|&kernel| !model[kernel].is_condition) {
        add(generic(&model, kernel, &Role::Interior));
    }
    for (call, role) in calls_in_roles(&model) {
        add(generic(&model, call.kernel, &role));
        // A fault in the settings is for the run to report, since the host may yet repair it.
        specialised(settings, call, &role)
            .into_iter()
            .flatten()
            .for_each(&mut add);
    }
    routines
}

fn calls_in_roles(model: &Model) -> Vec<(&Call, Role)> {
    let mut calls = Vec::new();
    for steps in &model.steps {
        for call in &steps.calls {
            calls.push((call, Role::Interior));
            let profiles = profiles_with_ghosts(model, &steps.calls, call).into_iter();
            calls.extend(profiles.map(|profile| (call, Role::GhostSums(profile))));
        }
    }
    for (faces, call) in model.bounds.iter().flat_map(|bounds| &bounds.conditions) {
        calls.extend(normals(*faces).map(|normal| (call, Role::condition(call, normal))));
    }
    calls
}

/// The routines of a call's first two iterations, where no decision waits for an input.
fn specialised(
    settings: &mut Settings,
    call: &Call,
    role: &Role,
) -> Result<Vec<Routine>, SettingError> {
    let model = settings.model().clone();
    let flat = flat_axes(settings)?;
    let derivation = Derivation::new(&model, call.kernel, role, flat, |_| false);
    let (mut arguments, mut decisions, mut seen) = (Vec::new(), Vec::new(), Vec::new());
    for iteration in 0..2 {
        let occasion = Occasion {
            iteration,
            ..Occasion::default()
        };
        settings.evaluate(&call.arguments, &occasion, &mut arguments)?;
        let occasion = Occasion {
            arguments: &arguments,
            ..occasion
        };
        settings.evaluate(derivation.decisions(), &occasion, &mut decisions)?;
        let waits = |decision: &Known| match decision.unset {
            Some(Item::Parameter(parameter)) => model[parameter].kind == ParameterKind::Input,
            _ => false,
        };
        let scalars: Vec<Scalar> = decisions.iter().map(|decision| decision.scalar).collect();
        if !decisions.iter().any(waits) && !seen.contains(&scalars) {
            seen.push(scalars);
        }
    }
    Ok(seen
        .iter()
        .map(|decisions| derivation.routine(decisions))
        .collect())
}

/// The axes that are known to have no ghosts.
fn flat_axes(settings: &mut Settings) -> Result<[bool; 3], SettingError> {
    let Some(ghosts) = ParameterId::named(settings.model(), "AC_nmin") else {
        return Ok([false; 3]);
    };
    let (ghosts, none) = (settings.value(ghosts)?, Known::from(Scalar::from(0)));
    Ok(std::array::from_fn(|axis| ghosts.get(axis) == Some(&none)))
}
