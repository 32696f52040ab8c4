//! Lets the ranks on one device share a single copy of a *table*, which is a `gmem` array that no kernel writes.
//!
//! An array is shared when it is first filled. If it changes again, each rank keeps its own copy from then on, since
//! sharing it anew would cost more than the upload.

use super::{ArrayAccess, StoredArray};
use crate::backend::{Buffer, Stream};

use crate::transport::TableGroup;
use crate::{Combine, Result, elements};
use alfven_ir::{ArrayId, ArrayKind, Item, Op, Place, Scalar};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum TableSharing {
    #[default]
    NotYet,
    /// Its memory may be other ranks' too.
    Shared,
    Over,
}

impl TableSharing {
    /// What becomes of it when the array moves to private memory.
    pub fn ended(self) -> Self {
        if self == Self::NotYet {
            self
        } else {
            Self::Over
        }
    }
}

impl ArrayAccess<'_> {
    /// Shares the tables that the settings of all ranks fill.
    pub fn share_given_tables(&mut self) -> Result<()> {
        let arrays: Vec<_> = ArrayId::all(&self.rank.model).collect();
        let is_missing = |&array| u64::from(!self.settings.is_given(Item::Array(array)));
        let mut missing: Vec<u64> = arrays.iter().map(is_missing).collect();
        self.rank.cluster.all_reduce(&mut missing, Combine::Max)?;
        for id in arrays
            .into_iter()
            .filter(|array| missing[array.index()] == 0)
        {
            if self.is_new_table(id) {
                let contents = self.settings.contents(id)?.unwrap_or_default();
                let values: Vec<_> = contents.iter().map(|element| element.scalar).collect();
                self.share_table(id, &values, false)?;
            }
        }
        Ok(())
    }

    /// Whether the array would be shared if it were filled now. All ranks give the same answer.
    pub(super) fn is_new_table(&self, id: ArrayId) -> bool {
        self.rank.cluster.comm.size() > 1
            && self.arrays.all[id.index()].sharing == TableSharing::NotYet
            && !self.settings.is_table(id)
            && self.is_read_only(id)
    }

    /// Fills a new table with all its elements, from the host or else from the settings.
    pub(super) fn share_table(
        &mut self,
        id: ArrayId,
        values: &[Scalar],
        is_written: bool,
    ) -> Result<()> {
        let group = match &mut self.arrays.table_group {
            Some(group) => group,
            none => none.insert(TableGroup::new(&self.rank.cluster, &*self.rank.backend)?),
        };
        let (array, declared) = (&mut self.arrays.all[id.index()], &self.rank.model[id]);
        let bytes = elements::encode(values.iter().copied(), declared.element);
        self.rank.budget.release(array.bytes());
        self.rank
            .budget
            .commit(1, bytes.len(), || format!("`{}`", declared.name))?;
        // Earlier launches may still read what it held.
        self.rank.backend.synchronize(None)?;
        *array = StoredArray::filled(self.settings.epoch(), is_written);
        array.rehouse(
            group.upload(&mut *self.rank.backend, &bytes)?,
            TableSharing::Shared,
        );
        Ok(())
    }

    /// Gives an array memory of its own before it changes. Not collective.
    pub(super) fn unshare_table(&mut self, id: ArrayId) -> Result<()> {
        if self.arrays.all[id.index()].sharing == TableSharing::Shared {
            let shared: Buffer = self.arrays.all[id.index()].sides()[0].clone();
            let own = self.rank.backend.allocate(shared.len())?;
            self.rank.backend.copy(Stream::MAIN, &shared, &own)?;
            self.rank.backend.synchronize(None)?;
            self.arrays.all[id.index()].rehouse(own, TableSharing::Over);
        }
        Ok(())
    }

    fn is_read_only(&self, id: ArrayId) -> bool {
        let stores = |op: &Op| matches!(op, Op::Store { place: Place::Array(array, ..), .. } if *array == id);
        let mut insts = self
            .rank
            .model
            .kernels
            .iter()
            .flat_map(|kernel| &kernel.body.insts);
        self.rank.model[id].kind == ArrayKind::Device && !insts.any(|inst| stores(&inst.op))
    }
}
