//! Changes to files and names that leave something sound behind at any instant.

use super::verify;
use crate::disk::Disk;
use std::fs::{self, File};
use std::io;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};

/// Takes the absence of a file for success.
pub(super) fn unless_absent(outcome: io::Result<()>) -> io::Result<()> {
    outcome.or_else(|error| {
        if error.kind() == io::ErrorKind::NotFound {
            Ok(())
        } else {
            Err(error)
        }
    })
}

pub(super) fn link(target: &str, name: &Path) -> io::Result<()> {
    symlink(target, name).map_err(|error| {
        io::Error::new(
            error.kind(),
            format!("cannot make a symbolic link: {error}"),
        )
    })
}

/// Syncs a folder, on the file systems that can.
pub(super) fn sync_names(disk: &dyn Disk, folder: &Path) -> io::Result<()> {
    match disk.sync(&File::open(folder)?) {
        Err(error)
            if matches!(
                error.kind(),
                io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported
            ) =>
        {
            Ok(())
        }
        outcome => outcome,
    }
}

/// Makes a file, puts it on the disk, and reads it back.
pub(super) fn write_verified(disk: &dyn Disk, path: &Path, bytes: &[u8]) -> io::Result<()> {
    let file = File::create_new(path)?;
    disk.write_at(&file, bytes, 0)?;
    disk.sync(&file)?;
    let is_whole = fs::read(path)? == bytes;
    is_whole.then_some(()).ok_or_else(verify::not_as_written)
}

/// Replaces a file in one instant by what `fill` writes.
pub(crate) fn replace_file(
    path: &Path,
    fill: impl FnOnce(&mut File) -> io::Result<()>,
) -> io::Result<()> {
    let draft = path.with_file_name(".draft-file");
    let mut file = File::create(&draft)?;
    let outcome = fill(&mut file)
        .and_then(|()| file.sync_all())
        .and_then(|()| fs::rename(&draft, path));
    outcome.inspect_err(|_| drop(fs::remove_file(&draft)))
}

/// Moves something that is in the way to the first free name of `NAME.old1`, `NAME.old2` and so on.
pub(crate) fn set_aside(path: &Path) -> io::Result<PathBuf> {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let mut names = (1u64..).map(|number| path.with_file_name(format!("{name}.old{number}")));
    let free = names.find(|name| name.symlink_metadata().is_err());
    let free = free.expect("some name is free");
    fs::rename(path, &free).map(|()| free)
}
