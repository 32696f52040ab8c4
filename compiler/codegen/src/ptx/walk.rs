//! Emits a body for one thread. The schedule says where taps come from and where writes go.

use super::arguments::ArgumentLayout;
use super::asm::{Asm, At, Reg, bits, def, put};
use super::print::Printer;
use super::reduce::Reductions;
use super::{arithmetic, division};
use alfven_ir::{
    Body, FieldId, LocalMemory, LoopShape, Op, Place, Routine, Scalar, Side, Type, Value,
};
use std::ops::Range;

/// The part of a body's meaning that depends on the schedule.
pub trait Vertices {
    /// Emits a `Tap`, `Previous` or `Vertex`.
    fn read(&mut self, asm: &mut Asm, op: &Op) -> Reg;

    /// Emits a `Write`. A guard that is always true is left out.
    fn write(&mut self, asm: &mut Asm, field: FieldId, value: Reg, guard: Option<Reg>);
}

/// What all schedules share within one entry.
pub struct EntryState<'a> {
    pub routine: &'a Routine,
    pub arguments: ArgumentLayout,
    pub reductions: Reductions,
    pub printer: Printer,
}

impl EntryState<'_> {
    /// Emits `body`, whose reductions have been through [`super::reduce::numbered`].
    pub fn walk(&mut self, asm: &mut Asm, body: &Body, vertices: &mut impl Vertices) {
        let body = &division::gathered(body);
        let locals = LocalMemory::of(body);
        if locals.bytes > 0 {
            asm.line(format_args!(
                ".local .align 8 .b8 locals[{}];",
                locals.bytes
            ));
        }
        Walk {
            entry: self,
            locals,
            body,
            vertices,
            registers: vec![None; body.insts.len()],
        }
        .range(asm, 0..body.insts.len());
    }
}

struct Walk<'a, 'r, V> {
    entry: &'a mut EntryState<'r>,
    body: &'a Body,
    locals: LocalMemory,
    vertices: &'a mut V,
    registers: Vec<Option<Reg>>,
}

impl<V: Vertices> Walk<'_, '_, V> {
    fn get(&self, value: Value) -> Reg {
        self.registers[value.index()].expect("a value is defined before its use")
    }

    fn range(&mut self, asm: &mut Asm, range: Range<usize>) {
        let mut position = range.start;
        while position < range.end {
            let inst = &self.body.insts[position];
            if inst.op == Op::Loop {
                let shape = self.body.loop_at(position);
                self.emit_loop(asm, &shape);
                position = shape.repeat;
            } else if let Op::Local { length } = inst.op {
                let offset = self.locals.offset(Value(position as u32));
                self.registers[position] =
                    Some(zeroed_local(asm, offset, length as usize * inst.ty.bytes()));
            } else if let count @ 2.. = division::group_at(self.body, position) {
                let group = Vec::from_iter(
                    self.body.insts[position..][..count]
                        .iter()
                        .map(|inst| inst.op.clone()),
                );
                let results = division::emit(asm, &group, |value| self.get(value));
                for (register, result) in self.registers[position..].iter_mut().zip(results) {
                    *register = Some(result);
                }
                position += count - 1;
            } else if let Some(guard) = inst.op.guard() {
                self.effect(asm, &inst.op, guard);
            } else {
                self.registers[position] = Some(self.value(asm, &inst.op, inst.ty));
            }
            position += 1;
        }
    }

    fn emit_loop(&mut self, asm: &mut Asm, shape: &LoopShape) {
        self.range(asm, shape.carried.clone());
        let carried: Vec<Reg> = self.registers[shape.carried.clone()]
            .iter()
            .flatten()
            .copied()
            .collect();
        asm.repeat_while(
            |_| carried[0],
            |asm| {
                self.range(asm, shape.carried.end..shape.repeat);
                let next: Vec<Reg> = self
                    .body
                    .next_values(shape)
                    .iter()
                    .map(|&next| asm.copy(self.get(next)))
                    .collect();
                carried
                    .iter()
                    .zip(next)
                    .for_each(|(&carried, next)| asm.assign(carried, next));
            },
        );
    }

    fn value(&mut self, asm: &mut Asm, op: &Op, ty: Type) -> Reg {
        match *op {
            Op::Slot(slot) => self.entry.arguments.slot(asm, slot, ty),
            Op::Carried(initial) => asm.copy(self.get(initial)),
            Op::Entry { array, index } => self.load(asm, Place::Array(array, Side::In, index), ty),
            Op::Load(place) => self.load(asm, place, ty),
            _ => arithmetic::emit(asm, op, ty, |value| self.get(value))
                .unwrap_or_else(|| self.vertices.read(asm, op)),
        }
    }

    fn effect(&mut self, asm: &mut Asm, op: &Op, guard: Value) {
        let (always, guard) = (
            self.body.constant(guard) == Some(true.into()),
            self.get(guard),
        );
        let needed_guard = (!always).then_some(guard);
        match *op {
            Op::Write { field, value, .. } => {
                self.vertices
                    .write(asm, field, self.get(value), needed_guard)
            }
            Op::Store { place, value, .. } => self.store(asm, place, self.get(value), guard),
            Op::Reduce {
                target,
                index,
                value,
                ..
            } => self.entry.reductions.add(
                asm,
                target.index(),
                self.get(index),
                self.get(value),
                needed_guard,
            ),
            Op::Print {
                ref format,
                ref arguments,
                ..
            } => {
                let arguments: Vec<Reg> = arguments
                    .iter()
                    .map(|&argument| self.get(argument))
                    .collect();
                asm.only_if(guard, |asm| {
                    self.entry.printer.print(asm, format, &arguments)
                });
            }
            _ => unreachable!("a routine has no {op:?}"),
        }
    }

    /// The address of a place, and whether it is in range.
    fn locate(&self, asm: &mut Asm, place: Place, ty: Type) -> (At, Reg) {
        let (arguments, footprint) = (&self.entry.arguments, &self.entry.routine.footprint);
        match place {
            Place::Field(field, side, index) => {
                let index = index.map(|index| self.get(index));
                let inside = asm.constant(true);
                for (axis, index) in index.into_iter().enumerate() {
                    let size = arguments.padded(asm, axis);
                    let within = def!(asm, Type::Bool, "setp.lt.u32", index, size);
                    put!(asm, "and.pred", inside, inside, within);
                }
                let bytes = arguments.displacement(asm, index);
                (
                    At(
                        arguments.field(asm, footprint.field_position(field), side, bytes),
                        0,
                    ),
                    inside,
                )
            }
            Place::Array(array, side, index) => {
                let [base, size] = arguments.array(asm, footprint.array_position(array), side);
                let bytes = def!(asm, Type::Long, "mul.wide.s32", self.get(index), ty.bytes());
                (
                    At(def!(asm, Type::Long, "add.s64", base, bytes), 0),
                    def!(asm, Type::Bool, "setp.lt.u64", bytes, size),
                )
            }
            Place::Local(array, index) => {
                let Op::Local { length } = self.body[array].op else {
                    unreachable!("a local place names a local array")
                };
                let (base, index) = (self.get(array), self.get(index));
                let bytes = def!(asm, Type::Long, "mul.wide.s32", index, ty.bytes());
                (
                    At(def!(asm, Type::Long, "add.s64", base, bytes), 0),
                    def!(asm, Type::Bool, "setp.lt.u32", index, length),
                )
            }
        }
    }

    fn load(&self, asm: &mut Asm, place: Place, ty: Type) -> Reg {
        let (address, inside) = self.locate(asm, place, ty);
        let (held_as, suffix) = in_memory(ty);
        let value = asm.constant(Scalar::zero(held_as));
        let space = space_of(place);
        put!(asm.when(inside), "ld.{space}.{suffix}", value, address);
        arithmetic::convert(asm, value, ty)
    }

    fn store(&self, asm: &mut Asm, place: Place, value: Reg, guard: Reg) {
        let (address, inside) = self.locate(asm, place, value.ty);
        let (held_as, suffix) = in_memory(value.ty);
        let value = arithmetic::convert(asm, value, held_as);
        let guard = def!(asm, Type::Bool, "and.pred", guard, inside);
        let space = space_of(place);
        put!(asm.when(guard), "st.{space}.{suffix}", address, value);
    }
}

fn space_of(place: Place) -> &'static str {
    match place {
        Place::Local(..) => "local",
        Place::Field(..) | Place::Array(..) => "global",
    }
}

/// Clears a part of the thread's local memory, in whole words, and returns its address.
fn zeroed_local(asm: &mut Asm, offset: usize, bytes: usize) -> Reg {
    let locals = def!(asm, Type::Long, "mov.u64", "locals");
    let start = def!(asm, Type::Long, "add.s64", locals, offset);
    let end = def!(asm, Type::Long, "add.s64", start, bytes);
    let (next, zero) = (asm.copy(start), asm.constant(0_i64));
    asm.repeat_while(
        |asm| def!(asm, Type::Bool, "setp.lt.u64", next, end),
        |asm| {
            asm.store("st.local", At(next, 0), &[zero]);
            put!(asm, "add.s64", next, next, 8);
        },
    );
    start
}

/// The type of the register that an element moves through, and the suffix of the move.
fn in_memory(ty: Type) -> (Type, &'static str) {
    if ty == Type::Bool {
        (Type::Int, "u8")
    } else {
        (ty, bits(ty))
    }
}
