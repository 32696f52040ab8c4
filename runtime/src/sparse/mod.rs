//! Sums of items to which many ranks contribute, and their transpose.

mod stage;
mod sum;
mod traffic;
mod wire;

pub use traffic::Traffic;
pub use wire::Wire;

use crate::cluster::Cluster;
use crate::transport::{Capacity, Load};
use crate::{Combine, Communicator, Distribution, Error, Result};
use stage::{Carrier, Item, Pass, Stage};
use std::collections::BTreeMap;
use wire::Codec;

const LARGEST_BATCH: usize = 1 << 20;

/// The choices of a [`SparsePlan`]. Every rank must make the same.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SparseOptions {
    /// How many independent values each item has. They share the plan and its messages.
    pub batch: usize,
    /// The type in which they travel.
    pub wire: Wire,
    /// Which tiers may be used, and which nodes the ranks pose as; by default, what
    /// [`Distribution::from_env`] gives.
    pub distribution: Option<Distribution>,
}

impl Default for SparseOptions {
    fn default() -> Self {
        Self {
            batch: 1,
            wire: Wire::Exact,
            distribution: None,
        }
    }
}

/// A scatter-add and its transposed gather, planned once.
///
/// Each rank lists the items that it contributes to, and each item has one owner. Partial values are
/// added within each socket, then within each node, and only then cross the network.
///
/// ```
/// use alfven::{SparseOptions, SparsePlan};
///
/// alfven::run_ranks(3, |world| {
///     // Every rank adds to item 7, which rank 0 owns.
///     let mut plan = SparsePlan::new(&world, &[7], |_| 0, &SparseOptions::default())?;
///     let totals = plan.scatter_add(&[1.5])?;
///     assert_eq!(totals, if world.rank() == 0 { vec![4.5] } else { vec![] });
///     assert_eq!(plan.gather(&totals)?, [4.5]);
///     Ok::<_, alfven::Error>(())
/// })?;
/// # Ok::<_, alfven::Error>(())
/// ```
pub struct SparsePlan {
    cluster: Cluster,
    batch: usize,
    wire: Wire,
    /// For each distinct item, its positions in the caller's list.
    entries: Vec<Vec<usize>>,
    /// Within sockets, within nodes, and to the owners.
    stages: Vec<Stage>,
    owned: Vec<u64>,
    carrier: Carrier,
    traffic: Traffic,
}

impl SparsePlan {
    /// Plans for a rank that contributes to `items`, which may repeat. Collective.
    ///
    /// `owner` gives an item's rank, and must give the same on every rank.
    pub fn new(
        comm: &Communicator,
        items: &[u64],
        owner: impl Fn(u64) -> usize,
        options: &SparseOptions,
    ) -> Result<Self> {
        let distribution = options.distribution.clone();
        let distribution = comm.agree(distribution.map_or_else(Distribution::from_env, Ok))?;
        let cluster = Cluster::join(comm, &distribution)?;
        Self::on(&cluster, items, owner, options.batch, options.wire)
    }

    pub(crate) fn on(
        cluster: &Cluster,
        items: &[u64],
        owner: impl Fn(u64) -> usize,
        batch: usize,
        wire: Wire,
    ) -> Result<Self> {
        let (comm, topology) = (&cluster.comm, &cluster.topology);
        cluster.require_equal("the batch and the wire", &format!("{batch} and {wire:?}"))?;
        let mut entries = BTreeMap::<Item, Vec<usize>>::new();
        for (position, &item) in items.iter().enumerate() {
            entries
                .entry([owner(item) as u64, item])
                .or_default()
                .push(position);
        }
        comm.agree(check_plan(batch, entries.keys().next_back(), comm.size()))?;

        let socket = &topology.sockets[topology.socket_of[comm.rank()]][..];
        let node = &topology.nodes[topology.node_of[comm.rank()]][..];
        // The items that this rank holds before each stage, and after the last.
        let mut held = vec![Vec::from_iter(entries.keys().copied())];
        let mut stages = Vec::new();
        for group in [Some(socket), Some(node), None] {
            let (stage, items) = Stage::new(comm, group, &held[stages.len()])?;
            stages.push(stage);
            held.push(items);
        }
        let cells = if wire == Wire::Exact {
            sum::WORDS_AT_ONCE
        } else {
            1
        };
        let capacities = capacities(&stages, comm.rank(), batch * cells * size_of::<u64>());
        let mut plan = Self {
            carrier: Carrier::connect(cluster, &capacities)?,
            cluster: cluster.clone(),
            batch,
            wire,
            entries: entries.into_values().collect(),
            owned: stage::numbers(&held[stages.len()]),
            stages,
            traffic: Traffic::default(),
        };
        plan.count_traffic()?;
        plan.warm_up(&held)?;
        Ok(plan)
    }

    /// The items that this rank owns and that some rank contributes to, in rising order.
    pub fn owned(&self) -> &[u64] {
        &self.owned
    }

    /// What a pass moves, and how long the first one took.
    pub fn traffic(&self) -> Traffic {
        self.traffic
    }

    /// Takes a batch of values for each listed item, and returns a batch of totals for each
    /// [owned](Self::owned) one. Collective.
    pub fn scatter_add(&mut self, values: &[f64]) -> Result<Vec<f64>> {
        self.check_length(values, self.listed())?;
        let batch = self.batch;
        self.scatter_add_terms(|entry, lane, add| add(values[entry * batch + lane]))
    }

    /// Takes a batch of values for each [owned](Self::owned) item, and returns the owner's batch for
    /// each listed one. Collective.
    pub fn gather(&mut self, values: &[f64]) -> Result<Vec<f64>> {
        self.check_length(values, self.owned.len())?;
        let (batch, codec) = (self.batch, self.float_codec(values, 1)?);
        let gathered = self.pass_floats(Pass::Backward, codec, values)?;
        let mut listed = vec![0.0; batch * self.listed()];
        for (positions, row) in self.entries.iter().zip(gathered.chunks(batch)) {
            for position in positions {
                listed[position * batch..][..batch].copy_from_slice(row);
            }
        }
        Ok(listed)
    }

    /// The totals of items `0..count`, on every rank. An item that nobody adds to is zero.
    pub(crate) fn share_totals(&self, totals: &[f64], count: usize) -> Result<Vec<f64>> {
        let mut all = vec![0.0; count * self.batch];
        for (&item, totals) in self.owned.iter().zip(totals.chunks(self.batch)) {
            all[item as usize * self.batch..][..self.batch].copy_from_slice(totals);
        }
        // All bits are zero on every rank but the owner.
        self.cluster
            .all_reduce(bytemuck::cast_slice_mut(&mut all), Combine::Max)?;
        Ok(all)
    }

    /// The length of the caller's list of items.
    fn listed(&self) -> usize {
        self.entries.iter().map(Vec::len).sum()
    }

    /// The codec for sums of up to `terms` values like these.
    fn float_codec(&self, values: &[f64], terms: usize) -> Result<Codec> {
        Ok(match self.wire {
            Wire::Exact | Wire::F64 => Codec::F64,
            Wire::F32 => Codec::F32,
            Wire::F16 => {
                let finite = values.iter().filter(|value| value.is_finite());
                let mut greatest = [finite.map(|value| value.abs().to_bits()).max().unwrap_or(0)];
                self.cluster.all_reduce(&mut greatest, Combine::Max)?;
                Codec::f16_up_to(f64::from_bits(greatest[0]) * terms as f64)
            }
        })
    }

    fn pass_floats(&mut self, pass: Pass, codec: Codec, values: &[f64]) -> Result<Vec<f64>> {
        let cells = values.iter().map(|value| value.to_bits()).collect();
        let cells = self.pass(pass, codec, self.batch, cells)?;
        Ok(cells.into_iter().map(f64::from_bits).collect())
    }

    /// Moves rows of `width` cells, one for each item, through all stages.
    fn pass(
        &mut self,
        pass: Pass,
        codec: Codec,
        width: usize,
        cells: Vec<u64>,
    ) -> Result<Vec<u64>> {
        let run = |cells: Vec<u64>, stage: &Stage| {
            stage.run(&mut self.carrier, pass, codec, width, &cells)
        };
        match pass {
            Pass::Forward => self.stages.iter().try_fold(cells, run),
            Pass::Backward => self.stages.iter().rev().try_fold(cells, run),
        }
    }

    fn check_length(&self, values: &[f64], items: usize) -> Result<()> {
        let (found, batch) = (values.len(), self.batch);
        let needed = items * batch;
        self.cluster.comm.require(found == needed, || {
            Error::Invalid(format!(
                "{items} items in batches of {batch} need {needed} values, not {found}"
            ))
        })
    }
}

/// `last` is the item with the highest owner.
fn check_plan(batch: usize, last: Option<&Item>, ranks: usize) -> Result<()> {
    if !(1..=LARGEST_BATCH).contains(&batch) {
        return Err(Error::Invalid(format!(
            "a batch holds 1 to 2^20 values, not {batch}"
        )));
    }
    match last {
        Some(&[owner, item]) if owner >= ranks as u64 => Err(Error::Invalid(format!(
            "item {item} belongs to rank {owner}, but there are {ranks} ranks"
        ))),
        _ => Ok(()),
    }
}

/// The backward pass turns every route around, so a link needs the same room both ways.
fn capacities(stages: &[Stage], rank: usize, row_bytes: usize) -> Vec<Capacity> {
    let mut rows = BTreeMap::<usize, usize>::new();
    for (&peer, route) in stages
        .iter()
        .flat_map(|stage| &stage.routes)
        .filter(|&(&peer, _)| peer != rank)
    {
        let most = rows.entry(peer).or_default();
        *most = route.sends.len().max(route.receives.len()).max(*most);
    }
    rows.into_iter()
        .map(|(peer, rows)| Capacity {
            peer,
            most: Load::both_ways(rows * row_bytes),
        })
        .collect()
}
