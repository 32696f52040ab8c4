//! Writes, stores, reductions and prints.

use super::memory::first_of;
use super::{Spread, Writer};
use alfven_ir::{Op, Place, Reduction, Routine, Type, Value};

/// How the entry of each of a routine's reductions changes along x.
pub fn entry_spreads(routine: &Routine, spreads: &[Spread]) -> Vec<Spread> {
    let spread = |inst: &alfven_ir::Inst| match inst.op {
        Op::Reduce { index, .. } => Some(spreads[index.index()]),
        _ => None,
    };
    routine.body.insts.iter().filter_map(spread).collect()
}

impl Writer<'_> {
    pub(super) fn effect(&mut self, effect: Value) {
        let op = &self.routine.body[effect].op;
        let guard = op.guard().expect("an effect has a guard");
        let masks = self.module(Type::Bool);
        // A guard that is false throughout must not touch memory, which may then be a stand-in.
        let is_guarded = self.routine.body.constant(guard) != Some(true.into());
        let mut chosen = self.active.clone();
        if is_guarded {
            let guard = self.register(guard);
            self.line(format!("let chosen = {masks}::and({chosen}, {guard});"));
            self.line(format!("if {masks}::any(chosen) {{"));
            chosen = "chosen".to_owned();
            self.depth += 1;
        }
        match *op {
            Op::Write { field, value, .. } => self.write(field, value, &chosen),
            Op::Store {
                place: Place::Local(array, index),
                value,
                ..
            } => self.store_local(array, index, value, &chosen),
            Op::Store { place, value, .. } => self.store(place, value, &chosen),
            Op::Reduce {
                kind, index, value, ..
            } => self.reduce(self.ordinal(effect), kind, index, value, &chosen),
            Op::Print { ref arguments, .. } => self.print(self.ordinal(effect), arguments, &chosen),
            _ => unreachable!("a routine's body has no {op:?}"),
        }
        if is_guarded {
            self.depth -= 1;
            self.line("}");
        }
    }

    /// How many effects of the same kind come before one.
    fn ordinal(&self, effect: Value) -> usize {
        let kind = std::mem::discriminant(&self.routine.body[effect].op);
        let earlier = self.routine.body.insts[..effect.index()].iter();
        earlier
            .filter(|inst| std::mem::discriminant(&inst.op) == kind)
            .count()
    }

    /// A number widened to 64 bits, as registers of its bits.
    fn wide_bits(&mut self, value: Value) -> Vec<String> {
        if self.ty(value).is_float() {
            let wide = self.convert(value, Type::F64);
            self.call(Type::F64, "to_bits", &[wide])
        } else {
            self.convert(value, Type::Long)
        }
    }

    fn reduce(&mut self, which: usize, kind: Reduction, index: Value, value: Value, chosen: &str) {
        let masks = self.as_masks(Type::Long, chosen);
        if self.spread(index) == Spread::Any {
            let entries = self.register(index);
            for (part, (bits, mask)) in self.wide_bits(value).iter().zip(masks).enumerate() {
                let entries = format!("&i32x::lanes({entries})[{}..]", first_of(part));
                self.line(format!("task.reduce_lanes({which}, {entries}, &i64x::lanes({bits}), m64::to_bits({mask}));"));
            }
            return;
        }
        self.once
            .add(format!("let tally{which} = task.tally({which});"));
        let wide = if self.ty(value).is_float() {
            Type::F64
        } else {
            Type::Long
        };
        let function = match kind {
            Reduction::Sum => format!("sum_{}", self.module(wide)),
            _ => format!(
                "extreme_{}::<{}>",
                self.module(wide),
                kind == Reduction::Min
            ),
        };
        let step = i32::from(self.spread(index) == Spread::Ramp);
        for (part, (register, mask)) in self.convert(value, wide).iter().zip(masks).enumerate() {
            let entry = match self.routine.footprint.reductions[which].element {
                Some(_) => "0".to_owned(),
                None => format!("i32x::lanes({})[{}]", self.register(index), first_of(part)),
            };
            self.line(format!(
                "reduce::{function}(task, tally{which}, {entry}, {step}, {register}, {mask});"
            ));
        }
    }

    fn print(&mut self, which: usize, arguments: &[Value], chosen: &str) {
        let arguments: Vec<_> = arguments
            .iter()
            .map(|&argument| self.wide_bits(argument))
            .collect();
        for (part, mask) in self.as_masks(Type::Long, chosen).iter().enumerate() {
            let lanes: Vec<_> = arguments
                .iter()
                .map(|bits| format!("i64x::lanes({})", bits[part]))
                .collect();
            self.line(format!(
                "task.print_lanes::<{{ m64::LANES }}, {}>({which}, [x as i32 + {} as i32, y, z], [{}], m64::to_bits({mask}));",
                lanes.len(),
                first_of(part),
                lanes.join(", "),
            ));
        }
    }
}
