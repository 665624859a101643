//! A file of any kind that appears whole or not at all.

use std::fs::File;
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use super::commit::{Commit, Staged};
use super::syncer::Syncer;
use crate::error::{Result, about};

/// After this many bytes a thread syncs the file so far, so that the disk works while the rest is being made.
const UNSYNCED_BYTES: usize = 8 << 20;

/// A buffered file that is written under a temporary name and takes its real name in [`finish`](Self::finish).
/// Dropping it removes the temporary and leaves any earlier file as it was.
#[derive(Debug)]
pub struct AtomicFile {
    path: PathBuf,
    file: BufWriter<File>,
    unsynced: usize,
    /// Before the temporary, so that its thread ends first.
    syncer: Option<Syncer>,
    staged: Staged,
}

impl AtomicFile {
    /// Makes the temporary, beside `path`.
    ///
    /// # Errors
    /// If the folder cannot be written.
    pub fn create(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        about(path, || {
            let staged = Staged::file(path)?;
            Ok(Self { path: path.to_owned(), file: BufWriter::new(staged.open()?), unsynced: 0, syncer: None, staged })
        })
    }

    /// The temporary file, for a signal handler to remove.
    pub fn temporary_path(&self) -> &Path {
        self.staged.path()
    }

    /// Syncs the file to disk and gives it its name.
    ///
    /// # Errors
    /// If the output cannot be written or cannot take its name. Any earlier result then stays as it was.
    pub fn finish(self) -> Result<()> {
        Commit::alone(|commit| self.finish_with(commit))
    }

    /// As [`finish`](Self::finish), but it takes its name together with the other outputs of `commit`.
    ///
    /// # Errors
    /// As for [`finish`](Self::finish).
    pub fn finish_with(self, commit: &mut Commit) -> Result<()> {
        about(&self.path, || {
            self.file.into_inner()?;
            self.syncer.map_or(Ok(()), |mut syncer| syncer.finish())?;
            commit.add(&self.path, self.staged)
        })
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let write = || {
            if self.unsynced >= UNSYNCED_BYTES {
                let syncer = match &mut self.syncer {
                    Some(syncer) => syncer,
                    none => none.insert(Syncer::start(1)?),
                };
                syncer.push(self.staged.path().to_owned())?;
                self.unsynced = 0;
            }
            let written = self.file.write(bytes)?;
            self.unsynced += written;
            Ok(written)
        };
        Ok(about(&self.path, write)?)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(about(&self.path, || self.file.flush())?)
    }
}

impl Seek for AtomicFile {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        Ok(about(&self.path, || self.file.seek(to))?)
    }
}
