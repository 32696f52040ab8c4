//! Memory and events that other back ends open, in this process or another.
//!
//! A process cannot open its own IPC handles. So a handle starts with a key, under which this
//! process finds the original; the driver's handle follows, where the system has IPC.

use super::Cuda;
use super::driver::{self, DeviceMemory, Gpu, ImportedMemory, IpcHandle};
use crate::backend::{Buffer, Event, Memory, SharedHandle, Sharing};
use crate::{Error, Result};
use std::hash::{BuildHasher, RandomState};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError, Weak};

/// Smaller allocations share a block, which the driver would export whole.
const EXPORT_GRANULE: usize = 2 << 20;

static BUFFERS: Exports<DeviceMemory> = Exports::new();
static EVENTS: Exports<driver::Event> = Exports::new();

/// Random, because containers on one node can give two processes the same id.
static THIS_PROCESS: LazyLock<u64> =
    LazyLock::new(|| RandomState::new().hash_one(std::process::id()));

/// What this process has exported, by serial number.
struct Exports<T>(Mutex<Vec<(u64, Weak<T>)>>);

enum HandleOrigin<T> {
    ThisProcess(Arc<T>),
    Elsewhere(IpcHandle),
}

impl<T> Exports<T> {
    const fn new() -> Self {
        Exports(Mutex::new(Vec::new()))
    }

    /// Makes the handle of an item that holds `bytes` bytes.
    fn add(&self, item: &Arc<T>, bytes: usize, ipc: Option<IpcHandle>) -> SharedHandle {
        static SERIAL: AtomicU64 = AtomicU64::new(0);
        let serial = SERIAL.fetch_add(1, Ordering::Relaxed);
        let mut items = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        items.retain(|(_, item)| item.strong_count() > 0);
        items.push((serial, Arc::downgrade(item)));
        let key = [*THIS_PROCESS, serial, bytes as u64].map(u64::to_le_bytes);
        key.into_iter()
            .flatten()
            .chain(ipc.into_iter().flatten())
            .collect()
    }

    /// Reads a handle, whose item must hold at least `bytes` bytes.
    fn find(&self, handle: &[u8], bytes: usize) -> Result<HandleOrigin<T>> {
        let refuse = |why| Error::Unavailable(format!("cannot open a shared GPU handle: {why}"));
        let (key, ipc) = handle
            .split_at_checked(24)
            .ok_or_else(|| refuse("it is cut short"))?;
        let [process, serial, size] =
            std::array::from_fn(|n| u64::from_le_bytes(key.as_chunks().0[n]));
        if size < bytes as u64 {
            return Err(refuse("its memory is too small"));
        }
        if process != *THIS_PROCESS {
            let ipc = ipc
                .try_into()
                .map_err(|_| refuse("its owner has no CUDA IPC"))?;
            return Ok(HandleOrigin::Elsewhere(ipc));
        }
        let items = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let item = items.iter().find(|(known, _)| *known == serial);
        let item = item.and_then(|(_, item)| item.upgrade());
        item.map(HandleOrigin::ThisProcess)
            .ok_or_else(|| refuse("its owner has freed it"))
    }
}

// SAFETY: it keeps the allocation alive.
unsafe impl Memory for Arc<DeviceMemory> {
    fn bytes(&self) -> usize {
        DeviceMemory::bytes(self)
    }

    fn address(&self) -> u64 {
        DeviceMemory::address(self)
    }

    fn host_pointer(&self) -> Option<*mut u8> {
        None
    }
}

impl Cuda {
    fn reach(&mut self, peer: Gpu) -> Result<()> {
        if !self.peers.iter().any(|known| known.uuid() == peer.uuid()) {
            self.device.reach(&peer)?;
            self.peers.push(peer);
        }
        Ok(())
    }
}

impl Sharing for Cuda {
    fn allocate_shared(&mut self, bytes: usize) -> Result<(Buffer, SharedHandle)> {
        let rounded = bytes.max(1).checked_next_multiple_of(EXPORT_GRANULE);
        let memory = Arc::new(DeviceMemory::new(&self.device, rounded.unwrap_or(bytes))?);
        let handle = BUFFERS.add(&memory, bytes, memory.export().ok());
        Ok((self.cleared(Buffer::new(memory, bytes))?, handle))
    }

    fn open_buffer(&mut self, handle: &[u8], bytes: usize) -> Result<Buffer> {
        Ok(match BUFFERS.find(handle, bytes)? {
            HandleOrigin::ThisProcess(memory) => {
                self.reach(memory.device().clone())?;
                Buffer::new(memory, bytes)
            }
            HandleOrigin::Elsewhere(ipc) => {
                Buffer::new(ImportedMemory::new(&self.device, ipc, bytes)?, bytes)
            }
        })
    }

    fn create_shared_event(&mut self) -> Result<(Event, SharedHandle)> {
        let (event, ipc) = match driver::Event::exported(&self.device) {
            Ok((event, ipc)) => (event, Some(ipc)),
            Err(_) => (driver::Event::new(&self.device)?, None),
        };
        let event = Arc::new(event);
        let handle = EVENTS.add(&event, 0, ipc);
        Ok((self.add_event(event), handle))
    }

    fn open_event(&mut self, handle: &[u8]) -> Result<Event> {
        let event = match EVENTS.find(handle, 0)? {
            HandleOrigin::ThisProcess(event) => event,
            HandleOrigin::Elsewhere(ipc) => Arc::new(driver::Event::import(&self.device, ipc)?),
        };
        Ok(self.add_event(event))
    }

    fn keep_open(&mut self) -> Result<()> {
        self.device.keep_open()
    }

    fn reach_peer(&mut self, uuid: [u8; 16]) -> Result<()> {
        let ordinal = driver::device_uuids()?
            .iter()
            .position(|&known| known == uuid);
        let hidden = || Error::Unavailable("the peer's GPU is not visible to this process".into());
        self.reach(Gpu::open(ordinal.ok_or_else(hidden)? as u32)?)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nobody_opens_their_own_ipc_handle() {
        let (exports, item) = (Exports::new(), Arc::new(7));
        let own = exports.add(&item, 100, Some([3; 64]));
        let mut foreign = own.clone();
        foreign[0] ^= 1;
        assert!(
            matches!(exports.find(&own, 100), Ok(HandleOrigin::ThisProcess(found)) if *found == 7)
        );
        assert!(matches!(
            exports.find(&foreign, 100),
            Ok(HandleOrigin::Elsewhere([3, ..]))
        ));
        assert!(exports.find(&own, 101).is_err());
        assert!(exports.find(&foreign[..24], 100).is_err());
        drop(item);
        assert!(exports.find(&own, 100).is_err());
    }
}
