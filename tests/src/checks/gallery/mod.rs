//! The models of `examples/` against exact or published answers. Each check prints its figures.

mod diffusion;
mod flows;
mod instabilities;
mod shell;
mod waves;

use super::{Check, Verdict};
use alfven::__private::{Dynamic, builder};
use alfven::{Device, Simulation};
use alfven_frontend::{Input, Options, compile};
use ndarray::Array3;
use std::sync::Arc;

pub fn checks(device: Device) -> Vec<Check> {
    [
        diffusion::checks(),
        flows::checks(device),
        instabilities::checks(),
        shell::checks(),
        waves::checks(),
    ]
    .into_iter()
    .flatten()
    .collect()
}

/// Starts the example in a folder, with its `run.conf` and then further settings.
macro_rules! example {
    ($folder:literal, $device:expr, $settings:expr) => {
        super::Example::start(
            include_str!(concat!("../../../gallery/", $folder, "/model.ac")),
            include_str!(concat!("../../../gallery/", $folder, "/run.conf")),
            $settings,
            $device,
        )?
    };
}
use example;

/// A simulation after `init`, driven by names.
struct Example(Simulation<Dynamic>);

impl Example {
    fn start(model: &str, conf: &str, settings: &str, device: Device) -> Verdict<Self> {
        let compiled = compile(&Input::text(model), &Options::default())
            .map_err(|report| report.to_string())?;
        let builder = builder(Arc::new(compiled.model))
            .conf_text(conf)
            .conf_text(settings);
        let mut simulation = builder.device(device).threads(1).build()?;
        simulation.run(simulation.steps("init")?)?;
        Ok(Example(simulation))
    }

    /// Takes the steps that make up `duration`.
    fn advance_by(&mut self, duration: f64) -> Verdict {
        let steps = (duration / self.parameter("dt")?).round() as u64;
        Ok(self.0.advance(self.0.steps("step")?, steps)?)
    }

    fn parameter(&mut self, name: &str) -> Verdict<f64> {
        Ok(self.0.get(self.0.parameter::<f64>(name)?)?)
    }

    fn output(&mut self, name: &str) -> Verdict<f64> {
        Ok(self.0.get(self.0.output::<f64>(name)?)?)
    }

    /// A function of x, y and z at every vertex.
    fn sample(&mut self, function: impl Fn([f64; 3]) -> f64) -> Verdict<Array3<f64>> {
        let first = self
            .0
            .get(self.0.parameter::<[f64; 3]>("AC_first_gridpoint")?)?;
        let spacing = self.0.get(self.0.parameter::<[f64; 3]>("AC_ds")?)?;
        let at = |index: [usize; 3]| {
            std::array::from_fn(|axis| first[axis] + index[axis] as f64 * spacing[axis])
        };
        Ok(Array3::from_shape_fn(
            self.0.interior().shape(),
            |(z, y, x)| function(at([x, y, z])),
        ))
    }

    /// The greatest difference between a field and a function of position; NaN if there is one.
    fn error(&mut self, field: &str, exact: impl Fn([f64; 3]) -> f64) -> Verdict<f64> {
        let difference = self.0.read(self.0.field(field)?)? - self.sample(exact)?;
        Ok(difference
            .iter()
            .map(|error| error.abs())
            .max_by(f64::total_cmp)
            .ok_or("the grid is empty")?)
    }
}

/// Prints a figure, and fails unless it lies in the range.
fn require(what: &str, figure: f64, range: std::ops::Range<f64>) -> Verdict {
    println!("{what}: {figure:.4e}");
    if range.contains(&figure) {
        Ok(())
    } else {
        Err(format!("{what} is {figure:e}, outside {range:?}").into())
    }
}
