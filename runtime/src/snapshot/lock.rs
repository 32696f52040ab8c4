//! Keeps two runs out of one folder.
//!
//! The lock is on a regular file, since NFS does not show a lock on a folder to other nodes.

use std::fs::{self, File, TryLockError};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

const FILE: &str = ".lock";
/// Each further try means that another run has come and gone meanwhile.
const TRIES: usize = 10;

/// Held until it is dropped, or the process dies.
pub(super) struct Lock {
    path: PathBuf,
    _file: File,
}

impl Lock {
    /// None if another run holds it.
    pub fn take(folder: &Path) -> io::Result<Option<Self>> {
        let path = folder.join(FILE);
        for _ in 0..TRIES {
            let file = File::options().append(true).create(true).open(&path)?;
            let is_locked = match file.try_lock() {
                Ok(()) => true,
                Err(TryLockError::WouldBlock) => return Ok(None),
                // Some network file systems have no locks, and must still be usable.
                Err(TryLockError::Error(_)) => false,
            };
            // The run before may have removed this file between our opening and our locking it.
            if !is_locked || is_same_file(&file, &path)? {
                return Ok(Some(Lock { path, _file: file }));
            }
        }
        Ok(None)
    }
}

fn is_same_file(file: &File, path: &Path) -> io::Result<bool> {
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        named => Ok(named?.ino() == file.metadata()?.ino()),
    }
}

impl Drop for Lock {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}
