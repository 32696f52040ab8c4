//! A model's comments as doc comments.
//!
//! They are prose, not Markdown: `u[i]` must not become a link, nor an indented formula a doctest.
//! Only code spans keep their meaning.

use proc_macro2::TokenStream;
use quote::quote;

/// The doc attributes of an item: its comment, if it has one, and then `summary`, which is Markdown.
pub(crate) fn attributes(comment: &str, summary: &str) -> TokenStream {
    let gap = (!comment.is_empty()).then(String::new);
    let lines = comment
        .lines()
        .map(escape)
        .chain(gap)
        .chain([summary.to_owned()]);
    let lines = lines.map(|line| format!(" {line}").trim_end().to_owned());
    quote!(#(#[doc = #lines])*)
}

fn escape(line: &str) -> String {
    // rustc refuses the marks that reverse the direction of text.
    let is_invisible =
        |c: char| c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let line = line.replace(is_invisible, " ");
    let line = line.trim();
    let has_spans = line.matches('`').count().is_multiple_of(2) && !line.contains("``");
    // Where a mark would start a heading or a list.
    let block_mark = line.find(|c: char| !c.is_ascii_digit());
    let (mut escaped, mut in_span, mut previous) = (String::new(), false, ' ');
    for (at, letter) in line.char_indices() {
        let is_markup = match letter {
            '`' if has_spans => {
                in_span = !in_span;
                false
            }
            '`' | '\\' | '[' | ']' | '<' | '>' | '*' | '~' | '|' | '&' => true,
            '_' => !previous.is_alphanumeric(),
            '#' | '-' | '+' | '=' | '.' | ')' => Some(at) == block_mark,
            _ => false,
        };
        if is_markup && !in_span {
            escaped.push('\\');
        }
        escaped.push(letter);
        previous = letter;
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::escape;

    #[test]
    fn a_comment_stays_text() {
        for (comment, doc) in [
            ("    u[i] * AC_dt < 1", r"u\[i\] \* AC_dt \< 1"),
            ("see `u[i]`", "see `u[i]`"),
            ("```", r"\`\`\`"),
            ("- a - b", r"\- a - b"),
            ("12. step\u{202e}", r"12\. step"),
        ] {
            assert_eq!(escape(comment), doc);
        }
    }
}
