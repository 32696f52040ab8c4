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

use super::Engine;
use crate::{Error, Result, SparsePlan, Wire};
use alfven_ir::{Box3, FieldId, Side};

pub(crate) struct Sightlines {
    pub fields: Vec<FieldId>,
    /// The image's width and height.
    pub size: [usize; 2],
    pub plan: SparsePlan,
    /// The axes of the image's columns and rows, and the axis of the planes.
    axes: [usize; 3],
    /// For each plane of this rank: from its local interior vertices to the pixels of `window`.
    shifts: Vec<[i32; 2]>,
    /// The width of the part of the image that this rank adds to. Its pixels are the plan's entries.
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
    /// Plans for lines along `direction`, which counts vertices.
    pub fn sightlines(
        &mut self,
        fields: Vec<FieldId>,
        direction: [f64; 3],
        wire: Wire,
    ) -> Result<Sightlines> {
        self.rank
            .cluster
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
        Ok(Sightlines {
            plan: SparsePlan::on(
                &self.rank.cluster,
                &items,
                |pixel| pixel as usize / pixels_per_rank,
                fields.len(),
                wire,
            )?,
            shifts: (own.start[depth]..own.end[depth]).map(shift).collect(),
            window_width: window[0].len(),
            fields,
            size,
            axes,
        })
    }

    /// A batch of the fields' sums for each pixel, on every rank.
    pub fn project(&mut self, lines: &mut Sightlines) -> Result<Vec<f64>> {
        let values = lines
            .fields
            .iter()
            .map(|&field| self.read_interior(field))
            .collect::<Result<Vec<_>>>()?;
        let (axes, shifts, window_width) = (lines.axes, &lines.shifts, lines.window_width);
        let size = self.grid.layout.interior;
        let strides = [1, size[0] as usize, size[0] as usize * size[1] as usize];
        let totals = lines.plan.scatter_add_terms(|entry, lane, add| {
            let pixel = [entry % window_width, entry / window_width];
            for (plane, shift) in shifts.iter().enumerate() {
                let [column, row] = [0, 1].map(|side| pixel[side] as i32 - shift[side]);
                if (0..size[axes[0]]).contains(&column) && (0..size[axes[1]]).contains(&row) {
                    let at = column as usize * strides[axes[0]]
                        + row as usize * strides[axes[1]]
                        + plane * strides[axes[2]];
                    add(values[lane][at]);
                }
            }
        })?;
        lines
            .plan
            .share_totals(&totals, lines.size[0] * lines.size[1])
    }

    fn read_interior(&mut self, field: FieldId) -> Result<Vec<f64>> {
        let own = self.grid.subdomain();
        if self.grid.element_bytes == size_of::<f32>() {
            let mut values = vec![0f32; own.volume()];
            self.read_box(field, Side::In, own, bytemuck::cast_slice_mut(&mut values))?;
            return Ok(values.into_iter().map(f64::from).collect());
        }
        let mut values = vec![0.0; own.volume()];
        self.read_box(field, Side::In, own, bytemuck::cast_slice_mut(&mut values))?;
        Ok(values)
    }
}
