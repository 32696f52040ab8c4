//! Fuses launches. This is the one place that says when that is legal; a back end says only how many runs
//! of a launch it can do at once.
//!
//! A call that reads only centres joins the stencil call before it. The second pass of a two-pass
//! Runge-Kutta stage then costs no trip through memory:
//!
//! ```text
//! launch rate: taps F.0, writes F.2                launch rate + update: taps F.0, writes F.2 and F.3
//! launch update: reads F.2, F.0, writes F.3   =>       where F.3 = F.0 + beta * F.2 stays in registers
//! ```
//!
//! Every operation of both stays as it is. A version that nothing else needs is not stored at all. A call
//! that taps neighbours cannot join, since they may not have been computed yet.

use alfven_ir::{Body, FieldId, Footprint, Inst, Op, Source, Value};

use super::{Periodic, Planner};
use crate::plan::{Launch, Node, Operand, Plan, Purpose, Version};
use crate::{State, flow};

pub(super) fn fuse(planner: &Planner, mut plan: Plan) -> Plan {
    let last_uses = plan.last_uses();
    let mut nodes: Vec<Node> = Vec::new();
    for (position, mut node) in std::mem::take(&mut plan.nodes).into_iter().enumerate() {
        let earlier = nodes.iter().rposition(|node| node.calls().is_some());
        if let (
            Some(earlier),
            Node::Launch(
                second @ Launch {
                    purpose: Purpose::Calls(_),
                    ..
                },
            ),
        ) = (earlier, &mut node)
        {
            let is_adjacent = earlier + 1 == nodes.len();
            let Node::Launch(first) = &mut nodes[earlier] else {
                unreachable!("it has calls")
            };
            second.apart_because = obstacle(planner, &plan, first, second, is_adjacent);
            if second.apart_because.is_none() {
                let is_needed = |version: Version| last_uses[version.0 as usize] > Some(position);
                *first = join(&plan, first, second, is_needed);
                continue;
            }
        }
        nodes.push(node);
    }
    Plan { nodes, ..plan }
}

/// Says of the calls that would have been fused why they are not.
pub(super) fn note_lack_of_memory(plan: &mut Plan) {
    for node in plan
        .nodes
        .iter_mut()
        .filter(|node| node.calls().is_some())
        .skip(1)
    {
        if let Node::Launch(launch) = node {
            launch.apart_because = Some("memory is too short for the buffers that fusing takes");
        }
    }
}

/// Why `second` cannot run within the launch of `first`.
fn obstacle(
    planner: &Planner,
    plan: &Plan,
    first: &Launch,
    second: &Launch,
    is_adjacent: bool,
) -> Option<&'static str> {
    let [earlier, later] = [first, second].map(|launch| Footprint::of(&launch.body));
    let has_stencil =
        |footprint: &Footprint| footprint.fields.iter().any(|used| used.reads_off_centre());
    let waits_for = |target| {
        later.arrays.iter().any(|used| used.array == target)
            || later.reductions.iter().any(|other| other.target == target)
    };
    let has_own_images =
        planner.target.periodic == Periodic::StoresImages && first.wrap != second.wrap;
    Some(match () {
        () if has_stencil(&later) => "it reads neighbours",
        () if earlier
            .reductions
            .iter()
            .any(|reduction| waits_for(reduction.target)) =>
        {
            "it waits for a reduction"
        }
        () if !is_adjacent => "other work must come between",
        () if !has_stencil(&earlier) => "the call before it has no stencil to hide it in",
        () if has_own_images || flow::reads(&second.body, flow::is_corner) => {
            "it must be launched in another way"
        }
        () => {
            return hindrance(planner, plan, first, &earlier)
                .or(hindrance(planner, plan, second, &later));
        }
    })
}

/// What a launch does besides reducing, and replacing fields at every vertex.
fn hindrance(
    planner: &Planner,
    plan: &Plan,
    launch: &Launch,
    footprint: &Footprint,
) -> Option<&'static str> {
    let is_partial = |guard| launch.body.constant(guard).is_none();
    let has_kept_ghosts =
        |operand: &Operand| planner.ghosts_are_state(&plan.exit, plan[operand.sides()[0]].field);
    let mut array_sides = footprint.arrays.iter().flat_map(|used| &used.indexed);
    Some(match () {
        () if footprint.prints => "a kernel prints",
        () if footprint
            .fields
            .iter()
            .flat_map(|used| &used.indexed)
            .any(|side| side.any()) =>
        {
            "a kernel indexes a field"
        }
        () if array_sides.any(|side| !side.stores.is_empty()) => "a kernel stores to an array",
        () if footprint
            .fields
            .iter()
            .filter_map(|used| used.write)
            .any(is_partial) =>
        {
            "only some vertices write"
        }
        () if launch.operands.iter().any(has_kept_ghosts) => "the ghosts of a field are state",
        () => return None,
    })
}

/// One launch for two. `is_needed` says whether anything after them reads a version.
fn join(
    plan: &Plan,
    first: &Launch,
    second: &Launch,
    is_needed: impl Fn(Version) -> bool,
) -> Launch {
    let (mut body, mut operands) = (first.body.clone(), first.operands.clone());
    // Writes come last, so that a field which is written in place has been read by then.
    let mut writes = take_writes(&mut body, 0, &first.operands);
    operands
        .iter_mut()
        .for_each(|operand| operand.write = operand.write.filter(|&version| is_needed(version)));

    let mut read = |version: Version, as_previous: bool| {
        let find = |test: &dyn Fn(&Operand) -> bool| {
            operands
                .iter()
                .position(test)
                .map(|found| FieldId(found as u32))
        };
        if let Some(write) = writes.iter().find(|write| write.version == version) {
            return flow::same_as(write.value);
        } else if let Some(field) = find(&|operand| operand.read == Some(version)) {
            return Op::Tap {
                field,
                offset: [0; 3],
            };
        } else if let Some(field) = find(&|operand| operand.previous == Some(version)) {
            return Op::Previous(field);
        }
        let field = FieldId(operand_for(
            plan,
            &mut operands,
            version,
            |operand| match as_previous {
                true => operand.previous.is_none() && operand.write.is_none(),
                false => operand.read.is_none(),
            },
        ));
        if as_previous {
            operands[field.index()].previous = Some(version);
            return Op::Previous(field);
        }
        operands[field.index()].read = Some(version);
        Op::Tap {
            field,
            offset: [0; 3],
        }
    };
    let start = body.insts.len();
    flow::append(&mut body, &second.body, |op| match op {
        Op::Source(Source::Argument(number)) => {
            Op::Source(Source::Argument(first.inputs.len() as u32 + number))
        }
        Op::Tap { field, .. } => read(
            second.operands[field.index()]
                .read
                .expect("a tap has a version"),
            false,
        ),
        Op::Previous(field) => read(
            second.operands[field.index()]
                .previous
                .expect("`previous` has a version"),
            true,
        ),
        op => op,
    });
    writes.extend(take_writes(&mut body, start, &second.operands));

    for Write {
        version,
        value,
        inst,
    } in writes.into_iter().filter(|write| is_needed(write.version))
    {
        let field = operands
            .iter()
            .position(|operand| operand.write == Some(version))
            .map(|found| found as u32);
        // A write takes the buffer of its operand's `previous`, which nothing may need afterwards.
        let is_free = |operand: &Operand| {
            operand.write.is_none() && !operand.previous.is_some_and(&is_needed)
        };
        let field =
            FieldId(field.unwrap_or_else(|| operand_for(plan, &mut operands, version, is_free)));
        operands[field.index()].write = Some(version);
        let guard = inst.op.guard().expect("a write has a guard");
        body.insts.push(Inst {
            op: Op::Write {
                field,
                value,
                guard,
            },
            ..inst
        });
    }

    let kernels = [first, second]
        .into_iter()
        .flat_map(|launch| match &launch.purpose {
            Purpose::Calls(kernels) => kernels.clone(),
            _ => unreachable!("only calls are fused"),
        });
    let inputs = [&first.inputs[..], &second.inputs].concat();
    let (body, operands) = without_idle_operands(flow::tidy(&body), operands);
    Launch {
        purpose: Purpose::Calls(kernels.collect()),
        body,
        operands,
        inputs,
        ..first.clone()
    }
}

struct Write {
    version: Version,
    value: Value,
    inst: Inst,
}

/// Takes out the writes from `start` on.
fn take_writes(body: &mut Body, start: usize, operands: &[Operand]) -> Vec<Write> {
    let writes = body.insts[start..].iter_mut().filter_map(|inst| {
        let Op::Write { field, value, .. } = inst.op else {
            return None;
        };
        let version = operands[field.index()]
            .write
            .expect("a write has a version");
        Some(Write {
            version,
            value,
            inst: Inst {
                op: flow::take_effect(inst),
                ..*inst
            },
        })
    });
    writes.collect()
}

/// The number of an operand of the version's field that `suits`, or else of a new one.
fn operand_for(
    plan: &Plan,
    operands: &mut Vec<Operand>,
    version: Version,
    suits: impl Fn(&Operand) -> bool,
) -> u32 {
    let is_of_field = |operand: &Operand| {
        [operand.read, operand.previous, operand.write]
            .into_iter()
            .flatten()
            .any(|other| plan[other].field == plan[version].field)
    };
    let found = operands
        .iter()
        .position(|operand| is_of_field(operand) && suits(operand));
    found.unwrap_or_else(|| {
        operands.push(Operand {
            read: None,
            previous: None,
            write: None,
        });
        operands.len() - 1
    }) as u32
}

/// Drops what the code no longer reads, and numbers the other operands anew.
fn without_idle_operands(mut body: Body, operands: Vec<Operand>) -> (Body, Vec<Operand>) {
    let used = Footprint::of(&body).fields;
    for field in body.insts.iter_mut().filter_map(|inst| inst.op.field_mut()) {
        *field = FieldId(used.partition_point(|other| other.field < *field) as u32);
    }
    let operands = used.iter().map(|used| {
        let Operand {
            read,
            previous,
            write,
        } = operands[used.field.index()];
        Operand {
            read: read.filter(|_| !used.taps.is_empty()),
            previous: previous.filter(|_| used.previous),
            write,
        }
    });
    (body, operands.collect())
}

/// See [`Plan::repeats`].
pub(super) fn repeats(planner: &Planner, plan: &Plan, entry: &State) -> bool {
    let [
        Node::Launch(
            launch @ Launch {
                purpose: Purpose::Calls(_),
                ..
            },
        ),
    ] = &plan.nodes[..]
    else {
        return false;
    };
    let footprint = Footprint::of(&launch.body);
    let alternates = |passage: &crate::plan::Passage| {
        let is_its = |version: Version| plan[version].field == passage.field;
        let mut operands = launch
            .operands
            .iter()
            .filter(|operand| is_its(operand.sides()[0]));
        match (
            operands.next().and_then(|operand| operand.write),
            operands.next(),
        ) {
            (_, Some(_)) => false,
            (None, None) => passage.last == passage.first,
            (Some(written), None) => {
                passage.last == (written, Some(passage.first.0)) && passage.trades == [[0, 1]]
            }
        }
    };
    !planner.target.is_literal
        && plan.exit == *entry
        && (0..3).all(|axis| launch.wrap[axis] || planner.grid.ghosts()[axis] == 0)
        && footprint.reductions.is_empty()
        && hindrance(planner, plan, launch, &footprint).is_none()
        && plan.fields.iter().all(alternates)
}
