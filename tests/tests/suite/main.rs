//! The tests that span several of Alfven's crates.

mod cases;
mod costs;
mod cpu;
mod manual;
mod math;
mod passes;
mod ptx;
mod ptxas;
mod rust;
mod snapshots;
mod stdlib;
mod work;
