//! Macros that compile an Alfven stencil model into a Rust crate.
