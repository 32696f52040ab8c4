//! Chooses the sizes of a sweep, from what its calls touch and the size of a cache.

use super::tiles::{Blocks, StageShape, X_GRAIN, ceiling, grain};
use alfven_ir::Layout;
use std::array::from_fn;

/// A thread is worth waking for about this many operations on vertices.
const WORK_PER_THREAD: usize = 200_000;
/// A tile has at least this many vertices if it can, to repay the calls of its kernels.
const LEAST_TILE: i32 = 2048;
/// Starting a row costs as much as moving this many reals, since the prefetchers have to find it.
const ROW_START: i32 = 96;

/// A model of the bytes that some calls on one box move to and from memory. Boundary conditions add little, and are
/// left out.
#[derive(Clone)]
pub struct MemoryTraffic {
    size: [i32; 3],
    element_bytes: usize,
    pub calls: usize,
    /// The operations on each vertex.
    operations: usize,
    /// By buffer.
    windows: Vec<Option<BufferWindow>>,
    /// How far the last call trails the first, along each axis.
    lag: [i32; 3],
    is_periodic: [bool; 3],
}

/// The part of a buffer that is in use. Each member counts vertices behind the first call, along each axis.
#[derive(Clone, Copy)]
struct BufferWindow {
    front: [i32; 3],
    back: [i32; 3],
    /// How far the last write is behind, if there is one.
    written: Option<[i32; 3]>,
    /// The most that one call reaches beyond its own vertices.
    halo: [i32; 3],
}

impl BufferWindow {
    fn span(&self, axis: usize) -> i32 {
        self.back[axis] - self.front[axis]
    }
}

impl MemoryTraffic {
    pub fn new(size: [i32; 3], element_bytes: usize) -> Self {
        MemoryTraffic {
            size,
            element_bytes,
            calls: 0,
            operations: 0,
            windows: Vec::new(),
            lag: [0; 3],
            is_periodic: [false; 3],
        }
    }

    /// Appends a call.
    pub fn add(&mut self, layout: &Layout, shape: &StageShape, operations: usize) {
        let buffers = shape.touches.iter().map(|touch| touch.buffer + 1);
        self.windows
            .resize(buffers.fold(self.windows.len(), usize::max), None);
        let lag: [i32; 3] = from_fn(|axis| {
            let lags = shape.touches.iter().filter_map(|touch| {
                let window = self.windows[touch.buffer]?;
                let awaited = if touch.writes {
                    window.back
                } else {
                    window.written?
                };
                Some(awaited[axis] + touch.offsets[axis][1])
            });
            let grain = grain(axis, layout.padded()[axis]);
            ceiling(lags.fold(0, i32::max), grain) * grain
        });
        for touch in &shape.touches {
            let [back, front] =
                [0, 1].map(|end| from_fn(|axis| lag[axis] - touch.offsets[axis][end]));
            let new = BufferWindow {
                front,
                back,
                written: None,
                halo: [0; 3],
            };
            let window = self.windows[touch.buffer].get_or_insert(new);
            for axis in 0..3 {
                window.front[axis] = window.front[axis].min(front[axis]);
                window.back[axis] = window.back[axis].max(back[axis]);
                window.halo[axis] = window.halo[axis].max(new.span(axis));
                self.lag[axis] = self.lag[axis].max(lag[axis]);
                self.is_periodic[axis] |= touch.images[axis];
            }
            window.written = touch.writes.then_some(back).or(window.written);
        }
        (self.calls, self.operations) = (self.calls + 1, self.operations + operations);
    }

    fn windows(&self) -> impl Iterator<Item = &BufferWindow> {
        self.windows.iter().flatten()
    }

    /// Tiles march along z, unless the planes have nothing to do with each other.
    fn march(&self) -> usize {
        1 + usize::from(self.windows().any(|window| window.span(2) > 0))
    }

    /// The bytes that stay in use while a tile marches.
    fn working_set(&self, tile: [i32; 3]) -> usize {
        let march = self.march();
        let vertices = |window: &BufferWindow| {
            let along = |axis: usize| match axis {
                0 => tile[0] + X_GRAIN * window.halo[0].min(1),
                _ if axis == march => {
                    (tile[axis] + window.span(axis)).min(self.size[axis] + window.halo[axis])
                }
                _ => tile[axis] + window.halo[axis] / 2,
            };
            (0..=march)
                .map(|axis| along(axis) as usize)
                .product::<usize>()
        };
        self.windows().map(vertices).sum::<usize>() * self.element_bytes
    }

    /// The reals that pass to or from memory for each vertex, if the working set fits the cache.
    pub fn reals_moved(&self, tile: [i32; 3]) -> f64 {
        let moved = |window: &BufferWindow| {
            let overlap = |axis: usize| {
                f64::from(window.span(axis) + [ROW_START, 0][axis]) / f64::from(tile[axis])
            };
            let cut = (0..self.march()).filter(|&axis| tile[axis] < self.size[axis]);
            let ways = 1 + i32::from(window.written.is_some());
            cut.map(|axis| 1.0 + overlap(axis)).product::<f64>() * f64::from(ways)
        };
        self.windows().map(moved).sum()
    }

    /// The tile of this width and height, which is one step of the march unless that is very little.
    fn deepened(&self, width: i32, height: i32) -> [i32; 3] {
        match self.march() {
            1 => [width, ceiling(LEAST_TILE, width), 1],
            _ if height < self.size[1] || self.calls == 1 => [width, height, 1],
            _ => [
                width,
                height,
                ceiling(LEAST_TILE, width.saturating_mul(height)),
            ],
        }
    }

    /// Whole rows, and then shorter ones.
    fn widths(&self) -> impl Iterator<Item = i32> + use<> {
        std::iter::successors(Some(self.size[0]), |&width| {
            (width >= 256).then_some(ceiling(width, 2))
        })
    }

    /// The highest tile of a width that fits a cache, if any does.
    fn highest(&self, width: i32, cache: usize) -> Option<[i32; 3]> {
        let heights = (1..=if self.march() == 1 {
            1
        } else {
            self.size[1].min(512)
        })
            .rev();
        // The rest is for what is being fetched, and for sets that fill early.
        heights
            .map(|height| self.deepened(width, height))
            .find(|&tile| self.working_set(tile) <= cache * 5 / 8)
    }

    /// The tile that fits a cache and moves the least.
    pub fn best_tile(&self, cache: usize) -> Option<[i32; 3]> {
        let tiles = self.widths().filter_map(|width| self.highest(width, cache));
        tiles.min_by(|&a, &b| self.reals_moved(a).total_cmp(&self.reals_moved(b)))
    }

    /// The tile for a call that is by itself. Rows are cut only to gain a useful height.
    pub fn lone_tile(&self, cache: usize) -> [i32; 3] {
        let wanted = self
            .windows()
            .map(|window| window.halo[1])
            .fold(1, i32::max)
            .min(self.size[1]);
        let mut fitting = self.widths().filter_map(|width| self.highest(width, cache));
        let narrowest = self.deepened(self.widths().last().unwrap_or(self.size[0]), wanted);
        fitting
            .find(|tile| self.march() == 1 || tile[1] >= wanted)
            .unwrap_or(narrowest)
    }

    /// The vertices' worth of time that the threads take for some cells and their seams, if those do not meet.
    fn makespan(&self, cells: [i32; 3], threads: i32) -> Option<f64> {
        // The number and the mean width of the cells and of the seams.
        let mut zones = [[(0, 0.0); 2]; 3];
        for (axis, zones) in zones.iter_mut().enumerate() {
            let (count, lag) = (cells[axis], self.lag[axis]);
            let seams = if count > 1 && lag > 0 {
                count - i32::from(!self.is_periodic[axis])
            } else {
                0
            };
            let width = ceiling(self.size[axis], count);
            if seams > 0 && self.size[axis] / count < 2 * (lag + grain(axis, self.size[axis])) {
                return None;
            }
            // What lies across an edge is fetched by both sides.
            let shared = self
                .windows()
                .map(|window| window.span(axis))
                .fold(0, i32::max);
            let own = f64::from(width) - f64::from(lag * seams) / f64::from(count);
            *zones = [
                (count, own + 0.25 * f64::from(shared)),
                (seams, 1.25 * f64::from(lag)),
            ];
        }
        let mut phases = [(0, 0.0); 4];
        for kinds in 0..8usize {
            let zones = [0, 1, 2].map(|axis| zones[axis][kinds >> axis & 1]);
            let jobs: i32 = zones.iter().map(|zone| zone.0).product();
            let phase = &mut phases[kinds.count_ones() as usize];
            *phase = (
                phase.0 + jobs,
                phase.1 + f64::from(jobs) * zones.iter().map(|zone| zone.1).product::<f64>(),
            );
        }
        let rounds = |&(jobs, work): &(i32, f64)| {
            work / f64::from(jobs.max(1)) * f64::from(ceiling(jobs, threads))
        };
        Some(phases.iter().map(rounds).sum())
    }

    /// The cells with which up to so many threads finish first, and how long that is for each vertex.
    /// Rows are cut only as a last resort.
    fn cells(&self, threads: usize) -> ([i32; 3], f64) {
        let (size, vertices) = (
            self.size,
            self.size
                .map(|size| size as usize)
                .iter()
                .product::<usize>(),
        );
        let threads =
            (vertices.saturating_mul(self.operations) / WORK_PER_THREAD).clamp(1, threads) as i32;
        let along_x =
            (threads / size[1].saturating_mul(size[2])).clamp(1, ceiling(size[0], X_GRAIN));
        let choices = [threads, 2 * threads].into_iter().flat_map(|jobs| {
            (1..=jobs.min(size[1])).map(move |y| [along_x, y, (jobs / y).min(size[2])])
        });
        let timed = choices
            .chain([[1; 3]])
            .filter_map(|cells| Some((cells, self.makespan(cells, threads)? / vertices as f64)));
        timed
            .min_by(|a, b| a.1.total_cmp(&b.1))
            .expect("one cell has no seams")
    }

    /// How much longer the threads take for these calls together than for such calls apart, because of seams.
    pub fn delay(&self, threads: usize) -> f64 {
        let apart = MemoryTraffic {
            lag: [0; 3],
            windows: Vec::new(),
            ..*self
        };
        self.cells(threads).1 / apart.cells(threads).1
    }

    pub fn blocks(&self, tile: [i32; 3], threads: usize) -> Blocks {
        let (mut cells, march) = (self.cells(threads).0, self.march());
        // Where tiles need not wait for each other, they are cells, so that an idle thread can take one.
        if cells != [1; 3] && self.lag == [0; 3] {
            let strip = match march {
                1 => ceiling(32 * LEAST_TILE, tile[0]).max(32),
                _ => tile[1],
            };
            cells[0] = cells[0].max(ceiling(self.size[0], tile[0]));
            cells[1] *= ceiling(ceiling(self.size[1], cells[1]), strip);
        }
        if cells != [1; 3] && march == 1 {
            cells[2] = self.size[2].min(8 * cells[2]);
        }
        Blocks { cells, tile, march }
    }
}

#[cfg(test)]
mod tests {
    use super::super::tiles::Touch;
    use super::*;
    use alfven_ir::Precision;

    const MEBIBYTE: usize = 1 << 20;

    /// Calls that each update some fields from their neighbours, on a periodic grid.
    fn steps(calls: usize, fields: usize, reach: i32, size: [i32; 3]) -> MemoryTraffic {
        let ghosts = size.map(|size| reach * i32::from(size > 1));
        let layout = Layout::new(size, ghosts, Precision::F64).unwrap();
        let mut traffic = MemoryTraffic::new(size, 8);
        for call in 0..calls {
            let touch = |buffer: usize| {
                let writes = buffer % 2 != call % 2;
                let offsets = ghosts.map(|reach| if writes { [0; 2] } else { [-reach, reach] });
                Touch {
                    buffer,
                    offsets,
                    writes,
                    images: [writes; 3],
                }
            };
            let touches = (0..2 * fields).map(touch).collect();
            traffic.add(
                &layout,
                &StageShape {
                    region: layout.interior_box(),
                    touches,
                },
                20,
            );
        }
        traffic
    }

    #[test]
    fn fusing_a_small_stencil_saves_most_of_its_traffic() {
        for size in [[256; 3], [8192, 8192, 1]] {
            let [one, nine] = [1, 9].map(|calls| steps(calls, 1, 1, size));
            assert!((3.0..3.3).contains(&one.reals_moved(one.lone_tile(MEBIBYTE))));
            assert!(nine.reals_moved(nine.best_tile(MEBIBYTE).unwrap()) < 9.0 * 0.8);
        }
    }

    #[test]
    fn wide_stencils_on_many_fields_do_not_fit() {
        assert_eq!(steps(3, 8, 3, [256; 3]).best_tile(MEBIBYTE), None);
    }

    #[test]
    fn strips_fit_the_cache_and_only_long_rows_are_cut() {
        for (side, is_cut) in [(128, false), (1024, true)] {
            let traffic = steps(1, 8, 3, [side; 3]);
            let tile = traffic.lone_tile(MEBIBYTE);
            assert!(tile[1] >= 6 && traffic.working_set(tile) < MEBIBYTE);
            assert_eq!(tile[0] < side, is_cut);
        }
    }

    #[test]
    fn every_thread_gets_a_cell() {
        for size in [
            [256; 3],
            [4096, 4096, 1],
            [1, 1 << 10, 1 << 10],
            [1 << 24, 1, 1],
        ] {
            for (threads, calls) in [(1, 1), (2, 8), (6, 1), (64, 1), (64, 4)] {
                let count: i32 = steps(calls, 1, 2, size).cells(threads).0.iter().product();
                assert_eq!(count as usize % threads, 0, "{size:?}");
            }
        }
    }
}
