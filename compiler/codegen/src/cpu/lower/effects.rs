//! Writes, stores, reductions and prints.

use super::PassLowering;
use super::lanes::Lanes;
use crate::cpu::frame::{RuntimeRequest, SINK_ADDRESS, TALLY_MARGIN, TALLY_WIDTH};
use crate::cpu::spread::Spread;
use crate::cpu::vector::{self, Frequency, LaneOperation::*, VectorMemory};
use alfven_ir::{Binary, Compare, Op, Reduction, Side, Type, Value};

/// The words of a tally that a vector adds to.
#[derive(Clone, Copy)]
struct Tally {
    reduction: usize,
    entry: Lanes,
    is_ramp: bool,
}

impl PassLowering<'_> {
    pub(super) fn lower_effect(&mut self, effect: Value) {
        let body = &self.routine.body;
        let guard = body[effect].op.guard().expect("an effect has a guard");
        let is_guarded = body.constant(guard) != Some(true.into());
        let mut chosen = self.active();
        if is_guarded {
            let guard = self.stored_form(guard);
            chosen = self.apply(And, &[chosen, guard]);
        }
        match body[effect].op {
            Op::Write { field, value, .. } => {
                let (value, here) = (self.value(value), self.near(field, Side::Out, [0; 3]));
                let operands = &[value.low(), chosen.low()][..1 + usize::from(is_guarded)];
                let store = match self.routine.is_narrow(value.ty) {
                    true => vector::VectorOp::StoreNarrow(here),
                    false => vector::VectorOp::StoreLanes(here),
                };
                self.effect(store, value.ty, operands);
            }
            Op::Store { place, value, .. } if !is_guarded => self.store(place, value, chosen),
            Op::Store { place, value, .. } => {
                self.only_if(chosen, |this| this.store(place, value, chosen))
            }
            Op::Reduce {
                kind, index, value, ..
            } => self.reduce(effect, kind, index, value, chosen),
            Op::Print { ref arguments, .. } => self.only_if(chosen, |this| {
                let mut letters = vec![chosen, this.x()];
                letters.extend(arguments.iter().map(|&argument| this.value(argument)));
                this.send(RuntimeRequest::Print(effect), &letters);
            }),
            ref op => unreachable!("a routine's body has no {op:?}"),
        }
    }

    fn only_if(&mut self, mask: Lanes, effect: impl FnOnce(&mut Self)) {
        self.if_any(mask, &[], |this| {
            effect(this);
            Vec::new()
        });
    }

    fn widened(&mut self, a: Lanes) -> Lanes {
        let wide = [Type::Long, Type::F64][usize::from(a.ty.is_float())];
        self.convert(a, wide)
    }

    fn send(&mut self, request: RuntimeRequest, letters: &[Lanes]) {
        let letters = Vec::from_iter(letters.iter().map(|&letter| self.widened(letter)));
        self.request(Frequency::Vector, request, &letters);
    }

    /// Gives values that have no place in a tally to the runtime.
    fn hand_over(&mut self, tally: Tally, chosen: Lanes, values: &[Lanes]) {
        let request = RuntimeRequest::Reduce {
            reduction: tally.reduction,
            values: values.len(),
        };
        self.send(request, &[&[chosen, tally.entry], values].concat());
    }

    fn reduce(
        &mut self,
        effect: Value,
        kind: Reduction,
        index: Value,
        value: Value,
        chosen: Lanes,
    ) {
        let reduction = self.reductions.partition_point(|&other| other < effect);
        let tally = Tally {
            reduction,
            entry: match self.routine.footprint.reductions[reduction].element {
                Some(_) => self.number(Type::Int, 0),
                None => self.value(index),
            },
            is_ramp: self.spread(index) == Spread::Ramp,
        };
        let value = self.value(value);
        if self.spread(index) == Spread::Any {
            return self.only_if(chosen, |this| this.hand_over(tally, chosen, &[value]));
        }
        let chosen = self.resized(chosen, Type::Long);
        let (mut value, mut nothing) = (self.widened(value), 0);
        if kind != Reduction::Sum {
            (value, nothing) = (self.key(kind, value), i64::MIN);
        }
        let nothing = self.number(value.ty, nothing);
        let value = self.select(chosen, value, nothing);
        // The two registers of a value may share their words, so each is done before the next begins.
        for part in 0..self.parts(value.ty) {
            let own = Lanes::whole(value.ty, value.parts[part]);
            if value.ty.is_float() {
                self.add_float(tally, part, own);
            } else {
                let op = [Binary::Max, Binary::Add][usize::from(kind == Reduction::Sum)];
                let (memory, old) = self.read_tally(tally, 0, part, Type::Long);
                let new = self.binary(op, old, own);
                self.effect(vector::VectorOp::Store(memory), new.ty, &[new.low()]);
            }
        }
    }

    /// As [`alfven_ir::accumulator::key`], with the sign bit flipped.
    fn key(&mut self, kind: Reduction, value: Lanes) -> Lanes {
        let mut key = value.cast(Type::Long);
        if value.ty.is_float() {
            let is_negative = self.is_negative(key);
            let flips = self.with(And, is_negative, i64::MAX);
            key = self.apply(Xor, &[key, flips]);
        }
        if kind == Reduction::Min {
            key = self.not(key);
        }
        if value.ty.is_float() {
            let is_nan = self.compare(Compare::Ne, value, value);
            let greatest = self.number(Type::Long, i64::MAX);
            key = self.select(is_nan, greatest, key);
        }
        key
    }

    /// Points to the high (0) or low (1) words for one register of a vector, and reads them.
    fn read_tally(
        &mut self,
        tally: Tally,
        half: usize,
        part: usize,
        ty: Type,
    ) -> (VectorMemory, Lanes) {
        let words = self.frame.tally(tally.reduction);
        if self.routine.footprint.reductions[tally.reduction]
            .element
            .is_some()
        {
            self.effect(vector::VectorOp::PointTo(words[half]), ty, &[]);
            return self.read_pointed(0, ty);
        }
        let start = self.word(Type::Long, words[half]);
        let mut bounds = [tally.entry, self.word(Type::Int, words[2])];
        let (mut stride, mut offset) = (8 * TALLY_WIDTH, 0);
        if tally.is_ramp {
            bounds = bounds.map(|bound| self.with(Add, bound, TALLY_MARGIN as i32));
            (stride, offset) = (8, part * self.frame.register_bytes());
        }
        let point = vector::VectorOp::Point {
            stride,
            otherwise: SINK_ADDRESS,
        };
        self.effect(point, ty, &[start, bounds[0], bounds[1]].map(Lanes::low));
        self.read_pointed(offset, ty)
    }

    fn read_pointed(&mut self, offset: usize, ty: Type) -> (VectorMemory, Lanes) {
        let memory = VectorMemory::Pointed(offset);
        let old = self.effect(vector::VectorOp::Load(memory), ty, &[]);
        (memory, Lanes::whole(ty, old))
    }

    /// Each lane holds a pair of floats, which loses nothing. One that can hold no more goes to the runtime.
    fn add_float(&mut self, tally: Tally, part: usize, value: Lanes) {
        let (mut rest, mut old, mut new) = (value, Vec::new(), Vec::new());
        for half in 0..2 {
            let (memory, word) = self.read_tally(tally, half, part, Type::F64);
            let sum;
            (sum, rest) = self.two_sum(word, rest);
            self.effect(vector::VectorOp::Store(memory), sum.ty, &[sum.low()]);
            old.push(word);
            new.push(sum);
        }
        let is_full = self.is_not_zero(rest);
        self.only_if(is_full, |this| {
            let mut own = this.number(Type::Long, 0);
            own.parts[part] = is_full.low();
            this.hand_over(tally, own, &[old[0], old[1], value]);
            for (half, &sum) in new.iter().enumerate() {
                let (memory, _) = this.read_tally(tally, half, part, Type::F64);
                let emptied = this.apply(AndNot, &[is_full, sum]);
                this.effect(vector::VectorOp::Store(memory), sum.ty, &[emptied.low()]);
            }
        });
    }

    /// The rounded sum, and what it lacks. The latter is NaN if the sum is not finite.
    fn two_sum(&mut self, a: Lanes, b: Lanes) -> (Lanes, Lanes) {
        let sum = self.apply(Add, &[a, b]);
        let from_b = self.apply(Sub, &[sum, a]);
        let from_a = self.apply(Sub, &[sum, from_b]);
        let lost = [self.apply(Sub, &[a, from_a]), self.apply(Sub, &[b, from_b])];
        (sum, self.apply(Add, &lost))
    }
}
