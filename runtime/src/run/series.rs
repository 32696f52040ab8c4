//! The time series: a CSV file with a row of statistics and outputs every few steps.
//!
//! Its column names are made of identifiers and its cells are numbers, so nothing needs quoting.

use super::{Clock, plan};
use crate::engine::Engine;
use crate::snapshot::{replace_file, set_aside};
use crate::{Error, Result};
use alfven_ir::{ArrayId, ArrayKind, Item, Scalar};
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

pub(super) const FILE: &str = "series.csv";

/// The steps at which a row is due.
#[derive(Clone, Copy)]
pub(super) struct Cadence(pub Option<NonZeroU64>);

impl Cadence {
    /// By default a short run gets enough rows for a chart, and a long one pays little for them.
    pub fn interval_at(self, step: u64) -> u64 {
        let default = match step {
            ..100 => 10,
            100..10_000 => 100,
            10_000.. => 1000,
        };
        self.0.map_or(default, NonZeroU64::get)
    }

    pub fn is_due(self, step: u64) -> bool {
        step.is_multiple_of(self.interval_at(step))
    }
}

/// One rank's end of the series. Every method is collective.
pub(super) struct Series {
    path: PathBuf,
    /// Only rank 0 writes.
    file: Option<File>,
    outputs: Vec<ArrayId>,
}

/// The series of the run that a restart continues.
pub(super) struct Earlier {
    pub file: PathBuf,
    /// The step of the restart. Rows from there on will be computed again.
    pub step: u64,
}

impl Series {
    /// Starts the file in `run` with the rows of `earlier`.
    pub fn open(
        engine: &mut Engine,
        run: &Path,
        earlier: Option<Earlier>,
        overwrite: bool,
    ) -> Result<Self> {
        let model = engine.model.clone();
        let is_output = |&array: &ArrayId| matches!(model[array].kind, ArrayKind::Output { .. });
        let outputs: Vec<ArrayId> = ArrayId::all(&model).filter(is_output).collect();
        let mut columns = vec!["step".to_owned(), "time".to_owned()];
        columns.extend(
            model.fields.iter().flat_map(|field| {
                ["min", "max", "rms"].map(|kind| format!("{}.{kind}", field.name))
            }),
        );
        for &output in &outputs {
            let (name, extents) = (&model[output].name, engine.extents(output)?);
            match extents[..] {
                [] => columns.push(name.clone()),
                _ => columns.extend(
                    (0..extents.iter().product()).map(|index: usize| format!("{name}.{index}")),
                ),
            }
        }
        let path = run.join(FILE);
        let file = (engine.comm().rank() == 0)
            .then(|| start(&path, &columns.join(","), earlier, overwrite));
        let file = engine
            .comm()
            .agree(file.transpose().map_err(Error::writing(&path)))?;
        Ok(Series {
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
            cells.extend(
                plan::read(engine, Item::Array(output))?
                    .into_iter()
                    .map(cell),
            );
        }
        let row = cells.join(",") + "\n";
        let written = self
            .file
            .as_mut()
            .map_or(Ok(()), |file| file.write_all(row.as_bytes()));
        engine
            .comm()
            .agree(written.map_err(Error::writing(&self.path)))
    }

    /// Puts the rows on the disk, which must come before the snapshot that follows them.
    pub fn sync(&self, engine: &Engine) -> Result<()> {
        engine.comm().agree(
            self.file
                .as_ref()
                .map_or(Ok(()), File::sync_data)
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

fn start(path: &Path, header: &str, earlier: Option<Earlier>, overwrite: bool) -> io::Result<File> {
    let (header, mut continued) = (format!("{header}\n"), None);
    if let Some(earlier) = earlier.filter(|earlier| earlier.file.exists()) {
        let (mut reader, mut first) = (BufReader::new(File::open(&earlier.file)?), Vec::new());
        reader.read_until(b'\n', &mut first)?;
        if first.trim_ascii_end() == header.trim_end().as_bytes() {
            continued = Some((reader, earlier));
        }
    }
    let is_own = |earlier: &Earlier| path.canonicalize().is_ok_and(|own| own == earlier.file);
    if path.exists()
        && !overwrite
        && !continued
            .as_ref()
            .is_some_and(|(_, earlier)| is_own(earlier))
    {
        set_aside(path)?;
    }
    replace_file(path, |file| {
        let mut file = BufWriter::new(file);
        file.write_all(header.as_bytes())?;
        continued.map_or(Ok(()), |(rows, earlier)| {
            copy_rows(rows, earlier.step, &mut file)
        })?;
        file.flush()
    })?;
    File::options().append(true).open(path)
}

/// Copies the whole rows of the steps before `end`. A kill may have left the last one torn.
fn copy_rows(mut rows: impl BufRead, end: u64, to: &mut impl Write) -> io::Result<()> {
    let mut row = Vec::new();
    while rows.read_until(b'\n', &mut row)? > 0 {
        let first = row
            .split(|&byte| byte == b',')
            .next()
            .and_then(|cell| str::from_utf8(cell).ok());
        if row.ends_with(b"\n")
            && first
                .and_then(|step| step.parse::<u64>().ok())
                .is_some_and(|step| step < end)
        {
            to.write_all(&row)?;
        }
        row.clear();
    }
    Ok(())
}
