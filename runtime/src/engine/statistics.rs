//! Reductions of fields that the model need not declare.

use super::builtin::{self, Measure, Measured};
use super::{Engine, stations};
use crate::Result;
use crate::backend::{Buffer, Launch, Prepared, Stream};
use crate::fft::Shells;
use crate::rank::Rank;
use crate::sparse::{self, Workshop};
use alfven_ir::{
    Box3, FieldId, Geometry, Precision, Reduction, Routine, Scalar, Type, accumulator,
};
use alfven_step::Drift;
use std::collections::HashMap;
use std::sync::Arc;

/// The words set aside for each accumulator: the most that any takes, rounded up to whole cache lines.
const ROOM: usize = (accumulator::DIGITS + 3).next_multiple_of(16);

/// Where squares of doubles overflow or vanish, they are taken again of values that are scaled by 2 to
/// this power, or to its negative.
const RESCALING: i32 = 600;
/// Below this, the squares behind a result may have lost digits.
const LEAST_SAFE: f64 = 1e-140;

/// A routine that serves any model.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Builtin {
    Mirror,
    Interpolate,
    Deposit,
    Measure(Measured, Vec<Measure>),
}

#[derive(Default)]
pub(super) struct Builtins {
    /// By the types of their fields too.
    code: HashMap<(Builtin, Vec<Type>), (Arc<Routine>, Prepared)>,
    /// The routines that measure walls.
    drifts: Vec<(Arc<Routine>, Prepared)>,
    /// Room for the accumulators of the longest list of measures so far.
    accumulators: Option<Buffer>,
    sparse: sparse::SparseRoutines,
}

fn compile(rank: &mut Rank, routine: Routine) -> Result<(Arc<Routine>, Prepared)> {
    let (routine, geometry) = (
        Arc::new(routine),
        Geometry {
            layout: rank.grid.layout,
            wrap: [false; 3],
        },
    );
    let prepared = rank.backend.prepare(&[(routine.clone(), geometry)])?;
    Ok((routine, prepared[0]))
}

impl Builtins {
    /// The routine for these fields, which it numbers from 0.
    pub fn code(
        &mut self,
        rank: &mut Rank,
        which: Builtin,
        fields: &[FieldId],
    ) -> Result<(Arc<Routine>, Prepared)> {
        let key = (
            which,
            Vec::from_iter(fields.iter().map(|&field| rank.elements[field])),
        );
        if !self.code.contains_key(&key) {
            let routine = match &key.0 {
                Builtin::Mirror => builtin::mirror(rank.model.precision),
                Builtin::Interpolate => stations::interpolate(rank.model.precision),
                Builtin::Deposit => stations::deposit(rank.model.precision),
                Builtin::Measure(quantity, measures) => {
                    builtin::measure(*quantity, measures, rank.model.precision)
                }
            };
            let routine = routine.narrowed(|field| key.1[field.index()]);
            self.code.insert(key.clone(), compile(rank, routine)?);
        }
        Ok(self.code[&key].clone())
    }
}

impl Engine {
    /// The rank's device, for a sparse sum.
    pub(super) fn workshop(&mut self) -> Result<Workshop<'_>> {
        self.rank.join_streams()?;
        Ok(Workshop::new(
            &mut *self.rank.backend,
            &mut self.builtins.sparse,
        ))
    }

    /// The least value, the greatest and the root mean square of a field, in one pass. NaN is never lost.
    pub fn field_stats(&mut self, field: FieldId) -> Result<[f64; 3]> {
        if !self.is_filled(field) {
            return Ok([0.0; 3]);
        }
        self.measure(
            Measured::Scalar,
            [Measure::Min, Measure::Max, Measure::Squares],
            &[field],
        )
    }

    /// Measures a quantity of these fields over the interior of the whole grid. A sum of squares comes
    /// back as the root of its mean.
    pub fn measure<const N: usize>(
        &mut self,
        quantity: Measured,
        measures: [Measure; N],
        fields: &[FieldId],
    ) -> Result<[f64; N]> {
        let code = self.builtins.code(
            &mut self.rank,
            Builtin::Measure(quantity, measures.to_vec()),
            fields,
        )?;
        let (region, vertices) = (
            self.grid.layout.interior_box(),
            self.grid.interior().volume() as f64,
        );
        let mut scaled_by = |scale: f64| -> Result<[f64; N]> {
            let slots = &[Scalar::from(scale)][..code.0.host.results.len()];
            let totals = self.reduce(
                &code,
                (fields, slots, region),
                measures.map(Measure::reduction),
            )?;
            Ok(std::array::from_fn(|nth| match measures[nth] {
                Measure::Squares | Measure::SquaredExponentials => {
                    (totals[nth] / vertices).sqrt() / scale
                }
                measure if measure.takes_squares(quantity) => totals[nth] / scale,
                _ => totals[nth],
            }))
        };
        let mut results = scaled_by(1.0)?;
        let is_all_zero = N > 1 && results == [0.0; N];
        // The square of a float fits a double.
        for nth in (0..N).filter(|&nth| {
            measures[nth].takes_squares(quantity)
                && code.0.precision == Precision::F64
                && !is_all_zero
        }) {
            results[nth] = match results[nth] {
                f64::INFINITY => scaled_by(2f64.powi(-RESCALING))?[nth],
                small if small < LEAST_SAFE => scaled_by(2f64.powi(RESCALING))?[nth],
                safe => safe,
            };
        }
        Ok(results)
    }

    /// The energy of some fields together in each shell.
    pub fn spectrum(&mut self, fields: &[FieldId], shells: &Shells) -> Result<Vec<f64>> {
        self.make_readable(fields)?;
        self.rank.join_streams()?;
        let (storage, used) = (
            &mut self.storage,
            Vec::from_iter(fields.iter().map(|&field| (field, false))),
        );
        storage
            .widened
            .lend(&mut self.rank, &storage.fields, &used, |rank, reals| {
                storage.fourier.spectrum(rank, reals, shells)
            })
    }

    /// Each wall whose boundary condition would change the field if it ran now, with the greatest such change.
    pub fn drifts(&mut self) -> Result<Vec<(Drift, f64)>> {
        let (moment, mut found) = (self.clock.moment(0), Vec::new());
        for (drift, slots) in self.host.drifts(&self.executor.state, moment)? {
            let routine = Routine::new("drift", self.model.precision, &drift.body)
                .narrowed(|field| self.element(field));
            let known = self
                .builtins
                .drifts
                .iter()
                .position(|(other, _)| **other == routine);
            if known.is_none() {
                self.builtins.drifts.push(compile(&mut self.rank, routine)?);
            }
            let code =
                self.builtins.drifts[known.unwrap_or(self.builtins.drifts.len() - 1)].clone();
            let fields = Vec::from_iter(code.0.footprint.fields.iter().map(|used| used.field));
            let [change] = self.reduce(&code, (&fields, &slots, drift.plane), [Reduction::Max])?;
            found.push((drift, change));
        }
        Ok(found)
    }

    /// Launches a routine that only reduces, and returns its totals over all ranks.
    fn reduce<const N: usize>(
        &mut self,
        (routine, prepared): &(Arc<Routine>, Prepared),
        (fields, slots, region): (&[FieldId], &[Scalar], Box3),
        kinds: [Reduction; N],
    ) -> Result<[f64; N]> {
        self.make_readable(fields)?;
        self.rank.join_streams()?;
        let room = self.empty_accumulators(N)?;
        let accumulators: [Buffer; N] =
            std::array::from_fn(|position| room.slice(8 * ROOM * position, 8 * ROOM));
        let arrays = routine.footprint.arrays.iter();
        let arrays = arrays.map(|used| self.arrays().buffer(used.array));
        let arrays: Vec<Buffer> = arrays.collect::<Result<_>>()?;
        let buffers: Vec<_> = fields
            .iter()
            .map(|&field| [self.storage.fields.buffer(field, 0); 2])
            .collect();
        let launch = Launch {
            region,
            slots,
            fields: &buffers,
            arrays: &Vec::from_iter(arrays.iter().map(|array| [array; 2])),
            accumulators: &accumulators.each_ref(),
        };
        self.rank.backend.launch(Stream::MAIN, *prepared, &launch)?;

        let mut words = [[0u64; ROOM]; N];
        self.rank.backend.download(
            Stream::MAIN,
            &room,
            bytemuck::cast_slice_mut(words.as_flattened_mut()),
        )?;
        let mut totals = [0.0; N];
        for ((total, words), kind) in totals.iter_mut().zip(&mut words).zip(kinds) {
            let words = &mut words[..accumulator::words(kind, Type::F64)];
            self.rank.cluster.merge(kind, Type::F64, words)?;
            *total = accumulator::total(kind, Type::F64, words).as_f64();
        }
        Ok(totals)
    }

    fn empty_accumulators(&mut self, count: usize) -> Result<Buffer> {
        let bytes = 8 * ROOM * count;
        let room = match self.builtins.accumulators.take() {
            Some(room) if room.len() >= bytes => room,
            smaller => {
                let budget = &mut self.rank.budget;
                budget.release(smaller.map_or(0, |room| room.len()));
                budget.commit(1, bytes, || "a reduction".to_owned())?;
                self.rank.backend.allocate(bytes)?
            }
        };
        let room = self.builtins.accumulators.insert(room).slice(0, bytes);
        self.rank
            .backend
            .upload(Stream::MAIN, &vec![0; bytes], &room)?;
        Ok(room)
    }
}
