//! An on-disk cache of compiled code and tuning results.
//!
//! An entry is named by a hash of all that determines it, carries a checksum, and appears by an
//! atomic rename. So it is never stale, and a damaged or half-written one counts as absent. Trouble
//! with the folder is never an error: the work is then done again.

#[cfg(test)]
mod tests;

use crate::{Error, Result};
use std::fs::{self, File, TryLockError};
use std::io::Write;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};
use tempfile::TempDir;
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Beyond this size the oldest files go.
const CAPACITY: u64 = 1 << 30;
/// Starts the name of everything that is still being written.
const UNFINISHED: &str = "unfinished-";
/// An unfinished file of this age was left by a process that died.
const ABANDONED: Duration = Duration::from_secs(24 * 3600);
/// How long to wait for another process's build, which may have been suspended.
const PATIENCE: Duration = Duration::from_secs(120);

/// The name of an entry.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Key(String);

impl Key {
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
        Key(format!("{kind}-{:032x}", hash.digest128()))
    }

    /// Covers the key too, so that an entry is of no use under another name.
    fn checksum(&self, bytes: &[u8]) -> [u8; 16] {
        (xxh3_128(self.0.as_bytes()) ^ xxh3_128(bytes)).to_le_bytes()
    }
}

/// A file that exists at least as long as this value.
#[derive(Debug)]
pub(crate) struct BuiltFile {
    pub path: PathBuf,
    /// Holds the file if the cache could not.
    temporary: Option<TempDir>,
}

impl BuiltFile {
    /// Whether it lies in the cache's folder.
    pub fn is_cached(&self) -> bool {
        self.temporary.is_none()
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
        let usual = || {
            variable("XDG_CACHE_HOME")
                .or_else(|| variable("LOCALAPPDATA"))
                .or_else(|| Some(variable("HOME")?.join(".cache")))
        };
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
    pub fn get(&self, key: &Key) -> Option<Vec<u8>> {
        let mut bytes = fs::read(self.folder.as_ref()?.join(&key.0)).ok()?;
        let checksum = bytes.split_off(bytes.len().checked_sub(16)?);
        (checksum == key.checksum(&bytes)).then_some(bytes)
    }

    /// Keeps bytes under a key, if the folder allows it.
    pub fn put(&self, key: &Key, bytes: &[u8]) {
        let Some(folder) = &self.folder else { return };
        trim(folder, CAPACITY, SystemTime::now());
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

    /// The file under a key. If there is none, `build` must create it at the path that it is given,
    /// in an empty folder that it may use. Of many processes that ask at once, one builds.
    pub fn get_or_build(
        &self,
        key: &Key,
        extension: &str,
        build: impl Fn(&Path) -> Result<()>,
    ) -> Result<BuiltFile> {
        if let Some(file) = self.find_file(key, extension) {
            return Ok(file);
        }
        let _lock = self.lock(key, PATIENCE);
        // A build that fails in the cache may only have filled its disk, so it gets a second chance.
        let cached = self
            .find_file(key, extension)
            .or_else(|| self.build_file(key, extension, &build));
        if let Some(file) = cached {
            return Ok(file);
        }
        let temporary = tempfile::Builder::new()
            .prefix("alfven-")
            .tempdir()
            .map_err(Error::io("cannot create a temporary folder"))?;
        let path = temporary.path().join(&key.0).with_extension(extension);
        build(&path)?;
        Ok(BuiltFile {
            path,
            temporary: Some(temporary),
        })
    }

    /// A file's name includes its checksum, so a file that a process has mapped never changes.
    fn file_with(&self, key: &Key, checksum: u128, extension: &str) -> Option<BuiltFile> {
        let name = format!("{}-{checksum:032x}.{extension}", key.0);
        Some(BuiltFile {
            path: self.folder.as_ref()?.join(name),
            temporary: None,
        })
    }

    fn find_file(&self, key: &Key, extension: &str) -> Option<BuiltFile> {
        let checksum = u128::from_le_bytes(self.get(key)?.try_into().ok()?);
        let file = self.file_with(key, checksum, extension)?;
        (xxh3_128(&fs::read(&file.path).ok()?) == checksum).then_some(file)
    }

    fn build_file(
        &self,
        key: &Key,
        extension: &str,
        build: impl Fn(&Path) -> Result<()>,
    ) -> Option<BuiltFile> {
        let workshop = unfinished().tempdir_in(self.folder.as_ref()?).ok()?;
        let built = workshop.path().join(&key.0).with_extension(extension);
        build(&built).ok()?;
        let checksum = xxh3_128(&fs::read(&built).ok()?);
        let file = self.file_with(key, checksum, extension)?;
        fs::rename(&built, &file.path).ok()?;
        self.put(key, &checksum.to_le_bytes());
        Some(file)
    }

    /// The lock only saves work. The system releases it when its holder dies.
    fn lock(&self, key: &Key, patience: Duration) -> Option<File> {
        let path = self.folder.as_ref()?.join(&key.0).with_extension("lock");
        let file = File::create(path).ok()?;
        let start = Instant::now();
        loop {
            match file.try_lock() {
                Ok(()) => return Some(file),
                Err(TryLockError::WouldBlock) if start.elapsed() < patience => {
                    std::thread::sleep(Duration::from_millis(10));
                }
                Err(_) => return None,
            }
        }
    }
}

fn unfinished() -> tempfile::Builder<'static, 'static> {
    let mut builder = tempfile::Builder::new();
    builder.prefix(UNFINISHED);
    builder
}

/// The cache holds code that we run, so a folder that anyone else can write to is not used.
#[cfg(unix)]
fn private_folder(root: &Path) -> Option<PathBuf> {
    use std::os::unix::fs::{DirBuilderExt, MetadataExt};
    // SAFETY: `geteuid` has no preconditions.
    let user = unsafe { libc::geteuid() };
    let folder = root.join(format!("user-{user}"));
    fs::DirBuilder::new().mode(0o700).create(&folder).ok();
    let found = fs::symlink_metadata(&folder).ok()?;
    (found.is_dir() && found.uid() == user && found.mode() & 0o022 == 0).then_some(folder)
}

#[cfg(not(unix))]
fn private_folder(root: &Path) -> Option<PathBuf> {
    let folder = root.join("user");
    fs::create_dir_all(&folder).ok().map(|()| folder)
}

/// Removes what dead processes left, and the oldest files beyond `capacity` bytes.
fn trim(folder: &Path, capacity: u64, now: SystemTime) {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let Ok(found) = entry.metadata() else {
            continue;
        };
        let age = now.duration_since(found.modified().unwrap_or(now));
        let (age, path) = (age.unwrap_or_default(), entry.path());
        if !entry.file_name().to_string_lossy().starts_with(UNFINISHED) {
            files.push((age, found.len().max(4096), path));
        } else if age > ABANDONED {
            fs::remove_dir_all(&path)
                .or_else(|_| fs::remove_file(&path))
                .ok();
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
