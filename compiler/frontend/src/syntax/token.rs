//! Splits text into tokens. This never fails: a bad token matters only if a parser meets it.

use std::sync::Arc;

use alfven_text::{continues_name, is_invisible, is_letter};
use rustc_hash::FxHashSet;

use crate::source::Span;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum TokenKind {
    Name,
    /// Anything that starts like a number; the parser decides whether it is one.
    Number,
    Str,
    Symbol,
    /// A character that the language has no use for.
    Stray,
    UnclosedString,
    UnclosedComment,
    End,
}

#[derive(Clone, Debug)]
pub(super) struct Token {
    pub kind: TokenKind,
    pub text: Arc<str>,
    pub span: Span,
    pub starts_line: bool,
    pub follows_space: bool,
    /// Names a macro and was met inside that macro, so it is never expanded.
    pub frozen: bool,
}

impl Token {
    pub fn new(kind: TokenKind, text: &str, span: Span) -> Self {
        Token {
            kind,
            text: text.into(),
            span,
            starts_line: false,
            follows_space: true,
            frozen: false,
        }
    }

    pub fn is(&self, text: &str) -> bool {
        &*self.text == text
    }
}

/// What `tokens` count for against [`crate::limits::TOKENS`]; a long one counts for several.
pub(super) fn weight(tokens: &[Token]) -> usize {
    tokens
        .iter()
        .map(|token| 1 + token.text.len() / size_of::<Token>())
        .sum()
}

/// The text of `tokens`, with single spaces where there was any.
pub(super) fn spell(tokens: &[Token]) -> String {
    let mut text = String::new();
    for token in tokens {
        if token.follows_space && !text.is_empty() {
            text.push(' ');
        }
        text.push_str(&token.text);
    }
    text
}

/// The tokens of `text`. Their spans lack an origin, which each inclusion supplies.
pub(super) fn tokenize(text: &str) -> Vec<Token> {
    let mut spellings = FxHashSet::<Arc<str>>::default();
    let mut tokens = Vec::new();
    let (mut at, mut starts_line, mut follows_space) = (0, true, true);
    while at < text.len() && tokens.len() <= crate::limits::TOKENS {
        let rest = &text[at..];
        if let Some(length) = blank(rest).filter(|_| !splits_word(&text[..at], rest)) {
            starts_line |= rest.starts_with('\n');
            follows_space = true;
            at += length;
            continue;
        }
        let (kind, length) = token(rest);
        let spelling = spellings.get(&rest[..length]).cloned().unwrap_or_else(|| {
            let new = Arc::<str>::from(&rest[..length]);
            spellings.insert(new.clone());
            new
        });
        let span = Span {
            start: at as u32,
            end: (at + length) as u32,
            ..Span::NOWHERE
        };
        tokens.push(Token {
            kind,
            text: spelling,
            span,
            starts_line,
            follows_space,
            frozen: false,
        });
        (starts_line, follows_space) = (false, false);
        at = if kind == TokenKind::UnclosedComment {
            text.len()
        } else {
            at + length
        };
    }
    tokens
}

/// The length of the white space, comment or line continuation that `rest` starts with.
fn blank(rest: &str) -> Option<usize> {
    match rest.as_bytes() {
        [b'/', b'/', ..] => {
            let mut ends = rest.match_indices('\n').map(|(at, _)| at);
            Some(
                ends.find(|&end| !rest[..end].trim_end_matches('\r').ends_with('\\'))
                    .unwrap_or(rest.len()),
            )
        }
        [b'/', b'*', ..] => rest[2..].find("*/").map(|at| at + 4),
        [b'\\', ..] => {
            let after = rest[1..].trim_start_matches([' ', '\t', '\r']);
            after
                .starts_with('\n')
                .then(|| rest.len() - after.len() + 1)
        }
        _ => rest
            .chars()
            .next()
            .filter(|&c| c.is_whitespace() || is_invisible(c))
            .map(char::len_utf8),
    }
}

/// Whether `rest` starts with an invisible character inside what looks like one word.
fn splits_word(before: &str, rest: &str) -> bool {
    let after = rest.strip_prefix(is_invisible);
    after.is_some_and(|after| after.starts_with(continues_name)) && before.ends_with(continues_name)
}

fn token(rest: &str) -> (TokenKind, usize) {
    match rest.as_bytes() {
        _ if rest.starts_with(is_letter) => {
            let end = rest.find(|c| !continues_name(c));
            (TokenKind::Name, end.unwrap_or(rest.len()))
        }
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => (TokenKind::Number, number_length(rest)),
        [b'"', ..] => string(rest.as_bytes()),
        [b'/', b'*', ..] => (TokenKind::UnclosedComment, 2),
        [b'<', b'<', b'=', ..] | [b'>', b'>', b'=', ..] | [b'.', b'.', b'.', ..] => {
            (TokenKind::Symbol, 3)
        }
        [first @ (b'<' | b'>' | b'&' | b'|' | b'#'), second, ..] if first == second => {
            (TokenKind::Symbol, 2)
        }
        [first, b'=', ..] if b"+-*/%&|^<>=!".contains(first) => (TokenKind::Symbol, 2),
        [b'!'..=b'~', ..] => (TokenKind::Symbol, 1),
        _ => (
            TokenKind::Stray,
            rest.chars().next().map_or(1, char::len_utf8),
        ),
    }
}

fn number_length(text: &str) -> usize {
    let is_hex = matches!(text.as_bytes(), [b'0', b'x' | b'X', ..]);
    let continues = |&(at, c): &(usize, char)| match c {
        '+' | '-' => !is_hex && text[..at].ends_with(['e', 'E']),
        _ => continues_name(c) || c == '.',
    };
    let end = text.char_indices().find(|next| !continues(next));
    end.map_or(text.len(), |(at, _)| at)
}

fn string(bytes: &[u8]) -> (TokenKind, usize) {
    let mut escaped = false;
    for (at, &byte) in bytes.iter().enumerate().skip(1) {
        match byte {
            b'\n' => return (TokenKind::UnclosedString, at),
            b'"' if !escaped => return (TokenKind::Str, at + 1),
            _ => escaped = !escaped && byte == b'\\',
        }
    }
    (TokenKind::UnclosedString, bytes.len())
}
