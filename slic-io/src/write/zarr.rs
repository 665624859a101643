//! Writes a Zarr array, version 3, with zstd.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::{Value, json};
use slic_host::DType;

use super::chunks::{Chunker, LAYER_BYTES};
use super::syncer::Syncer;
use super::tiles::{Tile, Tiler};
use super::{Encoder, Layout};
use crate::numpy::type_names;

/// Larger than in a single file, because each chunk is a file to make and to sync.
pub(super) const CHUNK_BYTES: usize = 1 << 20;
const COMPRESSION_LEVEL: i32 = 1;
/// The side of a chunk of a pyramid whose planes are too wide for a layer of square chunks to be held.
const TILE_SIDE: usize = 512;

pub(super) struct Zarr {
    folder: PathBuf,
    cutter: Cutter,
    metadata: Value,
    syncer: Syncer,
}

enum Cutter {
    Chunks(Chunker),
    /// With the lengths of the axes before the last two.
    Tiles(Tiler, Vec<usize>),
}

pub(crate) fn create(folder: &Path, layout: &Layout) -> io::Result<Box<dyn Encoder>> {
    let chunker = Chunker::new(layout, CHUNK_BYTES, LAYER_BYTES);
    let chunk = chunker.chunk.clone();
    Ok(Box::new(Zarr::new(folder, layout, &chunk, Cutter::Chunks(chunker), 0)?))
}

impl Zarr {
    /// Level `depth` of a pyramid, which has no channels. Each level holds half as much as the one before, and its chunks
    /// are not so flat that a viewer would load many for one screen.
    pub(super) fn level(folder: &Path, layout: &Layout, depth: usize) -> io::Result<Self> {
        let chunker = Chunker::new(layout, CHUNK_BYTES, (LAYER_BYTES >> depth.min(32)).max(CHUNK_BYTES / 4));
        let (outer, &[height, width]) = layout.shape.split_last_chunk().expect("an image has two axes");
        let mut chunk = chunker.chunk.clone();
        let is_flat =
            chunk[outer.len()] < height.min(TILE_SIDE / 2) && chunk[..outer.len()].iter().all(|&len| len == 1);
        if !is_flat || height < TILE_SIDE / 2 {
            return Self::new(folder, layout, &chunk, Cutter::Chunks(chunker), depth);
        }
        chunk[outer.len()..].fill(TILE_SIDE);
        let tiler = Tiler::new([height, width], layout.dtype.size(), TILE_SIDE, layout.budget, folder)?;
        Self::new(folder, layout, &chunk, Cutter::Tiles(tiler, outer.to_vec()), depth)
    }

    fn new(folder: &Path, layout: &Layout, chunk: &[usize], cutter: Cutter, depth: usize) -> io::Result<Self> {
        let metadata = metadata(layout, chunk)?;
        let threads = rayon::current_num_threads() >> (2 * depth).min(32);
        Ok(Self { folder: folder.to_owned(), cutter, metadata, syncer: Syncer::start(threads)? })
    }

    /// The part of [`Encoder::memory`] that is used only during a call, so that the levels of a pyramid share it.
    pub(super) fn working_bytes(&self) -> u64 {
        match &self.cutter {
            Cutter::Chunks(chunker) => chunker.memory(),
            Cutter::Tiles(tiler, _) => tiler.working_bytes(),
        }
    }
}

pub(super) fn metadata(layout: &Layout, chunk: &[usize]) -> io::Result<Value> {
    let endian = if cfg!(target_endian = "big") { "big" } else { "little" };
    Ok(json!({
        "zarr_format": 3,
        "node_type": "array",
        "shape": layout.shape,
        "data_type": type_names(layout.dtype)?.1,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunk}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
        "fill_value": if layout.dtype == DType::Bool { json!(false) } else { json!(0) },
        "codecs": [
            {"name": "bytes", "configuration": {"endian": endian}},
            {"name": "zstd", "configuration": {"level": COMPRESSION_LEVEL, "checksum": false}},
        ],
        "dimension_names": layout.axis_names(),
        "attributes": layout.json(),
    }))
}

/// Writes that of an array or a group.
pub(super) fn write_metadata(folder: &Path, metadata: &Value) -> io::Result<()> {
    fs::write(folder.join("zarr.json"), format!("{metadata:#}\n"))
}

/// The file of the chunk at `position` of the array in `folder`. This makes the folders between the two.
pub(super) fn chunk_file(folder: &Path, position: impl IntoIterator<Item = u64>) -> io::Result<PathBuf> {
    // Folder by folder, so that a temporary one that a signal handler has removed is not made again.
    let mut path = folder.join("c");
    for index in position {
        fs::create_dir(&path).or_else(|error| if path.is_dir() { Ok(()) } else { Err(error) })?;
        path.push(index.to_string());
    }
    Ok(path)
}

pub(super) fn compressed(samples: &[u8]) -> Vec<u8> {
    rust_zstd::compress(samples, COMPRESSION_LEVEL)
}

/// Writes the chunk at `position` of the array in `folder`, and returns its file.
fn store(folder: &Path, position: Vec<u64>, samples: &[u8]) -> io::Result<PathBuf> {
    let file = chunk_file(folder, position)?;
    fs::write(&file, compressed(samples)).map(|()| file)
}

/// The position of a tile among the chunks of an array whose other axes have the lengths `outer`.
fn position(tile: Tile, outer: &[usize]) -> Vec<u64> {
    let mut position = vec![tile.column as u64, tile.row as u64];
    let mut rest = tile.plane;
    for len in outer.iter().rev() {
        position.push((rest % len) as u64);
        rest /= len;
    }
    position.reverse();
    position
}

impl Encoder for Zarr {
    fn next_band(&self) -> Option<usize> {
        match &self.cutter {
            Cutter::Chunks(chunker) => Some(chunker.next_band()),
            Cutter::Tiles(..) => None,
        }
    }

    fn encode(&mut self, band: &[u8]) -> io::Result<()> {
        let folder = self.folder.as_path();
        let mut sync = |files: Vec<PathBuf>| {
            let changed = files.iter().flat_map(|file| file.ancestors().take_while(|path| *path != folder));
            // What is in a folder comes before it.
            BTreeSet::from_iter(changed).into_iter().rev().try_for_each(|path| self.syncer.push(path.to_owned()))
        };
        match &mut self.cutter {
            Cutter::Chunks(chunker) => sync(chunker.cut(band, |position, samples| store(folder, position, samples))?),
            Cutter::Tiles(tiler, outer) => {
                tiler.push(band, |tile, samples| store(folder, position(tile, outer), samples), sync)
            }
        }
    }

    /// The metadata comes last, so that what a killed process leaves behind is not taken for an array.
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.syncer.finish()?;
        write_metadata(&self.folder, &self.metadata)
    }

    fn memory(&self) -> u64 {
        match &self.cutter {
            Cutter::Chunks(_) => self.working_bytes(),
            Cutter::Tiles(tiler, _) => self.working_bytes() + tiler.held_bytes(),
        }
    }
}
