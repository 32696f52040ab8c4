//! Brings a simulation to the state of a snapshot, on any ranks and back end.

use super::manifest::{ArrayEntry, FieldEntry, Hex};
use super::parts::FilePart;
use super::range::Range;
use super::{Regrid, Snapshot, checksum, ghosts};
use crate::engine::Engine;
use crate::npy::NpyFile;
use crate::{Error, Result, elements, storage};
use alfven_ir::{ArrayId, ArrayKind, FieldId, Scalar, Side, Type};
use alfven_step::Host;

impl Snapshot {
    /// Restores all but the settings, and tells of a seed that differs. After an error the simulation holds
    /// a mixture. Collective.
    pub(crate) fn restore_data(
        &self,
        engine: &mut Engine,
        regrid: Option<&Regrid>,
    ) -> Result<Option<String>> {
        let (own, saved) = (engine.host.random.seed, self.manifest.random_seed);
        let branches = engine.has_own_seed && own != saved;
        engine.host.random = alfven_step::Randomness {
            seed: if branches { own } else { saved },
            calls: self.manifest.random_calls,
        };
        for entry in &self.manifest.arrays {
            let outcome = self.restore_array(engine, entry, regrid);
            engine.comm().agree(outcome)?;
        }
        for entry in &self.manifest.fields {
            let field = field_of(engine, entry);
            match regrid {
                _ if !engine.is_filled(field) && self.is_blank(engine.comm(), entry)? => {}
                Some(regrid) => regrid.restore_field(self, engine, field, entry)?,
                None => self.restore_field(engine, field, entry)?,
            }
        }
        self.restore_unfilled(engine)?;
        Ok(branches.then(|| format!("the seed is {own}, and was {saved} in the run before, so other random numbers follow")))
    }

    /// What would stop [`Snapshot::restore_data`], as far as that shows without reading the fields.
    pub(crate) fn flaws(&self, host: &mut Host) -> Vec<Error> {
        let (model, grid) = (host.settings.model().clone(), *host.grid());
        let fields = self.manifest.fields.iter().flat_map(|entry| {
            [
                Some(entry.file()),
                entry.previous.map(|_| entry.previous_file()),
            ]
        });
        let mut flaws = Vec::from_iter(
            fields
                .flatten()
                .filter_map(|file| self.open_field(&file).err()),
        );
        for entry in self
            .manifest
            .arrays
            .iter()
            .filter(|entry| entry.checksums.len() == 1)
        {
            let is_carried = |&array: &ArrayId| {
                grid.size != self.manifest.grid.size
                    && matches!(model[array].kind, ArrayKind::Profile(_))
            };
            if let Some(array) = self
                .array_of(&model, entry)
                .filter(|array| !is_carried(array) && !host.settings.is_table(*array))
            {
                let read = storage::extents(&mut host.settings, &grid, array).and_then(|extents| {
                    self.read_elements(entry, 0, model[array].element, extents.iter().product())
                });
                flaws.extend(read.err());
            }
        }
        flaws
    }

    fn restore_field(&self, engine: &mut Engine, field: FieldId, entry: &FieldEntry) -> Result<()> {
        let ty = self.manifest.type_of(entry);
        self.restore_buffer(engine, (field, Side::In), ty, &entry.file(), entry.checksum)?;
        if let Some(sum) = entry.previous.filter(|_| !engine.model[field].auxiliary) {
            self.restore_buffer(engine, (field, Side::Out), ty, &entry.previous_file(), sum)?;
        }
        let Some(sum) = entry.ghosts else {
            return Ok(());
        };
        let bytes = ghosts::bytes(engine);
        let data = engine
            .comm()
            .agree(self.read_ghosts(&entry.ghosts_file(), sum, bytes))?;
        let mut sides = [Side::In, Side::Out].into_iter().zip(data.chunks(bytes));
        sides.try_for_each(|(side, data)| ghosts::write(engine, field, side, data))
    }

    fn restore_buffer(
        &self,
        engine: &mut Engine,
        buffer: (FieldId, Side),
        ty: Type,
        file: &str,
        expected: Hex,
    ) -> Result<()> {
        let (placement, ghosts) = (FilePart::of(engine, ty), engine.grid.ghosts());
        let mut range = Range::of(engine, buffer.0, ty);
        let share = self.open_field(file).and_then(|file| {
            placement.read(file, engine.staged_bytes(), |piece, data| {
                range.note(elements::decode(data, ty).map(Scalar::as_f64));
                engine.write_box_as(ty, buffer, piece.shifted(ghosts), data)
            })
        });
        let mut sum = [engine.comm().agree(share)?];
        checksum::add_over_ranks(engine.comm(), &mut sum)?;
        match buffer.1 {
            _ if sum != [expected.0] => Err(self.damaged(file)),
            Side::In => range.warn(engine),
            Side::Out => Ok(()),
        }
    }

    fn restore_array(
        &self,
        engine: &mut Engine,
        entry: &ArrayEntry,
        regrid: Option<&Regrid>,
    ) -> Result<()> {
        let (model, name) = (engine.model.clone(), &entry.name);
        let Some(array) = self.array_of(&model, entry) else {
            return Ok(());
        };
        let copy = match self.manifest.process_grid {
            _ if entry.checksums.len() == 1 => 0,
            Some(grid) if grid == engine.rank.decomposition.process_grid() => engine.comm().rank(),
            // The result of a subdomain means nothing on other subdomains, until it is computed again.
            _ if matches!(model[array].kind, ArrayKind::Output { .. }) => 0,
            grid => {
                let grid = grid.unwrap_or_default();
                return Err(self.refusal(format!(
                    "`{name}` differs between its ranks, so it needs the same process grid, {grid:?}"
                )));
            }
        };
        let length = engine.arrays().extents(array)?.iter().product();
        let values = match (regrid, &model[array].kind) {
            (Some(regrid), ArrayKind::Profile(along)) => {
                regrid.profile(self, engine, entry, along)?
            }
            // It spans the axis, unless the snapshot is older than that rule.
            _ if engine.host.settings.is_table(array) => {
                self.read_copy(entry, copy, model[array].element)?
            }
            _ => self.read_elements(entry, copy, model[array].element, length)?,
        };
        engine.write_array(
            array,
            if entry.previous { Side::Out } else { Side::In },
            0,
            &values,
        )
    }

    pub(super) fn read_copy(
        &self,
        entry: &ArrayEntry,
        copy: usize,
        ty: Type,
    ) -> Result<Vec<Scalar>> {
        let (file, sum) = (entry.file(copy), entry.checksums.get(copy).copied());
        let stored = match self.regrids && ty.is_float() {
            true if NpyFile::open(&self.path.join(&file))?.holds(Type::F32) => Type::F32,
            true => Type::F64,
            false => ty,
        };
        let data = self.read_whole(&file, stored, sum.unwrap_or_default())?;
        Ok(Vec::from_iter(
            elements::decode(&data, stored).map(|value| value.convert(ty)),
        ))
    }

    /// One copy of an array, which must have `length` elements.
    pub(super) fn read_elements(
        &self,
        entry: &ArrayEntry,
        copy: usize,
        ty: Type,
        length: usize,
    ) -> Result<Vec<Scalar>> {
        let values = self.read_copy(entry, copy, ty)?;
        if values.len() != length {
            return Err(self.refusal(format!(
                "its `{}` has {} elements, and this run's has {length}",
                entry.name,
                values.len()
            )));
        }
        Ok(values)
    }

    /// The ghosts of one buffer or two, each of which must have this many bytes.
    pub(super) fn read_ghosts(&self, file: &str, expected: Hex, bytes: usize) -> Result<Vec<u8>> {
        let data = self.read_whole(file, self.manifest.precision.ty(), expected)?;
        if bytes == 0 || ![bytes, 2 * bytes].contains(&data.len()) {
            return Err(self.refusal(format!("{file} is for ghosts of another width")));
        }
        Ok(data)
    }

    pub(super) fn read_whole(&self, file: &str, ty: Type, expected: Hex) -> Result<Vec<u8>> {
        let data = NpyFile::open(&self.path.join(file))?.read_all(ty)?;
        let is_sound = checksum::of_run(0, &data, ty) == expected.0;
        is_sound.then_some(data).ok_or_else(|| self.damaged(file))
    }
}

fn field_of(engine: &Engine, entry: &FieldEntry) -> FieldId {
    FieldId::named(&engine.model, engine.model.spelt_in_full(&entry.name))
        .expect("the fields were compared")
}
