//! `alfven emit`.

use crate::model::{self, Checked};
use crate::{Result, print};
use alfven_codegen::{ptx, rust};
use alfven_ir::Routine;
use clap::{Args, ValueEnum};

const OLDEST_ARCH: u32 = ptx::Target::OLDEST_ARCH;

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    /// One module for an NVIDIA GPU
    Ptx,
    /// Plain Rust, with a function that computes one vertex
    Rust,
    /// The intermediate representation
    Ir,
}

/// Print the code of every kernel
#[derive(Args)]
#[command(after_help = "Example:\n  alfven emit ptx examples/mhd --arch sm_90 > mhd.ptx")]
pub struct Arguments {
    language: Language,
    /// The GPU that the PTX is for
    #[arg(long, value_name = "sm_NN", default_value = "sm_80", value_parser = arch)]
    arch: u32,
    /// Force a schedule for the PTX, such as `direct`
    #[arg(long, value_name = "NAME")]
    schedule: Option<String>,
    #[command(flatten)]
    model: model::Arguments,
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
    let loaded = arguments.model.load(Checked::EveryKernel, None)?;
    loaded.warn();
    let model = loaded.settings.model();
    let code = match arguments.language {
        Language::Ptx => ptx::module_with(model, arguments.arch, &preference),
        Language::Rust => {
            let routines = model
                .kernels
                .iter()
                .map(|kernel| Routine::new(&kernel.name, model.precision, &kernel.body));
            rust::module(&Vec::from_iter(routines))
        }
        Language::Ir => model.to_string(),
    };
    print(code.trim_end())
}
