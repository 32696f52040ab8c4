//! Writes snapshots on a thread of their own, one at a time.

use super::capture::{self, Capture};
use super::files::write_synced;
use super::folder::{self, Folder, FolderOptions};
use super::manifest::{self, Hex};
use super::names::Stems;
use super::parts::{HostCopy, Placement};
use super::{Snapshot, checksum};
use crate::engine::Engine;
use crate::{Clock, Combine, Communicator, Error, Result};
use alfven_ir::Model;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, PoisonError};
use std::thread::JoinHandle;

/// One rank's end of the writing of a run's snapshots. Every method but [`Writer::is_idle`] is collective.
pub(crate) struct Writer {
    shared: Arc<Shared>,
    model_hash: Hex,
    /// The step of the newest snapshot that is written or on its way.
    newest: Option<u64>,
    pending: Option<JoinHandle<Result<()>>>,
}

struct Shared {
    /// Apart from the simulation's, whose messages go on meanwhile.
    comm: Communicator,
    run: PathBuf,
    /// Only rank 0 manages the folder.
    folder: Option<Mutex<Folder>>,
}

impl Writer {
    /// Takes the folder for a run that starts afresh or from `restart`.
    pub fn open(
        engine: &Engine,
        run: &Path,
        options: FolderOptions,
        restart: Option<&Snapshot>,
    ) -> Result<Self> {
        let comm = engine.comm().split(0, engine.comm().rank())?;
        let folder = (comm.rank() == 0).then(|| Folder::open(run, options, restart));
        let folder = comm.agree(folder.transpose())?;
        if comm.rank() == 0 {
            note_renamed_fields(&engine.model);
        }
        let mut continues = [folder.as_ref().is_some_and(Folder::continues).into()];
        comm.all_reduce(&mut continues, Combine::Max)?;
        Ok(Writer {
            model_hash: if comm.rank() == 0 {
                capture::model_hash(&engine.model)
            } else {
                Hex::default()
            },
            newest: restart
                .filter(|_| continues == [1])
                .map(|snapshot| snapshot.clock().step()),
            shared: Arc::new(Shared {
                comm,
                run: run.to_owned(),
                folder: folder.map(Mutex::new),
            }),
            pending: None,
        })
    }

    /// The folder of the newest snapshot, which is complete once [`Writer::finish`] has succeeded.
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
        let capture = Capture::of(engine, clock, self.model_hash)?;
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
        if shared.comm.raw_mpi().is_some() && !super::mpi_io::allows_threads() {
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

    /// Whether [`Writer::finish`] would return at once on this rank.
    pub fn is_idle(&self) -> bool {
        self.pending.as_ref().is_none_or(JoinHandle::is_finished)
    }

    /// Waits until the snapshot on its way is visible.
    pub fn finish(&mut self) -> Result<()> {
        let joined = self.pending.take().map_or(Ok(Ok(())), JoinHandle::join);
        joined.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    }
}

fn note_renamed_fields(model: &Model) {
    for (field, stem) in model.fields.iter().zip(Stems::of(model).fields) {
        if let Some(stem) = stem {
            eprintln!(
                "note: `{}` is saved as {stem}.npy, since another field's name differs from it only in case",
                field.name
            );
        }
    }
}

impl Drop for Writer {
    /// A run that fails still gets the snapshot that was on its way.
    fn drop(&mut self) {
        let _ = self.pending.take().map(JoinHandle::join);
    }
}

impl Shared {
    fn write(&self, capture: Capture, copies: Receiver<HostCopy>) -> Result<()> {
        let draft = self.run.join(folder::DRAFT);
        let outcome = self.fill_and_publish(&draft, capture, copies);
        if outcome.is_err() && self.folder.is_some() {
            // The space is given back; what cannot be removed now is removed by the next run.
            let _ = std::fs::remove_dir_all(draft);
        }
        outcome
    }

    fn fill_and_publish(
        &self,
        draft: &Path,
        capture: Capture,
        copies: Receiver<HostCopy>,
    ) -> Result<()> {
        let Capture {
            mut manifest,
            placement,
            fields,
            files,
            ..
        } = capture;
        self.on_first_rank(|_| {
            let state = draft.join(manifest::STATE);
            std::fs::create_dir_all(&state).map_err(Error::writing(&state))?;
            let mut paths = fields.iter().map(|(file, _)| draft.join(file));
            paths.try_for_each(|path| placement.create(&path).map_err(Error::writing(&path)))
        })?;
        let abandoned =
            |_| Error::Backend("the fields could not be copied for a snapshot".to_owned());
        let parts = fields
            .iter()
            .map(|(file, _)| Ok((draft.join(file), copies.recv().map_err(abandoned)?)));
        let mut sums = self.write_parts(placement, parts)?;
        let write_alone = |(file, bytes): &(String, Vec<u8>)| {
            let path = draft.join(file);
            write_synced(&path, bytes).map_err(Error::writing(&path))
        };
        self.comm.agree(files.iter().try_for_each(write_alone))?;
        checksum::add_over_ranks(&self.comm, &mut sums)?;
        for (entry, sum) in manifest.field_checksums().zip(sums) {
            *entry = Hex(sum);
        }
        self.on_first_rank(|folder| folder.publish(&manifest))
    }

    /// Returns this rank's share of each checksum, once all ranks' parts are on the disk.
    fn write_parts(
        &self,
        placement: Placement,
        parts: impl Iterator<Item = Result<(PathBuf, HostCopy)>>,
    ) -> Result<Vec<u64>> {
        #[cfg(feature = "mpi")]
        if let Some(raw) = self.comm.raw_mpi()
            && self.comm.size() > 1
            && super::mpi_io::can_name(&self.run)
        {
            let write = |part: Result<(PathBuf, HostCopy)>| {
                let (path, mut data) = self.comm.agree(part)?;
                checksum::unify_nans(&mut data, placement.ty);
                super::mpi_io::write(&self.comm, raw, placement, &path, &data)?;
                Ok(checksum::of_box(
                    placement.size,
                    placement.part,
                    &data,
                    placement.ty,
                ))
            };
            return parts.map(write).collect();
        }
        self.comm.agree(placement.write_all(parts))
    }

    fn on_first_rank(&self, work: impl FnOnce(&mut Folder) -> Result<()>) -> Result<()> {
        let folder = self
            .folder
            .as_ref()
            .map(|folder| folder.lock().unwrap_or_else(PoisonError::into_inner));
        self.comm
            .agree(folder.map_or(Ok(()), |mut folder| work(&mut folder)))
    }
}
