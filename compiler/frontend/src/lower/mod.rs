//! From the syntax tree to the IR, by partial evaluation.
//!
//! A kernel is run once, symbolically. Calls are inlined and resolved from the types of their
//! arguments, structs and arrays are split into scalars, loops with constant bounds unroll, and a
//! branch on a constant is not looked at. Any other branch is evaluated both ways and merged:
//!
//! ```text
//! if x < 0 { write(F, -x) }        %1 = lt x, 0
//! else { write(F, x) }             write F, select(%1, neg x, x) if true
//! ```
//!
//! Only what a kernel reaches is checked, as the language requires.

mod builtin;
mod context;
mod control;
mod declare;
mod describe;
mod eval;
mod findings;
mod fit;
mod lints;
mod ranges;
mod report;
mod stored;
mod types;
mod values;

use alfven_ir::{Model, Precision};
use rustc_hash::FxHashMap;

use crate::Options;
use crate::diagnostic::Diagnostic;
use crate::source::{FileId, Span};
use crate::syntax::Parsed;
use context::{Context, Frame};
use declare::{Storage, Symbols};
use findings::Findings;
pub use fit::Fit;
use report::{Outcome, Stop};
use types::{Prim, Ty};
use values::Val;

struct Lowerer<'a> {
    parsed: &'a Parsed,
    /// What `real` stands for.
    real: Prim,
    symbols: Symbols<'a>,
    storage: Storage<'a>,
    model: Model,
    files: FxHashMap<FileId, u32>,
    /// The body under construction.
    cx: Context,
    /// The calls in progress, outermost first. There is always one.
    frames: Vec<Frame<'a>>,
    /// The text that is being lowered, which errors point at.
    at: Span,
    findings: Findings,
    /// What a `ComputeSteps` can call.
    callable: declare::Callable<'a>,
    fit: Fit<'a>,
}

/// What lowering has come to.
pub struct Lowered {
    /// It is complete, unless a diagnostic is an error or it is an outline.
    pub model: Model,
    pub diagnostics: Vec<Diagnostic>,
    /// Whether it has no code.
    pub is_outline: bool,
    /// Whether it has met a limit that the values of `run_const`s might keep it from.
    pub needs_folding: bool,
}

/// Lowers a model that has no syntax errors.
pub fn lower<'a>(parsed: &'a Parsed, options: &Options, fit: Fit<'a>) -> Lowered {
    let (precision, tolerant) = (options.precision, options.tolerant);
    let mut lowerer = Lowerer {
        parsed,
        real: match precision {
            Precision::F32 => Prim::Float,
            Precision::F64 => Prim::Double,
        },
        symbols: Symbols::default(),
        storage: Storage::default(),
        model: Model {
            precision,
            ghost_width: parsed.stencil_order / 2,
            ..Model::default()
        },
        files: FxHashMap::default(),
        cx: Context::new(context::Purpose::Host),
        frames: vec![Frame::default()],
        at: Span::NOWHERE,
        findings: Findings::default(),
        callable: Default::default(),
        fit,
    };
    lowerer.collect_symbols();
    lowerer.declare_types();
    lowerer.declare_globals();
    lowerer.lower_wishes();
    lowerer.begin_code();
    lowerer.lower_kernels(tolerant);
    lowerer.lower_bounds();
    lowerer.lower_steps(tolerant);
    let needs_folding = lowerer.end_code();
    lowerer.list_constants();
    lowerer.describe_storage();
    let own_fields = lowerer.own_fields();
    lowerer.model.scratch = lowerer.model.fields.split_off(own_fields);
    Lowered {
        is_outline: lowerer.fit.is_outline,
        needs_folding,
        model: lowerer.model,
        diagnostics: lowerer.findings.into_diagnostics(),
    }
}
