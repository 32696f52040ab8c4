//! Warns of literals and constants that their type cannot hold.

use alfven_ir::{Loss, Op, Scalar, Value};

use super::declare::Level;
use super::eval::Number;
use super::{Lowerer, Prim, Ty, Val};
use crate::ast::Expr;
use crate::diagnostic::Diagnostic;

impl Lowerer<'_> {
    /// The value of the real literal in hand.
    pub(super) fn real_literal(&mut self, prim: Prim, number: f64) -> Val {
        let numeral = self.parsed.sources.text(self.at).trim_matches(['(', ')']);
        let is_single = numeral.ends_with(['f', 'F']);
        let narrowest = if is_single { Prim::Float } else { prim };
        let held = Scalar::from(number).convert(narrowest.ir());
        if let Some(loss) = Loss::of_numeral(numeral, held) {
            self.warn_of_loss(&format!("`{numeral:.60}`"), loss);
        }
        self.number(prim, number)
    }

    /// Runs `f`, and warns if it folds constants into a float that is out of range.
    pub(super) fn watching_floats<T>(&mut self, f: impl FnOnce(&mut Self) -> T) -> T {
        let outer = self.cx.b.folding_loss.take();
        let result = f(self);
        if let Some(loss) = std::mem::replace(&mut self.cx.b.folding_loss, outer) {
            self.warn_of_loss("this constant", loss);
        }
        result
    }

    /// Checks `result`, which `op` gave in a signed type.
    pub(super) fn check_signed_arithmetic(&mut self, op: &Op, result: Value) {
        let is_constant = |operand: &Value| self.constant(*operand).is_some();
        let get = |operand| self.constant(operand).expect("it is a constant");
        let loss = (op.operands().iter().all(is_constant))
            .then(|| Loss::of_operation(op, get(result), get));
        if let Some(loss) = loss.flatten() {
            self.warn_of_loss("this constant", loss);
        }
    }

    /// Checks that a constant which is assigned to an integer has kept its whole part.
    pub(super) fn check_assigned_integer(&mut self, (from, old): Number, (to, new): Number) {
        let (Some(old), Some(new)) = (self.constant(old), self.constant(new)) else {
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
            self.warn_of_loss(&shown, loss);
        }
    }

    /// Warns if a declaration gives a constant with a fraction to an integer, as in `int h = 2.5`.
    pub(super) fn check_declared_integer(&mut self, init: &Expr, val: &Val, ty: &Ty) {
        if let (&Val::Scalar(_, value), &Ty::Prim(prim)) = (val, ty)
            && prim.is_whole()
            && prim != Prim::Bool
            && let Some(number) = self.constant(value)
            && number.as_f64().fract().abs() > 0.0
        {
            let (whole, name) = (number.as_f64() as i64, self.type_name(ty));
            let message = format!("{number} is cut to {whole}, because this is declared `{name}`");
            let help = format!("declare it `real`, or write `{name}(...)` if that is meant");
            self.warn(Diagnostic::warning(init.span, message).help(help));
        }
    }

    /// The number may come from a macro of `-D`, and is then shown where that is used.
    fn warn_of_loss(&mut self, subject: &str, loss: Loss) {
        let uses = self.parsed.sources.causes(self.at);
        let macro_uses = uses.filter(|cause| matches!(cause, crate::source::Cause::Macro(..)));
        let site = std::iter::once(self.at)
            .chain(macro_uses.map(|cause| cause.site()))
            .find(|&span| self.level_of(span) == Level::User);
        if let Some(site) = site.or_else(|| self.user_site())
            && self.decided(self.cx.guard) != Some(false)
        {
            self.warn(Diagnostic::warning(site, format!("{subject} {loss}")));
        }
    }
}
