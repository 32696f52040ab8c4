//! Applies the weights of three axes to data that are read a row at a time.
//!
//! Each sum runs over x, then y, then z, and over rising old indices. So a value has the same bits in whichever
//! box it is computed. Only the planes that are under way are held.

use super::weights::{RegridAxis, Weights};
use crate::Result;
use alfven_ir::Box3;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

/// Gives `take` each plane of a box of the new grid. `read` fills a box of one row of the old grid.
pub(super) fn resample(
    axes: &[RegridAxis; 3],
    wanted: Box3,
    mut read: impl FnMut(Box3, &mut [f64]) -> Result<()>,
    mut take: impl FnMut(Box3, Vec<f64>) -> Result<()>,
) -> Result<()> {
    if wanted.is_empty() {
        return Ok(());
    }
    let taps = |axis: usize| {
        let indices = wanted.start[axis]..wanted.end[axis];
        Vec::from_iter(indices.map(|index| axes[axis].taps(index)))
    };
    let (along_x, along_y, along_z) = (
        Gather::new(taps(0)),
        LayerSums::new(taps(1)),
        LayerSums::new(taps(2)),
    );
    let [width, height, _] = wanted.size().map(|points| points as usize);
    let plane_at = |z: i32| {
        let mut plane = vec![0.0; width * height];
        let row_at = |y: i32| {
            along_x.apply(|xs, row| read(Box3::new([xs.start, y, z], [xs.end, y + 1, z + 1]), row))
        };
        along_y.apply(row_at, |y, row| {
            plane[y * width..][..width].copy_from_slice(&row);
            Ok(())
        })?;
        Ok(plane)
    };
    along_z.apply(plane_at, |z, plane| {
        let mut place = wanted;
        place.start[2] += z as i32;
        place.end[2] = place.start[2] + 1;
        take(place, plane)
    })
}

/// Makes the values of a row from the stretches of an old row that they need.
struct Gather {
    stretches: Vec<Range<i32>>,
    /// For each new value, with positions among the stretches in place of indices.
    taps: Vec<Weights>,
}

impl Gather {
    fn new(mut taps: Vec<Weights>) -> Self {
        let needed = Vec::from_iter(BTreeSet::from_iter(taps.iter().flatten().map(|tap| tap.0)));
        for (index, _) in taps.iter_mut().flatten() {
            *index = needed.partition_point(|other| other < index) as i32;
        }
        let stretches = needed.chunk_by(|a, b| a + 1 == *b);
        Gather {
            stretches: Vec::from_iter(stretches.map(|run| run[0]..run[0] + run.len() as i32)),
            taps,
        }
    }

    fn apply(
        &self,
        mut read: impl FnMut(Range<i32>, &mut [f64]) -> Result<()>,
    ) -> Result<Vec<f64>> {
        let mut old = Vec::new();
        for stretch in &self.stretches {
            let filled = old.len();
            old.resize(filled + stretch.len(), 0.0);
            read(stretch.clone(), &mut old[filled..])?;
        }
        let term = |&(position, weight): &(i32, f64)| weight * old[position as usize];
        Ok(Vec::from_iter(
            self.taps.iter().map(|taps| taps.iter().map(term).sum()),
        ))
    }
}

/// Adds each old layer, which is a row or a plane, to the new layers that need it.
struct LayerSums {
    /// By rising old index.
    uses: Vec<(i32, Vec<Use>)>,
    layers: usize,
}

/// What an old layer adds to a new one.
struct Use {
    layer: usize,
    weight: f64,
    /// Whether that completes it.
    is_last: bool,
}

impl LayerSums {
    fn new(taps: Vec<Weights>) -> Self {
        let mut uses = BTreeMap::<_, Vec<_>>::new();
        for (layer, taps) in taps.iter().enumerate() {
            for (nth, &(index, weight)) in taps.iter().enumerate() {
                let is_last = nth + 1 == taps.len();
                uses.entry(index).or_default().push(Use {
                    layer,
                    weight,
                    is_last,
                });
            }
        }
        LayerSums {
            uses: Vec::from_iter(uses),
            layers: taps.len(),
        }
    }

    fn apply(
        &self,
        mut read: impl FnMut(i32) -> Result<Vec<f64>>,
        mut take: impl FnMut(usize, Vec<f64>) -> Result<()>,
    ) -> Result<()> {
        /// So many old layers are added at once, in blocks of so many values, so that the sums stay in the cache.
        const BATCH: usize = 8;
        const BLOCK: usize = 256;
        let mut sums = vec![Vec::new(); self.layers];
        for batch in self.uses.chunks(BATCH) {
            let olds = batch.iter().map(|&(index, _)| read(index));
            let olds = olds.collect::<Result<Vec<_>>>()?;
            let (length, all_uses) = (olds[0].len(), batch.iter().flat_map(|(_, uses)| uses));
            for used in all_uses.clone() {
                // Only this zero leaves every number as it is.
                sums[used.layer].resize(length, -0.0);
            }
            for first in (0..length).step_by(BLOCK) {
                for (old, (_, uses)) in olds.iter().zip(batch) {
                    let block = &old[first..length.min(first + BLOCK)];
                    for &Use { layer, weight, .. } in uses {
                        let pairs = sums[layer][first..].iter_mut().zip(block);
                        pairs.for_each(|(sum, value)| *sum += weight * value);
                    }
                }
            }
            for used in all_uses.filter(|used| used.is_last) {
                take(used.layer, std::mem::take(&mut sums[used.layer]))?;
            }
        }
        Ok(())
    }
}
