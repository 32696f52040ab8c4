//! The operations of vector code. A comment gives the name that Arm's manual has for an encoding.

use super::{Neon, SPARES};
use crate::cpu::assembler::Assembler;
use crate::cpu::assembler::{Freedom, MachineOperand, Register};
use crate::cpu::vector::LaneOperation::{self, *};
use alfven_ir::{Compare, Type, Unary};

pub fn freedom(op: LaneOperation) -> Freedom {
    let replaced = match op {
        Fma([_, false]) => 0b100,
        Select => 0b111,
        _ => 0,
    };
    Freedom {
        in_memory: 0,
        replaced,
    }
}

impl Neon {
    /// An instruction whose encoding has a field for the width of its lanes.
    fn sized(&mut self, code: u32, ty: Type, registers: &[Register]) {
        let size = u32::from(ty.bytes() == 8) | u32::from(!ty.is_float()) << 1;
        self.put(code | size << 22, registers);
    }

    /// Operands that an operation does not have may be anything.
    pub(super) fn operate(
        &mut self,
        op: LaneOperation,
        ty: Type,
        to: Register,
        from: [Register; 3],
    ) {
        let ([a, b, c], [spare, other_spare]) = (from, SPARES);
        match (op, ty.is_float()) {
            (Add, true) => self.sized(0x4e20_d400, ty, &[to, a, b]), // fadd
            (Sub, true) => self.sized(0x4ea0_d400, ty, &[to, a, b]), // fsub
            (Mul, true) => self.sized(0x6e20_dc00, ty, &[to, a, b]), // fmul
            (Div, _) => self.sized(0x6e20_fc00, ty, &[to, a, b]),    // fdiv
            (Sqrt, _) => self.sized(0x6ea1_f800, ty, &[to, a]),      // fsqrt
            (Round(Unary::Nearest), _) => self.sized(0x4e21_8800, ty, &[to, a]), // frintn
            (Round(Unary::Floor), _) => self.sized(0x4e21_9800, ty, &[to, a]), // frintm
            (Round(Unary::Ceil), _) => self.sized(0x4ea1_8800, ty, &[to, a]), // frintp
            (Round(_), _) => self.sized(0x4ea1_9800, ty, &[to, a]),  // frintz
            (Fma([false, false]), _) => self.sized(0x4e20_cc00, ty, &[to, a, b]), // fmla
            (Fma([true, false]), _) => self.sized(0x4ea0_cc00, ty, &[to, a, b]), // fmls
            (Fma([negates_product, true]), _) => {
                let sum = if to == a || to == b { spare } else { to };
                self.sized(0x6ea0_f800, ty, &[sum, c]); // fneg
                self.operate(Fma([negates_product, false]), ty, sum, [a, b, sum]);
                if sum != to {
                    self.copy(to, MachineOperand::Register(sum));
                }
            }
            (Lesser | Greater, true) => {
                let ordered = if op == Lesser { [a, b, b] } else { [b, a, a] };
                let mask = if to == a || to == b { spare } else { to };
                self.operate(Compare(Compare::Lt), ty, mask, ordered);
                self.operate(Select, ty, to, [mask, a, b]);
            }
            (Compare(Compare::Eq), true) => self.sized(0x4e20_e400, ty, &[to, a, b]), // fcmeq
            (Compare(Compare::Lt), true) => self.sized(0x6ea0_e400, ty, &[to, b, a]), // fcmgt
            (Compare(Compare::Le), true) => self.sized(0x6e20_e400, ty, &[to, b, a]), // fcmge
            (Compare(Compare::Ne), true) => {
                self.operate(Compare(Compare::Eq), ty, to, from);
                self.put(0x6e20_5800, &[to, to]); // not
            }

            (Add, false) => self.sized(0x4e20_8400, ty, &[to, a, b]), // add
            (Sub, false) => self.sized(0x6e20_8400, ty, &[to, a, b]), // sub
            (Mul, false) => self.sized(0x4e20_9c00, ty, &[to, a, b]), // mul
            (Lesser, false) => self.sized(0x4e20_6c00, ty, &[to, a, b]), // smin
            (Greater, false) => self.sized(0x4e20_6400, ty, &[to, a, b]), // smax
            (Compare(Compare::Eq), false) => self.sized(0x6e20_8c00, ty, &[to, a, b]), // cmeq
            (Compare(_), false) => self.sized(0x4e20_3400, ty, &[to, b, a]), // cmgt
            (Shl, _) => self.sized(0x6e20_4400, ty, &[to, a, b]),     // ushl
            (Shr | ShrLogical, _) => {
                let left = if op == Shr { 0x4e20_4400 } else { 0x6e20_4400 }; // sshl, ushl
                self.sized(0x6e20_b800, ty, &[spare, b]); // neg
                self.sized(left, ty, &[to, a, spare]);
            }
            (MulHalves, _) => {
                self.operate(Narrow, ty, spare, [a; 3]);
                self.operate(Narrow, ty, other_spare, [b; 3]);
                self.put(0x2ea0_c000, &[to, spare, other_spare]); // umull
            }

            (And, _) => self.put(0x4e20_1c00, &[to, a, b]), // and
            (AndNot, _) => self.put(0x4e60_1c00, &[to, b, a]), // bic
            (Or, _) => self.put(0x4ea0_1c00, &[to, a, b]),  // orr
            (Xor, _) => self.put(0x6e20_1c00, &[to, a, b]), // eor
            (Select, _) if to == a => self.put(0x6e60_1c00, &[to, b, c]), // bsl
            (Select, _) if to == c => self.put(0x6ea0_1c00, &[to, b, a]), // bit
            (Select, _) => self.put(0x6ee0_1c00, &[to, c, a]), // bif

            (ToFloat, _) => self.put(0x4e21_d800, &[to, a]), // scvtf
            (ToInt, _) => self.put(0x4ea1_b800, &[to, a]),   // fcvtzs
            (Widen, true) => self.put(0x0e61_7800, &[to, a]), // fcvtl
            (Widen, false) => self.put(0x0f20_a400, &[to, a]), // sxtl
            (ToDouble, _) => {
                self.operate(Widen, ty, to, from);
                self.put(0x4e61_d800, &[to, to]); // scvtf
            }
            (Narrow, true) => self.put(0x0e61_6800, &[to, a]), // fcvtn
            (Narrow, false) => self.put(0x0ea1_2800, &[to, a]), // xtn
            (FromHalves, _) => self.put(0x0e21_7800, &[to, a]), // fcvtl
            (ToHalves, _) => self.put(0x0e21_6800, &[to, a]),  // fcvtn
            (HighHalf, _) => self.put(0x4e18_0400, &[to, a]),  // dup from d[1]
            (Join, _) => self.put(0x4ec0_3800, &[to, a, b]),   // zip1
            (First, _) => self.put(0x4e04_0400, &[to, a]),     // dup from s[0]
        }
    }
}
