//! The library that emitted kernels call.
//!
//! These files have two lives. They are modules of this crate, for kernels that are compiled with a
//! user's crate, and their text heads each crate that is compiled at run time. So they name nothing
//! outside this folder, and all but `portable` need only `core`.
//!
//! Every instruction set offers the same modules, each for one register of a type:
//!
//! | module | holds | `LANES` |
//! |---|---|---|
//! | `f64x`, `i64x` | 64-bit numbers | a register's worth |
//! | `f32x`, `i32x` | 32-bit numbers | twice as many |
//! | `m64`, `m32` | a condition for each lane of those | |
//! | `convert` | conversions: a widening gives two registers and a narrowing takes two | |
//!
//! An operation means what its namesake in [`alfven_ir::body`] does. It may be called only on a
//! processor that has the instruction set, and with pointers that are valid for a whole register.

#![allow(
    missing_docs,
    clippy::missing_safety_doc,
    reason = "the comment above covers the operations of all instruction sets"
)]

#[macro_use]
mod derived;
#[macro_use]
mod reduce;

pub mod memory;
pub mod task;

#[cfg(target_arch = "x86_64")]
pub mod avx2;
#[cfg(target_arch = "x86_64")]
pub mod avx512;
#[cfg(target_arch = "aarch64")]
pub mod neon;
pub mod portable;
