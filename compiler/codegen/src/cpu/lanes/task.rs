//! How the runtime calls a kernel.

use super::memory::{Grid, Local, Span};
use core::ffi::c_void;

/// Computes some rows. All that the task points to must be valid for the kernel's routine, and
/// every tap from the rows must stay inside the grid.
pub type Kernel = unsafe extern "C" fn(task: &Task, rows: &Rows);

/// Half-open ranges of local vertices in one plane.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    pub x: [i32; 2],
    pub y: [i32; 2],
    pub z: i32,
}

impl Rows {
    /// Its vectors in order, for a register of that many lanes.
    #[inline(always)]
    pub fn vectors(&self, lanes: usize) -> Vectors {
        Vectors {
            rows: *self,
            lanes: lanes as isize,
            x: self.x[0] as isize,
        }
    }
}

/// The x and y of the first lane of each vector of some rows, which have at least one vertex each.
#[derive(Clone)]
pub struct Vectors {
    /// Those that are not done.
    rows: Rows,
    lanes: isize,
    x: isize,
}

impl Vectors {
    #[inline(always)]
    pub fn is_done(&self) -> bool {
        self.rows.y[0] >= self.rows.y[1]
    }
}

impl Iterator for Vectors {
    type Item = (isize, i32);

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        if self.is_done() {
            return None;
        }
        let first_lane = (self.x, self.rows.y[0]);
        self.x += self.lanes;
        if self.x >= self.rows.x[1] as isize {
            self.x = self.rows.x[0] as isize;
            self.rows.y[0] += 1;
        }
        Some(first_lane)
    }
}

/// What one thread needs for a launch. The lists follow the routine's footprint.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Task {
    /// The bits of each slot.
    pub slots: *const u64,
    /// The local vertex (0, 0, 0) in each field's in and out buffer.
    pub fields: *const [*mut u8; 2],
    /// Each array's in and out buffer.
    pub arrays: *const [Span<u8>; 2],
    /// One for each reduction.
    pub tallies: *const Tally,
    /// The local memory of [`Task::MOST_LANES`] vertices, for this thread alone.
    pub locals: *mut u64,
    /// From a vertex to the next along each axis, in elements.
    pub pitch: [isize; 3],
    /// The same for a tap: 0 along an axis without ghosts.
    pub step: [isize; 3],
    /// The size of the grid with its ghosts.
    pub padded: [i32; 3],
    /// The first argument of the two functions below.
    pub host: *mut c_void,
    /// Takes a value that has no place in a tally, as the bits of an `f64` or `i64`.
    pub reduce: unsafe extern "C" fn(host: *mut c_void, reduction: usize, entry: i32, bits: u64),
    /// Carries out one of the routine's prints, counted in the order of its body.
    pub print:
        unsafe extern "C" fn(host: *mut c_void, print: usize, at: &[i32; 3], bits: *const u64),
}

/// One thread's running results for one reduction, in vector form. All zeros is empty.
///
/// If the entry changes along x, word `i` belongs to entry `i`, and [`Tally::WIDTH`] spare words
/// follow. If not, each entry has that many words.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Tally {
    /// Sums, or the keys of least and greatest values.
    pub high: *mut u64,
    /// What the `high` words of a sum of floats lack.
    pub low: *mut u64,
    pub entries: usize,
    pub reduction: usize,
}

impl Tally {
    /// The most 64-bit lanes that any register has.
    pub const WIDTH: usize = 8;

    /// Where the words are for a register whose lane `i` belongs to the entry `entry + i * step`.
    #[inline(always)]
    pub fn position(&self, entry: i32, step: i32) -> Option<usize> {
        let width = if step == 0 { Self::WIDTH } else { 1 };
        ((entry as usize) < self.entries).then_some((entry as usize).wrapping_mul(width))
    }
}

impl Task {
    /// The most lanes that any register has.
    pub const MOST_LANES: usize = 16;

    /// Clears and returns a local array, for one `part` of a value that takes several registers.
    /// `offset` is its place in the memory of one vertex.
    #[inline(always)]
    pub unsafe fn local<T, const N: usize>(
        &self,
        offset: usize,
        len: u32,
        part: usize,
    ) -> Local<T, N> {
        // SAFETY: the caller names one of the routine's arrays, whose parts have no more than
        // `MOST_LANES` lanes together. Zeros are a value of every type of lane.
        unsafe {
            let array = self
                .locals
                .byte_add(offset * Self::MOST_LANES)
                .cast::<[T; N]>();
            let start = array.add(part * len as usize);
            start.write_bytes(0, len as usize);
            Local { start, len }
        }
    }

    #[inline(always)]
    pub unsafe fn field<T>(&self, field: usize, side: usize) -> Grid<T> {
        // SAFETY: the caller names one of the routine's fields.
        let sides = unsafe { *self.fields.add(field) };
        Grid {
            origin: sides[side].cast(),
            pitch: self.pitch,
            padded: self.padded,
        }
    }

    #[inline(always)]
    pub unsafe fn array<T>(&self, array: usize, side: usize) -> Span<T> {
        // SAFETY: the caller names one of the routine's arrays.
        let bytes = unsafe { *self.arrays.add(array) }[side];
        Span {
            start: bytes.start.cast(),
            len: bytes.len / size_of::<T>(),
        }
    }

    #[inline(always)]
    pub unsafe fn tally(&self, reduction: usize) -> Tally {
        // SAFETY: the caller names one of the routine's reductions.
        unsafe { *self.tallies.add(reduction) }
    }

    /// Gives the host the lanes that are set in `chosen`, each with its own entry.
    #[inline(never)]
    pub unsafe fn reduce_lanes(
        &self,
        reduction: usize,
        entries: &[i32],
        values: &[i64],
        chosen: u32,
    ) {
        for (lane, (&entry, &value)) in entries.iter().zip(values).enumerate() {
            if chosen >> lane & 1 != 0 {
                // SAFETY: the host gave the function together with its argument.
                unsafe { (self.reduce)(self.host, reduction, entry, value as u64) }
            }
        }
    }

    /// Prints for the lanes that are set in `chosen`. `at` is the vertex of the first lane.
    #[cold]
    #[inline(never)]
    pub unsafe fn print_lanes<const N: usize, const ARGUMENTS: usize>(
        &self,
        print: usize,
        at: [i32; 3],
        arguments: [[i64; N]; ARGUMENTS],
        chosen: u32,
    ) {
        for lane in (0..N).filter(|lane| chosen >> lane & 1 != 0) {
            let bits = arguments.map(|lanes| lanes[lane] as u64);
            let at = [at[0] + lane as i32, at[1], at[2]];
            // SAFETY: as above, and the caller gives all the arguments of this print.
            unsafe { (self.print)(self.host, print, &at, bits.as_ptr()) }
        }
    }
}
