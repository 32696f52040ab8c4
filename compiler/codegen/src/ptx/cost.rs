//! The cost model: how long a schedule takes, from the GPU's own figures.
//!
//! A launch is bound by memory, or on each multiprocessor by arithmetic, by issuing instructions or by shared
//! memory. The model need only rank schedules well enough for the tuner to time the best few.

use super::{GpuSpec, GridClass};
use alfven_ir::{Binary, Body, Op, Routine, Type, Unary};

const WARP: f64 = 32.0;
/// The warps that a multiprocessor can issue an instruction for in one cycle.
const SCHEDULERS: f64 = 4.0;
/// The bytes that shared memory, or the first-level cache, delivers in one cycle.
const SHARED_BYTES_PER_CYCLE: f64 = 128.0;
/// The cycles for which a load from memory is on its way, at full load.
const LATENCY: f64 = 1400.0;
/// The share of the rims and halos that neighbouring blocks do not find in the second-level cache.
const HALO_MISSES: f64 = 0.3;
/// With this many warps, a multiprocessor is busy half of the time.
const HALF_BUSY_WARPS: f64 = 3.0;

/// What one thread does for a vertex, or in one trip.
#[derive(Clone, Copy, Debug, Default)]
pub struct InstructionCounts {
    /// Instructions for the units of 64-bit floats.
    pub doubles: f64,
    pub others: f64,
    /// Those of `others` that take narrow fields to or from doubles, which few units do.
    pub conversions: f64,
    /// The bytes to and from shared memory or the first-level cache.
    pub near_bytes: f64,
}

impl InstructionCounts {
    /// The arithmetic of a body, but for its loops, which are mostly branches that are seldom taken.
    pub fn of(body: &Body) -> Self {
        let mut work = InstructionCounts::default();
        for (_, inst, _) in body.iter_with_depth().filter(|&(_, _, depth)| depth == 0) {
            let words = inst.ty.bytes().div_ceil(4) as f64;
            let (ty, operations, others) = match inst.op {
                Op::Binary(Binary::Div | Binary::Rem, ..) | Op::Unary(Unary::Sqrt, _) => {
                    (inst.ty, 9.0, 6.0)
                }
                Op::Binary(..) | Op::Fma(..) | Op::Convert(_) => (inst.ty, 1.0, 0.0),
                Op::Compare(_, a, _) => (body[a].ty, 1.0, 0.0),
                Op::Select(..) => (inst.ty, 0.0, words),
                Op::Reduce { .. } => (Type::F64, 12.0, 4.0),
                _ => continue,
            };
            *(if ty == Type::F64 {
                &mut work.doubles
            } else {
                &mut work.others
            }) += operations;
            work.others += others;
        }
        work
    }

    /// As [`InstructionCounts::of`], for some code of a routine whose fields may be narrow.
    pub fn within(routine: &Routine, body: &Body) -> Self {
        let mut work = InstructionCounts::of(body);
        for (_, inst) in body.iter().filter(|_| routine.has_narrow_fields()) {
            if let Op::Convert(a) = inst.op
                && [inst.ty, body[a].ty].contains(&Type::F64)
            {
                work.conversions += 1.0;
                if inst.ty == Type::F64 {
                    (work.doubles, work.others) =
                        ((work.doubles - 1.0).max(0.0), work.others + 1.0);
                }
            }
        }
        work
    }

    pub fn instructions(self) -> f64 {
        self.doubles + self.others
    }

    /// The cycles that a multiprocessor spends on a warp.
    fn cycles(self, target: &GpuSpec) -> f64 {
        let bounds = [
            self.doubles * WARP / f64::from(target.doubles_per_cycle),
            self.instructions() / SCHEDULERS,
            self.conversions * WARP / f64::from(target.conversions_per_cycle()),
            self.near_bytes * WARP / SHARED_BYTES_PER_CYCLE,
        ];
        softly_greatest(bounds)
    }
}

/// A little more than the greatest of some times, because units that are about equally busy do not overlap in full.
fn softly_greatest<const N: usize>(bounds: [f64; N]) -> f64 {
    bounds
        .iter()
        .map(|bound| bound.powi(4))
        .sum::<f64>()
        .powf(0.25)
}

/// What a whole launch asks of the GPU.
pub struct LaunchLoad {
    pub work: InstructionCounts,
    /// How often the busiest multiprocessor does that work for a warp.
    pub warp_trips: f64,
    pub resident_warps: f64,
    /// All that blocks fetch from global memory.
    pub fetched_bytes: f64,
    /// What a multiprocessor has on its way at a time.
    pub bytes_in_flight: f64,
}

impl LaunchLoad {
    pub fn seconds(&self, routine: &Routine, grid: &GridClass, target: &GpuSpec) -> f64 {
        let written = routine
            .footprint
            .fields
            .iter()
            .filter(|field| field.write.is_some());
        let written: usize = written.map(|field| field.element.bytes()).sum();
        let [written, least] =
            [written, routine.footprint.bytes_moved()].map(|bytes| bytes as f64 * grid.vertices());
        let moved = least + HALO_MISSES * (self.fetched_bytes + written - least).max(0.0);
        let (hertz, is_cached) = (
            f64::from(target.megahertz) * 1e6,
            2.0 * least < f64::from(target.cache_bytes),
        );
        let bandwidth = f64::from(target.gigabytes_per_second) * if is_cached { 2e9 } else { 1e9 };
        let waiting = self.fetched_bytes
            / (self.bytes_in_flight * f64::from(target.multiprocessors))
            * LATENCY
            / if is_cached { 3.0 } else { 1.0 };
        let busy = self.warp_trips
            * self.work.cycles(target)
            * (1.0 + HALF_BUSY_WARPS / self.resident_warps);
        softly_greatest([moved / bandwidth, waiting / hertz, busy / hertz])
    }
}

/// The seconds of the direct schedule.
pub fn direct(routine: &Routine, grid: &GridClass, target: &GpuSpec) -> f64 {
    let (footprint, real) = (&routine.footprint, routine.widest_element() as f64);
    let accesses = (footprint.tap_count() + footprint.reals_moved()) as f64;
    let arithmetic = InstructionCounts::within(routine, &routine.body);
    let load = LaunchLoad {
        work: InstructionCounts {
            others: arithmetic.others + 3.0 * accesses + 30.0,
            near_bytes: 1.5 * accesses * real,
            ..arithmetic
        },
        warp_trips: grid.vertices() / WARP / f64::from(target.multiprocessors),
        resident_warps: 24.0,
        fetched_bytes: 1.2 * grid.vertices() * footprint.bytes_moved() as f64,
        bytes_in_flight: 24.0 * WARP * footprint.bytes_moved() as f64,
    };
    load.seconds(routine, grid, target)
}
