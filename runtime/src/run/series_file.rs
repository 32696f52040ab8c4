//! The file of the time series, from which no row is ever lost.
//!
//! A new run renames an old series, and starts its own. A restart may find rows beyond its snapshot. It keeps them as
//! long as it computes the same rows again. From the first that differs, they move to a file whose name ends with
//! [`REPLACED`]. So the series ends up as that of an unbroken run.

use crate::Notice;
use crate::monitor::Sink;
use crate::snapshot::{replace_file, set_aside};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const REPLACED: &str = ".replaced";

/// The series of the run that a restart continues.
pub(super) struct Earlier {
    pub file: PathBuf,
    /// The step of the restart. Rows from there on will be computed again.
    pub step: u64,
}

pub(super) struct SeriesFile {
    path: PathBuf,
    file: File,
    /// With the end of its line.
    header: String,
    /// The bytes that belong to this run's history.
    settled: u64,
    /// The bytes after those, which an earlier run wrote.
    leftover: u64,
}

impl SeriesFile {
    /// Starts the file with the rows of `earlier`, if that has the same line of `names`.
    pub fn open(
        path: &Path,
        names: &str,
        earlier: Option<Earlier>,
        sink: &Sink,
    ) -> io::Result<Self> {
        let header = format!("{names}\n");
        let mut history = None;
        if let Some(earlier) = earlier {
            let length = length_before(&earlier.file, &header, earlier.step)?;
            history = length.map(|length| (earlier.file, length));
        }
        let is_own = |file: &Path| path.canonicalize().ok() == file.canonicalize().ok();
        if !history.as_ref().is_some_and(|(file, _)| is_own(file)) {
            if path.exists() {
                sink.tell(Notice::Note(format!(
                    "this run does not continue the series in its folder, or has other columns; \
                     the old rows are in {}",
                    set_aside(path)?.display()
                )));
            }
            replace_file(path, |file| match &history {
                Some((rows, length)) => {
                    io::copy(&mut File::open(rows)?.take(*length), file).map(drop)
                }
                None => file.write_all(header.as_bytes()),
            })?;
        }
        let file = File::options().read(true).write(true).open(path)?;
        let settled = history.map_or(header.len() as u64, |(_, length)| length);
        Ok(SeriesFile {
            leftover: file.metadata()?.len().saturating_sub(settled),
            path: path.to_owned(),
            file,
            header,
            settled,
        })
    }

    pub fn append(&mut self, row: &[u8]) -> io::Result<()> {
        let mut found = vec![0; row.len().min(self.leftover as usize)];
        self.file.read_exact_at(&mut found, self.settled)?;
        if found == row {
            self.leftover -= row.len() as u64;
        } else {
            self.move_leftover()?;
            self.file.write_all_at(row, self.settled)?;
        }
        self.settled += row.len() as u64;
        Ok(())
    }

    /// Makes the file on the disk this run's history, and no more.
    pub fn sync(&mut self) -> io::Result<()> {
        self.move_leftover()?;
        self.file.sync_data()
    }

    /// The rows are on the disk in their new place before they leave the old.
    fn move_leftover(&mut self) -> io::Result<()> {
        if self.leftover == 0 {
            return Ok(());
        }
        let mut path = self.path.clone();
        path.as_mut_os_string().push(REPLACED);
        if length_before(&path, &self.header, 0)?.is_none() {
            if path.exists() {
                set_aside(&path)?;
            }
            replace_file(&path, |file| file.write_all(self.header.as_bytes()))?;
        }
        let mut replaced = File::options().read(true).append(true).open(&path)?;
        end_line(&mut replaced)?;
        self.file.seek(SeekFrom::Start(self.settled))?;
        io::copy(&mut self.file, &mut replaced)?;
        end_line(&mut replaced)?;
        replaced.sync_all()?;
        self.file.set_len(self.settled)?;
        self.leftover = 0;
        Ok(())
    }
}

/// A kill may have left the last row torn.
fn end_line(file: &mut File) -> io::Result<()> {
    let mut last = [0];
    file.read_exact_at(&mut last, file.metadata()?.len().saturating_sub(1))?;
    file.write_all(if last == *b"\n" { b"" } else { b"\n" })
}

/// The bytes of a file's header and of its whole rows before `step`. None unless it has this header.
fn length_before(path: &Path, header: &str, step: u64) -> io::Result<Option<u64>> {
    if !path.exists() {
        return Ok(None);
    }
    let (mut rows, mut row) = (BufReader::new(File::open(path)?), Vec::new());
    let mut length = rows.read_until(b'\n', &mut row)?;
    if !row.ends_with(b"\n") || row.trim_ascii_end() != header.trim_end().as_bytes() {
        return Ok(None);
    }
    loop {
        row.clear();
        rows.read_until(b'\n', &mut row)?;
        if !row.ends_with(b"\n") || step_of(&row).is_some_and(|own| own >= step) {
            return Ok(Some(length as u64));
        }
        length += row.len();
    }
}

fn step_of(row: &[u8]) -> Option<u64> {
    let first = row.split(|byte| b", ".contains(byte)).next()?;
    str::from_utf8(first).ok()?.parse().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;
    use std::fs;

    /// Random fresh starts, restarts, changes of the columns and kills, in one folder.
    #[test]
    fn every_row_that_was_ever_written_stays_in_the_folder() -> io::Result<()> {
        for seed in 0..20 {
            let (folder, mut random) = (tempfile::tempdir()?, fastrand::Rng::with_seed(seed));
            let path = folder.path().join("series.csv");
            let mut written = BTreeSet::new();
            for _ in 0..8 {
                let columns = ["step", ["a", "a", "a", "b"][random.usize(..4)]].map(String::from);
                let (step, physics) = (random.u64(0..6), random.u8(0..2));
                let file = path.clone();
                let earlier = (step > 0).then_some(Earlier { file, step });
                let mut series =
                    SeriesFile::open(&path, &columns.join(","), earlier, &Sink::default())?;
                let rows = (step..step + random.u64(1..5)).map(|at| format!("{at},{physics}\n"));
                let rows = Vec::from_iter(rows);
                for row in &rows {
                    series.append(row.as_bytes())?;
                    written.insert((columns.join(","), row.trim_end().to_owned()));
                }
                if random.bool() {
                    series.sync()?;
                    assert!(fs::read_to_string(&path)?.ends_with(&rows.concat()));
                } else {
                    File::options().append(true).open(&path)?.write_all(b"9")?;
                }
                let mut found = BTreeSet::new();
                for entry in fs::read_dir(&folder)? {
                    let text = fs::read_to_string(entry?.path())?;
                    let (header, rows) = text.split_once('\n').unwrap();
                    found.extend(rows.lines().map(|row| (header.to_owned(), row.to_owned())));
                }
                assert!(written.is_subset(&found), "seed {seed}");
            }
        }
        Ok(())
    }
}
