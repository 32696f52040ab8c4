//! Whole models against their expected results, and against the interpreter bit for bit.

use super::{Check, Verdict};
use crate::cases::{AWKWARD_SIZES, Case, Fields, STEPS, start};
use alfven::__private::Dynamic;
use alfven::{Builder, Device};
use alfven_ir::Precision;
use std::time::Duration;

pub fn checks(device: Device) -> Vec<Check> {
    let mut checks = Vec::new();
    for (number, case) in Case::all().enumerate() {
        for precision in [Precision::F64, Precision::F32] {
            let name = format!("cases/{}/{}", case.name(), precision.real());
            let check = Check::new(&name, move |device| {
                gives_the_expected_bits(device, case, precision)
            });
            let is_double = precision == Precision::F64;
            checks.push(
                check
                    .quick_if(is_double)
                    .only_in_sweeps_if(!is_double && number % 3 != 0),
            );
            if device == Device::Cuda {
                checks.push(Check::new(name + "/tuning", move |device| {
                    tuning_changes_no_bit(device, case, precision)
                }));
            }
        }
    }
    for workload in Case::workloads() {
        let name = format!("workloads/{}", workload.name());
        checks.push(Check::new(name, move |device| {
            let builder = workload.builder(Precision::F64)?;
            workload.verify(&in_each_schedule(device, builder, STEPS)?, 1e-12)
        }));
    }
    checks
}

fn gives_the_expected_bits(device: Device, case: Case, precision: Precision) -> Verdict {
    let tolerance = match precision {
        Precision::F64 => 1e-12,
        // Other rounding may tip the last digit of a half.
        Precision::F32 if case.name() == "half_storage" => 1e-2,
        Precision::F32 => 1e-3,
    };
    case.verify(
        &in_each_schedule(device, case.builder(precision)?, STEPS)?,
        tolerance,
    )?;
    for size in AWKWARD_SIZES {
        let outcome = in_each_schedule(device, case.resized(precision, size)?, 5);
        outcome.map_err(|cause| format!("on {size:?}, {cause}"))?;
    }
    Ok(())
}

/// The interpreter's fields, once the device has given the same.
fn in_each_schedule(device: Device, builder: Builder<Dynamic>, steps: u64) -> Verdict<Fields> {
    let expected = Fields::after(builder.clone().device(Device::Reference), steps)?;
    let builder = builder.device(device);
    expected.require_same("by default", Fields::after(builder.clone(), steps))?;
    for schedule in ["direct", "march"] {
        let builder = builder.clone().schedule(schedule);
        expected.require_same(schedule, Fields::after(builder, steps))?;
    }
    Ok(expected)
}

/// Shortens the `time_step` of a model that blows up within `steps`, as explicit diffusion does on a fine grid.
fn stabilised(mut builder: Builder<Dynamic>, steps: u64) -> Verdict<Builder<Dynamic>> {
    for _ in 0..4 {
        let Err(fault) = Fields::after(builder.clone().schedule("direct"), steps) else {
            return Ok(builder);
        };
        let mut simulation = builder.clone().build()?;
        let time_step = simulation.parameter("time_step").map_err(|_| fault)?;
        let too_long: f64 = simulation.get(time_step)?;
        builder = builder.set(time_step, too_long / 8.0);
    }
    Err("the model fails with every time step".into())
}

/// On a grid that is large enough to be tuned, every candidate computes some of the steps.
fn tuning_changes_no_bit(device: Device, case: Case, precision: Precision) -> Verdict {
    const BATCH: u64 = 12;
    let builder = case.resized(precision, [164, 203, 19])?.device(device);
    let builder = stabilised(builder, BATCH)?;
    let (mut tuned, mut direct) = (start(builder.clone())?, start(builder.schedule("direct"))?);
    for batch in 0..600 {
        // Starting over keeps the fields lively, however long the compiler takes.
        for simulation in [&mut tuned, &mut direct] {
            simulation.run(simulation.steps("init")?)?;
            simulation.advance(simulation.steps("step")?, BATCH)?;
        }
        Fields::of(&mut direct)?.require_same(&format!("batch {batch}"), Fields::of(&mut tuned))?;
        if !tuned.is_tuning() {
            let reports = tuned.kernel_reports(tuned.steps("step")?)?;
            let has_won = |report: &alfven::KernelReport| {
                ["fastest of", "unfused, the step took"]
                    .iter()
                    .any(|words| report.reason.contains(words))
            };
            assert!(
                batch > 0 && reports.iter().any(has_won),
                "no trial ran: {reports:?}"
            );
            return Ok(());
        }
        std::thread::sleep(Duration::from_millis(100));
    }
    Err("tuning does not end".into())
}
