//! Local arrays. The arrays of a vector's lanes are one list, with their elements side by side, so an
//! index that is the same in all lanes is one that rises by one in that list.

use super::PassLowering;
use super::lanes::Lanes;
use super::memory::ListElement;
use crate::cpu::frame::{LOCALS_ADDRESS, SINK_ADDRESS};
use crate::cpu::spread::Spread;
use crate::cpu::vector::{self, LaneOperation::*, RegionKind, VectorMemory};
use alfven_ir::{Compare, Op, Type, Value};

impl PassLowering<'_> {
    fn lanes(&self) -> i32 {
        (self.frame.register_bytes() / self.routine.precision.bytes()) as i32
    }

    /// Fills a local array with zeros, and gives its address.
    pub(super) fn clear_local(&mut self, array: Value, length: u32) -> Lanes {
        let (lanes, all) = (self.lanes(), self.word(Type::Long, LOCALS_ADDRESS));
        let start = self.with(
            Add,
            all,
            self.locals.offset(array) as i64 * i64::from(lanes),
        );
        let words = (length as usize * self.routine.body[array].ty.bytes()).div_ceil(8);
        let end = self.number(Type::Int, words as i32 * lanes);
        let initial = [-1, 0].map(|number| self.number(Type::Int, number));
        self.region(RegionKind::While, initial[0], &initial, |this, inside| {
            let point = vector::VectorOp::Point {
                stride: 8,
                otherwise: SINK_ADDRESS,
            };
            this.effect(point, Type::Int, &[start, inside[1], end].map(Lanes::low));
            let zeros = this.number(Type::Long, 0);
            this.store_whole(zeros, VectorMemory::Pointed);
            let next = this.with(Add, inside[1], lanes);
            vec![this.compare(Compare::Lt, next, end), next]
        });
        start
    }

    pub(super) fn local_element(&mut self, array: Value, index: Value) -> ListElement {
        let (Op::Local { length }, ty) =
            (&self.routine.body[array].op, self.routine.body[array].ty)
        else {
            unreachable!("a local place names a local array")
        };
        let (length, lanes, wanted) = (*length as i32, self.lanes(), self.value(index));
        // An index far out of range must not wrap into it.
        let bounded = self.with(Lesser, wanted, length);
        let bounded = self.with(Greater, bounded, -1);
        let operands = [
            self.with(Shl, bounded, lanes.ilog2() as i32),
            self.count_lanes(1),
        ];
        ListElement {
            ty,
            start: self.value(array),
            length: self.number(Type::Int, length * lanes),
            index: self.apply(Add, &operands),
            spread: (self.spread(index) == Spread::Same).then_some(Spread::Ramp),
        }
    }
}
