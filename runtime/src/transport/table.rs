//! Read-only arrays that the ranks on one device hold once between them.

use super::connect::{notify, possible_tiers};
use super::export::{Export, ExportHandle};
use super::loan;
use crate::backend::{Backend, Buffer, Stream};
use crate::cluster::Cluster;
use crate::{Communicator, Result, Tier};
use serde::{Deserialize, Serialize};

/// The ranks on one physical GPU, in the order of the world; on CPUs, the ranks of one node.
pub(crate) struct TableGroup {
    comm: Communicator,
    /// How they can map each other's memory, if they may.
    tier: Option<Tier>,
    /// How many tables this rank has uploaded.
    pub uploads: usize,
}

/// What the group's first rank tells the others.
#[derive(Serialize, Deserialize)]
struct TableOffer {
    fingerprint: u128,
    handle: Result<ExportHandle, String>,
}

impl TableGroup {
    /// Collective.
    pub fn new(cluster: &Cluster, backend: &dyn Backend) -> Result<Self> {
        let (rank, nodes) = (cluster.comm.rank(), &cluster.topology.node_of);
        // Ordinals are private to a process, so GPUs are told apart by UUID.
        let gpu = cluster
            .comm
            .agree(backend.report())?
            .gpu
            .map(|gpu| gpu.uuid);
        let gpus = cluster.comm.gather_records(&gpu)?;
        let mates: Vec<_> = (0..gpus.len())
            .filter(|&other| (nodes[other], gpus[other]) == (nodes[rank], gpu))
            .collect();
        let other = mates.iter().find(|&&mate| mate != rank);
        let tier = other.and_then(|&mate| {
            possible_tiers(cluster, mate)
                .into_iter()
                .find(|tier| tier.is_mapped())
        });
        Ok(Self {
            comm: cluster.comm.split(mates[0], rank)?,
            tier,
            uploads: 0,
        })
    }

    /// Puts `bytes` on the device, in a buffer that nobody may write. Collective.
    ///
    /// The group's first rank uploads its bytes. The others map them if they hold the same, and
    /// otherwise upload their own.
    pub fn upload(&mut self, backend: &mut dyn Backend, bytes: &[u8]) -> Result<Buffer> {
        let Some(tier) = self.tier else {
            return self.upload_own(backend, bytes);
        };
        loan::collect();
        let comm = self.comm.duplicate()?;
        let (is_owner, fingerprint) = (comm.rank() == 0, xxhash_rust::xxh3::xxh3_128(bytes));
        let export = is_owner.then(|| self.export(backend, bytes, tier));
        let export = comm.agree(export.transpose())?;
        let offer = comm.broadcast_record(export.as_ref().map(|export| TableOffer {
            fingerprint,
            handle: export.handle(tier),
        }))?;
        let mapping = (!is_owner && offer.fingerprint == fingerprint).then(|| {
            offer
                .handle?
                .open(backend)
                .map_err(|cause| cause.to_string())
        });
        let outcome = mapping
            .as_ref()
            .map(|mapping| mapping.as_ref().map(drop).map_err(String::clone));
        let outcomes = comm.gather_records(&outcome)?;
        if let Some(Err(why)) = outcomes.iter().flatten().find(|outcome| outcome.is_err()) {
            notify(
                &comm,
                &format!("ranks on one device cannot share a table: {why}"),
            );
        }
        // Within a process the buffer's reference count is enough.
        let borrowers =
            (0..comm.size()).filter(|&rank| tier == Tier::Ipc && outcomes[rank] == Some(Ok(())));
        match (export, mapping) {
            (Some(export), _) => Ok(loan::lent(export.buffer.clone(), &comm, borrowers)),
            (_, Some(Ok(mapping))) if tier == Tier::Ipc => Ok(loan::borrowed(mapping, &comm, 0)),
            (_, Some(Ok(mapping))) => Ok(mapping),
            _ => self.upload_own(backend, bytes),
        }
    }

    fn export(&mut self, backend: &mut dyn Backend, bytes: &[u8], tier: Tier) -> Result<Export> {
        let export = Export::new(backend, bytes.len(), tier == Tier::Ipc, false)?;
        self.fill(backend, bytes, &export.buffer)?;
        Ok(export)
    }

    fn upload_own(&mut self, backend: &mut dyn Backend, bytes: &[u8]) -> Result<Buffer> {
        let buffer = backend.allocate(bytes.len())?;
        self.fill(backend, bytes, &buffer)?;
        Ok(buffer)
    }

    /// The bytes have landed on return, so that others may read them.
    fn fill(&mut self, backend: &mut dyn Backend, bytes: &[u8], buffer: &Buffer) -> Result<()> {
        self.uploads += 1;
        backend.upload(Stream::MAIN, bytes, buffer)?;
        backend.synchronize(Some(Stream::MAIN))
    }
}
