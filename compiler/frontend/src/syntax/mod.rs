//! From text to the syntax tree: [`parse`] preprocesses a model and parses it in its dialect.

mod dialect;
mod grammar;
mod preprocess;
mod token;

use std::path::PathBuf;

use crate::diagnostic::Diagnostic;
use crate::source::{SourceMap, Span};
use crate::stack::with_large_stack;
use crate::{ast, limits};

const DEFAULT_STENCIL_ORDER: u32 = 6;

/// The main file of a model.
#[derive(Clone, Debug)]
pub enum Input {
    /// A file on disk.
    Path(PathBuf),
    /// Text in memory.
    Text {
        /// What messages call it.
        name: String,
        /// The model.
        text: String,
        /// Where its relative includes start, if anywhere.
        folder: Option<PathBuf>,
    },
}

impl Input {
    /// Text called `model.ac` that has no folder.
    pub fn text(text: impl Into<String>) -> Self {
        Input::Text {
            name: "model.ac".into(),
            text: text.into(),
            folder: None,
        }
    }
}

/// What steers the preprocessor.
#[derive(Clone, Debug, Default)]
pub struct ParseOptions {
    /// Folders searched for includes, after that of the main file and that of the including file.
    pub include_dirs: Vec<PathBuf>,
    /// Macros, each `NAME` (defined as 1) or `NAME=VALUE`.
    pub defines: Vec<String>,
    /// Whether `real` has 32 bits, which makes `AC_DOUBLE_PRECISION` 0.
    pub single_precision: bool,
}

/// The generation of the language that a model is written in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// Today's language, and the early 3.x models that share its syntax.
    Current,
    /// The C-like language of Astaroth 2.x.
    V2,
}

/// `hostdefine NAME value`
#[derive(Clone, Debug)]
pub struct HostDefine {
    /// The macro.
    pub name: ast::Ident,
    /// The rest of the line.
    pub text: String,
    /// Its value, if it is a constant integer expression.
    pub value: Option<i64>,
}

/// All that [`parse`] learnt.
#[derive(Debug)]
pub struct Parsed {
    /// The tree. It is incomplete if there is an error among the diagnostics.
    pub model: ast::Model,
    /// The text that spans point into.
    pub sources: SourceMap,
    /// Errors and warnings.
    pub diagnostics: Vec<Diagnostic>,
    /// The dialect that was recognised.
    pub dialect: Dialect,
    /// Every `hostdefine`, in text order.
    pub host_defines: Vec<HostDefine>,
    /// Twice the ghost width: even, and 6 unless `hostdefine` or `-D` sets `STENCIL_ORDER`.
    pub stencil_order: u32,
    /// Where the stencil order was set, if it was.
    pub stencil_order_span: Option<Span>,
    /// Whether the macro `AC_ALLOW_UNREAD` is defined.
    pub allows_unread: bool,
    /// The files and folders that were read, for rebuilding when one changes.
    pub files_read: Vec<PathBuf>,
    /// The environment variables that were consulted.
    pub env_read: Vec<String>,
}

impl Parsed {
    /// Whether any diagnostic is an error.
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }
}

/// Preprocesses and parses the prelude and then the model.
pub fn parse(input: &Input, options: &ParseOptions) -> Parsed {
    with_large_stack(|| parse_here(input, options))
}

/// As [`parse`], for a caller that already has the large stack.
pub(crate) fn parse_here(input: &Input, options: &ParseOptions) -> Parsed {
    let mut text = preprocess::preprocess(input, options, &[]);
    let (dialect, preamble) = dialect::recognise(&text.tokens, &text.sources);
    if !preamble.is_empty() {
        text = preprocess::preprocess(input, options, preamble);
    }
    let mut diagnostics = text.diagnostics;
    let mut model = ast::Model::default();
    // After a missing header or a broken `#if`, syntax errors would only mislead.
    if !diagnostics.iter().any(Diagnostic::is_error) {
        let (tree, errors) = grammar::model(text.tokens, dialect, &text.sources);
        model = tree;
        diagnostics.extend(errors);
    }
    let order = text
        .host_defines
        .iter()
        .rfind(|define| &*define.name.name == "STENCIL_ORDER");
    let stencil_order = order.and_then(|order| {
        stencil_order(order)
            .map_err(|error| diagnostics.push(*error))
            .ok()
    });
    Parsed {
        model,
        sources: text.sources,
        diagnostics,
        dialect,
        stencil_order: stencil_order.unwrap_or(DEFAULT_STENCIL_ORDER),
        stencil_order_span: order.map(|order| order.name.span),
        host_defines: text.host_defines,
        allows_unread: text.allows_unread,
        files_read: text.files_read.into_iter().collect(),
        env_read: text.env_read.into_iter().collect(),
    }
}

fn stencil_order(define: &HostDefine) -> Result<u32, Box<Diagnostic>> {
    let order = define.value.and_then(|value| u32::try_from(value).ok());
    order
        .filter(|&order| order % 2 == 0 && order <= limits::STENCIL_ORDER)
        .ok_or_else(|| {
            let message = format!(
                "`STENCIL_ORDER` must be an even integer from 0 to {}",
                limits::STENCIL_ORDER
            );
            Diagnostic::error(define.name.span, message)
                .label(format!("set to `{}`", define.text))
                .into()
        })
}
