//! `alfven new`.

use crate::{Result, print};
use clap::Args;
use std::fs;
use std::path::PathBuf;

/// Write a working model to start from
#[derive(Args)]
#[command(after_help = "Examples:\n  alfven new blob\n  alfven new blob --rust")]
pub struct Arguments {
    /// The folder to make
    name: PathBuf,
}

pub fn new(arguments: &Arguments) -> Result<()> {
    let (folder, shown) = (&arguments.name, arguments.name.display());
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(format!("{shown} exists and is not empty").into());
    }
    let files = [("model.ac", include_str!("../templates/model.ac")), ("run.conf", include_str!("../templates/run.conf"))];
    for (name, text) in files {
        let written = fs::create_dir_all(folder).and_then(|()| fs::write(folder.join(name), text));
        written.map_err(|error| format!("cannot write {}: {error}", folder.join(name).display()))?;
    }
    let quoted = shlex::try_quote(&shown.to_string())?.into_owned();
    print(format_args!("wrote {shown}. Next:\n  alfven run {quoted} --steps 200 --out out\n  alfven plot out/latest T --out T.png"))
}
