//! Keeps a long call responsive.
//!
//! Steps are taken in *batches* of about a quarter of a second, whose size is the [`Stride`]. Between two batches
//! the host shows the progress through a [`Meter`], and looks for [`signals`] and other requests to stop.
//! [`Patience`] gives up a step that never ends.

mod meter;
mod patience;
pub(crate) mod signals;
mod stride;

pub(crate) use meter::Meter;
pub(crate) use patience::Patience;
pub(crate) use stride::Stride;
