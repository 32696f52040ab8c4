//! Opening a model, choosing how it runs, building it and closing it.

use crate::boundary::{Status, c_string, call, given, path, slice, text};
use crate::handle::{Handle, in_use, with_state};
use alfven::dynamic::{Kind, NamedOption, Setup};
use alfven::{Communicator, Monitor, Notice, Result};
use std::ffi::{c_char, c_int, c_void};
use std::sync::Arc;

/// The release, such as "0.1.0".
#[unsafe(no_mangle)]
pub extern "C" fn alfven_version() -> *const c_char {
    concat!(env!("CARGO_PKG_VERSION"), "\0").as_ptr().cast()
}

fn open(simulation: Option<&mut *mut Handle>, setup: impl FnOnce() -> Result<Setup>) -> Status {
    call(|| {
        let simulation = given(simulation, "simulation")?;
        *simulation = std::ptr::null_mut();
        *simulation = Box::into_raw(Box::new(Handle::new(setup()?)));
        Ok(())
    })
}

/// Starts to set up a simulation of an .ac file, or of a folder with model.ac and, if present, run.conf. The
/// model is compiled when it is first needed, so give the options that it depends on first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_open(
    simulation: Option<&mut *mut Handle>,
    model: *const c_char,
) -> Status {
    open(simulation, || {
        // SAFETY: the caller keeps to the header.
        unsafe { path(model, "model") }.map(Setup::of)
    })
}

/// The same for a model that is given as text.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_open_text(
    simulation: Option<&mut *mut Handle>,
    source: *const c_char,
) -> Status {
    open(simulation, || {
        // SAFETY: the caller keeps to the header.
        unsafe { text(source, "source") }.map(Setup::of_text)
    })
}

/// Sets an option of the `alfven` command, as in ("backend", "cpu"). A switch takes "true". Those of a run,
/// such as "until" and "out", are kept for the next alfven_simulate(). The others must precede alfven_build().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_option(
    simulation: Option<&Handle>,
    name: *const c_char,
    value: *const c_char,
) -> Status {
    with_state(simulation, |state| {
        // SAFETY: the caller keeps to the header.
        let (name, value) = unsafe { (text(name, "name")?, path(value, "value")?) };
        if NamedOption::named(name)?.is_for_setup() && state.simulation.is_none() {
            return state.unbuilt()?.option(name, value);
        }
        state.run = state.run.clone().option(name, value)?;
        Ok(())
    })
}

/// Shares the grid among the processes of the host's communicator, given as `MPI_Comm_c2f(comm)`. It is
/// collective, and Alfven's messages use a copy. The default is MPI_COMM_WORLD, if MPI runs.
#[unsafe(no_mangle)]
pub extern "C" fn alfven_use_communicator(
    simulation: Option<&Handle>,
    communicator: c_int,
) -> Status {
    with_state(simulation, |state| {
        state
            .unbuilt()?
            .communicator(&Communicator::from_fortran_handle(communicator)?);
        Ok(())
    })
}

/// Takes the host's process grid: how many processes lie along x, y and z, and where this one lies, counted
/// from 0. Both have three elements. The ranks may be numbered in any way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_use_process_grid(
    simulation: Option<&Handle>,
    extent: *const c_int,
    position: *const c_int,
) -> Status {
    with_state(simulation, |state| {
        let mut setup = state.unbuilt()?.clone();
        for (option, numbers, argument) in [
            ("decompose", extent, "extent"),
            ("position", position, "position"),
        ] {
            // SAFETY: the caller keeps to the header.
            let numbers = unsafe { slice(numbers, 3, argument) }?;
            setup.option(
                option,
                format!("{},{},{}", numbers[0], numbers[1], numbers[2]),
            )?;
        }
        *state.unbuilt()? = setup;
        Ok(())
    })
}

/// Hears a line that starts with "warning: " or "note: ". Any thread may call it.
pub type Hear = Option<unsafe extern "C" fn(text: *const c_char, context: *mut c_void)>;

struct Hearer(Hear, *mut c_void);

// SAFETY: the header says that any thread may call the function with its context.
unsafe impl Send for Hearer {}
// SAFETY: as above.
unsafe impl Sync for Hearer {}

impl Monitor for Hearer {
    fn notice(&self, notice: &Notice) {
        if let Some(hear) = self.0 {
            // SAFETY: the text outlives the call, and the context is the host's own.
            unsafe { hear(c_string(&notice.to_string()).as_ptr(), self.1) }
        }
    }
}

/// Sends warnings and notes to `hear` in place of standard error, or nowhere if it is null. It must precede
/// alfven_build().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_on_notice(
    simulation: Option<&Handle>,
    hear: Hear,
    context: *mut c_void,
) -> Status {
    with_state(simulation, |state| {
        state.unbuilt()?.monitor(Arc::new(Hearer(hear, context)));
        Ok(())
    })
}

/// Gives the name of the model's declaration number `index` of a kind, counted from 0, or null past the last.
/// The kinds are "field", "group", "parameter", "input", "output", "array", "profile", "kernel", "ComputeSteps"
/// and "BoundConds". The name lasts until the simulation is closed. A field's index is that of `Field(n)`, which
/// `field_order` may derive from the values that have been set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_name(
    simulation: Option<&Handle>,
    kind: *const c_char,
    index: usize,
    name: Option<&mut *const c_char>,
) -> Status {
    with_state(simulation, |state| {
        // SAFETY: the caller keeps to the header.
        let kind: Kind = unsafe { text(kind, "kind") }?.parse()?;
        let found = if kind == Kind::Field && state.simulation.is_none() {
            state.unbuilt()?.fields()?.get(index).cloned()
        } else {
            let mut fitting = state.declarations()?.iter().filter(|one| one.kind == kind);
            fitting.nth(index).map(|one| one.name.clone())
        };
        *given(name, "name")? = found.map_or(std::ptr::null(), |found| state.lend(&found));
        Ok(())
    })
}

/// Opens the devices. The fields start as zeros, or as the snapshot of the option "restart"
/// has them.
#[unsafe(no_mangle)]
pub extern "C" fn alfven_build(simulation: Option<&Handle>) -> Status {
    with_state(simulation, |state| {
        state.simulation = Some(state.unbuilt()?.build()?);
        Ok(())
    })
}

/// Frees a simulation, or does nothing with null. Under MPI it should precede MPI_Finalize().
#[unsafe(no_mangle)]
pub unsafe extern "C" fn alfven_close(simulation: *mut Handle) -> Status {
    // SAFETY: it is null or came from `open`, and the caller gives it up.
    call(|| unsafe {
        match simulation.as_ref() {
            Some(handle) if handle.is_in_use() => return Err(in_use()),
            Some(_) => drop(Box::from_raw(simulation)),
            None => {}
        }
        Ok(())
    })
}
