//! The files of a run's samples: `samples.csv` with a line for each, and arrays with a row for each.
//!
//! A row is written first, then the header of its file is updated, and only then does `samples.csv` list it. So at any instant
//! each file can be read, and each array has at least the listed samples. The code calls these files together a *table*.

use super::layout::{self, SampleLayout};
use crate::npy::{self, HEADER_BYTES, NpyFile};
use crate::snapshot::replace_file;
use crate::{Error, Result};
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

pub(crate) const LIST: &str = "samples.csv";
const HEADING: &str = "step,time\n";

/// Some samples.
#[derive(PartialEq)]
pub(super) struct SampleRows {
    /// Their lines of `samples.csv`, each with its newline.
    pub lines: Vec<String>,
    /// The rows of each array, one after another.
    pub arrays: Vec<Vec<u8>>,
}

impl SampleRows {
    pub fn none(arrays: usize) -> Self {
        SampleRows {
            lines: Vec::new(),
            arrays: vec![Vec::new(); arrays],
        }
    }
}

/// An open file, with its path for error messages.
struct Named(File, PathBuf);

impl Named {
    fn open(path: PathBuf, is_written: bool) -> io::Result<Self> {
        let file = File::options().read(true).write(is_written).open(&path)?;
        Ok(Named(file, path))
    }

    fn create(path: PathBuf, contents: &[u8]) -> Result<Self> {
        let folder = path.parent().expect("it lies in a folder");
        fs::create_dir_all(folder)
            .and_then(|()| replace_file(&path, |file| file.write_all(contents)))
            .and_then(|()| Named::open(path.clone(), true))
            .map_err(Error::writing(&path))
    }

    fn change(&self, work: impl FnOnce(&File) -> io::Result<()>) -> Result<()> {
        work(&self.0).map_err(Error::writing(&self.1))
    }
}

pub(super) struct SampleFiles {
    pub layouts: Vec<SampleLayout>,
    arrays: Vec<Named>,
    list: Named,
    /// The number of samples.
    rows: usize,
    list_bytes: u64,
}

impl SampleFiles {
    /// A table without samples. It replaces files of the same names.
    pub fn create(folder: &Path, layouts: &[SampleLayout]) -> Result<Self> {
        let create =
            |layout: &SampleLayout| Named::create(folder.join(&layout.file), &header(layout, 0));
        let table = SampleFiles {
            layouts: layouts.to_vec(),
            arrays: layouts.iter().map(create).collect::<Result<_>>()?,
            list: Named::create(folder.join(LIST), HEADING.as_bytes())?,
            rows: 0,
            list_bytes: HEADING.len() as u64,
        };
        let text = serde_json::to_vec(layouts).expect("layouts can be written");
        Named::create(folder.join(layout::FILE), &text).map(|_| table)
    }

    /// Opens the table in a folder, and returns it with the complete lines of `samples.csv`. None unless it has exactly these
    /// layouts, in any order.
    pub fn open(
        folder: &Path,
        layouts: &[SampleLayout],
        is_written: bool,
    ) -> Option<(Self, Vec<String>)> {
        let found = SampleLayout::all_in(folder).ok()?;
        if found.len() != layouts.len() || !layouts.iter().all(|layout| found.contains(layout)) {
            return None;
        }
        let list = Named::open(folder.join(LIST), is_written).ok()?;
        let text = io::read_to_string(&list.0).ok()?;
        let whole = &text[..=text.rfind('\n')?];
        let mut lines = whole.split_inclusive('\n').map(str::to_owned);
        lines.next().filter(|it| it.trim() == HEADING.trim())?;
        let lines = Vec::from_iter(lines);
        let open = |layout: &SampleLayout| {
            let path = folder.join(&layout.file);
            let samples = *NpyFile::open_growing(&path).ok()?.shape().first()?;
            let (array, mut start) = (Named::open(path, is_written).ok()?, [0; HEADER_BYTES]);
            array.0.read_exact_at(&mut start, 0).ok()?;
            (start[..] == header(layout, samples)).then_some((array, samples))
        };
        let (arrays, counts): (_, Vec<usize>) = layouts.iter().map(open).collect::<Option<_>>()?;
        // After a loss of power, an array may lack samples that are listed. Those up to the last snapshot were flushed.
        let rows = counts.into_iter().fold(lines.len(), usize::min);
        let lost: usize = lines[rows..].iter().map(String::len).sum();
        let table = SampleFiles {
            layouts: layouts.to_vec(),
            arrays,
            list,
            rows,
            list_bytes: (whole.len() - lost) as u64,
        };
        Some((table, lines))
    }

    pub fn rows(&self) -> usize {
        self.rows
    }

    /// Reads one sample for each of `lines`, starting with number `first`.
    pub fn read(&self, first: usize, lines: &[String]) -> Result<SampleRows> {
        let read = |(Named(file, path), layout): (&Named, &SampleLayout)| {
            let mut bytes = vec![0; lines.len() * layout.row_bytes()];
            file.read_exact_at(&mut bytes, offset(layout, first))
                .map_err(Error::reading(path))?;
            Ok(bytes)
        };
        Ok(SampleRows {
            arrays: self.each_array().map(read).collect::<Result<_>>()?,
            lines: lines.to_vec(),
        })
    }

    pub fn push(&mut self, rows: &SampleRows) -> Result<()> {
        for ((array, layout), bytes) in self.each_array().zip(&rows.arrays) {
            assert_eq!(bytes.len(), rows.lines.len() * layout.row_bytes());
            array.change(|file| file.write_all_at(bytes, offset(layout, self.rows)))?;
        }
        self.rows += rows.lines.len();
        let (text, end) = (rows.lines.concat(), self.list_bytes);
        self.list_bytes += text.len() as u64;
        self.write_headers()?;
        self.list
            .change(|file| file.write_all_at(text.as_bytes(), end))
    }

    /// Removes the last samples, whose lines are `lines`, and any unfinished sample that a killed run has left after them.
    pub fn pop(&mut self, lines: &[String]) -> Result<()> {
        self.rows -= lines.len();
        self.list_bytes -= lines.iter().map(|line| line.len() as u64).sum::<u64>();
        self.list.change(|file| file.set_len(self.list_bytes))?;
        self.write_headers()?;
        self.each_array().try_for_each(|(array, layout)| {
            array.change(|file| file.set_len(offset(layout, self.rows)))
        })
    }

    pub fn sync(&self) -> Result<()> {
        let mut files = self.arrays.iter().chain([&self.list]);
        files.try_for_each(|file| file.change(File::sync_data))
    }

    fn each_array(&self) -> impl Iterator<Item = (&Named, &SampleLayout)> {
        self.arrays.iter().zip(&self.layouts)
    }

    fn write_headers(&self) -> Result<()> {
        self.each_array().try_for_each(|(array, layout)| {
            array.change(|file| file.write_all_at(&header(layout, self.rows), 0))
        })
    }
}

fn header(layout: &SampleLayout, samples: usize) -> Vec<u8> {
    let header = npy::header(layout.element, &layout.shape(samples));
    assert_eq!(header.len(), HEADER_BYTES, "a sample has at most two axes");
    header
}

fn offset(layout: &SampleLayout, row: usize) -> u64 {
    HEADER_BYTES as u64 + row as u64 * layout.row_bytes() as u64
}
