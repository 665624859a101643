//! The lock by which jobs that add to one container take turns. It is on the container's folder, since the container
//! itself is replaced, and viewers lock it.

use std::collections::BTreeSet;
use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use crate::error::{Error, Result, cancelled};

const SHORTEST_PAUSE: Duration = Duration::from_micros(500);
const LONGEST_PAUSE: Duration = Duration::from_millis(50);

/// What a [`Commit`](crate::Commit) is waiting for. Its `Display` says so in words for the user.
#[derive(Clone, Debug)]
pub struct Wait {
    folder: PathBuf,
    elapsed: Duration,
}

impl Wait {
    /// The folder that another job or program has locked.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// How long the commit has waited so far.
    pub fn elapsed(&self) -> Duration {
        self.elapsed
    }
}

impl fmt::Display for Wait {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "waiting for another program's lock on the folder {}", self.folder.display())
    }
}

/// An open file or folder, which is unlocked when this is dropped. Closing it would not be enough: a child that was
/// forked meanwhile has it open too, and would keep the lock for as long as it lives.
#[derive(Debug)]
pub(super) struct Held(pub File);

impl Drop for Held {
    fn drop(&mut self) {
        // It may never have been locked.
        let _ = self.0.unlock();
    }
}

/// Locks all the folders. None is held while another is waited for, so no two jobs can wait for each other.
pub(super) fn lock_folders(folders: &BTreeSet<&Path>, go_on: &mut dyn FnMut(&Wait) -> bool) -> Result<Vec<Held>> {
    let start = Instant::now();
    let mut pause = SHORTEST_PAUSE;
    loop {
        let folder = match try_to_lock(folders) {
            Ok(locks) => return Ok(locks),
            Err(taken) => taken,
        };
        if !go_on(&Wait { folder: folder.to_owned(), elapsed: start.elapsed() }) {
            return Err(Error::new(folder, cancelled()));
        }
        thread::sleep(pause);
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// The error is a folder that is locked already.
fn try_to_lock<'a>(folders: &BTreeSet<&'a Path>) -> Result<Vec<Held>, &'a Path> {
    let mut locks = Vec::new();
    let mut locked = Vec::new();
    for &folder in folders {
        // One folder may have two real paths, where it is mounted twice.
        let id = crate::identity::FileId::of(folder);
        if locked.contains(&id) {
            continue;
        }
        // Windows and some network file systems cannot lock a folder.
        let Ok(file) = File::open(folder) else { continue };
        if let Err(TryLockError::WouldBlock) = file.try_lock() {
            return Err(folder);
        }
        locks.push(Held(file));
        locked.push(id);
    }
    Ok(locks)
}
