//! Alfven's end-to-end tests and GPU suite.

pub mod cases;
pub mod checks;
pub mod large;
pub mod simulated;
pub mod steps;
#[cfg(test)]
mod support_kernels;
pub mod sweeps;
pub mod trial;
pub mod values;

pub use alfven_simulator as sim;
