//! One launch of a plan: computes its arguments, finds its buffers, queues it, and ends its reductions.
//!
//! The arguments of a routine are its *slots*: the values that are the same at every vertex, which the host computes.
//! They are computed again only when something that they depend on has changed.

use super::CompiledRoutine;
use crate::Result;
use crate::backend::{self, Buffer, Stream, recycled};
use crate::rank::Rank;
use crate::storage::Storage;
use alfven_ir::{Box3, Item, Known, Occasion, Scalar, Settings};
use alfven_step::plan::{ArrayOperand, Launch, Plan};

/// A launch of a plan, with the values that the host last computed for it.
pub(super) struct ArmedLaunch {
    /// The position of its routine in `Executor::compiled`.
    pub compiled: usize,
    inputs: Vec<Known>,
    pub slots: Vec<Scalar>,
    /// The exchange of its scan, if it has one.
    pub seams: Option<crate::halo::ExchangeId>,
    /// The arrays that its slots are computed from, once that is known.
    arrays: Option<Vec<Item>>,
    /// The version of the settings, and the box, for which the slots were computed.
    valid_for: Option<(u64, Box3)>,
}

/// Lists that are kept between launches, so that a step allocates nothing.
#[derive(Default)]
pub(super) struct LaunchScratch {
    results: Vec<Known>,
    pub slots: Vec<Scalar>,
    fields: Vec<[&'static Buffer; 2]>,
    arrays: Vec<[&'static Buffer; 2]>,
    accumulators: Vec<&'static Buffer>,
}

impl ArmedLaunch {
    pub fn new(compiled: usize, seams: Option<crate::halo::ExchangeId>) -> Self {
        ArmedLaunch {
            compiled,
            seams,
            inputs: Vec::new(),
            slots: Vec::new(),
            arrays: None,
            valid_for: None,
        }
    }

    /// Whether its slots are still right for these values of a stretch.
    pub fn holds_for(
        &self,
        launch: &Launch,
        values: &[Scalar],
        region: Box3,
        settings: &Settings,
    ) -> bool {
        let arrays = self.arrays.as_deref().unwrap_or_default();
        self.valid_for
            .is_some_and(|(epoch, then)| then == region && !settings.changed_since(arrays, epoch))
            && launch
                .inputs
                .iter()
                .zip(&self.inputs)
                .all(|(&input, known)| values[input as usize] == known.scalar)
    }

    /// Computes the slots.
    pub fn arm(
        &mut self,
        (launch, compiled): (&Launch, &CompiledRoutine),
        values: &[Scalar],
        region: Box3,
        settings: &mut Settings,
        scratch: &mut LaunchScratch,
    ) -> Result<()> {
        let host = &compiled.code.routine.host;
        self.arrays.get_or_insert_with(|| Item::read_by(host));
        self.valid_for = None;
        self.inputs.clear();
        self.inputs.extend(
            launch
                .inputs
                .iter()
                .map(|&input| Known::from(values[input as usize])),
        );
        // The planes of a scan are filled in for each part.
        self.inputs.extend(
            launch
                .scan
                .iter()
                .flat_map(|_| [Known::from(Scalar::from(0)); 2]),
        );
        settings.evaluate(
            host,
            &Occasion {
                arguments: &self.inputs,
                region,
                ..Occasion::default()
            },
            &mut scratch.results,
        )?;
        self.slots.clear();
        self.slots
            .extend(scratch.results.iter().map(|result| result.scalar));
        self.valid_for = Some((settings.epoch(), region));
        Ok(())
    }
}

/// A launch whose slots are ready, and whose memory is there.
#[derive(Clone, Copy)]
pub(super) struct BoundLaunch<'a> {
    pub plan: &'a Plan,
    pub launch: &'a Launch,
    pub armed: &'a ArmedLaunch,
    pub compiled: &'a CompiledRoutine,
}

impl BoundLaunch<'_> {
    /// Brings the arrays that it reads up to date with the work before it.
    pub fn begin(
        self,
        stream: Stream,
        rank: &mut Rank,
        storage: &mut Storage,
        settings: &mut Settings,
    ) -> Result<()> {
        for &operand in &self.compiled.code.arrays {
            match operand {
                ArrayOperand::Array(array) => {
                    storage.arrays(rank, settings).upload_assigned(array)?
                }
                ArrayOperand::SavedPrevious(profile) => storage
                    .arrays(rank, settings)
                    .save_previous(stream, profile)?,
                ArrayOperand::Lines => {}
            }
        }
        Ok(())
    }

    /// Launches it on a box of local indices.
    pub fn run(
        self,
        stream: Stream,
        region: Box3,
        rank: &mut Rank,
        storage: &Storage,
        scratch: &mut LaunchScratch,
    ) -> Result<()> {
        self.run_with(&self.armed.slots, stream, region, rank, storage, scratch)
    }

    /// The same with other slots.
    pub fn run_with(
        self,
        slots: &[Scalar],
        stream: Stream,
        region: Box3,
        rank: &mut Rank,
        storage: &Storage,
        scratch: &mut LaunchScratch,
    ) -> Result<()> {
        if region.is_empty() {
            return Ok(());
        }
        let CompiledRoutine { code, prepared, .. } = self.compiled;
        let footprint = &code.routine.footprint;
        let mut fields: Vec<[&Buffer; 2]> = std::mem::take(&mut scratch.fields);
        let mut arrays: Vec<[&Buffer; 2]> = std::mem::take(&mut scratch.arrays);
        let mut accumulators: Vec<&Buffer> = std::mem::take(&mut scratch.accumulators);
        let operands = footprint
            .fields
            .iter()
            .map(|used| self.launch.operands[used.field.index()]);
        fields.extend(operands.map(|operand| {
            operand
                .sides()
                .map(|version| storage.fields.of(self.plan, version))
        }));
        arrays.extend(
            code.arrays
                .iter()
                .map(|&operand| storage.arrays.sides(operand)),
        );
        accumulators.extend(
            footprint
                .reductions
                .iter()
                .map(|reduction| storage.accumulators.of(reduction)),
        );

        let launch = backend::Launch {
            region,
            slots,
            fields: &fields,
            arrays: &arrays,
            accumulators: &accumulators,
        };
        let outcome = rank.backend.launch(stream, *prepared, &launch);
        (scratch.fields, scratch.arrays, scratch.accumulators) =
            (recycled(fields), recycled(arrays), recycled(accumulators));
        outcome
    }

    /// Ends its reductions, and swaps the profiles that it has written.
    pub fn conclude(
        self,
        rank: &mut Rank,
        storage: &mut Storage,
        settings: &mut Settings,
    ) -> Result<()> {
        storage.conclude(
            rank,
            settings,
            &self.compiled.code.routine,
            &self.armed.slots,
        )?;
        storage.share_written_profiles(rank, &self.compiled.code)?;
        self.launch
            .swapped_profiles
            .iter()
            .for_each(|&profile| storage.arrays.swap(profile));
        Ok(())
    }
}
