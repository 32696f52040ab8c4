//! AVX2 with fused multiply-add, and AVX-512, in the System V calling convention on every system.
//!
//! The two differ in little but their encodings: even with AVX-512 a mask is a vector, and the mask
//! register `k1` serves only within one operation.

mod codes;
mod operations;

use super::assembler::{
    Assembler, Base, CodeLabel, Freedom, MachineAddress, MachineOperand, Register, Sections,
    lane_bytes,
};
use super::vector::LaneOperation;
use super::{frame, prefetch};
use alfven_ir::Type;
use iced_x86::Code::{self, *};
use iced_x86::Register::{
    self as Named, EAX, EDX, ESI, K1, R8, R9, R10, R10D, R11, R11D, R11L, R11W, R12, R13, R14, R15,
    RAX, RBP, RBX, RCX, RDI, RDX, RSI,
};
use iced_x86::{Encoder, Instruction, MemoryOperand, OpKind};

const FRAME: Named = RDI;
const OFFSET: Named = RSI;
const REMAINING: Named = RDX;
const HELD: Named = RCX;
const POINTED: Named = R11;
const POINTERS: [Named; 8] = [RBX, RBP, R8, R9, R12, R13, R14, R15];
const SAVED_BY_CALLEE: [Named; 6] = [RBX, RBP, R12, R13, R14, R15];
/// With the return address they keep the stack aligned, as it is after [`SAVED_BY_CALLEE`].
const SAVED_BY_CALLER: [Named; 6] = [RDI, RSI, RDX, RCX, R8, R9];

/// An instruction in AVX2, and in AVX-512.
type Both = [Code; 2];

const LOAD: Both = [VEX_Vmovups_ymm_ymmm256, EVEX_Vmovups_zmm_k1z_zmmm512];
const STORE: Both = [VEX_Vmovups_ymmm256_ymm, EVEX_Vmovups_zmmm512_k1z_zmm];
const SPLAT_INT: Both = [
    VEX_Vpbroadcastd_ymm_xmmm32,
    EVEX_Vpbroadcastd_zmm_k1z_xmmm32,
];

/// An operand of an instruction.
#[derive(Clone, Copy)]
enum Argument {
    Named(Named),
    Memory(MemoryOperand),
    Number(i64),
}

impl From<Named> for Argument {
    fn from(register: Named) -> Self {
        Argument::Named(register)
    }
}

impl From<i64> for Argument {
    fn from(number: i64) -> Self {
        Argument::Number(number)
    }
}

impl From<MachineAddress> for Argument {
    fn from(address: MachineAddress) -> Self {
        indexed(address, Named::None, 1)
    }
}

fn indexed(address: MachineAddress, index: Named, scale: usize) -> Argument {
    let base = match address.base {
        Base::Frame => FRAME,
        Base::Held => HELD,
        Base::Pointed => POINTED,
        Base::Pointer(pointer) => POINTERS[pointer],
    };
    sum(base, index, scale, address.offset)
}

fn sum(base: Named, index: Named, scale: usize, offset: i32) -> Argument {
    // The size 1 lets the encoder choose the shortest displacement.
    let size = match base {
        Named::None => 8,
        _ => u32::from(offset != 0),
    };
    Argument::Memory(MemoryOperand::with_base_index_scale_displ_size(
        base,
        index,
        scale as u32,
        offset.into(),
        size,
    ))
}

/// Writes an instruction whose operands are anything that makes an [`Argument`].
macro_rules! put {
    ($x86:expr, $code:expr $(, $argument:expr)*) => {{
        let (code, arguments) = ($code, [$($crate::cpu::x86::Argument::from($argument)),*]);
        $x86.encode(code, &arguments, false)
    }};
}
use put;

/// The assembler.
pub struct X86 {
    register_bytes: usize,
    lanes: usize,
    encoder: Encoder,
    text: Sections,
    /// The function through which requests go, if there are any.
    server: Option<CodeLabel>,
}

impl X86 {
    pub fn new(register_bytes: usize, lanes: usize) -> Self {
        X86 {
            register_bytes,
            lanes,
            encoder: Encoder::new(64),
            text: Sections::default(),
            server: None,
        }
    }

    fn is_512(&self) -> bool {
        self.register_bytes == 64
    }

    fn pick(&self, codes: Both) -> Code {
        codes[usize::from(self.is_512())]
    }

    /// The low `bytes` of a register, or memory.
    fn sized(&self, operand: MachineOperand, bytes: usize) -> Argument {
        let first = match bytes {
            64 => Named::ZMM0,
            32 => Named::YMM0,
            _ => Named::XMM0,
        };
        match operand {
            MachineOperand::Register(register) => (first + u32::from(register)).into(),
            MachineOperand::Memory(address) => address.into(),
        }
    }

    fn whole(&self, register: Register) -> Argument {
        self.sized(MachineOperand::Register(register), self.register_bytes)
    }

    fn encode(&mut self, code: Code, arguments: &[Argument], is_masked: bool) {
        let mut instruction = Instruction::default();
        instruction.set_code(code);
        for (position, argument) in (0..).zip(arguments) {
            match *argument {
                Argument::Named(register) => instruction.set_op_register(position, register),
                Argument::Memory(memory) => {
                    instruction.set_op_kind(position, OpKind::Memory);
                    instruction.set_memory_base(memory.base);
                    instruction.set_memory_index(memory.index);
                    instruction.set_memory_index_scale(memory.scale);
                    instruction.set_memory_displ_size(memory.displ_size);
                    instruction.set_memory_displacement64(memory.displacement as u64);
                }
                Argument::Number(number) => {
                    instruction.set_op_kind(position, immediate_kind(code));
                    instruction.set_immediate_i64(position, number);
                }
            }
        }
        if is_masked {
            instruction.set_op_mask(K1);
        }
        self.append(&instruction);
    }

    fn append(&mut self, instruction: &Instruction) {
        self.encoder.set_buffer(std::mem::take(self.text.bytes()));
        if let Err(flaw) = self.encoder.encode(instruction, 0) {
            panic!("bug in Alfven: {:?}: {flaw}", instruction.code());
        }
        *self.text.bytes() = self.encoder.take_buffer();
    }

    /// A jump or call whose distance has 32 bits.
    fn branch(&mut self, code: Code, to: CodeLabel) {
        self.append(&Instruction::with_branch(code, 0).expect("it is a branch"));
        self.text.aim_jump(to);
    }

    /// Jumps aside on a condition to what `rare` writes, in place of what `usual` writes.
    fn branch_aside(
        &mut self,
        condition: Code,
        usual: impl FnOnce(&mut Self),
        rare: impl FnOnce(&mut Self, CodeLabel),
    ) {
        let aside = self.text.label();
        self.branch(condition, aside);
        usual(self);
        let end = self.text.here();
        self.text.go_aside(aside);
        rare(self, end);
        self.jump(end);
        self.text.come_back();
    }

    /// Sets a bit of `eax`, or with AVX-512 of `k1`, for each 32 bits of a mask.
    fn take_signs(&mut self, mask: Register) {
        if self.is_512() {
            put!(self, EVEX_Vpmovd2m_kr_zmm, K1, self.whole(mask));
        } else {
            put!(self, VEX_Vmovmskps_r32_ymm, EAX, self.whole(mask));
        }
    }

    /// Moves the first lane of an operand to a general register.
    fn first_lane(&mut self, to: Named, from: MachineOperand) {
        let is_wide = (RAX..=R15).contains(&to);
        let code = match (from, is_wide) {
            (MachineOperand::Memory(_), false) => Mov_r32_rm32,
            (MachineOperand::Memory(_), true) => Mov_r64_rm64,
            (_, false) => self.pick([VEX_Vmovd_rm32_xmm, EVEX_Vmovd_rm32_xmm]),
            (_, true) => self.pick([VEX_Vmovq_rm64_xmm, EVEX_Vmovq_rm64_xmm]),
        };
        put!(self, code, to, self.sized(from, 16));
    }

    /// Stores under a mask of 32-bit lanes, which is slow on AMD's processors if it is a vector.
    fn store_masked(&mut self, to: MachineAddress, from: Register, mask: Register) {
        let (from, mask) = (self.whole(from), self.whole(mask));
        put!(self, VEX_Vmaskmovps_m256_ymm_ymm, to, mask, from);
    }

    /// Stores under `k1`.
    fn store_under_k1(&mut self, to: MachineAddress, from: Register) {
        self.encode(STORE[1], &[to.into(), self.whole(from)], true);
    }

    /// Stores the lanes that are left of the row, which are not all.
    fn store_end_of_row(&mut self, ty: Type, to: MachineAddress, from: Register) {
        let (spare, mask) = (
            MachineAddress::word(frame::SPARE),
            Register::from(from == 0),
        );
        self.store(spare, mask);
        put!(
            self,
            Imul_r64_rm64_imm32,
            RAX,
            REMAINING,
            -(ty.bytes() as i64)
        );
        let first_ones = indexed(MachineAddress::word(frame::ZEROS), RAX, 1);
        put!(self, self.pick(LOAD), self.whole(mask), first_ones);
        if self.is_512() {
            self.take_signs(mask);
            self.store_under_k1(to, from);
        } else {
            self.store_masked(to, from, mask);
        }
        self.copy(mask, MachineOperand::Memory(spare));
    }

    /// Stores an element for each lane, from the low end of a register.
    fn store_low(&mut self, ty: Type, to: MachineAddress, from: Register) {
        let bytes = self.lanes * ty.bytes();
        let code = self.pick(match bytes {
            8 => [VEX_Vmovq_xmmm64_xmm, EVEX_Vmovq_xmmm64_xmm],
            16 => [VEX_Vmovups_xmmm128_xmm, EVEX_Vmovups_xmmm128_k1z_xmm],
            _ => [VEX_Vmovups_ymmm256_ymm, EVEX_Vmovups_ymmm256_k1z_ymm],
        });
        put!(
            self,
            code,
            to,
            self.sized(MachineOperand::Register(from), bytes)
        );
    }

    /// Calls the runtime for the request in `eax`, and keeps every register that holds a value.
    fn write_server(&mut self, start: CodeLabel) {
        self.text.bind(start);
        let bytes = self.register_bytes as i32;
        let saved = |register| MachineAddress::word(frame::SAVED).plus(i32::from(register) * bytes);
        let registers = 0..self.registers() as Register;
        (registers.clone()).for_each(|register| self.store(saved(register), register));
        for register in SAVED_BY_CALLER {
            put!(self, Push_r64, register);
        }
        put!(self, Mov_r32_rm32, ESI, EAX);
        put!(self, Mov_r64_rm64, RAX, MachineAddress::word(frame::SERVE));
        put!(
            self,
            Mov_r64_rm64,
            RDI,
            MachineAddress::word(frame::CONTEXT)
        );
        put!(self, VEX_Vzeroupper);
        put!(self, Call_rm64, RAX);
        for register in SAVED_BY_CALLER.into_iter().rev() {
            put!(self, Pop_r64, register);
        }
        registers.for_each(|register| self.copy(register, MachineOperand::Memory(saved(register))));
        put!(self, Retnq);
    }
}

fn immediate_kind(code: Code) -> OpKind {
    match code {
        Mov_r64_imm64 => OpKind::Immediate64,
        Mov_r32_imm32 | Cmp_rm32_imm32 | Test_rm32_imm32 => OpKind::Immediate32,
        Add_rm64_imm32 | Imul_r64_rm64_imm32 | Cmp_rm64_imm32 => OpKind::Immediate32to64,
        Add_rm64_imm8 | Sub_rm64_imm8 | Cmp_rm64_imm8 => OpKind::Immediate8to64,
        _ => OpKind::Immediate8,
    }
}

impl Assembler for X86 {
    fn registers(&self) -> usize {
        self.register_bytes / 2
    }

    fn pointers(&self) -> usize {
        POINTERS.len()
    }

    fn freedom(&self, op: LaneOperation, ty: Type) -> Freedom {
        self.freedom_of(op, ty)
    }

    fn text(&mut self) -> &mut Sections {
        &mut self.text
    }

    fn compute(&mut self, op: LaneOperation, ty: Type, to: Register, from: &[MachineOperand]) {
        self.operate(op, ty, to, from);
    }

    fn copy(&mut self, to: Register, from: MachineOperand) {
        let from = self.sized(from, self.register_bytes);
        put!(self, self.pick(LOAD), self.whole(to), from);
    }

    fn store(&mut self, to: MachineAddress, from: Register) {
        put!(self, self.pick(STORE), to, self.whole(from));
    }

    fn splat(&mut self, ty: Type, to: Register, from: MachineAddress) {
        let code = self.pick(match ty.bytes() {
            1 => [VEX_Vpbroadcastb_ymm_xmmm8, EVEX_Vpbroadcastb_zmm_k1z_xmmm8],
            2 => [
                VEX_Vpbroadcastw_ymm_xmmm16,
                EVEX_Vpbroadcastw_zmm_k1z_xmmm16,
            ],
            4 => SPLAT_INT,
            _ => [VEX_Vbroadcastsd_ymm_m64, EVEX_Vbroadcastsd_zmm_k1z_xmmm64],
        });
        put!(self, code, self.whole(to), from);
    }

    fn remaining(&mut self, to: Register) {
        if self.is_512() {
            return put!(self, EVEX_Vpbroadcastd_zmm_k1z_r32, self.whole(to), EDX);
        }
        let first = self.sized(MachineOperand::Register(to), 16);
        put!(self, VEX_Vmovd_xmm_rm32, first, EDX);
        put!(self, SPLAT_INT[0], self.whole(to), first);
    }

    fn store_lanes(
        &mut self,
        ty: Type,
        to: MachineAddress,
        from: Register,
        mask: Option<Register>,
    ) {
        let all = |x86: &mut Self| x86.store(to, from);
        let Some(mask) = mask else {
            put!(self, Cmp_rm64_imm8, REMAINING, self.lanes as i64);
            return self.branch_aside(Jl_rel32_64, all, |x86, _| {
                x86.store_end_of_row(ty, to, from)
            });
        };
        self.take_signs(mask);
        if self.is_512() {
            return self.store_under_k1(to, from);
        }
        put!(self, Cmp_rm32_imm32, EAX, 0xff);
        self.branch_aside(Jne_rel32_64, all, |x86, end| {
            put!(x86, Test_rm32_r32, EAX, EAX);
            x86.branch(Je_rel32_64, end);
            x86.store_masked(to, from, mask);
        });
    }

    fn store_narrow(
        &mut self,
        ty: Type,
        to: MachineAddress,
        from: Register,
        mask: Option<Register>,
    ) {
        let (spare, signs) = (MachineAddress::word(frame::SPARE), self.register_bytes / 4);
        let condition = if let Some(mask) = mask {
            self.take_signs(mask);
            if self.is_512() {
                put!(self, VEX_Kmovw_r32_kr, EAX, K1);
            }
            put!(self, Cmp_rm32_imm32, EAX, (1 << signs) - 1);
            Jne_rel32_64
        } else {
            put!(self, Cmp_rm64_imm8, REMAINING, self.lanes as i64);
            Jl_rel32_64
        };
        let (load, loaded, store, stored) = match ty {
            Type::F16 => (Movzx_r32_rm16, R11D, Mov_rm16_r16, R11W),
            _ => (Mov_r32_rm32, R11D, Mov_rm32_r32, R11D),
        };
        let all = |x86: &mut Self| x86.store_low(ty, to, from);
        self.branch_aside(condition, all, |x86, _| {
            x86.store_low(ty, spare, from);
            put!(x86, Xor_r32_rm32, R10D, R10D);
            let (again, skip) = (x86.text.here(), x86.text.label());
            if mask.is_some() {
                // The last bit that leaves is this lane's.
                put!(x86, Shr_rm32_imm8, EAX, (signs / x86.lanes) as i64);
                x86.branch(Jae_rel32_64, skip);
            }
            put!(x86, load, loaded, indexed(spare, R10, ty.bytes()));
            put!(x86, store, indexed(to, R10, ty.bytes()), stored);
            x86.text.bind(skip);
            put!(x86, Add_rm64_imm8, R10, 1);
            match mask {
                Some(_) => put!(x86, Cmp_rm64_imm8, R10, x86.lanes as i64),
                None => put!(x86, Cmp_r64_rm64, R10, REMAINING),
            }
            x86.branch(Jl_rel32_64, again);
        });
    }

    fn point(
        &mut self,
        [start, index, limit]: [MachineOperand; 3],
        stride: usize,
        otherwise: MachineAddress,
    ) {
        self.first_lane(POINTED, start);
        self.first_lane(EAX, index);
        if let MachineOperand::Memory(limit) = limit {
            put!(self, Cmp_r32_rm32, EAX, limit);
        } else {
            self.first_lane(R10D, limit);
            put!(self, Cmp_r32_rm32, EAX, R10D);
        }
        if stride > 8 {
            put!(self, Lea_r64_m, RAX, sum(Named::None, RAX, stride / 8, 0));
        }
        put!(
            self,
            Lea_r64_m,
            POINTED,
            sum(POINTED, RAX, stride.min(8), 0)
        );
        put!(self, Cmovae_r64_rm64, POINTED, otherwise);
    }

    fn point_to(&mut self, address: MachineAddress) {
        put!(self, Mov_r64_rm64, POINTED, address);
    }

    fn move_lanes(
        &mut self,
        ty: Type,
        stores: bool,
        addresses: MachineAddress,
        values: MachineAddress,
    ) {
        let (element, value) = (
            sum(RAX, Named::None, 1, 0),
            indexed(values, R10, lane_bytes(ty)),
        );
        let (from, to) = [(element, value), (value, element)][usize::from(stores)];
        let (load, loaded, store, stored) = match (ty.bytes(), stores) {
            (1, false) => (Movzx_r32_rm8, R11D, Mov_rm32_r32, R11D),
            (1, true) => (Mov_r32_rm32, R11D, Mov_rm8_r8, R11L),
            (2, _) => (Movzx_r32_rm16, R11D, Mov_rm16_r16, R11W),
            (4, _) => (Mov_r32_rm32, R11D, Mov_rm32_r32, R11D),
            _ => (Mov_r64_rm64, R11, Mov_rm64_r64, R11),
        };
        put!(self, Xor_r32_rm32, R10D, R10D);
        let (again, end) = (self.text.here(), self.text.label());
        put!(self, Mov_r64_rm64, RAX, indexed(addresses, R10, 8));
        put!(self, load, loaded, from);
        put!(self, store, to, stored);
        put!(self, Add_rm64_imm8, R10, 1);
        put!(self, Cmp_r64_rm64, R10, REMAINING);
        self.branch(Jge_rel32_64, end);
        put!(self, Cmp_rm64_imm8, R10, self.lanes as i64);
        self.branch(Jl_rel32_64, again);
        self.text.bind(end);
    }

    fn request(&mut self, number: usize) {
        let server = *self.server.get_or_insert_with(|| self.text.label());
        put!(self, Mov_r32_imm32, EAX, number as i64);
        self.branch(Call_rel32_64, server);
    }

    fn prefetch(&mut self, row: MachineAddress, halvings: u8, kind: prefetch::PrefetchKind) {
        match kind {
            prefetch::PrefetchKind::Lines(ahead) => put!(self, Prefetcht0_m8, row.plus(64 * ahead)),
            prefetch::PrefetchKind::Pages => {
                // The first 512 bytes of each page are fetched from 1024 bytes away.
                put!(self, Lea_r64_m, RAX, row.plus(1024));
                put!(self, Test_rm32_imm32, EAX, 4096 - 512);
                self.branch_aside(
                    Je_rel32_64,
                    |_| {},
                    |x86, _| put!(x86, Prefetcht1_m8, sum(RAX, Named::None, 1, 0)),
                );
            }
            prefetch::PrefetchKind::Start(rows) => {
                put!(
                    self,
                    Mov_r64_rm64,
                    RAX,
                    MachineAddress::word(frame::STRIP_END)
                );
                put!(self, Sub_r64_rm64, RAX, MachineAddress::word(frame::Y));
                put!(self, Cmp_rm64_imm32, RAX, i64::from(rows));
                self.branch_aside(
                    Jle_rel32_64,
                    |_| {},
                    |x86, _| {
                        let row_bytes = MachineAddress::word(frame::ROW_BYTES);
                        put!(x86, Imul_r64_rm64_imm32, RAX, row_bytes, i64::from(rows));
                        put!(
                            x86,
                            Add_r64_rm64,
                            RAX,
                            MachineAddress::word(frame::STRIP_BACK)
                        );
                        if halvings > 0 {
                            put!(x86, Sar_rm64_imm8, RAX, i64::from(halvings));
                        }
                        put!(x86, Prefetcht1_m8, indexed(row, RAX, 1));
                    },
                );
            }
        }
    }

    fn aim(&mut self, pointer: usize, origin: MachineAddress, halvings: u8, offset: i64) {
        let pointer = POINTERS[pointer];
        if offset == 0 {
            put!(self, Mov_r64_rm64, pointer, origin);
        } else {
            put!(self, Mov_r64_imm64, pointer, offset);
            put!(self, Add_r64_rm64, pointer, origin);
        }
        if halvings == 0 {
            return put!(self, Add_r64_rm64, pointer, OFFSET);
        }
        put!(self, Mov_r64_rm64, RAX, OFFSET);
        put!(self, Sar_rm64_imm8, RAX, i64::from(halvings));
        put!(self, Add_r64_rm64, pointer, RAX);
    }

    fn enter(&mut self) {
        for register in SAVED_BY_CALLEE {
            put!(self, Push_r64, register);
        }
        put!(
            self,
            Mov_r64_rm64,
            HELD,
            MachineAddress::word(frame::HELD_ADDRESS)
        );
    }

    fn leave(&mut self) {
        for register in SAVED_BY_CALLEE.into_iter().rev() {
            put!(self, Pop_r64, register);
        }
        put!(self, VEX_Vzeroupper);
        put!(self, Retnq);
    }

    fn start_row(&mut self) {
        put!(
            self,
            Mov_r64_rm64,
            OFFSET,
            MachineAddress::word(frame::OFFSET)
        );
        put!(
            self,
            Mov_r64_rm64,
            REMAINING,
            MachineAddress::word(frame::WIDTH)
        );
    }

    fn next_vector(&mut self, held_bytes: usize, again: CodeLabel) {
        if held_bytes > 0 {
            put!(self, Add_rm64_imm32, HELD, held_bytes as i64);
        }
        put!(self, Add_rm64_imm8, OFFSET, self.register_bytes as i64);
        put!(self, Sub_rm64_imm8, REMAINING, self.lanes as i64);
        self.branch(Jg_rel32_64, again);
    }

    fn next_row(&mut self, again: CodeLabel) {
        put!(
            self,
            Mov_r64_rm64,
            RAX,
            MachineAddress::word(frame::ROW_BYTES)
        );
        put!(self, Add_rm64_r64, MachineAddress::word(frame::OFFSET), RAX);
        put!(self, Mov_r64_rm64, RAX, MachineAddress::word(frame::Y));
        put!(self, Add_rm64_imm8, RAX, 1);
        put!(self, Mov_rm64_r64, MachineAddress::word(frame::Y), RAX);
        put!(self, Cmp_r64_rm64, RAX, MachineAddress::word(frame::Y_END));
        self.branch(Jl_rel32_64, again);
    }

    fn jump(&mut self, to: CodeLabel) {
        self.branch(Jmp_rel32_64, to);
    }

    fn jump_if_any(&mut self, is_set: bool, ty: Type, mask: Register, to: CodeLabel) {
        self.take_signs(mask);
        if self.is_512() {
            put!(self, VEX_Kmovw_r32_kr, EAX, K1);
        }
        let used_bits = (self.lanes * ty.bytes()).min(self.register_bytes) / 4;
        put!(self, Test_rm32_imm32, EAX, (1 << used_bits) - 1);
        self.branch(if is_set { Jne_rel32_64 } else { Je_rel32_64 }, to);
    }

    fn finish(&mut self, labels: &[CodeLabel]) -> (Vec<u8>, Vec<usize>) {
        if let Some(server) = self.server {
            self.write_server(server);
        }
        self.text.finish(labels, |code, distance| {
            let distance = i32::try_from(distance).expect("a kernel is below 2 GiB");
            *code.last_chunk_mut().expect("a jump has a distance") = distance.to_le_bytes();
        })
    }
}
