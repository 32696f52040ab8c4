//! A plane of a field. The device packs it, so that the rest of the field is never copied to the host.

use super::request::members;
use super::{CheckedTrack, SampleAxis, SampleLayout, Sampler, Track};
use crate::engine::{Engine, Selection};
use crate::{Error, Result};
use alfven_ir::{FieldId, Side};
use alfven_step::Host;

struct Slice {
    field: FieldId,
    plane: Selection,
}

pub(super) fn check(
    host: &Host,
    name: &str,
    letter: char,
    index: Option<usize>,
) -> Result<Vec<CheckedTrack>> {
    let refuse = |why: String| Error::Invalid(format!("cannot slice `{name}` {why}"));
    let across = "xyz".find(letter.to_ascii_lowercase());
    let across = across.ok_or_else(|| refuse(format!("across `{letter}`: choose x, y or z")))?;
    let (letter, planes) = (
        SampleAxis::OF_GRID[across],
        host.grid().size[across] as usize,
    );
    let index = index.unwrap_or(planes / 2);
    if index >= planes {
        return Err(refuse(format!(
            "at {letter}={index}: the planes of the grid are numbered from 0 to {}",
            planes - 1
        )));
    }
    let mut plane = host.grid().interior();
    plane.start[across] += index as i32;
    plane.end[across] = plane.start[across] + 1;
    let checked = |(field, stem)| -> CheckedTrack {
        Box::new(move |engine| {
            let (frame, real) = (engine.frame(), engine.model.precision.real());
            let along = (0..3).rev().filter(|&axis| axis != across);
            let axes = along
                .map(|axis| SampleAxis::of_grid(&frame, axis))
                .collect();
            let plane = Selection::of_box(plane);
            Ok(Track {
                layout: SampleLayout::new("slices", &format!("{stem}.{letter}{index}"), real, axes),
                sampler: Box::new(Slice { field, plane }),
            })
        })
    };
    let fields = members(host.settings.model(), name)?;
    Ok(fields.into_iter().map(checked).collect())
}

impl Sampler for Slice {
    fn take(&mut self, engine: &mut Engine, rows: &mut Vec<u8>) -> Result<()> {
        let own = engine.read_owned(self.field, Side::In, &self.plane)?;
        let Some(parts) = engine.comm().gather_on_first(own)? else {
            return Ok(());
        };
        let filled = rows.len();
        rows.resize(filled + self.plane.volume() * engine.grid.element_bytes, 0);
        engine.assemble(&self.plane, &parts, &mut rows[filled..])
    }
}
