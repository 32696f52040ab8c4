//! The work that a back end can be given.

use super::Buffer;
use alfven_ir::{Box3, Finish, Geometry, Reduction, Routine, Scalar, Side, Type, accumulator};

/// What a routine runs on. Each list follows the routine's footprint.
pub struct Launch<'a> {
    /// The vertices; it may be empty. A routine with taps gets interior vertices only, unless every
    /// tap from the box stays inside the ghosts.
    pub region: Box3,
    /// The results of the routine's host part.
    pub slots: &'a [Scalar],
    /// Each field's buffers, by [`Side`]. The two may be the same buffer if the field is read only at
    /// the centre or one side is not touched.
    pub fields: &'a [[&'a Buffer; 2]],
    /// Each array's buffers, by [`Side`], of equal length.
    pub arrays: &'a [[&'a Buffer; 2]],
    /// Each reduction's accumulators, to which the launch adds.
    pub accumulators: &'a [&'a Buffer],
}

impl Launch<'_> {
    /// All that it is bound to.
    pub fn buffers(&self) -> impl Iterator<Item = &Buffer> {
        [
            self.fields.as_flattened(),
            self.arrays.as_flattened(),
            self.accumulators,
        ]
        .into_iter()
        .flatten()
        .copied()
    }

    /// Panics unless the routine stays inside these buffers. Back ends call it before unsafe code.
    pub fn assert_fits(&self, routine: &Routine, geometry: &Geometry) {
        let (footprint, layout) = (&routine.footprint, &geometry.layout);
        assert_eq!(self.slots.len(), routine.host.results.len());
        assert_eq!(self.fields.len(), footprint.fields.len());
        assert_eq!(self.arrays.len(), footprint.arrays.len());
        assert_eq!(self.accumulators.len(), footprint.reductions.len());
        assert!(
            self.fields
                .iter()
                .zip(&footprint.fields)
                .all(|(sides, used)| {
                    sides
                        .iter()
                        .all(|buffer| buffer.len() >= layout.bytes(used.element))
                })
        );
        assert!(
            self.arrays
                .iter()
                .all(|sides| sides[Side::In as usize].len() == sides[Side::Out as usize].len())
        );
        for (reduction, buffer) in footprint.reductions.iter().zip(self.accumulators) {
            assert!(buffer.len() >= 8 * accumulator::words(reduction.kind, reduction.ty));
        }
        // A routine that reaches fields only by index, which is checked, may number its threads as it likes.
        let is_at_vertices = footprint
            .fields
            .iter()
            .any(|used| !used.taps.is_empty() || used.previous || used.write.is_some());
        let is_staged = self.region == layout.interior_box() && footprint.is_staged;
        for axis in (0..3).filter(|_| is_at_vertices && !self.region.is_empty()) {
            // The march of a routine with stages keeps its own loads within the grid.
            let [below, above] = if layout.ghosts[axis] == 0 || is_staged {
                [0; 2]
            } else {
                footprint.reach(axis).map(|reach| reach as i32)
            };
            assert!(
                self.region.start[axis] >= below
                    && self.region.end[axis] + above <= layout.padded()[axis],
                "a launch leaves the grid"
            );
        }
    }
}

/// Turns accumulators into the elements of their target, and empties them.
#[derive(Clone)]
pub struct Conclusion {
    pub kind: Reduction,
    pub ty: Type,
    pub finish: Finish<Scalar>,
    /// One for each element of `target`.
    pub accumulators: Buffer,
    pub target: Buffer,
}

/// Empties a list of borrowed buffers but keeps its allocation, so that the next launch can fill it with borrows of
/// another lifetime. Collecting from a `Vec` into one of the same layout happens in place.
pub(crate) fn recycled<T, U>(list: Vec<T>) -> Vec<U> {
    list.into_iter().map_while(|_| None).collect()
}
