//! `alfven::dynamic` as a C library. cbindgen makes `include/alfven.h` from these files, comments included.
//!
//! Every function trusts its caller in the same way: a pointer is null, which is refused, or it points to as
//! much as the header says.
#![allow(clippy::missing_safety_doc, reason = "it is stated once, above")]

// In the order of the header.
mod boundary;
mod handle;
mod life;

mod values;

mod steps;

mod fields;
