//! Searches the tiles of a march with the cost model: first their shapes, then how the best get their data.

use super::march::{Design, turned};
use super::propose::{lanes, lanes_of_reals};
use super::schedule::{Keep, March, Streaming};
use super::{GpuSpec, GridClass};
use alfven_ir::Routine;
use std::collections::BTreeSet;
use std::sync::OnceLock;

/// The shapes of which variations are tried.
const MOST_SHAPES: usize = 6;
/// What the assembler takes beyond the values, for the addresses and counters of many stages.
const OVERHEAD_REGISTERS: u32 = 40;
const REGISTERS: u32 = 65_536;
const MOST_REGISTERS: u32 = 255;

/// Marches, each with the seconds that it is likely to take, the fastest first.
type Ranking = Vec<(f64, March)>;

/// The best variations of the best shapes. The shapes take turns, since the model may be wrong about any one.
pub fn marches(routine: &Routine, grid: &GridClass, target: &GpuSpec) -> Vec<March> {
    let search = Search::new(routine, grid, target);
    let shapes = best_shapes(routine, grid, target);
    let mut varied = in_parallel(&shapes, |&(_, shape)| {
        let mut ranking =
            sorted(variations(shape).filter_map(|march| search.rate(march, exact_registers)));
        // Settings that make no difference to this routine give the same time.
        ranking.dedup_by_key(|&mut (seconds, _)| seconds);
        // The model is least sure of how values are best streamed, so the other way comes second.
        let stream = ranking.first().map(|(_, best)| best.stream);
        if let Some(other) = ranking
            .iter()
            .position(|(_, march)| Some(march.stream) != stream)
        {
            ranking[1..=other].rotate_right(1);
        }
        ranking
    });
    varied.retain(|ranking| !ranking.is_empty());
    varied.sort_by(|a, b| a[0].0.total_cmp(&b[0].0));
    let nth = |nth: usize| {
        varied
            .iter()
            .filter_map(move |ranking| Some(ranking.get(nth)?.1))
    };
    let mut marches = Vec::from_iter((0..MOST_SHAPES).flat_map(nth));
    // An estimate has promised that one serves, even if it spills.
    marches.extend(
        shapes
            .first()
            .filter(|_| varied.is_empty())
            .map(|&(_, shape)| shape),
    );
    marches
}

/// The best of many shapes, each in the plainest variation that fits.
pub fn best_shapes(routine: &Routine, grid: &GridClass, target: &GpuSpec) -> Ranking {
    let search = Search::new(routine, grid, target);
    let rate = |&shape: &March| {
        let lean = March {
            keep: Keep::Newest,
            ahead: 1,
            ..shape
        };
        let unqueued = March {
            queue: false,
            ..shape
        };
        let mut rated = [shape, unqueued, lean]
            .into_iter()
            .filter_map(|march| search.rate(march, Design::likely_registers));
        // Narrow planes fit in shared memory long after their queues have ceased to fit in registers.
        match routine.has_narrow_fields() {
            true => rated.take(2).min_by(|a, b| a.0.total_cmp(&b.0)),
            false => rated.next(),
        }
    };
    let mut ranking = sorted(in_parallel(&search.shapes(), rate).into_iter().flatten());
    // Along y and along z a tile mostly does equally well, and one of them is enough.
    let mut seen = BTreeSet::new();
    ranking
        .retain(|(_, march)| seen.insert((march.threads, march.points, march.inline, march.tight)));
    // The model does not know what it costs that tight tiles share sectors, so they take only half of the places.
    let mut places = 0..MOST_SHAPES / 2;
    ranking.retain(|(_, march)| !march.tight || places.next().is_some());
    ranking.truncate(MOST_SHAPES);
    ranking
}

/// It takes a search for an order, so it is asked only of the best shapes.
fn exact_registers(design: &Design) -> u32 {
    design.likely_registers().max(design.registers())
}

fn sorted(rated: impl Iterator<Item = (f64, March)>) -> Ranking {
    let mut ranking = Vec::from_iter(rated);
    ranking.sort_by(|a, b| a.0.total_cmp(&b.0));
    ranking
}

fn in_parallel<T: Sync, R: Send>(items: &[T], work: impl Fn(&T) -> R + Sync) -> Vec<R> {
    let threads = std::thread::available_parallelism()
        .map_or(1, usize::from)
        .min(8);
    std::thread::scope(|scope| {
        let parts = items.chunks(items.len().div_ceil(threads).max(1));
        let handles = Vec::from_iter(
            parts.map(|part| scope.spawn(|| Vec::from_iter(part.iter().map(&work)))),
        );
        (handles
            .into_iter()
            .flat_map(|handle| handle.join().expect("rating a march does not panic")))
        .collect()
    })
}

struct Search<'a> {
    routine: &'a Routine,
    grid: &'a GridClass,
    target: &'a GpuSpec,
    /// The routine as marches see it, by their axis and by whether they inline. That is slow to work out.
    turned: [[OnceLock<Option<Routine>>; 2]; 3],
}

impl<'a> Search<'a> {
    fn new(routine: &'a Routine, grid: &'a GridClass, target: &'a GpuSpec) -> Self {
        Search {
            routine,
            grid,
            target,
            turned: Default::default(),
        }
    }

    /// Tiles of many sizes, along each axis that serves.
    fn shapes(&self) -> Vec<March> {
        let Search { routine, grid, .. } = self;
        let lanes = lanes(routine, grid);
        let of_reals = lanes_of_reals(routine, grid);
        let widths = BTreeSet::from([lanes, of_reals, lanes.min(grid.row_multiple as u32), 1]);
        let inlining: &[u32] = if routine.footprint.is_staged {
            &[0, 1000]
        } else {
            &[0]
        };
        let mut shapes = Vec::new();
        for along in [2, 1].into_iter().filter(|&along| grid.can_march[along]) {
            let is_thin = grid.size[3 - along] == 1 || routine.footprint.reach(3 - along) == [0; 2];
            let (threads, rows): (&[[u32; 2]], &[u32]) = match is_thin {
                true => (&[[64, 1], [128, 1], [256, 1], [512, 1]], &[1]),
                false => (
                    &[[16, 16], [32, 8], [16, 24], [32, 12], [16, 32], [32, 16]],
                    // Narrow planes leave room for taller tiles than four rows of reals leave registers for.
                    if routine.has_narrow_fields() {
                        &[1, 2, 3, 4]
                    } else {
                        &[1, 2, 4]
                    },
                ),
            };
            let points = Vec::from_iter(
                widths
                    .iter()
                    .flat_map(|&across| rows.iter().map(move |&rows| [across, rows])),
            );
            for (&threads, &points) in threads
                .iter()
                .flat_map(|threads| points.iter().map(move |points| (threads, points)))
            {
                shapes.extend(inlining.iter().map(|&inline| March {
                    along,
                    threads,
                    points,
                    inline,
                    keep: Keep::Column,
                    queue: true,
                    stream: Streaming::Shared,
                    ahead: 2,
                    unroll: 2,
                    ..March::default()
                }));
            }
        }
        if routine.has_narrow_fields() && routine.footprint.is_staged {
            let tight = Vec::from_iter(shapes.iter().map(|&shape| March {
                tight: true,
                ..shape
            }));
            shapes.extend(tight);
        }
        shapes
    }

    /// The march with the best number of blocks on a multiprocessor, if one fits.
    fn rate(&self, march: March, registers: fn(&Design) -> u32) -> Option<(f64, March)> {
        let Search {
            routine,
            grid,
            target,
            ..
        } = *self;
        let seen = self.turned[march.along][usize::from(march.inline > 0)]
            .get_or_init(|| turned(routine, &march).ok());
        let design = Design::of_turned(seen.as_ref()?, grid, target, march)
            .ok()
            .filter(|design| design.tiling().covers_rows(grid))?;
        let limit =
            |blocks: u32| (REGISTERS / (blocks * march.thread_count()) / 8 * 8).min(MOST_REGISTERS);
        let registers = OVERHEAD_REGISTERS + registers(&design);
        let fits = |&blocks: &u32| {
            blocks * march.thread_count() <= target.threads_per_multiprocessor()
                && design.shared_bytes() <= target.shared_bytes_for(blocks)
                && registers <= limit(blocks) + limit(blocks) / 8
        };
        let rate = |blocks: u32| {
            // Each register that is spilled costs a store and a load in every trip.
            let spilled =
                f64::from(registers.saturating_sub(limit(blocks))) / f64::from(limit(blocks));
            let seconds = design.seconds(routine, grid, target, blocks)? * (1.0 + 2.0 * spilled);
            Some((seconds, March { blocks, ..march }))
        };
        (1..=(1024 / march.thread_count()).min(8))
            .filter(fits)
            .filter_map(rate)
            .min_by(|a, b| a.0.total_cmp(&b.0))
    }
}

/// The ways in which a tile of one shape can get its data.
fn variations(shape: March) -> impl Iterator<Item = March> {
    let keeps = [
        (Keep::Column, true),
        (Keep::Column, false),
        (Keep::Newest, true),
    ];
    let ways = keeps
        .into_iter()
        .flat_map(|keep| [Streaming::Shared, Streaming::Early].map(|stream| (keep, stream)));
    ways.flat_map(move |((keep, queue), stream)| {
        [1, 2, 3].map(|ahead| March {
            keep,
            queue,
            stream,
            ahead,
            blocks: 1,
            ..shape
        })
    })
}
