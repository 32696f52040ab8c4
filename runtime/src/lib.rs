//! Runs stencil models on CPUs, GPUs and clusters, with the same bits on each.

mod backend;
mod error;
mod report;

pub use error::{Error, Result};
pub use report::{DeviceReport, GpuReport};
