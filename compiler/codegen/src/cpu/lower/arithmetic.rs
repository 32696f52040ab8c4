//! The IR's arithmetic, with each of its edges.

use super::PassLowering;
use super::lanes::{Lanes, integer_like};
use crate::cpu::frame::RuntimeRequest;
use crate::cpu::vector::{self, Id, LaneOperation, LaneOperation::*};
use alfven_ir::{Binary, Compare, Op, Scalar, Type, Unary};

impl PassLowering<'_> {
    pub(super) fn arithmetic(&mut self, op: &Op, ty: Type) -> Lanes {
        let body = &self.routine.body;
        match *op {
            Op::Unary(op, a) => {
                let a = self.value(a);
                self.unary(op, a)
            }
            Op::Binary(op, a, b) => {
                let mut operands = [self.value(a), self.value(b)];
                if operands[0].ty != operands[1].ty {
                    operands = [self.stored_form(a), self.stored_form(b)];
                }
                self.binary(op, operands[0], operands[1])
            }
            Op::Compare(op, a, b) => {
                let (a, b) = (self.value(a), self.value(b));
                self.compare(op, a, b)
            }
            Op::Fma(a, b, c) => {
                let operands = [a, b, c].map(|operand| self.value(operand));
                self.fma(operands)
            }
            Op::Select(condition, a, b) => {
                let (a, b) = (self.stored_form(a), self.stored_form(b));
                let condition = self.value(condition);
                self.select(condition, a, b)
            }
            Op::Convert(a) if body[a].ty == Type::Bool && ty != Type::Bool => {
                let mask = self.mask(a, ty);
                self.with(And, mask.cast(ty), 1)
            }
            Op::Convert(a) if body[a].ty == ty => self.value(a),
            Op::Convert(a) => {
                let a = self.value(a);
                self.convert(a, ty)
            }
            Op::Reinterpret(a) => self.value(a).cast(ty),
            _ => unreachable!("a routine's body has no {op:?} here"),
        }
    }

    fn unary(&mut self, op: Unary, a: Lanes) -> Lanes {
        match (op, a.ty.is_float()) {
            (Unary::Not, _) => self.not(a),
            (Unary::Neg, true) => self.with(Xor, a, -0.0),
            (Unary::Abs, true) => {
                let all_but_sign = Scalar::from_bits(integer_like(a.ty), !0 >> (65 - bits(a.ty)));
                let mask = self.number(all_but_sign.ty(), all_but_sign);
                self.apply(And, &[mask, a])
            }
            (Unary::Neg, false) => {
                let zero = self.number(a.ty, 0);
                self.apply(Sub, &[zero, a])
            }
            (Unary::Abs, false) => {
                let sign = self.is_negative(a);
                let flipped = self.apply(Xor, &[a, sign]);
                self.apply(Sub, &[flipped, sign])
            }
            (Unary::Sqrt, _) => self.apply(Sqrt, &[a]),
            (rounding, _) => self.apply(Round(rounding), &[a]),
        }
    }

    pub(super) fn binary(&mut self, op: Binary, a: Lanes, b: Lanes) -> Lanes {
        let plain = match (op, a.ty) {
            (Binary::Min, _) => return self.extreme(Lesser, a, b),
            (Binary::Max, _) => return self.extreme(Greater, a, b),
            (Binary::Shl | Binary::Shr | Binary::ShrLogical, _) => return self.shift(op, a, b),
            (Binary::Mul, Type::Long) => return self.multiply_longs(a, b),
            (Binary::Div | Binary::Rem, Type::Int) => return self.divide_ints(op, a, b),
            (Binary::Div | Binary::Rem, Type::Long) => {
                let level = self.code.level(&[a.parts, b.parts].concat());
                self.request(level, RuntimeRequest::Divide(op), &[a, b]);
                return self.collect(level, 0, Type::Long);
            }
            (Binary::Add, _) => Add,
            (Binary::Sub, _) => Sub,
            (Binary::Mul, _) => Mul,
            (Binary::Div, _) => Div,
            (Binary::And, _) => And,
            (Binary::Or, _) => Or,
            (Binary::Xor, _) => Xor,
            (Binary::Rem, _) => unreachable!("floats have no remainder"),
        };
        self.apply(plain, &[a, b])
    }

    pub(super) fn not(&mut self, a: Lanes) -> Lanes {
        self.with(Xor, a, -1)
    }

    pub(super) fn is_negative(&mut self, a: Lanes) -> Lanes {
        self.with(Compare(Compare::Lt), a, 0)
    }

    pub(super) fn is_not_zero(&mut self, a: Lanes) -> Lanes {
        let zero = self.number(a.ty, 0);
        self.compare(Compare::Ne, a, zero)
    }

    pub(super) fn compare(&mut self, op: Compare, a: Lanes, b: Lanes) -> Lanes {
        let opposite = match (op, a.ty.is_float()) {
            (Compare::Ne, false) => self.compare(Compare::Eq, a, b),
            (Compare::Le, false) => self.compare(Compare::Lt, b, a),
            _ => return self.apply(Compare(op), &[a, b]),
        };
        self.not(opposite)
    }

    /// `a` where a mask of either width is set, and else `b`.
    pub(super) fn select(&mut self, mask: Lanes, a: Lanes, b: Lanes) -> Lanes {
        let mask = self.resized(mask, a.ty);
        match [a, b].map(|arm| self.constants.get(&arm.low()) == Some(&0)) {
            [_, true] => self.apply(And, &[mask, a]),
            [true, _] => self.apply(AndNot, &[mask, b]),
            _ => self.apply(Select, &[mask, a, b]),
        }
    }

    /// The signs of the operands cost nothing.
    pub(super) fn fma(&mut self, operands: [Lanes; 3]) -> Lanes {
        let ty = operands[0].ty;
        self.each_part(ty, |this, offset| {
            let [a, b, c] = operands.map(|a| this.split_sign(ty, a.parts[offset.min(1)]));
            this.on_registers(Fma([a.0 != b.0, c.0]), ty, &[a.1, b.1, c.1])
        })
    }

    /// Whether a register of floats is a negation, and of what; or else itself.
    fn split_sign(&self, ty: Type, id: Id) -> (bool, Id) {
        let inst = self.code.inst(id);
        match (inst.op, inst.operands()) {
            (vector::VectorOp::Compute(Xor), &[a, b])
                if inst.ty == ty && self.known(ty, b) == Some(Scalar::from(-0.0).convert(ty)) =>
            {
                (true, a)
            }
            _ => (false, id),
        }
    }

    /// `Min` for `Lesser`, and `Max` for `Greater`.
    fn extreme(&mut self, op: LaneOperation, a: Lanes, b: Lanes) -> Lanes {
        let ty = a.ty;
        if ty == Type::Long {
            let (is_less, arms) = (self.compare(Compare::Lt, a, b), [a, b]);
            let winner = usize::from(op == Greater);
            return self.select(is_less, arms[winner], arms[1 - winner]);
        }
        // The operation gives its second operand for NaN and for a tie, which is right for most constants.
        let losing_zero = Scalar::from(if op == Lesser { 0.0 } else { -0.0 }).convert(ty);
        for [first, second] in [[a, b], [b, a]] {
            let known = self.known(ty, second.low());
            if ty == Type::Int || known.is_some_and(|c| c != losing_zero && !c.as_f64().is_nan()) {
                return self.apply(op, &[first, second]);
            }
        }
        let (rough, is_nan) = (self.apply(op, &[a, b]), self.compare(Compare::Ne, b, b));
        let number = self.select(is_nan, a, rough);
        // Equal numbers differ at most in the sign of zero, which their bits settle.
        let is_tie = self.compare(Compare::Eq, a, b);
        if op == Lesser {
            let sign = self.apply(And, &[is_tie, a]);
            self.apply(Or, &[sign, number])
        } else {
            let cleared = self.apply(AndNot, &[a, is_tie.cast(ty)]);
            self.apply(AndNot, &[cleared, number])
        }
    }

    fn shift(&mut self, op: Binary, a: Lanes, count: Lanes) -> Lanes {
        let most = i64::from(bits(a.ty)) - 1;
        let count = match self.known(a.ty, count.low()) {
            Some(count) => self.number(a.ty, count.as_i64() & most),
            None => self.with(And, count, most),
        };
        match (op, a.ty) {
            (Binary::Shl, _) => self.apply(Shl, &[a, count]),
            (Binary::Shr, Type::Int) => self.apply(Shr, &[a, count]),
            (Binary::Shr, _) => {
                let sign = self.is_negative(a);
                let positive = self.apply(Xor, &[a, sign]);
                let shifted = self.apply(ShrLogical, &[positive, count]);
                self.apply(Xor, &[shifted, sign])
            }
            _ => self.apply(ShrLogical, &[a, count]),
        }
    }

    fn multiply_longs(&mut self, a: Lanes, b: Lanes) -> Lanes {
        let mut product = self.apply(MulHalves, &[a, b]);
        for [wide, other] in [[a, b], [b, a]] {
            if !self.has_no_high_half(wide.low(), 3) {
                let high = self.with(ShrLogical, wide, 32);
                let cross = self.apply(MulHalves, &[high, other]);
                let cross = self.with(Shl, cross, 32);
                product = self.apply(Add, &[product, cross]);
            }
        }
        product
    }

    /// Whether the last few operations show that `Long`s are below 2^32, as those of random numbers are.
    fn has_no_high_half(&self, id: Id, depth: u32) -> bool {
        let (inst, known) = (self.code.inst(id), |id| self.known(Type::Long, id));
        let is_small = |&id: &Id| depth > 0 && self.has_no_high_half(id, depth - 1);
        match (inst.op, inst.ty) {
            (vector::VectorOp::Compute(And), Type::Long) => inst.operands().iter().any(is_small),
            (vector::VectorOp::Compute(Or | Xor), Type::Long) => {
                inst.operands().iter().all(is_small)
            }
            (vector::VectorOp::Compute(ShrLogical), Type::Long) => {
                known(inst.operands()[1]).is_some_and(|count| count.bits() >= 32)
            }
            _ => known(id).is_some_and(|number| number.bits() >> 32 == 0),
        }
    }

    /// An `f64` has digits enough that the quotient of two `Int`s never rounds up to a whole number.
    fn divide_ints(&mut self, op: Binary, a: Lanes, b: Lanes) -> Lanes {
        let operands = [a, b].map(|operand| self.convert(operand, Type::F64));
        let quotient = self.apply(Div, &operands);
        let (quotient, is_zero) = (
            self.wrap_to_int(quotient),
            self.with(Compare(Compare::Eq), b, 0),
        );
        if op == Binary::Div {
            return self.apply(AndNot, &[is_zero, quotient]);
        }
        let multiple = self.apply(Mul, &[quotient, b]);
        self.apply(Sub, &[a, multiple])
    }
}

fn bits(ty: Type) -> u32 {
    8 * ty.bytes() as u32
}
