//! A file that several threads read at once, each at an offset of its own.

use std::fs::File;
use std::io;
use std::path::Path;

use crate::error::corrupt;
use crate::pixels::zeroed;

pub(crate) struct SharedFile {
    file: File,
    len: u64,
}

impl SharedFile {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        Ok(Self { len: file.metadata()?.len(), file })
    }

    pub(crate) fn len(&self) -> u64 {
        self.len
    }

    /// Fails unless the file has `len` bytes at `offset`.
    pub(crate) fn require(&self, offset: u64, len: u64) -> io::Result<()> {
        let end = offset.saturating_add(len);
        if end > self.len {
            return Err(corrupt(format!("the file is truncated: it has {} bytes and needs {end}", self.len)));
        }
        Ok(())
    }

    /// Reads `len` bytes, which are allocated only if the file has them.
    pub(crate) fn bytes(&self, offset: u64, len: u64) -> io::Result<Vec<u8>> {
        self.require(offset, len)?;
        let mut bytes = zeroed(usize::try_from(len).unwrap_or(usize::MAX))?;
        self.read(offset, &mut bytes)?;
        Ok(bytes)
    }

    pub(crate) fn read(&self, mut offset: u64, mut out: &mut [u8]) -> io::Result<()> {
        self.require(offset, out.len() as u64)?;
        while !out.is_empty() {
            #[cfg(unix)]
            let read = std::os::unix::fs::FileExt::read_at(&self.file, out, offset);
            #[cfg(windows)]
            let read = std::os::windows::fs::FileExt::seek_read(&self.file, out, offset);
            match read {
                Ok(0) => return Err(corrupt("the file was truncated while it was open")),
                Ok(count) => (offset, out) = (offset + count as u64, &mut out[count..]),
                Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }
}
