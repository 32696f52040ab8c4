//! A GPU with its primary context.

use super::Opaque;
use super::status::{Status, call, text_in};
use crate::{DeviceReport, Error, GpuReport, Result};
use alfven_codegen::ptx::GpuSpec;
use cust::sys::{CUctx_st, CUdevice, CUdevice_attribute, CUdevice_attribute::*, CUuuid};
use std::sync::Arc;

/// The oldest compute capability for which Alfven emits code.
const OLDEST: (u32, u32) = (GpuSpec::OLDEST_ARCH / 10, GpuSpec::OLDEST_ARCH % 10);

/// What a schedule must fit, and what a cached choice depends on.
#[derive(Clone, Debug)]
pub(crate) struct GpuLimits {
    pub name: String,
    /// Major and minor.
    pub compute_capability: (u32, u32),
    pub multiprocessors: u32,
    /// The most bytes that a kernel can opt in to.
    pub shared_per_block: u32,
    pub l2_bytes: u32,
    pub megahertz: u32,
    /// How much faster arithmetic is on 32-bit floats.
    pub singles_per_double: u32,
    pub bus_gigabytes_per_second: u32,
    /// The newest CUDA release that the driver serves, such as 12080 for 12.8.
    pub driver_version: u32,
}

/// A GPU. Clones share it.
#[derive(Clone, Debug)]
pub(crate) struct Gpu(Arc<Context>);

#[derive(Debug)]
struct Context {
    ordinal: u32,
    device: CUdevice,
    uuid: [u8; 16],
    limits: GpuLimits,
    raw: Opaque<CUctx_st>,
}

/// How many GPUs this process sees. None is an error that says why.
pub(crate) fn device_count() -> Result<u32> {
    super::library::require()?;
    let mut count = 0;
    // SAFETY: the driver may be initialised many times, and writes one integer.
    unsafe {
        call!(cuInit(0)).check_available("use CUDA")?;
        call!(cuDeviceGetCount(&mut count)).check_available("count the GPUs")?;
    }
    if count == 0 {
        Status::NO_DEVICE.check_available("use CUDA")?;
    }
    Ok(count as u32)
}

/// The identity of each visible GPU, by ordinal. It opens none of them.
pub(crate) fn device_uuids() -> Result<Vec<[u8; 16]>> {
    (0..device_count()?)
        .map(|ordinal| uuid(find(ordinal)?))
        .collect()
}

impl Gpu {
    /// Retains the primary context of a GPU, which other users in this process share.
    pub fn open(ordinal: u32) -> Result<Self> {
        let device = find(ordinal)?;
        let (uuid, limits) = (uuid(device)?, limits(device)?);
        let (name, (major, minor)) = (&limits.name, limits.compute_capability);
        if (major, minor) < OLDEST {
            return Err(Error::Unavailable(format!(
                "GPU {ordinal} ({name}) has compute capability {major}.{minor}; Alfven needs {}.{} or later",
                OLDEST.0, OLDEST.1
            )));
        }
        let mut raw = std::ptr::null_mut();
        // SAFETY: it writes one handle, which `Context` releases.
        unsafe { call!(cuDevicePrimaryCtxRetain(&mut raw, device)) }
            .check_available(format_args!("open GPU {ordinal} ({name})"))?;
        let raw = Opaque(raw);
        Ok(Gpu(Arc::new(Context {
            ordinal,
            device,
            uuid,
            limits,
            raw,
        })))
    }

    /// Retains the primary context once more, for good. Its last release resets it, and a CUDA-aware MPI
    /// library keeps streams in it until `MPI_Finalize`, without retaining it.
    pub fn keep_open(&self) -> Result<()> {
        let mut raw = std::ptr::null_mut();
        // SAFETY: it writes one handle.
        unsafe { call!(cuDevicePrimaryCtxRetain(&mut raw, self.0.device)) }
            .check(format_args!("keep {self} open"))
    }

    pub fn limits(&self) -> &GpuLimits {
        &self.0.limits
    }

    pub fn ordinal(&self) -> u32 {
        self.0.ordinal
    }

    /// Waits for all work in its primary context, whoever queued it.
    pub fn synchronize(&self) -> Result<()> {
        self.enter()?;
        // SAFETY: a context is current.
        unsafe { call!(cuCtxSynchronize()) }.check(format_args!("finish the work queued on {self}"))
    }

    /// The same in every process, unlike the ordinal.
    pub fn uuid(&self) -> [u8; 16] {
        self.0.uuid
    }

    /// The free bytes and all bytes of its memory.
    pub fn memory(&self) -> Result<(u64, u64)> {
        self.enter()?;
        let (mut free, mut total) = (0, 0);
        // SAFETY: it writes two sizes.
        unsafe { call!(cuMemGetInfo_v2(&mut free, &mut total)) }
            .check("ask for the free memory")?;
        Ok((free as u64, total as u64))
    }

    /// All that it says about itself.
    pub fn report(&self) -> Result<DeviceReport> {
        let Context {
            ordinal,
            device,
            uuid,
            ref limits,
            ..
        } = *self.0;
        let get = |which| attribute(device, which);
        let (free_memory, total_memory) = self.memory()?;
        let mut bus = [0u8; 32];
        // SAFETY: it writes at most the given length.
        unsafe {
            call!(cuDeviceGetPCIBusId(
                bus.as_mut_ptr().cast(),
                bus.len() as i32,
                device
            ))
        }
        .check("ask for the GPU's PCI address")?;
        let gpu = GpuReport {
            ordinal,
            uuid,
            pci_bus_id: text_in(&bus),
            compute_capability: limits.compute_capability,
            driver_version: (
                limits.driver_version / 1000,
                limits.driver_version % 1000 / 10,
            ),
            clock_hz: 1000 * u64::from(get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)?),
            single_to_double_ratio: get(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)?,
            compute_mode: match get(CU_DEVICE_ATTRIBUTE_COMPUTE_MODE)? {
                0 => "default",
                2 => "prohibited",
                _ => "exclusive",
            },
            memory_clock_hz: 1000 * u64::from(get(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)?),
            memory_bus_bits: get(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?,
            ecc: get(CU_DEVICE_ATTRIBUTE_ECC_ENABLED)? != 0,
            global_l1_cache: get(CU_DEVICE_ATTRIBUTE_GLOBAL_L1_CACHE_SUPPORTED)? != 0,
            local_l1_cache: get(CU_DEVICE_ATTRIBUTE_LOCAL_L1_CACHE_SUPPORTED)? != 0,
            l2_bytes: limits.l2_bytes.into(),
            shared_bytes_per_block: limits.shared_per_block.into(),
            warp_size: get(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?,
            stream_priorities: get(CU_DEVICE_ATTRIBUTE_STREAM_PRIORITIES_SUPPORTED)? != 0,
        };
        Ok(DeviceReport {
            name: limits.name.clone(),
            processors: limits.multiprocessors,
            total_memory,
            free_memory,
            gpu: Some(gpu),
        })
    }

    /// Lets this device's kernels and copies reach the memory of `peer`, for as long as both are open.
    pub fn reach(&self, peer: &Gpu) -> Result<()> {
        if peer.uuid() == self.uuid() {
            return Ok(());
        }
        self.enter()?;
        // SAFETY: both contexts are alive.
        match unsafe { call!(cuCtxEnablePeerAccess(peer.0.raw.0, 0)) } {
            Status::PEER_ALREADY_ENABLED => Ok(()),
            status => status.check_available(format_args!("reach {peer} from {self}")),
        }
    }

    /// Makes the context current on this thread.
    pub(super) fn enter(&self) -> Result<()> {
        // SAFETY: the context is alive.
        unsafe { call!(cuCtxSetCurrent(self.0.raw.0)) }.check(format_args!("use {self}"))
    }

    /// Waits for all work in the context, so that what it uses can be freed, and then calls `free`.
    pub(super) fn when_idle(&self, free: impl FnOnce() -> Status) {
        if self.enter().is_ok() {
            // SAFETY: a context is current.
            unsafe { call!(cuCtxSynchronize()) }.ignore();
            free().ignore();
        }
    }
}

impl std::fmt::Display for Gpu {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        write!(f, "GPU {} ({})", self.0.ordinal, self.0.limits.name)
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this undoes the retain of `open`, and every handle made in the context held it.
        unsafe { call!(cuDevicePrimaryCtxRelease_v2(self.device)) }.ignore();
    }
}

fn find(ordinal: u32) -> Result<CUdevice> {
    let count = device_count()?;
    if ordinal >= count {
        return Err(Error::Unavailable(format!(
            "there is no GPU {ordinal}: this process sees {count}, numbered from 0"
        )));
    }
    let mut device = 0;
    // SAFETY: it writes one handle.
    unsafe { call!(cuDeviceGet(&mut device, ordinal as i32)) }
        .check_available(format_args!("find GPU {ordinal}"))?;
    Ok(device)
}

fn uuid(device: CUdevice) -> Result<[u8; 16]> {
    let mut uuid = CUuuid { bytes: [0; 16] };
    // SAFETY: it writes one UUID. This version tells MIG instances apart.
    unsafe { call!(cuDeviceGetUuid_v2(&mut uuid, device)) }.check("ask for the GPU's UUID")?;
    Ok(uuid.bytes.map(|byte| byte.to_ne_bytes()[0]))
}

fn attribute(device: CUdevice, which: CUdevice_attribute) -> Result<u32> {
    let mut value = 0;
    // SAFETY: it writes one integer.
    unsafe { call!(cuDeviceGetAttribute(&mut value, which, device)) }
        .check(format_args!("ask for {which:?}"))?;
    Ok(value as u32)
}

fn limits(device: CUdevice) -> Result<GpuLimits> {
    let get = |which| attribute(device, which);
    let (mut name, mut driver_version) = ([0u8; 256], 0);
    // SAFETY: they write at most the given length, and one integer.
    unsafe {
        call!(cuDeviceGetName(
            name.as_mut_ptr().cast(),
            name.len() as i32,
            device
        ))
        .check("ask for the GPU's name")?;
        call!(cuDriverGetVersion(&mut driver_version)).check("ask for the driver's version")?;
    }
    Ok(GpuLimits {
        name: text_in(&name),
        compute_capability: (
            get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?,
            get(CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?,
        ),
        multiprocessors: get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
        shared_per_block: get(CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?,
        l2_bytes: get(CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
        megahertz: get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? / 1000,
        singles_per_double: get(CU_DEVICE_ATTRIBUTE_SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO)?,
        // Each line carries two bits in a cycle.
        bus_gigabytes_per_second: get(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE)? / 1000
            * get(CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH)?
            / 4000,
        driver_version: driver_version as u32,
    })
}
