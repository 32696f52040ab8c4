//! The code of one launch for several stages.
//!
//! A tap of what an earlier stage has made becomes [`Op::Shifted`]. A wall that stood between the two becomes
//! a choice at each tap that can meet it, with the condition's own code:
//!
//! ```text
//! T[x - 1], under a mirror at the low end of x     =>     x == first ? T[x + 1] : T[x - 1]
//! ```

use super::{CutReason, Stages, has_stencil};
use crate::passes::draft::{DraftPiece, Wave};
use crate::plan::{FieldOperand, Launch, Node, Purpose, Version};
use crate::walls::Job;
use crate::{Grid, body_tools};
use alfven_ir::{
    Body, Box3, Builder, Compare, FieldId, Footprint, Op, Place, Side, Source, Type, Value,
};
use rustc_hash::{FxHashMap, FxHashSet};
use std::array::from_fn;
use std::ops::Range;

const NO_MAP: CutReason = "a wall between them is no plain function of its column";
/// A limit on the code of the walls in one launch. It can grow exponentially if conditions read what others have set.
const MOST_WALL_OPERATIONS: usize = 20_000;
/// An offset of the IR has eight bits.
const FURTHEST_REACH: i32 = 40;

/// One launch for several stages, and what is left of the work that stood between them.
pub(super) struct Joined {
    pub launch: Launch,
    /// Whether it reads ghosts that separate launches would have exchanged between its stages.
    pub crosses_seams: bool,
    pub after: Vec<DraftPiece>,
}

pub(super) fn join(all: &Stages, stages: &Range<usize>) -> Result<Joined, CutReason> {
    let pieces = &all.draft.pieces[all.span(stages)];
    let calls = || pieces.iter().filter_map(DraftPiece::call);
    let wrap = calls()
        .find(|call| has_stencil(call))
        .unwrap_or(all.call(stages.start))
        .wrap;
    let cyclic = all.call(stages.start).cyclic;
    let cyclic = cyclic.filter(|_| calls().all(|call| call.cyclic == cyclic));
    let mut joiner = Joiner {
        grid: &all.planner.grid,
        real: all.planner.model.precision.real(),
        goes_round: from_fn(|axis| wrap[axis] || cyclic.is_some_and(|cyclic| cyclic[axis])),
        may_cross_seams: cyclic.is_some(),
        crosses_seams: false,
        reach: reach_of(pieces),
        is_shifted: false,
        b: Builder::new(),
        first_inputs: &all.first_inputs,
        inputs: Vec::new(),
        reads: Vec::new(),
        made: Vec::new(),
        exchanged: FxHashSet::default(),
        jobs: Vec::new(),
        budget: MOST_WALL_OPERATIONS,
        reductions: Vec::new(),
    };
    if joiner.reach.iter().any(|&reach| reach > FURTHEST_REACH) {
        return Err("together they reach too far");
    }
    for (position, piece) in pieces.iter().enumerate() {
        joiner.is_shifted = pieces[position + 1..]
            .iter()
            .filter_map(DraftPiece::call)
            .any(has_stencil);
        match piece {
            DraftPiece::Wave(wave) => joiner.jobs.extend(wave.jobs.iter().map(|job| (wave, job))),
            DraftPiece::Node(Node::Exchange(exchange)) => joiner
                .exchanged
                .extend(exchange.ghosts.iter().map(|&(version, _)| version)),
            _ => joiner.call(piece.call().expect("nothing else stands between stages"))?,
        }
    }
    let (after, read_after) = still_needed(pieces, |version| all.is_needed_after(stages, version));
    let is_needed = |version| all.is_needed_after(stages, version) || read_after.contains(&version);
    let (inputs, crosses_seams) = (joiner.inputs.clone(), joiner.crosses_seams);
    let (body, operands) = joiner.finish(|version| all.draft.plan[version].field, is_needed);
    let purpose = Purpose::Calls {
        kernels: calls().flat_map(Launch::kernels).copied().collect(),
        is_lifted: false,
    };
    let launch = Launch {
        purpose,
        body,
        operands,
        inputs,
        wrap,
        cyclic,
        ..all.call(stages.start).clone()
    };
    Ok(Joined {
        launch: launch.without_idle_operands(),
        crosses_seams,
        after,
    })
}

/// How far from a vertex the stages may need each other, along each axis.
fn reach_of(pieces: &[DraftPiece]) -> [i32; 3] {
    let footprints = Vec::from_iter(
        pieces
            .iter()
            .filter_map(DraftPiece::call)
            .map(|call| Footprint::of(&call.body)),
    );
    from_fn(|axis| {
        footprints
            .iter()
            .map(|footprint| footprint.reach(axis).into_iter().fold(0, u32::max) as i32)
            .sum()
    })
}

/// The walls and exchanges among `pieces` whose work something later can see, and the versions that they use.
fn still_needed(
    pieces: &[DraftPiece],
    is_needed: impl Fn(Version) -> bool,
) -> (Vec<DraftPiece>, FxHashSet<Version>) {
    let (mut kept, mut used) = (Vec::new(), FxHashSet::default());
    for mut piece in pieces
        .iter()
        .rev()
        .filter(|piece| piece.call().is_none())
        .cloned()
    {
        let is_live = |version: Version| is_needed(version) || used.contains(&version);
        match &mut piece {
            DraftPiece::Wave(wave) => {
                let mut jobs = std::mem::take(&mut wave.jobs);
                jobs.iter_mut()
                    .for_each(|job| job.fields.retain(|&field| is_live(wave.version(field))));
                wave.jobs = jobs
                    .into_iter()
                    .filter(|job| !job.fields.is_empty())
                    .collect();
            }
            DraftPiece::Node(Node::Exchange(exchange)) => {
                exchange.ghosts.retain(|&(version, _)| is_live(version));
                exchange.rim = None;
            }
            DraftPiece::Node(_) => unreachable!("nothing else stands between stages"),
        }
        let uses = piece.uses();
        kept.extend((!uses.is_empty()).then_some(piece));
        used.extend(uses);
    }
    kept.reverse();
    (kept, used)
}

/// A place in the order of all that the walls do: a job, and an instruction of its code.
type WallPosition = (usize, usize);

/// Where a value is wanted: at `offset` from a vertex that lies `within` a box of the whole grid.
#[derive(Clone, Copy)]
struct Site {
    offset: [i32; 3],
    within: Box3,
}

struct Joiner<'a> {
    grid: &'a Grid,
    real: Type,
    goes_round: [bool; 3],
    may_cross_seams: bool,
    crosses_seams: bool,
    reach: [i32; 3],
    /// Whether a later stage may want the present one at other vertices.
    is_shifted: bool,
    b: Builder,
    first_inputs: &'a [u32],
    inputs: Vec<u32>,
    /// The versions that come from memory. Each is the field of its position.
    reads: Vec<Version>,
    made: Vec<(Version, Value)>,
    /// The versions whose ghosts arrive only after the launch.
    exchanged: FxHashSet<Version>,
    jobs: Vec<(&'a Wave, &'a Job)>,
    budget: usize,
    reductions: Vec<Op>,
}

fn position_in<T: PartialEq>(list: &mut Vec<T>, item: T) -> u32 {
    list.iter()
        .position(|other| *other == item)
        .unwrap_or_else(|| {
            list.push(item);
            list.len() - 1
        }) as u32
}

impl Joiner<'_> {
    fn input(&mut self, position: u32, ty: Type) -> Value {
        let position = self
            .first_inputs
            .get(position as usize)
            .copied()
            .unwrap_or(position);
        self.b.push(
            Op::Source(Source::Argument(position_in(&mut self.inputs, position))),
            ty,
        )
    }

    fn call(&mut self, call: &Launch) -> Result<(), CutReason> {
        let (body, mut renamed) = (&call.body, vec![Value(0); call.body.insts.len()]);
        let (now, within, mut reductions) =
            ((self.jobs.len(), 0), self.grid.interior(), Vec::new());
        for (value, inst) in body.iter() {
            self.b.at = inst.at;
            let version = |field: FieldId, side: fn(&FieldOperand) -> Option<Version>| {
                side(&call.operands[field.index()]).expect("what is used has a version")
            };
            match inst.op.map(|operand| renamed[operand.index()]) {
                Op::Write {
                    field,
                    mut value,
                    guard,
                } => {
                    if self.b.as_constant(guard) != Some(true.into()) {
                        let old = self.read(
                            version(field, |operand| operand.previous),
                            Site {
                                offset: [0; 3],
                                within,
                            },
                            now,
                        )?;
                        value = self.b.select(guard, value, old);
                    }
                    self.made
                        .push((version(field, |operand| operand.write), value));
                }
                op @ Op::Reduce { .. } => reductions.push(op),
                Op::Loop => {
                    let carried = body.loop_at(value.index()).carried;
                    let initial = Vec::from_iter(
                        body.insts[carried.clone()]
                            .iter()
                            .map(|inst| renamed[inst.op.operands()[0].index()]),
                    );
                    renamed[carried].copy_from_slice(&self.b.begin_loop(&initial));
                }
                Op::Carried(_) => {}
                Op::Repeat(next) => self.b.end_loop(next),
                op if op.guard().is_some() => self.b.effect(op),
                op => {
                    renamed[value.index()] = match op {
                        Op::Source(Source::Argument(number)) => {
                            self.input(call.inputs[number as usize], inst.ty)
                        }
                        Op::Vertex(axis) => self.local_index(axis.into())?,
                        Op::Tap { field, offset } => self.read(
                            version(field, |operand| operand.read),
                            Site {
                                offset: offset.map(i32::from),
                                within,
                            },
                            now,
                        )?,
                        Op::Previous(field) => self.read(
                            version(field, |operand| operand.previous),
                            Site {
                                offset: [0; 3],
                                within,
                            },
                            now,
                        )?,
                        op => self.b.push(op, inst.ty),
                    }
                }
            }
        }
        // Nothing between them reads a target, so only the last call that reduces into it counts.
        let element = |op: &Op| match *op {
            Op::Reduce { target, index, .. } => (target, self.b.as_constant(index)),
            _ => unreachable!("it is a reduction"),
        };
        self.reductions.retain(|earlier| {
            reductions
                .iter()
                .all(|later| element(later) != element(earlier))
        });
        self.reductions.extend(reductions);
        Ok(())
    }

    /// The vertex's index. One beyond the end of a periodic axis has that of the vertex whose image it is.
    fn local_index(&mut self, axis: usize) -> Result<Value, CutReason> {
        let (index, size) = (
            self.b.push(Op::Vertex(axis as u8), Type::Int),
            self.grid.size[axis],
        );
        if !(self.is_shifted && self.goes_round[axis]) {
            return Ok(index);
        } else if self.reach[axis] > size {
            return Err("the grid is thinner than their reach");
        }
        let interior = self
            .grid
            .interior()
            .shifted(self.grid.offset.map(|offset| -offset));
        let [start, end, size] =
            [interior.start[axis], interior.end[axis], size].map(|number| self.b.constant(number));
        let (is_below, is_above) = (
            self.b.compare(Compare::Lt, index, start),
            self.b.compare(Compare::Le, end, index),
        );
        let (raised, lowered) = (self.b.add(index, size), self.b.sub(index, size));
        let index = self.b.select(is_below, raised, index);
        Ok(self.b.select(is_above, lowered, index))
    }

    /// What a version holds at a site, with all that walls have stored there before a moment.
    fn read(
        &mut self,
        version: Version,
        site: Site,
        before: WallPosition,
    ) -> Result<Value, CutReason> {
        self.crosses_seams |= site.offset != [0; 3] && self.exchanged.contains(&version);
        if self.crosses_seams && !self.may_cross_seams {
            return Err("ghosts must travel between them");
        }
        let offset = site.offset.map(|offset| offset as i8);
        let mut value = match self.made.iter().find(|(made, _)| *made == version) {
            Some(&(_, value)) => self.b.shifted(value, offset),
            None => self.b.tap(
                FieldId(position_in(&mut self.reads, version)),
                offset,
                self.real,
            ),
        };
        for number in 0..self.jobs.len().min(before.0 + 1) {
            let (wave, job) = self.jobs[number];
            let Some(&field) = job
                .fields
                .iter()
                .find(|&&field| wave.version(field) == version)
            else {
                continue;
            };
            let Some((code, plane)) = wave.walls.as_map(job, site.offset).ok_or(NO_MAP)? else {
                continue;
            };
            let axis = wave.walls.walls[job.wall].axis();
            for (_, inst) in code
                .iter()
                .filter(|(store, _)| (number, store.index()) < before)
            {
                let Op::Store {
                    place: Place::Field(stored, _, index),
                    value: new,
                    guard,
                } = inst.op
                else {
                    continue;
                };
                let (layer, mut hit) = (code.constant(index[axis]).ok_or(NO_MAP)?.as_i32(), plane);
                (hit.start[axis], hit.end[axis]) = (layer, layer + 1);
                let hit = hit
                    .shifted(site.offset.map(|offset| -offset))
                    .intersect(&site.within);
                if stored == field && !hit.is_empty() {
                    let mut column = WallColumn {
                        job: number,
                        code,
                        layer,
                        site: Site {
                            within: hit,
                            ..site
                        },
                        known: FxHashMap::default(),
                    };
                    let (new, guard) = (
                        self.in_column(&mut column, new)?,
                        self.in_column(&mut column, guard)?,
                    );
                    let applies = self.is_in(hit, site.within, guard);
                    value = self.b.select(applies, new, value);
                }
            }
        }
        Ok(value)
    }

    /// Whether `holds`, and the vertex is in a part of the box that it is known to lie `within`.
    fn is_in(&mut self, part: Box3, within: Box3, mut holds: Value) -> Value {
        for axis in 0..3 {
            let index = self.b.push(Op::Vertex(axis as u8), Type::Int);
            let [start, end] = [part.start, part.end]
                .map(|corner| self.b.constant(corner[axis] - self.grid.offset[axis]));
            let tests = [
                (
                    part.start[axis] > within.start[axis],
                    Compare::Le,
                    start,
                    index,
                ),
                (part.end[axis] < within.end[axis], Compare::Lt, index, end),
            ];
            for (_, op, a, b) in tests.into_iter().filter(|&(matters, ..)| matters) {
                let test = self.b.compare(op, a, b);
                holds = self.b.and(holds, test);
            }
        }
        holds
    }

    /// A value of a condition's code.
    fn in_column(&mut self, column: &mut WallColumn, value: Value) -> Result<Value, CutReason> {
        if let Some(&known) = column.known.get(&value) {
            return Ok(known);
        }
        self.budget = self.budget.checked_sub(1).ok_or(NO_MAP)?;
        let ((wave, job), inst) = (self.jobs[column.job], &column.code[value]);
        let result = match inst.op {
            Op::Source(source) => {
                let position = wave
                    .walls
                    .sources
                    .iter()
                    .position(|&(other, _)| other == source)
                    .ok_or(NO_MAP)?;
                self.input(wave.values + position as u32, inst.ty)
            }
            Op::Vertex(axis) => {
                let axis = usize::from(axis);
                let (index, step) = (
                    self.local_index(axis)?,
                    self.b
                        .constant(column.site.offset[axis] + self.grid.offset[axis]),
                );
                self.b.add(index, step)
            }
            Op::Load(Place::Field(field, Side::In, index)) => {
                let (axis, mut site) = (wave.walls.walls[job.wall].axis(), column.site);
                let layer = column
                    .code
                    .constant(index[axis])
                    .map(|layer| layer.as_i32());
                site.offset[axis] += layer
                    .filter(|layer| (0..self.grid.padded().end[axis]).contains(layer))
                    .ok_or(NO_MAP)?
                    - column.layer;
                if site.offset[axis].abs() > 2 * self.grid.ghosts()[axis] + 1 {
                    return Err("its walls read too far");
                }
                self.read(wave.version(field), site, (column.job, value.index()))?
            }
            ref op
                if op.is_arithmetic() || matches!(op, Op::Load(Place::Array(_, Side::In, _))) =>
            {
                let operands = op
                    .operands()
                    .into_iter()
                    .map(|operand| self.in_column(column, operand));
                let mut operands = operands.collect::<Result<Vec<_>, _>>()?.into_iter();
                self.b.push(
                    op.map(|_| operands.next().expect("there is one for each")),
                    inst.ty,
                )
            }
            _ => return Err(NO_MAP),
        };
        column.known.insert(value, result);
        Ok(result)
    }

    /// Adds the effects. They come last, so that a field which is written in place has been read by then.
    fn finish(
        mut self,
        field_of: impl Fn(Version) -> FieldId,
        is_needed: impl Fn(Version) -> bool,
    ) -> (Body, Vec<FieldOperand>) {
        let mut operands = Vec::from_iter(self.reads.iter().map(|&read| FieldOperand {
            read: Some(read),
            previous: None,
            write: None,
        }));
        self.made.retain(|&(version, _)| is_needed(version));
        let (guard, first_write) = (self.b.constant(true), operands.len() as u32);
        self.reductions
            .into_iter()
            .for_each(|reduction| self.b.effect(reduction));
        for (&(_, value), field) in self.made.iter().zip(first_write..) {
            self.b.effect(Op::Write {
                field: FieldId(field),
                value,
                guard,
            });
        }
        let mut body = body_tools::tidy(&self.b.finish(Vec::new()));
        // A write shares an operand with a read of its field, best with one whose buffer it can take over.
        let used = Footprint::of(&body).fields;
        let is_spent = |read: usize| {
            !is_needed(self.reads[read])
                && used
                    .iter()
                    .all(|used| used.field.index() != read || !used.reads_off_centre())
        };
        let mut write = |&(version, _): &(Version, Value)| {
            let free = (0..self.reads.len()).filter(|&read| {
                field_of(self.reads[read]) == field_of(version) && operands[read].write.is_none()
            });
            let number = free
                .min_by_key(|&read| !is_spent(read))
                .unwrap_or(operands.len());
            operands.resize(
                operands.len().max(number + 1),
                FieldOperand {
                    read: None,
                    previous: None,
                    write: None,
                },
            );
            operands[number].write = Some(version);
            FieldId(number as u32)
        };
        let fields = Vec::from_iter(self.made.iter().map(&mut write));
        for inst in &mut body.insts {
            if let Op::Write { field, .. } = &mut inst.op {
                *field = fields[(field.0 - first_write) as usize];
            }
        }
        (body, operands)
    }
}

/// A condition at work on one column, for the sake of what it stores at `layer`.
struct WallColumn<'a> {
    job: usize,
    code: &'a Body,
    layer: i32,
    site: Site,
    known: FxHashMap<Value, Value>,
}
