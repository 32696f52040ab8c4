//! Divides a batch of launches into sweeps. The result is a *course*, and each of its sweeps is a *leg*.
//!
//! It is a pure function of where the launches read and write, so a course can be kept for the next such batch.

use super::blocking::MemoryTraffic;
use super::caches::Caches;
use super::schedule::Strips;
use super::tiles::{Blocks, StageShape, Sweep};
use crate::backend::Prepared;
use alfven_ir::Layout;
use std::ops::Range;

/// Calls share a sweep only if that leaves less than this part of their traffic.
const WORTHWHILE: f64 = 0.9;
/// One more call in a sweep must save this part of what a call moves by itself.
const PRICE_OF_A_CALL: f64 = 0.0015;
/// Work at the seams between threads must wait for both sides. A sweep may take this many times as long for that.
const LONGEST_DELAY: f64 = 1.25;

/// Launches that follow each other on one grid.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct HeldBatch {
    pub layout: Layout,
    pub element_bytes: usize,
    /// For each launch, its routine and the number of operations in that.
    pub routines: Vec<(Prepared, usize)>,
    pub shapes: Vec<StageShape>,
}

/// How the sizes of the sweeps are found.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Tactic {
    /// Whole planes.
    Direct,
    /// The sizes that `--schedule` asks for. By default, tiles suit the second-level cache and each call has a sweep of
    /// its own.
    Asked(Strips),
    /// Tiles fit a cache of so many bytes, and a sweep takes as many calls as gain from it.
    Within(usize),
}

impl Tactic {
    pub const APART: Tactic = Tactic::Asked(Strips {
        tile: [None; 3],
        calls: None,
    });
}

/// One sweep of a batch.
pub struct Leg {
    pub stages: Range<usize>,
    pub sweep: Sweep,
    pub blocks: Blocks,
    /// The cache that its tiles are made for.
    pub cache: usize,
    /// For each vertex, by the cost model.
    pub reals_moved: f64,
}

impl HeldBatch {
    /// Whether a stage covers the grid. The others are mostly walls.
    pub fn is_call(&self, stage: usize) -> bool {
        self.shapes[stage].region == self.layout.interior_box()
    }

    pub fn calls(&self, stages: Range<usize>) -> impl Iterator<Item = usize> {
        stages.filter(|&stage| self.is_call(stage))
    }

    /// The sweeps, in order.
    pub fn legs(&self, tactic: Tactic, caches: Caches, threads: usize) -> Vec<Leg> {
        let (mut legs, mut start, count) = (Vec::new(), 0, self.shapes.len());
        while start < count {
            let calls = match tactic {
                Tactic::Direct => 1,
                Tactic::Asked(strips) => strips.calls.unwrap_or(1),
                Tactic::Within(cache) => self.best_depth(start, cache, caches, threads),
            };
            // Walls go with the call before them, whose results they find in the cache.
            let mut end = self.calls(start..count).nth(calls).unwrap_or(count);
            legs.push(loop {
                match self.leg(start..end, tactic, caches, threads) {
                    Ok(leg) => break leg,
                    Err(fitting) => end = start + fitting,
                }
            });
            start = end;
        }
        legs
    }

    fn leg(
        &self,
        stages: Range<usize>,
        tactic: Tactic,
        caches: Caches,
        threads: usize,
    ) -> Result<Leg, usize> {
        let largest = stages
            .clone()
            .max_by_key(|&stage| self.shapes[stage].region.volume());
        let region = self.shapes[largest.expect("there is a stage")].region;
        let traffic = self.traffic(
            region.size(),
            stages
                .clone()
                .filter(|&stage| self.shapes[stage].region == region),
        );
        let fitting = |cache| {
            Some((
                traffic.best_tile(cache).filter(|_| traffic.calls > 1)?,
                cache,
            ))
        };
        let lone = || (traffic.lone_tile(caches.near), caches.near);
        let (tile, cache) = match tactic {
            Tactic::Direct => ([region.size()[0], region.size()[1], 1], 0),
            Tactic::Asked(strips) => {
                let (tile, cache) = fitting(caches.near)
                    .or_else(|| fitting(caches.far))
                    .unwrap_or_else(lone);
                (
                    [0, 1, 2].map(|axis| strips.tile[axis].unwrap_or(tile[axis])),
                    cache,
                )
            }
            Tactic::Within(cache) => fitting(cache).unwrap_or_else(lone),
        };
        let blocks = traffic.blocks(tile, threads);
        Ok(Leg {
            sweep: Sweep::new(&self.layout, &self.shapes[stages.clone()], &blocks)?,
            reals_moved: traffic.reals_moved(tile),
            stages,
            blocks,
            cache,
        })
    }

    fn traffic(&self, size: [i32; 3], stages: impl Iterator<Item = usize>) -> MemoryTraffic {
        let mut traffic = MemoryTraffic::new(size, self.element_bytes);
        stages.for_each(|stage| {
            traffic.add(&self.layout, &self.shapes[stage], self.routines[stage].1)
        });
        traffic
    }

    /// How many calls should share the sweep that begins at a stage.
    fn best_depth(&self, start: usize, cache: usize, caches: Caches, threads: usize) -> usize {
        let (size, calls) = (
            self.layout.interior,
            Vec::from_iter(self.calls(start..self.shapes.len())),
        );
        let (mut together, mut apart, mut best) = (
            MemoryTraffic::new(size, self.element_bytes),
            0.0,
            (1, WORTHWHILE),
        );
        for &call in &calls {
            let alone = self.traffic(size, [call].into_iter());
            apart += alone.reals_moved(alone.lone_tile(caches.near));
            together.add(&self.layout, &self.shapes[call], self.routines[call].1);
            let Some(tile) = together
                .best_tile(cache)
                .filter(|_| together.delay(threads) < LONGEST_DELAY)
            else {
                break;
            };
            let cost = together.reals_moved(tile) / apart + PRICE_OF_A_CALL * together.calls as f64;
            best = if cost < best.1 {
                (together.calls, cost)
            } else {
                best
            };
        }
        // Sweeps of equal length leave no short one at the end.
        calls
            .len()
            .div_ceil(calls.len().div_ceil(best.0).max(1))
            .max(1)
    }
}
