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
pub(super) struct ExportHandle {
    bytes: usize,
    place: ExportPlace,
}

#[derive(Clone, Debug, serde::Serialize, serde::Deserialize)]
enum ExportPlace {
    ThisProcess(u64),
    #[cfg(target_os = "linux")]
    Host(host_memory::SegmentAddress),
    Device(SharedHandle),
}

/// Zeroed memory of a back end. Others can open it until this is dropped.
pub(super) struct Export {
    pub buffer: Buffer,
    key: u64,
    /// How other processes find it, or why they cannot.
    outside: Result<ExportPlace, String>,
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
                outside: Ok(ExportPlace::Device(handle)),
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
    pub fn handle(&self, tier: Tier) -> Result<ExportHandle, String> {
        let place = match &self.outside {
            Ok(device @ ExportPlace::Device(_)) => device.clone(),
            _ if tier == Tier::Local => ExportPlace::ThisProcess(self.key),
            outside => outside.clone()?,
        };
        Ok(ExportHandle {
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
fn segment(
    bytes: usize,
    key: u64,
    huge_pages: bool,
) -> Result<(Buffer, std::fs::File, ExportPlace)> {
    let (buffer, file, address) = host_memory::create(bytes, key, huge_pages)?;
    Ok((buffer, file, ExportPlace::Host(address)))
}

#[cfg(not(target_os = "linux"))]
fn segment(_: usize, _: u64, _: bool) -> Result<(Buffer, std::fs::File, ExportPlace)> {
    Err(Error::Unavailable(
        "memory is shared between processes only on Linux".into(),
    ))
}

impl ExportHandle {
    pub fn open(&self, backend: &mut dyn Backend) -> Result<Buffer> {
        let unavailable = |why: &str| Error::Unavailable(why.into());
        match (&self.place, backend.sharing()) {
            (ExportPlace::Device(handle), Some(sharing)) => sharing.open_buffer(handle, self.bytes),
            (ExportPlace::Device(_), None) | (_, Some(_)) => {
                Err(unavailable("only one of the ranks uses a GPU"))
            }
            (ExportPlace::ThisProcess(key), None) => on_offer()
                .get(key)
                .cloned()
                .ok_or_else(|| unavailable("the memory is not in this process")),
            #[cfg(target_os = "linux")]
            (ExportPlace::Host(address), None) => host_memory::open(address, self.bytes),
        }
    }
}
