//! Writes a Zarr array, version 3, with zstd.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::{Value, json};
use slic_host::DType;

use super::chunks::Chunker;
use super::syncer::Syncer;
use super::{Encoder, Layout};
use crate::numpy::type_names;

/// Larger than in a single file, because each chunk is a file to make and to sync.
const CHUNK_BYTES: usize = 1 << 20;
const LEVEL: i32 = 1;

struct Zarr {
    folder: PathBuf,
    chunker: Chunker,
    metadata: Value,
    syncer: Syncer,
}

pub(crate) fn create(folder: &Path, layout: &Layout) -> io::Result<Box<dyn Encoder>> {
    let chunker = Chunker::new(layout, CHUNK_BYTES);
    let metadata = json!({
        "zarr_format": 3,
        "node_type": "array",
        "shape": layout.shape,
        "data_type": type_names(layout.dtype)?.1,
        "chunk_grid": {"name": "regular", "configuration": {"chunk_shape": chunker.chunk}},
        "chunk_key_encoding": {"name": "default", "configuration": {"separator": "/"}},
        "fill_value": if layout.dtype == DType::Bool { json!(false) } else { json!(0) },
        "codecs": [
            {"name": "bytes", "configuration": {"endian": if cfg!(target_endian = "big") { "big" } else { "little" }}},
            {"name": "zstd", "configuration": {"level": LEVEL, "checksum": false}},
        ],
        "dimension_names": layout.axis_names(),
        "attributes": layout.json(),
    });
    Ok(Box::new(Zarr { folder: folder.to_owned(), chunker, metadata, syncer: Syncer::start()? }))
}

impl Encoder for Zarr {
    fn next_band(&self) -> Option<usize> {
        Some(self.chunker.next_band())
    }

    fn encode(&mut self, band: &[u8]) -> io::Result<()> {
        let store = |position: Vec<u64>, samples: &[u8]| {
            // Level by level, so that a temporary folder that a signal handler has removed is not made again.
            let mut path = self.folder.join("c");
            for index in position {
                fs::create_dir(&path).or_else(|error| if path.is_dir() { Ok(()) } else { Err(error) })?;
                path.push(index.to_string());
            }
            fs::write(&path, rust_zstd::compress(samples, LEVEL)).map(|()| path)
        };
        let files = self.chunker.cut(band, store)?;
        let changed = files.iter().flat_map(|file| file.ancestors().take_while(|path| *path != self.folder));
        // What is in a folder comes before it.
        BTreeSet::from_iter(changed).into_iter().rev().try_for_each(|path| self.syncer.push(path.to_owned()))
    }

    /// The metadata comes last, so that what a killed process leaves behind is not taken for an array.
    fn finish(mut self: Box<Self>) -> io::Result<()> {
        self.syncer.finish()?;
        fs::write(self.folder.join("zarr.json"), format!("{:#}\n", self.metadata))
    }

    fn memory(&self) -> u64 {
        self.chunker.memory()
    }
}
