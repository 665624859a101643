//! SLIC superpixels and supervoxels.

mod dtype;
mod slab;

pub use dtype::DType;
pub use slab::{LabelSink, SlabSource};
