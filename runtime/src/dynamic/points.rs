//! Fields at points between the vertices, and along lines of sight, in the model's coordinates.

use super::simulation::Member;
use super::{Dynamic, Simulation};
use crate::api::make;
use crate::{Field, Probes, Result, Wire};
use ndarray::{Array2, Array3, ArrayView2};

/// How many sets of points a simulation keeps ready.
const MOST_PLANS: usize = 8;

type Key = (Vec<Field<Dynamic>>, Vec<[f64; 3]>);

/// One rank's sets of points, with the one that was used last at the end.
#[derive(Default)]
pub(super) struct Plans(Vec<(Key, Probes<Dynamic>)>);

impl Member {
    fn with_probes<T>(
        &mut self,
        key: &Key,
        work: impl FnOnce(&mut crate::Simulation<Dynamic>, &mut Probes<Dynamic>) -> Result<T>,
    ) -> Result<T> {
        let plans = &mut self.plans.0;
        let mut plan = match plans.iter().position(|(known, _)| known == key) {
            Some(position) => plans.remove(position),
            None => (key.clone(), self.rank.probes(&key.0, &key.1, Wire::Exact)?),
        };
        let outcome = work(&mut self.rank, &mut plan.1);
        plans.push(plan);
        plans.drain(..plans.len().saturating_sub(MOST_PLANS));
        outcome
    }
}

impl Simulation {
    /// The positions of the interior vertices along x, y and z.
    pub fn coordinates(&mut self) -> Result<[Vec<f64>; 3]> {
        self.on_engines(|engine| Ok(engine.frame().coordinates()))
    }

    fn handles(&self, names: &[&str]) -> Result<Vec<Field<Dynamic>>> {
        Ok(self
            .catalogue
            .fields(names)?
            .iter()
            .map(|field| make::field(field.0))
            .collect())
    }

    /// The fields, and the points in spacings from the first interior vertex.
    fn key(&mut self, names: &[&str], points: &[[f64; 3]]) -> Result<Key> {
        let (fields, frame) = (
            self.handles(names)?,
            self.on_engines(|engine| Ok(engine.frame()))?,
        );
        self.settle_loans()?;
        let in_spacings = |&point| frame.in_spacings(point, self.model.precision);
        Ok((fields, points.iter().map(in_spacings).collect()))
    }

    /// Fields at points `[x, y, z]`, by trilinear interpolation, indexed `[point, field]`. A group stands for its
    /// members. Along an axis of one vertex a point may lie anywhere.
    ///
    /// The first use of some points plans their messages, and the latest few plans are kept.
    pub fn probe(&mut self, names: &[&str], points: &[[f64; 3]]) -> Result<Array2<f64>> {
        let key = self.key(names, points)?;
        Ok(self
            .on_members(|member| member.with_probes(&key, |rank, probes| rank.sample(probes)))?
            .swap_remove(0))
    }

    /// Adds `amounts`, indexed `[point, field]`, to the vertices around each point, with the weights of
    /// [`probe`](Self::probe).
    pub fn deposit(
        &mut self,
        names: &[&str],
        points: &[[f64; 3]],
        amounts: ArrayView2<f64>,
    ) -> Result<()> {
        let key = self.key(names, points)?;
        self.on_members(|member| {
            member.with_probes(&key, |rank, probes| rank.deposit(probes, amounts))
        })?;
        self.on_engines(|engine| {
            engine.history.note_written();
            Ok(())
        })?;
        self.show_to_borrowers()
    }

    /// The sums of fields along lines in a direction `[x, y, z]`, indexed `[field, row, column]`. See
    /// [`crate::Simulation::projection`].
    pub fn project(&mut self, names: &[&str], direction: [f64; 3]) -> Result<Array3<f64>> {
        let (fields, frame) = (
            self.handles(names)?,
            self.on_engines(|engine| Ok(engine.frame()))?,
        );
        let in_spacings = frame.direction_in_spacings(direction);
        self.settle_loans()?;
        let images = self.on_members(|Member { rank, .. }| {
            let mut projection = rank.projection(&fields, in_spacings, Wire::Exact)?;
            rank.project(&mut projection)
        });
        Ok(images?.swap_remove(0))
    }
}
