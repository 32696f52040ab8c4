//! Helpers on the IR's bodies: what a body depends on, and how to append one to another.

use alfven_ir::{
    ArrayKind, Binary, Body, Inst, Location, Model, Op, ParameterId, Place, Source, Type, Value,
};

/// For each value, whether `is_seed` picks it or it is computed from one that `is_seed` picks.
pub(crate) fn dependents(body: &Body, is_seed: impl Fn(Value, &Op) -> bool) -> Vec<bool> {
    let mut depends: Vec<bool> = body
        .iter()
        .map(|(value, inst)| is_seed(value, &inst.op))
        .collect();
    loop {
        let (mut open, mut goes_round) = (Vec::new(), false);
        for (value, inst) in body.iter() {
            depends[value.index()] |= inst
                .op
                .operands()
                .iter()
                .any(|operand| depends[operand.index()]);
            match &inst.op {
                &Op::Store {
                    place: Place::Local(array, _),
                    ..
                } if depends[value.index()] => {
                    goes_round |= !std::mem::replace(&mut depends[array.index()], true);
                }
                Op::Loop => open.push(value.index() + 1),
                Op::Repeat(next) => {
                    let first = open.pop().expect("a loop is open");
                    // Whatever decides the number of trips also decides every value that the loop carries.
                    for (carried, next) in (first..).zip(next) {
                        let is_reached = depends[next.index()] || depends[first];
                        goes_round |= is_reached && !depends[carried];
                        depends[carried] |= is_reached;
                    }
                }
                _ => {}
            }
        }
        if !goes_round {
            return depends;
        }
    }
}

/// The sources that a body reads, without repeats. The corners of the launched box are left out.
pub(crate) fn sources(body: &Body) -> Vec<(Source, Type)> {
    let mut seen = rustc_hash::FxHashSet::default();
    let read = body.insts.iter().filter_map(|inst| match inst.op {
        Op::Source(source) if !is_corner(source) && seen.insert(source) => Some((source, inst.ty)),
        _ => None,
    });
    read.collect()
}

pub(crate) fn is_corner(source: Source) -> bool {
    matches!(source, Source::BoxStart(_) | Source::BoxEnd(_))
}

/// Whether a body reads a source that `test` picks.
pub(crate) fn reads(body: &Body, test: impl Fn(Source) -> bool) -> bool {
    body.insts
        .iter()
        .any(|inst| matches!(inst.op, Op::Source(source) if test(source)))
}

/// Whether a body gives the same at a vertex on whichever rank it runs. It may use no `local` source, no index but the
/// global one, and no array that each rank has for itself.
pub(crate) fn is_portable(body: &Body, model: &Model, local: &[Source]) -> bool {
    let offset = ParameterId::named(model, crate::grid::RANK_OFFSET);
    let is_global_index = |index: Value, step: Value| match (&body[index].op, &body[step].op) {
        (&Op::Vertex(axis), &Op::Source(Source::Parameter(parameter, leaf))) => {
            Some(parameter) == offset && leaf == axis.into()
        }
        _ => false,
    };
    let is_local = |value: &Value| match body[*value].op {
        Op::Vertex(_) => true,
        Op::Source(source) => local.contains(&source),
        Op::Entry { array, .. } | Op::Load(Place::Array(array, ..)) => !matches!(
            model[array].kind,
            ArrayKind::Constant | ArrayKind::Output { global: true }
        ),
        _ => false,
    };
    body.insts.iter().all(|inst| match inst.op {
        Op::Binary(Binary::Add, a, b) if is_global_index(a, b) || is_global_index(b, a) => true,
        ref op => !op.operands().iter().any(is_local),
    })
}

/// Appends an instruction as it stands.
pub(crate) fn push(body: &mut Body, op: Op, ty: Type, at: Location) -> Value {
    body.insts.push(Inst { op, ty, at });
    Value(body.insts.len() as u32 - 1)
}

/// Appends `other`, with each operation passed through `adapt`.
pub(crate) fn append(body: &mut Body, other: &Body, mut adapt: impl FnMut(Op) -> Op) {
    let start = body.insts.len() as u32;
    for inst in &other.insts {
        let op = adapt(inst.op.map(|value| Value(start + value.0)));
        body.insts.push(Inst { op, ..*inst });
    }
}

/// An operation that stands for a value which is already there. [`tidy`] removes it.
pub(crate) fn same_as(value: Value) -> Op {
    Op::Convert(value)
}

/// Takes an effect out of its place in a body.
pub(crate) fn take_effect(inst: &mut Inst) -> Op {
    std::mem::replace(&mut inst.op, Op::Const(false.into()))
}

/// Shares equal values, folds constants and removes what is unused.
pub(crate) fn tidy(body: &Body) -> Body {
    alfven_ir::passes::rewrite(body, |_, _, _| None)
}
