//! Room on disk for what does not fit in memory.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use crate::{Error, Result};

/// A file that has no name, so that not even a killed process leaves it behind.
pub(crate) struct ScratchFile {
    file: File,
    folder: PathBuf,
}

impl ScratchFile {
    pub fn create(folder: &Path) -> Result<Self> {
        let failed = |error| Error::io(format_args!("create a scratch file in {}", folder.display()), error);
        Ok(Self { file: tempfile::tempfile_in(folder).map_err(failed)?, folder: folder.to_owned() })
    }

    pub fn write(&mut self, offset: u64, bytes: &[u8]) -> Result<()> {
        self.at(offset, |file| file.write_all(bytes))
    }

    pub fn read(&mut self, offset: u64, bytes: &mut [u8]) -> Result<()> {
        self.at(offset, |file| file.read_exact(bytes))
    }

    fn at(&mut self, offset: u64, action: impl FnOnce(&mut File) -> io::Result<()>) -> Result<()> {
        (self.file.seek(SeekFrom::Start(offset)).and_then(|_| action(&mut self.file)))
            .map_err(|error| Error::io(format_args!("use the scratch file in {}", self.folder.display()), error))
    }
}
