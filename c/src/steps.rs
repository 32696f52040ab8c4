//! Kernels, steps, runs and snapshots.

use crate::boundary::{Status, given, path, slice, text};
use crate::fields::region;
use crate::handle::{Handle, with_simulation, with_state};
use alfven::dynamic::Value;
use std::ffi::{c_char, c_int};

/// Runs ComputeSteps, kernels or BoundConds once, such as "init" or "seed, smooth(T, 0.5)". The clock stays.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_run(simulation: Option<&Handle>, list: *const c_char) -> Status {
    with_simulation(simulation, |simulation| {
        // SAFETY: the caller keeps to the header.
        simulation.run(unsafe { text(list, "list") }?)
    })
}

/// Takes `count` steps, each of which runs the list and moves the clock. On a GPU it may return before the work
/// is done; whatever returns data waits for that.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_advance(
    simulation: Option<&Handle>,
    list: *const c_char,
    count: i64,
) -> Status {
    with_simulation(simulation, |simulation| {
        let refuse = |_| alfven::Error::Invalid(format!("the count of steps cannot be {count}"));
        // SAFETY: the caller keeps to the header.
        simulation.advance(
            unsafe { text(list, "list") }?,
            count.try_into().map_err(refuse)?,
        )
    })
}

/// Runs a kernel with `count` numbers as its arguments, and neither fills ghosts nor swaps. It covers a box like
/// that of alfven_read_box(), or the interior if `start` and `size` are null.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_launch(
    simulation: Option<&Handle>,
    kernel: *const c_char,
    arguments: *const f64,
    count: usize,
    start: *const usize,
    size: *const usize,
) -> Status {
    // SAFETY: the caller keeps to the header.
    with_simulation(simulation, |simulation| unsafe {
        let arguments = Vec::from_iter(
            slice(arguments, count, "arguments")?
                .iter()
                .map(|&number| Value::Real(number)),
        );
        let region = (!start.is_null() || !size.is_null()).then(|| region(start, size));
        simulation.launch(text(kernel, "kernel")?, &arguments, region.transpose()?)
    })
}

/// Exchanges the in and out buffers of a field, a group of fields or a profile.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_swap(simulation: Option<&Handle>, name: *const c_char) -> Status {
    with_simulation(simulation, |simulation| {
        // SAFETY: the caller keeps to the header.
        simulation.swap(unsafe { text(name, "name") }?)
    })
}

/// Waits until the devices of this process have done all queued work.
#[unsafe(no_mangle)]
pub extern "C" fn alfven_synchronize(simulation: Option<&Handle>) -> Status {
    with_simulation(simulation, |simulation| simulation.synchronize())
}

/// Gives the steps that have been taken, and the sum of their time steps.
#[unsafe(no_mangle)]
pub extern "C" fn alfven_clock(
    simulation: Option<&Handle>,
    step: Option<&mut i64>,
    time: Option<&mut f64>,
) -> Status {
    with_simulation(simulation, |simulation| {
        let (step, time, clock) = (
            given(step, "step")?,
            given(time, "time")?,
            simulation.clock(),
        );
        (*step, *time) = (clock.step() as i64, clock.time());
        Ok(())
    })
}

/// Runs the loop of `alfven run` from where the simulation stands, with the options of a run that were given
/// since the last such call. It starts with `init` only if no kernel has run and no field has been written yet.
#[unsafe(no_mangle)]
pub extern "C" fn alfven_simulate(simulation: Option<&Handle>) -> Status {
    with_state(simulation, |state| {
        state.built()?;
        let run = std::mem::take(&mut state.run);
        state.built()?.simulate(&run).map(drop)
    })
}

/// Writes a snapshot to the folder of a run. Unless `overwrite` is 0, it removes those that are in the way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_save(
    simulation: Option<&Handle>,
    folder: *const c_char,
    overwrite: c_int,
) -> Status {
    with_simulation(simulation, |simulation| {
        // SAFETY: the caller keeps to the header.
        simulation
            .save(unsafe { path(folder, "folder") }?, overwrite != 0)
            .map(drop)
    })
}

/// Takes the state, the clock and the parameters of a snapshot, or of the newest in the folder of a run.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_restore(
    simulation: Option<&Handle>,
    snapshot: *const c_char,
) -> Status {
    with_simulation(simulation, |simulation| {
        // SAFETY: the caller keeps to the header.
        simulation.restore_from(unsafe { path(snapshot, "snapshot") }?)
    })
}
