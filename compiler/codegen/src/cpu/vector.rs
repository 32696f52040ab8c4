//! Code on whole registers, of which there are as many as it wants. It is the same for all processors.
//!
//! A vector holds as many vertices of a row as a register holds reals. In single precision a 64-bit
//! value therefore takes two registers. In double precision a 32-bit value uses the low half of one.
//! `F16`s lie side by side at the low end, as they do in memory.
//! A condition is a *mask*: integers with no bits or all bits. Lanes beyond the end of the row, and
//! unused halves, hold anything.

use super::prefetch;
use alfven_ir::{Compare, Type, Unary};
use rustc_hash::FxHashMap;

/// An instruction's position, and the register that it defines.
pub type Id = usize;

/// An operation on registers that nearly every processor does in an instruction or two.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum LaneOperation {
    Add,
    Sub,
    /// Not on `Long`.
    Mul,
    /// The product of the low halves of two `Long`s, without signs.
    MulHalves,
    /// On floats.
    Div,
    Sqrt,
    /// `Floor`, `Ceil`, `Trunc` or `Nearest`.
    Round(Unary),
    /// `±a * b ± c`. The flags say which of the two signs is a minus.
    Fma([bool; 2]),
    /// `a < b ? a : b`. Not on `Long`.
    Lesser,
    /// `a > b ? a : b`. Not on `Long`.
    Greater,
    And,
    /// `!a & b`.
    AndNot,
    Or,
    Xor,
    /// Each shift is by less than the width.
    Shl,
    /// On `Int`.
    Shr,
    ShrLogical,
    /// Gives a mask. Integers have only `Eq` and `Lt`.
    Compare(Compare),
    /// The second operand where the first, a mask, is set, and else the third.
    Select,
    /// `Int` to `F32`.
    ToFloat,
    /// `F32` to `Int`, toward zero. Below the range it gives the least, and above it anything.
    ToInt,
    /// The low half of a register of `Int` to `Long`, or of `F32` to `F64`.
    Widen,
    /// The low half of a register of `Int` to `F64`.
    ToDouble,
    /// The reverse of `Widen`.
    Narrow,
    /// `F16` to `F32`.
    FromHalves,
    /// `F32` to `F16`.
    ToHalves,
    /// Moves the high half to the low one.
    HighHalf,
    /// The low halves of two registers.
    Join,
    /// The first `Int` in all lanes.
    First,
}

/// A register's worth of memory. Offsets count bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VectorMemory {
    Frame(usize),
    /// Near the first lane's vertex, in the buffer whose origin is that word of the frame.
    Field {
        origin: usize,
        /// How often a real's width is halved to give that of its elements.
        halvings: u8,
        offset: i64,
    },
    /// Among the values that one pass holds for later ones, for this vector.
    Held(usize),
    /// At the address that the latest [`VectorOp::Point`] found.
    Pointed(usize),
}

/// What an instruction does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum VectorOp {
    /// Names memory that stays as it is while the value is in use. It is read when and as often as suits.
    Name(VectorMemory),
    /// Reads memory now.
    Load(VectorMemory),
    /// Reads one element into all lanes. A `Bool` is a byte.
    Splat(VectorMemory),
    /// How many vertices of the row are left, this vector's included, in all `Int` lanes.
    Remaining,
    Copy,
    Compute(LaneOperation),
    /// Stores a whole register.
    Store(VectorMemory),
    /// Stores the lanes that the second operand sets, or without one, those that lie in the row.
    StoreLanes(VectorMemory),
    /// The same for elements narrower than a real, which fill only a part of the register. The mask has the
    /// width of a real.
    StoreNarrow(VectorMemory),
    /// From the first lanes of an address, an index and a limit, finds `address + index * stride`.
    /// If the index is negative or not below the limit, it takes the address in the word `otherwise`.
    Point {
        stride: usize,
        otherwise: usize,
    },
    /// Takes the address in this word of the frame, in place of one that is found so.
    PointTo(usize),
    /// For each lane in the row, copies an element from the address in the first letter to the second
    /// letter, or the other way if it `stores`. In the letter a `Bool` is an `Int`.
    MoveLanes {
        stores: bool,
    },
    /// Calls the runtime with the number of a request.
    Request(usize),
    Prefetch(VectorMemory, prefetch::PrefetchKind),
    /// Opens a region. The operand of a `While` or an `If` is a mask.
    Open(usize),
    /// Closes a region.
    Close(usize),
    /// What a carried value is after its region.
    Outcome,
}

/// One instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct VectorInst {
    pub op: VectorOp,
    /// The type of the lanes that it reads.
    pub ty: Type,
    operands: [Id; 3],
    count: u8,
}

impl VectorInst {
    fn new(op: VectorOp, ty: Type, given: &[Id]) -> Self {
        let mut operands = [0; 3];
        operands[..given.len()].copy_from_slice(given);
        let count = given.len() as u8;
        VectorInst {
            op,
            ty,
            operands,
            count,
        }
    }

    pub fn operands(&self) -> &[Id] {
        &self.operands[..self.count.into()]
    }

    fn is_pure(&self) -> bool {
        use VectorOp::*;
        matches!(
            self.op,
            Name(_) | Load(_) | Splat(_) | Remaining | Copy | Compute(_)
        )
    }
}

/// How often a region runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RegionKind {
    /// For each row.
    Rows,
    /// For each vector of a row.
    Vectors,
    /// While a lane of its first carried value is set.
    While,
    /// Once, if a lane of its operand is set. It lies out of the way of the code around it.
    If,
}

/// A value that a region changes.
#[derive(Clone, Copy, Debug)]
pub struct CarriedValue {
    /// A `Copy` before the region, which nothing after the region uses.
    pub inside: Id,
    /// What it becomes at the close. This is never one of the region's own carried values.
    pub next: Id,
    /// An `Outcome` after the region.
    pub outcome: Id,
}

/// A loop or a branch. The values that it defines are invisible after it.
#[derive(Clone, Debug)]
pub struct ControlRegion {
    pub kind: RegionKind,
    pub carried: Vec<CarriedValue>,
}

/// The vector code of one pass.
pub struct VectorCode {
    pub insts: Vec<VectorInst>,
    pub regions: Vec<ControlRegion>,
}

/// How often an instruction must run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Frequency {
    Call,
    Row,
    Vector,
}

/// Builds code. It shares equal values, and moves each out of the loops that it does not depend on.
#[derive(Default)]
pub struct VectorBuilder {
    insts: Vec<(VectorInst, Frequency)>,
    regions: Vec<ControlRegion>,
    known: FxHashMap<VectorInst, Id>,
    /// The keys of `known` that the open regions have added, and where those of each region begin.
    scoped: Vec<VectorInst>,
    scopes: Vec<usize>,
}

impl VectorBuilder {
    pub fn inst(&self, id: Id) -> &VectorInst {
        &self.insts[id].0
    }

    /// The level of a value that follows from these.
    pub fn level(&self, operands: &[Id]) -> Frequency {
        let levels = operands.iter().map(|&id| self.insts[id].1);
        levels.fold(Frequency::Call, Frequency::max)
    }

    /// Appends an instruction whose place matters.
    pub fn append(&mut self, level: Frequency, op: VectorOp, ty: Type, operands: &[Id]) -> Id {
        self.insts.push((VectorInst::new(op, ty, operands), level));
        self.insts.len() - 1
    }

    /// Appends an instruction, or finds an equal one.
    pub fn share(&mut self, level: Frequency, op: VectorOp, ty: Type, operands: &[Id]) -> Id {
        let (inst, new) = (VectorInst::new(op, ty, operands), self.insts.len());
        let id = *self.known.entry(inst).or_insert(new);
        if id == new {
            self.insts.push((inst, level));
            if level == Frequency::Vector && !self.scopes.is_empty() {
                self.scoped.push(inst);
            }
        }
        id
    }

    /// Opens a region with these carried values, and returns its number and their names inside it.
    /// The test of a `While` is its first carried value, so `test` gives only its type.
    pub fn open(&mut self, kind: RegionKind, test: (Type, Id), initial: &[Id]) -> (usize, Vec<Id>) {
        let copy = |&id: &Id| self.append(Frequency::Vector, VectorOp::Copy, Type::Long, &[id]);
        let inside: Vec<Id> = initial.iter().map(copy).collect();
        let (region, carried) = (self.regions.len(), Vec::new());
        self.regions.push(ControlRegion { kind, carried });
        let mask = if kind == RegionKind::If {
            test.1
        } else {
            inside[0]
        };
        self.append(Frequency::Vector, VectorOp::Open(region), test.0, &[mask]);
        self.scopes.push(self.scoped.len());
        (region, inside)
    }

    /// Closes the innermost region, and returns the outcomes of its carried values.
    pub fn close(&mut self, region: usize, inside: &[Id], next: &[Id]) -> Vec<Id> {
        let apart = |&id: &Id| match inside.binary_search(&id) {
            Ok(_) => self.append(Frequency::Vector, VectorOp::Copy, Type::Long, &[id]),
            Err(_) => id,
        };
        let next: Vec<Id> = next.iter().map(apart).collect();
        self.append(Frequency::Vector, VectorOp::Close(region), Type::Long, &[]);
        let first = self.scopes.pop().expect("a region is open");
        for inst in self.scoped.drain(first..) {
            self.known.remove(&inst);
        }
        let mut outcomes = Vec::new();
        for (&inside, next) in inside.iter().zip(next) {
            let outcome = self.append(Frequency::Vector, VectorOp::Outcome, Type::Long, &[]);
            outcomes.push(outcome);
            self.regions[region].carried.push(CarriedValue {
                inside,
                next,
                outcome,
            });
        }
        outcomes
    }

    /// Puts the levels into their loops, and leaves out the values that nothing uses.
    pub fn finish(self) -> VectorCode {
        let (used, mut regions) = (self.used(), self.regions);
        let (mut insts, mut renamed) = (Vec::new(), vec![0; used.len()]);
        let outermost = regions.len();
        for (level, kind) in [
            (Frequency::Call, None),
            (Frequency::Row, Some(RegionKind::Rows)),
            (Frequency::Vector, Some(RegionKind::Vectors)),
        ] {
            if let Some(kind) = kind {
                insts.push(VectorInst::new(
                    VectorOp::Open(regions.len()),
                    Type::Long,
                    &[],
                ));
                let carried = Vec::new();
                regions.push(ControlRegion { kind, carried });
            }
            for (id, &(mut inst, its_level)) in self.insts.iter().enumerate() {
                if its_level == level && used[id] {
                    inst.operands = inst.operands.map(|operand| renamed[operand]);
                    renamed[id] = insts.len();
                    insts.push(inst);
                }
            }
        }
        for region in [outermost + 1, outermost] {
            insts.push(VectorInst::new(VectorOp::Close(region), Type::Long, &[]));
        }
        for carried in regions.iter_mut().flat_map(|region| &mut region.carried) {
            for id in [&mut carried.inside, &mut carried.next, &mut carried.outcome] {
                *id = renamed[*id];
            }
        }
        VectorCode { insts, regions }
    }

    fn used(&self) -> Vec<bool> {
        let mut used: Vec<bool> = self.insts.iter().map(|(inst, _)| !inst.is_pure()).collect();
        for carried in self.regions.iter().flat_map(|region| &region.carried) {
            (used[carried.inside], used[carried.next]) = (true, true);
        }
        for (id, (inst, _)) in self.insts.iter().enumerate().rev() {
            if used[id] {
                inst.operands().iter().for_each(|&a| used[a] = true);
            }
        }
        used
    }
}
