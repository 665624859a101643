//! The crate's error, and the causes that readers and writers give before a file's name is attached.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::{fmt, io};

use slic_host::{Message, message};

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
    /// The caller gave up a wait for a lock.
    Cancelled,
}

impl Error {
    /// Attaches `path` to `cause`, unless that already names a file.
    pub(crate) fn new(path: &Path, cause: io::Error) -> Self {
        cause.downcast().unwrap_or_else(|cause| Self { path: path.to_owned(), cause })
    }

    /// The class of the error.
    pub fn kind(&self) -> ErrorKind {
        match self.cause.kind() {
            _ if is_a::<Cancelled>(&self.cause) => ErrorKind::Cancelled,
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

    /// The text `file: cause`, with the options that it names as values, for an interface to word in its own terms.
    pub fn message(&self) -> Message {
        message!(format!("{}: ", self.path.display()), Message::of_io(&self.cause))
    }

    pub(crate) fn is_conflict(&self) -> bool {
        is_conflict(&self.cause)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.path.display(), self.cause)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(&self.cause)
    }
}

impl From<Error> for slic_host::Error {
    fn from(error: Error) -> Self {
        io::Error::from(error).into()
    }
}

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

/// A cause whose text may name options.
pub(crate) fn worded(kind: io::ErrorKind, cause: impl Into<Message>) -> io::Error {
    io::Error::new(kind, cause.into())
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

/// Another job has changed what this one was about to replace. The step may be tried again.
#[derive(Debug)]
struct Conflict;

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("other programs keep changing it, so it is left as it is; try again when they are done")
    }
}

impl std::error::Error for Conflict {}

pub(crate) fn conflict() -> io::Error {
    io::Error::new(io::ErrorKind::ResourceBusy, Conflict)
}

pub(crate) fn is_conflict(cause: &io::Error) -> bool {
    is_a::<Conflict>(cause)
}

#[derive(Debug)]
struct Cancelled;

impl fmt::Display for Cancelled {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the wait for its lock was cancelled, so nothing is written")
    }
}

impl std::error::Error for Cancelled {}

pub(crate) fn cancelled() -> io::Error {
    io::Error::other(Cancelled)
}

fn is_a<T: std::error::Error + 'static>(cause: &io::Error) -> bool {
    cause.get_ref().is_some_and(|inner| inner.is::<T>())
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
