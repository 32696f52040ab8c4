//! Hands a kernel the output that it is given as an argument, so that the host need not wait for it.
//!
//! ```text
//! advance(stage, 0.5 * next_dt)               advance'(stage)
//! Kernel advance(int stage, real dt)    =>    Kernel advance'(int stage) { dt = 0.5 * next_dt ... }
//! ```
//!
//! The operations are the same, so the bits are. An argument stays with the host if the kernel is
//! specialised on it, or would repeat much work at every vertex that the host does once.

use alfven_ir::{
    Binary, Body, Command, Finish, Model, Op, Place, Side, Source, Unary, Value, passes,
};
use rustc_hash::FxHashMap;

use crate::body_tools;

/// How many operations may move from the host into the kernel. A division or a function counts as many.
const MOST_OPERATIONS: usize = 24;
const DEAR_OPERATION: usize = 10;

/// The new body of a `ComputeSteps`, and the new code of its calls of kernels, which are counted from 0.
pub(super) fn outputs(model: &Model, steps: &Body) -> (Body, FxHashMap<usize, Body>) {
    let (mut changed, mut codes, mut calls) = (steps.clone(), FxHashMap::default(), 0..);
    for (call, inst) in steps.iter() {
        let Op::Command {
            command: Command::Call(kernel),
            operands,
            ..
        } = &inst.op
        else {
            continue;
        };
        let (number, kernel) = (calls.next().unwrap_or_default(), &model[*kernel].body);
        let on_device = values_on_device(model, steps, call);
        let is_forwarded = |(argument, operand): (usize, &Value)| {
            on_device[operand.index()]
                && steps[*operand].ty.is_float()
                && is_cheap_to_take(kernel, argument as u32, steps, *operand, &on_device)
        };
        let forwarded: Vec<bool> = operands.iter().enumerate().map(is_forwarded).collect();
        if forwarded.contains(&true) {
            let (code, new_operands) =
                with_outputs(kernel, steps, operands, &forwarded, &on_device);
            codes.insert(number, code);
            if let Op::Command { operands, .. } = &mut changed.insts[call.index()].op {
                *operands = new_operands;
            }
        }
    }
    (passes::prune(&changed), codes)
}

/// For each value before a call, whether it follows from an output that still holds what was fetched.
fn values_on_device(model: &Model, steps: &Body, call: Value) -> Vec<bool> {
    let mut on_device: Vec<bool> = Vec::new();
    for (value, inst) in steps.iter().take(call.index()) {
        on_device.push(match inst.op {
            Op::Fetch { output, index, .. } => {
                let may_change = |op: &Op| match *op {
                    Op::Command {
                        command: Command::Call(kernel),
                        ..
                    } => {
                        let mut insts = model[kernel].body.insts.iter();
                        insts.any(
                            |inst| matches!(inst.op, Op::Reduce { target, .. } if target == output),
                        )
                    }
                    Op::Command { command, .. } => {
                        matches!(
                            command,
                            Command::Run(_) | Command::Set(_) | Command::Operate(_)
                        )
                    }
                    _ => matches!(op, Op::Loop | Op::Repeat(_)),
                };
                steps.constant(index).is_some()
                    && model[output].name != super::operations::WALLS_OUTPUT
                    && !steps.insts[value.index()..call.index()]
                        .iter()
                        .any(|inst| may_change(&inst.op))
            }
            Op::Entry { .. } => false,
            ref op => {
                op.is_arithmetic()
                    && op
                        .operands()
                        .iter()
                        .any(|operand| on_device[operand.index()])
            }
        });
    }
    on_device
}

/// The values from which `value` is computed on the device, in order, with itself.
fn expression(steps: &Body, value: Value, on_device: &[bool]) -> Vec<Value> {
    let (mut found, mut pending) = (std::collections::BTreeSet::new(), vec![value]);
    while let Some(next) = pending.pop() {
        if on_device[next.index()]
            && found.insert(next)
            && !matches!(steps[next].op, Op::Fetch { .. })
        {
            pending.extend(steps[next].op.operands());
        }
    }
    Vec::from_iter(found)
}

fn is_cheap_to_take(
    kernel: &Body,
    argument: u32,
    steps: &Body,
    operand: Value,
    on_device: &[bool],
) -> bool {
    let depends = body_tools::dependents(kernel, |_, op| {
        *op == Op::Source(Source::Argument(argument))
    });
    let uniform = kernel.uniform_values();
    let was_on_host = |value: Value| depends[value.index()] && uniform[value.index()];
    let is_needed_by_host = kernel.iter().any(|(value, inst)| match inst.op {
        Op::Reduce {
            finish: Finish::Over(operand) | Finish::RootOfTimes(operand),
            ..
        } => depends[operand.index()],
        _ => was_on_host(value) && !inst.ty.is_float(),
    });
    let cost = |op: &Op| match op {
        Op::Call(..) | Op::Binary(Binary::Div, ..) | Op::Unary(Unary::Sqrt, _) => DEAR_OPERATION,
        _ => 1,
    };
    let in_kernel = kernel
        .iter()
        .filter(|&(value, _)| was_on_host(value))
        .map(|(_, inst)| cost(&inst.op));
    let in_call = expression(steps, operand, on_device)
        .into_iter()
        .map(|value| cost(&steps[value].op));
    !is_needed_by_host && in_kernel.chain(in_call).sum::<usize>() <= MOST_OPERATIONS
}

/// The kernel that computes the forwarded arguments itself, and the operands of its call.
fn with_outputs(
    kernel: &Body,
    steps: &Body,
    operands: &[Value],
    forwarded: &[bool],
    on_device: &[bool],
) -> (Body, Vec<Value>) {
    let (mut code, mut new_operands, mut moved) = (
        Body::default(),
        Vec::new(),
        FxHashMap::<Value, Value>::default(),
    );
    let mut in_code = |code: &mut Body, value: Value| {
        let at = steps[value].at;
        let mut from_host = |code: &mut Body, value: Value| {
            let op = steps
                .constant(value)
                .map_or_else(|| new_argument(&mut new_operands, value), Op::Const);
            body_tools::push(code, op, steps[value].ty, at)
        };
        for part in expression(steps, value, on_device) {
            let op = match steps[part].op {
                Op::Fetch { output, index, .. } => {
                    Op::Load(Place::Array(output, Side::In, from_host(code, index)))
                }
                ref op => op.map(|operand| {
                    moved
                        .get(&operand)
                        .copied()
                        .unwrap_or_else(|| from_host(code, operand))
                }),
            };
            moved.insert(part, body_tools::push(code, op, steps[part].ty, at));
        }
        moved.get(&value).copied()
    };
    let computed: Vec<Option<Value>> = operands
        .iter()
        .zip(forwarded)
        .map(|(&operand, &is_forwarded)| {
            is_forwarded.then(|| in_code(&mut code, operand)).flatten()
        })
        .collect();

    let arguments = operands
        .iter()
        .zip(computed)
        .map(|(&operand, computed)| match computed {
            Some(value) => body_tools::same_as(value),
            None => new_argument(&mut new_operands, operand),
        });
    let arguments: Vec<Op> = arguments.collect();
    body_tools::append(&mut code, kernel, |op| match op {
        Op::Source(Source::Argument(number)) => arguments[number as usize].clone(),
        op => op,
    });
    (body_tools::tidy(&code), new_operands)
}

fn new_argument(operands: &mut Vec<Value>, operand: Value) -> Op {
    operands.push(operand);
    Op::Source(Source::Argument(operands.len() as u32 - 1))
}
