//! The comments that document a definition. They are read from the source, as tokens omit them.

use super::input::Tokens;

/// A longer comment is a banner or disabled code rather than documentation.
const LONGEST: usize = 2000;

/// The comment that ends on the line above the next token, if that token starts its line.
pub(super) fn above(input: Tokens<'_>) -> Option<String> {
    let token = input.peek(0);
    let file = input.context.sources.file_of(token.span);
    let own_line = file.line_index(token.span.range().start);
    let mut bytes = 0;
    let earlier = (0..own_line)
        .rev()
        .map(|line| &file.text[file.line_range(line)])
        .take_while(|line| {
            bytes += line.len();
            token.starts_line && bytes <= LONGEST
        });
    let mut lines: Vec<&str> = earlier
        .map(str::trim)
        .take_while(|line| !line.is_empty())
        .collect();
    let length = if lines.first()?.ends_with("*/") {
        let first = lines.iter().position(|line| line.contains("/*"))?;
        lines[first].starts_with("/*").then_some(first + 1)?
    } else {
        lines
            .iter()
            .take_while(|line| line.starts_with("//"))
            .count()
    };
    lines[..length].reverse();
    prose(&lines[..length])
}

/// The comment that follows the previous token on its line.
pub(super) fn trailing(input: Tokens<'_>) -> Option<String> {
    let span = input.previous().span;
    let file = input.context.sources.file_of(span);
    let rest = &file.text[span.range().end..file.line_range(file.line_index(span.range().end)).end];
    let comment = Some(rest)
        .filter(|rest| rest.len() <= LONGEST)?
        .trim_start_matches([' ', '\t', ',', ';']);
    if comment.starts_with("//") {
        prose(&[comment])
    } else {
        prose(&[comment.strip_prefix("/*")?.split_once("*/")?.0])
    }
}

fn prose(lines: &[&str]) -> Option<String> {
    let unmarked = lines.iter().map(|line| {
        line.trim_end_matches("*/")
            .trim_start_matches(['/', '*'])
            .trim()
    });
    let text = unmarked.collect::<Vec<_>>().join("\n");
    Some(text.trim().to_owned()).filter(|text| !text.is_empty())
}
