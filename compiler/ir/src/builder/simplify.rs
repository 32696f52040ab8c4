//! Rewrites that hold for every operand, NaN and signed zeros included. `x + 0.0` and `x * 0.0` do not.

use super::Builder;
use crate::{Binary, Compare, Loss, Op, Scalar, Type, Unary, Value, arithmetic};

impl Builder {
    /// Orders the operands of a commutative operation: by age, but constants last.
    pub(super) fn in_canonical_order(&self, op: Op) -> Op {
        use Binary::*;
        let rank = |value| (self.as_constant(value).is_some(), value);
        match op {
            Op::Binary(op @ (Add | Mul | Min | Max | And | Or | Xor), a, b)
                if rank(b) < rank(a) =>
            {
                Op::Binary(op, b, a)
            }
            Op::Compare(op @ (Compare::Eq | Compare::Ne), a, b) if rank(b) < rank(a) => {
                Op::Compare(op, b, a)
            }
            Op::Fma(a, b, c) if rank(b) < rank(a) => Op::Fma(b, a, c),
            op => op,
        }
    }

    /// A simpler value that equals `op`.
    pub(super) fn simplify(&mut self, op: &Op, ty: Type) -> Option<Value> {
        let constant = |operand| self.as_constant(operand).expect("just checked");
        if !matches!(op, Op::Const(_))
            && op.all_operands(|operand| self.as_constant(operand).is_some())
            && let Some(folded) = arithmetic::evaluate(op, ty, constant)
        {
            let loss = Loss::of_operation(op, folded, constant).filter(|_| ty.is_float());
            self.folding_loss = self.folding_loss.or(loss);
            return Some(self.constant(folded));
        }
        match *op {
            Op::Unary(op @ (Unary::Neg | Unary::Not), a) => match self.body[a].op {
                Op::Unary(inner, original) if inner == op => Some(original),
                _ => None,
            },
            Op::Binary(op, a, b) if ty.is_float() => self.simplify_float(op, a, b),
            Op::Binary(op, a, b) if ty == Type::Bool => self.simplify_logic(op, a, b),
            Op::Binary(op, a, b) => self.simplify_integer(op, a, b),
            Op::Compare(op, a, b) if a == b && !self.ty(a).is_float() => {
                Some(self.constant(matches!(op, Compare::Eq | Compare::Le)))
            }
            Op::Fma(a, b, c) if self.is_number(b, 1.0) => Some(self.add(a, c)),
            Op::Fma(a, b, c) if self.is_number(b, -1.0) => Some(self.sub(c, a)),
            Op::Select(condition, a, b) => self.simplify_select(condition, a, b),
            Op::Convert(a) if self.ty(a) == ty => Some(a),
            _ => None,
        }
    }

    fn is_number(&self, value: Value, number: f64) -> bool {
        self.as_constant(value) == Some(Scalar::from(number).convert(self.ty(value)))
    }

    /// Whether a float is a negation or a negative constant, and the value without that sign.
    pub(super) fn split_sign(&mut self, value: Value) -> (bool, Value) {
        match self.body[value].op {
            Op::Unary(Unary::Neg, magnitude) => (true, magnitude),
            Op::Const(scalar) if scalar.as_f64() < 0.0 => (true, self.neg(value)),
            _ => (false, value),
        }
    }

    fn simplify_float(&mut self, op: Binary, a: Value, b: Value) -> Option<Value> {
        match op {
            Binary::Mul | Binary::Div if self.is_number(b, 1.0) => Some(a),
            // Signs move outward, so that opposite stencil coefficients come to share a magnitude.
            Binary::Mul | Binary::Div if self.is_uniform(a) && self.is_uniform(b) => {
                let ((a_negative, a), (b_negative, b)) = (self.split_sign(a), self.split_sign(b));
                (a_negative || b_negative).then(|| {
                    let magnitude = self.binary(op, a, b);
                    if a_negative == b_negative {
                        magnitude
                    } else {
                        self.neg(magnitude)
                    }
                })
            }
            Binary::Div => {
                let divisor = self.as_constant(b)?.as_f64();
                let is_modest_power_of_two =
                    divisor.to_bits() << 12 == 0 && (1e-30..1e30).contains(&divisor.abs());
                is_modest_power_of_two.then(|| {
                    let reciprocal = self.number(self.ty(b), 1.0 / divisor);
                    self.mul(a, reciprocal)
                })
            }
            _ => None,
        }
    }

    fn are_opposite(&self, a: Value, b: Value) -> bool {
        self.body[a].op == Op::Unary(Unary::Not, b) || self.body[b].op == Op::Unary(Unary::Not, a)
    }

    fn simplify_logic(&mut self, op: Binary, a: Value, b: Value) -> Option<Value> {
        let absorbing = match op {
            Binary::And => false,
            Binary::Or => true,
            _ => return None,
        };
        if let Some(constant) = self.as_constant(b) {
            return Some(if constant.as_bool() == absorbing {
                b
            } else {
                a
            });
        }
        if self.are_opposite(a, b) {
            return Some(self.constant(absorbing));
        }
        // The two arms of an `if` join again: (p && c) || (p && !c) is p.
        if let (Binary::Or, &Op::Binary(Binary::And, p, q), &Op::Binary(Binary::And, r, s)) =
            (op, &self.body[a].op, &self.body[b].op)
        {
            let pairings = [(p, q, r, s), (p, q, s, r), (q, p, r, s), (q, p, s, r)];
            return pairings
                .into_iter()
                .find(|&(p, q, r, s)| p == r && self.are_opposite(q, s))
                .map(|pairing| pairing.0);
        }
        (a == b).then_some(a)
    }

    /// A value as a base plus a constant.
    fn split_constant(&self, value: Value) -> (Value, i64) {
        match self.body[value].op {
            Op::Binary(Binary::Add, base, offset) => self
                .as_constant(offset)
                .map_or((value, 0), |offset| (base, offset.as_i64())),
            _ => (value, 0),
        }
    }

    /// Gathers constants, so that an index minus the vertex's own comes out as a constant offset.
    fn simplify_integer(&mut self, op: Binary, a: Value, b: Value) -> Option<Value> {
        use Binary::*;
        let ty = self.ty(a);
        let (base, offset) = self.split_constant(a);
        match (op, self.as_constant(b).map(Scalar::as_i64)) {
            (Add | Or | Xor | Shl | Shr | ShrLogical, Some(0)) | (Mul | Div, Some(1)) => Some(a),
            (Mul | And, Some(0)) => Some(b),
            (Add, Some(more)) if base != a => {
                let total = self.number(ty, offset.wrapping_add(more));
                Some(self.add(base, total))
            }
            (Sub, Some(_)) => {
                let negated = self.neg(b);
                Some(self.add(a, negated))
            }
            (Sub, None) => {
                let (other_base, other_offset) = self.split_constant(b);
                (base == other_base).then(|| self.number(ty, offset.wrapping_sub(other_offset)))
            }
            _ => None,
        }
    }

    fn simplify_select(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        if let Some(condition) = self.as_constant(condition) {
            return Some(if condition.as_bool() { a } else { b });
        }
        if let Op::Unary(Unary::Not, opposite) = self.body[condition].op {
            return Some(self.select(opposite, b, a));
        }
        if a == b {
            return Some(a);
        }
        match (&self.body[a].op, &self.body[b].op) {
            (&Op::Select(inner, a, _), _) if inner == condition => {
                Some(self.select(condition, a, b))
            }
            (_, &Op::Select(inner, _, b)) if inner == condition => {
                Some(self.select(condition, a, b))
            }
            _ if self.ty(a) == Type::Bool => Some(self.select_as_logic(condition, a, b)),
            _ => None,
        }
    }

    fn select_as_logic(&mut self, condition: Value, a: Value, b: Value) -> Value {
        let opposite = self.not(condition);
        match [a, b].map(|arm| self.as_constant(arm).is_some_and(Scalar::as_bool)) {
            [true, _] => self.or(condition, b),
            [_, true] => self.or(opposite, a),
            _ => {
                let (a, b) = (self.and(condition, a), self.and(opposite, b));
                self.or(a, b)
            }
        }
    }
}
