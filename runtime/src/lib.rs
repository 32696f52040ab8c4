//! Runs stencil models on CPUs, GPUs and clusters, with the same bits on each.

mod error;

pub use error::{Error, Result};
