//! What Linux tells of this process's memory. Elsewhere these figures are `None`.

use std::fs;
use std::path::Path;

/// The most bytes that have been resident at once.
pub fn peak_resident() -> Option<u64> {
    kibibyte_field("/proc/self/status", "VmHWM:")
}

/// The bytes that the system has free, or the limit of this process's control group if that is less.
pub fn available() -> Option<u64> {
    let groups = fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let limits = groups.lines().filter_map(|line| match line.split_once(':')?.1.split_once(':')? {
        ("", group) => Some(("/sys/fs/cgroup", group, "memory.max")),
        ("memory", group) => Some(("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes")),
        _ => None,
    });
    let limits = limits.flat_map(|(root, group, file)| {
        let read = move |group: &Path| fs::read_to_string(format!("{root}{}/{file}", group.display())).ok();
        Path::new(group).ancestors().filter_map(read).filter_map(|limit| limit.trim().parse().ok())
    });
    limits.chain(kibibyte_field("/proc/meminfo", "MemAvailable:")).min()
}

fn kibibyte_field(file: &str, name: &str) -> Option<u64> {
    let text = fs::read_to_string(file).ok()?;
    let value = text.lines().find_map(|line| line.strip_prefix(name))?;
    Some(value.split_whitespace().next()?.parse::<u64>().ok()? << 10)
}
