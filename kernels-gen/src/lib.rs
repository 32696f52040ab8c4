//! Compiles an Alfven stencil model from a build script.
//!
//! In `build.rs`:
//!
//! ```no_run
//! alfven_kernels_gen::Build::new("Heat", "heat.ac").conf("run.conf").compile();
//! ```
//!
//! In the crate, which depends on `alfven`:
//!
//! ```text
//! include!(concat!(env!("OUT_DIR"), "/Heat.rs"));
//! ```
//!
//! That defines the type `Heat`, with a typed handle such as `Heat::T` for all that the model
//! declares. The macros of `alfven-dsl` give the same without a build script.

mod build;
mod docs;
mod failure;
mod generate;
mod handles;
mod names;
mod payload;
mod planned;
#[cfg(test)]
mod tests;
mod types;

pub use build::{Build, Error, Precision};

/// What `alfven-dsl` is built on. It is not covered by the promise of compatibility.
#[doc(hidden)]
pub mod __private {
    pub use crate::failure::{Culprit, Failure};
    pub use crate::generate::{Generated, Options, Request, generate};
    pub use alfven_frontend::Input;
}
