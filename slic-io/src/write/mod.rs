//! The writers. Each is an [`Encoder`], which `stream` feeds with bands of an array and `commit` gives a temporary name.

mod atomic_file;
mod bands;
mod budget;
mod chunks;
mod commit;
#[cfg(feature = "hdf5")]
mod hdf5;
mod image;
mod label_type;
mod labels;
mod layout;
mod levels;
mod mrc;
#[cfg(feature = "hdf5")]
mod nexus;
mod nifti;
mod npy;
#[cfg(feature = "zarr")]
mod ome_zarr;
mod options;
#[cfg(feature = "outlines")]
mod outlines;
mod png;
mod record;
mod reverser;
#[cfg(feature = "zarr")]
mod shared;
mod stream;
mod syncer;
mod tiff;
mod tiles;
#[cfg(feature = "zarr")]
mod zarr;
#[cfg(feature = "zarr")]
mod zarr_node;

pub use atomic_file::AtomicFile;
use budget::Budget;
pub(crate) use commit::stale_sidecars;
pub use commit::{Commit, Wait, discard_unfinished};
pub use image::ImageWriter;
pub use labels::LabelWriter;
use layout::Layout;
pub use options::WriteOptions;
#[cfg(feature = "outlines")]
pub use outlines::{Field, FieldKind, OutlineWriter, Properties, Property};
#[cfg(feature = "zarr")]
pub use shared::{SharedArray, SharedLabels, SharedLevel};
use stream::{Encoder, ends_in};
