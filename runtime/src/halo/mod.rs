//! Filling ghosts from the ranks that own them.

mod overlap;
mod plan;
mod reach;

pub(crate) use overlap::{Split, split};
pub(crate) use reach::Reach;
