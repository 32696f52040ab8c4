//! The XDMF files that list the snapshots of a run.
//!
//! A new snapshot is written over the closing tags, and an old one is blanked where it stands, so neither
//! costs more in a long run than in a short one. The files are written anew when half of them is blank.
//! They hold nothing that the manifests lack, so the next run mends what a kill leaves of them.

use super::files::{replace_file, unless_absent};
use super::manifest::Manifest;
use super::xdmf::{self, Viewer};
use crate::disk::Disk;
use std::collections::VecDeque;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

/// Their entries have the same lengths, as they differ only in the order of some numbers.
const FILES: [(&str, Viewer); 2] = [
    ("run.xdmf", Viewer::ParaView),
    ("visit.xdmf", Viewer::VisIt),
];

pub(super) struct Index {
    run: PathBuf,
    disk: &'static dyn Disk,
    /// Of each entry, oldest first.
    lengths: VecDeque<usize>,
    /// The blank bytes before the first entry.
    blank: usize,
    /// The bytes of all entries.
    filled: usize,
}

impl Index {
    /// Lists these snapshots, each with the name of its folder. With none, there is no file.
    pub fn write<Snapshots: Iterator<Item = (String, Manifest)>>(
        run: &Path,
        disk: &'static dyn Disk,
        snapshots: impl Fn() -> Snapshots,
    ) -> io::Result<Self> {
        let mut lengths = VecDeque::new();
        for (name, viewer) in FILES {
            let (path, mut snapshots) = (run.join(name), snapshots().peekable());
            lengths.clear();
            if snapshots.peek().is_none() {
                unless_absent(fs::remove_file(path))?;
                continue;
            }
            replace_file(&path, |file| {
                let mut file = BufWriter::new(file);
                file.write_all(xdmf::OPENING.as_bytes())?;
                for (folder, manifest) in snapshots {
                    let entry = xdmf::entry(&manifest, &format!("{folder}/"), viewer);
                    lengths.push_back(entry.len());
                    file.write_all(entry.as_bytes())?;
                }
                file.write_all(xdmf::CLOSING.as_bytes())?;
                file.flush()
            })?;
        }
        Ok(Index {
            run: run.to_owned(),
            disk,
            blank: 0,
            filled: lengths.iter().sum(),
            lengths,
        })
    }

    /// Adds a snapshot, and takes out the oldest until `count` are left. After false or an error, the
    /// files must be written anew.
    pub fn update(&mut self, folder: &str, manifest: &Manifest, count: usize) -> io::Result<bool> {
        let start = xdmf::OPENING.len() + self.blank;
        let end = start + self.filled;
        let entries = FILES.map(|(_, viewer)| xdmf::entry(manifest, &format!("{folder}/"), viewer));
        self.lengths.push_back(entries[0].len());
        let surplus = self.lengths.len().saturating_sub(count);
        let removed: usize = self.lengths.drain(..surplus).sum();
        self.blank += removed;
        self.filled = self.filled + entries[0].len() - removed;
        if self.blank > self.filled {
            return Ok(false);
        }
        for ((name, _), entry) in FILES.into_iter().zip(entries) {
            let file = File::options().write(true).open(self.run.join(name))?;
            if file.metadata()?.len() != (end + xdmf::CLOSING.len()) as u64 {
                return Ok(false);
            }
            let write =
                |text: &str, at: usize| self.disk.write_at(&file, text.as_bytes(), at as u64);
            write(&(entry + xdmf::CLOSING), end).inspect_err(|_| {
                // This needs no new space, so the old entries stay readable on a full disk.
                let _ = write(xdmf::CLOSING, end);
                let _ = file.set_len((end + xdmf::CLOSING.len()) as u64);
            })?;
            write(&" ".repeat(removed), start)?;
        }
        Ok(true)
    }
}
