//! Taps, and accesses by index. Out of range, a load gives 0 and a store does nothing.
//!
//! If the index is the same in all lanes or rises by one, an access is one instruction. Otherwise,
//! and at the ends of a row or an array, it goes lane by lane.

use super::PassLowering;
use super::lanes::Lanes;
use crate::cpu::frame::{SINK_ADDRESS, ZEROS_ADDRESS};
use crate::cpu::passes::is_read_only;
use crate::cpu::spread::Spread;
use crate::cpu::vector::{Frequency, Id, LaneOperation::*, VectorMemory, VectorOp};
use alfven_ir::{Binary, Compare, FieldId, Offset, Place, Side, Type, Value};

/// An index into a list of elements, such as an array or a row of a field.
#[derive(Clone, Copy)]
pub struct ListElement {
    pub ty: Type,
    /// The address of the list, and its length.
    pub start: Lanes,
    pub length: Lanes,
    pub index: Lanes,
    /// That of the index, if all lanes have the same list.
    pub spread: Option<Spread>,
}

impl PassLowering<'_> {
    /// A field's buffer near the vertex.
    pub(super) fn near(&self, field: FieldId, side: Side, offset: Offset) -> VectorMemory {
        let active = (0..3).filter(|&axis| self.layout.ghosts[axis] > 0);
        let footprint = &self.routine.footprint;
        let element = footprint.fields[footprint.field_position(field)].element;
        let along = |axis: usize| i64::from(offset[axis]) * self.pitch_bytes(axis, element);
        VectorMemory::Field {
            origin: self.origin(field, side),
            halvings: (self.routine.precision.bytes() / element.bytes()).ilog2() as u8,
            offset: active.map(along).sum(),
        }
    }

    /// A tap or `previous`. Unless the routine changes its memory, that can be read again at will.
    pub(super) fn read(&mut self, field: FieldId, side: Side, offset: Offset) -> Id {
        let (footprint, memory) = (&self.routine.footprint, self.near(field, side, offset));
        let used = &footprint.fields[footprint.field_position(field)];
        let is_stored = used.indexed.iter().any(|side| !side.stores.is_empty());
        if is_stored || (used.write.is_some() && offset == [0; 3]) {
            (self.code).share(Frequency::Vector, VectorOp::Load(memory), Type::Long, &[])
        } else {
            self.name(memory)
        }
    }

    fn origin(&self, field: FieldId, side: Side) -> usize {
        let position = self.routine.footprint.field_position(field);
        self.frame.origin(position, side)
    }

    fn pitch_bytes(&self, axis: usize, element: Type) -> i64 {
        (self.layout.pitch[axis] * element.bytes()) as i64
    }

    fn locate(&mut self, place: Place, ty: Type) -> ListElement {
        let (start, length, index, is_one_list) = match place {
            Place::Array(array, side, index) => {
                let words = (self.frame).array(self.routine.footprint.array_position(array));
                let start = self.word(Type::Long, words[side as usize]);
                (start, self.word(Type::Int, words[2]), index, true)
            }
            Place::Local(array, index) => return self.local_element(array, index),
            Place::Field(field, side, [x, y, z]) => {
                let (start, length) = self.row(self.origin(field, side), ty, y, z);
                let is_one_row = [y, z].map(|index| self.spread(index)) == [Spread::Same; 2];
                (start, length, x, is_one_row)
            }
        };
        ListElement {
            ty,
            start,
            length,
            index: self.value(index),
            spread: is_one_list.then_some(self.spread(index)),
        }
    }

    /// The address and the length of a row, which is empty if the grid has no such row.
    fn row(&mut self, origin: usize, element: Type, y: Value, z: Value) -> (Lanes, Lanes) {
        let padded = self.layout.padded();
        let (mut length, mut offsets) = (self.number(Type::Int, padded[0]), Vec::new());
        for (axis, index) in [(2, z), (1, y)] {
            let (index, size) = (self.value(index), self.number(Type::Int, padded[axis]));
            let is_inside = self.is_below(index, size);
            length = self.apply(And, &[is_inside, length]);
            // A negative index has no row, and without its sign the product is one instruction.
            let index = self.convert(index, Type::Long);
            let index = self.with(And, index, i64::from(u32::MAX));
            let pitch = self.number(Type::Long, self.pitch_bytes(axis, element));
            offsets.push(self.binary(Binary::Mul, index, pitch));
        }
        let operands = [self.apply(Add, &offsets), self.word(Type::Long, origin)];
        (self.apply(Add, &operands), length)
    }

    /// Whether an index is at least 0 and below a limit.
    fn is_below(&mut self, index: Lanes, limit: Lanes) -> Lanes {
        let operands = [
            self.is_negative(index),
            self.compare(Compare::Lt, index, limit),
        ];
        self.apply(AndNot, &operands)
    }

    /// The address of each lane's element if it is in range and chosen, and else that in a word of the frame.
    fn addresses(
        &mut self,
        element: ListElement,
        chosen: Option<Lanes>,
        otherwise: usize,
    ) -> Lanes {
        let is_inside = self.is_below(element.index, element.length);
        let mut is_used = self.resized(is_inside, Type::Long);
        if let Some(chosen) = chosen {
            let chosen = self.resized(chosen, Type::Long);
            is_used = self.apply(And, &[chosen, is_used]);
        }
        let index = self.convert(element.index, Type::Long);
        let offset = self.with(Shl, index, element.ty.bytes().ilog2() as i32);
        let address = self.apply(Add, &[element.start, offset]);
        let otherwise = self.word(Type::Long, otherwise);
        self.select(is_used, address, otherwise)
    }

    /// Makes [`VectorMemory::Pointed`] the first lane's element, if that is below the limit.
    fn point(&mut self, level: Frequency, element: ListElement, limit: Lanes, otherwise: usize) {
        let stride = element.ty.bytes();
        let operands = [element.start, element.index, limit].map(Lanes::low);
        (self.code).append(
            level,
            VectorOp::Point { stride, otherwise },
            Type::Int,
            &operands,
        );
    }

    /// Points to the run of elements that fills a value's registers from the first lane's on. Returns a
    /// mask that is set if the run is not all in range, or if the lanes want other elements.
    fn point_to_run(&mut self, element: ListElement, otherwise: usize) -> Lanes {
        let run = self.parts(element.ty) * self.frame.register_bytes() / element.ty.bytes();
        let limit = self.with(Sub, element.length, run as i32 - 1);
        let limit = self.with(Greater, limit, 0);
        let lane = self.count_lanes(1);
        // With their signs flipped, integers compare as if they had none.
        let [lane, bound] = [lane, limit].map(|a| self.with(Xor, a, i32::MIN));
        let first = self.apply(Sub, &[element.index, lane]);
        let mut fits = self.compare(Compare::Lt, first, bound);
        if element.spread != Some(Spread::Ramp) {
            let leader = self.apply(First, &[first]);
            let follows = self.compare(Compare::Eq, first, leader);
            fits = self.apply(And, &[fits, follows]);
        }
        let misfits = self.not(fits);
        self.point(Frequency::Vector, element, limit, otherwise);
        misfits
    }

    pub(super) fn load(&mut self, place: Place, ty: Type) -> Lanes {
        let element = self.locate(place, ty);
        let loaded = match element.spread {
            Some(Spread::Same) => self.load_one(element, is_read_only(self.routine, place)),
            Some(_) if ty != Type::Bool => {
                let misfits = self.point_to_run(element, ZEROS_ADDRESS);
                let run = self.each_part(ty, |this, offset| {
                    this.effect(VectorOp::Load(VectorMemory::Pointed(offset)), ty, &[])
                });
                self.if_any(misfits, &[run], |this| vec![this.gather(element)])[0]
            }
            _ => self.gather(element),
        };
        match ty {
            Type::Bool => self.is_not_zero(loaded),
            _ => loaded,
        }
    }

    fn load_one(&mut self, element: ListElement, is_read_only: bool) -> Lanes {
        let inputs = [element.start, element.length, element.index].map(Lanes::low);
        let level = if is_read_only {
            self.code.level(&inputs)
        } else {
            Frequency::Vector
        };
        self.point(level, element, element.length, ZEROS_ADDRESS);
        let splat = (self.code).append(
            level,
            VectorOp::Splat(VectorMemory::Pointed(0)),
            element.ty,
            &[],
        );
        Lanes::whole(in_lanes(element.ty), splat)
    }

    fn gather(&mut self, element: ListElement) -> Lanes {
        let addresses = self.addresses(element, None, ZEROS_ADDRESS);
        self.post(Frequency::Vector, 0, addresses);
        self.effect(VectorOp::MoveLanes { stores: false }, element.ty, &[]);
        self.collect(Frequency::Vector, 1, in_lanes(element.ty))
    }

    pub(super) fn store(&mut self, place: Place, value: Value, chosen: Lanes) {
        let ty = self.routine.body[value].ty;
        let element = self.locate(place, ty);
        if ty == Type::Bool {
            let mask = self.mask(value, Type::Int);
            let bits = self.with(And, mask, 1);
            return self.scatter(element, bits, chosen);
        }
        let value = self.value(value);
        // Few processors can store 16 bits under a mask.
        if element.spread != Some(Spread::Ramp) || ty == Type::F16 {
            return self.scatter(element, value, chosen);
        }
        let mask = self.resized(chosen, ty);
        let mask = self.without_unused_half(mask);
        let misfits = self.point_to_run(element, SINK_ADDRESS);
        for part in 0..self.parts(ty) {
            let run = VectorMemory::Pointed(part * self.frame.register_bytes());
            self.effect(
                VectorOp::StoreLanes(run),
                ty,
                &[value.parts[part], mask.parts[part]],
            );
        }
        self.if_any(misfits, &[], |this| {
            this.scatter(element, value, chosen);
            Vec::new()
        });
    }

    fn scatter(&mut self, element: ListElement, value: Lanes, chosen: Lanes) {
        let addresses = self.addresses(element, Some(chosen), SINK_ADDRESS);
        self.post(Frequency::Vector, 0, addresses);
        self.post(Frequency::Vector, 1, value);
        self.effect(VectorOp::MoveLanes { stores: true }, element.ty, &[]);
    }
}

/// The type of the lanes that elements are loaded into.
fn in_lanes(ty: Type) -> Type {
    if ty == Type::Bool { Type::Int } else { ty }
}
