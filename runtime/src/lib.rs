//! Runs stencil models on CPUs, GPUs and clusters, with the same bits on each.

mod backend;
mod cache;
mod cluster;
mod comm;
mod error;
mod halo;
#[cfg(test)]
mod rank_tests;
mod report;
mod sparse;
mod transport;

pub use backend::Device;
pub use cluster::{Decomposition, Distribution, NeighbourReport, Pose, ProcessGrid, RankReport, Survey, Tier, Transport};
pub use comm::{Combine, Communicator, Heading, Message, Peer, run_ranks};
pub use error::{Error, Result};
pub use report::{DeviceReport, GpuReport};
pub use sparse::{SparseOptions, SparsePlan, Traffic, Wire};

#[doc(hidden)]
pub mod __private {
    pub mod backend {
        pub use crate::backend::*;
    }
}
