//! One tier of a sparse plan: which items each rank hands to which other.
//!
//! Within a socket, and then within a node, all partial values of an item go to one rank, which adds
//! them. So at most one value for each item leaves a node.

use super::wire::Codec;
use crate::backend::reference::Reference;
use crate::cluster::Cluster;
use crate::transport::{Capacity, Links};
use crate::{Communicator, Result};
use std::collections::{BTreeMap, BTreeSet};

/// An item's owner and its number. Lists of items are kept in this order.
pub(super) type Item = [u64; 2];

pub(super) fn numbers(items: &[Item]) -> Vec<u64> {
    items.iter().map(|&[_, number]| number).collect()
}

/// The links of all stages. Sums are formed on the host, so packets lie in its memory.
pub(super) struct Carrier {
    links: Links,
    host: Reference,
}

impl Carrier {
    /// Collective.
    pub fn connect(cluster: &Cluster, capacities: &[Capacity]) -> Result<Self> {
        let mut host = Reference::default();
        let links = Links::connect(cluster, &mut host, capacities)?;
        Ok(Self { links, host })
    }
}

/// What passes between this rank and one other, or stays on it.
#[derive(Default)]
pub(super) struct Route {
    /// Positions, in the list before the stage, of the items that go there.
    pub sends: Vec<usize>,
    /// Positions, in the list after the stage, of the items that come from there.
    pub receives: Vec<usize>,
}

pub(super) struct Stage {
    /// By rank, so that values are added in a fixed order.
    pub routes: BTreeMap<usize, Route>,
    /// How many items the rank holds before the stage, and after it.
    lengths: [usize; 2],
}

/// Towards the owners, adding, or back from them, copying.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Pass {
    Forward,
    Backward,
}

impl Stage {
    /// Plans the stage for a rank that holds `items` and lies in `group`, and returns the items that it
    /// holds afterwards. Without a group, items go to their owners. Collective.
    pub fn new(
        comm: &Communicator,
        group: Option<&[usize]>,
        items: &[Item],
    ) -> Result<(Self, Vec<Item>)> {
        let dealt = group
            .map(|group| deal(comm, group, items))
            .transpose()?
            .unwrap_or_default();
        let mut routes = BTreeMap::<usize, Route>::new();
        for (position, item @ &[owner, _]) in items.iter().enumerate() {
            let adder = dealt.get(item).copied().unwrap_or(owner as usize);
            routes.entry(adder).or_default().sends.push(position);
        }
        for sender in senders(comm, &Vec::from_iter(routes.keys().copied()))? {
            routes.entry(sender).or_default();
        }
        let lists = routes.iter().map(|(&peer, route)| {
            let sent = Vec::from_iter(route.sends.iter().map(|&at| items[at]));
            (peer, bytemuck::cast_slice(&sent).to_vec())
        });
        let incoming = comm.swap(lists.collect())?;
        let held: BTreeSet<Item> = incoming.iter().flat_map(|list| unpack(list)).collect();
        let held = Vec::from_iter(held);
        for (route, list) in routes.values_mut().zip(&incoming) {
            route.receives = unpack(list)
                .map(|item: Item| held.partition_point(|other| *other < item))
                .collect();
        }
        let lengths = [items.len(), held.len()];
        Ok((Self { routes, lengths }, held))
    }

    /// Moves rows of `width` cells, one for each item, through the stage.
    pub fn run(
        &self,
        Carrier { links, host }: &mut Carrier,
        pass: Pass,
        codec: Codec,
        width: usize,
        cells: &[u64],
    ) -> Result<Vec<u64>> {
        // The positions of the rows that go to a peer, and of those that come from it.
        let ends = |peer| match (self.routes.get(&peer), pass) {
            (None, _) => (&[][..], &[][..]),
            (Some(route), Pass::Forward) => (&route.sends[..], &route.receives[..]),
            (Some(route), Pass::Backward) => (&route.receives[..], &route.sends[..]),
        };
        let row = |at: usize| &cells[at * width..][..width];
        let (mut outgoing, mut incoming) = (Vec::new(), Vec::new());
        for (sources, targets) in (0..links.len()).map(|link| ends(links.peer(link))) {
            let mut packet = Vec::with_capacity(sources.len() * width * codec.bytes());
            sources
                .iter()
                .flat_map(|&at| row(at))
                .for_each(|&cell| codec.encode(cell, &mut packet));
            outgoing.push(packet);
            incoming.push(vec![0; targets.len() * width * codec.bytes()]);
        }
        links.swap(host, &outgoing, &mut incoming)?;

        let mut result = vec![0; width * self.lengths[usize::from(pass == Pass::Forward)]];
        let mut deliver = |targets: &[usize], cells: &mut dyn Iterator<Item = u64>| {
            let places = targets.iter().flat_map(|&at| at * width..(at + 1) * width);
            for (place, cell) in places.zip(cells) {
                match pass {
                    Pass::Forward => codec.add(&mut result[place], cell),
                    Pass::Backward => result[place] = cell,
                }
            }
        };
        let (kept, targets) = ends(links.rank());
        deliver(targets, &mut kept.iter().flat_map(|&at| row(at)).copied());
        for (link, packet) in incoming.iter().enumerate() {
            let (_, targets) = ends(links.peer(link));
            let mut cells = packet
                .chunks(codec.bytes())
                .map(|bytes| codec.decode(bytes));
            deliver(targets, &mut cells);
        }
        Ok(result)
    }
}

/// The ranks that have this one among their `destinations`. Collective.
fn senders(comm: &Communicator, destinations: &[usize]) -> Result<Vec<usize>> {
    let all = comm.all_gather(bytemuck::cast_slice(destinations))?;
    let sends_here = |&rank: &usize| unpack::<usize>(&all[rank]).any(|to| to == comm.rank());
    Ok((0..comm.size()).filter(sends_here).collect())
}

/// Deals the items that a group holds for outside owners evenly among its ranks. Collective.
fn deal(comm: &Communicator, group: &[usize], items: &[Item]) -> Result<BTreeMap<Item, usize>> {
    let is_leaving = |&&[owner, _]: &&Item| group.binary_search(&(owner as usize)).is_err();
    let leaving: Vec<Item> = items.iter().filter(is_leaving).copied().collect();
    let lists = comm
        .split(group[0], comm.rank())?
        .all_gather(bytemuck::cast_slice(&leaving))?;
    let distinct: BTreeSet<Item> = lists.iter().flat_map(|list| unpack(list)).collect();
    Ok(distinct
        .into_iter()
        .zip(group.iter().copied().cycle())
        .collect())
}

fn unpack<T: bytemuck::Pod>(bytes: &[u8]) -> impl Iterator<Item = T> {
    bytes
        .chunks_exact(size_of::<T>())
        .map(bytemuck::pod_read_unaligned)
}
