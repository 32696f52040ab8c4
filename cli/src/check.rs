//! `alfven check`.

use crate::{Result, print, run, simulation};
use alfven::Run;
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
    simulation: simulation::Arguments<run::Everything>,
}

pub fn check(Arguments { simulation }: &Arguments) -> Result<()> {
    let (setup, run) = simulation.describe(Run::new())?;
    let offers = setup.check(&run)?;
    print(format_args!("{}: ok\n{offers}", simulation.model.display()))
}
