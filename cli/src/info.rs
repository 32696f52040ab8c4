//! `alfven info`.

use crate::options::{Options, Scope};
use crate::{Result, print};
use alfven::Run;
use alfven::dynamic::{NamedOption, Setup, Topic, overview};
use clap::Args;

/// Show the back ends and devices, and what a missing one needs
#[derive(Args)]
#[command(
    after_help = "Examples:\n  alfven info\n  mpirun -n 8 alfven info    also the ranks, and the speed between neighbours"
)]
pub struct Arguments {
    #[command(flatten)]
    options: Options<MachineOptions>,
}

struct MachineOptions;

impl Scope for MachineOptions {
    fn takes(option: &NamedOption) -> bool {
        option.topic == Topic::Machine
    }
}

pub fn info(Arguments { options }: &Arguments) -> Result<()> {
    let outcome = alfven::run_ranks(1, |world| {
        let (mut setup, _) = options.apply(Setup::default(), Run::new())?;
        setup.communicator(&world);
        if world.rank() == 0 {
            print(overview())?;
        }
        match setup.survey_ranks()? {
            Some(survey) if world.rank() == 0 => print(format_args!("\n{survey}")),
            _ => Ok(()),
        }
    });
    outcome.map(drop)
}
