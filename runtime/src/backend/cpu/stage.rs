//! A *stage* is a launch that is being held back. It owns its arguments and its buffers, so that it can run later.

use super::native::{FrameWords, NativeKernel};
use super::tiles::StageShape;
use super::touches;
use crate::backend::{Buffer, Conclusion, Launch, Prepared};
use alfven_codegen::cpu::Spread;
use alfven_ir::{Box3, FieldUse, Geometry, Routine, Scalar, Side, Type};

/// A routine with its code.
pub struct Runnable {
    pub routine: std::sync::Arc<Routine>,
    pub geometry: Geometry,
    pub entry_spreads: Vec<Spread>,
    /// None if it is interpreted.
    pub kernel: Option<NativeKernel>,
}

/// A launch that is held back. Its buffers have been checked to fit its routine.
pub struct Stage {
    pub routine: Prepared,
    pub region: Box3,
    slots: Vec<Scalar>,
    fields: Vec<[Buffer; 2]>,
    arrays: Vec<[Buffer; 2]>,
    pub accumulators: Vec<Buffer>,
    /// For machine code.
    pub arguments: FrameWords,
    /// The buffers whose periodic images it stores, with the types of their elements.
    pub imaged: Vec<(Buffer, Type)>,
    /// A model may store by index to what another vertex uses. Which value wins is then open, as on a GPU, but
    /// it is no data race: machine code moves aligned elements whole, as the interpreter's relaxed atomics do.
    /// Only the copying of images is plain Rust, so it gets no second thread where such a store could reach it.
    pub needs_one_thread: bool,
    /// The reductions to end once it has run.
    pub conclusions: Vec<Conclusion>,
}

/// Whether a store by index can reach a field's out buffer.
fn may_scatter_to_output(used: &FieldUse, is_one_buffer: bool) -> bool {
    let [to_input, to_output] = used.indexed.each_ref().map(|side| !side.stores.is_empty());
    to_output || (to_input && is_one_buffer)
}

impl Stage {
    pub fn new(prepared: Prepared, runnable: &Runnable, launch: &Launch) -> Self {
        let Runnable {
            routine,
            geometry,
            kernel,
            ..
        } = runnable;
        launch.assert_fits(routine, geometry);
        let has_images = (0..3).any(|axis| geometry.wrap[axis] && geometry.layout.ghosts[axis] > 0);
        let imaged = (0..launch.fields.len())
            .filter(|&field| has_images && touches::may_write(routine, launch, field));
        let owned = |list: &[[&Buffer; 2]]| {
            Vec::from_iter(list.iter().map(|sides| sides.map(Buffer::clone)))
        };
        Stage {
            routine: prepared,
            region: launch.region,
            slots: launch.slots.to_vec(),
            fields: owned(launch.fields),
            arrays: owned(launch.arrays),
            accumulators: launch.accumulators.iter().copied().cloned().collect(),
            arguments: kernel.as_ref().map_or(Vec::new(), |kernel| {
                kernel.arguments(routine, &geometry.layout, launch)
            }),
            needs_one_thread: imaged.clone().any(|field| {
                let [input, output] = launch.fields[field].map(Buffer::address);
                may_scatter_to_output(&routine.footprint.fields[field], input == output)
            }),
            imaged: imaged
                .map(|field| {
                    (
                        launch.fields[field][Side::Out as usize].clone(),
                        routine.footprint.fields[field].element,
                    )
                })
                .collect(),
            conclusions: Vec::new(),
        }
    }

    /// Lends it out as the launch that it was.
    pub fn as_launch<T>(&self, work: impl FnOnce(&Launch) -> T) -> T {
        let [fields, arrays] = [&self.fields, &self.arrays]
            .map(|list| Vec::from_iter(list.iter().map(<[Buffer; 2]>::each_ref)));
        work(&Launch {
            region: self.region,
            slots: &self.slots,
            fields: &fields,
            arrays: &arrays,
            accumulators: &Vec::from_iter(&self.accumulators),
        })
    }

    /// Whether it reads what an earlier stage has reduced.
    pub fn waits_for(&self, earlier: &Stage) -> bool {
        let bytes = |buffer: &Buffer| buffer.address()..buffer.address() + buffer.len() as u64;
        let mut targets = earlier
            .conclusions
            .iter()
            .map(|conclusion| bytes(&conclusion.target));
        targets.any(|target| {
            let mut arrays = self.arrays.as_flattened().iter().map(bytes);
            arrays.any(|array| array.start < target.end && target.start < array.end)
        })
    }

    /// Where it reads and writes, or none if it cannot share a sweep. `buffers` lists the addresses of the buffers that
    /// have been numbered so far, and gains those that are new.
    pub fn shape(
        &self,
        runnable: &Runnable,
        launch: &Launch,
        buffers: &mut Vec<u64>,
    ) -> Option<StageShape> {
        let Runnable {
            routine, geometry, ..
        } = runnable;
        let footprint = &routine.footprint;
        let mut array_sides = footprint.arrays.iter().flat_map(|array| &array.indexed);
        let stays_alone = footprint.prints
            || array_sides.any(|side| !side.stores.is_empty())
            // Each stage has accumulators of its own, and those of a profile can be huge.
            || footprint.reductions.iter().any(|used| used.element.is_none())
            || self.needs_one_thread
            || self.region.intersect(&geometry.layout.padded_box()) != self.region;
        let mut touches = touches::all(routine, geometry, launch).filter(|_| !stays_alone)?;
        for touch in &mut touches {
            let address = self.fields.as_flattened()[touch.buffer].address();
            touch.buffer = buffers
                .iter()
                .position(|&known| known == address)
                .unwrap_or_else(|| {
                    buffers.push(address);
                    buffers.len() - 1
                });
        }
        Some(StageShape {
            region: self.region,
            touches,
        })
    }

    /// Enough of its shape to choose the tiles of a sweep that it has to itself.
    pub fn lone_shape(&self, runnable: &Runnable, launch: &Launch) -> StageShape {
        StageShape {
            region: self.region,
            touches: touches::fixed(&runnable.routine, &runnable.geometry, launch),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use alfven_ir::{Builder, FieldId};

    #[test]
    fn a_store_by_index_reaches_the_out_buffer_directly_or_as_the_only_one() {
        let reaches = |side: Side| {
            let mut used = FieldUse::none(FieldId(0), Type::F64);
            used.indexed[side as usize]
                .stores
                .push(Builder::new().constant(true));
            [false, true].map(|is_one_buffer| may_scatter_to_output(&used, is_one_buffer))
        };
        assert_eq!(
            [Side::In, Side::Out].map(reaches),
            [[false, true], [true, true]]
        );
    }
}
