//! Conversions between types, and between the widths of masks.

use super::PassLowering;
use super::lanes::{Lanes, integer_like};
use crate::cpu::vector::{LaneOperation, LaneOperation::*};
use alfven_ir::{Compare, Type, Unary, Value};

const TWO_TO_32: f64 = (1_u64 << 32) as f64;
/// Adding this to a small whole `f64` leaves it in the low bits, as an integer.
const ROUNDER: f64 = (3_u64 << 51) as f64;

impl PassLowering<'_> {
    /// A `Bool` as a mask for the lanes of a type.
    pub(super) fn mask(&mut self, value: Value, ty: Type) -> Lanes {
        let mask = self.value(value);
        self.resized(mask, ty)
    }

    pub(super) fn resized(&mut self, mask: Lanes, ty: Type) -> Lanes {
        self.convert(mask, integer_like(ty))
    }

    /// As [`alfven_ir::Scalar::convert`], from a number.
    pub(super) fn convert(&mut self, a: Lanes, to: Type) -> Lanes {
        use Type::*;
        match (a.ty, to) {
            (Int, Int) | (Long, Long) | (F32, F32) | (F64, F64) | (F16, F16) => a,
            (F16, _) => {
                let single = self.apply(FromHalves, &[a]).cast(F32);
                self.convert(single, to)
            }
            (F64, F16) => {
                let single = self.double_to_odd_float(a);
                self.convert(single, to)
            }
            (F32, F16) => self.apply(ToHalves, &[a]).cast(to),
            (_, F16) => unreachable!("only floats become halves"),
            (_, Bool) => self.is_not_zero(a),
            (Int, Long) | (F32, F64) => self.widen(Widen, a, to),
            (Int, F64) => self.widen(ToDouble, a, to),
            (Long, Int) | (F64, F32) => self.narrow(a, to),
            (Int, F32) => self.apply(ToFloat, &[a]).cast(to),
            (F32, Int) => {
                let rough = self.apply(ToInt, &[a]).cast(to);
                self.saturated(a, rough)
            }
            (F64, Int) => {
                let is_number = self.compare(Compare::Eq, a, a);
                let number = self.apply(And, &[is_number, a]);
                let bounded = self.with(Lesser, number, i32::MAX);
                let bounded = self.with(Greater, bounded, i32::MIN);
                self.wrap_to_int(bounded)
            }
            (F32, Long) => {
                let wide = self.convert(a, F64);
                self.double_to_long(wide)
            }
            (F64, Long) => self.double_to_long(a),
            (Long, F64) => self.long_to_double(a),
            (Long, F32) => self.long_to_float(a),
            (Bool, _) => unreachable!("lanes are never `Bool`"),
        }
    }

    fn widen(&mut self, op: LaneOperation, a: Lanes, to: Type) -> Lanes {
        if let Some(known) = self.known(a.ty, a.low()) {
            return self.number(to, known);
        }
        self.each_part(to, |this, offset| {
            let half = match offset {
                0 => a.low(),
                _ => this.on_registers(HighHalf, a.ty, &[a.low()]),
            };
            this.on_registers(op, a.ty, &[half])
        })
    }

    fn narrow(&mut self, a: Lanes, to: Type) -> Lanes {
        let halves = self.apply(Narrow, &[a]);
        let joined = match self.parts(a.ty) {
            1 => halves.low(),
            _ => self.on_registers(Join, to, &halves.parts),
        };
        Lanes::whole(to, joined)
    }

    /// The low 32 bits of the whole part of an `f64` below 2^51.
    pub(super) fn wrap_to_int(&mut self, a: Lanes) -> Lanes {
        let whole = self.apply(Round(Unary::Trunc), &[a]);
        let shifted = self.with(Add, whole, ROUNDER);
        self.narrow(shifted.cast(Type::Long), Type::Int)
    }

    /// Corrects the integers of some floats for NaN and for what is too great.
    fn saturated(&mut self, a: Lanes, rough: Lanes) -> Lanes {
        let greatest = i64::MAX >> (64 - 8 * a.ty.bytes());
        let (limit, greatest) = (
            self.number(a.ty, greatest as f64 + 1.0),
            self.number(rough.ty, greatest),
        );
        let is_huge = self.compare(Compare::Le, limit, a);
        let operands = [
            self.compare(Compare::Eq, a, a),
            self.select(is_huge, greatest, rough),
        ];
        self.apply(And, &operands)
    }

    fn double_to_long(&mut self, a: Lanes) -> Lanes {
        let bounded = self.with(Greater, a, i64::MIN);
        let whole = self.apply(Round(Unary::Trunc), &[bounded]);
        let scaled = self.with(Mul, whole, 1.0 / TWO_TO_32);
        let (high, scale) = (
            self.apply(Round(Unary::Floor), &[scaled]),
            self.number(Type::F64, -TWO_TO_32),
        );
        let low = self.fma([high, scale, whole]);
        let [high, low] = [high, low].map(|half| self.with(Add, half, ROUNDER).cast(Type::Long));
        let halves = [
            self.with(Shl, high, 32),
            self.with(And, low, i64::from(u32::MAX)),
        ];
        let rough = self.apply(Or, &halves);
        self.saturated(a, rough)
    }

    /// Each half converts exactly, and their sum rounds once.
    fn long_to_double(&mut self, a: Lanes) -> Lanes {
        const HALF: i64 = 1 << 31;
        let high = self.with(ShrLogical, a, 32);
        let high = self.with(Xor, high, HALF);
        let low = self.with(And, a, i64::from(u32::MAX));
        let [high, low] = [(high, HALF as f64), (low, 0.0)].map(|(half, bias)| {
            let shifted = self.with(Or, half, ROUNDER.to_bits() as i64);
            self.with(Sub, shifted.cast(Type::F64), ROUNDER + bias)
        });
        let scale = self.number(Type::F64, TWO_TO_32);
        self.fma([high, scale, low])
    }

    /// Gathers so many low bits of `Long`s into the next, which still tells a later rounding that they were there.
    fn sticky(&mut self, a: Lanes, count: u32) -> Lanes {
        let low_bits = (1_i64 << count) - 1;
        let low = self.with(And, a, low_bits);
        let carried = self.with(Add, low, low_bits);
        let sticky = self.apply(Or, &[a, carried]);
        self.with(And, sticky, !low_bits)
    }

    /// An `f32` that rounds to the same `F16` as an `f64` does.
    fn double_to_odd_float(&mut self, a: Lanes) -> Lanes {
        let exact = self.sticky(
            a.cast(Type::Long),
            f64::MANTISSA_DIGITS - f32::MANTISSA_DIGITS,
        );
        self.narrow(exact.cast(Type::F64), Type::F32)
    }

    /// A way through `f64` would round twice, unless the bits that an `f64` might not hold are gathered first.
    fn long_to_float(&mut self, a: Lanes) -> Lanes {
        let sticky = self.sticky(a, 11);
        let raised = self.with(Add, a, 1_i64 << 53);
        let excess = self.with(ShrLogical, raised, 54);
        let fits = self.with(Compare(Compare::Eq), excess, 0);
        let exact = self.select(fits, a, sticky);
        let exact = self.long_to_double(exact);
        self.narrow(exact, Type::F32)
    }
}
