//! The models of `cases/`. Each folder has `model.ac`, `run.conf` and, in `expected/`, the fields after
//! `init` and ten times `step`. They are embedded, so a new case is a new folder.
//! The workloads of the benchmarks have the same form.

use crate::checks::Verdict;
use alfven::__private::{Dynamic, builder};
use alfven::ndarray::Array3;
use alfven::{Builder, Model, Simulation};
use alfven_frontend::{Input, Options, compile};
use alfven_ir::{Precision, Scalar};
use include_dir::{Dir, include_dir};
use std::collections::BTreeMap;
use std::sync::Arc;

static CASES: Dir = include_dir!("$CARGO_MANIFEST_DIR/cases");
static WORKLOADS: Dir = include_dir!("$CARGO_MANIFEST_DIR/../benchmarks/workloads");

/// How many steps lead to the expected fields.
pub const STEPS: u64 = 10;

/// Grids that are odd and prime, just over a tile, and smaller than any.
pub const AWKWARD_SIZES: [[i32; 3]; 2] = [[37, 11, 7], [5, 4, 9]];

/// One folder.
#[derive(Clone, Copy)]
pub struct Case(&'static Dir<'static>);

/// The interior of each field, by name.
pub struct Fields(BTreeMap<String, Array3<f64>>);

impl Case {
    /// Every case.
    pub fn all() -> impl Iterator<Item = Case> {
        CASES.dirs().map(Case)
    }

    /// Every workload.
    pub fn workloads() -> impl Iterator<Item = Case> {
        WORKLOADS.dirs().map(Case)
    }

    /// The name of its folder.
    pub fn name(self) -> &'static str {
        self.0.path().to_str().expect("the name is text")
    }

    fn text(self, file: &str) -> Verdict<&'static str> {
        let text = self
            .0
            .get_file(self.0.path().join(file))
            .and_then(|file| file.contents_utf8());
        Ok(text.ok_or_else(|| format!("the case has no {file}"))?)
    }

    /// Compiles it.
    pub fn model(self, precision: Precision) -> Verdict<alfven_ir::Model> {
        let options = Options {
            precision,
            ..Options::default()
        };
        let compiled = compile(&Input::text(self.text("model.ac")?), &options);
        Ok(compiled.map_err(|report| report.to_string())?.model)
    }

    /// Compiles it and applies its `run.conf`.
    pub fn builder(self, precision: Precision) -> Verdict<Builder<Dynamic>> {
        Ok(builder(Arc::new(self.model(precision)?)).conf_text(self.text("run.conf")?))
    }

    /// The same on another grid. The spacing stays, and so the time step stays stable; a flat grid stays flat.
    pub fn resized(self, precision: Precision, size: [i32; 3]) -> Verdict<Builder<Dynamic>> {
        let builder = self.builder(precision)?;
        let mut original = builder.clone().device(alfven::Device::Reference).build()?;
        let old: [i32; 3] = original.get(original.parameter("AC_ngrid")?)?;
        let lengths: [f64; 3] = original.get(original.parameter("AC_len")?)?;
        let size = [0, 1, 2].map(|axis| if old[axis] == 1 { 1 } else { size[axis] });
        let lengths =
            [0, 1, 2].map(|axis| lengths[axis] * f64::from(size[axis]) / f64::from(old[axis]));
        Ok(builder
            .set(original.parameter("AC_ngrid")?, size)
            .set(original.parameter("AC_len")?, lengths))
    }

    /// Fails unless each expected field is within `tolerance` times its own greatest magnitude.
    pub fn verify(self, found: &Fields, tolerance: f64) -> Verdict {
        let folder = self
            .0
            .get_dir(self.0.path().join("expected"))
            .ok_or("the case has no expected/")?;
        for file in folder.files() {
            let name = file
                .path()
                .file_stem()
                .unwrap_or_default()
                .to_string_lossy();
            let found = found
                .0
                .get(&*name)
                .ok_or_else(|| format!("there is no field {name}"))?;
            let expected = npy_elements(file.contents(), found.dim())
                .ok_or_else(|| format!("{name}.npy is no array of {:?} f64", found.dim()))?;
            let scale = expected.iter().fold(0f64, |most, x| most.max(x.abs()));
            let errors = found
                .iter()
                .zip(&expected)
                .map(|(found, expected)| (found - expected).abs());
            let worst = errors.max_by(f64::total_cmp).unwrap_or(f64::NAN);
            if worst.is_nan() || worst > tolerance * scale {
                return Err(
                    format!("{name} is off by {worst:e}, where it reaches {scale:e}").into(),
                );
            }
        }
        Ok(())
    }
}

/// The elements of a `.npy` file of version 1, if it has this shape. It shares nothing with the product's reader.
fn npy_elements(file: &[u8], shape: (usize, usize, usize)) -> Option<Vec<f64>> {
    let (&[.., low, high], rest) = file.split_first_chunk::<10>()?;
    let (header, data) = rest.split_at_checked(u16::from_le_bytes([low, high]).into())?;
    let wanted = format!("{{'descr': '<f8', 'fortran_order': False, 'shape': {shape:?}");
    let is_whole =
        header.starts_with(wanted.as_bytes()) && data.len() == 8 * shape.0 * shape.1 * shape.2;
    is_whole.then(|| {
        data.as_chunks()
            .0
            .iter()
            .map(|&bytes| f64::from_le_bytes(bytes))
            .collect()
    })
}

/// Builds a simulation and runs its `init`.
pub fn start<M: Model>(builder: Builder<M>) -> Verdict<Simulation<M>> {
    let mut simulation = builder.build()?;
    simulation.run(simulation.steps("init")?)?;
    Ok(simulation)
}

impl Fields {
    /// The fields after `init` and this many steps.
    pub fn after<M: Model<Real: Into<f64>>>(builder: Builder<M>, steps: u64) -> Verdict<Self> {
        let mut simulation = start(builder)?;
        simulation.advance(simulation.steps("step")?, steps)?;
        Fields::of(&mut simulation)
    }

    /// The present fields. They must be finite, since NaN would hide any difference.
    pub fn of<M: Model<Real: Into<f64>>>(simulation: &mut Simulation<M>) -> Verdict<Self> {
        let mut fields = BTreeMap::new();
        for (name, field) in simulation.fields() {
            let values = simulation.read(field)?.mapv(Into::<f64>::into);
            if !values.iter().all(|x| x.is_finite()) {
                return Err(format!("{name} is not finite").into());
            }
            fields.insert(name, values);
        }
        Ok(Fields(fields))
    }

    /// Fails unless `found`, which came about as `how` says, has the same bits.
    pub fn require_same(&self, how: &str, found: Verdict<Fields>) -> Verdict {
        let found = found.map_err(|cause| format!("{how}: {cause}"))?;
        for (name, expected) in &self.0 {
            let mut pairs = expected.indexed_iter().zip(&found.0[name]);
            if let Some(((index, expected), found)) =
                pairs.find(|&((_, &a), &b)| Scalar::from(a) != Scalar::from(b))
            {
                return Err(format!(
                    "{how}: {name} at (z, y, x) = {index:?} is {found:e}, not {expected:e}"
                )
                .into());
            }
        }
        Ok(())
    }
}
