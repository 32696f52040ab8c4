//! What a device says about itself.

/// A description of the device that a simulation runs on.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct DeviceReport {
    /// The product's name.
    pub name: String,
    /// Its multiprocessors, or the threads that a CPU back end uses.
    pub processors: u32,
    /// All its memory, in bytes.
    pub total_memory: u64,
    /// The memory that can still be allocated, in bytes.
    pub free_memory: u64,
    /// The details of a GPU.
    pub gpu: Option<GpuReport>,
}

/// The properties of a CUDA device.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GpuReport {
    /// Its number in this process.
    pub ordinal: u32,
    /// The same in every process.
    pub uuid: [u8; 16],
}
