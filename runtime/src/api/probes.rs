//! Point probes, point sources and projections.

use super::{Field, Model, Simulation};
use crate::engine::{ProbePoints, Sightlines};
use crate::{Error, Result, Traffic, Wire};
use alfven_ir::FieldId;
use ndarray::{Array2, Array3, ArrayView2, AsArray, Ix2};
use std::marker::PhantomData;

/// Points at which some fields can be [sampled](Simulation::sample) and [added to](Simulation::deposit).
pub struct Probes<M> {
    points: ProbePoints,
    simulation: u64,
    model: PhantomData<fn() -> M>,
}

impl<M> Probes<M> {
    /// What one use of them moves between ranks.
    pub fn traffic(&self) -> Traffic {
        self.points.sum.traffic
    }
}

/// Parallel lines of sight along which some fields can be [summed](Simulation::project).
pub struct Projection<M> {
    lines: Sightlines,
    simulation: u64,
    model: PhantomData<fn() -> M>,
}

impl<M> Projection<M> {
    /// What one image moves between ranks while it is added up.
    pub fn traffic(&self) -> Traffic {
        self.lines.sum.traffic
    }
}

impl<M: Model> Simulation<M> {
    /// Plans to read and add to `fields` at points between the vertices. Every rank passes all points.
    ///
    /// A position is `[x, y, z]` in grid spacings from the first interior vertex, so `[1.0, 0.0, 0.0]` is
    /// element `[0, 0, 1]` of what [`read`](Self::read) gives. With [`Wire::Exact`], results have the
    /// same bits on any ranks.
    ///
    /// # Errors
    /// If a point lies outside the grid. Along an axis of `AC_periodic_grid` the grid includes the cell
    /// between its last vertex and its first.
    pub fn probes(
        &mut self,
        fields: &[Field<M>],
        positions: &[[f64; 3]],
        wire: Wire,
    ) -> Result<Probes<M>> {
        let _call = self.engine.soundness.enter()?;
        let fields = self.batch_of(fields)?;
        let points = self.engine.points(fields, positions, wire)?;
        Ok(Probes {
            points,
            simulation: self.identity,
            model: PhantomData,
        })
    }

    /// The fields at the points, by trilinear interpolation, indexed `[point, field]`. On every rank.
    pub fn sample(&mut self, probes: &mut Probes<M>) -> Result<Array2<f64>> {
        let _call = self.engine.soundness.enter()?;
        self.require_own("set of probes", probes.simulation)?;
        let shape = [probes.points.positions.len(), probes.points.fields.len()];
        let values = self.engine.sample(&mut probes.points)?;
        Ok(Array2::from_shape_vec(shape, values).expect("each point has a batch"))
    }

    /// Adds `amounts`, indexed `[point, field]`, to the vertices around each point. The weights are those
    /// of [`sample`](Self::sample), so the sum of a field grows by the sum of its amounts.
    ///
    /// A point's amounts are taken from the rank that owns the vertex at or below it.
    pub fn deposit<'a>(
        &mut self,
        probes: &mut Probes<M>,
        amounts: impl AsArray<'a, f64, Ix2>,
    ) -> Result<()> {
        let _call = self.engine.soundness.enter()?;
        self.require_own("set of probes", probes.simulation)?;
        let amounts: ArrayView2<f64> = amounts.into();
        let (given, wanted) = (
            amounts.shape(),
            [probes.points.positions.len(), probes.points.fields.len()],
        );
        let misshapen = || {
            Error::Invalid(format!(
                "the amounts must have shape {wanted:?}, for points and fields, not {given:?}"
            ))
        };
        self.communicator().agree(if given == wanted {
            Ok(())
        } else {
            Err(misshapen())
        })?;
        self.engine.deposit(
            &mut probes.points,
            &amounts.iter().copied().collect::<Vec<_>>(),
        )
    }

    /// Plans to sum `fields` along lines that run in `direction`, which is `[x, y, z]` in grid spacings.
    ///
    /// The image lies across the axis nearest to the direction, and spans the other two. An oblique line
    /// takes the nearest vertex of each plane that it crosses, and the image is wide enough for every
    /// vertex to fall into one pixel. Lines do not wrap around periodic axes.
    pub fn projection(
        &mut self,
        fields: &[Field<M>],
        direction: [f64; 3],
        wire: Wire,
    ) -> Result<Projection<M>> {
        let _call = self.engine.soundness.enter()?;
        let fields = self.batch_of(fields)?;
        let lines = self.engine.sightlines(fields, direction, wire)?;
        Ok(Projection {
            lines,
            simulation: self.identity,
            model: PhantomData,
        })
    }

    /// The sum of each field along each line, indexed `[field, row, column]`. On every rank.
    ///
    /// Along z an image is indexed `[y, x]`, along y `[z, x]`, and along x `[z, y]`. For an integral,
    /// multiply by the length of a line between two planes.
    pub fn project(&mut self, projection: &mut Projection<M>) -> Result<Array3<f64>> {
        let _call = self.engine.soundness.enter()?;
        self.require_own("projection", projection.simulation)?;
        let ([width, height], batch) = (projection.lines.size, projection.lines.fields.len());
        let sums = self.engine.project(&mut projection.lines)?;
        Ok(Array3::from_shape_fn(
            [batch, height, width],
            |(field, row, column)| sums[(row * width + column) * batch + field],
        ))
    }

    fn batch_of(&self, fields: &[Field<M>]) -> Result<Vec<FieldId>> {
        if fields.is_empty() {
            return Err(Error::Invalid("name at least one field".into()));
        }
        self.ids(fields)
    }
}
