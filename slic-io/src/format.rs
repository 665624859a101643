//! The one table of file formats: their names, their extensions, and what is done with each.

use std::fmt;
use std::path::Path;

/// A container for images.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Format {
    /// NumPy's `.npy`.
    Npy,
    /// TIFF and BigTIFF, with ImageJ's and OME's forms.
    Tiff,
    /// HDF5 and NeXus.
    Hdf5,
    /// Zarr, version 2 or 3.
    Zarr,
    /// MRC and CCP4 maps, which may be gzipped for reading.
    Mrc,
    /// PNG. Labels cannot be written as PNG.
    Png,
    /// JPEG. Read only.
    Jpeg,
    /// A folder with one file for each slice of a volume. Read only.
    Slices,
    /// NIfTI-1 and NIfTI-2, perhaps gzipped.
    Nifti,
    /// DICOM, as one file or the files below a folder. Read only.
    Dicom,
}

/// What is written in a format.
#[derive(Clone, Copy, PartialEq)]
enum Writes {
    Nothing,
    Images,
    ImagesAndLabels,
}

struct Entry {
    format: Format,
    name: &'static str,
    /// Those by which a file is known.
    extensions: &'static [&'static str],
    writes: Writes,
    /// The endings that are offered for an output, each of which gives another kind of file.
    endings: &'static [&'static str],
    /// Whether a file may be gzipped.
    may_be_gzipped: bool,
    /// Whether a file may be one slice of a folder.
    may_be_slice: bool,
    /// Whether attributes go beside the file, which has no room for them.
    has_sidecar: bool,
}

const PLAIN: Entry = Entry {
    format: Format::Slices,
    name: "folder of slices",
    extensions: &[],
    writes: Writes::Nothing,
    endings: &[],
    may_be_gzipped: false,
    may_be_slice: false,
    has_sidecar: false,
};

/// A folder that has equally many slices of several formats is read as the first of them here.
const TABLE: &[Entry] = &[
    Entry {
        format: Format::Tiff,
        name: "TIFF",
        extensions: &["tif", "tiff", "btf", "tf8"],
        writes: Writes::ImagesAndLabels,
        endings: &["tif", "ome.tif"],
        may_be_slice: true,
        ..PLAIN
    },
    Entry {
        format: Format::Hdf5,
        name: "HDF5",
        extensions: &["h5", "hdf5", "hdf", "he5", "nxs", "nx", "nx5"],
        writes: Writes::ImagesAndLabels,
        endings: &["h5", "nxs"],
        ..PLAIN
    },
    Entry {
        format: Format::Zarr,
        name: "Zarr",
        extensions: &["zarr"],
        writes: Writes::ImagesAndLabels,
        endings: &["zarr", "ome.zarr"],
        ..PLAIN
    },
    Entry {
        format: Format::Nifti,
        name: "NIfTI",
        extensions: &["nii"],
        writes: Writes::ImagesAndLabels,
        endings: &["nii", "nii.gz"],
        may_be_gzipped: true,
        ..PLAIN
    },
    Entry {
        format: Format::Mrc,
        name: "MRC",
        extensions: &["mrc", "mrcs", "map", "rec", "st", "ali", "ccp4"],
        writes: Writes::ImagesAndLabels,
        endings: &["mrc"],
        may_be_gzipped: true,
        may_be_slice: true,
        has_sidecar: true,
    },
    Entry {
        format: Format::Npy,
        name: "NPY",
        extensions: &["npy"],
        writes: Writes::ImagesAndLabels,
        endings: &["npy"],
        may_be_slice: true,
        has_sidecar: true,
        ..PLAIN
    },
    Entry {
        format: Format::Png,
        name: "PNG",
        extensions: &["png"],
        writes: Writes::Images,
        endings: &["png"],
        may_be_slice: true,
        ..PLAIN
    },
    Entry { format: Format::Jpeg, name: "JPEG", extensions: &["jpg", "jpeg"], may_be_slice: true, ..PLAIN },
    Entry { format: Format::Dicom, name: "DICOM", extensions: &["dcm", "dicom", "ima"], ..PLAIN },
    PLAIN,
];

impl Format {
    /// The format that the extension of `path` stands for, in any letter case. NIfTI and MRC may end in `.gz`.
    pub fn from_extension(path: impl AsRef<Path>) -> Option<Self> {
        let path = path.as_ref();
        let extension = path.extension()?.to_str()?.to_ascii_lowercase();
        if extension == "gz" {
            return Self::from_extension(path.file_stem()?).filter(|inner| inner.may_be_gzipped());
        }
        TABLE.iter().find(|entry| entry.extensions.contains(&extension.as_str())).map(|entry| entry.format)
    }

    /// The endings of the files that labels are written as, without the first dot: `tif`, `ome.zarr` and so on.
    pub fn label_endings() -> impl Iterator<Item = &'static str> {
        TABLE.iter().filter(|entry| entry.format.writes_labels()).flat_map(|entry| entry.endings).copied()
    }

    /// The endings of the files that images are written as, without the first dot.
    pub fn image_endings() -> impl Iterator<Item = &'static str> {
        TABLE.iter().flat_map(|entry| entry.endings).copied()
    }

    /// Whether labels can be written in this format.
    pub fn writes_labels(self) -> bool {
        self.entry().writes == Writes::ImagesAndLabels
    }

    /// Whether images can be written in this format.
    pub fn writes_images(self) -> bool {
        self.entry().writes != Writes::Nothing
    }

    /// The formats of single files.
    pub(crate) fn of_files() -> impl Iterator<Item = Self> {
        TABLE.iter().map(|entry| entry.format).filter(|format| !matches!(format, Self::Zarr | Self::Slices))
    }

    /// The formats of a folder's slices, the preferred one first.
    pub(crate) fn of_slices() -> impl DoubleEndedIterator<Item = Self> {
        TABLE.iter().filter(|entry| entry.may_be_slice).map(|entry| entry.format)
    }

    pub(crate) fn may_be_gzipped(self) -> bool {
        self.entry().may_be_gzipped
    }

    pub(crate) fn has_sidecar(self) -> bool {
        self.entry().has_sidecar
    }

    fn entry(self) -> &'static Entry {
        TABLE.iter().find(|entry| entry.format == self).expect("every format is in the table")
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.entry().name)
    }
}

/// `a, b or c`.
pub(crate) fn one_of(words: impl Iterator<Item = impl fmt::Display>) -> String {
    let mut words: Vec<_> = words.map(|word| word.to_string()).collect();
    let last = words.pop().unwrap_or_default();
    if words.is_empty() { last } else { format!("{} or {last}", words.join(", ")) }
}
