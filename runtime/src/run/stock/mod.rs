//! What Alfven does in place of `ac_run_mpi`, the stock host program of Astaroth.
//!
//! That program computes the time step, the forcing and the shock viscosity for a model. Here those are in the
//! prelude's `stock.ac`, and [`steps`] puts them around the model's own steps. The other modules have its output
//! ([`files`]), its snapshots ([`import`]) and its control files ([`orders`]). [`shortfall`](mod@shortfall) warns of
//! `.conf` files that were written for its older versions.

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
