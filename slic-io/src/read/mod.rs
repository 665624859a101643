//! The readers. Each parses a header into an [`Opened`], whose [`Store`] decodes one block at a time; `gather` and
//! `window` assemble blocks into slabs for all of them.

mod bands;
mod candidates;
mod colour;
mod converted;
mod coordinates;
mod detect;
#[cfg(feature = "dicom")]
mod dicom;
mod facts;
mod file;
mod foreign;
mod gather;
mod gzip;
#[cfg(feature = "hdf5")]
mod hdf5;
mod jpeg;
#[cfg(feature = "jpeg2000")]
mod jpeg2000;
mod mrc;
mod nearest;
mod nifti;
mod npy;
mod numeric_order;
mod opened;
mod packing;
mod png;
mod raster;
mod raw;
mod recorded;
mod slices;
mod stacked;
mod store;
mod tiff;
#[cfg(feature = "webp")]
mod webp;
mod window;
#[cfg(feature = "zarr")]
mod zarr;

pub(crate) use bands::open as open_bands;
pub(crate) use detect::{datasets, is_zarr, open};
use facts::{Choice, Facts};
pub(crate) use facts::{Container, Stored};
pub(crate) use file::read_at;
pub(crate) use gather::{copy, view};
#[cfg(feature = "hdf5")]
pub(crate) use hdf5::sources as hdf5_sources;
pub(crate) use nearest::Nearest;
use numeric_order::numeric_key;
pub(crate) use opened::Opened;
pub(crate) use stacked::Source;
use store::{Region, Store};
pub(crate) use store::{checked_bytes, contiguous_block, to_native};
pub(crate) use window::Window;
#[cfg(feature = "zarr")]
pub use zarr::{ByteRange, ZarrStore};
#[cfg(feature = "zarr")]
pub(crate) use zarr::{open_store as open_zarr_store, parse as parse_zarr_json};
