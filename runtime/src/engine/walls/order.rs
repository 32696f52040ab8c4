//! The order of the conditions of a `BoundConds`.

use super::Walls;
use crate::{Error, Result};
use alfven_ir::Model;

impl Walls {
    /// Text order, except that a condition which reads a field follows one that sets it on a shared face.
    pub(super) fn rank(&mut self, model: &Model) -> Result<()> {
        let mut waiting: Vec<usize> = self.walls.iter().map(|wall| wall.condition).collect();
        waiting.dedup();
        for rank in 0..waiting.len() {
            let is_ready = |&reader: &usize| {
                !waiting
                    .iter()
                    .any(|&setter| self.must_follow(reader, setter))
            };
            let next = waiting
                .iter()
                .position(is_ready)
                .ok_or_else(|| self.cycle(model, &waiting))?;
            let condition = waiting.remove(next);
            self.walls
                .iter_mut()
                .filter(|wall| wall.condition == condition)
                .for_each(|wall| wall.rank = rank);
        }
        Ok(())
    }

    fn must_follow(&self, reader: usize, setter: usize) -> bool {
        let of = |condition| {
            self.walls
                .iter()
                .filter(move |wall| wall.condition == condition)
        };
        of(reader).any(|reader| {
            let reads = reader
                .facts
                .governed
                .iter()
                .flat_map(|governed| &governed.reads);
            let mut foreign = reads.filter(|&&field| reader.facts.of_field(field).is_none());
            foreign.any(|&field| {
                of(setter).any(|setter| {
                    setter.normal() == reader.normal() && setter.facts.of_field(field).is_some()
                })
            })
        })
    }

    fn cycle(&self, model: &Model, waiting: &[usize]) -> Error {
        let involved = self
            .walls
            .iter()
            .filter(|wall| waiting.contains(&wall.condition));
        let mut places: Vec<String> = involved.map(|wall| model.describe(wall.call.at)).collect();
        places.dedup();
        Error::Invalid(format!(
            "the conditions of `{}` cannot be put in order: each of those at {} reads a field that another sets on the same face",
            self.name,
            places.join(", ")
        ))
    }
}
