//! Finds the reader for a path.

use std::io;
use std::path::Path;

use super::file::SharedFile;
use super::{Opened, jpeg, npy, png};
use crate::Format;
use crate::error::unsupported;

pub(crate) fn open(path: &Path) -> io::Result<Opened> {
    let file = SharedFile::open(path)?;
    let mut opened = match Format::from_extension(path) {
        Some(Format::Npy) => npy::open(file),
        Some(Format::Png) => png::open(path, file.len()),
        Some(Format::Jpeg) => jpeg::open(&file),
        _ => Err(unsupported("this format")),
    }?;
    opened.sources.insert(0, path.to_owned());
    Ok(opened)
}
