//! Kernels as a crate that needs nothing but `rustc`.

use super::InstructionSet;
use super::writer::{self, Function};
use alfven_ir::{Layout, Routine};

/// The symbol of a crate's kernel, counting from 0.
pub fn symbol(kernel: usize) -> String {
    format!("alfven_kernel_{kernel}")
}

/// A crate with a kernel for each routine, under its name, that serves any grid.
pub fn module(routines: &[Routine], set: InstructionSet) -> String {
    let mut rare = Vec::new();
    let kernels = routines.iter().map(|routine| {
        let comment = format!("/// {}\n", routine.name.escape_debug());
        (comment, writer::kernel(routine, None, &mut rare))
    });
    assemble(&kernels.collect::<Vec<_>>(), &rare, set)
}

/// A crate with a kernel for each routine, that serves only the layout beside it. The text holds no
/// name, so it changes only if the code does.
pub fn specialised_module(routines: &[(&Routine, &Layout)], set: InstructionSet) -> String {
    let mut rare = Vec::new();
    let kernels = routines.iter().map(|(routine, layout)| {
        (
            String::new(),
            writer::kernel(routine, Some(layout), &mut rare),
        )
    });
    assemble(&kernels.collect::<Vec<_>>(), &rare, set)
}

fn assemble(kernels: &[(String, Function)], rare: &[Function], set: InstructionSet) -> String {
    let mut text = format!(
        "//! Kernels for {set}, written by Alfven. The module `lanes` follows them.
//!
//! rustc --edition 2024 --crate-type cdylib -C opt-level=2 -C panic=abort FILE

#![allow(unused)]

use lanes::{{{}::*, memory::*, task::*}};
",
        set.name()
    );
    let features = set
        .target_features()
        .map(|features| format!("#[target_feature(enable = \"{features}\")]\n"));
    let features = features.unwrap_or_default();
    let mut add = |head: String,
                   Function {
                       signature,
                       statements,
                   }: &Function| {
        text += &format!("\n{head}{signature} {{ unsafe {{\n{statements}}} }}\n");
    };
    for (number, (comment, kernel)) in kernels.iter().enumerate() {
        add(
            format!(
                "{comment}{features}#[unsafe(no_mangle)]\npub unsafe extern \"C\" fn {}",
                symbol(number)
            ),
            kernel,
        );
    }
    for (number, function) in rare.iter().enumerate() {
        add(
            format!("{features}#[cold]\n#[inline(never)]\nunsafe fn rare_{number}"),
            function,
        );
    }
    text += "\nmod lanes {\n";
    for (head, source) in [
        (
            "#[macro_use]\nmod derived",
            include_str!("lanes/derived.rs"),
        ),
        ("#[macro_use]\nmod reduce", include_str!("lanes/reduce.rs")),
        ("pub mod memory", include_str!("lanes/memory.rs")),
        ("pub mod task", include_str!("lanes/task.rs")),
        (&format!("pub mod {}", set.name()), set.library()),
    ] {
        text += &format!("{head} {{\n{source}}}\n");
    }
    text + "}\n"
}
