//! What code is emitted for: the GPU, and the few facts about the grid that it builds in.

use alfven_ir::{Geometry, Precision};

/// The limits of a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GpuSpec {
    /// The compute capability, such as 90.
    pub arch: u32,
    /// The shared memory that a block may ask for.
    pub shared_bytes: u32,
    /// How many multiprocessors it has.
    pub multiprocessors: u32,
    /// The clock of the multiprocessors.
    pub megahertz: u32,
    /// The operations on 64-bit floats that one of them starts in a cycle.
    pub doubles_per_cycle: u32,
    /// What a plain copy moves, read and written together.
    pub gigabytes_per_second: u32,
    /// The size of the second-level cache.
    pub cache_bytes: u32,
}

/// The driver keeps this much shared memory for each block, from `sm_80` on.
const RESERVED_SHARED_BYTES: u32 = 1024;

impl GpuSpec {
    /// The oldest compute capability that is served.
    pub const OLDEST_ARCH: u32 = 70;
    /// The one with the least shared memory, whose code therefore runs on every later one.
    pub const PORTABLE_ARCH: u32 = 75;

    /// The local memory that a thread may have, on every card.
    pub const MOST_LOCAL_BYTES: usize = 512 << 10;

    /// A typical GPU of a compute capability.
    pub fn typical(arch: u32) -> Self {
        let (
            shared_kib,
            multiprocessors,
            megahertz,
            doubles_per_cycle,
            gigabytes_per_second,
            cache_mib,
        ) = match arch {
            ..75 => (96, 80, 1530, 32, 800, 6),
            75..80 => (64, 40, 1590, 2, 270, 4),
            80 | 87 => (163, 108, 1410, 32, 1400, 40),
            90 | 100..110 => (227, 132, 1980, 64, 3000, 50),
            _ => (99, 82, 1700, 2, 840, 6),
        };
        GpuSpec {
            arch,
            shared_bytes: shared_kib << 10,
            multiprocessors,
            megahertz,
            doubles_per_cycle,
            gigabytes_per_second,
            cache_bytes: cache_mib << 20,
        }
    }

    /// The operations on 32-bit floats that a multiprocessor starts in a cycle.
    pub fn singles_per_cycle(&self) -> u32 {
        if self.arch <= 80 { 64 } else { 128 }
    }

    /// The conversions to or from a 64-bit float that it starts.
    pub(super) fn conversions_per_cycle(&self) -> u32 {
        self.doubles_per_cycle.min(16)
    }

    /// The `.target` of the PTX: the oldest with all the instructions that it may use.
    pub(super) fn ptx_arch(&self) -> u32 {
        match self.arch {
            ..75 => 70,
            75..80 => 75,
            80..90 => 80,
            _ => 90,
        }
    }

    pub(super) fn copies_asynchronously(&self) -> bool {
        self.arch >= 80
    }

    pub(super) fn threads_per_multiprocessor(&self) -> u32 {
        match self.arch {
            75..80 => 1024,
            ..75 | 80 | 90 | 100..110 => 2048,
            _ => 1536,
        }
    }

    /// The shared memory of each block, if this many are to fit on a multiprocessor.
    pub(super) fn shared_bytes_for(&self, blocks: u32) -> u32 {
        ((self.shared_bytes + RESERVED_SHARED_BYTES) / blocks).saturating_sub(RESERVED_SHARED_BYTES)
    }
}

/// The facts about a grid that code and schedules depend on. Sizes and pitches are arguments of each launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct GridClass {
    pub(super) wrap: [bool; 3],
    /// Whether a tap may go round an axis more than once.
    pub(super) wraps_repeatedly: bool,
    /// 1, 2, 4 or 8: a number that divides the length of a row.
    pub(super) row_multiple: i32,
    /// The layers beyond the ghosts.
    pub(super) margin: [i32; 3],
    /// Whether a march is possible, by the axis along which it would move.
    pub(super) can_march: [bool; 3],
    /// Only the choice of schedules depends on it.
    pub(super) size: [i32; 3],
}

impl GridClass {
    /// Any three-dimensional grid whose ghosts are in memory, with planes under 2 GiB.
    pub const PORTABLE: GridClass = GridClass {
        wrap: [false; 3],
        wraps_repeatedly: false,
        row_multiple: 1,
        margin: [0; 3],
        can_march: [false, false, true],
        size: [256; 3],
    };

    /// The class of a geometry. The routine must have no taps along its inactive axes.
    pub fn of(geometry: &Geometry, precision: Precision) -> Self {
        let layout = &geometry.layout;
        let wrap = [0, 1, 2].map(|axis| geometry.wrap[axis] && layout.ghosts[axis] > 0);
        // The places within a plane have 32 bits.
        let can_march = |along: usize, across: usize| {
            let (padded, bytes) = (layout.padded(), |reals: usize| {
                i32::try_from(reals * precision.bytes())
            });
            let extent = if padded[across] == 1 {
                0
            } else {
                layout.pitch[across] * (padded[across] + 2 * layout.margin[across]) as usize
            };
            padded[0] > 1 && padded[along] > 1 && bytes(extent.max(layout.pitch[along])).is_ok()
        };
        GridClass {
            wrap,
            wraps_repeatedly: (0..3)
                .any(|axis| wrap[axis] && layout.interior[axis] < layout.ghosts[axis]),
            row_multiple: 1 << layout.interior[0].trailing_zeros().min(3),
            margin: layout.margin,
            can_march: [false, can_march(1, 2), can_march(2, 1)],
            size: layout.interior,
        }
    }

    pub(super) fn vertices(&self) -> f64 {
        self.size.into_iter().map(f64::from).product()
    }
}
