//! What can go wrong in a job.

use std::{fmt, io};

use slic_host::{Message, message};

/// The result of this crate's fallible functions.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The kind of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The request is wrong: its options contradict each other, do not suit the input, or would replace an input.
    InvalidOption,
    /// An image, labels or a table cannot be used as they are.
    InvalidInput,
    /// A file is truncated or damaged.
    Corrupt,
    /// A file's format, or a feature that it uses, is not handled.
    Unsupported,
    /// A file could not be read or written.
    Io,
    /// The job does not fit the memory of the device, of the host, or the memory limit.
    OutOfMemory,
    /// The GPU that was asked for cannot be used.
    DeviceUnavailable,
    /// The GPU or its driver failed.
    Device,
    /// The session's callback asked to stop.
    Cancelled,
}

/// An error whose message names the file, the cause and, where there is one, the cure.
///
/// `?` makes one from an [`io::Error`], and from the errors of `slic-host` and `slic-io`.
#[derive(Debug)]
pub struct Error {
    kind: ErrorKind,
    message: Message,
    least_limit: Option<u64>,
    origin: Option<Box<Origin>>,
}

/// The error of another crate that an [`Error`] was made from.
#[derive(Debug)]
enum Origin {
    Engine(slic_host::Error),
    Io(io::Error),
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<Message>) -> Self {
        Self { kind, message: message.into(), least_limit: None, origin: None }
    }

    pub(crate) fn option(message: impl Into<Message>) -> Self {
        Self::new(ErrorKind::InvalidOption, message)
    }

    pub(crate) fn input(message: impl Into<Message>) -> Self {
        Self::new(ErrorKind::InvalidInput, message)
    }

    pub(crate) fn cancelled() -> Self {
        Self::new(ErrorKind::Cancelled, "the job was cancelled")
    }

    /// The error of a job that needs `least` bytes, and has fewer.
    pub(crate) fn too_little_memory(least: u64, message: impl Into<Message>) -> Self {
        Self { least_limit: Some(least), ..Self::new(ErrorKind::OutOfMemory, message) }
    }

    /// The kind of error.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// What went wrong, with the options that would mend it as values.
    pub fn message(&self) -> &Message {
        &self.message
    }

    /// The least memory limit that would do, in bytes, if the job was refused for needing more than it had.
    pub fn least_limit(&self) -> Option<u64> {
        self.least_limit
    }

    /// The error of the file or the system, if that was the cause. The message includes it.
    pub fn io_error(&self) -> Option<&io::Error> {
        match self.origin.as_deref()? {
            Origin::Engine(error) => error.io_error(),
            Origin::Io(error) => Some(error),
        }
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

impl From<Error> for slic_host::Error {
    fn from(error: Error) -> Self {
        let kind = match error.kind {
            ErrorKind::InvalidOption => slic_host::ErrorKind::InvalidOption,
            ErrorKind::InvalidInput => slic_host::ErrorKind::InvalidInput,
            ErrorKind::OutOfMemory => slic_host::ErrorKind::OutOfMemory,
            ErrorKind::DeviceUnavailable => slic_host::ErrorKind::DeviceUnavailable,
            ErrorKind::Device => slic_host::ErrorKind::Device,
            ErrorKind::Cancelled => slic_host::ErrorKind::Cancelled,
            ErrorKind::Corrupt | ErrorKind::Unsupported | ErrorKind::Io => return io::Error::from(error).into(),
        };
        Self::new(kind, error.message)
    }
}

impl From<slic_host::Error> for Error {
    fn from(error: slic_host::Error) -> Self {
        let kind = match error.kind() {
            slic_host::ErrorKind::InvalidOption => ErrorKind::InvalidOption,
            slic_host::ErrorKind::InvalidInput => ErrorKind::InvalidInput,
            slic_host::ErrorKind::DeviceUnavailable => ErrorKind::DeviceUnavailable,
            slic_host::ErrorKind::OutOfMemory => ErrorKind::OutOfMemory,
            slic_host::ErrorKind::Cancelled => ErrorKind::Cancelled,
            slic_host::ErrorKind::Io => error.io_error().map_or(ErrorKind::Io, kind_of),
            _ => ErrorKind::Device,
        };
        let message = with_the_files_remedies(error.message(), error.io_error());
        Self { kind, message, least_limit: error.least_limit(), origin: Some(Box::new(Origin::Engine(error))) }
    }
}

impl From<slic_io::Error> for Error {
    fn from(error: slic_io::Error) -> Self {
        io::Error::from(error).into()
    }
}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        let plain = Self::new(kind_of(&error), with_the_files_remedies(&Message::of_io(&error), Some(&error)));
        Self { origin: Some(Box::new(Origin::Io(error))), ..plain }
    }
}

impl From<csv::Error> for Error {
    fn from(error: csv::Error) -> Self {
        let text = error.to_string();
        match error.into_kind() {
            csv::ErrorKind::Io(error) => error.into(),
            _ => Self::input(text),
        }
    }
}

/// For a source that the engine reads.
impl From<Error> for io::Error {
    fn from(error: Error) -> Self {
        let kind = match error.kind {
            ErrorKind::InvalidInput => io::ErrorKind::InvalidInput,
            _ => error.io_error().map_or(io::ErrorKind::Other, Self::kind),
        };
        Self::new(kind, error.message)
    }
}

/// A file's error is plain text once it has passed through a source or a sink. This gives a `message` that ends in that
/// text its remedies back.
fn with_the_files_remedies(message: &Message, cause: Option<&io::Error>) -> Message {
    let Some(cause) = cause.and_then(|cause| cause.get_ref()?.downcast_ref::<slic_io::Error>()) else {
        return message.clone();
    };
    match message.to_string().strip_suffix(&cause.to_string()) {
        Some(context) => message!(context, cause.message()),
        None => message.clone(),
    }
}

fn kind_of(error: &io::Error) -> ErrorKind {
    match error.kind() {
        io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => ErrorKind::Corrupt,
        io::ErrorKind::Unsupported => ErrorKind::Unsupported,
        io::ErrorKind::InvalidInput => ErrorKind::InvalidInput,
        io::ErrorKind::OutOfMemory => ErrorKind::OutOfMemory,
        _ => ErrorKind::Io,
    }
}

/// Says what an error is about.
pub(crate) trait Context<T> {
    /// Puts `subject` and a colon before the error's message.
    fn context(self, subject: impl fmt::Display) -> Result<T>;
}

impl<T, E: Into<Error>> Context<T> for Result<T, E> {
    fn context(self, subject: impl fmt::Display) -> Result<T> {
        self.map_err(|error| {
            let error = error.into();
            Error { message: message!(format!("{subject}: "), error.message), ..error }
        })
    }
}
