//! Lets one job at a time check a file and replace it, with no help from locks, which do nothing between the hosts of
//! some network file systems.
//!
//! The job whose turn it is has its new file in a folder of an agreed name. A rename gives the folder that name, and
//! fails if another job's is there. A turn lasts a few system calls, so one that lasts for seconds was left by a killed
//! job, and is removed with the file in it. Should that job be merely slow, it has then no file to rename, and fails.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{fs, io, thread};

use super::temporary::Temporary;
use crate::identity::Version;

const PATIENCE: Duration = Duration::from_secs(2);
const PAUSE: Duration = Duration::from_millis(1);

/// Dropping it gives the temporary its name back, with whatever then lies at [`path`](Self::path).
pub(super) struct Turn<'a> {
    temporary: &'a Temporary,
    folder: PathBuf,
    path: PathBuf,
}

impl<'a> Turn<'a> {
    /// Waits for the turn to replace `target` with the file `temporary`.
    pub(super) fn take(temporary: &'a Temporary, target: &Path) -> io::Result<Self> {
        let own = Temporary::folder(target)?;
        let name = temporary.path().file_name().unwrap_or_default();
        fs::rename(temporary.path(), own.path().join(name))?;
        let folder = agreed_folder(target);
        let mut other = None;
        let mut since = Instant::now();
        while let Err(error) = fs::rename(own.path(), &folder) {
            let found = Version::at(&folder);
            if found != other {
                other = found;
                since = Instant::now();
            } else if since.elapsed() > PATIENCE {
                if other.is_none() {
                    return Err(error);
                }
                end_turn(&folder, target)?;
                since = Instant::now();
            }
            thread::sleep(PAUSE);
        }
        Ok(Self { temporary, path: folder.join(name), folder })
    }

    /// Where the temporary is.
    pub(super) fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        // Either may be gone. A folder that has become another job's is not empty, and stays.
        let _ = fs::rename(&self.path, self.temporary.path());
        let _ = fs::remove_dir(&self.folder);
    }
}

fn agreed_folder(target: &Path) -> PathBuf {
    let digest = crc32fast::hash(target.file_name().unwrap_or_default().as_encoded_bytes());
    target.with_file_name(format!(".slic-turn-{digest:08x}.tmp"))
}

/// Removes another job's folder. It is moved first, which works even if it is another user's.
fn end_turn(folder: &Path, target: &Path) -> io::Result<()> {
    let bin = Temporary::folder(target)?;
    fs::remove_dir(bin.path())?;
    match fs::rename(folder, bin.path()) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(error),
        _ => Ok(()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_job_that_keeps_its_turn_loses_it_and_can_replace_nothing() {
        let folder = tempfile::tempdir().unwrap();
        let target = folder.path().join("ws.h5");
        let [slow, next] = [(); 2].map(|()| Temporary::file(&target).unwrap());
        let slow_turn = Turn::take(&slow, &target).unwrap();
        let next_turn = Turn::take(&next, &target).unwrap();
        assert!(fs::rename(slow_turn.path(), &target).is_err());
        drop(slow_turn);
        fs::rename(next_turn.path(), &target).unwrap();
        drop(next_turn);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 1);
    }
}
