//! The order in which rows are computed. It is a pure function of boxes and sizes.
//!
//! The region is cut into a cell for each thread. A cell is swept in strips of rows, each of which
//! marches along z, so that the planes which its taps reach stay in the cache.
//!
//! Several calls of a kernel can share one sweep, in the two buffers that single calls use. Each
//! call trails the one before by the taps' reach, in y and in z. It cannot come as near to the edge
//! of the cell, so the cell shrinks from call to call, and later phases fill the seams:
//!
//! ```text
//! call 2   s s c c c c s s s s c c c c s s     c: the first phase
//! call 1   s c c c c c c s s c c c c c c s     s: a later one; the outer seam is periodic
//! call 0   c c c c c c c c c c c c c c c c
//! ```
//!
//! A call overwrites a value just when all that read it are done, because those are the values
//! that the call itself needs. So both buffers end as single calls would leave them.

use alfven_ir::Box3;

/// Half-open ranges of local vertices in one plane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    pub x: [i32; 2],
    pub y: [i32; 2],
    pub z: i32,
}

/// The sizes of a sweep.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blocks {
    /// The most vertices of a strip along x. Several calls need whole rows.
    pub width: i32,
    /// The most rows of a strip.
    pub height: i32,
    /// How many calls share the sweep.
    pub calls: i32,
}

/// A range along an axis, whose ends move with each call.
#[derive(Clone, Copy, Debug)]
struct Band {
    ends: [i32; 2],
    /// How far each end moves inward.
    shrinks: i32,
}

impl Band {
    fn at(self, call: i32) -> [i32; 2] {
        [
            self.ends[0] + call * self.shrinks,
            self.ends[1] - call * self.shrinks,
        ]
    }

    /// All that the first call's position passes through while the others trail it by `reach`.
    fn swept(self, calls: i32, reach: i32) -> std::ops::Range<i32> {
        self.ends[0]..self.at(calls - 1)[1] + (calls - 1) * reach
    }
}

/// The work of one thread at one time.
#[derive(Clone, Copy, Debug)]
pub struct Tile {
    x: [i32; 2],
    y: Band,
    z: Band,
}

/// How to compute a region.
#[derive(Clone, Debug)]
pub struct Sweep {
    region: Box3,
    blocks: Blocks,
    reach: [i32; 3],
    /// A phase begins when the one before has ended. Its tiles are independent.
    pub phases: Vec<Vec<Tile>>,
}

/// Cuts are multiples of this along x, so that vectors stay aligned.
const X_GRAIN: i32 = 32;

/// `count` nearly equal ranges, of which none is empty.
fn cut(start: i32, end: i32, count: i32, grain: i32) -> impl Iterator<Item = [i32; 2]> + Clone {
    let grains = i64::from(ceiling(end - start, grain));
    let edge = move |part: i32| {
        let offset = grains * i64::from(part) / i64::from(count) * i64::from(grain);
        start + offset.min(i64::from(end - start)) as i32
    };
    (0..count)
        .map(move |part| [edge(part), edge(part + 1)])
        .filter(|range| range[0] < range[1])
}

fn ceiling(size: i32, most: i32) -> i32 {
    (size as u32).div_ceil(most as u32) as i32
}

/// How many cells to make along each axis: the fewest vertices for the busiest thread, counting
/// those that its taps reach. Rows are cut only as a last resort.
pub fn cells(size: [i32; 3], reach: [i32; 3], threads: usize) -> [i32; 3] {
    let threads = threads as i32;
    let along_x = (threads / size[1].saturating_mul(size[2])).clamp(1, ceiling(size[0], X_GRAIN));
    let choices = (1..=threads.min(size[1])).map(|y| [along_x, y, (threads / y).min(size[2])]);
    let burden = |cells: &[i32; 3]| {
        [1, 2]
            .map(|axis| i64::from(ceiling(size[axis], cells[axis]) + reach[axis]))
            .iter()
            .product::<i64>()
    };
    choices.min_by_key(burden).expect("a region has a row")
}

/// The most calls that can share a sweep before the seams of a cell would meet.
pub fn most_calls(size: [i32; 3], reach: [i32; 3], cells: [i32; 3]) -> i32 {
    let along = |axis: usize| {
        (size[axis] / cells[axis])
            .checked_div(2 * reach[axis])
            .map_or(i32::MAX, |more| more + 1)
    };
    if cells[0] > 1 {
        1
    } else {
        along(1).min(along(2))
    }
}

impl Sweep {
    /// For more than one call the region must be periodic along every axis with a reach, and
    /// [`most_calls`] must allow it.
    pub fn new(region: Box3, reach: [i32; 3], cells: [i32; 3], blocks: Blocks) -> Self {
        let range =
            |axis: usize, count, grain| cut(region.start[axis], region.end[axis], count, grain);
        let bands = |axis: usize, is_seam: bool| -> Vec<Band> {
            let band = |ends: [i32; 2]| match is_seam {
                false => Band {
                    ends,
                    shrinks: reach[axis],
                },
                true => Band {
                    ends: [ends[0]; 2],
                    shrinks: -reach[axis],
                },
            };
            let exists = !is_seam || (blocks.calls > 1 && reach[axis] > 0);
            range(axis, cells[axis], 1)
                .filter(|_| exists)
                .map(band)
                .collect()
        };
        let single = blocks.calls == 1;
        let columns = if single {
            cells[0].max(ceiling(region.size()[0], blocks.width))
        } else {
            1
        };
        let phase = |[y_is_seam, z_is_seam]: [bool; 2]| {
            let mut tiles = Vec::new();
            for z in bands(2, z_is_seam) {
                for y in bands(1, y_is_seam) {
                    // The strips of a single call are independent, so an idle thread can take one.
                    let strips = if single {
                        ceiling(y.ends[1] - y.ends[0], blocks.height)
                    } else {
                        0
                    };
                    let strips =
                        cut(y.ends[0], y.ends[1], strips, 1).map(|ends| Band { ends, ..y });
                    for y in strips.chain((!single).then_some(y)) {
                        tiles.extend(range(0, columns, X_GRAIN).map(|x| Tile { x, y, z }));
                    }
                }
            }
            tiles
        };
        let phases = [[false, false], [true, false], [false, true], [true, true]].map(phase);
        let phases = phases
            .into_iter()
            .filter(|tiles| !tiles.is_empty())
            .collect();
        Sweep {
            region,
            blocks,
            reach,
            phases,
        }
    }

    /// Visits a tile's rows in order, each with the number of its call.
    pub fn visit(&self, tile: &Tile, mut compute: impl FnMut(i32, Rows)) {
        let (calls, [_, reach_y, reach_z]) = (self.blocks.calls, self.reach);
        let (start, size) = (self.region.start, self.region.size());
        let swept = tile.y.swept(calls, reach_y);
        for strip in cut(
            swept.start,
            swept.end,
            ceiling(swept.end - swept.start, self.blocks.height),
            1,
        ) {
            for leading_z in tile.z.swept(calls, reach_z) {
                for call in 0..calls {
                    let (z, [z_start, z_end]) = (leading_z - call * reach_z, tile.z.at(call));
                    if !(z_start..z_end).contains(&z) {
                        continue;
                    }
                    let [low, high] = tile.y.at(call);
                    let [low, high] = [
                        low.max(strip[0] - call * reach_y),
                        high.min(strip[1] - call * reach_y),
                    ];
                    // Only the outer seam leaves the region, and only downward.
                    let z = if z < start[2] { z + size[2] } else { z };
                    let below = [low, high.min(start[1])].map(|y| y + size[1]);
                    for y in [below, [low.max(start[1]), high]] {
                        if y[0] < y[1] {
                            compute(call, Rows { x: tile.x, y, z });
                        }
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Follows a sweep with the tiles of each phase in a random order, and checks that every vertex
    /// finds its neighbours as single calls would leave them: done with the call before, and with no later one.
    fn check(region: Box3, reach: [i32; 3], sweep: &Sweep, random: &mut fastrand::Rng) {
        let size = region.size();
        let index = |point: [i32; 3]| {
            let [x, y, z] =
                [0, 1, 2].map(|axis| (point[axis] - region.start[axis]).rem_euclid(size[axis]));
            (x + size[0] * (y + size[1] * z)) as usize
        };
        let taps = Box3::new([0, -reach[1], -reach[2]], [1, reach[1] + 1, reach[2] + 1]);
        let mut calls_done = vec![0; region.volume()];
        for mut tiles in sweep.phases.clone() {
            random.shuffle(&mut tiles);
            for tile in tiles {
                sweep.visit(&tile, |call, Rows { x, y, z }| {
                    for point in Box3::new([x[0], y[0], z], [x[1], y[1], z + 1]).points() {
                        assert!(region.contains(point));
                        assert_eq!(calls_done[index(point)], call);
                        for tap in taps.shifted(point).points().filter(|_| point[0] == x[0]) {
                            assert!(
                                (call..=call + 1).contains(&calls_done[index(tap)]),
                                "{sweep:?}"
                            );
                        }
                        calls_done[index(point)] += 1;
                    }
                });
            }
        }
        assert!(calls_done.iter().all(|&done| done == sweep.blocks.calls));
    }

    #[test]
    fn each_call_computes_each_vertex_once_and_in_time() {
        let mut random = fastrand::Rng::with_seed(7);
        let mut fused = 0;
        for round in 0..200 {
            let size = match round % 4 {
                0 => [random.i32(1..150), random.i32(1..4), random.i32(1..3)],
                _ => [1, random.i32(1..30), random.i32(1..30)],
            };
            let region = Box3::new([0; 3], size).shifted([3, 2, 1]);
            let reach = [1, random.i32(0..3), random.i32(0..3)];
            let cells = cells(size, reach, random.usize(1..7));
            let calls = random.i32(1..=most_calls(size, reach, cells).min(5));
            let blocks = Blocks {
                width: random.i32(1..100),
                height: random.i32(1..12),
                calls,
            };
            check(
                region,
                reach,
                &Sweep::new(region, reach, cells, blocks),
                &mut random,
            );
            fused += usize::from(calls > 1 && reach[1] > 0 && reach[2] > 0);
        }
        assert!(fused > 20);
    }

    #[test]
    fn every_thread_gets_a_cell() {
        for size in [
            [256, 256, 256],
            [4096, 4096, 1],
            [1, 1, 4096],
            [1 << 20, 1, 1],
        ] {
            for threads in [1, 2, 6, 64] {
                let count: i32 = cells(size, [3; 3], threads).iter().product();
                assert_eq!(count as usize, threads, "{size:?}");
            }
        }
    }
}
