//! The crate's error, and the causes that readers and writers give before a file's name is attached.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::{fmt, io};

/// A result whose error names a file and a cause.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a file could not be read or written. Its message is `file: cause`.
#[derive(Debug)]
pub struct Error {
    path: PathBuf,
    cause: io::Error,
}

/// The class of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The system refused: no such file, no permission, a full disk.
    Io,
    /// The file is truncated or damaged.
    Corrupt,
    /// The file is of a format, or uses a feature, that this crate does not handle.
    Unsupported,
    /// The call is wrong: an unknown output extension, a dataset left unnamed, too many or too few labels.
    InvalidInput,
    /// The image does not fit in memory.
    OutOfMemory,
}

impl Error {
    /// Attaches `path` to `cause`, unless that already names a file.
    pub(crate) fn new(path: &Path, cause: io::Error) -> Self {
        cause.downcast().unwrap_or_else(|cause| Self { path: path.to_owned(), cause })
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        match self.cause.kind() {
            io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => ErrorKind::Corrupt,
            io::ErrorKind::Unsupported => ErrorKind::Unsupported,
            io::ErrorKind::InvalidInput => ErrorKind::InvalidInput,
            io::ErrorKind::OutOfMemory => ErrorKind::OutOfMemory,
            _ => ErrorKind::Io,
        }
    }

    /// The file or folder at fault.
    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path.display(), self.cause)
    }
}

impl std::error::Error for Error {}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        Self::new(error.cause.kind(), error)
    }
}

/// Runs `work` and attaches `path` to its error. A panic, as a decoder might raise on a damaged file, is an error too.
pub(crate) fn about<T>(path: &Path, work: impl FnOnce() -> io::Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work))
        .unwrap_or_else(|_| Err(io::Error::other("a codec panicked")))
        .map_err(|cause| Error::new(path, cause))
}

pub(crate) fn corrupt(cause: impl fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, cause.to_string())
}

/// The refusal of a sound file, by the name of the feature and with a way round.
pub(crate) fn unsupported(what: impl fmt::Display, way_round: &str) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, format!("{what} is not supported; {way_round}"))
}

pub(crate) fn invalid(cause: impl fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidInput, cause.to_string())
}

pub(crate) fn left_out(what: impl fmt::Display) -> io::Error {
    io::Error::new(io::ErrorKind::Unsupported, format!("this build leaves out the cargo feature for {what}"))
}

/// The cause of an error of the HDF5 library.
#[cfg(feature = "hdf5")]
pub(crate) fn hdf5(error: rust_hdf5::Hdf5Error) -> io::Error {
    use rust_hdf5::Hdf5Error;
    match error {
        Hdf5Error::Io(error) if error.raw_os_error().is_some() => error,
        Hdf5Error::Unsupported(what) | Hdf5Error::Format(rust_hdf5::format::FormatError::UnsupportedFeature(what)) => {
            unsupported(format!("this feature of HDF5 ({what})"), "copy the dataset to a new file with h5py")
        }
        Hdf5Error::DanglingLink { .. } | Hdf5Error::ExternalFileNotFound { .. } => {
            io::Error::new(io::ErrorKind::NotFound, error.to_string())
        }
        _ => corrupt(format!("truncated or damaged HDF5: {error}")),
    }
}
