//! Reading fields at points between the vertices, and adding to them there.
//!
//! A point is an item of a sparse plan. The ranks that own its corners contribute to it, and the rank
//! that owns its lowest corner owns it.

use super::{Engine, Selection};
use crate::backend::{Buffer, Stream, host};
use crate::{Error, Result, SparsePlan, Wire};
use alfven_ir::{Box3, FieldId, Scalar};
use std::collections::BTreeMap;

pub(crate) struct Points {
    pub fields: Vec<FieldId>,
    pub count: usize,
    pub plan: SparsePlan,
    /// For each entry of the plan, in the order of the points: which vertex, and its weight.
    corners: Vec<(usize, f64)>,
    /// The distinct corners that this rank owns.
    vertices: Selection,
    staging: Buffer,
}

/// The interior vertices around a position that have a weight, the lowest first.
pub(super) fn corners(position: [f64; 3], size: [i32; 3]) -> impl Iterator<Item = ([i32; 3], f64)> {
    let weighted = Box3::new([0; 3], [2; 3]).points().map(move |corner| {
        let weight = |axis: usize| {
            [1.0 - position[axis].fract(), position[axis].fract()][corner[axis] as usize]
        };
        let vertex =
            std::array::from_fn(|axis| (position[axis] as i32 + corner[axis]) % size[axis]);
        (vertex, weight(0) * weight(1) * weight(2))
    });
    weighted.filter(|&(_, weight)| weight != 0.0)
}

/// An axis along which a position lies outside the grid, if there is one.
pub(crate) fn axis_outside(
    position: [f64; 3],
    size: [i32; 3],
    periodic: [bool; 3],
) -> Option<usize> {
    (0..3).find(|&axis| {
        let (at, last) = (position[axis], f64::from(size[axis] - 1));
        !(at >= 0.0 && (at <= last || (periodic[axis] && at < last + 1.0)))
    })
}

fn check_inside(positions: &[[f64; 3]], size: [i32; 3], periodic: [bool; 3]) -> Result<()> {
    for (number, &position) in positions.iter().enumerate() {
        if let Some(axis) = axis_outside(position, size, periodic) {
            let end = if periodic[axis] {
                format!("below {}", size[axis])
            } else {
                format!("at most {}", size[axis] - 1)
            };
            let axis = ["x", "y", "z"][axis];
            return Err(Error::Invalid(format!(
                "point {number}, {position:?}, lies outside the grid: {axis} must be at least 0 and {end}"
            )));
        }
    }
    Ok(())
}

impl Engine {
    /// Plans for positions that count interior vertices from 0.
    pub fn points(
        &mut self,
        fields: Vec<FieldId>,
        positions: &[[f64; 3]],
        wire: Wire,
    ) -> Result<Points> {
        self.rank.cluster.require_equal(
            "the fields and points",
            &format!("{fields:?} at {}", digest(positions)),
        )?;
        let (size, ghosts) = (self.grid.size, self.grid.ghosts());
        check_inside(
            positions,
            size,
            alfven_step::Grid::periodic(&mut self.host.settings)?.unwrap_or([true; 3]),
        )?;
        let decomposition = &self.rank.decomposition;
        let own = decomposition.subdomain(self.comm().rank());
        let (mut items, mut weights, mut numbers, mut vertices) =
            (Vec::new(), Vec::new(), BTreeMap::new(), Vec::new());
        for (item, &position) in (0..).zip(positions) {
            for (vertex, weight) in
                corners(position, size).filter(|&(vertex, _)| own.contains(vertex))
            {
                let number = *numbers.entry(vertex).or_insert_with(|| {
                    vertices.push(std::array::from_fn(|axis| vertex[axis] + ghosts[axis]));
                    vertices.len() - 1
                });
                items.push(item);
                weights.push((number, weight));
            }
        }
        let owner = |item: u64| decomposition.owner(positions[item as usize].map(|at| at as i32));
        Ok(Points {
            plan: SparsePlan::on(&self.rank.cluster, &items, owner, fields.len(), wire)?,
            staging: self
                .rank
                .backend
                .allocate_staging(vertices.len() * self.grid.element_bytes)?,
            vertices: Selection::of_vertices(vertices),
            corners: weights,
            count: positions.len(),
            fields,
        })
    }

    /// A batch of the fields' values for each point, on every rank.
    pub fn sample(&mut self, points: &mut Points) -> Result<Vec<f64>> {
        let values = points
            .fields
            .iter()
            .map(|&field| self.read_corners(points, field));
        let (values, corners) = (values.collect::<Result<Vec<_>>>()?, &points.corners);
        let totals = points.plan.scatter_add_terms(|entry, lane, add| {
            let (vertex, weight) = corners[entry];
            add(weight * values[lane][vertex]);
        })?;
        points.plan.share_totals(&totals, points.count)
    }

    /// Adds a batch of amounts at each point. Where points share a corner they add in their own order,
    /// so the rounding is the same on any ranks.
    pub fn deposit(&mut self, points: &mut Points, amounts: &[f64]) -> Result<()> {
        let (batch, ty) = (points.fields.len(), self.model.precision.real());
        let owned = points
            .plan
            .owned()
            .iter()
            .flat_map(|&point| &amounts[point as usize * batch..][..batch]);
        let amounts = points.plan.gather(&owned.copied().collect::<Vec<_>>())?;
        for (lane, &field) in points.fields.iter().enumerate() {
            let mut values = self.read_corners(points, field)?;
            for (&(vertex, weight), amounts) in points.corners.iter().zip(amounts.chunks(batch)) {
                values[vertex] += weight * amounts[lane];
            }
            for (vertex, value) in values.into_iter().enumerate() {
                host::store(&points.staging, vertex, Scalar::from(value).convert(ty));
            }
            let ticket =
                self.queue_write(Stream::MAIN, field, &points.vertices, &points.staging)?;
            self.rank.wait(ticket)?;
        }
        Ok(())
    }

    fn read_corners(&mut self, points: &Points, field: FieldId) -> Result<Vec<f64>> {
        let ticket = self.queue_read(Stream::MAIN, field, &points.vertices, &points.staging)?;
        self.rank.wait(ticket)?;
        let values = (0..)
            .map_while(|vertex| host::load(&points.staging, self.model.precision.real(), vertex));
        Ok(values.map(Scalar::as_f64).collect())
    }
}

/// Stands for the positions in a message.
fn digest(positions: &[[f64; 3]]) -> String {
    let hash = xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(positions));
    format!("{} points with checksum {hash:x}", positions.len())
}
