//! The CUDA driver, through `cust::sys`, as owned handles whose every call is checked.
//!
//! Each handle keeps its device's context alive and makes it current before a call, so any thread
//! may use or drop one.

mod code;
mod device;
mod graph;
mod library;
mod memory;
mod queue;
mod replay;
mod status;

pub(crate) use code::{Function, Module};
pub(crate) use device::{Gpu, device_count, device_uuids};
pub(crate) use memory::{DeviceMemory, ImportedMemory, PinnedMemory};
pub(crate) use queue::{Event, Stream};

/// The bytes by which another process opens memory or an event.
pub(crate) type IpcHandle = [u8; 64];

/// A pointer that only the driver follows.
#[derive(Debug)]
struct Opaque<T>(*mut T);

// SAFETY: the driver's functions may be called on its handles from any thread.
unsafe impl<T> Send for Opaque<T> {}
// SAFETY: the driver locks its own state.
unsafe impl<T> Sync for Opaque<T> {}
