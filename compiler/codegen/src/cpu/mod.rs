//! The CPU back end: routines to Rust.
