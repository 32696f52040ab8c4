//! Sources: after each step, that step's row of amounts is added to a field at some points.
//!
//! The rows go to the device many at a time, so a file may be larger than the memory.

use super::most_held;
use super::numbers::{Located, Numbers, PointList};
use super::request::members;
use crate::backend::{Buffer, Stream};
use crate::engine::{Emitters, Engine};
use crate::npy::spell_shape;
use crate::{Error, Notice, Result};
use alfven_ir::FieldId;
use alfven_step::Host;
use std::ops::Range;
use std::path::Path;

/// A source whose names and files have been checked.
pub(crate) struct CheckedSource {
    name: String,
    fields: Vec<FieldId>,
    points: PointList,
    amounts: Numbers,
    /// How many amounts a point has in a row: one for all fields, or one for each.
    lanes: usize,
}

impl CheckedSource {
    pub fn new(host: &mut Host, name: &str, points: &Path, amounts: &Path) -> Result<Self> {
        let fields = members(host.settings.model(), name)?;
        let fields = Vec::from_iter(fields.into_iter().map(|(field, _)| field));
        let (points, amounts) = (PointList::read(host, points)?, Numbers::open(amounts, &[])?);
        let (count, members) = (points.count(), fields.len());
        let lanes = match amounts.shape[..] {
            [_] if count == 1 => 1,
            [_, columns] if columns == count => 1,
            [_, columns] if columns == count * members => members,
            [_, rows, columns] if [rows, columns] == [count, members] => members,
            _ => {
                let of_members = (members > 1).then(|| format!(" or (steps, {count}, {members})"));
                return Err(Error::Invalid(format!(
                    "{} has the shape {}, but the source of `{name}` needs (steps, {count}){}: \
                     a row for each step, with an amount for each point",
                    amounts.path.display(),
                    spell_shape(&amounts.shape),
                    of_members.unwrap_or_default()
                )));
            }
        };
        Ok(CheckedSource {
            name: name.to_owned(),
            fields,
            points,
            amounts,
            lanes,
        })
    }

    /// The name of the field or group that it adds to, and the last step for which it has a row.
    pub fn span(&self) -> (String, u64) {
        (self.name.clone(), self.amounts.shape[0] as u64)
    }

    /// Not collective.
    pub fn open(self, engine: &mut Engine) -> Result<PointSource> {
        let mut points = Located::default();
        self.points.locate(&mut engine.host, &mut points)?;
        let (positions, lanes) = (&points.in_spacings, self.lanes);
        let emitters = self.fields.iter().enumerate().map(|(member, &field)| {
            Emitters::new(engine, field, positions, |at| at * lanes + member % lanes)
        });
        let row_bytes = positions.len() * lanes * size_of::<f64>();
        Ok(PointSource {
            emitters: emitters.collect::<Result<_>>()?,
            rows: (engine.rank.backend).allocate(most_held(row_bytes) * row_bytes)?,
            amounts: self.amounts,
            row_bytes,
            loaded: 0..0,
            has_ended: false,
        })
    }
}

pub(crate) struct PointSource {
    emitters: Vec<Emitters>,
    amounts: Numbers,
    row_bytes: usize,
    rows: Buffer,
    /// The rows that the device has.
    loaded: Range<usize>,
    /// Whether the run has gone past the last row.
    pub has_ended: bool,
}

impl PointSource {
    /// Adds the row of the step that has just been taken. Collective.
    pub fn add(&mut self, engine: &mut Engine) -> Result<()> {
        let (row, rows) = (engine.clock.step() as usize - 1, self.amounts.shape[0]);
        if row >= rows {
            let note = (!std::mem::replace(&mut self.has_ended, true)).then(|| {
                let path = self.amounts.path.display();
                format!("{path} has {rows} rows, so its source adds nothing after step {rows}")
            });
            engine.comm().tell(note.map(Notice::Note));
            return Ok(());
        }
        if !self.loaded.contains(&row) {
            self.loaded = row..rows.min(row + self.rows.len() / self.row_bytes);
            let amounts = engine
                .comm()
                .agree(self.amounts.rows(self.loaded.clone()))?;
            let bytes: &[u8] = bytemuck::cast_slice(&amounts);
            let filled = self.rows.slice(0, bytes.len());
            engine.rank.backend.upload(Stream::MAIN, bytes, &filled)?;
        }
        let start = (row - self.loaded.start) * self.row_bytes;
        let amounts = self.rows.slice(start, self.row_bytes);
        let mut emitters = self.emitters.iter_mut();
        emitters.try_for_each(|emitters| emitters.add(engine, &amounts))
    }
}
