//! Reads the image files of detectors and microscopes, and writes labels, whole or a slab at a time.
//!
//! [`open`] reads a file's header and gives an [`Image`], which reads the samples whole or is a job's input. [`WriteOptions`]
//! makes a [`LabelWriter`], which is a job's output, or writes an array in one call. Neither has to fit in memory.
//!
//! ```
//! use slic_host::{Device, Engine, Options};
//! use slic_io::WriteOptions;
//!
//! # let folder = tempfile::tempdir()?;
//! # std::env::set_current_dir(&folder)?;
//! # WriteOptions::new().write_image("scan.tif", ndarray::Array3::<u8>::zeros((20, 30, 40)).view())?;
//! let scan = slic_io::open("scan.tif")?;
//! let mut writer = WriteOptions::new().create_labels("labels.npy", scan.shape())?;
//! Engine::new(Device::Auto)?.job(&scan, &Options::new().segment_size(10)).run_into(&mut writer)?;
//! writer.finish()?;
//!
//! let labels = slic_io::open("labels.npy")?.read_all()?;
//! assert_eq!(labels.view::<u32>().unwrap()[[0, 0, 0]], 1);
//! # Ok::<(), slic_host::Error>(())
//! ```
//!
//! The crate `slic-workflow` does all that in one call, and also gives the labels their image's place.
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
#![warn(missing_debug_implementations, clippy::missing_errors_doc)]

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
#[cfg(feature = "zarr")]
#[doc(hidden)]
pub use write::{SharedArray, SharedLabels, SharedLevel};
