//! Reductions of fields that the model need not declare.

use super::Engine;
use super::launch::UNWRAPPED;
use super::program::Code;
use super::reductions::combine;
use crate::Result;
use crate::backend::{Buffer, Launch, Stream};
use alfven_ir::builtin::{self, Measure, Quantity};
use alfven_ir::{FieldId, Precision, Type, accumulator};
use std::collections::HashMap;
use std::sync::Arc;

/// The words set aside for each accumulator: the most that any takes, rounded up to whole cache lines.
const ROOM: usize = (accumulator::DIGITS + 3).next_multiple_of(16);

/// A routine that serves any model.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Builtin {
    Mirror,
    Measure(Quantity, Vec<Measure>),
}

#[derive(Default)]
pub(super) struct Builtins {
    code: HashMap<Builtin, Arc<Code>>,
    /// Room for the accumulators of the longest list of measures so far.
    accumulators: Option<Buffer>,
}

impl Builtins {
    pub fn code(&mut self, which: Builtin, precision: Precision) -> Arc<Code> {
        let build = |which: &Builtin| match which {
            Builtin::Mirror => Code::new(builtin::mirror(precision)),
            Builtin::Measure(quantity, measures) => {
                Code::new(builtin::measure(*quantity, measures, precision))
            }
        };
        self.code.entry(which).or_insert_with_key(build).clone()
    }
}

impl Engine {
    /// The least value, the greatest and the root mean square of a field, in one pass. NaN is never lost.
    pub fn field_stats(&mut self, field: FieldId) -> Result<[f64; 3]> {
        self.measure(Quantity::Scalar, builtin::SUMMARY, &[field])
    }

    /// Measures a quantity of these fields over the interior of the whole grid. A sum of squares comes
    /// back as the root of its mean.
    pub fn measure<const N: usize>(
        &mut self,
        quantity: Quantity,
        measures: [Measure; N],
        fields: &[FieldId],
    ) -> Result<[f64; N]> {
        self.join_streams()?;
        let code = self.builtins.code(
            Builtin::Measure(quantity, measures.to_vec()),
            self.model.precision,
        );
        let prepared = self.compiled(&code, UNWRAPPED)?;
        let room = self.empty_accumulators(N)?;
        let accumulators: [Buffer; N] =
            std::array::from_fn(|position| room.slice(8 * ROOM * position, 8 * ROOM));
        let buffers: Vec<_> = fields
            .iter()
            .map(|field| [&self.fields[field.index()].input; 2])
            .collect();
        let region = self.grid.layout.interior_box();
        let launch = Launch {
            region,
            slots: &[],
            fields: &buffers,
            arrays: &[],
            accumulators: &accumulators.each_ref(),
        };
        self.backend.launch(Stream::MAIN, prepared, &launch)?;
        let mut words = [[0u64; ROOM]; N];
        self.backend.download(
            Stream::MAIN,
            &room,
            bytemuck::cast_slice_mut(words.as_flattened_mut()),
        )?;
        let mut results = [0.0; N];
        for ((result, words), measure) in results.iter_mut().zip(&mut words).zip(measures) {
            *result = self.total(measure, words)?;
        }
        Ok(results)
    }

    fn empty_accumulators(&mut self, count: usize) -> Result<Buffer> {
        let bytes = 8 * ROOM * count;
        let room = match self.builtins.accumulators.take() {
            Some(room) if room.len() >= bytes => room,
            _ => self.backend.allocate(bytes)?,
        };
        let room = self.builtins.accumulators.insert(room).slice(0, bytes);
        self.backend.upload(Stream::MAIN, &vec![0; bytes], &room)?;
        Ok(room)
    }

    fn total(&self, measure: Measure, words: &mut [u64]) -> Result<f64> {
        let kind = measure.reduction();
        let words = &mut words[..accumulator::words(kind, Type::F64)];
        if words.len() > 1 {
            accumulator::normalise(words);
        }
        self.cluster.all_reduce(words, combine(kind))?;
        let total = accumulator::total(kind, Type::F64, words).as_f64();
        Ok(match measure {
            Measure::Squares | Measure::SquaredExponentials => {
                (total / self.grid.interior().volume() as f64).sqrt()
            }
            Measure::Min | Measure::Max | Measure::Sum => total,
        })
    }
}
