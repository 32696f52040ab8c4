//! What to run when the user does not say: our own names, and what Astaroth's stock hosts do.

use super::listing::{actions, offers};
use super::plan::{self, Action, Source};
use crate::engine::Engine;
use crate::{Error, Result};
use alfven_ir::builtin::{Measure, Quantity};
use alfven_ir::{DataType, FieldId, Item, KernelId, Model, ParameterId, StepsId};

const TIME_STEP_NAMES: [&str; 4] = ["AC_dt", "dt", "time_step", "timestep"];
const VELOCITY: [&str; 3] = ["VTXBUF_UUX", "VTXBUF_UUY", "VTXBUF_UUZ"];

fn has_steps(model: &Model, name: &str) -> bool {
    StepsId::named(model, name).is_some()
}

fn has_plain_kernel(model: &Model, name: &str) -> bool {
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

/// The actions of one step.
pub(super) fn step(
    engine: &mut Engine,
    is_fed: impl Fn(ParameterId) -> bool,
) -> Result<Vec<Action>> {
    let model = engine.model.clone();
    let has_parameter = |name| ParameterId::named(&model, name).is_some();
    let list = match () {
        () if has_steps(&model, "step") || has_plain_kernel(&model, "step") => "step",
        () if has_steps(&model, "AC_rhs") => "AC_rhs",
        () if has_steps(&model, "AC_rhs_substep") && has_parameter("AC_SUBSTEP") => {
            "AC_rhs_substep(AC_SUBSTEP=0), AC_rhs_substep(AC_SUBSTEP=1), AC_rhs_substep(AC_SUBSTEP=2)"
        }
        () if has_plain_kernel(&model, "solve") && has_parameter("AC_step_number") => {
            "solve(AC_step_number=0), solve(AC_step_number=1), solve(AC_step_number=2)"
        }
        () => {
            return Err(Error::Invalid(format!(
                "the model has no `ComputeSteps step`, so say what to run every step (--step NAME[,NAME...]) and \
                 what to run first (--init). It offers:\n{}",
                offers(&model)
            )));
        }
    };
    let mut step = Vec::new();
    if let Some(dt) = left_to_host(engine, "AC_dt").filter(|&dt| !is_fed(dt)) {
        if has_steps(&model, "AC_calc_timestep") {
            step = actions(engine, "AC_calc_timestep")?;
            let is_additive = number(engine, "AC_additive_timestep")? != Some(0.0);
            let least = plan::variable(&model, "AC_dt_min").filter(|_| is_additive);
            step.push(Action::Give(
                dt,
                least.map_or(Source::Courant(Courant::FromOutputs), Source::Variable),
            ));
        } else if let ([Some(x), Some(y), Some(z)], true) = (
            VELOCITY.map(|name| FieldId::named(&model, name)),
            has_parameter("AC_cdt"),
        ) {
            step.push(Action::Give(
                dt,
                Source::Courant(Courant::FromVelocity([x, y, z])),
            ));
        }
    }
    step.extend(actions(engine, list)?);
    Ok(step)
}

/// Feeds `AC_current_time`, unless the user has seen to it.
pub(super) fn feed_time(engine: &mut Engine, feeds: &mut Vec<(ParameterId, Source)>) {
    let time = left_to_host(engine, "AC_current_time")
        .filter(|time| feeds.iter().all(|(fed, _)| fed != time));
    feeds.extend(time.map(|time| (time, Source::Time)));
}

/// The first real with a usual name for the time step that has a value, or will get one.
pub(super) fn time_step(
    engine: &mut Engine,
    step: &[Action],
    is_fed: impl Fn(ParameterId) -> bool,
) -> Option<Item> {
    let model = engine.model.clone();
    let mut candidates = TIME_STEP_NAMES
        .iter()
        .filter_map(|name| plan::variable(&model, name));
    candidates.find(|&candidate| match candidate {
        Item::Array(output) => model[output].element.is_float(),
        Item::Parameter(parameter) => {
            let gives_it =
                |action: &Action| matches!(action, Action::Give(given, _) if *given == parameter);
            model[parameter].ty == DataType::Scalar(model.precision.real())
                && (is_fed(parameter)
                    || step.iter().any(gives_it)
                    || engine.parameter(parameter).is_ok())
        }
    })
}

/// The parameter of this name, if it has no value from the model or the user.
fn left_to_host(engine: &mut Engine, name: &str) -> Option<ParameterId> {
    let parameter = ParameterId::named(&engine.model, name)?;
    (engine.fed.contains(&parameter) || engine.parameter(parameter).is_err()).then_some(parameter)
}

/// The value of a parameter or an output, if the model has it and it is set.
pub(super) fn number(engine: &mut Engine, name: &str) -> Result<Option<f64>> {
    let values = match plan::variable(&engine.model, name) {
        Some(Item::Parameter(parameter)) => engine.parameter(parameter).unwrap_or_default(),
        Some(output) => plan::read(engine, output)?,
        None => Vec::new(),
    };
    Ok(values.first().map(|value| value.as_f64()))
}

/// A time step from the limits of advection and of diffusion.
#[derive(Clone, Copy, Debug)]
pub(super) enum Courant {
    /// From the greatest speeds that `AC_calc_timestep` has found, as the standalone solver has it.
    FromOutputs,
    /// From the greatest speed of this velocity, as 2.x has it.
    FromVelocity([FieldId; 3]),
}

impl Courant {
    pub fn time_step(self, engine: &mut Engine) -> Result<f64> {
        let speed = match self {
            Courant::FromOutputs => number(engine, "UU_MAX_ADVEC")?.unwrap_or(0.0).abs(),
            Courant::FromVelocity(velocity) => {
                engine.measure(Quantity::Length, [Measure::Max], &velocity)?[0]
            }
        };
        let mut needed = |name: &str| {
            let unset = || {
                Error::Invalid(format!(
                    "the time step needs `{name}`, which is not set; set that, or a fixed `AC_dt`"
                ))
            };
            number(engine, name)?.ok_or_else(unset)
        };
        let (advective, diffusive, spacing) =
            (needed("AC_cdt")?, needed("AC_cdtv")?, needed("AC_dsmin")?);
        let mut term = |name: &str| number(engine, name).map(|value| value.unwrap_or(0.0));
        let fast_wave = (term("AC_cs2_sound")? + term("ALFVEN_SPEED_MAX")?.powi(2)).sqrt();
        let advection = advective * spacing / (speed + term("AD_ONE_FLUID_MAX_ADVEC")? + fast_wave);
        let molecular = term("AC_nu_visc")?.max(term("AC_eta")?);
        let diffusivity = match self {
            Courant::FromOutputs => {
                molecular + term("AC_nu_shock")? * term("AC_MAX_SHOCK")? + term("AD_MAX_AD")?
            }
            // 2.x counts the adiabatic index among the diffusivities, and its runs are tuned to that.
            Courant::FromVelocity(_) => molecular.max(term("AC_gamma")?),
        };
        let diffusion = diffusive * spacing * spacing / diffusivity;
        let cube = spacing * spacing * spacing;
        let hyperdiffusion = term("AC_cdtv3")? * cube * cube / term("AC_nu_hyper3")?;
        // `min` passes over the NaN of a term that the model lacks.
        Ok(advection.min(diffusion).min(hyperdiffusion))
    }
}
