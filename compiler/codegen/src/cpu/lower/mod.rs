//! From a routine's body to [vector code](super::vector). What a processor may lack, such as a
//! product of 64-bit integers, is built here from what all have.

mod arithmetic;
mod convert;
mod effects;
mod lanes;
mod locals;
mod loops;
mod memory;

use super::frame::{self, KernelFrame};
use super::passes::{PassSequence, PassStep, fixed_access};
use super::prefetch::{Prefetch, prefetches};
use super::spread::{Spread, spreads};
use super::vector::{self, Frequency, Id, LaneOperation, VectorBuilder, VectorCode, VectorMemory};
use alfven_ir::{Compare, Layout, LocalMemory, Op, Place, Routine, Side, Type, Value};
use lanes::Lanes;
use rustc_hash::{FxHashMap, FxHashSet};

/// The code of each pass. The frame gains the constants and the requests.
pub fn lower(
    routine: &Routine,
    layout: &Layout,
    sequence: &PassSequence,
    frame: &mut KernelFrame,
) -> Vec<VectorCode> {
    let spreads = spreads(&routine.body);
    let is_reduction = |(_, inst): &(Value, &alfven_ir::Inst)| matches!(inst.op, Op::Reduce { .. });
    let reductions = routine.body.iter().filter(is_reduction);
    let reductions: Vec<Value> = reductions.map(|(value, _)| value).collect();
    let locals = LocalMemory::of(&routine.body);
    let mut kept = FxHashSet::default();
    let passes = sequence.passes.iter().zip(prefetches(
        routine,
        &sequence.passes,
        frame.register_bytes(),
    ));
    let lower = |(steps, prefetches): (&Vec<PassStep>, Vec<Prefetch>)| {
        let lowering = PassLowering {
            routine,
            layout,
            sequence,
            spreads: &spreads,
            reductions: &reductions,
            locals: &locals,
            kept: &mut kept,
            frame,
            code: VectorBuilder::default(),
            values: FxHashMap::default(),
            constants: FxHashMap::default(),
            running: None,
        };
        lowering.pass(steps, &prefetches)
    };
    passes.map(lower).collect()
}

/// One pass on its way to vector code.
struct PassLowering<'a> {
    routine: &'a Routine,
    layout: &'a Layout,
    sequence: &'a PassSequence,
    spreads: &'a [Spread],
    /// In the order of the footprint.
    reductions: &'a [Value],
    locals: &'a LocalMemory,
    /// The reads that this pass or an earlier one has kept.
    kept: &'a mut FxHashSet<Value>,
    frame: &'a mut KernelFrame,
    code: VectorBuilder,
    /// What this pass has computed.
    values: FxHashMap<Value, Lanes>,
    /// The bits in each word of the registers that are constants.
    constants: FxHashMap<Id, u64>,
    /// The lanes that are running, inside a loop in which they part ways.
    running: Option<Lanes>,
}

impl PassLowering<'_> {
    fn pass(mut self, steps: &[PassStep], prefetches: &[Prefetch]) -> VectorCode {
        let mut issued = 0;
        for (number, &step) in steps.iter().enumerate() {
            // In a burst, prefetches would take all the buffers that loads need too.
            let due = ((number + 1) * prefetches.len()).div_ceil(steps.len());
            for prefetch in &prefetches[std::mem::replace(&mut issued, due)..due] {
                let row = self.near(prefetch.field, prefetch.side, prefetch.offset);
                self.effect(
                    vector::VectorOp::Prefetch(row, prefetch.kind),
                    Type::Long,
                    &[],
                );
            }
            match step {
                PassStep::Do(value) => self.step(value),
                PassStep::Keep(read) => {
                    let lanes = self.value(read);
                    self.kept.insert(read);
                    self.define(read, lanes);
                }
            }
        }
        self.code.finish()
    }

    /// Lowers an instruction, or a whole loop.
    fn step(&mut self, value: Value) {
        let op = &self.routine.body[value].op;
        if *op == Op::Loop {
            self.lower_loop(value.index());
        } else if op.guard().is_some() {
            self.lower_effect(value);
        } else {
            let lanes = self.compute(value);
            self.define(value, lanes);
        }
    }

    /// Notes a value, and hands it on if a later pass needs it.
    fn define(&mut self, value: Value, lanes: Lanes) {
        self.values.insert(value, lanes);
        if let Some(&place) = self.sequence.held.get(&value) {
            let lanes = self.stored_form(value);
            let bytes = self.frame.register_bytes();
            self.store_whole(lanes, |offset| VectorMemory::Held(place * bytes + offset));
        }
    }

    /// The type in which a value is held or carried. A mask then has the width of a real.
    fn stored_type(&self, value: Value) -> Type {
        match self.routine.body[value].ty {
            Type::Bool => lanes::integer_like(self.routine.precision.real()),
            ty => ty,
        }
    }

    fn stored_form(&mut self, value: Value) -> Lanes {
        match self.routine.body[value].ty {
            Type::Bool => self.mask(value, self.stored_type(value)),
            _ => self.value(value),
        }
    }

    fn spread(&self, value: Value) -> Spread {
        self.spreads[value.index()]
    }

    /// The registers of a value. Those of a `Bool` are a mask of either width.
    fn value(&mut self, value: Value) -> Lanes {
        if let Some(&lanes) = self.values.get(&value) {
            return lanes;
        }
        let (op, ty) = (&self.routine.body[value].op, self.stored_type(value));
        if !self.sequence.is_ambient[value.index()] || self.kept.contains(&value) {
            let first = self.sequence.held[&value] * self.frame.register_bytes();
            return self.each_part(ty, |this, offset| {
                this.name(VectorMemory::Held(first + offset))
            });
        }
        match fixed_access(op) {
            Some((field, side, offset)) => Lanes::whole(ty, self.read(field, side, offset)),
            None if *op == Op::Vertex(0) => self.x(),
            None => self.steady(value),
        }
    }

    /// Computes a value that is the same along a row, after all that it needs.
    fn steady(&mut self, goal: Value) -> Lanes {
        // Recursion could overflow the stack on a long chain.
        let mut pending = vec![goal];
        while let Some(&value) = pending.last() {
            let mut operands = self.routine.body[value].op.operands().into_iter();
            if let Some(missing) = operands.find(|operand| !self.values.contains_key(operand)) {
                pending.push(missing);
            } else {
                let lanes = self.compute(value);
                self.values.insert(value, lanes);
                pending.pop();
            }
        }
        self.values[&goal]
    }

    fn compute(&mut self, value: Value) -> Lanes {
        let ty = self.routine.body[value].ty;
        match self.routine.body[value].op {
            Op::Const(scalar) if ty == Type::Bool => {
                self.number(self.stored_type(value), -i32::from(scalar.as_bool()))
            }
            Op::Const(scalar) => self.number(ty, scalar),
            Op::Slot(slot) if ty == Type::Bool => {
                let bit = self.word(self.stored_type(value), self.frame.slot(slot as usize));
                self.is_not_zero(bit)
            }
            Op::Slot(slot) => self.word(ty, self.frame.slot(slot as usize)),
            Op::Vertex(1) => {
                let y = vector::VectorOp::Splat(VectorMemory::Frame(8 * frame::Y));
                Lanes::whole(ty, self.code.share(Frequency::Row, y, ty, &[]))
            }
            Op::Vertex(_) => self.word(ty, frame::Z),
            Op::Entry { array, index } => self.load(Place::Array(array, Side::In, index), ty),
            Op::Local { length } => self.clear_local(value, length),
            Op::Load(place) => self.load(place, ty),
            ref op => self.arithmetic(op, ty),
        }
    }

    fn remaining(&mut self) -> Lanes {
        let id = (self.code).share(
            Frequency::Vector,
            vector::VectorOp::Remaining,
            Type::Int,
            &[],
        );
        Lanes::whole(Type::Int, id)
    }

    /// The x of each lane.
    fn x(&mut self) -> Lanes {
        let (end, lane) = (self.word(Type::Int, frame::X_END), self.count_lanes(1));
        let (ends, remaining) = (
            self.apply(LaneOperation::Add, &[end, lane]),
            self.remaining(),
        );
        self.apply(LaneOperation::Sub, &[ends, remaining])
    }

    /// The lanes whose effects count, as a mask of the width of a real.
    fn active(&mut self) -> Lanes {
        self.running.unwrap_or_else(|| {
            let real = self.routine.precision.real();
            let operands = [self.count_lanes(real.bytes() / 4), self.remaining()];
            let in_row = self.apply(LaneOperation::Compare(Compare::Lt), &operands);
            in_row.cast(lanes::integer_like(real))
        })
    }
}
