//! What the commands that take a model share.

use crate::Result;
use crate::options::{Options, Scope};
use alfven::Run;
use alfven::dynamic::{Setup, Simulation};
use clap::Args;
use std::path::PathBuf;

#[derive(Args)]
#[group(skip)]
pub struct Arguments<S: Scope> {
    /// An .ac file, or a folder with model.ac and, if present, run.conf and run.options
    pub model: PathBuf,
    #[command(flatten)]
    pub options: Options<S>,
}

impl<S: Scope> Arguments<S> {
    /// Applies the options to a setup of the model and to `run`.
    pub fn describe(&self, run: Run) -> Result<(Setup, Run)> {
        self.options.apply(Setup::of(&self.model), run)
    }

    /// Builds the simulation and calls `work`. If that fails in one process of a job, the job ends.
    pub fn simulate(
        &self,
        run: Run,
        work: impl Fn(&mut Simulation, Run) -> Result<()> + Sync,
    ) -> Result<()> {
        let outcome = alfven::run_ranks(1, |world| {
            let (mut setup, run) = self.describe(run.clone())?;
            setup.option("tolerant", "true")?;
            setup.communicator(&world);
            let (mut simulation, run) = setup.build_for(run)?;
            work(&mut simulation, run)
        });
        outcome.map(drop)
    }
}

/// The vertices of the whole grid along x, y and z.
pub fn grid_size(simulation: &Simulation) -> [usize; 3] {
    let [z, y, x] = simulation.first_rank().interior().shape();
    [x, y, z]
}

/// Whether this process is the one of its job that reports.
pub fn speaks(simulation: &Simulation) -> bool {
    simulation.first_rank().communicator().rank() == 0
}
