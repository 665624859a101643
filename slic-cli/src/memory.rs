//! Keeps the whole process within a memory limit. The engine counts what a job allocates; this deals with the rest.

use std::io;

use slic_host::LabelSink;

/// About what the CUDA driver keeps resident on the host, with the engine's pinned buffers.
pub const DRIVER_BYTES: u64 = 256 << 20;
/// What is taken to be free where the system does not say.
const ASSUMED_BYTES: u64 = 4 << 30;
/// The limit has room for a thread in each this many bytes. Its stack and its heap then take about a fiftieth.
const BYTES_PER_THREAD: u64 = 4 << 20;

/// The bytes that the process may use: the limit or what is free, whichever is less.
pub fn allowed(limit: Option<u64>) -> u64 {
    limit.into_iter().chain(slic_host::memory::available()).min().unwrap_or(ASSUMED_BYTES)
}

/// How many threads to start: those `asked` for or one for each core, but no more than fit in `bytes`. The allocator is
/// told how much each may hoard. It is 0 where the choice is left to rayon.
pub fn threads(asked: Option<usize>, bytes: Option<u64>) -> usize {
    let Some(bytes) = bytes else { return asked.unwrap_or(0) };
    let wanted = asked.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from));
    let threads = (bytes / BYTES_PER_THREAD).clamp(1, wanted as u64);
    // Left alone, glibc comes to serve blocks of up to 32 MiB from a heap for each thread, and each heap stays as large
    // as it has ever been. Blocks above a threshold go straight back to the system, at the price of page faults.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    {
        let threshold = (bytes / threads / 48).clamp(64 << 10, 32 << 20) as libc::c_int;
        // SAFETY: these settings may change at any time, and affect only where later blocks come from.
        unsafe {
            libc::mallopt(libc::M_MMAP_THRESHOLD, threshold);
            libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * threshold);
        }
    }
    let is_rayons = asked.is_none() && threads == wanted as u64 && std::env::var_os("RAYON_NUM_THREADS").is_some();
    if is_rayons { 0 } else { threads as usize }
}

/// Gives the system back what is no longer used, so that one piece of work leaves nothing to the next.
pub fn trim() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
    #[cfg(target_os = "linux")]
    unmap_code();
}

/// Takes the program's code out of its resident memory, until it runs again. The system maps much of the code around any
/// that runs, so parsing the arguments and a file's header leaves megabytes there that no job needs.
#[cfg(target_os = "linux")]
fn unmap_code() -> Option<()> {
    let maps = std::fs::read_to_string("/proc/self/maps").ok()?;
    let from_files = maps.lines().filter(|line| line.contains(" r-xp ") && line.contains(" /"));
    let mut ranges = from_files.filter_map(|line| {
        let mut ends = line.split(['-', ' ']).map(|end| usize::from_str_radix(end, 16).ok());
        Some(ends.next()??..ends.next()??)
    });
    let code = ranges.find(|range| range.contains(&(unmap_code as *const ()).addr()))?;
    // SAFETY: these pages are the file's own and never written, so they come back as they were.
    (unsafe { libc::madvise(code.start as *mut libc::c_void, code.len(), libc::MADV_DONTNEED) } == 0).then_some(())
}

/// A sink that also reports memory that is held beside it, so that a job leaves room for that.
pub struct Charged<'a> {
    pub sink: &'a mut dyn LabelSink,
    pub bytes: u64,
}

impl LabelSink for Charged<'_> {
    fn write(&mut self, labels: &[u32]) -> io::Result<()> {
        self.sink.write(labels)
    }

    fn working_memory(&self) -> u64 {
        self.sink.working_memory() + self.bytes
    }
}

/// The most bytes that have been resident at once, where Linux tells it.
pub fn peak_resident() -> Option<u64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    Some(status.split_whitespace().skip_while(|word| *word != "VmHWM:").nth(1)?.parse::<u64>().ok()? << 10)
}
