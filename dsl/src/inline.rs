//! The text of an inline model, and the way back from that text to its tokens.
//!
//! Each token is put on the line and column that it has in the Rust file, for three reasons. The preprocessor works by lines.
//! Rust splits a number such as `2.e-3` into tokens that must touch again. And messages, even those at run time, then name true
//! places in the Rust file.

use proc_macro2::{Delimiter, Group, LineColumn, Spacing, Span, TokenStream, TokenTree};
use std::ops::Range;
use syn::LitStr;

pub(crate) struct Inline {
    pub text: String,
    /// The bytes of each token, in order. A model given as a string has none.
    tokens: Vec<(Range<usize>, Span)>,
    /// The place in the Rust file that the end of the text stands for.
    cursor: LineColumn,
    /// What to put before the next token if its line and column cannot be used.
    separator: &'static str,
}

impl Inline {
    pub fn from_tokens(braces: &Group) -> Self {
        let mut inline = Inline::starting_at(braces.span_open().end());
        inline.push_all(braces.stream());
        inline
    }

    pub fn from_string(literal: &LitStr) -> Self {
        let mut start = literal.span().start();
        start.column += literal
            .token()
            .to_string()
            .find('"')
            .map_or(0, |quote| quote + 1);
        let mut inline = Inline::starting_at(start);
        inline.text += &literal.value();
        inline
    }

    /// The spans of the first and the last token in these bytes. Bytes beyond the last token give that token.
    pub fn spans(&self, bytes: &Range<usize>) -> Option<[Span; 2]> {
        let last = self.tokens.len().checked_sub(1)?;
        let first = self
            .tokens
            .partition_point(|(token, _)| token.end <= bytes.start)
            .min(last);
        let end = self
            .tokens
            .partition_point(|(token, _)| token.start < bytes.end);
        Some([first, first.max(end.saturating_sub(1))].map(|nth| self.tokens[nth].1))
    }

    fn starting_at(cursor: LineColumn) -> Self {
        let text = "\n".repeat(cursor.line.saturating_sub(1)) + &" ".repeat(cursor.column);
        Inline {
            text,
            tokens: Vec::new(),
            cursor,
            separator: "",
        }
    }

    fn push_all(&mut self, stream: TokenStream) {
        let trees: Vec<TokenTree> = stream.into_iter().collect();
        let mut rest = &trees[..];
        while let [tree, after @ ..] = rest {
            if let Some((comment, after)) = doc_comment(rest) {
                // The space keeps a final backslash from continuing the comment.
                let lines: Vec<String> = comment
                    .split('\n')
                    .map(|line| format!("//{line} "))
                    .collect();
                self.push(&lines.join("\n"), tree.span(), "\n");
                rest = after;
                continue;
            }
            match tree {
                TokenTree::Group(group) => self.push_group(group),
                TokenTree::Punct(mark) if mark.spacing() == Spacing::Joint => {
                    self.push(&mark.to_string(), mark.span(), "");
                }
                _ => self.push(&tree.to_string(), tree.span(), " "),
            }
            rest = after;
        }
    }

    fn push_group(&mut self, group: &Group) {
        let [open, close] = match group.delimiter() {
            Delimiter::Parenthesis => ["(", ")"],
            Delimiter::Brace => ["{", "}"],
            Delimiter::Bracket => ["[", "]"],
            Delimiter::None => return self.push_substituted(group),
        };
        self.push(open, group.span_open(), " ");
        self.push_all(group.stream());
        self.push(close, group.span_close(), " ");
    }

    /// Adds what a `macro_rules!` put in place of a `$name:expr`. Several tokens get parentheses, so that they stay one
    /// operand.
    fn push_substituted(&mut self, group: &Group) {
        let text = group.stream().to_string();
        let is_compound = group.stream().into_iter().nth(1).is_some();
        self.push(
            &if is_compound {
                format!("({text})")
            } else {
                text
            },
            group.span(),
            " ",
        );
    }

    fn push(&mut self, token: &str, span: Span, separator: &'static str) {
        let (start, end) = (span.start(), span.end());
        if start.line > self.cursor.line {
            self.text += &"\n".repeat(start.line - self.cursor.line);
            self.text += &" ".repeat(start.column);
        } else if start >= self.cursor && start != end && self.separator != "\n" {
            self.text += &" ".repeat(start.column - self.cursor.column);
        } else {
            // Another macro made or moved this token, so its place says nothing.
            self.text += self.separator;
        }
        let bytes = self.text.len()..self.text.len() + token.len();
        self.text += token;
        self.tokens.push((bytes, span));
        (self.cursor, self.separator) = (end, separator);
    }
}

/// The text of a leading `///` or `//!`, which arrives as `#[doc = ".."]`, and what follows it.
fn doc_comment(trees: &[TokenTree]) -> Option<(String, &[TokenTree])> {
    let is =
        |tree: &TokenTree, mark| matches!(tree, TokenTree::Punct(found) if found.as_char() == mark);
    let (group, after) = match trees {
        [hash, TokenTree::Group(group), after @ ..] if is(hash, '#') => (group, after),
        [hash, bang, TokenTree::Group(group), after @ ..] if is(hash, '#') && is(bang, '!') => {
            (group, after)
        }
        _ => return None,
    };
    let mut inside = group.stream().into_iter();
    let is_doc = inside.next()?.to_string() == "doc" && is(&inside.next()?, '=');
    let text = syn::parse2::<LitStr>(inside.collect())
        .ok()
        .filter(|_| is_doc)?;
    Some((text.value(), after))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn inline(rust: &str) -> Inline {
        Inline::from_tokens(&syn::parse_str(rust).unwrap())
    }

    #[test]
    fn tokens_keep_their_lines_and_columns() {
        let model =
            "\n  #define F(x) (x)\n\n  real a = 2.e-3 - -1. ; b <<= 0x1f\n  #include <a/b.h>";
        assert_eq!(
            inline(&format!("{{{model}}}")).text.trim_start_matches(' '),
            model
        );
    }

    #[test]
    fn doc_comments_become_comments() {
        let text = inline("{\n/// Warmth \\\nField T /** Cold */ Field C // lost\n}").text;
        assert_eq!(text, " \n// Warmth \\ \nField T // Cold  \nField C");
    }

    #[test]
    fn tokens_without_places_stay_apart() {
        let braces = syn::parse2(quote::quote!({ real a = b <= c })).unwrap();
        assert_eq!(Inline::from_tokens(&braces).text, "real a = b <= c");
    }

    #[test]
    fn bytes_lead_back_to_tokens() {
        let inline = inline("{ a = f(bc) }");
        let texts = |bytes| {
            inline
                .spans(&bytes)
                .unwrap()
                .map(|span| span.source_text().unwrap())
        };
        assert_eq!(texts(6..11), ["f", ")"]);
        assert_eq!(texts(8..10), ["bc", "bc"]);
        assert_eq!(texts(11..11), [")", ")"]);
    }
}
