//! The host's processor, and the memory that this process may use.

use crate::DeviceReport;
use std::path::Path;
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, System};

/// Such as `AMD EPYC 7763 64-Core Processor`.
pub(crate) fn processor_name() -> String {
    let mut system = System::new();
    system.refresh_cpu_list(CpuRefreshKind::nothing());
    let brand = system.cpus().first().map(|cpu| cpu.brand());
    brand
        .filter(|it| !it.is_empty())
        .unwrap_or("CPU")
        .to_owned()
}

/// A report with the host's memory filled in. The sizes are 0 where the system does not tell them.
pub fn memory_report(name: &str, processors: u32) -> DeviceReport {
    let mut system = System::new();
    system.refresh_memory_specifics(MemoryRefreshKind::nothing().with_ram());
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limit = cgroup_limit(&groups, Path::new("/sys/fs/cgroup")).unwrap_or(u64::MAX);
    DeviceReport {
        name: name.to_owned(),
        processors,
        total_memory: system.total_memory().min(limit),
        free_memory: system.available_memory().min(limit),
        ..DeviceReport::default()
    }
}

/// The lowest limit on memory among a process's control groups and all groups above them. `groups` is the text
/// of `/proc/self/cgroup`. `sysinfo` looks only at the top group, but Slurm sets its limit on the group of the job.
fn cgroup_limit(groups: &str, mount: &Path) -> Option<u64> {
    let versions = [
        ("0::/", mount.to_owned(), "memory.max"),
        (":memory:/", mount.join("memory"), "memory.limit_in_bytes"),
    ];
    let limits = versions.iter().flat_map(|(mark, top, file)| {
        let own = groups.lines().find_map(|line| line.split_once(mark));
        let ancestors = Path::new(own.map_or("", |(_, path)| path)).ancestors();
        ancestors.filter_map(move |group| {
            let text = std::fs::read_to_string(top.join(group).join(file)).ok()?;
            text.trim().parse().ok()
        })
    });
    limits.min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lowest_limit_above_the_process_counts_in_both_versions_of_cgroups() {
        for (groups, top, file) in [
            ("0::/slurm/job/step\n", "", "memory.max"),
            (
                "5:cpu:/other\n4:memory:/slurm/job/step\n0::/\n",
                "memory",
                "memory.limit_in_bytes",
            ),
        ] {
            let mount = tempfile::tempdir().unwrap();
            assert_eq!(cgroup_limit(groups, mount.path()), None);
            for (group, limit) in [
                ("", "9000"),
                ("other", "10"),
                ("slurm/job", "2000"),
                ("slurm/job/step", "max"),
            ] {
                let folder = mount.path().join(top).join(group);
                std::fs::create_dir_all(&folder).unwrap();
                std::fs::write(folder.join(file), format!("{limit}\n")).unwrap();
            }
            assert_eq!(cgroup_limit(groups, mount.path()), Some(2000));
            assert_eq!(cgroup_limit("", mount.path()), Some(9000));
        }
    }
}
