//! Where each value is used, and what each loop needs.

use crate::cpu::vector::{Id, RegionKind, VectorCode, VectorOp};
use rustc_hash::FxHashMap;

/// The uses of a pass's values.
pub struct Lives {
    /// For each value, the positions that need it, in order. A loop needs a value from before it
    /// until it closes, since it may go round again.
    pub uses: Vec<Vec<usize>>,
    /// For each region, the positions at which it opens and closes.
    extents: Vec<[usize; 2]>,
}

/// What a loop needs on its usual path.
pub struct Needs {
    /// The most registers that its own values fill at once.
    pub pressure: usize,
    /// The values from before it that it uses, the most used first.
    pub inputs: Vec<Id>,
}

impl Lives {
    pub fn of(code: &VectorCode) -> Self {
        let mut uses: Vec<Vec<usize>> = vec![Vec::new(); code.insts.len()];
        let mut extents = vec![[0; 2]; code.regions.len()];
        // Each open loop's first position, and the earlier values that it is the outermost to use.
        let mut loops: Vec<(usize, Vec<Id>)> = Vec::new();
        for (position, inst) in code.insts.iter().enumerate() {
            let mut needed = inst.operands().to_vec();
            if let VectorOp::Open(region) | VectorOp::Close(region) = inst.op {
                let closes = inst.op == VectorOp::Close(region);
                extents[region][usize::from(closes)] = position;
                let carried = code.regions[region].carried.iter();
                needed.extend(carried.map(|value| [value.inside, value.next][usize::from(closes)]));
            }
            for id in needed {
                uses[id].push(position);
                if let Some((_, inputs)) = loops.iter_mut().find(|(first, _)| id < *first) {
                    inputs.push(id);
                }
            }
            match inst.op {
                VectorOp::Open(region) if code.regions[region].kind != RegionKind::If => {
                    let carried = code.regions[region].carried.first();
                    loops.push((carried.map_or(position, |value| value.inside), Vec::new()));
                }
                VectorOp::Close(region) if code.regions[region].kind != RegionKind::If => {
                    let (_, inputs) = loops.pop().expect("a loop is open");
                    inputs.into_iter().for_each(|id| uses[id].push(position));
                }
                _ => {}
            }
        }
        uses.iter_mut().for_each(Vec::dedup);
        Lives { uses, extents }
    }

    pub fn needs(&self, code: &VectorCode, region: usize) -> Needs {
        let ([open, close], carried) = (self.extents[region], &code.regions[region].carried);
        let first = carried.first().map_or(open, |value| value.inside);
        let mut counts: FxHashMap<Id, usize> = FxHashMap::default();
        // How many of its own values have their last use at each position.
        let mut ends = vec![0; close + 1 - first];
        let (mut alive, mut pressure, mut branches) = (0, 0, 0);
        for position in first..close {
            let inst = &code.insts[position];
            alive -= ends[position - first];
            match self.uses[position][..] {
                // Memory that is used once needs no register of its own.
                [_] if matches!(inst.op, VectorOp::Name(_)) => {}
                [.., last] => {
                    alive += 1;
                    ends[last.min(close) - first] += 1;
                }
                [] => {}
            }
            match inst.op {
                VectorOp::Open(inner) if code.regions[inner].kind == RegionKind::If => {
                    branches += 1
                }
                VectorOp::Close(inner) if code.regions[inner].kind == RegionKind::If => {
                    branches -= 1
                }
                // It takes its operands from memory as readily.
                VectorOp::Point { .. } => {}
                _ if branches == 0 && position > open => {
                    pressure = pressure.max(alive);
                    for &id in inst.operands().iter().filter(|&&id| id < first) {
                        *counts.entry(id).or_default() += 1;
                    }
                }
                _ => {}
            }
        }
        let mut inputs: Vec<Id> = counts.keys().copied().collect();
        inputs.sort_by_cached_key(|id| (std::cmp::Reverse(counts[id]), *id));
        Needs {
            pressure: pressure + 1,
            inputs,
        }
    }
}
