//! Fields by name: copies to and from the host's memory, and reductions.

use super::Simulation;
use crate::api::make;
use crate::engine::Selection;
use crate::{Error, Quantity, Real, Region, Result, Statistic};
use alfven_ir::{Box3, FieldId, Scalar, Side};
use std::sync::Mutex;

/// The vertices that a copy reads or writes. In the host's memory they lie packed, with x fastest.
///
/// Ghosts hold what last filled them. Run a `BoundConds` first to refresh them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Portion {
    /// The interior of the whole grid.
    Interior,
    /// The whole grid with its ghosts.
    Padded,
    /// A box of that. Under MPI every process passes the same box, and has all of its data.
    Box(Region),
    /// What this process computes: under MPI its subdomain, and otherwise the whole interior.
    Own,
    /// The same with the ghosts around it.
    OwnPadded,
}

impl Simulation {
    /// The box that a portion is.
    pub fn region(&self, portion: Portion) -> Result<Region> {
        self.box_of(portion).map(Region::of)
    }

    fn is_partial(&self, portion: Portion) -> bool {
        matches!(portion, Portion::Own | Portion::OwnPadded)
            && self.engine().comm().size() > self.local_ranks()
    }

    fn box_of(&self, portion: Portion) -> Result<Box3> {
        let (grid, is_partial) = (&self.engine().grid, self.is_partial(portion));
        Ok(match portion {
            Portion::Box(region) => region.inside(grid)?,
            Portion::Own if is_partial => grid.subdomain(),
            Portion::OwnPadded if is_partial => grid.layout.padded_box().shifted(grid.offset),
            Portion::Interior | Portion::Own => grid.interior(),
            Portion::Padded | Portion::OwnPadded => grid.padded(),
        })
    }

    /// The field and the box of a copy of `length` values.
    fn select(&mut self, name: &str, portion: Portion, length: usize) -> Result<(FieldId, Box3)> {
        let (field, region) = (self.catalogue.field(name)?, self.box_of(portion)?);
        let fits = (length == region.volume()).then_some(()).ok_or_else(|| {
            let (size, wanted) = (alfven_step::spell_size(region.size()), region.volume());
            Error::Invalid(format!(
                "{size} vertices of `{name}` are {wanted} values, not {length}"
            ))
        });
        self.settle_loans()?;
        if self.is_partial(portion) {
            self.engine().comm().agree(fits)?
        } else {
            fits?
        };
        Ok((field, region))
    }

    /// The bytes in which a field stores each vertex: 8, 4 or 2. Copies convert from and to any of them.
    pub fn element_bytes(&self, name: &str) -> Result<usize> {
        Ok(self.engine().element(self.catalogue.field(name)?).bytes())
    }

    /// Copies a portion of a field into `values`, which must be as long as the portion is large.
    pub fn read<T: Real>(&mut self, name: &str, portion: Portion, values: &mut [T]) -> Result<()> {
        let (field, region) = self.select(name, portion, values.len())?;
        match self.is_single_precision() {
            _ if T::TYPE == self.model.precision.real() => {
                self.read_bytes(field, portion, region, bytemuck::cast_slice_mut(values))
            }
            true => self.read_converting::<f32, T>(field, portion, region, values),
            false => self.read_converting::<f64, T>(field, portion, region, values),
        }
    }

    fn read_converting<Held: Real, T: Real>(
        &mut self,
        field: FieldId,
        portion: Portion,
        region: Box3,
        values: &mut [T],
    ) -> Result<()> {
        let mut held: Vec<Held> = bytemuck::zeroed_vec(values.len());
        self.read_bytes(field, portion, region, bytemuck::cast_slice_mut(&mut held))?;
        for (value, held) in values.iter_mut().zip(held) {
            *value = T::from_scalar(held.to_scalar());
        }
        Ok(())
    }

    fn read_bytes(
        &mut self,
        field: FieldId,
        portion: Portion,
        region: Box3,
        bytes: &mut [u8],
    ) -> Result<()> {
        let (selection, is_partial) = (Selection::of_box(region), self.is_partial(portion));
        if self.local_ranks() > 1 {
            // The ranks share the host's memory, so the whole box is not sent to each.
            let parts = self.on_members(|member| {
                member.rank.engine().read_owned(field, Side::In, &selection)
            })?;
            return self.engine().assemble(&selection, &parts, bytes);
        }
        let bytes = Mutex::new(bytes);
        self.on_engines(|engine| {
            let bytes = &mut *bytes.lock().expect("one rank takes the lock once");
            if !is_partial {
                return engine.read(field, Side::In, &selection, bytes);
            }
            if portion == Portion::OwnPadded {
                // A rank that lies at no wall must take part in filling the ghosts there too.
                engine.buffer_to_read(field, Side::In, &Selection::of_box(engine.grid.padded()))?;
            }
            engine.read_box(field, Side::In, region, bytes)
        })
    }

    /// Sets a portion of a field from `values`, which must be as long as the portion is large.
    pub fn write<T: Real>(&mut self, name: &str, portion: Portion, values: &[T]) -> Result<()> {
        let (field, region) = self.select(name, portion, values.len())?;
        let exact = || values.iter().map(|value| value.to_scalar().as_f64());
        let element = self.engine().element(field);
        if element.bytes() < size_of::<T>() {
            let held = |value: f64| Scalar::from(value).convert(element).as_f64();
            let lost = exact().find(|&value| value.is_finite() && held(value).is_infinite());
            self.warn(lost.map(|value| {
                format!(
                    "`{name}`: {value:e} is too large for {element}, and becomes {}",
                    held(value)
                )
            }));
        }
        let (narrowed, widened): (Vec<f32>, Vec<f64>);
        let bytes: &[u8] = match self.is_single_precision() {
            _ if T::TYPE == self.model.precision.real() => bytemuck::cast_slice(values),
            true => {
                narrowed = exact().map(|value| value as f32).collect();
                bytemuck::cast_slice(&narrowed)
            }
            false => {
                widened = exact().collect();
                bytemuck::cast_slice(&widened)
            }
        };
        let selection = Selection::of_box(region);
        self.on_engines_with_history(|engine, history| {
            history.note_written();
            engine.write(field, Side::In, &selection, bytes)
        })?;
        self.show_to_borrowers()
    }

    /// Reduces the interior of the whole grid to one number, as [`crate::Simulation::reduce`] does.
    ///
    /// The statistic is `max`, `min`, `sum`, `mean`, `rms` or `rms_exp`. The names, with groups spelt out, are
    /// one field, the three of a vector, or for the Alfvén speed those and the logarithm of the density.
    pub fn reduce(&mut self, statistic: &str, names: &[&str]) -> Result<f64> {
        const NAMES: [(&str, Statistic); 6] = [
            ("max", Statistic::Max),
            ("min", Statistic::Min),
            ("sum", Statistic::Sum),
            ("mean", Statistic::Sum),
            ("rms", Statistic::Rms),
            ("rms_exp", Statistic::RmsExp),
        ];
        let &(_, measure) = NAMES
            .iter()
            .find(|(name, _)| *name == statistic)
            .ok_or_else(|| {
                Error::Invalid(format!(
                    "`{statistic}` is no statistic: choose among {}",
                    NAMES.map(|(name, _)| name).join(", ")
                ))
            })?;
        let fields = Vec::from_iter(
            self.catalogue
                .fields(names)?
                .iter()
                .map(|field| make::field(field.0)),
        );
        let quantity = match fields[..] {
            [field] => Quantity::Scalar(field),
            [x, y, z] => Quantity::Vector([x, y, z]),
            [x, y, z, log_density] => Quantity::AlfvenSpeed([x, y, z], log_density),
            _ => {
                return Err(Error::Invalid(format!(
                    "a reduction takes one field, the three of a vector, or four for the Alfvén speed, not {}",
                    fields.len()
                )));
            }
        };
        self.settle_loans()?;
        let result = self.on_members(|member| member.rank.reduce(measure, quantity))?[0];
        Ok(match statistic {
            "mean" => result / self.engine().grid.interior().volume() as f64,
            _ => result,
        })
    }
}
