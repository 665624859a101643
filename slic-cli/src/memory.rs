//! Keeps the whole process within a memory limit. A job counts what it allocates; this deals with threads and the heap.

/// The limit has room for a thread in each this many bytes. Its stack and its heap then take about a fiftieth.
const BYTES_PER_THREAD: u64 = 4 << 20;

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

/// Gives the system back what is no longer used, so that one input leaves nothing to the next.
pub fn trim() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    // SAFETY: it touches only memory that is free.
    unsafe {
        libc::malloc_trim(0);
    }
}
