//! Finds that an input was written to during a run, which would give a result that belongs to neither version.

use std::fs::{self, File, Metadata};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};

use anyhow::{Result, bail};
use rayon::prelude::*;
use slic_io::Format;

use crate::input::Input;

/// The sizes and times of the files that inputs are read from.
pub struct Unchanged(Vec<(Source, u64)>);

struct Source {
    path: PathBuf,
    /// An HDF5 file is followed by its handle, as its reader does. Adding a dataset to it makes a new file under the
    /// same name, so jobs can share a workspace.
    open: Option<File>,
}

impl Unchanged {
    /// Call this before any samples are read.
    pub fn watch<'a>(inputs: impl IntoIterator<Item = &'a Input>) -> Self {
        let sources = inputs.into_iter().flat_map(|Input { image, .. }| {
            // The first source of slices is their folder, in which anything else may come and go.
            let paths = image.sources().iter().enumerate().skip(usize::from(image.format() == Format::Slices));
            paths.map(|(index, path)| match (image.format(), image.dataset()) {
                (Format::Zarr, Some(array)) => Source { path: path.join(array.trim_start_matches('/')), open: None },
                (Format::Hdf5, _) if index == 0 => Source { path: path.clone(), open: File::open(path).ok() },
                _ => Source { path: path.clone(), open: None },
            })
        });
        Self(sources.map(|source| (source.stamp(), source)).map(|(stamp, source)| (source, stamp)).collect())
    }

    /// Watches a file that is no image too.
    pub fn and_file(mut self, path: &Path) -> Self {
        // A pipe's time changes as it is written to.
        self.0.extend(path.is_file().then(|| (Source { path: path.to_owned(), open: None }, stamp(path))));
        self
    }

    /// Call this after the last samples are read.
    pub fn check(&self) -> Result<()> {
        match self.0.iter().find(|(source, stamp)| source.stamp() != *stamp) {
            Some((source, _)) => bail!("{}: it changed during the run, so nothing is written", source.path.display()),
            None => Ok(()),
        }
    }
}

impl Source {
    fn stamp(&self) -> u64 {
        self.open.as_ref().map_or_else(|| stamp(&self.path), |file| file.metadata().map_or(0, |found| hash(&found)))
    }
}

/// That of a folder covers all that is in it, less what is hidden. What is missing has 0.
fn stamp(path: &Path) -> u64 {
    let Ok(entries) = fs::read_dir(path) else { return fs::metadata(path).map_or(0, |found| hash(&found)) };
    let shown = entries.flatten().filter(|entry| !entry.file_name().as_encoded_bytes().starts_with(b"."));
    shown.par_bridge().map(|entry| stamp(&entry.path())).reduce(|| 0, u64::wrapping_add)
}

fn hash(file: &Metadata) -> u64 {
    let mut hasher = DefaultHasher::new();
    (file.len(), file.modified().ok()).hash(&mut hasher);
    #[cfg(unix)]
    std::os::unix::fs::MetadataExt::ino(file).hash(&mut hasher);
    hasher.finish()
}
