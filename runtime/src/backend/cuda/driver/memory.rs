//! Allocations. Each waits for its device before it is freed, so queued work never outlives it.

use super::status::{Status, call};
use super::{Gpu, IpcHandle, Opaque};
use crate::backend::Memory;
use crate::{Error, Result};
use cust::sys::{
    CU_MEMHOSTALLOC_DEVICEMAP, CU_MEMHOSTALLOC_PORTABLE, CUipcMem_flags, CUipcMemHandle,
};
use std::ffi::{c_char, c_void};

/// Memory on a GPU.
#[derive(Debug)]
pub(crate) struct DeviceMemory {
    address: u64,
    bytes: usize,
    device: Gpu,
}

impl DeviceMemory {
    /// At least `bytes` bytes, with any contents.
    pub fn new(device: &Gpu, bytes: usize) -> Result<Self> {
        device.enter()?;
        let mut address = 0;
        // SAFETY: it writes one address.
        let status = unsafe { call!(cuMemAlloc_v2(&mut address, bytes.max(1))) };
        if status == Status::OUT_OF_MEMORY {
            let (free, total) = device.memory()?;
            return Err(Error::Backend(format!(
                "{device} is out of memory: {bytes} bytes are needed, and {free} of {total} are free; \
                 use a smaller grid, f32 or more GPUs"
            )));
        }
        status.check(format_args!("allocate {bytes} bytes on {device}"))?;
        Ok(DeviceMemory {
            address,
            bytes,
            device: device.clone(),
        })
    }

    /// The handle by which other processes import all of it.
    pub fn export(&self) -> Result<IpcHandle> {
        self.device.enter()?;
        let mut handle = CUipcMemHandle { reserved: [0; 64] };
        // SAFETY: the address is the base of an allocation, and it writes one handle.
        unsafe { call!(cuIpcGetMemHandle(&mut handle, self.address)) }
            .check_available("share GPU memory between processes")?;
        Ok(handle.reserved.map(|byte| byte.to_ne_bytes()[0]))
    }

    pub fn device(&self) -> &Gpu {
        &self.device
    }
}

// SAFETY: it owns the allocation, and frees it only when dropped.
unsafe impl Memory for DeviceMemory {
    fn bytes(&self) -> usize {
        self.bytes
    }

    fn address(&self) -> u64 {
        self.address
    }

    fn host_pointer(&self) -> Option<*mut u8> {
        None
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        // SAFETY: we allocated it, and no work is left that uses it.
        self.device
            .when_idle(|| unsafe { call!(cuMemFree_v2(self.address)) });
    }
}

/// Page-locked memory of the host, which kernels can reach too.
#[derive(Debug)]
pub(crate) struct PinnedMemory {
    pointer: Opaque<c_void>,
    address: u64,
    bytes: usize,
    device: Gpu,
}

impl PinnedMemory {
    /// At least `bytes` bytes of zeros.
    pub fn new(device: &Gpu, bytes: usize) -> Result<Self> {
        device.enter()?;
        let mut pointer = std::ptr::null_mut();
        let flags = CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP;
        // SAFETY: it writes one pointer.
        let status = unsafe { call!(cuMemHostAlloc(&mut pointer, bytes.max(1), flags)) };
        if status == Status::OUT_OF_MEMORY {
            return Err(Error::Backend(format!(
                "the host is out of page-locked memory: {bytes} bytes are needed"
            )));
        }
        status.check(format_args!("page-lock {bytes} bytes"))?;
        let mut memory = PinnedMemory {
            pointer: Opaque(pointer),
            address: 0,
            bytes,
            device: device.clone(),
        };
        // SAFETY: the allocation is new and holds `bytes` bytes, and the call writes one address.
        unsafe {
            pointer.cast::<u8>().write_bytes(0, bytes);
            call!(cuMemHostGetDevicePointer_v2(
                &mut memory.address,
                pointer,
                0
            ))
            .check("map page-locked memory")?;
        }
        Ok(memory)
    }
}

// SAFETY: it owns the allocation, and frees it only when dropped.
unsafe impl Memory for PinnedMemory {
    fn bytes(&self) -> usize {
        self.bytes
    }

    fn address(&self) -> u64 {
        self.address
    }

    fn host_pointer(&self) -> Option<*mut u8> {
        Some(self.pointer.0.cast())
    }
}

impl Drop for PinnedMemory {
    fn drop(&mut self) {
        // SAFETY: we allocated it, and no work is left that uses it.
        self.device
            .when_idle(|| unsafe { call!(cuMemFreeHost(self.pointer.0)) });
    }
}

/// The [`DeviceMemory`] of another process, which must outlive this mapping.
#[derive(Debug)]
pub(crate) struct ImportedMemory {
    address: u64,
    bytes: usize,
    device: Gpu,
}

impl ImportedMemory {
    /// The allocation must have at least `bytes` bytes.
    pub fn new(device: &Gpu, handle: IpcHandle, bytes: usize) -> Result<Self> {
        device.enter()?;
        let reserved = handle.map(|byte| c_char::from_ne_bytes([byte]));
        let flags = CUipcMem_flags::CU_IPC_MEM_LAZY_ENABLE_PEER_ACCESS as u32;
        let mut address = 0;
        // SAFETY: the driver checks the bytes, and writes one address.
        unsafe {
            call!(cuIpcOpenMemHandle_v2(
                &mut address,
                CUipcMemHandle { reserved },
                flags
            ))
        }
        .check_available("open the GPU memory of another process")?;
        Ok(ImportedMemory {
            address,
            bytes,
            device: device.clone(),
        })
    }
}

// SAFETY: it closes the mapping only when dropped, and the transport keeps the owner from freeing it sooner.
unsafe impl Memory for ImportedMemory {
    fn bytes(&self) -> usize {
        self.bytes
    }

    fn address(&self) -> u64 {
        self.address
    }

    fn host_pointer(&self) -> Option<*mut u8> {
        None
    }
}

impl Drop for ImportedMemory {
    fn drop(&mut self) {
        // SAFETY: we opened it, and no work is left that uses it.
        self.device
            .when_idle(|| unsafe { call!(cuIpcCloseMemHandle(self.address)) });
    }
}
