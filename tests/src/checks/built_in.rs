//! Models that the macros have built into this program.

use super::{Check, Verdict};
use crate::cases::{Case, Fields, STEPS, start};
use crate::simulated::Simulated;
use alfven::{Device, Model, Simulation};
use alfven_ir::Precision;

alfven_dsl::include_model!(
    AdaptiveDt,
    "cases/adaptive_dt/model.ac",
    conf = "cases/adaptive_dt/run.conf"
);
alfven_dsl::include_model!(
    Wave,
    "cases/wave/model.ac",
    conf = "cases/wave/run.conf",
    precision = f32
);
alfven_dsl::include_model!(
    Settling,
    "cases/settling/model.ac",
    conf = "cases/settling/run.conf"
);

pub fn checks() -> Vec<Check> {
    checks![adaptive_dt_in_f64, wave_in_f32, a_loop_between_walls]
}

fn adaptive_dt_in_f64(device: Device) -> Verdict {
    agrees::<AdaptiveDt>(
        device,
        "adaptive_dt",
        Precision::F64,
        adaptive_dt_model::PTX,
    )
}

fn wave_in_f32(device: Device) -> Verdict {
    agrees::<Wave>(device, "wave", Precision::F32, wave_model::PTX)
}

fn a_loop_between_walls(device: Device) -> Verdict {
    agrees::<Settling>(device, "settling", Precision::F64, settling_model::PTX)
}

/// The judge is the interpreter, on the same model compiled at run time.
fn agrees<M: Model<Real: Into<f64>>>(
    device: Device,
    name: &str,
    precision: Precision,
    ptx: &'static str,
) -> Verdict {
    let case = Case::all()
        .find(|case| case.name() == name)
        .ok_or("there is no such case")?;
    let expected = Fields::after(case.builder(precision)?.device(Device::Reference), STEPS)?;
    for device in [Device::Cpu, device] {
        let builder = Simulation::<M>::builder().device(device);
        expected.require_same(&device.to_string(), Fields::after(builder, STEPS))?;
    }
    let simulated =
        Simulation::<M>::builder().custom_backend(move || Box::new(Simulated::embedded(ptx)));
    expected.require_same("the embedded PTX", Fields::after(simulated, STEPS))?;

    // The direct schedule is what stands in while the others are compiled.
    let direct = Simulation::<M>::builder().device(device).schedule("direct");
    let mut sim = start(direct)?;
    sim.advance(sim.steps("step")?, STEPS)?;
    let reports = sim.kernel_reports(sim.steps("step")?)?;
    let is_embedded = reports[0].reason.contains("built into the program");
    assert_eq!(is_embedded, device == Device::Cuda, "{reports:?}");
    expected.require_same("direct", Fields::of(&mut sim))
}
