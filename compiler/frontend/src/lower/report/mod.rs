//! Errors and warnings: where they point, how they spell types, and the limits that end the work.

mod findings;

use std::rc::Rc;

use super::symbols::{Callable, Level, Symbols};
use super::{Prim, Ty, Val};
use crate::diagnostic::Diagnostic;
use crate::limits;
use crate::source::Span;
pub use findings::{Findings, UNREAD};

/// A call in progress. The default is the text outside all functions.
#[derive(Default)]
pub struct CallFrame<'a> {
    function: Option<Rc<Callable<'a>>>,
    /// Where it was called, and with what.
    call: Option<(Span, Vec<Val>)>,
}

impl<'a> CallFrame<'a> {
    pub fn of(function: Rc<Callable<'a>>, call: Option<(Span, Vec<Val>)>) -> Self {
        CallFrame {
            function: Some(function),
            call,
        }
    }

    fn level(&self) -> Option<Level> {
        self.function.as_ref().map(|function| function.level)
    }
}

/// Proof that an error has been reported, or that the kernel has been refused as a whole.
#[derive(Clone, Copy, Debug)]
pub struct Reported;

/// A result whose error has been reported already.
pub type Checked<T = Val> = Result<T, Reported>;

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

/// Knows which text is being lowered, and raises errors there.
pub struct Reporter<'a> {
    /// The text that is being lowered, which errors point at.
    pub at: Span,
    pub findings: Findings,
    /// The calls in progress, outermost first.
    frames: Vec<CallFrame<'a>>,
    /// How deep calls, blocks and expressions are nested.
    depth: usize,
    symbols: &'a Symbols<'a>,
    real: Prim,
}

impl<'a> Reporter<'a> {
    pub fn new(symbols: &'a Symbols<'a>, real: Prim, findings: Findings) -> Self {
        Reporter {
            at: Span::NOWHERE,
            findings,
            frames: Vec::new(),
            depth: 0,
            symbols,
            real,
        }
    }

    pub fn enter(&mut self, call: CallFrame<'a>) {
        self.frames.push(call);
    }

    pub fn leave(&mut self) {
        self.frames.pop();
    }

    /// Whose function is being lowered, if any is.
    fn level(&self) -> Option<Level> {
        self.frames.last()?.level()
    }

    pub fn is_in_prelude(&self) -> bool {
        self.level() == Some(Level::Prelude)
    }

    /// Whether a function of the library is being lowered, and one of the user's has led to it.
    pub fn is_in_library_for_user(&self) -> bool {
        let is_users = |frame: &CallFrame| frame.level() == Some(Level::User);
        self.level() == Some(Level::Library) && self.frames.iter().any(is_users)
    }

    /// Whether a call of `function` is in progress.
    pub fn is_inside(&self, function: &Rc<Callable<'a>>) -> bool {
        let mut open = self
            .frames
            .iter()
            .filter_map(|frame| frame.function.as_ref());
        open.any(|open| Rc::ptr_eq(open, function))
    }

    /// Goes one level deeper, unless that passes the limit.
    pub fn descend(&mut self) -> Checked<()> {
        self.spend(1)?;
        if self.depth >= limits::INLINED_DEPTH {
            return self.exhaust(
                "calls, blocks and expressions nest",
                limits::INLINED_DEPTH,
                "levels deep",
            );
        }
        self.depth += 1;
        Ok(())
    }

    pub fn ascend(&mut self) {
        self.depth -= 1;
    }

    /// A call as a message spells it, such as `dot(real3, int)`.
    pub fn describe_call(&self, name: &str, arguments: &[Val]) -> String {
        let types: Vec<String> = arguments.iter().map(|val| self.describe(val)).collect();
        format!("{name}({})", types.join(", "))
    }

    /// The type of a value as the user writes it.
    pub fn describe(&self, val: &Val) -> String {
        match val {
            Val::Void | Val::Poison => "nothing".into(),
            Val::Text(_) => "string".into(),
            Val::Scalar(prim, _) => self.type_name(&Ty::Prim(*prim)),
            Val::Aggregate(ty, _) => self.type_name(ty),
            Val::Stored(stored) => self.type_name(&stored.ty),
            Val::Braces(_) => "{...}".into(),
            Val::Memory(_, element) => format!("{}[]", self.type_name(element)),
        }
    }

    pub fn type_name(&self, ty: &Ty) -> String {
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
            Prim::Enum(id) => self.symbols.enums[id.index()].name.name.to_string(),
            Prim::Field => "Field".into(),
            Prim::Profile(axes) => {
                let letters: String = axes.iter().map(|axis| char::from(b'X' + axis)).collect();
                format!("Profile<{letters}>")
            }
            _ => format!("{prim:?}").to_lowercase(),
        }
    }

    /// Counts steps of evaluation against the limits.
    pub fn spend(&mut self, steps: usize) -> Checked<()> {
        self.findings.count_work(steps);
        let (total, here) = (self.findings.work(), self.findings.work_on_definition());
        if self.findings.is_halted() {
            Err(Reported)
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

    fn exhaust<T>(&mut self, what: &str, limit: usize, unit: &str) -> Checked<T> {
        const CALLS_SHOWN: usize = 4;
        let mut error = self.error(format!("{what} more than the limit of {limit} {unit}"));
        error
            .calls
            .drain(..error.calls.len().saturating_sub(CALLS_SHOWN));
        self.findings.set_exhausted(error);
        Err(Reported)
    }

    /// An error at the text that is being lowered, with the calls that led there.
    pub fn error(&self, message: impl Into<String>) -> Diagnostic {
        self.error_at(self.at, message)
    }

    pub fn error_at(&self, span: Span, message: impl Into<String>) -> Diagnostic {
        let mut error = Diagnostic::error(span, message);
        for frame in self.frames.iter().rev() {
            let (Some(function), Some((site, arguments))) = (&frame.function, &frame.call) else {
                continue;
            };
            if frame.level() == Some(Level::Prelude) && error.calls.is_empty() {
                error.primary.span = *site;
            } else {
                let call = self.describe_call(function.name(), arguments);
                error = error.called_from(*site, format!("in this call of `{call}`"));
            }
        }
        error
    }

    pub fn raise(&mut self, error: Diagnostic) -> Reported {
        self.findings.add_error(error);
        Reported
    }

    pub fn fail<T>(&mut self, message: impl Into<String>) -> Checked<T> {
        self.fail_at(self.at, message)
    }

    pub fn fail_at<T>(&mut self, span: Span, message: impl Into<String>) -> Checked<T> {
        Err(self.raise(self.error_at(span, message)))
    }

    /// The error for a value that is not what `expected` describes.
    pub fn mismatch<T>(&mut self, expected: &str, found: &Val) -> Checked<T> {
        match found {
            Val::Poison => Err(Reported),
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
    pub fn user_site(&self) -> Option<Span> {
        let sites = self
            .frames
            .iter()
            .rev()
            .filter_map(|frame| Some(frame.call.as_ref()?.0));
        std::iter::once(self.at)
            .chain(sites)
            .find(|&span| self.symbols.level_of(span) == Level::User)
    }

    /// Warns once, and only about the user's own files.
    pub fn warn(&mut self, warning: Diagnostic) {
        if self.symbols.level_of(warning.primary.span) == Level::User {
            self.findings.add_warning(warning);
        }
    }

    /// Warns at the innermost place in the user's own files.
    pub fn warn_user(&mut self, message: impl Into<String>) {
        if let Some(site) = self.user_site() {
            self.warn(Diagnostic::warning(site, message));
        }
    }

    pub fn wrong_count(&self, name: &str, expected: usize, given: usize) -> Diagnostic {
        let plural = if expected == 1 { "" } else { "s" };
        self.error(format!(
            "`{name}` takes {expected} argument{plural}, not {given}"
        ))
    }

    /// Checks the size of a type, and counts the work of splitting a value of it into scalars.
    pub fn within_limits(&mut self, ty: Ty) -> Checked<Ty> {
        self.check_size(&ty)?;
        self.spend(ty.leaves()).map(|()| ty)
    }

    pub fn check_size(&mut self, ty: &Ty) -> Checked<()> {
        if ty.leaves() > limits::VALUE_SCALARS {
            let error = self.error(format!(
                "a value may hold at most {} scalars",
                limits::VALUE_SCALARS
            ));
            return Err(self.raise(error.help("a global `gmem` array has no such limit")));
        }
        if ty.depth() > limits::VALUE_DEPTH {
            return self.fail(format!(
                "structs and arrays may nest at most {} levels deep",
                limits::VALUE_DEPTH
            ));
        }
        Ok(())
    }
}
