//! What can go wrong.

use std::{fmt, io};

/// The result of this crate's fallible functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kind of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// An option is out of range, or does not suit the image or the mode.
    InvalidOption,
    /// The image, mask, seeds or output cannot be used as they are.
    InvalidInput,
    /// The GPU that was asked for cannot be used: no `cuda` feature, no driver, or no such device.
    DeviceUnavailable,
    /// The job does not fit the memory of the device, of the host, or the memory limit.
    OutOfMemory,
    /// The GPU or its driver failed.
    Device,
    /// A source, a sink or a scratch file failed.
    Io,
    /// The progress callback asked to stop.
    Cancelled,
}

/// An error whose message names the cause and, where there is one, the cure.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: String,
    io: Option<io::Error>,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into(), io: None }
    }

    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn option(name: &str, value: impl fmt::Display, allowed: impl fmt::Display) -> Self {
        Self::new(ErrorKind::InvalidOption, format!("{name} is {value}, but must be {allowed}"))
    }

    pub(crate) fn io(doing: impl fmt::Display, error: io::Error) -> Self {
        Self { kind: ErrorKind::Io, message: format!("cannot {doing}: {error}"), io: Some(error) }
    }

    /// The same error, of one frame of a stack.
    pub(crate) fn in_frame(self, frame: usize) -> Self {
        if self.kind == ErrorKind::Cancelled { self } else { self.in_context(format_args!("frame {frame}")) }
    }

    pub(crate) fn in_context(self, context: impl fmt::Display) -> Self {
        Self { message: format!("{context}: {}", self.message), ..self }
    }

    /// The kind of error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The error that a source, a sink or a scratch file gave. The message includes it.
    pub fn io_error(&self) -> Option<&io::Error> {
        self.io.as_ref()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// A size for people, rounded up to a whole number of its unit, in the form that a memory limit takes.
pub(crate) struct Bytes(pub u64);

impl fmt::Display for Bytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let units = [(30, "GiB"), (20, "MiB"), (10, "KiB")];
        let whole = |shift: u32| self.0 >= 16 << shift || (self.0 > 0 && self.0.is_multiple_of(1 << shift));
        let (shift, unit) = units.into_iter().find(|&(shift, _)| whole(shift)).unwrap_or((0, "B"));
        write!(f, "{}{unit}", self.0.div_ceil(1 << shift))
    }
}
