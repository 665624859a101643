//! How much memory Linux would still give this process: what the machine has available, or less if a control group that
//! the process is in, or any above it, is nearer to its limit. SLURM, Docker and systemd all set limits that way.
//! Grid Engine and shells set them on the process itself, as `ulimit -v` and `ulimit -d` do.
//!
//! A group's use includes the files and the directory entries that it has cached, which the kernel drops before it
//! refuses memory. The `sysinfo` crate counts those as taken, so it would find no room in any job that has read a large
//! file.

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};

/// Version 1 writes a number above this for a group without a limit.
const NO_LIMIT: u64 = 1 << 62;

/// The addresses that a thread may yet take without using them: its stack, and the heap that glibc reserves for it.
const THREAD_ADDRESSES: u64 = 72 << 20;
/// A job starts this many threads beside rayon's, to read and to write.
const COPYING_THREADS: u64 = 3;

/// The names that one version of control groups has.
struct Version {
    mount: &'static str,
    limits: &'static [&'static str],
    used: &'static str,
    /// The keys in `memory.stat` of what the kernel can drop. Version 1 has none for its own caches.
    cached: &'static [&'static str],
}

const V1: Version = Version {
    mount: "sys/fs/cgroup/memory",
    limits: &["memory.limit_in_bytes"],
    used: "memory.usage_in_bytes",
    cached: &["total_active_file", "total_inactive_file"],
};

const V2: Version = Version {
    mount: "sys/fs/cgroup",
    limits: &["memory.max", "memory.high"],
    used: "memory.current",
    cached: &["active_file", "inactive_file", "slab_reclaimable"],
};

/// `root` is the folder that holds `proc` and `sys`.
pub(super) fn available(root: &Path) -> Option<u64> {
    let machine = number_after(&text(root, "proc/meminfo"), "MemAvailable:").map(|kibibytes| kibibytes << 10);
    let memberships = text(root, "proc/self/cgroup");
    let groups = memberships.lines().filter_map(|line| match line.split_once(':')?.1.split_once(':')? {
        ("", group) => Some((&V2, group)),
        (controllers, group) => controllers.split(',').any(|name| name == "memory").then_some((&V1, group)),
    });
    let group_rooms = groups.filter_map(|(version, group)| version.least_room(root, group));
    group_rooms.chain(machine).chain(process_room(root)).min()
}

/// What the limits on the process's own address space and data leave. `None` if it has neither.
fn process_room(root: &Path) -> Option<u64> {
    let limits = text(root, "proc/self/limits");
    let room = |limit: &str, used: &str| {
        let soft_limit = limits.lines().find_map(|line| line.strip_prefix(limit))?.split_whitespace().next()?;
        let soft_limit: u64 = soft_limit.parse().ok()?;
        let used_kibibytes = number_after(&text(root, "proc/self/status"), used).unwrap_or(0);
        Some(soft_limit.saturating_sub(used_kibibytes << 10))
    };
    let addresses = room("Max address space", "VmSize:").map(|room| {
        let threads = std::thread::available_parallelism().map_or(1, |cores| cores.get() as u64) + COPYING_THREADS;
        room - (threads * THREAD_ADDRESSES).min(room / 2)
    });
    addresses.into_iter().chain(room("Max data size", "VmData:")).min()
}

impl Version {
    fn least_room(&self, root: &Path, group: &str) -> Option<u64> {
        let (mount, names) = (root.join(self.mount), Vec::from_iter(group.split('/').filter(|name| *name != "..")));
        // A container sees the tree from its own group down, though it may be told its path in the whole tree.
        let mut tails = (0..=names.len()).map(|skipped| mount.join(PathBuf::from_iter(&names[skipped..])));
        let own = tails.find(|folder| folder.is_dir())?;
        own.ancestors()
            .take_while(|group| group.starts_with(&mount))
            .filter_map(|group| self.room(group, group == mount))
            .min()
    }

    /// `None` without a limit. That is usual, and then it reads as little as it can, since a small job would notice.
    fn room(&self, group: &Path, is_top: bool) -> Option<u64> {
        let number = |file| text(group, file).trim().parse::<u64>().ok();
        let limit = self.limits.iter().copied().filter_map(number).min().filter(|&limit| limit < NO_LIMIT || is_top)?;
        // Version 1 also tells the least limit of the groups above, which a container cannot see.
        let stat = text(group, "memory.stat");
        let limit = number_after(&stat, "hierarchical_memory_limit").map_or(limit, |above| above.min(limit));
        if limit >= NO_LIMIT {
            return None;
        }
        let cached = self.cached.iter().filter_map(|key| number_after(&stat, key)).sum();
        Some(limit.saturating_sub(number(self.used).unwrap_or(0).saturating_sub(cached)))
    }
}

/// A file that is not there says nothing.
fn text(folder: &Path, file: &str) -> String {
    // These files claim to be empty, so without this room they are read a few bytes at a time.
    let mut text = String::with_capacity(4096);
    File::open(folder.join(file)).and_then(|mut file| file.read_to_string(&mut text)).map(|_| text).unwrap_or_default()
}

fn number_after(text: &str, key: &str) -> Option<u64> {
    text.split_whitespace().skip_while(|word| *word != key).nth(1)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    const UNLIMITED: &str = "9223372036854771712\n";

    /// What is available on a machine with 1000 KiB, given the process's groups and the files in `/sys/fs/cgroup`.
    fn mocked(memberships: &str, files: &[(&str, &str)]) -> Option<u64> {
        let root = tempfile::tempdir().unwrap();
        let proc = [("meminfo", "MemFree: 7 kB\nMemAvailable:    1000 kB\n"), ("self/cgroup", memberships)];
        for (folder, files) in [("proc", &proc[..]), ("sys/fs/cgroup", files)] {
            for (name, text) in files {
                let path = root.path().join(folder).join(name);
                fs::create_dir_all(path.parent().unwrap()).unwrap();
                fs::write(path, text).unwrap();
            }
        }
        available(root.path())
    }

    #[test]
    fn without_a_limit_it_is_the_machines() {
        assert_eq!(mocked("", &[]), Some(1_024_000));
        assert_eq!(mocked("0::/a\n", &[("a/memory.max", "max\n"), ("a/memory.current", "5\n")]), Some(1_024_000));
        assert_eq!(mocked("4:memory:/\n", &[("memory/memory.limit_in_bytes", UNLIMITED)]), Some(1_024_000));
        assert_eq!(available(tempfile::tempdir().unwrap().path()), None);
    }

    #[test]
    fn slurm_limits_a_group_above_the_task() {
        let v1 = [
            ("memory/slurm/job_7/memory.limit_in_bytes", "9000\n"),
            ("memory/slurm/job_7/memory.usage_in_bytes", "8000\n"),
            ("memory/slurm/job_7/memory.stat", "active_file 1\ntotal_inactive_file 5000\ntotal_active_file 2000\n"),
            ("memory/slurm/job_7/step_0/task_0/memory.limit_in_bytes", UNLIMITED),
        ];
        assert_eq!(mocked("5:cpu,cpuacct:/\n4:memory:/slurm/job_7/step_0/task_0\n0::/\n", &v1), Some(8000));
        let v2 = [
            ("slurm.scope/job_7/memory.max", "9000\n"),
            ("slurm.scope/job_7/memory.current", "8000\n"),
            ("slurm.scope/job_7/memory.stat", "file 7500\nshmem 500\ninactive_file 5000\nactive_file 2000\n"),
            ("slurm.scope/job_7/step_0/user/memory.max", "max\n"),
            ("slurm.scope/job_8/memory.max", "10\n"),
        ];
        assert_eq!(mocked("0::/slurm.scope/job_7/step_0/user\n", &v2), Some(8000));
    }

    #[test]
    fn the_kernels_own_caches_are_room() {
        let stat = "inactive_file 500\nslab_reclaimable 6000\nslab_unreclaimable 700\nslab 6700\n";
        let group = [("a/memory.max", "9000\n"), ("a/memory.current", "8000\n"), ("a/memory.stat", stat)];
        assert_eq!(mocked("0::/a\n", &group), Some(7500));
    }

    #[test]
    fn ulimit_leaves_what_the_process_has_not_mapped() {
        let room = |data: &str, addresses: &str| {
            let limits = format!(
                "Limit  Soft Limit  Hard Limit  Units\nMax data size  {data}  unlimited  bytes\n\
                 Max stack size  8  unlimited  bytes\nMax address space  {addresses}  unlimited  bytes\n"
            );
            let status = "VmPeak:\t 900 kB\nVmSize:\t 300 kB\nVmData:\t 100 kB\n";
            mocked("", &[("../../../proc/self/limits", &limits), ("../../../proc/self/status", status)])
        };
        assert_eq!(room("unlimited", "unlimited"), Some(1_024_000));
        assert_eq!(room("512000", "unlimited"), Some(409_600));
        assert_eq!(room("512000", "512000"), Some(102_400));
        assert_eq!(room("unlimited", "1000"), Some(0));
    }

    #[test]
    fn docker_shows_its_group_as_the_root() {
        let v1 = [("memory/memory.limit_in_bytes", "9000\n"), ("memory/inner/memory.limit_in_bytes", "4000\n")];
        assert_eq!(mocked("4:memory:/docker/6bbe\n", &v1), Some(9000));
        assert_eq!(mocked("4:blkio,memory:/docker/6bbe/inner\n", &v1), Some(4000));
        let hidden = [v1[0], ("memory/memory.stat", "hierarchical_memory_limit 6000\n")];
        assert_eq!(mocked("4:memory:/docker/6bbe\n", &hidden), Some(6000));
        let unlimited = [("memory/memory.limit_in_bytes", UNLIMITED), hidden[1]];
        assert_eq!(mocked("4:memory:/docker/6bbe\n", &unlimited), Some(6000));
        assert_eq!(mocked("0::/\n", &[("memory.max", "9000\n"), ("memory.current", "1000\n")]), Some(8000));
    }

    #[test]
    fn systemd_may_leave_least_room_in_a_group_with_a_higher_limit() {
        let tree = |used| {
            [
                ("user.slice/memory.high", "9000"),
                ("user.slice/memory.current", used),
                ("user.slice/a/memory.max", "5000"),
            ]
        };
        let rooms = ["1000", "7000", "9500"].map(|used| mocked("0::/user.slice/a\n", &tree(used)));
        assert_eq!(rooms, [Some(5000), Some(2000), Some(0)]);
    }
}
