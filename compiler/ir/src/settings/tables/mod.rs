//! The tables of a curved or stretched grid, such as `AC_r` and `AC_mapping_func_tilde_z`.
//!
//! A rank's device holds its own part of a table. The settings hold the *whole* table, which spans the grid
//! and is the same on every rank, so defaults, snapshots and restarts do not depend on the ranks.
//!
//! ```text
//! AC_ds, AC_first_gridpoint, the power law ─┐
//!                     AC_z, if it is given ─┴─► the mapping of z ─► each table of z that is not given
//! ```

mod entries;
mod mapping;
mod names;

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::{Item, Known, Result, SettingError, Settings};
use crate::{ArrayId, Model, ParameterId};
use names::{EXPONENT, GridTable, TableQuantity};

const AXES: [&str; 3] = ["x", "y", "z"];

/// What the three axes mean.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum CoordinateSystem {
    /// x, y and z.
    #[default]
    Cartesian,
    /// The radius, the colatitude and the azimuth.
    Spherical,
    /// The radius, the azimuth and the height.
    Cylindrical,
}

/// How the entries of a table lie along its axis.
#[derive(Clone, Debug)]
pub struct TableSpan {
    /// The axis.
    pub axis: usize,
    /// The entries of the interior of the whole grid.
    pub interior: usize,
    /// The entries beyond each end.
    pub ghosts: usize,
    /// This rank's part of the whole table.
    pub local: Range<usize>,
}

impl TableSpan {
    /// The entries of the whole table.
    pub fn length(&self) -> usize {
        self.interior + 2 * self.ghosts
    }

    /// Whether so many values span the grid, with or without ghosts.
    pub fn is_whole(&self, values: usize) -> bool {
        values == self.interior || values == self.length()
    }

    /// The entries that are no ghosts.
    pub fn inside(&self) -> Range<usize> {
        self.ghosts..self.ghosts + self.interior
    }
}

/// A table, with its whole contents as of an epoch.
#[derive(Clone, Debug)]
pub(super) struct TableSlot {
    table: GridTable,
    whole: Option<(u64, Vec<Known>)>,
}

/// For each array, its slot if it is a table.
pub(super) fn slots(model: &Model) -> Vec<Option<TableSlot>> {
    let slot = |array| GridTable::of(model, array).map(|table| TableSlot { table, whole: None });
    ArrayId::all(model).map(slot).collect()
}

impl Settings {
    fn table(&self, array: ArrayId) -> Option<GridTable> {
        Some(self.tables[array.index()].as_ref()?.table)
    }

    /// Whether an array is a table of the grid.
    pub fn is_table(&self, array: ArrayId) -> bool {
        self.table(array).is_some()
    }

    /// The tables that hold the vertices of the axis of `array`, from which it may follow.
    pub fn vertex_tables(&self, array: ArrayId) -> impl Iterator<Item = ArrayId> {
        let axis = self.table(array).map(|table| table.axis);
        let all = axis.into_iter().flat_map(|_| ArrayId::all(&self.model));
        all.filter(move |&other| {
            (self.table(other))
                .is_some_and(|it| Some(it.axis) == axis && it.quantity == TableQuantity::Position)
        })
    }

    /// What a table may follow from. The parameters that are left out are fixed for a simulation.
    pub(super) fn read_by_table(&self, array: ArrayId) -> Vec<Item> {
        let names = ["AC_ds", "AC_first_gridpoint", "AC_len", EXPONENT];
        let parameters = (names.iter().filter(|_| self.is_table(array)))
            .filter_map(|name| ParameterId::named(&self.model, name));
        let vertices = self.vertex_tables(array).filter(|&other| other != array);
        Vec::from_iter(
            parameters
                .map(Item::Parameter)
                .chain(vertices.map(Item::Array)),
        )
    }

    /// A leaf of a built-in parameter.
    fn built_in(&mut self, name: &str, leaf: usize) -> Result<f64> {
        let leaves = self.named(name)?.unwrap_or_default();
        let missing = || SettingError(format!("the grid needs `{name}`, which is not set"));
        leaves.get(leaf).map(|it| it.as_f64()).ok_or_else(missing)
    }

    /// `AC_coordinate_system`.
    pub fn coordinate_system(&mut self) -> CoordinateSystem {
        match self.built_in("AC_coordinate_system", 0) {
            Ok(1.0) => CoordinateSystem::Spherical,
            Ok(2.0) => CoordinateSystem::Cylindrical,
            _ => CoordinateSystem::Cartesian,
        }
    }

    /// Whether `AC_nonequidistant_grid` holds for an axis that has more than one vertex.
    pub fn is_stretched(&mut self, axis: usize) -> bool {
        self.built_in("AC_nonequidistant_grid", axis) == Ok(1.0)
            && self.built_in("AC_ngrid", axis) != Ok(1.0)
    }

    /// Whether the grid is Cartesian, and no axis is stretched.
    pub fn is_uniform_cartesian(&mut self) -> bool {
        self.coordinate_system() == CoordinateSystem::Cartesian
            && (0..3).all(|axis| !self.is_stretched(axis))
    }

    /// None if the array is no table.
    pub fn table_span(&mut self, array: ArrayId) -> Result<Option<TableSpan>> {
        let span = self.table(array).map(|table| self.span_of(table));
        span.transpose()
    }

    fn span_of(&mut self, table: GridTable) -> Result<TableSpan> {
        let mut count = |name| self.built_in(name, table.axis).map(|it| it as usize);
        let ghosts = count("AC_nmin")? * usize::from(table.has_ghosts());
        let start = count("AC_multigpu_offset")?;
        Ok(TableSpan {
            axis: table.axis,
            interior: count("AC_ngrid")?,
            ghosts,
            local: start..start + count("AC_nlocal")? + 2 * ghosts,
        })
    }

    /// All entries of a table. They are unset along a stretched axis that has no vertices.
    ///
    /// # Panics
    /// If the array is no table.
    pub fn whole_table(&mut self, array: ArrayId) -> Result<&[Known]> {
        let slot = self.tables[array.index()].as_ref().expect("it is a table");
        let (table, since) = (slot.table, slot.whole.as_ref().map(|whole| whole.0));
        if since.is_none_or(|epoch| self.changed_since(&[Item::Array(array)], epoch)) {
            let whole = Some((self.epoch, self.tabulate(array, table)?));
            self.tables[array.index()] = Some(TableSlot { table, whole });
        }
        let slot = self.tables[array.index()].as_ref();
        Ok(slot
            .and_then(|slot| slot.whole.as_ref())
            .map_or(&[], |whole| &whole.1))
    }

    /// The whole table of this name as numbers, if the model has it and it is set.
    pub fn table_named(&mut self, name: &str) -> Result<Option<Vec<f64>>> {
        let Some(array) = ArrayId::named(&self.model, name).filter(|&it| self.is_table(it)) else {
            return Ok(None);
        };
        let entries = self.whole_table(array)?.iter();
        Ok(entries
            .map(|entry| entry.unset.is_none().then(|| entry.scalar.as_f64()))
            .collect())
    }

    /// The table that has been given the vertices of an axis. `AC_r` and its kin count where they are coordinates.
    fn given_vertices(&mut self, axis: usize) -> Option<ArrayId> {
        let curved = match self.coordinate_system() {
            CoordinateSystem::Cartesian => &[][..],
            CoordinateSystem::Spherical => &["r", "theta", "phi"],
            CoordinateSystem::Cylindrical => &["r"],
        };
        let names = curved.get(axis).into_iter().chain([&AXES[axis]]);
        names
            .filter_map(|name| ArrayId::named(&self.model, &format!("AC_{name}")))
            .find(|&array| self.is_table(array) && self.is_given(Item::Array(array)))
    }

    /// The positions of the interior vertices along an axis, and of the next ghost if there is one. None if
    /// `AC_first_gridpoint` and `AC_ds` say where `grid_position` finds them, or if nothing does.
    pub fn uneven_vertices(&mut self, axis: usize) -> Option<Vec<f64>> {
        let given = (self.given_vertices(axis)).filter(|_| !self.is_uniform_cartesian());
        let array = given.or_else(|| {
            let array = ArrayId::named(&self.model, &format!("AC_{}", AXES[axis]));
            array.filter(|_| self.is_stretched(axis))
        })?;
        let inside = self.table_span(array).ok()??.inside();
        let entries = self.whole_table(array).ok()?[inside.start..].iter();
        let entries = entries.take(inside.len() + 1);
        entries
            .map(|entry| Some(entry.scalar.as_f64()).filter(|it| it.is_finite()))
            .collect()
    }

    /// Refuses given vertices on which no derivative can be taken. Otherwise it warns if derivatives will ignore them.
    pub fn check_vertices(&mut self, axis: usize) -> Result<Option<String>> {
        let has_operators = ParameterId::named(&self.model, EXPONENT).is_some();
        let Some(array) = self.given_vertices(axis).filter(|_| has_operators) else {
            return Ok(None);
        };
        if self.is_stretched(axis) {
            return self.mapping(axis).map(|_| None);
        }
        let (spacing, span) = (self.built_in("AC_ds", axis)?, self.table_span(array)?);
        let rounding = f64::from(f32::EPSILON);
        let is_off = |pair: &[Known]| {
            let [low, high] = [pair[0], pair[1]].map(|entry| entry.scalar.as_f64());
            (high - low - spacing).abs() > 1e-3 * spacing + 2.0 * rounding * high.abs()
        };
        let inside = span.map_or(0..0, |span| span.inside());
        let is_ignored = self.whole_table(array)?[inside].windows(2).any(is_off);
        let (name, axis) = (&self.model[array].name, AXES[axis]);
        Ok(is_ignored.then(|| format!(
            "the vertices in `{name}` are not `AC_ds.{axis}` apart, but derivatives take them to be; to have them follow \
             the vertices, set `AC_nonequidistant_grid.{axis} = true`"
        )))
    }
}
