//! Copies newly written rows to their periodic images, while they are in the cache.

use super::tiles::Rows;
use alfven_ir::Geometry;

/// One axis of a grid.
#[derive(Clone, Copy)]
struct ImageAxis {
    ghosts: i32,
    interior: i32,
    wraps: bool,
}

impl ImageAxis {
    /// The images of the interior's part of a range: each a range, and how far it moves.
    /// An interior thinner than the ghosts has several on each side.
    fn images(self, range: [i32; 2]) -> impl Iterator<Item = ([i32; 2], i32)> {
        let ImageAxis {
            ghosts,
            interior,
            wraps,
        } = self;
        let turns = if wraps {
            (ghosts + interior - 1) / interior
        } else {
            0
        };
        (-turns..turns + 1).filter_map(move |turn| {
            let shift = turn * interior;
            let start = range[0].max(ghosts).max(-shift);
            let end = range[1]
                .min(ghosts + interior)
                .min((2 * ghosts + interior).saturating_sub(shift));
            (turn != 0 && start < end).then_some(([start, end], shift))
        })
    }

    /// The range itself, and its images.
    fn copies(self, range: [i32; 2]) -> impl Iterator<Item = ([i32; 2], i32)> {
        [(range, 0)].into_iter().chain(self.images(range))
    }
}

/// Stores the images of some rows.
///
/// # Safety
/// `origin` must point to the local vertex (0, 0, 0) of a buffer with this geometry and elements of
/// type `T`, which holds the rows. No other thread may write the rows or their images.
pub unsafe fn store<T: Copy>(origin: *mut T, geometry: &Geometry, rows: &Rows) {
    let layout = &geometry.layout;
    let [x_axis, y_axis, z_axis] = [0, 1, 2].map(|axis| ImageAxis {
        ghosts: layout.ghosts[axis],
        interior: layout.interior[axis],
        wraps: geometry.wrap[axis],
    });
    let [_, row, plane] = layout.pitch.map(|pitch| pitch as isize);
    for (_, z_shift) in z_axis.copies([rows.z, rows.z + 1]) {
        for ([y_start, y_end], y_shift) in y_axis.copies(rows.y) {
            for ([x_start, x_end], x_shift) in x_axis.copies(rows.x) {
                let shift = x_shift as isize + y_shift as isize * row + z_shift as isize * plane;
                if shift == 0 {
                    continue;
                }
                let first = x_start as isize + y_start as isize * row + rows.z as isize * plane;
                let size = [x_end - x_start, y_end - y_start].map(|size| size as usize);
                // SAFETY: the rows and their images lie in the grid, and apart.
                unsafe { copy_rows(origin.offset(first), shift, size, row as usize) };
            }
        }
    }
}

/// # Safety
/// The rows at `first`, and those `shift` further, must be valid and apart.
unsafe fn copy_rows<T: Copy>(
    first: *mut T,
    shift: isize,
    [width, height]: [usize; 2],
    pitch: usize,
) {
    let (shift, pitch) = (shift * size_of::<T>() as isize, pitch * size_of::<T>());
    // The common widths are constants, since a call of `memcpy` would cost more than the copy.
    // SAFETY: the caller vouches for the rows.
    unsafe {
        match width {
            1 => copy_each::<[T; 1]>(first.cast(), 1, shift, height, pitch),
            2 => copy_each::<[T; 2]>(first.cast(), 1, shift, height, pitch),
            3 => copy_each::<[T; 3]>(first.cast(), 1, shift, height, pitch),
            4 => copy_each::<[T; 4]>(first.cast(), 1, shift, height, pitch),
            _ => copy_each(first, width, shift, height, pitch),
        }
    }
}

/// # Safety
/// As for [`copy_rows`].
#[inline(always)]
unsafe fn copy_each<T>(
    first: *mut T,
    count: usize,
    shift_bytes: isize,
    height: usize,
    pitch_bytes: usize,
) {
    for y in 0..height {
        // SAFETY: the caller vouches for the rows.
        unsafe {
            let row = first.byte_add(y * pitch_bytes);
            row.copy_to_nonoverlapping(row.byte_offset(shift_bytes), count);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alfven_ir::{Layout, Precision};

    #[test]
    fn each_ghost_of_a_wrapped_axis_gets_its_vertex() {
        let mut random = fastrand::Rng::with_seed(3);
        for _ in 0..200 {
            let (size, ghosts) = (
                [(); 3].map(|()| random.i32(1..8)),
                [(); 3].map(|()| random.i32(0..6)),
            );
            let layout = Layout::new(size, ghosts, Precision::F64).unwrap();
            let geometry = Geometry {
                layout,
                wrap: [(); 3].map(|()| random.bool()),
            };
            let (interior, index) = (layout.interior_box(), |vertex| {
                layout.index(vertex).unwrap()
            });
            let mut buffer = vec![0; layout.len];
            interior
                .points()
                .for_each(|vertex| buffer[index(vertex)] = index(vertex));
            let [x, y] = [0, 1].map(|axis| [interior.start[axis], interior.end[axis]]);
            let middle = random.i32(x[0]..=x[1]);
            for z in interior.start[2]..interior.end[2] {
                for x in [[x[0], middle], [middle, x[1]]] {
                    // SAFETY: the buffer has this layout.
                    unsafe {
                        store(
                            buffer.as_mut_ptr().add(layout.origin),
                            &geometry,
                            &Rows { x, y, z },
                        )
                    };
                }
            }
            for vertex in layout.padded_box().points() {
                let original = geometry.tapped(vertex, [0; 3]);
                let expected = if interior.contains(original) {
                    index(original)
                } else {
                    0
                };
                assert_eq!(
                    buffer[index(vertex)],
                    expected,
                    "{vertex:?} in {geometry:?}"
                );
            }
        }
    }
}
