//! Finds the reader for a path.

use std::path::Path;
use std::{fs, io};

use super::file::SharedFile;
use super::{Opened, jpeg, mrc, npy, png, slices, tiff};
use crate::Format;
use crate::error::{corrupt, invalid, left_out};

pub(crate) fn open(given: &Path) -> io::Result<Opened> {
    let (path, dataset) = split(given);
    let found = fs::metadata(path)?;
    let mut opened = if found.is_file() {
        open_file(path, dataset)?
    } else if !found.is_dir() {
        return Err(io::Error::other("not a plain file or a folder"));
    } else if is_zarr(path) {
        open_container(Format::Zarr, path, dataset)?
    } else if Format::from_extension(path) == Some(Format::Zarr) {
        return Err(corrupt("not a Zarr store: it has no zarr.json, .zarray or .zgroup"));
    } else {
        slices::open(path)?
    };
    opened.sources.insert(0, path.to_owned());
    Ok(opened)
}

pub(super) fn open_file(path: &Path, dataset: Option<&str>) -> io::Result<Opened> {
    let file = SharedFile::open(path)?;
    match sniff(&file)?.or_else(|| by_extension(path)) {
        _ if file.len() == 0 => Err(corrupt("the file is empty")),
        Some(Format::Hdf5) => open_container(Format::Hdf5, path, dataset),
        Some(format) if dataset.is_some() => Err(invalid(format!("{format} files hold no datasets to name after ':'"))),
        Some(Format::Npy) => npy::open(file),
        Some(Format::Tiff) => tiff::open(file),
        Some(Format::Mrc) => mrc::open(file),
        Some(Format::Png) => png::open(path, file.len()),
        Some(Format::Jpeg) => jpeg::open(&file),
        _ => Err(match Format::from_extension(path) {
            Some(format) => corrupt(format!("not a {format} file, whatever its name says")),
            None => io::Error::new(io::ErrorKind::Unsupported, "not a TIFF, HDF5, MRC, NPY, PNG or JPEG file"),
        }),
    }
}

#[cfg_attr(not(any(feature = "hdf5", feature = "zarr")), allow(unused_variables))]
fn open_container(format: Format, path: &Path, dataset: Option<&str>) -> io::Result<Opened> {
    match format {
        #[cfg(feature = "hdf5")]
        Format::Hdf5 => super::hdf5::open(path, dataset.unwrap_or("/")),
        #[cfg(feature = "zarr")]
        Format::Zarr => super::zarr::open(path, dataset.unwrap_or("/")),
        _ => Err(left_out(format)),
    }
}

/// Splits `file:dataset`. A path that exists as it stands is never split.
fn split(given: &Path) -> (&Path, Option<&str>) {
    let text = given.to_str().filter(|_| !given.exists()).unwrap_or_default();
    let mut splits = text.rmatch_indices(':').map(|(at, _)| (Path::new(&text[..at]), Some(&text[at + 1..])));
    splits.find(|(path, _)| path.is_file() || is_zarr(path)).unwrap_or((given, None))
}

pub(super) fn is_zarr(folder: &Path) -> bool {
    ["zarr.json", ".zarray", ".zgroup"].iter().any(|name| folder.join(name).is_file())
}

/// The format that a file's first bytes declare.
fn sniff(file: &SharedFile) -> io::Result<Option<Format>> {
    let start = file.bytes(0, file.len().min(212))?;
    Ok(match start.as_slice() {
        start if start.starts_with(crate::numpy::MAGIC) => Some(Format::Npy),
        [0x89, b'H', b'D', b'F', ..] => Some(Format::Hdf5),
        [0x89, b'P', b'N', b'G', ..] => Some(Format::Png),
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => Some(Format::Tiff),
        [0xff, 0xd8, 0xff, ..] => Some(Format::Jpeg),
        start if start.get(208..) == Some(b"MAP ") => Some(Format::Mrc),
        _ => None,
    })
}

/// Old MRC files have no signature, and that of HDF5 may follow a user block.
fn by_extension(path: &Path) -> Option<Format> {
    Format::from_extension(path).filter(|format| matches!(format, Format::Mrc | Format::Hdf5))
}
