//! Astaroth's stock program, `ac_run_mpi`.
//!
//! What it computes is in the prelude's `stock.ac`, and [`steps`] puts that around the model's own steps. The rest
//! is what it reads and writes: [`files`], [`import`] and [`orders`]. [`shortfall`](mod@shortfall) is for the
//! `.conf` files of its earlier versions. Its periods are those of [any run](super::periods).

mod files;
mod import;
mod orders;
mod shortfall;
mod steps;

pub(super) use files::Files;
pub(super) use import::Import;
pub(crate) use import::is_foreign;
pub(super) use orders::{Orders, reload};
pub(super) use shortfall::{assume_isothermal, shortfall};
pub(super) use steps::{TIME_STEP, after_init, forget, init_list, is_hosted, step_list};
