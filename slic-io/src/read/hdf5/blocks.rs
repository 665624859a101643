//! A dataset as a store whose blocks are groups of whole chunks.

use std::io;

use rust_hdf5::{H5Dataset, H5Type, StorageLayout};

use super::links::Sources;
use crate::codec::STATE_BYTES;
use crate::error::{corrupt, hdf5};
use crate::read::store::{Region, Store, checked_bytes, contiguous_block};

/// Small chunks are grouped to this size, to spread the cost of a call into the library.
const BLOCK_BYTES: usize = 1 << 20;
/// What the library keeps of each chunked dataset's decoded chunks.
const CACHE_BYTES: u64 = 1 << 20;
/// An allowance for the catalogue of each open file, and for each entry of a chunk index.
const FILE_BYTES: u64 = 256 << 10;
const INDEX_ENTRY_BYTES: u64 = 128;

pub(super) struct Blocks {
    dataset: H5Dataset,
    size: usize,
    chunk: Vec<usize>,
    block: Vec<usize>,
    scratch: u64,
    resident: u64,
}

impl Blocks {
    pub(super) fn new(
        dataset: H5Dataset,
        shape: &[usize],
        size: usize,
        sources: &Sources,
        file_len: u64,
    ) -> io::Result<Self> {
        let bytes = checked_bytes(shape, size)? as u64;
        let layout = dataset.storage_layout().map_err(hdf5)?;
        if layout == StorageLayout::Contiguous && sources.files.is_empty() && bytes > file_len {
            return Err(corrupt(format!(
                "the file is truncated: it has {file_len} bytes and its dataset needs {bytes}"
            )));
        }
        // A virtual dataset is cut like the source with the largest chunks, whose axes are its last.
        let (mut chunk, mut chunk_bytes) = (vec![1; shape.len()], 0);
        let mut resident = FILE_BYTES * (1 + sources.files.len() as u64);
        for source in sources.chunks.iter().flatten() {
            let source_bytes = checked_bytes(source, size)? as u64;
            resident += if source_bytes <= CACHE_BYTES { CACHE_BYTES } else { 0 };
            if source_bytes > chunk_bytes {
                chunk_bytes = source_bytes;
                chunk.iter_mut().rev().zip(source.iter().rev()).for_each(|(len, &source)| *len = source);
            }
        }
        chunk.iter_mut().zip(shape).for_each(|(len, &whole)| *len = whole.min(*len));
        let grid: Vec<_> = shape.iter().zip(&chunk).map(|(len, &chunk)| len.div_ceil(chunk)).collect();
        if chunk_bytes > 0 {
            resident += INDEX_ENTRY_BYTES * grid.iter().product::<usize>() as u64;
        }
        let group = contiguous_block(&grid, chunk.iter().product::<usize>() * size, BLOCK_BYTES);
        let block = (0..shape.len()).map(|axis| shape[axis].min(group[axis] * chunk[axis])).collect();
        // A chunk is held as stored, between two filters and decoded.
        let scratch = 3 * chunk_bytes + BLOCK_BYTES as u64 + STATE_BYTES;
        Ok(Self { dataset, size, chunk, block, scratch, resident })
    }

    /// The library heeds only the width of `T`, and turns the file's byte order into this machine's.
    fn read<T: H5Type + bytemuck::Pod>(&self, region: &Region, out: &mut [u8]) -> rust_hdf5::Result<()> {
        let (starts, counts): (Vec<_>, Vec<_>) =
            region.iter().map(|range| (range.start as u64, range.len() as u64)).unzip();
        match bytemuck::try_cast_slice_mut::<u8, T>(out) {
            Ok(out) => self.dataset.read_slice_into(out, &starts, &counts),
            Err(_) => self
                .dataset
                .read_slice::<T>(&starts, &counts)
                .map(|all| out.copy_from_slice(bytemuck::cast_slice(&all))),
        }
    }
}

impl Store for Blocks {
    fn block(&self) -> &[usize] {
        &self.block
    }

    fn cover(&self, wanted: &Region) -> Region {
        wanted.clone()
    }

    fn decode(&self, region: &Region, out: &mut [u8]) -> io::Result<()> {
        // Where a dataset has no fill value, the library leaves unwritten parts of `out` as they are.
        out.fill(0);
        let read =
            [Self::read::<u8>, Self::read::<u16>, Self::read::<u32>, Self::read::<u64>][self.size.ilog2() as usize];
        read(self, region, out).map_err(hdf5)
    }

    fn grain(&self, axis: usize) -> usize {
        self.chunk[axis]
    }

    fn scratch(&self) -> u64 {
        self.scratch
    }

    fn resident(&self) -> u64 {
        self.resident
    }
}
