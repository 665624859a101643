//! Uncompressed samples that lie in one stretch of a file.

use std::io;
use std::sync::Arc;

use super::file::SharedFile;
use super::store::{Region, Store, checked_bytes, contiguous_block, to_native};

/// Large enough to hide a system call, small enough to stay in a core's cache.
const BLOCK_BYTES: usize = 1 << 20;
/// Reading a gap this short costs less than a further system call.
const GAP_BYTES: usize = 4096;
/// Bytes that a transposed block gives to each row of its destination. Shorter runs wait on memory.
const TRANSPOSED_RUN: usize = 512;
/// A plane in more runs than this is scattered.
const FEW_RUNS: usize = 64;

pub(crate) struct Raw {
    file: Arc<SharedFile>,
    offset: u64,
    shape: Vec<usize>,
    size: usize,
    big_endian: bool,
    block: Vec<usize>,
}

impl Raw {
    /// An array in C order at `offset`, with samples of `size` bytes. Fails unless the file holds all of it.
    pub(crate) fn new(
        file: Arc<SharedFile>,
        offset: u64,
        shape: &[usize],
        size: usize,
        big_endian: bool,
    ) -> io::Result<Self> {
        file.require(offset, checked_bytes(shape, size)? as u64)?;
        let block = contiguous_block(shape, size, BLOCK_BYTES);
        Ok(Self { file, offset, shape: shape.to_vec(), size, big_endian, block })
    }

    /// Shapes the blocks for a destination whose axes are in reverse order.
    pub(crate) fn transposed(mut self) -> Self {
        if self.file.is_gzipped() {
            // Blocks must follow each other in the stream, so only their size can make the runs long.
            self.block = contiguous_block(&self.shape, self.size, 8 * BLOCK_BYTES);
            return self;
        }
        let run = self.shape[0].min(TRANSPOSED_RUN / self.size);
        // Samples that lie a power of two apart would compete for the same few places in the cache.
        let bytes = BLOCK_BYTES / run - 64;
        self.block = [vec![run], contiguous_block(&self.shape[1..], self.size, bytes)].concat();
        self
    }

    /// Reads `region`, which spans the axes from `axis` on, of the subarray at `offset`.
    fn read(&self, axis: usize, offset: u64, region: &Region, out: &mut [u8]) -> io::Result<()> {
        let stride = self.shape[axis + 1..].iter().product::<usize>() * self.size;
        let offset = offset + (region[axis].start * stride) as u64;
        if out.len() == region[axis].len() * stride {
            return self.file.read(offset, out);
        }
        let mut parts = out.chunks_exact_mut(out.len() / region[axis].len()).enumerate();
        parts.try_for_each(|(index, part)| self.read(axis + 1, offset + (index * stride) as u64, region, part))
    }
}

impl Store for Raw {
    fn block(&self) -> &[usize] {
        &self.block
    }

    fn cover(&self, wanted: &Region) -> Region {
        let mut cover = wanted.clone();
        let mut stride = self.size;
        for (axis, &len) in self.shape.iter().enumerate().rev() {
            let one_run = wanted[..axis].iter().all(|range| range.len() == 1);
            if one_run || self.block[axis] < len || (len - wanted[axis].len()) * stride > GAP_BYTES {
                break;
            }
            cover[axis] = 0..len;
            stride *= len;
        }
        cover
    }

    fn decode(&self, region: &Region, out: &mut [u8]) -> io::Result<()> {
        self.read(0, self.offset, region, out)?;
        to_native(out, self.size, self.big_endian);
        Ok(())
    }

    fn grain(&self, axis: usize) -> usize {
        // A plane across an inner axis is scattered all over the file.
        let runs: usize = self.shape[..axis].iter().product();
        let run = self.shape[axis + 1..].iter().product::<usize>() * self.size;
        if runs > FEW_RUNS && run < GAP_BYTES { self.shape[axis] } else { 1 }
    }

    fn is_sequential(&self) -> bool {
        self.file.is_sequential()
    }

    fn scratch(&self) -> u64 {
        0
    }

    fn resident(&self) -> u64 {
        self.file.resident()
    }
}
