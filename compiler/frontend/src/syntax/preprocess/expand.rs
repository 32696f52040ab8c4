//! Expanding macros, by C's rules with one addition: the embedded library does not see a model's
//! macros, so `#define dt 0.1` cannot rename a parameter of `rk3`.

use std::sync::Arc;

use super::macros::{Macro, VARIADIC};
use super::{Fatal, Preprocessor};
use crate::diagnostic::Diagnostic;
use crate::limits;
use crate::source::{Cause, Span};
use crate::syntax::token::{Token, TokenKind, spell, tokenize, weight};

/// Bounds what `#` and `##` can make, since each can double the length of a token.
const LONGEST_MADE_TOKEN: usize = 4096;

enum PendingToken {
    Token(Token),
    /// The end of a macro's body, after which the macro can be expanded again.
    EndOf(Arc<str>),
}

/// Tokens awaiting expansion, last first.
pub(super) struct TokenFeed {
    pending: Vec<PendingToken>,
    continues_in_files: bool,
    is_condition: bool,
}

impl TokenFeed {
    pub fn from_files() -> Self {
        TokenFeed {
            pending: Vec::new(),
            continues_in_files: true,
            is_condition: false,
        }
    }
}

impl Preprocessor<'_> {
    /// Expands `tokens` alone. In a condition, `defined` is evaluated too.
    pub(super) fn expand_all(
        &mut self,
        tokens: Vec<Token>,
        is_condition: bool,
    ) -> Fatal<Vec<Token>> {
        let pending = tokens.into_iter().rev().map(PendingToken::Token).collect();
        let mut feed = TokenFeed {
            pending,
            continues_in_files: false,
            is_condition,
        };
        let mut expanded = Vec::new();
        while let Some(token) = self.next_expanded(&mut feed)? {
            expanded.push(token);
        }
        Ok(expanded)
    }

    fn next_unexpanded(&mut self, feed: &mut TokenFeed) -> Fatal<Option<Token>> {
        loop {
            match feed.pending.pop() {
                Some(PendingToken::Token(mut token)) => {
                    token.frozen |=
                        token.kind == TokenKind::Name && self.expanding.contains(&token.text);
                    return Ok(Some(token));
                }
                Some(PendingToken::EndOf(name)) => self.expanding.remove(&name),
                None if feed.continues_in_files => return self.next_from_files(),
                None => return Ok(None),
            };
        }
    }

    /// Consumes the next token if it is `text`.
    fn skip(&mut self, feed: &mut TokenFeed, text: &str) -> Fatal<bool> {
        let next = self.next_unexpanded(feed)?;
        let found = next.as_ref().is_some_and(|token| token.is(text));
        feed.pending
            .extend(next.filter(|_| !found).map(PendingToken::Token));
        Ok(found)
    }

    pub(super) fn next_expanded(&mut self, feed: &mut TokenFeed) -> Fatal<Option<Token>> {
        while let Some(token) = self.next_unexpanded(feed)? {
            if feed.is_condition && token.is("defined") {
                return self.defined(feed, token.span).map(Some);
            }
            let Some(definition) = self.macro_for(&token, feed) else {
                return Ok(Some(token));
            };
            if definition.params.is_some() && !self.skip(feed, "(")? {
                return Ok(Some(token));
            }
            if self.expanding.len() + self.argument_depth >= limits::MACRO_DEPTH {
                let message = format!("macros are nested more than {} deep", limits::MACRO_DEPTH);
                return Err(Diagnostic::error(token.span, message).into());
            }
            let arguments = self.arguments(feed, &token, &definition)?;
            let mut body = self.substitute(&token, &definition, &arguments, feed.is_condition)?;
            if let Some(first) = body.first_mut() {
                (first.starts_line, first.follows_space) = (token.starts_line, token.follows_space);
            }
            self.expanding.insert(token.text.clone());
            feed.pending.push(PendingToken::EndOf(token.text));
            feed.pending
                .extend(body.into_iter().rev().map(PendingToken::Token));
        }
        Ok(None)
    }

    fn macro_for(&self, token: &Token, feed: &TokenFeed) -> Option<Arc<Macro>> {
        if token.kind != TokenKind::Name || token.frozen {
            return None;
        }
        let is_setting =
            token.text.starts_with("AC_") || token.is("TWO_D") || token.is("STENCIL_ORDER");
        let is_shielded = !feed.is_condition && !is_setting && self.is_in_library(token);
        let visible = if is_shielded {
            &self.library_macros
        } else {
            &self.macros
        };
        visible.get(&token.text).cloned()
    }

    pub(super) fn is_in_library(&self, token: &Token) -> bool {
        self.out
            .sources
            .file_of(token.span)
            .name
            .starts_with(crate::library::ROOT)
    }

    fn defined(&mut self, feed: &mut TokenFeed, span: Span) -> Fatal<Token> {
        let bracketed = self.skip(feed, "(")?;
        match self.next_unexpanded(feed)? {
            Some(name)
                if name.kind == TokenKind::Name && (!bracketed || self.skip(feed, ")")?) =>
            {
                let value = if self.macros.contains_key(&name.text) {
                    "1"
                } else {
                    "0"
                };
                Ok(Token::new(TokenKind::Number, value, span))
            }
            _ => Err(Diagnostic::error(span, "expected `defined NAME` or `defined(NAME)`").into()),
        }
    }

    /// Reads the arguments of `used`, up to and including the closing bracket.
    fn arguments(
        &mut self,
        feed: &mut TokenFeed,
        used: &Token,
        definition: &Macro,
    ) -> Fatal<Vec<Vec<Token>>> {
        let Some(params) = &definition.params else {
            return Ok(Vec::new());
        };
        let is_variadic = params.contains_key(VARIADIC);
        let (mut arguments, mut current, mut depth) = (Vec::new(), Vec::new(), 0_usize);
        loop {
            let Some(token) = self.next_unexpanded(feed)? else {
                let message = format!(
                    "the arguments of the macro `{}` are never closed",
                    used.text
                );
                return Err(Diagnostic::error(used.span, message).into());
            };
            self.spend(1, used.span)?;
            let in_last = is_variadic && arguments.len() + 1 == params.len();
            match &*token.text {
                ")" if depth == 0 => break,
                "," if depth == 0 && !in_last => arguments.push(std::mem::take(&mut current)),
                text => {
                    depth = depth + usize::from(text == "(") - usize::from(text == ")");
                    current.push(token);
                }
            }
        }
        if !(params.is_empty() && arguments.is_empty() && current.is_empty()) {
            arguments.push(current);
        }
        if is_variadic && arguments.len() + 1 == params.len() {
            arguments.push(Vec::new());
        }
        if arguments.len() != params.len() {
            let (wanted, given) = (params.len(), arguments.len());
            let plural = if wanted == 1 { "" } else { "s" };
            let message = format!(
                "the macro `{}` takes {wanted} argument{plural}, not {given}",
                used.text
            );
            return Err(Diagnostic::error(used.span, message)
                .related(definition.name.span, "defined here")
                .into());
        }
        Ok(arguments)
    }

    /// The body of `definition` with its parameters replaced and `#` and `##` applied.
    fn substitute(
        &mut self,
        used: &Token,
        definition: &Macro,
        arguments: &[Vec<Token>],
        is_condition: bool,
    ) -> Fatal<Vec<Token>> {
        let sources = &mut self.out.sources;
        let cause = Cause::Macro(used.text.clone(), used.span);
        let origin = sources.add_origin(sources.file_id(definition.name.span), Some(cause));
        let mut expanded: Vec<Option<Vec<Token>>> = vec![None; arguments.len()];
        let mut result: Vec<Token> = Vec::new();
        let (mut pasting, mut has_left_side) = (false, false);
        let mut body = definition.body.iter().peekable();
        self.spend(1 + weight(&definition.body), used.span)?;
        while let Some(token) = body.next() {
            if token.is("##") {
                pasting = true;
                continue;
            }
            let span = Span {
                origin,
                ..token.span
            };
            let quoted = body
                .peek()
                .filter(|_| token.is("#"))
                .and_then(|next| definition.param(next));
            let mut piece = match (quoted, definition.param(token)) {
                (Some(param), _) => {
                    body.next();
                    self.spend(weight(&arguments[param]), span)?;
                    vec![self.make_token(&format!("{:?}", spell(&arguments[param])), span)?]
                }
                (_, Some(param)) if pasting || body.peek().is_some_and(|next| next.is("##")) => {
                    arguments[param].clone()
                }
                (_, Some(param)) => {
                    self.expand_argument(&arguments[param], &mut expanded[param], is_condition)?
                }
                (_, None) => vec![Token {
                    span,
                    ..token.clone()
                }],
            };
            self.spend(weight(&piece).saturating_sub(1), used.span)?;
            if let Some(right) = piece.first_mut()
                && pasting
                && has_left_side
                && let Some(left) = result.pop()
            {
                *right = self.make_token(&format!("{}{}", left.text, right.text), span)?;
            }
            has_left_side = !piece.is_empty() || (pasting && has_left_side);
            pasting = false;
            result.append(&mut piece);
        }
        Ok(result)
    }

    fn expand_argument(
        &mut self,
        argument: &[Token],
        cache: &mut Option<Vec<Token>>,
        is_condition: bool,
    ) -> Fatal<Vec<Token>> {
        if cache.is_none() {
            self.argument_depth += 1;
            *cache = Some(self.expand_all(argument.to_vec(), is_condition)?);
            self.argument_depth -= 1;
        }
        Ok(cache.clone().unwrap_or_default())
    }

    fn make_token(&mut self, text: &str, span: Span) -> Fatal<Token> {
        if text.len() > LONGEST_MADE_TOKEN {
            let message =
                format!("this macro makes a token of more than {LONGEST_MADE_TOKEN} bytes");
            return Err(Diagnostic::error(span, message).into());
        }
        self.spend(text.len() / size_of::<Token>(), span)?;
        match &tokenize(text)[..] {
            [token] => Ok(Token::new(token.kind, text, span)),
            _ => Err(Diagnostic::error(
                span,
                format!("`##` makes `{text}`, which is not one token"),
            )
            .into()),
        }
    }
}
