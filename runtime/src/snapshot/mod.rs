//! The state of a run on disk. `docs/snapshots.md` describes the format.
//!
//! To save it, [`capture`] copies the state to the host, and [`writer`] writes that while the next steps run.
//! [`verify`] reads it back, and only then does [`folder`] give it its name.
//!
//! For a restart, [`settings`] brings back the parameters and [`restore`] the data. [`regrid`] converts the data if the
//! new run has another grid, precision or list of fields.

mod capture;
mod checksum;
#[cfg(test)]
mod faults;
mod files;
mod folder;
mod ghosts;
mod index;
mod lock;
mod manifest;
#[cfg(feature = "mpi")]
mod mpi_io;
mod names;
mod omission;
mod parts;
mod points;
mod range;
mod regrid;
mod restore;
mod settings;
#[cfg(test)]
mod tests;
mod verify;
mod writer;
mod xdmf;

pub(crate) use capture::Provenance;
pub(crate) use files::{replace_file, set_aside};
pub(crate) use folder::{FolderOptions, require_free};
pub(crate) use manifest::StepOptions;
pub(crate) use names::Stems;
pub(crate) use omission::all_fields_but;
pub(crate) use parts::HostCopy;
pub(crate) use regrid::{Regrid, listed};
pub(crate) use writer::SnapshotWriter;

use crate::npy::{self, NpyFile};
use crate::{Clock, Error, Result};
use alfven_ir::{Box3, CoordinateSystem, Type};
use manifest::Manifest;
use ndarray::Array3;
use std::collections::BTreeSet;
use std::ops::Range;
use std::path::{Path, PathBuf};

/// A saved state of a run: to look at, or to [restart](crate::Run::restart) from.
#[derive(Clone, Debug)]
pub struct Snapshot {
    path: PathBuf,
    manifest: Manifest,
    /// The names whose values a restart is not to take from it.
    forgotten: Vec<String>,
    /// Whether a restart may change the size of the grid, the precision and the fields.
    regrids: bool,
}

impl Snapshot {
    /// Opens the folder of a snapshot, or the newest snapshot in the folder of a run.
    ///
    /// # Errors
    /// If there is none, or its manifest is damaged or of a later format.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        let given = path.as_ref();
        // `latest` may move on while we read, so the link is followed once.
        let path = folder::meant_by(given).canonicalize();
        let path = path.map_err(Error::io(format!(
            "cannot open the snapshot {}",
            given.display()
        )))?;
        let file = path.join(manifest::FILE);
        if !file.exists() {
            let (given, file) = (given.display(), manifest::FILE);
            return Err(Error::Invalid(format!(
                "{given} is not a snapshot: it has no {file}"
            )));
        }
        let text = std::fs::read_to_string(&file).map_err(Error::reading(&file))?;
        let manifest = Manifest::from_text(&text)
            .map_err(|fault| Error::Invalid(format!("{} {fault}", file.display())))?;
        Ok(Snapshot {
            path,
            manifest,
            forgotten: Vec::new(),
            regrids: false,
        })
    }

    /// Whether a path leads to a snapshot, be that sound or not.
    pub(crate) fn is_at(path: &Path) -> bool {
        folder::meant_by(path).join(manifest::FILE).exists()
    }

    /// Opens every snapshot in the folder of a run, oldest first.
    pub fn all_in(run: impl AsRef<Path>) -> Result<Vec<Self>> {
        let run = run.as_ref();
        let steps = folder::saved_steps(run).map_err(Error::reading(run))?;
        steps
            .into_iter()
            .map(|step| Self::open(run.join(folder::name_of(step))))
            .collect()
    }

    /// Its own folder.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The step and the time at which it was taken.
    pub fn clock(&self) -> Clock {
        self.manifest.clock
    }

    /// The vertices along x, y and z.
    pub fn size(&self) -> [usize; 3] {
        self.manifest.grid.size.map(|points| points as usize)
    }

    /// What x, y and z mean.
    pub fn coordinate_system(&self) -> CoordinateSystem {
        self.manifest.grid.system
    }

    /// `AC_ds`, the distance between vertices along x, y and z. For a stretched axis, see [`Snapshot::coordinates`].
    pub fn spacing(&self) -> [f64; 3] {
        self.manifest.grid.spacing
    }

    /// The position of the first vertex.
    pub fn origin(&self) -> [f64; 3] {
        [0, 1, 2].map(|axis| self.manifest.grid.position(axis, 0))
    }

    /// The positions of the vertices along x, y and z.
    pub fn coordinates(&self) -> [Vec<f64>; 3] {
        self.manifest.grid.coordinates()
    }

    /// What a step was, if the snapshot says so.
    pub(crate) fn steps(&self) -> Option<&StepOptions> {
        self.manifest.steps.as_ref()
    }

    /// Tells of each source that has rows left, and that only the run before or only this one has.
    pub(crate) fn changed_sources(&self, given: &[(String, u64)]) -> Vec<String> {
        let left = |sources: &[(String, u64)]| {
            let live = sources
                .iter()
                .filter(|(_, last)| *last > self.clock().step());
            BTreeSet::from_iter(live.map(|(name, _)| name.clone()))
        };
        let (before, now) = (left(&self.manifest.sources), left(given));
        let dropped = before.difference(&now).map(|name| {
        format!("the run before had a source of `{name}` with rows left, and this one has none; give --source again to keep it")
    });
        let added = now
            .difference(&before)
            .map(|name| format!("a source adds to `{name}` from here on"));
        dropped.chain(added).collect()
    }

    /// Whether the model's `real` had 32 bits.
    pub fn is_single_precision(&self) -> bool {
        self.manifest.precision.ty() == Type::F32
    }

    /// Whether it holds a field in 32 bits, as it does any that was stored in those or fewer.
    pub fn holds_in_single_precision(&self, field: &str) -> bool {
        let mut fields = self.manifest.fields.iter();
        fields.any(|entry| entry.name == field && self.manifest.type_of(entry) == Type::F32)
    }

    /// The names of its fields.
    pub fn fields(&self) -> impl Iterator<Item = &str> {
        self.manifest.fields.iter().map(|field| field.name.as_str())
    }

    /// Reads the vertices of a field within these ranges of x, y and z, counted from the first interior
    /// vertex. The result is indexed `[z, y, x]`. Only a restart verifies checksums.
    pub fn read(&self, field: &str, ranges: [Range<usize>; 3]) -> Result<Array3<f64>> {
        let Some(entry) = self
            .manifest
            .fields
            .iter()
            .find(|entry| entry.name == field)
        else {
            let (names, hint) = (
                Vec::from_iter(self.fields()).join(", "),
                alfven_text::suggestion(field, self.fields()),
            );
            return Err(Error::Invalid(format!(
                "the snapshot has no field `{field}` (it has {names}){hint}"
            )));
        };
        let size = self.size();
        if ranges
            .iter()
            .zip(size)
            .any(|(range, points)| range.start > range.end || range.end > points)
        {
            return Err(Error::Invalid(format!(
                "{ranges:?} does not lie within a grid of {size:?}"
            )));
        }
        let part = Box3::new(
            ranges.clone().map(|range| range.start as i32),
            ranges.map(|range| range.end as i32),
        );
        let mut file = self.open_field(&entry.file())?;
        let mut values = vec![0.0; part.volume()];
        file.read_box(
            self.manifest.grid.size,
            part,
            Type::F64,
            bytemuck::cast_slice_mut(&mut values),
        )?;
        Ok(Array3::from_shape_vec(npy::shape_of(part.size()), values)
            .expect("the values fill the box"))
    }

    /// The parameters that the run had been given, but for the grid's size, as the text of a `.conf` file.
    ///
    /// A restart gives them again, but cannot change a `run_const`. To take those over too, pass this
    /// to [`Builder::conf_text`](crate::Builder::conf_text).
    pub fn conf(&self) -> String {
        self.given()
            .map(|(name, value)| format!("{name} = {value}\n"))
            .collect()
    }

    /// Forgets a parameter, an input or an array, so that a restart leaves it as the simulation has it.
    pub fn forget(&mut self, name: &str) {
        self.forgotten.push(name.to_owned());
        self.manifest.given.retain(|given| given != name);
        self.manifest.arrays.retain(|array| array.name != name);
    }

    /// Lets a restart from it go on with another size of the grid, another precision, or other fields.
    ///
    /// The box stays the same, and the fields are interpolated or filtered. `init` gives new fields their first
    /// values. The new run needs a folder of its own.
    #[must_use]
    pub fn regrid(self) -> Self {
        Snapshot {
            regrids: true,
            ..self
        }
    }

    /// Whether the folder of a run holds it, or a copy of it.
    pub(crate) fn is_in(&self, run: &Path) -> bool {
        let own = folder::manifest_of(run, self.clock().step());
        own.is_some_and(|own| own.checksum == self.manifest.checksum)
    }

    /// Names, with values in the spelling of a `.conf` file.
    fn given(&self) -> impl Iterator<Item = (&str, String)> {
        let names = self
            .manifest
            .given
            .iter()
            .filter(|name| *name != "AC_ngrid");
        names.filter_map(|name| {
            Some((
                name.as_str(),
                manifest::to_conf(self.manifest.parameters.get(name)?),
            ))
        })
    }

    fn open_field(&self, file: &str) -> Result<NpyFile> {
        let opened = NpyFile::open(&self.path.join(file))?;
        let is_sound = opened.shape() == npy::shape_of(self.manifest.grid.size);
        is_sound.then_some(opened).ok_or_else(|| self.damaged(file))
    }

    fn damaged(&self, file: &str) -> Error {
        let path = self.path.join(file);
        Error::Invalid(format!(
            "{} is damaged: it does not match the snapshot's manifest",
            path.display()
        ))
    }
}
