//! Copies of narrow fields as reals, for the Fourier transforms, which know no other type.

use super::fields::Fields;
use crate::Result;
use crate::backend::{BoxCopy, Buffer, Stream, Strided};
use crate::rank::Rank;
use alfven_ir::FieldId;

/// Buffers with the layout of the fields. There are as many as one piece of work has needed.
#[derive(Default)]
pub(crate) struct Widened(Vec<Buffer>);

impl Widened {
    /// Gives `work` the in buffer of each field, or reals in place of a narrow one. Each field comes with whether
    /// `work` sets its interior, and does not read it. Collective.
    pub fn lend<T>(
        &mut self,
        rank: &mut Rank,
        fields: &Fields,
        used: &[(FieldId, bool)],
        work: impl FnOnce(&mut Rank, &[&Buffer]) -> Result<T>,
    ) -> Result<T> {
        let (real, layout) = (rank.model.precision.real(), rank.grid.layout);
        let narrow =
            Vec::from_iter((0..used.len()).filter(|&nth| rank.elements[used[nth].0] != real));
        while self.0.len() < narrow.len() {
            let bytes = layout.bytes(real);
            let purpose = || "a narrow field's copy for a Fourier transform".to_owned();
            let buffer =
                (rank.budget.commit(1, bytes, purpose)).and_then(|()| rank.backend.allocate(bytes));
            self.0.push(rank.cluster.comm.agree(buffer)?);
        }
        let [from, to] = [0, 1].map(|buffer| Strided::in_field(buffer, &layout, layout.ghosts));
        let size = layout.interior.map(|points| points as usize);
        let interior = &[BoxCopy { from, to, size }][..];

        let mut reals = Vec::from_iter(used.iter().map(|&(field, _)| fields.buffer(field, 0)));
        for (&nth, copy) in narrow.iter().zip(&self.0) {
            let (field, is_set) = used[nth];
            if !is_set {
                let types = [rank.elements[field], real];
                rank.queue_copies(Stream::MAIN, (interior, types), &[reals[nth], copy])?;
            }
            reals[nth] = copy;
        }
        let result = work(rank, &reals)?;
        for nth in narrow.into_iter().filter(|&nth| used[nth].1) {
            let (field, _) = used[nth];
            let types = [real, rank.elements[field]];
            rank.queue_copies(
                Stream::MAIN,
                (interior, types),
                &[reals[nth], fields.buffer(field, 0)],
            )?;
        }
        Ok(result)
    }
}
