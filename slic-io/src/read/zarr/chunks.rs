//! An array's chunk files as a store.

use std::io;
use std::path::{Path, PathBuf};

use super::array::{Array, Shard};
use crate::codec::{Codec, STATE_BYTES};
use crate::error::{about, corrupt};
use crate::read::file::SharedFile;
use crate::read::store::{Region, Store, to_native};

/// An entry of a shard's index: an offset and a length.
const ENTRY_BYTES: usize = 16;

pub(super) struct Chunks {
    folder: PathBuf,
    array: Array,
    /// The chunk shape in stored order.
    block: Vec<usize>,
}

impl Chunks {
    pub(super) fn new(folder: PathBuf, array: Array) -> Self {
        Self { folder, block: array.order.iter().map(|&axis| array.chunk[axis]).collect(), array }
    }

    fn chunk_bytes(&self) -> u64 {
        (self.block.iter().product::<usize>() * self.array.dtype.size()) as u64
    }

    /// No codec grows a chunk beyond this.
    fn longest(&self) -> u64 {
        self.chunk_bytes() + self.chunk_bytes() / 8 + 4096
    }

    /// Decodes chunk number `within` of the file at `path`. Returns false if it was never written.
    fn read(&self, path: &Path, within: usize, out: &mut [u8]) -> io::Result<bool> {
        let file = match SharedFile::open(path) {
            // Without this check, a store removed during a job would read as its fill value.
            Err(error) if error.kind() == io::ErrorKind::NotFound && self.folder.is_dir() => return Ok(false),
            file => file?,
        };
        let (offset, len) =
            self.array.shard.as_ref().map_or(Ok((0, file.len())), |shard| locate(shard, &file, within))?;
        if (offset, len) == (u64::MAX, u64::MAX) {
            return Ok(false);
        }
        let too_long = || corrupt(format!("the chunk holds more than the {} bytes of its shape", self.chunk_bytes()));
        if len > self.longest() {
            return Err(too_long());
        }
        if self.array.codec.decode(verified(&file.bytes(offset, len)?, self.array.checksum)?, out)? {
            return Err(too_long());
        }
        to_native(out, self.array.dtype.size(), self.array.big_endian);
        Ok(true)
    }
}

fn index_bytes(shard: &Shard) -> u64 {
    (shard.grid.iter().product::<usize>() * ENTRY_BYTES) as u64 + if shard.checksum { 4 } else { 0 }
}

/// The offset and the length of chunk number `within` of a shard.
fn locate(shard: &Shard, file: &SharedFile, within: usize) -> io::Result<(u64, u64)> {
    let len = index_bytes(shard);
    let index = file.bytes(if shard.index_first { 0 } else { file.len().saturating_sub(len) }, len)?;
    let words = verified(&index, shard.checksum)?.as_chunks().0;
    Ok((u64::from_le_bytes(words[2 * within]), u64::from_le_bytes(words[2 * within + 1])))
}

/// Checks and strips a final CRC-32C, if there is to be one.
fn verified(bytes: &[u8], has_checksum: bool) -> io::Result<&[u8]> {
    match bytes.split_last_chunk() {
        _ if !has_checksum => Ok(bytes),
        Some((body, &sum)) if crc32c::crc32c(body) == u32::from_le_bytes(sum) => Ok(body),
        _ => Err(corrupt("the chunk is truncated or damaged: its checksum is wrong")),
    }
}

impl Store for Chunks {
    fn block(&self) -> &[usize] {
        &self.block
    }

    fn decode(&self, region: &Region, out: &mut [u8]) -> io::Result<()> {
        let mut position = vec![0; region.len()];
        for (range, &axis) in region.iter().zip(&self.array.order) {
            position[axis] = range.start / range.len();
        }
        let mut within = 0;
        for (index, &count) in position.iter_mut().zip(self.array.shard.iter().flat_map(|shard| &shard.grid)) {
            (within, *index) = (within * count + *index % count, *index / count);
        }
        let prefix = self.array.prefixed.then(|| "c".to_owned());
        let key: Vec<_> = prefix.into_iter().chain(position.iter().map(usize::to_string)).collect();
        let path = self.folder.join(key.join(self.array.separator));
        if !about(&path, || self.read(&path, within, out))? {
            match self.array.fill.as_slice() {
                fill if fill.iter().all(|&byte| byte == 0) => out.fill(0),
                fill => out.chunks_exact_mut(fill.len()).for_each(|sample| sample.copy_from_slice(fill)),
            }
        }
        Ok(())
    }

    fn scratch(&self) -> u64 {
        // Blosc unshuffles through two buffers of its block size, which by default is at most 2 MiB.
        let unshuffling = if self.array.codec == Codec::Blosc { 2 * self.chunk_bytes().min(2 << 20) } else { 0 };
        self.longest() + unshuffling + self.array.shard.as_ref().map_or(0, index_bytes) + STATE_BYTES
    }
}
