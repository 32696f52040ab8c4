//! Seeded choices. They take `&self`, so that one may stand in the arguments of another.

use fastrand::Rng;
use std::cell::RefCell;
use std::ops::RangeInclusive;

/// A source of them.
pub struct Dice(RefCell<Rng>);

impl Dice {
    pub(crate) fn new(seed: u64) -> Self {
        Dice(RefCell::new(Rng::with_seed(seed)))
    }

    pub(crate) fn within(&self, range: RangeInclusive<i32>) -> i32 {
        self.0.borrow_mut().i32(range)
    }

    pub(crate) fn below(&self, end: usize) -> usize {
        self.within(0..=end as i32 - 1) as usize
    }

    pub(crate) fn one_in(&self, count: usize) -> bool {
        self.below(count) == 0
    }

    pub(crate) fn pick<T: Clone>(&self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }

    pub(crate) fn shuffled<T>(&self, items: impl IntoIterator<Item = T>) -> Vec<T> {
        let mut items = Vec::from_iter(items);
        self.0.borrow_mut().shuffle(&mut items);
        items
    }

    /// As many different items as the range says, if there are that many.
    pub(crate) fn some<T: Clone>(&self, count: RangeInclusive<i32>, items: &[T]) -> Vec<T> {
        let mut items = self.shuffled(items.iter().cloned());
        items.truncate(self.within(count) as usize);
        items
    }

    /// The first thing that `attempt` comes up with.
    pub(crate) fn until<T>(&self, attempt: impl FnMut() -> Option<T>) -> T {
        let mut attempts = std::iter::repeat_with(attempt).flatten();
        attempts.next().expect("the attempts have no end")
    }

    /// A real literal of either sign, between a fifth of `most` and `most`.
    pub(crate) fn weight(&self, most: f64) -> String {
        let size = most * f64::from(self.within(20..=99)) / 100.0;
        format!("{:.3}", self.pick(&[size, -size]))
    }
}
