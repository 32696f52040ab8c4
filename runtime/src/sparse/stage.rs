//! One of the three stages of a sparse sum: which items each rank hands to which other rank.
//!
//! In the first stage, all partial values of an item within a socket go to one rank, which adds them. The second does
//! the same within a node, and the third takes the result to the owner. So at most one value of each item leaves a
//! node. A rank learns only of its own items and partners.

use crate::{Communicator, Result};
use std::collections::{BTreeMap, BTreeSet};

/// An item's owner and its number. Lists of items are kept in this order.
pub(super) type OwnedItem = [u64; 2];

/// What passes between this rank and one other, towards the owners.
#[derive(Default)]
pub(super) struct PeerItems {
    pub sends: Vec<OwnedItem>,
    pub receives: Vec<OwnedItem>,
}

/// One rank's transfers in a stage, sorted by peer so that values are always added in the same order.
pub(super) type SumStage = BTreeMap<usize, PeerItems>;

/// Plans a stage that adds within `group`, the ranks of this rank's socket or node. Without a group, items go to their owners.
/// It changes `held` to the items that this rank holds after the stage. Collective.
pub(super) fn find_routes(
    comm: &Communicator,
    group: Option<&[usize]>,
    held: &mut BTreeSet<OwnedItem>,
) -> Result<SumStage> {
    let mut stage = SumStage::new();
    held.retain(|&item| {
        let adder = adder(group, item);
        if adder != comm.rank() {
            stage.entry(adder).or_default().sends.push(item);
        }
        adder == comm.rank()
    });
    for sender in comm.senders(stage.keys().copied())? {
        stage.entry(sender).or_default();
    }
    let lists = stage.iter();
    let lists = lists.map(|(&peer, route)| (peer, bytemuck::cast_slice(&route.sends).to_vec()));
    let incoming = comm.swap(lists.collect())?;
    for (route, list) in stage.values_mut().zip(incoming) {
        let items = list.chunks(size_of::<OwnedItem>());
        route.receives = items.map(bytemuck::pod_read_unaligned).collect();
        held.extend(&route.receives);
    }
    Ok(stage)
}

/// The rank that adds a group's values of an item: the owner if it is in the group, and otherwise a member that is chosen by a
/// hash of the item's number.
fn adder(group: Option<&[usize]>, [owner, number]: OwnedItem) -> usize {
    match group {
        Some(group) if group.binary_search(&(owner as usize)).is_err() => {
            // Multiples of the golden ratio spread evenly, whatever the stride of the numbers.
            let fraction = number.wrapping_mul(0x9e37_79b9_7f4a_7c15);
            group[((u128::from(fraction) * group.len() as u128) >> 64) as usize]
        }
        _ => owner as usize,
    }
}
