//! Decides which values of a routine a trip takes from the trip before, in place of computing them.
//!
//! A value whose taps lie below the planes that are still on the chip must be carried. An earlier trip computes it,
//! from the same expression *raised* by some planes, while its taps are still there.

use super::plane_storage::PlaneStorage;
use alfven_ir::{Op, Routine, Side};

/// Keeps the recursion over a carried expression shallow.
const DEEPEST_CARRIED_EXPRESSION: u32 = 64;

/// How a value's taps lie relative to the planes that are on the chip.
#[derive(Clone, Copy)]
pub struct TapHeights {
    /// How far its highest tap in another column lies below the lowest plane on the chip.
    shortfall: i32,
    /// How far all its taps could rise before one passes the highest plane on the chip.
    headroom: i32,
    depth: u32,
}

impl TapHeights {
    const UNIFORM: TapHeights = TapHeights {
        shortfall: i32::MAX,
        headroom: i32::MAX,
        depth: 0,
    };
    const FIXED: TapHeights = TapHeights {
        shortfall: 0,
        headroom: 0,
        depth: 0,
    };

    /// Whether a copy that is raised by so many planes takes the value from a register.
    pub fn is_carried(&self, raised: i32) -> bool {
        self.shortfall != i32::MAX
            && raised < self.shortfall.min(self.headroom)
            && (1..=DEEPEST_CARRIED_EXPRESSION).contains(&self.depth)
    }
}

/// The heights of the taps of each value of the routine, in the stage at height `stage`.
pub fn tap_heights(routine: &Routine, storage: &PlaneStorage, stage: i32) -> Vec<TapHeights> {
    let mut tap_heights: Vec<TapHeights> = Vec::with_capacity(routine.body.insts.len());
    let of_tap = |[x, y, z]: [i32; 3], (lowest, highest): (i32, i32)| TapHeights {
        shortfall: if [x, y] == [0, 0] {
            i32::MAX
        } else {
            lowest - (stage + z)
        },
        headroom: highest - (stage + z),
        depth: 0,
    };
    for (value, inst) in routine.body.iter() {
        tap_heights.push(
            match (storage.stages.source(&routine.body, value, stage), &inst.op) {
                (Some((staged, offset)), _) => {
                    let published = storage.stages.published_at(staged);
                    of_tap(offset, (published, published))
                }
                (None, &Op::Tap { field, offset }) => {
                    let supply = storage.supplies[routine.footprint.field_position(field)]
                        [Side::In as usize];
                    let planes = match supply.planes {
                        Some(planes) => (
                            supply.summed_below,
                            storage.rings[planes.ring].shape.highest,
                        ),
                        None => supply.queue.map_or((0, 0), |(height, _)| (height, height)),
                    };
                    of_tap(offset.map(i32::from), planes)
                }
                (None, op) if op.is_arithmetic() => op
                    .operands()
                    .iter()
                    .map(|operand| tap_heights[operand.index()])
                    .fold(TapHeights::UNIFORM, |a, b| TapHeights {
                        shortfall: a.shortfall.min(b.shortfall),
                        headroom: a.headroom.min(b.headroom),
                        depth: a.depth.max(b.depth + 1),
                    }),
                _ => TapHeights::FIXED,
            },
        );
    }
    tap_heights
}
