//! `alfven check`.

use crate::model::{self, Checked};
use crate::{Result, print};
use alfven::__private::offers;
use clap::Args;

/// Report a model's errors and warnings, and list what it offers to run
#[derive(Args)]
#[command(after_help = "Example:\n  alfven check mhd.ac -D LFORCING=1 -I include")]
pub struct Arguments {
    #[command(flatten)]
    input: model::Arguments,
}

pub fn check(Arguments { input }: &Arguments) -> Result<()> {
    let loaded = input.load(Checked::EveryKernel, None)?;
    loaded.warn();
    let (path, offers) = (input.model.display(), offers(loaded.settings.model()));
    print(format_args!("{path}: ok\n{offers}"))
}
