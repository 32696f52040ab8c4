//! Drops the exchanges of fields that have no buffer, and splits those that one packet cannot hold.
//!
//! ```text
//! exchange T, U, V, W, where V has no buffer       =>     exchange T, U
//! and a packet has room for two fields                    exchange W
//! ```
//!
//! This matters for a model with hundreds of fields of which a run uses few.

use alfven_ir::{FieldId, Model, Op};

use crate::plan::{Exchange, Node, Plan, Version};

/// How many fields a run is likely to work on: those that its own kernels read, and the library's. Memory is
/// set aside for so many, and a packet has room for them.
pub fn busy_fields(model: &Model) -> usize {
    /// Counting more closely would save little, and cost messages.
    const FEW: usize = 16;
    let mut is_read = vec![false; FieldId::stored(model).len()];
    let kernels = model.kernels.iter();
    for kernel in kernels.filter(|kernel| !kernel.is_condition && !kernel.origin.library) {
        for inst in &kernel.body.insts {
            if let Op::Tap { field, .. } | Op::Upstream { field, .. } = inst.op {
                is_read[field.index()] = true;
            }
        }
    }
    let count = is_read.into_iter().filter(|&is_read| is_read).count();
    count.max(FEW).min(model.fields.len()) + model.scratch.len()
}

/// Drops the work on the ghosts of fields without a buffer, and leaves at most `room` fields in one exchange.
pub(super) fn fit(mut plan: Plan, room: usize) -> Plan {
    for node in std::mem::take(&mut plan.nodes) {
        let is_filled = |version: Version| plan.exit.is_filled(plan[version].field);
        match node {
            Node::Exchange(mut exchange) => {
                exchange.ghosts.retain(|&(version, _)| is_filled(version));
                let mut rest = std::mem::take(&mut exchange.ghosts);
                while !rest.is_empty() {
                    let ghosts = Vec::from_iter(rest.drain(..room.min(rest.len())));
                    plan.nodes.push(Node::Exchange(Exchange {
                        ghosts,
                        rim: exchange.rim.filter(|_| rest.is_empty()),
                        ..exchange.clone()
                    }));
                }
            }
            Node::Wrap(version, _) if !is_filled(version) => {}
            other => plan.nodes.push(other),
        }
    }
    let mut is_used = vec![false; plan.exit.fields.len()];
    for version in plan.nodes.iter().flat_map(Node::uses) {
        is_used[plan[version].field.index()] = true;
    }
    let exit = &plan.exit;
    (plan.fields).retain(|passage| exit.is_filled(passage.field) || is_used[passage.field.index()]);
    plan
}
