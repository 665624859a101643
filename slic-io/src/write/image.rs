//! The file that an image goes to.

use std::path::Path;
use std::{fmt, io};

use slic_host::DType;
use slic_host::regions::{Canvas, PaintSink};

use super::stream::Stream;
use crate::error::invalid;
use crate::{Commit, Error, Result, Sample};

/// Takes an image's samples in C order and writes them under a temporary name. Made by
/// [`WriteOptions::create_image`](crate::WriteOptions::create_image).
///
/// Dropping it without [`finish`](Self::finish) removes the temporary and leaves any earlier result as it was.
pub struct ImageWriter {
    pub(super) stream: Stream,
    pub(super) dtype: DType,
}

impl ImageWriter {
    /// Appends any number of samples, which must be of the type that the writer was made for.
    ///
    /// # Errors
    /// If they have another type, are more than the image has, or cannot be written.
    pub fn write<T: Sample>(&mut self, samples: &[T]) -> Result<()> {
        if T::DTYPE != self.dtype {
            let cause = invalid(format!("samples of {} were given for an image of {}", T::DTYPE, self.dtype));
            return Err(Error::new(self.stream.path(), cause));
        }
        self.stream.write(bytemuck::cast_slice(samples))
    }

    /// The most memory that the writer holds or uses, in bytes.
    pub fn working_memory(&self) -> u64 {
        self.stream.memory()
    }

    /// The temporary file, or folder for Zarr, for a signal handler to remove.
    pub fn temporary_path(&self) -> &Path {
        self.stream.temporary_path()
    }

    /// Completes the output, syncs it to disk and gives it its name.
    ///
    /// # Errors
    /// If samples are lacking, or the output cannot be written. Any earlier result then stays as it was.
    pub fn finish(self) -> Result<()> {
        Commit::alone(|commit| self.finish_with(commit))
    }

    /// As [`finish`](Self::finish), but it takes its name together with the other outputs of `commit`.
    ///
    /// # Errors
    /// As for [`finish`](Self::finish).
    pub fn finish_with(self, commit: &mut Commit) -> Result<()> {
        self.stream.finish(commit)
    }
}

impl<T: Sample> PaintSink<T> for ImageWriter {
    fn write(&mut self, values: &[T]) -> io::Result<()> {
        Ok(Self::write(self, values)?)
    }

    fn working_memory(&self) -> u64 {
        self.stream.memory()
    }

    fn uses_rayon(&self) -> bool {
        true
    }
}

impl<'a, T: Sample> From<&'a mut ImageWriter> for Canvas<'a, T> {
    fn from(writer: &'a mut ImageWriter) -> Self {
        Self::from_sink(writer)
    }
}

impl fmt::Debug for ImageWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("ImageWriter").field("path", &self.stream.path()).finish_non_exhaustive()
    }
}
