//! The vector instructions of 64-bit Arm, for Linux and macOS. `x18`, which macOS owns, is not used.

mod operations;

use super::assembler::{
    Assembler, Base, CodeLabel, Freedom, MachineAddress, MachineOperand, Register, Sections,
    lane_bytes,
};
use super::vector::LaneOperation;
use super::{frame, prefetch};
use alfven_ir::Type;

/// The number of a general register.
type General = u8;

const FRAME: General = 0;
const OFFSET: General = 1;
const REMAINING: General = 2;
const HELD: General = 3;
const POINTED: General = 4;
const FIRST_POINTER: General = 5;
/// These two serve within one method, and the third within one access to memory.
const FIRST: General = 15;
const SECOND: General = 16;
const ADDRESS: General = 17;
const LINK: General = 30;
/// The stack pointer in an address, and elsewhere zero.
const STACK: General = 31;
const ZERO: General = 31;
/// The vector registers that serve within one method.
const SPARES: [Register; 2] = [30, 31];

const ADD: u32 = 0x8b00_0000;
/// The second operand is first shifted right, with its sign.
const ADD_SHIFTED_DOWN: u32 = 0x8b80_0000;
const ADD_NUMBER: u32 = 0x9100_0000;
const SUB_NUMBER: u32 = 0xd100_0000;
const SUB_NUMBER_AND_TEST: u32 = 0xf100_0000;
const COMPARE: u32 = 0xeb00_001f;
const COMPARE_INTS: u32 = 0x6b00_001f;
const SELECT_IF_BELOW: u32 = 0x9a80_3000;
const MOVE_AND_CLEAR: u32 = 0xd280_0000;
const MOVE_AND: u32 = 0xf280_0000;
const PUSH_PAIR: u32 = 0xa9bf_0000;
const POP_PAIR: u32 = 0xa8c1_0000;
const PUSH_DOUBLES: u32 = 0x6dbf_0000;
const POP_DOUBLES: u32 = 0x6cc1_0000;
const JUMP: u32 = 0x1400_0000;
const CALL: u32 = 0x9400_0000;
const CALL_REGISTER: u32 = 0xd63f_0000;
const RETURN: u32 = 0xd65f_03c0;
const NOTHING: u32 = 0xd503_201f;
const JUMP_IF_ZERO: u32 = 0xb400_0000;
const JUMP_UNLESS_ZERO: u32 = 0xb500_0000;
const JUMP_IF_LESS: u32 = 0x5400_000b;
const JUMP_IF_GREATER: u32 = 0x5400_000c;
const INT_FROM_LANE: u32 = 0x0e04_3c00;
const LONG_FROM_LANE: u32 = 0x4e08_3c00;
const INT_TO_ALL_LANES: u32 = 0x4e04_0c00;
const LOAD_TO_ALL_LANES: u32 = 0x4d40_c000;
const STORE_LANE_AND_ADVANCE: u32 = 0x0d9f_8000;
const LEAST_INT: u32 = 0x6eb1_a800;
const GREATER_OF_PAIRS: u32 = 0x6ea0_a400;

/// A load or store: its form with a small offset of either sign, and the bytes that it moves.
#[derive(Clone, Copy)]
struct LoadOrStore(u32, i32);

const LOAD_VECTOR: LoadOrStore = LoadOrStore(0x3cc0_0000, 16);
const STORE_VECTOR: LoadOrStore = LoadOrStore(0x3c80_0000, 16);

impl LoadOrStore {
    fn load(bytes: usize) -> Self {
        LoadOrStore(bytes.ilog2() << 30 | 0x3840_0000, bytes as i32)
    }

    /// Of the low 4 or 8 bytes of a vector register.
    fn store_low(bytes: usize) -> Self {
        LoadOrStore(bytes.ilog2() << 30 | 0x3c00_0000, bytes as i32)
    }

    fn store(bytes: usize) -> Self {
        LoadOrStore(bytes.ilog2() << 30 | 0x3800_0000, bytes as i32)
    }
}

fn general(base: Base) -> General {
    match base {
        Base::Frame => FRAME,
        Base::Held => HELD,
        Base::Pointed => POINTED,
        Base::Pointer(pointer) => FIRST_POINTER + pointer as General,
    }
}

/// The assembler.
pub struct Neon {
    lanes: usize,
    text: Sections,
    /// The function through which requests go, if there are any.
    server: Option<CodeLabel>,
}

impl Neon {
    pub fn new(lanes: usize) -> Self {
        Neon {
            lanes,
            text: Sections::default(),
            server: None,
        }
    }

    /// An instruction with registers in the usual places: its result, and up to two operands.
    fn put(&mut self, code: u32, registers: &[u8]) {
        let fields = registers.iter().zip([0, 5, 16]);
        let word = fields.fold(code, |word, (&r, shift)| word | u32::from(r) << shift);
        self.text.bytes().extend_from_slice(&word.to_le_bytes());
    }

    /// A conditional jump reaches only 1 MiB, so it leaves room for a plain one behind it.
    fn branch(&mut self, code: u32, tested: &[General], to: CodeLabel) {
        self.put(code, tested);
        self.put(NOTHING, &[]);
        self.text.aim_jump(to);
    }

    fn set(&mut self, to: General, number: i64) {
        for quarter in 0..4 {
            let bits = u32::from((number >> (16 * quarter)) as u16);
            if quarter == 0 || bits != 0 {
                let code = [MOVE_AND_CLEAR, MOVE_AND][quarter.min(1) as usize];
                self.put(code | quarter << 21 | bits << 5, &[to]);
            }
        }
    }

    fn add_number(&mut self, to: General, mut from: General, number: i64) {
        if number.unsigned_abs() >= 1 << 24 {
            self.set(ADDRESS, number);
            return self.put(ADD, &[to, from, ADDRESS]);
        }
        let code = if number < 0 { SUB_NUMBER } else { ADD_NUMBER };
        let [high, low] = [number.abs() >> 12, number.abs() & 0xfff].map(|part| part as u32);
        if high != 0 {
            self.put(code | 1 << 22 | high << 10, &[to, from]);
            from = to;
        }
        if low != 0 || from != to {
            self.put(code | low << 10, &[to, from]);
        }
    }

    fn take_address(&mut self, to: General, address: MachineAddress) {
        self.add_number(to, general(address.base), address.offset.into());
    }

    fn access(&mut self, access: LoadOrStore, register: u8, address: MachineAddress) {
        self.access_from(access, register, general(address.base), address.offset);
    }

    fn access_from(&mut self, access: LoadOrStore, register: u8, base: General, offset: i32) {
        let LoadOrStore(code, bytes) = access;
        if (-256..256).contains(&offset) {
            self.put(code | (offset as u32 & 0x1ff) << 12, &[register, base]);
        } else if offset % bytes == 0 && (0..4096 * bytes).contains(&offset) {
            let scaled = (offset / bytes) as u32;
            self.put(code | 1 << 24 | scaled << 10, &[register, base]);
        } else {
            let rest = if offset % bytes == 0 {
                offset & 0xfff
            } else {
                0
            };
            self.add_number(ADDRESS, base, (offset - rest).into());
            self.access_from(access, register, ADDRESS, rest);
        }
    }

    fn read_word(&mut self, to: General, word: usize) {
        self.access(LoadOrStore::load(8), to, MachineAddress::word(word));
    }

    /// Moves the first `bytes` of an operand to a general register.
    fn first_lane(&mut self, to: General, from: MachineOperand, bytes: usize) {
        match from {
            MachineOperand::Memory(address) => self.access(LoadOrStore::load(bytes), to, address),
            MachineOperand::Register(from) if bytes == 4 => self.put(INT_FROM_LANE, &[to, from]),
            MachineOperand::Register(from) => self.put(LONG_FROM_LANE, &[to, from]),
        }
    }

    /// Stores 32 bits of a register at [`FIRST`], and advances that.
    fn store_quarter(&mut self, from: Register, quarter: u32) {
        let lane = (quarter >> 1) << 30 | (quarter & 1) << 12;
        self.put(STORE_LANE_AND_ADVANCE | lane, &[from, FIRST]);
    }

    /// Jumps to the label that it returns, unless a mask, or without one the row, has all lanes.
    fn leave_unless_all(&mut self, mask: Option<Register>) -> CodeLabel {
        let aside = self.text.label();
        if let Some(mask) = mask {
            self.put(LEAST_INT, &[SPARES[0], mask]);
            self.put(INT_FROM_LANE, &[FIRST, SPARES[0]]);
            self.branch(JUMP_IF_ZERO, &[FIRST], aside);
        } else {
            let lanes = self.lanes as u32;
            self.put(SUB_NUMBER_AND_TEST | lanes << 10, &[ZERO, REMAINING]);
            self.branch(JUMP_IF_LESS, &[], aside);
        }
        aside
    }

    /// The same for one lane, which has this quarter of the mask.
    fn skip_unless_chosen(&mut self, lane: u32, quarter: u32, mask: Option<Register>) -> CodeLabel {
        let skip = self.text.label();
        if let Some(mask) = mask {
            self.put(INT_FROM_LANE | quarter << 19, &[SECOND, mask]);
            self.branch(JUMP_IF_ZERO, &[SECOND], skip);
        } else {
            self.put(SUB_NUMBER_AND_TEST | (lane + 1) << 10, &[ZERO, REMAINING]);
            self.branch(JUMP_IF_LESS, &[], skip);
        }
        skip
    }

    fn pair(&mut self, code: u32, first: u8, second: u8) {
        self.put(code | u32::from(second) << 10, &[first, STACK]);
    }

    /// Calls the runtime for the request in [`FIRST`], and keeps every register that holds a value.
    fn write_server(&mut self, start: CodeLabel) {
        self.text.bind(start);
        let saved = |register| MachineAddress::word(frame::SAVED).plus(16 * i32::from(register));
        let (registers, pairs) = (0..SPARES[0], (0..FIRST).step_by(2));
        (registers.clone()).for_each(|register| self.store(saved(register), register));
        (pairs.clone()).for_each(|first| self.pair(PUSH_PAIR, first, first + 1));
        self.pair(PUSH_PAIR, LINK, ZERO);
        self.add_number(1, FIRST, 0);
        self.read_word(SECOND, frame::SERVE);
        self.read_word(0, frame::CONTEXT);
        self.put(CALL_REGISTER, &[0, SECOND]);
        self.pair(POP_PAIR, LINK, SECOND);
        (pairs.rev()).for_each(|first| self.pair(POP_PAIR, first, first + 1));
        registers.for_each(|register| self.copy(register, MachineOperand::Memory(saved(register))));
        self.put(RETURN, &[]);
    }
}

impl Assembler for Neon {
    fn registers(&self) -> usize {
        SPARES[0].into()
    }

    fn pointers(&self) -> usize {
        (FIRST - FIRST_POINTER).into()
    }

    fn freedom(&self, op: LaneOperation, _: Type) -> Freedom {
        operations::freedom(op)
    }

    fn text(&mut self) -> &mut Sections {
        &mut self.text
    }

    fn compute(&mut self, op: LaneOperation, ty: Type, to: Register, from: &[MachineOperand]) {
        let register = |operand: usize| match from[operand.min(from.len() - 1)] {
            MachineOperand::Register(register) => register,
            MachineOperand::Memory(_) => unreachable!("no operation takes memory"),
        };
        self.operate(op, ty, to, [0, 1, 2].map(register));
    }

    fn copy(&mut self, to: Register, from: MachineOperand) {
        match from {
            MachineOperand::Register(from) => {
                self.operate(LaneOperation::Or, Type::Int, to, [from; 3])
            }
            MachineOperand::Memory(address) => self.access(LOAD_VECTOR, to, address),
        }
    }

    fn store(&mut self, to: MachineAddress, from: Register) {
        self.access(STORE_VECTOR, from, to);
    }

    fn splat(&mut self, ty: Type, to: Register, from: MachineAddress) {
        self.take_address(FIRST, from);
        self.put(LOAD_TO_ALL_LANES | ty.bytes().ilog2() << 10, &[to, FIRST]);
    }

    fn remaining(&mut self, to: Register) {
        self.put(INT_TO_ALL_LANES, &[to, REMAINING]);
    }

    fn store_lanes(
        &mut self,
        ty: Type,
        to: MachineAddress,
        from: Register,
        mask: Option<Register>,
    ) {
        let aside = self.leave_unless_all(mask);
        self.store(to, from);
        let end = self.text.here();
        self.text.go_aside(aside);
        for quarter in 0..4 {
            let skip = self.skip_unless_chosen(4 * quarter / ty.bytes() as u32, quarter, mask);
            self.take_address(FIRST, to.plus(4 * quarter as i32));
            self.store_quarter(from, quarter);
            self.text.bind(skip);
        }
        self.jump(end);
        self.text.come_back();
    }

    fn store_narrow(
        &mut self,
        ty: Type,
        to: MachineAddress,
        from: Register,
        mask: Option<Register>,
    ) {
        let (bytes, lanes) = (ty.bytes(), self.lanes as u32);
        let (all, spare) = (
            LoadOrStore::store_low(self.lanes * bytes),
            MachineAddress::word(frame::SPARE),
        );
        let aside = self.leave_unless_all(mask);
        self.access(all, from, to);
        let end = self.text.here();
        self.text.go_aside(aside);
        self.access(all, from, spare);
        for lane in 0..lanes {
            let skip = self.skip_unless_chosen(lane, 4 * lane / lanes, mask);
            let offset = lane as i32 * bytes as i32;
            self.access(LoadOrStore::load(bytes), SECOND, spare.plus(offset));
            self.access(LoadOrStore::store(bytes), SECOND, to.plus(offset));
            self.text.bind(skip);
        }
        self.jump(end);
        self.text.come_back();
    }

    fn point(
        &mut self,
        [start, index, limit]: [MachineOperand; 3],
        stride: usize,
        otherwise: MachineAddress,
    ) {
        self.first_lane(POINTED, start, 8);
        self.first_lane(FIRST, index, 4);
        self.first_lane(SECOND, limit, 4);
        self.put(COMPARE_INTS, &[0, FIRST, SECOND]);
        self.put(ADD | stride.ilog2() << 10, &[POINTED, POINTED, FIRST]);
        self.access(LoadOrStore::load(8), SECOND, otherwise);
        self.put(SELECT_IF_BELOW, &[POINTED, POINTED, SECOND]);
    }

    fn point_to(&mut self, address: MachineAddress) {
        self.access(LoadOrStore::load(8), POINTED, address);
    }

    fn move_lanes(
        &mut self,
        ty: Type,
        stores: bool,
        addresses: MachineAddress,
        values: MachineAddress,
    ) {
        let (bytes, lane_bytes, end) = (ty.bytes(), lane_bytes(ty), self.text.label());
        for lane in 0..self.lanes as i32 {
            if lane > 0 {
                let lanes_so_far = lane as u32 + 1;
                self.put(SUB_NUMBER_AND_TEST | lanes_so_far << 10, &[ZERO, REMAINING]);
                self.branch(JUMP_IF_LESS, &[], end);
            }
            let value = values.plus(lane * lane_bytes as i32);
            self.access(LoadOrStore::load(8), FIRST, addresses.plus(8 * lane));
            if stores {
                self.access(LoadOrStore::load(lane_bytes), SECOND, value);
                self.access_from(LoadOrStore::store(bytes), SECOND, FIRST, 0);
            } else {
                self.access_from(LoadOrStore::load(bytes), SECOND, FIRST, 0);
                self.access(LoadOrStore::store(lane_bytes), SECOND, value);
            }
        }
        self.text.bind(end);
    }

    fn request(&mut self, number: usize) {
        let server = *self.server.get_or_insert_with(|| self.text.label());
        self.set(FIRST, number as i64);
        self.put(CALL, &[]);
        self.text.aim_jump(server);
    }

    /// The prefetches are tuned for x86-64.
    fn prefetch(&mut self, _: MachineAddress, _: u8, _: prefetch::PrefetchKind) {}

    fn aim(&mut self, pointer: usize, origin: MachineAddress, halvings: u8, offset: i64) {
        let pointer = general(Base::Pointer(pointer));
        self.access(LoadOrStore::load(8), pointer, origin);
        let add = match halvings {
            0 => ADD,
            _ => ADD_SHIFTED_DOWN | u32::from(halvings) << 10,
        };
        self.put(add, &[pointer, pointer, OFFSET]);
        self.add_number(pointer, pointer, offset);
    }

    fn enter(&mut self) {
        self.pair(PUSH_PAIR, LINK, ZERO);
        for first in (8..16).step_by(2) {
            self.pair(PUSH_DOUBLES, first, first + 1);
        }
        self.read_word(HELD, frame::HELD_ADDRESS);
    }

    fn leave(&mut self) {
        for first in (8..16).step_by(2).rev() {
            self.pair(POP_DOUBLES, first, first + 1);
        }
        self.pair(POP_PAIR, LINK, SECOND);
        self.put(RETURN, &[]);
    }

    fn start_row(&mut self) {
        self.read_word(OFFSET, frame::OFFSET);
        self.read_word(REMAINING, frame::WIDTH);
    }

    fn next_vector(&mut self, held_bytes: usize, again: CodeLabel) {
        self.add_number(HELD, HELD, held_bytes as i64);
        self.add_number(OFFSET, OFFSET, 16);
        let lanes = self.lanes as u32;
        self.put(SUB_NUMBER_AND_TEST | lanes << 10, &[REMAINING, REMAINING]);
        self.branch(JUMP_IF_GREATER, &[], again);
    }

    fn next_row(&mut self, again: CodeLabel) {
        self.read_word(FIRST, frame::OFFSET);
        self.read_word(SECOND, frame::ROW_BYTES);
        self.put(ADD, &[FIRST, FIRST, SECOND]);
        self.access(
            LoadOrStore::store(8),
            FIRST,
            MachineAddress::word(frame::OFFSET),
        );
        self.read_word(FIRST, frame::Y);
        self.add_number(FIRST, FIRST, 1);
        self.access(LoadOrStore::store(8), FIRST, MachineAddress::word(frame::Y));
        self.read_word(SECOND, frame::Y_END);
        self.put(COMPARE, &[0, FIRST, SECOND]);
        self.branch(JUMP_IF_LESS, &[], again);
    }

    fn jump(&mut self, to: CodeLabel) {
        self.put(JUMP, &[]);
        self.text.aim_jump(to);
    }

    fn jump_if_any(&mut self, is_set: bool, ty: Type, mut mask: Register, to: CodeLabel) {
        if self.lanes * ty.bytes() > 8 {
            self.put(GREATER_OF_PAIRS, &[SPARES[0], mask, mask]);
            mask = SPARES[0];
        }
        self.put(LONG_FROM_LANE, &[FIRST, mask]);
        let code = [JUMP_IF_ZERO, JUMP_UNLESS_ZERO][usize::from(is_set)];
        self.branch(code, &[FIRST], to);
    }

    fn finish(&mut self, labels: &[CodeLabel]) -> (Vec<u8>, Vec<usize>) {
        if let Some(server) = self.server {
            self.write_server(server);
        }
        self.text.finish(labels, patch)
    }
}

/// Gives the jump at the end of some code its goal, which is `distance` bytes beyond that end.
fn patch(code: &mut [u8], distance: isize) {
    let (words, _) = code.as_chunks_mut::<4>();
    let [.., before, last] = words else {
        unreachable!("a function does not begin with a jump")
    };
    let (mut first, mut second) = (u32::from_le_bytes(*before), u32::from_le_bytes(*last));
    let steps = distance / 4 + 1;
    assert!(steps.abs() < 1 << 25, "a kernel is below 128 MiB");
    let far = steps as u32 & 0x3ff_ffff;
    if second != NOTHING {
        second |= far;
    } else if (steps + 1).abs() < 1 << 18 {
        first |= ((steps + 1) as u32 & 0x7_ffff) << 5;
    } else {
        // The opposite condition leaps over a plain jump.
        let opposite = if first >> 24 == 0x54 { 1 } else { 1 << 24 };
        (first, second) = (first ^ opposite | 2 << 5, JUMP | far);
    }
    (*before, *last) = (first.to_le_bytes(), second.to_le_bytes());
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_conditional_jump_beyond_its_reach_leaps_over_a_plain_one() {
        let patched = |jump: u32, bytes_from_jump: isize| {
            let mut code = [jump, NOTHING].map(u32::to_le_bytes);
            patch(code.as_flattened_mut(), bytes_from_jump - 8);
            code.map(u32::from_le_bytes)
        };
        // As GNU's assembler encodes `b.lt .-16`, then `b.ge .+8; b .+0x1ffffc`, and so on.
        assert_eq!(patched(JUMP_IF_LESS, -16), [0x54ff_ff8b, NOTHING]);
        assert_eq!(patched(JUMP_IF_LESS, 2 << 20), [0x5400_004a, 0x1407_ffff]);
        assert_eq!(patched(JUMP_IF_ZERO, -2 << 20), [0xb500_0040, 0x17f7_ffff]);
    }
}
