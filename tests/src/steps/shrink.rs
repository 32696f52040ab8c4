//! Cuts a failing model down to the lines that the failure needs.

use super::{Subject, Way, flaw};

/// The least subject that we can find which is still flawed in this way, and its flaw.
pub fn least(mut subject: Subject, mut last_flaw: String, way: &Way) -> (Subject, String) {
    let (mut line, mut has_shrunk) = (0, false);
    let is_refused = matches!(subject.outcome(&Way::JUDGE), Ok(Err(_)));
    loop {
        match without(&subject, line) {
            Some(smaller) => match flaw_of(&smaller, way, is_refused) {
                Some(flaw) => (subject, last_flaw, has_shrunk) = (smaller, flaw, true),
                None => line += 1,
            },
            None if has_shrunk => (line, has_shrunk) = (0, false),
            None => return (subject, last_flaw),
        }
    }
}

/// A model that the judge has only now come to refuse, or to accept, would show some other flaw.
fn flaw_of(subject: &Subject, way: &Way, is_refused: bool) -> Option<String> {
    let model = subject.compile().ok()?;
    let expected = Way::JUDGE.run(subject, &model).ok()?;
    (expected.is_err() == is_refused).then(|| flaw(&expected, way.run(subject, &model)))?
}

/// Leaves out a line, with the block that it opens.
fn without(subject: &Subject, line: usize) -> Option<Subject> {
    let mut lines = Vec::from_iter(subject.source.lines());
    let indent = |line: &str| line.len() - line.trim_start().len();
    let depth = indent(lines.get(line)?);
    let inside = lines[line + 1..].iter().take_while(|it| indent(it) > depth);
    let end = line + 1 + inside.count();
    let is_block = lines[line].matches('{').count() > lines[line].matches('}').count();
    lines.drain(line..lines.len().min(end + usize::from(is_block)));
    Some(Subject {
        source: lines.join("\n"),
        ..subject.clone()
    })
}
