//! The errors and warnings so far, and the work that they and the limits put an end to.

use rustc_hash::FxHashSet;

use super::{Lowerer, Outcome, Stop};
use crate::diagnostic::Diagnostic;
use crate::limits;
use crate::source::Span;

#[derive(Default)]
pub struct Findings {
    /// Those of the definition in hand.
    errors: Vec<Diagnostic>,
    settled: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
    warned: FxHashSet<(Span, String)>,
    /// The error of a limit, which ends all work.
    exhausted: Option<Diagnostic>,
    /// Whether a limit, that on errors too, has ended the work on one of the user's kernels.
    has_halted: bool,
    /// While it is set, errors are not kept.
    pub is_muted: bool,
    /// Whether the body in hand is to be lowered again, which ends the work on it.
    is_abandoned: bool,
    /// Steps of evaluation so far.
    pub work: usize,
    work_before: usize,
    depth: usize,
}

/// How things stood when the lowering of a body began.
pub struct Attempt {
    counts: (usize, usize),
    work: usize,
}

impl Findings {
    pub fn begin_attempt(&self) -> Attempt {
        Attempt {
            counts: self.counts(),
            work: self.work,
        }
    }

    pub fn abandon_attempt(&mut self) {
        self.is_abandoned = true;
    }

    /// The work of an abandoned attempt counts for the model, but not for the definition.
    pub fn undo_if_abandoned(&mut self, attempt: Attempt) -> bool {
        let is_abandoned = std::mem::take(&mut self.is_abandoned);
        if is_abandoned {
            self.truncate(attempt.counts);
            self.work_before += self.work - attempt.work;
        }
        is_abandoned
    }

    pub fn counts(&self) -> (usize, usize) {
        (self.errors.len(), self.warnings.len())
    }

    pub fn truncate(&mut self, (errors, warnings): (usize, usize)) {
        self.errors.truncate(errors);
        for warning in self.warnings.drain(warnings..) {
            self.warned.remove(&(warning.primary.span, warning.message));
        }
    }

    pub fn add_error(&mut self, error: Diagnostic) {
        // The trips of a loop give one fault in different words.
        let is_same = |old: &Diagnostic| {
            old.primary == error.primary
                && (old.message == error.message || old.calls == error.calls)
        };
        if !self.is_halted() && !self.is_muted && !self.errors.iter().any(is_same) {
            self.errors.push(error);
        }
    }

    /// Keeps a warning, unless it has been given at that place.
    pub fn add_warning(&mut self, warning: Diagnostic) {
        if self
            .warned
            .insert((warning.primary.span, warning.message.clone()))
        {
            self.warnings.push(warning);
        }
    }

    /// Ends the work on one definition, and gives its errors.
    pub fn take_errors(&mut self) -> Vec<Diagnostic> {
        self.work_before = self.work;
        std::mem::take(&mut self.errors)
    }

    /// Makes errors final. The same fault reached from two kernels counts once.
    pub fn settle(&mut self, errors: Vec<Diagnostic>) {
        for error in errors {
            let is_same = |old: &Diagnostic| {
                (old.primary.span, &old.message) == (error.primary.span, &error.message)
            };
            if self.settled.len() < limits::ERRORS && !self.settled.iter().any(is_same) {
                self.settled.push(error);
            }
        }
    }

    pub fn settle_all(&mut self) {
        let errors = self.take_errors();
        self.settle(errors);
    }

    pub fn is_halted(&self) -> bool {
        self.is_abandoned
            || self.exhausted.is_some()
            || self.errors.len().max(self.settled.len()) >= limits::ERRORS
    }

    pub fn note_halt(&mut self) {
        self.has_halted |= self.is_halted();
    }

    pub fn has_met_limit(&self) -> bool {
        self.has_halted || self.is_halted()
    }

    /// Adds to the error of a limit, if there is one.
    pub fn explain_limit(&mut self, note: String) {
        self.exhausted = self.exhausted.take().map(|error| error.note(note));
    }

    pub fn has_warned(&self, span: Span, message: &str) -> bool {
        self.warned.contains(&(span, message.to_owned()))
    }

    pub fn into_diagnostics(mut self) -> Vec<Diagnostic> {
        self.settle_all();
        self.settled.extend(self.exhausted);
        // A misspelt name is often both an error and a warning; the error says more.
        if self.settled.is_empty() {
            super::lints::shorten_unread(&mut self.warnings);
            self.warnings
        } else {
            self.settled
        }
    }
}

impl Lowerer<'_> {
    /// Counts steps of evaluation against the limits.
    pub(super) fn spend(&mut self, steps: usize) -> Outcome<()> {
        self.findings.work += steps;
        let (total, here) = (
            self.findings.work,
            self.findings.work - self.findings.work_before,
        );
        if self.findings.is_halted() {
            Err(Stop)
        } else if here > limits::KERNEL_STEPS {
            self.exhaust(
                "one definition takes",
                limits::KERNEL_STEPS,
                "steps to inline and unroll",
            )
        } else if total > limits::MODEL_STEPS {
            self.exhaust(
                "the model takes",
                limits::MODEL_STEPS,
                "steps to inline and unroll",
            )
        } else {
            Ok(())
        }
    }

    fn exhaust<T>(&mut self, what: &str, limit: usize, unit: &str) -> Outcome<T> {
        const CALLS_SHOWN: usize = 4;
        let mut error = self.error(format!("{what} more than the limit of {limit} {unit}"));
        error
            .calls
            .drain(..error.calls.len().saturating_sub(CALLS_SHOWN));
        self.findings.exhausted = Some(error);
        Err(Stop)
    }

    /// Runs one level of the recursion, which bounds the stack.
    pub(super) fn nested<T>(&mut self, f: impl FnOnce(&mut Self) -> Outcome<T>) -> Outcome<T> {
        self.spend(1)?;
        if self.findings.depth >= limits::INLINED_DEPTH {
            return self.exhaust(
                "calls, blocks and expressions nest",
                limits::INLINED_DEPTH,
                "levels deep",
            );
        }
        self.findings.depth += 1;
        let result = self.watching_floats(f);
        self.findings.depth -= 1;
        result
    }
}
