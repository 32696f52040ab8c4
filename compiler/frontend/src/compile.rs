//! The entry point: from text to a model.

use std::fmt;
use std::path::PathBuf;

use alfven_ir::{Model, Precision};

use crate::diagnostic::Diagnostic;
use crate::lower::lower;
use crate::source::SourceMap;
use crate::stack::with_large_stack;
use crate::syntax::{self, Dialect, HostDefine, Input, ParseOptions};

/// How to compile.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The width of `real`.
    pub precision: Precision,
    /// Further folders to search for includes.
    pub include_dirs: Vec<PathBuf>,
    /// Macros, each `NAME` or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// Whether errors in a kernel are put off until it is launched. Its body is then one `Op::Fail`
    /// that holds the rendered errors.
    pub tolerant: bool,
}

/// A model, and what else the compiler learnt.
#[derive(Debug)]
pub struct Compiled {
    /// The model.
    pub model: Model,
    /// The dialect that it is written in.
    pub dialect: Dialect,
    /// Every `hostdefine`, in text order.
    pub host_defines: Vec<HostDefine>,
    /// The warnings, and what was read.
    pub report: Report,
}

/// The diagnostics of one compilation, and all that it read. It displays as text for a terminal.
#[derive(Debug)]
pub struct Report {
    /// Errors and warnings.
    pub diagnostics: Vec<Diagnostic>,
    /// The text that they point into.
    pub sources: SourceMap,
    /// The files and folders that were read.
    pub files_read: Vec<PathBuf>,
    /// The environment variables that were consulted.
    pub env_read: Vec<String>,
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let rendered = self.diagnostics.iter().map(|one| one.render(&self.sources));
        f.write_str(rendered.collect::<Vec<_>>().join("\n").trim_end())
    }
}

impl std::error::Error for Report {}

/// Compiles a model. The report of a failure holds at least one error.
pub fn compile(input: &Input, options: &Options) -> Result<Compiled, Box<Report>> {
    with_large_stack(|| compile_here(input, options))
}

fn compile_here(input: &Input, options: &Options) -> Result<Compiled, Box<Report>> {
    let mut parsed = syntax::parse_here(
        input,
        &ParseOptions {
            include_dirs: options.include_dirs.clone(),
            defines: options.defines.clone(),
            single_precision: options.precision == Precision::F32,
        },
    );
    let mut model = Model::default();
    if !parsed.has_errors() {
        let diagnostics;
        (model, diagnostics) = lower(&parsed, options.precision, options.tolerant);
        parsed.diagnostics.extend(diagnostics);
    }
    let has_failed = parsed.has_errors();
    let report = Report {
        diagnostics: parsed.diagnostics,
        sources: parsed.sources,
        files_read: parsed.files_read,
        env_read: parsed.env_read,
    };
    if has_failed {
        return Err(Box::new(report));
    }
    Ok(Compiled {
        model,
        dialect: parsed.dialect,
        host_defines: parsed.host_defines,
        report,
    })
}
