//! Errors, warnings, refusals at launch, and the limits on work.

use alfven_ir::{Binary, Op, Value};
use rustc_hash::FxHashSet;

use super::declare::Level;
use super::{Lowerer, Prim, Ty, Val};
use crate::diagnostic::Diagnostic;
use crate::limits;
use crate::source::Span;

/// Proof that an error has been reported, or that the kernel has been refused as a whole.
#[derive(Clone, Copy, Debug)]
pub struct Stop;

pub type Outcome<T = Val> = Result<T, Stop>;

#[derive(Default)]
pub struct Findings {
    /// Those of the definition in hand.
    errors: Vec<Diagnostic>,
    settled: Vec<Diagnostic>,
    warnings: Vec<Diagnostic>,
    warned: FxHashSet<(Span, String)>,
    /// The error of a limit, which ends all work.
    exhausted: Option<Diagnostic>,
    /// Steps of evaluation so far.
    pub work: usize,
    work_before: usize,
    depth: usize,
}

impl Findings {
    pub fn counts(&self) -> (usize, usize) {
        (self.errors.len(), self.warnings.len())
    }

    pub fn truncate(&mut self, (errors, warnings): (usize, usize)) {
        self.errors.truncate(errors);
        for warning in self.warnings.drain(warnings..) {
            self.warned.remove(&(warning.primary.span, warning.message));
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
        self.exhausted.is_some() || self.errors.len().max(self.settled.len()) >= limits::ERRORS
    }

    pub fn into_diagnostics(mut self) -> Vec<Diagnostic> {
        self.settle_all();
        self.settled.extend(self.exhausted);
        // A misspelt name is often both an error and a warning; the error says more.
        if self.settled.is_empty() {
            self.warnings
        } else {
            self.settled
        }
    }
}

impl Lowerer<'_> {
    /// An error at the text in hand, with the calls that led there.
    pub(super) fn error(&self, message: impl Into<String>) -> Diagnostic {
        self.error_at(self.at, message)
    }

    pub(super) fn error_at(&self, span: Span, message: impl Into<String>) -> Diagnostic {
        let mut error = Diagnostic::error(span, message);
        for frame in self.frames.iter().rev() {
            let (Some(function), Some((site, arguments))) = (&frame.function, &frame.call) else {
                continue;
            };
            if frame.is_prelude() && error.calls.is_empty() {
                error.primary.span = *site;
            } else {
                let call = self.describe_call(function.name(), arguments);
                error = error.called_from(*site, format!("in this call of `{call}`"));
            }
        }
        error
    }

    pub(super) fn report(&mut self, error: Diagnostic) -> Stop {
        // The trips of a loop give one fault in different words.
        let is_same = |old: &Diagnostic| {
            old.primary == error.primary
                && (old.message == error.message || old.calls == error.calls)
        };
        if !self.findings.is_halted() && !self.findings.errors.iter().any(is_same) {
            self.findings.errors.push(error);
        }
        Stop
    }

    pub(super) fn fail<T>(&mut self, message: impl Into<String>) -> Outcome<T> {
        Err(self.report(self.error(message)))
    }

    /// The error for a value that is not what `expected` describes.
    pub(super) fn mismatch<T>(&mut self, expected: &str, found: &Val) -> Outcome<T> {
        match found {
            Val::Poison => Err(Stop),
            Val::Void => self.fail(format!(
                "expected {expected}, but the function called returns nothing"
            )),
            _ => self.fail(format!(
                "expected {expected}, found `{}`",
                self.describe(found)
            )),
        }
    }

    /// The innermost place in the user's own files that led here.
    pub(super) fn user_site(&self) -> Option<Span> {
        let sites = self
            .frames
            .iter()
            .rev()
            .filter_map(|frame| Some(frame.call.as_ref()?.0));
        std::iter::once(self.at)
            .chain(sites)
            .find(|&span| self.level_of(span) == Level::User)
    }

    /// Warns once, and only about the user's own files.
    pub(super) fn warn(&mut self, warning: Diagnostic) {
        let key = (warning.primary.span, warning.message.clone());
        if self.level_of(key.0) == Level::User && self.findings.warned.insert(key) {
            self.findings.warnings.push(warning);
        }
    }

    pub(super) fn warn_user(&mut self, message: impl Into<String>) {
        if let Some(site) = self.user_site() {
            self.warn(Diagnostic::warning(site, message));
        }
    }

    /// Refuses any launch in which `guard` can hold.
    pub(super) fn refuse_if(&mut self, guard: Value, message: String) {
        if self.decided(guard) == Some(false) {
            return;
        }
        if !self.host_can_rule_out(guard) {
            self.warn_user(format!(
                "{message}, so a kernel that reaches this cannot run"
            ));
        }
        let place = self.location(self.user_site().unwrap_or(self.at));
        let outer = std::mem::replace(&mut self.cx.b.at, place);
        self.cx.b.effect(Op::Fail { message, guard });
        self.cx.b.at = outer;
    }

    /// Whether one of the conditions that make up `guard` is on parameters or arguments.
    fn host_can_rule_out(&self, guard: Value) -> bool {
        let (mut seen, mut pending) = (FxHashSet::default(), vec![guard]);
        while let Some(condition) = pending.pop() {
            match self.cx.b.body()[condition].op {
                Op::Const(_) => {}
                _ if self.cx.b.is_uniform(condition) => return true,
                Op::Binary(Binary::And, a, b) if seen.insert(condition) => pending.extend([a, b]),
                _ => {}
            }
        }
        false
    }

    /// Refuses a launch that gets here. The caller goes on with a value that is never used.
    pub(super) fn unsupported(&mut self, feature: &str) {
        self.refuse_if(self.cx.guard, format!("{feature} is not supported"));
    }

    /// Refuses every launch, for a feature that gives no value to go on with.
    pub(super) fn abandon<T>(&mut self, feature: &str) -> Outcome<T> {
        let message = format!("{feature} is not supported");
        if self.cx.purpose == super::context::Purpose::Host {
            return self.fail(message);
        }
        let always = self.cx.b.constant(true);
        self.refuse_if(always, message);
        Err(Stop)
    }

    /// Whether parameters or arguments decide if the vertex gets here.
    pub(super) fn is_reached_by_choice(&self) -> bool {
        self.decided(self.cx.guard).is_none() && self.cx.b.is_uniform(self.cx.guard)
    }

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
        let result = f(self);
        self.findings.depth -= 1;
        result
    }

    pub(super) fn describe_call(&self, name: &str, arguments: &[Val]) -> String {
        let types: Vec<String> = arguments.iter().map(|val| self.describe(val)).collect();
        format!("{name}({})", types.join(", "))
    }

    /// The type of a value as the user writes it.
    pub(super) fn describe(&self, val: &Val) -> String {
        match val {
            Val::Void | Val::Poison => "nothing".into(),
            Val::Text(_) => "string".into(),
            Val::Scalar(prim, _) => self.type_name(&Ty::Prim(*prim)),
            Val::Aggregate(ty, _) => self.type_name(ty),
            Val::Braces(_) => "{...}".into(),
            Val::Memory(array) => {
                format!("{}[]", self.type_name(&self.storage.memory(*array).element))
            }
        }
    }

    pub(super) fn type_name(&self, ty: &Ty) -> String {
        let (element, dims) = ty.dims();
        let name = match element {
            Ty::Struct(record) => record.name.clone(),
            Ty::Prim(prim) => self.prim_name(*prim),
            Ty::Array(..) => unreachable!("an element is no array"),
        };
        dims.iter()
            .fold(name, |name, length| format!("{name}[{length}]"))
    }

    fn prim_name(&self, prim: Prim) -> String {
        match prim {
            _ if prim == self.real => "real".into(),
            Prim::Ulong => "size_t".into(),
            Prim::Enum(id) => self.model[id].name.clone(),
            Prim::Field => "Field".into(),
            Prim::Profile(axes) => {
                let letters: String = axes.iter().map(|axis| char::from(b'X' + axis)).collect();
                format!("Profile<{letters}>")
            }
            _ => format!("{prim:?}").to_lowercase(),
        }
    }
}
