//! The readers. Each parses a header into an [`Opened`], whose [`Store`] decodes one block at a time; `gather` and
//! `window` assemble blocks into slabs for all of them.

mod candidates;
mod converted;
mod coordinates;
mod detect;
mod facts;
mod file;
mod foreign;
mod gather;
mod gzip;
#[cfg(feature = "hdf5")]
mod hdf5;
mod jpeg;
mod mrc;
mod nearest;
mod nifti;
mod npy;
mod numeric_order;
mod opened;
mod png;
mod raw;
mod recorded;
mod slices;
mod store;
mod tiff;
mod window;
#[cfg(feature = "zarr")]
mod zarr;

pub(crate) use detect::{datasets, is_zarr, open};
use facts::{Choice, Facts};
pub(crate) use file::read_at;
pub(crate) use gather::{copy, view};
#[cfg(feature = "hdf5")]
pub(crate) use hdf5::sources as hdf5_sources;
pub(crate) use nearest::Nearest;
use numeric_order::numeric_key;
pub(crate) use opened::Opened;
use store::{Region, Store};
pub(crate) use store::{checked_bytes, contiguous_block, to_native};
pub(crate) use window::Window;
#[cfg(feature = "zarr")]
pub(crate) use zarr::parse as parse_zarr_json;
