//! Sums to which many ranks contribute, such as the value at a probe or a pixel of a projection, and the reverse:
//! handing a total back to each contributor.
//!
//! Each sum is an *item*, which has a number and one rank as its owner. An item may have a *batch* of independent
//! values, such as one for each field, and each of those is a *lane*. A rank has a *slot* for each item that it ever
//! holds. A *cell* is one lane of one slot.
//!
//! A rank first adds its own [`terms`]. The partial sums then travel to the owners in three [`stage`]s, which the
//! [`carrier`] carries out.
//!
//! [`SparseSum`] does all this in the memory of any back end. Probes and projections use the back end of their
//! simulation. The public [`SparsePlan`] takes its values from the caller, and uses the CPU.

mod carrier;
mod routines;
mod stage;
mod sum;
mod terms;
mod traffic;
mod wire;

pub(crate) use routines::{SparseRoutines, Workshop};
pub(crate) use sum::SparseSum;
pub(crate) use terms::Addends;
pub use traffic::Traffic;
pub use wire::Wire;

use crate::backend::{self, Backend};
use crate::cluster::Cluster;
use crate::{Communicator, Device, Distribution, Error, Result};
use std::sync::{Mutex, PoisonError};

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
    sum: SparseSum,
    /// Never locked: the mutex only keeps the plan `Sync`.
    cpu: Mutex<Box<dyn Backend>>,
    routines: SparseRoutines,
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
        let request = backend::Request {
            threads: Some(1),
            schedule: None,
            embedded: "",
            choose_gpu: &|_| 0,
        };
        let mut cpu = cluster.comm.agree(backend::open(Device::Cpu, &request))?;
        let mut routines = SparseRoutines::default();
        let shop = &mut Workshop::new(&mut *cpu, &mut routines);
        Ok(Self {
            sum: SparseSum::new(cluster, shop, items, owner, batch, wire)?,
            cpu: Mutex::new(cpu),
            routines,
        })
    }

    /// The items that this rank owns and that some rank contributes to, in rising order.
    pub fn owned(&self) -> &[u64] {
        self.sum.owned()
    }

    /// What a pass moves, and how long the first one took.
    pub fn traffic(&self) -> Traffic {
        self.sum.traffic
    }

    /// Takes a batch of values for each listed item, and returns a batch of totals for each
    /// [owned](Self::owned) one. Collective.
    pub fn scatter_add(&mut self, values: &[f64]) -> Result<Vec<f64>> {
        self.check_length(values, self.sum.listed())?;
        let (sum, shop) = &mut self.parts();
        let lane = |lane: usize| values.iter().skip(lane).step_by(sum.batch).copied();
        let by_lane = Vec::from_iter((0..sum.batch).flat_map(lane));
        let values = sum.cluster.comm.agree(shop.load(&by_lane))?;
        sum.scatter_add(shop, Addends::Listed(&values))
    }

    /// Takes a batch of values for each [owned](Self::owned) item, and returns the owner's batch for
    /// each listed one. Collective.
    pub fn gather(&mut self, values: &[f64]) -> Result<Vec<f64>> {
        self.check_length(values, self.owned().len())?;
        let (sum, shop) = &mut self.parts();
        let gathered = sum.gather(shop, values)?;
        let gathered: Vec<f64> = shop.fetch(&gathered)?;
        let value = |at: usize| gathered[sum.cell(at / sum.batch, at % sum.batch)];
        Ok((0..sum.listed() * sum.batch).map(value).collect())
    }

    fn parts(&mut self) -> (&mut SparseSum, Workshop<'_>) {
        let cpu = self.cpu.get_mut().unwrap_or_else(PoisonError::into_inner);
        (&mut self.sum, Workshop::new(&mut **cpu, &mut self.routines))
    }

    fn check_length(&self, values: &[f64], items: usize) -> Result<()> {
        let (found, batch) = (values.len(), self.sum.batch);
        let needed = items * batch;
        self.sum.cluster.comm.require(found == needed, || {
            Error::Invalid(format!(
                "{items} items in batches of {batch} need {needed} values, not {found}"
            ))
        })
    }
}
