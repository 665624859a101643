//! What can go wrong.

use std::{fmt, io};

use crate::{Message, Remedy, message};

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
///
/// `?` makes one from an [`io::Error`], and from the errors of `slic-io` and `slic-workflow`.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: Message,
    detail: Detail,
}

/// What a caller may want of an error besides its text.
#[derive(Debug)]
enum Detail {
    None,
    Io(io::Error),
    LeastLimit(u64),
    FirstNotFinite(Vec<u64>),
}

impl Error {
    /// An error of this kind.
    pub fn new(kind: ErrorKind, message: impl Into<Message>) -> Self {
        Self { kind, message: message.into(), detail: Detail::None }
    }

    pub(crate) fn input(message: impl Into<Message>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn option(name: &str, value: impl fmt::Display, allowed: impl Into<Message>) -> Self {
        let name = Remedy::option(name.to_owned());
        Self::new(ErrorKind::InvalidOption, message!(name, format!(" is {value}, but must be "), allowed))
    }

    pub(crate) fn io(doing: impl fmt::Display, error: io::Error) -> Self {
        let message = message!(format!("cannot {doing}: "), Message::of_io(&error));
        Self { detail: Detail::Io(error), ..Self::new(ErrorKind::Io, message) }
    }

    /// The error of a job that needs `least` bytes, and has fewer.
    pub(crate) fn too_little_memory(least: u64, message: impl Into<Message>) -> Self {
        Self { detail: Detail::LeastLimit(least), ..Self::new(ErrorKind::OutOfMemory, message) }
    }

    /// The error of an image whose first NaN or infinite sample is at `position`.
    pub(crate) fn not_finite(position: Vec<u64>) -> Self {
        let message = message!(
            format!("the image has NaN or infinite samples, the first at {position:?}; leave them out with a mask ("),
            Remedy::option("mask"),
            ") or a nodata value (",
            Remedy::set("nodata", "nan"),
            ")",
        );
        Self { detail: Detail::FirstNotFinite(position), ..Self::input(message) }
    }

    /// The same error, of one frame of a stack.
    pub(crate) fn in_frame(self, frame: usize) -> Self {
        if self.kind == ErrorKind::Cancelled { self } else { self.in_context(format_args!("frame {frame}")) }
    }

    /// The same error, whose message begins with `context` and a colon.
    #[must_use]
    pub fn in_context(self, context: impl fmt::Display) -> Self {
        Self { message: message!(format!("{context}: "), self.message), ..self }
    }

    /// What went wrong, with the options that would mend it as values.
    pub fn message(&self) -> &Message {
        &self.message
    }

    /// The least memory limit that would do, in bytes, if the work was refused for needing more than it had.
    pub fn least_limit(&self) -> Option<u64> {
        if let Detail::LeastLimit(bytes) = self.detail { Some(bytes) } else { None }
    }

    /// Where the first NaN or infinite sample lies along the spatial axes, if the job was refused for having one.
    pub fn first_not_finite(&self) -> Option<&[u64]> {
        if let Detail::FirstNotFinite(position) = &self.detail { Some(position) } else { None }
    }

    /// The kind of error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// The error that a source, a sink or a scratch file gave. The message includes it.
    pub fn io_error(&self) -> Option<&io::Error> {
        if let Detail::Io(error) = &self.detail { Some(error) } else { None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.message.fmt(f)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        Some(self.io_error()?)
    }
}

/// An error of the kind [`ErrorKind::Io`], unless `error` only wraps one of this crate's.
impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error| Self {
            kind: ErrorKind::Io,
            message: Message::of_io(&error),
            detail: Detail::Io(error),
        })
    }
}

impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error.kind {
            ErrorKind::InvalidOption | ErrorKind::InvalidInput => io::ErrorKind::InvalidInput,
            ErrorKind::OutOfMemory => io::ErrorKind::OutOfMemory,
            _ => error.io_error().map_or(io::ErrorKind::Other, Self::kind),
        };
        Self::new(kind, error)
    }
}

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
