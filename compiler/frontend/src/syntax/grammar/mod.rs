//! The grammars of the two dialects, as nom parsers over tokens.

mod build;
mod doc;
mod expr;
mod input;
mod integer;
mod item;
mod literal;
mod recover;
mod stmt;
mod types;
mod v2;

use self::input::{ParseFailure, ParserState, Tokens};
use self::types::TypeNames;
use super::Dialect;
use super::token::{Token, TokenKind};
use crate::ast::Model;
use crate::diagnostic::Diagnostic;
use crate::source::{SourceMap, Span};

fn context(sources: &SourceMap, types: TypeNames, end: Span) -> ParserState<'_> {
    let end = Token::new(TokenKind::End, "", end);
    ParserState {
        sources,
        types,
        errors: Default::default(),
        depth: Default::default(),
        copied: Default::default(),
        end,
    }
}

/// Parses a whole model. The embedded library is in today's dialect whatever the model is in.
pub(super) fn model(
    mut tokens: Vec<Token>,
    dialect: Dialect,
    sources: &SourceMap,
) -> (Model, Vec<Diagnostic>) {
    if dialect == Dialect::Current {
        tokens.retain(|token| !token.is(";"));
    }
    let last_written = tokens.iter().rfind(|token| sources.is_user(token.span));
    let context = context(
        sources,
        TypeNames::collect(&tokens),
        last_written.map_or(Span::NOWHERE, |token| token.span),
    );
    let mut input = Tokens {
        all: &tokens,
        position: 0,
        dialect,
        context: &context,
    };
    let mut model = Model::default();
    let mut v2 = v2::Translator::default();
    while !input.is_at_end() {
        let (rest, items) = if dialect == Dialect::V2 && sources.is_user(input.peek(0).span) {
            recover::attempt(Tokens { dialect, ..input }, |input| v2.item(input))
        } else {
            recover::attempt(
                Tokens {
                    dialect: Dialect::Current,
                    ..input
                },
                item::item,
            )
        };
        model.items.extend(items.into_iter().flatten());
        input = rest;
    }
    v2.finish(&mut model);
    (model, context.errors.take())
}

/// The value of a constant integer expression that follows the directive at `directive`.
pub(super) fn integer(
    tokens: Vec<Token>,
    directive: Span,
    sources: &SourceMap,
) -> Result<i64, Box<Diagnostic>> {
    let context = context(
        sources,
        TypeNames::default(),
        tokens.last().map_or(directive, |token| token.span),
    );
    let input = Tokens {
        all: &tokens,
        position: 0,
        dialect: Dialect::V2,
        context: &context,
    };
    let whole = expr::expr(input).and_then(|(rest, value)| match rest.is_at_end() {
        true => Ok((rest, value)),
        false => rest.expected("an operator or the end of the line"),
    });
    let (_, value) =
        whole.map_err(|error| ParseFailure::from_nom(error, input).into_diagnostic())?;
    integer::evaluate(&value)
}
