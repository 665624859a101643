//! Takes an array's bytes in pieces of any size, and hands them to an encoder in the bands that it asks for.

use std::io;
use std::path::{Path, PathBuf};

use super::bands::Bands;
use super::commit::{Commit, Staged, mark};
#[cfg(feature = "zarr")]
use super::ome_zarr::Pyramid;
use super::{Layout, mrc, nifti, npy, png, tiff};
use crate::error::{Error, Result, about, invalid, left_out};
use crate::sidecar::Sidecar;
use crate::{Format, Location};

/// Names, metadata and the bookkeeping of a write.
const OVERHEAD: u64 = 64 << 10;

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
    bands: Bands<dyn Encoder>,
    staged: Staged,
    sidecar: Option<Sidecar>,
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
        let location = Location::parse(path);
        #[cfg(feature = "zarr")]
        let pyramid = if format == Format::Zarr { Pyramid::of(&location, layout)? } else { None };
        let staged = Staged::array(&location, format, layout, overwrite)?;
        let folder = staged.path().parent().unwrap_or(staged.path());
        let encoder = match format {
            Format::Npy => npy::create(staged.open()?, layout),
            Format::Png => png::create(staged.open()?, layout),
            Format::Tiff => tiff::create(staged.open()?, layout, tiff::is_ome(path), folder),
            Format::Mrc => mrc::create(staged.open()?, layout),
            Format::Nifti => {
                nifti::create(staged.open()?, tempfile::tempfile_in(folder)?, ends_in(path, ".gz"), layout)
            }
            #[cfg(feature = "hdf5")]
            Format::Hdf5 => {
                let is_nexus = [".nxs", ".nx", ".nx5"].iter().any(|ending| ends_in(location.file(), ending));
                super::hdf5::create(staged.path(), is_nexus, layout)
            }
            #[cfg(feature = "zarr")]
            Format::Zarr => match &pyramid {
                Some(pyramid) => super::ome_zarr::create(staged.path(), layout, pyramid),
                None => super::zarr::create(staged.path(), layout),
            },
            _ => Err(left_out(format)),
        }?;
        let (path, missing) = (path.to_owned(), layout.bytes());
        let sidecar = layout.needs_sidecar.then(|| Sidecar::new(format, &layout.attributes));
        Ok(Self { path, bands: Bands::new(encoder), staged, sidecar, missing, failed: false })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }

    pub(crate) fn temporary_path(&self) -> &Path {
        self.staged.path()
    }

    pub(crate) fn memory(&self) -> u64 {
        self.bands.memory() + self.staged.memory() + OVERHEAD
    }

    pub(crate) fn write(&mut self, bytes: &[u8]) -> Result<()> {
        let outcome = about(&self.path, || {
            usable(self.failed)?;
            let missing = self.missing.checked_sub(bytes.len());
            self.missing = missing.ok_or_else(|| invalid("more samples were written than the shape holds"))?;
            if let Some(sidecar) = &mut self.sidecar {
                sidecar.add_samples(bytes);
            }
            self.bands.write(bytes)
        });
        self.failed = outcome.is_err();
        outcome
    }

    /// Fails the output for a cause that the caller has found.
    pub(crate) fn fail(&mut self, cause: io::Error) -> Error {
        self.failed = true;
        Error::new(&self.path, cause)
    }

    pub(crate) fn finish(self, commit: &mut Commit) -> Result<()> {
        about(&self.path, || {
            usable(self.failed)?;
            if self.missing > 0 {
                return Err(invalid("fewer samples were written than the shape holds"));
            }
            self.bands.encoder.finish()?;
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
