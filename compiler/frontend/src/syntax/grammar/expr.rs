//! Expressions, which the dialects and `#if` share.

use nom::Parser;
use nom::combinator::{cut, opt};
use nom::sequence::preceded;

use super::input::{Res, Tokens, enclosed, list, name, sym};
use super::types::ty;
use super::{build, literal, v2};
use crate::ast::{BinaryOp, Call, Expr, ExprKind, UnaryOp};
use crate::diagnostic::Diagnostic;
use crate::limits;
use crate::syntax::Dialect;
use crate::syntax::token::TokenKind;

fn node<'a>(start: Tokens<'a>, rest: Tokens<'a>, kind: ExprKind) -> Res<'a, Expr> {
    Ok((
        rest,
        Expr {
            kind,
            span: start.span_to(rest),
        },
    ))
}

pub(super) fn expr(input: Tokens<'_>) -> Res<'_, Expr> {
    input.nested(ternary)
}

fn ternary(input: Tokens<'_>) -> Res<'_, Expr> {
    let (rest, condition) = chain(input, 0)?;
    match opt(preceded(sym("?"), cut((expr, sym(":"), expr)))).parse(rest)? {
        (rest, Some((then, _, otherwise))) => node(
            input,
            rest,
            ExprKind::Ternary([condition, then, otherwise].into()),
        ),
        (rest, None) => Ok((rest, condition)),
    }
}

fn operator(input: Tokens<'_>) -> Option<BinaryOp> {
    // Today's language has no `^`, and whoever writes one means a power.
    BinaryOp::from_symbol(input.word())
        .filter(|&op| op != BinaryOp::BitXor || input.dialect == Dialect::V2)
}

/// Operands joined by operators that bind tighter than `floor`.
fn chain(input: Tokens<'_>, floor: u8) -> Res<'_, Expr> {
    let (mut rest, mut left) = unary(input)?;
    while let Some(level) = operator(rest)
        .map(BinaryOp::precedence)
        .filter(|&level| level > floor)
    {
        let mut links = Vec::new();
        while let Some(op) = operator(rest).filter(|op| op.precedence() == level) {
            let (after, right) = cut(|input| chain(input, level)).parse(rest.skip(1))?;
            links.push((op, right));
            rest = after;
        }
        left = node(input, rest, ExprKind::Chain(left.into(), links))?.1;
    }
    Ok((rest, left))
}

fn unary(input: Tokens<'_>) -> Res<'_, Expr> {
    let op = match input.word() {
        "-" => UnaryOp::Neg,
        "+" => UnaryOp::Plus,
        "!" => UnaryOp::Not,
        "&" => return address(input),
        _ => return postfix(input, primary(input)?),
    };
    if input.dialect == Dialect::V2 && v2::increment(input).is_some() {
        return input.fail(Diagnostic::error(
            input.peek(0).span,
            "`++` and `--` must be statements of their own",
        ));
    }
    let (rest, operand) = input.skip(1).nested(cut(unary))?;
    node(input, rest, ExprKind::Unary(op, operand.into()))
}

/// `&place`, which only `atomicAdd` takes, is refused if a kernel reaches it.
fn address(input: Tokens<'_>) -> Res<'_, Expr> {
    let (rest, _) = cut(place).parse(input.skip(1))?;
    let span = input.span_to(rest);
    Ok((
        rest,
        build::call(
            "ac_unsupported",
            vec![build::text("taking an address with `&`", span)],
            span,
        ),
    ))
}

/// A name followed by any indices and members.
pub(super) fn place(input: Tokens<'_>) -> Res<'_, Expr> {
    let (rest, base) = name(input)?;
    postfix(input, node(input, rest, ExprKind::Name(base.name))?)
}

fn postfix<'a>(start: Tokens<'a>, (mut input, mut base): (Tokens<'a>, Expr)) -> Res<'a, Expr> {
    let mut levels = 0;
    while matches!(input.word(), "[" | ".") {
        levels += 1;
        if levels > limits::SUFFIXES {
            let message = format!(
                "more than {} indices and members follow one another",
                limits::SUFFIXES
            );
            return input.fail(Diagnostic::error(input.peek(0).span, message));
        }
        let (rest, kind) = if input.word() == "." {
            member(input.skip(1), base)?
        } else if input.dialect == Dialect::V2 {
            v2::index(input, base)?
        } else {
            let (rest, index) = enclosed("[", expr, "]")(input)?;
            (rest, ExprKind::Index(base.into(), index.into()))
        };
        (input, base) = node(start, rest, kind)?;
    }
    Ok((input, base))
}

fn member(input: Tokens<'_>, base: Expr) -> Res<'_, ExprKind> {
    if input.peek(1).is("(") {
        cut(call)
            .parse(input)
            .map(|(rest, call)| (rest, ExprKind::Method(base.into(), call)))
    } else {
        cut(name)
            .parse(input)
            .map(|(rest, member)| (rest, ExprKind::Member(base.into(), member)))
    }
}

pub(super) fn arguments(input: Tokens<'_>) -> Res<'_, Vec<Expr>> {
    list("(", expr, ")")(input)
}

pub(super) fn call(input: Tokens<'_>) -> Res<'_, Call> {
    let (rest, (callee, args)) = (name, arguments).parse(input)?;
    Ok((
        rest,
        Call {
            callee,
            args,
            span: input.span_to(rest),
        },
    ))
}

fn primary(input: Tokens<'_>) -> Res<'_, Expr> {
    let token = input.peek(0);
    let (rest, kind) = match (token.kind, input.word()) {
        (TokenKind::Number, text) => match literal::number(text) {
            Ok(kind) => (input.skip(1), kind),
            Err(message) => return input.fail(Diagnostic::error(token.span, message)),
        },
        (TokenKind::Str, _) => strings(input),
        (_, "true" | "false") => (input.skip(1), ExprKind::Bool(token.is("true"))),
        (_, "nan" | "NaN" | "NAN") => (input.skip(1), ExprKind::Real(f64::NAN)),
        (_, "inf") => (input.skip(1), ExprKind::Real(f64::INFINITY)),
        (_, "(") => parenthesised(input)?,
        (_, "[") => list("[", expr, "]").map(ExprKind::Array).parse(input)?,
        (_, "{") => list("{", expr, "}").map(ExprKind::Braces).parse(input)?,
        _ => word(input)?,
    };
    node(input, rest, kind)
}

/// Adjacent strings are one, as in C.
fn strings(mut input: Tokens<'_>) -> (Tokens<'_>, ExprKind) {
    let mut text = String::new();
    while input.peek(0).kind == TokenKind::Str {
        text += &literal::string(input.word());
        input = input.skip(1);
    }
    (input, ExprKind::Str(text.into()))
}

fn parenthesised(input: Tokens<'_>) -> Res<'_, ExprKind> {
    match (ty, sym(")")).parse(input.skip(1)) {
        Ok((rest, (ty, _))) => {
            let (rest, args) = match rest.word() {
                "{" => list("{", expr, "}")(rest)?,
                _ => rest.nested(cut(unary).map(|operand| vec![operand]))?,
            };
            Ok((rest, ExprKind::Construct(ty, args)))
        }
        Err(_) => enclosed("(", expr, ")")
            .map(|inner| inner.kind)
            .parse(input),
    }
}

/// A constructor, a call or a plain name.
fn word(input: Tokens<'_>) -> Res<'_, ExprKind> {
    match ty(input) {
        Ok((rest, ty)) if rest.word() == "(" => {
            arguments(rest).map(|(rest, args)| (rest, ExprKind::Construct(ty, args)))
        }
        _ if !input.is_at_name() => input.expected("an expression"),
        _ if input.peek(1).is("(") => call.map(ExprKind::Call).parse(input),
        _ => Ok((input.skip(1), ExprKind::Name(input.peek(0).text.clone()))),
    }
}
