//! Fused routines, in which a vertex takes values that other vertices compute.
//!
//! Each such value is a *stage*, which is computed where it is asked for, once for each vertex.

use super::AtVertex;
use crate::backend::{Launch, host};
use alfven_ir::interpreter::{Effect, Interpreter, Machine, Read, results};
use alfven_ir::{Body, Geometry, Offset, Op, Routine, Scalar, Side, Type, Value, passes};
use rustc_hash::FxHashMap;

/// A routine in which each [`Op::Shifted`] has become a slot, numbered on from those of the launch.
struct StagedRoutine {
    /// What each of those slots stands for.
    shifts: Vec<(Value, Offset)>,
    /// The code that has each stage as its result.
    bodies: FxHashMap<Value, Body>,
}

struct AtStagedVertex<'a> {
    memory: AtVertex<'a>,
    stages: &'a StagedRoutine,
    known: FxHashMap<(Value, [i32; 3]), Scalar>,
}

pub(super) fn run(routine: &Routine, geometry: &Geometry, launch: &Launch) {
    let (mut body, mut shifts) = (routine.body.clone(), Vec::new());
    for inst in &mut body.insts {
        if let Op::Shifted { value, offset } = inst.op {
            inst.op = Op::Slot((launch.slots.len() + shifts.len()) as u32);
            shifts.push((value, offset));
        }
    }
    let mut bodies = FxHashMap::default();
    for &(stage, _) in &shifts {
        body.results = vec![stage];
        bodies
            .entry(stage)
            .or_insert_with(|| passes::keep_effects(&body, |_| false));
    }
    body.results.clear();
    let (body, stages) = (passes::prune(&body), StagedRoutine { shifts, bodies });

    let mut machine = AtStagedVertex {
        memory: AtVertex {
            routine,
            geometry,
            launch,
            vertex: [0; 3],
        },
        stages: &stages,
        known: FxHashMap::default(),
    };
    let mut interpreter = Interpreter::new(&body);
    for vertex in launch.region.points() {
        machine.memory.vertex = vertex;
        interpreter.run(&mut machine);
    }
}

impl AtStagedVertex<'_> {
    fn shifted(&mut self, (stage, offset): (Value, Offset)) -> Scalar {
        let here = self.memory.vertex;
        let there = std::array::from_fn(|axis| here[axis] + i32::from(offset[axis]));
        if let Some(&known) = self.known.get(&(stage, there)) {
            return known;
        }
        self.memory.vertex = there;
        let value = results(&self.stages.bodies[&stage], self)[0];
        self.memory.vertex = here;
        self.known.insert((stage, there), value);
        value
    }
}

impl Machine for AtStagedVertex<'_> {
    fn read(&mut self, what: Read, ty: Type) -> Scalar {
        let AtVertex {
            routine,
            geometry,
            launch,
            vertex,
        } = self.memory;
        match what {
            Read::Slot(slot) if slot as usize >= launch.slots.len() => {
                self.shifted(self.stages.shifts[slot as usize - launch.slots.len()])
            }
            // It may lie in the margin, or far beyond a wall, where its value means nothing.
            Read::Tap(field, offset) => {
                let sides = launch.fields[routine.footprint.field_position(field)];
                let index = geometry.layout.stored_at(geometry.tapped(vertex, offset));
                let found = (index < geometry.layout.len)
                    .then(|| host::load(sides[Side::In as usize], ty, index));
                found.flatten().unwrap_or(Scalar::zero(ty))
            }
            _ => self.memory.read(what, ty),
        }
    }

    fn apply(&mut self, effect: Effect) {
        self.memory.apply(effect);
    }
}
