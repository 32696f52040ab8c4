//! Carrying on after a syntax error, so that one run reports several.

use super::input::{ParseFailure, Res, Rule, Tokens, sym};
use crate::diagnostic::Diagnostic;
use crate::limits;
use crate::syntax::token::TokenKind;

/// Runs `rule`. If it fails, records why, and skips to where the next construct seems to start.
pub(super) fn attempt<'a, T>(
    input: Tokens<'a>,
    mut rule: impl Rule<'a, T>,
) -> (Tokens<'a>, Option<T>) {
    let error = match rule.parse(input) {
        Ok((rest, value)) => return (rest, Some(value)),
        Err(error) => ParseFailure::from_nom(error, input),
    };
    let failed_at = error.at.position;
    let gave_up = record(input, error.into_diagnostic());
    let rest = if gave_up {
        input.skip(input.all.len())
    } else {
        resume(input, failed_at)
    };
    (rest, None)
}

/// Records an error, and says whether there are now too many to go on.
fn record(input: Tokens<'_>, error: Diagnostic) -> bool {
    let mut errors = input.context.errors.borrow_mut();
    if errors.len() < limits::ERRORS
        && errors
            .last()
            .is_none_or(|last| last.primary.span != error.primary.span)
    {
        errors.push(error);
    }
    errors.len() == limits::ERRORS
}

/// The first line after the failure that starts with a word, outside the broken construct's brackets.
fn resume(start: Tokens<'_>, failed_at: usize) -> Tokens<'_> {
    let column = |at: Tokens<'_>| start.context.sources.location(at.peek(0).span).column;
    let start_column = column(start);
    let in_block = start.context.depth.get() > 0;
    let (mut braces, mut brackets, mut at) = (0_usize, 0_usize, start);
    while !at.is_at_end() {
        let token = at.peek(0);
        if at.position >= failed_at && at.position > start.position {
            let starts_construct =
                token.starts_line && token.kind == TokenKind::Name && !token.is("else");
            // A bracket that was never closed is given away by the indentation.
            let is_outside = || braces == 0 && (brackets == 0 || column(at) <= start_column);
            if (in_block && braces == 0 && token.is("}"))
                || is_at_definition(at)
                || (starts_construct && is_outside())
            {
                break;
            }
        }
        match &*token.text {
            "{" => braces += 1,
            "}" => braces = braces.saturating_sub(1),
            "(" | "[" => brackets += 1,
            ")" | "]" => brackets = brackets.saturating_sub(1),
            _ => {}
        }
        at = at.skip(1);
    }
    at
}

/// Whether the next word can only begin a top-level definition.
fn is_at_definition(input: Tokens<'_>) -> bool {
    let words = [
        "Kernel",
        "Stencil",
        "BoundConds",
        "ComputeSteps",
        "Device",
        "Preprocessed",
        "uniform",
    ];
    input.peek(0).starts_line && words.contains(&input.word()) && !input.is_at_name()
}

/// `{ element... }`, where a broken element does not hide the ones after it.
pub(super) fn braced<'a, T>(
    element: impl Rule<'a, T> + Copy,
) -> impl Fn(Tokens<'a>) -> Res<'a, Vec<T>> {
    move |input| {
        let (input, opened) = sym("{")(input)?;
        input.nested(|mut input: Tokens<'a>| {
            let mut elements = Vec::new();
            while input.word() != "}" {
                if input.is_at_end() || is_at_definition(input) {
                    let error = Diagnostic::error(opened, "this `{` is never closed");
                    record(
                        input,
                        error.related(input.peek(0).span, "expected `}` by here"),
                    );
                    return Ok((input, elements));
                }
                let (rest, value) = attempt(input, element);
                elements.extend(value);
                input = rest;
            }
            Ok((input.skip(1), elements))
        })
    }
}
