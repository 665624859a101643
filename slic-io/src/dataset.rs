//! The images that a container holds.

use std::path::Path;

use slic_host::DType;

use crate::error::{Result, about};

/// An array of numbers within an HDF5 file or a Zarr group.
#[derive(Clone, Debug, PartialEq)]
pub struct Dataset {
    pub(crate) name: String,
    pub(crate) shape: Vec<usize>,
    pub(crate) dtype: DType,
}

/// Lists the images in an HDF5 file or a Zarr store, or below the group that follows a colon. Other files hold none.
///
/// # Errors
/// If it cannot be read, is damaged, or has a format or a feature that is not handled.
pub fn datasets(path: impl AsRef<Path>) -> Result<Vec<Dataset>> {
    let path = path.as_ref();
    about(path, || crate::read::datasets(path))
}

impl Dataset {
    /// The path within the container, which [`open`](crate::open) takes after a colon.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The length of each stored axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// The type of the samples.
    pub fn dtype(&self) -> DType {
        self.dtype
    }
}
