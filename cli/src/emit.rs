//! `alfven emit`.

use crate::model::{self, Checked};
use crate::simulation::{Machine, Steps};
use crate::{Result, print};
use alfven::__private::step::plan;
use alfven::Device;
use alfven_codegen::{ptx, rust};
use alfven_ir::Routine;
use clap::{Args, ValueEnum};

const OLDEST_ARCH: u32 = ptx::Target::OLDEST_ARCH;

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
    /// Force a schedule for the PTX, such as `direct`
    #[arg(long, value_name = "NAME")]
    schedule: Option<String>,
    /// Print the code that a step launches with these parameters, specialised and fused, rather than every kernel
    #[arg(long)]
    planned: bool,
    #[command(flatten)]
    model: model::Arguments,
    #[command(flatten)]
    steps: Steps,
    #[command(flatten)]
    machine: Machine,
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
    let preference: ptx::Preference = arguments.schedule.as_deref().unwrap_or_default().parse()?;
    let is_planned = arguments.planned || matches!(arguments.language, Language::Plan);
    let loaded = arguments.model.load(
        if is_planned {
            Checked::KernelsThatRun
        } else {
            Checked::EveryKernel
        },
        None,
    )?;
    loaded.warn();
    let (model, mut machine) = (loaded.settings.model(), arguments.machine.clone());
    if matches!(
        (arguments.language, machine.backend),
        (Language::Rust, Device::Auto)
    ) {
        machine.backend = Device::Cpu;
    }
    let rehearse = || machine.rehearse(&arguments.steps.run(&loaded), &loaded);
    let routines = || -> Result<Vec<(Routine, ptx::Grid)>> {
        Ok(match is_planned {
            true => {
                let rehearsal = rehearse()?;
                plan::routines(rehearsal.step(), model, &rehearsal.grid)
                    .into_iter()
                    .map(|(routine, geometry)| (routine, ptx::Grid::of(&geometry, model.precision)))
                    .collect()
            }
            false => ptx::every_kernel(model),
        })
    };
    let code = match arguments.language {
        Language::Plan => rehearse()?.text(model),
        Language::Ptx => ptx::module(&routines()?, arguments.arch, &preference),
        Language::Rust => rust::module(&Vec::from_iter(
            routines()?.into_iter().map(|(routine, _)| routine),
        )),
        Language::Ir if is_planned => routines()?
            .iter()
            .map(|(routine, _)| format!("launch {}\n{routine}\n", routine.name))
            .collect(),
        Language::Ir => model.to_string(),
    };
    print(code.trim_end())
}
