//! Splits the transform of one line into passes. They depend only on its length, so the ranks cannot change a bit.
//!
//! A pass is one step of Stockham's algorithm, which needs no reordering. It sees the line as `blocks` of `radix` rows of
//! `span` columns. One butterfly transforms one column of one block, and multiplies each result by a root of unity, its
//! *twiddle* factor. The rows then become the slowest index:
//!
//! ```text
//! from[block][row][column] ─► to[row][block][column]
//! ```
//!
//! So neighbouring butterflies always write neighbouring elements. A length with a large prime factor becomes, by Bluestein's
//! method, a convolution of a longer length that is *smooth*, which means that it has only small factors.

use super::roots::{self, ComplexNumber, conjugate, root};
use std::ops::Range;

/// The most elements in one butterfly. A larger one takes so many registers that a GPU runs too few threads at once.
const LARGEST_RADIX: usize = 24;
/// A prime up to this is still one butterfly, since Bluestein's convolution would move six times as much memory.
const LARGEST_PRIME: usize = 31;

/// One step of Stockham's algorithm, which reads and writes the line once.
#[derive(Default)]
pub struct LinePass {
    pub blocks: usize,
    pub radix: usize,
    pub span: usize,
    /// How many elements are read. The later ones count as zero.
    pub reads: usize,
    /// How many results are stored.
    pub keeps: usize,
    /// The inverse is the same arithmetic, with the real and imaginary parts exchanged on both sides.
    pub is_inverse: bool,
    /// A factor for each element that is read, or none.
    pub before: Vec<ComplexNumber>,
    /// A factor for each element that is kept, or none.
    pub after: Vec<ComplexNumber>,
    /// What each result is divided by in the end.
    pub divisor: Option<f64>,
}

/// The butterflies of a pass that one rank does: whole blocks, or some columns of one block. The rank stores their elements
/// without gaps, so it can treat them as a shorter line with a pass of the same form.
#[derive(Clone)]
pub struct PassShare {
    pub blocks: Range<usize>,
    pub columns: Range<usize>,
}

/// One of `parts` nearly equal ranges.
pub fn cut(length: usize, parts: usize, part: usize) -> Range<usize> {
    length * part / parts..length * (part + 1) / parts
}

impl LinePass {
    pub fn share(&self, rank: usize, ranks: usize) -> PassShare {
        match ranks / self.blocks {
            0 | 1 => PassShare {
                blocks: cut(self.blocks, ranks, rank),
                columns: 0..self.span,
            },
            sharers => PassShare {
                blocks: rank / sharers..(rank / sharers + 1).min(self.blocks),
                columns: cut(self.span, sharers, rank % sharers),
            },
        }
    }

    /// The elements that a share reads, in rising order.
    pub fn inputs(&self, share: &PassShare) -> Vec<Range<usize>> {
        let (PassShare { blocks, columns }, block) = (share, self.radix * self.span);
        if columns.len() == self.span {
            return rows(blocks.start * block..blocks.end * block, 1, 0, self.reads);
        }
        let start = blocks.start * block + columns.start;
        let first = start..start + share.butterflies();
        rows(first, self.radix, self.span, self.reads)
    }

    /// The elements that a share writes, in rising order.
    pub fn outputs(&self, share: &PassShare) -> Vec<Range<usize>> {
        let start = share.blocks.start * self.span + share.columns.start;
        let first = start..start + share.butterflies();
        rows(first, self.radix, self.blocks * self.span, self.keeps)
    }

    /// The twiddle factors of a share's columns, row by row. Those of row 0 are all 1, and are left out.
    pub fn twiddles(&self, share: &PassShare) -> impl Iterator<Item = ComplexNumber> {
        let turn = (self.radix * self.span) as u64;
        (1..self.radix).flat_map(move |row| {
            let columns = share.columns.clone();
            columns.map(move |column| root((row * column) as u64, turn))
        })
    }
}

/// `count` ranges that are `step` apart, as far as they lie below `limit`.
fn rows(first: Range<usize>, count: usize, step: usize, limit: usize) -> Vec<Range<usize>> {
    let row = |row: usize| first.start + row * step..(first.end + row * step).min(limit);
    (0..count).map(row).filter(|row| !row.is_empty()).collect()
}

impl PassShare {
    pub fn butterflies(&self) -> usize {
        self.blocks.len() * self.columns.len()
    }
}

/// The passes for a line of `n` elements, of which the first `reads` are given and the first `keeps` wanted.
pub fn passes(n: usize, [reads, keeps]: [usize; 2], is_inverse: bool) -> Vec<LinePass> {
    if let Some(radices) = radices(n, LARGEST_PRIME) {
        return stockham(&radices, [reads, keeps], is_inverse);
    }
    let smooth = |odd: usize| odd * (2 * n - 1).div_ceil(odd).next_power_of_two();
    let length = smooth(1).min(smooth(3)).min(smooth(5));
    let radices = radices(length, LARGEST_PRIME).expect("the length is smooth");
    let chirp = Vec::from_iter((0..n as u64).map(|k| root(k * k, 2 * n as u64)));
    let mut kernel = vec![[0.0; 2]; length];
    for (k, &factor) in chirp.iter().enumerate() {
        let factor = conjugate(factor).map(|part| part / length as f64);
        (kernel[k], kernel[(length - k) % length]) = (factor, factor);
    }
    let mut there = stockham(&radices, [reads, length], is_inverse);
    let mut back = stockham(&radices, [length, keeps], !is_inverse);
    there[0].before = chirp[..reads].to_vec();
    there[radices.len() - 1].after = roots::transform(&kernel);
    // The way back runs with the real and imaginary parts exchanged, which conjugates every factor. This undoes that.
    back[radices.len() - 1].after = chirp[..keeps].iter().copied().map(conjugate).collect();
    there.extend(back);
    there
}

fn stockham(radices: &[usize], [reads, keeps]: [usize; 2], is_inverse: bool) -> Vec<LinePass> {
    let length = radices.iter().product();
    let pass = |nth: usize| LinePass {
        blocks: radices[..nth].iter().product(),
        radix: radices[nth],
        span: radices[nth + 1..].iter().product(),
        reads: if nth == 0 { reads } else { length },
        keeps: if nth + 1 == radices.len() {
            keeps
        } else {
            length
        },
        is_inverse,
        ..LinePass::default()
    };
    (0..radices.len()).map(pass).collect()
}

/// The fewest radices up to `most` whose product is `n`, in rising order. Of equally many, those with the least sum win.
fn radices(n: usize, most: usize) -> Option<Vec<usize>> {
    let is_radix = |radix: usize| {
        radix <= most && (radix <= LARGEST_RADIX || roots::least_factor(radix) == radix)
    };
    if is_radix(n) {
        return Some(vec![n]);
    }
    (2..=most)
        .filter(|&last| n.is_multiple_of(last) && is_radix(last))
        .filter_map(|last| Some([radices(n / last, last)?, vec![last]].concat()))
        .min_by_key(|radices| (radices.len(), radices.iter().sum::<usize>()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn radices_of(n: usize) -> Vec<usize> {
        let passes = passes(n, [n; 2], false);
        passes.iter().map(|pass| pass.radix).collect()
    }

    #[test]
    fn a_line_takes_few_trips_through_memory() {
        assert_eq!(radices_of(256), [16, 16]);
        assert_eq!(radices_of(384), [16, 24]);
        assert_eq!(radices_of(1000), [10, 10, 10]);
        assert_eq!(radices_of(62), [2, 31]);
    }

    #[test]
    fn a_large_prime_takes_two_smooth_transforms() {
        assert_eq!(radices_of(10_007), [8, 10, 16, 16].repeat(2));
    }
}
