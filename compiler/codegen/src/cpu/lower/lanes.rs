//! Values as one or two registers, and the plain things that are done with them.

use super::PassLowering;
use crate::cpu::frame::RuntimeRequest;
use crate::cpu::vector::{Frequency, Id, LaneOperation, VectorMemory, VectorOp};
use alfven_ir::{Scalar, Type};

/// A value at each vertex of a vector.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Lanes {
    /// Never `Bool`.
    pub ty: Type,
    /// The low lanes and the high ones. A value that takes one register has it twice.
    pub parts: [Id; 2],
}

impl Lanes {
    pub fn whole(ty: Type, id: Id) -> Self {
        Lanes { ty, parts: [id; 2] }
    }

    pub fn low(self) -> Id {
        self.parts[0]
    }

    /// The same bits as another type of their width.
    pub fn cast(self, ty: Type) -> Self {
        Lanes { ty, ..self }
    }
}

/// The integer type of the same width.
pub fn integer_like(ty: Type) -> Type {
    if ty.bytes() == 8 {
        Type::Long
    } else {
        Type::Int
    }
}

impl PassLowering<'_> {
    /// How many registers a value takes.
    pub(super) fn parts(&self, ty: Type) -> usize {
        ty.bytes().div_ceil(self.routine.precision.bytes())
    }

    /// A value whose registers come from a function of their offset in bytes.
    pub(super) fn each_part(
        &mut self,
        ty: Type,
        mut part: impl FnMut(&mut Self, usize) -> Id,
    ) -> Lanes {
        let mut lanes = Lanes::whole(ty, part(self, 0));
        if self.parts(ty) == 2 {
            lanes.parts[1] = part(self, self.frame.register_bytes());
        }
        lanes
    }

    /// Appends an instruction to the loop over the vectors.
    pub(super) fn effect(&mut self, op: VectorOp, ty: Type, operands: &[Id]) -> Id {
        self.code.append(Frequency::Vector, op, ty, operands)
    }

    /// Memory that changes from vector to vector.
    pub(super) fn name(&mut self, memory: VectorMemory) -> Id {
        (self.code).share(Frequency::Vector, VectorOp::Name(memory), Type::Long, &[])
    }

    pub(super) fn store_whole(&mut self, value: Lanes, memory: impl Fn(usize) -> VectorMemory) {
        self.store_at(Frequency::Vector, value, memory);
    }

    fn store_at(&mut self, level: Frequency, value: Lanes, memory: impl Fn(usize) -> VectorMemory) {
        for part in 0..self.parts(value.ty) {
            let store = VectorOp::Store(memory(part * self.frame.register_bytes()));
            (self.code).append(level, store, value.ty, &[value.parts[part]]);
        }
    }

    /// Puts a value into a letter of the mailbox.
    pub(super) fn post(&mut self, level: Frequency, letter: usize, value: Lanes) {
        let start = 8 * self.frame.letter(letter);
        self.store_at(level, value, |offset| VectorMemory::Frame(start + offset));
    }

    /// Takes a value from a letter of the mailbox.
    pub(super) fn collect(&mut self, level: Frequency, letter: usize, ty: Type) -> Lanes {
        let start = 8 * self.frame.letter(letter);
        self.each_part(ty, |this, offset| {
            (this.code).append(
                level,
                VectorOp::Load(VectorMemory::Frame(start + offset)),
                ty,
                &[],
            )
        })
    }

    /// Calls the runtime. Each letter has 64-bit lanes.
    pub(super) fn request(&mut self, level: Frequency, request: RuntimeRequest, letters: &[Lanes]) {
        for (letter, &value) in letters.iter().enumerate() {
            self.post(level, letter, value);
        }
        let number = self.frame.requests.len();
        self.frame.requests.push(request);
        (self.code).append(level, VectorOp::Request(number), Type::Long, &[]);
    }

    /// A word of the frame that stays the same during a call.
    pub(super) fn word(&mut self, ty: Type, word: usize) -> Lanes {
        let splat = VectorOp::Splat(VectorMemory::Frame(8 * word));
        Lanes::whole(ty, self.code.share(Frequency::Call, splat, ty, &[]))
    }

    fn constant(&mut self, words: [u64; 8]) -> Id {
        let name = VectorOp::Name(VectorMemory::Frame(8 * self.frame.constant(words)));
        self.code.share(Frequency::Call, name, Type::Long, &[])
    }

    /// A number, converted to a type, in all lanes.
    pub(super) fn number(&mut self, ty: Type, number: impl Into<Scalar>) -> Lanes {
        let bits = number.into().convert(ty).bits();
        let word = match ty.bytes() {
            8 => bits,
            2 => bits * 0x0001_0001_0001_0001,
            _ => bits << 32 | bits,
        };
        let id = self.constant([word; 8]);
        self.constants.insert(id, word);
        Lanes::whole(ty, id)
    }

    /// The number that a register holds in all lanes, if it is a constant.
    pub(super) fn known(&self, ty: Type, id: Id) -> Option<Scalar> {
        Some(Scalar::from_bits(ty, *self.constants.get(&id)?))
    }

    /// The `Int`s from 0 up, each as often as `repeats` says.
    pub(super) fn count_lanes(&mut self, repeats: usize) -> Lanes {
        let lane = |position: usize| (position / repeats) as u64;
        let words = std::array::from_fn(|word| lane(2 * word + 1) << 32 | lane(2 * word));
        Lanes::whole(Type::Int, self.constant(words))
    }

    /// A mask of 32-bit lanes without the half of its register that it does not use.
    pub(super) fn without_unused_half(&mut self, mask: Lanes) -> Lanes {
        if mask.ty.bytes() >= self.routine.precision.bytes() {
            return mask;
        }
        let used = self.frame.register_bytes() / 16;
        let half = self.constant(std::array::from_fn(|word| u64::from(word < used) * !0));
        self.apply(LaneOperation::And, &[mask, Lanes::whole(mask.ty, half)])
    }

    /// An operation on single registers.
    pub(super) fn on_registers(&mut self, op: LaneOperation, ty: Type, operands: &[Id]) -> Id {
        let level = self.code.level(operands);
        self.code.share(level, VectorOp::Compute(op), ty, operands)
    }

    /// An operation on the lanes of the last operand's type. That is also the type of the result,
    /// unless it is a mask.
    pub(super) fn apply(&mut self, op: LaneOperation, operands: &[Lanes]) -> Lanes {
        let ty = operands[operands.len() - 1].ty;
        let result = match op {
            LaneOperation::Compare(_) => integer_like(ty),
            _ => ty,
        };
        self.each_part(result, |this, offset| {
            let mut ids = [0; 3];
            for (id, operand) in ids.iter_mut().zip(operands) {
                *id = operand.parts[offset.min(1)];
            }
            this.on_registers(op, ty, &ids[..operands.len()])
        })
    }

    /// An operation whose second operand is a number.
    pub(super) fn with(&mut self, op: LaneOperation, a: Lanes, number: impl Into<Scalar>) -> Lanes {
        let b = self.number(a.ty, number);
        self.apply(op, &[a, b])
    }
}
