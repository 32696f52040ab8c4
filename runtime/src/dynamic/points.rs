//! Fields at points between the vertices, and along lines of sight, in the model's coordinates.

use super::simulation::LocalRank;
use super::{Dynamic, Simulation};
use crate::api::make;
use crate::engine::Frame;
use crate::{Field, Probes, Projection, Result, Wire};
use ndarray::{Array2, Array3, ArrayView2};

/// How many sets of probes, and how many projections, a simulation keeps prepared.
const MOST_RECENT: usize = 8;

/// Some fields, with points or with a direction.
type PointsKey = (Vec<Field<Dynamic>>, Vec<[f64; 3]>);
type RankSimulation = crate::Simulation<Dynamic>;

/// The probes and projections that one rank has used lately, with the latest last.
#[derive(Default)]
pub(super) struct RecentPoints {
    probes: Vec<(PointsKey, Probes<Dynamic>)>,
    projections: Vec<(PointsKey, Projection<Dynamic>)>,
}

fn recall<'a, T>(
    recent: &'a mut Vec<(PointsKey, T)>,
    key: &PointsKey,
    make: impl FnOnce() -> Result<T>,
) -> Result<&'a mut T> {
    let entry = match recent.iter().position(|(known, _)| known == key) {
        Some(position) => recent.remove(position),
        None => (key.clone(), make()?),
    };
    recent.drain(..recent.len().saturating_sub(MOST_RECENT - 1));
    recent.push(entry);
    Ok(&mut recent.last_mut().expect("it was just added").1)
}

impl LocalRank {
    fn with_probes<T>(
        &mut self,
        key: &PointsKey,
        work: impl FnOnce(&mut RankSimulation, &mut Probes<Dynamic>) -> Result<T>,
    ) -> Result<T> {
        let make = || self.rank.probes(&key.0, &key.1, Wire::Exact);
        let probes = recall(&mut self.recent.probes, key, make)?;
        work(&mut self.rank, probes)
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
    fn key(&mut self, names: &[&str], points: &[[f64; 3]]) -> Result<PointsKey> {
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
    /// The first use of some points prepares their messages. That is kept for the latest few sets of points.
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
        self.on_engines_with_history(|_, history| {
            history.note_written();
            Ok(())
        })?;
        self.show_to_borrowers()
    }

    /// The sums of fields along lines in a direction `[x, y, z]`, indexed `[field, row, column]`. See
    /// [`crate::Simulation::projection`].
    pub fn project(&mut self, names: &[&str], direction: [f64; 3]) -> Result<Array3<f64>> {
        let (fields, frame) = (
            self.handles(names)?,
            self.on_engines(|engine| {
                Frame::require_uniform(&mut engine.host.settings, "a line of sight")?;
                Ok(engine.frame())
            })?,
        );
        let key = (fields, vec![frame.direction_in_spacings(direction)]);
        self.settle_loans()?;
        let images = self.on_members(|LocalRank { rank, recent, .. }| {
            let make = || rank.projection(&key.0, key.1[0], Wire::Exact);
            let projection = recall(&mut recent.projections, &key, make)?;
            rank.project(projection)
        });
        Ok(images?.swap_remove(0))
    }
}
