//! Makes the code of a model: its kernels, its boundary conditions and its `ComputeSteps`.

mod assigned;
mod bounds;
pub mod kernels;
mod steps;
mod stock;

use rustc_hash::FxHashMap;

use super::Lowering;
use crate::ast::{Ident, ModelItem};
use kernels::KernelLowerer;

/// Lowers all the code. If `tolerant`, the errors in a kernel are put off until it is launched.
pub fn lower_all(cx: &mut Lowering, tolerant: bool) {
    let mut lowerer = KernelLowerer::new(tolerant);
    lowerer.lower_all(cx);
    bounds::lower_bounds(cx);
    steps::lower_steps(cx, &mut lowerer);
}

/// The items that `pick` takes. Of several with one name, only the one that counts is kept.
fn standing<'a, T>(
    cx: &mut Lowering<'a>,
    pick: impl Fn(&'a ModelItem) -> Option<(&'a Ident, &'a T)>,
) -> Vec<&'a T> {
    let mut items = Vec::new();
    let mut seen = FxHashMap::default();
    for (name, item) in cx.parsed.model.items.iter().filter_map(pick) {
        let (position, old) = *seen.entry(&name.name).or_insert((items.len(), name.span));
        if position == items.len() {
            items.push(item);
        } else if cx.symbols.replaces(name, old, &mut cx.report.findings) {
            items[position] = item;
        }
    }
    items
}
