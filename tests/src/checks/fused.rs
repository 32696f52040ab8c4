//! Whole models with all their calls fused that can be, in random tiles, against the interpreter.
//! Where there is no GPU, the PTX simulator stands in.

use super::{Check, Verdict};
use crate::cases::{Case, Fields, start};
use crate::simulated::Simulated;
use crate::trial;
use alfven::{Device, Distribution};
use alfven_codegen::ptx::{March, Preference, Schedule};
use alfven_ir::Precision;
use fastrand::Rng;

/// The models whose launches must hold several stencil calls, and some whose launches may.
const FUSING: [&str; 9] = [
    "elastic",
    "gray_scott",
    "hdiff",
    "heat",
    "heat_walls",
    "shallow",
    "stokes",
    "wave",
    "acoustic_sponge",
];
const OTHERS: [&str; 3] = ["cg", "adaptive_dt", "leaky_corners"];
const SIZES: [[i32; 3]; 4] = [[37, 11, 9], [20, 18, 16], [66, 10, 12], [12, 25, 19]];

pub fn checks(device: Device) -> Vec<Check> {
    let is_listed = |case: &Case| FUSING.contains(&case.name()) || OTHERS.contains(&case.name());
    let cases = Case::all().chain(Case::workloads()).filter(is_listed);
    let seeds = || trial::seeds(if device == Device::Cuda { 6 } else { 2 });
    let mut checks = Vec::new();
    for (number, case) in cases.enumerate() {
        checks.extend(seeds().map(|seed| {
            let name = format!("fused/{number}-{}/{seed}", case.name());
            Check::new(name, move |device| agrees(device, case, seed, number))
                .quick_if(seed == 0)
                .only_in_sweeps_if(seed != number as u64 % 4)
        }));
    }
    checks
}

/// Seed 0 has one rank, and on the simulator leaves the tiles to the cost model. Seed 1 has two thick ranks.
/// In both, what can be fused must be.
fn agrees(device: Device, case: Case, seed: u64, number: usize) -> Verdict {
    let mut rng = Rng::with_seed(seed << 8 | number as u64);
    let precision = [Precision::F64, Precision::F32][rng.usize(..2)];
    let (size, ranks) = match seed {
        0 => (SIZES[number % SIZES.len()], 1),
        1 => ([20, 18, 16], 2),
        _ => (SIZES[rng.usize(..SIZES.len())], rng.usize(1..=4)),
    };
    let fuse = rng.u32(2..=4);
    let batches = [rng.u64(4..=8), rng.u64(1..=3)];
    let marches = (0..if seed == 0 { 0 } else { 12 }).map(|_| trial::march(&mut rng));
    let roomy = [(2, [32, 16]), (1, [64, 1])].map(|(along, threads)| March {
        along,
        threads,
        ..March::default()
    });
    let schedules = marches
        .chain(roomy)
        .map(|march| Schedule::March(March { fuse, ..march }));
    let schedules = Vec::from_iter(schedules);
    let spelt = Vec::from_iter(schedules.iter().map(Schedule::to_string)).join(" ");
    let preference = match seed {
        0 => Preference::Tuned,
        _ => Preference::Among(schedules),
    };

    let builder = case.resized(precision, size)?;
    let mut judge = start(builder.clone().device(Device::Reference))?;
    let mut expected = Vec::new();
    for steps in batches {
        judge.advance(judge.steps("step")?, steps)?;
        expected.push(Fields::of(&mut judge)?);
    }
    let builder = match device {
        Device::Cuda => builder.device(device).schedule(spelt),
        _ => builder.custom_backend(move || Box::new(Simulated::new(90, preference.clone(), 0))),
    };
    alfven::run_ranks(ranks, |comm| -> Verdict {
        let builder = builder.clone().distribution(Distribution::default());
        let mut simulation = start(builder.communicator(&comm))?;
        let step = simulation.steps("step")?;
        for (steps, expected) in batches.into_iter().zip(&expected) {
            simulation.advance(step, steps)?;
            let how =
                format!("{size:?} in {precision:?} on {ranks} ranks, after {batches:?} steps");
            expected.require_same(&how, Fields::of(&mut simulation))?;
        }
        let reports = simulation.kernel_reports(step)?;
        let is_fused =
            (reports.iter()).any(|call| call.schedule == "fused" || call.fused_calls > 1);
        match is_fused || seed > 1 || !FUSING.contains(&case.name()) {
            true => Ok(()),
            false => Err(format!("nothing was fused: {reports:#?}").into()),
        }
    })?;
    Ok(())
}
