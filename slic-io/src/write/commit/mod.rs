//! How outputs get their names without losing anything.
//!
//! An encoder writes a whole new file or folder under a [`Temporary`](temporary::Temporary) name, which [`Staged`]
//! gives it. When it is done, all that remains is reduced to a [`Plan`] of renames: an HDF5 file that holds other data
//! is copied and the dataset added to the copy, and a Zarr array is wrapped in the groups that it lacks. So nothing that
//! exists is ever written to, and a kill at any moment leaves each output as it was or complete.
//!
//! Jobs that add to one container take turns by a lock, which saves them work. They do not rely on it: a rename is made
//! only if its target is still what the plan found, and otherwise the plan is made again.

#[cfg(feature = "hdf5")]
mod hdf5;
mod lock;
mod member;
mod plan;
mod rename;
mod sidecars;
mod staged;
mod temporary;
mod turn;
#[cfg(feature = "zarr")]
mod zarr;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};

pub use lock::Wait;
pub(crate) use member::mark;
use plan::Plan;
pub(crate) use sidecars::stale_sidecars;
use slic_host::Message;
pub(crate) use staged::Staged;
pub use temporary::discard_unfinished;
pub(crate) use temporary::sync_entry;
#[cfg(feature = "hdf5")]
pub(crate) use temporary::uninterrupted;

use crate::error::{Error, Result, about, worded};

/// How often a step is tried when other jobs come between. Each failure means that one of those has got through.
const MAX_ATTEMPTS: usize = 100;

/// Outputs that appear together or not at all. Dropping it leaves every earlier result as it was.
///
/// ```
/// use std::io::Write;
/// use slic_host::LabelSink;
/// use slic_io::{AtomicFile, Commit, WriteOptions};
///
/// # let folder = tempfile::tempdir()?;
/// # let folder = folder.path();
/// let mut labels = WriteOptions::new().create_labels(folder.join("labels.npy"), &[1, 2])?;
/// labels.write(&[1, 2])?;
/// let mut notes = AtomicFile::create(folder.join("notes.txt"))?;
/// writeln!(notes, "two segments")?;
///
/// let mut commit = Commit::new();
/// labels.finish_with(&mut commit)?;
/// notes.finish_with(&mut commit)?;
/// commit.finish()?;
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug, Default)]
#[must_use]
pub struct Commit {
    /// Each with the name that it was given.
    outputs: Vec<(PathBuf, Staged)>,
}

impl Commit {
    /// No outputs yet. The writers' `finish_with` adds them.
    pub fn new() -> Self {
        Self::default()
    }

    /// Takes a complete output, whose name is `path`, and syncs it to disk.
    pub(crate) fn add(&mut self, path: &Path, staged: Staged) -> io::Result<()> {
        staged.sync()?;
        self.outputs.push((path.to_owned(), staged));
        Ok(())
    }

    /// Gives every output its name. If one fails, the others are taken back.
    ///
    /// While another job adds to an HDF5 file or a Zarr store in the same folder, this waits for it.
    ///
    /// # Errors
    /// If an output cannot take its name, or would replace what another program wrote.
    pub fn finish(self) -> Result<()> {
        self.finish_or_cancel(|_| true)
    }

    /// As [`finish`](Self::finish), but while it waits it calls `go_on` about twenty times a second, with no lock held.
    /// If that returns `false`, nothing is written and the error is [`Cancelled`](crate::ErrorKind::Cancelled).
    ///
    /// All the work is done on the calling thread. So it is safe on a worker of a thread pool, and across a `fork`.
    ///
    /// # Errors
    /// As for [`finish`](Self::finish), or if it is cancelled.
    pub fn finish_or_cancel(mut self, mut go_on: impl FnMut(&Wait) -> bool) -> Result<()> {
        let folders: BTreeSet<_> = self.outputs.iter().filter_map(|(_, staged)| staged.folder_to_lock()).collect();
        let _locks = lock::lock_folders(&folders, &mut go_on)?;
        until_no_conflict(|| self.try_to_finish(), Error::is_conflict)
    }

    fn try_to_finish(&mut self) -> Result<()> {
        let mut plans = Vec::with_capacity(self.outputs.len());
        for (path, staged) in &mut self.outputs {
            plans.push((path.as_path(), about(path, || staged.plan())?));
        }
        plan::carry_out(plans)
    }

    /// A commit of the one output that `add` adds.
    pub(crate) fn alone(add: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        let mut commit = Self::new();
        add(&mut commit)?;
        commit.finish()
    }
}

/// Does `work` again each time that another job has come between.
fn until_no_conflict<T, E>(mut work: impl FnMut() -> Result<T, E>, is_conflict: fn(&E) -> bool) -> Result<T, E> {
    for _ in 1..MAX_ATTEMPTS {
        match work() {
            Err(error) if is_conflict(&error) => {}
            outcome => return outcome,
        }
    }
    work()
}

/// Writing would lose something.
fn refusal(cause: impl Into<Message>) -> io::Error {
    worded(io::ErrorKind::AlreadyExists, cause)
}
