//! From text to the syntax tree: [`parse`] preprocesses a model and parses it in its dialect.

use std::path::PathBuf;

use crate::ast;
use crate::diagnostic::Diagnostic;
use crate::source::{SourceMap, Span};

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
pub fn parse(_input: &Input, _options: &ParseOptions) -> Parsed {
    let mut sources = SourceMap::default();
    let _ = sources.add_file(String::new(), None, crate::source::FileKind::Library, "");
    Parsed {
        model: ast::Model::default(),
        sources,
        diagnostics: vec![Diagnostic::error(Span::NOWHERE, "this build has no parser")],
        dialect: Dialect::Current,
        host_defines: Vec::new(),
        stencil_order: 6,
        stencil_order_span: None,
        files_read: Vec::new(),
        env_read: Vec::new(),
    }
}
