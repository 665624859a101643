//! Formats that are not read, so that a refusal can name the format and a way round.

use std::io;
use std::path::Path;

use crate::error::unsupported;

const PICTURE: &str = "save it as PNG or TIFF";
pub(super) const MICROSCOPE: &str = "convert it to OME-TIFF, as Bio-Formats' bfconvert does";
const MEDICAL: &str = "save it as NIfTI (.nii), as SimpleITK and nibabel do";
const DETECTOR: &str = "save it as TIFF or HDF5, as fabio and silx do";
const ARCHIVE: &str = "unpack it first";

/// A name, a way round, signatures with their offsets, and extensions.
type Foreign = (&'static str, &'static str, &'static [(usize, &'static [u8])], &'static [&'static str]);

const FOREIGN: &[Foreign] = &[
    ("HDF4", "convert it to HDF5 with h4toh5", &[(0, b"\x0e\x03\x13\x01")], &[]),
    ("classic netCDF", "convert it with nccopy -k nc4", &[(0, b"CDF\x01"), (0, b"CDF\x02"), (0, b"CDF\x05")], &[]),
    ("a MATLAB file before version 7.3", "save it with -v7.3", &[(0, b"MATLAB 5")], &[]),
    ("NIfTI or Analyze in a pair of files", MEDICAL, &[(344, b"ni1\0"), (4, b"ni2\0"), (0, b"\x5c\x01\0\0\0")], &[]),
    ("NRRD", MEDICAL, &[(0, b"NRRD")], &[]),
    ("MetaImage", MEDICAL, &[(0, b"ObjectType")], &["mha", "mhd"]),
    ("FreeSurfer's MGH", MEDICAL, &[], &["mgh", "mgz"]),
    ("Zeiss CZI", MICROSCOPE, &[(0, b"ZISRAWFILE")], &[]),
    ("Nikon ND2", MICROSCOPE, &[(0, b"\xda\xce\xbe\x0a")], &[]),
    ("Leica LIF", MICROSCOPE, &[], &["lif"]),
    ("Olympus VSI, OIB or OIR", MICROSCOPE, &[], &["vsi", "oib", "oif", "oir"]),
    ("Gatan's DM3 or DM4", MICROSCOPE, &[], &["dm3", "dm4"]),
    ("a MIRAX slide", MICROSCOPE, &[], &["mrxs"]),
    ("OME-XML by itself", "name one of the TIFF files that it describes", &[], &["ome"]),
    ("CBF", DETECTOR, &[(0, b"###CBF")], &[]),
    ("ESRF's EDF", DETECTOR, &[], &["edf"]),
    ("FITS", "save it as NPY or TIFF, as astropy can", &[(0, b"SIMPLE  =")], &[]),
    ("JPEG 2000", PICTURE, &[(4, b"jP  "), (0, b"\xff\x4f\xff\x51")], &[]),
    ("JPEG XL", PICTURE, &[(4, b"JXL "), (0, b"\xff\x0a")], &[]),
    ("WebP", PICTURE, &[(8, b"WEBP")], &[]),
    ("AVIF or HEIF", PICTURE, &[(4, b"ftypavi"), (4, b"ftyphei"), (4, b"ftypmif")], &[]),
    ("video", "save its frames as a folder of PNG files", &[(4, b"ftyp"), (8, b"AVI "), (0, b"\x1a\x45\xdf\xa3")], &[]),
    ("GIF", PICTURE, &[(0, b"GIF8")], &[]),
    ("OpenEXR", PICTURE, &[(0, b"\x76\x2f\x31\x01")], &[]),
    ("Photoshop's PSD", PICTURE, &[(0, b"8BPS")], &[]),
    ("PDF", PICTURE, &[(0, b"%PDF")], &[]),
    ("BMP", PICTURE, &[(0, b"BM")], &[]),
    ("PGM or PPM", PICTURE, &[(0, b"P5\n"), (0, b"P6\n")], &["pbm", "pgm", "ppm"]),
    ("a zip archive, such as NPZ or a zipped Zarr store,", ARCHIVE, &[(0, b"PK\x03\x04")], &[]),
    ("a file packed with bzip2", ARCHIVE, &[(0, b"BZh")], &[]),
    ("a file packed with xz", ARCHIVE, &[(0, b"\xfd7zXZ")], &[]),
    ("a file packed with zstd", ARCHIVE, &[(0, b"\x28\xb5\x2f\xfd")], &[]),
    ("a tar archive", ARCHIVE, &[(257, b"ustar")], &[]),
    ("a pointer of Git LFS", "fetch the file with git lfs pull", &[(0, b"version https://git-lfs")], &[]),
    ("a file of samples without their header", "save it as NPY, TIFF or NIfTI", &[], &["raw", "vol", "img"]),
];

/// The refusal of a file that begins with `start`, if it is of a known format.
pub(super) fn by_signature(start: &[u8]) -> Option<io::Error> {
    refusal(|(_, _, signatures, _)| {
        signatures.iter().any(|&(at, bytes)| start.get(at..at + bytes.len()) == Some(bytes))
    })
}

pub(super) fn by_extension(path: &Path) -> Option<io::Error> {
    let extension = path.extension()?;
    refusal(|(.., extensions)| extensions.iter().any(|known| extension.eq_ignore_ascii_case(known)))
}

fn refusal(is_it: impl Fn(&&Foreign) -> bool) -> Option<io::Error> {
    FOREIGN.iter().find(is_it).map(|(name, way_round, ..)| unsupported(name, way_round))
}
