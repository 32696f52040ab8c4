//! Builds what one thread computes in one trip of the march: the routine, copied for each of the
//! thread's points and each stage, with everything from planes that have left shared memory carried
//! in registers.
//!
//! ```text
//! c * (F[x+1, z-1] - F[x-1, z-1])   becomes   carried,  and for the next trip
//!                                             carried = c * (F[x+1, z] - F[x-1, z])
//! ```
//!
//! The difference in the centre plane is one that an x derivative needs anyway, so the lower half of
//! a mixed derivative costs no load. The operations are the same, so the bits are too.
//!
//! The result is a body whose taps and writes name *ports* in place of fields.

use super::carrying::{TapHeights, tap_heights};
use super::plane_storage::{FieldSide, Head, PlaneStorage, RingMember, TapSupply};
use crate::ptx::order::Residence;
use alfven_ir::{Body, Builder, FieldId, Op, Routine, Side, Type, Value, passes::keep_effects};
use rustc_hash::FxHashMap;

/// One of a thread's vertices, counted from its first.
pub type Point = [i32; 2];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum InputPort {
    /// From a ring, at x and y counted from the thread's first point, and at a height.
    Shared(RingMember, [i32; 3]),
    /// From global memory, at a height.
    Global(FieldSide, Point, i32),
    /// What the thread that many threads away published in the last trip.
    Published(usize, [i32; 2]),
    Carried(usize),
    /// A local index: the axis, and the step along it from the thread's first point.
    Vertex(usize, i32),
    /// Whether this row of points lies in the box.
    Inside(i32),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OutputPort {
    /// A field, by its position in the footprint.
    Field(usize, Point),
    Publish(usize),
    Carried(usize),
}

/// The code of one trip, and what its ports stand for.
pub struct Trip {
    pub body: Body,
    pub inputs: Vec<InputPort>,
    pub outputs: Vec<OutputPort>,
    /// The type of each carried register.
    pub carried: Vec<Type>,
    /// How many values a thread publishes.
    pub published: usize,
}

impl Trip {
    pub fn new(routine: &Routine, storage: &PlaneStorage) -> Self {
        let mut builder = TripBuilder {
            routine,
            storage,
            tap_heights: storage
                .stages
                .heights
                .iter()
                .map(|&stage| (stage, tap_heights(routine, storage, stage)))
                .collect(),
            source: &routine.body,
            b: Builder::new(),
            inputs: Numbered::default(),
            outputs: Vec::new(),
            carried: Numbered::default(),
            published: Numbered::default(),
            produced: FxHashMap::default(),
            raised: FxHashMap::default(),
        };
        let [across, along] = storage.march.points.map(|points| points as i32);
        for &stage in &storage.stages.heights {
            let needed = storage.stages.needed(&routine.body, stage, |value| {
                builder.tap_heights[&stage][value.index()].is_carried(0)
            });
            for point in (0..along).flat_map(|y| (0..across).map(move |x| [x, y])) {
                builder.copy(
                    Instance {
                        stage,
                        point,
                        raised: 0,
                    },
                    &needed,
                );
            }
        }
        builder.finish()
    }

    /// The part of the body that only prepares later trips.
    pub fn warm_up(&self) -> Body {
        keep_effects(&self.body, |op| self.stays(op))
    }
}

impl Residence for Trip {
    fn is_resident(&self, op: &Op) -> bool {
        matches!(op, Op::Tap { field, .. } if matches!(self.inputs[field.index()], InputPort::Carried(_) | InputPort::Global(..)))
    }

    fn is_by_product(&self, op: &Op) -> bool {
        self.stays(op)
    }

    /// A value that is handed to a later trip keeps its register to the end.
    fn stays(&self, op: &Op) -> bool {
        matches!(op, Op::Write { field, .. } if !matches!(self.outputs[field.index()], OutputPort::Field(..)))
    }
}

/// Distinct items, numbered in order of first mention.
struct Numbered<T> {
    items: Vec<T>,
    numbers: FxHashMap<T, usize>,
}

impl<T> Default for Numbered<T> {
    fn default() -> Self {
        Numbered {
            items: Vec::new(),
            numbers: FxHashMap::default(),
        }
    }
}

impl<T: Copy + Eq + std::hash::Hash> Numbered<T> {
    fn number(&mut self, item: T) -> usize {
        *self.numbers.entry(item).or_insert_with(|| {
            self.items.push(item);
            self.items.len() - 1
        })
    }
}

/// One copy of the routine.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Instance {
    /// The height of its stage.
    stage: i32,
    point: Point,
    /// How far above the stage's own plane it is.
    raised: i32,
}

/// A value at one vertex.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Sample {
    origin: SampleSource,
    at: [i32; 3],
    /// The type in which it is used and carried. That of a narrow field may be wider than in memory.
    ty: Type,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum SampleSource {
    Memory(FieldSide),
    Staged(Value),
}

/// What a register receives for the next trip.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Carry {
    Sample(Sample),
    Value(Instance, Value),
}

struct TripBuilder<'a> {
    routine: &'a Routine,
    storage: &'a PlaneStorage,
    source: &'a Body,
    /// By stage.
    tap_heights: FxHashMap<i32, Vec<TapHeights>>,
    b: Builder,
    inputs: Numbered<InputPort>,
    outputs: Vec<OutputPort>,
    carried: Numbered<(Carry, Type)>,
    /// Staged values, as are the keys of `produced`.
    published: Numbered<(Value, Point)>,
    produced: FxHashMap<(Value, Point), Value>,
    raised: FxHashMap<(Instance, Value), Value>,
}

impl TripBuilder<'_> {
    fn input(&mut self, input: InputPort, ty: Type) -> Value {
        let port = self.inputs.number(input);
        self.b.tap(FieldId(port as u32), [0; 3], ty)
    }

    fn output(&mut self, output: OutputPort, value: Value, guard: Value) {
        self.b.effect(Op::Write {
            field: FieldId(self.outputs.len() as u32),
            value,
            guard,
        });
        self.outputs.push(output);
    }

    fn carry(&mut self, carry: Carry, ty: Type) -> Value {
        let register = self.carried.number((carry, ty));
        self.input(InputPort::Carried(register), ty)
    }

    fn copy(&mut self, instance: Instance, needed: &[bool]) {
        let (source, stages) = (self.source, &self.storage.stages);
        let inside = self.input(InputPort::Inside(instance.point[1]), Type::Bool);
        let mut renamed = vec![Value(0); source.insts.len()];
        for (value, inst) in source.iter().filter(|(value, _)| needed[value.index()]) {
            let mut op = inst.op.map(|operand| renamed[operand.index()]);
            match &mut op {
                _ if stages.source(source, value, instance.stage).is_some() => {
                    renamed[value.index()] =
                        self.leaf(instance, value).expect("it comes from a stage");
                }
                Op::Loop => {
                    let carried = source.loop_at(value.index()).carried;
                    let mut initial: Vec<Value> = source.insts[carried.clone()]
                        .iter()
                        .map(|inst| renamed[inst.op.operands()[0].index()])
                        .collect();
                    // Points outside the box hold meaningless data, on which a loop might never end. Stages need
                    // their rims, and have only the loops of elementary functions, which always do.
                    if !source.is_staged() {
                        initial[0] = self.b.and(initial[0], inside);
                    }
                    renamed[carried].copy_from_slice(&self.b.begin_loop(&initial));
                }
                Op::Carried(_) => {}
                Op::Repeat(next) => self.b.end_loop(std::mem::take(next)),
                &mut Op::Write {
                    field,
                    value,
                    guard,
                } => self.output(
                    OutputPort::Field(self.routine.footprint.field_position(field), instance.point),
                    value,
                    guard,
                ),
                Op::Store { guard, .. } | Op::Reduce { guard, .. } | Op::Print { guard, .. } => {
                    *guard = self.b.and(*guard, inside);
                    self.b.effect(op);
                }
                _ => {
                    renamed[value.index()] = self
                        .leaf(instance, value)
                        .unwrap_or_else(|| self.b.push(op, inst.ty))
                }
            }
        }
        for (value, _) in source
            .iter()
            .filter(|&(value, _)| stages.height_of(value) == Some(instance.stage))
        {
            self.produced
                .insert((value, instance.point), renamed[value.index()]);
        }
    }

    /// A value that is not computed from its operands in this trip.
    fn leaf(&mut self, instance: Instance, value: Value) -> Option<Value> {
        let Instance {
            stage,
            point,
            raised,
        } = instance;
        let inst = &self.source[value];
        if self.tap_heights[&stage][value.index()].is_carried(raised) {
            return Some(self.carry(
                Carry::Value(
                    Instance {
                        raised: raised + 1,
                        ..instance
                    },
                    value,
                ),
                inst.ty,
            ));
        }
        let memory = |field, side| {
            SampleSource::Memory((self.routine.footprint.field_position(field), side))
        };
        let (origin, [x, y, z]) = match (
            self.storage.stages.source(self.source, value, stage),
            &inst.op,
        ) {
            (Some((staged, offset)), _) => (SampleSource::Staged(staged), offset),
            (None, &Op::Vertex(axis)) => {
                let step = [point[0], point[1], stage + raised][usize::from(axis)];
                return Some(self.input(InputPort::Vertex(axis.into(), step), Type::Int));
            }
            (None, &Op::Tap { field, offset }) => (memory(field, Side::In), offset.map(i32::from)),
            (None, &Op::Previous(field)) => (memory(field, Side::Out), [0; 3]),
            _ => return None,
        };
        Some(self.sample(Sample {
            origin,
            at: [point[0] + x, point[1] + y, stage + raised + z],
            ty: inst.ty,
        }))
    }

    fn sample(&mut self, sample: Sample) -> Value {
        let [x, y, height] = sample.at;
        let [across, along] = self.storage.march.points.map(|points| points as i32);
        let (thread, point) = (
            [x.div_euclid(across), y.div_euclid(along)],
            [x.rem_euclid(across), y.rem_euclid(along)],
        );
        let is_own = thread == [0, 0];
        let input = match sample.origin {
            SampleSource::Staged(value) => {
                let newest = self.storage.stages.height_of(value).expect("it is staged");
                if is_own && height == newest {
                    return self.produced[&(value, point)];
                }
                (!is_own && height == self.storage.stages.published_at(value))
                    .then(|| InputPort::Published(self.published.number((value, point)), thread))
            }
            SampleSource::Memory(buffer) => {
                match self.storage.supplies[buffer.0][buffer.1 as usize] {
                    TapSupply {
                        queue: Some((newest, head)),
                        ..
                    } if is_own => (height == newest).then_some(match head {
                        Head::Shared(member) => InputPort::Shared(member, sample.at),
                        Head::Global(buffer) => InputPort::Global(buffer, point, height),
                    }),
                    TapSupply { planes, .. } => planes
                        .filter(|planes| height >= self.storage.rings[planes.ring].shape.lowest)
                        .map(|planes| InputPort::Shared(planes, sample.at)),
                }
            }
        };
        let held = match sample.origin {
            SampleSource::Memory((field, _)) => self.storage.elements[field],
            SampleSource::Staged(_) => sample.ty,
        };
        match input {
            Some(input) => {
                let value = self.input(input, held);
                self.b.convert(value, sample.ty)
            }
            None => self.carry(
                Carry::Sample(Sample {
                    at: [x, y, height + 1],
                    ..sample
                }),
                sample.ty,
            ),
        }
    }

    /// A value of a raised copy, which depends on taps and uniform values alone.
    fn raised_value(&mut self, instance: Instance, value: Value) -> Value {
        if let Some(&known) = self.raised.get(&(instance, value)) {
            return known;
        }
        let result = self.leaf(instance, value).unwrap_or_else(|| {
            let inst = &self.source[value];
            let op = inst.op.map(|operand| self.raised_value(instance, operand));
            self.b.push(op, inst.ty)
        });
        self.raised.insert((instance, value), result);
        result
    }

    fn finish(mut self) -> Trip {
        let always = self.b.constant(true);
        let (mut register, mut slot) = (0, 0);
        // Each next value may ask for more carried and published ones.
        loop {
            let (output, next) = if let Some(&(carry, _)) = self.carried.items.get(register) {
                register += 1;
                let next = match carry {
                    Carry::Sample(sample) => self.sample(sample),
                    Carry::Value(instance, value) => self.raised_value(instance, value),
                };
                (OutputPort::Carried(register - 1), next)
            } else if let Some(&(value, [x, y])) = self.published.items.get(slot) {
                slot += 1;
                let (origin, height) = (
                    SampleSource::Staged(value),
                    self.storage.stages.published_at(value) + 1,
                );
                (
                    OutputPort::Publish(slot - 1),
                    self.sample(Sample {
                        origin,
                        at: [x, y, height],
                        ty: self.source[value].ty,
                    }),
                )
            } else {
                break;
            };
            self.output(output, next, always);
        }
        Trip {
            body: self.b.finish(Vec::new()),
            inputs: self.inputs.items,
            outputs: self.outputs,
            carried: self.carried.items.iter().map(|&(_, ty)| ty).collect(),
            published: self.published.items.len(),
        }
    }
}
