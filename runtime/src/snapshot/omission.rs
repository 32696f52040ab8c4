//! The fields that a snapshot leaves out, and those that hold nothing.

use super::manifest::{FieldEntry, Manifest};
use super::parts::{FilePart, PIECE_BYTES};
use super::{Snapshot, checksum, listed};
use crate::catalogue::Catalogue;
use crate::engine::Engine;
use crate::npy::NpyFile;
use crate::{Communicator, Error, Notice, Result};
use alfven_ir::{Box3, FieldId, Model, Side};
use std::collections::BTreeSet;

/// The fields for which none of these names stands.
pub(crate) fn all_fields_but(model: &Model, names: &[String]) -> Result<BTreeSet<FieldId>> {
    let names = Vec::from_iter(names.iter().map(String::as_str));
    let chosen = BTreeSet::from_iter(Catalogue::of(model).fields(&names)?);
    Ok(&BTreeSet::from_iter(FieldId::all(model)) - &chosen)
}

/// What the user should know of a snapshot that loses data, or that is mostly zeros.
pub(super) fn advice(engine: &Engine, manifest: &Manifest) -> Option<Notice> {
    const MANY: usize = 32;
    if let Some(names) = listed(manifest.left_out.iter().map(String::as_str)) {
        return Some(Notice::Warning(format!(
            "the snapshots leave out the data of {names}, so a run cannot go on from them as this one does"
        )));
    }
    let filled = FieldId::all(&engine.model).filter(|&field| engine.is_filled(field));
    let filled = Vec::from_iter(filled.map(|field| &*engine.model[field].name));
    let zeros = manifest.fields.len() - filled.len();
    (zeros >= MANY.max(filled.len()) && !filled.is_empty()).then(|| {
        Notice::Note(format!(
            "{zeros} fields have never been filled, and are saved as zeros; `--fields {}` saves only the others",
            filled.join(",")
        ))
    })
}

impl Snapshot {
    /// The fields whose values it has: those in its files, and those that were zero.
    pub(crate) fn known_fields(&self) -> impl Iterator<Item = &str> {
        (self.fields()).chain(self.manifest.unfilled.iter().map(String::as_str))
    }

    /// The other fields of its model.
    pub(super) fn left_out(&self) -> impl Iterator<Item = &str> {
        self.manifest.left_out.iter().map(String::as_str)
    }

    /// Whether it lacks the data of a field that is not among these.
    pub(crate) fn lacks_more(&self, model: &Model, than: &BTreeSet<FieldId>) -> bool {
        let mut lacking = self
            .left_out()
            .filter_map(|name| FieldId::named(model, name));
        lacking.any(|field| !than.contains(&field))
    }

    pub(super) fn require_all_data(&self) -> Result<()> {
        listed(self.left_out()).map_or(Ok(()), |names| {
            Err(self.refusal(format!(
                "the option `fields` left out the data of {names}; with the option `regrid` (--regrid), `init` or --load gives new values"
            )))
        })
    }

    /// Makes zero again the fields that were, and that have been filled since. Collective.
    pub(super) fn restore_unfilled(&self, engine: &mut Engine) -> Result<()> {
        let (model, grid) = (engine.model.clone(), engine.grid);
        let stored = grid.layout.padded_box().shifted(grid.offset);
        let fields = self.manifest.unfilled.iter();
        for field in fields.filter_map(|name| FieldId::named(&model, name)) {
            let buffers = usize::from(engine.is_filled(field))
                + usize::from(engine.executor.state.has_out(field));
            for &side in &[Side::In, Side::Out][..buffers] {
                let zeros = super::HostCopy::new(stored.volume() * grid.element_bytes);
                let zeros = engine.comm().agree(zeros)?;
                engine.write_box(field, side, stored, &zeros)?;
            }
        }
        Ok(())
    }

    /// Whether the files of a field are sound and hold nothing but zeros, so that it needs no memory. Collective.
    pub(super) fn is_blank(&self, comm: &Communicator, entry: &FieldEntry) -> Result<bool> {
        if entry.previous.is_some() {
            return Ok(false);
        }
        let share = comm.agree(self.share_if_blank(comm, entry))?;
        let (has_data, mut sum) = (comm.any(share.is_none())?, [share.unwrap_or(0)]);
        checksum::add_over_ranks(comm, &mut sum)?;
        Ok(!has_data && sum == [entry.checksum.0])
    }

    /// This rank's share of the checksum. It stops at the first thing that is not zero.
    fn share_if_blank(&self, comm: &Communicator, entry: &FieldEntry) -> Result<Option<u64>> {
        let (size, ty) = (self.manifest.grid.size, self.manifest.type_of(entry));
        let is_zero = |data: &[u8]| data.iter().fold(0, |all, byte| all | byte) == 0;
        let (part, path) = (Box3::new([0; 3], size), self.path.join(entry.file()));
        let stretch = FilePart { size, part, ty }.stretch_of(comm);
        let (mut file, mut share) = (self.open_field(&entry.file())?, 0u64);
        if !file.holds(ty) {
            return Ok(None);
        }
        let mut piece = Vec::new();
        for first in stretch.clone().step_by(PIECE_BYTES / ty.bytes()) {
            let bytes = (stretch.end - first) * ty.bytes() as u64;
            piece.resize(bytes.min(PIECE_BYTES as u64) as usize, 0);
            let read = file.read_at(first, &mut piece);
            read.map_err(Error::reading(&path))?;
            if !is_zero(&piece) {
                return Ok(None);
            }
            share = share.wrapping_add(checksum::of_run(first, &piece, ty));
        }
        if let Some(sum) = entry.ghosts {
            // The ghosts of a second buffer say that there is one, which kernels can tell.
            let (name, real) = (entry.ghosts_file(), self.manifest.precision.ty());
            let has_one_buffer = NpyFile::open(&self.path.join(&name))?.shape().first() == Some(&1);
            if !has_one_buffer || !is_zero(&self.read_whole(&name, real, sum)?) {
                return Ok(None);
            }
        }
        Ok(Some(share))
    }
}
