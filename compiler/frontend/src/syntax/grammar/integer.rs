//! Constant integer expressions, for `#if` and `hostdefine`.

use crate::ast::{BinaryOp, Expr, ExprKind, UnaryOp};
use crate::diagnostic::Diagnostic;

pub(super) fn evaluate(expr: &Expr) -> Result<i64, Box<Diagnostic>> {
    Ok(match &expr.kind {
        ExprKind::Int(value @ 0..) => *value,
        ExprKind::Int(_) => {
            let message = "this integer is too large for the preprocessor";
            return Err(Diagnostic::error(expr.span, message).into());
        }
        ExprKind::Unary(UnaryOp::Plus, operand) => evaluate(operand)?,
        ExprKind::Unary(UnaryOp::Neg, operand) => evaluate(operand)?.wrapping_neg(),
        ExprKind::Unary(UnaryOp::Not, operand) => (evaluate(operand)? == 0).into(),
        ExprKind::Ternary(parts) => {
            evaluate(&parts[if evaluate(&parts[0])? != 0 { 1 } else { 2 }])?
        }
        ExprKind::Chain(first, links) => links
            .iter()
            .try_fold(evaluate(first)?, |left, (op, right)| {
                apply(left, *op, right)
            })?,
        _ => {
            return Err(Diagnostic::error(
                expr.span,
                "the preprocessor computes with integers only",
            )
            .into());
        }
    })
}

fn apply(left: i64, op: BinaryOp, operand: &Expr) -> Result<i64, Box<Diagnostic>> {
    if (op == BinaryOp::And && left == 0) || (op == BinaryOp::Or && left != 0) {
        return Ok((left != 0).into());
    }
    let right = evaluate(operand)?;
    Ok(match op {
        BinaryOp::Div | BinaryOp::Rem if right == 0 => {
            return Err(Diagnostic::error(operand.span, "division by zero").into());
        }
        BinaryOp::And | BinaryOp::Or => (right != 0).into(),
        BinaryOp::BitOr => left | right,
        BinaryOp::BitXor => left ^ right,
        BinaryOp::BitAnd => left & right,
        BinaryOp::Eq => (left == right).into(),
        BinaryOp::Ne => (left != right).into(),
        BinaryOp::Lt => (left < right).into(),
        BinaryOp::Le => (left <= right).into(),
        BinaryOp::Gt => (left > right).into(),
        BinaryOp::Ge => (left >= right).into(),
        BinaryOp::Shl => left.wrapping_shl(right as u32),
        BinaryOp::Shr => left.wrapping_shr(right as u32),
        BinaryOp::Add => left.wrapping_add(right),
        BinaryOp::Sub => left.wrapping_sub(right),
        BinaryOp::Mul => left.wrapping_mul(right),
        BinaryOp::Div => left.wrapping_div(right),
        BinaryOp::Rem => left.wrapping_rem(right),
    })
}
