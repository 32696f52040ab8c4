//! The scatter-add: a rank sums its own terms exactly, and the partial sums travel to the owners.

use super::stage::Pass;
use super::wire::Codec;
use super::{SparsePlan, Wire};
use crate::{Combine, Result};
use alfven_ir::{Reduction, Type, accumulator};

/// How many words of an exact sum travel in one pass. Values within 2^170 of each other need no more.
pub(super) const WORDS_AT_ONCE: usize = 8;

type Sum = [u64; accumulator::DIGITS + 3];

const EMPTY_SUM: Sum = [0; _];

/// One of the few words of an exact sum that are not zero.
struct Word {
    /// The number of the sum.
    partial: usize,
    place: usize,
    bits: u64,
}

impl SparsePlan {
    /// A scatter-add in which `terms(entry, lane, add)` adds any number of values.
    pub(crate) fn scatter_add_terms(
        &mut self,
        terms: impl Fn(usize, usize, &mut dyn FnMut(f64)),
    ) -> Result<Vec<f64>> {
        let partial = |index: usize| {
            let (item, lane) = (index / self.batch, index % self.batch);
            let mut sum = EMPTY_SUM;
            for &entry in &self.entries[item] {
                terms(entry, lane, &mut |term| {
                    accumulator::add_float(&mut sum, term)
                });
            }
            sum
        };
        let partials = (0..self.entries.len() * self.batch).map(partial);
        if self.wire == Wire::Exact {
            let words = used_words(partials);
            return self.add_exactly(&words);
        }
        let partials = Vec::from_iter(partials.map(|sum| rounded(&sum)));
        let codec = self.float_codec(&partials, self.cluster.comm.size())?;
        self.pass_floats(Pass::Forward, codec, &partials)
    }

    /// Places add independently, so only those that some rank uses need travel.
    fn add_exactly(&mut self, words: &[Word]) -> Result<Vec<f64>> {
        let mut used = EMPTY_SUM;
        words.iter().for_each(|word| used[word.place] = 1);
        self.cluster.all_reduce(&mut used, Combine::Max)?;
        let places: Vec<usize> = (0..used.len()).filter(|&place| used[place] != 0).collect();
        let mut passes = Vec::new();
        for places in places.chunks(WORDS_AT_ONCE) {
            passes.push((places, self.add_places(words, places)?));
        }
        let total = |index: usize| {
            let mut sum = EMPTY_SUM;
            for (places, cells) in &passes {
                for (&place, &bits) in places.iter().zip(&cells[index * places.len()..]) {
                    sum[place] = bits;
                }
            }
            rounded(&sum)
        };
        Ok((0..self.owned.len() * self.batch).map(total).collect())
    }

    /// For each owned sum, its words at `places`, added over the ranks.
    fn add_places(&mut self, words: &[Word], places: &[usize]) -> Result<Vec<u64>> {
        let width = self.batch * places.len();
        let mut cells = vec![0; self.entries.len() * width];
        for word in words {
            if let Ok(column) = places.binary_search(&word.place) {
                cells[word.partial * places.len() + column] = word.bits;
            }
        }
        self.pass(Pass::Forward, Codec::Words, width, cells)
    }
}

fn used_words(partials: impl Iterator<Item = Sum>) -> Vec<Word> {
    let mut words = Vec::new();
    for (partial, sum) in partials.enumerate() {
        let used = sum.into_iter().enumerate().filter(|&(_, bits)| bits != 0);
        words.extend(used.map(|(place, bits)| Word {
            partial,
            place,
            bits,
        }));
    }
    words
}

fn rounded(sum: &Sum) -> f64 {
    accumulator::total(Reduction::Sum, Type::F64, sum).as_f64()
}
