//! The state that one lowering shares, and the few operations that change several parts of it together.

use std::mem;

use alfven_ir::{Precision, Value};
use rustc_hash::FxHashSet;

use super::declare::Declarations;
use super::emit::{BodyPurpose, Emitter, EmitterMark};
use super::fit::Fit;
use super::report::{CallFrame, Findings, Reporter};
use super::stored::ArrayPlacement;
use super::symbols::Symbols;
use super::value::losses;
use super::walk::StepCalls;
use super::{Checked, Prim};
use crate::ast::{Expr, Ident};
use crate::source::Span;
use crate::syntax::Parsed;

/// The parts of the state. The [parent module](super) says what each is for.
pub struct Lowering<'a> {
    pub parsed: &'a Parsed,
    pub symbols: &'a Symbols<'a>,
    /// What `real` stands for.
    pub real: Prim,
    pub declared: Declarations<'a>,
    pub code: Emitter,
    pub report: Reporter<'a>,
    pub fit: Fit<'a>,
    pub calls: StepCalls<'a>,
    /// The names whose definitions are being evaluated.
    in_progress: FxHashSet<Span>,
}

/// A moment that [`Lowering::rewind`] can return to.
pub struct Mark {
    code: EmitterMark,
    findings: (usize, usize),
}

impl<'a> Lowering<'a> {
    pub fn new(
        symbols: &'a Symbols<'a>,
        precision: Precision,
        findings: Findings,
        fit: Fit<'a>,
    ) -> Self {
        let real = match precision {
            Precision::F32 => Prim::Float,
            Precision::F64 => Prim::Double,
        };
        Lowering {
            parsed: symbols.parsed,
            symbols,
            real,
            declared: Declarations::new(symbols, precision),
            code: Emitter::new(BodyPurpose::Host),
            report: Reporter::new(symbols, real, findings),
            fit,
            calls: StepCalls::default(),
            in_progress: FxHashSet::default(),
        }
    }

    /// Runs `f` inside a call, where the caller's locals are out of reach.
    pub fn in_frame<T>(&mut self, frame: CallFrame<'a>, f: impl FnOnce(&mut Self) -> T) -> T {
        let (locals, at, location) = (
            mem::take(&mut self.code.state.locals),
            self.report.at,
            self.code.b.at,
        );
        self.report.enter(frame);
        let result = f(self);
        self.report.leave();
        (self.code.state.locals, self.report.at, self.code.b.at) = (locals, at, location);
        result
    }

    /// Evaluates text that stands outside any function, whatever led to it.
    pub fn at_top_level<T>(&mut self, f: impl FnOnce(&mut Self) -> T) -> T {
        let always = self.code.b.constant(true);
        let guard = mem::replace(&mut self.code.guard, always);
        let was_in_global = mem::replace(&mut self.code.placement.is_in_global, true);
        let result = self.in_frame(CallFrame::default(), f);
        (self.code.guard, self.code.placement.is_in_global) = (guard, was_in_global);
        result
    }

    /// Runs `f` with a new, empty body, and returns that body too.
    pub fn in_new_body<T>(
        &mut self,
        purpose: BodyPurpose,
        span: Span,
        f: impl FnOnce(&mut Self) -> T,
    ) -> (T, Emitter) {
        let outer = mem::replace(&mut self.code, Emitter::new(purpose));
        let result = self.in_frame(CallFrame::default(), |cx| {
            cx.move_to(span);
            f(cx)
        });
        (result, mem::replace(&mut self.code, outer))
    }

    /// Evaluates something whose code is not kept, such as a size that must be a constant.
    pub fn in_discarded_body<T>(&mut self, span: Span, f: impl FnOnce(&mut Self) -> T) -> T {
        self.in_new_body(BodyPurpose::Host, span, f).0
    }

    pub fn mark(&self) -> Mark {
        Mark {
            code: self.code.mark(),
            findings: self.report.findings.counts(),
        }
    }

    /// Undoes the code and the findings since `mark`. The caller restores the state.
    pub fn rewind(&mut self, mark: &Mark) {
        self.code.rewind(mark.code);
        self.report.findings.truncate(mark.findings);
    }

    /// Makes `span` the place of the errors and the instructions that follow.
    pub fn move_to(&mut self, span: Span) {
        self.report.at = span;
        // A fault at run time names the user's line, and not that of the prelude or of a library's step.
        let serves_step = self.code.is_in_steps() && self.report.is_in_library_for_user();
        if !self.report.is_in_prelude() && !serves_step {
            self.code.b.at = self.declared.location(span);
        }
    }

    /// The value of a variable that was given none: zero, or for a handle -1.
    pub fn blank(&mut self, prim: Prim) -> Value {
        self.report.findings.count_work(1);
        self.code.b.number(prim.ir(), -i32::from(prim.is_handle()))
    }

    /// Runs `f` one level deeper in the recursion. The depth has a limit, so that the stack cannot overflow.
    pub fn nested<T>(&mut self, f: impl FnOnce(&mut Self) -> Checked<T>) -> Checked<T> {
        self.report.descend()?;
        let result = losses::watching_floats(self, f);
        self.report.ascend();
        result
    }

    /// Runs `f`, whose errors point at `expr`.
    pub fn pointing_at<T>(&mut self, expr: &Expr, f: impl FnOnce(&mut Self) -> T) -> T {
        let outer = mem::replace(&mut self.report.at, expr.span);
        let result = f(self);
        self.report.at = outer;
        result
    }

    /// Runs `f` for the vertices at which `condition` holds.
    pub fn only_if<T>(&mut self, condition: Value, f: impl FnOnce(&mut Self) -> T) -> T {
        let guard = self.code.b.and(self.code.guard, condition);
        let outer = mem::replace(&mut self.code.guard, guard);
        let result = f(self);
        self.code.guard = outer;
        result
    }

    /// As [`Self::in_new_body`], and again for as long as `f` meets further arrays that must be stored.
    pub fn in_restartable_body<T>(
        &mut self,
        purpose: BodyPurpose,
        span: Span,
        mut f: impl FnMut(&mut Self) -> T,
    ) -> (T, Emitter) {
        let mut placement = ArrayPlacement::restartable();
        loop {
            let attempt = self.report.findings.begin_attempt();
            let (result, code) = self.in_new_body(purpose, span, |cx| {
                cx.code.placement = placement;
                f(cx)
            });
            if !self.report.findings.undo_if_abandoned(attempt) {
                return (result, code);
            }
            placement = code.placement.for_next_attempt();
        }
    }

    /// Evaluates the definition of `name`, which must not need itself.
    pub fn defining<T>(
        &mut self,
        name: &Ident,
        f: impl FnOnce(&mut Self) -> Checked<T>,
    ) -> Checked<T> {
        if !self.in_progress.insert(name.span) {
            let error = self.report.error_at(
                name.span,
                format!("`{}` is defined in terms of itself", name.name),
            );
            return Err(self.report.raise(error));
        }
        let outer = mem::replace(&mut self.report.at, name.span);
        let result = self.nested(f);
        self.report.at = outer;
        self.in_progress.remove(&name.span);
        result
    }
}
