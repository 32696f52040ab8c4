//! Lays a [`Diagnostic`] out as text.

use std::ops::Range;

use codespan_reporting::diagnostic as report;
use codespan_reporting::files::{Error, Files};
use codespan_reporting::term;

use super::{Annotation, Diagnostic, Severity};
use crate::source::{Cause, FileId, SourceMap, Span};

/// Of a longer chain of calls, macros or includes, only the two ends are shown.
const CHAIN_SHOWN: usize = 8;
/// A longer line, as in a generated or binary file, is named but not quoted.
const LONGEST_QUOTED_LINE: usize = 1000;

pub(super) fn render(diagnostic: &Diagnostic, sources: &SourceMap) -> String {
    let mut report = match diagnostic.severity {
        Severity::Error => report::Diagnostic::error(),
        Severity::Warning => report::Diagnostic::warning(),
    };
    report.message.clone_from(&diagnostic.message);

    let (macros, includes) = causes(diagnostic.primary.span, sources);
    let others = diagnostic
        .related
        .iter()
        .chain(ends(&macros))
        .chain(ends(&diagnostic.calls));
    add_label(
        &mut report,
        report::LabelStyle::Primary,
        &diagnostic.primary,
        sources,
    );
    for label in others {
        add_label(&mut report, report::LabelStyle::Secondary, label, sources);
    }
    report.notes.extend(ends(&includes).cloned());
    report
        .notes
        .extend(diagnostic.notes.iter().map(|note| format!("note: {note}")));
    report
        .notes
        .extend(diagnostic.help.iter().map(|help| format!("help: {help}")));

    let config = term::Config {
        chars: term::Chars::ascii(),
        ..term::Config::default()
    };
    let text = term::emit_into_string(&config, sources, &report).unwrap_or(report.message);
    // Quoted source must not be able to steer the terminal.
    text.replace(|c: char| c.is_control() && c != '\n', " ")
}

/// The macro uses, as labels, and the includes, as notes, that led to `span`.
fn causes(span: Span, sources: &SourceMap) -> (Vec<Annotation>, Vec<String>) {
    let (mut macros, mut includes) = (Vec::new(), Vec::new());
    for cause in sources.causes(span) {
        match cause {
            Cause::Macro(name, site) => {
                macros.push(Annotation {
                    span: *site,
                    text: format!("in this use of the macro `{name}`"),
                });
            }
            Cause::Include(site) => {
                includes.push(format!("included from {}", sources.location(*site)))
            }
        }
    }
    (macros, includes)
}

fn ends<T>(chain: &[T]) -> impl Iterator<Item = &T> {
    let (head, tail) = chain.split_at(chain.len().min(CHAIN_SHOWN / 2));
    head.iter()
        .chain(&tail[tail.len().saturating_sub(CHAIN_SHOWN / 2)..])
}

fn add_label(
    report: &mut report::Diagnostic<FileId>,
    style: report::LabelStyle,
    label: &Annotation,
    sources: &SourceMap,
) {
    if label.span == Span::NOWHERE {
        return;
    }
    let file = sources.file_of(label.span);
    let range = label.span.range();
    let quotable = |offset| file.line_range(file.line_index(offset)).len() <= LONGEST_QUOTED_LINE;
    if quotable(range.start) && quotable(range.end) {
        let quoted = report::Label::new(style, sources.file_id(label.span), range);
        report.labels.push(quoted.with_message(&label.text));
    } else {
        let note = format!("at {} {}", sources.location(label.span), label.text);
        report.notes.push(note.trim_end().to_owned());
    }
}

impl<'a> Files<'a> for SourceMap {
    type FileId = FileId;
    type Name = &'a str;
    type Source = &'a str;

    fn name(&'a self, id: FileId) -> Result<&'a str, Error> {
        Ok(&self.file(id).name)
    }

    fn source(&'a self, id: FileId) -> Result<&'a str, Error> {
        Ok(&self.file(id).text)
    }

    fn line_index(&'a self, id: FileId, offset: usize) -> Result<usize, Error> {
        Ok(self.file(id).line_index(offset))
    }

    fn line_range(&'a self, id: FileId, index: usize) -> Result<Range<usize>, Error> {
        Ok(self.file(id).line_range(index))
    }
}
