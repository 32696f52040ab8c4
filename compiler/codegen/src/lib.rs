//! Internal to Alfven: from the intermediate representation to PTX, machine code and Rust.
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
