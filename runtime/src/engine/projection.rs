//! Summing fields along parallel lines of sight.
//!
//! The image lies across the axis that is nearest to the lines. Each plane of the grid along that axis
//! is shifted by a whole number of pixels, so every vertex falls into exactly one pixel.
//!
//! ```text
//!   plane 2      . a b c      a line with slope 1/2;
//!   plane 1      . a b c      the image is one pixel wider than the grid
//!   plane 0      a b c .
//! ```

use super::{Engine, Selection};
use crate::backend::Buffer;
use crate::sparse::{Addends, SparseSum};
use crate::{Error, Result, Wire};
use alfven_ir::{Box3, FieldId, Side};

pub(crate) struct Sightlines {
    pub fields: Vec<FieldId>,
    /// The image's width and height.
    pub size: [usize; 2],
    pub sum: SparseSum,
    /// The axes of the image's columns and rows, and the axis of the planes.
    axes: [usize; 3],
    /// For each plane of this rank: from its local interior vertices to the pixels of `window`.
    shifts: Buffer,
    /// The width of the part of the image that this rank adds to. Its pixels are the items of the sum.
    window_width: usize,
}

pub(crate) fn check_direction(direction: [f64; 3]) -> Result<()> {
    if direction == [0.0; 3] || !direction.iter().all(|member| member.is_finite()) {
        return Err(Error::Invalid(format!(
            "a line of sight cannot run along {direction:?}"
        )));
    }
    Ok(())
}

impl Engine {
    /// Prepares sums along lines in `direction`, which is measured in vertices.
    pub fn sightlines(
        &mut self,
        fields: Vec<FieldId>,
        direction: [f64; 3],
        wire: Wire,
    ) -> Result<Sightlines> {
        self.comm()
            .require_equal("the projection", &format!("{fields:?} along {direction:?}"))?;
        check_direction(direction)?;
        let steeper = |a: usize, b: usize| {
            if direction[a].abs() > direction[b].abs() {
                a
            } else {
                b
            }
        };
        let axes = [[1, 2, 0], [0, 2, 1], [0, 1, 2]][steeper(steeper(0, 1), 2)];
        let (grid, depth) = (self.grid.size, axes[2]);
        let shear = |plane: i32| {
            [0, 1].map(|side| {
                -(f64::from(plane) * (direction[axes[side]] / direction[depth])).round() as i32
            })
        };
        // The pixels that a box covers. The shear is monotonic, so its end planes decide.
        let shadow = |part: Box3| {
            let (near, far) = (shear(part.start[depth]), shear(part.end[depth] - 1));
            [0, 1].map(|side| {
                part.start[axes[side]] + near[side].min(far[side])
                    ..part.end[axes[side]] + near[side].max(far[side])
            })
        };
        let (rank, ranks) = (self.comm().rank(), self.comm().size());
        let own = self.rank.decomposition.subdomain(rank);
        let (image, window) = (shadow(Box3::new([0; 3], grid)), shadow(own));
        let size = [0, 1].map(|side| image[side].len());
        let pixel = |column: i32, row: i32| {
            (row - image[1].start) as u64 * size[0] as u64 + (column - image[0].start) as u64
        };
        let items: Vec<u64> = window[1]
            .clone()
            .flat_map(|row| window[0].clone().map(move |column| pixel(column, row)))
            .collect();
        let pixels_per_rank = (size[0] * size[1]).div_ceil(ranks);
        let shift = |plane| {
            [0, 1].map(|side| own.start[axes[side]] + shear(plane)[side] - window[side].start)
        };
        let shifts = Vec::from_iter((own.start[depth]..own.end[depth]).flat_map(shift));
        let owner = |pixel| pixel as usize / pixels_per_rank;
        let (cluster, shop) = (self.rank.cluster.clone(), &mut self.workshop()?);
        Ok(Sightlines {
            shifts: cluster.comm.agree(shop.load(&shifts))?,
            sum: SparseSum::new(&cluster, shop, &items, owner, fields.len(), wire)?,
            window_width: window[0].len(),
            fields,
            size,
            axes,
        })
    }

    /// A batch of the fields' sums for each pixel, on every rank.
    pub fn project(&mut self, lines: &mut Sightlines) -> Result<Vec<f64>> {
        let interior = Selection::of_box(self.grid.interior());
        let fields = lines.fields.iter();
        let fields = fields.map(|&field| self.buffer_to_read(field, Side::In, &interior));
        let addends = Addends::Lines {
            fields: &fields.collect::<Result<Vec<_>>>()?,
            elements: &Vec::from_iter(lines.fields.iter().map(|&field| self.element(field))),
            layout: self.grid.layout,
            precision: self.model.precision,
            axes: lines.axes,
            width: lines.window_width,
            shifts: &lines.shifts,
        };
        let pixels = lines.size[0] * lines.size[1];
        lines.sum.totals(&mut self.workshop()?, addends, pixels)
    }
}
