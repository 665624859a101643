//! Hidden files and folders that are removed when they are dropped, or when the process is about to end.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError};

use rayon::prelude::*;

use crate::error::invalid;

struct Live {
    paths: Vec<PathBuf>,
    discarded: bool,
}

/// The temporaries of this process.
static LIVE: Mutex<Live> = Mutex::new(Live { paths: Vec::new(), discarded: false });

fn live() -> MutexGuard<'static, Live> {
    LIVE.lock().unwrap_or_else(PoisonError::into_inner)
}

fn live_unless_discarded() -> io::Result<MutexGuard<'static, Live>> {
    Some(live()).filter(|live| !live.discarded).ok_or_else(|| io::Error::other("the process is ending"))
}

/// Keeps [`discard_unfinished`] waiting for `work`, which may neither make nor drop a temporary. A library that creates
/// its file by name needs this, or it could bring back a temporary that has just been removed.
pub(crate) fn uninterrupted<T>(work: impl FnOnce() -> io::Result<T>) -> io::Result<T> {
    let _live = live_unless_discarded()?;
    work()
}

/// Removes the temporaries of all this process's unfinished outputs, and makes every later output fail.
///
/// It is for a program that a signal is about to end: call it on an ordinary thread, not in the handler. A
/// [`Commit`](crate::Commit) that is giving its outputs their names ends first.
pub fn discard_unfinished() {
    let mut live = live();
    live.discarded = true;
    live.paths.drain(..).for_each(|path| remove(&path));
}

#[derive(Debug)]
pub(super) struct Temporary(PathBuf);

impl Temporary {
    /// Makes an empty file or folder beside `target`, which nobody can read who cannot read what is there now.
    pub(super) fn beside(target: &Path, is_folder: bool) -> io::Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        let folder = target.parent().ok_or_else(|| invalid("the output has no name"))?;
        let temporary = loop {
            let path =
                folder.join(format!(".slic-{}-{}.tmp", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed)));
            let mut live = live_unless_discarded()?;
            match if is_folder { fs::create_dir(&path) } else { File::create_new(&path).map(drop) } {
                Ok(()) => live.paths.push(path.clone()),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => continue,
                Err(error) => return Err(io::Error::new(error.kind(), format!("cannot write in its folder: {error}"))),
            }
            break Self(path);
        };
        temporary.inherit_access(target, if is_folder { 0o700 } else { 0o600 });
        Ok(temporary)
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
        remove(&self.0);
        live.paths.retain(|path| *path != self.0);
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
        fs::read_dir(path)?.par_bridge().try_for_each(|entry| sync(&entry?.path()))?;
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
