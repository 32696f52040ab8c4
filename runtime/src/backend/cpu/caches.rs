//! The sizes of the processor's caches.

/// The bytes that one thread can count on.
#[derive(Clone, Copy, Debug)]
pub struct Caches {
    /// In the second level.
    pub near: usize,
    /// In the third. A virtual machine reports all of it, although it shares it with others.
    pub far: usize,
}

impl Caches {
    pub fn of_machine() -> Self {
        let near = share(2).unwrap_or(512 << 10).max(128 << 10);
        Caches {
            near,
            far: share(3).unwrap_or(4 * near).clamp(near, 32 * near),
        }
    }
}

fn share(index: usize) -> Option<usize> {
    let read = |name: &str| {
        std::fs::read_to_string(format!(
            "/sys/devices/system/cpu/cpu0/cache/index{index}/{name}"
        ))
        .ok()
    };
    let kibibytes: usize = read("size")?.trim().strip_suffix('K')?.parse().ok()?;
    let sharers: u32 = read("shared_cpu_map")?
        .chars()
        .filter_map(|digit| digit.to_digit(16))
        .map(u32::count_ones)
        .sum();
    (kibibytes << 10).checked_div(sharers as usize)
}
