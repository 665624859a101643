//! The writers. Each is an [`Encoder`], which `stream` feeds with bands of an array and `staged` gives a temporary name.

mod atomic_file;
mod budget;
mod chunks;
#[cfg(feature = "hdf5")]
mod hdf5;
mod image;
mod labels;
mod layout;
mod npy;
mod options;
mod png;
mod staged;
mod stream;
mod tiff;
#[cfg(feature = "zarr")]
mod zarr;

pub use atomic_file::AtomicFile;
use budget::Budget;
pub use image::ImageWriter;
pub use labels::LabelWriter;
use layout::Layout;
pub use options::WriteOptions;
use stream::Encoder;
