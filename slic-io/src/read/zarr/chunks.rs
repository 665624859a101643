//! An array's chunk files as a store.

use std::io;
use std::path::{Path, PathBuf};

use super::array::{Array, Shard};
use super::tree::{ByteRange, Tree, ZarrStore, key};
use crate::codec::{Codec, STATE_BYTES};
use crate::error::{about, corrupt};
use crate::read::file::SharedFile;
use crate::read::store::{Region, Store, to_native};

/// An entry of a shard's index: an offset and a length.
const ENTRY_BYTES: usize = 16;

pub(super) struct Chunks {
    tree: Tree,
    folder: PathBuf,
    array: Array,
    /// The chunk shape in stored order.
    block: Vec<usize>,
}

impl Chunks {
    pub(super) fn new(tree: Tree, folder: PathBuf, array: Array) -> Self {
        Self { tree, folder, block: array.order.iter().map(|&axis| array.chunk[axis]).collect(), array }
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
        let file = match &self.tree {
            Tree::Store(fetched) => ChunkFile::Fetched(&*fetched.store, key(path)),
            Tree::Folder => match SharedFile::open(path) {
                // Without this check, a store removed during a job would read as its fill value.
                Err(error) if error.kind() == io::ErrorKind::NotFound && self.folder.is_dir() => return Ok(false),
                file => ChunkFile::Open(file?),
            },
        };
        let stored = match &self.array.shard {
            Some(shard) => self.within_shard(shard, &file, within)?,
            None => file.get(None, self.longest())?,
        };
        let Some(stored) = stored else { return Ok(false) };
        if self.array.codec.decode(verified(&stored, self.array.checksum)?, out)? {
            return Err(too_long());
        }
        to_native(out, self.array.dtype.size(), self.array.big_endian);
        Ok(true)
    }

    /// The stored bytes of chunk number `within` of a shard, if it was written.
    fn within_shard(&self, shard: &Shard, file: &ChunkFile<'_>, within: usize) -> io::Result<Option<Vec<u8>>> {
        let len = index_bytes(shard);
        let place = if shard.index_first { ByteRange::Within(0..len) } else { ByteRange::Last(len) };
        let Some(index) = file.get(Some(place), len)? else { return Ok(None) };
        let words = verified(&index, shard.checksum)?.as_chunks().0;
        let [offset, len] = [0, 1].map(|word| u64::from_le_bytes(words[2 * within + word]));
        if (offset, len) == (u64::MAX, u64::MAX) {
            return Ok(None);
        }
        let stored = file.get(Some(ByteRange::Within(offset..offset.saturating_add(len))), self.longest())?;
        stored.ok_or_else(|| corrupt("the shard went away while it was read")).map(Some)
    }
}

/// A file of one chunk, or a shard.
enum ChunkFile<'a> {
    Open(SharedFile),
    /// With its key.
    Fetched(&'a dyn ZarrStore, String),
}

impl ChunkFile<'_> {
    /// The file or a part of it, which may be at most `longest` bytes. `None` if there is no such file.
    fn get(&self, range: Option<ByteRange>, longest: u64) -> io::Result<Option<Vec<u8>>> {
        let wanted = range.as_ref().map(|range| match range {
            ByteRange::Within(range) => range.end - range.start,
            ByteRange::Last(len) => *len,
        });
        let bytes = match (self, range) {
            _ if wanted.is_some_and(|len| len > longest) => return Err(too_long()),
            (Self::Open(file), None) if file.len() > longest => return Err(too_long()),
            (Self::Open(file), None) => Some(file.bytes(0, file.len())?),
            (Self::Open(file), Some(ByteRange::Within(range))) => {
                Some(file.bytes(range.start, range.end - range.start)?)
            }
            (Self::Open(file), Some(ByteRange::Last(len))) => Some(file.bytes(file.len().saturating_sub(len), len)?),
            (Self::Fetched(store, key), range) => store.get(key, range)?,
        };
        match (bytes.as_ref().map(|bytes| bytes.len() as u64), wanted) {
            (Some(len), Some(wanted)) if len != wanted => {
                Err(corrupt(format!("{len} bytes came where {wanted} were asked for")))
            }
            (Some(len), None) if len > longest => Err(too_long()),
            _ => Ok(bytes),
        }
    }
}

fn too_long() -> io::Error {
    corrupt("the chunk holds more bytes than its shape does")
}

fn index_bytes(shard: &Shard) -> u64 {
    (shard.grid.iter().product::<usize>() * ENTRY_BYTES) as u64 + if shard.checksum { 4 } else { 0 }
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
        let parts: Vec<_> = prefix.into_iter().chain(position.iter().map(usize::to_string)).collect();
        let path = self.folder.join(parts.join(self.array.separator));
        let is_written = match &self.tree {
            Tree::Folder => about(&path, || self.read(&path, within, out))?,
            Tree::Store(_) => self
                .read(&path, within, out)
                .map_err(|error| io::Error::new(error.kind(), format!("{}: {error}", key(&path))))?,
        };
        if !is_written {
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
