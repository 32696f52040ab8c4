//! One thread, run until it needs the others.

use std::collections::VecDeque;
use std::ops::Range;

use super::alu::evaluate;
use super::instruction::{Address, Entry, Op, Operand, Register, Space, Type};
use super::memory::range;
use super::shared::{Kind, Shared};
use super::{Counts, Memory, Trap};

/// No thread of a test takes this many branches.
const MAX_BRANCHES: u32 = 1 << 22;

/// What the threads of a block have in common.
pub struct Context<'a> {
    pub entry: &'a Entry,
    pub args: Vec<u8>,
    pub global: &'a mut Memory,
    pub shared: Shared,
    pub counts: Counts,
}

#[derive(Debug, Default, Clone, Copy, PartialEq, Eq)]
pub enum State {
    #[default]
    Ready,
    /// At a collective instruction, waiting for the rest of the warp.
    Gathering,
    /// At a barrier, waiting for other warps.
    Blocked,
    Done,
}

#[derive(Default)]
pub struct Thread {
    pub id: u16,
    pub pc: usize,
    pub state: State,
    registers: Vec<u64>,
    written: Vec<bool>,
    local: Vec<u8>,
    branches: u32,
    /// The targets of the copies in flight, oldest first, each with the number of its group.
    copies: VecDeque<(u32, Range<usize>)>,
    committed_groups: u32,
}

impl Thread {
    /// Starts the thread afresh, with these values in the special registers.
    pub fn reset(&mut self, id: u16, entry: &Entry, special: impl Iterator<Item = u32>) {
        (self.id, self.pc, self.state, self.branches) = (id, 0, State::Ready, 0);
        self.registers.resize(entry.registers, 0);
        self.written.resize(entry.registers, false);
        self.written.fill(false);
        self.local = vec![0xff; entry.local_bytes as usize];
        self.copies.clear();
        for (register, value) in (0..).zip(special) {
            self.set(register, value.into());
        }
    }

    #[inline(always)]
    pub fn get(&self, operand: Operand) -> Result<u64, Trap> {
        match operand {
            Operand::Immediate(value) => Ok(value),
            Operand::Register(r) if self.written[r as usize] => Ok(self.registers[r as usize]),
            Operand::Register(r) => Err(Trap::Uninitialised(r)),
        }
    }

    #[inline(always)]
    pub fn set(&mut self, register: Register, value: u64) {
        self.registers[register as usize] = value;
        self.written[register as usize] = true;
    }

    /// Marks a register's value as undefined.
    pub fn forget(&mut self, register: Register) {
        self.written[register as usize] = false;
    }

    /// Moves on from the collective instruction at which the thread stands.
    pub fn resume(&mut self) {
        self.pc += 1;
        self.state = State::Ready;
    }

    /// Runs to the kernel's end or to a collective instruction. A trap leaves `pc` at its cause.
    pub fn run(&mut self, context: &mut Context) -> Result<(), Trap> {
        let entry = context.entry;
        while let Some(instruction) = entry.code.get(self.pc) {
            context.counts.instructions += 1;
            if let Some((predicate, wanted)) = instruction.guard
                && (self.get(Operand::Register(predicate))? != 0) != wanted
            {
                self.pc += 1;
                continue;
            }
            match instruction.op {
                Op::Compute {
                    function,
                    ty,
                    to,
                    from: [a, b, c],
                } => {
                    let inputs = [self.get(a)?, self.get(b)?, self.get(c)?];
                    self.set(to, evaluate(function, ty, inputs));
                }
                Op::Branch(_) if self.branches == MAX_BRANCHES => return Err(Trap::Runaway),
                Op::Branch(target) => {
                    self.branches += 1;
                    self.pc = target as usize;
                    continue;
                }
                Op::Return => break,
                Op::Collective(_) => {
                    self.state = State::Gathering;
                    return Ok(());
                }
                ref op => self.execute(op, context)?,
            }
            self.pc += 1;
        }
        self.state = State::Done;
        Ok(())
    }

    fn execute(&mut self, op: &Op, context: &mut Context) -> Result<(), Trap> {
        match *op {
            Op::Unpack {
                to: [low, high],
                from,
            } => {
                let value = self.get(from)?;
                self.set(low, Type::U32.truncate(value));
                self.set(high, value >> 32);
            }
            Op::Load {
                space,
                ty,
                ref to,
                at,
            } => {
                let data = self.load(context, space, at, ty.bytes() * to.len())?;
                for (lane, &register) in (0..).zip(to) {
                    self.set(
                        register,
                        ty.integer((data >> (lane * ty.bits())) as u64) as u64,
                    );
                }
            }
            Op::Store {
                space,
                ty,
                at,
                ref from,
            } => {
                let mut data = 0;
                for (lane, &operand) in (0..).zip(from) {
                    data |= u128::from(ty.truncate(self.get(operand)?)) << (lane * ty.bits());
                }
                put(
                    self.access(context, Kind::Write, space, at, ty.bytes() * from.len())?,
                    data,
                );
            }
            Op::Atomic {
                space,
                function,
                ty,
                to,
                at,
                from,
            } => {
                let operand = self.get(from)?;
                let bytes = self.access(context, Kind::Atomic, space, at, ty.bytes())?;
                let old = take(bytes) as u64;
                put(bytes, evaluate(function, ty, [old, operand, 0]).into());
                if let Some(register) = to {
                    self.set(register, old);
                }
            }
            Op::CopyAsync { to, from, bytes } => {
                let len = usize::from(bytes);
                let data = self.load(context, Space::Global, from, len)?;
                put(
                    self.access(context, Kind::InFlight, Space::Shared, to, len)?,
                    data,
                );
                let start = self.address(to, len)? as u32 as usize;
                self.copies
                    .push_back((self.committed_groups, start..start + len));
            }
            Op::CommitGroup => self.committed_groups += 1,
            Op::WaitGroup(spared) => {
                self.land_copies(context, self.committed_groups.saturating_sub(spared))
            }
            Op::WaitAll => {
                self.committed_groups += 1;
                self.land_copies(context, self.committed_groups);
            }
            Op::Trap => return Err(Trap::Requested),
            Op::Nothing => {}
            Op::Compute { .. } | Op::Branch(_) | Op::Return | Op::Collective(_) => {
                unreachable!("`run` handles {op:?}")
            }
        }
        Ok(())
    }

    fn land_copies(&mut self, context: &mut Context, before_group: u32) {
        let landed = self
            .copies
            .partition_point(|(group, _)| *group < before_group);
        for (_, bytes) in self.copies.drain(..landed) {
            context.shared.land(self.id, &bytes);
        }
    }

    fn address(&self, at: Address, bytes: usize) -> Result<u64, Trap> {
        let address = self.get(at.base)?.wrapping_add_signed(at.offset.into());
        if address.is_multiple_of(bytes as u64) {
            Ok(address)
        } else {
            Err(Trap::Misaligned { address, bytes })
        }
    }

    fn load(
        &mut self,
        context: &mut Context,
        space: Space,
        at: Address,
        len: usize,
    ) -> Result<u128, Trap> {
        self.access(context, Kind::Read, space, at, len)
            .map(|bytes| take(bytes))
    }

    fn access<'a>(
        &'a mut self,
        context: &'a mut Context,
        kind: Kind,
        space: Space,
        at: Address,
        len: usize,
    ) -> Result<&'a mut [u8], Trap> {
        let address = self.address(at, len)?;
        match (space, kind) {
            (Space::Global, Kind::Read) => context.counts.global_bytes_loaded += len as u64,
            (Space::Global, Kind::Write) => context.counts.global_bytes_stored += len as u64,
            (Space::Shared, Kind::Read) => context.counts.shared_bytes_loaded += len as u64,
            _ => {}
        }
        let (name, bytes) = match space {
            Space::Global => return context.global.bytes_mut(address, len),
            Space::Shared => return context.shared.access(kind, self.id, address, len),
            Space::Param => ("the parameters", &mut context.args),
            Space::Local => ("local memory", &mut self.local),
        };
        let range = range(name, address as i64, len, bytes.len())?;
        Ok(&mut bytes[range])
    }
}

fn take(bytes: &[u8]) -> u128 {
    let mut wide = [0; 16];
    wide[..bytes.len()].copy_from_slice(bytes);
    u128::from_le_bytes(wide)
}

fn put(bytes: &mut [u8], data: u128) {
    bytes.copy_from_slice(&data.to_le_bytes()[..bytes.len()]);
}
