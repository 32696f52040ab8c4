//! Writes snapshots on a thread of their own, one at a time.

use super::capture::{self, Capture};
use super::files::write_verified;
use super::folder::{self, Folder, FolderOptions};
use super::manifest::{Hex, Manifest};
use super::names::Stems;
use super::parts::{FilePart, HostCopy};
use super::{Snapshot, checksum, omission, verify};
use crate::disk::Disk;
use crate::engine::Engine;
use crate::{Clock, Communicator, Error, Notice, Result};
use alfven_ir::Model;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::JoinHandle;

/// One rank's end of the writing of a run's snapshots. Every method but [`SnapshotWriter::is_idle`] is collective.
pub(crate) struct SnapshotWriter {
    shared: Arc<WriterState>,
    model_hash: Hex,
    provenance: capture::Provenance,
    /// The step of the newest snapshot that is written or on its way.
    newest: Option<u64>,
    pending: Option<JoinHandle<Result<()>>>,
    /// Whether the user has been told what the snapshots leave out, or might.
    has_advised: bool,
}

struct WriterState {
    /// Apart from the simulation's, whose messages go on meanwhile.
    comm: Communicator,
    run: PathBuf,
    disk: &'static dyn Disk,
    /// Only rank 0 manages the folder.
    folder: Option<Mutex<Folder>>,
}

impl SnapshotWriter {
    /// Takes the folder for a run that starts afresh or from `restart`.
    pub fn open(
        engine: &Engine,
        run: &Path,
        options: FolderOptions,
        restart: Option<&Snapshot>,
        provenance: capture::Provenance,
    ) -> Result<Self> {
        let comm = engine.comm().split(0, engine.comm().rank())?;
        let folder =
            (comm.rank() == 0).then(|| Folder::open(run, options, restart, comm.sink().clone()));
        let folder = comm.agree(folder.transpose())?;
        comm.tell(renamed_fields(&engine.model));
        let continues = comm.any(folder.as_ref().is_some_and(Folder::continues))?;
        Ok(SnapshotWriter {
            model_hash: if comm.rank() == 0 {
                capture::model_hash(&engine.model)
            } else {
                Hex::default()
            },
            newest: restart
                .filter(|_| continues)
                .map(|snapshot| snapshot.clock().step()),
            shared: Arc::new(WriterState {
                comm,
                run: run.to_owned(),
                disk: options.disk,
                folder: folder.map(Mutex::new),
            }),
            pending: None,
            has_advised: false,
            provenance,
        })
    }

    /// Changes how many snapshots stay, from the next one on.
    pub fn keep(&self, snapshots: Option<std::num::NonZeroUsize>) {
        if let Some(mut folder) = self.shared.folder() {
            folder.keep(snapshots);
        }
    }

    /// The folder of the newest snapshot, which is complete once [`SnapshotWriter::finish`] has succeeded.
    pub fn newest(&self) -> Option<PathBuf> {
        self.newest
            .map(|step| self.shared.run.join(folder::name_of(step)))
    }

    /// Copies the state and starts to write it, unless this step is saved already.
    pub fn save(&mut self, engine: &mut Engine, clock: Clock) -> Result<()> {
        if self.newest == Some(clock.step()) {
            return Ok(());
        }
        // Waiting first keeps the memory to one copy.
        self.finish()?;
        let capture = Capture::of(engine, clock, self.model_hash, &self.provenance)?;
        let advice = omission::advice(engine, &capture.manifest).filter(|_| !self.has_advised);
        self.has_advised |= advice.is_some();
        engine.comm().tell(advice);
        let sources = Vec::from_iter(capture.fields.iter().map(|&(_, source)| source));
        let shared = self.shared.clone();
        let (sender, copies) = mpsc::channel();
        let copy_fields = move || -> Result<()> {
            for source in sources {
                // A writer that has failed says so when it is joined.
                let _ = sender.send(source.copy(engine)?);
            }
            Ok(())
        };
        #[cfg(feature = "mpi")]
        if shared
            .comm
            .as_mpi()
            .is_some_and(|group| !group.allows_background())
        {
            copy_fields()?;
            shared.write(capture, copies)?;
            self.newest = Some(clock.step());
            return Ok(());
        }
        // The disk works on one field while the next is copied.
        let thread = std::thread::Builder::new().name("snapshot".to_owned());
        let started = thread.spawn(move || shared.write(capture, copies));
        self.pending = Some(started.map_err(Error::io("cannot start to write a snapshot"))?);
        copy_fields()?;
        self.newest = Some(clock.step());
        Ok(())
    }

    /// Whether [`SnapshotWriter::finish`] would return at once on this rank.
    pub fn is_idle(&self) -> bool {
        self.pending.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Waits until the snapshot on its way is visible.
    pub fn finish(&mut self) -> Result<()> {
        let joined = self.pending.take().map_or(Ok(Ok(())), JoinHandle::join);
        joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn renamed_fields(model: &Model) -> impl Iterator<Item = Notice> {
    let stems = model.fields.iter().zip(Stems::of(model).fields);
    stems.filter_map(|(field, stem)| {
        Some(Notice::Note(format!(
            "`{}` is saved as {}.npy, since another field's name differs from it only in case",
            field.name, stem?
        )))
    })
}

impl Drop for SnapshotWriter {
    /// A run that fails still gets the snapshot that was on its way.
    fn drop(&mut self) {
        let _ = self.pending.take().map(JoinHandle::join);
    }
}

impl WriterState {
    fn write(&self, capture: Capture, copies: Receiver<HostCopy>) -> Result<()> {
        let name = self.on_first_rank(|folder| folder.new_draft())?;
        let draft = self.run.join(self.comm.broadcast_record(name)?);
        let outcome = self.fill(&draft, capture, copies);
        let outcome = outcome
            .and_then(|manifest| self.on_first_rank(|folder| folder.publish(&draft, &manifest)));
        if let (Err(_), Some(mut folder)) = (&outcome, self.folder()) {
            folder.discard(&draft);
        }
        outcome.map(drop)
    }

    /// Returns the complete manifest, once all arrays are known to be on the disk.
    fn fill(&self, draft: &Path, capture: Capture, copies: Receiver<HostCopy>) -> Result<Manifest> {
        let Capture {
            mut manifest,
            fields,
            files,
            ..
        } = capture;
        let targets = Vec::from_iter(
            fields
                .iter()
                .map(|(file, source)| (source.placement, draft.join(file))),
        );
        let mut sums = self.write_fields(&targets, copies)?;
        let write_alone = |(file, bytes): &(String, Vec<u8>)| {
            let path = draft.join(file);
            write_verified(self.disk, &path, bytes).map_err(Error::writing(&path))
        };
        self.comm.agree(files.iter().try_for_each(write_alone))?;
        checksum::add_over_ranks(&self.comm, &mut sums)?;
        verify::require_whole(&self.comm, &targets, &sums)?;
        for (entry, sum) in manifest.field_checksums().zip(sums) {
            *entry = Hex(sum);
        }
        Ok(manifest)
    }

    /// Returns this rank's share of each checksum, once all ranks have synced their parts.
    fn write_fields(
        &self,
        targets: &[(FilePart, PathBuf)],
        copies: Receiver<HostCopy>,
    ) -> Result<Vec<u64>> {
        let (comm, disk) = (&self.comm, self.disk);
        let create = |(placement, path): &(FilePart, PathBuf)| {
            placement.create(disk, path).map_err(Error::writing(path))
        };
        #[cfg_attr(not(feature = "mpi"), allow(unused_variables))]
        let reserved: Option<Vec<bool>> =
            self.on_first_rank(|_| targets.iter().map(create).collect())?;
        let abandoned =
            |_| Error::Backend("the fields could not be copied for a snapshot".to_owned());
        let parts = targets.iter().map(|(placement, path)| {
            Ok((*placement, path.clone(), copies.recv().map_err(abandoned)?))
        });
        #[cfg(feature = "mpi")]
        if let Some(group) = comm.as_mpi()
            && comm.size() > 1
            && super::mpi_io::can_name(&self.run)
        {
            let write = |(part, is_reserved): (Result<(FilePart, PathBuf, HostCopy)>, bool)| {
                let (placement, path, mut data) = comm.agree(part)?;
                if !is_reserved {
                    let claimed = super::mpi_io::claim_space(comm, disk, placement, &path);
                    comm.agree(claimed.map_err(Error::writing(&path)))?;
                }
                let FilePart { size, part, ty } = placement;
                checksum::unify_nans(&mut data, ty);
                super::mpi_io::write(comm, group, disk, placement, &path, &data)?;
                Ok(checksum::of_box(size, part, &data, ty))
            };
            return parts
                .zip(comm.broadcast_record(reserved)?)
                .map(write)
                .collect();
        }
        comm.agree(FilePart::write_all(disk, parts))
    }

    fn folder(&self) -> Option<MutexGuard<'_, Folder>> {
        let folder = self.folder.as_ref()?;
        Some(folder.lock().unwrap_or_else(PoisonError::into_inner))
    }

    /// Only rank 0 gets the result, but all get an error.
    fn on_first_rank<T>(&self, work: impl FnOnce(&mut Folder) -> Result<T>) -> Result<Option<T>> {
        let outcome = self.folder().map(|mut folder| work(&mut folder));
        self.comm.agree(outcome.transpose())
    }
}
