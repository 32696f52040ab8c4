//! The *board* is the shared memory through which the stages of fused calls see other threads' results.
//!
//! It has two halves, one written and one read in each trip. A half has a row for each published value, indexed by
//! thread, so no access has a bank conflict. A thread at the edge of the tile reads a wrong neighbour or the margin.
//! That does no harm, because its points lie in the rim and are never written.

use super::plane_storage::PlaneStorage;
use super::trip::{InputPort, Trip};
use crate::ptx::asm::{Asm, At, Reg, def};
use alfven_ir::Type::Int;

/// The sizes of the board, in bytes.
#[derive(Clone, Copy)]
pub struct BoardShape {
    real: i32,
    /// From a thread to the next along y, and from a published value to the next.
    row_of_threads: i32,
    value: i32,
    margin: i32,
    pub half: i32,
}

impl BoardShape {
    pub fn new(storage: &PlaneStorage, trip: &Trip) -> Self {
        let real = storage.real_bytes;
        let (row_of_threads, value) = (
            storage.march.threads[0] as i32 * real,
            storage.march.thread_count() as i32 * real,
        );
        let distance = |input: &InputPort| match input {
            InputPort::Published(_, [x, y]) => (x * real + y * row_of_threads).abs(),
            _ => 0,
        };
        let margin = trip.inputs.iter().map(distance).fold(0, i32::max);
        BoardShape {
            real,
            row_of_threads,
            value,
            margin,
            half: trip.published as i32 * value + 2 * margin,
        }
    }
}

pub struct Board {
    shape: BoardShape,
    /// The thread's place in the half that is read, and in the half that is written.
    halves: [Reg; 2],
}

impl Board {
    pub fn new(asm: &mut Asm, shape: BoardShape, start: i64, thread: Reg) -> Self {
        let shared = def!(asm, Int, "mov.u32", "shared");
        let own = def!(asm, Int, "mad.lo.s32", thread, shape.real, shared);
        Board {
            shape,
            halves: [0, shape.half].map(|half| {
                def!(
                    asm,
                    Int,
                    "add.s32",
                    own,
                    start + i64::from(shape.margin + half)
                )
            }),
        }
    }

    pub fn incoming(&self, number: usize, [x, y]: [i32; 2]) -> At {
        At(
            self.halves[0],
            number as i32 * self.shape.value + x * self.shape.real + y * self.shape.row_of_threads,
        )
    }

    pub fn outgoing(&self, number: usize) -> At {
        At(self.halves[1], number as i32 * self.shape.value)
    }

    pub fn advance(&self, asm: &mut Asm) {
        if self.shape.half > 0 {
            let read = asm.copy(self.halves[0]);
            asm.assign(self.halves[0], self.halves[1]);
            asm.assign(self.halves[1], read);
        }
    }
}
