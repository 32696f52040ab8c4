//! One launch: its code and its buffers.

use super::Engine;
use super::program::{Code, Invocation, Moment};
use crate::backend::{Buffer, Launch, Prepared, Stream};
use crate::{Activity, Result};
use alfven_ir::{Box3, FieldUse, Geometry, Side, Swap};
use std::sync::Arc;

/// No axis wraps: every ghost is read from memory, and none is written unasked.
pub(super) const UNWRAPPED: [bool; 3] = [false; 3];

/// Lists that are kept between launches, so that a step allocates nothing.
#[derive(Default)]
pub(super) struct Scratch {
    fields: Vec<[&'static Buffer; 2]>,
    arrays: Vec<[&'static Buffer; 2]>,
    accumulators: Vec<&'static Buffer>,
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

    /// The same on another box.
    pub fn on(self, region: Box3) -> Self {
        Placement { region, ..self }
    }
}

impl Engine {
    /// Brings an invocation up to date for the next kernel call.
    pub(super) fn update(&mut self, invocation: &mut Invocation, iteration: i32) -> Result<()> {
        let moment = Moment {
            random_key: self.random.key(),
            iteration,
        };
        self.host.update(invocation, moment)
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
        for reduction in &variant.code.routine.footprint.reductions {
            self.provide_accumulator(reduction)?;
        }
        Ok(())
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
        let reductions = footprint.reductions.iter();
        accumulators.extend(reductions.map(|reduction| self.accumulators.of(reduction)));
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
}

/// An empty list with the storage of `list`. It lets one allocation hold borrows of changing lifetimes.
fn recycled<T, U>(list: Vec<T>) -> Vec<U> {
    list.into_iter().map_while(|_| None).collect()
}
