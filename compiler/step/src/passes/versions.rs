//! Gives each write a new version, by the language's rules for swapping, and makes the launches.
//!
//! ```text
//! call stage: taps U, previous U, writes U        launch stage: reads U.0, previous U.1, writes U.2
//! call stage                                 =>   launch stage: reads U.2, previous U.0, writes U.3
//! ```
//!
//! A field has no out buffer until it needs one. Until then a write replaces the in buffer, and the out buffer counts
//! as zeros. So a program can tell whether a field has one, and that must be decided here, before anything is fused. In
//! the same way, a field gets its in buffer only when something first fills it.

use std::collections::BTreeMap;

use alfven_ir::{ArrayKind, Body, Box3, FieldId, FieldUse, Op, Side, Source, Swap, Type};

use super::draft::{Draft, DraftPiece, Wave};
use super::ghosts::PlacedWork;
use super::{Planner, scans};
use crate::plan::{Exchange, FieldOperand, Holding, Launch, Node, Passage, Plan, Purpose, Version};
use crate::stretch::RecordedCall;
use crate::variant::{LaunchRole, Variant};
use crate::walls::{Job, Walls};
use crate::{Lines, Shared, State, body_tools, directions};

/// `state` has the ghosts as they are after the work, and all else as it was before.
pub(super) fn number(planner: &Planner, work: Vec<PlacedWork>, state: State) -> Draft {
    let plan = Plan {
        nodes: Vec::new(),
        versions: Vec::new(),
        fields: Vec::new(),
        exit: state,
    };
    let mut numbering = Numbering {
        planner,
        plan,
        pieces: Vec::new(),
        fields: BTreeMap::new(),
        walls: None,
    };
    work.into_iter().for_each(|work| numbering.add(work));
    Draft {
        plan: Plan {
            fields: numbering.fields.into_values().collect(),
            ..numbering.plan
        },
        pieces: numbering.pieces,
    }
}

struct Numbering<'a> {
    planner: &'a Planner,
    plan: Plan,
    pieces: Vec<DraftPiece>,

    /// `last` holds each field's present versions.
    fields: BTreeMap<FieldId, Passage>,
    /// The conditions in force, and where their values start.
    walls: Option<(Shared<Walls>, u32)>,
}

impl Numbering<'_> {
    fn version(&mut self, field: FieldId, successor_of: Option<Version>) -> Version {
        self.plan.versions.push(Holding {
            field,
            buffer: 0,
            successor_of,
        });
        Version(self.plan.versions.len() as u32 - 1)
    }

    fn passage(&mut self, field: FieldId) -> &mut Passage {
        if !self.fields.contains_key(&field) {
            let first = (
                self.version(field, None),
                self.plan
                    .exit
                    .has_out(field)
                    .then(|| self.version(field, None)),
            );
            let passage = Passage {
                field,
                gains_in: false,
                gains_out: false,
                gains_spares: 0,
                first,
                last: first,
                is_spent: [false; 2],
                trades: Vec::new(),
            };
            self.fields.insert(field, passage);
        }
        self.fields.get_mut(&field).expect("it has just been added")
    }

    /// Gives a field its in buffer, if it has none.
    fn fill(&mut self, field: FieldId) {
        if !self.plan.exit.is_filled(field) {
            self.plan.exit.fields[field.index()].buffers = 1;
            self.passage(field).gains_in = true;
        }
    }

    /// The version in the in buffer.
    fn newest(&mut self, field: FieldId) -> Version {
        self.passage(field).last.0
    }

    /// The version in the out buffer, which is made now if there is none.
    fn older(&mut self, field: FieldId) -> Version {
        if let Some(older) = self.passage(field).last.1 {
            return older;
        }
        self.fill(field);
        let zeros = self.version(field, None);
        self.plan.exit.fields[field.index()].has_out = true;
        let passage = self.passage(field);
        (passage.gains_out, passage.first.1, passage.last.1) = (true, Some(zeros), Some(zeros));
        zeros
    }

    fn swap(&mut self, field: FieldId) {
        if !self.planner.model[field].auxiliary && self.plan.exit.is_filled(field) {
            let (newest, older) = (self.newest(field), self.older(field));
            self.passage(field).last = (older, Some(newest));
            self.plan.exit.fields[field.index()].is_zero = false;
        }
    }

    fn add(&mut self, work: PlacedWork) {
        let node = match work {
            PlacedWork::Under(walls, values) => {
                for field in FieldId::stored(&self.planner.model) {
                    let treatment = walls.treatment(field);
                    let is_seen = (treatment.has_walls() || treatment.is_shifted())
                        && self.planner.ghosts_are_state(&self.plan.exit, field);
                    self.plan.exit.fields[field.index()].is_zero &=
                        !(treatment.is_altered || is_seen);
                }
                return self.walls = Some((walls, values));
            }
            PlacedWork::Exchange { ghosts, from, rim } => {
                let ghosts = ghosts
                    .into_iter()
                    .map(|(field, reach)| (self.newest(field), reach))
                    .collect();
                Node::Exchange(Exchange { ghosts, from, rim })
            }
            PlacedWork::Wrap(field, axes) => Node::Wrap(self.newest(field), axes),
            PlacedWork::Shift(fields) => return self.shift(&fields),
            PlacedWork::Conditions(jobs) => return self.conditions(jobs),
            PlacedWork::Call(call, wrap, cyclic) => return self.call(&call, wrap, cyclic),
            PlacedWork::Set(output, element, value) => Node::Set(output, element, value),
            PlacedWork::Open(field, side) => {
                self.fill(field);
                if side == Side::Out && !self.planner.model[field].auxiliary {
                    self.older(field);
                }
                return self.plan.exit.fields[field.index()].is_zero = false;
            }
            PlacedWork::Swap(field) => return self.swap(field),
        };
        self.push(node);
    }

    fn walls(&self) -> (Shared<Walls>, u32) {
        (self.walls.clone()).expect("the conditions are named before they are needed")
    }

    /// Adds the launches that shift ghosts. Every rank gets them, even if its box is empty, so that all ranks fuse
    /// alike.
    fn shift(&mut self, fields: &[FieldId]) {
        let (walls, values) = self.walls();
        let add = |this: &mut Self, purpose, fields: &[FieldId], (body, region)| {
            let operand = |&field: &FieldId| (field, FieldOperand::reading(this.newest(field)));
            let operands = fields.iter().map(operand).collect();
            let sources = (&walls.sources[..], values);
            this.push(Node::Launch(launch(
                purpose, body, operands, sources, region,
            )));
        };
        let Some(lines) = Lines::of(&self.planner.model, &self.planner.grid) else {
            for &field in fields {
                self.fill(field);
                for code in walls.shifts.of_coordinate(field) {
                    add(self, Purpose::Shift("wrap_coordinates"), &[field], code);
                }
            }
            return;
        };
        let mut fields = fields.to_vec();
        fields.retain(|&field| self.plan.exit.is_filled(field));
        for fields in fields.chunks(lines.fields) {
            add(
                self,
                Purpose::Shift("gather_lines"),
                fields,
                walls.shifts.gather(&lines, fields),
            );
            self.push(Node::ShareLines(fields.len()));
            add(
                self,
                Purpose::Shift("shear"),
                fields,
                walls.shifts.slide(&lines, fields),
            );
        }
    }

    fn conditions(&mut self, mut jobs: Vec<Job>) {
        let (walls, values) = self.walls();
        let state = &self.plan.exit;
        jobs.retain_mut(|Job { wall, fields, .. }| {
            fields.retain(|&field| state.is_filled(field) || !walls.keeps_zeros(*wall, field));
            !fields.is_empty()
        });
        if jobs.is_empty() {
            return;
        }
        let mut operands = BTreeMap::new();
        for job in &jobs {
            job.fields.iter().for_each(|&field| self.fill(field));
            let footprint = &walls.walls[job.wall].variant.footprint;
            for field in walls.touched(job) {
                let previous = footprint.fields[footprint.field_position(field)]
                    .touches(Side::Out)
                    .then(|| self.older(field));
                let operand = operands.entry(field).or_insert(FieldOperand {
                    read: Some(self.newest(field)),
                    previous,
                    write: None,
                });
                operand.previous = operand.previous.or(previous);
            }
        }
        self.pieces.push(DraftPiece::Wave(Wave {
            walls,
            values,
            jobs,
            operands,
        }));
    }

    fn push(&mut self, node: Node) {
        if let Node::Launch(launch) = &node {
            for version in launch.changed() {
                self.fill(self.plan[version].field);
            }
        }
        self.pieces.push(DraftPiece::Node(node));
    }

    /// Where a call reads the ghosts from which its rays have come, a scan first carries those across the grid,
    /// in a version of its own. This gives the code that reads that instead, and the operands that it gains.
    fn inflows(&mut self, variant: &Variant) -> (Body, Vec<(FieldId, FieldOperand)>) {
        let Planner { model, grid, .. } = self.planner;
        let (mut body, mut operands) = (variant.body.clone(), Vec::new());
        let unused = (FieldId::stored(model).len() as u32..).map(FieldId);
        for ((field, offset), stand_in) in
            scans::reads_upstream(&body, true).into_iter().zip(unused)
        {
            let carried = self.version(field, None);
            let operand = FieldOperand {
                write: Some(carried),
                ..FieldOperand::reading(self.newest(field))
            };
            let carry = launch(
                Purpose::Inflow(variant.kernel),
                scans::inflow(field, offset, model.precision.real()),
                vec![(field, operand)],
                (&[], 0),
                grid.layout.interior_box(),
            );
            self.push(Node::Launch(scans::scanned(self.planner, carry)));
            let read = Op::Upstream {
                field,
                offset,
                to_ghost: true,
            };
            for inst in body.insts.iter_mut().filter(|inst| inst.op == read) {
                inst.op = Op::Tap {
                    field: stand_in,
                    offset: [0; 3],
                };
            }
            operands.push((stand_in, FieldOperand::reading(carried)));
        }
        (body, operands)
    }

    fn call(&mut self, call: &RecordedCall, wrap: [bool; 3], cyclic: Option<[bool; 3]>) {
        let (variant, Planner { model, grid, .. }) = (&*call.variant, self.planner);
        let (body, inflows) = self.inflows(variant);
        let operands: Vec<_> = variant
            .footprint
            .fields
            .iter()
            .map(|used| (used.field, self.operand(variant, used)))
            .chain(inflows)
            .collect();
        let on = |purpose, region| {
            launch(
                purpose,
                body.clone(),
                operands.clone(),
                (&variant.sources, call.values),
                region,
            )
        };
        if let LaunchRole::GhostSums(profile) = variant.role {
            let ArrayKind::Profile(axes) = &model[profile].kind else {
                unreachable!("only a profile has ghosts")
            };
            let regions = directions([0, 1, 2].map(|axis| axes.contains(&axis)));
            let regions = regions
                .map(|direction| grid.to_local(grid.region(direction).intersect(&grid.owned())));
            let launches = regions
                .filter(|region| !region.is_empty())
                .map(|region| on(Purpose::GhostSums(variant.kernel), region));
            return self
                .pieces
                .extend(launches.map(Node::Launch).map(DraftPiece::Node));
        }

        let purpose = if variant.role == LaunchRole::ByHand {
            Purpose::ByHand(variant.kernel)
        } else {
            Purpose::Calls {
                kernels: vec![variant.kernel],
                is_lifted: false,
            }
        };
        let swap = variant.swap(model);
        let written = variant
            .footprint
            .arrays
            .iter()
            .filter(|used| !used.indexed[Side::Out as usize].stores.is_empty());
        let swapped_profiles = written
            .filter(|_| swap != Swap::Nothing)
            .map(|used| used.array)
            .collect();
        let launch = Launch {
            wrap,
            cyclic,
            swapped_profiles,
            ..on(purpose, grid.layout.interior_box())
        };
        self.push(Node::Launch(scans::scanned(self.planner, launch)));

        for &(field, operand) in &operands {
            let Some(written) = operand.write else {
                continue;
            };
            let passage = self.passage(field);
            match passage.last.1 {
                None => passage.last.0 = written,
                Some(_) if swap == Swap::Written => passage.last = (written, Some(passage.last.0)),
                Some(_) => passage.last.1 = Some(written),
            }
        }
        if swap == Swap::Everything {
            FieldId::all(model).for_each(|field| self.swap(field));
        }
    }

    fn operand(&mut self, variant: &Variant, used: &FieldUse) -> FieldOperand {
        let (field, planner) = (used.field, self.planner);
        let newest = self.newest(field);
        let read = used.touches(Side::In).then_some(newest);
        let [stores_in, stores_out] = used.indexed.each_ref().map(|side| !side.stores.is_empty());
        let state = self.plan.exit.fields[field.index()];
        let writes = used.write.is_some() || stores_out;
        self.plan.exit.fields[field.index()].is_zero &= !(writes || stores_in);
        let stays_unfilled = !self.plan.exit.is_filled(field) && !writes && !stores_in;
        if !used.touches(Side::Out) || stays_unfilled {
            return FieldOperand {
                read,
                previous: used.touches(Side::Out).then_some(newest),
                write: None,
            };
        }

        let is_apart = used.write.is_some()
            && (used.reads_off_centre()
                || used.indexed[Side::In as usize].any()
                || taps_after_write(&variant.body, field));
        let replaces_all = variant.role == LaunchRole::Step
            && used.write.is_some_and(|guard| variant.always(guard));
        let shows_old = !replaces_all
            || used.previous
            || used.indexed[Side::Out as usize].any()
            || planner.ghosts_are_state(&self.plan.exit, field);
        let is_unobserved = variant.swap(&planner.model) == Swap::Written
            && !used.indexed.iter().any(|side| side.any())
            && (state.is_zero || !planner.has_history[field.index()]);
        let target = match (planner.model[field].auxiliary, is_apart) {
            (true, false) => Some(newest),
            // An auxiliary field has no out buffer, so a write that cannot be in place goes to a hidden one.
            (true, true) => shows_old.then(|| {
                let copy = self.version(field, None);
                self.push(Node::Copy(newest, copy));
                copy
            }),
            (false, false) if !state.has_out && is_unobserved => Some(newest),
            (false, _) => Some(self.older(field)),
        };
        FieldOperand {
            read,
            previous: target.filter(|_| shows_old),
            write: writes.then(|| self.version(field, target)),
        }
    }
}

pub(super) fn taps_after_write(body: &Body, field: FieldId) -> bool {
    let mut later = body.insts.iter().skip_while(
        |inst| !matches!(inst.op, Op::Write { field: written, .. } if written == field),
    );
    later.any(|inst| matches!(inst.op, Op::Tap { field: tapped, .. } if tapped == field))
}

/// A launch of code that speaks of the model's fields and sources. `operands` are sorted by field. The
/// values of `sources` start at `values` in the stretch.
pub(super) fn launch(
    purpose: Purpose,
    mut body: Body,
    operands: Vec<(FieldId, FieldOperand)>,
    (sources, values): (&[(Source, Type)], u32),
    region: Box3,
) -> Launch {
    let positions: rustc_hash::FxHashMap<Source, u32> = sources
        .iter()
        .map(|&(source, _)| source)
        .zip(values..)
        .collect();
    let mut inputs = Vec::new();
    for inst in &mut body.insts {
        if let Some(field) = inst.op.field_mut() {
            *field = FieldId(operands.partition_point(|(other, _)| other < field) as u32);
        } else if let Op::Source(source) = &mut inst.op
            && !body_tools::is_corner(*source)
        {
            inputs.push(positions[source]);
            *source = Source::Argument(inputs.len() as u32 - 1);
        }
    }
    let operands = operands.into_iter().map(|(_, operand)| operand).collect();
    Launch {
        purpose,
        body,
        operands,
        inputs,
        region,
        wrap: [false; 3],
        cyclic: None,
        swapped_profiles: Vec::new(),
        apart_because: None,
        scan: None,
    }
}
