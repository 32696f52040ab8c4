//! Fields and arrays, to and from `ndarray`.

use super::{Array, Element, Field, Model, Part, Real, Simulation};
use crate::{Error, Result};
use alfven_ir::{FieldId, Precision, Scalar, Side};
use ndarray::{Array3, ArrayD, ArrayView3, AsArray, Dimension, Ix3};
use std::borrow::Cow;

/// An array of this shape, which `fill` fills with reals of the model's precision.
fn filled<T: Real>(
    shape: [usize; 3],
    precision: Precision,
    fill: impl FnOnce(&mut [u8]) -> Result<()>,
) -> Result<Array3<T>> {
    if T::TYPE != precision.real() {
        let single = filled::<f32>(shape, precision, fill)?;
        return Ok(single.mapv(|value| T::from_scalar(value.into())));
    }
    let too_large = || {
        Error::Invalid(format!(
            "an array of shape {shape:?} does not fit in the memory of the host"
        ))
    };
    let count = shape
        .iter()
        .try_fold(1usize, |count, &extent| count.checked_mul(extent))
        .ok_or_else(too_large)?;
    let mut values: Vec<T> = bytemuck::try_zeroed_vec(count).map_err(|()| too_large())?;
    fill(bytemuck::cast_slice_mut(&mut values))?;
    Array3::from_shape_vec(shape, values).map_err(|_| too_large())
}

/// The elements, x fastest, in the model's precision.
fn packed<'a, T: Real>(data: &ArrayView3<'a, T>, precision: Precision) -> Cow<'a, [u8]> {
    match data.to_slice() {
        _ if T::TYPE != precision.real() => data
            .iter()
            .flat_map(|value| value.to_scalar().as_f32().to_ne_bytes())
            .collect(),
        Some(values) => Cow::Borrowed(bytemuck::cast_slice(values)),
        None => data.iter().flat_map(bytemuck::bytes_of).copied().collect(),
    }
}

impl<M: Model> Simulation<M> {
    pub(super) fn require_shape(
        &self,
        field: FieldId,
        given: &[usize],
        wanted: [usize; 3],
    ) -> Result<()> {
        if given == wanted {
            return Ok(());
        }
        let name = &self.engine.model[field].name;
        Err(Error::Invalid(format!(
            "`{name}` takes an array of shape {wanted:?} here, in z, y, x order, not {given:?}"
        )))
    }

    /// The interior of a field, indexed `[z, y, x]`. Every rank gets the whole grid.
    pub fn read(&mut self, field: Field<M>) -> Result<Array3<M::Real>> {
        self.read_part(field, self.interior())
    }

    /// Sets the interior of a field from an array indexed `[z, y, x]`. Every rank passes the whole grid.
    pub fn write<'a>(
        &mut self,
        field: Field<M>,
        data: impl AsArray<'a, M::Real, Ix3>,
    ) -> Result<()> {
        self.write_part(field, self.interior(), data)
    }

    /// Part of a field, on every rank. Ghosts hold what last filled them; they are not refreshed.
    pub fn read_part(&mut self, field: Field<M>, part: impl Into<Part>) -> Result<Array3<M::Real>> {
        let _call = self.engine.soundness.enter()?;
        let (part, engine) = (part.into(), &mut *self.engine);
        let (field, selection) = (field.id(&engine.model)?, part.inside(&engine.grid)?);
        filled(part.shape(), engine.model.precision, |data| {
            engine.read(field, Side::In, &selection, data)
        })
    }

    /// Sets part of a field. Every rank passes the whole part.
    pub fn write_part<'a>(
        &mut self,
        field: Field<M>,
        part: impl Into<Part>,
        data: impl AsArray<'a, M::Real, Ix3>,
    ) -> Result<()> {
        let _call = self.engine.soundness.enter()?;
        let (part, data): (Part, ArrayView3<_>) = (part.into(), data.into());
        let (field, selection) = (
            field.id(&self.engine.model)?,
            part.inside(&self.engine.grid)?,
        );
        self.require_shape(field, data.shape(), part.shape())?;
        self.engine.write(
            field,
            Side::In,
            &selection,
            &packed(&data, self.engine.model.precision),
        )
    }

    /// This rank's [`subdomain`](Self::subdomain) of a field. A rank may call it alone.
    pub fn read_local(&mut self, field: Field<M>) -> Result<Array3<M::Real>> {
        let _call = self.engine.soundness.enter()?;
        let (shape, engine) = (self.subdomain().shape(), &mut *self.engine);
        let (field, own) = (field.id(&engine.model)?, engine.grid.subdomain());
        filled(shape, engine.model.precision, |data| {
            engine.read_box(field, Side::In, own, data)
        })
    }

    /// Sets a field with each rank passing its own [`subdomain`](Self::subdomain).
    pub fn write_local<'a>(
        &mut self,
        field: Field<M>,
        data: impl AsArray<'a, M::Real, Ix3>,
    ) -> Result<()> {
        let _call = self.engine.soundness.enter()?;
        let (field, data): (_, ArrayView3<_>) = (field.id(&self.engine.model)?, data.into());
        self.communicator().agree(self.require_shape(
            field,
            data.shape(),
            self.subdomain().shape(),
        ))?;
        let (own, precision) = (self.engine.grid.subdomain(), self.engine.model.precision);
        self.engine
            .write_box(field, Side::In, own, &packed(&data, precision))
    }

    /// The interior of a field on rank 0, and none on the other ranks.
    pub fn gather(&mut self, field: Field<M>) -> Result<Option<Array3<M::Real>>> {
        let _call = self.engine.soundness.enter()?;
        let (shape, engine) = (self.interior().shape(), &mut *self.engine);
        let (field, own, bytes) = (
            field.id(&engine.model)?,
            engine.grid.subdomain(),
            engine.grid.element_bytes,
        );
        let mut part = vec![0; own.volume() * bytes];
        engine.read_box(field, Side::In, own, &mut part)?;
        let whole = engine
            .rank
            .decomposition
            .gather(engine.comm(), part, bytes)?;
        let copy_of = |whole: Vec<u8>| {
            filled(shape, engine.model.precision, |data| {
                data.copy_from_slice(&whole);
                Ok(())
            })
        };
        whole.map(copy_of).transpose()
    }

    /// Sets the interior of a field from the array of rank 0. The other ranks may pass none.
    pub fn scatter(&mut self, field: Field<M>, data: Option<ArrayView3<M::Real>>) -> Result<()> {
        let _call = self.engine.soundness.enter()?;
        let field = field.id(&self.engine.model)?;
        let is_sender = self.communicator().rank() == 0;
        let shape = data.as_ref().map_or(&[][..], |data| data.shape());
        let checked = if is_sender {
            self.require_shape(field, shape, self.interior().shape())
        } else {
            Ok(())
        };
        self.communicator().agree(checked)?;
        let engine = &mut *self.engine;
        let whole = data
            .filter(|_| is_sender)
            .map(|data| packed(&data, engine.model.precision))
            .unwrap_or_default();
        let part =
            engine
                .rank
                .decomposition
                .scatter(engine.comm(), &whole, engine.grid.element_bytes)?;
        engine.write_box(field, Side::In, engine.grid.subdomain(), &part)
    }

    /// Copies part of a field to a part with as many vertices, on the device. The two may overlap.
    pub fn copy(
        &mut self,
        from: Field<M>,
        from_part: impl Into<Part>,
        to: Field<M>,
        to_part: impl Into<Part>,
    ) -> Result<()> {
        self.main().copy(from, from_part, to, to_part)
    }

    /// As [`copy`](Self::copy), from another simulation of any model and grid. Between two GPUs of one
    /// process, the data does not pass through the program's memory.
    pub fn copy_from<N: Model<Real = M::Real>>(
        &mut self,
        source: &mut Simulation<N>,
        from: Field<N>,
        from_part: impl Into<Part>,
        to: Field<M>,
        to_part: impl Into<Part>,
    ) -> Result<()> {
        let _calls = [
            source.engine.soundness.enter()?,
            self.engine.soundness.enter()?,
        ];
        let (source, engine) = (&mut *source.engine, &mut *self.engine);
        let from = (
            from.id(&source.model)?,
            &from_part.into().inside(&source.grid)?,
        );
        let to = (to.id(&engine.model)?, &to_part.into().inside(&engine.grid)?);
        engine.copy_from(source, from, to)
    }

    /// An array or a profile. Its axes are in the reverse of the model's order, so that the fastest is last.
    /// A profile spans the whole grid with its ghosts.
    pub fn read_array<T: Element>(&mut self, array: Array<M, T>) -> Result<ArrayD<T>> {
        let _call = self.engine.soundness.enter()?;
        let array = array.id(&self.engine.model)?;
        let shape = self.engine.arrays().shape(array)?;
        let values = self
            .engine
            .arrays()
            .read(array, Side::In)?
            .into_iter()
            .map(T::from_scalar);
        Ok(ArrayD::from_shape_vec(shape, values.collect()).expect("an array fills its extents"))
    }

    /// Sets an array or a profile from a slice of all its elements, or from an array of the shape that
    /// [`read_array`](Self::read_array) gives. A table of the grid, such as `AC_z`, also takes a value for each
    /// vertex of the whole axis.
    pub fn write_array<'a, T: Element + 'a, D: Dimension>(
        &mut self,
        array: Array<M, T>,
        data: impl AsArray<'a, T, D>,
    ) -> Result<()> {
        let (id, data) = (array.id(&self.engine.model)?, data.into());
        let shape = self.engine.arrays().shape_for(id, data.shape())?;
        if data.shape() != shape && data.shape() != [shape.iter().product::<usize>()] {
            let name = &self.engine.model[id].name;
            return Err(Error::Invalid(format!(
                "`{name}` takes an array of shape {shape:?}, not {:?}",
                data.shape()
            )));
        }
        self.write_array_from(array, 0, &data.iter().copied().collect::<Vec<T>>())
    }

    /// Sets consecutive elements of an array or a profile, from element `start` on.
    pub fn write_array_from<T: Element>(
        &mut self,
        array: Array<M, T>,
        start: usize,
        data: &[T],
    ) -> Result<()> {
        let _call = self.engine.soundness.enter()?;
        let array = array.id(&self.engine.model)?;
        let values: Vec<Scalar> = data.iter().map(|value| value.to_scalar()).collect();
        self.engine.write_array(array, Side::In, start, &values)
    }
}
