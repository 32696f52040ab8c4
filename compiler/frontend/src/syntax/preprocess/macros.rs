//! Defining macros.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::Preprocessor;
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::token::{Token, TokenKind, spell};

pub(super) const VARIADIC: &str = "__VA_ARGS__";

/// The position of each parameter.
type Params = FxHashMap<Arc<str>, usize>;

pub(super) struct Macro {
    pub name: Token,
    /// `None` if the macro is used without brackets.
    pub params: Option<Params>,
    pub body: Vec<Token>,
}

impl Macro {
    pub fn param(&self, token: &Token) -> Option<usize> {
        self.params.as_ref()?.get(&token.text).copied()
    }
}

impl Preprocessor<'_> {
    /// The name that starts `line`; its absence is reported.
    pub(super) fn macro_name<'t>(
        &mut self,
        directive: Span,
        line: &'t [Token],
    ) -> Option<&'t Token> {
        let name = line.first().filter(|token| token.kind == TokenKind::Name);
        let mut joined = line
            .iter()
            .take(1)
            .chain(line.get(1).filter(|next| !next.follows_space));
        if joined.any(|token| self.refuse_if_stray(token)) {
            return None;
        }
        if name.is_none() {
            let span = line.first().map_or(directive, |token| token.span);
            self.report(Diagnostic::error(span, "expected the name of a macro"));
        }
        name
    }

    pub(super) fn define(&mut self, directive: Span, line: &[Token]) {
        let Some(name) = self.macro_name(directive, line) else {
            return;
        };
        let (params, body) = match &line[1..] {
            [open, rest @ ..] if open.is("(") && !open.follows_space => match parameters(rest) {
                Some((params, body)) => (Some(params), body),
                None => {
                    let message =
                        "expected distinct parameter names, with commas between and `)` after";
                    return self.report(Diagnostic::error(open.span, message));
                }
            },
            body => (None, body),
        };
        let text = spell(body);
        let definition = Arc::new(Macro {
            name: name.clone(),
            params,
            body: body.to_vec(),
        });
        if self.is_in_library(name) {
            self.library_macros
                .insert(name.text.clone(), definition.clone());
        }
        let old = self.macros.insert(name.text.clone(), definition);
        if self.from_command_line.remove(&name.text)
            && old.is_some_and(|old| spell(&old.body) != text)
        {
            let message = format!("this replaces the value that `-D` gave to `{}`", name.text);
            let help = format!(
                "put the line between `#ifndef {}` and `#endif` to let `-D` win",
                name.text
            );
            self.report(Diagnostic::warning(name.span, message).help(help));
        }
    }
}

/// Splits what follows the `(` of a definition into the parameters and the body.
fn parameters(tokens: &[Token]) -> Option<(Params, &[Token])> {
    let close = tokens.iter().position(|token| token.is(")"))?;
    let mut params = FxHashMap::default();
    for param in tokens[..close]
        .split(|token| token.is(","))
        .filter(|_| close > 0)
    {
        let name = match param {
            _ if params.contains_key(VARIADIC) => return None,
            [name] if name.kind == TokenKind::Name => name.text.clone(),
            [dots] if dots.is("...") => VARIADIC.into(),
            _ => return None,
        };
        if params.insert(name, params.len()).is_some() {
            return None;
        }
    }
    Some((params, &tokens[close + 1..]))
}
