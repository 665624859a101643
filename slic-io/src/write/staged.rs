//! Output under a temporary name, which takes its real name only when it is whole.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use crate::error::invalid;

/// A temporary file or Zarr folder beside its target. Dropping it removes it.
#[derive(Debug)]
pub(crate) struct Staged {
    temporary: PathBuf,
    target: PathBuf,
    is_store: bool,
}

impl Staged {
    /// Makes an empty file, or an empty folder if `is_store`. Fails if it could not replace what is at `path`.
    pub(crate) fn new(path: &Path, is_store: bool) -> io::Result<Self> {
        static COUNT: AtomicU64 = AtomicU64::new(0);
        // A link is written through, not replaced.
        let target = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        if !is_store && target.to_string_lossy().ends_with(std::path::is_separator) {
            return Err(io::Error::other("the output is a file, but its name ends in a slash"));
        }
        replaces(&target, is_store)?;
        let folder = target.parent().ok_or_else(|| invalid("the output has no name"))?;
        loop {
            let name = format!(".slic-{}-{}.tmp", std::process::id(), COUNT.fetch_add(1, Ordering::Relaxed));
            let temporary = folder.join(name);
            match if is_store { fs::create_dir(&temporary) } else { File::create_new(&temporary).map(drop) } {
                Ok(()) => return Ok(Self { temporary, target, is_store }),
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
                Err(error) => return Err(io::Error::new(error.kind(), format!("cannot write in its folder: {error}"))),
            }
        }
    }

    pub(crate) fn path(&self) -> &Path {
        &self.temporary
    }

    /// Opens the temporary file. If a signal handler has removed it, it is not made again.
    pub(crate) fn open(&self) -> io::Result<File> {
        File::options().write(true).open(&self.temporary)
    }

    /// Syncs the output to disk and gives it its name.
    pub(crate) fn commit(self) -> io::Result<()> {
        sync(&self.temporary)?;
        if replaces(&self.target, self.is_store)? && self.is_store {
            // The earlier store ends up under the temporary name, and goes when `self` is dropped.
            exchange(&self.temporary, &self.target)?;
        } else {
            fs::rename(&self.temporary, &self.target)?;
        }
        self.target.parent().into_iter().for_each(sync_folder);
        Ok(())
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        // There is nothing left to remove after a rename, and nobody to tell of a failure.
        let _ = if self.is_store { fs::remove_dir_all(&self.temporary) } else { fs::remove_file(&self.temporary) };
    }
}

/// Whether there is an earlier result at `target`. Anything else there is an error.
fn replaces(target: &Path, is_store: bool) -> io::Result<bool> {
    let found = match fs::metadata(target) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(false),
        found => found?,
    };
    let refusal = match is_store {
        true if is_zarr_array(target) => return Ok(true),
        false if found.is_file() => return Ok(true),
        true => "it exists and is not a Zarr array, so it is not replaced",
        false => "it exists and is not a plain file, so it is not replaced",
    };
    Err(io::Error::new(io::ErrorKind::AlreadyExists, refusal))
}

fn is_zarr_array(folder: &Path) -> bool {
    let metadata = fs::read(folder.join("zarr.json")).ok();
    let metadata = metadata.and_then(|bytes| serde_json::from_slice::<serde_json::Value>(&bytes).ok());
    metadata.map_or_else(|| folder.join(".zarray").is_file(), |metadata| metadata["node_type"] == "array")
}

fn sync(path: &Path) -> io::Result<()> {
    if !path.is_dir() {
        return File::options().write(true).open(path)?.sync_all();
    }
    fs::read_dir(path)?.par_bridge().try_for_each(|entry| sync(&entry?.path()))?;
    sync_folder(path);
    Ok(())
}

fn sync_folder(path: &Path) {
    // Windows and some network file systems cannot sync a folder.
    let _ = File::open(path).and_then(|folder| folder.sync_all());
}

/// Swaps two folders: in one step where the system can, or else so that the target is never partial.
fn exchange(temporary: &Path, target: &Path) -> io::Result<()> {
    #[cfg(target_os = "linux")]
    {
        let name = |path: &Path| std::ffi::CString::new(path.as_os_str().as_encoded_bytes());
        let (from, to, here) = (name(temporary)?, name(target)?, libc::AT_FDCWD);
        // SAFETY: these are the arguments of renameat2, and both strings end in NUL and outlive the call.
        if unsafe { libc::syscall(libc::SYS_renameat2, here, from.as_ptr(), here, to.as_ptr(), libc::RENAME_EXCHANGE) }
            == 0
        {
            return Ok(());
        }
    }
    let aside = temporary.with_extension("old");
    fs::rename(target, &aside)?;
    if let Err(error) = fs::rename(temporary, target) {
        fs::rename(&aside, target)?;
        return Err(error);
    }
    fs::rename(&aside, temporary)
}
