//! A sparse sum on a device: each rank sums its own terms exactly, and the partial sums travel to the owners.

use super::carrier::{Cargo, Carrier, PassDirection};
use super::routines::{Operands, SparseRoutine, Workshop, int};
use super::stage::{self, OwnedItem};
use super::terms::{Addends, PLACES, Terms, WORDS_AT_ONCE};
use super::wire::{Codec, f16_scale};
use super::{Traffic, Wire};
use crate::backend::{Buffer, Conclusion, Stream};
use crate::cluster::Cluster;
use crate::{Combine, Error, Result};
use alfven_ir::{Finish, Reduction, Type, accumulator};
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

const LARGEST_BATCH: usize = 1 << 20;
/// How many sums are rounded at once. This bounds the memory, since each needs a whole accumulator while it is rounded.
const ROUNDED_AT_ONCE: usize = 1 << 14;

/// One rank's part in a sparse sum. Every method that takes a [`Workshop`] is collective, and must get the same workshop.
pub(crate) struct SparseSum {
    pub(super) cluster: Cluster,
    pub(super) batch: usize,
    wire: Wire,
    pub traffic: Traffic,
    carrier: Carrier,
    slots: usize,
    /// The slot of each listed item. Slots are numbered in the order in which the list first names them.
    listed: Vec<usize>,
    owned: Vec<u64>,
    owned_slots: Vec<usize>,
    memory: SumBuffers,
}

struct SumBuffers {
    /// The tables `STARTS` and `POSITIONS` of `terms`, which group the listed items by slot.
    starts: Buffer,
    positions: Buffer,
    /// Lane after lane, a double for each slot.
    values: Buffer,
    /// The accumulator words of all cells, and how many words of each cell there is room for.
    words: (Buffer, usize),
    accumulators: Buffer,
    span: Buffer,
}

impl SumBuffers {
    fn new(shop: &mut Workshop, listed: &[usize], slots: usize, batch: usize) -> Result<Self> {
        check_size(listed.len().max(slots * WORDS_AT_ONCE) * batch)?;
        let mut positions = Vec::from_iter(0..listed.len() as i32);
        let slot_of = |&position: &i32| listed[position as usize];
        positions.sort_by_key(slot_of);
        let start = |slot| positions.partition_point(|at| slot_of(at) < slot) as i32;
        Ok(Self {
            starts: shop.load(&Vec::from_iter((0..=slots).map(start)))?,
            positions: shop.load(&positions)?,
            values: shop.allocate(slots * batch)?,
            words: (shop.allocate(0)?, 0),
            accumulators: shop.allocate(PLACES * ROUNDED_AT_ONCE.min(slots * batch))?,
            span: shop.allocate(2)?,
        })
    }
}

impl SparseSum {
    /// Prepares the sum for a rank that contributes to `items`, which may repeat.
    pub fn new(
        cluster: &Cluster,
        shop: &mut Workshop,
        items: &[u64],
        owner: impl Fn(u64) -> usize,
        batch: usize,
        wire: Wire,
    ) -> Result<Self> {
        let (comm, topology) = (&cluster.comm, &cluster.topology);
        cluster
            .comm
            .require_equal("the batch and the wire", &format!("{batch} and {wire:?}"))?;
        let mut slots = BTreeMap::<OwnedItem, usize>::new();
        let mut slot = |item: OwnedItem| {
            let next = slots.len();
            *slots.entry(item).or_insert(next)
        };
        let items = Vec::from_iter(items.iter().map(|&item| [owner(item) as u64, item]));
        let listed = Vec::from_iter(items.iter().map(|&item| slot(item)));
        let mut held = BTreeSet::from_iter(items);
        comm.agree(check_plan(batch, held.last(), comm.size()))?;

        let socket = &topology.sockets[topology.socket_of[comm.rank()]][..];
        let node = &topology.nodes[topology.node_of[comm.rank()]][..];
        let groups = [Some(socket), Some(node), None].into_iter();
        let stages = groups.map(|group| stage::find_routes(comm, group, &mut held));
        let stages = stages.collect::<Result<Vec<_>>>()?;
        for &item in stages
            .iter()
            .flatten()
            .flat_map(|(_, route)| &route.receives)
        {
            slot(item);
        }
        let memory = comm.agree(SumBuffers::new(shop, &listed, slots.len(), batch))?;
        let columns = batch
            * if wire == Wire::Exact {
                WORDS_AT_ONCE
            } else {
                1
            };
        let mut carrier = Carrier::connect(cluster, shop, &stages, &slots, columns)?;
        Ok(Self {
            traffic: Traffic::measure(cluster, shop, &mut carrier, &stages, &slots)?,
            cluster: cluster.clone(),
            batch,
            wire,
            carrier,
            slots: slots.len(),
            listed,
            owned: held.iter().map(|&[_, number]| number).collect(),
            owned_slots: held.iter().map(|item| slots[item]).collect(),
            memory,
        })
    }

    /// The items that this rank owns and that some rank contributes to, in rising order.
    pub fn owned(&self) -> &[u64] {
        &self.owned
    }

    /// The length of the caller's list of items.
    pub fn listed(&self) -> usize {
        self.listed.len()
    }

    /// The index, in the result of [`Self::gather`], of one lane of the item at `position` in the caller's list.
    pub fn cell(&self, position: usize, lane: usize) -> usize {
        lane * self.slots + self.listed[position]
    }

    /// Adds up what all ranks contribute, and returns a batch of totals for each [owned](Self::owned) item.
    pub fn scatter_add(&mut self, shop: &mut Workshop, addends: Addends) -> Result<Vec<f64>> {
        let span = self.span(shop, addends)?;
        let cells = self.slots * self.batch;
        if self.memory.words.1 < span.len() {
            let room = check_size(cells * span.len().next_multiple_of(WORDS_AT_ONCE));
            let room = room.and_then(|()| shop.allocate(cells * span.len()));
            self.memory.words = (self.cluster.comm.agree(room)?, span.len());
        }
        for first in span.clone().step_by(WORDS_AT_ONCE) {
            let places = WORDS_AT_ONCE.min(span.end - first);
            let table =
                &(self.memory.words.0).slice(8 * cells * (first - span.start), 8 * cells * places);
            self.over_terms(shop, SparseRoutine::Words, addends, (table, first), &[])?;
            if self.wire == Wire::Exact {
                let cargo = Cargo {
                    table,
                    columns: self.batch * places,
                    codec: Codec::Words,
                    scale: 1.0,
                };
                self.carrier.pass(shop, PassDirection::Forward, cargo)?;
            }
        }
        self.round(shop, span)?;
        if self.wire != Wire::Exact {
            self.pass_values(shop, PassDirection::Forward)?;
        }
        let values: Vec<f64> = shop.fetch(&self.memory.values)?;
        Ok(self.owned_cells().map(|cell| values[cell]).collect())
    }

    /// As `scatter_add`, but every rank gets the totals of all the items `0..count`. An item that nobody adds to is zero.
    pub fn totals(
        &mut self,
        shop: &mut Workshop,
        addends: Addends,
        count: usize,
    ) -> Result<Vec<f64>> {
        let totals = self.scatter_add(shop, addends)?;
        let mut all = vec![0.0; count * self.batch];
        for (&item, totals) in self.owned.iter().zip(totals.chunks(self.batch)) {
            all[item as usize * self.batch..][..self.batch].copy_from_slice(totals);
        }
        // On every rank but the owner all bits are zero, so the maximum of the bits is the owner's value.
        (self.cluster).all_reduce(bytemuck::cast_slice_mut(&mut all), Combine::Max)?;
        Ok(all)
    }

    /// Sends a batch for each [owned](Self::owned) item to its contributors. The result is a buffer of doubles on the device,
    /// which [`Self::cell`] indexes.
    pub fn gather(&mut self, shop: &mut Workshop, batches: &[f64]) -> Result<Buffer> {
        let mut values = vec![0.0; self.slots * self.batch];
        for (cell, &value) in self.owned_cells().zip(batches) {
            values[cell] = value;
        }
        shop.fill(&self.memory.values, &values)?;
        self.pass_values(shop, PassDirection::Backward)?;
        Ok(self.memory.values.clone())
    }

    fn owned_cells(&self) -> impl Iterator<Item = usize> {
        let batch = move |&slot: &usize| (0..self.batch).map(move |lane| lane * self.slots + slot);
        self.owned_slots.iter().flat_map(batch)
    }

    /// The range of accumulator words that the terms of all ranks touch.
    fn span(&self, shop: &mut Workshop, addends: Addends) -> Result<Range<usize>> {
        let both = &self.memory.span;
        shop.fill(both, &[0u64; 2])?;
        let accumulators = [&both.slice(0, 8), &both.slice(8, 8)];
        self.over_terms(shop, SparseRoutine::Span, addends, (both, 0), &accumulators)?;
        let mut words = shop.fetch(both)?;
        self.cluster.merge(Reduction::Max, Type::F64, &mut words)?;
        let [highest, below_end] = [0, 1].map(|nth| {
            accumulator::total(Reduction::Max, Type::F64, &words[nth..]).as_f64() as usize
        });
        // A term touches three words, from its place upwards.
        Ok(match below_end {
            0 => 0..0,
            _ => PLACES - below_end..PLACES.min(highest + 3),
        })
    }

    /// Launches a routine with a thread for each cell.
    fn over_terms(
        &self,
        shop: &mut Workshop,
        job: fn(Terms) -> SparseRoutine,
        addends: Addends,
        (words, first_place): (&Buffer, usize),
        accumulators: &[&Buffer],
    ) -> Result<()> {
        let (slots, cells) = (self.slots, self.slots * self.batch);
        let mut launch = |terms, given, width, threads, field| {
            let operands = Operands {
                arguments: &[slots, cells, self.listed(), width, first_place].map(int),
                arrays: &[words, given, &self.memory.starts, &self.memory.positions],
                field,
                accumulators,
            };
            shop.launch(job(terms), threads, operands)
        };
        match addends {
            Addends::Listed(values) => launch(Terms::Listed, values, 1, 0..cells, None),
            Addends::Lines {
                fields,
                elements,
                layout,
                precision,
                axes,
                width,
                shifts,
            } => fields.iter().enumerate().try_for_each(|(lane, field)| {
                let terms = Terms::Lines {
                    layout,
                    precision,
                    element: elements[lane],
                    axes,
                };
                launch(
                    terms,
                    shifts,
                    width,
                    lane * slots..(lane + 1) * slots,
                    Some(field),
                )
            }),
        }
    }

    /// Turns the words of each cell into its value.
    fn round(&self, shop: &mut Workshop, span: Range<usize>) -> Result<()> {
        let (memory, cells) = (&self.memory, self.slots * self.batch);
        for first in (0..cells).step_by(ROUNDED_AT_ONCE) {
            let count = ROUNDED_AT_ONCE.min(cells - first);
            let accumulators = memory.accumulators.slice(0, 8 * PLACES * count);
            let operands = Operands {
                arguments: &[first, cells, span.start, span.len()].map(int),
                arrays: &[&memory.words.0, &accumulators],
                ..Default::default()
            };
            shop.launch(SparseRoutine::Spread, 0..PLACES * count, operands)?;
            let conclusion = Conclusion {
                kind: Reduction::Sum,
                ty: Type::F64,
                finish: Finish::Total,
                accumulators,
                target: memory.values.slice(8 * first, 8 * count),
            };
            shop.backend.conclude(Stream::MAIN, &[conclusion])?;
        }
        Ok(())
    }

    fn pass_values(&mut self, shop: &mut Workshop, pass: PassDirection) -> Result<()> {
        let (table, mut scale) = (&self.memory.values, 1.0);
        if self.wire == Wire::F16 {
            let finite = shop
                .fetch::<f64>(table)?
                .into_iter()
                .filter(|value| value.is_finite());
            let mut greatest = [finite.fold(0.0, |greatest, value| value.abs().max(greatest))];
            self.cluster.comm.max(&mut greatest)?;
            let terms = match pass {
                PassDirection::Forward => self.cluster.comm.size(),
                PassDirection::Backward => 1,
            };
            scale = f16_scale(greatest[0] * terms as f64);
        }
        let cargo = Cargo {
            table,
            columns: self.batch,
            codec: Codec::of(self.wire),
            scale,
        };
        self.carrier.pass(shop, pass, cargo)
    }
}

/// `last` is the item with the highest owner.
fn check_plan(batch: usize, last: Option<&OwnedItem>, ranks: usize) -> Result<()> {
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

/// Routines index their tables with an `Int`.
fn check_size(words: usize) -> Result<()> {
    if words > i32::MAX as usize {
        return Err(Error::Invalid(format!(
            "a sparse sum needs {words} words on one rank, and may have 2^31; use more ranks or a smaller batch"
        )));
    }
    Ok(())
}
