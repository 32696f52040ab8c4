//! Reads the fields of a draft back before it is published.
//!
//! That no write reported an error proves too little. Open MPI 4 reports whole writes on a full disk, and
//! a part that it loses in the middle of a file leaves a hole of zeros and the right length.

use super::checksum;
use super::parts::{FilePart, PIECE_BYTES};
use crate::npy::NpyFile;
use crate::{Communicator, Error, Result};
use std::io;
use std::path::{Path, PathBuf};

/// Refuses unless each file has its checksum. Each rank reads one stretch of each. Collective.
pub(super) fn require_whole(
    comm: &Communicator,
    files: &[(FilePart, PathBuf)],
    sums: &[u64],
) -> Result<()> {
    let shares = files
        .iter()
        .map(|(placement, path)| read_share(comm, *placement, path));
    let mut found: Vec<u64> = comm.agree(shares.collect())?;
    checksum::add_over_ranks(comm, &mut found)?;
    match (0..files.len()).find(|&file| found[file] != sums[file]) {
        Some(file) => Err(Error::writing(&files[file].1)(not_as_written())),
        None => Ok(()),
    }
}

pub(super) fn not_as_written() -> io::Error {
    io::Error::other("it does not read back as it was written; is the disk or the quota full?")
}

/// This rank's share of the checksum of a field's file.
pub(super) fn read_share(comm: &Communicator, placement: FilePart, path: &Path) -> Result<u64> {
    let (mut file, ty) = (NpyFile::open(path)?, placement.ty);
    let stretch = placement.stretch_of(comm);
    if !comm.is_one_process() && !stretch.is_empty() {
        // This node's cache may not show what the others have written.
        file.release(stretch.clone());
    }
    let (mut piece, mut share) = (vec![0; PIECE_BYTES], 0u64);
    for first in stretch.clone().step_by(PIECE_BYTES / ty.bytes()) {
        let bytes = (stretch.end - first) * ty.bytes() as u64;
        let piece = &mut piece[..bytes.min(PIECE_BYTES as u64) as usize];
        file.read_at(first, piece).map_err(Error::reading(path))?;
        share = share.wrapping_add(checksum::of_run(first, piece, ty));
    }
    Ok(share)
}
