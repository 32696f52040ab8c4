//! Warns when a `.conf` file asks for something that the run will not do.
//!
//! Many such files are older than Astaroth's present stock program. Others rely on an option of its command line, or on
//! a switch in the model.

use super::steps::{init_list, is_hosted};
use crate::run::Run;
use crate::run::conventions::{self, has_steps};
use crate::run::listing::split;
use crate::run::periods::number;
use alfven_ir::{FieldId, Item, KernelId, Model, ParameterId, Settings};

/// Parameters that ask for some physics, each with the consequence if no kernel reads it.
const REQUESTS: [(&str, &str); 3] = [
    (
        "AC_nu_shock",
        "there is no shock viscosity; to have it, set `LSHOCK` to 1 in the model",
    ),
    (
        "AC_hflux",
        "no heat enters; that takes `LENTROPY` set to 1 in the model, and walls in its `BoundConds`",
    ),
    (
        "AC_ampl_uu",
        "there is no first flow such as older hosts made from it; write a kernel for one, and name it in --init",
    ),
];

/// One warning that lists what the parameters seem to ask for, and a run that starts now will not do.
pub(in crate::run) fn shortfall(run: &Run, settings: &mut Settings) -> Option<String> {
    let model = settings.model().clone();
    if !is_hosted(&model) {
        return None;
    }
    let mut lines = Vec::new();
    let init = run.init.as_deref().unwrap_or(conventions::init(&model));
    let is_new = !run.resumes() && run.standing.is_none();
    let is_meant = run.init.as_ref().is_some_and(|list| split(list).is_empty());
    if is_new && run.loads.is_empty() && !is_meant && does_nothing(&model, init) {
        lines.push(
            "every field starts as zero, since nothing sets it; add --init randomize, or name another kernel"
                .to_owned(),
        );
    }
    let mut asks = |name| number(settings, name).is_some_and(|value| value != 0.0);
    if asks("AC_start_step") && is_new {
        lines.push("`AC_start_step` is not 0, but the run starts afresh; add --restart".to_owned());
    }
    for (name, meaning) in REQUESTS {
        if asks(name) && !is_read(&model, name) {
            lines.push(format!("no kernel reads `{name}`, so {meaning}"));
        }
    }
    let has_magnitude = asks("AC_forcing_magnitude") && !asks("AC_lforcing");
    let switch = ParameterId::named(&model, "AC_lforcing");
    if has_magnitude && switch.is_some_and(|it| !settings.is_given(Item::Parameter(it))) {
        lines.push(
            "there is no forcing, since `AC_lforcing` is not set beside `AC_forcing_magnitude`; set it to true or false"
                .to_owned(),
        );
    }
    let is_periodic = model.bounds.iter().all(|it| it.conditions.is_empty());
    for name in ["BoundTest", "HeatDuct"] {
        if is_periodic && split(init).contains(&name) {
            lines.push(format!(
                "the box is periodic, and `{name}` was made for walls; write those into the model's `BoundConds`"
            ));
        }
    }
    (!lines.is_empty()).then(|| {
        format!(
            "this may not be the run that is meant:\n  - {}",
            lines.join("\n  - ")
        )
    })
}

fn does_nothing(model: &Model, init: &str) -> bool {
    let is_idle = |name: &&str| {
        let kernel = KernelId::named(model, name).filter(|_| !has_steps(model, name));
        kernel.is_some_and(|kernel| model[kernel].body.insts.is_empty())
    };
    init_list(model, init).is_ok_and(|list| split(&list).iter().all(is_idle))
}

fn is_read(model: &Model, name: &str) -> bool {
    let kernels = model.kernels.iter().map(|kernel| &kernel.body);
    let own_steps = model.steps.iter().filter(|steps| !steps.origin.library);
    let defaults = model.parameters.iter().flat_map(|it| &it.default);
    let bodies = kernels.chain(own_steps.map(|it| &it.body)).chain(defaults);
    (bodies.flat_map(Item::read_by)).any(|item| item.name(model) == name)
}

/// Files for an isothermal gas leave out `AC_chi` and `AC_gamma`, although the stock model's time step reads them. That works
/// in Astaroth because an unset value is NaN there, which `max` ignores. So this sets them to NaN, and returns a hint.
pub(in crate::run) fn assume_isothermal(settings: &mut Settings) -> Option<String> {
    let model = settings.model().clone();
    ParameterId::named(&model, "AC_chi")?;
    if !is_hosted(&model)
        || FieldId::named(&model, "VTXBUF_ENTROPY").is_some()
        || number(settings, "AC_chi").is_some()
    {
        return None;
    }
    let mut names = Vec::new();
    for name in ["AC_chi", "AC_gamma"] {
        if let Some(parameter) = ParameterId::named(&model, name)
            && model[parameter].default.is_none()
            && !settings.is_given(Item::Parameter(parameter))
            && settings.give(parameter, &[f64::NAN.into()]).is_ok()
        {
            names.push(format!("`{name}`"));
        }
    }
    (!names.is_empty()).then(|| {
        format!(
            "the gas is isothermal, so NaN stands for the unset {}, as in Astaroth",
            names.join(" and ")
        )
    })
}
