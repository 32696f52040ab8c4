//! Reading fields at points between the vertices, and adding to them there.
//!
//! A point is interpolated from the vertices around it, its *corners*, which may lie on several ranks. So each point is
//! an item of a [`SparseSum`]: the ranks that own its corners contribute to it, and the rank with its lowest corner
//! gets the total.

use super::Engine;
use super::stations::{Emitters, Products};
use crate::backend::{Buffer, Stream};
use crate::sparse::{Addends, SparseSum};
use crate::{Error, Result, Wire};
use alfven_ir::{Box3, FieldId};

pub(crate) struct ProbePoints {
    pub fields: Vec<FieldId>,
    pub positions: Vec<[f64; 3]>,
    /// It lists a point once for each of its corners that this rank owns.
    pub sum: SparseSum,
    items: Vec<u64>,
    /// For each field.
    corners: Vec<Products>,
    /// Their results, field after field.
    products: Buffer,
    /// For each field, from the first deposit on.
    emitters: Vec<Emitters>,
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
    /// Prepares to read and add at these positions, which count interior vertices from 0.
    pub fn points(
        &mut self,
        fields: Vec<FieldId>,
        positions: &[[f64; 3]],
        wire: Wire,
    ) -> Result<ProbePoints> {
        self.comm().require_equal(
            "the fields and points",
            &format!("{fields:?} at {}", digest(positions)),
        )?;
        let size = self.grid.size;
        check_inside(
            positions,
            size,
            self.grid.closed_axes(&mut self.host.settings)?,
        )?;
        let (cluster, decomposition) = (self.rank.cluster.clone(), self.rank.decomposition.clone());
        let own = decomposition.subdomain(cluster.comm.rank());
        let own_corners = (0..).zip(positions).flat_map(|(item, &position)| {
            let corners = corners(position, size).filter(|&(vertex, _)| own.contains(vertex));
            corners.map(move |corner| (item, corner))
        });
        let (items, terms): (Vec<u64>, Vec<_>) = own_corners.unzip();
        let corners = fields
            .iter()
            .map(|&field| Products::new(self, field, &terms));
        let corners = cluster.comm.agree(corners.collect())?;
        let owner = |item: u64| decomposition.owner(positions[item as usize].map(|at| at as i32));
        let shop = &mut self.workshop()?;
        Ok(ProbePoints {
            products: cluster
                .comm
                .agree(shop.allocate(items.len() * fields.len()))?,
            sum: SparseSum::new(&cluster, shop, &items, owner, fields.len(), wire)?,
            positions: positions.to_vec(),
            emitters: Vec::new(),
            fields,
            items,
            corners,
        })
    }

    /// A batch of the fields' values for each point, on every rank.
    pub fn sample(&mut self, points: &mut ProbePoints) -> Result<Vec<f64>> {
        let bytes = points.items.len() * size_of::<f64>();
        for (lane, corners) in points.corners.iter().enumerate() {
            corners.read(self, &points.products.slice(lane * bytes, bytes))?;
        }
        let (addends, count) = (Addends::Listed(&points.products), points.positions.len());
        points.sum.totals(&mut self.workshop()?, addends, count)
    }

    /// Adds a batch of amounts at each point. Where points share a corner they add in their own order,
    /// so the rounding is the same on any ranks.
    pub fn deposit(&mut self, points: &mut ProbePoints, amounts: &[f64]) -> Result<()> {
        let (batch, sum) = (points.fields.len(), &mut points.sum);
        if points.emitters.is_empty() {
            let first_listed = |point: usize| points.items.partition_point(|&it| it < point as u64);
            let emitters = points.fields.iter().enumerate().map(|(lane, &field)| {
                let column = |point| sum.cell(first_listed(point), lane);
                Emitters::new(self, field, &points.positions, column)
            });
            let emitters = emitters.collect();
            points.emitters = self.comm().agree(emitters)?;
        }
        let batch_of = |&point: &u64| &amounts[point as usize * batch..][..batch];
        let owned = Vec::from_iter(sum.owned().iter().flat_map(batch_of).copied());
        let amounts = sum.gather(&mut self.workshop()?, &owned)?;
        for emitters in &mut points.emitters {
            emitters.add_afresh(self, &amounts)?;
        }
        // The caller may drop the points at once.
        self.rank.synchronize(Some(Stream::MAIN))
    }
}

/// A short text for the positions, by which ranks check that they were given the same.
fn digest(positions: &[[f64; 3]]) -> String {
    let hash = xxhash_rust::xxh3::xxh3_64(bytemuck::cast_slice(positions));
    format!("{} points with checksum {hash:x}", positions.len())
}
