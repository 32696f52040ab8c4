//! The time series and the slices in the stock program's own format, for the scripts that read those.

use crate::engine::{Engine, Measure, Measured, Selection, TimeStep, parameter_value};
use crate::monitor::Sink;
use crate::run::limits::fixed_time_step;
use crate::run::recipe::Recipe;
use crate::run::series_file::{Earlier, SeriesFile};
use crate::snapshot::{replace_file, set_aside};
use crate::{Error, Notice, Result};
use alfven_ir::{FieldId, Model, Side};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{f64, fs};

const SERIES: &str = "timeseries.ts";
const SLICE_INDEX: &str = "ac_slices_info.csv";
const GRID: &str = "ac_grid_info.csv";
const SLICES: &str = "output-slices";
/// Where slices of an earlier run are moved if this run does not continue them.
const REPLACED_SLICES: &str = "output-slices.replaced";

/// The magnitudes (speed, field strength, Alfven speed) whose columns come before those of the fields, each with the fields
/// that it is computed from.
const TOTALS: [(&str, &[&str]); 3] = [
    ("uu_total", &["VTXBUF_UUX", "VTXBUF_UUY", "VTXBUF_UUZ"]),
    ("bb_total", &["BFIELDX", "BFIELDY", "BFIELDZ"]),
    (
        "vA_total",
        &["BFIELDX", "BFIELDY", "BFIELDZ", "VTXBUF_LNRHO"],
    ),
];

/// One rank's part in writing the files. Every method is collective.
pub(in crate::run) struct Files {
    folder: PathBuf,
    /// Only rank 0 writes.
    tables: Option<Tables>,
}

struct Tables {
    series: SeriesFile,
    slices: SeriesFile,
}

impl Files {
    /// Starts the files in `folder`. `own_earlier` is the folder of an Alfven run that this one continues. Failing that,
    /// `foreign_earlier` is the folder of an Astaroth run that it continues.
    pub fn open(
        engine: &mut Engine,
        folder: &Path,
        own_earlier: Option<&Path>,
        foreign_earlier: Option<&Path>,
    ) -> Result<Self> {
        let tables = (engine.comm().rank() == 0)
            .then(|| Tables::open(engine, folder, own_earlier, foreign_earlier));
        let tables = tables.transpose().map_err(Error::writing(folder));
        Ok(Files {
            folder: folder.to_owned(),
            tables: engine.comm().agree(tables)?,
        })
    }

    /// `statistics` are the least value, the greatest and the root mean square of each field.
    pub fn add_row(
        &mut self,
        engine: &mut Engine,
        recipe: &Recipe,
        statistics: &[[f64; 3]],
    ) -> Result<()> {
        let mut values = vec![engine.clock.time(), coming_time_step(engine, recipe)?];
        for (_, fields) in totals(&engine.model.clone()) {
            let (quantity, factor) = match fields.len() {
                3 => (Measured::Length, 1.0),
                // The stock program's Alfven speed is B / sqrt(rho), without the 4 pi that ours has.
                _ => (Measured::AlfvenSpeed, (4.0 * f64::consts::PI).sqrt()),
            };
            let measures = [Measure::Min, Measure::Squares, Measure::Max];
            values.extend((engine.measure(quantity, measures, &fields)?).map(|it| factor * it));
        }
        values.extend(
            statistics
                .iter()
                .flat_map(|&[min, max, rms]| [min, rms, max]),
        );
        let cells = Vec::from_iter(values.into_iter().map(scientific));
        let row = format!("{} {}\n", engine.clock.step(), cells.join(" "));
        self.write(engine, SERIES, |tables| {
            tables.series.append(row.as_bytes())
        })
    }

    /// Writes the middle plane across z of each field. It is one file, however many ranks there are.
    pub fn add_slices(&mut self, engine: &mut Engine) -> Result<()> {
        let (model, clock) = (engine.model.clone(), engine.clock);
        let ([nx, ny, nz], mut plane) = (engine.grid.size, engine.grid.interior());
        plane.start[2] += nz / 2;
        plane.end[2] = plane.start[2] + 1;
        let (plane, step) = (Selection::of_box(plane), step_name(clock.step()));
        let folder = self.folder.join(SLICES).join(&step);
        for field in FieldId::all(&model) {
            let own = engine.read_owned(field, Side::In, &plane)?;
            let parts = engine.comm().gather_on_first(own)?;
            let written = parts.map_or(Ok(()), |parts| {
                let mut data = vec![0; parts.iter().map(Vec::len).sum()];
                engine.assemble(&plane, &parts, &mut data)?;
                let (name, z) = (&model[field].name, nz / 2);
                let file = format!("{name}-segment-at_0_0_{z}-dims_{nx}_{ny}-{step}.slice");
                let path = folder.join(file);
                let written = fs::create_dir_all(&folder).and_then(|()| fs::write(&path, data));
                written.map_err(Error::writing(&path))
            });
            engine.comm().agree(written)?;
        }
        let row = format!("{},{:?}\n", clock.step(), clock.time());
        self.write(engine, SLICE_INDEX, |it| it.slices.append(row.as_bytes()))
    }

    /// Flushes the rows to the disk. Call it before writing a snapshot, so that a restart finds all rows up to there.
    pub fn sync(&mut self, engine: &Engine) -> Result<()> {
        self.write(engine, SERIES, |tables| tables.series.sync())?;
        self.write(engine, SLICE_INDEX, |tables| tables.slices.sync())
    }

    fn write(
        &mut self,
        engine: &Engine,
        name: &str,
        work: impl FnOnce(&mut Tables) -> io::Result<()>,
    ) -> Result<()> {
        let written = self.tables.as_mut().map_or(Ok(()), work);
        let path = self.folder.join(name);
        engine.comm().agree(written.map_err(Error::writing(&path)))
    }
}

impl Tables {
    fn open(
        engine: &mut Engine,
        folder: &Path,
        own_earlier: Option<&Path>,
        foreign_earlier: Option<&Path>,
    ) -> io::Result<Self> {
        let (frame, model, step) = (engine.frame(), &engine.model, engine.clock.step());
        let ([nx, ny, nz], [dx, dy, dz]) = (frame.size, frame.spacing);
        replace_file(&folder.join(GRID), |file| {
            writeln!(file, "nxgrid,nygrid,nzgrid,dsx,dsy,dsz")?;
            writeln!(file, "{nx},{ny},{nz},{dx:?},{dy:?},{dz:?}")
        })?;

        let earlier = own_earlier.or(foreign_earlier);
        let stays = earlier.is_some_and(|it| it.canonicalize().ok() == folder.canonicalize().ok());
        let sink = engine.comm().sink();
        // After a run of Astaroth, the slices of the present step go too, since it may have cut them into other segments.
        let first_foreign = match stays {
            true => step + u64::from(own_earlier.is_some()),
            false => 0,
        };
        clear_slices(folder, first_foreign, sink)?;

        let totals = totals(model).map(|(name, _)| name);
        let measured = totals.chain(model.fields.iter().map(|field| field.name.as_str()));
        let columns = measured.map(|name| format!("  {name}_min  {name}_rms  {name}_max"));
        let names = format!("step  t_step  dt{}", String::from_iter(columns));
        let open = |name: &str, names: &str, earlier: Option<&Path>| {
            let earlier = earlier
                .map(|it| it.join(name))
                .map(|file| Earlier { file, step });
            SeriesFile::open(&folder.join(name), names, earlier, sink)
        };
        Ok(Tables {
            series: open(SERIES, &names, earlier)?,
            slices: open(SLICE_INDEX, "step,t", earlier.filter(|_| stays))?,
        })
    }
}

fn step_name(step: u64) -> String {
    format!("step_{step:012}")
}

/// Moves the slices from step `first` on out of the way, since Astaroth's scripts fail on slices that the index does not list.
fn clear_slices(folder: &Path, first: u64, sink: &Sink) -> io::Result<()> {
    let (slices, replaced) = (folder.join(SLICES), folder.join(REPLACED_SLICES));
    if !slices.exists() {
        return Ok(());
    }
    let mut has_moved = false;
    for entry in fs::read_dir(slices)?.collect::<io::Result<Vec<_>>>()? {
        let name = entry.file_name();
        let step = name
            .to_str()
            .and_then(|it| it.strip_prefix("step_")?.parse().ok());
        if step.is_some_and(|step: u64| step >= first) {
            let place = replaced.join(name);
            fs::create_dir_all(&replaced)?;
            if place.exists() {
                set_aside(&place)?;
            }
            fs::rename(entry.path(), place)?;
            has_moved = true;
        }
    }
    if has_moved {
        let note = format!(
            "an earlier run's slices from step {first} on are in {}",
            replaced.display()
        );
        sink.tell(Notice::Note(note));
    }
    Ok(())
}

/// Those of `TOTALS` whose fields the model has.
fn totals(model: &Model) -> impl Iterator<Item = (&str, Vec<FieldId>)> {
    TOTALS.into_iter().filter_map(|(name, fields)| {
        let fields = fields.iter().map(|field| FieldId::named(model, field));
        Some((name, fields.collect::<Option<_>>()?))
    })
}

/// The length of the next step. If it cannot be known before that step runs, the length of the last one.
fn coming_time_step(engine: &mut Engine, recipe: &Recipe) -> Result<f64> {
    let (Some(foresight), Some(TimeStep::Parameter(dt))) = (recipe.foresight, recipe.time_step)
    else {
        let fixed = fixed_time_step(
            recipe.time_step,
            &recipe.assigned,
            &mut engine.host.settings,
        );
        return Ok(fixed.unwrap_or(engine.clock.dt()));
    };
    engine.run(|host, running, clock| {
        // The step will compute its length again, so restore the random state and `dt` afterwards.
        let (random, last) = (host.random, parameter_value(&mut host.settings, dt));
        let length = host.run(foresight, clock.moment(clock.step()), running)?;
        host.random = random;
        last.map_or(Ok(()), |last| host.give(dt, &last))?;
        Ok(length.map_or(f64::NAN, |length| length.as_f64()))
    })
}

/// As `%e` in C.
fn scientific(value: f64) -> String {
    let text = format!("{value:.6e}");
    let parts = text.split_once('e');
    match parts.and_then(|(digits, power)| Some((digits, power.parse::<i32>().ok()?))) {
        Some((digits, power)) => format!("{digits}e{power:+03}"),
        None => text.to_lowercase(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_spelt_as_c_spells_them() {
        assert_eq!(
            [0.0, -0.04215906, 1e100, f64::NAN, f64::NEG_INFINITY].map(scientific),
            [
                "0.000000e+00",
                "-4.215906e-02",
                "1.000000e+100",
                "nan",
                "-inf"
            ]
        );
    }
}
