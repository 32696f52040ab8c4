//! The start and the step of the stock program, as lists of the model's `ComputeSteps` and those of `stock.ac`.

use crate::run::conventions::{self, has_steps};
use crate::run::listing::split;
use crate::run::periods::positive;
use crate::{Error, Result};
use alfven_ir::{ArrayId, Command, Item, KernelId, Model, Op, ParameterId, Scalar, StepsId};
use alfven_step::Host;
use std::collections::BTreeSet;

pub(in crate::run) const TIME_STEP: &str = "__find_time_step";
const FORCING: &str = "__draw_forcing";
const SHOCKS: &str = "__find_shocks";
/// The inputs in which `stock.ac` remembers earlier steps.
const IS_MEASURED: &str = "__is_measured";
const DRAW_NUMBER: &str = "__draw_number";

/// The values of the stock program's `--init-condition`. Each has the kernels that it runs and, if it needs shock viscosity,
/// the advice for a model that has none.
const CONDITIONS: [(&str, &str, Option<&str>); 4] = [
    (
        "Haatouken",
        "randomize, haatouken",
        Some("set `LSHOCK` to 1 in the model"),
    ),
    (
        "ShockTurb",
        "",
        Some("set `LSHOCK` to 1 in the model, and `AC_lforcing` to true for its forcing"),
    ),
    ("BoundTest", "constant, radial_vec_initcond", None),
    ("HeatDuct", "", None),
];

/// Whether the model is written for the stock program, as its `ComputeSteps` `AC_rhs` or `AC_rhs_substep` shows.
pub(in crate::run) fn is_hosted(model: &Model) -> bool {
    conventions::step_list(model).is_some_and(|list| list.starts_with("AC_rhs"))
}

/// The `--init` list, with each name from `CONDITIONS` replaced by its kernels.
pub(in crate::run) fn init_list(model: &Model, list: &str) -> Result<String> {
    let spelt_out = |item| {
        let is_own = has_steps(model, item) || KernelId::named(model, item).is_some();
        let known = CONDITIONS.iter().find(|known| known.0 == item);
        match known.filter(|_| !is_own && is_hosted(model)) {
            Some((.., Some(cure))) if !has_steps(model, SHOCKS) => Err(Error::Invalid(format!(
                "the start `{item}` needs shock viscosity, and the model has none; {cure}"
            ))),
            Some(&(_, kernels, _)) => Ok(kernels),
            None => Ok(item),
        }
    };
    let items: Result<Vec<&str>> = split(list).into_iter().map(spelt_out).collect();
    Ok(items?.join(","))
}

/// The list that runs after any first state has been set, so that the auxiliary fields agree with that state.
pub(in crate::run) fn after_init(model: &Model) -> &'static str {
    match is_hosted(model) && has_steps(model, "get_bfield") {
        true => "get_bfield",
        false => "",
    }
}

/// The list of one time step: the model's `own` list, plus what the model leaves to the stock program, which may be the time
/// step, the forcing and the shock viscosity. `is_free` says whether a parameter is left for the stock program to set.
pub(in crate::run) fn step_list(
    host: &mut Host,
    own: &str,
    is_free: impl Fn(&mut Host, &str) -> bool,
) -> String {
    let model = host.settings.model().clone();
    let stages = split(own);
    let commands = commands_of(&model, stages[0].split('(').next().unwrap_or_default());
    let mut supplies = |part: &str, parameter: &str| {
        let sets_it = |command: &Command| matches!(*command, Command::Give(id) if model[id].name == parameter);
        has_steps(&model, part) && is_free(host, parameter) && !commands.iter().any(sets_it)
    };
    let (finds_time_step, can_force) = (
        supplies(TIME_STEP, "AC_dt"),
        supplies(FORCING, "AC_forcing_phase"),
    );
    let mut is_on = |switch| is_hosted(&model) && positive(&mut host.settings, switch).is_some();

    let mut list = Vec::new();
    if finds_time_step {
        list.push(TIME_STEP.to_owned());
    }
    if can_force && is_on("AC_lforcing") {
        list.push(FORCING.to_owned());
    }
    let calls_shocks = |command: &Command| matches!(*command, Command::Call(kernel) if model[kernel].name == "shock_1_divu");
    let finds_shocks =
        is_hosted(&model) && has_steps(&model, SHOCKS) && !commands.iter().any(calls_shocks);
    for stage in &stages {
        list.extend(finds_shocks.then(|| SHOCKS.to_owned()));
        list.push((*stage).to_owned());
    }

    // Reuse the limits on the time step only if the step itself reduces some of them. Otherwise the first time step would stay
    // for ever.
    let limits = reductions(&model, &commands_of(&model, "AC_calc_timestep"));
    if is_on("AC_timestep_calc_with_rhs")
        && finds_time_step
        && !limits.is_disjoint(&reductions(&model, &commands))
    {
        let last = list.pop().unwrap_or_default();
        let opened = (last.strip_suffix(')')).map_or(format!("{last}("), |open| format!("{open},"));
        list.push(format!("{opened}{IS_MEASURED}=true)"));
    }
    list.join(",")
}

/// The commands of a `ComputeSteps`, and of all that it runs.
fn commands_of(model: &Model, name: &str) -> Vec<Command> {
    let mut pending = Vec::from_iter(StepsId::named(model, name));
    let (mut seen, mut found) = (BTreeSet::new(), Vec::new());
    while let Some(steps) = pending.pop() {
        for inst in &model[steps].body.insts {
            match inst.op {
                Op::Command {
                    command: Command::Run(inner),
                    ..
                } => pending.extend(seen.insert(inner).then_some(inner)),
                Op::Command { command, .. } => found.push(command),
                _ => {}
            }
        }
    }
    found
}

/// The outputs that some calls may reduce into.
fn reductions(model: &Model, commands: &[Command]) -> BTreeSet<ArrayId> {
    let insts = commands.iter().flat_map(|command| match *command {
        Command::Call(kernel) => &model[kernel].body.insts[..],
        _ => &[],
    });
    let targets = insts.filter_map(|inst| match inst.op {
        Op::Reduce { target, .. } => Some(target),
        _ => None,
    });
    targets.collect()
}

/// Resets what `stock.ac` remembers. Unless the state `is_unchanged` since the last step, the next one measures the limits of
/// its time step anew. Unless the run `has_past` steps, the random draws of the forcing start over.
pub(in crate::run) fn forget(host: &mut Host, is_unchanged: bool, has_past: bool) -> Result<()> {
    for (name, holds) in [(IS_MEASURED, is_unchanged), (DRAW_NUMBER, has_past)] {
        if let Some(input) = ParameterId::named(host.settings.model(), name)
            && !holds
            && host.settings.is_given(Item::Parameter(input))
        {
            host.give(input, &[Scalar::from(0)])?;
        }
    }
    Ok(())
}
