//! The GPU back end: routines to PTX.
//!
//! A [`Schedule`] says which thread computes which vertex, and where the data wait meanwhile. [`candidates`] proposes
//! schedules, and [`Program`] emits one and says how to launch it. `docs/schedules.md` explains them with pictures.
//!
//! | Module | Job |
//! |---|---|
//! | `direct`, `march` | The two schedules. |
//! | `walk`, `arithmetic`, `division`, `reduce`, `print` | Emit the instructions of a body, in either schedule. |
//! | `asm`, `arguments` | Write PTX text, and lay out the kernel's parameter. |
//! | `propose`, `search`, `cost` | Choose the schedules that are worth timing. |

mod arguments;
mod arithmetic;
mod asm;
mod cost;
mod direct;
mod division;
pub mod embedded;
mod march;
mod print;
mod program;
mod propose;
mod reduce;
mod schedule;
mod search;
mod target;
mod walk;

pub use arguments::Bindings;
pub use program::{Dimensions, Program};
pub use propose::{candidates, estimate, seconds};
pub use schedule::{Keep, March, Preference, Schedule, Streaming};
pub use target::{GpuSpec, GridClass};

use crate::order;
use alfven_ir::{FieldUse, KernelId, Model, Routine, Side};

/// Each kernel of a model as it is for any call, on any grid.
pub fn every_kernel(model: &Model) -> Vec<(Routine, GridClass)> {
    KernelId::all(model)
        .map(|kernel| (Routine::of_kernel(model, kernel), GridClass::PORTABLE))
        .collect()
}

/// One module for a compute capability such as 80, with each routine in the first schedule that `preference`
/// gives it.
pub fn module(routines: &[(Routine, GridClass)], arch: u32, preference: &Preference) -> String {
    let target = GpuSpec::typical(arch);
    let emit = |(number, (routine, grid)): (usize, &(Routine, GridClass))| {
        let schedule = propose::likeliest(routine, grid, &target, preference);
        Program::new(
            &format!("{number}_{}", routine.name),
            routine,
            grid,
            &target,
            schedule,
        )
        .expect("a candidate serves its routine")
    };
    program::link(
        &Vec::from_iter(routines.iter().enumerate().map(emit)),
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
