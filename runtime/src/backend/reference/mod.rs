//! The reference back end: the interpreter, one vertex after another. Other back ends must match it.

mod staged;

use super::host::{self, CopyLists};
use super::{Backend, BoxCopy, Buffer, CopyList, Description, Launch, Prepared, Stream, Target};
use crate::{DeviceReport, Result};
use alfven_ir::interpreter::{Address, Effect, Interpreter, Machine, Read};
use alfven_ir::{Geometry, Routine, Scalar, Side, Type, accumulator};
use std::sync::Arc;

/// The back end.
#[derive(Default)]
pub struct Reference {
    routines: Vec<(Arc<Routine>, Geometry)>,
    copies: CopyLists,
}

/// Runs a routine on host memory, with taps that wrap.
fn run(routine: &Routine, geometry: &Geometry, launch: &Launch) {
    launch.assert_fits(routine, geometry);
    if routine.footprint.is_staged || geometry.layout.margin != [0; 3] {
        return staged::run(routine, geometry, launch);
    }
    let mut interpreter = Interpreter::new(&routine.body);
    for vertex in launch.region.points() {
        interpreter.run(&mut AtVertex {
            routine,
            geometry,
            launch,
            vertex,
        });
    }
}

/// A launch as the interpreter sees it from one vertex.
pub(super) struct AtVertex<'a> {
    pub routine: &'a Routine,
    pub geometry: &'a Geometry,
    pub launch: &'a Launch<'a>,
    pub vertex: [i32; 3],
}

impl AtVertex<'_> {
    fn locate(&self, address: Address) -> Option<(&Buffer, usize)> {
        let footprint = &self.routine.footprint;
        Some(match address {
            Address::Field(field, side, vertex) => (
                self.launch.fields[footprint.field_position(field)][side as usize],
                self.geometry.layout.index(vertex)?,
            ),
            Address::Array(array, side, index) => (
                self.launch.arrays[footprint.array_position(array)][side as usize],
                usize::try_from(index).ok()?,
            ),
        })
    }

    fn store(&self, address: Address, value: Scalar) {
        if let Some((buffer, index)) = self.locate(address) {
            host::store(buffer, index, value);
        }
    }

    fn reduce(&self, which: usize, index: i32, value: Scalar) {
        let reduction = &self.routine.footprint.reductions[which];
        let index = if reduction.element.is_some() {
            0
        } else {
            index
        };
        let words = accumulator::words(reduction.kind, reduction.ty);
        if let Ok(index) = usize::try_from(index) {
            host::with_accumulator(self.launch.accumulators[which], words, index, |words| {
                accumulator::add(reduction.kind, words, value);
                if words.len() > 1 {
                    accumulator::normalise(words);
                }
            });
        }
    }
}

impl Machine for AtVertex<'_> {
    fn read(&mut self, what: Read, ty: Type) -> Scalar {
        let address = match what {
            Read::Source(_) => unreachable!("a routine has slots in place of sources"),
            Read::Slot(slot) => return self.launch.slots[slot as usize],
            Read::Vertex(axis) => return self.vertex[usize::from(axis)].into(),
            Read::Tap(field, offset) => {
                Address::Field(field, Side::In, self.geometry.tapped(self.vertex, offset))
            }
            Read::Previous(field) => Address::Field(field, Side::Out, self.vertex),
            Read::Load(address) => address,
        };
        self.locate(address)
            .and_then(|(buffer, index)| host::load(buffer, ty, index))
            .unwrap_or(Scalar::zero(ty))
    }

    fn apply(&mut self, effect: Effect) {
        match effect {
            Effect::Store(address, value) => self.store(address, value),
            Effect::Write(field, value) => {
                self.store(Address::Field(field, Side::Out, self.vertex), value)
            }
            Effect::Reduce(which, index, value) => self.reduce(which, index, value),
            Effect::Print(pattern, arguments) => host::print(pattern, &arguments),
            Effect::Fail(_) => unreachable!("a routine does not fail"),
        }
    }
}

impl Backend for Reference {
    crate::on_host_memory!(allocate, allocate_staging, upload, download, copy, conclude);

    fn report(&self) -> Result<DeviceReport> {
        Ok(host::memory_report("reference interpreter", 1))
    }

    fn prepare_copies(&mut self, copies: &[BoxCopy], element_bytes: usize) -> Result<CopyList> {
        Ok(self.copies.prepare(copies, element_bytes))
    }

    fn run_copies(&mut self, _: Stream, list: CopyList, buffers: &[&Buffer]) -> Result<()> {
        self.copies.run(list, buffers);
        Ok(())
    }

    fn release_copies(&mut self, list: CopyList) {
        self.copies.release(list);
    }

    fn target(&self) -> Target {
        Target::REFERENCE
    }

    fn prepare(&mut self, routines: &[(Arc<Routine>, Geometry)]) -> Result<Vec<Prepared>> {
        let first = self.routines.len();
        self.routines.extend_from_slice(routines);
        Ok((first..self.routines.len()).map(Prepared).collect())
    }

    fn launch(&mut self, _: Stream, routine: Prepared, launch: &Launch) -> Result<()> {
        let (routine, geometry) = &self.routines[routine.0];
        run(routine, geometry, launch);
        Ok(())
    }

    fn describe(&self, _: Prepared) -> Description {
        Description {
            schedule: "interpreted".to_owned(),
            reason: "the reference back end has no other".to_owned(),
            fused_calls: 1,
            ..Description::default()
        }
    }
}
