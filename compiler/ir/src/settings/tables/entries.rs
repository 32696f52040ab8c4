//! Computes the entries of a table that were not given.

use super::mapping::{AxisMapping, call, extended};
use super::names::{EXPONENT, GridTable, TableQuantity};
use super::{AXES, TableSpan};
use crate::settings::{Item, Known, Result, SettingError, Settings};
use crate::{ArrayId, Function, Scalar};

/// Below this, `1 / sin(theta)` counts as 0.
const LEAST_SINE: f64 = 1e-5;

impl Settings {
    /// What a table has been given, with NaN for the ghosts that it has not.
    fn given_entries(&mut self, array: ArrayId, span: &TableSpan) -> Result<Option<Vec<f64>>> {
        let entry = self.entry(Item::Array(array));
        let (name, count) = (&self.model[array].name, entry.values.len());
        if entry.given && !span.is_whole(count) {
            return Err(SettingError(format!(
                "`{name}` takes a value for each of the {} vertices along {}, or {} with the ghosts, but is given {count}",
                span.interior,
                AXES[span.axis],
                span.length()
            )));
        }
        let padding = vec![f64::NAN; span.length().saturating_sub(count) / 2];
        let values = Vec::from_iter(entry.values.iter().map(|it| it.scalar.as_f64()));
        Ok(entry
            .given
            .then(|| [&padding[..], &values, &padding].concat()))
    }

    pub(super) fn tabulate(&mut self, array: ArrayId, table: GridTable) -> Result<Vec<Known>> {
        let (span, real) = (self.span_of(table)?, self.model.precision.real());
        let known = |value: f64| Known::from(Scalar::from(value).convert(real));
        let Some(mut given) = self.given_entries(array, &span)? else {
            let lacking = ArrayId::named(&self.model, &format!("AC_{}", AXES[table.axis]));
            let unset = Known {
                unset: Some(Item::Array(lacking.unwrap_or(array))),
                ..known(f64::NAN)
            };
            return Ok(match self.default_entries(table, &span)? {
                Some(entries) => entries.into_iter().map(known).collect(),
                None => vec![unset; span.length()],
            });
        };
        let inside = span.inside();
        let guess = match table.quantity {
            _ if given.iter().all(|entry| !entry.is_nan()) => None,
            TableQuantity::Position => Some(self.with_ghosts(&given[inside.clone()], &span)?),
            _ => self.default_entries(table, &span).ok().flatten(),
        };
        for ghost in (0..inside.start).chain(inside.end..span.length()) {
            let nearest = given[ghost.clamp(inside.start, inside.end - 1)];
            if given[ghost].is_nan() {
                given[ghost] = guess.as_ref().map_or(nearest, |guess| guess[ghost]);
            }
        }
        Ok(given.into_iter().map(known).collect())
    }

    fn with_ghosts(&mut self, interior: &[f64], span: &TableSpan) -> Result<Vec<f64>> {
        let period = match self.is_stretched(span.axis) {
            false => Some((1, self.built_in("AC_ds", span.axis)?)),
            true if self.built_in("AC_periodic_grid", span.axis)? == 0.0 => None,
            true => Some((span.interior, self.built_in("AC_len", span.axis)?)),
        };
        Ok(extended(interior, span.ghosts, period))
    }

    fn default_entries(&mut self, table: GridTable, span: &TableSpan) -> Result<Option<Vec<f64>>> {
        let Some(mapping) = self.mapping(table.axis)? else {
            return Ok(None);
        };
        // Given vertices do not change the derivatives along an axis that is not stretched.
        let even = AxisMapping::Even {
            first: 0.0,
            spacing: self.built_in("AC_ds", table.axis)?,
        };
        let (is_stretched, inverse) = (
            self.is_stretched(table.axis),
            self.built_in("AC_inv_ds", table.axis)?,
        );
        let cells = if is_stretched { &mapping } else { &even };
        let entry = |s: i32| {
            let q = || mapping.position(s, false);
            let cosecant = || match call(Function::Sin, q()) {
                sine if sine > LEAST_SINE => 1.0 / sine,
                _ => 0.0,
            };
            match table.quantity {
                TableQuantity::Position => q(),
                TableQuantity::Midpoint => mapping.position(s, true),
                TableQuantity::Reciprocal if q() == 0.0 => 0.0,
                TableQuantity::Reciprocal => 1.0 / q(),
                TableQuantity::Sine => call(Function::Sin, q()),
                TableQuantity::SineOfMidpoint => call(Function::Sin, mapping.position(s, true)),
                TableQuantity::Cosine => call(Function::Cos, q()),
                TableQuantity::Cosecant => cosecant(),
                TableQuantity::Cotangent => call(Function::Cos, q()) * cosecant(),
                TableQuantity::Derivative(nth) => cells.derivative(s, nth),
                TableQuantity::InverseDerivative if is_stretched => 1.0 / cells.derivative(s, 1),
                TableQuantity::InverseDerivative => inverse,
                TableQuantity::Tilde if is_stretched => {
                    let slope = cells.derivative(s, 1);
                    -cells.derivative(s, 2) / (slope * slope)
                }
                TableQuantity::Tilde => 0.0,
            }
        };
        let indices = (0..span.length()).map(|index| index as i32 - span.ghosts as i32);
        Ok(Some(indices.map(entry).collect()))
    }

    /// None for a stretched y or z axis without vertices.
    pub(super) fn mapping(&mut self, axis: usize) -> Result<Option<AxisMapping>> {
        if let Some(array) = self.given_vertices(axis) {
            return self.mapping_through(array, axis).map(Some);
        }
        let (first, spacing) = (
            self.built_in("AC_first_gridpoint", axis)?,
            self.built_in("AC_ds", axis)?,
        );
        let exponent = match self.is_stretched(axis) {
            true if axis > 0 => return Ok(None),
            true => self.built_in(EXPONENT, 0).unwrap_or(1.0),
            false => 1.0,
        };
        if exponent == 1.0 {
            return Ok(Some(AxisMapping::Even { first, spacing }));
        }
        if !(first > 0.0 && exponent.is_finite()) {
            return Err(SettingError(format!(
                "a power law needs a finite `{EXPONENT}` and a positive `AC_first_gridpoint.x`, but they are {exponent} and {first}"
            )));
        }
        let intervals = self.built_in("AC_nintervals", axis)?;
        let ends = [first, first + intervals * spacing];
        Ok(Some(AxisMapping::power(exponent, ends, intervals)))
    }

    fn mapping_through(&mut self, array: ArrayId, axis: usize) -> Result<AxisMapping> {
        let span = self.table_span(array)?.expect("vertices are a table");
        let vertices = Vec::from_iter(self.whole_table(array)?.iter().map(|it| it.scalar.as_f64()));
        let (radius, ghosts) = (self.model.ghost_width.max(1) as usize, span.ghosts as i32);
        if !self.is_stretched(axis) {
            let period = Some((1, self.built_in("AC_ds", axis)?));
            return Ok(AxisMapping::Listed {
                vertices: extended(&vertices, 1, period),
                before: ghosts + 1,
                radius: 1,
            });
        }
        let is_periodic = self.built_in("AC_periodic_grid", axis)? != 0.0;
        let name = &self.model[array].name;
        let falls = |&at: &usize| {
            let spacing = vertices[at] - vertices[at - 1];
            !(spacing > 0.0 && spacing.is_finite())
        };
        let mut places = span.inside().skip(1).chain(1..span.length());
        if let Some(at) = places.find(falls) {
            let cure = match is_periodic && !span.inside().skip(1).any(|inner| inner == at) {
                true => format!(
                    "; the axis is periodic, and `AC_len.{}` is its period",
                    AXES[axis]
                ),
                false => String::new(),
            };
            return Err(SettingError(format!(
                "the vertices in `{name}` must rise, but vertex {}, counted from 0, lies at {} and the one before at {}{cure}",
                at as i32 - ghosts,
                vertices[at],
                vertices[at - 1]
            )));
        }
        let mapping = AxisMapping::listed(&vertices, span.ghosts, is_periodic, radius);
        match (0..span.interior as i32).find(|&s| mapping.derivative(s, 1) <= 0.0) {
            Some(s) => Err(SettingError(format!(
                "the spacing of the vertices in `{name}` changes too abruptly near vertex {s}, counted from 0"
            ))),
            None => Ok(mapping),
        }
    }
}
