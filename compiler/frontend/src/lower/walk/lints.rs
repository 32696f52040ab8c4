//! Warnings about code that is valid, but probably not what was meant.

use super::scope::Scope;
use crate::ast::{BinaryOp, Block, Expr, ExprKind, Function, StmtKind, UnaryOp};
use crate::diagnostic::Diagnostic;
use crate::lower::Lowering;
use crate::lower::report::{Reporter, UNREAD};
use crate::source::Span;

pub fn warn_if_unread<'a>(cx: &mut Lowering<'a>, scope: &Scope<'a>, name: &str, span: Span) {
    let is_read = scope
        .users_mentions()
        .map(|mentions| mentions.read.contains(name));
    if is_read != Some(false) || cx.parsed.allows_unread {
        return;
    }
    let message = format!("`{name}` {UNREAD}");
    if !cx.report.findings.has_warned(span, &message) {
        let locals = scope.locals().iter().rev().map(|local| local.name);
        cx.report
            .warn(Diagnostic::warning(span, message).suggest(name, locals.take(100)));
    }
}

/// Formulas that mean something else in C than on paper: `5 / 3` and `a < x < b`.
pub fn warn_of_slips(cx: &mut Lowering, first: &Expr, rest: &[(BinaryOp, Expr)]) {
    use BinaryOp::{Div, Ge, Gt, Le, Lt};
    let (message, help, last) = match rest {
        [(Lt | Le | Gt | Ge, _), (Lt | Le | Gt | Ge, last), ..] => (
            "this compares the truth of the first comparison, 0 or 1".to_owned(),
            "write `a < x && x < b`".to_owned(),
            last,
        ),
        // `N / 2`, where `N` is a macro, is meant to be whole.
        [(Div, divisor), ..] if first.span.origin == divisor.span.origin => {
            match (integer_literal(first), integer_literal(divisor)) {
                (Some(a), Some(b @ 1..)) if a % b != 0 => (
                    format!("`{a} / {b}` divides integers, and gives {}", a / b),
                    format!("for the fraction, write `{a}.0 / {b}.0`"),
                    divisor,
                ),
                _ => return,
            }
        }
        _ => return,
    };
    let span = cx.parsed.sources.join(first.span, last.span);
    cx.report
        .warn(Diagnostic::warning(span, message).help(help));
}

pub fn warn_if_return_is_missing(report: &mut Reporter, function: &Function) {
    if falls_through(&function.body) {
        let message = format!("`{}` can end without a `return`", function.name.name);
        report.warn(Diagnostic::warning(function.name.span, message).note("it then gives 0"));
    }
}

/// The value of a literal as it is typed, with its sign.
fn integer_literal(expr: &Expr) -> Option<i64> {
    match &expr.kind {
        &ExprKind::Int(number @ 0..) => Some(number),
        ExprKind::Unary(UnaryOp::Neg, operand) => integer_literal(operand)?.checked_neg(),
        _ => None,
    }
}

/// Whether some way through `block` plainly misses a `return`. A chain of `else if` may cover every
/// case, and a `while` may never end, so they get the benefit of the doubt.
fn falls_through(block: &Block) -> bool {
    block.stmts.iter().all(|stmt| match &stmt.kind {
        StmtKind::Return(_) | StmtKind::While { .. } => false,
        StmtKind::Block(block) => falls_through(block),
        StmtKind::If { arms, otherwise } => {
            let mut blocks = arms.iter().map(|(_, block)| block).chain(otherwise);
            (arms.len() == 1 && otherwise.is_none()) || blocks.any(falls_through)
        }
        _ => true,
    })
}
