//! The tables that describe a curved or stretched grid, such as the positions of its vertices.
//!
//! However a table is set, the whole of it is put into the settings, and each rank uploads its own part from there. So
//! a rank's ghost entries agree with its neighbour's interior ones, and tables that are computed from it are computed
//! again.

use super::ArrayAccess;
use crate::{Combine, Error, Notice, Result, elements};
use alfven_ir::{ArrayId, Scalar, Side, TableSpan};

impl ArrayAccess<'_> {
    /// The shape that values of the shape `given` must have. A table also takes those of the whole axis. Not collective.
    pub fn shape_for(&mut self, array: ArrayId, given: &[usize]) -> Result<Vec<usize>> {
        match (self.settings.table_span(array)?, given) {
            (Some(span), &[length]) if span.is_whole(length) => Ok(vec![length]),
            _ => self.shape(array),
        }
    }

    /// The elements of an array as a snapshot holds them, and their shape.
    pub fn whole(&mut self, array: ArrayId, side: Side) -> Result<(Vec<Scalar>, Vec<usize>)> {
        if !self.settings.is_table(array) {
            return Ok((self.read(array, side)?, self.shape(array)?));
        }
        let entries = self.whole_table(array)?;
        let shape = vec![entries.len()];
        Ok((entries, shape))
    }

    fn whole_table(&mut self, table: ArrayId) -> Result<Vec<Scalar>> {
        let entries = self.settings.whole_table(table)?.iter();
        Ok(entries.map(|entry| entry.scalar).collect())
    }

    /// Values that span the axis and are the same on all ranks are the whole table, and others are this rank's part.
    pub(super) fn write_table(
        &mut self,
        (table, span): (ArrayId, TableSpan),
        start: usize,
        values: &[Scalar],
    ) -> Result<()> {
        let model = self.rank.model.clone();
        let bytes = elements::encode(values.iter().copied(), model[table].element);
        let digest = xxhash_rust::xxh3::xxh3_64_with_seed(&bytes, start as u64) >> 1;
        let mut extremes = [digest, (u64::MAX >> 1) - digest];
        self.rank.cluster.all_reduce(&mut extremes, Combine::Max)?;
        let is_alike = extremes[0] + extremes[1] == u64::MAX >> 1;
        if is_alike && start == 0 && span.is_whole(values.len()) {
            self.settings.give_array(table, values);
            return self.check_vertices(span.axis);
        }
        let (name, length, count) = (&model[table].name, span.local.len(), values.len());
        let stored = match start <= length && count <= length - start {
            true => self.upload_array(table, Side::In, start, values),
            false => Err(Error::Invalid(format!(
                "`{name}` has {length} elements here, so {count} do not fit from element {start} on"
            ))),
        };
        self.rank.cluster.comm.agree(stored)?;
        self.gather_tables(&[table], true)
    }

    /// Takes in the tables that kernels have stored to.
    pub fn settle_tables(&mut self) -> Result<()> {
        let is_stored = |&array: &ArrayId| {
            self.arrays.all[array.index()].is_written && self.settings.is_table(array)
        };
        let stored = Vec::from_iter(ArrayId::all(&self.rank.model).filter(is_stored));
        self.gather_tables(&stored, false)
    }

    /// A kernel covers only the interior. So unless the table `keeps_ghosts`, those that have not changed are
    /// found again from the new entries.
    fn gather_tables(&mut self, tables: &[ArrayId], keeps_ghosts: bool) -> Result<()> {
        let mut gathered = Vec::new();
        for &table in tables {
            let span = self.settings.table_span(table)?.expect("it is a table");
            let (mut whole, changes) = (self.whole_table(table)?, self.changes(table, &span)?);
            let has_changed = changes.iter().any(Option::is_some);
            for (index, (entry, change)) in whole.iter_mut().zip(changes).enumerate() {
                let is_stale = has_changed && !keeps_ghosts && !span.inside().contains(&index);
                let kept = if is_stale { f64::NAN.into() } else { *entry };
                *entry = change.unwrap_or(kept);
            }
            let is_set = has_changed || self.settings.whole_table(table)?[0].unset.is_none();
            gathered.extend(is_set.then_some((table, span.axis, whole)));
            let array = &mut self.arrays.all[table.index()];
            (array.is_written, array.synced_at) = (false, None);
        }
        for (table, _, whole) in &gathered {
            self.settings.give_array(*table, whole);
        }
        // The host may set vertices one by one, so their faults show only when a launch needs them.
        let mut axes = gathered.iter().filter(|_| !keeps_ghosts);
        axes.try_for_each(|&(_, axis, _)| self.check_vertices(axis))
    }

    /// For each entry of a whole table, what a rank that answers for it has changed it to.
    fn changes(&mut self, table: ArrayId, span: &TableSpan) -> Result<Vec<Option<Scalar>>> {
        let (before, local) = (self.whole_table(table)?, self.read(table, Side::In)?);
        let grid = &self.rank.grid;
        let [below, above] = [-1, 1].map(|side| match grid.touches(span.axis, side) {
            true => 0,
            false => span.ghosts,
        });
        let mut words = vec![[0, 0]; span.length()];
        for index in span.local.start + below..span.local.end - above {
            let entry = local[index - span.local.start];
            if entry != before[index] {
                words[index] = [1, entry.bits()];
            }
        }
        (self.rank.cluster).all_reduce(words.as_flattened_mut(), Combine::Max)?;
        let ty = self.rank.model[table].element;
        let change =
            |[is_changed, bits]: [u64; 2]| (is_changed == 1).then(|| Scalar::from_bits(ty, bits));
        Ok(words.into_iter().map(change).collect())
    }

    /// Not collective.
    pub fn check_vertices(&mut self, axis: usize) -> Result<()> {
        let warning = self.settings.check_vertices(axis)?;
        let is_news = |_: &String| !std::mem::replace(&mut self.arrays.has_warned[axis], true);
        let warning = warning.filter(is_news).map(Notice::Warning);
        self.rank.cluster.comm.tell(warning);
        Ok(())
    }
}
