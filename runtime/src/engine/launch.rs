//! One launch: its code, its buffers, and the end of its reductions.

use super::program::{Code, Invocation, Moment};
use super::{Engine, recycled};
use crate::backend::{Buffer, Conclusion, Launch, Prepared, Stream};
use crate::{Activity, Combine, Result};
use alfven_ir::{
    ArrayId, ArrayKind, Box3, FieldUse, Geometry, Reduction, ReductionUse, Side, Swap, accumulator,
};
use std::sync::Arc;

/// No axis wraps: every ghost is read from memory, and none is written unasked.
pub(super) const UNWRAPPED: [bool; 3] = [false; 3];

/// Where the reductions of one kind into one target gather. It is empty between calls.
pub(super) struct Accumulator {
    key: (ArrayId, Option<u32>, Reduction),
    buffer: Buffer,
}

fn key(reduction: &ReductionUse) -> (ArrayId, Option<u32>, Reduction) {
    (reduction.target, reduction.element, reduction.kind)
}

fn accumulator_of<'a>(
    accumulators: &'a [Accumulator],
    reduction: &ReductionUse,
) -> Option<&'a Buffer> {
    let found = accumulators
        .iter()
        .find(|accumulator| accumulator.key == key(reduction));
    found.map(|accumulator| &accumulator.buffer)
}

/// Lists that are kept between launches, so that a step allocates nothing.
#[derive(Default)]
pub(super) struct Scratch {
    fields: Vec<[&'static Buffer; 2]>,
    arrays: Vec<[&'static Buffer; 2]>,
    accumulators: Vec<&'static Buffer>,
    words: Vec<u64>,
}

/// Where and how an invocation runs.
#[derive(Clone, Copy)]
pub(super) struct Placement {
    pub stream: Stream,
    pub region: Box3,
    pub wrap: [bool; 3],
    /// How many calls it may stand for. See [`crate::backend::Backend::launch_repeatedly`].
    pub at_most: u64,
}

impl Placement {
    /// One plain launch on the main stream.
    pub fn of(invocation: &Invocation) -> Self {
        Placement {
            stream: Stream::MAIN,
            region: invocation.region(),
            wrap: UNWRAPPED,
            at_most: 1,
        }
    }
}

impl Engine {
    /// Brings an invocation up to date for the next kernel call.
    pub(super) fn update(&mut self, invocation: &mut Invocation, iteration: i32) -> Result<()> {
        let moment = Moment {
            random_key: self.random.key(),
            iteration,
        };
        self.host.update(invocation, moment, &*self.backend)
    }

    /// Compiles, in one batch, those of these routines that have not been compiled.
    pub(super) fn compile(&mut self, wanted: &[(Arc<Code>, [bool; 3])]) -> Result<()> {
        let mut missing: Vec<(&Arc<Code>, [bool; 3])> = Vec::new();
        for (code, wrap) in wanted {
            let is_listed = missing
                .iter()
                .any(|other| Arc::ptr_eq(other.0, code) && other.1 == *wrap);
            if code.prepared(*wrap).get().is_none() && !is_listed {
                missing.push((code, *wrap));
            }
        }
        if missing.is_empty() {
            return Ok(());
        }
        let layout = self.grid.layout;
        let batch = missing
            .iter()
            .map(|&(code, wrap)| (code.routine.clone(), Geometry { layout, wrap }));
        let prepared = self.backend.prepare(&batch.collect::<Vec<_>>())?;
        for ((code, wrap), prepared) in missing.into_iter().zip(prepared) {
            code.prepared(wrap).get_or_init(|| prepared);
        }
        Ok(())
    }

    /// The back end's handle of a routine, which is compiled now if need be.
    pub(super) fn compiled(&mut self, code: &Arc<Code>, wrap: [bool; 3]) -> Result<Prepared> {
        if code.prepared(wrap).get().is_none() {
            self.compile(&[(code.clone(), wrap)])?;
        }
        Ok(*code
            .prepared(wrap)
            .get()
            .expect("it has just been compiled"))
    }

    /// Makes sure of all the memory that a launch binds. `in_place` allows a write to go to the in buffer
    /// where no kernel could tell, for a caller that swaps what was written.
    pub(super) fn provide(&mut self, invocation: &Invocation, in_place: bool) -> Result<()> {
        invocation.check()?;
        let variant = invocation.variant();
        let in_place = in_place && self.model[invocation.kernel].swap == Swap::Written;
        for used in &variant.exact.footprint.fields {
            if self.lacks_output(used, variant.apart.contains(&used.field), in_place) {
                self.require_outputs([used.field])?;
            }
        }
        self.provide_arrays(variant)?;
        variant
            .code
            .routine
            .footprint
            .reductions
            .iter()
            .try_for_each(|reduction| self.provide_accumulator(reduction))
    }

    fn lacks_output(&self, used: &FieldUse, apart: bool, in_place: bool) -> bool {
        let field = &self.fields[used.field.index()];
        if field.output.is_some() || !used.touches(Side::Out) {
            return false;
        }
        let is_indexed = used.indexed.iter().any(|side| side.any());
        let is_unobserved = in_place && !is_indexed && (field.is_pristine || !field.has_history);
        apart || !(field.auxiliary || is_unobserved)
    }

    fn provide_accumulator(&mut self, reduction: &ReductionUse) -> Result<()> {
        if accumulator_of(&self.accumulators, reduction).is_none() {
            let elements = self.target(reduction)?.len() / reduction.ty.bytes();
            let bytes = 8 * accumulator::words(reduction.kind, reduction.ty) * elements;
            let name = &self.model[reduction.target].name;
            self.budget
                .commit(1, bytes, || format!("the reduction into `{name}`"))?;
            let buffer = self.backend.allocate(bytes.max(1))?.slice(0, bytes);
            self.accumulators.push(Accumulator {
                key: key(reduction),
                buffer,
            });
        }
        Ok(())
    }

    /// The elements that a reduction sets. An element out of range is none.
    fn target(&mut self, reduction: &ReductionUse) -> Result<Buffer> {
        let (whole, bytes) = (self.array_buffer(reduction.target)?, reduction.ty.bytes());
        Ok(match reduction.element.map(|element| element as usize) {
            None => whole,
            Some(element) if element < whole.len() / bytes => whole.slice(element * bytes, bytes),
            Some(_) => {
                let name = &self.model[reduction.target].name;
                return Err(crate::Error::Invalid(format!(
                    "a kernel reduces into an element beyond the end of `{name}`"
                )));
            }
        })
    }

    /// Launches after [`Engine::provide`], and returns how many calls the launch stood for.
    pub(super) fn launch_provided(
        &mut self,
        invocation: &Invocation,
        placement: Placement,
    ) -> Result<u64> {
        let Placement {
            stream,
            region,
            wrap,
            at_most,
        } = placement;
        if region.is_empty() || self.halo.only == Some(Activity::Communication) {
            return Ok(1);
        }
        let variant = invocation.variant();
        let prepared = self.compiled(&variant.code, wrap)?;
        let footprint = &variant.code.routine.footprint;
        let mut fields: Vec<[&Buffer; 2]> = std::mem::take(&mut self.scratch.fields);
        let mut arrays: Vec<[&Buffer; 2]> = std::mem::take(&mut self.scratch.arrays);
        let mut accumulators: Vec<&Buffer> = std::mem::take(&mut self.scratch.accumulators);
        fields.extend(footprint.fields.iter().map(|used| {
            let Some(field) = self.fields.get(used.field.index()) else {
                // A fused routine numbers the spares after the fields.
                let spare = &self.fields[used.field.index() - self.fields.len()].spare;
                return [spare.as_ref().expect("the spare has been provided"); 2];
            };
            [
                &field.input,
                field.target(field.auxiliary && variant.apart.contains(&used.field)),
            ]
        }));
        arrays.extend(
            footprint
                .arrays
                .iter()
                .map(|used| self.arrays[used.array.index()].sides()),
        );
        let found = footprint
            .reductions
            .iter()
            .map(|reduction| accumulator_of(&self.accumulators, reduction));
        accumulators.extend(found.map(|buffer| buffer.expect("the accumulator has been provided")));
        let launch = Launch {
            region,
            slots: &invocation.slots,
            fields: &fields,
            arrays: &arrays,
            accumulators: &accumulators,
        };
        let calls = if at_most > 1 {
            self.backend
                .launch_repeatedly(stream, prepared, &launch, at_most)
        } else {
            self.backend.launch(stream, prepared, &launch).map(|()| 1)
        };
        self.scratch.fields = recycled(fields);
        self.scratch.arrays = recycled(arrays);
        self.scratch.accumulators = recycled(accumulators);
        calls
    }

    /// Turns the accumulators of a call into its outputs and profiles.
    pub(super) fn conclude(&mut self, invocation: &Invocation) -> Result<()> {
        let exact = &invocation.variant().exact;
        let reductions = &exact.footprint.reductions;
        for (position, reduction) in reductions.iter().enumerate() {
            if reductions[..position]
                .iter()
                .any(|earlier| key(earlier) == key(reduction))
            {
                continue;
            }
            let target = self.target(reduction)?;
            let accumulators = accumulator_of(&self.accumulators, reduction);
            let accumulators = &accumulators
                .expect("the accumulator has been provided")
                .clone();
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
        let mut words = std::mem::take(&mut self.scratch.words);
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
        self.scratch.words = words;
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
