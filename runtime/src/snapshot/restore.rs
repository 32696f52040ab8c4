//! Brings a simulation to the state of a snapshot, on any ranks and back end.

use super::manifest::{ArrayEntry, FieldEntry, Hex, Real};
use super::parts::Placement;
use super::{Snapshot, capture, checksum, ghosts};
use crate::engine::Engine;
use crate::npy::NpyFile;
use crate::{Error, Result, elements};
use alfven_conf as conf;
use alfven_ir::{ArrayId, ArrayKind, FieldId, ParameterId, ParameterKind, Scalar, Side, Type};
use std::collections::BTreeSet;

impl Snapshot {
    /// Refuses a simulation of another shape, and gives it the parameters. Collective.
    pub(crate) fn restore_parameters(&self, engine: &mut Engine) -> Result<()> {
        let outcome = self
            .check_fit(engine)
            .and_then(|()| self.give_parameters(engine));
        engine
            .comm()
            .agree(outcome.map_err(|why| self.refusal(why)))
    }

    /// Restores all the rest. After an error the simulation holds a mixture. Collective.
    pub(crate) fn restore_data(&self, engine: &mut Engine) -> Result<()> {
        (engine.random.seed, engine.random.calls) =
            (self.manifest.random_seed, self.manifest.random_calls);
        for entry in &self.manifest.arrays {
            let outcome = self.restore_array(engine, entry);
            engine.comm().agree(outcome)?;
        }
        self.restore_fields(engine)?;
        for entry in &self.manifest.fields {
            let Some(sum) = entry.ghosts else { continue };
            let data = engine
                .comm()
                .agree(self.read_ghosts(engine, &entry.ghosts_file(), sum))?;
            for (side, data) in [Side::In, Side::Out]
                .into_iter()
                .zip(data.chunks(ghosts::bytes(engine)))
            {
                ghosts::write(engine, field_of(engine, entry), side, data)?;
            }
        }
        Ok(())
    }

    fn restore_fields(&self, engine: &mut Engine) -> Result<()> {
        for entry in &self.manifest.fields {
            let field = field_of(engine, entry);
            self.restore_buffer(engine, field, Side::In, &entry.file(), entry.checksum)?;
            if let Some(sum) = entry.previous.filter(|_| !engine.model[field].auxiliary) {
                self.restore_buffer(engine, field, Side::Out, &entry.previous_file(), sum)?;
            }
        }
        Ok(())
    }

    fn restore_buffer(
        &self,
        engine: &mut Engine,
        field: FieldId,
        side: Side,
        file: &str,
        expected: Hex,
    ) -> Result<()> {
        let (placement, ghosts) = (Placement::of(engine), engine.grid.ghosts());
        let share = self.open_field(file).and_then(|file| {
            placement.read(file, engine.staged_bytes(), |piece, data| {
                engine.write_box(field, side, piece.shifted(ghosts), data)
            })
        });
        let mut sum = [engine.comm().agree(share)?];
        checksum::add_over_ranks(engine.comm(), &mut sum)?;
        (sum == [expected.0])
            .then_some(())
            .ok_or_else(|| self.damaged(file))
    }

    /// Whether the model's code is what it was.
    pub(crate) fn is_of_model(&self, engine: &Engine) -> bool {
        self.manifest.model_hash == capture::model_hash(&engine.model)
    }

    fn refusal(&self, why: String) -> Error {
        Error::Invalid(format!(
            "cannot restart from {}: {why}",
            self.path.display()
        ))
    }

    fn check_fit(&self, engine: &Engine) -> Result<(), String> {
        let (saved, wanted) = (self.manifest.grid.size, engine.grid.size);
        if saved != wanted {
            let [saved, wanted] = [saved, wanted].map(|[x, y, z]| format!("{{{x},{y},{z}}}"));
            return Err(format!(
                "its grid has the size AC_ngrid = {saved}, and this run's has {wanted}"
            ));
        }
        let (saved, wanted) = (self.manifest.precision, Real::of(engine.model.precision));
        if saved != wanted {
            return Err(format!(
                "its precision is {}, and this run's is {}",
                saved.ty(),
                wanted.ty()
            ));
        }
        let saved = BTreeSet::from_iter(self.fields());
        let wanted =
            BTreeSet::from_iter(engine.model.fields.iter().map(|field| field.name.as_str()));
        match (
            wanted.difference(&saved).next(),
            saved.difference(&wanted).next(),
        ) {
            (Some(name), _) => Err(format!("it lacks the model's field `{name}`")),
            (_, Some(name)) => Err(format!("it has a field `{name}`, which the model lacks")),
            _ => Ok(()),
        }
    }

    fn give_parameters(&self, engine: &mut Engine) -> Result<(), String> {
        let model = engine.model.clone();
        let known = |(name, value)| Some((ParameterId::named(&model, name)?, value));
        let mut given: Vec<(ParameterId, String)> = self.given().filter_map(known).collect();
        // A `run_const` can only be compared, and its default may depend on the others.
        given.sort_by_key(|&(parameter, _)| model[parameter].kind == ParameterKind::RunConstant);
        given.into_iter().try_for_each(|(parameter, text)| {
            let declared = &model[parameter];
            let saved = |why| format!("it has {} = {text}: {why}", declared.name);
            let values = conf::value(&model, &declared.ty, &text)
                .or_else(|_| conf::value(&model, &declared.ty, &format!("[{text}]")));
            engine
                .give(parameter, &values.map_err(saved)?)
                .map_err(|error| saved(error.to_string()))
        })
    }

    fn restore_array(&self, engine: &mut Engine, entry: &ArrayEntry) -> Result<()> {
        let (model, name) = (engine.model.clone(), &entry.name);
        let Some(array) =
            ArrayId::named(&model, name).filter(|&array| model[array].kind != ArrayKind::Constant)
        else {
            return Ok(());
        };
        let copy = match self.manifest.process_grid {
            _ if entry.checksums.len() == 1 => 0,
            Some(grid) if grid == engine.grid.decomposition.process_grid() => engine.comm().rank(),
            // The result of a subdomain means nothing on other subdomains, until it is computed again.
            _ if matches!(model[array].kind, ArrayKind::Output { .. }) => 0,
            grid => {
                let grid = grid.unwrap_or_default();
                return Err(self.refusal(format!(
                    "`{name}` differs between its ranks, so it needs the same process grid, {grid:?}"
                )));
            }
        };
        let (file, ty) = (entry.file(copy), model[array].element);
        let data = self.read_whole(
            &file,
            ty,
            entry.checksums.get(copy).copied().unwrap_or_default(),
        )?;
        let values: Vec<Scalar> = elements::decode(&data, ty).collect();
        let (saved, wanted) = (
            values.len(),
            engine.extents(array)?.iter().product::<usize>(),
        );
        if saved != wanted {
            return Err(self.refusal(format!(
                "its `{name}` has {saved} elements, and this run's has {wanted}"
            )));
        }
        engine.write_array(
            array,
            if entry.previous { Side::Out } else { Side::In },
            0,
            &values,
        )
    }

    fn read_ghosts(&self, engine: &Engine, file: &str, expected: Hex) -> Result<Vec<u8>> {
        let (data, bytes) = (
            self.read_whole(file, self.manifest.precision.ty(), expected)?,
            ghosts::bytes(engine),
        );
        if bytes == 0 || ![bytes, 2 * bytes].contains(&data.len()) {
            return Err(self.refusal(format!("{file} is for ghosts of another width")));
        }
        Ok(data)
    }

    fn read_whole(&self, file: &str, ty: Type, expected: Hex) -> Result<Vec<u8>> {
        let data = NpyFile::open(&self.path.join(file))?.read_all(ty)?;
        let is_sound = checksum::of_run(0, &data, ty) == expected.0;
        is_sound.then_some(data).ok_or_else(|| self.damaged(file))
    }
}

fn field_of(engine: &Engine, entry: &FieldEntry) -> FieldId {
    FieldId::named(&engine.model, &entry.name).expect("the fields were compared")
}
