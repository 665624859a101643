//! The file formats, and their extensions.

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
}

impl Format {
    /// The format that the extension of `path` stands for, in any letter case. NIfTI and MRC may end in `.gz`.
    pub fn from_extension(path: impl AsRef<Path>) -> Option<Self> {
        let path = path.as_ref();
        Some(match path.extension()?.to_str()?.to_ascii_lowercase().as_str() {
            "gz" => Self::from_extension(path.file_stem()?).filter(|inner| matches!(inner, Self::Nifti | Self::Mrc))?,
            "nii" => Self::Nifti,
            "npy" => Self::Npy,
            "tif" | "tiff" | "btf" | "tf8" => Self::Tiff,
            "h5" | "hdf5" | "hdf" | "he5" | "nxs" | "nx" | "nx5" => Self::Hdf5,
            "zarr" => Self::Zarr,
            "mrc" | "mrcs" | "map" | "rec" | "st" | "ali" | "ccp4" => Self::Mrc,
            "png" => Self::Png,
            "jpg" | "jpeg" => Self::Jpeg,
            _ => return None,
        })
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Npy => "NPY",
            Self::Tiff => "TIFF",
            Self::Hdf5 => "HDF5",
            Self::Zarr => "Zarr",
            Self::Mrc => "MRC",
            Self::Nifti => "NIfTI",
            Self::Png => "PNG",
            Self::Jpeg => "JPEG",
            Self::Slices => "folder of slices",
        })
    }
}
