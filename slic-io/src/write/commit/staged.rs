//! An output under a temporary name.

use std::fs::{self, File};
use std::io;
use std::path::{self, Path, PathBuf};
use std::sync::Arc;

use super::rename::Rename;
use super::temporary::{Temporary, sync};
use super::{Plan, refusal, stale_sidecars};
#[cfg(any(feature = "hdf5", feature = "zarr"))]
use super::{member::Member, until_no_conflict};
use crate::error::invalid;
#[cfg(any(feature = "hdf5", feature = "zarr"))]
use crate::error::is_conflict;
use crate::identity::follow_links;
use crate::write::Layout;
use crate::{Format, Location};

/// An empty file, or folder for Zarr, for an encoder to fill. Dropping it removes it.
#[derive(Debug)]
pub(crate) struct Staged {
    temporary: Arc<Temporary>,
    /// The file or the store, after its links.
    target: PathBuf,
    /// The name that an image's sidecars go by.
    image: Option<PathBuf>,
    kind: Kind,
    memory: u64,
}

#[derive(Debug)]
enum Kind {
    Plain,
    #[cfg(feature = "hdf5")]
    Hdf5(Box<Member>),
    #[cfg(feature = "zarr")]
    Zarr(Box<super::zarr::NewArray>),
}

impl Staged {
    /// A file of any kind. Fails if it could not replace what is at `path`.
    pub(crate) fn file(path: &Path) -> io::Result<Self> {
        if path.to_string_lossy().ends_with(path::is_separator) {
            return Err(io::Error::other("the output is a file, but its name ends in a slash"));
        }
        let target = follow_links(path)?;
        check_is_file(&target)?;
        Ok(Self { temporary: Temporary::file(&target)?.into(), target, image: None, kind: Kind::Plain, memory: 0 })
    }

    /// An array, whose location may name a dataset. Fails if writing it would lose other data.
    #[cfg_attr(not(any(feature = "hdf5", feature = "zarr")), allow(unused_variables))]
    pub(crate) fn array(location: &Location, format: Format, layout: &Layout, overwrite: bool) -> io::Result<Self> {
        let file = || -> io::Result<Self> {
            Ok(Self { image: Some(path::absolute(location.file())?), ..Self::file(location.file())? })
        };
        match format {
            #[cfg(feature = "hdf5")]
            Format::Hdf5 => {
                let member = Member::new(location, layout, overwrite)?;
                let file = file()?;
                let memory = until_no_conflict(|| super::hdf5::check(&file.target, &member), is_conflict)?;
                Ok(Self { kind: Kind::Hdf5(member.into()), memory, ..file })
            }
            #[cfg(feature = "zarr")]
            Format::Zarr => {
                let member = Member::new(location, layout, overwrite)?;
                let target = follow_links(location.file())?;
                let place = until_no_conflict(|| super::zarr::examine(&target, &member), is_conflict)?;
                let memory = place.check_metadata()?;
                let temporary = Temporary::folder(&place.target)?.into();
                let kind = Kind::Zarr(super::zarr::NewArray::new(member).into());
                Ok(Self { temporary, target, image: None, kind, memory })
            }
            _ if location.dataset().is_some() => {
                Err(invalid(format!("{format} files hold no datasets to name after ':'")))
            }
            _ => file(),
        }
    }

    pub(crate) fn path(&self) -> &Path {
        self.temporary.path()
    }

    /// Opens the temporary file. If a signal handler has removed it, it is not made again.
    pub(crate) fn open(&self) -> io::Result<File> {
        File::options().read(true).write(true).open(self.path())
    }

    /// The bytes that it takes to add the array to its container, which grow with what that holds.
    pub(crate) fn memory(&self) -> u64 {
        self.memory
    }

    pub(super) fn sync(&self) -> io::Result<()> {
        match self.kind {
            // It may only be copied from.
            #[cfg(feature = "hdf5")]
            Kind::Hdf5(_) => Ok(()),
            _ => sync(self.path()),
        }
    }

    /// That of a container.
    pub(super) fn folder_to_lock(&self) -> Option<&Path> {
        self.target.parent().filter(|_| !matches!(self.kind, Kind::Plain))
    }

    /// What gives the complete output its name. The target is examined anew, since the work may have taken hours.
    pub(super) fn plan(&mut self) -> io::Result<Plan> {
        let stale = || self.image.as_deref().map(stale_sidecars).unwrap_or_default();
        match &mut self.kind {
            Kind::Plain => {
                check_is_file(&self.target)?;
                Ok(Plan { stale: stale(), ..Plan::of(Rename::new(self.temporary.clone(), self.target.clone(), None)) })
            }
            #[cfg(feature = "hdf5")]
            Kind::Hdf5(member) => {
                check_is_file(&self.target)?;
                super::hdf5::plan(&self.temporary, &self.target, member, stale)
            }
            #[cfg(feature = "zarr")]
            Kind::Zarr(array) => array.plan(&self.temporary, &self.target),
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
