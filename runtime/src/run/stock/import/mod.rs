//! A first state from the files of another program: [Astaroth's snapshots](segments), or a [varfile] of the Pencil Code.
//!
//! Both hold reals without a header, with x fastest, for the fields that are not auxiliary. Each rank reads only its own part.

mod segments;
mod varfile;

use crate::engine::Engine;
use crate::run::conventions::has_plain_kernel;
use crate::run::periods::number;
use crate::snapshot::HostCopy;
use crate::{Clock, Error, Result, Snapshot, elements};
use alfven_ir::{Box3, FieldId, Model, Settings, Side, Type};
use alfven_step::Host;
use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

/// Files that have been checked to fit this run, and not yet read.
pub(in crate::run) struct Import {
    pub clock: Clock,
    /// What was found, for the user.
    pub note: String,
    /// The folder of the run that this one continues. None if the files only give a new run its first state.
    pub continued: Option<PathBuf>,
    is_varfile: bool,
    real: Type,
    /// Each field, with the blocks that overlap this rank's subdomain.
    fields: Vec<(FieldId, Vec<FileBlock>)>,
}

/// A box of vertices that lie together in a file.
struct FileBlock {
    file: PathBuf,
    /// How many reals precede it in the file.
    start: u64,
    /// Counted from the first interior vertex.
    vertices: Box3,
}

/// Whether a path to restart from names another program's files, rather than a snapshot of Alfven.
pub(crate) fn is_foreign(path: &Path) -> bool {
    path.is_file() || (!Snapshot::is_at(path) && segments::folder_of(path).is_some())
}

fn saved_fields(model: &Model) -> impl Iterator<Item = FieldId> {
    FieldId::all(model).filter(|&field| !model[field].auxiliary)
}

fn length_of(file: &Path) -> Result<u64> {
    Ok(file.metadata().map_err(Error::reading(file))?.len())
}

impl Import {
    /// Checks the names and sizes of the files, without reading the fields. Not collective.
    pub fn open(path: &Path, host: &mut Host) -> Result<Self> {
        match segments::folder_of(path) {
            Some(folder) => segments::open(path, &folder, host),
            None => varfile::open(path, host),
        }
    }

    /// The list that runs in place of `init`: the kernel `scale` for a varfile, if the model has it and its factor.
    pub fn init(&self, settings: &mut Settings) -> &'static str {
        let is_scaled = self.is_varfile
            && has_plain_kernel(settings.model(), "scale")
            && number(settings, "AC_scaling_factor").is_some();
        if is_scaled { "scale" } else { "" }
    }

    /// Reads the files into the fields. Collective.
    pub fn store(&self, engine: &mut Engine) -> Result<()> {
        let (part, real) = (engine.grid.own_part(), engine.model.precision.real());
        for (field, blocks) in &self.fields {
            let data = HostCopy::new(part.volume() * real.bytes()).and_then(|mut data| {
                for block in blocks {
                    let read = block.read(self.real, part, real, &mut data);
                    read.map_err(Error::reading(&block.file))?;
                }
                Ok(data)
            });
            let data = engine.comm().agree(data)?;
            engine.write_box(*field, Side::In, engine.grid.subdomain(), &data)?;
        }
        Ok(())
    }
}

impl FileBlock {
    /// Copies the vertices that this block shares with `part` into `data`, and converts their type from `stored` to `wanted`.
    fn read(&self, stored: Type, part: Box3, wanted: Type, data: &mut [u8]) -> io::Result<()> {
        let position = |within: Box3, vertex: [i32; 3]| {
            (0..3).rfold(0, |slower, axis| {
                slower * within.size()[axis] as usize + (vertex[axis] - within.start[axis]) as usize
            })
        };
        let (file, mut firsts) = (File::open(&self.file)?, self.vertices.intersect(&part));
        let length = firsts.size()[0] as usize;
        firsts.end[0] = firsts.start[0] + 1;
        let mut row = vec![0; length * stored.bytes()];
        for first in firsts.points() {
            let before = self.start + position(self.vertices, first) as u64;
            file.read_exact_at(&mut row, before * stored.bytes() as u64)?;
            let place =
                &mut data[position(part, first) * wanted.bytes()..][..length * wanted.bytes()];
            match stored == wanted {
                true => place.copy_from_slice(&row),
                false => {
                    place.copy_from_slice(&elements::encode(elements::decode(&row, stored), wanted))
                }
            }
        }
        Ok(())
    }
}
