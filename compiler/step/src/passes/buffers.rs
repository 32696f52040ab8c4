//! Gives each version a buffer, and each field as few buffers as that takes.
//!
//! ```text
//! reads U.0 around, writes U.2 and U.3;        U.0@0, U.2@1, U.3@2;
//! U.1 was in the out buffer               =>   then buffers 2 and 1 become the in and the out buffer
//! ```
//!
//! Unless calls were fused, the result is what the language's swaps would have given.

use alfven_ir::Footprint;

use crate::plan::{Node, Plan, Version};

pub(super) fn assign(mut plan: Plan) -> Plan {
    let last_uses = plan.last_uses();
    // For each field of the model, the latest version in each of its buffers.
    let mut contents: Vec<Vec<Option<Version>>> = vec![Vec::new(); plan.exit.fields.len()];
    for passage in &plan.fields {
        if !plan.exit.is_filled(passage.field) {
            continue;
        }
        let held = &mut contents[passage.field.index()];
        *held = vec![
            None;
            usize::from(
                plan.exit.fields[passage.field.index()].buffers + u8::from(passage.gains_out)
            )
        ];
        for (buffer, version) in [Some(passage.first.0), passage.first.1]
            .into_iter()
            .flatten()
            .enumerate()
        {
            (held[buffer], plan.versions[version.0 as usize].buffer) =
                (Some(version), buffer as u8);
        }
    }

    for position in 0..plan.nodes.len() {
        let mut bound = plan.nodes[position].uses();
        for Birth {
            version,
            tied_to,
            may_replace,
        } in births(&plan.nodes[position])
        {
            let held = &mut contents[plan[version].field.index()];
            let is_free = |buffer: &usize| {
                held[*buffer].is_none_or(|old| {
                    last_uses[old.0 as usize] <= Some(position)
                        && (!bound.contains(&old) || Some(old) == may_replace)
                })
            };
            let buffer_of =
                |other: Version| held.iter().position(|&content| content == Some(other));
            let usual = plan[version].successor_of.and_then(buffer_of);
            let free = usual.into_iter().chain(0..held.len()).find(is_free);
            let buffer = tied_to.and_then(buffer_of).or(free).unwrap_or(held.len());
            held.resize(held.len().max(buffer + 1), None);
            (held[buffer], plan.versions[version.0 as usize].buffer) =
                (Some(version), buffer as u8);
            bound.push(version);
        }
    }

    for passage in &mut plan.fields {
        if !plan.exit.is_filled(passage.field) {
            continue;
        }
        let (held, state) = (
            &mut contents[passage.field.index()],
            &mut plan.exit.fields[passage.field.index()],
        );
        passage.gains_spares = held.len() as u8 - state.buffers - u8::from(passage.gains_out);
        state.buffers = held.len() as u8;
        for (place, version) in passage
            .outliving()
            .into_iter()
            .enumerate()
            .filter_map(|(place, version)| Some((place, version?)))
        {
            let now = held
                .iter()
                .position(|&content| content == Some(version))
                .expect("what outlives a plan is kept");
            if now != place {
                held.swap(place, now);
                passage.trades.push([place as u8, now as u8]);
            }
        }
    }
    plan
}

/// A version that a node makes, and the buffers that it can take.
struct Birth {
    version: Version,
    /// The version whose buffer it must take.
    tied_to: Option<Version>,
    /// A version that the node reads, and whose buffer the new one may take all the same.
    may_replace: Option<Version>,
}

/// The versions that a node makes. Those that must take a certain buffer come first, so that no other takes it.
fn births(node: &Node) -> Vec<Birth> {
    let mut births = match node {
        Node::Copy(_, copy) => vec![Birth {
            version: *copy,
            tied_to: None,
            may_replace: None,
        }],
        Node::Launch(launch) => {
            let births = Footprint::of(&launch.body)
                .fields
                .into_iter()
                .filter_map(|used| {
                    let operand = launch.operands[used.field.index()];
                    let is_local = !used.reads_off_centre()
                        && !used.indexed[0].any()
                        && !super::versions::taps_after_write(&launch.body, used.field);
                    Some(Birth {
                        version: operand.write?,
                        tied_to: operand.previous,
                        may_replace: operand.read.filter(|_| is_local),
                    })
                });
            births.collect()
        }
        _ => Vec::new(),
    };
    births.sort_by_key(|birth| birth.tied_to.is_none());
    births
}
