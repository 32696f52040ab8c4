//! Memory that other ranks open, whether they are threads or processes, on CPUs or GPUs.

#[cfg(target_os = "linux")]
use super::host_memory;
use crate::backend::{Backend, Buffer, SharedHandle};
use crate::{Error, Result, Tier};
use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// What another rank needs to open an [`Export`].
#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
pub(super) struct Handle {
    bytes: usize,
    place: Place,
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
enum Place {
    ThisProcess(u64),
    #[cfg(target_os = "linux")]
    Host(host_memory::Address),
    Device(SharedHandle),
}

/// Zeroed memory of a back end. Others can open it until this is dropped.
pub(super) struct Export {
    pub buffer: Buffer,
    key: u64,
    /// How other processes find it, or why they cannot.
    outside: Result<Place, String>,
    _segment: Option<std::fs::File>,
}

/// The host buffers that other threads may take.
fn on_offer() -> MutexGuard<'static, BTreeMap<u64, Buffer>> {
    static BUFFERS: Mutex<BTreeMap<u64, Buffer>> = Mutex::new(BTreeMap::new());
    BUFFERS.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Export {
    /// A failure to make the memory fit `for_processes` is put off until one asks for a handle.
    pub fn new(
        backend: &mut dyn Backend,
        bytes: usize,
        for_processes: bool,
        huge_pages: bool,
    ) -> Result<Self> {
        let key = RandomState::new().hash_one(std::process::id());
        if let Some(sharing) = backend.sharing() {
            let (buffer, handle) = sharing.allocate_shared(bytes)?;
            return Ok(Self {
                buffer,
                key,
                outside: Ok(Place::Device(handle)),
                _segment: None,
            });
        }
        let wanted = for_processes || huge_pages;
        let (buffer, segment, outside) = match wanted.then(|| segment(bytes, key, huge_pages)) {
            Some(Ok((buffer, file, place))) => (buffer, Some(file), Ok(place)),
            Some(Err(cause)) => (backend.allocate(bytes)?, None, Err(cause.to_string())),
            None => (
                backend.allocate(bytes)?,
                None,
                Err("the memory is private".into()),
            ),
        };
        on_offer().insert(key, buffer.clone());
        Ok(Self {
            buffer,
            key,
            outside,
            _segment: segment,
        })
    }

    /// The handle for a rank that is reached by a mapped tier.
    pub fn handle(&self, tier: Tier) -> Result<Handle, String> {
        let place = match &self.outside {
            Ok(device @ Place::Device(_)) => device.clone(),
            _ if tier == Tier::Local => Place::ThisProcess(self.key),
            outside => outside.clone()?,
        };
        Ok(Handle {
            bytes: self.buffer.len(),
            place,
        })
    }
}

impl Drop for Export {
    fn drop(&mut self) {
        on_offer().remove(&self.key);
    }
}

#[cfg(target_os = "linux")]
fn segment(bytes: usize, key: u64, huge_pages: bool) -> Result<(Buffer, std::fs::File, Place)> {
    let (buffer, file, address) = host_memory::create(bytes, key, huge_pages)?;
    Ok((buffer, file, Place::Host(address)))
}

#[cfg(not(target_os = "linux"))]
fn segment(_: usize, _: u64, _: bool) -> Result<(Buffer, std::fs::File, Place)> {
    Err(Error::Unavailable(
        "memory is shared between processes only on Linux".into(),
    ))
}

impl Handle {
    pub fn open(&self, backend: &mut dyn Backend) -> Result<Buffer> {
        let unavailable = |why: &str| Error::Unavailable(why.into());
        match (&self.place, backend.sharing()) {
            (Place::Device(handle), Some(sharing)) => sharing.open_buffer(handle, self.bytes),
            (Place::Device(_), None) | (_, Some(_)) => {
                Err(unavailable("only one of the ranks uses a GPU"))
            }
            (Place::ThisProcess(key), None) => on_offer()
                .get(key)
                .cloned()
                .ok_or_else(|| unavailable("the memory is not in this process")),
            #[cfg(target_os = "linux")]
            (Place::Host(address), None) => host_memory::open(address, self.bytes),
        }
    }
}
