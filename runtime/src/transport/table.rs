//! Read-only arrays that the ranks on one device hold once between them.

use super::connect::{notify, possible_tiers};
use super::export::{Export, Handle};
use super::loan;
use crate::backend::{Backend, Buffer, Stream};
use crate::cluster::{Cluster, decode, encode, gather_records};
use crate::{Communicator, Result, Tier};
use std::hash::{DefaultHasher, Hash, Hasher};

/// The ranks on one physical GPU, in the order of the world; on CPUs, the ranks of one node.
pub(crate) struct TableGroup {
    comm: Communicator,
    /// How they can map each other's memory, if they may.
    tier: Option<Tier>,
    /// How many tables this rank has uploaded.
    pub uploads: usize,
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
        let gpus = gather_records(&cluster.comm, &gpu)?;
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
        let (comm, fingerprint) = (self.comm.duplicate()?, fingerprint(bytes));
        let export = comm.agree(
            (comm.rank() == 0)
                .then(|| self.export(backend, bytes, tier))
                .transpose(),
        )?;
        let mut offer = encode(
            &export
                .as_ref()
                .map(|export| (fingerprint, export.handle(tier))),
        )?;
        comm.broadcast(&mut offer)?;
        let (offered, handle): ((usize, u64), Result<Handle, String>) = decode(&offer)?;
        let mapping = (comm.rank() != 0 && offered == fingerprint)
            .then(|| handle?.open(backend).map_err(|cause| cause.to_string()));
        let outcome = mapping
            .as_ref()
            .map(|mapping| mapping.as_ref().map(drop).map_err(String::clone));
        let outcomes = gather_records(&comm, &outcome)?;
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

fn fingerprint(bytes: &[u8]) -> (usize, u64) {
    let mut hasher = DefaultHasher::new();
    bytes.hash(&mut hasher);
    (bytes.len(), hasher.finish())
}
