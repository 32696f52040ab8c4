//! An on-disk cache of assembled GPU code and tuning results.
//!
//! An entry is named by a hash of all that determines it, carries a checksum, and appears by an
//! atomic rename. So it is never stale, and a damaged or half-written one counts as absent. Trouble
//! with the folder is never an error: the work is then done again.

#[cfg(test)]
mod tests;

use std::fs::{self, File};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Beyond this size the oldest files go.
const CAPACITY: u64 = 1 << 30;
/// Trimming asks about every file, which is slow on a shared file system, so it waits this long.
const BETWEEN_TRIMS: Duration = Duration::from_secs(3600);
/// A file whose time is that of the last trim.
const TRIM_STAMP: &str = "trim.stamp";
/// Starts the name of everything that is still being written.
const UNFINISHED: &str = "unfinished-";
/// An unfinished file of this age was left by a process that died.
const ABANDONED: Duration = Duration::from_secs(24 * 3600);

/// The name of an entry.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct CacheKey(String);

impl CacheKey {
    /// `kind` is a plain word such as `cubin`. `parts` must hold everything that the entry depends on,
    /// other than Alfven's version.
    pub fn new(kind: &'static str, parts: &[&[u8]]) -> Self {
        Self::of_version(VERSION, kind, parts)
    }

    fn of_version(version: &str, kind: &str, parts: &[&[u8]]) -> Self {
        let mut hash = Xxh3::new();
        for part in [version.as_bytes()].iter().chain(parts) {
            hash.update(&(part.len() as u64).to_le_bytes());
            hash.update(part);
        }
        CacheKey(format!("{kind}-{:032x}", hash.digest128()))
    }

    /// Covers the key too, so that an entry is of no use under another name.
    fn checksum(&self, bytes: &[u8]) -> [u8; 16] {
        (xxh3_128(self.0.as_bytes()) ^ xxh3_128(bytes)).to_le_bytes()
    }
}

/// A cache. The default one keeps nothing.
#[derive(Clone, Debug, Default)]
pub(crate) struct Cache {
    folder: Option<PathBuf>,
}

impl Cache {
    /// The cache in `ALFVEN_CACHE_DIR`, or else in the system's usual place.
    pub fn of_user() -> Self {
        let variable = |name| {
            std::env::var_os(name)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        };
        let usual =
            || variable("XDG_CACHE_HOME").or_else(|| Some(variable("HOME")?.join(".cache")));
        variable("ALFVEN_CACHE_DIR")
            .or_else(|| Some(usual()?.join("alfven")))
            .map_or_else(Cache::default, |root| Cache::under(&root))
    }

    /// The cache in this user's own folder inside `root`, which others may share.
    pub fn under(root: &Path) -> Self {
        let folder = std::path::absolute(root).ok().and_then(|root| {
            fs::create_dir_all(&root).ok()?;
            private_folder(&root)
        });
        Cache { folder }
    }

    /// The bytes that were put under a key, if they are there and whole.
    pub fn get(&self, key: &CacheKey) -> Option<Vec<u8>> {
        let mut bytes = fs::read(self.folder.as_ref()?.join(&key.0)).ok()?;
        let checksum = bytes.split_off(bytes.len().checked_sub(16)?);
        (checksum == key.checksum(&bytes)).then_some(bytes)
    }

    /// Keeps bytes under a key, if the folder allows it.
    pub fn put(&self, key: &CacheKey, bytes: &[u8]) {
        let Some(folder) = &self.folder else { return };
        let now = SystemTime::now();
        if claims_trim(folder, now) {
            trim(folder, CAPACITY, now);
        }
        // There is no sync, since the checksum exposes what a crash leaves.
        let write = || -> std::io::Result<()> {
            let mut file = unfinished().tempfile_in(folder)?;
            file.write_all(bytes)?;
            file.write_all(&key.checksum(bytes))?;
            file.persist(folder.join(&key.0))?;
            Ok(())
        };
        write().ok();
    }
}

/// Whether a trim is due. If so, it is not due for the next caller.
fn claims_trim(folder: &Path, now: SystemTime) -> bool {
    let stamp = folder.join(TRIM_STAMP);
    let last = fs::metadata(&stamp).and_then(|found| found.modified());
    // The clock of a file server may be ahead of ours.
    let apart = |last| {
        now.duration_since(last)
            .unwrap_or_else(|ahead| ahead.duration())
    };
    let is_due = !last.is_ok_and(|last| apart(last) < BETWEEN_TRIMS);
    is_due
        && File::create(stamp)
            .and_then(|file| file.set_modified(now))
            .is_ok()
}

fn unfinished() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(UNFINISHED);
    builder
}

/// The cache holds code that we run, so a folder that anyone else can write to is not used.
fn private_folder(root: &Path) -> Option<PathBuf> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};
    let user = rustix::process::geteuid().as_raw();
    let folder = root.join(format!("user-{user}"));
    fs::DirBuilder::new().mode(0o700).create(&folder).ok();
    let found = fs::symlink_metadata(&folder).ok()?;
    (found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0).then_some(folder)
}

/// Removes what dead processes left, and the oldest files beyond `capacity` bytes.
fn trim(folder: &Path, capacity: u64, now: SystemTime) {
    let mut files = Vec::new();
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    for entry in entries.filter(|entry| entry.file_name() != TRIM_STAMP) {
        let Ok(found) = entry.metadata() else {
            continue;
        };
        let age = now.duration_since(found.modified().unwrap_or(now));
        let (age, path) = (age.unwrap_or_default(), entry.path());
        if !entry.file_name().to_string_lossy().starts_with(UNFINISHED) {
            files.push((age, found.len().max(4096), path));
        } else if age > ABANDONED {
            fs::remove_file(&path).ok();
        }
    }
    files.sort();
    let mut total = 0;
    for (_, size, path) in files {
        total += size;
        if total > capacity {
            fs::remove_file(path).ok();
        }
    }
}
