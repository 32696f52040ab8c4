//! Copies all state of a simulation to the host, so that it can step on while the copy is written.

use super::manifest::{self, ArrayEntry, FieldEntry, Hex, Manifest, SavedPrecision};
use super::names::Stems;
use super::parts::{FilePart, HostCopy};
use super::{checksum, ghosts};
use crate::engine::Engine;
use crate::{Clock, Result, elements, npy};
use alfven_ir::{ArrayId, ArrayKind, FieldId, Item, Model, ParameterId, Precision, Side, Type};

/// One rank's share of a snapshot.
pub(super) struct Capture {
    /// Complete, but for the checksums of the fields.
    pub manifest: Manifest,

    /// The files that all ranks share, in the order of the manifest. Their data are copied apart from the rest.
    pub fields: Vec<(String, FieldSource)>,
    /// The files that this rank writes alone.
    pub files: Vec<(String, Vec<u8>)>,
    stems: Stems,
}

/// The buffer that a file holds.
#[derive(Clone, Copy)]
pub(super) struct FieldSource {
    buffer: (FieldId, Side),
    pub placement: FilePart,
}

impl FieldSource {
    /// Copies this rank's part. Collective.
    pub fn copy(self, engine: &mut Engine) -> Result<HostCopy> {
        let (part, ty) = (engine.grid.subdomain(), self.placement.ty);
        let copy = HostCopy::new(part.volume() * ty.bytes());
        let mut copy = engine.comm().agree(copy)?;
        // Pages that are never touched take no memory while they wait for the disk.
        if engine.is_filled(self.buffer.0) {
            engine.read_box_as(ty, self.buffer, part, &mut copy)?;
        }
        Ok(copy)
    }
}

/// Changes with the model's code, and not with its comments or its place on disk.
pub(super) fn model_hash(model: &Model) -> Hex {
    let kernels = model.kernels.iter().map(|kernel| kernel.body.to_string());
    let steps = model
        .steps
        .iter()
        .map(|steps| format!("{:?}{}", steps.bounds, steps.body));
    let bounds = model
        .bounds
        .iter()
        .map(|bounds| format!("{:?}{:?}", bounds.periodic, bounds.conditions));
    let arrays = model.arrays.iter().flat_map(|array| &array.default);
    let code = kernels.chain(steps).chain(bounds);
    manifest::hash(&String::from_iter(
        code.chain(arrays.map(ToString::to_string)),
    ))
}

/// What a snapshot says of the run that takes it.
#[derive(Clone, Default)]
pub(crate) struct Provenance {
    /// None if a program takes the steps itself.
    pub steps: Option<manifest::StepOptions>,
    pub sources: Vec<(String, u64)>,
    /// The parameters that a step may assign to.
    pub assigned: std::collections::BTreeSet<ParameterId>,
    /// The fields that are not to be saved.
    pub left_out: std::collections::BTreeSet<FieldId>,
}

impl Capture {
    /// Collective.
    pub fn of(
        engine: &mut Engine,
        clock: Clock,
        model_hash: Hex,
        provenance: &Provenance,
    ) -> Result<Self> {
        let manifest = Manifest {
            format: manifest::FORMAT,
            checksum: Hex::default(),
            alfven_version: env!("CARGO_PKG_VERSION").to_owned(),
            model_hash,
            clock,
            precision: SavedPrecision::of(engine.model.precision),
            grid: engine.frame(),
            fields: Vec::new(),
            left_out: Vec::new(),
            unfilled: Vec::new(),
            arrays: Vec::new(),
            parameters: Default::default(),
            given: Vec::new(),
            assigned: Some(Vec::new()),
            outputs: Default::default(),
            random_seed: engine.host.random.seed,
            random_calls: engine.host.random.calls,
            process_grid: None,
            steps: provenance.steps.clone(),
            sources: provenance.sources.clone(),
        };
        let mut capture = Capture {
            manifest,

            fields: Vec::new(),
            files: Vec::new(),
            stems: Stems::of(&engine.model),
        };
        capture.add_parameters(engine, provenance);
        let model = engine.model.clone();
        for array in ArrayId::all(&model) {
            if engine.arrays().is_state(array) {
                capture.add_array(engine, array, Side::In)?;
            }
            if matches!(model[array].kind, ArrayKind::Profile(_)) {
                capture.add_array(engine, array, Side::Out)?;
            }
        }
        for field in FieldId::all(&model) {
            let name = model[field].name.clone();
            match provenance.left_out.contains(&field) {
                false => capture.add_field(engine, field)?,
                true if engine.is_filled(field) => capture.manifest.left_out.push(name),
                true => capture.manifest.unfilled.push(name),
            }
        }
        Ok(capture)
    }

    fn add_parameters(&mut self, engine: &mut Engine, provenance: &Provenance) {
        let model = engine.model.clone();
        for parameter in ParameterId::all(&model) {
            let declared = &model[parameter];
            let is_given = engine.host.settings.is_given(Item::Parameter(parameter));
            if alfven_step::Grid::is_from_decomposition(&declared.name)
                || (declared.origin.library && !is_given)
            {
                continue;
            }
            let Ok(leaves) = engine.parameter(parameter) else {
                continue;
            };
            self.manifest.parameters.insert(
                declared.name.clone(),
                manifest::to_json(&leaves, &declared.ty.unsigned_leaves()),
            );
            if provenance.assigned.contains(&parameter) && engine.host.assigned.contains(&parameter)
            {
                self.manifest
                    .assigned
                    .get_or_insert_default()
                    .push(declared.name.clone());
            } else if is_given {
                self.manifest.given.push(declared.name.clone());
            }
        }
    }

    fn add_array(&mut self, engine: &mut Engine, array: ArrayId, side: Side) -> Result<()> {
        let (values, shape) = engine.arrays().whole(array, side)?;
        let declared = &engine.model[array];
        if matches!(declared.kind, ArrayKind::Output { .. }) {
            self.manifest
                .outputs
                .insert(declared.name.clone(), manifest::to_json(&values, &[]));
        }
        let data = elements::encode(values, declared.element);
        let own = checksum::of_run(0, &data, declared.element);
        let all = engine.comm().all_gather(&own.to_le_bytes())?;
        let mut checksums: Vec<Hex> = all
            .iter()
            .map(|bytes| Hex(bytemuck::pod_read_unaligned(bytes)))
            .collect();
        if checksums.iter().all(|other| other.0 == own) {
            checksums.truncate(1);
        } else {
            self.manifest.process_grid = Some(engine.rank.decomposition.process_grid());
        }
        let entry = ArrayEntry {
            name: declared.name.clone(),
            stem: self.stems.arrays[array.index()].clone(),
            previous: side == Side::Out,
            checksums,
        };
        let rank = engine.comm().rank();
        if rank < entry.checksums.len() {
            self.files.push((
                entry.file(rank),
                [npy::header(declared.element, &shape), data].concat(),
            ));
        }
        self.manifest.arrays.push(entry);
        Ok(())
    }

    fn add_field(&mut self, engine: &mut Engine, field: FieldId) -> Result<()> {
        let (planner, state) = (&engine.executor.planner, &engine.executor.state);
        let (has_previous, has_two_buffers) = (
            planner.previous_is_state(state, field),
            state.has_out(field),
        );
        let has_ghosts = planner.ghosts_are_state(state, field);
        // No viewer reads halves through XDMF, so those are saved as the floats that equal them.
        let is_narrow =
            engine.model.precision == Precision::F64 && engine.element(field) != Type::F64;
        let mut entry = FieldEntry {
            precision: is_narrow.then_some(SavedPrecision::F32),
            name: engine.model[field].name.clone(),
            stem: self.stems.fields[field.index()].clone(),
            checksum: Hex::default(),
            previous: has_previous.then(Hex::default),
            ghosts: None,
        };
        let previous = has_previous.then(|| (Side::Out, entry.previous_file()));
        let placement = FilePart::of(engine, self.manifest.type_of(&entry));
        for (side, file) in [(Side::In, entry.file())].into_iter().chain(previous) {
            self.fields.push((
                file,
                FieldSource {
                    buffer: (field, side),
                    placement,
                },
            ));
        }
        if has_ghosts && ghosts::bytes(engine) > 0 {
            let sides = &[Side::In, Side::Out][..1 + usize::from(has_two_buffers)];
            entry.ghosts = Some(self.add_ghosts(engine, field, sides, entry.ghosts_file())?);
        }
        self.manifest.fields.push(entry);
        Ok(())
    }

    fn add_ghosts(
        &mut self,
        engine: &mut Engine,
        field: FieldId,
        sides: &[Side],
        file: String,
    ) -> Result<Hex> {
        let (ty, mut data) = (engine.model.precision.real(), Vec::new());
        for &side in sides {
            data.extend(ghosts::read(engine, field, side)?);
        }
        checksum::unify_nans(&mut data, ty);
        let sum = Hex(checksum::of_run(0, &data, ty));
        if engine.comm().rank() == 0 {
            let shape = [sides.len(), ghosts::bytes(engine) / ty.bytes()];
            self.files
                .push((file, [npy::header(ty, &shape), data].concat()));
        }
        Ok(sum)
    }
}
