//! An output under a temporary name.

use std::fs::{self, File};
use std::io;
use std::path::{self, Path, PathBuf};

use super::name::{follow_links, parts, split_dataset};
use super::refusal;
use super::rename::Rename;
use super::temporary::Temporary;
use crate::Format;
use crate::write::Layout;

/// An empty file, or folder for Zarr, for an encoder to fill. Dropping it removes it.
#[derive(Debug)]
pub(crate) struct Staged {
    temporary: Temporary,
    /// The file or the store.
    target: PathBuf,
    kind: Kind,
}

#[derive(Debug)]
enum Kind {
    Plain,
    #[cfg(feature = "hdf5")]
    Hdf5(Member),
    #[cfg(feature = "zarr")]
    Zarr(Member),
}

/// An array that goes to a format that may hold others.
#[derive(Debug)]
pub(super) struct Member {
    /// The parts of its name within the container. There are none if the output's name gave none.
    pub name: Vec<String>,
    pub layout: Layout,
    pub overwrite: bool,
}

impl Staged {
    /// A file of any kind. Fails if it could not replace what is at `path`.
    pub(crate) fn file(path: &Path) -> io::Result<Self> {
        if path.to_string_lossy().ends_with(path::is_separator) {
            return Err(io::Error::other("the output is a file, but its name ends in a slash"));
        }
        let target = follow_links(path)?;
        check_is_file(&target)?;
        Ok(Self { temporary: Temporary::beside(&target, false)?, target, kind: Kind::Plain })
    }

    /// An array, whose `path` may name a dataset. Fails if writing it would lose other data.
    pub(crate) fn array(path: &Path, format: Format, layout: &Layout, overwrite: bool) -> io::Result<Self> {
        let (path, dataset) = split_dataset(path);
        let name = dataset.map(parts).transpose()?.unwrap_or_default();
        #[cfg_attr(not(any(feature = "hdf5", feature = "zarr")), allow(unused_variables))]
        let member = Member { name, layout: layout.clone(), overwrite };
        match format {
            #[cfg(feature = "hdf5")]
            Format::Hdf5 => {
                let file = Self::file(path)?;
                super::hdf5::examine(&file.target, &member)?;
                Ok(Self { kind: Kind::Hdf5(member), ..file })
            }
            #[cfg(feature = "zarr")]
            Format::Zarr => {
                let target = follow_links(path)?;
                let temporary = Temporary::beside(&super::zarr::examine(&target, &member)?.target, true)?;
                Ok(Self { temporary, target, kind: Kind::Zarr(member) })
            }
            _ => Self::file(path),
        }
    }

    pub(crate) fn path(&self) -> &Path {
        self.temporary.path()
    }

    /// Opens the temporary file. If a signal handler has removed it, it is not made again.
    pub(crate) fn open(&self) -> io::Result<File> {
        File::options().read(true).write(true).open(self.path())
    }

    /// What gives the complete output its name. The target is examined anew, since the work may have taken hours.
    /// `lock` is given a container's folder before that.
    pub(super) fn into_renames(self, lock: impl FnOnce(&Path)) -> io::Result<Vec<Rename>> {
        let Self { temporary, target, kind } = self;
        if let Some(folder) = target.parent().filter(|_| !matches!(kind, Kind::Plain)) {
            lock(folder);
        }
        if temporary.path().is_file() {
            check_is_file(&target)?;
        }
        match kind {
            Kind::Plain => Ok(vec![Rename::new(temporary, target, None)?]),
            #[cfg(feature = "hdf5")]
            Kind::Hdf5(member) => Ok(vec![super::hdf5::rename(temporary, target, &member)?]),
            #[cfg(feature = "zarr")]
            Kind::Zarr(member) => super::zarr::renames(temporary, &target, &member),
        }
    }
}

fn check_is_file(target: &Path) -> io::Result<()> {
    match fs::metadata(target) {
        Ok(found) if !found.is_file() => Err(refusal("it exists and is not a plain file, so it is not replaced")),
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}
