//! Decides what becomes of the samples that a folder already has. As with the time series, none is ever lost.
//!
//! A new run moves old samples to `samples.old1`. A restart may find samples beyond its snapshot. It keeps them as long
//! as it computes the same samples again. From the first that differs, they move to `samples.replaced1`. So the files
//! end up as those of an unbroken run.

use super::layout::{self, SampleLayout};
use super::most_held;
use super::table::{LIST, SampleFiles, SampleRows};
use crate::monitor::Sink;
use crate::{Error, Notice, Result};
use std::fs;
use std::path::{Path, PathBuf};

pub(super) struct Ledger {
    run: PathBuf,
    table: SampleFiles,
    /// The lines in `samples.csv` of the samples that an earlier run took beyond this run's present step.
    leftover: Vec<String>,
}

impl Ledger {
    /// `earlier` is the folder of the run that this one continues, and the step at which it takes over.
    pub fn open(
        run: &Path,
        layouts: &[SampleLayout],
        earlier: Option<(&Path, u64)>,
        sink: &Sink,
    ) -> Result<Self> {
        let history = earlier.and_then(|(folder, step)| {
            let is_own = is_same(folder, run);
            let (table, mut lines) = SampleFiles::open(folder, layouts, is_own)?;
            let steps = lines
                .iter()
                .map(|line| line.split_once(',')?.0.parse().ok());
            let steps: Vec<u64> = steps.collect::<Option<_>>()?;
            let settled = steps.partition_point(|&own| own < step);
            lines.truncate(table.rows());
            let later = lines.split_at_checked(settled)?.1.to_vec();
            lines.truncate(settled);
            Some((table, lines, later, is_own))
        });
        let (table, leftover) = match history {
            Some((mut table, _, later, true)) => table.pop(&[]).map(|()| (table, later))?,
            history => {
                clear(run, layouts, sink)?;
                let mut table = SampleFiles::create(run, layouts)?;
                if let Some((from, lines, ..)) = history {
                    copy(&from, 0, &lines, &mut table)?;
                }
                (table, Vec::new())
            }
        };
        Ok(Ledger {
            run: run.to_owned(),
            table,
            leftover,
        })
    }

    /// Whether the run's history has no sample yet.
    pub fn is_empty(&self) -> bool {
        self.settled() == 0
    }

    fn settled(&self) -> usize {
        self.table.rows() - self.leftover.len()
    }

    pub fn append(&mut self, mut rows: SampleRows) -> Result<()> {
        let comparable = self.leftover.len().min(rows.lines.len());
        let old = (self.table).read(self.settled(), &self.leftover[..comparable])?;
        let widths = Vec::from_iter(self.table.layouts.iter().map(SampleLayout::row_bytes));
        let is_same = |&row: &usize| {
            let mut arrays = old.arrays.iter().zip(&rows.arrays).zip(&widths);
            old.lines[row] == rows.lines[row]
                && arrays.all(|((old, new), &width)| {
                    old[row * width..][..width] == new[row * width..][..width]
                })
        };
        let same = (0..comparable).take_while(is_same).count();
        self.leftover.drain(..same);
        rows.lines.drain(..same);
        for (array, width) in rows.arrays.iter_mut().zip(widths) {
            array.drain(..same * width);
        }
        if rows.lines.is_empty() {
            return Ok(());
        }
        self.move_leftover()?;
        self.table.push(&rows)
    }

    /// Moves away the leftover samples, so that the files hold only this run's history, and flushes them to the disk.
    pub fn sync(&mut self) -> Result<()> {
        self.move_leftover()?;
        self.table.sync()
    }

    /// The copy is flushed to the disk before the originals are removed, so that a crash loses nothing.
    fn move_leftover(&mut self) -> Result<()> {
        if self.leftover.is_empty() {
            return Ok(());
        }
        let folder = free_name(&self.run, "samples.replaced");
        let mut replaced = SampleFiles::create(&folder, &self.table.layouts)?;
        copy(&self.table, self.settled(), &self.leftover, &mut replaced)?;
        replaced.sync()?;
        self.table.pop(&std::mem::take(&mut self.leftover))
    }
}

pub(super) fn is_same(a: &Path, b: &Path) -> bool {
    a.canonicalize().ok() == b.canonicalize().ok()
}

/// Moves the samples in a folder to `samples.oldN`, with any other file that has the name of one of these layouts.
pub(super) fn clear(run: &Path, layouts: &[SampleLayout], sink: &Sink) -> Result<()> {
    let old = SampleLayout::all_in(run).ok();
    let arrays = old.iter().flatten().chain(layouts).map(|it| &*it.file);
    let (aside, mut has_moved) = (free_name(run, "samples.old"), false);
    // `samples.json` moves last, so that if this run is killed, the next can still find the remaining files.
    for name in arrays.chain([LIST, layout::FILE]) {
        let (from, to) = (run.join(name), aside.join(name));
        if from.symlink_metadata().is_ok() {
            fs::create_dir_all(to.parent().expect("it lies in a folder"))
                .and_then(|()| fs::rename(&from, &to))
                .map_err(Error::writing(&to))?;
            has_moved = true;
            if let Some((folder, _)) = name.split_once('/') {
                let _stays_unless_empty = fs::remove_dir(run.join(folder));
            }
        }
    }
    if has_moved {
        sink.tell(Notice::Note(format!(
            "this run does not continue the samples in its folder, or takes other ones; the old are in {}",
            aside.display()
        )));
    }
    Ok(())
}

fn free_name(run: &Path, stem: &str) -> PathBuf {
    let mut names = (1u64..).map(|number| run.join(format!("{stem}{number}")));
    let free = names.find(|name| name.symlink_metadata().is_err());
    free.expect("some name is free")
}

/// Appends samples of `from` to `to`, starting with number `first`. `lines` are their lines in `samples.csv`.
fn copy(from: &SampleFiles, first: usize, lines: &[String], to: &mut SampleFiles) -> Result<()> {
    let at_once = most_held(from.layouts.iter().map(SampleLayout::row_bytes).sum());
    let mut pieces = (first..).step_by(at_once).zip(lines.chunks(at_once));
    pieces.try_for_each(|(first, lines)| to.push(&from.read(first, lines)?))
}

#[cfg(test)]
mod tests {
    use super::super::SampleAxis;
    use super::*;
    use alfven_ir::Type;
    use std::collections::BTreeSet;
    use std::io::Write;

    /// Each sample of the table in a folder: its line, and its first byte.
    fn samples_in(folder: &Path) -> Vec<(String, u8)> {
        let layouts = SampleLayout::all_in(folder).unwrap();
        let (table, lines) = SampleFiles::open(folder, &layouts, false).unwrap();
        let SampleRows { lines, arrays } = table.read(0, &lines).unwrap();
        let bytes = arrays[0].iter().step_by(layouts[0].row_bytes()).copied();
        lines.into_iter().zip(bytes).collect()
    }

    /// Random fresh starts, restarts, changes of the layout and kills, in one folder.
    #[test]
    fn every_sample_that_was_ever_written_stays_in_the_folder() -> Result<()> {
        for seed in 0..10 {
            let (folder, mut random) =
                (tempfile::tempdir().unwrap(), fastrand::Rng::with_seed(seed));
            let (run, mut written) = (folder.path(), BTreeSet::new());
            for _ in 0..8 {
                let axes = vec![SampleAxis::counting(
                    "point",
                    [1, 1, 1, 2][random.usize(..4)],
                )];
                let layouts = [SampleLayout::new("probes", "P", Type::F32, axes)];
                let (step, physics) = (random.u64(0..6), random.u8(0..2));
                let earlier = (step > 0).then_some((run, step));
                let mut ledger = Ledger::open(run, &layouts, earlier, &Sink::default())?;
                let steps = step..step + random.u64(1..5);
                let own = Vec::from_iter(steps.map(|at| (format!("{at},0.0\n"), physics)));
                for batch in own.chunks(random.usize(1..4)) {
                    ledger.append(SampleRows {
                        lines: batch.iter().map(|(line, _)| line.clone()).collect(),
                        arrays: vec![vec![physics; batch.len() * layouts[0].row_bytes()]],
                    })?;
                }
                if random.bool() {
                    ledger.sync()?;
                    assert!(samples_in(run).ends_with(&own), "seed {seed}");
                    assert!(crate::npy::NpyFile::open(&run.join("probes/P.npy")).is_ok());
                } else {
                    for torn in [LIST, "probes/P.npy"] {
                        let file = fs::File::options().append(true).open(run.join(torn));
                        file.unwrap().write_all(b"9").unwrap();
                    }
                }
                written.extend(own);
                let inner = fs::read_dir(run).unwrap().map(|it| it.unwrap().path());
                let tables = inner.chain([run.to_owned()]);
                let tables = tables.filter(|folder| folder.join(LIST).exists());
                let found = BTreeSet::from_iter(tables.flat_map(|folder| samples_in(&folder)));
                assert!(written.is_subset(&found), "seed {seed}");
            }
        }
        Ok(())
    }
}
