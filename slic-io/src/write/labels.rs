//! The file that a job's labels go to.

use std::path::Path;
use std::{fmt, io};

use slic_host::LabelSink;

use super::stream::Stream;
use crate::{Commit, Result};

/// Takes labels in C order, through [`LabelSink`], and writes them under a temporary name. Made by
/// [`WriteOptions::create_labels`](crate::WriteOptions::create_labels).
///
/// Dropping it without [`finish`](Self::finish) removes the temporary and leaves any earlier result as it was.
pub struct LabelWriter(pub(super) Stream);

impl LabelWriter {
    /// The temporary file, or folder for Zarr, for a signal handler to remove.
    pub fn temporary_path(&self) -> &Path {
        self.0.temporary_path()
    }

    /// Completes the output, syncs it to disk and gives it its name. Fails unless every label has been written.
    pub fn finish(self) -> Result<()> {
        Commit::alone(|commit| self.finish_with(commit))
    }

    /// As [`finish`](Self::finish), but it takes its name together with the other outputs of `commit`.
    pub fn finish_with(self, commit: &mut Commit) -> Result<()> {
        self.0.finish(commit)
    }
}

impl LabelSink for LabelWriter {
    fn write(&mut self, labels: &[u32]) -> io::Result<()> {
        Ok(self.0.write(bytemuck::cast_slice(labels))?)
    }

    fn working_memory(&self) -> u64 {
        self.0.memory()
    }
}

impl fmt::Debug for LabelWriter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("LabelWriter").field("temporary_path", &self.temporary_path()).finish_non_exhaustive()
    }
}
