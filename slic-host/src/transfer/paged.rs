//! An array on the host that may be larger than its memory.

use std::path::Path;

use bytemuck::Pod;
use slic_kernels::Plain;

use super::ScratchFile;
use crate::Result;
use crate::runtime::host;

const PAGE_BYTES: usize = 1 << 10;
/// In place of a page's number.
const VACANT: u64 = u64::MAX;

/// If all of it fits its room, it is a plain array. Otherwise it is a scratch file, with a cache of pages.
pub(crate) struct Paged<T> {
    values: Vec<T>,
    cache: Option<Cache>,
}

struct Cache {
    file: ScratchFile,
    /// The page in each part of `values`, and whether it has changed.
    pages: Vec<(u64, bool)>,
    /// One more than the last page in the file.
    saved: u64,
}

impl<T: Pod + Plain> Paged<T> {
    const PAGE: usize = PAGE_BYTES / size_of::<T>();

    /// An array of `len` values, which takes about `room` bytes at most. A value must be set before it is read.
    pub fn new(len: u64, room: u64, folder: &Path) -> Result<Self> {
        if len * size_of::<T>() as u64 <= room {
            return Ok(Self { values: host::zeroed_vec(len as usize)?, cache: None });
        }
        // An eighth is left for the list of pages, and for copies.
        let pages = (room as usize / 8 * 7 / PAGE_BYTES).max(1);
        let cache = Cache { file: ScratchFile::create(folder)?, pages: vec![(VACANT, false); pages], saved: 0 };
        Ok(Self { values: host::zeroed_vec(pages * Self::PAGE)?, cache: Some(cache) })
    }

    /// Where a value lies in `values`, once its page is there.
    #[inline(always)]
    fn place(&mut self, index: u64, changes: bool) -> Result<usize> {
        let Some(cache) = &mut self.cache else { return Ok(index as usize) };
        // Pages a plane apart are used together, so they are scattered over the cache.
        let page = index / Self::PAGE as u64;
        let slot = ((u128::from(page.wrapping_mul(0x9e37_79b9_7f4a_7c15)) * cache.pages.len() as u128) >> 64) as usize;
        if cache.pages[slot].0 != page {
            cache.swap(slot, page, bytemuck::cast_slice_mut(&mut self.values[slot * Self::PAGE..][..Self::PAGE]))?;
        }
        cache.pages[slot].1 |= changes;
        Ok(slot * Self::PAGE + index as usize % Self::PAGE)
    }

    #[inline(always)]
    pub fn get(&mut self, index: u64) -> Result<T> {
        self.place(index, false).map(|place| self.values[place])
    }

    #[inline(always)]
    pub fn set(&mut self, index: u64, value: T) -> Result<()> {
        self.place(index, true).map(|place| self.values[place] = value)
    }
}

impl Cache {
    #[cold]
    fn swap(&mut self, slot: usize, page: u64, bytes: &mut [u8]) -> Result<()> {
        if let (old, true) = std::mem::replace(&mut self.pages[slot], (page, false)) {
            self.file.write(old * PAGE_BYTES as u64, bytes)?;
            self.saved = self.saved.max(old + 1);
        }
        if page < self.saved { self.file.read(page * PAGE_BYTES as u64, bytes) } else { Ok(()) }
    }
}
