//! `alfven bench`.

mod figures;

use crate::simulation::{self, Simulation, describe, grid_size};
use crate::{Result, print};
use alfven::__private::Stepper;
use clap::Args;
use figures::{BATCHES, Figures, median};
use std::num::NonZeroU64;
use std::time::{Duration, Instant};

/// Tuning rides on the first launches, and is waited for this long at most.
const LONGEST_WARM_UP: Duration = Duration::from_secs(60);
/// For warming up, and for timing calls and parts one at a time.
const FEW_STEPS: u64 = 8;

const EXAMPLES: &str = "\
Examples:
  alfven bench examples/mhd --set 'AC_ngrid={256,256,256}' --set dt=1e-4
  alfven bench examples/heat --schedule direct --json";

/// Time a model's step, and say how each kernel runs
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    /// The steps in each of the five timed batches
    #[arg(long, value_name = "N", default_value = "20")]
    steps: NonZeroU64,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    simulation: simulation::Arguments,
}

pub fn bench(arguments: &Arguments) -> Result<()> {
    arguments.simulation.on_ranks(None, |simulation, run| {
        let mut stepper = run.stepper(simulation)?;
        let figures = measure(simulation, &mut stepper, arguments.steps.get())?;
        match simulation.communicator().rank() {
            0 if arguments.json => print(figures.json(simulation, arguments.steps.get())?),
            0 => print(format_args!(
                "{}\n{}",
                describe(simulation)?,
                figures.text()
            )),
            _ => Ok(()),
        }
    })
}

fn measure(simulation: &mut Simulation, stepper: &mut Stepper, steps: u64) -> Result<Figures> {
    let few = steps.min(FEW_STEPS);
    stepper.advance(simulation, few)?;
    let began = Instant::now();
    while is_tuning(simulation, began)? {
        stepper.advance(simulation, steps.clamp(FEW_STEPS, 4 * FEW_STEPS))?;
    }
    let mut batches = [0.0; BATCHES];
    for batch in &mut batches {
        simulation.synchronize()?;
        let began = Instant::now();
        stepper.advance(simulation, steps)?;
        simulation.synchronize()?;
        *batch = 1e3 * began.elapsed().as_secs_f64() / steps as f64;
    }
    let mut kernels = stepper.kernel_reports(simulation)?;
    let mut launches = kernels
        .iter_mut()
        .filter(|(report, _)| report.schedule != "fused");
    match (launches.next(), launches.next()) {
        (Some((_, seconds)), None) => *seconds = Some(median(batches) / 1e3),
        _ => {
            stepper.time_calls(simulation, steps.min(2 * FEW_STEPS))?;
            kernels = stepper.kernel_reports(simulation)?;
        }
    }
    let kernels = kernels
        .into_iter()
        .map(|(report, seconds)| (report, seconds.map(|seconds| 1e3 * seconds)));
    let parts = simulation.time_parts(few, |simulation| stepper.advance(simulation, few))?;
    Ok(Figures {
        batches,
        kernels: kernels.collect(),
        bandwidth: Stepper::copy_bandwidth(simulation)?,
        vertices: grid_size(simulation)?.into_iter().map(f64::from).product(),
        ranks: simulation.communicator().size(),
        parts: (parts.bytes_sent > 0).then_some(parts),
    })
}

/// Whether any rank is still tuning, and still has time to. Collective.
fn is_tuning(simulation: &mut Simulation, began: Instant) -> Result<bool> {
    simulation.synchronize()?;
    let is_tuning_here = simulation.is_tuning() && began.elapsed() < LONGEST_WARM_UP;
    let mut anywhere = [f64::from(is_tuning_here)];
    simulation.communicator().max(&mut anywhere)?;
    Ok(anywhere != [0.0])
}
