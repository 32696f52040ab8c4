//! Proposes a few schedules for a routine, the likeliest first.
//!
//! A fused routine, or one on a flat grid, gets those that the [`search`] finds. For a single stencil call
//! we walk lists of shapes, from those that give a thread the most work to those that ask least of it, and keep
//! the first whose planes fit in shared memory and whose values fit in registers.

use super::march::{Design, can_overhang, widest_vector};
use super::schedule::{Keep, March, Streaming};
use super::{GpuSpec, GridClass, Preference, Schedule};
use super::{cost, search};
use alfven_ir::{FieldUse, Routine};
use std::collections::BTreeSet;

/// How many marches are proposed.
const MOST_MARCHES: usize = 9;
const MOST_PARTS: u32 = 16;
/// The registers that a thread needs for addresses and counters.
pub const BOOKKEEPING_REGISTERS: u32 = 28;
/// Above this many taps a routine is bound by shared memory and arithmetic, not by global memory.
const MOST_LIGHT_TAPS: usize = 80;
/// About as many as the cache of a multiprocessor holds.
const CACHED_INSTRUCTIONS: u32 = 3000;
/// The loads between two fences, where registers are tight.
const FENCE: u32 = 24;

/// The schedules worth timing, each of which serves the routine. Only a routine with stages may have none.
pub fn candidates(
    routine: &Routine,
    grid: &GridClass,
    target: &GpuSpec,
    preference: &Preference,
) -> Vec<Schedule> {
    let proposer = Proposer {
        routine,
        grid,
        target,
    };
    let mut schedules: Vec<Schedule> = match preference {
        Preference::Among(list) => list
            .iter()
            .copied()
            .filter(|schedule| proposer.serves(schedule))
            .collect(),
        _ => proposer
            .marches()
            .take(MOST_MARCHES)
            .map(Schedule::March)
            .collect(),
    };
    if (*preference == Preference::Tuned || schedules.is_empty()) && !routine.footprint.is_staged {
        schedules.push(Schedule::Direct);
    }
    schedules
}

/// The first of the [`candidates`], without the cost of finding the rest.
pub fn likeliest(
    routine: &Routine,
    grid: &GridClass,
    target: &GpuSpec,
    preference: &Preference,
) -> Schedule {
    let proposer = Proposer {
        routine,
        grid,
        target,
    };
    let first = match preference {
        Preference::Among(list) => list
            .iter()
            .copied()
            .find(|schedule| proposer.serves(schedule)),
        _ => proposer.marches().next().map(Schedule::March),
    };
    first.unwrap_or(Schedule::Direct)
}

/// The seconds that a routine is likely to take on the whole grid, if some schedule serves it.
pub fn estimate(
    routine: &Routine,
    grid: &GridClass,
    target: &GpuSpec,
    preference: &Preference,
) -> Option<f64> {
    let proposer = Proposer {
        routine,
        grid,
        target,
    };
    let marches = match preference {
        Preference::Among(list) if list.iter().any(|schedule| proposer.serves(schedule)) => {
            return Some(0.0);
        }
        Preference::Among(_) => Vec::new(),
        _ => search::best_shapes(routine, grid, target),
    };
    let direct = (!routine.footprint.is_staged).then(|| cost::direct(routine, grid, target));
    marches
        .first()
        .map(|&(seconds, _)| seconds)
        .into_iter()
        .chain(direct)
        .reduce(f64::min)
}

/// The seconds that a routine is likely to take on the whole grid in one schedule, if that serves it.
pub fn seconds(
    routine: &Routine,
    grid: &GridClass,
    target: &GpuSpec,
    schedule: Schedule,
) -> Option<f64> {
    match schedule {
        Schedule::Direct => Some(cost::direct(routine, grid, target)),
        Schedule::March(march) => Design::new(routine, grid, target, march).ok()?.seconds(
            routine,
            grid,
            target,
            march.blocks,
        ),
    }
}

/// The vertices in the widest vector that serves.
pub(super) fn lanes(routine: &Routine, grid: &GridClass) -> u32 {
    let widest = widest_vector(routine) as u32;
    // Portable code must cover any box, and a box may start anywhere.
    if can_overhang(routine) && *grid != GridClass::PORTABLE {
        widest
    } else {
        widest.min(grid.row_multiple as u32)
    }
}

/// As [`lanes`], but as if the fields held reals. Registers do, however narrow the fields are.
pub(super) fn lanes_of_reals(routine: &Routine, grid: &GridClass) -> u32 {
    lanes(routine, grid).min(16 / routine.precision.bytes() as u32)
}

#[derive(Clone, Copy)]
struct Proposer<'a> {
    routine: &'a Routine,
    grid: &'a GridClass,
    target: &'a GpuSpec,
}

impl<'a> Proposer<'a> {
    fn serves(&self, schedule: &Schedule) -> bool {
        match schedule {
            Schedule::Direct => !self.routine.footprint.is_staged,
            Schedule::March(march) => Design::new(self.routine, self.grid, self.target, *march)
                .is_ok_and(|design| {
                    !self.routine.footprint.is_staged || design.tiling().covers_rows(self.grid)
                }),
        }
    }

    /// The march if it fits. If the routine's constants may crowd its registers, the same march with fences comes too.
    fn fitting(self, march: March) -> impl Iterator<Item = March> {
        let limit =
            (65_536 / (march.thread_count() * march.blocks)).min(255) - BOOKKEEPING_REGISTERS;
        let design = Design::new(self.routine, self.grid, self.target, march)
            .ok()
            .filter(|design| design.carried_registers() <= limit);
        let fitted = design
            .map(|design| (design.registers(), design.loads()))
            .filter(|&(registers, _)| registers <= limit);
        let constants: u32 = self
            .routine
            .slot_types()
            .iter()
            .map(|ty| ty.bytes() as u32 / 4)
            .sum();
        let is_tight =
            |&(registers, loads): &(u32, u32)| registers + constants > limit && loads > 4 * FENCE;
        let fenced = fitted.filter(is_tight).map(|_| March {
            fence: FENCE,
            ..march
        });
        fitted.map(|_| march).into_iter().chain(fenced)
    }

    fn lanes(&self) -> u32 {
        lanes(self.routine, self.grid)
    }

    fn marches(self) -> Box<dyn Iterator<Item = March> + 'a> {
        let is_plain =
            !self.routine.footprint.is_staged && self.grid.can_march[2] && self.grid.size[1] > 1;
        if is_plain {
            Box::new(self.single())
        } else {
            Box::new(search::marches(self.routine, self.grid, self.target).into_iter())
        }
    }

    fn single(self) -> impl Iterator<Item = March> + 'a {
        let footprint = &self.routine.footprint;
        let instructions = cost::InstructionCounts::of(&self.routine.body).instructions() as u32;
        let quick = if instructions > CACHED_INSTRUCTIONS {
            self.long(instructions.div_ceil(CACHED_INSTRUCTIONS) + 1)
        } else if !footprint.fields.iter().any(FieldUse::reads_off_centre) {
            self.pointwise()
        } else if footprint.tap_count() <= MOST_LIGHT_TAPS && self.routine.has_narrow_fields() {
            self.light_and_narrow()
        } else if footprint.tap_count() <= MOST_LIGHT_TAPS {
            self.light(self.lanes())
        } else {
            Vec::new()
        };
        // Only work on many taps can be eased by parts.
        let most_parts = (footprint.tap_count() / 32).clamp(1, MOST_PARTS as usize) as u32;
        let thorough = (1..=most_parts)
            .flat_map(move |parts| self.heavy(parts))
            .filter(move |_| footprint.fields.iter().any(FieldUse::reads_off_centre));
        quick
            .into_iter()
            .chain(thorough)
            .flat_map(move |march| self.fitting(march))
    }

    /// With nothing to share, a march still gives vector loads and long runs for reductions.
    fn pointwise(&self) -> Vec<March> {
        let footprint = &self.routine.footprint;
        // A routine that reads nothing only initialises a run, so its code is best kept short.
        if footprint.tap_count() == 0 {
            return Vec::new();
        }
        let streaming = |rows, blocks, planes| March {
            threads: [32, 8],
            points: [self.lanes(), rows],
            blocks,
            planes,
            ..March::default()
        };
        let planes = if footprint.reductions.is_empty() {
            4
        } else {
            0
        };
        vec![
            streaming(2, 4, planes),
            streaming(4, 3, planes),
            streaming(1, 2, planes),
            March {
                stream: Streaming::Shared,
                ahead: 3,
                ..streaming(1, 2, 0)
            },
        ]
    }

    /// Wide rows and deep prefetching, for routines that run at the speed of memory.
    fn light(&self, lanes: u32) -> Vec<March> {
        let base = March {
            points: [lanes, 1],
            keep: Keep::Column,
            queue: true,
            ahead: 2,
            ..March::default()
        };
        let shared = March {
            stream: Streaming::Shared,
            ..base
        };
        vec![
            March {
                threads: [32, 16],
                keep: Keep::Newest,
                ..shared
            },
            March {
                threads: [64, 4],
                points: [lanes, 4],
                ahead: 1,
                ..shared
            },
            March {
                threads: [32, 8],
                points: [lanes, 4],
                ahead: 1,
                ..shared
            },
            March {
                threads: [32, 8],
                points: [lanes, 2],
                keep: Keep::Newest,
                ..shared
            },
            March {
                threads: [64, 8],
                points: [lanes, 2],
                blocks: 2,
                planes: 8,
                ..base
            },
            March {
                threads: [64, 4],
                blocks: 4,
                planes: 16,
                ..base
            },
            March {
                threads: [32, 16],
                ..shared
            },
            March {
                threads: [32, 8],
                blocks: 2,
                ..base
            },
            March {
                threads: [32, 8],
                points: [1, 2],
                blocks: 2,
                ..shared
            },
            March {
                threads: [32, 8],
                ..base
            },
        ]
    }

    /// Narrow fields can fill the vectors, or else leave a thread the registers of reals and be fetched further
    /// ahead. The cost model ranks both kinds.
    fn light_and_narrow(&self) -> Vec<March> {
        let Proposer {
            routine,
            grid,
            target,
        } = *self;
        let deeper = |march: March| {
            [0, 1, 2].map(|more| March {
                ahead: march.ahead + more,
                ..march
            })
        };
        let shorter = self.light(lanes_of_reals(routine, grid));
        let shared = shorter.iter().map(|&march| March {
            stream: Streaming::Shared,
            ..march
        });
        let marches = (self.light(self.lanes()).into_iter())
            .chain(shorter.iter().copied().chain(shared).flat_map(deeper));
        let rate = |march| {
            Some((
                seconds(routine, grid, target, Schedule::March(march))?,
                march,
            ))
        };
        let mut ranking = Vec::from_iter(marches.filter_map(rate));
        ranking.sort_by(|a, b| a.0.total_cmp(&b.0));
        let mut seen = BTreeSet::new();
        let is_new = |march: &March| {
            seen.insert((
                march.threads,
                march.points,
                march.blocks,
                march.stream as u8,
            ))
        };
        ranking
            .into_iter()
            .map(|(_, march)| march)
            .filter(is_new)
            .collect()
    }

    /// One large block on a multiprocessor. Its warps keep step, and so fetch each instruction together.
    fn long(&self, most_parts: u32) -> Vec<March> {
        let shape = |threads, parts| March {
            threads,
            parts,
            keep: Keep::Column,
            ..March::default()
        };
        let parts = [most_parts, most_parts - 1]
            .into_iter()
            .filter(|&parts| parts <= MOST_PARTS);
        parts
            .flat_map(|parts| [[32, 12], [32, 16]].map(|threads| shape(threads, parts)))
            .collect()
    }

    /// Rows of 128 bytes, the narrowest without bank conflicts, so that tiles can be nearly square.
    fn heavy(&self, parts: u32) -> Vec<March> {
        let line = (128 / self.routine.widest_element() as u32).min(32);
        let shape = |rows, blocks, keep| March {
            threads: [line, rows],
            blocks,
            keep,
            parts,
            ..March::default()
        };
        vec![
            shape(16, 2, Keep::Column),
            shape(8, 2, Keep::Column),
            shape(16, 1, Keep::Column),
            March {
                points: [1, 2],
                ..shape(4, 2, Keep::Column)
            },
            March {
                stream: Streaming::Shared,
                ..shape(16, 1, Keep::Upper)
            },
            shape(8, 2, Keep::Upper),
            shape(8, 1, Keep::Column),
            shape(8, 1, Keep::Upper),
        ]
    }
}
