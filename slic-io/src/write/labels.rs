//! The file that a job's labels go to.

use std::path::Path;
use std::{fmt, io};

use slic_host::regions::Canvas;
use slic_host::{LabelSink, Output};

use super::label_type::{LabelType, PIECE};
use super::stream::Stream;
use crate::{Commit, Result};

/// Takes labels in C order, through [`LabelSink`], and writes them under a temporary name. Made by
/// [`WriteOptions::create_labels`](crate::WriteOptions::create_labels).
///
/// Dropping it without [`finish`](Self::finish) removes the temporary and leaves any earlier result as it was.
pub struct LabelWriter {
    pub(super) stream: Stream,
    /// There is none if the labels are stored with the bits that they come in.
    pub(super) label_type: Option<LabelType>,
}

impl LabelWriter {
    /// The temporary file, or folder for Zarr, for a signal handler to remove.
    pub fn temporary_path(&self) -> &Path {
        self.stream.temporary_path()
    }

    /// Completes the output, syncs it to disk and gives it its name.
    ///
    /// # Errors
    /// If labels are lacking, or the output cannot be written. Any earlier result then stays as it was.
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

impl LabelSink for LabelWriter {
    fn write(&mut self, labels: &[u32]) -> io::Result<()> {
        let Some(label_type) = &self.label_type else { return Ok(self.stream.write(bytemuck::cast_slice(labels))?) };
        for piece in labels.chunks(PIECE) {
            let bytes = label_type.convert(piece).map_err(|cause| self.stream.fail(cause))?;
            self.stream.write(&bytes)?;
        }
        Ok(())
    }

    fn working_memory(&self) -> u64 {
        self.stream.memory() + self.label_type.as_ref().map_or(0, |chosen| PIECE * chosen.dtype.size()) as u64
    }

    fn uses_rayon(&self) -> bool {
        true
    }
}

impl<'a> From<&'a mut LabelWriter> for Canvas<'a, u32> {
    fn from(writer: &'a mut LabelWriter) -> Self {
        Output::from(writer).into()
    }
}

impl fmt::Debug for LabelWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LabelWriter").field("temporary_path", &self.temporary_path()).finish_non_exhaustive()
    }
}
