//! Alfven's end-to-end tests, PTX simulator and GPU suite.

pub mod sim;
pub mod values;
