//! Finds that an input was written to during a run, which would give a result that belongs to neither version.

use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::Version;
use crate::read::{Container, Stored};
use crate::{Error, Image, Result};

/// The sizes and times of the files that inputs are read from. Make it before the first sample is read, and check it
/// after the last.
///
/// Both steps look at every chunk's file of a Zarr array, on the threads of the current rayon pool.
#[derive(Debug, Default)]
pub struct Watch {
    /// Each with its stamp when it was added.
    sources: Vec<(Source, u64)>,
}

#[derive(Debug)]
struct Source {
    path: PathBuf,
    /// An HDF5 file is followed by its handle, as its reader does. Adding a dataset to it makes a new file under the
    /// same name, so jobs can share a workspace.
    handle: Option<File>,
}

impl Watch {
    /// It watches nothing yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Watches all that an image is read from.
    pub fn image(&mut self, image: &Image) {
        for Stored { container, location, others } in image.stored() {
            let first = location.file().to_owned();
            match container {
                // Anything else may come and go in a folder of slices.
                Container::Folder => {}
                Container::Zarr => self.add(location.joined(), None),
                Container::Hdf5 => self.add(first.clone(), File::open(first).ok()),
                Container::File => self.add(first, None),
            }
            for path in others {
                self.add(path, None);
            }
        }
    }

    /// Watches a file that is no image. A pipe is not watched, since its time changes as it is filled.
    pub fn file(&mut self, path: impl AsRef<Path>) {
        if path.as_ref().is_file() {
            self.add(path.as_ref().to_owned(), None);
        }
    }

    fn add(&mut self, path: PathBuf, handle: Option<File>) {
        // The process may change its working folder before the check.
        let source = Source { path: std::path::absolute(&path).unwrap_or(path), handle };
        let stamp = source.stamp();
        self.sources.push((source, stamp));
    }

    /// A digest of the files as they were when they were added. Another process that runs the same build gets the same
    /// one if they have not changed.
    pub fn stamp(&self) -> u64 {
        digest(self.sources.iter().map(|(_, stamp)| stamp).collect::<Vec<_>>())
    }

    /// Looks at all that is watched again.
    ///
    /// # Errors
    /// If any of it has changed.
    pub fn check(&self) -> Result<()> {
        match self.sources.iter().find(|(source, stamp)| source.stamp() != *stamp) {
            Some((source, _)) => {
                Err(Error::new(&source.path, io::Error::other("it changed during the run, so nothing is written")))
            }
            None => Ok(()),
        }
    }
}

impl Source {
    fn stamp(&self) -> u64 {
        match &self.handle {
            Some(file) => digest(file.metadata().ok().map(|found| Version::of(&found))),
            None => stamp(&self.path),
        }
    }
}

/// That of a folder covers all that is in it, less what is hidden.
fn stamp(path: &Path) -> u64 {
    let Ok(entries) = fs::read_dir(path) else { return digest(Version::at(path)) };
    let shown = entries.flatten().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    shown.par_bridge().map(|entry| stamp(&entry.path())).reduce(|| 0, u64::wrapping_add)
}

fn digest(value: impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}
