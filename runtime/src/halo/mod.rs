//! Fills a rank's ghosts with data from the ranks that own those vertices. `docs/transport.md` has an example.
//!
//! [`pieces`] says which boxes travel, and [`packing`] makes the copies between fields and packets. All that goes to
//! one peer is one packet. One launch packs all packets, the [`Links`] carry them, and one launch unpacks them. The
//! buffers and streams are made once, so an exchange allocates nothing.

mod overlap;
mod packing;
mod pieces;

pub(crate) use overlap::{Split, split};
pub(crate) use pieces::neighbours;

use crate::backend::{Backend, BoxCopy, Buffer, CopyList, Event, Stream, recycled};
use crate::cluster::Cluster;
use crate::transport::{Capacity, LinkLoad, Links};
use crate::{Decomposition, Result};
use alfven_ir::{FieldId, Layout};
use alfven_step::Reach;
use alfven_step::plan::Supply;
use std::collections::HashMap;
use std::time::{Duration, Instant};

/// A prepared exchange.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct ExchangeId(usize);

struct PreparedExchange {
    fields: usize,
    /// Also copies the rank's own periodic images.
    pack: Option<CopyList>,
    unpack: Option<CopyList>,
    /// By link.
    loads: Vec<LinkLoad>,
}

/// Where the time of exchanges went, with each phase run to its end before the next.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Phases {
    /// Packing and unpacking. On a mapped tier the packing is the transfer.
    pub pack: Duration,
    pub transfer: Duration,
    /// For slower ranks to arrive.
    pub wait: Duration,
    pub bytes_sent: u64,
}

/// One half of a step's work.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Activity {
    /// Kernels and boundary conditions.
    Computation,
    /// Halo exchanges.
    Communication,
}

/// One rank's part in all halo exchanges of a simulation.
pub(crate) struct Halo {
    cluster: Cluster,
    decomposition: Decomposition,
    layout: Layout,
    /// By field.
    element_bytes: Vec<usize>,
    pub links: Links,
    /// An urgent stream for exchanges that overlap a kernel, and an event to order it with the main one.
    aside: (Stream, Event),
    /// The stream of the exchange under way.
    stream: Stream,
    prepared: Vec<PreparedExchange>,
    known: HashMap<(Vec<(FieldId, Reach)>, Supply), ExchangeId>,
    /// An empty list, which is kept for its allocation.
    spare: Vec<&'static Buffer>,
    /// While set, exchanges are timed, which slows them. All ranks set it together.
    pub phases: Option<Phases>,
}

impl Halo {
    /// Makes room for exchanges of up to `fields` of the fields, whose elements have these sizes. Collective.
    pub fn new(
        cluster: &Cluster,
        decomposition: &Decomposition,
        backend: &mut dyn Backend,
        layout: Layout,
        fields: usize,
        element_bytes: Vec<usize>,
    ) -> Result<Self> {
        let (rank, mut widths) = (cluster.comm.rank(), element_bytes.clone());
        widths.sort_unstable();
        let point_bytes: usize = widths.iter().rev().take(fields).sum();
        let bytes =
            |from, to| pieces::most_points(decomposition, layout.margin, from, to) * point_bytes;
        let capacities: Vec<_> = pieces::neighbours(decomposition, rank)
            .into_iter()
            .map(|peer| Capacity {
                peer,
                most: LinkLoad {
                    send: bytes(rank, peer),
                    receive: bytes(peer, rank),
                },
            })
            .filter(|capacity| !capacity.most.is_empty())
            .collect();
        Ok(Self {
            links: Links::connect(cluster, backend, &capacities)?,
            cluster: cluster.clone(),
            decomposition: decomposition.clone(),
            layout,
            element_bytes,
            aside: (backend.create_stream(true)?, backend.create_event()?),
            stream: Stream::MAIN,
            prepared: Vec::new(),
            known: HashMap::new(),
            spare: Vec::with_capacity(fields + capacities.len()),
            phases: None,
        })
    }

    /// Whether this rank sends or receives anything in the exchange.
    pub fn travels(&self, exchange: ExchangeId) -> bool {
        let loads = &self.prepared[exchange.0].loads;
        loads.iter().any(|load| !load.is_empty())
    }

    /// Fills the ghosts, as work on the main stream. `buffer(n)` is the buffer of the exchange's nth field.
    pub fn exchange<'a>(
        &mut self,
        backend: &mut dyn Backend,
        exchange: ExchangeId,
        buffer: impl Fn(usize) -> &'a Buffer,
    ) -> Result<()> {
        self.stream = Stream::MAIN;
        self.send(backend, exchange, &buffer)?;
        self.receive(backend, exchange, &buffer)
    }

    /// Starts an exchange after the main stream's present work. Until [`Halo::finish`], further work
    /// there runs beside it, and may neither write the fields' in buffers nor read their ghosts.
    pub fn start<'a>(
        &mut self,
        backend: &mut dyn Backend,
        exchange: ExchangeId,
        buffer: impl Fn(usize) -> &'a Buffer,
    ) -> Result<()> {
        let (aside, event) = self.aside;
        backend.record(Stream::MAIN, event)?;
        backend.wait_for(aside, event)?;
        self.stream = aside;
        self.send(backend, exchange, &buffer)
    }

    /// Returns once the main stream's further work will find the ghosts filled.
    pub fn finish<'a>(
        &mut self,
        backend: &mut dyn Backend,
        exchange: ExchangeId,
        buffer: impl Fn(usize) -> &'a Buffer,
    ) -> Result<()> {
        self.receive(backend, exchange, &buffer)?;
        let (aside, event) = self.aside;
        backend.record(aside, event)?;
        backend.wait_for(Stream::MAIN, event)
    }

    fn send<'a>(
        &mut self,
        backend: &mut dyn Backend,
        exchange: ExchangeId,
        buffer: &impl Fn(usize) -> &'a Buffer,
    ) -> Result<()> {
        if self.phases.is_some() {
            backend.synchronize(None)?;
            self.timed(
                backend,
                |phases| &mut phases.wait,
                |halo, _| halo.cluster.comm.barrier(),
            )?;
        }
        let PreparedExchange { pack, loads, .. } = &self.prepared[exchange.0];
        let (pack, travels) = (*pack, self.travels(exchange));
        if let Some(phases) = &mut self.phases {
            phases.bytes_sent += loads.iter().map(|load| load.send as u64).sum::<u64>();
        }
        if travels {
            self.links.open(backend, self.stream, loads)?;
        }
        self.copy(backend, exchange, pack, buffer, Links::outbox)?;
        if travels {
            self.timed(
                backend,
                |phases| &mut phases.transfer,
                |halo, backend| halo.links.send(backend, halo.stream),
            )?;
        }
        Ok(())
    }

    fn receive<'a>(
        &mut self,
        backend: &mut dyn Backend,
        exchange: ExchangeId,
        buffer: &impl Fn(usize) -> &'a Buffer,
    ) -> Result<()> {
        if !self.travels(exchange) {
            return Ok(());
        }
        self.timed(
            backend,
            |phases| &mut phases.transfer,
            |halo, backend| halo.links.receive(backend, halo.stream),
        )?;
        self.copy(
            backend,
            exchange,
            self.prepared[exchange.0].unpack,
            buffer,
            Links::inbox,
        )?;
        self.links.release(backend, self.stream)
    }

    /// Runs a list on the exchange's fields, followed by one box of each link.
    fn copy<'a>(
        &mut self,
        backend: &mut dyn Backend,
        exchange: ExchangeId,
        list: Option<CopyList>,
        buffer: &impl Fn(usize) -> &'a Buffer,
        box_of: fn(&Links, usize) -> &Buffer,
    ) -> Result<()> {
        let Some(list) = list else { return Ok(()) };
        self.timed(
            backend,
            |phases| &mut phases.pack,
            |halo, backend| {
                let mut buffers: Vec<&Buffer> = std::mem::take(&mut halo.spare);
                buffers.extend(
                    (0..halo.prepared[exchange.0].fields).map(|nth| -> &Buffer { buffer(nth) }),
                );
                buffers.extend((0..halo.links.len()).map(|link| box_of(&halo.links, link)));
                backend.run_copies(halo.stream, list, &buffers)?;
                halo.spare = recycled(buffers);
                Ok(())
            },
        )
    }

    fn timed(
        &mut self,
        backend: &mut dyn Backend,
        phase: fn(&mut Phases) -> &mut Duration,
        work: impl FnOnce(&mut Self, &mut dyn Backend) -> Result<()>,
    ) -> Result<()> {
        let began = self.phases.map(|_| Instant::now());
        work(self, backend)?;
        if let (Some(phases), Some(began)) = (&mut self.phases, began) {
            backend.synchronize(Some(self.stream))?;
            *phase(phases) += began.elapsed();
        }
        Ok(())
    }

    /// The exchange that fills each field's ghosts within its reach. It sends nothing yet. All ranks must
    /// run the same exchanges.
    pub fn prepare(
        &mut self,
        backend: &mut dyn Backend,
        needs: Vec<(FieldId, Reach)>,
        sources: Supply,
    ) -> Result<ExchangeId> {
        let key = (needs, sources);
        if let Some(&exchange) = self.known.get(&key) {
            return Ok(exchange);
        }
        let packing = self.packing(&key.0, sources);
        let mut list = |copies: &[BoxCopy]| match copies {
            [] => Ok(None),
            copies => backend.prepare_copies(copies, packing.unit).map(Some),
        };
        let exchange = ExchangeId(self.prepared.len());
        self.prepared.push(PreparedExchange {
            fields: key.0.len(),
            pack: list(&packing.pack)?,
            unpack: list(&packing.unpack)?,
            loads: packing.loads,
        });
        self.known.insert(key, exchange);
        Ok(exchange)
    }
}
