//! Models that the macros have built into this program.

use super::{Check, Verdict};
use crate::cases::{Case, Fields, STEPS};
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

pub fn checks() -> Vec<Check> {
    checks![adaptive_dt_in_f64, wave_in_f32]
}

fn adaptive_dt_in_f64(device: Device) -> Verdict {
    agrees::<AdaptiveDt>(device, "adaptive_dt", Precision::F64)
}

fn wave_in_f32(device: Device) -> Verdict {
    agrees::<Wave>(device, "wave", Precision::F32)
}

/// The judge is the interpreter, on the same model compiled at run time.
fn agrees<M: Model<Real: Into<f64>>>(device: Device, name: &str, precision: Precision) -> Verdict {
    let case = Case::all()
        .find(|case| case.name() == name)
        .ok_or("there is no such case")?;
    let expected = Fields::after(case.builder(precision)?.device(Device::Reference), STEPS)?;
    for device in [Device::Cpu, device] {
        let builder = Simulation::<M>::builder().device(device);
        expected.require_same(&device.to_string(), Fields::after(builder, STEPS))?;
    }
    Ok(())
}
