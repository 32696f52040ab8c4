//! `alfven check`.

use crate::model::Checked;
use crate::{Result, note, print, run};
use alfven::__private::backend::check_schedule;
use alfven::__private::offers;
use clap::Args;

const EXAMPLES: &str = "\
With a .conf or a grid, it also finds all that would stop `alfven run` before its first step.
It takes the options of `run`, and runs and writes nothing.

Examples:
  alfven check mhd.ac -D LFORCING=1 -I include
  alfven check mhd.ac --conf big.conf --until 50 --ranks 64";

/// Report a model's errors and warnings, and list what it offers to run
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    #[command(flatten)]
    run: run::Arguments,
}

pub fn check(Arguments { run: arguments }: &Arguments) -> Result<()> {
    let (simulation, restart) = (&arguments.simulation, arguments.restart.as_deref());
    let loaded = simulation.model.load(Checked::EveryKernel, restart)?;
    loaded.warn();
    if let Some(schedule) = &simulation.schedule {
        check_schedule(simulation.machine.backend, schedule)?;
    }
    let model = loaded.settings.model();
    if loaded.describes_run {
        let mut run = arguments.complete(simulation.steps.run(&loaded), Default::default());
        if !run.has_step(model) {
            note(
                "warning: the model has no `ComputeSteps step`, so a run needs --step; no step has been checked",
            );
            run = run.step("");
        }
        simulation.machine.rehearse(&run, &loaded)?;
    }
    print(format_args!(
        "{}: ok\n{}",
        simulation.model.model.display(),
        offers(model)
    ))
}
