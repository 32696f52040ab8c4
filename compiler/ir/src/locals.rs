//! Where a body's local arrays lie in the memory of one vertex.
//!
//! Arrays that are never needed at the same time share their place, so a function that declares one
//! costs the same however often it is called.

use crate::{Body, Op, Value};
use rustc_hash::FxHashMap;
use std::ops::Range;

/// Every array starts on a multiple of this many bytes.
const ALIGNMENT: usize = 8;

/// The places of the arrays of one body, in the order of instructions that it has.
#[derive(Clone, Debug, Default)]
pub struct LocalMemory {
    offsets: FxHashMap<Value, usize>,
    /// What one vertex needs for all of them.
    pub bytes: usize,
}

impl LocalMemory {
    /// Gives each array the first gap that is large enough.
    pub fn of(body: &Body) -> Self {
        let (mut memory, last_uses) = (LocalMemory::default(), last_uses(body));
        // The bytes of each array that will be used again, in rising order.
        let mut taken: Vec<(Value, Range<usize>)> = Vec::new();
        for (array, inst) in body.iter() {
            let Op::Local { length } = inst.op else {
                continue;
            };
            taken.retain(|(other, _)| last_uses[other] > array.index());
            let bytes = (length as usize * inst.ty.bytes()).next_multiple_of(ALIGNMENT);
            let (mut position, mut start) = (0, 0);
            while let Some((_, next)) = taken
                .get(position)
                .filter(|(_, next)| next.start < start + bytes)
            {
                (position, start) = (position + 1, next.end);
            }
            taken.insert(position, (array, start..start + bytes));
            memory.offsets.insert(array, start);
            memory.bytes = memory.bytes.max(start + bytes);
        }
        memory
    }

    /// The bytes before an array.
    pub fn offset(&self, array: Value) -> usize {
        self.offsets[&array]
    }
}

/// A use in a loop that the array stands outside of lasts until that loop ends.
fn last_uses(body: &Body) -> FxHashMap<Value, usize> {
    let mut last_uses = FxHashMap::default();
    let mut open: Vec<Range<usize>> = Vec::new();
    for (value, inst) in body.iter() {
        match inst.op {
            Op::Loop => open.push(body.extent(value.index())),
            Op::Repeat(_) => _ = open.pop(),
            Op::Local { .. } => _ = last_uses.insert(value, value.index()),
            ref op => {
                if let Some(array) = op.local_array() {
                    let around = open.iter().find(|extent| extent.start > array.index());
                    last_uses.insert(array, around.map_or(value.index(), |extent| extent.end - 1));
                }
            }
        }
    }
    last_uses
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Builder, Place, Type};

    fn read(b: &mut Builder, array: Value) -> Value {
        let index = b.constant(0);
        b.load(Place::Local(array, index), b.ty(array))
    }

    #[test]
    fn arrays_share_a_place_unless_a_loop_comes_back_to_the_first() {
        let mut b = Builder::new();
        let first = b.local(10, Type::F64);
        read(&mut b, first);
        let second = b.local(3, Type::Int);
        let always = b.constant(true);
        b.begin_loop(&[always]);
        read(&mut b, second);
        let inner = b.local(1, Type::Bool);
        let again = read(&mut b, inner);
        b.end_loop(vec![again]);
        let memory = LocalMemory::of(&b.finish(Vec::new()));
        let offsets = [first, second, inner].map(|array| memory.offset(array));
        assert_eq!((offsets, memory.bytes), ([0, 0, 16], 80));
    }
}
