//! `alfven emit`.

use crate::options::Scope;
use crate::{Result, print, simulation};
use alfven::Run;
use alfven::dynamic::{Code, NamedOption, Topic};
use clap::{Args, ValueEnum};

const OLDEST_ARCH: u32 = Code::OLDEST_ARCH;

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    /// What a step will do: its launches, walls, exchanges and buffers
    Plan,
    /// One module for an NVIDIA GPU
    Ptx,
    /// Plain Rust, with a function that computes one vertex
    Rust,
    /// The intermediate representation
    Ir,
}

const EXAMPLES: &str = "\
Examples:
  alfven emit plan examples/mhd --ranks 4
  alfven emit ptx examples/mhd --arch sm_90 > mhd.ptx
  alfven emit ptx examples/mhd --planned";

/// Print the plan of a step, or the code of the kernels
#[derive(Args)]
#[command(after_help = EXAMPLES)]
pub struct Arguments {
    language: Language,
    /// The GPU that the PTX is for
    #[arg(long, value_name = "sm_NN", default_value = "sm_80", value_parser = arch)]
    arch: u32,
    /// Print the code that a step launches with these parameters, specialised and fused, rather than every kernel
    #[arg(long)]
    planned: bool,
    #[command(flatten)]
    simulation: simulation::Arguments<Planning>,
}

struct Planning;

impl Scope for Planning {
    fn takes(option: &NamedOption) -> bool {
        matches!(option.topic, Topic::Model | Topic::Steps | Topic::Machine)
            || option.name == "schedule"
    }
}

fn arch(text: &str) -> std::result::Result<u32, String> {
    let number = text
        .trim_start_matches("sm_")
        .trim_end_matches('a')
        .parse()
        .ok();
    let known = number.filter(|number| (OLDEST_ARCH..1000).contains(number));
    known.ok_or_else(|| format!("expected sm_{OLDEST_ARCH} or later, such as sm_90"))
}

pub fn emit(arguments: &Arguments) -> Result<()> {
    let code = match arguments.language {
        Language::Plan => Code::Plan,
        Language::Ptx => Code::Ptx(arguments.arch),
        Language::Rust => Code::Rust,
        Language::Ir => Code::Ir,
    };
    let is_planned = arguments.planned || code == Code::Plan;
    let (mut setup, run) = arguments.simulation.describe(Run::new())?;
    setup.option("tolerant", is_planned.to_string())?;
    print(setup.emit(code, &run, is_planned)?.trim_end())
}
