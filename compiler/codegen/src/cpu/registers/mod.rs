//! Gives values their registers, and has the instructions written, in one walk over the code.
//!
//! When a register is needed and none is free, the value whose next use is furthest off gives way. It goes to its
//! *home*, which is its place in memory. A value that is in memory anyway, such as a tap or a coefficient, gives way
//! sooner, and stays in memory if an instruction can take it from there.

mod lives;
mod pointers;
mod regions;

use super::assembler::{Assembler, Base, MachineAddress, MachineOperand, Register};
use super::frame::KernelFrame;
use super::vector::{Id, LaneOperation, VectorCode, VectorInst, VectorMemory, VectorOp};
use lives::Lives;
use pointers::Pointers;

/// The registers and the spills that a pass has used.
pub struct RegisterUsage {
    pub registers: usize,
    pub spilled_bytes: usize,
    /// The part of those that was spilled before the loop over the vectors, such as slots.
    pub steady_bytes: usize,
}

/// Writes a pass as a function.
pub fn assemble(
    code: &VectorCode,
    frame: &KernelFrame,
    held_bytes: usize,
    assembler: &mut dyn Assembler,
) -> RegisterUsage {
    let mut allocator = Allocator {
        code,
        frame,
        held_bytes,
        lives: Lives::of(code),
        position: 0,
        values: vec![Residency::default(); code.insts.len()],
        registers: vec![None; assembler.registers()],
        pointers: Pointers::new(assembler.pointers()),
        open: Vec::new(),
        free_spills: Vec::new(),
        usage: RegisterUsage {
            registers: 0,
            spilled_bytes: 0,
            steady_bytes: 0,
        },
        assembler,
    };
    allocator.assembler.enter();
    for (position, inst) in code.insts.iter().enumerate() {
        allocator.position = position;
        allocator.step(inst);
    }
    allocator.assembler.leave();
    allocator.usage
}

#[derive(Clone, Copy, Default)]
struct Residency {
    register: Option<Register>,
    /// Where it goes when it leaves its register.
    home: Option<VectorMemory>,
    /// Whether its home holds it on every path to here.
    is_at_home: bool,
    /// Whether its home is a spill that is free again after it.
    owns_home: bool,
    /// How many of its uses are past.
    past_uses: usize,
}

struct Allocator<'a> {
    code: &'a VectorCode,
    frame: &'a KernelFrame,
    held_bytes: usize,
    assembler: &'a mut dyn Assembler,
    lives: Lives,
    position: usize,
    values: Vec<Residency>,
    /// What each register holds.
    registers: Vec<Option<Id>>,
    pointers: Pointers,
    open: Vec<regions::RegionEntry>,
    free_spills: Vec<VectorMemory>,
    usage: RegisterUsage,
}

impl Allocator<'_> {
    fn step(&mut self, inst: &VectorInst) {
        let (id, ty, operands) = (self.position, inst.ty, inst.operands());
        match inst.op {
            VectorOp::Name(memory) => {
                (self.values[id].home, self.values[id].is_at_home) = (Some(memory), true)
            }
            VectorOp::Load(memory) | VectorOp::Splat(memory) => {
                let (to, from) = (self.define(&[]), self.address(memory));
                match inst.op {
                    VectorOp::Load(_) => self.assembler.copy(to, MachineOperand::Memory(from)),
                    _ => self.assembler.splat(ty, to, from),
                }
            }
            VectorOp::Remaining => {
                let to = self.define(&[]);
                self.assembler.remaining(to);
            }
            VectorOp::Copy => self.copy(operands[0]),
            VectorOp::Compute(op) => self.compute(op, inst),
            VectorOp::Store(memory) => {
                let (from, to) = (self.fetch(operands[0], &[]), self.address(memory));
                self.assembler.store(to, from);
            }
            VectorOp::StoreLanes(memory) | VectorOp::StoreNarrow(memory) => {
                let from = self.fetch(operands[0], operands);
                let mask = operands.get(1).map(|&mask| self.fetch(mask, operands));
                let to = self.address(memory);
                match inst.op {
                    VectorOp::StoreLanes(_) => self.assembler.store_lanes(ty, to, from, mask),
                    _ => self.assembler.store_narrow(ty, to, from, mask),
                }
            }
            VectorOp::Point { stride, otherwise } => {
                let from = [0, 1, 2].map(|operand| self.operand(operands[operand]));
                (self.assembler).point(from, stride, MachineAddress::word(otherwise));
            }
            VectorOp::PointTo(word) => self.assembler.point_to(MachineAddress::word(word)),
            VectorOp::MoveLanes { stores } => {
                let [addresses, values] =
                    [0, 1].map(|n| MachineAddress::word(self.frame.letter(n)));
                self.assembler.move_lanes(ty, stores, addresses, values);
            }
            VectorOp::Request(number) => self.assembler.request(number),
            VectorOp::Prefetch(memory, kind) => {
                let row = self.address(memory);
                let VectorMemory::Field { halvings, .. } = memory else {
                    unreachable!("only fields are prefetched")
                };
                self.assembler.prefetch(row, halvings, kind);
            }
            VectorOp::Open(region) => self.open(region, inst),
            VectorOp::Close(region) => self.close(region),
            VectorOp::Outcome => {}
        }
        for &id in operands.iter().chain([&id]) {
            self.release_if_done(id);
        }
    }

    /// The first position after the present one that needs a value.
    fn next_use(&mut self, id: Id) -> Option<usize> {
        let (uses, past) = (&self.lives.uses[id], &mut self.values[id].past_uses);
        while *past < uses.len() && uses[*past] <= self.position {
            *past += 1;
        }
        uses.get(*past).copied()
    }

    fn is_done(&mut self, id: Id) -> bool {
        self.next_use(id).is_none()
    }

    /// How good a choice a value is for giving up its register. The greater, the better.
    fn idleness(&mut self, id: Id) -> usize {
        match self.next_use(id) {
            Some(next) if self.values[id].is_at_home => 2 * (next - self.position),
            Some(next) => next - self.position,
            None => usize::MAX,
        }
    }

    fn release_if_done(&mut self, id: Id) {
        if self.is_done(id) {
            self.release(id);
        }
    }

    fn release(&mut self, id: Id) {
        let value = &mut self.values[id];
        if let Some(register) = value.register.take() {
            self.registers[usize::from(register)] = None;
        }
        if std::mem::take(&mut value.owns_home) {
            self.free_spills.extend(value.home);
        }
    }

    fn assign(&mut self, register: Register, id: Id) {
        self.registers[usize::from(register)] = Some(id);
        self.values[id].register = Some(register);
        self.usage.registers = self.usage.registers.max(usize::from(register) + 1);
    }

    /// The register that is best given up, and how idle it is. It holds none of the `spared` values.
    fn idlest(&mut self, spared: &[Id]) -> (Register, usize) {
        if let Some(free) = self.registers.iter().position(Option::is_none) {
            return (free as Register, usize::MAX);
        }
        let mut best = (0, 0);
        for register in 0..self.registers.len() {
            if let Some(id) = self.registers[register].filter(|id| !spared.contains(id)) {
                let idleness = self.idleness(id);
                if idleness > best.1 {
                    best = (register as Register, idleness);
                }
            }
        }
        best
    }

    /// Sends a register's value home, if it has one. The register keeps its bits.
    fn vacate(&mut self, register: Register) {
        let Some(id) = self.registers[usize::from(register)].take() else {
            return;
        };
        self.values[id].register = None;
        if !self.values[id].is_at_home {
            let home = self.values[id].home.unwrap_or_else(|| self.spill_for(id));
            let to = self.address(home);
            self.assembler.store(to, register);
            self.values[id].is_at_home = true;
        }
    }

    fn spill_for(&mut self, id: Id) -> VectorMemory {
        let home = self.free_spills.pop().unwrap_or_else(|| {
            let offset = 8 * self.frame.image.len() + self.usage.spilled_bytes;
            self.usage.spilled_bytes += self.frame.register_bytes();
            VectorMemory::Frame(offset)
        });
        (self.values[id].home, self.values[id].owns_home) = (Some(home), true);
        home
    }

    fn take_register(&mut self, id: Id, spared: &[Id]) -> Register {
        let (register, _) = self.idlest(spared);
        self.vacate(register);
        self.assign(register, id);
        register
    }

    /// A register for the result of the present instruction.
    fn define(&mut self, spared: &[Id]) -> Register {
        self.take_register(self.position, spared)
    }

    /// Where a value is now.
    fn operand(&mut self, id: Id) -> MachineOperand {
        match self.values[id] {
            Residency {
                register: Some(register),
                ..
            } => MachineOperand::Register(register),
            Residency {
                home: Some(home),
                is_at_home: true,
                ..
            } => MachineOperand::Memory(self.address(home)),
            _ => unreachable!("a value that is in use is somewhere"),
        }
    }

    /// Brings a value into a register, which none of the `spared` values gives up.
    fn fetch(&mut self, id: Id, spared: &[Id]) -> Register {
        self.values[id].register.unwrap_or_else(|| {
            let from = self.operand(id);
            let to = self.take_register(id, spared);
            self.assembler.copy(to, from);
            to
        })
    }

    fn address(&mut self, memory: VectorMemory) -> MachineAddress {
        let (base, offset) = match memory {
            VectorMemory::Frame(offset) => (Base::Frame, offset),
            VectorMemory::Held(offset) => (Base::Held, offset),
            VectorMemory::Pointed(offset) => (Base::Pointed, offset),
            VectorMemory::Field {
                origin,
                halvings,
                offset,
            } => {
                return self
                    .pointers
                    .address(origin, halvings, offset, self.assembler);
            }
        };
        let offset = i32::try_from(offset).expect("a frame is below 2 GiB");
        MachineAddress { base, offset }
    }

    fn copy(&mut self, source: Id) {
        let from = self.operand(source);
        match from {
            MachineOperand::Register(register) if self.is_done(source) => {
                self.release(source);
                self.assign(register, self.position);
            }
            _ => {
                let to = self.define(&[source]);
                self.assembler.copy(to, from);
            }
        }
    }

    fn compute(&mut self, op: LaneOperation, inst: &VectorInst) {
        let (operands, freedom) = (inst.operands(), self.assembler.freedom(op, inst.ty));
        let among = |bits: u8| (0..operands.len()).filter(move |operand| bits >> operand & 1 != 0);
        let mut in_memory = None;
        for id in among(freedom.in_memory).map(|operand| operands[operand]) {
            let is_single = operands.iter().filter(|&&other| other == id).count() == 1;
            if self.values[id].register.is_none() && is_single {
                in_memory = in_memory.max(Some((self.idleness(id), id)));
            }
        }
        for &id in operands {
            if in_memory.is_none_or(|(_, folded)| folded != id) {
                self.fetch(id, operands);
            }
        }
        if let Some((idleness, id)) = in_memory {
            // A load of its own can take the place of the copy that would spare another operand.
            let mut others = among(freedom.replaced).filter(|&operand| operands[operand] != id);
            let saves_copy = among(freedom.replaced).any(|operand| operands[operand] == id)
                && !others.any(|operand| self.is_done(operands[operand]));
            // The close of a loop needs the value, but not in a register.
            let next = self.next_use(id).map(|next| self.code.insts[next].op);
            let is_used_again = !matches!(next, None | Some(VectorOp::Close(_)));
            if saves_copy || (is_used_again && idleness < self.idlest(operands).1) {
                self.fetch(id, operands);
            }
        }

        let mut from = [MachineOperand::Register(0); 3];
        for (operand, &id) in from.iter_mut().zip(operands) {
            *operand = self.operand(id);
        }
        let is_free = freedom.replaced == 0;
        let mut reusable = None;
        for operand in among(if is_free { !0 } else { freedom.replaced }) {
            if let MachineOperand::Register(register) = from[operand] {
                let idleness = self.idleness(operands[operand]);
                reusable = reusable.max(Some((idleness, operand, register)));
            }
        }
        let (mut to, idleness) = self.idlest(operands);
        match reusable {
            Some((its_idleness, operand, register)) if its_idleness >= idleness => {
                to = register;
                self.release_if_done(operands[operand]);
                self.vacate(to);
            }
            Some((_, operand, _)) if !is_free => {
                self.vacate(to);
                self.assembler.copy(to, from[operand]);
                from[operand] = MachineOperand::Register(to);
            }
            _ => self.vacate(to),
        }
        self.assign(to, self.position);
        (self.assembler).compute(op, inst.ty, to, &from[..operands.len()]);
    }
}
