//! Generated kernels on a GPU, in every schedule, against the interpreter.

use super::{Check, Verdict};
use crate::trial::{self, Trial};
use alfven::__private::backend::{Request, open};
use alfven::Device;
use alfven_codegen::ptx::{GpuSpec, Schedule};

pub fn checks() -> Vec<Check> {
    let check = |trial: Trial, marches| {
        Check::new(format!("kernels/{}", trial.name), move |device| {
            agree(device, &trial, marches)
        })
    };
    let tables = trial::tables().into_iter().map(|trial| check(trial, 0));
    let random = trial::seeds(60).map(|seed| check(trial::random(seed), 1).quick_if(seed < 6));
    let stencils = trial::seeds(60).map(|seed| check(trial::stencils(seed), 3).quick_if(seed < 10));
    tables.chain(random).chain(stencils).collect()
}

fn agree(device: Device, trial: &Trial, marches: usize) -> Verdict {
    let backend = |schedule: Schedule| {
        let request = Request {
            embedded: "",
            threads: None,
            schedule: Some(&schedule.to_string()),
            choose_gpu: &|_| 0,
        };
        open(device, &request)
    };
    // What fits the smallest card fits all.
    let schedules = trial::schedules(trial, &GpuSpec::typical(GpuSpec::OLDEST_ARCH), marches);
    let failures = trial::disagreements(trial, &schedules, backend);
    if failures.is_empty() {
        Ok(())
    } else {
        Err(failures.join("\n").into())
    }
}
