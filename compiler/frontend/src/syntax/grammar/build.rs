//! Shorthands for the nodes that the parsers make up.

use crate::ast::{Call, Expr, ExprKind, Ident, Type};
use crate::source::Span;

pub(super) fn ident(name: &str, span: Span) -> Ident {
    Ident {
        name: name.into(),
        span,
    }
}

pub(super) fn ty(name: &str, span: Span) -> Type {
    Type {
        name: ident(name, span),
        is_array: false,
    }
}

pub(super) fn int(value: i64, span: Span) -> Expr {
    Expr {
        kind: ExprKind::Int(value),
        span,
    }
}

pub(super) fn text(value: &str, span: Span) -> Expr {
    Expr {
        kind: ExprKind::Str(value.into()),
        span,
    }
}

pub(super) fn variable(name: &Ident) -> Expr {
    Expr {
        kind: ExprKind::Name(name.name.clone()),
        span: name.span,
    }
}

pub(super) fn construct(name: &str, args: Vec<Expr>, span: Span) -> Expr {
    Expr {
        kind: ExprKind::Construct(ty(name, span), args),
        span,
    }
}

pub(super) fn invocation(callee: &str, args: Vec<Expr>, span: Span) -> Call {
    Call {
        callee: ident(callee, span),
        args,
        span,
    }
}

pub(super) fn call(callee: &str, args: Vec<Expr>, span: Span) -> Expr {
    Expr {
        kind: ExprKind::Call(invocation(callee, args, span)),
        span,
    }
}
