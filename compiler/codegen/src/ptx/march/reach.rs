//! Decides which values of a routine a trip takes from the trip before, in place of computing them.

use super::plan::Plan;
use alfven_ir::{Op, Routine, Side};

/// Keeps the recursion over a carried expression shallow.
const DEEPEST_CARRIED_EXPRESSION: u32 = 64;

/// How a value's taps lie among the planes that are at hand.
#[derive(Clone, Copy)]
pub struct Reach {
    /// The planes by which its highest tap in another column lies below them.
    shortfall: i32,
    /// The planes by which all its taps could rise.
    headroom: i32,
    depth: u32,
}

impl Reach {
    const UNIFORM: Reach = Reach {
        shortfall: i32::MAX,
        headroom: i32::MAX,
        depth: 0,
    };
    const FIXED: Reach = Reach {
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

/// That of each value of the routine, in the stage at a height.
pub fn reaches(routine: &Routine, plan: &Plan, stage: i32) -> Vec<Reach> {
    let mut reaches: Vec<Reach> = Vec::with_capacity(routine.body.insts.len());
    let of_tap = |[x, y, z]: [i32; 3], (lowest, highest): (i32, i32)| Reach {
        shortfall: if [x, y] == [0, 0] {
            i32::MAX
        } else {
            lowest - (stage + z)
        },
        headroom: highest - (stage + z),
        depth: 0,
    };
    for (value, inst) in routine.body.iter() {
        reaches.push(
            match (plan.stages.source(&routine.body, value, stage), &inst.op) {
                (Some((staged, offset)), _) => {
                    let published = plan.stages.published_at(staged);
                    of_tap(offset, (published, published))
                }
                (None, &Op::Tap { field, offset }) => {
                    let supply =
                        plan.supplies[routine.footprint.field_position(field)][Side::In as usize];
                    let planes = match supply.planes {
                        Some(planes) => {
                            (supply.summed_below, plan.rings[planes.ring].shape.highest)
                        }
                        None => supply.queue.map_or((0, 0), |(height, _)| (height, height)),
                    };
                    of_tap(offset.map(i32::from), planes)
                }
                (None, op) if op.is_arithmetic() => op
                    .operands()
                    .iter()
                    .map(|operand| reaches[operand.index()])
                    .fold(Reach::UNIFORM, |a, b| Reach {
                        shortfall: a.shortfall.min(b.shortfall),
                        headroom: a.headroom.min(b.headroom),
                        depth: a.depth.max(b.depth + 1),
                    }),
                _ => Reach::FIXED,
            },
        );
    }
    reaches
}
