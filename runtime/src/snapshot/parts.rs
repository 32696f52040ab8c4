//! One rank's part of a field: its copy on the host, and its way to and from a file that all ranks share.

use super::checksum;
use crate::disk::{self, Disk};
use crate::engine::{Engine, Selection};
use crate::npy::{self, NpyFile};
use crate::{Communicator, Error, Result};
use alfven_ir::{Box3, Type};
use std::fs::File;
use std::io;
use std::ops::{Deref, DerefMut, Range};
use std::path::{Path, PathBuf};
use std::sync::mpsc;

/// How much is summed and then passed on, while it is in the cache.
pub(super) const PIECE_BYTES: usize = 512 << 10;
/// How far the reading thread may be ahead.
const READ_AHEAD_BYTES: usize = 16 << 20;
/// How much is written before the disk is told to start on it.
const FLUSHED_AT_ONCE: usize = 8 << 20;

/// Zeroed memory in huge pages where the system has them: faulting in small ones takes as long as the disk.
pub(crate) struct HostCopy(memmap2::MmapMut);

impl HostCopy {
    pub fn new(bytes: usize) -> Result<Self> {
        let map = memmap2::MmapMut::map_anon(bytes);
        let map = map.map_err(Error::io(format!(
            "cannot allocate {bytes} bytes for a copy of a field"
        )))?;
        #[cfg(target_os = "linux")]
        let _ = map.advise(memmap2::Advice::HugePage);
        Ok(HostCopy(map))
    }
}

impl Deref for HostCopy {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl DerefMut for HostCopy {
    fn deref_mut(&mut self) -> &mut [u8] {
        &mut self.0
    }
}

/// Where a rank's data belong in the file of a field.
#[derive(Clone, Copy)]
pub(super) struct FilePart {
    pub size: [i32; 3],
    pub part: Box3,
    pub ty: Type,
}

impl FilePart {
    /// That of this rank, in a file of such elements.
    pub fn of(engine: &Engine, ty: Type) -> Self {
        FilePart {
            size: engine.grid.size,
            part: engine.grid.own_part(),
            ty,
        }
    }

    /// Gives `take` the part in boxes of about `wanted_bytes`, which a second thread reads meanwhile. Returns
    /// the part's share of the checksum.
    pub fn read(
        self,
        mut file: NpyFile,
        wanted_bytes: usize,
        mut take: impl FnMut(Box3, &[u8]) -> Result<()>,
    ) -> Result<u64> {
        let FilePart { size, part, ty } = self;
        let piece_bytes = wanted_bytes.max(PIECE_BYTES);
        let (filled, pieces) = mpsc::sync_channel(READ_AHEAD_BYTES / piece_bytes);
        let (emptied, spares) = mpsc::channel::<Vec<u8>>();
        let read_all = move || {
            let (stretch, mut done) = (self.first_of_one_stretch(), 0);
            let runs = Selection::runs_of(part, piece_bytes / ty.bytes());
            runs.flat_map(Selection::into_boxes).try_for_each(|piece| {
                let mut data = spares.try_recv().unwrap_or_default();
                data.resize(piece.volume() * ty.bytes(), 0);
                let outcome = file.read_box(size, piece, ty, &mut data);
                if let Some(first) = stretch {
                    done += piece.volume() as u64;
                    // Nothing reads it again, and the system is quicker to reuse pages than to find new ones.
                    file.release(first..first + done);
                }
                filled.send(outcome.map(|()| (piece, data))).ok()
            })
        };
        std::thread::scope(|scope| {
            let started = std::thread::Builder::new().spawn_scoped(scope, read_all);
            started.map_err(Error::io("cannot start to read a snapshot"))?;
            pieces.into_iter().try_fold(0u64, |share, outcome| {
                let (piece, data) = outcome?;
                let share = share.wrapping_add(checksum::of_box(size, piece, &data, ty));
                take(piece, &data)?;
                // The reader may have finished.
                let _ = emptied.send(data);
                Ok(share)
            })
        })
    }

    /// The index of the part's first element, if no other rank's lie between its own.
    fn first_of_one_stretch(self) -> Option<u64> {
        let (first, length) = npy::runs(self.size, self.part).next()?;
        (length == self.part.volume()).then_some(first)
    }

    fn elements(self) -> u64 {
        self.size.iter().map(|&points| points as u64).product()
    }

    /// Where an element lies in the file.
    pub fn offset(self, element: u64) -> u64 {
        npy::HEADER_BYTES as u64 + element * self.ty.bytes() as u64
    }

    /// This rank's elements, if the file is cut into one run of consecutive elements for each rank.
    pub fn stretch_of(self, comm: &Communicator) -> Range<u64> {
        let length = self.elements().div_ceil(comm.size() as u64);
        let start = |rank: usize| (rank as u64 * length).min(self.elements());
        start(comm.rank())..start(comm.rank() + 1)
    }

    /// Makes the file, with its header, and says whether its space is reserved.
    pub fn create(self, disk: &dyn Disk, path: &Path) -> io::Result<bool> {
        let file = File::create_new(path)?;
        disk.write_at(&file, &npy::header(self.ty, &npy::shape_of(self.size)), 0)?;
        disk.reserve(&file, self.offset(self.elements()))
    }

    /// Writes the part of each of these files, and returns its shares of their checksums.
    pub fn write_all(
        disk: &dyn Disk,
        parts: impl Iterator<Item = Result<(FilePart, PathBuf, HostCopy)>>,
    ) -> Result<Vec<u64>> {
        let sync = |(file, path): (File, PathBuf)| disk.sync(&file).map_err(Error::writing(&path));
        let (mut shares, mut unsynced) = (Vec::new(), None);
        for part in parts {
            let (placement, path, mut data) = part?;
            let (share, file) = placement
                .write(disk, &path, &mut data)
                .map_err(Error::writing(&path))?;
            shares.push(share);
            // Waiting for the file before, and not for this one, keeps the disk busy.
            unsynced.replace((file, path)).map_or(Ok(()), sync)?;
        }
        unsynced.map_or(Ok(()), sync).map(|()| shares)
    }

    /// Writes the part. Returns its share of the checksum, and the file, which has yet to be synced.
    fn write(self, disk: &dyn Disk, path: &Path, mut data: &mut [u8]) -> io::Result<(u64, File)> {
        let file = File::options().write(true).open(path)?;
        let (bytes, mut share, mut unflushed) = (self.ty.bytes(), 0u64, 0);
        for (first, length) in npy::runs(self.size, self.part) {
            let run = data
                .split_off_mut(..length * bytes)
                .expect("the data fill the box");
            let firsts = (first..).step_by(PIECE_BYTES / bytes);
            for (first, piece) in firsts.zip(run.chunks_mut(PIECE_BYTES)) {
                checksum::unify_nans(piece, self.ty);
                share = share.wrapping_add(checksum::of_run(first, piece, self.ty));
                disk.write_at(&file, piece, self.offset(first))?;
                unflushed += piece.len();
                // Short rows share their pages with other ranks, which would dirty them again.
                if unflushed >= FLUSHED_AT_ONCE && self.part.size()[0] == self.size[0] {
                    disk::start_flushing(&file);
                    unflushed = 0;
                }
            }
        }
        Ok((share, file))
    }
}
