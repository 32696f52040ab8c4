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
mod lints;
mod ranges;
mod report;
mod stored;
mod types;
mod values;

use alfven_ir::{Model, Precision};
use rustc_hash::FxHashMap;

use crate::diagnostic::Diagnostic;
use crate::source::{FileId, Span};
use crate::syntax::Parsed;
use context::{Context, Frame};
use declare::{Storage, Symbols};
use findings::Findings;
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
}

/// Lowers a model that has no syntax errors. It is complete unless a diagnostic is an error.
pub fn lower(parsed: &Parsed, precision: Precision, tolerant: bool) -> (Model, Vec<Diagnostic>) {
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
    };
    lowerer.collect_symbols();
    lowerer.declare_types();
    lowerer.declare_globals();
    lowerer.lower_kernels(tolerant);
    lowerer.lower_bounds();
    lowerer.lower_steps(tolerant);
    lowerer.list_constants();
    lowerer.describe_storage();
    let own_fields = lowerer.own_fields();
    lowerer.model.scratch = lowerer.model.fields.split_off(own_fields);
    (lowerer.model, lowerer.findings.into_diagnostics())
}
