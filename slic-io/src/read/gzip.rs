//! The contents of a gzipped file, at any offset.
//!
//! Gzip can only be read from its start. Reads that move forward, as those of a whole image do, come straight from the
//! stream. The first that goes back unpacks the file into a scratch file, which serves all later ones, so that many
//! sweeps of slabs do not each inflate it again.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::PathBuf;
use std::sync::{Mutex, OnceLock, PoisonError};

use flate2::read::MultiGzDecoder;

use super::file::read_at;
use crate::error::corrupt;

pub(super) struct Gzip {
    /// The stream, and how far it has been read.
    stream: Mutex<(BufReader<MultiGzDecoder<File>>, u64)>,
    unpacked: OnceLock<File>,
    scratch_dir: PathBuf,
}

impl Gzip {
    pub(super) fn new(mut file: File, scratch_dir: PathBuf) -> io::Result<Self> {
        file.rewind()?;
        let stream = Mutex::new((BufReader::new(MultiGzDecoder::new(file)), 0));
        Ok(Self { stream, unpacked: OnceLock::new(), scratch_dir })
    }

    pub(super) fn is_sequential(&self) -> bool {
        self.unpacked.get().is_none()
    }

    /// Up to `len` bytes from the start, after which the stream is at its start again.
    pub(super) fn start(self, len: u64) -> io::Result<(Vec<u8>, Self)> {
        let (mut stream, _) = self.stream.into_inner().unwrap_or_else(PoisonError::into_inner);
        let mut bytes = Vec::new();
        stream.by_ref().take(len).read_to_end(&mut bytes).map_err(damaged)?;
        Ok((bytes, Self::new(stream.into_inner().into_inner(), self.scratch_dir)?))
    }

    pub(super) fn read(&self, offset: u64, out: &mut [u8]) -> io::Result<()> {
        if self.is_sequential() {
            let (stream, position) = &mut *self.stream.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(gap) = offset.checked_sub(*position) {
                // After a failure the stream is nowhere, so every later read goes back.
                *position = u64::MAX;
                io::copy(&mut stream.take(gap), &mut io::sink())
                    .and_then(|_| stream.read_exact(out))
                    .map_err(damaged)?;
                // At the end of the stream, this checks its checksum.
                stream.fill_buf().map_err(damaged)?;
                *position = offset + out.len() as u64;
                return Ok(());
            }
            *position = u64::MAX;
            if self.is_sequential() {
                let unpacked = self.unpack(stream.get_ref().get_ref())?;
                self.unpacked.get_or_init(|| unpacked);
            }
        }
        read_at(self.unpacked.wait(), offset, out)
    }

    fn unpack(&self, mut file: &File) -> io::Result<File> {
        file.rewind()?;
        let unpack = |mut unpacked| io::copy(&mut MultiGzDecoder::new(file), &mut unpacked).map(|_| unpacked);
        tempfile::tempfile_in(&self.scratch_dir).and_then(unpack).map_err(|error| match error.kind() {
            io::ErrorKind::InvalidInput | io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof => damaged(error),
            kind => io::Error::new(kind, format!("cannot unpack it in {}: {error}", self.scratch_dir.display())),
        })
    }
}

fn damaged(error: io::Error) -> io::Error {
    if error.raw_os_error().is_some() { error } else { corrupt(format!("truncated or damaged gzip data: {error}")) }
}
