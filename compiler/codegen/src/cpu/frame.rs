//! The memory through which a kernel and the runtime talk. Each thread has its own.
//!
//! A frame is a list of 64-bit words that starts on a multiple of 64 bytes:
//!
//! | part | filled |
//! |---|---|
//! | the words that the constants of this module name | by the runtime, for each launch or call |
//! | each field's origins, the slots, the arrays and the tallies | by the runtime, for each launch |
//! | the mailbox, which holds the arguments of a [`RuntimeRequest`] | by the kernel |
//! | the constants, a register each | from [`KernelFrame::image`] |
//! | spilled registers | by the kernel |
//!
//! A *tally* is one thread's running result of a reduction. A *letter* is one argument in the mailbox, with a word for
//! each lane.

use alfven_ir::{Binary, Op, Routine, Side, Value};
use rustc_hash::FxHashMap;

/// The function that serves a [`RuntimeRequest`]. It takes the word [`CONTEXT`] and the request's number.
pub const SERVE: usize = 0;
/// The first argument of that function.
pub const CONTEXT: usize = 1;
/// The address of the word [`ZEROS`].
pub const ZEROS_ADDRESS: usize = 2;
/// The address of the word [`SINK`].
pub const SINK_ADDRESS: usize = 3;
/// The address of the memory in which passes hand on values.
pub const HELD_ADDRESS: usize = 4;
/// The bytes from one row of a field to the next.
pub const ROW_BYTES: usize = 5;
/// The bytes from a field's origin to the first vertex of the row. A kernel advances it.
pub const OFFSET: usize = 6;
/// The vertices in each row, of which there is at least one.
pub const WIDTH: usize = 7;
/// The x at which the rows end.
pub const X_END: usize = 8;
/// The first row, which must come before [`Y_END`]. A kernel advances it.
pub const Y: usize = 9;
/// The y at which the rows end.
pub const Y_END: usize = 10;
/// The plane.
pub const Z: usize = 11;
/// The y at which the strip ends that the rows are a part of. It guides prefetches.
pub const STRIP_END: usize = 12;
/// The bytes from the end of that strip back to its start, which are negative.
pub const STRIP_BACK: usize = 13;
/// The address of the local memory of one vector, which is that of a vertex times the lanes.
pub const LOCALS_ADDRESS: usize = 14;
/// A register's worth of set bits, which ends where the zeros begin.
const ONES: usize = 16;
/// What a load that is out of range reads instead: two registers of zeros.
pub const ZEROS: usize = 24;
/// Where a store that is out of range goes instead: room for two registers.
pub const SINK: usize = 40;
/// Room for a register, within one step of the code.
pub(super) const SPARE: usize = 56;
/// Room for all registers, while a request is served.
pub(super) const SAVED: usize = 64;
const SAVED_WORDS: usize = 32 * 8;

/// The words of a tally for each entry, if all lanes add to the same entry.
pub const TALLY_WIDTH: usize = 8;
/// If the entry rises from lane to lane, a tally has a word for each entry, and this many more at each end.
pub const TALLY_MARGIN: usize = 16;

/// What a kernel asks of the runtime. Each letter of the mailbox has a 64-bit word for each lane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RuntimeRequest {
    /// Carry out this print for the lanes whose first letter is not zero. The next letter is x, and
    /// the rest are the arguments.
    Print(Value),
    /// For the lanes whose first letter is not zero, add values to the entry that the next letter
    /// gives. They are the bits of an `f64` or an `i64`.
    Reduce {
        /// Its position in the footprint.
        reduction: usize,
        /// How many letters of values follow.
        values: usize,
    },
    /// Apply this operation to the first two letters as `Long`s, and leave the result in the first.
    Divide(Binary),
}

/// Where the parts of one kernel's frame are. Positions count words.
#[derive(Clone, Debug)]
pub struct KernelFrame {
    /// The start of the frame, with the constants in place.
    pub image: Vec<u64>,
    /// The length of the whole.
    pub words: usize,
    /// The requests, by number.
    pub requests: Vec<RuntimeRequest>,
    register_words: usize,
    lanes: usize,
    slots: usize,
    arrays: usize,
    tallies: usize,
    mailbox: usize,
    constants: FxHashMap<[u64; 8], usize>,
}

impl KernelFrame {
    pub(super) fn new(routine: &Routine, register_bytes: usize) -> Self {
        let (footprint, lanes) = (
            &routine.footprint,
            register_bytes / routine.precision.bytes(),
        );
        let values = |inst: &alfven_ir::Inst| match &inst.op {
            Op::Print { arguments, .. } => arguments.len(),
            _ => 0,
        };
        // A sum hands over three values at once.
        let letters = 2 + routine.body.insts.iter().map(values).fold(3, usize::max);
        let slots = SAVED + SAVED_WORDS + 2 * footprint.fields.len();
        let arrays = slots + routine.host.results.len();
        let tallies = arrays + 3 * footprint.arrays.len();
        let mailbox = (tallies + 3 * footprint.reductions.len()).next_multiple_of(8);
        let mut image = vec![0; (mailbox + letters * lanes).next_multiple_of(8)];
        image[ONES..ZEROS].fill(u64::MAX);
        KernelFrame {
            words: image.len(),
            image,
            requests: Vec::new(),
            register_words: register_bytes / 8,
            lanes,
            slots,
            arrays,
            tallies,
            mailbox,
            constants: FxHashMap::default(),
        }
    }

    /// The address of the local vertex (0, 0, 0) in a buffer of the field at this position of the footprint.
    pub fn origin(&self, field: usize, side: Side) -> usize {
        SAVED + SAVED_WORDS + 2 * field + side as usize
    }

    /// The bits of a slot.
    pub fn slot(&self, slot: usize) -> usize {
        self.slots + slot
    }

    /// The addresses of an array's in and out buffer, and its length, which is at most `i32::MAX`.
    pub fn array(&self, array: usize) -> [usize; 3] {
        [0, 1, 2].map(|word| self.arrays + 3 * array + word)
    }

    /// The addresses of the high and low words of a reduction's tally, and the number of its entries.
    ///
    /// A tally holds one thread's running results. A sum of floats is a pair of floats in each lane,
    /// and other reductions have only high words. A least or greatest value is its
    /// [`key`](alfven_ir::accumulator::key) with the sign bit flipped, since vectors compare with signs.
    pub fn tally(&self, reduction: usize) -> [usize; 3] {
        [0, 1, 2].map(|word| self.tallies + 3 * reduction + word)
    }

    /// The first lane of a letter in the mailbox.
    pub fn letter(&self, letter: usize) -> usize {
        self.mailbox + letter * self.lanes
    }

    pub(super) fn register_bytes(&self) -> usize {
        8 * self.register_words
    }

    /// A register's worth of the start of `words`.
    pub(super) fn constant(&mut self, words: [u64; 8]) -> usize {
        *self.constants.entry(words).or_insert_with(|| {
            self.image.extend(&words[..self.register_words]);
            self.image.len() - self.register_words
        })
    }

    /// Spills follow the image, so all constants must be known by now.
    pub(super) fn reserve_spills(&mut self, bytes: usize) {
        self.words = (self.image.len() + bytes / 8).next_multiple_of(8);
        self.constants = FxHashMap::default();
    }
}
