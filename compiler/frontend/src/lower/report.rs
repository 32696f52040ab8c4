//! Raising errors, warnings and refusals at launch.

use alfven_ir::{Binary, Op, Value};
use rustc_hash::FxHashSet;

use super::context::Purpose;
use super::declare::Level;
use super::{Lowerer, Val};
use crate::diagnostic::Diagnostic;

use crate::source::Span;

/// Proof that an error has been reported, or that the kernel has been refused as a whole.
#[derive(Clone, Copy, Debug)]
pub struct Stop;

pub type Outcome<T = Val> = Result<T, Stop>;

/// The first few names in backticks, and how many more there are. None if there are no names.
pub fn listed<'a>(mut names: impl Iterator<Item = &'a str>) -> Option<String> {
    const MOST_LISTED: usize = 8;
    let first = names.by_ref().take(MOST_LISTED);
    let first = Vec::from_iter(first.map(|name| format!("`{name}`"))).join(", ");
    match names.count() {
        0 => Some(first).filter(|text| !text.is_empty()),
        more => Some(format!("{first} and {more} more")),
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
        self.findings.add_error(error);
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
        if self.level_of(warning.primary.span) == Level::User {
            self.findings.add_warning(warning);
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
        if self.cx.purpose != Purpose::Steps && !self.host_can_rule_out(guard) {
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
        if matches!(self.cx.purpose, Purpose::Host | Purpose::Steps) {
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
}
