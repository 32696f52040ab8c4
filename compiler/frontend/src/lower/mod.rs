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
//!
//! # State
//!
//! Each of these types keeps one kind of state. A [`Lowering`], which is called `cx` everywhere,
//! carries the first five. A function that needs only one of them takes only that one.
//!
//! | Type | What it knows |
//! |---|---|
//! | [`Symbols`](symbols::Symbols) | Which declaration each global name means. It is read-only. |
//! | [`Declarations`](declare::Declarations) | The model so far, and where each global lives. |
//! | [`Emitter`](emit::Emitter) | The body under construction, and the condition under which it runs. |
//! | [`Reporter`](report::Reporter) | The place in the text, the calls that led there, the errors and the limits. |
//! | [`Fit`] | The values of `run_const`s that are compiled in, if any are. |
//! | `Scope` | The names of one function's locals. Only [`walk`] has it. |
//!
//! # Work
//!
//! | Module | What it does |
//! |---|---|
//! | [`declare`] | Gives types, fields, parameters and arrays their places in the model. |
//! | [`bodies`] | Makes kernels, boundary conditions and `ComputeSteps`. |
//! | [`walk`] | Walks statements and expressions, and inlines calls. |
//! | [`builtin`] | Provides the functions that are not written in `.ac`. |
//! | [`value`], [`stored`] | Converts, indexes and combines values, in scalars or in local memory. |
//! | [`fields`] | Reads and sets fields and profiles. |
//! | [`host`], [`refuse`] | Makes the bodies that the host evaluates, and refuses what cannot run. |
//!
//! A global is evaluated where it is first used, so the other modules sometimes need the value of
//! some text, such as the size of an array. They ask [`walk::top_level`] for it.

mod bodies;
mod builtin;
mod declare;
mod emit;
mod fields;
mod fit;
mod host;
mod lowering;
mod refuse;
mod report;
mod stored;
mod symbols;
mod value;
mod walk;

use alfven_ir::Model;

use crate::Options;
use crate::diagnostic::Diagnostic;
use crate::syntax::Parsed;
pub use fit::Fit;
use lowering::Lowering;
use report::{Checked, Findings, Reported};
use value::{Prim, Ty, Val};

/// The result of [`lower`].
pub struct Lowered {
    /// It is complete, unless a diagnostic is an error or it is an outline.
    pub model: Model,
    pub diagnostics: Vec<Diagnostic>,
    /// Whether the model has only its declarations, and no code.
    pub is_outline: bool,
    /// Whether the model passes a limit that it might keep if the values of its `run_const`s were compiled in.
    pub needs_folding: bool,
}

/// Lowers a model that has no syntax errors.
pub fn lower(parsed: &Parsed, options: &Options, fit: Fit) -> Lowered {
    let mut findings = Findings::default();
    let symbols = symbols::collect(parsed, &mut findings);
    let mut cx = Lowering::new(&symbols, options.precision, findings, fit);
    declare::before_code(&mut cx);
    cx.fit.begin_code(cx.declared.model(), &symbols);
    if cx.fit.is_outline() {
        declare::globals::bind_on_demand(&mut cx);
    }
    bodies::lower_all(&mut cx, options.tolerant);
    let (folded, needs_folding) = cx
        .fit
        .end_code(cx.declared.model(), &mut cx.report.findings);
    declare::after_code(&mut cx);
    Lowered {
        is_outline: cx.fit.is_outline(),
        needs_folding,
        model: Model {
            folded,
            ..cx.declared.into_model()
        },
        diagnostics: cx.report.findings.into_diagnostics(),
    }
}
