//! Where the elements of a grid lie during a transform. A *spread* says which rank has each element, and a *sheet* says where
//! it is in that rank's memory.

use super::half::Half;
use super::line::cut;
use crate::backend::Strided;
use crate::transport::Moves;
use alfven_ir::Box3;
use std::array::from_fn;
use std::ops::Range;

/// A rank's memory as an array of three indices, whose real and imaginary parts are in separate buffers.
#[derive(Clone, Copy)]
pub struct Sheet {
    /// The buffers of the real and the imaginary parts, by number. A part without a buffer reads as zero, and is not stored.
    pub planes: [Option<usize>; 2],
    /// Where the element (0, 0, 0) would lie.
    pub origin: i64,
    pub pitch: [usize; 3],
}

impl Sheet {
    /// The sheet in which the element `corner` lies at `offset`.
    pub fn new(
        planes: [Option<usize>; 2],
        corner: [i32; 3],
        offset: usize,
        pitch: [usize; 3],
    ) -> Self {
        let mut sheet = Sheet {
            planes,
            origin: 0,
            pitch,
        };
        sheet.origin = offset as i64 - sheet.offset(corner);
        sheet
    }

    fn offset(&self, at: [i32; 3]) -> i64 {
        let steps = (0..3).map(|axis| i64::from(at[axis]) * self.pitch[axis] as i64);
        self.origin + steps.sum::<i64>()
    }

    /// With the real and imaginary parts exchanged, if so wanted.
    pub fn exchanged_if(mut self, is_wanted: bool) -> Self {
        self.planes.rotate_left(is_wanted.into());
        self
    }
}

/// A box of the grid, whose indices in a sheet are its own plus `shift`.
#[derive(Clone, Copy, PartialEq)]
pub struct ShiftedBox {
    pub part: Box3,
    pub shift: [i32; 3],
}

/// For each rank, the pieces of the grid that it holds. No piece is empty.
#[derive(Clone, PartialEq)]
pub struct GridSpread(pub Vec<Vec<ShiftedBox>>);

/// A box with another range along one axis.
pub fn with_range(mut part: Box3, axis: usize, range: Range<usize>) -> Box3 {
    (part.start[axis], part.end[axis]) = (range.start as i32, range.end as i32);
    part
}

impl GridSpread {
    fn new<P: IntoIterator<Item = ShiftedBox>>(ranks: impl IntoIterator<Item = P>) -> Self {
        let filled =
            |pieces: P| Vec::from_iter(pieces.into_iter().filter(|piece| !piece.part.is_empty()));
        GridSpread(ranks.into_iter().map(filled).collect())
    }

    /// One box for each rank.
    pub fn of_boxes(boxes: impl IntoIterator<Item = Box3>) -> Self {
        let shift = [0; 3];
        GridSpread::new(boxes.into_iter().map(|part| [ShiftedBox { part, shift }]))
    }

    /// Whole lines along an axis for each rank. If there are too few of them, the lines are cut instead.
    pub fn of_lines(grid: Box3, axis: usize, ranks: usize) -> Self {
        let size = grid.size().map(|size| size as usize);
        let [fast, slow] = [[1, 2], [0, 2], [0, 1]][axis];
        let mut cuts = [1; 3];
        if size[fast] * size[slow] < ranks {
            cuts[axis] = ranks;
        } else {
            // On a tie the most slabs win: a rank that has whole planes needs no transpose before the next axis.
            let slabs = (1..=ranks.min(size[slow])).rev();
            let choices = slabs.map(|slabs| (slabs, (ranks / slabs).min(size[fast])));
            (cuts[slow], cuts[fast]) = choices
                .min_by_key(|&(slabs, rows)| size[slow].div_ceil(slabs) * size[fast].div_ceil(rows))
                .expect("there is a rank");
        }
        let places = Box3::new([0; 3], cuts.map(|cuts| cuts as i32)).points();
        let boxes = places.map(|place| {
            (0..3).fold(grid, |part, axis| {
                with_range(
                    part,
                    axis,
                    cut(size[axis], cuts[axis], place[axis] as usize),
                )
            })
        });
        GridSpread::of_boxes(boxes.chain(std::iter::repeat(Box3::default())).take(ranks))
    }

    /// Gives each rank some ranges along an axis, which it stores one after another.
    pub fn of_ranges(
        grid: Box3,
        axis: usize,
        ranks: impl Iterator<Item = Vec<Range<usize>>>,
    ) -> Self {
        GridSpread::new(ranks.map(|ranges| {
            ranges.into_iter().scan(0, move |held, range| {
                let mut shift = [0; 3];
                shift[axis] = *held - range.start as i32;
                *held += range.len() as i32;
                Some(ShiftedBox {
                    part: with_range(grid, axis, range),
                    shift,
                })
            })
        }))
    }

    /// The part of a spread of boxes that lies within another box.
    pub fn within(&self, bounds: Box3) -> Self {
        GridSpread::of_boxes(self.boxes().map(|part| part.intersect(&bounds)))
    }

    /// The modes that are opposite to those of each rank's box. A sheet has them at the negated indices.
    pub fn opposite(&self, Half { size, along, .. }: Half) -> Self {
        GridSpread::new(self.boxes().map(|own| {
            let mut negated = own;
            for axis in (0..3).filter(|&axis| along[axis]) {
                (negated.start[axis], negated.end[axis]) = (1 - own.end[axis], 1 - own.start[axis]);
            }
            Box3::new([0; 3], [2; 3]).points().map(move |turns| {
                let period: [i32; 3] = from_fn(|axis| turns[axis] * size[axis]);
                ShiftedBox {
                    part: negated.shifted(period).intersect(&Box3::new([0; 3], size)),
                    shift: period.map(|period| -period),
                }
            })
        }))
    }

    /// The indices that a rank uses in its sheet.
    pub fn extent(&self, rank: usize) -> Box3 {
        let boxes = self.0[rank]
            .iter()
            .map(|piece| piece.part.shifted(piece.shift));
        let hull = |a: Box3, b: Box3| Box3 {
            start: from_fn(|axis| a.start[axis].min(b.start[axis])),
            end: from_fn(|axis| a.end[axis].max(b.end[axis])),
        };
        boxes.reduce(hull).unwrap_or_default()
    }

    pub fn boxes(&self) -> impl Iterator<Item = Box3> {
        (0..self.0.len()).map(|rank| self.extent(rank))
    }

    /// Whether each rank has at most one box, with no shift. That is called a *spread of boxes*.
    pub fn is_boxes(&self) -> bool {
        let is_box = |pieces: &Vec<ShiftedBox>| {
            pieces.len() <= 1 && pieces.iter().all(|piece| piece.shift == [0; 3])
        };
        self.0.iter().all(is_box)
    }

    /// Whether this is a spread of boxes in which every rank has whole lines along `axis`.
    pub fn has_lines(&self, grid: Box3, axis: usize) -> bool {
        let spans = |piece: &ShiftedBox| piece.part.size()[axis] == grid.size()[axis];
        self.is_boxes() && self.0.iter().flatten().all(spans)
    }

    /// Whether this is a spread of boxes in which every rank already has all that `other` gives it.
    pub fn covers(&self, other: &GridSpread) -> bool {
        let holds = |(own, wanted): (Box3, &Vec<ShiftedBox>)| {
            wanted
                .iter()
                .all(|piece| piece.part.intersect(&own) == piece.part)
        };
        self.is_boxes() && self.boxes().zip(&other.0).all(holds)
    }
}

/// Numbers on a grid, spread over the ranks.
#[derive(Clone)]
pub struct SpreadData {
    pub spread: GridSpread,
    /// Where this rank keeps its part.
    pub sheet: Sheet,
}

/// What `rank` must send and receive to copy `from` into `to`. Both must have the same parts, real or imaginary.
pub fn moves(rank: usize, from: &SpreadData, to: &SpreadData) -> Moves {
    let boxes = |sender: usize, receiver: usize, end: usize| {
        let (sources, targets) = (&from.spread.0[sender], &to.spread.0[receiver]);
        let pairs = sources
            .iter()
            .flat_map(move |source| targets.iter().map(move |target| [source, target]));
        let sheet = [from.sheet, to.sheet][end];
        pairs.flat_map(move |pieces| {
            let common = pieces[0].part.intersect(&pieces[1].part);
            let offset = sheet.offset(common.shifted(pieces[end].shift).start) as usize;
            let (pitch, size) = (
                [sheet.pitch[1], sheet.pitch[2]],
                common.size().map(|size| size as usize),
            );
            sheet.planes.into_iter().flatten().map(move |buffer| {
                (
                    Strided {
                        buffer,
                        offset,
                        pitch,
                    },
                    size,
                )
            })
        })
    };
    let mut moves = Moves::default();
    for peer in 0..from.spread.0.len() {
        boxes(rank, peer, 0).for_each(|(place, size)| moves.send(peer, place, size));
        boxes(peer, rank, 1).for_each(|(place, size)| moves.receive(peer, place, size));
    }
    moves
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_are_dealt_evenly_to_more_ranks_than_there_are_planes() {
        let grid = Box3::new([0; 3], [8, 6, 4]);
        let spread = GridSpread::of_lines(grid, 0, 12);
        assert!(spread.has_lines(grid, 0));
        assert!(spread.boxes().all(|part| part.volume() == 16));
    }
}
