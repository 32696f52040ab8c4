//! The top level of a model: its names, types, globals, kernels and steps.

mod assigned;
mod bounds;
mod constants;
mod globals;
mod handles;
mod kernels;
mod order;
mod records;
mod spacing;
mod steps;
mod stock;
mod symbols;

pub use globals::{Binding, Extent, Storage};
pub use steps::Callable;
pub use symbols::{Callee, Definition, Level, Symbol, Symbols};
