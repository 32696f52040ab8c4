//! `alfven bench`.

mod figures;

use crate::options::Scope;
use crate::simulation::{self, speaks};
use crate::{Result, print};
use alfven::dynamic::{Dynamic, NamedOption, Stepper, Topic};
use alfven::{Run, Simulation};
use clap::Args;
use figures::{BATCHES, Figures, median};
use std::num::NonZeroU64;
use std::time::{Duration, Instant};

/// Tuning takes place during the first steps. The timing starts when it has finished, or after this long.
const LONGEST_WARM_UP: Duration = Duration::from_secs(60);
/// How many steps to take for warming up, and for timing calls and parts one at a time.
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
    simulation: simulation::Arguments<Stepping>,
}

struct Stepping;

impl Scope for Stepping {
    fn takes(option: &NamedOption) -> bool {
        !matches!(option.topic, Topic::Run | Topic::Samples | Topic::Host)
    }
}

pub fn bench(arguments: &Arguments) -> Result<()> {
    let steps = arguments.steps.get();
    arguments
        .simulation
        .simulate(Run::new(), |simulation, run| {
            let figures = simulation.each(|rank| {
                let mut stepper = run.stepper(rank)?;
                measure(rank, &mut stepper, steps)
            })?;
            match speaks(simulation) {
                true if arguments.json => print(figures[0].json(simulation, steps)?),
                true => print(format_args!(
                    "{}\n{}",
                    simulation.describe()?,
                    figures[0].text()
                )),
                false => Ok(()),
            }
        })
}

fn measure(
    simulation: &mut Simulation<Dynamic>,
    stepper: &mut Stepper,
    steps: u64,
) -> alfven::Result<Figures> {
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
        vertices: simulation.interior().shape().iter().product::<usize>() as f64,
        ranks: simulation.communicator().size(),
        parts: (parts.bytes_sent > 0).then_some(parts),
    })
}

/// Whether any rank is still tuning, and still has time to. Collective.
fn is_tuning(simulation: &mut Simulation<Dynamic>, began: Instant) -> alfven::Result<bool> {
    simulation.synchronize()?;
    let is_tuning_here = simulation.is_tuning() && began.elapsed() < LONGEST_WARM_UP;
    let mut anywhere = [f64::from(is_tuning_here)];
    simulation.communicator().max(&mut anywhere)?;
    Ok(anywhere != [0.0])
}
