//! The runtime as a host program sees it, on small models whose results are known.

mod control;
mod device;
mod fourier;
mod fusion;
mod grids;
mod narrow;
mod numbers;
mod samples;
mod solvers;
mod sparse;
mod steps;
mod stock;
mod walls;

use super::{Check, Verdict};
use alfven::__private::{self, Dynamic};
use alfven::ndarray::Array3;
use alfven::{Builder, Communicator, Device, Distribution, Region, Simulation};
use alfven_frontend::{Input, Options};
use alfven_ir::Precision;
use std::fmt::Debug;
use std::sync::Arc;

type Sim = Simulation<Dynamic>;

/// The checks of all the modules.
pub fn checks() -> Vec<Check> {
    let modules = [
        control::checks(),
        device::checks(),
        fourier::checks(),
        fusion::checks(),
        grids::checks(),
        narrow::checks(),
        numbers::checks(),
        solvers::checks(),
        samples::checks(),
        sparse::checks(),
        steps::checks(),
        stock::checks(),
        walls::checks(),
    ];
    modules.into_iter().flatten().collect()
}

/// Sets up a model, given as text, on one rank.
pub fn set_up(source: &str, conf: &str, device: Device) -> Verdict<Builder<Dynamic>> {
    set_up_in(Precision::F64, source, conf, device)
}

fn set_up_in(
    precision: Precision,
    source: &str,
    conf: &str,
    device: Device,
) -> Verdict<Builder<Dynamic>> {
    let options = Options {
        precision,
        ..Options::default()
    };
    let compiled = alfven_frontend::compile(&Input::text(source), &options)
        .map_err(|report| report.to_string())?;
    let builder = __private::builder(Arc::new(compiled.model))
        .conf_text(conf)
        .device(device);
    Ok(builder
        .communicator(&Communicator::alone())
        .distribution(Distribution::default()))
}

/// Runs the same program on each of these numbers of ranks.
fn on_ranks(
    builder: &Builder<Dynamic>,
    counts: &[usize],
    program: impl Fn(&mut Sim) -> Verdict + Sync,
) -> Verdict {
    for &count in counts {
        alfven::run_ranks(count, |comm| {
            program(&mut builder.clone().communicator(&comm).build()?)
        })?;
    }
    Ok(())
}

/// Runs a `ComputeSteps` by name.
pub fn advance(sim: &mut Sim, steps: &str, count: u64) -> alfven::Result<()> {
    sim.advance(sim.steps(steps)?, count)
}

/// Reads a field by name.
pub fn read(sim: &mut Sim, field: &str) -> alfven::Result<Array3<f64>> {
    sim.read(sim.field(field)?)
}

/// An array for a region, from a function of the global x, y, z.
fn tabulate(region: Region, value: impl Fn([usize; 3]) -> f64) -> Array3<f64> {
    let [x0, y0, z0] = region.start;
    Array3::from_shape_fn(region.shape(), |(z, y, x)| value([x0 + x, y0 + y, z0 + z]))
}

/// A value that differs between all vertices.
fn label([x, y, z]: [usize; 3]) -> f64 {
    (1 + x + 100 * y + 10_000 * z) as f64
}

/// Requires an error whose message holds all of `words`.
#[track_caller]
fn assert_refused<T: Debug>(outcome: alfven::Result<T>, words: &[&str]) {
    let message = outcome
        .expect_err("it should have been refused")
        .to_string();
    assert!(
        words.iter().all(|word| message.contains(word)),
        "{message:?} lacks one of {words:?}"
    );
}
