//! Runs stencil models on CPUs, GPUs and clusters, with the same bits on each.
//!
//! `alfven-dsl` or `alfven-kernels-gen` turns an `.ac` file into a type that implements [`Model`], with
//! a handle for each field, parameter and kernel. From there:
//!
//! - [`Simulation`] holds the model's data on a [`Device`], and steps, reads, writes and reduces it.
//! - [`Run`] is the time loop of the `alfven` command, with its limits, time series and [`Snapshot`]s.
//! - [`dynamic`] loads a model at run time, and does all of that by name.
//! - [`run_ranks`] or `mpirun` spreads the same program over many ranks; [`Distribution`] says how.
//!
//! The features `cuda` and `mpi` add NVIDIA GPUs and MPI, and `plot` adds `Plot`, which draws pictures.
//!
//! What this documentation shows is kept compatible. Hidden items are internal, and may change in any release.

// The modules form layers, without cycles. `docs/architecture.md` lists them from top to bottom.

#[doc(hidden)]
#[path = "private.rs"]
pub mod __private;
mod api;
#[allow(
    missing_docs,
    clippy::len_without_is_empty,
    reason = "only `__private` exports it"
)]
mod backend;
mod cache;
mod catalogue;
mod clock;
mod cluster;
mod comm;
mod device_report;
mod disk;
pub mod dynamic;
mod elements;
mod engine;
mod error;
mod executor;
mod fft;
mod halo;
mod monitor;
mod multigrid;
mod npy;
mod pacing;
#[cfg(feature = "plot")]
mod plot;
mod rank;
#[cfg(test)]
mod rank_tests;
mod ranks_report;
mod run;
mod snapshot;
mod soundness;
mod sparse;
mod storage;
mod transport;
mod tuning_log;

use comm::Combine;

pub use alfven_ir::CoordinateSystem;
pub use api::{
    Array, Bounds, Builder, Data, Element, Faces, Field, HostBuffer, Input, Kernel, Model, Output,
    Parameter, Parity, Part, Probes, Profile, Projection, Quantity, Queue, Real, Region,
    Simulation, Statistic, StepTimes, Steps, Stream, Transfer, Variable,
};
pub use backend::Device;
pub use clock::Clock;
pub use cluster::{Decomposition, Distribution, Pose, ProcessGrid, Tier, Transport};
pub use comm::{Communicator, Heading, Message, Peer, run_ranks};
pub use device_report::{DeviceReport, GpuReport};
pub use engine::KernelReport;
pub use error::{Error, Result};
pub use halo::Activity;
pub use monitor::{Monitor, Notice, Progress};
pub use ndarray;
#[cfg(feature = "plot")]
pub use plot::{Colours, Cut, Plot};
pub use run::{Outcome, Run, Stop};
pub use snapshot::Snapshot;
pub use sparse::{SparseOptions, SparsePlan, Traffic, Wire};
