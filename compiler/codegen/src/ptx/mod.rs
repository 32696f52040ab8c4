//! The GPU back end: routines to PTX.
//!
//! [`candidates`] proposes schedules, and [`Program`] emits one and says how to launch it.

mod arguments;
mod arithmetic;
mod asm;
mod direct;
mod march;
mod order;
mod print;
mod program;
mod propose;
mod reduce;
mod schedule;
mod target;
mod walk;

pub use arguments::Bindings;
pub use program::{Dimensions, Program};
pub use propose::candidates;
pub use schedule::{Keep, March, Preference, Schedule, Stream};
pub use target::{Grid, Target};

use alfven_ir::{FieldUse, Model, Routine, Side};

/// One portable module for a compute capability such as 80, with every kernel in its default schedule.
pub fn module(model: &Model, arch: u32) -> String {
    module_with(model, arch, &Preference::Tuned)
}

/// As [`module`], with the first schedule that `preference` gives each kernel.
pub fn module_with(model: &Model, arch: u32, preference: &Preference) -> String {
    let target = Target::typical(arch);
    let emit = |(number, kernel): (usize, &alfven_ir::Kernel)| {
        let routine = Routine::new(&kernel.name, model.precision, &kernel.body);
        let schedule = propose::likeliest(&routine, &Grid::PORTABLE, &target, preference);
        Program::new(
            &format!("{number}_{}", kernel.name),
            &routine,
            &Grid::PORTABLE,
            &target,
            schedule,
        )
        .expect("a candidate serves its routine")
    };
    program::link(
        &model
            .kernels
            .iter()
            .enumerate()
            .map(emit)
            .collect::<Vec<_>>(),
        &target,
    )
}

/// How to load from a field. The read-only path is for buffers that the kernel cannot be writing: a
/// field read only at the centre may be updated in place.
fn load_opcode(field: &FieldUse, side: Side) -> &'static str {
    let may_be_written = side == Side::Out
        || field.write.is_some() && !field.reads_off_centre()
        || field
            .indexed
            .iter()
            .any(|indexed| !indexed.stores.is_empty());
    if may_be_written {
        "ld.global"
    } else {
        "ld.global.nc"
    }
}
