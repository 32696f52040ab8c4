//! Gives a model those parts of Astaroth's stock programs that it can use. They are written in `stock.ac`.

use alfven_ir::{BoundsId, FieldId, KernelId, ParameterId, Steps, StepsId};

use super::kernels::KernelLowerer;
use super::steps;
use crate::lower::Lowering;

const VELOCITY: [&str; 3] = ["VTXBUF_UUX", "VTXBUF_UUY", "VTXBUF_UUZ"];

pub fn add_stock_steps<'a>(cx: &mut Lowering<'a>, kernels: &mut KernelLowerer<'a>) {
    let model = cx.declared.model();
    let has_parameter = |name| ParameterId::named(model, name).is_some();
    let has_velocity = (VELOCITY.iter()).all(|name| FieldId::named(model, name).is_some());
    let time_step = match () {
        () if !has_parameter("AC_dt") => None,
        () if StepsId::named(model, "AC_calc_timestep").is_some() => {
            Some("__time_step_from_outputs")
        }
        () if has_velocity && has_parameter("AC_cdt") => Some("__time_step_from_velocity"),
        () => None,
    };
    let rhs = StepsId::named(model, "AC_rhs_substep").or(StepsId::named(model, "AC_rhs"));
    let is_forced = has_parameter("AC_lforcing") && has_parameter("AC_forcing_phase");
    let has_shocks = KernelId::named(model, "shock_1_divu").is_some();

    if let Some(function) = time_step {
        add_stock_part(cx, "__find_time_step", function, None, kernels);
    }
    let Some(bounds) = rhs.map(|rhs| cx.declared.model()[rhs].bounds) else {
        return;
    };
    for (is_wanted, name) in [(is_forced, "__draw_forcing"), (has_shocks, "__find_shocks")] {
        if is_wanted {
            add_stock_part(cx, name, name, bounds, kernels);
        }
    }
}

/// Makes the `ComputeSteps` of this name from a function of the prelude.
fn add_stock_part<'a>(
    cx: &mut Lowering<'a>,
    name: &str,
    function: &str,
    bounds: Option<BoundsId>,
    kernels: &mut KernelLowerer<'a>,
) {
    let definition = &cx.symbols.functions[function][0];
    let origin = cx.declared.origin(definition.ident().span, &None);
    let body = steps::steps_body(cx, definition);
    // The model may mean something else by those names. A run then says what it lacks.
    let is_sound = cx.report.findings.take_errors().is_empty();
    kernels.finish_called(cx);
    if is_sound {
        cx.declared.add_steps(Steps {
            name: name.to_owned(),
            origin,
            bounds,
            body,
        });
    }
}
