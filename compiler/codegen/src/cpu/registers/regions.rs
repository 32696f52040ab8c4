//! Loops and branches. A region does with the registers as it likes, and at its close puts them
//! back as it found them, with the next of its carried values in place of the old.

use super::Allocator;
use super::pointers::Pointers;
use crate::cpu::assembler::{CodeLabel, MachineAddress, MachineOperand, Register};
use crate::cpu::frame;
use crate::cpu::vector::{CarriedValue, Id, RegionKind, VectorInst};

/// The state in which a region began.
pub struct RegionEntry {
    /// The values in registers, and whether each was at home too.
    residents: Vec<(Register, Id, bool)>,
    pointers: Pointers,
    start: CodeLabel,
    end: CodeLabel,
}

impl Allocator<'_> {
    pub(super) fn open(&mut self, region: usize, inst: &VectorInst) {
        let (kind, carried) = (
            self.code.regions[region].kind,
            &self.code.regions[region].carried,
        );
        let mask = inst.operands().first().map(|&mask| self.fetch(mask, &[]));
        if kind != RegionKind::If {
            self.prepare_loop(region);
            self.pointers.forget();
        }
        // The outcome of a carried value will be where that is now.
        for &CarriedValue {
            inside, outcome, ..
        } in carried
        {
            let value = &mut self.values[inside];
            value.is_at_home = value.register.is_none();
            let mut later = *value;
            later.past_uses = 0;
            value.owns_home = false;
            self.values[outcome] = later;
        }
        let mut residents = Vec::new();
        for (register, &id) in (0..).zip(&self.registers) {
            residents.extend(id.map(|id| (register, id, self.values[id].is_at_home)));
        }
        let (start, end) = (self.assembler.text().label(), self.assembler.text().label());
        match (kind, mask) {
            (RegionKind::If, Some(mask)) => {
                self.assembler.jump_if_any(true, inst.ty, mask, start);
                self.assembler.text().go_aside(start);
            }
            (_, Some(mask)) => {
                self.assembler.text().bind(start);
                self.assembler.jump_if_any(false, inst.ty, mask, end);
            }
            (_, None) => {
                if kind == RegionKind::Vectors {
                    self.usage.steady_bytes = self.usage.spilled_bytes;
                    self.assembler.start_row();
                }
                self.assembler.text().bind(start);
            }
        }
        self.open.push(RegionEntry {
            residents,
            pointers: self.pointers.clone(),
            start,
            end,
        });
        for value in carried {
            self.release_if_done(value.inside);
        }
    }

    /// Leaves a loop the registers that it needs, and fills the others with what it uses most.
    fn prepare_loop(&mut self, region: usize) {
        let needs = self.lives.needs(self.code, region);
        let room = self.registers.len().saturating_sub(needs.pressure);
        let carried = self.code.regions[region].carried.iter();
        let mut wanted: Vec<Id> = carried.map(|value| value.inside).collect();
        let most = wanted.len() + room;
        wanted.extend(needs.inputs.iter().take(room));
        for register in 0..self.registers.len() {
            match self.registers[register] {
                Some(id) if wanted.contains(&id) => {}
                Some(id) if wanted.len() < most => wanted.push(id),
                _ => self.vacate(register as Register),
            }
        }
        for id in wanted {
            if self.registers.contains(&None) {
                self.fetch(id, &[]);
            }
        }
    }

    pub(super) fn close(&mut self, region: usize) {
        let code = self.code;
        let (kind, carried) = (code.regions[region].kind, &code.regions[region].carried);
        let mut entry = self.open.pop().expect("a region is open");
        // The close is the last use of some values, which the next trip of a loop needs all the same.
        let position = self.position;
        entry.residents.retain(|&(_, id, _)| {
            let is_carried = carried.iter().any(|value| value.inside == id);
            !is_carried && self.lives.uses[id].last() >= Some(&position)
        });
        let mut moves: Vec<(Register, Id)> = Vec::new();
        moves.extend(entry.residents.iter().map(|&(to, id, _)| (to, id)));
        for value in carried {
            let outcome = self.values[value.outcome];
            match (outcome.register, outcome.home) {
                (Some(register), _) => moves.push((register, value.next)),
                (None, home) => {
                    let from = self.fetch(value.next, &[]);
                    let to = self.address(home.expect("it left its register"));
                    self.assembler.store(to, from);
                }
            }
        }
        self.move_all(&moves);

        match kind {
            RegionKind::Rows => self.assembler.next_row(entry.start),
            RegionKind::Vectors => self.assembler.next_vector(self.held_bytes, entry.start),
            RegionKind::While => self.assembler.jump(entry.start),
            RegionKind::If => {
                self.assembler.jump(entry.end);
                self.assembler.text().come_back();
            }
        }
        self.assembler.text().bind(entry.end);
        self.pointers.meet(&entry.pointers);
        for id in self.registers.iter_mut().filter_map(Option::take) {
            self.values[id].register = None;
        }
        for &(register, id, is_at_home) in &entry.residents {
            self.assign(register, id);
            self.values[id].is_at_home = is_at_home;
            self.release_if_done(id);
        }
        for value in carried {
            self.release_if_done(value.next);
            if let Some(register) = self.values[value.outcome].register {
                self.assign(register, value.outcome);
            }
        }
    }

    /// Copies values to registers as if all at once.
    fn move_all(&mut self, moves: &[(Register, Id)]) {
        let (mut between_registers, mut from_memory) = (Vec::new(), Vec::new());
        for &(to, id) in moves {
            match self.values[id].register {
                Some(from) if from == to => {}
                Some(from) => between_registers.push((to, MachineOperand::Register(from))),
                None => from_memory.push((to, id)),
            }
        }
        while let Some(&(first, _)) = between_registers.first() {
            let is_read = |register| {
                let mut sources = between_registers.iter().map(|&(_, from)| from);
                sources.any(|from| from == MachineOperand::Register(register))
            };
            if let Some(ready) = between_registers.iter().position(|&(to, _)| !is_read(to)) {
                let (to, from) = between_registers.swap_remove(ready);
                self.assembler.copy(to, from);
                continue;
            }
            // Only cycles are left, and one of them is broken through memory.
            let spare = MachineAddress::word(frame::SPARE);
            self.assembler.store(spare, first);
            for (_, from) in &mut between_registers {
                if *from == MachineOperand::Register(first) {
                    *from = MachineOperand::Memory(spare);
                }
            }
        }
        for (to, id) in from_memory {
            let from = self.operand(id);
            self.assembler.copy(to, from);
        }
    }
}
