//! Runs a routine over a sweep, on the threads of the pool.

use super::native::{Kernel, Worker};
use super::outbox::{Inbox, Outbox};
use super::pool::Pool;
use super::tiles::{Rows, Sweep};
use super::{images, interpreted};
use crate::backend::{Buffer, Launch, host};
use alfven_codegen::cpu::Spread;
use alfven_ir::{FieldUse, Geometry, Precision, Routine, Side};

/// The positions of the fields that a launch may write.
pub fn written_fields(routine: &Routine, launch: &Launch) -> Vec<usize> {
    let may_hold = |guard| routine.known(guard, launch.slots) != Some(false.into());
    let fields = &routine.footprint.fields;
    (0..fields.len())
        .filter(|&field| fields[field].write.is_some_and(may_hold))
        .collect()
}

/// Whether a store by index can reach a field's out buffer.
fn may_scatter_to_output(used: &FieldUse, is_one_buffer: bool) -> bool {
    let [to_input, to_output] = used.indexed.each_ref().map(|side| !side.stores.is_empty());
    to_output || (to_input && is_one_buffer)
}

/// A routine with its code.
pub struct Runnable<'a> {
    pub routine: &'a Routine,
    pub geometry: &'a Geometry,
    pub entry_spreads: &'a [Spread],
    /// None if it is interpreted.
    pub kernel: Option<&'a Kernel>,
}

impl Runnable<'_> {
    /// The tiles of a phase write different vertices, and none that another reads. A model may also
    /// store by index to what another vertex uses. Which value wins is then open, as on a GPU, but it is no
    /// data race: machine code moves aligned elements whole, as the interpreter's relaxed atomics do. Only the
    /// copying of images is plain Rust, so it gets no second thread where such a store could reach it.
    ///
    /// # Safety
    /// The kernel must be the routine's, for this layout, and the sweep must be of the launch's region
    /// and allow for the routine's reach.
    pub unsafe fn run(&self, pool: &Pool, launch: &Launch, sweep: &Sweep) {
        let &Runnable {
            routine, geometry, ..
        } = self;
        launch.assert_fits(routine, geometry);
        let (mut swapped, mut imaged) = (launch.fields.to_vec(), written_fields(routine, launch));
        imaged.iter().for_each(|&field| swapped[field].reverse());
        imaged
            .retain(|_| (0..3).any(|axis| geometry.wrap[axis] && geometry.layout.ghosts[axis] > 0));
        let visit = |tile, compute: &mut dyn FnMut(&[[&Buffer; 2]], Rows)| {
            sweep.visit(tile, |call, rows| {
                let fields = [launch.fields, &swapped][call as usize % 2];
                compute(fields, rows);
                for &field in &imaged {
                    // SAFETY: the caller vouches for the rows, and `assert_fits` has for the buffer.
                    unsafe { self.store_images(fields[field][Side::Out as usize], &rows) };
                }
            })
        };
        let inbox = Inbox::new(routine, launch, self.entry_spreads);
        let needs_one_thread = imaged.iter().any(|&field| {
            let [input, output] = launch.fields[field].map(Buffer::address);
            may_scatter_to_output(&routine.footprint.fields[field], input == output)
        });
        for tiles in &sweep.phases {
            let per_job = if needs_one_thread {
                tiles.len().max(1)
            } else {
                1
            };
            pool.run(tiles.len() / per_job, |jobs| {
                let jobs = jobs.flat_map(|job| job * per_job..(job + 1) * per_job);
                let mut outbox = Outbox::new(&inbox);
                let Some(kernel) = self.kernel else {
                    for job in jobs {
                        visit(&tiles[job], &mut |fields, rows| {
                            let launch = Launch { fields, ..*launch };
                            interpreted::compute(routine, geometry, &launch, rows, &mut outbox);
                        });
                    }
                    return outbox.deliver();
                };
                let mut worker = Worker::new(kernel, routine, &geometry.layout, launch, outbox);
                for job in jobs {
                    // SAFETY: the caller vouches for the kernel and the rows, and `assert_fits` has
                    // for the buffers.
                    visit(&tiles[job], &mut |fields, rows| unsafe {
                        worker.compute(fields, rows)
                    });
                }
                worker.finish();
            });
        }
        inbox.close();
    }

    /// # Safety
    /// The buffer must have the layout, and the rows must lie in the grid and be this thread's.
    unsafe fn store_images(&self, buffer: &Buffer, rows: &Rows) {
        let (start, origin) = (host::pointer(buffer), self.geometry.layout.origin);
        // SAFETY: the caller vouches for both.
        unsafe {
            match self.routine.precision {
                Precision::F32 => {
                    images::store(start.cast::<u32>().add(origin), self.geometry, rows)
                }
                Precision::F64 => {
                    images::store(start.cast::<u64>().add(origin), self.geometry, rows)
                }
            }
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
            let mut used = FieldUse::none(FieldId(0));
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
