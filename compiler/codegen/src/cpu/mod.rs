//! Routines as Rust, with the vertices of a row in vector lanes.
//!
//! One writer serves two uses: a crate for `rustc` to compile at run time ([`specialised_module`]),
//! and text for a user's crate ([`embed`]). Either way a kernel computes the rows that it is given
//! ([`lanes::task`]). Threads, blocking and periodic images are the runtime's.

mod embedded;
mod instruction_set;
pub mod lanes;
mod order;
mod passes;
mod spread;
mod standalone;
mod writer;

pub use embedded::{EmbeddedKernels, caller_is_optimised, embed, fingerprint};
pub use instruction_set::InstructionSet;
pub use spread::Spread;
pub use standalone::{module, specialised_module, symbol};
pub use writer::Form;

use alfven_ir::Routine;

/// How the entry of each reduction changes along x, which decides the form of its
/// [`lanes::task::Tally`]. One with [`Spread::Any`] has no use for a tally.
pub fn entry_spreads(routine: &Routine) -> Vec<Spread> {
    writer::entry_spreads(routine, &spread::spreads(&routine.body))
}
