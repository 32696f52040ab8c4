//! The order in which the rows of several launches are computed. It is a pure function of boxes and sizes.
//!
//! The launches of a sweep are its *stages*. The grid is cut into *cells*, which threads take, and each cell into
//! *tiles*, which follow one another. A tile does its part of every stage, so that a stage finds in the cache
//! what the one before has made. A vertex must wait for all earlier work that touches what it touches. It
//! therefore moves to the latest tile of that work, or, if some is in another cell, to the *seam* between the cells:
//!
//! ```text
//! stage 2   0 1 1 1 2 2 2 s s s s 3 4 4 4 5 5 5     0 1 2: the tiles of one cell
//! stage 1   0 0 1 1 1 2 2 2 s s 3 3 4 4 4 5 5 5     3 4 5: those of the next
//! stage 0   0 0 0 1 1 1 2 2 2 3 3 3 3 4 4 4 5 5     s: their seam, which waits for both
//! ```
//!
//! Each axis is worked out by itself, and a tile is a product of three such parts. Walls and periodic images need
//! no rule of their own, since they too are reads and writes. No vertex is computed twice and no buffer is added,
//! so all memory ends as the launches would have left it one by one.

use alfven_ir::{Box3, Layout};

/// Half-open ranges of local vertices in one plane.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rows {
    pub x: [i32; 2],
    pub y: [i32; 2],
    pub z: i32,
}

/// What each vertex of a stage does to one buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Touch {
    /// The buffers of a sweep are numbered from 0.
    pub buffer: usize,
    /// The least and the greatest offset from the vertex, along each axis.
    pub offsets: [[i32; 2]; 3],
    pub writes: bool,
    /// The axes along which it also writes the periodic images.
    pub images: [bool; 3],
}

/// Where a stage reads and writes, which is all that its order among the others depends on.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct StageShape {
    /// It is not empty.
    pub region: Box3,
    pub touches: Vec<Touch>,
}

/// The sizes of a sweep. Any are right, but not all are fast.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Blocks {
    /// How many there are along each axis.
    pub cells: [i32; 3],
    /// The most vertices of a tile along each axis.
    pub tile: [i32; 3],
    /// The axis, y or z, along which tiles follow each other first.
    pub march: usize,
}

/// Cuts along x are multiples of this, so that vectors stay aligned.
pub const X_GRAIN: i32 = 16;
/// A longer axis is worked out in coarser grains.
const MOST_GRAINS: i32 = 1 << 14;

pub fn ceiling(size: i32, most: i32) -> i32 {
    (size as u32).div_ceil(most as u32) as i32
}

/// How many neighbouring vertices are ordered as one *grain*, along an axis of this size.
pub fn grain(axis: usize, size: i32) -> i32 {
    [X_GRAIN, 1, 1][axis] * ceiling(ceiling(size, [X_GRAIN, 1, 1][axis]), MOST_GRAINS)
}

/// `count` nearly equal ranges, less those that would be empty.
fn cut([start, end]: [i32; 2], count: i32) -> impl Iterator<Item = [i32; 2]> {
    let count = count.min(end - start);
    let edge = move |part: i32| {
        start + (i64::from(end - start) * i64::from(part) / i64::from(count)) as i32
    };
    (0..count).map(move |part| [edge(part), edge(part + 1)])
}

/// When some work is done, as seen along one axis.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum TileTurn {
    BeforeAll,
    Tile {
        cell: u32,
        tile: u32,
    },
    /// At the lower end of this cell.
    Seam(u32),
    /// After two seams, which run at the same time.
    Never,
}

/// A stage's part of a tile, along one axis.
#[derive(Clone, Copy, Debug)]
struct StagePiece {
    stage: usize,
    range: [i32; 2],
}

/// A cell or a seam along one axis. The pieces of each tile are in the order of their stages.
#[derive(Debug)]
struct Zone {
    is_seam: bool,
    tiles: Vec<Vec<StagePiece>>,
}

/// One axis in grains, which are counted from the first that anything touches.
struct Ruler {
    axis: usize,
    layout: Layout,
    grain: i32,
    /// The first vertex of grain 0.
    origin: i32,
    /// For each grain, its turn if nothing holds it up, and the nearest seam.
    homes: Vec<(TileTurn, u32)>,
    zones: Vec<Zone>,
}

impl Ruler {
    fn new(axis: usize, layout: &Layout, shapes: &[StageShape], blocks: &Blocks) -> Self {
        let regions = || shapes.iter().map(|shape| shape.region);
        let largest = regions()
            .max_by_key(Box3::volume)
            .expect("there is a stage");
        let (start, size) = (largest.start[axis], largest.size()[axis]);
        let [low, high] = match shapes {
            [_] => [start, start + size],
            _ => [0, layout.padded()[axis]],
        };
        let grain = grain(axis, high - low);
        let below = ceiling(start - low, grain);
        let count = below + ceiling(high - start, grain);

        let (mut homes, mut zones) = (Vec::new(), Vec::new());
        let inside = [below, below + ceiling(size, grain)];
        let cells = Vec::from_iter(cut(inside, blocks.cells[axis]));
        for (cell, &[first, end]) in (0..).zip(&cells) {
            let tiles = ceiling(end - first, ceiling(blocks.tile[axis], grain));
            let mut ends = Vec::from_iter(cut([first, end], tiles).map(|[_, end]| end));
            if end == inside[1] {
                // All that waits for the end of the axis gathers in a tile of its own.
                if shapes.len() > 1 && tiles > 1 {
                    ends.insert(ends.len() - 1, end - 1);
                }
                *ends.last_mut().expect("a cell has a tile") = count;
            }
            for (tile, &end_of_tile) in (0..).zip(&ends) {
                for at in homes.len() as i32..end_of_tile {
                    let seam = (cell + u32::from(2 * at >= first + end)) % cells.len() as u32;
                    homes.push((TileTurn::Tile { cell, tile }, seam));
                }
            }
            let zone = |is_seam, tiles| Zone {
                is_seam,
                tiles: vec![Vec::new(); tiles],
            };
            zones.extend([zone(false, ends.len()), zone(true, 1)]);
        }
        Ruler {
            axis,
            layout: *layout,
            grain,
            origin: start - below * grain,
            homes,
            zones,
        }
    }

    /// The earliest turn for a grain that is before neither of these.
    fn later(&self, a: TileTurn, b: TileTurn, at: usize) -> TileTurn {
        use TileTurn::*;
        match (a, b) {
            (BeforeAll, other) | (other, BeforeAll) => other,
            (Tile { cell, tile }, Tile { cell: its, tile: b }) if cell == its => Tile {
                cell,
                tile: tile.max(b),
            },
            (Tile { .. }, Tile { .. }) => Seam(self.homes[at].1),
            (Tile { .. }, other) | (other, Tile { .. }) => other,
            _ if a == b => a,
            _ => Never,
        }
    }

    /// The grains of those vertices of a range that exist.
    fn grains(&self, [start, end]: [i32; 2]) -> std::ops::Range<usize> {
        let (start, end) = ((start - self.origin).max(0), (end - self.origin).max(0));
        (start / self.grain) as usize..self.homes.len().min(ceiling(end, self.grain) as usize)
    }

    /// Each grain of a region, with the vertices that the region has in it.
    fn parts(&self, region: Box3) -> impl Iterator<Item = (usize, [i32; 2])> + use<> {
        let (origin, grain) = (self.origin, self.grain);
        let (start, end) = (region.start[self.axis], region.end[self.axis]);
        self.grains([start, end]).map(move |at| {
            let first = origin + at as i32 * grain;
            (at, [first.max(start), first.saturating_add(grain).min(end)])
        })
    }

    /// The grains that the vertices of a range touch.
    fn touched(&self, touch: &Touch, [start, end]: [i32; 2]) -> impl Iterator<Item = usize> {
        let (axis, layout) = (self.axis, &self.layout);
        let ([least, greatest], period) = (touch.offsets[axis], layout.interior[axis]);
        let turns = ceiling(layout.ghosts[axis], period) * i32::from(touch.images[axis]);
        (-turns..=turns).flat_map(move |turn| {
            let range = [start + least, end + greatest].map(|edge| edge + turn * period);
            let range = range.map(|edge| edge.clamp(0, layout.padded()[axis]));
            self.grains(range).filter(move |_| range[0] < range[1])
        })
    }

    /// Deals the stages into zones and tiles, or says how many of them can be.
    fn deal(mut self, shapes: &[StageShape]) -> Result<Vec<Zone>, usize> {
        let has_order = shapes.len() > 1
            && self.homes.first().map(|home| home.0) != self.homes.last().map(|home| home.0);
        let touches_of = |shape: &'_ StageShape| {
            Vec::from_iter(shape.touches.iter().copied().filter(|_| has_order))
        };
        let buffers = shapes
            .iter()
            .flat_map(touches_of)
            .map(|touch| touch.buffer + 1);
        // For each grain of each buffer, the turns of its last write and of its last use.
        let mut history =
            vec![vec![[TileTurn::BeforeAll; 2]; self.homes.len()]; buffers.max().unwrap_or(0)];
        for (stage, shape) in shapes.iter().enumerate() {
            let touches = touches_of(shape);
            let turn_of = |(at, range): (usize, [i32; 2])| {
                let awaited = touches.iter().flat_map(|touch| {
                    let history = &history[touch.buffer];
                    (self.touched(touch, range)).map(|at| history[at][usize::from(touch.writes)])
                });
                let turn = awaited.fold(self.homes[at].0, |a, b| self.later(a, b, at));
                (range, turn)
            };
            for (range, turn) in Vec::from_iter(self.parts(shape.region).map(turn_of)) {
                for touch in &touches {
                    for at in self.touched(touch, range) {
                        for last in &mut history[touch.buffer][at][usize::from(!touch.writes)..] {
                            *last = self.later(*last, turn, at);
                        }
                    }
                }
                let pieces = match turn {
                    TileTurn::Tile { cell, tile } => {
                        &mut self.zones[2 * cell as usize].tiles[tile as usize]
                    }
                    TileTurn::Seam(cell) => &mut self.zones[2 * cell as usize + 1].tiles[0],
                    TileTurn::BeforeAll | TileTurn::Never => return Err(stage),
                };
                match pieces.last_mut() {
                    Some(last) if last.stage == stage && last.range[1] == range[0] => {
                        last.range[1] = range[1]
                    }
                    _ => pieces.push(StagePiece { stage, range }),
                }
            }
        }
        for zone in &mut self.zones {
            zone.tiles.retain(|pieces| !pieces.is_empty());
        }
        self.zones.retain(|zone| !zone.tiles.is_empty());
        Ok(self.zones)
    }
}

/// The work of one thread at one time: a zone along each axis.
pub type ThreadWork = [usize; 3];

/// How to compute some stages.
#[derive(Debug)]
pub struct Sweep {
    zones: [Vec<Zone>; 3],
    march: usize,
    /// A phase begins when the one before has ended. Its jobs are independent.
    pub phases: Vec<Vec<ThreadWork>>,
}

impl Sweep {
    /// Where there are several stages, their regions must lie in the layout. If their seams would meet, the
    /// error is a number of stages that may fit, which is at least 1.
    pub fn new(layout: &Layout, shapes: &[StageShape], blocks: &Blocks) -> Result<Self, usize> {
        let along = |axis| Ruler::new(axis, layout, shapes, blocks).deal(shapes);
        let zones = [along(0)?, along(1)?, along(2)?];
        let mut phases = vec![Vec::new(); 4];
        for job in Box3::new([0; 3], zones.each_ref().map(|zones| zones.len() as i32)).points() {
            let job = job.map(|zone| zone as usize);
            phases[(0..3)
                .filter(|&axis| zones[axis][job[axis]].is_seam)
                .count()]
            .push(job);
        }
        phases.retain(|jobs| !jobs.is_empty());
        Ok(Sweep {
            zones,
            march: blocks.march,
            phases,
        })
    }

    /// Visits a job's rows in order, each with the position of its stage.
    pub fn visit(&self, job: ThreadWork, mut compute: impl FnMut(usize, Rows)) {
        let [along_x, along_y, along_z] = [0, 1, 2].map(|axis| &self.zones[axis][job[axis]].tiles);
        let mut tile = |mut x: &[StagePiece], y: &[StagePiece], mut z: &[StagePiece]| {
            for y in y {
                let earlier = |pieces: &[StagePiece]| {
                    pieces
                        .iter()
                        .take_while(|piece| piece.stage < y.stage)
                        .count()
                };
                (x, z) = (&x[earlier(x)..], &z[earlier(z)..]);
                let is_same = |piece: &&StagePiece| piece.stage == y.stage;
                for z in z
                    .iter()
                    .take_while(is_same)
                    .flat_map(|z| z.range[0]..z.range[1])
                {
                    for x in x.iter().take_while(is_same) {
                        compute(
                            y.stage,
                            Rows {
                                x: x.range,
                                y: y.range,
                                z,
                            },
                        );
                    }
                }
            }
        };
        let (outer, inner) = [(along_z, along_y), (along_y, along_z)][self.march - 1];
        for x in along_x {
            for outer in outer {
                for inner in inner {
                    let (y, z) = [(inner, outer), (outer, inner)][self.march - 1];
                    tile(x, y, z);
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alfven_ir::Precision;
    use fastrand::Rng;
    use rustc_hash::FxHashMap;

    const BUFFERS: usize = 4;

    /// A call on the interior, or a wall, which reads some buffers and writes another.
    fn random_shape(layout: &Layout, images: [bool; 3], random: &mut Rng) -> StageShape {
        let (written, mut region) = (random.usize(..BUFFERS), layout.interior_box());
        let touch = |buffer, offsets, writes, images| Touch {
            buffer,
            offsets,
            writes,
            images,
        };
        let (axis, mut read) = (random.usize(..3), [[0; 2]; 3]);
        if !images[axis] && layout.ghosts[axis] > 0 && random.bool() {
            region = layout.padded_box();
            let (plane, inward) = [(0, 1), (region.end[axis] - 1, -1)][random.usize(..2)];
            (region.start[axis], region.end[axis]) = (plane, plane + 1);
            read[axis] = [inward * random.i32(1..4); 2];
            let touches = [(read, false), ([[0; 2]; 3], true)];
            let touches =
                touches.map(|(offsets, writes)| touch(written, offsets, writes, [false; 3]));
            return StageShape {
                region,
                touches: touches.into(),
            };
        }
        let mut touches = vec![touch(written, read, true, images)];
        for _ in 0..random.usize(..3) {
            let offsets = layout
                .ghosts
                .map(|most| [-random.i32(0..=most), random.i32(0..=most)]);
            let buffer = (written + random.usize(1..BUFFERS)) % BUFFERS;
            touches.push(touch(buffer, offsets, false, [false; 3]));
        }
        StageShape { region, touches }
    }

    /// Each buffer and vertex that a vertex touches, and whether it writes there.
    fn places(
        layout: &Layout,
        shape: &StageShape,
        vertex: [i32; 3],
    ) -> Vec<((usize, [i32; 3]), bool)> {
        let mut places = Vec::new();
        for touch in &shape.touches {
            let turns = [0, 1, 2].map(|axis| layout.ghosts[axis] * i32::from(touch.images[axis]));
            let near = Box3::new(
                touch.offsets.map(|ends| ends[0]),
                touch.offsets.map(|ends| ends[1] + 1),
            );
            for turn in Box3::new(turns.map(|most| -most), turns.map(|most| most + 1)).points() {
                let image = [0, 1, 2].map(|axis| vertex[axis] + turn[axis] * layout.interior[axis]);
                let points = near.shifted(image).intersect(&layout.padded_box()).points();
                places.extend(points.map(|point| ((touch.buffer, point), touch.writes)));
            }
        }
        places
    }

    /// Every vertex must be done once, and two that touch one place, not both to read, in the order of their
    /// stages and not at the same time.
    fn check(layout: &Layout, shapes: &[StageShape], sweep: &Sweep) {
        let mut done = FxHashMap::default();
        let mut uses: FxHashMap<_, Vec<_>> = FxHashMap::default();
        for (phase, jobs) in sweep.phases.iter().enumerate() {
            for &job in jobs {
                sweep.visit(job, |stage, Rows { x, y, z }| {
                    for vertex in Box3::new([x[0], y[0], z], [x[1], y[1], z + 1]).points() {
                        assert!(shapes[stage].region.contains(vertex));
                        assert!(done.insert((stage, vertex), ()).is_none());
                        for (place, writes) in places(layout, &shapes[stage], vertex) {
                            let (own, earlier) =
                                ((stage, writes, phase, job), uses.entry(place).or_default());
                            for &(other, wrote, its_phase, its_job) in &*earlier {
                                let is_in_order =
                                    other < stage && (its_phase < phase || its_job == job);
                                assert!(other == stage || !(writes || wrote) || is_in_order);
                            }
                            earlier.extend((earlier.last() != Some(&own)).then_some(own));
                        }
                    }
                });
            }
        }
        let volumes = shapes.iter().map(|shape| shape.region.volume());
        assert_eq!(done.len(), volumes.sum::<usize>());
    }

    #[test]
    fn each_stage_computes_each_vertex_once_and_in_time() {
        let (mut random, mut with_seams, mut refused) = (Rng::with_seed(7), 0, 0);
        for round in 0..90 {
            let most = [[1, 24, 12], [90, 6, 1], [40, 2, 5]][round % 3];
            let size = most.map(|most| random.i32(1..=most));
            let ghosts = most.map(|most| random.i32(1..3) * i32::from(most > 1));
            let layout = Layout::new(size, ghosts, Precision::F64).unwrap();
            let images = ghosts.map(|layers| layers > 0 && random.bool());
            let mut shapes = Vec::from_iter(
                (0..random.usize(1..8)).map(|_| random_shape(&layout, images, &mut random)),
            );
            let blocks = Blocks {
                cells: [(); 3].map(|()| random.i32(1..4)),
                tile: [random.i32(1..50), random.i32(1..6), random.i32(1..4)],
                march: random.usize(1..3),
            };
            let sweep = loop {
                match Sweep::new(&layout, &shapes, &blocks) {
                    Ok(sweep) => break sweep,
                    Err(fitting) => shapes.truncate(fitting),
                }
                refused += 1;
            };
            check(&layout, &shapes, &sweep);
            with_seams += usize::from(sweep.phases.len() > 2);
        }
        assert!(with_seams > 10 && refused > 0, "{with_seams} {refused}");
    }
}
