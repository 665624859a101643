//! What files are, whatever they are called: whether two names are one file, and whether a file is still the same.

mod claims;
#[cfg(feature = "hdf5")]
mod datasets;
mod watch;

use std::fs::{self, Metadata};
use std::io;
use std::path::{self, Path, PathBuf};
use std::time::SystemTime;

pub use claims::{Claims, Clash};
pub use watch::Watch;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// The same for all names of a file or a folder: through links, mounts and any letter case that the system ignores.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct FileId {
    #[cfg(unix)]
    device_and_inode: (u64, u64),
    #[cfg(not(unix))]
    real_path: PathBuf,
}

impl FileId {
    #[cfg(unix)]
    pub(crate) fn of(path: &Path) -> Option<Self> {
        use std::os::unix::fs::MetadataExt;
        let found = fs::metadata(path).ok()?;
        Some(Self { device_and_inode: (found.dev(), found.ino()) })
    }

    #[cfg(not(unix))]
    pub(crate) fn of(path: &Path) -> Option<Self> {
        Some(Self { real_path: path.canonicalize().ok()? })
    }
}

/// What tells one state of a file or a folder from the next.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Version {
    /// It changes when another file takes the name.
    #[cfg(unix)]
    pub origin: u64,
    #[cfg(not(unix))]
    pub origin: Option<SystemTime>,
    pub len: u64,
    modified: Option<SystemTime>,
}

impl Version {
    pub(crate) fn of(found: &Metadata) -> Self {
        #[cfg(unix)]
        let origin = std::os::unix::fs::MetadataExt::ino(found);
        #[cfg(not(unix))]
        let origin = found.created().ok();
        Self { origin, len: found.len(), modified: found.modified().ok() }
    }

    /// `None` where there is nothing.
    pub(crate) fn at(path: &Path) -> Option<Self> {
        fs::metadata(path).ok().map(|found| Self::of(&found))
    }
}

/// The absolute path that writing to `path` reaches. A link is written through, even if it leads nowhere yet.
pub(crate) fn follow_links(path: &Path) -> io::Result<PathBuf> {
    let mut path = path::absolute(path)?;
    for _ in 0..MAX_LINKS {
        // With a slash at its end, a name would stand for what its link leads to.
        let name = path.components().as_path();
        let Some(folder) = name.parent().and_then(|folder| folder.canonicalize().ok()) else { return Ok(path) };
        match fs::read_link(name) {
            Ok(link) => path = folder.join(link),
            Err(_) => return Ok(name.file_name().map_or(name.to_owned(), |name| folder.join(name))),
        }
    }
    Err(io::Error::other("its links form a loop"))
}
