//! The interface for build scripts.

use crate::generate::{Options, Request, generate};
use alfven_frontend::Input;
use std::fmt;
use std::path::{Path, PathBuf};

/// The width of the language's `real`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Precision {
    /// `f32`.
    F32,
    /// `f64`.
    #[default]
    F64,
}

/// Why a model could not be built. It prints as the compiler's report, with the lines at fault.
pub struct Error(String);

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// The same text, since that is what `main` and `unwrap` show.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Error {}

/// A model to compile, with its options. Relative paths start at the crate's `Cargo.toml`.
#[derive(Clone, Debug)]
#[must_use = "nothing happens before `compile`"]
pub struct Build {
    name: String,
    model: PathBuf,
    options: Options,
}

impl Build {
    /// The model in an `.ac` file, to become the Rust type `name` in `$OUT_DIR/name.rs`.
    pub fn new(name: impl Into<String>, model: impl Into<PathBuf>) -> Self {
        Build {
            name: name.into(),
            model: model.into(),
            options: Options::default(),
        }
    }

    /// Sets the width of `real`. The default is `F64`.
    pub fn precision(mut self, precision: Precision) -> Self {
        self.options.precision = precision;
        self
    }

    /// Defines a preprocessor macro, given as `NAME` or `NAME=VALUE`.
    pub fn define(mut self, definition: impl Into<String>) -> Self {
        self.options.defines.push(definition.into());
        self
    }

    /// Adds a folder to search for includes.
    pub fn include(mut self, folder: impl Into<PathBuf>) -> Self {
        self.options.includes.push(folder.into());
        self
    }

    /// Builds in a `.conf` file. Its values become the defaults, which the program can still
    /// change.
    pub fn conf(mut self, file: impl Into<PathBuf>) -> Self {
        self.options.conf = Some(file.into());
        self
    }

    /// Writes the Rust file, and has Cargo run the script again when anything that was read changes.
    /// On a fault it prints the report and ends the build script.
    pub fn compile(self) {
        if let Err(error) = self.try_compile() {
            eprintln!("{error}");
            std::process::exit(1);
        }
    }

    /// As [`Build::compile`], but returns the Rust file's path or the fault.
    pub fn try_compile(self) -> Result<PathBuf, Error> {
        let outside = || Error("error: OUT_DIR is not set; call this from a build script".into());
        let out_dir = std::env::var_os("OUT_DIR").ok_or_else(outside)?;
        let root = std::env::var_os("CARGO_MANIFEST_DIR").unwrap_or_default();
        let (file, instructions) = self.write(root.as_ref(), out_dir.as_ref())?;
        for instruction in instructions {
            println!("cargo::{instruction}");
        }
        Ok(file)
    }

    /// Returns the file and what to tell Cargo.
    pub(crate) fn write(
        self,
        root: &Path,
        out_dir: &Path,
    ) -> Result<(PathBuf, Vec<String>), Error> {
        let unfit = |_| Error(format!("error: `{}` cannot name a Rust type", self.name));
        let request = Request {
            attributes: Default::default(),
            visibility: quote::quote!(pub),
            name: syn::parse_str(&self.name).map_err(unfit)?,
            input: Input::Path(self.model),
            root: root.to_owned(),
            options: self.options,
        };
        let generated = generate(request).map_err(|failures| {
            let reports: Vec<String> = failures.into_iter().map(|failure| failure.report).collect();
            Error(reports.join("\n\n"))
        })?;

        let file = out_dir.join(format!("{}.rs", self.name));
        let items = syn::parse2(generated.items).expect("the generator emits items");
        std::fs::write(&file, prettyplease::unparse(&items))
            .map_err(|error| Error(format!("error: cannot write {}: {error}", file.display())))?;

        let paths = generated
            .paths_read
            .iter()
            .map(|path| format!("rerun-if-changed={}", path.display()));
        let variables = generated
            .variables_read
            .iter()
            .map(|name| format!("rerun-if-env-changed={name}"));
        let warnings = generated
            .warnings
            .lines()
            .map(|line| format!("warning={line}"));
        Ok((file, paths.chain(variables).chain(warnings).collect()))
    }
}
