//! Hidden files and folders that are removed when they are dropped, or when the process is about to end.

use std::collections::HashSet;
use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::path::{Path, PathBuf};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::{io, process};

use once_cell::race::OnceBox;

use crate::error::invalid;

/// The temporaries of one process. A forked child starts a registry of its own: the one that it inherits lists its
/// parent's files, and may be locked by a thread that the child does not have.
struct Registry {
    process: u32,
    live: Mutex<Live>,
    /// Signalled when a piece of [`uninterrupted`] work ends.
    work_ended: Condvar,
    of_child: OnceBox<Registry>,
}

#[derive(Default)]
struct Live {
    paths: HashSet<PathBuf>,
    /// How many pieces of [`uninterrupted`] work are under way.
    working: usize,
    is_ending: bool,
}

impl Registry {
    fn of_this_process() -> &'static Self {
        static FIRST: OnceBox<Registry> = OnceBox::new();
        let process = process::id();
        let new =
            || Box::new(Self { process, live: Mutex::default(), work_ended: Condvar::new(), of_child: OnceBox::new() });
        let mut registry = FIRST.get_or_init(new);
        while registry.process != process {
            registry = registry.of_child.get_or_init(new);
        }
        registry
    }
}

fn live() -> MutexGuard<'static, Live> {
    Registry::of_this_process().live.lock().unwrap_or_else(PoisonError::into_inner)
}

fn ending() -> io::Error {
    io::Error::other("the process is ending")
}

/// Keeps [`discard_unfinished`] waiting for `work`. Renames that belong together need this. So does a library that
/// creates its file by name, or it could bring back a temporary that has just been removed.
pub(crate) fn uninterrupted<T>(work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    struct Working;

    impl Drop for Working {
        fn drop(&mut self) {
            live().working -= 1;
            Registry::of_this_process().work_ended.notify_all();
        }
    }

    let mut live = live();
    if live.is_ending {
        return Err(ending());
    }
    live.working += 1;
    drop(live);
    let _working = Working;
    work()
}

/// Removes the temporaries of all this process's unfinished outputs, and makes every later output fail.
///
/// It is for a program that a signal is about to end: call it on an ordinary thread, not in the handler. A
/// [`Commit`](crate::Commit) that is giving its outputs their names ends first.
pub fn discard_unfinished() {
    let mut live = live();
    live.is_ending = true;
    let waited = Registry::of_this_process().work_ended.wait_while(live, |live| live.working > 0);
    for path in waited.unwrap_or_else(PoisonError::into_inner).paths.drain() {
        remove(&path);
    }
}

#[derive(Debug)]
pub(super) struct Temporary(PathBuf);

impl Temporary {
    /// Makes an empty file beside `target`, which nobody can read who cannot read what is there now.
    pub(super) fn file(target: &Path) -> io::Result<Self> {
        let temporary = Self::beside(target, |path| File::create_new(path).map(drop))?;
        temporary.inherit_access(target, 0o600);
        Ok(temporary)
    }

    /// The same for a folder.
    pub(super) fn folder(target: &Path) -> io::Result<Self> {
        let temporary = Self::beside(target, |path| fs::create_dir(path))?;
        if target.is_dir() {
            temporary.inherit_access(target, 0o700);
        }
        Ok(temporary)
    }

    fn beside(target: &Path, create: impl Fn(&Path) -> io::Result<()>) -> io::Result<Self> {
        let folder = target.parent().ok_or_else(|| invalid("the output has no name"))?;
        let mut live = live();
        if live.is_ending && live.working == 0 {
            return Err(ending());
        }
        loop {
            // The number is random, since another host may have a process of this id, whose name is free once it is moved.
            let path = folder.join(format!(".slic-{}-{}.tmp", process::id(), RandomState::new().hash_one(()) >> 16));
            match create(&path) {
                Ok(()) => {
                    live.paths.insert(path.clone());
                    return Ok(Self(path));
                }
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => return Err(io::Error::new(error.kind(), format!("cannot write in its folder: {error}"))),
            }
        }
    }

    pub(super) fn path(&self) -> &Path {
        &self.0
    }

    /// Takes the owner, the group and the mode of `target`, if it exists, with the bits of `more` besides.
    #[cfg_attr(not(unix), allow(unused_variables))]
    pub(super) fn inherit_access(&self, target: &Path, more: u32) {
        #[cfg(unix)]
        if let Ok(earlier) = fs::metadata(target) {
            use std::os::unix::fs::{MetadataExt, PermissionsExt, chown};
            // Only root may give a file away, and some file systems have no modes.
            let _ = chown(&self.0, None, Some(earlier.gid()));
            let _ = chown(&self.0, Some(earlier.uid()), None);
            let _ = fs::set_permissions(&self.0, fs::Permissions::from_mode(earlier.mode() | more));
        }
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        let mut live = live();
        // In a forked child it is not listed: it is the parent's.
        if live.paths.remove(&self.0) {
            remove(&self.0);
        }
    }
}

fn remove(temporary: &Path) {
    // There is nothing left to remove after a rename, and nobody to tell of a failure.
    if fs::remove_file(temporary).is_err() && temporary.is_dir() {
        // Threads that still write chunks lose the folder when it moves, but for the files that they are making.
        let moved = temporary.with_extension("gone.tmp");
        let folder = if fs::rename(temporary, &moved).is_ok() { &moved } else { temporary };
        let _ = fs::remove_dir_all(folder).or_else(|_| fs::remove_dir_all(folder));
    }
}

/// Syncs a file, or a folder and all that is in it, to disk.
pub(super) fn sync(path: &Path) -> io::Result<()> {
    // The chunks of a Zarr array were synced as they were written. A group or an array may have their folder's name.
    let is_chunks = path.ends_with("c") && !path.join("zarr.json").exists();
    if path.is_dir() && !is_chunks {
        for entry in fs::read_dir(path)? {
            sync(&entry?.path())?;
        }
    }
    sync_entry(path)
}

/// Syncs a file, or a folder without what is in it.
pub(crate) fn sync_entry(path: &Path) -> io::Result<()> {
    if !path.is_dir() {
        return File::options().write(true).open(path)?.sync_all();
    }
    sync_folder(path);
    Ok(())
}

pub(super) fn sync_folder(path: &Path) {
    // Windows and some network file systems cannot sync a folder.
    let _ = File::open(path).and_then(|folder| folder.sync_all());
}
