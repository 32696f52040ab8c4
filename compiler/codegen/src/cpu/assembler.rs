//! What the register allocator asks of a processor, and the text that the answers go to.

use super::prefetch;
use super::vector::Operation;
use alfven_ir::Type;

/// The number of a vector register.
pub type Register = u8;

/// A general register that an address starts from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Frame,
    /// What the passes hand on for this vector.
    Held,
    /// What [`Assembler::point`] found.
    Pointed,
    /// One of the pointers that [`Assembler::aim`] sets.
    Pointer(usize),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub base: Base,
    pub offset: i32,
}

impl Address {
    /// A word of the frame.
    pub fn word(word: usize) -> Self {
        Address {
            base: Base::Frame,
            offset: i32::try_from(8 * word).expect("a frame is below 2 GiB"),
        }
    }

    pub fn plus(self, bytes: i32) -> Self {
        let offset = self.offset + bytes;
        Address { offset, ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Register(Register),
    Memory(Address),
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
    /// The pointers that may be aimed.
    fn pointers(&self) -> usize;
    fn freedom(&self, op: Operation, ty: Type) -> Freedom;
    fn text(&mut self) -> &mut Text;

    fn compute(&mut self, op: Operation, ty: Type, to: Register, from: &[Operand]);
    fn copy(&mut self, to: Register, from: Operand);
    fn store(&mut self, to: Address, from: Register);

    // These carry out the `vector::Op` of the same name.
    fn splat(&mut self, ty: Type, to: Register, from: Address);
    fn remaining(&mut self, to: Register);
    fn store_lanes(&mut self, ty: Type, to: Address, from: Register, mask: Option<Register>);
    fn store_narrow(&mut self, ty: Type, to: Address, from: Register, mask: Option<Register>);
    fn point(&mut self, operands: [Operand; 3], stride: usize, otherwise: Address);
    fn point_to(&mut self, address: Address);
    fn move_lanes(&mut self, ty: Type, stores: bool, addresses: Address, values: Address);
    fn request(&mut self, number: usize);
    fn prefetch(&mut self, row: Address, halvings: u8, kind: prefetch::Kind);

    /// Sets a pointer to `offset` bytes beyond the first lane's vertex, in the buffer whose origin lies at `origin`.
    /// Its elements have the width of a real, halved so many times.
    fn aim(&mut self, pointer: usize, origin: Address, halvings: u8, offset: i64);

    /// Starts a function.
    fn enter(&mut self);
    /// Returns from it.
    fn leave(&mut self);
    /// Goes to the first vector of the row.
    fn start_row(&mut self);
    /// Goes to the next vector, and jumps if the row has one.
    fn next_vector(&mut self, held_bytes: usize, again: Label);
    /// Goes to the next row, and jumps if there is one.
    fn next_row(&mut self, again: Label);
    fn jump(&mut self, to: Label);
    /// Jumps if it `is_set` that a lane of a mask is set. Its lanes are those of the type.
    fn jump_if_any(&mut self, is_set: bool, ty: Type, mask: Register, to: Label);

    /// The code, and the positions of some labels in it.
    fn finish(&mut self, labels: &[Label]) -> (Vec<u8>, Vec<usize>);
}

/// A place in the code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Label(usize);

/// A section, and a number of bytes into it.
type Position = (usize, usize);

/// Machine code in sections. The first is the usual path. Each of the others holds what is set aside
/// from the section before it.
#[derive(Default)]
pub struct Text {
    sections: Vec<Vec<u8>>,
    current: usize,
    labels: Vec<Option<Position>>,
    /// Where each jump ends, and where it leads.
    jumps: Vec<(Position, Label)>,
}

impl Text {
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
    pub fn label(&mut self) -> Label {
        self.labels.push(None);
        Label(self.labels.len() - 1)
    }

    pub fn bind(&mut self, label: Label) {
        self.labels[label.0] = Some(self.position());
    }

    /// A label of the next instruction.
    pub fn here(&mut self) -> Label {
        let label = self.label();
        self.bind(label);
        label
    }

    /// Notes that the last instruction is a jump.
    pub fn aim_jump(&mut self, to: Label) {
        let end = self.position();
        self.jumps.push((end, to));
    }

    /// Continues out of the way, at a label, until [`Text::come_back`].
    pub fn go_aside(&mut self, start: Label) {
        self.current += 1;
        self.bind(start);
    }

    pub fn come_back(&mut self) {
        self.current -= 1;
    }

    /// Joins the sections. `patch` gets the code up to the end of each jump, and the bytes from there to its goal.
    pub fn finish(
        &self,
        wanted: &[Label],
        patch: impl Fn(&mut [u8], isize),
    ) -> (Vec<u8>, Vec<usize>) {
        let (mut code, mut starts) = (Vec::new(), Vec::new());
        for section in &self.sections {
            starts.push(code.len());
            code.extend_from_slice(section);
        }
        let at = |(section, offset): Position| starts[section] + offset;
        let find = |label: &Label| at(self.labels[label.0].expect("each label is bound"));
        for (end, goal) in &self.jumps {
            let distance = find(goal) as isize - at(*end) as isize;
            patch(&mut code[..at(*end)], distance);
        }
        (code, wanted.iter().map(find).collect())
    }
}
