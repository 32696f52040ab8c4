//! `alfven new`.

use crate::{Result, print};
use clap::Args;
use std::fs;
use std::path::{Path, PathBuf};

/// Write a working model to start from
#[derive(Args)]
#[command(after_help = "Examples:\n  alfven new blob\n  alfven new blob --rust")]
pub struct Arguments {
    /// The folder to make
    name: PathBuf,
    /// Make it a Rust crate, whose program runs the model
    #[arg(long)]
    rust: bool,
}

pub fn new(arguments: &Arguments) -> Result<()> {
    let (folder, shown) = (&arguments.name, arguments.name.display().to_string());
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        return Err(format!("{shown} exists and is not empty").into());
    }
    let manifest = manifest(folder);
    let mut files = vec![
        ("model.ac", include_str!("../templates/model.ac")),
        ("run.conf", include_str!("../templates/run.conf")),
    ];
    if arguments.rust {
        files.extend([
            ("Cargo.toml", &manifest[..]),
            ("src/main.rs", include_str!("../templates/main.rs")),
            (".gitignore", "/out\n/target\n"),
        ]);
    }
    for (name, text) in files {
        let path = folder.join(name);
        let written = path
            .parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| fs::write(&path, text));
        written.map_err(|error| format!("cannot write {}: {error}", path.display()))?;
    }
    let quoted = shlex::try_quote(&shown)?;
    let run = match arguments.rust {
        true => format!("cd {quoted}\n  cargo run --release"),
        false => format!("alfven run {quoted} --steps 200 --out out"),
    };
    print(format_args!(
        "wrote {shown}. Next:\n  {run}\n  alfven plot out/latest T --out T.png"
    ))
}

fn manifest(folder: &Path) -> String {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    let name = name.replace(
        |letter: char| !letter.is_ascii_alphanumeric() && letter != '_',
        "-",
    );
    // Cargo refuses a package that starts with a digit, and a program named as one of its folders.
    let is_usable = name.starts_with(char::is_alphabetic)
        && !["alfven", "build", "deps", "examples", "incremental"].contains(&&name[..]);
    let name = if is_usable {
        name
    } else {
        format!("model-{name}")
    };
    let (runtime, macros) = (source_of("runtime"), source_of("dsl"));
    format!(
        r#"[package]
name = "{name}"
version = "0.1.0"
edition = "2024"

[workspace]

[features]
cuda = ["alfven/cuda"]
mpi = ["alfven/mpi"]

[dependencies]
alfven = {runtime}
alfven-dsl = {macros}
"#
    )
}

/// The source of a dependency for `Cargo.toml`: the folder that this command was built from if it still exists, and otherwise
/// the command's version.
fn source_of(folder: &str) -> String {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name(folder);
    match path.to_str().filter(|_| path.join("Cargo.toml").exists()) {
        // A JSON string is a TOML string too.
        Some(path) => format!("{{ path = {} }}", serde_json::Value::from(path)),
        None => format!("\"{}\"", env!("CARGO_PKG_VERSION")),
    }
}
