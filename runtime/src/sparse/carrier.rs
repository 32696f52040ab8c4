//! Carries the cells of a sparse sum from rank to rank, one stage after another.
//!
//! One launch packs the cells for a peer straight into the outbox of its link, and another adds the cells that arrive.

use super::routines::{Operands, SparseRoutine, Workshop, int};
use super::stage::{OwnedItem, SumStage};
use super::wire::Codec;
use crate::Result;
use crate::backend::{Buffer, Stream};
use crate::cluster::Cluster;
use crate::transport::{Capacity, LinkLoad, Links};
use std::collections::BTreeMap;

/// Forward, partial sums go to the owners and are added. Backward, the owners' values are copied to the contributors.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum PassDirection {
    Forward,
    Backward,
}

/// A table to be carried, and how it is encoded. Each of its columns has one cell for each slot.
#[derive(Clone, Copy)]
pub(super) struct Cargo<'a> {
    pub table: &'a Buffer,
    pub columns: usize,
    pub codec: Codec,
    /// What 16-bit values are multiplied by on the way.
    pub scale: f64,
}

pub(super) struct Carrier {
    links: Links,
    /// For each stage and link, two lists of slots as `Int`s: those that a forward pass sends, and those that it adds to.
    routes: Vec<Vec<[Buffer; 2]>>,
    slots: usize,
}

impl Carrier {
    /// Connects the links, with room for `columns` cells of each item in one packet. Collective.
    pub fn connect(
        cluster: &Cluster,
        shop: &mut Workshop,
        stages: &[SumStage],
        slots: &BTreeMap<OwnedItem, usize>,
        columns: usize,
    ) -> Result<Self> {
        // The backward pass turns every route around, so a link needs the same room both ways.
        let mut longest = BTreeMap::<usize, usize>::new();
        for (&peer, route) in stages.iter().flatten() {
            let most = longest.entry(peer).or_default();
            *most = route.sends.len().max(route.receives.len()).max(*most);
        }
        let capacities = Vec::from_iter(longest.iter().map(|(&peer, items)| Capacity {
            peer,
            most: LinkLoad::both_ways(8 * items * columns),
        }));
        let mut load = |stage: &SumStage, peer: usize| {
            let route = stage.get(&peer);
            let lists = route.map_or([&[][..]; 2], |route| [&route.sends, &route.receives]);
            let [sends, receives] =
                lists.map(|items| Vec::from_iter(items.iter().map(|item| slots[item] as i32)));
            Ok([shop.load(&sends)?, shop.load(&receives)?])
        };
        let routes = |stage| longest.keys().map(|&peer| load(stage, peer)).collect();
        let routes = cluster.comm.agree(stages.iter().map(routes).collect())?;
        Ok(Self {
            links: Links::connect(cluster, shop.backend, &capacities)?,
            routes,
            slots: slots.len(),
        })
    }

    /// Carries the cargo through all stages.
    pub fn pass(&mut self, shop: &mut Workshop, pass: PassDirection, cargo: Cargo) -> Result<()> {
        let stages = self.routes.len();
        (0..stages).try_for_each(|nth| match pass {
            PassDirection::Forward => self.run(shop, nth, pass, cargo),
            PassDirection::Backward => self.run(shop, stages - 1 - nth, pass, cargo),
        })
    }

    /// Carries the cargo through one stage. It waits only for this rank's partners in that stage.
    pub fn run(
        &mut self,
        shop: &mut Workshop,
        stage: usize,
        pass: PassDirection,
        cargo: Cargo,
    ) -> Result<()> {
        let (links, routes, codec) = (&mut self.links, &self.routes[stage], cargo.codec);
        let (leaving, arriving) = (pass as usize, 1 - pass as usize);
        let count = |slots: &Buffer| slots.len() / size_of::<i32>();
        let loads = Vec::from_iter(routes.iter().map(|route| LinkLoad {
            send: codec.bytes(count(&route[leaving]) * cargo.columns),
            receive: codec.bytes(count(&route[arriving]) * cargo.columns),
        }));
        if loads.iter().all(|load| load.is_empty()) {
            return Ok(());
        }
        let launch = |shop: &mut Workshop, job, packet: &Buffer, slots: &Buffer| {
            let values = count(slots) * cargo.columns;
            let operands = Operands {
                arguments: &[
                    int(self.slots),
                    int(count(slots)),
                    int(values),
                    (pass == PassDirection::Forward).into(),
                    cargo.scale.into(),
                ],
                arrays: &[cargo.table, packet, slots],
                ..Default::default()
            };
            shop.launch(job, 0..codec.threads(values), operands)
        };
        links.open(shop.backend, Stream::MAIN, &loads)?;
        for (link, route) in routes.iter().enumerate() {
            launch(
                shop,
                SparseRoutine::Pack(codec),
                links.outbox(link),
                &route[leaving],
            )?;
        }
        links.send(shop.backend, Stream::MAIN)?;
        links.receive(shop.backend, Stream::MAIN)?;
        for (link, route) in routes.iter().enumerate() {
            launch(
                shop,
                SparseRoutine::Unpack(codec),
                links.inbox(link),
                &route[arriving],
            )?;
        }
        links.release(shop.backend, Stream::MAIN)
    }
}
