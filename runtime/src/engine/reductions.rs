//! The reductions of a model's kernels: their accumulators, and how those become outputs and profiles.

use super::Engine;
use super::program::Invocation;
use crate::backend::{Buffer, Conclusion, Stream};
use crate::{Combine, Error, Result};
use alfven_ir::{ArrayId, ArrayKind, Reduction, ReductionUse, accumulator};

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
pub(super) struct Accumulators {
    all: Vec<Accumulator>,
    /// Kept between merges over ranks, so that a step allocates nothing.
    words: Vec<u64>,
}

impl Accumulators {
    /// That of a reduction, after [`Engine::provide_accumulator`].
    pub fn of(&self, reduction: &ReductionUse) -> &Buffer {
        self.find(reduction)
            .expect("the accumulator has been provided")
    }

    fn find(&self, reduction: &ReductionUse) -> Option<&Buffer> {
        let found = self.all.iter().find(|known| known.key == key(reduction));
        found.map(|accumulator| &accumulator.buffer)
    }
}

impl Engine {
    pub(super) fn provide_accumulator(&mut self, reduction: &ReductionUse) -> Result<()> {
        if self.accumulators.find(reduction).is_none() {
            let elements = self.target(reduction)?.len() / reduction.ty.bytes();
            let bytes = 8 * accumulator::words(reduction.kind, reduction.ty) * elements;
            let name = &self.model[reduction.target].name;
            self.budget
                .commit(1, bytes, || format!("the reduction into `{name}`"))?;
            let buffer = self.backend.allocate(bytes.max(1))?.slice(0, bytes);
            self.accumulators.all.push(Accumulator {
                key: key(reduction),
                buffer,
            });
        }
        Ok(())
    }

    /// The elements that a reduction sets.
    fn target(&mut self, reduction: &ReductionUse) -> Result<Buffer> {
        let (whole, bytes) = (self.array_buffer(reduction.target)?, reduction.ty.bytes());
        Ok(match reduction.element.map(|element| element as usize) {
            None => whole,
            Some(element) if element < whole.len() / bytes => whole.slice(element * bytes, bytes),
            Some(_) => {
                let name = &self.model[reduction.target].name;
                return Err(Error::Invalid(format!(
                    "a kernel reduces into an element beyond the end of `{name}`"
                )));
            }
        })
    }

    /// Turns the accumulators of a call into its outputs and profiles.
    pub(super) fn conclude(&mut self, invocation: &Invocation) -> Result<()> {
        let exact = &invocation.variant().exact;
        let reductions = &exact.footprint.reductions;
        for (position, reduction) in reductions.iter().enumerate() {
            let is_alike = |earlier| key(earlier) == key(reduction);
            if reductions[..position].iter().any(is_alike) {
                continue;
            }
            let target = self.target(reduction)?;
            let accumulators = &self.accumulators.of(reduction).clone();
            if self.comm().size() > 1 {
                self.merge_over_ranks(reduction, accumulators)?;
            }
            let known = |operand| exact.known(operand, &invocation.exact_slots);
            let finish = reduction
                .finish
                .map(|operand| known(operand).expect("the host knows the operand"));
            let conclusion = Conclusion {
                kind: reduction.kind,
                ty: reduction.ty,
                finish,
                accumulators,
                target: &target,
            };
            self.backend.conclude(Stream::MAIN, &conclusion)?;
        }
        Ok(())
    }

    fn merge_over_ranks(&mut self, reduction: &ReductionUse, accumulators: &Buffer) -> Result<()> {
        let model = self.model.clone();
        let kind = &model[reduction.target].kind;
        if *kind == (ArrayKind::Output { global: false }) {
            return Ok(());
        }
        let width = accumulator::words(reduction.kind, reduction.ty);
        let mut words = std::mem::take(&mut self.accumulators.words);
        words.resize(accumulators.len() / 8, 0);
        self.backend.download(
            Stream::MAIN,
            accumulators,
            bytemuck::cast_slice_mut(&mut words),
        )?;
        if width > 1 {
            words.chunks_mut(width).for_each(accumulator::normalise);
        }
        match (kind, reduction.element) {
            (ArrayKind::Profile(axes), None) => {
                self.merge_profile(axes, &mut words, width, combine(reduction.kind))?
            }
            _ => self
                .cluster
                .all_reduce(&mut words, combine(reduction.kind))?,
        }
        self.backend
            .upload(Stream::MAIN, bytemuck::cast_slice(&words), accumulators)?;
        self.accumulators.words = words;
        Ok(())
    }
}

/// How the accumulators of two ranks merge.
pub(super) fn combine(kind: Reduction) -> Combine {
    if kind == Reduction::Sum {
        Combine::Add
    } else {
        Combine::Max
    }
}
