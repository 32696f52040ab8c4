//! One buffer of zeros, which stands in for every field that is read although nothing has filled it.

use super::fields::Fields;
use crate::Result;
use crate::backend::Buffer;
use crate::rank::Rank;
use alfven_ir::FieldId;
use rustc_hash::FxHashMap;

#[derive(Default)]
pub(super) struct Zeros {
    whole: Option<Buffer>,
    /// As much of it as each of those fields would take.
    parts: FxHashMap<FieldId, Buffer>,
}

impl Zeros {
    pub fn of(&self, field: FieldId) -> &Buffer {
        &self.parts[&field]
    }
}

impl Fields {
    /// Lets the shared zeros stand in for those of these fields that have no buffer. Not collective.
    pub fn make_readable(
        &mut self,
        rank: &mut Rank,
        fields: impl IntoIterator<Item = FieldId>,
    ) -> Result<()> {
        for field in fields {
            if self.is_filled(field) || self.1.parts.contains_key(&field) {
                continue;
            }
            let bytes = rank.grid.buffer_bytes();
            let whole = match &mut self.1.whole {
                Some(whole) => whole,
                none => {
                    let purpose = || format!("the zeros of `{}`", rank.model[field].name);
                    rank.budget.commit(1, bytes, purpose)?;
                    let allocated = rank.backend.allocate(bytes);
                    none.insert(allocated.inspect_err(|_| rank.budget.release(bytes))?)
                }
            };
            let own = rank.grid.layout.bytes(rank.elements[field]);
            self.1.parts.insert(field, whole.slice(0, own));
        }
        Ok(())
    }

    /// Frees the shared zeros until they are read again.
    pub fn drop_zeros(&mut self, rank: &mut Rank) -> Result<()> {
        if let Some(bytes) = self.1.whole.as_ref().map(Buffer::len) {
            rank.synchronize(None)?;
            self.1 = Zeros::default();
            rank.budget.release(bytes);
        }
        Ok(())
    }
}
