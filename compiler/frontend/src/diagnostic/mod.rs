//! Errors and warnings as data. They become text only in [`Diagnostic::render`].

mod absent;
mod render;

use crate::source::{SourceMap, Span};

/// Whether a diagnostic stops the compilation.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Severity {
    /// The model is refused.
    Error,
    /// The model compiles, but probably does not say what was meant.
    Warning,
}

/// A place with a few words about it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Annotation {
    /// The place.
    pub span: Span,
    /// The words, which may be empty.
    pub text: String,
}

/// One fault in a model.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Diagnostic {
    /// Error or warning.
    pub severity: Severity,
    /// What is wrong: lower case, with no full stop.
    pub message: String,
    /// Where it is wrong. The span is [`Span::NOWHERE`] if no text is to blame.
    pub primary: Annotation,
    /// Other places that explain it.
    pub related: Vec<Annotation>,
    /// The calls that led here, innermost first.
    pub calls: Vec<Annotation>,
    /// Further facts.
    pub notes: Vec<String>,
    /// What to do about it.
    pub help: Vec<String>,
}

impl Diagnostic {
    fn new(severity: Severity, span: Span, message: String) -> Self {
        Diagnostic {
            severity,
            message,
            primary: Annotation {
                span,
                text: String::new(),
            },
            related: Vec::new(),
            calls: Vec::new(),
            notes: Vec::new(),
            help: Vec::new(),
        }
    }

    /// An error at `span`.
    pub(crate) fn error(span: Span, message: impl Into<String>) -> Self {
        Self::new(Severity::Error, span, message.into())
    }

    /// A warning at `span`.
    pub(crate) fn warning(span: Span, message: impl Into<String>) -> Self {
        Self::new(Severity::Warning, span, message.into())
    }

    /// Sets the words shown under the primary span.
    pub(crate) fn label(mut self, text: impl Into<String>) -> Self {
        self.primary.text = text.into();
        self
    }

    /// Points at another place that explains the fault.
    pub(crate) fn related(mut self, span: Span, text: impl Into<String>) -> Self {
        self.related.push(Annotation {
            span,
            text: text.into(),
        });
        self
    }

    /// Records the next enclosing call, with words such as "in this call of `f`".
    pub(crate) fn called_from(mut self, span: Span, text: impl Into<String>) -> Self {
        self.calls.push(Annotation {
            span,
            text: text.into(),
        });
        self
    }

    /// Adds a fact.
    pub(crate) fn note(mut self, text: impl Into<String>) -> Self {
        self.notes.push(text.into());
        self
    }

    /// Adds advice.
    pub(crate) fn help(mut self, text: impl Into<String>) -> Self {
        self.help.push(text.into());
        self
    }

    /// Adds "did you mean ...?" if one of `known` is close to `name`, and says so if the name is one
    /// of Astaroth's that the library leaves out.
    pub(crate) fn suggest<'a>(
        mut self,
        name: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        self.notes.extend(absent::explain(name));
        match alfven_text::nearest(name, known) {
            Some(nearest) => self.help(format!("did you mean `{nearest}`?")),
            None => self,
        }
    }

    /// Whether this refuses the model.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// The innermost place in the user's own files that led to the fault.
    pub fn user_span(&self, sources: &SourceMap) -> Option<Span> {
        let labels = std::iter::once(&self.primary).chain(&self.calls);
        let direct = labels.clone().map(|label| label.span);
        let sites = labels.flat_map(|label| sources.causes(label.span).map(|cause| cause.site()));
        direct.chain(sites).find(|&span| sources.is_user(span))
    }

    /// The text for a terminal: the message, the source lines and how they were reached.
    pub fn render(&self, sources: &SourceMap) -> String {
        render::render(self, sources)
    }
}
