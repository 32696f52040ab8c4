//! The folder of a run, which is sound at every instant.
//!
//! A snapshot is written as [`DRAFT`] and synced. Then the link [`NEXT`] names it, the draft takes its
//! name, and [`NEXT`] replaces [`LATEST`]. A folder that [`NEXT`] still names was never the latest, so a
//! later run may remove it unasked. An old snapshot leaves by way of [`TRASH`], and so is never seen in part.

use super::files::{link, replace_file, set_aside, sync_names, unless_absent, write_synced};
use super::manifest::{self, Manifest};
use super::{Snapshot, xdmf};
use crate::{Clock, Error, Result};
use std::fs::{self, File, TryLockError};
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};

pub(super) const LATEST: &str = "latest";
pub(super) const DRAFT: &str = ".draft";
const NEXT: &str = ".next";
const TRASH: &str = ".trash";
const RUN_XDMF: &str = "run.xdmf";
const SNAPSHOT_XDMF: &str = "fields.xdmf";

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FolderOptions {
    pub keep: Option<NonZeroUsize>,
    pub overwrite: bool,
}

pub(super) struct Folder {
    path: PathBuf,
    /// Holds the lock, and syncs the names.
    handle: File,
    keep: Option<NonZeroUsize>,
    /// Of its snapshots, oldest first.
    clocks: Vec<Clock>,
}

pub(super) fn name_of(step: u64) -> String {
    format!("step-{step:09}")
}

fn step_of(name: &Path) -> Option<u64> {
    let name = name.to_str()?;
    name.strip_prefix("step-")?
        .parse()
        .ok()
        .filter(|&step| name == name_of(step))
}

/// The steps of the snapshots in `run`, in rising order.
pub(super) fn saved_steps(run: &Path) -> io::Result<Vec<u64>> {
    let mut steps = Vec::new();
    for entry in fs::read_dir(run)? {
        steps.extend(step_of(entry?.file_name().as_ref()));
    }
    steps.sort_unstable();
    Ok(steps)
}

/// The snapshot that a path stands for. Many ways to copy a folder drop the link [`LATEST`].
pub(super) fn meant_by(given: &Path) -> PathBuf {
    let is_lost_link = given.ends_with(LATEST) && !given.exists();
    let run = given.parent().filter(|_| is_lost_link).unwrap_or(given);
    let run = Path::new(".").join(run);
    if run.join(LATEST).exists() {
        return run.join(LATEST);
    }
    let newest = saved_steps(&run).ok().and_then(|mut steps| steps.pop());
    let newest = newest.filter(|_| !given.join(manifest::FILE).exists());
    newest.map_or_else(|| given.to_owned(), |step| run.join(name_of(step)))
}

impl Folder {
    /// Locks the folder and clears the way, or refuses if that would lose a snapshot unasked.
    pub fn open(path: &Path, options: FolderOptions, restart: Option<&Snapshot>) -> Result<Self> {
        let failed = || Error::io(format!("cannot use the folder {}", path.display()));
        let handle = fs::create_dir_all(path)
            .and_then(|()| File::open(path))
            .map_err(failed())?;
        // Some network file systems have no locks, and must still be usable.
        if let Err(TryLockError::WouldBlock) = handle.try_lock() {
            return Err(Error::Invalid(format!(
                "another run is writing to {}",
                path.display()
            )));
        }
        let mut folder = Folder {
            path: path.to_owned(),
            handle,
            keep: options.keep,
            clocks: Vec::new(),
        };
        let resumed = restart
            .filter(|snapshot| folder.holds(snapshot))
            .map(|snapshot| snapshot.clock().step());
        let mut kept = saved_steps(path).map_err(failed())?;
        let in_the_way = kept.split_off(kept.partition_point(|&step| Some(step) <= resumed));
        let unfinished = fs::read_link(path.join(NEXT))
            .ok()
            .and_then(|name| step_of(&name));
        if let Some(step) = in_the_way
            .iter()
            .rfind(|&&step| Some(step) != unfinished && !options.overwrite)
        {
            return Err(Error::Invalid(format!(
                "{} already holds a run that reached step {step}: restart from {}, choose another folder, or ask \
                 to overwrite it (--overwrite)",
                path.display(),
                path.join(LATEST).display()
            )));
        }
        folder.clocks = kept
            .iter()
            .filter_map(|&step| Some(folder.snapshot(step)?.clock()))
            .collect();
        folder
            .clear(&in_the_way, restart.filter(|_| resumed.is_some()))
            .map_err(failed())?;
        Ok(folder)
    }

    /// Whether the run goes on from a snapshot of this folder.
    pub fn continues(&self) -> bool {
        !self.clocks.is_empty()
    }

    fn snapshot(&self, step: u64) -> Option<Snapshot> {
        Snapshot::open(self.path.join(name_of(step))).ok()
    }

    fn holds(&self, snapshot: &Snapshot) -> bool {
        let own = self.snapshot(snapshot.clock().step());
        own.is_some_and(|own| own.manifest.checksum == snapshot.manifest.checksum)
    }

    /// Removes these snapshots and what a killed run left, and makes `resumed` the latest.
    fn clear(&self, steps: &[u64], resumed: Option<&Snapshot>) -> io::Result<()> {
        let latest = self.path.join(LATEST);
        if latest
            .symlink_metadata()
            .is_ok_and(|found| !found.is_symlink())
        {
            // A copy that followed links has left a folder here.
            set_aside(&latest)?;
        }
        for leftover in [DRAFT, TRASH] {
            unless_absent(fs::remove_dir_all(self.path.join(leftover)))?;
        }
        match resumed {
            Some(snapshot) => {
                // Not by way of `NEXT`, which must name an unfinished snapshot until that is gone.
                link(&name_of(snapshot.clock().step()), &self.path.join(DRAFT))?;
                fs::rename(self.path.join(DRAFT), &latest)?;
                self.write_index(&snapshot.manifest)?;
            }
            None => {
                unless_absent(fs::remove_file(&latest))?;
                if !steps.is_empty() {
                    unless_absent(fs::remove_file(self.path.join(RUN_XDMF)))?;
                }
            }
        }
        steps.iter().try_for_each(|&step| self.remove(step))?;
        unless_absent(fs::remove_file(self.path.join(NEXT)))?;
        // Finds out now, and not after a week, whether this file system has links.
        link(LATEST, &self.path.join(DRAFT))?;
        fs::remove_file(self.path.join(DRAFT))
    }

    /// Completes the draft, whose arrays are on the disk, and makes it the latest snapshot.
    pub fn publish(&mut self, manifest: &Manifest) -> Result<()> {
        let name = name_of(manifest.clock.step());
        let failed = Error::io(format!(
            "cannot complete the snapshot {}",
            self.path.join(&name).display()
        ));
        self.make_latest(&name, manifest)
            .and_then(|()| self.prune(manifest))
            .map_err(failed)
    }

    fn make_latest(&mut self, name: &str, manifest: &Manifest) -> io::Result<()> {
        let draft = self.path.join(DRAFT);
        write_synced(
            &draft.join(SNAPSHOT_XDMF),
            xdmf::document(manifest, [(String::new(), manifest.clock)]).as_bytes(),
        )?;
        write_synced(&draft.join(manifest::FILE), manifest.to_text().as_bytes())?;
        for names in [&draft.join(manifest::STATE), &draft] {
            sync_names(&File::open(names)?)?;
        }
        link(name, &self.path.join(NEXT))?;
        fs::rename(draft, self.path.join(name))?;
        sync_names(&self.handle)?;
        fs::rename(self.path.join(NEXT), self.path.join(LATEST))?;
        self.clocks.push(manifest.clock);
        sync_names(&self.handle)
    }

    fn prune(&mut self, manifest: &Manifest) -> io::Result<()> {
        let surplus = self
            .keep
            .map_or(0, |keep| self.clocks.len().saturating_sub(keep.get()));
        let old: Vec<Clock> = self.clocks.drain(..surplus).collect();
        // The user may have moved snapshots away meanwhile.
        self.clocks
            .retain(|clock| self.path.join(name_of(clock.step())).exists());
        self.write_index(manifest)?;
        old.iter().try_for_each(|clock| self.remove(clock.step()))
    }

    fn write_index(&self, manifest: &Manifest) -> io::Result<()> {
        let snapshots = self
            .clocks
            .iter()
            .map(|&clock| (name_of(clock.step()) + "/", clock));
        replace_file(&self.path.join(RUN_XDMF), |file| {
            file.write_all(xdmf::document(manifest, snapshots).as_bytes())
        })
    }

    fn remove(&self, step: u64) -> io::Result<()> {
        let trash = self.path.join(TRASH);
        unless_absent(
            fs::rename(self.path.join(name_of(step)), &trash)
                .and_then(|()| fs::remove_dir_all(&trash)),
        )
    }
}
