//! Cuts a long body into passes, each of which goes over many vectors before the next begins.
//!
//! ```text
//! for each vector:                   for each vector: a = taps of U; hold a
//!     a = taps of U                  for each vector: b = taps of A; write held a * b
//!     b = taps of A
//!     write a * b
//! ```
//!
//! A pass then fits the processor's cache of decoded instructions, and the rows that it is reading
//! fit the first-level cache. The cuts lie where the fewest values must be held.

use crate::order::{self, Effort, Residence};
use alfven_ir::{Body, FieldId, Indexed, Op, Place, Precision, Routine, Side, Value};
use rustc_hash::FxHashMap;

/// A pass has about this many instructions at most.
const LONGEST_PASS: usize = 600;
/// More effort finds no faster order for MHD or WENO.
const EFFORT: Effort = Effort {
    attempts: 2,
    window: 128,
};

/// A routine's body in the order in which it is computed.
pub struct PassSequence {
    /// There is at least one.
    pub passes: Vec<Vec<PassStep>>,
    /// For each value, whether any pass can get it where it is used, so that it needs no step of its own. Such are a
    /// tap, `previous`, the vertex, and a value that is the same along a row and depends on nothing that changes.
    pub is_ambient: Vec<bool>,
    /// For each value that a later pass uses, its first place in the held memory, counted in registers.
    pub held: FxHashMap<Value, usize>,
    /// How many registers are held for each vector.
    pub held_registers: usize,
}

/// A part of a pass.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PassStep {
    /// An instruction, or the whole loop that it opens.
    Do(Value),
    /// Reads a tap or `previous` whose memory is about to change.
    Keep(Value),
}

impl PassStep {
    /// The values that its instructions use.
    pub fn operands(self, body: &Body) -> Vec<Value> {
        match self {
            PassStep::Do(value) => {
                let insts = body.insts[body.extent(value.index())].iter();
                insts.flat_map(|inst| inst.op.operands()).collect()
            }
            PassStep::Keep(read) => vec![read],
        }
    }
}

/// The steps from the one that defines a value to the last that uses it.
#[derive(Clone, Copy)]
struct Life {
    first: usize,
    last: usize,
}

/// Reads take registers only from their first use on, and writes happen at once.
struct AsNeeded<'a>(&'a Routine);

impl Residence for AsNeeded<'_> {
    fn is_resident(&self, _: &Op) -> bool {
        false
    }

    fn stays(&self, _: &Op) -> bool {
        false
    }

    fn is_ordered(&self, write: &Op) -> bool {
        let footprint = &self.0.footprint;
        fixed_access(write).is_some_and(|(field, ..)| {
            let used = &footprint.fields[footprint.field_position(field)];
            used.indexed.iter().any(Indexed::any)
        })
    }
}

impl PassSequence {
    pub fn new(routine: &Routine) -> Self {
        let (body, is_ambient) = (&routine.body, ambient_values(routine));
        let mut order = order::steps(body, &AsNeeded(routine), EFFORT);
        order.retain(|value| !is_ambient[value.index()]);
        let steps = with_kept_reads(body, &order);
        let lives = lives(body, &steps, &is_ambient);
        let cuts = cuts(body, &steps, &lives);
        let (held, held_registers) = hold(routine, &lives, &cuts);
        PassSequence {
            passes: Vec::from_iter(cuts.windows(2).map(|ends| steps[ends[0]..ends[1]].to_vec())),
            is_ambient,
            held,
            held_registers,
        }
    }
}

fn ambient_values(routine: &Routine) -> Vec<bool> {
    let mut is_steady: Vec<bool> = Vec::with_capacity(routine.body.insts.len());
    let mut is_ambient = Vec::with_capacity(routine.body.insts.len());
    for inst in &routine.body.insts {
        let may_be_steady = match inst.op {
            Op::Vertex(axis) => axis > 0,
            Op::Load(place) => is_read_only(routine, place),
            ref op => op.is_arithmetic(),
        };
        let operands_are_steady = || inst.op.operands().iter().all(|a| is_steady[a.index()]);
        let steady = may_be_steady && operands_are_steady();
        is_steady.push(steady);
        is_ambient
            .push(steady || matches!(inst.op, Op::Vertex(_) | Op::Tap { .. } | Op::Previous(_)));
    }
    is_ambient
}

/// Whether the routine changes neither buffer of a field or array. The two may be one.
pub fn is_read_only(routine: &Routine, place: Place) -> bool {
    let footprint = &routine.footprint;
    let has_no_store = |sides: &[Indexed; 2]| sides.iter().all(|side| side.stores.is_empty());
    match place {
        Place::Field(field, ..) => {
            let used = &footprint.fields[footprint.field_position(field)];
            used.write.is_none() && has_no_store(&used.indexed)
        }
        Place::Array(array, ..) => {
            has_no_store(&footprint.arrays[footprint.array_position(array)].indexed)
        }
        Place::Local(..) => false,
    }
}

/// Reads see the data from before the kernel, and a field's two buffers may be one. So a read that
/// is used after its memory has changed is kept beforehand.
fn with_kept_reads(body: &Body, order: &[Value]) -> Vec<PassStep> {
    // The first step that changes a field at the vertex, and the first that changes it anywhere.
    let mut changes: FxHashMap<(FieldId, bool), usize> = FxHashMap::default();
    let mut kept: Vec<Vec<Value>> = vec![Vec::new(); order.len()];
    let mut is_kept = vec![false; body.insts.len()];
    for (number, step) in order.iter().enumerate() {
        let extent = body.extent(step.index());
        for inst in &body.insts[extent.clone()] {
            let (field, reaches): (_, &[bool]) = match inst.op {
                Op::Write { field, .. } => (field, &[true]),
                Op::Store {
                    place: Place::Field(field, ..),
                    ..
                } => (field, &[true, false]),
                _ => continue,
            };
            for &is_centre in reaches {
                changes.entry((field, is_centre)).or_insert(number);
            }
        }
        for read in PassStep::Do(*step).operands(body) {
            let change = match body[read].op {
                Op::Tap { field, offset } => changes.get(&(field, offset == [0; 3])),
                Op::Previous(field) => changes.get(&(field, true)),
                _ => None,
            };
            if let Some(&change) = change
                && (change < number || extent.len() > 1)
                && !std::mem::replace(&mut is_kept[read.index()], true)
            {
                kept[change].push(read);
            }
        }
    }
    let steps = kept.into_iter().zip(order);
    steps
        .flat_map(|(kept, &step)| {
            kept.into_iter()
                .map(PassStep::Keep)
                .chain([PassStep::Do(step)])
        })
        .collect()
}

fn lives(body: &Body, steps: &[PassStep], is_ambient: &[bool]) -> Vec<Option<Life>> {
    let mut lives: Vec<Option<Life>> = vec![None; body.insts.len()];
    for (number, &step) in steps.iter().enumerate() {
        let life = Some(Life {
            first: number,
            last: number,
        });
        match step {
            PassStep::Keep(read) => lives[read.index()] = life,
            PassStep::Do(value) => (body.extent(value.index()))
                .filter(|&position| !is_ambient[position])
                .for_each(|position| lives[position] = life),
        }
        for operand in step.operands(body) {
            if let Some(life) = &mut lives[operand.index()] {
                life.last = number;
            }
        }
    }
    lives
}

/// The step at which each pass begins, and the end of the last.
fn cuts(body: &Body, steps: &[PassStep], lives: &[Option<Life>]) -> Vec<usize> {
    // There is local memory for only one vector, so no cut may cross the life of a local array.
    const BARRED: i64 = 1 << 32;
    let mut crossing = vec![0; steps.len() + 1];
    for (inst, life) in body.insts.iter().zip(lives) {
        if let Some(life) = life {
            let is_local = matches!(inst.op, Op::Local { .. });
            let cost = if is_local { BARRED } else { 1 };
            crossing[life.first + 1] += cost;
            crossing[life.last + 1] -= cost;
        }
    }
    for step in 1..crossing.len() {
        crossing[step] += crossing[step - 1];
    }
    // The length of the code before each step. A read counts where it is first used.
    let (mut starts, mut is_counted) = (vec![0], vec![false; body.insts.len()]);
    for step in steps {
        let is_new_read = |value: &Value| {
            fixed_access(&body[*value].op).is_some()
                && !std::mem::replace(&mut is_counted[value.index()], true)
        };
        let reads = step.operands(body).into_iter().filter(is_new_read).count();
        starts.push(starts[starts.len() - 1] + 1 + reads);
    }
    let (length, mut cuts, mut start) = (starts[steps.len()], vec![0], 0);
    for left in (2..=length.div_ceil(LONGEST_PASS)).rev() {
        let even = (length - start) / left;
        let [first, end] =
            [3, 5].map(|quarters| starts.partition_point(|&at| at <= start + even * quarters / 4));
        let choices = (first..end.min(steps.len())).filter(|&cut| crossing[cut] < BARRED);
        let cut = choices.min_by_key(|&cut| crossing[cut]);
        start = cut.map_or(start + even, |cut| starts[cut]);
        cuts.extend(cut);
    }
    cuts.push(steps.len());
    cuts
}

/// Finds a place for each value that outlives its pass. A place is free again after the last pass that reads it.
fn hold(
    routine: &Routine,
    lives: &[Option<Life>],
    cuts: &[usize],
) -> (FxHashMap<Value, usize>, usize) {
    let pass_of = |step: usize| cuts.partition_point(|&cut| cut <= step) - 1;
    let mut born: Vec<Vec<(Value, usize)>> = vec![Vec::new(); cuts.len()];
    for ((value, _), life) in routine.body.iter().zip(lives) {
        if let Some([first, last]) = life.map(|life| [life.first, life.last].map(pass_of))
            && first < last
        {
            born[first].push((value, last));
        }
    }
    let (mut held, mut registers) = (FxHashMap::default(), 0);
    // By the number of registers in a place, less one.
    let mut free: [Vec<usize>; 2] = Default::default();
    let mut freed_after: Vec<Vec<(usize, usize)>> = vec![Vec::new(); cuts.len()];
    for (pass, born) in born.into_iter().enumerate() {
        for (value, last) in born {
            let is_split =
                routine.precision == Precision::F32 && routine.body[value].ty.bytes() == 8;
            let more = usize::from(is_split);
            let place = free[more].pop().unwrap_or_else(|| {
                registers += 1 + more;
                registers - 1 - more
            });
            held.insert(value, place);
            freed_after[last].push((more, place));
        }
        for &(more, place) in &freed_after[pass] {
            free[more].push(place);
        }
    }
    (held, registers)
}

/// The buffer and the offset of a tap, `previous` or a write.
pub fn fixed_access(op: &Op) -> Option<(FieldId, Side, alfven_ir::Offset)> {
    match *op {
        Op::Tap { field, offset } => Some((field, Side::In, offset)),
        Op::Previous(field) | Op::Write { field, .. } => Some((field, Side::Out, [0; 3])),
        _ => None,
    }
}
