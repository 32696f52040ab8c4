//! What code is emitted for: the GPU, and the few facts about the grid that it builds in.

use alfven_ir::{Geometry, Precision};

/// The limits of a GPU.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Target {
    /// The compute capability, such as 90.
    pub arch: u32,
    /// The shared memory that a block may ask for.
    pub shared_bytes: u32,
    /// How many multiprocessors it has.
    pub multiprocessors: u32,
}

/// The driver keeps this much shared memory for each block, from `sm_80` on.
const RESERVED_SHARED_BYTES: u32 = 1024;

impl Target {
    /// The oldest compute capability that is served.
    pub const OLDEST_ARCH: u32 = 70;
    /// The one with the least shared memory, whose code therefore runs on every later one.
    pub const PORTABLE_ARCH: u32 = 75;

    /// The local memory that a thread may have, on every card.
    pub const MOST_LOCAL_BYTES: usize = 512 << 10;

    /// A typical GPU of a compute capability.
    pub fn typical(arch: u32) -> Self {
        let (shared_kib, multiprocessors) = match arch {
            ..75 => (96, 80),
            75..80 => (64, 40),
            80 | 87 => (163, 108),
            90 | 100..110 => (227, 132),
            _ => (99, 82),
        };
        Target {
            arch,
            shared_bytes: shared_kib * 1024,
            multiprocessors,
        }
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

/// A class of geometries that share their code. Sizes and pitches are arguments of each launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Grid {
    pub(super) wrap: [bool; 3],
    /// Whether a tap may go round an axis more than once.
    pub(super) wraps_repeatedly: bool,
    /// 1, 2 or 4: a number that divides the length of a row.
    pub(super) row_multiple: i32,
    pub(super) can_march: bool,
}

impl Grid {
    /// Any three-dimensional grid whose ghosts are in memory, with planes under 2 GiB.
    pub const PORTABLE: Grid = Grid {
        wrap: [false; 3],
        wraps_repeatedly: false,
        row_multiple: 1,
        can_march: true,
    };

    /// The class of a geometry. The routine must have no taps along its inactive axes.
    pub fn of(geometry: &Geometry, precision: Precision) -> Self {
        let layout = &geometry.layout;
        let wrap = [0, 1, 2].map(|axis| geometry.wrap[axis] && layout.ghosts[axis] > 0);
        Grid {
            wrap,
            wraps_repeatedly: (0..3)
                .any(|axis| wrap[axis] && layout.interior[axis] < layout.ghosts[axis]),
            row_multiple: 1 << layout.interior[0].trailing_zeros().min(2),
            can_march: layout.padded().iter().all(|&size| size > 1)
                && i32::try_from(layout.pitch[2] * precision.bytes()).is_ok(),
        }
    }
}
