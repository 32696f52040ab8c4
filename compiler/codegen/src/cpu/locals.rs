//! Local arrays. Each register of a value has one, in which an element is a whole register.

use super::memory::first_of;
use super::{Spread, Writer, lane};
use alfven_ir::{Type, Value};

impl Writer<'_> {
    pub(super) fn local(&mut self, array: Value, length: u32) -> Vec<String> {
        let (ty, offset) = (self.ty(array), self.locals.offset(array));
        let (lane, module) = (lane(ty), self.module(ty));
        let part = |part| {
            format!("task.local::<{lane}, {{ {module}::LANES }}>({offset}, {length}, {part})")
        };
        (0..self.parts(ty)).map(part).collect()
    }

    pub(super) fn load_local(&mut self, array: Value, index: Value) -> Vec<String> {
        let (module, indices) = (self.module(self.ty(array)), self.register(index));
        let is_shared = self.spread(index) == Spread::Same;
        let load = |(part, array): (usize, String)| match is_shared {
            true => format!("{module}::from_lanes({array}.get(i32x::lanes({indices})[0]))"),
            false => format!(
                "{module}::from_lanes({array}.gather(&i32x::lanes({indices})[{}..]))",
                first_of(part)
            ),
        };
        self.name(array).into_iter().enumerate().map(load).collect()
    }

    pub(super) fn store_local(&mut self, array: Value, index: Value, value: Value, chosen: &str) {
        let (module, masks) = (self.module(self.ty(array)), self.module(Type::Bool));
        let (indices, registers) = (self.register(index), self.registers(value));
        for (part, (array, register)) in self.name(array).iter().zip(registers).enumerate() {
            let first = first_of(part);
            let call = match self.spread(index) {
                Spread::Same => format!("set(i32x::lanes({indices})[0]"),
                _ => format!("scatter(&i32x::lanes({indices})[{first}..]"),
            };
            self.line(format!(
                "{array}.{call}, {module}::lanes({register}), {masks}::to_bits({chosen}) >> {first});"
            ));
        }
    }
}
