//! The errors and warnings so far, and the count of work that the limits apply to.

use std::mem;

use rustc_hash::FxHashSet;

use crate::diagnostic::Diagnostic;
use crate::limits;
use crate::source::Span;

#[derive(Default)]
pub struct Findings {
    /// The errors of the current definition. They may yet be dropped, as when nothing uses it.
    errors: Vec<Diagnostic>,
    /// The errors that are final.
    settled: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
    warned: FxHashSet<(Span, String)>,
    /// The error of a limit, which ends all work.
    exhausted: Option<Diagnostic>,
    /// Whether a limit, such as that on the number of errors, has ended the work on one of the user's kernels.
    has_halted: bool,
    /// While it is set, errors are not kept.
    pub is_muted: bool,
    /// Whether the current body must be lowered again from its start, which ends this attempt.
    is_abandoned: bool,
    /// Steps of evaluation so far.
    work: usize,
    /// How many of those were taken before the current definition.
    work_before: usize,
}

/// How things stood when the lowering of a body began.
pub struct Attempt {
    counts: (usize, usize),
    work: usize,
}

impl Findings {
    pub fn work(&self) -> usize {
        self.work
    }

    pub fn work_on_definition(&self) -> usize {
        self.work - self.work_before
    }

    /// Counts steps of evaluation. The next [`spend`](super::Reporter::spend) checks them against the limits.
    pub fn count_work(&mut self, steps: usize) {
        self.work += steps;
    }

    pub fn set_exhausted(&mut self, error: Diagnostic) {
        self.exhausted = Some(error);
    }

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
        let is_abandoned = mem::take(&mut self.is_abandoned);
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
        mem::take(&mut self.errors)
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
            shorten_unread(&mut self.warnings);
            self.warnings
        } else {
            self.settled
        }
    }
}

/// How the warning about an unread local ends.
pub const UNREAD: &str = "is assigned but never read";

/// Generated code has hundreds of unread locals, so only the first few keep their warnings.
fn shorten_unread(warnings: &mut Vec<Diagnostic>) {
    const MOST_UNREAD: usize = 10;
    let mut count = 0;
    warnings.retain(|warning| {
        let is_unread = warning.message.ends_with(UNREAD);
        count += usize::from(is_unread);
        !is_unread || count <= MOST_UNREAD
    });
    if count > MOST_UNREAD {
        let message = format!("in all, {count} locals are assigned but never read");
        let help = "`#define AC_ALLOW_UNREAD`, or `-D AC_ALLOW_UNREAD`, silences these warnings";
        warnings.push(Diagnostic::warning(Span::NOWHERE, message).help(help));
    }
}
