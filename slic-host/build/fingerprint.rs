//! A hash of source files that is the same in every checkout.

use std::path::{Path, PathBuf};
use std::{fs, io};

fn sources(path: &Path, found: &mut Vec<PathBuf>) -> io::Result<()> {
    if path.is_dir() {
        for entry in fs::read_dir(path)? {
            sources(&entry?.path(), found)?;
        }
    } else if path.extension().is_some_and(|extension| extension == "rs") {
        found.push(path.to_owned());
    }
    Ok(())
}

/// The FNV-1a hash of the Rust files at or under the paths, whatever their line endings.
pub fn of(paths: &[&Path]) -> io::Result<u64> {
    let mut files = Vec::new();
    for path in paths {
        sources(path, &mut files)?;
    }
    files.sort();
    files.iter().try_fold(0xcbf2_9ce4_8422_2325, |hash, file| {
        let bytes = fs::read(file)?.into_iter().filter(|&byte| byte != b'\r');
        Ok(bytes.fold(hash, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3)))
    })
}
