//! The folder of a run. Whenever the process is killed, its latest snapshot is whole.
//!
//! A new snapshot goes through these steps:
//!
//! 1. It is written as a *draft*, under a hidden name, and is synced and read back.
//! 2. The link [`NEXT`] is made to point to the name that it will have.
//! 3. The draft is renamed.
//! 4. [`NEXT`] is renamed to [`LATEST`].
//! 5. An old snapshot that is no longer wanted gets a hidden name and is then removed, so that it is never seen in
//!    part.
//!
//! If a later run finds [`NEXT`], the snapshot that it points to was never the latest, and may be removed without
//! asking.

use super::files::{link, set_aside, sync_names, unless_absent, write_verified};
use super::index::Index;
use super::lock::Lock;
use super::manifest::{self, Manifest};
use super::{Snapshot, points, xdmf};
use crate::disk::Disk;
use crate::monitor::Sink;
use crate::{Error, Notice, Result};
use std::collections::VecDeque;
use std::hash::{BuildHasher, RandomState};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::time::SystemTime;
use std::{fs, io};

const LATEST: &str = "latest";
const NEXT: &str = ".next";
const DRAFT: &str = ".draft";
const TRASH: &str = ".trash";
const SNAPSHOT_XDMF: &str = "fields.xdmf";

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct FolderOptions {
    pub keep: Option<NonZeroUsize>,
    pub overwrite: bool,
    pub disk: &'static dyn Disk,
}

pub(super) struct Folder {
    path: PathBuf,
    options: FolderOptions,
    /// Of its snapshots, oldest first.
    steps: VecDeque<u64>,
    /// None if the files must be written anew.
    index: Option<Index>,
    sink: Sink,
    has_warned: bool,
    _lock: Lock,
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

fn unusable(path: &Path) -> impl FnOnce(io::Error) -> Error {
    Error::io(format!("cannot use the folder {}", path.display()))
}

/// Sorts the folder's snapshots into those that the run keeps and those in its way, by their steps. It refuses to lose
/// one unless told to overwrite.
fn sort_out(
    path: &Path,
    options: FolderOptions,
    restart: Option<&Snapshot>,
) -> Result<(Vec<u64>, Vec<u64>)> {
    let resumed = restart.filter(|snapshot| snapshot.is_in(path));
    let resumed = resumed.map(|own| own.clock().step());
    let mut kept = saved_steps(path).map_err(unusable(path))?;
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
    Ok((kept, in_the_way))
}

/// Refuses a folder that a run could not take, and touches nothing.
pub(crate) fn require_free(
    path: &Path,
    options: FolderOptions,
    restart: Option<&Snapshot>,
) -> Result<()> {
    match path.metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(()),
        _ => sort_out(path, options, restart).map(drop),
    }
}

impl Folder {
    /// Locks the folder and clears the way, or refuses if that would lose a snapshot unasked.
    pub fn open(
        path: &Path,
        options: FolderOptions,
        restart: Option<&Snapshot>,
        sink: Sink,
    ) -> Result<Self> {
        let failed = || unusable(path);
        let lock = fs::create_dir_all(path).and_then(|()| Lock::take(path));
        let Some(lock) = lock.map_err(failed())? else {
            return Err(Error::Invalid(format!(
                "another run is writing to {}",
                path.display()
            )));
        };
        let (kept, in_the_way) = sort_out(path, options, restart)?;
        let resumed = kept.last().copied();
        let mut folder = Folder {
            path: path.to_owned(),
            options,
            steps: kept.into(),
            index: None,
            sink,
            has_warned: false,
            _lock: lock,
        };
        folder.clear(&in_the_way, resumed).map_err(failed())?;
        Ok(folder)
    }

    pub fn keep(&mut self, snapshots: Option<NonZeroUsize>) {
        self.options.keep = snapshots;
    }

    /// Whether the run goes on from a snapshot of this folder.
    pub fn continues(&self) -> bool {
        !self.steps.is_empty()
    }

    /// Removes these snapshots and what a killed run left, and makes `resumed` the latest.
    fn clear(&mut self, steps: &[u64], resumed: Option<u64>) -> io::Result<()> {
        let (latest, disk) = (self.path.join(LATEST), self.options.disk);
        self.sweep();
        // This also finds out now, and not after a week, whether the file system has links.
        let new_link = self.path.join(scratch_name(DRAFT));
        link(&name_of(resumed.unwrap_or_default()), &new_link)?;
        if latest
            .symlink_metadata()
            .is_ok_and(|found| !found.is_symlink())
        {
            // A copy that followed links has left a folder here.
            set_aside(&latest)?;
        }
        match resumed {
            // Not by way of `NEXT`, which must name an unfinished snapshot until that is gone.
            Some(_) => disk.rename(&new_link, &latest)?,
            None => fs::remove_file(new_link).and(unless_absent(fs::remove_file(&latest)))?,
        }
        if resumed.is_some() || !steps.is_empty() {
            self.rewrite_index()?;
        }
        steps.iter().try_for_each(|&step| self.remove(step))?;
        unless_absent(fs::remove_file(self.path.join(NEXT)))
    }

    /// Makes an empty draft, and returns its name.
    pub fn new_draft(&self) -> Result<String> {
        let name = scratch_name(DRAFT);
        let state = self.path.join(&name).join(manifest::STATE);
        fs::create_dir_all(&state).map_err(Error::writing(&state))?;
        Ok(name)
    }

    /// Completes a draft whose arrays are known to be on the disk, and makes it the latest snapshot.
    pub fn publish(&mut self, draft: &Path, manifest: &Manifest) -> Result<()> {
        let step = manifest.clock.step();
        let failed = Error::io(format!(
            "cannot complete the snapshot {}",
            self.path.join(name_of(step)).display()
        ));
        let before = || {
            let step = *self.steps.back()?;
            Some((
                self.path.join(name_of(step)),
                manifest_of(&self.path, step)?,
            ))
        };
        if let Err(error) = points::provide(draft, manifest, before) {
            self.warn("write the points of the XDMF files", &error);
        }
        self.make_latest(draft, manifest).map_err(failed)?;
        self.steps.push_back(step);
        let keep = self.options.keep.map_or(usize::MAX, NonZeroUsize::get);
        let surplus = self.steps.len().saturating_sub(keep);
        let old = Vec::from_iter(self.steps.drain(..surplus));

        // The snapshot is safe, and no trouble with the tidying is worth the run.
        let count = self.steps.len();
        let update = |index: &mut Index| index.update(&name_of(step), manifest, count);
        if !matches!(self.index.as_mut().map(update), Some(Ok(true)))
            && let Err(error) = self.rewrite_index()
        {
            self.warn("update the XDMF files", &error);
        }
        for step in old {
            if let Err(error) = self.remove(step) {
                self.warn(&format!("remove {}", name_of(step)), &error);
            }
        }
        Ok(())
    }

    fn make_latest(&self, draft: &Path, manifest: &Manifest) -> io::Result<()> {
        let (name, disk) = (name_of(manifest.clock.step()), self.options.disk);
        for (file, text) in [
            (SNAPSHOT_XDMF, xdmf::document(manifest)),
            (manifest::FILE, manifest.to_text()),
        ] {
            write_verified(disk, &draft.join(file), text.as_bytes())?;
        }
        sync_names(disk, &draft.join(manifest::STATE))?;
        sync_names(disk, draft)?;
        link(&name, &self.path.join(NEXT))?;
        disk.rename(draft, &self.path.join(name))?;
        sync_names(disk, &self.path)?;
        disk.rename(&self.path.join(NEXT), &self.path.join(LATEST))?;
        sync_names(disk, &self.path)
    }

    /// Also forgets the snapshots that the user has moved away, and those that cannot be read.
    fn rewrite_index(&mut self) -> io::Result<()> {
        let path = &self.path;
        self.index = None;
        self.steps.retain(|&step| manifest_of(path, step).is_some());
        let listed = |&step: &u64| Some((name_of(step), manifest_of(path, step)?));
        let snapshots = || self.steps.iter().filter_map(listed);
        self.index = Some(Index::write(path, self.options.disk, snapshots)?);
        Ok(())
    }

    /// It is enough that the snapshot loses its name. NFS cannot remove a file that a viewer has open.
    fn remove(&mut self, step: u64) -> io::Result<()> {
        let (trash, disk) = (self.path.join(scratch_name(TRASH)), self.options.disk);
        unless_absent(disk.rename(&self.path.join(name_of(step)), &trash))?;
        self.discard(&trash);
        Ok(())
    }

    /// Removes a draft or some trash, or leaves it for a later [`Folder::sweep`].
    pub fn discard(&mut self, scratch: &Path) {
        if let Err(error) = unless_absent(self.options.disk.remove_all(scratch)) {
            let name = scratch.file_name().unwrap_or_default().display();
            self.warn(&format!("remove {name}"), &error);
        }
    }

    fn sweep(&mut self) {
        for entry in fs::read_dir(&self.path).into_iter().flatten().flatten() {
            if entry.file_name().to_str().is_some_and(is_scratch) {
                self.discard(&entry.path());
            }
        }
    }

    fn warn(&mut self, action: &str, error: &io::Error) {
        if !std::mem::replace(&mut self.has_warned, true) {
            let path = self.path.display();
            self.sink.tell(Notice::Warning(format!(
                "cannot {action} in {path}: {error}; the run goes on"
            )));
        }
    }
}

impl Drop for Folder {
    fn drop(&mut self) {
        self.sweep();
        if self.continues() {
            let _ = self.rewrite_index();
        }
    }
}

pub(super) fn manifest_of(run: &Path, step: u64) -> Option<Manifest> {
    let text = fs::read_to_string(run.join(name_of(step)).join(manifest::FILE));
    Manifest::from_text(&text.ok()?).ok()
}

/// A name that no node has seen before. NFS clients remember for up to a minute which folder a name stood
/// for, so with one name for all drafts, another node would write into the snapshot before.
fn scratch_name(kind: &str) -> String {
    let unique = RandomState::new().hash_one(SystemTime::now());
    format!("{kind}-{unique:016x}")
}

/// Release 0.1.0 used the bare names.
fn is_scratch(name: &str) -> bool {
    let is_unique = |digits: &str| digits.len() == 16 && u64::from_str_radix(digits, 16).is_ok();
    match name.split_once('-') {
        Some((kind, digits)) => [DRAFT, TRASH].contains(&kind) && is_unique(digits),
        None => [DRAFT, TRASH].contains(&name),
    }
}
