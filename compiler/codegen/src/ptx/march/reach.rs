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

/// The stage whose results `stage` reads for this field, if not those in memory.
pub fn writer(routine: &Routine, position: usize, stage: u32) -> Option<u32> {
    routine.footprint.fields[position]
        .write
        .and(stage.checked_sub(1))
}

/// That of each value of the routine, in one stage.
pub fn reaches(routine: &Routine, plan: &Plan, stage: u32) -> Vec<Reach> {
    let mut reaches: Vec<Reach> = Vec::with_capacity(routine.body.insts.len());
    for inst in &routine.body.insts {
        reaches.push(match inst.op {
            Op::Tap { field, offset } => {
                let position = routine.footprint.field_position(field);
                let supply = plan.supplies[position][Side::In as usize];
                let planes = supply.planes.map(|planes| plan.rings[planes.ring].shape);
                let (lowest, highest) =
                    match (writer(routine, position, stage), planes, supply.queue) {
                        (Some(writer), ..) => (plan.height(writer) - 1, plan.height(writer) - 1),
                        (None, Some(shape), _) => (supply.summed_below, shape.highest),
                        (None, None, queue) => queue.map_or((0, 0), |(height, _)| (height, height)),
                    };
                let height = plan.height(stage) + i32::from(offset[2]);
                Reach {
                    shortfall: if offset[..2] == [0, 0] {
                        i32::MAX
                    } else {
                        lowest - height
                    },
                    headroom: highest - height,
                    depth: 0,
                }
            }
            ref op if op.is_arithmetic() => op
                .operands()
                .iter()
                .map(|operand| reaches[operand.index()])
                .fold(Reach::UNIFORM, |a, b| Reach {
                    shortfall: a.shortfall.min(b.shortfall),
                    headroom: a.headroom.min(b.headroom),
                    depth: a.depth.max(b.depth + 1),
                }),
            _ => Reach::FIXED,
        });
    }
    reaches
}
