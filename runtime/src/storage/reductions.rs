//! The reductions of a model's kernels: their accumulators, and how those become outputs and profiles.

use super::{ArrayAccess, Storage, profiles};
use crate::backend::{Buffer, Conclusion, Stream};
use crate::rank::Rank;
use crate::{Error, Result};
use alfven_ir::{
    ArrayId, ArrayKind, Reduction, ReductionUse, Routine, Scalar, Settings, accumulator,
};
use alfven_step::plan::{ArrayOperand, LaunchCode};

/// Where the reductions of one kind into one target gather. It is empty between calls.
struct Accumulator {
    key: (ArrayId, Option<u32>, Reduction),
    buffer: Buffer,
}

fn key(reduction: &ReductionUse) -> (ArrayId, Option<u32>, Reduction) {
    (reduction.target, reduction.element, reduction.kind)
}

/// The accumulators of all calls so far.
#[derive(Default)]
pub(crate) struct Accumulators {
    all: Vec<Accumulator>,
    /// Kept between merges over ranks, so that a step allocates nothing.
    words: Vec<u64>,
    /// One for each set of axes that a profile has been merged along.
    merges: Vec<profiles::Merge>,
    /// Scratch.
    conclusions: Vec<Conclusion>,
}

impl Accumulators {
    /// The accumulators of a reduction, which [`Storage::provide`] has allocated.
    pub fn of(&self, reduction: &ReductionUse) -> &Buffer {
        self.find(reduction)
            .expect("the accumulator has been provided")
    }

    fn find(&self, reduction: &ReductionUse) -> Option<&Buffer> {
        let found = self.all.iter().find(|known| known.key == key(reduction));
        found.map(|accumulator| &accumulator.buffer)
    }
}

/// The elements that a reduction sets.
fn target(mut arrays: ArrayAccess, reduction: &ReductionUse) -> Result<Buffer> {
    let (whole, bytes) = (arrays.buffer(reduction.target)?, reduction.ty.bytes());
    Ok(match reduction.element.map(|element| element as usize) {
        None => whole,
        Some(element) if element < whole.len() / bytes => whole.slice(element * bytes, bytes),
        Some(_) => {
            let name = &arrays.rank.model[reduction.target].name;
            return Err(Error::Invalid(format!(
                "a kernel reduces into an element beyond the end of `{name}`"
            )));
        }
    })
}

impl Storage {
    /// Allocates the arrays and the accumulators that a launch uses, and brings the arrays up to date.
    pub fn provide(
        &mut self,
        rank: &mut Rank,
        settings: &mut Settings,
        code: &LaunchCode,
    ) -> Result<()> {
        self.arrays(rank, settings).provide(code)?;
        for reduction in &code.routine.footprint.reductions {
            if self.accumulators.find(reduction).is_none() {
                let elements =
                    target(self.arrays(rank, settings), reduction)?.len() / reduction.ty.bytes();
                let bytes = 8 * accumulator::words(reduction.kind, reduction.ty) * elements;
                let name = &rank.model[reduction.target].name;
                rank.budget
                    .commit(1, bytes, || format!("the reduction into `{name}`"))?;
                let buffer = rank.backend.allocate(bytes.max(1))?.slice(0, bytes);
                self.accumulators.all.push(Accumulator {
                    key: key(reduction),
                    buffer,
                });
            }
        }
        Ok(())
    }

    /// Turns the accumulators of a launch with these slots into its outputs and profiles.
    pub fn conclude(
        &mut self,
        rank: &mut Rank,
        settings: &mut Settings,
        routine: &Routine,
        slots: &[Scalar],
    ) -> Result<()> {
        let reductions = &routine.footprint.reductions;
        self.accumulators.conclusions.clear();
        for (position, reduction) in reductions.iter().enumerate() {
            if reductions[..position]
                .iter()
                .any(|earlier| key(earlier) == key(reduction))
            {
                continue;
            }
            let (target, accumulators) = (
                target(self.arrays(rank, settings), reduction)?,
                self.accumulators.of(reduction).clone(),
            );
            if rank.cluster.comm.size() > 1 {
                self.accumulators
                    .merge_over_ranks(rank, reduction, &accumulators)?;
            }
            let finish = reduction.finish.map(|operand| {
                routine
                    .known(operand, slots)
                    .expect("the host knows the operand")
            });
            self.accumulators.conclusions.push(Conclusion {
                kind: reduction.kind,
                ty: reduction.ty,
                finish,
                accumulators,
                target,
            });
        }
        rank.backend
            .conclude(Stream::MAIN, &self.accumulators.conclusions)
    }

    /// Completes the profiles that a launch has written with the entries that the neighbouring ranks wrote.
    pub fn share_written_profiles(&mut self, rank: &mut Rank, code: &LaunchCode) -> Result<()> {
        let model = rank.model.clone();
        for (&operand, used) in code.arrays.iter().zip(&code.routine.footprint.arrays) {
            let (ArrayOperand::Array(array), [_, out]) = (operand, &used.indexed) else {
                continue;
            };
            let is_split = |&axis: &u8| {
                rank.grid.layout.interior[usize::from(axis)] < rank.grid.size[usize::from(axis)]
            };
            if let ArrayKind::Profile(axes) = &model[array].kind
                && !out.stores.is_empty()
                && axes.iter().any(is_split)
            {
                let Accumulators { words, merges, .. } = &mut self.accumulators;
                let [_, written] = self.arrays.sides(operand);
                words.resize(written.len().div_ceil(8), 0);
                let bytes = &mut bytemuck::cast_slice_mut(words)[..written.len()];
                rank.join_streams()?;
                rank.backend.download(Stream::MAIN, written, bytes)?;
                profiles::along(merges, rank, axes)?.fill_seams(
                    &rank.cluster,
                    bytes,
                    model[array].element.bytes(),
                )?;
                rank.backend.upload(Stream::MAIN, bytes, written)?;
            }
        }
        Ok(())
    }
}

impl Accumulators {
    fn merge_over_ranks(
        &mut self,
        rank: &mut Rank,
        reduction: &ReductionUse,
        accumulators: &Buffer,
    ) -> Result<()> {
        let kind = &rank.model[reduction.target].kind;
        if *kind == (ArrayKind::Output { global: false }) {
            return Ok(());
        }
        let words = &mut self.words;
        words.resize(accumulators.len() / 8, 0);
        rank.backend
            .download(Stream::MAIN, accumulators, bytemuck::cast_slice_mut(words))?;
        match (kind, reduction.element) {
            (ArrayKind::Profile(axes), None) => profiles::along(&mut self.merges, rank, axes)?
                .reduce(&rank.cluster, reduction, words)?,
            _ => rank.cluster.merge(reduction.kind, reduction.ty, words)?,
        }
        rank.backend
            .upload(Stream::MAIN, bytemuck::cast_slice(words), accumulators)
    }
}
