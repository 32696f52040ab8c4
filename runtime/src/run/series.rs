//! The time series: a CSV file with a row of statistics and outputs every few steps.
//!
//! Its column names are made of identifiers and its cells are numbers, so nothing needs quoting.

pub(super) use super::series_file::Earlier;

use super::series_file::SeriesFile;
use crate::Clock;
use crate::engine::Engine;
use crate::{Error, Result};
use alfven_ir::{ArrayId, ArrayKind, Scalar};
use std::path::{Path, PathBuf};

pub(super) const FILE: &str = "series.csv";
/// The first columns. Readers go by name, so no output may take one of these.
const CLOCK: [&str; 2] = ["step", "time"];

/// One rank's end of the series. Every method is collective.
pub(super) struct TimeSeries {
    path: PathBuf,
    /// Only rank 0 writes.
    file: Option<SeriesFile>,
    outputs: Vec<ArrayId>,
}

impl TimeSeries {
    /// Starts the file in `run` with the rows of `earlier`.
    pub fn open(engine: &mut Engine, run: &Path, earlier: Option<Earlier>) -> Result<Self> {
        let model = engine.model.clone();
        let is_output = |&array: &ArrayId| {
            matches!(model[array].kind, ArrayKind::Output { .. })
                && !alfven_ir::is_internal(&model[array].name)
        };
        let outputs: Vec<ArrayId> = ArrayId::all(&model).filter(is_output).collect();
        let mut columns = Vec::from(CLOCK.map(String::from));
        columns.extend(
            model.fields.iter().flat_map(|field| {
                ["min", "max", "rms"].map(|kind| format!("{}.{kind}", field.name))
            }),
        );
        for &output in &outputs {
            let (name, extents) = (&model[output].name, engine.arrays().extents(output)?);
            match extents[..] {
                [] if CLOCK.contains(&name.as_str()) => columns.push(format!("{name}.output")),
                [] => columns.push(name.clone()),
                _ => columns.extend(
                    (0..extents.iter().product()).map(|index: usize| format!("{name}.{index}")),
                ),
            }
        }
        let path = run.join(FILE);
        let file = (engine.comm().rank() == 0)
            .then(|| SeriesFile::open(&path, &columns.join(","), earlier, engine.comm().sink()));
        let file = engine
            .comm()
            .agree(file.transpose().map_err(Error::writing(&path)))?;
        Ok(TimeSeries {
            path,
            file,
            outputs,
        })
    }

    /// Adds a row with the least value, the greatest and the root mean square of each field.
    pub fn append(
        &mut self,
        engine: &mut Engine,
        clock: Clock,
        statistics: &[[f64; 3]],
    ) -> Result<()> {
        let mut cells = vec![clock.step().to_string(), cell(clock.time().into())];
        cells.extend(
            statistics
                .as_flattened()
                .iter()
                .map(|&value| cell(value.into())),
        );
        for &output in &self.outputs {
            cells.extend(engine.output(output)?.into_iter().map(cell));
        }
        let row = cells.join(",") + "\n";
        let written = self
            .file
            .as_mut()
            .map_or(Ok(()), |file| file.append(row.as_bytes()));
        engine
            .comm()
            .agree(written.map_err(Error::writing(&self.path)))
    }

    /// Puts the rows on the disk, which must come before the snapshot that follows them.
    pub fn sync(&mut self, engine: &Engine) -> Result<()> {
        engine.comm().agree(
            self.file
                .as_mut()
                .map_or(Ok(()), SeriesFile::sync)
                .map_err(Error::writing(&self.path)),
        )
    }
}

/// The shortest text that reads back as the same value.
fn cell(value: Scalar) -> String {
    if value.ty().is_float() {
        format!("{:?}", value.as_f64())
    } else {
        value.as_i64().to_string()
    }
}
