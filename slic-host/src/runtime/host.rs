//! Large allocations on the host.

use std::alloc::{self, Layout};

use ndarray::ArrayD;

use super::Cpu;
use crate::values::Bytes;
use crate::{Element, Error, ErrorKind, Result};

const CACHE_LINE: usize = 64;
const HUGE_PAGE: usize = 2 << 20;
/// Up to this size glibc reuses freed memory, and clears it on one thread. Larger blocks are always fresh pages.
const LARGEST_REUSED: usize = 32 << 20;

/// Memory whose pages are faulted in on first use, as huge pages where the system has them.
fn allocate(bytes: usize, align: usize, zeroed: bool) -> Result<(*mut u8, Layout)> {
    let refused = || {
        let message = format!(
            "cannot allocate {} on the host; free some memory, or run by slabs under a memory limit",
            Bytes(bytes as u64)
        );
        Error::new(ErrorKind::OutOfMemory, message)
    };
    let layout = Layout::from_size_align(bytes.max(1), align).map_err(|_| refused())?;
    // SAFETY: the size is not zero.
    let start = unsafe { if zeroed { alloc::alloc_zeroed(layout) } else { alloc::alloc(layout) } };
    if start.is_null() {
        return Err(refused());
    }
    #[cfg(target_os = "linux")]
    if bytes >= 2 * HUGE_PAGE {
        let skip = start.align_offset(HUGE_PAGE);
        // SAFETY: the range lies in the allocation, and the advice does not change its contents.
        unsafe { libc::madvise(start.add(skip).cast(), (bytes - skip) / HUGE_PAGE * HUGE_PAGE, libc::MADV_HUGEPAGE) };
    }
    Ok((start, layout))
}

/// Zeroed bytes that begin a cache line. The allocator would clear them at once if it were asked for that alignment.
pub(crate) struct Memory {
    block: *mut u8,
    layout: Layout,
}

// SAFETY: it owns its bytes.
unsafe impl Send for Memory {}
// SAFETY: sharing it shares only an address.
unsafe impl Sync for Memory {}

impl Memory {
    pub fn zeroed(bytes: usize) -> Result<Self> {
        allocate(bytes.saturating_add(CACHE_LINE), 1, true).map(|(block, layout)| Self { block, layout })
    }

    pub fn start(&self) -> *mut u8 {
        self.block.map_addr(|address| address.next_multiple_of(CACHE_LINE))
    }

    pub fn bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the allocation is initialised, and borrowed alone.
        unsafe { std::slice::from_raw_parts_mut(self.start(), self.layout.size() - CACHE_LINE) }
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        // SAFETY: it was allocated with this layout.
        unsafe { alloc::dealloc(self.block, self.layout) }
    }
}

/// Whether [`zeroed_array`] leaves the pages of this many bytes untouched.
pub(crate) fn comes_fresh(bytes: usize) -> bool {
    bytes > LARGEST_REUSED
}

/// An array of zeros, or an error where `ArrayD::zeros` would abort.
pub(crate) fn zeroed_array<A: Element>(cpu: &Cpu, shape: &[usize]) -> Result<ArrayD<A>> {
    let len: usize = shape.iter().product();
    if len == 0 {
        return Ok(ArrayD::default(shape));
    }
    let bytes = len.saturating_mul(size_of::<A>());
    let (start, _) = allocate(bytes, align_of::<A>(), comes_fresh(bytes))?;
    if !comes_fresh(bytes) {
        let address = start.expose_provenance();
        cpu.each_range(bytes, HUGE_PAGE / 2, |part| {
            // SAFETY: the parts lie in the allocation and apart.
            unsafe { std::ptr::with_exposed_provenance_mut::<u8>(address + part.start).write_bytes(0, part.len()) }
        });
    }
    // SAFETY: the allocation has the layout of `len` elements, and zero is a valid value of each element type.
    Ok(unsafe { ArrayD::from_shape_vec_unchecked(shape, Vec::from_raw_parts(start.cast(), len, len)) })
}

/// Zeros that take no memory until they are written, or an error where `vec!` would abort.
pub(crate) fn zeroed_vec<T: bytemuck::Zeroable>(len: usize) -> Result<Vec<T>> {
    if len == 0 {
        return Ok(Vec::new());
    }
    let (start, _) = allocate(len.saturating_mul(size_of::<T>()), align_of::<T>(), true)?;
    // SAFETY: the allocation has the layout of `len` values, for which zeros are valid.
    Ok(unsafe { Vec::from_raw_parts(start.cast(), len, len) })
}

/// Faults in the pages of a slice of zeros. It starts threads of its own, since rayon's may all be waiting for it.
pub(crate) fn touch(values: &mut [u32], threads: usize) {
    let share = values.len().div_ceil(threads.min(12)).next_multiple_of(HUGE_PAGE / 4);
    // SAFETY: the reference is valid. The write is volatile because it changes nothing but the page table.
    let fault = |value: &mut u32| unsafe { std::ptr::write_volatile(value, 0) };
    std::thread::scope(|scope| {
        for part in values.chunks_mut(share) {
            scope.spawn(move || part.iter_mut().step_by(1024).for_each(fault));
        }
    });
}

/// The memory that this process could still take, where the system says.
#[cfg(target_os = "linux")]
pub(crate) fn available() -> Option<u64> {
    super::linux_memory::available("/".as_ref())
}

#[cfg(not(target_os = "linux"))]
pub(crate) fn available() -> Option<u64> {
    let mut system = sysinfo::System::new().ok()?;
    system.refresh_memory_specifics(sysinfo::MemoryRefreshKind::nothing().with_ram());
    // What macOS calls available includes the pages that other programs are using.
    system.total_memory().checked_sub(system.used_memory()).filter(|_| system.total_memory() > 0)
}

/// Asks for a cache line that will be read soon. The address may be anything.
#[inline(always)]
pub(crate) fn prefetch<T>(_address: *const T) {
    #[cfg(target_arch = "x86_64")]
    // SAFETY: every x86-64 CPU has SSE, and a prefetch never faults.
    unsafe {
        std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}

/// The same for `len` values.
#[inline(always)]
pub(crate) fn prefetch_all<T>(first: *const T, len: usize) {
    for line in 0..(len * size_of::<T>()).div_ceil(64) {
        prefetch(first.wrapping_byte_add(64 * line));
    }
}

/// The same for values that are needed later, and would crowd the nearest cache until then.
#[inline(always)]
pub(crate) fn prefetch_later<T>(_first: *const T, _len: usize) {
    #[cfg(target_arch = "x86_64")]
    for line in 0..(_len * size_of::<T>()).div_ceil(64) {
        let address = _first.wrapping_byte_add(64 * line).cast();
        // SAFETY: as for `prefetch`.
        unsafe { std::arch::x86_64::_mm_prefetch::<{ std::arch::x86_64::_MM_HINT_T1 }>(address) };
    }
}
