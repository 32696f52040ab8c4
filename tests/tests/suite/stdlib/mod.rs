//! The embedded standard library against the mathematics that it stands for.

mod absorbing;
mod boundaries;
mod cells;
mod compact;
mod courant;
mod curved;
mod derivatives;
mod dialect;
mod filters;
mod forcing;
mod functions;
mod integrators;
mod operators;
mod planes;
mod slope_limited;
mod solvers;
mod staggered;
mod unbuilt;
mod waves;

use std::sync::Arc;

use alfven::__private::{Dynamic, builder};
use alfven::{Device, Simulation};
use alfven_frontend::{Input, Options, compile};
use ndarray::Array3;

const PERIODIC: &str = "BoundConds sides { periodic(BOUNDARY_XYZ) }";

/// A model that is driven by names.
struct Run(Simulation<Dynamic>);

impl Run {
    /// Compiles `model`, sets it up and runs the named steps; an error is given as its text.
    fn attempt(model: &str, conf: &str, steps: &[&str]) -> Result<Run, String> {
        Run::attempt_with(model, &[], conf, steps)
    }

    fn attempt_with(
        model: &str,
        defines: &[&str],
        conf: &str,
        steps: &[&str],
    ) -> Result<Run, String> {
        Run::attempt_on(Device::Reference, model, defines, conf, steps)
    }

    /// In machine code, for many steps.
    fn native(model: &str, conf: &str, steps: &[&str]) -> Run {
        Run::attempt_on(Device::Cpu, model, &[], conf, steps)
            .unwrap_or_else(|error| panic!("{error}"))
    }

    fn attempt_on(
        device: Device,
        model: &str,
        defines: &[&str],
        conf: &str,
        steps: &[&str],
    ) -> Result<Run, String> {
        let options = Options {
            tolerant: true,
            defines: defines.iter().map(|&define| define.to_owned()).collect(),
            ..Options::default()
        };
        let compiled =
            compile(&Input::text(model), &options).map_err(|report| report.to_string())?;
        let run = || -> alfven::Result<Run> {
            let mut simulation = builder(Arc::new(compiled.model))
                .conf_text(conf)
                .device(device)
                .threads(1)
                .build()?;
            for name in steps {
                simulation.run(simulation.steps(name)?)?;
            }
            Ok(Run(simulation))
        };
        run().map_err(|error| error.to_string())
    }

    fn new(model: &str, conf: &str, steps: &[&str]) -> Run {
        Run::attempt(model, conf, steps).unwrap_or_else(|error| panic!("{error}"))
    }

    fn advance(&mut self, count: u64) {
        self.0
            .advance(self.0.steps("step").unwrap(), count)
            .unwrap();
    }

    fn output(&mut self, name: &str) -> f64 {
        self.0.get(self.0.output::<f64>(name).unwrap()).unwrap()
    }

    /// The greatest magnitude in a field, or NaN if it has one.
    fn peak(&mut self, field: &str) -> f64 {
        let magnitudes = self.read(field).into_iter().map(f64::abs);
        magnitudes.max_by(f64::total_cmp).unwrap()
    }

    /// The interior of a field, indexed `[z, y, x]`.
    fn read(&mut self, field: &str) -> Array3<f64> {
        self.0.read(self.0.field(field).unwrap()).unwrap()
    }
}

/// A model whose `step` writes each expression to `OUT_0`, `OUT_1`, ... after running `setup`.
fn probe(head: &str, setup: &str, expressions: &[impl AsRef<str>]) -> String {
    let writes = expressions
        .iter()
        .enumerate()
        .map(|(at, text)| format!("write(OUT[{at}], {})", text.as_ref()));
    let (count, writes) = (expressions.len(), writes.collect::<Vec<_>>().join("\n"));
    format!(
        "{head}
        Field OUT[{count}]
        Kernel setup() {{ {setup} }}
        Kernel probe() {{ {writes} }}
        {PERIODIC}
        ComputeSteps step(sides) {{ setup() probe() }}"
    )
}

/// The value of a periodic field at an offset `[x, y, z]` from the vertex `(z, y, x)`.
fn wrapped(field: &Array3<f64>, (z, y, x): (usize, usize, usize), offset: [i32; 3]) -> f64 {
    let along = |at: usize, by: i32, size: usize| (at as i32 + by).rem_euclid(size as i32) as usize;
    let (nz, ny, nx) = field.dim();
    field[[
        along(z, offset[2], nz),
        along(y, offset[1], ny),
        along(x, offset[0], nx),
    ]]
}

#[track_caller]
fn assert_near(what: &str, actual: f64, expected: f64, tolerance: f64) {
    assert!(
        (actual - expected).abs() <= tolerance,
        "{what}: {actual} is not {expected}"
    );
}

#[track_caller]
fn assert_refused(model: &str, conf: &str, reason: &str) {
    let error = Run::attempt(model, conf, &["step"])
        .err()
        .unwrap_or_default();
    assert!(error.contains(reason), "expected `{reason}`, got `{error}`");
}
