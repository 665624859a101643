//! Opens and reads any bytes. Text that starts with `{` is the metadata of a Zarr array or group, and text that starts
//! with `#` lists the names in a folder of slices. Text that starts with `<` is the `.aux.xml` of a TIFF, and with a
//! digit its world file. Anything else is a file, which the readers tell apart by its first bytes. The files in `tests/fixtures` are the seeds.
#![no_main]

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use slic_host::SlabSource;
use slic_io::{Alpha, OpenOptions, WriteOptions};
use tempfile::TempDir;

const ARRAY: &str = r#"{"zarr_format": 2, "shape": [3, 4, 6], "chunks": [3, 4, 6], "dtype": "u1", "compressor": null,
    "order": "C"}"#;

/// It has an array `0` for a group to describe, and a slice to link to.
static FOLDER: LazyLock<TempDir> = LazyLock::new(|| {
    let folder = TempDir::new().unwrap();
    fs::create_dir(folder.path().join("0")).unwrap();
    fs::write(folder.path().join("0/.zarray"), ARRAY).unwrap();
    let mut slice =
        WriteOptions::new().create_image(folder.path().join("slice.npy"), &[2, 2], slic_host::DType::U8).unwrap();
    slice.write(&[1_u8, 2, 3, 4]).and_then(|()| slice.finish()).unwrap();
    let mut raster =
        WriteOptions::new().create_image(folder.path().join("raster.tif"), &[2, 2], slic_host::DType::U8).unwrap();
    raster.write(&[1_u8, 2, 3, 4]).and_then(|()| raster.finish()).unwrap();
    folder
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let path = save(bytes);
    let first = OpenOptions::new();
    let Some((series, levels, has_alpha)) = read(&path, &first) else { return };
    if series > 1 || levels > 1 {
        read(&path, &first.clone().series(series));
        read(&path, &first.clone().level(levels - 1));
    }
    read(&path, &if has_alpha { first.alpha(Alpha::Only) } else { first.as_labels(true) });
});

fn save(bytes: &[u8]) -> PathBuf {
    let folder = FOLDER.path();
    if let Some(first @ (b'<' | b'1'..=b'9')) = bytes.first() {
        fs::write(folder.join("raster.tif.aux.xml"), if *first == b'<' { bytes } else { b"" }).unwrap();
        fs::write(folder.join("raster.tfw"), bytes).unwrap();
        return folder.join("raster.tif");
    }
    let Some(names) = bytes.strip_prefix(b"#") else {
        let file = folder.join(if bytes.starts_with(b"{") { "zarr.json" } else { "image.mrc" });
        fs::write(&file, bytes).unwrap();
        return if bytes.starts_with(b"{") { folder.to_owned() } else { file };
    };
    let slices = folder.join("slices");
    let _ = fs::remove_dir_all(&slices);
    fs::create_dir(&slices).unwrap();
    for name in String::from_utf8_lossy(names).lines().take(16) {
        // A name may be too long, or taken.
        let _ = fs::hard_link(folder.join("slice.npy"), slices.join(name.replace('/', "_") + ".npy"));
    }
    slices
}

/// The counts of series and of levels, and whether there is alpha, if the image opens.
fn read(path: &Path, options: &OpenOptions) -> Option<(usize, usize, bool)> {
    let mut image = options.open(path).ok()?;
    let found = (image.series_count(), image.level_count(), image.alpha_dropped() || image.has_mask());
    let grid = image.grid().without_channels();
    let first_voxel = grid.cropped(&vec![0..1; grid.shape().len()]);
    let _ = (grid.fit(&first_voxel), first_voxel.fit(&grid));
    // Unwritten chunks and tiles make any size valid, so large images are only opened.
    let size = image.shape().iter().fold(image.dtype().size(), |size, len| size * len);
    if size > 1 << 16 || image.working_memory() > 64 << 20 {
        return Some(found);
    }
    if let Ok(pixels) = image.read_all() {
        let mut first = vec![0; size / image.shape()[0]];
        // Only a second read of a gzipped file sees the damage that may lie beyond its samples.
        match image.read(0, 0..1, &mut first) {
            Ok(()) => assert!(pixels.as_bytes().starts_with(&first)),
            Err(error) => assert!(error.to_string().contains("gzip"), "{error}"),
        }
    }
    Some(found)
}
