//! Internal to Alfven: the step compiler. It needs no device, and sends no message.
//!
//! ```text
//! ComputeSteps ─ Host ─► Stretch ─ place ghosts ─ number versions ─ fuse ─ assign buffers ─► Plan
//! ```
//!
//! The [`Host`] runs the loops, conditions and assignments of a step ahead of the device, and records the calls that it
//! meets. A [`Stretch`] is such a record: the calls up to the next point at which the host needs a result or goes round
//! a loop. The [`Planner`] turns a stretch into a [`Plan`], which the runtime keeps and carries out whenever the same
//! stretch comes again in the same [`State`].
//!
//! A step is not planned once and for all, because what a call needs depends on the path that led to it, and on values
//! that only the run knows. Within a stretch all of that is settled.
//!
//! # Words that the comments use
//!
//! - A *tap* is a read of a field at a fixed offset from the vertex.
//! - A *source* is a value that code reads from the host, such as an argument, a parameter or the time.
//! - An *item* is a parameter or an array of the settings.
//! - A field's *in buffer* is what kernels read. Its *out buffer* is what they write, and what `previous` reads.
//! - An *image* is a ghost that copies an interior vertex. A *seam* is where the subdomains of two ranks meet.
//! - A *condition* is a boundary condition, and a *wall* is one condition at one face of the grid.
//! - To *refresh* a field is to fill its ghosts, with images and then by its conditions.
//!
//! `docs/glossary.md` has the others. Nothing here is covered by the promise of compatibility.

mod body_tools;
mod elements;
mod grid;
mod host;
mod passes;
pub mod plan;
mod reach;
mod refusal;
mod shared;
mod shifts;
mod state;
mod stretch;
mod variant;
mod walls;

pub use elements::Elements;
pub use grid::{FieldStorage, Grid, Share, axis_of, directions, face_name, spell_size};
pub use host::{Errand, Host, Loadable, Randomness, Runner, Sight, Survey};
pub use passes::{Batch, Estimate, Fusing, Fusion, Periodic, Planner, Target, busy_fields};
pub use plan::Plan;
pub use reach::Reach;
pub use refusal::Refusal;
pub use shared::Shared;
pub use shifts::Lines;
pub use state::State;
pub use stretch::{StepEvent, Stretch};
pub use walls::{Drift, Enclosure, Face};
