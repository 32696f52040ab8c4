//! Faults, in the forms that a build script and a macro need.

use alfven_frontend::Report;
use alfven_frontend::diagnostic::Diagnostic;
use alfven_frontend::source::Span;
use std::ops::Range;

/// One reason why a model cannot be built.
#[derive(Debug)]
pub struct Failure {
    /// For a terminal: `error: `, the message, and the lines at fault.
    pub report: String,
    /// What a macro should point at.
    pub culprit: Culprit,
}

/// The part of a request that is at fault.
#[derive(Debug)]
pub enum Culprit {
    /// The model, somewhere that only the report can show.
    Model,
    /// The `.conf` file.
    Conf,
    /// These bytes of a model that was given as text.
    Text {
        /// Where.
        bytes: Range<usize>,
        /// What is wrong, without quoting the text.
        message: String,
    },
}

impl Failure {
    pub(crate) fn in_conf(cause: impl std::fmt::Display) -> Self {
        let cause = cause.to_string();
        let report = format!("error: {}", cause.strip_prefix("error: ").unwrap_or(&cause));
        Failure {
            report,
            culprit: Culprit::Conf,
        }
    }

    /// The errors of a compilation.
    pub(crate) fn all_in(report: &Report) -> Vec<Self> {
        let errors = report
            .diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.is_error());
        errors.map(|error| Self::new(error, report)).collect()
    }

    fn new(error: &Diagnostic, Report { sources, .. }: &Report) -> Self {
        let report = error.render(sources).trim_end().to_owned();
        let is_inline =
            |span: &Span| sources.is_user(*span) && sources.file_of(*span).path.is_none();
        let culprit = error
            .user_span(sources)
            .filter(is_inline)
            .map_or(Culprit::Model, |span| {
                let mut lines = vec![error.message.clone()];
                let related = error.related.iter().chain(&error.calls);
                lines.extend(
                    Some(&error.primary.text)
                        .filter(|text| !text.is_empty())
                        .cloned(),
                );
                lines.extend(
                    related
                        .map(|label| format!("{}: {}", sources.location(label.span), label.text)),
                );
                lines.extend(error.notes.iter().map(|note| format!("note: {note}")));
                lines.extend(error.help.iter().map(|help| format!("help: {help}")));
                Culprit::Text {
                    bytes: span.range(),
                    message: lines.join("\n"),
                }
            });
        Failure { report, culprit }
    }
}
