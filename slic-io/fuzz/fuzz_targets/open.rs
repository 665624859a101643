//! Opens and reads any bytes. Text that starts with `{` is a Zarr array's metadata; anything else is a file, which the
//! readers tell apart by its first bytes. The files in `tests/fixtures` are the seeds.
#![no_main]

use std::fs;
use std::sync::LazyLock;

use slic_host::SlabSource;
use tempfile::TempDir;

static FOLDER: LazyLock<TempDir> = LazyLock::new(|| TempDir::new().unwrap());

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let file = FOLDER.path().join(if bytes.starts_with(b"{") { "zarr.json" } else { "image.mrc" });
    fs::write(&file, bytes).unwrap();
    let mut image = match slic_io::open(if bytes.starts_with(b"{") { FOLDER.path() } else { &file }) {
        Ok(image) => image,
        Err(_) => return,
    };
    // Unwritten chunks and tiles make any size valid, so large images are only opened.
    let size = image.shape().iter().fold(image.dtype().size(), |size, len| size * len);
    if size > 1 << 16 || image.working_memory() > 64 << 20 {
        return;
    }
    if let Ok(pixels) = image.read_all() {
        let mut first = vec![0; size / image.shape()[0]];
        image.read(0, 0..1, &mut first).unwrap();
        assert!(pixels.as_bytes().starts_with(&first));
    }
});
