//! `#if` and its kin.

use super::{Fatal, Preprocessor};
use crate::diagnostic::Diagnostic;
use crate::source::Span;
use crate::syntax::grammar;
use crate::syntax::token::{Token, TokenKind};

#[derive(Clone, Copy, PartialEq)]
enum Branch {
    /// No branch has been taken yet.
    Sought,
    Taken,
    /// An earlier branch was taken, or the whole conditional lies in skipped text.
    Past,
}

/// An open `#if`.
pub(super) struct Conditional {
    pub span: Span,
    branch: Branch,
    has_else: bool,
}

impl Conditional {
    pub fn is_live(&self) -> bool {
        self.branch == Branch::Taken
    }
}

impl Preprocessor<'_> {
    pub(super) fn conditional(&mut self, word: &Token, rest: &[Token]) -> Fatal<()> {
        let Some(frame) = self.frames.last_mut() else {
            return Ok(());
        };
        let mut open = if word.text.starts_with("if") {
            let branch = if frame.is_live() {
                Branch::Sought
            } else {
                Branch::Past
            };
            Conditional {
                span: word.span,
                branch,
                has_else: false,
            }
        } else if let Some(open) = frame.conditionals.pop() {
            open
        } else {
            self.report(Diagnostic::error(
                word.span,
                format!("`#{}` without `#if`", word.text),
            ));
            return Ok(());
        };
        if word.is("endif") {
            return Ok(());
        }
        if open.has_else {
            let error = Diagnostic::error(word.span, format!("`#{}` after `#else`", word.text));
            self.report(error.related(open.span, "the conditional starts here"));
        }
        open.has_else |= word.is("else");
        // `#else if ...` would take its branch whatever the condition.
        if word.is("else") && rest.first().is_some_and(|next| next.text.starts_with("if")) {
            self.warn_of_ignored(word, rest);
        }
        open.branch = match open.branch {
            Branch::Sought if self.holds(word, rest)? => Branch::Taken,
            Branch::Sought => Branch::Sought,
            Branch::Taken | Branch::Past => Branch::Past,
        };
        if let Some(frame) = self.frames.last_mut() {
            frame.conditionals.push(open);
        }
        Ok(())
    }

    fn holds(&mut self, word: &Token, rest: &[Token]) -> Fatal<bool> {
        if word.is("else") {
            return Ok(true);
        }
        if word.text.ends_with("def") {
            let name = self.macro_name(word.span, rest);
            if name.is_some() {
                self.warn_of_ignored(word, &rest[1..]);
            }
            return Ok(
                name.is_some_and(|name| self.macros.contains_key(&name.text) == word.is("ifdef"))
            );
        }
        let mut tokens = self.expand_all(rest.to_vec(), true)?;
        if tokens.iter().any(|token| self.refuse_if_stray(token)) {
            return Ok(false);
        }
        tokens.retain(|token| !token.is(";"));
        for unknown in tokens
            .iter_mut()
            .filter(|token| token.kind == TokenKind::Name)
        {
            *unknown = Token::new(TokenKind::Number, "0", unknown.span);
        }
        let value = grammar::integer(tokens, word.span, &self.out.sources);
        Ok(value
            .map_err(|error| self.report(*error))
            .is_ok_and(|value| value != 0))
    }
}
