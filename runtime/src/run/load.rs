//! Fills fields, profiles and arrays from a user's `.npy` files.

use super::plan::Action;
use crate::engine::Engine;
use crate::npy::{self, NpyFile, spell_shape};
use crate::snapshot::HostCopy;
use crate::{Error, Result, elements};
use alfven_ir::{ArrayId, ArrayKind, FieldId, Model, Op, Place, Scalar, Side, Type};
use std::path::Path;

/// Fills what the model calls `name`. Each rank reads only its own part of a field. Collective.
pub(super) fn load(engine: &mut Engine, name: &str, path: &Path) -> Result<()> {
    let model = engine.model.clone();
    if let Some(field) = FieldId::named(&model, name) {
        let part = read_part(engine, name, path);
        let part = engine.comm().agree(part)?;
        engine.write_box(field, Side::In, engine.grid.subdomain(), &part)
    } else if let Some(array) = ArrayId::named(&model, name) {
        let values = read_elements(engine, array, path);
        let values = engine.comm().agree(values)?;
        engine.write_array(array, Side::In, 0, &values)
    } else {
        let fields = Vec::from_iter(model.fields.iter().map(|field| field.name.as_str()));
        let hint = alfven_text::suggestion(
            name,
            fields
                .iter()
                .copied()
                .chain(model.arrays.iter().map(|array| array.name.as_str())),
        );
        Err(Error::Invalid(format!(
            "the model has no field, profile or array `{name}` (its fields are {}){hint}",
            fields.join(", ")
        )))
    }
}

/// Whether the first of these actions to touch `name` sets it without looking at it.
pub(super) fn is_replaced_by(model: &Model, name: &str, actions: &[Action]) -> bool {
    let (field, array) = (FieldId::named(model, name), ArrayId::named(model, name));
    let is_it = |place: &Place| match *place {
        Place::Field(id, ..) => Some(id) == field,
        Place::Array(id, ..) => Some(id) == array,
        Place::Local(..) => false,
    };
    let mut kernels = actions.iter().flat_map(|action| match action {
        Action::Run(_, kernels) => &kernels[..],
        _ => &[],
    });
    let first_use = kernels.find_map(|&kernel| {
        let (mut reads, mut writes) = (false, false);
        for inst in &model[kernel].body.insts {
            match &inst.op {
                Op::Tap { field: id, .. } => reads |= Some(*id) == field,
                Op::Write { field: id, .. } => writes |= Some(*id) == field,
                Op::Load(place) => reads |= is_it(place),
                Op::Store { place, .. } => writes |= is_it(place),
                _ => {}
            }
        }
        (reads || writes).then_some(!reads)
    });
    first_use == Some(true)
}

fn mismatch(name: &str, path: &Path, file: &NpyFile, wanted: &[usize]) -> Error {
    let is_reversed = file
        .shape()
        .iter()
        .rev()
        .filter(|&&n| n != 1)
        .eq(wanted.iter().filter(|&&n| n != 1));
    let hint = if is_reversed && wanted.len() > 1 {
        "; the fastest axis, x, comes last, so save its transpose"
    } else {
        ""
    };
    let (path, found, wanted) = (
        path.display(),
        spell_shape(file.shape()),
        spell_shape(wanted),
    );
    Error::Invalid(format!(
        "{path} has the shape {found}, but `{name}` needs {wanted}{hint}"
    ))
}

fn read_part(engine: &Engine, name: &str, path: &Path) -> Result<HostCopy> {
    let (mut file, shape) = (NpyFile::open(path)?, npy::shape_of(engine.grid.size));
    if !file.has_shape(&shape) {
        return Err(mismatch(name, path, &file, &shape));
    }
    let (part, ty) = (engine.grid.own_part(), engine.model.precision.real());
    let mut data = HostCopy::new(part.volume() * ty.bytes())?;
    file.read_box(engine.grid.size, part, ty, &mut data)
        .map(|()| data)
}

fn read_elements(engine: &mut Engine, array: ArrayId, path: &Path) -> Result<Vec<Scalar>> {
    let model = engine.model.clone();
    let (declared, mut file) = (&model[array], NpyFile::open(path)?);
    let shape = engine.array_shape(array)?;
    let axes: Vec<usize> = match &declared.kind {
        ArrayKind::Profile(axes) => axes.iter().map(|&axis| axis.into()).collect(),
        _ => Vec::new(),
    };
    let interior: Vec<usize> = axes
        .iter()
        .rev()
        .map(|&axis| engine.grid.size[axis] as usize)
        .collect();
    let is_whole = file.has_shape(&shape) || file.has_shape(&[shape.iter().product()]);
    if !is_whole && (axes.is_empty() || !file.has_shape(&interior)) {
        return Err(mismatch(
            &declared.name,
            path,
            &file,
            if axes.is_empty() { &shape } else { &interior },
        ));
    }
    let ty = if declared.element.is_float() {
        declared.element
    } else if file.holds_reals() {
        Type::F64
    } else {
        Type::Long
    };
    let values: Vec<Scalar> = elements::decode(&file.read_all(ty)?, ty).collect();
    let held = |value: &Scalar| match declared.is_unsigned {
        true => Scalar::from_bits(declared.element, value.as_integer(false) as u64),
        false => value.convert(declared.element),
    };
    // A snapshot stores an unsigned array as the signed one with the same bits.
    let is_changed = |value: &&Scalar| {
        let readings = [false, declared.is_unsigned].map(|sign| held(value).as_integer(sign));
        !readings.map(|whole| whole as f64).contains(&value.as_f64())
    };
    if let Some(value) = values
        .iter()
        .find(is_changed)
        .filter(|_| !declared.element.is_float())
    {
        let (path, name, ty) = (path.display(), &declared.name, declared.element);
        return Err(Error::Invalid(format!(
            "{path} holds {}, but the elements of `{name}` are of type {ty}",
            value.as_f64()
        )));
    }
    let values: Vec<Scalar> = values.iter().map(held).collect();
    if is_whole {
        Ok(values)
    } else {
        with_ghosts(engine, &axes, &values)
    }
}

/// A whole profile from its interior. A ghost entry takes its periodic image, or else the nearest entry.
fn with_ghosts(engine: &mut Engine, axes: &[usize], interior: &[Scalar]) -> Result<Vec<Scalar>> {
    let periodic = engine.periodic_grid()?.unwrap_or([true; 3]);
    let (mut sources, mut stride) = (vec![0], 1);
    for &axis in axes {
        let (points, ghosts) = (engine.grid.size[axis], engine.grid.ghosts()[axis]);

        let along = (-ghosts..points + ghosts).map(|index| {
            if periodic[axis] {
                index.rem_euclid(points)
            } else {
                index.clamp(0, points - 1)
            }
        });
        sources = along
            .flat_map(|index| {
                sources
                    .iter()
                    .map(move |faster| faster + stride * index as usize)
            })
            .collect();
        stride *= points as usize;
    }
    Ok(sources.into_iter().map(|source| interior[source]).collect())
}
