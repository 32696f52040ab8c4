//! Loops and branches. A loop runs until its last lane is done, and a lane that is done keeps its values.

use super::PassLowering;
use super::lanes::Lanes;
use crate::cpu::spread::Spread;
use crate::cpu::vector::{Id, LaneOperation, RegionKind};
use alfven_ir::Value;

impl PassLowering<'_> {
    pub(super) fn lower_loop(&mut self, opening: usize) {
        let body = &self.routine.body;
        let shape = body.loop_at(opening);
        let carried = Vec::from_iter(shape.carried.clone().map(|position| Value(position as u32)));
        let next_values = body.next_values(&shape);
        let (condition, outer) = (carried[0], self.running);
        let lanes_part_ways = self.spread(condition) != Spread::Same;
        let is_branch = body.constant(next_values[0]) == Some(false.into());

        let initial = |&value: &Value| self.stored_form(body[value].op.operands()[0]);
        let mut initial: Vec<Lanes> = carried.iter().map(initial).collect();
        if lanes_part_ways {
            let active = self.active();
            initial[0] = self.apply(LaneOperation::And, &[active, initial[0]]);
        }
        // A branch has no need to carry its condition.
        let (kind, first) = [(RegionKind::While, 0), (RegionKind::If, 1)][usize::from(is_branch)];
        let outcomes = self.region(kind, initial[0], &initial[first..], |this, inside| {
            let inside = [&initial[..first], inside].concat();
            if lanes_part_ways {
                this.running = Some(inside[0]);
            }
            this.values
                .extend(carried.iter().copied().zip(inside.clone()));
            let mut position = shape.carried.end;
            while position < shape.repeat {
                if !this.sequence.is_ambient[position] {
                    this.step(Value(position as u32));
                }
                position = body.extent(position).end;
            }
            let next = |number: usize| {
                let next = this.stored_form(next_values[number]);
                match number {
                    _ if !lanes_part_ways => next,
                    0 => this.apply(LaneOperation::And, &[inside[0], next]),
                    _ => this.select(inside[0], next, inside[number]),
                }
            };
            (first..carried.len()).map(next).collect()
        });
        self.running = outer;
        let ended = self.number(initial[0].ty, 0);
        self.define(condition, ended);
        for (&value, &lanes) in carried[1..].iter().zip(&outcomes[1 - first..]) {
            self.define(value, lanes);
        }
    }

    /// Code that runs only if a lane of a mask is set, and then gives other values than the `usual` ones.
    pub(super) fn if_any(
        &mut self,
        mask: Lanes,
        usual: &[Lanes],
        rare: impl FnOnce(&mut Self) -> Vec<Lanes>,
    ) -> Vec<Lanes> {
        self.region(RegionKind::If, mask, usual, |this, _| rare(this))
    }

    /// A region whose `body` gives the next of its carried values. Returns their outcomes.
    pub(super) fn region(
        &mut self,
        kind: RegionKind,
        mask: Lanes,
        initial: &[Lanes],
        body: impl FnOnce(&mut Self, &[Lanes]) -> Vec<Lanes>,
    ) -> Vec<Lanes> {
        let test = match self.parts(mask.ty) {
            1 => mask.low(),
            _ => self.on_registers(LaneOperation::Or, mask.ty, &mask.parts),
        };
        let registers = self.registers_of(initial);
        let (region, inside) = self.code.open(kind, (mask.ty, test), &registers);
        let next = body(self, &self.regrouped(initial, &inside));
        let outcomes = self.code.close(region, &inside, &self.registers_of(&next));
        self.regrouped(initial, &outcomes)
    }

    fn registers_of(&self, values: &[Lanes]) -> Vec<Id> {
        let parts = |value: &Lanes| value.parts.into_iter().take(self.parts(value.ty));
        values.iter().flat_map(parts).collect()
    }

    /// The reverse of [`PassLowering::registers_of`], for values of the same types as `like`.
    fn regrouped(&self, like: &[Lanes], mut registers: &[Id]) -> Vec<Lanes> {
        let take = |&Lanes { ty, .. }: &Lanes| {
            let own;
            (own, registers) = registers.split_at(self.parts(ty));
            let parts = [own[0], own[own.len() - 1]];
            Lanes { ty, parts }
        };
        like.iter().map(take).collect()
    }
}
