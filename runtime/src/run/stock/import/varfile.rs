//! A varfile of the Pencil Code: one field after another, each with its ghosts, and nothing else.

use super::{FileBlock, Import, length_of, saved_fields};
use crate::{Clock, Error, Result};
use alfven_ir::{Box3, Type};
use alfven_step::{Host, spell_size};
use std::path::Path;

const GHOSTS: i32 = 3;

pub(super) fn open(path: &Path, host: &Host) -> Result<Import> {
    let (model, size) = (host.settings.model(), host.grid().size);
    let vertices = Box3::new([-GHOSTS; 3], size.map(|points| points + GHOSTS));
    let (fields, volume) = (
        Vec::from_iter(saved_fields(model)),
        vertices.volume() as u64,
    );
    let names = Vec::from_iter(fields.iter().map(|&field| &*model[field].name)).join(", ");
    let (found, reals) = (length_of(path)?, fields.len() as u64 * volume);
    let real = [Type::F64, Type::F32]
        .into_iter()
        .find(|real| reals * real.bytes() as u64 == found);
    let real = real.ok_or_else(|| {
        Error::Invalid(format!(
            "{} is not a snapshot, nor a Pencil varfile for this run: it has {found} bytes, and {names} on {} with \
             {GHOSTS} ghosts take {} in f64 or {} in f32",
            path.display(),
            spell_size(size),
            8 * reals,
            4 * reals
        ))
    })?;
    let block = |nth: u64| FileBlock {
        file: path.to_owned(),
        start: nth * volume,
        vertices,
    };
    Ok(Import {
        clock: Clock::default(),
        note: format!(
            "{} is read as a Pencil varfile of {}-bit reals, with the fields in the model's order: {names}",
            path.display(),
            8 * real.bytes()
        ),
        continued: None,
        is_varfile: true,
        real,
        fields: Vec::from_iter(
            (0..)
                .zip(fields)
                .map(|(nth, field)| (field, vec![block(nth)])),
        ),
    })
}
