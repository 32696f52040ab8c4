//! The entry point: from text to a model.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use alfven_ir::{Model, Precision, Settings};

use crate::diagnostic::Diagnostic;
use crate::lower::{Fit, Lowered, lower};
use crate::source::{SourceMap, Span};
use crate::stack::with_large_stack;
use crate::syntax::{self, Dialect, HostDefine, Input, ParseOptions, Parsed};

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

/// How far a model gets without the values of its parameters.
#[derive(Debug)]
pub enum Compilation {
    /// It serves any values.
    Done(Box<Compiled>),
    /// It has a `field_order`, or it passes the limits unless its `run_const` values are folded in.
    Waiting(Box<Outline>),
}

/// A model whose code waits for the values of its `run_const`s.
#[derive(Debug)]
pub struct Outline {
    /// All its declarations, with the fields in their own order, and no code.
    pub model: Arc<Model>,
    parsed: Parsed,
    options: Options,
    is_too_large: bool,
}

/// Compiles a model, for its defaults if it needs values. The report of a failure holds at least one error.
pub fn compile(input: &Input, options: &Options) -> Result<Compiled, Box<Report>> {
    match begin(input, options)? {
        Compilation::Done(compiled) => Ok(*compiled),
        Compilation::Waiting(outline) => outline.complete(&Settings::new(outline.model.clone())),
    }
}

/// Compiles a model as far as that needs no values.
pub fn begin(input: &Input, options: &Options) -> Result<Compilation, Box<Report>> {
    with_large_stack(|| {
        let parsed = syntax::parse_here(
            input,
            &ParseOptions {
                include_dirs: options.include_dirs.clone(),
                defines: options.defines.clone(),
                single_precision: options.precision == Precision::F32,
            },
        );
        if parsed.has_errors() {
            return Err(Box::new(report(&parsed, Vec::new())));
        }
        let mut lowered = lower(&parsed, options, Fit::default());
        let is_too_large = lowered.needs_folding;
        if is_too_large {
            lowered = lower(&parsed, options, Fit::outline());
        }
        let is_outline = lowered.is_outline;
        let compiled = conclude(&parsed, lowered)?;
        Ok(match is_outline {
            false => Compilation::Done(Box::new(compiled)),
            true => Compilation::Waiting(Box::new(Outline {
                model: Arc::new(compiled.model),
                parsed,
                options: options.clone(),
                is_too_large,
            })),
        })
    })
}

impl Outline {
    /// Compiles the code for these settings of [`Outline::model`].
    ///
    /// Values are folded in only where nothing else serves. That changes which sums fuse, and so a model that
    /// a program can compile in for any values has the same bits when it is loaded.
    pub fn complete(&self, settings: &Settings) -> Result<Compiled, Box<Report>> {
        with_large_stack(|| {
            let order = settings.clone().field_order().map_err(|why| {
                let error = Diagnostic::error(Span::NOWHERE, why.0);
                Box::new(report(&self.parsed, vec![error]))
            })?;
            let lower_for = |values| lower(&self.parsed, &self.options, Fit::of(&order, values));
            let general = (!self.is_too_large).then(|| lower_for(None));
            let general = general.filter(|lowered| !lowered.needs_folding);
            conclude(
                &self.parsed,
                general.unwrap_or_else(|| lower_for(Some(settings))),
            )
        })
    }
}

fn conclude(parsed: &Parsed, lowered: Lowered) -> Result<Compiled, Box<Report>> {
    let report = report(parsed, lowered.diagnostics);
    if report.diagnostics.iter().any(Diagnostic::is_error) {
        return Err(Box::new(report));
    }
    Ok(Compiled {
        model: lowered.model,
        dialect: parsed.dialect,
        host_defines: parsed.host_defines.clone(),
        report,
    })
}

fn report(parsed: &Parsed, later: Vec<Diagnostic>) -> Report {
    Report {
        diagnostics: parsed.diagnostics.iter().cloned().chain(later).collect(),
        sources: parsed.sources.clone(),
        files_read: parsed.files_read.clone(),
        env_read: parsed.env_read.clone(),
    }
}
