//! Finds the reader for a path.

use std::path::Path;
use std::{fs, io};

use super::file::SharedFile;
use super::{Opened, foreign, jpeg, mrc, nifti, npy, png, slices, tiff};
use crate::error::{corrupt, invalid, left_out, unsupported};
use crate::format::one_of;
use crate::nifti_header::Header;
use crate::{Dataset, Format, OpenOptions, split_dataset};

pub(crate) fn open(given: &Path, options: &OpenOptions) -> io::Result<Opened> {
    let (path, dataset) = split_dataset(given);
    let found = fs::metadata(path).map_err(|error| match given.to_string_lossy().contains("://") {
        true => unsupported("reading from a server", "download it first"),
        false => error,
    })?;
    let mut opened = if found.is_file() {
        open_file(path, dataset, options)?
    } else if !found.is_dir() {
        return Err(io::Error::other("not a plain file or a folder"));
    } else if is_zarr(path) {
        open_container(Format::Zarr, path, dataset, options)?
    } else if path.join("attributes.json").is_file() {
        return Err(unsupported("N5", "convert it to Zarr"));
    } else if Format::from_extension(path) == Some(Format::Zarr) {
        return Err(corrupt("not a Zarr store: it has no zarr.json, .zarray or .zgroup"));
    } else {
        slices::open(path, options)?
    };
    // Readers of formats that have no series or levels do not look at these options.
    options.series_index(opened.facts.series.count)?;
    options.level_index(opened.facts.level.count)?;
    opened.take_record(path)?;
    opened.facts.sources.insert(0, path.to_owned());
    Ok(opened)
}

pub(super) fn open_file(path: &Path, dataset: Option<&str>, options: &OpenOptions) -> io::Result<Opened> {
    let (start, file) = SharedFile::open(path)?.unpacked(options.scratch_dir.as_deref())?;
    let opened = match format(path, &start)? {
        format if file.is_gzipped() && !format.may_be_gzipped() => {
            Err(unsupported(format!("gzipped {format}"), "unpack it first"))
        }
        Format::Hdf5 => return open_container(Format::Hdf5, path, dataset, options),
        format if dataset.is_some() => Err(invalid(format!("{format} files hold no datasets to name after ':'"))),
        Format::Npy => npy::open(file),
        Format::Tiff => return tiff::open(file, path, options),
        Format::Mrc => mrc::open(file, options),
        Format::Nifti => nifti::open(file, &start),
        Format::Png => png::open(path, file.len(), options),
        _ => jpeg::open(&file),
    };
    opened?.finish(options.alpha)
}

#[cfg_attr(not(any(feature = "hdf5", feature = "zarr")), allow(unused_variables))]
fn open_container(format: Format, path: &Path, dataset: Option<&str>, options: &OpenOptions) -> io::Result<Opened> {
    match format {
        #[cfg(feature = "hdf5")]
        Format::Hdf5 => super::hdf5::open(path, dataset.unwrap_or("/"))?.finish(options.alpha),
        #[cfg(feature = "zarr")]
        Format::Zarr => super::zarr::open(path, dataset.unwrap_or("/"), options)?.finish(options.alpha),
        _ => Err(left_out(format)),
    }
}

/// The images in an HDF5 file or a Zarr group.
#[cfg_attr(not(any(feature = "hdf5", feature = "zarr")), allow(unused_variables))]
pub(crate) fn datasets(given: &Path) -> io::Result<Vec<Dataset>> {
    let (path, within) = split_dataset(given);
    let format = if path.is_file() {
        Some(format(path, &SharedFile::open(path)?.unpacked(None)?.0)?)
    } else {
        is_zarr(path).then_some(Format::Zarr)
    };
    match format {
        #[cfg(feature = "hdf5")]
        Some(Format::Hdf5) => super::hdf5::datasets(path, within.unwrap_or("/")),
        #[cfg(feature = "zarr")]
        Some(Format::Zarr) => super::zarr::datasets(path, within.unwrap_or("/")),
        _ => Ok(Vec::new()),
    }
}

pub(crate) fn is_zarr(folder: &Path) -> bool {
    ["zarr.json", ".zarray", ".zgroup"].iter().any(|name| folder.join(name).is_file())
}

/// The format of a file that begins with `start`.
fn format(path: &Path, start: &[u8]) -> io::Result<Format> {
    Ok(match start {
        [] => return Err(corrupt("the file is empty")),
        _ if start.starts_with(crate::numpy::MAGIC) => Format::Npy,
        [0x89, b'H', b'D', b'F', ..] => Format::Hdf5,
        _ if start.starts_with(b"MATLAB 7.3") => Format::Hdf5,
        [0x89, b'P', b'N', b'G', ..] => Format::Png,
        [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => Format::Tiff,
        [0xff, 0xd8, 0xff, ..] => Format::Jpeg,
        _ if Header::parse(start).is_some() => Format::Nifti,
        _ if start.get(208..212) == Some(b"MAP ") => Format::Mrc,
        _ => match (Format::from_extension(path), foreign::by_signature(start)) {
            // Old MRC files have no signature, and begin with any number.
            (Some(Format::Mrc), _) => Format::Mrc,
            (Some(Format::Nifti), _) if start.len() < 540 => return Err(corrupt("the NIfTI header is truncated")),
            (_, Some(refusal)) => return Err(refusal),
            // That of HDF5 may follow a user block.
            (Some(Format::Hdf5), _) => Format::Hdf5,
            (Some(format), _) => return Err(corrupt(format!("not a {format} file, whatever its name says"))),
            (None, _) => {
                let unknown = format!("not a {} file", one_of(Format::of_files()));
                return Err(foreign::by_extension(path).unwrap_or(io::Error::new(io::ErrorKind::Unsupported, unknown)));
            }
        },
    })
}
