//! Runs a kernel over a sweep, on the threads of the pool.

use super::images;
use super::outbox::{Inbox, Outbox};
use super::pool::Pool;
use super::tiles::Sweep;
use crate::backend::{Buffer, Launch, host};
use alfven_codegen::cpu::Spread;
use alfven_codegen::cpu::lanes::memory::Span;
use alfven_codegen::cpu::lanes::task::{Kernel, Rows, Task};
use alfven_ir::{Geometry, Precision, Routine, Side};

/// A launch in the form that kernels take.
struct Bindings<'a> {
    geometry: &'a Geometry,
    precision: Precision,
    slots: Vec<u64>,
    /// For even calls, and for odd ones.
    fields: [Vec<[*mut u8; 2]>; 2],
    arrays: Vec<[Span<u8>; 2]>,
    /// The fields whose images are due.
    imaged: Vec<usize>,
}

// SAFETY: the tiles of a phase write different vertices, and none that another reads. A model that
// stores by index to what another vertex uses races on plain numbers, as it would on a GPU.
unsafe impl Sync for Bindings<'_> {}

/// The positions of the fields that a launch may write.
pub fn written_fields(routine: &Routine, launch: &Launch) -> Vec<usize> {
    let may_hold = |guard| routine.known(guard, launch.slots) != Some(false.into());
    let fields = &routine.footprint.fields;
    (0..fields.len())
        .filter(|&field| fields[field].write.is_some_and(may_hold))
        .collect()
}

impl<'a> Bindings<'a> {
    fn new(routine: &Routine, geometry: &'a Geometry, launch: &Launch) -> Self {
        launch.assert_fits(routine, geometry);
        let layout = &geometry.layout;
        let origin = |buffer: &Buffer| {
            host::pointer(buffer).wrapping_add(layout.origin * routine.precision.bytes())
        };
        let span = |buffer: &Buffer| Span {
            start: host::pointer(buffer),
            len: buffer.len(),
        };
        for (used, sides) in routine.footprint.arrays.iter().zip(launch.arrays) {
            assert!(sides.iter().all(|side| {
                host::pointer(side)
                    .addr()
                    .is_multiple_of(used.element.bytes())
            }));
        }
        let even: Vec<_> = launch
            .fields
            .iter()
            .map(|sides| sides.map(origin))
            .collect();
        let (mut odd, mut written) = (even.clone(), written_fields(routine, launch));
        written.iter().for_each(|&field| odd[field].reverse());
        written.retain(|_| (0..3).any(|axis| geometry.wrap[axis] && layout.ghosts[axis] > 0));
        Bindings {
            geometry,
            precision: routine.precision,
            slots: launch.slots.iter().map(|slot| slot.bits()).collect(),
            fields: [even, odd],
            arrays: launch.arrays.iter().map(|sides| sides.map(span)).collect(),
            imaged: written,
        }
    }

    /// # Safety
    /// The rows must lie in the grid, and be this thread's.
    unsafe fn store_images(&self, call: i32, rows: &Rows) {
        for &field in &self.imaged {
            let origin = self.fields[call as usize % 2][field][Side::Out as usize];
            // SAFETY: the caller vouches for the rows, and `assert_fits` has for the buffer.
            unsafe {
                match self.precision {
                    Precision::F32 => images::store(origin.cast::<u32>(), self.geometry, rows),
                    Precision::F64 => images::store(origin.cast::<u64>(), self.geometry, rows),
                }
            }
        }
    }
}

/// Stores the images of all that a launch has written in some other way.
pub fn store_images(routine: &Routine, geometry: &Geometry, launch: &Launch) {
    let (bindings, region) = (Bindings::new(routine, geometry, launch), launch.region);
    let [x, y] = [0, 1].map(|axis| [region.start[axis], region.end[axis]]);
    for z in region.start[2]..region.end[2] {
        // SAFETY: `assert_fits` has found the region inside the grid, and no other thread is at work.
        unsafe { bindings.store_images(0, &Rows { x, y, z }) };
    }
}

/// A routine with its code.
pub struct Runnable<'a> {
    pub routine: &'a Routine,
    pub geometry: &'a Geometry,
    pub entry_spreads: &'a [Spread],
    pub kernel: Kernel,
}

impl Runnable<'_> {
    /// # Safety
    /// The kernel must be the routine's, for this layout and processor, and the sweep must be of the
    /// launch's region and allow for the routine's reach.
    pub unsafe fn run(&self, pool: &Pool, launch: &Launch, sweep: &Sweep) {
        let bindings = &Bindings::new(self.routine, self.geometry, launch);
        let inbox = Inbox::new(self.routine, launch, self.entry_spreads);
        let layout = &self.geometry.layout;
        let pitch = layout.pitch.map(|pitch| pitch as isize);
        for tiles in &sweep.phases {
            pool.run(tiles.len(), |jobs| {
                let mut outbox = Outbox::new(&inbox);
                let tallies = outbox.tallies();
                let host = (&raw mut outbox).cast();
                let words =
                    self.routine.footprint.local_bytes * Task::MOST_LANES / size_of::<u64>();
                let mut locals = Vec::<u64>::with_capacity(words);
                let locals = locals.as_mut_ptr();
                let tasks = bindings.fields.each_ref().map(|fields| Task {
                    slots: bindings.slots.as_ptr(),
                    fields: fields.as_ptr(),
                    arrays: bindings.arrays.as_ptr(),
                    tallies: tallies.as_ptr(),
                    locals,
                    pitch,
                    step: [0, 1, 2].map(|axis| {
                        if layout.ghosts[axis] > 0 {
                            pitch[axis]
                        } else {
                            0
                        }
                    }),
                    padded: layout.padded(),
                    host,
                    reduce: Outbox::reduce,
                    print: Outbox::print,
                });
                for job in jobs {
                    // SAFETY: the caller vouches for the kernel and the rows, and `assert_fits` has
                    // for the buffers. A vector that overhangs a row reads the layout's margin.
                    sweep.visit(&tiles[job], |call, rows| unsafe {
                        (self.kernel)(&tasks[call as usize % 2], &rows);
                        bindings.store_images(call, &rows);
                    });
                }
                outbox.deliver();
            });
        }
        inbox.close();
    }
}
