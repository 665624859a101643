//! Finds the reader for a path.

use std::path::Path;
use std::{fs, io};

use super::file::SharedFile;
use super::raster::Sidecars;
use super::{Opened, foreign, jpeg, mrc, nifti, npy, png, slices, tiff};
use crate::error::{about, corrupt, invalid, left_out, unsupported};
use crate::format::one_of;
use crate::nifti_header::Header;
use crate::{Alpha, Dataset, Format, Location, OpenOptions};

pub(crate) fn open(given: &Path, options: &OpenOptions) -> io::Result<Opened> {
    let location = Location::parse(given);
    let path = location.file();
    let dataset = location.dataset();
    let found = fs::metadata(path).map_err(|error| match given.to_string_lossy().contains("://") {
        true => unsupported(
            "reading from a server",
            "download it first, or open a Zarr store from Python with slic_rs.open_image(URL)",
        ),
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
        open_folder(path, options)?
    };
    opened.facts.sources.insert(0, path.to_owned());
    complete(opened, path, options)
}

fn open_folder(folder: &Path, options: &OpenOptions) -> io::Result<Opened> {
    #[cfg(feature = "dicom")]
    if let Some(image) = super::dicom::open_folder(folder, options)? {
        return Ok(image);
    }
    slices::open(folder, options)
}

/// What follows every reader of a whole image.
pub(super) fn complete(mut opened: Opened, path: &Path, options: &OpenOptions) -> io::Result<Opened> {
    // Readers of formats that have no series or levels do not look at these options, and a mask may lack the levels.
    options.series_index(opened.facts.series.count)?;
    if options.alpha != Alpha::Only {
        options.level_index(opened.facts.level.count)?;
    }
    opened.take_record(path)?;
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
        Format::Mrc => mrc::open(file, options),
        Format::Nifti => nifti::open(file, &start),
        // A slide may be a TIFF as well, and is read as that.
        Format::Dicom => match open_dicom(path, options) {
            Err(error) if error.kind() == io::ErrorKind::Unsupported && is_tiff(&start) => {
                return open_raster(Format::Tiff, file, path, options).map_err(|_| error);
            }
            image => image,
        },
        format => return open_raster(format, file, path, options),
    };
    opened?.finish(options.alpha)
}

#[cfg(feature = "dicom")]
use super::dicom::open_file as open_dicom;

#[cfg(not(feature = "dicom"))]
fn open_dicom(_: &Path, _: &OpenOptions) -> io::Result<Opened> {
    Err(left_out(Format::Dicom))
}

/// Opens a TIFF, a PNG or a JPEG, with the files that GDAL keeps beside it.
fn open_raster(format: Format, file: SharedFile, path: &Path, options: &OpenOptions) -> io::Result<Opened> {
    let sidecars = Sidecars::of(path)?;
    // The mask is that of the first series.
    let mask = sidecars.mask.as_ref().filter(|_| options.series.is_none_or(|number| number == 1));
    if let Some(mask) = mask.filter(|_| options.alpha == Alpha::Only) {
        let mut mask = about(mask, || open_mask(mask))?;
        mask.facts.sources.extend(sidecars.files);
        return Ok(mask);
    }
    let mut image = match format {
        Format::Tiff => tiff::open(file, path, &sidecars, options)?,
        Format::Png => sidecars.apply_to_picture(png::open(path, file.len(), options)?)?.finish(options.alpha)?,
        _ => sidecars.apply_to_picture(jpeg::open(&file)?)?.finish(options.alpha)?,
    };
    image.facts.has_mask |= mask.is_some();
    image.facts.sources.extend(sidecars.files);
    image.facts.notes.extend(sidecars.notes);
    Ok(image)
}

/// GDAL's mask at full resolution. Where each band has its own, the first is taken.
fn open_mask(path: &Path) -> io::Result<Opened> {
    let mut mask =
        tiff::open(SharedFile::open(path)?, path, &Sidecars::default(), &OpenOptions::new().as_labels(true))?;
    if let Some(axis) = mask.channel_axis() {
        mask.hide(axis);
    }
    Ok(mask)
}

#[cfg_attr(not(any(feature = "hdf5", feature = "zarr")), allow(unused_variables))]
fn open_container(format: Format, path: &Path, dataset: Option<&str>, options: &OpenOptions) -> io::Result<Opened> {
    match format {
        #[cfg(feature = "hdf5")]
        Format::Hdf5 => super::hdf5::open(path, dataset.unwrap_or("/"), options)?.finish(options.alpha),
        #[cfg(feature = "zarr")]
        Format::Zarr => super::zarr::open(path, dataset.unwrap_or("/"), options)?.finish(options.alpha),
        _ => Err(left_out(format)),
    }
}

/// The images in an HDF5 file or a Zarr group.
#[cfg_attr(not(any(feature = "hdf5", feature = "zarr")), allow(unused_variables))]
pub(crate) fn datasets(given: &Path) -> io::Result<Vec<Dataset>> {
    let location = Location::parse(given);
    let path = location.file();
    let within = location.dataset();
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

fn is_tiff(start: &[u8]) -> bool {
    matches!(start, [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..])
}

fn has_dicom_signature(start: &[u8]) -> bool {
    matches!(start.get(128..134), Some([b'D', b'I', b'C', b'M', 2 | 8, 0]))
}

/// Old files have no signature, and start with one of the first elements: its tag, and then its type or a short length.
pub(super) fn is_dicom(start: &[u8]) -> bool {
    let is_bare = matches!(
        start,
        [2 | 8, 0, 0 | 1 | 5 | 8 | 0x12 | 0x16, 0, b'C' | b'D' | b'U', b'A'..=b'Z', ..]
            | [8, 0, 0 | 1 | 5 | 8 | 0x12 | 0x16, 0, 1..=128, 0, 0, 0, ..]
    );
    has_dicom_signature(start) || is_bare
}

/// The format of a file that begins with `start`.
fn format(path: &Path, start: &[u8]) -> io::Result<Format> {
    Ok(match start {
        [] => return Err(corrupt("the file is empty")),
        _ if start.starts_with(crate::numpy::MAGIC) => Format::Npy,
        [0x89, b'H', b'D', b'F', ..] => Format::Hdf5,
        _ if start.starts_with(b"MATLAB 7.3") => Format::Hdf5,
        [0x89, b'P', b'N', b'G', ..] => Format::Png,
        // DICOM's preamble may hold anything, such as the header of a TIFF that the file once was.
        _ if has_dicom_signature(start) => Format::Dicom,
        _ if is_tiff(start) => Format::Tiff,
        [0xff, 0xd8, 0xff, ..] => Format::Jpeg,
        _ if Header::parse(start).is_some() => Format::Nifti,
        _ if start.get(208..212) == Some(b"MAP ") => Format::Mrc,
        _ => match (Format::from_extension(path), foreign::by_signature(start)) {
            // Old MRC files have no signature, and begin with any number.
            (Some(Format::Mrc), _) => Format::Mrc,
            (Some(Format::Nifti), _) if start.len() < 540 => return Err(corrupt("the NIfTI header is truncated")),
            _ if is_dicom(start) => Format::Dicom,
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
