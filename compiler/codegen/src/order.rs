//! Orders a body so that few values are live at once. The GPU's assembler keeps roughly to the order
//! that it is given, and the CPU's register allocator keeps to it exactly.
//!
//! A model computes all first derivatives, then all second ones, which would keep every tap alive in
//! between. Here work moves up wherever that frees as many registers as it fills: single
//! instructions at once, and every so often all that is needed to be rid of some live value. A few
//! orders of the writes are tried in this way, and the thriftiest wins.

use alfven_ir::{Body, Inst, Op, Place, Value};
use std::ops::Range;

/// A *detour* places the remaining users of a live value early, to free its register. It may move this many units.
const LONGEST_DETOUR: usize = 48;
/// How many units are placed between two searches for detours.
const DETOUR_INTERVAL: usize = 12;
/// A larger body keeps the order of its writes and takes no detours, so that time stays linear.
const LARGEST_SEARCHED_BODY: usize = 6000;

/// What a schedule knows about the registers of a body's reads and writes.
pub trait Residence {
    /// Whether this read has its register from the start.
    fn is_resident(&self, read: &Op) -> bool;

    /// Whether the value of this write keeps its register to the end.
    fn stays(&self, write: &Op) -> bool;

    /// Whether this write is best left until its operands are at hand anyway.
    fn is_by_product(&self, _write: &Op) -> bool {
        false
    }

    /// Whether this write must keep its place among the loads and stores.
    fn is_ordered(&self, _write: &Op) -> bool {
        false
    }
}

/// How hard to search for an order.
#[derive(Clone, Copy)]
pub struct Effort {
    /// How many orders of the writes are tried, from 1 to 4.
    pub attempts: usize,
    /// How far back the values may lie that a detour tries to be rid of. With a bound, time stays linear.
    pub window: usize,
}

/// A body in its new order.
pub struct Ordered {
    pub body: Body,
    /// The most 32-bit registers that its values fill at once.
    pub peak: u32,
}

/// Reorders `body`. Loads, stores, prints and loops keep their order, and staying writes come last.
pub fn thrifty(body: &Body, residence: &impl Residence) -> Ordered {
    let units = split(body, residence);
    let (attempts, window) = match units.len() {
        ..=LARGEST_SEARCHED_BODY => (4, usize::MAX),
        _ => (2, 0),
    };
    let (peak, order) = search(&units, Effort { attempts, window });
    let positions: Vec<usize> = order
        .iter()
        .flat_map(|&unit| units[unit].insts.clone())
        .collect();
    Ordered {
        body: permuted(body, &positions),
        peak,
    }
}

/// As [`thrifty`], but it gives the instructions outside loops in their new order, with each loop
/// named by its opening.
pub fn steps(body: &Body, residence: &impl Residence, effort: Effort) -> Vec<Value> {
    let units = split(body, residence);
    let (_, order) = search(&units, effort);
    let first = |&unit: &usize| Value(units[unit].insts.start as u32);
    order.iter().map(first).collect()
}

/// The peak of registers and the order of the units, for the best order that it finds.
fn search(units: &[Unit], effort: Effort) -> (u32, Vec<usize>) {
    let goals: Vec<usize> = (0..units.len())
        .filter(|&unit| units[unit].is_goal)
        .collect();
    let half = goals.len() / 2;
    let attempts = [
        (0..units.len()).collect(),
        goals.clone(),
        goals.iter().rev().copied().collect(),
        [&goals[half..], &goals[..half]].concat(),
    ];
    let attempt = |goals: &Vec<usize>| {
        let mut placing = Placing::new(units, effort.window);
        goals
            .iter()
            .copied()
            .chain(0..units.len())
            .for_each(|unit| placing.reach(unit));
        (placing.peak, placing.order)
    };
    let (peak, mut order) = attempts[..effort.attempts]
        .iter()
        .map(attempt)
        .min_by_key(|(peak, _)| *peak)
        .expect("there is an attempt");
    order.sort_by_key(|&unit| units[unit].stays);
    (peak, order)
}

/// An instruction or a whole loop.
#[derive(Default)]
struct Unit {
    insts: Range<usize>,
    /// The units whose registers it reads.
    operands: Vec<usize>,
    /// A unit that it must follow for the sake of memory.
    after: Option<usize>,
    users: Vec<usize>,
    /// The registers of its result.
    width: u32,
    is_given: bool,
    is_goal: bool,
    stays: bool,
}

impl Unit {
    fn predecessors(&self) -> impl Iterator<Item = usize> {
        self.operands.iter().copied().chain(self.after)
    }
}

fn split(body: &Body, residence: &impl Residence) -> Vec<Unit> {
    let uniform = body.uniform_values();
    let mut units: Vec<Unit> = Vec::new();
    let mut unit_of: Vec<usize> = Vec::with_capacity(body.insts.len());
    let mut last_ordered = None;
    // A tap sees the data from before the kernel, so it must stay ahead of the stores to its field.
    let stored = Vec::from_iter(body.insts.iter().filter_map(|inst| match inst.op {
        Op::Store {
            place: Place::Field(field, ..),
            ..
        } => Some(field),
        _ => None,
    }));
    while let Some(Inst { op, ty, .. }) = body.insts.get(unit_of.len()) {
        let (first, this) = (unit_of.len(), units.len());
        let insts = body.extent(first);
        unit_of.resize(insts.end, this);
        let used = body.insts[insts.clone()]
            .iter()
            .flat_map(|inst| inst.op.operands());
        let mut operands: Vec<usize> = used
            .filter(|value| value.index() < first && !uniform[value.index()])
            .map(|value| unit_of[value.index()])
            .collect();
        operands.sort_unstable();
        operands.dedup();
        operands
            .iter()
            .for_each(|&operand| units[operand].users.push(this));
        let is_ordered = body.insts[insts.clone()].iter().any(|inst| match inst.op {
            Op::Local { .. } | Op::Load(_) | Op::Store { .. } | Op::Print { .. } => true,
            Op::Tap { field, .. } | Op::Previous(field) => stored.contains(&field),
            Op::Write { .. } => residence.is_ordered(op),
            _ => false,
        });
        let bytes = if *op == Op::Loop {
            8
        } else {
            ty.bytes() as u32
        };
        units.push(Unit {
            operands,
            after: if is_ordered {
                last_ordered.replace(this)
            } else {
                None
            },
            width: if uniform[first] { 0 } else { bytes / 4 },
            is_given: uniform[first] || residence.is_resident(op),
            is_goal: op.guard().is_some() && !residence.is_by_product(op),
            stays: matches!(op, Op::Write { .. }) && residence.stays(op),
            insts,
            users: Vec::new(),
        });
    }
    units
}

/// One attempt at an order.
struct Placing<'a> {
    units: &'a [Unit],
    window: usize,
    order: Vec<usize>,
    placed: Vec<bool>,
    /// Marks what one search has found. It is all false in between.
    is_found: Vec<bool>,
    users_left: Vec<usize>,
    live: u32,
    peak: u32,
    next_search: usize,
}

impl<'a> Placing<'a> {
    fn new(units: &'a [Unit], window: usize) -> Self {
        let users_left = units.iter().map(|unit| unit.users.len()).collect();
        let mut placing = Placing {
            units,
            window,
            order: Vec::new(),
            placed: vec![false; units.len()],
            is_found: vec![false; units.len()],
            users_left,
            live: 0,
            peak: 0,
            next_search: 0,
        };
        (0..units.len())
            .filter(|&unit| units[unit].is_given)
            .for_each(|unit| placing.place(unit));
        placing
    }

    /// Places a unit with all that it needs.
    fn reach(&mut self, goal: usize) {
        for unit in self.missing(&[goal], usize::MAX).unwrap_or_default() {
            self.place_with_followers(unit);
            if self.order.len() >= self.next_search {
                self.take_detours();
                self.next_search = self.order.len() + DETOUR_INTERVAL;
            }
        }
    }

    /// The unplaced units that the goals need, in the order of the text, if there are at most `limit`.
    fn missing(&mut self, goals: &[usize], limit: usize) -> Option<Vec<usize>> {
        let (mut found, mut next) = (Vec::new(), 0);
        let mut note = |found: &mut Vec<usize>, units: &[usize]| {
            for &unit in units {
                if !self.placed[unit] && !self.is_found[unit] {
                    self.is_found[unit] = true;
                    found.push(unit);
                }
            }
        };
        note(&mut found, goals);
        while next < found.len() && found.len() <= limit {
            let unit = &self.units[found[next]];
            note(&mut found, &unit.operands);
            note(&mut found, unit.after.as_slice());
            next += 1;
        }
        found.iter().for_each(|&unit| self.is_found[unit] = false);
        (found.len() <= limit).then(|| {
            found.sort_unstable();
            found
        })
    }

    fn take_detours(&mut self) {
        let mut position = self.order.len().saturating_sub(self.window);
        while let Some(&value) = self.order.get(position) {
            position += 1;
            if self.users_left[value] == 0 || self.units[value].width == 0 {
                continue;
            }
            let (length, live, peak) = (self.order.len(), self.live, self.peak);
            let users = &self.units[value].users;
            for unit in self.missing(users, LONGEST_DETOUR).unwrap_or_default() {
                self.place_with_followers(unit);
            }
            if self.live >= live {
                self.undo(length);
                (self.live, self.peak) = (live, peak);
            }
        }
    }

    /// Places a unit, and then each that has become the last use of a register.
    fn place_with_followers(&mut self, first: usize) {
        let mut pending = vec![first];
        while let Some(next) = pending.pop() {
            let unit = &self.units[next];
            let frees = || {
                unit.predecessors().all(|needed| self.placed[needed])
                    && unit
                        .operands
                        .iter()
                        .any(|&operand| self.users_left[operand] == 1)
            };
            if !self.placed[next] && (next == first || frees()) {
                self.place(next);
                let last_used = unit
                    .operands
                    .iter()
                    .filter(|&&operand| self.users_left[operand] == 1);
                pending.extend(
                    last_used
                        .flat_map(|&operand| &self.units[operand].users)
                        .chain(unit.users.iter().rev()),
                );
            }
        }
    }

    fn place(&mut self, next: usize) {
        let unit = &self.units[next];
        self.placed[next] = true;
        self.order.push(next);
        for &operand in unit.operands.iter().filter(|_| !unit.stays) {
            self.users_left[operand] -= 1;
            if self.users_left[operand] == 0 {
                self.live -= self.units[operand].width;
            }
        }
        if !unit.users.is_empty() {
            self.live += unit.width;
        }
        self.peak = self.peak.max(self.live);
    }

    fn undo(&mut self, length: usize) {
        for last in self.order.drain(length..) {
            let unit = &self.units[last];
            self.placed[last] = false;
            unit.operands
                .iter()
                .filter(|_| !unit.stays)
                .for_each(|&operand| self.users_left[operand] += 1);
        }
    }
}

/// The body with its instructions in this order.
pub fn permuted(body: &Body, order: &[usize]) -> Body {
    let mut renamed = vec![Value(0); body.insts.len()];
    for (new, &old) in order.iter().enumerate() {
        renamed[old] = Value(new as u32);
    }
    let moved = |&old: &usize| Inst {
        op: body.insts[old].op.map(|operand| renamed[operand.index()]),
        ..body.insts[old]
    };
    Body {
        insts: order.iter().map(moved).collect(),
        results: Vec::new(),
    }
}
