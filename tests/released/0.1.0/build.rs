//! The build script of a user's crate, with every option.

use alfven_kernels_gen::{Build, Error, Precision};
use std::path::PathBuf;

fn main() {
    Build::new("Scripted", "models/decay.ac")
        .precision(Precision::F32)
        .define("START=8.0")
        .include("models/headers")
        .conf("models/decay.conf")
        .compile();

    let headerless: Result<PathBuf, Error> = Build::new("Broken", "models/decay.ac").try_compile();
    assert!(headerless.unwrap_err().to_string().contains("halving.h"));
}
