//! The general registers that point to the vertex in the buffers that were used last.

use crate::cpu::assembler::{Assembler, Base, MachineAddress};

/// An address lies at most half of this from its pointer, so that it fits an instruction.
const SPAN: i64 = 1 << 30;

/// The word of a buffer's origin, and a multiple of [`SPAN`] from the vertex.
type Aim = (usize, i64);

#[derive(Clone)]
pub struct Pointers {
    /// What each points to, and when it was last used.
    aims: Vec<(Option<Aim>, usize)>,
    clock: usize,
}

impl Pointers {
    pub fn new(count: usize) -> Self {
        Pointers {
            aims: vec![(None, 0); count],
            clock: 0,
        }
    }

    /// The address `offset` bytes from the vertex in a buffer. The two before it stay valid.
    pub fn address(
        &mut self,
        origin: usize,
        halvings: u8,
        offset: i64,
        assembler: &mut dyn Assembler,
    ) -> MachineAddress {
        let far = (offset + SPAN / 2).div_euclid(SPAN) * SPAN;
        let wanted = Some((origin, far));
        let found = self.aims.iter().position(|(aim, _)| *aim == wanted);
        let pointer = found.unwrap_or_else(|| {
            let oldest = (0..self.aims.len()).min_by_key(|&pointer| self.aims[pointer].1);
            let oldest = oldest.expect("a processor has pointers");
            assembler.aim(oldest, MachineAddress::word(origin), halvings, far);
            oldest
        });
        self.clock += 1;
        self.aims[pointer] = (wanted, self.clock);
        MachineAddress {
            base: Base::Pointer(pointer),
            offset: (offset - far) as i32,
        }
    }

    pub fn forget(&mut self) {
        self.aims.fill((None, 0));
    }

    /// Keeps what also holds on another path to the same place.
    pub fn meet(&mut self, other: &Pointers) {
        for (own, other) in self.aims.iter_mut().zip(&other.aims) {
            if own.0 != other.0 {
                *own = (None, 0);
            }
        }
    }
}
