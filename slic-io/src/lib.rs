//! Reads the image files of detectors and microscopes, and writes labels, whole or a slab at a time.
//!
//! [`open`] reads a file's header and gives an [`Image`], which reads the samples whole or serves as a job's
//! [`SlabSource`](slic_host::SlabSource). [`WriteOptions`] makes a [`LabelWriter`], which is a job's
//! [`LabelSink`](slic_host::LabelSink), or writes an array in one call.
//!
//! ```
//! use slic_host::LabelSink;
//! use slic_io::WriteOptions;
//!
//! # let folder = tempfile::tempdir()?;
//! # let path = folder.path().join("labels.npy");
//! let mut writer = WriteOptions::new().attribute("n_segments", "2").create_labels(&path, &[2, 3])?;
//! writer.write(&[1, 1, 2])?;
//! writer.write(&[1, 2, 2])?;
//! writer.finish()?;
//!
//! let image = slic_io::open(&path)?;
//! assert_eq!(image.shape(), [2, 3]);
//! let pixels = image.read_all()?;
//! assert_eq!(pixels.view::<u32>().unwrap()[[1, 1]], 2);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Features
//!
//! All are on by default, and all are pure Rust.
//!
//! - `dicom`: DICOM. It implies `jpeg2000`.
//! - `hdf5`: HDF5 and NeXus.
//! - `jpeg2000`, `webp`: those compressions in TIFF.
//! - `outlines`: writing GeoJSON and FlatGeobuf.
//! - `zarr`: Zarr. It implies `zstd`.
//! - `zstd`: Zstandard compression in TIFF.

// Helpers that several formats share go unused when features leave all of those out.
#![cfg_attr(not(all(feature = "dicom", feature = "hdf5", feature = "outlines", feature = "zarr")), allow(dead_code))]

mod axes;
mod codec;
mod dataset;
mod error;
mod format;
mod grid;
#[cfg(feature = "hdf5")]
mod hdf5_structure;
mod identity;
mod image;
mod location;
mod metadata;
mod mrc_header;
mod nifti_header;
mod numpy;
mod open_options;
mod pixels;
mod placement;
mod read;
mod record;
mod scalar;
mod sidecar;
mod tiff_tag;
mod write;

pub use axes::NamedAxis;
pub use dataset::{Dataset, datasets};
pub use error::{Error, ErrorKind, Result};
pub use format::Format;
pub use grid::{Coordinates, Fit, Grid, Plane, VoxelMeasures, World};
pub use identity::{Claims, Clash, Watch};
pub use image::{Image, open};
pub use location::Location;
pub use metadata::{Channels, VoxelSize};
pub use open_options::{Alpha, OpenOptions};
pub use pixels::Pixels;
pub use placement::{Affine, CoordinateSystem, Placement};
#[cfg(feature = "zarr")]
pub use read::{ByteRange, ZarrStore};
pub use slic_host::{AxisRole, ColourSpace, Element as Sample};
pub use write::{AtomicFile, Commit, ImageWriter, LabelWriter, Wait, WriteOptions, discard_unfinished};
#[cfg(feature = "outlines")]
pub use write::{Field, FieldKind, OutlineWriter, Properties, Property};
