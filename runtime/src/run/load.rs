//! Fills fields, profiles and arrays from a user's `.npy` files.

use super::samples::{Numbers, SampleAxis};
use crate::engine::Engine;
use crate::npy::{self, NpyFile, spell_shape};
use crate::snapshot::HostCopy;
use crate::storage;
use crate::{Error, Notice, Result, elements};
use alfven_ir::{ArrayId, ArrayKind, FieldId, Scalar, Side, TableSpan, Type};
use alfven_step::{Grid, Host, Loadable};
use std::path::{Path, PathBuf};

/// A file that suits what it is to fill.
pub(super) enum FileLoad {
    /// It is read when it is stored, each rank its own part.
    Field(FieldId, PathBuf),
    /// With a warning, if its type cannot hold one of the numbers.
    Array(ArrayId, Vec<Scalar>, Option<String>),
}

impl FileLoad {
    /// Looks at the file for what the model calls `name`. An array of parameters is given at once, since the
    /// host may need it.
    pub fn open(host: &mut Host, name: &str, path: &Path) -> Result<Self> {
        let model = host.settings.model().clone();
        let name = model.spelt_in_full(name);
        if let Some(field) = FieldId::named(&model, name) {
            open_field(host.grid(), name, path).map(|_| FileLoad::Field(field, path.to_owned()))
        } else if let Some(array) = ArrayId::named(&model, name) {
            if let Some(span) = host.settings.table_span(array)? {
                let values = read_table(name, path, &span)?;
                host.settings.give_array(array, &values);
                host.settings.check_vertices(span.axis)?;
                return Ok(FileLoad::Array(array, values, None));
            }
            let mut file = NpyFile::open(path)?;
            let values = read_elements(host, array, path, &mut file)?;
            match model[array].kind {
                ArrayKind::Constant => {
                    return Err(Error::Invalid(format!("`{name}` is a constant")));
                }
                ArrayKind::Parameter => host.settings.give_array(array, &values),
                _ => {}
            }
            Ok(FileLoad::Array(array, values, file.loss))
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

    pub fn data(&self) -> Loadable {
        match *self {
            FileLoad::Field(field, _) => Loadable::Field(field),
            FileLoad::Array(array, ..) => Loadable::Array(array),
        }
    }

    /// Collective.
    pub fn store(&self, engine: &mut Engine) -> Result<()> {
        match self {
            FileLoad::Field(field, path) => {
                let part = engine.comm().agree(read_part(engine, *field, path))?;
                let (ty, own) = (engine.element(*field), engine.grid.subdomain());
                engine.write_box_as(ty, (*field, Side::In), own, &part)
            }
            FileLoad::Array(array, values, loss) => {
                engine.comm().tell(loss.clone().map(Notice::Warning));
                engine.write_array(*array, Side::In, 0, values)
            }
        }
    }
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

/// A table of the grid, from one row or one column of a `.npy` file or of a text.
fn read_table(name: &str, path: &Path, span: &TableSpan) -> Result<Vec<Scalar>> {
    let axis = SampleAxis::OF_GRID[span.axis];
    let mut file = Numbers::open(path, &[axis])?;
    let count = file.shape.iter().product();
    if !file.shape.contains(&count) || !span.is_whole(count) {
        return Err(Error::Invalid(format!(
            "{} has the shape {}, but `{name}` needs a number for each of the {} vertices along {axis}, or {} with the ghosts",
            path.display(),
            spell_shape(&file.shape),
            span.interior,
            span.length()
        )));
    }
    let numbers = file.rows(0..file.shape[0])?;
    Ok(numbers.into_iter().map(Scalar::from).collect())
}

fn open_field(grid: &Grid, name: &str, path: &Path) -> Result<NpyFile> {
    let (file, shape) = (NpyFile::open(path)?, npy::shape_of(grid.size));
    if !file.has_shape(&shape) {
        return Err(mismatch(name, path, &file, &shape));
    }
    Ok(file)
}

fn read_part(engine: &Engine, field: FieldId, path: &Path) -> Result<HostCopy> {
    let mut file = open_field(&engine.grid, &engine.model[field].name, path)?;
    let (part, ty) = (engine.grid.own_part(), engine.element(field));
    let mut data = HostCopy::new(part.volume() * ty.bytes())?;
    file.read_box(engine.grid.size, part, ty, &mut data)?;
    if let Some(loss) = file.loss {
        // Only this rank has read this part.
        engine.comm().sink().tell(Notice::Warning(loss));
    }
    Ok(data)
}

fn read_elements(
    host: &mut Host,
    array: ArrayId,
    path: &Path,
    file: &mut NpyFile,
) -> Result<Vec<Scalar>> {
    let (model, grid) = (host.settings.model().clone(), *host.grid());
    let declared = &model[array];
    let shape = Vec::from_iter(
        storage::extents(&mut host.settings, &grid, array)?
            .into_iter()
            .rev(),
    );
    let axes: Vec<usize> = match &declared.kind {
        ArrayKind::Profile(axes) => axes.iter().map(|&axis| axis.into()).collect(),
        _ => Vec::new(),
    };
    let interior: Vec<usize> = axes
        .iter()
        .rev()
        .map(|&axis| grid.size[axis] as usize)
        .collect();
    let is_whole = file.has_shape(&shape) || file.has_shape(&[shape.iter().product()]);
    if !is_whole && (axes.is_empty() || !file.has_shape(&interior)) {
        return Err(mismatch(
            &declared.name,
            path,
            file,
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
    let element = declared.element;
    // A snapshot stores an unsigned array as the signed one with the same bits.
    let is_own_form = declared.is_unsigned && file.holds(element);
    let hold = |value: &Scalar| {
        let whole = value.as_integer(file.holds_unsigned());
        let held = match element {
            Type::Int | Type::Long => Scalar::from_bits(element, whole as u64),
            _ => value.convert(element),
        };
        let is_exact = held.as_integer(declared.is_unsigned && !is_own_form) == whole
            && (!file.holds_reals() || whole as f64 == value.as_f64());
        if element.is_float() || is_exact {
            return Ok(held);
        }
        let value = if file.holds_reals() {
            value.as_f64().to_string()
        } else {
            whole.to_string()
        };
        let ty = match element {
            Type::Bool => "bool",
            _ => element.integer_name(declared.is_unsigned),
        };
        let (path, name) = (path.display(), &declared.name);
        Err(Error::Invalid(format!(
            "{path} holds {value}, but the elements of `{name}` are of type {ty}"
        )))
    };
    let values: Vec<Scalar> = values.iter().map(hold).collect::<Result<_>>()?;
    if is_whole {
        Ok(values)
    } else {
        with_ghosts(host, &axes, &values)
    }
}

/// A whole profile from its interior. A ghost entry takes its periodic image, or else the nearest entry.
fn with_ghosts(host: &mut Host, axes: &[usize], interior: &[Scalar]) -> Result<Vec<Scalar>> {
    let periodic = Grid::periodic(&mut host.settings)?.unwrap_or([true; 3]);
    let (mut sources, mut stride) = (vec![0], 1);
    for &axis in axes {
        let (points, ghosts) = (host.grid().size[axis], host.grid().ghosts()[axis]);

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
