//! Tells a wrong call, with exit status 2, from work that failed, with exit status 1.

use std::fmt;

use slic_host::ErrorKind;

/// The flags contradict each other, or do not suit the input.
#[derive(Debug)]
pub struct WrongCall(pub String);

impl fmt::Display for WrongCall {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for WrongCall {}

/// The kind of the library's error, if that is the cause.
pub fn kind(error: &anyhow::Error) -> Option<ErrorKind> {
    error.downcast_ref().map(slic_host::Error::kind)
}

pub fn exit_status(error: &anyhow::Error) -> u8 {
    if error.is::<WrongCall>() || kind(error) == Some(ErrorKind::InvalidOption) { 2 } else { 1 }
}
