//! The values of a function's locals. Every branch copies and merges them, so they are kept in
//! shared chunks, and both take time only for the chunks that the branch changed.

use std::ops::{Index, IndexMut};
use std::rc::Rc;

use crate::lower::Val;

const CHUNK: usize = 64;

#[derive(Clone, Default)]
pub struct Locals(Vec<Rc<Vec<Val>>>);

impl Locals {
    /// The work of making a copy.
    pub fn chunks(&self) -> usize {
        self.0.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = &Val> {
        self.0.iter().flat_map(|chunk| chunk.iter())
    }

    pub fn push(&mut self, val: Val) {
        match self.0.last_mut() {
            Some(last) if last.len() < CHUNK => Rc::make_mut(last).push(val),
            _ => self.0.push(Rc::new(vec![val])),
        }
    }

    pub fn truncate(&mut self, count: usize) {
        self.0.truncate(count.div_ceil(CHUNK));
        if let Some(last) = self
            .0
            .get_mut(count / CHUNK)
            .filter(|last| last.len() > count % CHUNK)
        {
            Rc::make_mut(last).truncate(count % CHUNK);
        }
    }

    /// Calls `merge` for the slots in which the two may differ.
    pub fn merge(&mut self, other: &Locals, mut merge: impl FnMut(&mut Val, &Val)) {
        for (ours, theirs) in self.0.iter_mut().zip(&other.0) {
            if !Rc::ptr_eq(ours, theirs) {
                let pairs = Rc::make_mut(ours).iter_mut().zip(theirs.iter());
                pairs.for_each(|(ours, theirs)| merge(ours, theirs));
            }
        }
    }
}

impl FromIterator<Val> for Locals {
    fn from_iter<I: IntoIterator<Item = Val>>(vals: I) -> Self {
        let mut locals = Locals::default();
        vals.into_iter().for_each(|val| locals.push(val));
        locals
    }
}

impl Index<usize> for Locals {
    type Output = Val;

    fn index(&self, slot: usize) -> &Val {
        &self.0[slot / CHUNK][slot % CHUNK]
    }
}

impl IndexMut<usize> for Locals {
    fn index_mut(&mut self, slot: usize) -> &mut Val {
        &mut Rc::make_mut(&mut self.0[slot / CHUNK])[slot % CHUNK]
    }
}
