//! The PTX that a build puts into a program. Its entries are in the direct schedule, which the driver compiles
//! soonest, and serve until the code that is fitted to the GPU is ready.

use super::{GpuSpec, GridClass, Program, Schedule, program};
use alfven_ir::Routine;
use std::hash::{DefaultHasher, Hash, Hasher};

/// The name says what the code was made from, so only that very routine finds it.
fn name(routine: &Routine, grid: &GridClass) -> String {
    let mut hasher = DefaultHasher::new();
    routine
        .body
        .insts
        .iter()
        .for_each(|inst| (&inst.op, inst.ty).hash(&mut hasher));
    (
        routine.slot_types(),
        routine.precision.bytes(),
        grid.wrap,
        grid.wraps_repeatedly,
    )
        .hash(&mut hasher);
    format!("{}_{:016x}", routine.name, hasher.finish())
}

/// One module for every GPU that is served.
pub fn module(routines: &[(Routine, GridClass)]) -> String {
    let target = GpuSpec::typical(GpuSpec::PORTABLE_ARCH);
    let emit = |(routine, grid): &(Routine, GridClass)| {
        Program::new(
            &name(routine, grid),
            routine,
            grid,
            &target,
            Schedule::Direct,
        )
        .expect("direct serves any routine")
    };
    let mut programs = Vec::from_iter(routines.iter().map(emit));
    programs.sort_by(|a, b| a.entry.cmp(&b.entry));
    programs.dedup_by(|a, b| a.entry == b.entry);
    program::link(&programs, &target)
}

/// The entry of such a module for a routine, if it has one.
pub fn find(
    module: &str,
    routine: &Routine,
    grid: &GridClass,
    target: &GpuSpec,
) -> Option<Program> {
    if module.is_empty() {
        return None;
    }
    Program::within(module, &name(routine, grid), routine, target)
}
