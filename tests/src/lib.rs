//! Alfven's end-to-end tests, PTX simulator and GPU suite.

pub mod cases;
pub mod checks;
pub mod sim;
pub mod simulated;
#[cfg(test)]
mod support_kernels;
pub mod trial;
pub mod values;
