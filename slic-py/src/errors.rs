//! From the libraries' errors to Python's exceptions, whose classes are in `slic_rs/errors.py`.

use std::fmt::Display;
use std::io;

use pyo3::import_exception;
use pyo3::prelude::*;

use crate::wording::worded;

import_exception!(slic_rs.errors, SlicError);
import_exception!(slic_rs.errors, OptionError);
import_exception!(slic_rs.errors, InputError);
import_exception!(slic_rs.errors, DeviceError);
import_exception!(slic_rs.errors, DeviceUnavailableError);
import_exception!(slic_rs.errors, OutOfMemoryError);
import_exception!(slic_rs.errors, FileError);

/// An exception. Unlike `PyErr`, it converts from the libraries' errors, so that `?` works on them.
pub struct Raised(PyErr);

pub type Result<T> = std::result::Result<T, Raised>;

pub fn bad_input<T>(message: impl Display) -> Result<T> {
    Err(InputError::new_err(message.to_string()).into())
}

impl From<PyErr> for Raised {
    fn from(error: PyErr) -> Self {
        Self(error)
    }
}

impl From<Raised> for PyErr {
    fn from(raised: Raised) -> Self {
        raised.0
    }
}

impl Raised {
    /// The error that a source or a sink of `slic-io` has wrapped.
    pub fn of_file(error: io::Error) -> Self {
        error.downcast::<slic_io::Error>().map_or_else(|other| PyErr::from(other).into(), Self::from)
    }
}

/// Python has classes of its own for the system's errors, such as `FileNotFoundError`.
fn os_error(kind: io::ErrorKind, message: String) -> PyErr {
    match kind {
        io::ErrorKind::Other => FileError::new_err(message),
        kind => io::Error::new(kind, message).into(),
    }
}

/// The exception for samples that are NaN or infinite, which says where the first one is.
fn not_finite_error(message: String, position: &[u64]) -> PyErr {
    let error = InputError::new_err(message);
    Python::attach(|py| error.value(py).setattr("first_not_finite", position)).err().unwrap_or(error)
}

impl From<slic_host::Error> for Raised {
    fn from(error: slic_host::Error) -> Self {
        use slic_host::ErrorKind;

        // What an array raised while it was read or written reaches the caller as it is.
        if let Some(raised) = error.io_error().and_then(|cause| cause.get_ref()?.downcast_ref::<PyErr>()) {
            return Self(Python::attach(|py| raised.clone_ref(py)));
        }
        let message = worded(error.message());
        if let Some(position) = error.first_not_finite() {
            return Self(not_finite_error(message, position));
        }
        Self(match error.kind() {
            ErrorKind::InvalidOption => OptionError::new_err(message),
            ErrorKind::InvalidInput => InputError::new_err(message),
            ErrorKind::DeviceUnavailable => DeviceUnavailableError::new_err(message),
            ErrorKind::Device => DeviceError::new_err(message),
            ErrorKind::OutOfMemory => OutOfMemoryError::new_err(message),
            ErrorKind::Io => FileError::new_err(message),
            _ => SlicError::new_err(message),
        })
    }
}

impl From<slic_io::Error> for Raised {
    fn from(error: slic_io::Error) -> Self {
        use slic_io::ErrorKind;

        let message = worded(&error.message());
        Self(match error.kind() {
            ErrorKind::Io => os_error(io::Error::from(error).kind(), message),
            ErrorKind::InvalidInput => InputError::new_err(message),
            ErrorKind::OutOfMemory => OutOfMemoryError::new_err(message),
            _ => FileError::new_err(message),
        })
    }
}

impl From<slic_workflow::Error> for Raised {
    fn from(error: slic_workflow::Error) -> Self {
        use slic_workflow::ErrorKind;

        let message = worded(error.message());
        Self(match error.kind() {
            ErrorKind::InvalidOption => OptionError::new_err(message),
            ErrorKind::InvalidInput => InputError::new_err(message),
            ErrorKind::DeviceUnavailable => DeviceUnavailableError::new_err(message),
            ErrorKind::Device => DeviceError::new_err(message),
            ErrorKind::OutOfMemory => OutOfMemoryError::new_err(message),
            ErrorKind::Io => os_error(error.io_error().map_or(io::ErrorKind::Other, io::Error::kind), message),
            ErrorKind::Corrupt | ErrorKind::Unsupported => FileError::new_err(message),
            _ => SlicError::new_err(message),
        })
    }
}
