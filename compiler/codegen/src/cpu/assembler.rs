//! The interface between the register allocator and a processor's encoder, and the buffer for the machine code.

use super::prefetch;
use super::vector::LaneOperation;
use alfven_ir::Type;

/// The number of a vector register.
pub type Register = u8;

/// A general register that an address starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Frame,
    /// The values that one pass holds for later ones, for this vector.
    Held,
    /// What [`Assembler::point`] found.
    Pointed,
    /// One of the pointers that [`Assembler::aim`] sets.
    Pointer(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct MachineAddress {
    pub base: Base,
    pub offset: i32,
}

impl MachineAddress {
    /// A word of the frame.
    pub fn word(word: usize) -> Self {
        MachineAddress {
            base: Base::Frame,
            offset: i32::try_from(8 * word).expect("a frame is below 2 GiB"),
        }
    }

    pub fn plus(self, bytes: i32) -> Self {
        let offset = self.offset + bytes;
        MachineAddress { offset, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MachineOperand {
    Register(Register),
    Memory(MachineAddress),
}

/// The bytes that an element takes in a register, or in a letter of the mailbox.
pub fn lane_bytes(ty: Type) -> usize {
    if ty == Type::Bool { 4 } else { ty.bytes() }
}

/// Where the operands of an operation may be. Each member has a bit for each operand.
#[derive(Clone, Copy, Debug)]
pub struct Freedom {
    /// One of these may be in memory.
    pub in_memory: u8,
    /// If there are any, the result must replace one of these. Otherwise it may go to any register.
    pub replaced: u8,
}

/// Writes one processor's instructions. A method changes no vector register but its result.
///
/// The code keeps four general registers of its own up to date: the frame, the held values, the bytes
/// from the origin of a field of reals to the first lane's vertex, and the vertices that are left in the row.
pub trait Assembler {
    /// The vector registers that may be used.
    fn registers(&self) -> usize;
    /// The general registers that [`Assembler::aim`] may set.
    fn pointers(&self) -> usize;
    fn freedom(&self, op: LaneOperation, ty: Type) -> Freedom;
    fn text(&mut self) -> &mut Sections;

    fn compute(&mut self, op: LaneOperation, ty: Type, to: Register, from: &[MachineOperand]);
    fn copy(&mut self, to: Register, from: MachineOperand);
    fn store(&mut self, to: MachineAddress, from: Register);

    // These carry out the `vector::VectorOp` of the same name.
    fn splat(&mut self, ty: Type, to: Register, from: MachineAddress);
    fn remaining(&mut self, to: Register);
    fn store_lanes(&mut self, ty: Type, to: MachineAddress, from: Register, mask: Option<Register>);
    fn store_narrow(
        &mut self,
        ty: Type,
        to: MachineAddress,
        from: Register,
        mask: Option<Register>,
    );
    fn point(&mut self, operands: [MachineOperand; 3], stride: usize, otherwise: MachineAddress);
    fn point_to(&mut self, address: MachineAddress);
    fn move_lanes(
        &mut self,
        ty: Type,
        stores: bool,
        addresses: MachineAddress,
        values: MachineAddress,
    );
    fn request(&mut self, number: usize);
    fn prefetch(&mut self, row: MachineAddress, halvings: u8, kind: prefetch::PrefetchKind);

    /// Sets a pointer to `offset` bytes beyond the first lane's vertex, in the buffer whose origin lies at `origin`.
    /// Its elements have the width of a real, halved so many times.
    fn aim(&mut self, pointer: usize, origin: MachineAddress, halvings: u8, offset: i64);

    /// Starts a function.
    fn enter(&mut self);
    /// Returns from it.
    fn leave(&mut self);
    /// Goes to the first vector of the row.
    fn start_row(&mut self);
    /// Goes to the next vector, and jumps if the row has one.
    fn next_vector(&mut self, held_bytes: usize, again: CodeLabel);
    /// Goes to the next row, and jumps if there is one.
    fn next_row(&mut self, again: CodeLabel);
    fn jump(&mut self, to: CodeLabel);
    /// Jumps if some lane of a mask is set, or, unless `is_set`, if none is. The type gives the width of the lanes.
    fn jump_if_any(&mut self, is_set: bool, ty: Type, mask: Register, to: CodeLabel);

    /// The code, and the positions of some labels in it.
    fn finish(&mut self, labels: &[CodeLabel]) -> (Vec<u8>, Vec<usize>);
}

/// A place in the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CodeLabel(usize);

/// A section, and a number of bytes into it.
type Position = (usize, usize);

/// Machine code in sections. The first is the usual path. Each of the others holds what is set aside
/// from the section before it.
#[derive(Default)]
pub struct Sections {
    sections: Vec<Vec<u8>>,
    current: usize,
    labels: Vec<Option<Position>>,
    /// Where each jump ends, and where it leads.
    jumps: Vec<(Position, CodeLabel)>,
}

impl Sections {
    /// The section that is being written.
    pub fn bytes(&mut self) -> &mut Vec<u8> {
        if self.current == self.sections.len() {
            self.sections.push(Vec::new());
        }
        &mut self.sections[self.current]
    }

    fn position(&mut self) -> Position {
        (self.current, self.bytes().len())
    }

    /// A label that is yet to be bound.
    pub fn label(&mut self) -> CodeLabel {
        self.labels.push(None);
        CodeLabel(self.labels.len() - 1)
    }

    pub fn bind(&mut self, label: CodeLabel) {
        self.labels[label.0] = Some(self.position());
    }

    /// A label of the next instruction.
    pub fn here(&mut self) -> CodeLabel {
        let label = self.label();
        self.bind(label);
        label
    }

    /// Notes that the last instruction is a jump.
    pub fn aim_jump(&mut self, to: CodeLabel) {
        let end = self.position();
        self.jumps.push((end, to));
    }

    /// Continues in the next section, at a label, until [`Sections::come_back`]. That keeps rare code off the usual
    /// path.
    pub fn go_aside(&mut self, start: CodeLabel) {
        self.current += 1;
        self.bind(start);
    }

    pub fn come_back(&mut self) {
        self.current -= 1;
    }

    /// Joins the sections. `patch` gets the code up to the end of each jump, and the bytes from there to its goal.
    pub fn finish(
        &self,
        wanted: &[CodeLabel],
        patch: impl Fn(&mut [u8], isize),
    ) -> (Vec<u8>, Vec<usize>) {
        let (mut code, mut starts) = (Vec::new(), Vec::new());
        for section in &self.sections {
            starts.push(code.len());
            code.extend_from_slice(section);
        }
        let at = |(section, offset): Position| starts[section] + offset;
        let find = |label: &CodeLabel| at(self.labels[label.0].expect("each label is bound"));
        for (end, goal) in &self.jumps {
            let distance = find(goal) as isize - at(*end) as isize;
            patch(&mut code[..at(*end)], distance);
        }
        (code, wanted.iter().map(find).collect())
    }
}
