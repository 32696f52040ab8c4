//! The operations of vector code.

use super::codes::{self, FmaOrder};
use super::{Argument, Both, SPLAT_INT, X86, put};
use crate::cpu::assembler::{Freedom, MachineOperand, Register};
use crate::cpu::vector::LaneOperation::{self, *};
use alfven_ir::{Compare, Type, Unary};
use iced_x86::Code::*;
use iced_x86::Register::K1;

fn is_memory(operand: MachineOperand) -> bool {
    matches!(operand, MachineOperand::Memory(_))
}

impl X86 {
    pub(super) fn freedom_of(&self, op: LaneOperation, ty: Type) -> Freedom {
        let (in_memory, replaced) = match op {
            Fma(_) => (0b111, 0b111),
            Select if self.is_512() => (0b111, 0b111),
            Compare(Compare::Lt) if !ty.is_float() => (0b01, 0),
            Add | Mul | MulHalves | And | Or | Xor | Compare(_) => (0b11, 0),
            Sub | Div | Lesser | Greater | AndNot | Shl | Shr | ShrLogical | Select | Join => {
                (0b10, 0)
            }
            Narrow | HighHalf | ToHalves => (0, 0),
            Sqrt | Round(_) | ToFloat | ToInt | Widen | ToDouble | FromHalves | First => (0b1, 0),
        };
        Freedom {
            in_memory,
            replaced,
        }
    }

    /// An operation on one register. Each of the result and the operand is whole, or else half as wide.
    fn unary(&mut self, codes: Both, to: Register, from: MachineOperand, are_whole: [bool; 2]) {
        let bytes = are_whole.map(|is_whole| self.register_bytes >> usize::from(!is_whole));
        let to = self.sized(MachineOperand::Register(to), bytes[0]);
        put!(self, self.pick(codes), to, self.sized(from, bytes[1]));
    }

    fn wholes<const N: usize>(&self, operands: [MachineOperand; N]) -> [Argument; N] {
        operands.map(|operand| self.sized(operand, self.register_bytes))
    }

    #[rustfmt::skip]
    pub(super) fn operate(&mut self, op: LaneOperation, ty: Type, to: Register, from: &[MachineOperand]) {
        const SAME: [bool; 2] = [true, true];
        const WIDENS: [bool; 2] = [true, false];
        const NARROWS: [bool; 2] = [false, true];
        let (a, result) = (from[0], MachineOperand::Register(to));
        let ([whole_a, whole_result], half) = (self.wholes([a, result]), self.register_bytes / 2);
        match (op, ty) {
            (Fma(signs), _) => self.fma(signs, ty, to, [a, from[1], from[2]]),
            (Select, _) => self.select(to, [a, from[1], from[2]]),
            (Compare(op), _) => self.compare(op, ty, to, [a, from[1]]),
            (Sqrt, Type::F32) => self.unary([VEX_Vsqrtps_ymm_ymmm256, EVEX_Vsqrtps_zmm_k1z_zmmm512b32_er], to, a, SAME),
            (Sqrt, _) => self.unary([VEX_Vsqrtpd_ymm_ymmm256, EVEX_Vsqrtpd_zmm_k1z_zmmm512b64_er], to, a, SAME),
            (ToFloat, _) => self.unary([VEX_Vcvtdq2ps_ymm_ymmm256, EVEX_Vcvtdq2ps_zmm_k1z_zmmm512b32_er], to, a, SAME),
            (ToInt, _) => self.unary([VEX_Vcvttps2dq_ymm_ymmm256, EVEX_Vcvttps2dq_zmm_k1z_zmmm512b32_sae], to, a, SAME),
            (ToDouble, _) => self.unary([VEX_Vcvtdq2pd_ymm_xmmm128, EVEX_Vcvtdq2pd_zmm_k1z_ymmm256b32_er], to, a, WIDENS),
            (Widen, Type::F32) => self.unary([VEX_Vcvtps2pd_ymm_xmmm128, EVEX_Vcvtps2pd_zmm_k1z_ymmm256b32_sae], to, a, WIDENS),
            (Widen, _) => self.unary([VEX_Vpmovsxdq_ymm_xmmm128, EVEX_Vpmovsxdq_zmm_k1z_ymmm256], to, a, WIDENS),
            (Narrow, Type::F64) => self.unary([VEX_Vcvtpd2ps_xmm_ymmm256, EVEX_Vcvtpd2ps_ymm_k1z_zmmm512b64_er], to, a, NARROWS),
            (Narrow, _) if self.is_512() => put!(self, EVEX_Vpmovqd_ymmm256_k1z_zmm, self.sized(result, half), whole_a),
            (Narrow, _) => {
                // The even elements of each half, and then the two pairs side by side.
                put!(self, VEX_Vpshufd_ymm_ymmm256_imm8, whole_result, whole_a, 0b10_00);
                put!(self, VEX_Vpermq_ymm_ymmm256_imm8, whole_result, whole_result, 0b10_00);
            }
            (FromHalves, _) => {
                let code = match self.lanes {
                    4 => VEX_Vcvtph2ps_xmm_xmmm64,
                    8 => self.pick([VEX_Vcvtph2ps_ymm_xmmm128, EVEX_Vcvtph2ps_ymm_k1z_xmmm128]),
                    _ => EVEX_Vcvtph2ps_zmm_k1z_ymmm256_sae,
                };
                put!(self, code, self.sized(result, 4 * self.lanes), self.sized(a, 2 * self.lanes));
            }
            (ToHalves, _) => {
                let code = match self.lanes {
                    4 => VEX_Vcvtps2ph_xmmm64_xmm_imm8,
                    8 => self.pick([VEX_Vcvtps2ph_xmmm128_ymm_imm8, EVEX_Vcvtps2ph_xmmm128_k1z_ymm_imm8]),
                    _ => EVEX_Vcvtps2ph_ymmm256_k1z_zmm_imm8_sae,
                };
                put!(self, code, self.sized(result, 2 * self.lanes), self.sized(a, 4 * self.lanes), 0);
            }
            (HighHalf, _) => {
                let code = self.pick([VEX_Vextractf128_xmmm128_ymm_imm8, EVEX_Vextractf64x4_ymmm256_k1z_zmm_imm8]);
                put!(self, code, self.sized(result, half), whole_a, 1);
            }
            (Join, _) => {
                let code = self.pick([VEX_Vinsertf128_ymm_ymm_xmmm128_imm8, EVEX_Vinsertf64x4_zmm_k1z_zmm_ymmm256_imm8]);
                put!(self, code, whole_result, whole_a, self.sized(from[1], half), 1);
            }
            (First, _) => put!(self, self.pick(SPLAT_INT), whole_result, self.sized(a, 16)),
            (Round(direction), _) => {
                let code = self.pick(match ty {
                    Type::F32 => [VEX_Vroundps_ymm_ymmm256_imm8, EVEX_Vrndscaleps_zmm_k1z_zmmm512b32_imm8_sae],
                    _ => [VEX_Vroundpd_ymm_ymmm256_imm8, EVEX_Vrndscalepd_zmm_k1z_zmmm512b64_imm8_sae],
                });
                let mode = match direction {
                    Unary::Nearest => 8,
                    Unary::Floor => 9,
                    Unary::Ceil => 10,
                    _ => 11,
                };
                put!(self, code, whole_result, whole_a, mode);
            }
            _ => {
                // Only an operation that commutes has its first operand in memory.
                let [a, b] = self.wholes(if is_memory(a) { [from[1], a] } else { [a, from[1]] });
                put!(self, self.pick(codes::binary(op, ty)), whole_result, a, b);
            }
        }
    }

    fn fma(&mut self, signs: [bool; 2], ty: Type, to: Register, [a, b, c]: [MachineOperand; 3]) {
        let result = MachineOperand::Register(to);
        let other_factor = if a == result { b } else { a };
        let (form, rest) = match c {
            _ if c == result && is_memory(a) => (FmaOrder::F231, [b, a]),
            _ if c == result => (FmaOrder::F231, [a, b]),
            MachineOperand::Memory(_) => (FmaOrder::F213, [other_factor, c]),
            MachineOperand::Register(_) => (FmaOrder::F132, [c, other_factor]),
        };
        let ([second, third], code) = (self.wholes(rest), codes::fma(signs, form, ty));
        put!(self, self.pick(code), self.whole(to), second, third);
    }

    fn select(&mut self, to: Register, operands: [MachineOperand; 3]) {
        if !self.is_512() {
            let ([mask, a, b], to) = (self.wholes(operands), self.whole(to));
            return put!(self, VEX_Vblendvps_ymm_ymm_ymmm256_ymm, to, b, a, mask);
        }
        // The result comes first and memory last. The table of truth follows the operands' places.
        let replaced = operands
            .iter()
            .position(|&a| a == MachineOperand::Register(to));
        let mut order = [0, 1, 2];
        order.sort_by_key(|&operand| (Some(operand) != replaced, is_memory(operands[operand])));
        let mut columns = [0; 3];
        for (operand, column) in order.into_iter().zip([0xf0, 0xcc, 0xaa]) {
            columns[operand] = column;
        }
        let table: i64 = columns[0] & columns[1] | !columns[0] & columns[2];
        let [first, second, third] = self.wholes(order.map(|operand| operands[operand]));
        let code = EVEX_Vpternlogd_zmm_k1z_zmm_zmmm512b32_imm8;
        put!(self, code, first, second, third, table);
    }

    #[rustfmt::skip]
    fn compare(&mut self, op: Compare, ty: Type, to: Register, [a, b]: [MachineOperand; 2]) {
        // Integers have "greater" in place of "less".
        let is_swapped = is_memory(a) || (op == Compare::Lt && !ty.is_float());
        let [a, b] = self.wholes(if is_swapped { [b, a] } else { [a, b] });
        let result = if self.is_512() { K1.into() } else { self.whole(to) };
        let code = self.pick(match (ty, op) {
            (Type::F32, _) => [VEX_Vcmpps_ymm_ymm_ymmm256_imm8, EVEX_Vcmpps_kr_k1_zmm_zmmm512b32_imm8_sae],
            (Type::F64, _) => [VEX_Vcmppd_ymm_ymm_ymmm256_imm8, EVEX_Vcmppd_kr_k1_zmm_zmmm512b64_imm8_sae],
            (Type::Int, Compare::Eq) => [VEX_Vpcmpeqd_ymm_ymm_ymmm256, EVEX_Vpcmpeqd_kr_k1_zmm_zmmm512b32],
            (Type::Int, _) => [VEX_Vpcmpgtd_ymm_ymm_ymmm256, EVEX_Vpcmpgtd_kr_k1_zmm_zmmm512b32],
            (_, Compare::Eq) => [VEX_Vpcmpeqq_ymm_ymm_ymmm256, EVEX_Vpcmpeqq_kr_k1_zmm_zmmm512b64],
            (_, _) => [VEX_Vpcmpgtq_ymm_ymm_ymmm256, EVEX_Vpcmpgtq_kr_k1_zmm_zmmm512b64],
        });
        if ty.is_float() {
            let predicate = match (op, is_swapped) {
                (Compare::Eq, _) => 0x00,
                (Compare::Ne, _) => 0x04,
                (Compare::Lt, false) => 0x11,
                (Compare::Le, false) => 0x12,
                (Compare::Lt, true) => 0x1e,
                (Compare::Le, true) => 0x1d,
            };
            put!(self, code, result, a, b, predicate);
        } else {
            put!(self, code, result, a, b);
        }
        if self.is_512() {
            let spread = [EVEX_Vpmovm2d_zmm_kr, EVEX_Vpmovm2q_zmm_kr][ty.bytes() / 8];
            put!(self, spread, self.whole(to), K1);
        }
    }
}
