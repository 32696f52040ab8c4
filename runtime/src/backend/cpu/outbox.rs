//! What a thread gathers during a launch: contributions to reductions, and prints.

use crate::backend::{Buffer, host};
use alfven_codegen::cpu::Spread;
use alfven_codegen::cpu::frame::{TALLY_MARGIN, TALLY_WIDTH};
use alfven_ir::{Reduction, Routine, Scalar, Type, accumulator};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A thread delivers when it holds this many loose values, or this many prints.
const BATCH: usize = 1 << 14;
/// Sums are carried after this many additions, long before a digit can overflow.
const ADDITIONS_BETWEEN_CARRIES: usize = 1 << 30;

/// A print's vertex, with z first, and its text.
type Printed = ([i32; 3], String);

/// Where the threads of one launch deliver. It has accumulators of its own, since the next launch into the same
/// ones may be under way before this one's have been concluded.
pub struct Inbox<'a> {
    routine: &'a Routine,
    accumulators: &'a [Buffer],
    entry_spreads: &'a [Spread],
    state: Mutex<Delivered>,
}

#[derive(Default)]
struct Delivered {
    /// The accumulators of each reduction.
    totals: Vec<Vec<u64>>,
    additions: usize,
    prints: Vec<Printed>,
}

impl<'a> Inbox<'a> {
    pub fn new(
        routine: &'a Routine,
        accumulators: &'a [Buffer],
        entry_spreads: &'a [Spread],
    ) -> Self {
        let inbox = Inbox {
            routine,
            accumulators,
            entry_spreads,
            state: Mutex::default(),
        };
        let shapes = (0..accumulators.len()).map(|reduction| inbox.shape(reduction));
        inbox.lock().totals = shapes
            .map(|(words, entries)| vec![0; words * entries])
            .collect();
        inbox
    }

    fn lock(&self) -> MutexGuard<'_, Delivered> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The length of each of a reduction's accumulators, and their number.
    fn shape(&self, reduction: usize) -> (usize, usize) {
        let used = &self.routine.footprint.reductions[reduction];
        let words = accumulator::words(used.kind, used.ty);
        let entries = self.accumulators[reduction].len() / (8 * words);
        (words, if used.element.is_some() { 1 } else { entries })
    }

    fn accumulator<'b>(
        &self,
        lock: &'b mut Delivered,
        reduction: usize,
        entry: usize,
    ) -> Option<&'b mut [u64]> {
        lock.totals[reduction]
            .chunks_mut(self.shape(reduction).0)
            .nth(entry)
    }

    fn carry(&self, lock: &mut Delivered) {
        for (reduction, totals) in lock.totals.iter_mut().enumerate() {
            let (words, _) = self.shape(reduction);
            totals
                .chunks_mut(words)
                .filter(|_| words > 1)
                .for_each(accumulator::normalise);
        }
        lock.additions = 0;
    }

    /// Ends the launch, after every outbox has: adds to its accumulators, and prints.
    pub fn close(self) {
        let mut lock = self.lock();
        for (reduction, totals) in lock.totals.iter().enumerate() {
            let kind = self.routine.footprint.reductions[reduction].kind;
            let (words, _) = self.shape(reduction);
            for (entry, total) in totals.chunks(words).enumerate() {
                host::with_accumulator(&self.accumulators[reduction], words, entry, |sum| {
                    accumulator::merge(kind, sum, total);
                    if words > 1 {
                        accumulator::normalise(sum);
                    }
                });
            }
        }
        lock.print();
    }
}

impl Delivered {
    /// Prints in the order of the vertices, as the interpreter does.
    fn print(&mut self) {
        self.prints.sort_by_key(|(vertex, _)| *vertex);
        if !self.prints.is_empty() {
            host::write(
                &self
                    .prints
                    .drain(..)
                    .map(|(_, text)| text)
                    .collect::<String>(),
            );
        }
    }
}

/// A word of a tally that nothing was added to. Any word differs from the accumulator's by these bits.
fn empty_word(kind: Reduction) -> u64 {
    u64::from(kind != Reduction::Sum) << 63
}

/// One thread's part.
pub struct Outbox<'a> {
    inbox: &'a Inbox<'a>,
    /// The high and low words of each tally.
    words: Vec<[Vec<u64>; 2]>,
    /// The reduction, entry and bits of each value that had no place in a tally.
    loose: Vec<(usize, i32, u64)>,
    prints: Vec<Printed>,
}

impl<'a> Outbox<'a> {
    pub fn new(inbox: &'a Inbox<'a>) -> Self {
        let words = inbox
            .entry_spreads
            .iter()
            .enumerate()
            .map(|(reduction, spread)| {
                let (words, entries) = inbox.shape(reduction);
                let len = match spread {
                    Spread::Same => entries * TALLY_WIDTH,
                    Spread::Ramp => entries + 2 * TALLY_MARGIN,
                    Spread::Any => 0,
                };
                let empty = empty_word(inbox.routine.footprint.reductions[reduction].kind);
                [vec![empty; len], vec![0; if words > 1 { len } else { 0 }]]
            });
        Outbox {
            inbox,
            words: words.collect(),
            loose: Vec::new(),
            prints: Vec::new(),
        }
    }

    /// The high and low words of each tally, which are valid until [`Outbox::deliver`], and its entries.
    pub fn tallies(&mut self) -> impl Iterator<Item = ([*mut u64; 2], usize)> {
        let tally = |(reduction, halves): (usize, &mut [Vec<u64>; 2])| {
            let starts = halves.each_mut().map(|half| half.as_mut_ptr());
            (starts, self.inbox.shape(reduction).1)
        };
        self.words.iter_mut().enumerate().map(tally)
    }

    /// Takes a value that has no place in a tally, as the bits of an `f64` or `i64`.
    pub fn reduce(&mut self, reduction: usize, entry: i32, bits: u64) {
        self.loose.push((reduction, entry, bits));
        if self.loose.len() >= BATCH {
            self.deliver_loose();
        }
    }

    pub fn print(&mut self, [x, y, z]: [i32; 3], format: &str, arguments: &[Scalar]) {
        (self.prints).push(([z, y, x], host::format(format, arguments)));
        if self.prints.len() >= BATCH {
            self.deliver_loose();
            self.inbox.lock().print();
        }
    }

    fn deliver_loose(&mut self) {
        let (inbox, mut lock) = (self.inbox, self.inbox.lock());
        lock.prints.append(&mut self.prints);
        lock.additions += self.loose.len();
        for (reduction, entry, bits) in self.loose.drain(..) {
            let used = &inbox.routine.footprint.reductions[reduction];
            let wide = if used.ty.is_float() {
                Type::F64
            } else {
                Type::Long
            };
            if let Some(words) = inbox.accumulator(&mut lock, reduction, entry as usize) {
                accumulator::add(used.kind, words, Scalar::from_bits(wide, bits));
            }
        }
        if lock.additions >= ADDITIONS_BETWEEN_CARRIES {
            inbox.carry(&mut lock);
        }
    }

    /// Hands over all that it holds.
    pub fn deliver(mut self) {
        if self.words.is_empty() && self.prints.is_empty() {
            return;
        }
        self.deliver_loose();
        let (inbox, mut lock) = (self.inbox, self.inbox.lock());
        for (reduction, halves) in self.words.iter().enumerate() {
            let used = &inbox.routine.footprint.reductions[reduction];
            let entry_at = |position: usize| match inbox.entry_spreads[reduction] {
                Spread::Same => position / TALLY_WIDTH,
                _ => position.wrapping_sub(TALLY_MARGIN),
            };
            let words = halves.iter().flat_map(|half| half.iter().enumerate());
            let words = words.map(|(position, word)| (position, word ^ empty_word(used.kind)));
            for (position, word) in words.filter(|(_, word)| *word != 0) {
                match inbox.accumulator(&mut lock, reduction, entry_at(position)) {
                    Some(sum) if used.kind == Reduction::Sum && used.ty.is_float() => {
                        accumulator::add_float(sum, f64::from_bits(word))
                    }
                    Some(total) => accumulator::merge(used.kind, total, &[word]),
                    None => {}
                }
            }
        }
    }
}
