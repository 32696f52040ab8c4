//! Sums of items to which many ranks contribute, and their transpose.

mod stage;
mod wire;

pub use wire::Wire;

use crate::backend::reference::Reference;
use crate::cluster::Cluster;
use crate::transport::{Capacity, Links, Load};
use crate::{Combine, Communicator, Distribution, Error, Result};
use alfven_ir::{Reduction, Type, accumulator};
use stage::{Item, Pass, Stage};
use std::collections::BTreeMap;
use std::time::{Duration, Instant};
use wire::Codec;

/// How many words of an exact sum travel in one pass. Values within 2^170 of each other need no more.
const WORDS_AT_ONCE: usize = 8;

/// The choices of a [`SparsePlan`]. Every rank must make the same.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct SparseOptions {
    /// How many independent values each item has. They share the plan and its messages.
    pub batch: usize,
    /// The type in which they travel.
    pub wire: Wire,
    /// Which tiers may be used, and which nodes the ranks pose as.
    pub distribution: Distribution,
}

impl Default for SparseOptions {
    fn default() -> Self {
        Self {
            batch: 1,
            wire: Wire::Exact,
            distribution: Distribution::default(),
        }
    }
}

/// What one pass of a [`SparsePlan`] moves, in either direction. Triples are by tier: within a
/// socket, within a node, and between nodes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Traffic {
    /// The items, over all ranks, that go to another rank, to another socket and to another node.
    pub entries: [u64; 3],
    /// How long each tier took on this rank in the warm-up: forward, then backward.
    pub warm_up: [[Duration; 3]; 2],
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
    stages: Vec<Stage>,
    owned: Vec<u64>,
    links: Links,
    /// Sums are formed on the host, so packets lie in its memory.
    host: Reference,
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
        Self::on(
            &Cluster::join(comm, &options.distribution)?,
            items,
            owner,
            options.batch,
            options.wire,
        )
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
        comm.agree(match entries.last_key_value() {
            _ if !(1..=1 << 20).contains(&batch) => Err(Error::Invalid(format!(
                "a batch holds 1 to 2^20 values, not {batch}"
            ))),
            Some((&[owner, item], _)) if owner >= comm.size() as u64 => {
                Err(Error::Invalid(format!(
                    "item {item} belongs to rank {owner}, but there are {} ranks",
                    comm.size()
                )))
            }
            _ => Ok(()),
        })?;

        let socket = &topology.sockets[topology.socket_of[comm.rank()]][..];
        let node = &topology.nodes[topology.node_of[comm.rank()]][..];
        let (mut stages, mut held) = (Vec::new(), vec![Vec::from_iter(entries.keys().copied())]);
        for group in [Some(socket), Some(node), None] {
            let (stage, items) = Stage::new(comm, group, &held[stages.len()])?;
            stages.push(stage);
            held.push(items);
        }
        let mut host = Reference::default();
        let row_bytes = 8
            * batch
            * if wire == Wire::Exact {
                WORDS_AT_ONCE
            } else {
                1
            };
        let mut plan = Self {
            links: Links::connect(
                cluster,
                &mut host,
                &capacities(&stages, comm.rank(), row_bytes),
            )?,
            cluster: cluster.clone(),
            batch,
            wire,
            entries: entries.into_values().collect(),
            stages,
            owned: held[3].iter().map(|&[_, item]| item).collect(),
            host,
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
        self.check_length(values, self.entries.iter().map(Vec::len).sum())?;
        let batch = self.batch;
        self.scatter_add_terms(|entry, lane, add| add(values[entry * batch + lane]))
    }

    /// Takes a batch of values for each [owned](Self::owned) item, and returns the owner's batch for
    /// each listed one. Collective.
    pub fn gather(&mut self, values: &[f64]) -> Result<Vec<f64>> {
        self.check_length(values, self.owned.len())?;
        let (batch, codec) = (self.batch, self.float_codec(values, 1)?);
        let cells = self.pass(
            Pass::Backward,
            codec,
            batch,
            bytemuck::cast_slice(values).to_vec(),
        )?;
        let mut gathered = vec![0.0; batch * self.entries.iter().map(Vec::len).sum::<usize>()];
        for (entries, row) in self
            .entries
            .iter()
            .zip(bytemuck::cast_slice(&cells).chunks(batch))
        {
            entries
                .iter()
                .for_each(|entry| gathered[entry * batch..][..batch].copy_from_slice(row));
        }
        Ok(gathered)
    }

    /// A scatter-add in which `terms(entry, lane, add)` adds any number of values.
    pub(crate) fn scatter_add_terms(
        &mut self,
        terms: impl Fn(usize, usize, &mut dyn FnMut(f64)),
    ) -> Result<Vec<f64>> {
        let batch = self.batch;
        let partials = self
            .entries
            .iter()
            .flat_map(|entries| (0..batch).map(move |lane| (entries, lane)));
        let partials = partials.map(|(entries, lane)| {
            let mut sum = EMPTY_SUM;
            for &entry in entries {
                terms(entry, lane, &mut |term| {
                    accumulator::add_float(&mut sum, term)
                });
            }
            sum
        });
        if self.wire == Wire::Exact {
            let words = partials.enumerate().flat_map(|(partial, sum)| {
                sum.into_iter()
                    .enumerate()
                    .filter(|&(_, word)| word != 0)
                    .map(move |(place, word)| (partial, place, word))
            });
            let words: Vec<_> = words.collect();
            return self.add_exactly(&words);
        }
        let partials: Vec<f64> = partials.map(|sum| rounded(&sum)).collect();
        let codec = self.float_codec(&partials, self.cluster.comm.size())?;
        let totals = self.pass(
            Pass::Forward,
            codec,
            batch,
            bytemuck::cast_slice(&partials).to_vec(),
        )?;
        Ok(totals.into_iter().map(f64::from_bits).collect())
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

    /// Adds accumulators, given as their words that are not zero: which sum, which place, the word.
    /// Places add independently, so only those that some rank uses need travel.
    fn add_exactly(&mut self, words: &[(usize, usize, u64)]) -> Result<Vec<f64>> {
        let mut used = EMPTY_SUM;
        words.iter().for_each(|&(_, place, _)| used[place] = 1);
        self.cluster.all_reduce(&mut used, Combine::Max)?;
        let places: Vec<usize> = (0..used.len()).filter(|&place| used[place] != 0).collect();
        let mut columns = Vec::new();
        for places in places.chunks(WORDS_AT_ONCE) {
            let mut cells = vec![0; self.entries.len() * self.batch * places.len()];
            for &(partial, place, word) in words {
                if let Ok(column) = places.binary_search(&place) {
                    cells[partial * places.len() + column] = word;
                }
            }
            columns.push((
                places,
                self.pass(
                    Pass::Forward,
                    Codec::Words,
                    self.batch * places.len(),
                    cells,
                )?,
            ));
        }
        let total = |index: usize| {
            let mut sum = EMPTY_SUM;
            for (places, cells) in &columns {
                places
                    .iter()
                    .zip(&cells[index * places.len()..])
                    .for_each(|(&place, &word)| sum[place] = word);
            }
            rounded(&sum)
        };
        Ok((0..self.owned.len() * self.batch).map(total).collect())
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

    fn pass(
        &mut self,
        pass: Pass,
        codec: Codec,
        width: usize,
        cells: Vec<u64>,
    ) -> Result<Vec<u64>> {
        let tiers = if pass == Pass::Forward {
            [0, 1, 2]
        } else {
            [2, 1, 0]
        };
        tiers.into_iter().try_fold(cells, |cells, tier| {
            self.stages[tier].run(
                (&mut self.links, &mut self.host),
                pass,
                codec,
                width,
                &cells,
            )
        })
    }

    fn check_length(&self, values: &[f64], items: usize) -> Result<()> {
        let (found, batch) = (values.len(), self.batch);
        let wrong = || {
            Error::Invalid(format!(
                "{items} items in batches of {batch} need {} values, not {found}",
                items * batch
            ))
        };
        self.cluster.comm.agree(if found == items * batch {
            Ok(())
        } else {
            Err(wrong())
        })
    }

    fn count_traffic(&mut self) -> Result<()> {
        let (rank, topology) = (self.cluster.comm.rank(), &self.cluster.topology);
        let homes = |rank: usize| [rank, topology.socket_of[rank], topology.node_of[rank]];
        for (tier, stage) in self.stages.iter().enumerate() {
            let leaving = stage
                .routes
                .iter()
                .filter(|&(&peer, _)| homes(peer)[tier] != homes(rank)[tier]);
            self.traffic.entries[tier] = leaving.map(|(_, route)| route.sends.len() as u64).sum();
        }
        self.cluster
            .all_reduce(&mut self.traffic.entries, Combine::Add)
    }

    /// Times each tier in each direction, and checks that every item arrives where it belongs.
    fn warm_up(&mut self, held: &[Vec<Item>]) -> Result<()> {
        let mut is_sound = true;
        for (tier, stage) in self.stages.iter().enumerate() {
            let [before, after] =
                [tier, tier + 1].map(|at| Vec::from_iter(held[at].iter().map(|&[_, item]| item)));
            let mut totals = vec![0u64; after.len()];
            for &at in stage.routes.values().flat_map(|route| &route.receives) {
                totals[at] = totals[at].wrapping_add(after[at]);
            }
            for (pass, input, expected) in [
                (Pass::Forward, &before, &totals),
                (Pass::Backward, &after, &before),
            ] {
                let began = Instant::now();
                is_sound &= stage.run(
                    (&mut self.links, &mut self.host),
                    pass,
                    Codec::Words,
                    1,
                    input,
                )? == *expected;
                self.traffic.warm_up[pass as usize][tier] = began.elapsed();
            }
        }
        let fault =
            || Error::Communication("a sparse plan's warm-up moved the wrong values".into());
        self.cluster
            .comm
            .agree(if is_sound { Ok(()) } else { Err(fault()) })
    }
}

const EMPTY_SUM: [u64; accumulator::DIGITS + 3] = [0; _];

fn rounded(sum: &[u64]) -> f64 {
    accumulator::total(Reduction::Sum, Type::F64, sum).as_f64()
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
