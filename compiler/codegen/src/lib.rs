//! Internal to Alfven: from the intermediate representation to PTX, machine code and Rust.
//!
//! Each generator takes a [`Routine`](alfven_ir::Routine), and none may change a bit of its results. [`ptx`] serves
//! GPUs and [`cpu`] serves x86-64 and Arm. [`rust`] writes code for people to read. [`ptx_support`] has the few GPU
//! kernels that do not come from a model.
//!
//! Nothing here is covered by the promise of compatibility.

mod box_copy;
pub mod cpu;
mod order;
pub mod ptx;
pub mod ptx_support;
pub mod rust;
pub mod schedule;

pub use box_copy::{BoxCopy, Strided};
