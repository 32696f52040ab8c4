//! The memory that a rank may take, so that too large a grid is refused before it is allocated.

use crate::backend::Backend;
use crate::cluster::Cluster;
use crate::{Error, Result};
use alfven_step::{Grid, spell_size};

/// How much of the device's memory is ours. Host memory is only promised until it is touched, so the
/// system would not refuse a grid that is too large: it would kill the process later.
pub(crate) struct Budget {
    /// None where the system does not tell.
    available: Option<u64>,
    committed: u64,
}

impl Budget {
    pub fn new(backend: &dyn Backend, cluster: &Cluster) -> Result<Self> {
        let report = backend.report()?;
        let sharers = if report.gpu.is_some() {
            1
        } else {
            cluster.ranks_on_machine() as u64
        };
        let available = (report.total_memory > 0).then_some(report.free_memory / sharers);
        Ok(Budget {
            available,
            committed: 0,
        })
    }

    /// Sets aside `count` times `bytes`, or says what `purpose` would need.
    pub fn commit(
        &mut self,
        count: usize,
        bytes: usize,
        purpose: impl FnOnce() -> String,
    ) -> Result<()> {
        self.committed = self.total_with(count as u128 * bytes as u128, purpose)?;
        Ok(())
    }

    /// Refuses a grid whose fields cannot have so many more bytes.
    pub fn require_buffers(&self, grid: &Grid, bytes: u128) -> Result<()> {
        self.total_with(bytes, || format!("a grid of {}", spell_size(grid.size)))
            .map(drop)
    }

    fn total_with(&self, bytes: u128, purpose: impl FnOnce() -> String) -> Result<u64> {
        let total = u128::from(self.committed) + bytes;
        let available = self.available.unwrap_or(u64::MAX);
        if total > u128::from(available) {
            return Err(Error::Invalid(format!(
                "not enough memory for {}: this rank needs {}, and {} are free; \
                 use a smaller grid, single precision or more devices",
                purpose(),
                in_units(total as f64),
                in_units(available as f64)
            )));
        }
        Ok(total as u64)
    }

    /// How many buffers of this size the memory holds in all.
    pub fn room_for(&self, bytes: usize) -> u64 {
        self.available
            .map_or(u64::MAX, |available| available / bytes as u64)
    }

    /// The bytes that are set aside.
    pub fn committed(&self) -> u64 {
        self.committed
    }

    /// Returns what was set aside.
    pub fn release(&mut self, bytes: usize) {
        self.committed -= bytes as u64;
    }
}

fn in_units(bytes: f64) -> String {
    let mebibytes = bytes / f64::from(1 << 20);
    if mebibytes < 1024.0 {
        format!("{mebibytes:.1} MiB")
    } else {
        format!("{:.1} GiB", mebibytes / 1024.0)
    }
}
