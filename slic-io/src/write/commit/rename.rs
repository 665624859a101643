//! The last step of an output, which can be taken back.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::lock::Held;
use super::refusal;
use super::temporary::Temporary;
use super::turn::Turn;
use crate::error::conflict;
use crate::identity::Version;

/// A target as it was when it was found safe to replace.
#[derive(Debug)]
pub(super) struct Examined {
    version: Option<Version>,
    /// While a file is open, no new one can have its inode and pass for it.
    pub file: Option<Held>,
}

impl Examined {
    /// Call this before the target is read.
    pub(super) fn now(target: &Path) -> io::Result<Self> {
        if !target.is_file() {
            return Ok(Self { version: Version::at(target), file: None });
        }
        // Opening also makes NFS ask its server.
        let file = File::open(target)?;
        Ok(Self { version: Some(Version::of(&file.metadata()?)), file: Some(Held(file)) })
    }

    pub(super) fn exists(&self) -> bool {
        self.version.is_some()
    }

    pub(super) fn check(&self, target: &Path) -> io::Result<()> {
        match (self.version, Self::now(target)?.version) {
            (before, now) if before == now => Ok(()),
            // This crate replaces a file whole. One that was written to may still be open.
            (Some(before), Some(now)) if before.origin == now.origin && self.file.is_some() => Err(refusal(
                "another program changed it meanwhile, so it is left as it is; try again when that is done",
            )),
            _ => Err(conflict()),
        }
    }
}

/// A complete temporary, and the name that it is to take.
#[derive(Debug)]
pub(super) struct Rename {
    temporary: Arc<Temporary>,
    target: PathBuf,
    /// There is none if what the target holds does not matter.
    examined: Option<Examined>,
    undo: Undo,
}

#[derive(Clone, Copy, Debug)]
enum Undo {
    Impossible,
    /// There was nothing at the target.
    MoveBack,
    /// The earlier result has the temporary's name, and goes with it.
    Exchange,
}

impl Rename {
    /// The temporary has been synced.
    pub(super) fn new(temporary: Arc<Temporary>, target: PathBuf, examined: Option<Examined>) -> Self {
        Self { temporary, target, examined, undo: Undo::Impossible }
    }

    pub(super) fn target(&self) -> &Path {
        &self.target
    }

    /// Where `path` is until this rename is made, if that puts it in place.
    pub(super) fn source_of(&self, path: &Path) -> Option<PathBuf> {
        let mut source = self.temporary.path().to_owned();
        source.extend(path.strip_prefix(&self.target).ok()?);
        Some(source)
    }

    pub(super) fn check(&self) -> io::Result<()> {
        if let Some(examined) = &self.examined {
            examined.check(&self.target)?;
        }
        if fs::metadata(&self.target).is_ok_and(|found| found.is_dir() != self.temporary.path().is_dir()) {
            return Err(refusal("something else has taken its name, and is not replaced"));
        }
        Ok(())
    }

    /// Fails with a conflict if another job has come between. The output takes the mode of what it replaces.
    pub(super) fn make(&mut self) -> io::Result<()> {
        self.temporary.inherit_access(&self.target, 0);
        let ours = Version::at(self.temporary.path());
        let replaces = self.examined.as_ref().map_or_else(|| self.target.exists(), Examined::exists);
        self.undo = self.if_unchanged(|source| {
            if replaces {
                exchange(source, &self.target)
            } else {
                fs::rename(source, &self.target).map(|()| Undo::MoveBack)
            }
        })?;
        if let Some(examined) = &mut self.examined {
            examined.version = ours;
        }
        Ok(())
    }

    /// Nothing is taken back that another job has built on since.
    pub(super) fn undo(&self) {
        let is_ours = || self.examined.as_ref().map_or(Ok(()), |examined| examined.check(&self.target));
        // The failure that led here is the one to report.
        let _ = match self.undo {
            Undo::Impossible => Ok(()),
            Undo::MoveBack => is_ours().and_then(|()| fs::rename(&self.target, self.temporary.path())),
            Undo::Exchange => self.if_unchanged(|source| exchange(source, &self.target)).map(drop),
        };
    }

    /// Calls `put` with the place of the temporary, if the target is as it was examined.
    fn if_unchanged(&self, put: impl FnOnce(&Path) -> io::Result<Undo>) -> io::Result<Undo> {
        let Some(examined) = &self.examined else { return put(self.temporary.path()) };
        // A folder needs no turn: no rename replaces one that has something in it.
        let turn = if self.temporary.path().is_dir() { None } else { Some(Turn::take(&self.temporary, &self.target)?) };
        examined.check(&self.target)?;
        put(turn.as_ref().map_or(self.temporary.path(), Turn::path)).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::AlreadyExists | io::ErrorKind::DirectoryNotEmpty => conflict(),
            _ => error,
        })
    }
}

/// Swaps two files or two folders, in one step where the system can.
fn exchange(temporary: &Path, target: &Path) -> io::Result<Undo> {
    #[cfg(target_os = "linux")]
    {
        let name = |path: &Path| std::ffi::CString::new(path.as_os_str().as_encoded_bytes());
        let (from, to, here) = (name(temporary)?, name(target)?, libc::AT_FDCWD);
        // SAFETY: these are the arguments of renameat2, and both strings end in NUL and outlive the call.
        if unsafe { libc::syscall(libc::SYS_renameat2, here, from.as_ptr(), here, to.as_ptr(), libc::RENAME_EXCHANGE) }
            == 0
        {
            return Ok(Undo::Exchange);
        }
    }
    exchange_in_steps(temporary, target)
}

/// The target is never partial, and a file is never missing. A file is not kept if it cannot have a second name.
fn exchange_in_steps(temporary: &Path, target: &Path) -> io::Result<Undo> {
    let (aside, is_folder) = (temporary.with_extension("old"), target.is_dir());
    if is_folder {
        fs::rename(target, &aside)?;
    } else if fs::hard_link(target, &aside).is_err() {
        return fs::rename(temporary, target).map(|()| Undo::Impossible);
    }
    if let Err(error) = fs::rename(temporary, target) {
        // The failure that led here is the one to report.
        let _ = if is_folder { fs::rename(&aside, target) } else { fs::remove_file(&aside) };
        return Err(error);
    }
    Ok(fs::rename(&aside, temporary).map_or(Undo::Impossible, |()| Undo::Exchange))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_and_folders_are_exchanged_without_the_system_call() {
        for inner in ["", "/chunk"] {
            let folder = tempfile::tempdir().unwrap();
            let file = |name: &str| PathBuf::from(format!("{}/{name}{inner}", folder.path().display()));
            for name in ["new", "earlier"] {
                fs::create_dir_all(file(name).parent().unwrap()).unwrap();
                fs::write(file(name), name).unwrap();
            }
            assert!(exchange_in_steps(&folder.path().join("absent"), &folder.path().join("earlier")).is_err());
            exchange_in_steps(&folder.path().join("new"), &folder.path().join("earlier")).unwrap();
            assert_eq!(["new", "earlier"].map(|name| fs::read_to_string(file(name)).unwrap()), ["earlier", "new"]);
            assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 2);
        }
    }
}
