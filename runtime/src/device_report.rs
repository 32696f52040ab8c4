//! What a device says about itself.

use std::fmt;

const GIB: f64 = (1u64 << 30) as f64;

/// A description of the device that a simulation runs on. It prints as a table.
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
    /// Such as `0000:3B:00.0`.
    pub pci_bus_id: String,
    /// Major and minor, such as `(9, 0)`.
    pub compute_capability: (u32, u32),
    /// The newest CUDA release that the driver serves, such as `(12, 8)`.
    pub driver_version: (u32, u32),
    /// The peak clock of the multiprocessors.
    pub clock_hz: u64,
    /// How many times faster it computes in `f32` than in `f64`.
    pub single_to_double_ratio: u32,
    /// Who may use it: `default` (any process), `exclusive` or `prohibited`.
    pub compute_mode: &'static str,
    /// The peak clock of the memory.
    pub memory_clock_hz: u64,
    /// The width of the memory bus.
    pub memory_bus_bits: u32,
    /// Whether the memory corrects errors.
    pub ecc: bool,
    /// Whether the L1 cache can hold global memory.
    pub global_l1_cache: bool,
    /// Whether the L1 cache can hold local memory.
    pub local_l1_cache: bool,
    /// The size of the L2 cache.
    pub l2_bytes: u64,
    /// The most shared memory that a block can have.
    pub shared_bytes_per_block: u64,
    /// The threads of a warp.
    pub warp_size: u32,
    /// Whether streams can have priorities.
    pub stream_priorities: bool,
}

impl DeviceReport {
    /// The memory that this and other processes hold, in bytes.
    pub fn used_memory(&self) -> u64 {
        self.total_memory.saturating_sub(self.free_memory)
    }
}

impl GpuReport {
    /// The bandwidth that the memory's clock and bus allow, in GiB/s.
    pub fn peak_bandwidth_gib(&self) -> f64 {
        2.0 * self.memory_clock_hz as f64 * f64::from(self.memory_bus_bits) / 8.0 / GIB
    }

    fn rows(&self) -> Vec<(&'static str, String)> {
        let version = |(major, minor)| format!("{major}.{minor}");
        let yes = |flag| if flag { "yes" } else { "no" }.to_owned();
        let megahertz = |hertz| format!("{} MHz", hertz / 1_000_000);
        let caches = (yes(self.global_l1_cache), yes(self.local_l1_cache));
        vec![
            ("ordinal", self.ordinal.to_string()),
            ("UUID", format!("{:032x}", u128::from_be_bytes(self.uuid))),
            ("PCI bus id", self.pci_bus_id.clone()),
            ("compute capability", version(self.compute_capability)),
            ("driver for CUDA", version(self.driver_version)),
            ("compute mode", self.compute_mode.to_owned()),
            ("clock", megahertz(self.clock_hz)),
            ("f32 to f64 speed", self.single_to_double_ratio.to_string()),
            ("memory clock", megahertz(self.memory_clock_hz)),
            ("memory bus", format!("{} bits", self.memory_bus_bits)),
            (
                "peak bandwidth",
                format!("{:.0} GiB/s", self.peak_bandwidth_gib()),
            ),
            ("ECC", yes(self.ecc)),
            (
                "L1 cache",
                format!("global {}, local {}", caches.0, caches.1),
            ),
            ("L2 cache", format!("{} KiB", self.l2_bytes >> 10)),
            (
                "shared memory",
                format!("{} KiB a block", self.shared_bytes_per_block >> 10),
            ),
            ("warp size", self.warp_size.to_string()),
            ("stream priorities", yes(self.stream_priorities)),
        ]
    }
}

impl fmt::Display for DeviceReport {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let [total, used, free] = [self.total_memory, self.used_memory(), self.free_memory]
            .map(|bytes| bytes as f64 / GIB);
        let processors = if self.gpu.is_some() {
            "multiprocessors"
        } else {
            "threads"
        };
        let mut rows = vec![
            (processors, self.processors.to_string()),
            (
                "memory",
                format!("{total:.1} GiB: {used:.1} used, {free:.1} free"),
            ),
        ];
        rows.extend(self.gpu.iter().flat_map(GpuReport::rows));
        f.write_str(&self.name)?;
        rows.iter()
            .try_for_each(|(name, value)| write!(f, "\n  {name:<20}{value}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn peak_bandwidth_follows_from_the_clock_and_the_bus() {
        let gpu = GpuReport {
            memory_clock_hz: 2_619_000_000,
            memory_bus_bits: 5120,
            ..Default::default()
        };
        let report = DeviceReport {
            gpu: Some(gpu),
            ..Default::default()
        };
        assert!(report.to_string().contains("3122 GiB/s"), "{report}");
    }
}
