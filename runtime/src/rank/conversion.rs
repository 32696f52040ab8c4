//! Box copies that convert between types of floats, on the device. Only fields that are stored in fewer bits than the
//! model's `real` need them.
//!
//! Each box is a launch, so they suit a few large boxes.

use crate::Result;
use crate::backend::{Backend, BoxCopy, Buffer, Launch, Prepared, Stream, Strided};
use alfven_ir::interpreter::{Read, results};
use alfven_ir::{
    ArrayId, Box3, Builder, Geometry, Layout, Op, Place, Precision, Routine, Scalar, Side, Source,
    Type,
};
use std::collections::hash_map::{Entry, HashMap};
use std::sync::Arc;

/// A routine indexes its buffers with an `Int`.
const MOST_ELEMENTS: usize = 1 << 30;

/// The routines that have been needed, by the types that they read and write.
#[derive(Default)]
pub(super) struct Conversions(HashMap<[Type; 2], (Arc<Routine>, Prepared)>);

impl Conversions {
    /// Queues copies from elements of the first type to elements of the second.
    pub fn queue(
        &mut self,
        (backend, layout): (&mut dyn Backend, Layout),
        stream: Stream,
        (copies, types): (&[BoxCopy], [Type; 2]),
        buffers: &[&Buffer],
    ) -> Result<()> {
        let (routine, prepared) = match self.0.entry(types) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(place) => {
                // The routine has no fields, so the layout only tells how large its boxes may be.
                let (routine, wrap) = (Arc::new(routine(types)), [false; 3]);
                let prepared = backend.prepare(&[(routine.clone(), Geometry { layout, wrap })])?[0];
                place.insert((routine, prepared))
            }
        };
        for BoxCopy { from, to, size } in within_reach(copies, MOST_ELEMENTS) {
            let [source, target] = [(from, types[0]), (to, types[1])].map(|(corner, ty)| {
                let span = corner.end(size) - corner.offset;
                buffers[corner.buffer].slice(corner.offset * ty.bytes(), span * ty.bytes())
            });
            // A pitch that does not fit belongs to an axis with one vertex.
            let slots = results(&routine.host, &mut |read, _| match read {
                Read::Source(Source::Argument(nth)) => {
                    Scalar::from([from.pitch, to.pitch].as_flattened()[nth as usize] as i32)
                }
                _ => unreachable!("it reads only its arguments"),
            });
            let launch = Launch {
                region: Box3::new([0; 3], size.map(|points| points as i32)),
                slots: &slots,
                fields: &[],
                arrays: &[[&source; 2], [&target; 2]],
                accumulators: &[],
            };
            backend.launch(stream, *prepared, &launch)?;
        }
        Ok(())
    }
}

/// Its arguments are the two pitches of the source, and then those of the target.
fn routine([from, to]: [Type; 2]) -> Routine {
    let mut b = Builder::new();
    let pitches = [0, 1, 2, 3].map(|nth| b.push(Op::Source(Source::Argument(nth)), Type::Int));
    let [x, y, z] = [0, 1, 2].map(|axis| b.push(Op::Vertex(axis), Type::Int));
    let [source, target] = [0, 1].map(|array| {
        let (rows, planes) = (
            b.mul(y, pitches[2 * array]),
            b.mul(z, pitches[2 * array + 1]),
        );
        let row = b.add(rows, planes);
        Place::Array(ArrayId(array as u32), Side::In, b.add(row, x))
    });
    let value = b.load(source, from);
    let (value, guard) = (b.convert(value, to), b.constant(true));
    b.effect(Op::Store {
        place: target,
        value,
        guard,
    });
    Routine::new(
        &format!("{from}_to_{to}"),
        Precision::F64,
        &b.finish(Vec::new()),
    )
}

/// The same copies in pieces that span at most so many elements of either buffer.
fn within_reach(copies: &[BoxCopy], most: usize) -> Vec<BoxCopy> {
    let (mut pending, mut pieces) = (copies.to_vec(), Vec::new());
    while let Some(copy) = pending.pop() {
        let is_too_long = |corner: Strided| corner.end(copy.size) - corner.offset > most;
        match (0..3).rfind(|&axis| copy.size[axis] > 1) {
            Some(axis) if is_too_long(copy.from) || is_too_long(copy.to) => {
                pending.extend(copy.halves(axis))
            }
            _ => pieces.push(copy),
        }
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_box_that_spans_too_much_is_cut_into_pieces_that_do_not() {
        let size = [5, 4, 3];
        let from = Strided {
            buffer: 0,
            offset: 7,
            pitch: [16, 160],
        };
        let copy = BoxCopy {
            from,
            to: Strided::packed(1, 0, size),
            size,
        };
        let pieces = within_reach(&[copy], 40);
        assert!((pieces.iter()).all(|piece| piece.from.end(piece.size) - piece.from.offset <= 40));
        assert_eq!(
            pieces
                .iter()
                .map(|piece| piece.size.iter().product::<usize>())
                .sum::<usize>(),
            60
        );
    }
}
