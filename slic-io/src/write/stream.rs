//! Takes an array's bytes in pieces of any size, and hands them to an encoder in the bands that it asks for.

use std::io;
use std::path::{Path, PathBuf};

use rayon::prelude::*;

use super::commit::{Commit, Staged, mark};
use super::{Layout, mrc, nifti, npy, png, tiff};
use crate::Format;
use crate::error::{Result, about, invalid, left_out};
use crate::pixels::zeroed;
use crate::sidecar::Sidecar;

/// Names, metadata and the bookkeeping of a write.
const OVERHEAD: u64 = 64 << 10;
/// What one thread copies at a time.
const COPY_BYTES: usize = 1 << 20;

/// One format's way of writing an array.
pub(crate) trait Encoder: Send {
    /// The bytes that the next call of `encode` takes, or `None` if any number will do. No band is larger than the first.
    fn next_band(&self) -> Option<usize>;

    /// Writes the next samples, which are in C order and in this machine's byte order.
    fn encode(&mut self, band: &[u8]) -> io::Result<()>;

    /// Completes and closes the output.
    fn finish(self: Box<Self>) -> io::Result<()>;

    /// The most bytes that the encoder holds or uses.
    fn memory(&self) -> u64;
}

/// An array on its way to a temporary file.
pub(crate) struct Stream {
    path: PathBuf,
    encoder: Box<dyn Encoder>,
    staged: Staged,
    sidecar: Option<Sidecar>,
    band: Vec<u8>,
    /// The bytes of the band that have arrived.
    filled: usize,
    largest_band: usize,
    missing: usize,
    failed: bool,
}

impl Stream {
    pub(crate) fn create(path: &Path, format: Format, layout: &Layout, overwrite: bool) -> io::Result<Self> {
        let mut layout = layout.clone();
        if matches!(format, Format::Hdf5 | Format::Zarr) {
            mark(&mut layout);
        }
        let layout = &layout;
        let staged = Staged::array(path, format, layout, overwrite)?;
        let encoder = match format {
            Format::Npy => npy::create(staged.open()?, layout),
            Format::Png => png::create(staged.open()?, layout),
            Format::Tiff => tiff::create(staged.open()?, layout),
            Format::Mrc => mrc::create(staged.open()?, layout),
            Format::Nifti => {
                let scratch = tempfile::tempfile_in(staged.path().parent().unwrap_or(staged.path()))?;
                nifti::create(staged.open()?, scratch, ends_in(path, ".gz"), layout)
            }
            #[cfg(feature = "hdf5")]
            Format::Hdf5 => {
                let is_nexus = [".nxs", ".nx", ".nx5"].iter().any(|ending| ends_in(path, ending));
                super::hdf5::create(staged.path(), is_nexus, layout)
            }
            #[cfg(feature = "zarr")]
            Format::Zarr if ends_in(path, ".ome.zarr") && crate::split_dataset(path).1.is_none() => {
                super::ome_zarr::create(staged.path(), layout)
            }
            #[cfg(feature = "zarr")]
            Format::Zarr => super::zarr::create(staged.path(), layout),
            _ => Err(left_out(format)),
        }?;
        let largest_band = encoder.next_band().unwrap_or(0);
        let (path, missing) = (path.to_owned(), layout.bytes());
        let sidecar = layout.needs_sidecar.then(|| Sidecar::new(format, &layout.attributes));
        Ok(Self { path, encoder, staged, sidecar, band: Vec::new(), filled: 0, largest_band, missing, failed: false })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn temporary_path(&self) -> &Path {
        self.staged.path()
    }

    pub(crate) fn memory(&self) -> u64 {
        self.largest_band as u64 + self.encoder.memory() + self.staged.memory() + OVERHEAD
    }

    pub(crate) fn write(&mut self, mut bytes: &[u8]) -> Result<()> {
        let outcome = about(&self.path, || {
            usable(self.failed)?;
            let missing = self.missing.checked_sub(bytes.len());
            self.missing = missing.ok_or_else(|| invalid("more samples were written than the shape holds"))?;
            if let Some(sidecar) = &mut self.sidecar {
                sidecar.add_samples(bytes);
            }
            while !bytes.is_empty() {
                let wanted = self.encoder.next_band().unwrap_or(bytes.len());
                let piece;
                (piece, bytes) = bytes.split_at(bytes.len().min(wanted - self.filled));
                if piece.len() == wanted {
                    self.encoder.encode(piece)?;
                    continue;
                }
                if self.band.is_empty() {
                    self.band = zeroed(self.largest_band)?;
                }
                let parts = self.band[self.filled..][..piece.len()].par_chunks_mut(COPY_BYTES);
                parts.zip(piece.par_chunks(COPY_BYTES)).for_each(|(to, from)| to.copy_from_slice(from));
                self.filled = (self.filled + piece.len()) % wanted;
                if self.filled == 0 {
                    self.encoder.encode(&self.band[..wanted])?;
                }
            }
            Ok(())
        });
        self.failed = outcome.is_err();
        outcome
    }

    pub(crate) fn finish(self, commit: &mut Commit) -> Result<()> {
        about(&self.path, || {
            usable(self.failed)?;
            if self.missing > 0 {
                return Err(invalid("fewer samples were written than the shape holds"));
            }
            self.encoder.finish()?;
            if let Some(sidecar) = &self.sidecar {
                let mut file = super::AtomicFile::create(crate::sidecar::path_for(&self.path))?;
                io::Write::write_all(&mut file, sidecar.contents(self.staged.path())?.as_bytes())?;
                file.finish_with(commit)?;
            }
            commit.add(&self.path, self.staged)
        })
    }
}

/// Whether a file's name has this ending, in any letter case.
pub(super) fn ends_in(path: &Path, ending: &str) -> bool {
    path.file_name().is_some_and(|name| name.to_string_lossy().to_ascii_lowercase().ends_with(ending))
}

fn usable(failed: bool) -> io::Result<()> {
    if failed { Err(io::Error::other("an earlier write failed")) } else { Ok(()) }
}
