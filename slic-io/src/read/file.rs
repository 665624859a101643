//! A file that several threads read at once, each at an offset of its own.

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use super::gzip::Gzip;
use crate::codec::{Codec, STATE_BYTES};
use crate::error::{about, corrupt};
use crate::pixels::zeroed;

/// Enough of a file's start for every signature, and for a NIfTI header.
const START_BYTES: u64 = 1024;

pub(crate) struct SharedFile {
    bytes: Bytes,
    len: u64,
}

/// Where a file's bytes come from.
enum Bytes {
    Open(File),
    Closed(PathBuf),
    Gzip(Box<Gzip>),
    Memory(Vec<u8>),
}

impl SharedFile {
    pub(crate) fn open(path: &Path) -> io::Result<Self> {
        let file = File::open(path)?;
        Ok(Self { len: file.metadata()?.len(), bytes: Bytes::Open(file) })
    }

    /// A file that is opened anew for each read, because it is one of more than a process may hold open.
    pub(crate) fn one_of_many(path: &Path) -> io::Result<Self> {
        Ok(Self { len: path.metadata()?.len(), bytes: Bytes::Closed(path.to_owned()) })
    }

    pub(crate) fn in_memory(bytes: Vec<u8>) -> Self {
        Self { len: bytes.len() as u64, bytes: Bytes::Memory(bytes) }
    }

    /// The first bytes, and the file. If it is gzipped, both are of its contents.
    pub(crate) fn unpacked(self, scratch_dir: Option<&Path>) -> io::Result<(Vec<u8>, Self)> {
        let start = self.bytes(0, self.len.min(START_BYTES))?;
        match self.bytes {
            Bytes::Open(file) if start.starts_with(b"\x1f\x8b\x08") => {
                let scratch_dir = scratch_dir.map_or_else(std::env::temp_dir, Path::to_owned);
                let (start, gzip) = Gzip::new(file, scratch_dir)?.start(START_BYTES)?;
                let len = self.len.saturating_mul(Codec::Gzip.max_ratio());
                Ok((start, Self { bytes: Bytes::Gzip(Box::new(gzip)), len }))
            }
            _ => Ok((start, self)),
        }
    }

    /// The length, or for gzipped contents the most that it can be.
    pub(crate) fn len(&self) -> u64 {
        self.len
    }

    pub(crate) fn is_gzipped(&self) -> bool {
        matches!(self.bytes, Bytes::Gzip(_))
    }

    /// Whether reads should come in order.
    pub(crate) fn is_sequential(&self) -> bool {
        matches!(&self.bytes, Bytes::Gzip(gzip) if gzip.is_sequential())
    }

    /// The bytes that reading holds.
    pub(crate) fn resident(&self) -> u64 {
        if self.is_gzipped() { STATE_BYTES } else { 0 }
    }

    /// Fails unless the file can have `len` bytes at `offset`.
    pub(crate) fn require(&self, offset: u64, len: u64) -> io::Result<()> {
        match offset.saturating_add(len) {
            end if end <= self.len => Ok(()),
            end if self.is_gzipped() => Err(corrupt(format!("the file is truncated: it cannot unpack to {end} bytes"))),
            end => Err(corrupt(format!("the file is truncated: it has {} bytes and needs {end}", self.len))),
        }
    }

    /// Reads `len` bytes, which are allocated only if the file has them.
    pub(crate) fn bytes(&self, offset: u64, len: u64) -> io::Result<Vec<u8>> {
        self.require(offset, len)?;
        let mut bytes = zeroed(usize::try_from(len).unwrap_or(usize::MAX))?;
        self.read(offset, &mut bytes)?;
        Ok(bytes)
    }

    pub(crate) fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        self.require(offset, out.len() as u64)?;
        match &self.bytes {
            Bytes::Open(file) => read_at(file, offset, out)?,
            Bytes::Closed(path) => about(path, || read_at(&File::open(path)?, offset, out))?,
            Bytes::Gzip(gzip) => gzip.read(offset, out)?,
            Bytes::Memory(bytes) => out.copy_from_slice(&bytes[offset as usize..][..out.len()]),
        }
        Ok(())
    }
}

pub(crate) fn read_at(file: &File, mut offset: u64, mut out: &mut [u8]) -> io::Result<()> {
    while !out.is_empty() {
        #[cfg(unix)]
        let read = std::os::unix::fs::FileExt::read_at(file, out, offset);
        #[cfg(windows)]
        let read = std::os::windows::fs::FileExt::seek_read(file, out, offset);
        match read {
            Ok(0) => return Err(corrupt("the file is truncated")),
            Ok(count) => (offset, out) = (offset + count as u64, &mut out[count..]),
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
