//! Vectors of values that are aligned for SIMD, which are made and dropped many times in a job.
//!
//! glibc cuts an aligned block out of a larger one, and hands the offcuts to small allocations. While one of those
//! lives, as a frame's warnings do, the hole between them is too small to be cut again, and the heap grows by a block.
//! So these vectors ask for a plain block, and align themselves within it.

use std::alloc::{self, Layout};
use std::ptr::NonNull;

use allocator_api2::alloc::{AllocError, Allocator};

/// Make one with `with_capacity_in(capacity, SelfAligned)`.
pub(crate) type AlignedVec<T> = allocator_api2::vec::Vec<T, SelfAligned>;

/// Keeps the address of each plain block in the word before its aligned part.
pub(crate) struct SelfAligned;

const WORD: usize = size_of::<*mut u8>();

fn plain(layout: Layout) -> Result<Layout, AllocError> {
    Layout::array::<u8>(layout.size().saturating_add(layout.align() + WORD)).map_err(|_| AllocError)
}

// SAFETY: each block is a part of one of the global allocator's, which lasts until `deallocate`.
unsafe impl Allocator for SelfAligned {
    fn allocate(&self, layout: Layout) -> Result<NonNull<[u8]>, AllocError> {
        // SAFETY: the size is at least a word.
        let block = NonNull::new(unsafe { alloc::alloc(plain(layout)?) }).ok_or(AllocError)?;
        let address = block.addr().get();
        let offset = (address + WORD).next_multiple_of(layout.align()) - address;
        // SAFETY: the offset is from one word to a word and the alignment, which is the room that was added.
        unsafe {
            let start = block.add(offset);
            start.sub(WORD).cast::<*mut u8>().write_unaligned(block.as_ptr());
            Ok(NonNull::slice_from_raw_parts(start, layout.size()))
        }
    }

    unsafe fn deallocate(&self, start: NonNull<u8>, layout: Layout) {
        let Ok(plain) = plain(layout) else { return };
        // SAFETY: `allocate` gave `start` for this layout, and wrote its block's address before it.
        unsafe { alloc::dealloc(start.sub(WORD).cast::<*mut u8>().read_unaligned(), plain) }
    }
}
