//! What several test programs share.
#![allow(dead_code)]

pub mod allocator;

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde_json::Value;
use slic_host::SlabSource;
use slic_io::{Alpha, Format, Image, OpenOptions};

pub fn fixture(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures").join(name)
}

/// The entries of the manifest that `make_fixtures.py` wrote, less those that need a feature that is off.
pub fn cases() -> Vec<(String, Value)> {
    let cases: Vec<Value> = serde_json::from_slice(&fs::read(fixture("manifest.json")).unwrap()).unwrap();
    let features = [
        ("dicom", cfg!(feature = "dicom")),
        ("jpeg2000", cfg!(feature = "jpeg2000")),
        ("webp", cfg!(feature = "webp")),
        ("zstd", cfg!(feature = "zstd")),
        (".ims", cfg!(feature = "hdf5")),
        (".mat", cfg!(feature = "hdf5")),
        (".mnc", cfg!(feature = "hdf5")),
    ];
    let is_built = |name: &str| match Format::from_extension(top(name)) {
        Some(Format::Hdf5) => cfg!(feature = "hdf5"),
        Some(Format::Zarr) => cfg!(feature = "zarr"),
        _ => features.iter().all(|&(word, is_on)| is_on || !name.contains(word)),
    };
    cases
        .into_iter()
        .map(|case| (case["path"].as_str().unwrap().to_owned(), case))
        .filter(|(name, _)| is_built(name))
        .collect()
}

/// The options that a case is opened with.
pub fn options(case: &Value) -> OpenOptions {
    let number = |key: &str| case["options"][key].as_u64().map(|number| number as usize);
    let alpha = match case["options"]["alpha"].as_str() {
        Some("channel") => Alpha::Channel,
        Some("only") => Alpha::Only,
        _ => Alpha::Ignore,
    };
    let options = OpenOptions::new().alpha(alpha).as_labels(case["options"]["labels"] == true);
    let options = number("series").into_iter().fold(options, OpenOptions::series);
    number("level").into_iter().fold(options, OpenOptions::level)
}

/// The file or folder among the fixtures that a case's path starts with.
pub fn top(name: &str) -> &str {
    name.split([':', '/']).next().unwrap()
}

/// The extensions of the formats that labels can be written in.
pub fn extensions() -> Vec<&'static str> {
    let all = [("npy", true), ("tif", true), ("h5", cfg!(feature = "hdf5")), ("zarr", cfg!(feature = "zarr"))];
    all.into_iter().filter_map(|(extension, is_built)| is_built.then_some(extension)).collect()
}

/// Every file at or below `path`, in order.
pub fn files(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return vec![path.to_owned()] };
    let mut all: Vec<_> = entries.flat_map(|entry| files(&entry.unwrap().path())).collect();
    all.sort();
    all
}

pub fn bytes(image: &Image) -> usize {
    image.shape().iter().fold(image.dtype().size(), |bytes, len| bytes * len)
}

pub fn slab(image: &mut Image, axis: usize, range: Range<usize>) -> io::Result<Vec<u8>> {
    let mut out = vec![0xaa; bytes(image) / image.shape()[axis] * range.len()];
    image.read(axis, range, &mut out).map(|()| out)
}

/// The slab of `whole`, an array of `shape` in C order, found the plain way.
pub fn cut(whole: &[u8], shape: &[usize], axis: usize, range: Range<usize>) -> Vec<u8> {
    let outer = whole.len() / shape[..axis].iter().product::<usize>();
    let plane = outer / shape[axis];
    whole.chunks(outer).map(|part| &part[range.start * plane..range.end * plane]).collect::<Vec<_>>().concat()
}

/// Writes bytes as a `u32` NPY in Fortran order, which makes it the transpose of the array of the reversed shape.
pub fn write_fortran(path: &Path, shape: &[usize], samples: &[u32]) {
    let shape = format!("{shape:?}").replace('[', "(").replace(']', ")");
    let header = format!("{{'descr': '=u4', 'fortran_order': True, 'shape': {shape}}}\n");
    let start = [b"\x93NUMPY\x01\x00", &(header.len() as u16).to_le_bytes()[..], header.as_bytes()].concat();
    fs::write(path, [&start, bytemuck::cast_slice(samples)].concat()).unwrap();
}

/// Runs of equal values, as in labels, none of which repeats.
pub fn labels(shape: &[usize]) -> Vec<u32> {
    (0..shape.iter().product::<usize>() as u32).map(|index| index / 11).collect()
}

/// SplitMix64.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, end: usize) -> usize {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        ((mixed ^ (mixed >> 31)) % end as u64) as usize
    }
}
