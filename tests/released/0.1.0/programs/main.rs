//! Programs that were written against the documented Rust API of release 0.1.0.

// This file is never edited, so it cannot follow later lints.
#![allow(warnings, clippy::all)]

mod by_hand;
mod macros;
mod ranks;
mod runs;
mod simulations;

use alfven::ndarray::Array3;
use alfven::{Builder, Device, Result, Simulation};

alfven_dsl::include_model!(pub Drift, "models/drift.ac", conf = "models/drift.conf");

fn builder() -> Builder<Drift> {
    Simulation::builder().device(Device::Cpu)
}

fn started() -> Result<Simulation<Drift>> {
    let mut sim = builder().build()?;
    sim.run(Drift::init)?;
    Ok(sim)
}

/// T after so many steps.
fn drifted(steps: usize) -> Array3<f64> {
    Array3::from_shape_fn([2, 3, 4], |(z, y, x)| {
        ((x + 3 * steps) % 4 + 10 * y + 100 * z) as f64
    })
}
