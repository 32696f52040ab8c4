//! Writes the folders `generated` and `by-hand`, for `benchmarks/large_model.py`.

use alfven_tests::large;
use std::path::PathBuf;
use std::{env, fs, io};

fn main() -> io::Result<()> {
    let root = PathBuf::from(env::args_os().nth(1).unwrap_or_default());
    let generated = large::generated(0, large::IDLE_MODULES);
    for (name, text) in [("generated", generated), ("by-hand", large::by_hand())] {
        let folder = root.join(name);
        fs::create_dir_all(&folder)?;
        fs::write(folder.join("model.ac"), text.model)?;
        fs::write(folder.join("run.conf"), text.conf)?;
    }
    Ok(())
}
