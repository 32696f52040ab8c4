//! Internal to Alfven: from the intermediate representation to PTX and Rust.
//!
//! Nothing here is covered by the promise of compatibility.

mod box_copy;
pub mod cpu;
pub mod ptx;
pub mod ptx_support;

pub use box_copy::{BoxCopy, Strided};
