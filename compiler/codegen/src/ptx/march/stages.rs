//! The stages of a fused routine: which values other vertices read, and how far ahead each must be computed.
//!
//! ```text
//! height 2   L = laplacian(T)        a thread sees another's value one trip after it was computed,
//! height 1   F = L[x+1] - L          so each stage works at least a plane above the next
//! height 0   write T + F[x-1] - F
//! ```

use alfven_ir::{Body, Op, Value};

#[derive(Clone, Debug)]
pub struct StageHeights {
    /// The height of each stage, in the order in which they run. The last is 0, and has the effects.
    pub heights: Vec<i32>,
    /// For each value that is read at other vertices, the height of its stage.
    staged: Vec<Option<i32>>,
    /// For each of those, the highest plane in which other columns read it.
    shown: Vec<i32>,
    /// The margin of a tile, along x and y, that only feeds later stages.
    pub rim: [i32; 2],
    /// The trips by which the first stage must start early.
    pub warm_up: i32,
}

/// Where a value is needed, counted from a vertex that is written.
#[derive(Clone, Copy, Default)]
struct Need {
    height: i32,
    lowest_plane: i32,
    /// Along x and y, below and above.
    margins: [[i32; 2]; 2],
}

impl Need {
    fn and(self, other: Need) -> Need {
        Need {
            height: self.height.max(other.height),
            lowest_plane: self.lowest_plane.min(other.lowest_plane),
            margins: [0, 1].map(|axis| {
                [0, 1].map(|side| self.margins[axis][side].max(other.margins[axis][side]))
            }),
        }
    }

    fn shifted(self, [x, y, z]: [i32; 3]) -> Need {
        let [across, along] = self.margins;
        Need {
            height: self.height + (z + i32::from([x, y] != [0, 0])).max(0),
            lowest_plane: self.lowest_plane + z,
            margins: [[across[0] - x, across[1] + x], [along[0] - y, along[1] + y]],
        }
    }
}

impl StageHeights {
    pub fn of(body: &Body) -> Self {
        let mut stages = StageHeights {
            heights: vec![0],
            staged: vec![None; body.insts.len()],
            shown: vec![i32::MIN; body.insts.len()],
            rim: [0; 2],
            warm_up: 0,
        };
        if !body.is_staged() {
            return stages;
        }
        let (mut needs, mut is_staged) = (
            vec![None::<Need>; body.insts.len()],
            vec![false; body.insts.len()],
        );
        for (value, inst) in body.iter().rev() {
            let mut need = needs[value.index()].unwrap_or_default();
            if let Some(carried) = carried_by(body, value) {
                need = needs[carried.clone()]
                    .iter()
                    .flatten()
                    .copied()
                    .reduce(Need::and)
                    .unwrap_or_default();
                needs[carried].fill(Some(need));
            }
            if is_staged[value.index()] {
                stages.staged[value.index()] = Some(need.height);
                stages.heights.push(need.height);
                stages.rim = [0, 1].map(|axis| {
                    need.margins[axis]
                        .into_iter()
                        .fold(stages.rim[axis], i32::max)
                });
                stages.warm_up = stages.warm_up.max(need.height - need.lowest_plane);
            }
            if let Op::Shifted { value, offset } = inst.op {
                if offset[..2] != [0, 0] {
                    let shown = &mut stages.shown[value.index()];
                    *shown = (need.height + i32::from(offset[2])).max(*shown);
                }
                (is_staged[value.index()], need) = (true, need.shifted(offset.map(i32::from)));
            }
            for operand in inst.op.operands() {
                needs[operand.index()] =
                    Some(needs[operand.index()].map_or(need, |known| known.and(need)));
            }
        }
        stages.heights.sort_unstable_by(|a, b| b.cmp(a));
        stages.heights.dedup();
        stages
    }

    /// The height of the stage that computes a value for other vertices to read, if one does.
    pub fn height_of(&self, value: Value) -> Option<i32> {
        self.staged[value.index()]
    }

    /// The height at which a thread finds a staged value of other columns. Its owner queues it until then.
    pub fn published_at(&self, value: Value) -> i32 {
        match self.shown[value.index()] {
            i32::MIN => self.height_of(value).expect("it is staged") - 1,
            shown => shown,
        }
    }

    /// The staged value and the offset that an instruction stands for in the stage at a height, unless that
    /// stage computes it from its operands.
    pub fn source(&self, body: &Body, value: Value, height: i32) -> Option<(Value, [i32; 3])> {
        match body[value].op {
            _ if self.height_of(value).is_some_and(|own| own > height) => Some((value, [0; 3])),
            Op::Shifted { value, offset } => Some((value, offset.map(i32::from))),
            _ => None,
        }
    }

    /// Which instructions the stage at a height goes through. It does not look behind those that are `at_hand`.
    pub fn needed(
        &self,
        body: &Body,
        height: i32,
        is_at_hand: impl Fn(Value) -> bool,
    ) -> Vec<bool> {
        let mut needed = Vec::from_iter(self.staged.iter().map(|&own| own == Some(height)));
        for (value, inst) in body.iter().rev() {
            if let Some(carried) = carried_by(body, value) {
                let has_effect = height == 0
                    && body.insts[carried.end..value.index()]
                        .iter()
                        .any(|inst| inst.op.guard().is_some());
                needed[value.index()] = has_effect || needed[carried.clone()].contains(&true);
                let is_needed = needed[value.index()];
                needed[carried.start - 1..carried.end].fill(is_needed);
            }
            needed[value.index()] |= height == 0 && inst.op.guard().is_some();
            if needed[value.index()]
                && self.source(body, value, height).is_none()
                && !is_at_hand(value)
            {
                inst.op
                    .operands()
                    .iter()
                    .for_each(|operand| needed[operand.index()] = true);
            }
        }
        needed
    }
}

/// The carried values of the loop that an instruction closes, if it closes one.
fn carried_by(body: &Body, repeat: Value) -> Option<std::ops::Range<usize>> {
    matches!(body[repeat].op, Op::Repeat(_)).then(|| body.loop_closed_by(repeat).carried)
}
