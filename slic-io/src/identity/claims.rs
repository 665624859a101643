//! Finds outputs that would replace an input, or each other.

use std::collections::HashMap;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;
use std::{fmt, fs};

#[cfg(feature = "hdf5")]
use super::datasets::Datasets;
use super::{FileId, follow_links};
use crate::read::{Container, Stored};
use crate::write::stale_sidecars;
use crate::{Format, Image, Location};

/// The name under which an input or an output was given.
pub(super) type Name = Arc<Path>;

/// What a job reads and writes, by what it is and not by how it is spelt: through symbolic and hard links, HDF5's
/// links, virtual datasets and external storage. Give it all the inputs, and then each output. Its time and memory
/// are linear in their number.
///
/// ```
/// use slic_io::{Claims, Clash};
///
/// # let folder = tempfile::tempdir()?;
/// # let folder = folder.path();
/// # std::fs::write(folder.join("table.csv"), "label")?;
/// let mut claims = Claims::new();
/// claims.read_path(folder.join("table.csv"));
/// assert!(claims.write(folder.join("labels.npy")).is_ok());
/// assert!(matches!(claims.write(folder.join("./table.csv")), Err(Clash::Input(_))));
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Default)]
pub struct Claims {
    /// The files that inputs are read from, and the folders that those are in.
    needed: HashMap<FileId, Name>,
    /// Those of which every part is an input's: the folders of Zarr arrays, and files that are no container.
    filled: HashMap<FileId, Name>,
    #[cfg(feature = "hdf5")]
    datasets: Datasets,
    /// By their real paths, with a dataset's parts after its file's.
    outputs: HashMap<PathBuf, Name>,
    /// The folders and groups that outputs lie in.
    around_outputs: HashMap<PathBuf, Name>,
}

/// What an output collides with, by the name under which that was given.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Clash {
    /// It would replace all or part of this input.
    Input(PathBuf),
    /// It is this other output, or one of them lies within the other.
    Output(PathBuf),
}

impl Claims {
    /// Nothing is claimed yet.
    pub fn new() -> Self {
        Self::default()
    }

    /// Claims all that an image is read from.
    pub fn read(&mut self, image: &Image) {
        for stored in image.stored() {
            self.read_stored(stored);
        }
    }

    fn read_stored(&mut self, Stored { container, location, others }: Stored) {
        let name = Name::from(location.to_path());
        match container {
            Container::Zarr => self.read_array(&location.joined(), &name),
            Container::Folder => self.need(location.file(), &name),
            #[cfg(feature = "hdf5")]
            Container::Hdf5 => {
                let files = [&[location.file().to_owned()], &others[..]].concat();
                for file in &files {
                    self.need(file, &name);
                }
                return self.datasets.read(&files, location, &name);
            }
            _ => self.fill(location.file(), &name),
        }
        for file in &others {
            self.fill(file, &name);
        }
    }

    /// Claims an input by its name. If it is an image that can have other files, its header is read to find them.
    pub fn read_path(&mut self, input: impl AsRef<Path>) {
        let input = input.as_ref();
        let location = Location::parse(input);
        let is_one_file = matches!(location.format(), Some(Format::Npy | Format::Mrc | Format::Nifti));
        if !is_one_file && let Ok(image) = crate::open(input) {
            return self.read(&image);
        }
        // Other options may open it yet, as they do a folder of several series.
        let name = Name::from(input);
        if location.file().is_dir() {
            self.need(&location.joined(), &name);
        } else {
            self.fill(location.file(), &name);
        }
    }

    fn read_array(&mut self, folder: &Path, name: &Name) {
        self.fill(folder, name);
        // An array that is made of links to another's files depends on that one.
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            if entry.file_type().is_ok_and(|kind| kind.is_symlink()) {
                self.need(&entry.path(), name);
            }
        }
    }

    fn fill(&mut self, path: &Path, name: &Name) {
        self.need(path, name);
        if let Some(id) = FileId::of(path) {
            self.filled.entry(id).or_insert_with(|| name.clone());
        }
    }

    /// Claims a file, and the folders above it, both as its name has them and as they really are.
    fn need(&mut self, path: &Path, name: &Name) {
        for path in [path::absolute(path), path.canonicalize()].into_iter().flatten() {
            for id in path.ancestors().filter_map(FileId::of) {
                self.needed.entry(id).or_insert_with(|| name.clone());
            }
        }
    }

    /// Claims an output, as the writers of this crate make it.
    ///
    /// # Errors
    /// If it would replace an input or another output.
    pub fn write(&mut self, output: impl AsRef<Path>) -> Result<(), Clash> {
        let output = output.as_ref();
        let location = Location::parse(output);
        if let Some(input) = self.replaced_by(&location) {
            return Err(Clash::Input(input.to_path_buf()));
        }
        self.add_output(&location, output.into())
    }

    /// Claims an array that another library writes where it lies. That reaches all that it is read from, such as the
    /// sources of a virtual dataset.
    ///
    /// # Errors
    /// As for [`write`](Self::write).
    pub fn write_in_place(&mut self, output: impl AsRef<Path>) -> Result<(), Clash> {
        let output = output.as_ref();
        let location = Location::parse(output);
        #[cfg(feature = "hdf5")]
        for source in super::datasets::sources(&location) {
            if let Some(input) = self.replaced_by(&source) {
                return Err(Clash::Input(input.to_path_buf()));
            }
        }
        if location.file().is_dir() {
            for entry in fs::read_dir(location.joined()).into_iter().flatten().flatten() {
                if let Some(input) = self.replaced_with(&entry.path()) {
                    return Err(Clash::Input(input.to_path_buf()));
                }
            }
        }
        self.write(output)
    }

    /// The input of which `output` would replace a part.
    fn replaced_by(&mut self, output: &Location) -> Option<Name> {
        let file = output.file();
        if !file.is_file() || output.dataset().is_none() {
            let mut replaced = stale_sidecars(file);
            replaced.push(output.joined());
            return replaced.iter().find_map(|path| self.replaced_with(path));
        }
        if let Some(input) = self.filled.get(&FileId::of(file)?) {
            return Some(input.clone());
        }
        #[cfg(feature = "hdf5")]
        return self.datasets.replaced_by(output);
        #[cfg(not(feature = "hdf5"))]
        None
    }

    /// The input that loses something when a file or a folder is replaced whole.
    fn replaced_with(&self, path: &Path) -> Option<Name> {
        let path = real_path(path);
        let input = FileId::of(&path).and_then(|id| self.needed.get(&id));
        // Nothing is replaced by what is new, even in an input's folder.
        let around = || path.ancestors().filter(|_| path.exists()).find_map(|path| self.filled.get(&FileId::of(path)?));
        input.or_else(around).cloned()
    }

    fn add_output(&mut self, output: &Location, name: Name) -> Result<(), Clash> {
        let path = real_path(&Location::new(real_path(output.file()), output.dataset()).joined());
        let outer = path.ancestors().find_map(|around| self.outputs.get(around));
        if let Some(other) = outer.or_else(|| self.around_outputs.get(&path)) {
            return Err(Clash::Output(other.to_path_buf()));
        }
        for around in path.ancestors().skip(1) {
            if !self.around_outputs.contains_key(around) {
                self.around_outputs.insert(around.to_owned(), name.clone());
            }
        }
        self.outputs.insert(path, name);
        Ok(())
    }
}

/// The same for every spelling of a path, even if its last folders do not exist yet.
fn real_path(path: &Path) -> PathBuf {
    let path = follow_links(path).unwrap_or_else(|_| path.to_owned());
    let resolved = |known: &Path| {
        let mut real = known.canonicalize().ok()?;
        real.extend(path.strip_prefix(known).ok()?);
        Some(real)
    };
    path.ancestors().find_map(resolved).unwrap_or_else(|| path.clone())
}

impl fmt::Debug for Claims {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Claims").field("outputs", &self.outputs.len()).finish_non_exhaustive()
    }
}

impl fmt::Display for Clash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Input(input) => write!(f, "this would overwrite an input, {}", input.display()),
            Self::Output(other) => write!(f, "two results would both be written to {}", other.display()),
        }
    }
}

impl std::error::Error for Clash {}
