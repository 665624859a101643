//! The names of inputs and outputs: a file or a store, and perhaps a dataset in it.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use crate::Format;

/// A file or a folder, and the dataset that follows its name after a colon, as in `scan.nxs:/entry/data`.
///
/// ```
/// let location = slic_io::Location::parse("results/scan.h5:/labels/a");
/// assert_eq!(location.file(), "results/scan.h5");
/// assert_eq!(location.dataset(), Some("/labels/a"));
/// assert_eq!(location.stem(), "scan-labels-a");
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Location {
    file: PathBuf,
    dataset: Option<String>,
}

impl Location {
    /// A location from its parts.
    pub fn new(file: impl Into<PathBuf>, dataset: Option<&str>) -> Self {
        Self { file: file.into(), dataset: dataset.map(str::to_owned) }
    }

    /// Splits a name at the first colon that follows a file or a Zarr store, or else at the first that follows an
    /// extension of HDF5 or Zarr. A path that exists as it stands is never split.
    pub fn parse(name: impl AsRef<Path>) -> Self {
        let name = name.as_ref();
        let Some(text) = name.to_str().filter(|text| text.contains(':') && !name.exists()) else {
            return Self::new(name, None);
        };
        let splits = || text.match_indices(':').map(|(colon, _)| (Path::new(&text[..colon]), &text[colon + 1..]));
        let is_container = |file: &Path| matches!(Format::from_extension(file), Some(Format::Hdf5 | Format::Zarr));
        let exists = |&(file, dataset): &(&Path, &str)| {
            // `scan:2.npy` is a new file, even beside one that is called `scan`.
            let is_new_file =
                !is_container(file) && !dataset.starts_with('/') && Format::from_extension(name).is_some();
            !is_new_file && (file.is_file() || crate::read::is_zarr(file))
        };
        match splits().find(exists).or_else(|| splits().find(|(file, _)| is_container(file))) {
            Some((file, dataset)) => Self::new(file, Some(dataset)),
            None => Self::new(name, None),
        }
    }

    /// The file, the store or the folder of slices.
    pub fn file(&self) -> &Path {
        &self.file
    }

    /// What follows the colon.
    pub fn dataset(&self) -> Option<&str> {
        self.dataset.as_deref()
    }

    /// The format that the file's extension stands for.
    pub fn format(&self) -> Option<Format> {
        Format::from_extension(&self.file)
    }

    /// A name for the results of this input: `scan` for `in/scan.nii.gz`, and `scan-raw` for `scan.h5:/raw`.
    pub fn stem(&self) -> OsString {
        let mut name = if self.format().is_some() { self.file.file_stem() } else { self.file.file_name() };
        if self.file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gz")) {
            name = name.and_then(|name| Path::new(name).file_stem());
        }
        let mut stem = name.unwrap_or("labels".as_ref()).to_owned();
        for part in self.dataset_parts() {
            stem.push(format!("-{part}"));
        }
        stem
    }

    /// The name with its colon, as [`open`](crate::open) and the writers take it.
    pub fn to_path(&self) -> PathBuf {
        let mut name = self.file.clone().into_os_string();
        if let Some(dataset) = &self.dataset {
            name.push(format!(":{dataset}"));
        }
        name.into()
    }

    /// The groups that lead to the dataset, and then its own name.
    pub(crate) fn dataset_parts(&self) -> impl Iterator<Item = &str> {
        self.dataset().unwrap_or_default().split('/').filter(|part| !part.is_empty())
    }

    /// The file's path with the dataset's parts after it. In a Zarr store that is the array's folder.
    pub(crate) fn joined(&self) -> PathBuf {
        let mut path = self.file.clone();
        path.extend(self.dataset_parts());
        path
    }
}
