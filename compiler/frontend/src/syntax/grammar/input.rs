//! The token stream that nom reads, its errors, and the smallest parsers.
//!
//! Both grammars decide by looking ahead and never go back over a construct, so parsing is linear
//! and an error can be recorded as soon as it is met.

use std::cell::{Cell, RefCell};

use nom::combinator::{cut, opt};
use nom::error::{ErrorKind, ParseError};
use nom::{Err, Needed, Parser};

use super::types::TypeNames;
use crate::ast::Ident;
use crate::diagnostic::Diagnostic;
use crate::limits;
use crate::source::{SourceMap, Span};
use crate::syntax::Dialect;
use crate::syntax::token::{Token, TokenKind};

pub(super) const LOGIC_ADVICE: &str = "and, or and not are written `&&`, `||` and `!`";

/// What all parsers of one model share.
pub(super) struct ParserState<'a> {
    pub sources: &'a SourceMap,
    pub types: TypeNames,
    pub errors: RefCell<Vec<Diagnostic>>,
    pub depth: Cell<usize>,
    /// How many tokens the tree repeats.
    pub copied: Cell<usize>,
    /// Stands for every token past the last.
    pub end: Token,
}

#[derive(Clone, Copy)]
pub(super) struct Tokens<'a> {
    pub all: &'a [Token],
    pub position: usize,
    pub dialect: Dialect,
    pub context: &'a ParserState<'a>,
}

pub(super) type Res<'a, T> = nom::IResult<Tokens<'a>, T, ParseFailure<'a>>;

/// A parser of tokens.
pub(super) trait Rule<'a, T>:
    Parser<Tokens<'a>, Output = T, Error = ParseFailure<'a>>
{
}
impl<'a, T, P: Parser<Tokens<'a>, Output = T, Error = ParseFailure<'a>>> Rule<'a, T> for P {}

impl<'a> Tokens<'a> {
    pub fn peek(self, ahead: usize) -> &'a Token {
        self.all
            .get(self.position + ahead)
            .unwrap_or(&self.context.end)
    }

    /// The text of the next token; empty at the end.
    pub fn word(self) -> &'a str {
        &self.peek(0).text
    }

    pub fn skip(self, count: usize) -> Self {
        Tokens {
            position: (self.position + count).min(self.all.len()),
            ..self
        }
    }

    pub fn is_at_end(self) -> bool {
        self.position == self.all.len()
    }

    pub fn previous(self) -> &'a Token {
        self.position
            .checked_sub(1)
            .map_or(&self.context.end, |last| &self.all[last])
    }

    /// The span of the tokens between here and `rest`.
    pub fn span_to(self, rest: Self) -> Span {
        self.context
            .sources
            .join(self.peek(0).span, rest.previous().span)
    }

    /// Whether the next token is a word that can name something.
    pub fn is_at_name(self) -> bool {
        self.peek(0).kind == TokenKind::Name && !is_reserved(self.word(), self.dialect)
    }

    pub fn expected<T>(self, what: &'static str) -> Res<'a, T> {
        Err(Err::Error(ParseFailure {
            at: self,
            problem: ParseProblem::Expected(what),
        }))
    }

    pub fn fail<T>(self, diagnostic: Diagnostic) -> Res<'a, T> {
        Err(Err::Failure(ParseFailure {
            at: self,
            problem: ParseProblem::Other(diagnostic.into()),
        }))
    }

    /// Accounts for a construct that repeats `tokens` tokens, so that the tree stays linear in size.
    pub fn copy(self, tokens: usize) -> Res<'a, ()> {
        let copied = &self.context.copied;
        copied.set(copied.get().saturating_add(tokens));
        if copied.get() > limits::TOKENS {
            let message = format!("the model expands to more than {} tokens", limits::TOKENS);
            return self.fail(Diagnostic::error(self.previous().span, message));
        }
        Ok((self, ()))
    }

    /// Runs `rule` one level deeper.
    pub fn nested<T>(self, mut rule: impl Rule<'a, T>) -> Res<'a, T> {
        let depth = &self.context.depth;
        if depth.get() == limits::NESTING {
            let message = format!("this is nested more than {} deep", limits::NESTING);
            return self.fail(
                Diagnostic::error(self.peek(0).span, message).help("give the inner parts names"),
            );
        }
        depth.set(depth.get() + 1);
        let result = rule.parse(self);
        depth.set(depth.get() - 1);
        result
    }
}

/// Other qualifiers and type names are told from ordinary names by what follows them.
fn is_reserved(word: &str, dialect: Dialect) -> bool {
    match word {
        "if" | "else" | "for" | "in" | "while" | "break" | "continue" | "return" | "Kernel"
        | "const" | "int" | "int3" | "bool" | "true" | "false" => true,
        "struct" | "enum" | "typedef" | "Stencil" | "Raytrace" | "BoundConds" | "ComputeSteps"
        | "intrinsic" | "real" | "real3" | "Field" | "Field3" => dialect == Dialect::Current,
        "uniform" | "Device" | "Preprocessed" | "Scalar" | "Vector" => dialect == Dialect::V2,
        _ => false,
    }
}

impl<'a> nom::Input for Tokens<'a> {
    type Item = &'a Token;
    type Iter = std::slice::Iter<'a, Token>;
    type IterIndices = std::iter::Enumerate<Self::Iter>;

    fn input_len(&self) -> usize {
        self.all.len() - self.position
    }

    fn take(&self, count: usize) -> Self {
        Tokens {
            all: &self.all[..self.position + count],
            ..*self
        }
    }

    fn take_from(&self, count: usize) -> Self {
        self.skip(count)
    }

    fn take_split(&self, count: usize) -> (Self, Self) {
        (self.take_from(count), self.take(count))
    }

    fn position<P: Fn(Self::Item) -> bool>(&self, predicate: P) -> Option<usize> {
        self.iter_elements().position(predicate)
    }

    fn iter_elements(&self) -> Self::Iter {
        self.all[self.position..].iter()
    }

    fn iter_indices(&self) -> Self::IterIndices {
        self.iter_elements().enumerate()
    }

    fn slice_index(&self, count: usize) -> Result<usize, Needed> {
        if count <= self.input_len() {
            Ok(count)
        } else {
            Err(Needed::Unknown)
        }
    }
}

pub(super) struct ParseFailure<'a> {
    pub at: Tokens<'a>,
    problem: ParseProblem,
}

enum ParseProblem {
    Expected(&'static str),
    Missing(&'static str),
    Other(Box<Diagnostic>),
}

impl<'a> ParseError<Tokens<'a>> for ParseFailure<'a> {
    fn from_error_kind(at: Tokens<'a>, _: ErrorKind) -> Self {
        ParseFailure {
            at,
            problem: ParseProblem::Expected("something else"),
        }
    }

    fn append(_: Tokens<'a>, _: ErrorKind, other: Self) -> Self {
        other
    }
}

impl<'a> ParseFailure<'a> {
    /// Unwraps nom's error. `start` stands in for the place of `Incomplete`, which no rule gives.
    pub fn from_nom(error: Err<Self>, start: Tokens<'a>) -> Self {
        match error {
            Err::Error(error) | Err::Failure(error) => error,
            Err::Incomplete(_) => Self::from_error_kind(start, ErrorKind::Eof),
        }
    }

    pub fn into_diagnostic(self) -> Diagnostic {
        let wanted = match self.problem {
            ParseProblem::Other(diagnostic) => return *diagnostic,
            ParseProblem::Expected(what) => what.to_owned(),
            ParseProblem::Missing(symbol) => format!("`{symbol}`"),
        };
        let (found, previous) = (self.at.peek(0), self.at.previous());
        let description = match found.kind {
            TokenKind::UnclosedString => {
                return Diagnostic::error(found.span, "this string is never closed");
            }
            TokenKind::End => "the end of the text".to_owned(),
            TokenKind::Name if !self.at.is_at_name() => {
                format!("the reserved word `{}`", found.text)
            }
            _ => format!("`{:.60}`", found.text),
        };
        let mut error = Diagnostic::error(
            found.span,
            format!("expected {wanted}, found {description}"),
        );
        if found.starts_line
            && self.at.position > 0
            && self.at.context.sources.is_user(previous.span)
        {
            error = error.related(previous.span, "after this");
        }
        if found.is("^") || (found.is("*") && previous.is("*")) {
            error = error.help("a power is written `pow(x, y)`");
        } else if found.is("=") && wanted == "`)`" {
            error = error.help("a comparison is written `==`");
        } else if found.is(",") && wanted == "`]`" {
            error = error.help("each index has its own brackets, as in `F[i][j][k]`");
        } else if found.is("and") || found.is("or") || previous.is("not") {
            error = error.help(LOGIC_ADVICE);
        }
        error
    }
}

/// The symbol or keyword `text`.
pub(super) fn sym<'a>(text: &'static str) -> impl Fn(Tokens<'a>) -> Res<'a, Span> + Copy {
    move |input| match input.peek(0) {
        token if token.is(text) => Ok((input.skip(1), token.span)),
        _ => Err(Err::Error(ParseFailure {
            at: input,
            problem: ParseProblem::Missing(text),
        })),
    }
}

pub(super) fn name(input: Tokens<'_>) -> Res<'_, Ident> {
    if !input.is_at_name() {
        return input.expected("a name");
    }
    let token = input.peek(0);
    Ok((
        input.skip(1),
        Ident {
            name: token.text.clone(),
            span: token.span,
        },
    ))
}

/// `open inner close`; a missing `close` is reported together with its `open`.
pub(super) fn enclosed<'a, T>(
    open: &'static str,
    mut inner: impl Rule<'a, T>,
    close: &'static str,
) -> impl FnMut(Tokens<'a>) -> Res<'a, T> {
    move |input| {
        let (input, opened) = sym(open)(input)?;
        let (input, value) = cut(|input| inner.parse(input)).parse(input)?;
        match sym(close)(input) {
            Ok((rest, _)) => Ok((rest, value)),
            Err(error) => input.fail(
                ParseFailure::from_nom(error, input)
                    .into_diagnostic()
                    .related(opened, "to close this"),
            ),
        }
    }
}

/// Elements between brackets, with a comma between them and perhaps one after the last.
pub(super) fn list<'a, T>(
    open: &'static str,
    mut element: impl Rule<'a, T>,
    close: &'static str,
) -> impl FnMut(Tokens<'a>) -> Res<'a, Vec<T>> {
    let elements = move |mut input: Tokens<'a>| {
        let mut elements = Vec::new();
        while input.word() != close {
            let (rest, (value, comma)) =
                (|input| element.parse(input), opt(sym(","))).parse(input)?;
            elements.push(value);
            input = rest;
            if comma.is_none() {
                break;
            }
        }
        Ok((input, elements))
    };
    enclosed(open, elements, close)
}
