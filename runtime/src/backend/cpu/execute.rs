//! Runs the stages of a sweep, on the threads of the pool.

use super::native::Worker;
use super::outbox::{Inbox, Outbox};
use super::pool::Pool;
use super::stage::{Runnable, Stage};
use super::tiles::{Rows, Sweep};
use super::{images, interpreted};
use crate::backend::{Buffer, host};
use alfven_ir::Type;

/// Does all the work of some stages, up to their conclusions.
///
/// # Safety
/// Each kernel must be its routine's, for its layout. The stages must have been made with these routines, and
/// the sweep with their shapes.
pub unsafe fn run(pool: &Pool, routines: &[Runnable], stages: &[Stage], sweep: &Sweep) {
    let inboxes = Vec::from_iter(stages.iter().map(|stage| {
        let runnable = &routines[stage.routine.0];
        Inbox::new(
            &runnable.routine,
            &stage.accumulators,
            &runnable.entry_spreads,
        )
    }));
    let needs_one_thread = stages.iter().any(|stage| stage.needs_one_thread);
    for jobs in &sweep.phases {
        let share = if needs_one_thread { jobs.len() } else { 1 };
        pool.run(jobs.len() / share, |numbers| {
            let mut outboxes = Vec::from_iter(inboxes.iter().map(Outbox::new));
            let mut workers = Vec::from_iter(routines.iter().map(|_| None));
            for &job in numbers.flat_map(|number| &jobs[number * share..][..share]) {
                sweep.visit(job, |position, rows| {
                    let (stage, outbox) = (&stages[position], &mut outboxes[position]);
                    let runnable @ Runnable {
                        routine, geometry, ..
                    } = &routines[stage.routine.0];
                    if let Some(kernel) = &runnable.kernel {
                        let new = || Worker::new(kernel, routine, &geometry.layout);
                        let worker: &mut Worker = workers[stage.routine.0].get_or_insert_with(new);
                        // SAFETY: the caller vouches for the kernel and the rows, and a stage for its buffers.
                        unsafe { worker.compute(&stage.arguments, outbox, rows) };
                    } else {
                        stage.as_launch(|launch| {
                            interpreted::compute(routine, geometry, launch, rows, outbox)
                        });
                    }
                    for (buffer, element) in &stage.imaged {
                        // SAFETY: the caller vouches for the rows, and a stage for its buffers.
                        unsafe { store_images(runnable, buffer, *element, &rows) };
                    }
                });
            }
            outboxes.into_iter().for_each(Outbox::deliver);
        });
    }
    for (stage, inbox) in stages.iter().zip(inboxes) {
        inbox.close();
        stage.conclusions.iter().for_each(host::conclude);
    }
}

/// # Safety
/// The buffer must have the layout and such elements, and the rows must lie in the grid and be this thread's.
unsafe fn store_images(runnable: &Runnable, buffer: &Buffer, element: Type, rows: &Rows) {
    let (geometry, start) = (&runnable.geometry, host::pointer(buffer));
    let origin = geometry.layout.origin;
    // SAFETY: the caller vouches for both.
    unsafe {
        match element {
            Type::F16 => images::store(start.cast::<u16>().add(origin), geometry, rows),
            Type::F32 => images::store(start.cast::<u32>().add(origin), geometry, rows),
            _ => images::store(start.cast::<u64>().add(origin), geometry, rows),
        }
    }
}
