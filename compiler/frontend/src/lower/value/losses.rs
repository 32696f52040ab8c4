//! Warns of literals and constants that their type cannot hold.

use std::mem;

use alfven_ir::{Loss, Op, Scalar, Value};

use super::Number;
use crate::ast::Expr;
use crate::diagnostic::Diagnostic;
use crate::lower::symbols::Level;
use crate::lower::{Lowering, Prim, Ty, Val};

/// The value of the real literal that is being lowered.
pub fn real_literal(cx: &mut Lowering, prim: Prim, number: f64) -> Val {
    let numeral = cx
        .parsed
        .sources
        .text(cx.report.at)
        .trim_matches(['(', ')']);
    let is_single = numeral.ends_with(['f', 'F']);
    let narrowest = if is_single { Prim::Float } else { prim };
    let held = Scalar::from(number).convert(narrowest.ir());
    if let Some(loss) = Loss::of_numeral(numeral, held) {
        warn_of_loss(cx, &format!("`{numeral:.60}`"), loss);
    }
    cx.code.number(prim, number)
}

/// Runs `f`, and warns if it folds constants into a float that is out of range.
pub fn watching_floats<'a, T>(cx: &mut Lowering<'a>, f: impl FnOnce(&mut Lowering<'a>) -> T) -> T {
    let outer = cx.code.b.folding_loss.take();
    let result = f(cx);
    if let Some(loss) = mem::replace(&mut cx.code.b.folding_loss, outer) {
        warn_of_loss(cx, "this constant", loss);
    }
    result
}

/// Checks `result`, which `op` gave in a signed type.
pub fn check_signed_arithmetic(cx: &mut Lowering, op: &Op, result: Value) {
    let is_constant = |operand: &Value| cx.code.constant(*operand).is_some();
    let get = |operand| cx.code.constant(operand).expect("it is a constant");
    let loss =
        (op.operands().iter().all(is_constant)).then(|| Loss::of_operation(op, get(result), get));
    if let Some(loss) = loss.flatten() {
        warn_of_loss(cx, "this constant", loss);
    }
}

/// Checks that a constant which is assigned to an integer has kept its whole part.
pub fn check_assigned_integer(cx: &mut Lowering, (from, old): Number, (to, new): Number) {
    let (Some(old), Some(new)) = (cx.code.constant(old), cx.code.constant(new)) else {
        return;
    };
    let exact = old.as_integer(from.is_unsigned());
    if to.is_whole()
        && to != Prim::Bool
        && let Some(loss) = Loss::of_integer(exact, new, to.is_unsigned())
    {
        let shown = match from.is_float() {
            true => old.to_string(),
            false => exact.to_string(),
        };
        warn_of_loss(cx, &shown, loss);
    }
}

/// Warns if a declaration gives a constant with a fraction to an integer, as in `int h = 2.5`.
pub fn check_declared_integer(cx: &mut Lowering, init: &Expr, val: &Val, ty: &Ty) {
    if let (&Val::Scalar(_, value), &Ty::Prim(prim)) = (val, ty)
        && prim.is_whole()
        && prim != Prim::Bool
        && let Some(number) = cx.code.constant(value)
        && number.as_f64().fract().abs() > 0.0
    {
        let (whole, name) = (number.as_f64() as i64, cx.report.type_name(ty));
        let message = format!("{number} is cut to {whole}, because this is declared `{name}`");
        let help = format!("declare it `real`, or write `{name}(...)` if that is meant");
        cx.report
            .warn(Diagnostic::warning(init.span, message).help(help));
    }
}

/// The number may come from a macro of `-D`, and is then shown where that is used.
fn warn_of_loss(cx: &mut Lowering, subject: &str, loss: Loss) {
    let uses = cx.parsed.sources.causes(cx.report.at);
    let macro_uses = uses.filter(|cause| matches!(cause, crate::source::Cause::Macro(..)));
    let site = std::iter::once(cx.report.at)
        .chain(macro_uses.map(|cause| cause.site()))
        .find(|&span| cx.symbols.level_of(span) == Level::User);
    if let Some(site) = site.or_else(|| cx.report.user_site())
        && cx.code.decided(cx.code.guard) != Some(false)
    {
        cx.report
            .warn(Diagnostic::warning(site, format!("{subject} {loss}")));
    }
}
