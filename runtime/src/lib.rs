//! Runs stencil models on CPUs, GPUs and clusters, with the same bits on each.

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
mod api;
#[allow(missing_docs, clippy::len_without_is_empty, reason = "only `__private` exports it")]
mod backend;
mod cache;
mod cluster;
mod comm;
mod engine;
mod error;
mod halo;
#[cfg(test)]
mod rank_tests;
mod report;
mod npy;
mod run;
mod snapshot;
mod sparse;
mod transport;

pub use api::{Array, Bounds, Builder, Data, Element, Faces, Field, HostBuffer, Input, Kernel, Model, Output, Parameter, Parity, Part, Profile, Quantity, Queue, Real, Region, Simulation, Statistic, Steps, Stream, Transfer, Variable};
pub use backend::Device;
pub use engine::KernelReport;
pub use ndarray;
pub use cluster::{Decomposition, Distribution, NeighbourReport, Pose, ProcessGrid, RankReport, Survey, Tier, Transport};
pub use comm::{Combine, Communicator, Heading, Message, Peer, run_ranks};
pub use error::{Error, Result};
pub use report::{DeviceReport, GpuReport};
pub use run::{Clock, Outcome, Run, Stop};
pub use snapshot::Snapshot;
pub use sparse::{SparseOptions, SparsePlan, Traffic, Wire};
pub use api::{Probes, Projection, StepTimes};
pub use halo::Activity;
