//! Which part of a file is read, and how.

use std::io;
use std::path::{Path, PathBuf};

use crate::error::{Result, about, invalid};
use crate::{Image, read};

/// What becomes of an alpha channel.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Alpha {
    /// It is left out.
    #[default]
    Ignore,
    /// It is a channel like the others.
    Channel,
    /// It is all that is read, to serve as a mask, or else the file's [own mask](Image::has_mask) is. An image that has
    /// neither is an error.
    Only,
}

/// Opens a file that holds more than one image, or reads it in another way than [`open`](crate::open) does.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct OpenOptions {
    pub(crate) series: Option<usize>,
    pub(crate) level: Option<usize>,
    pub(crate) alpha: Alpha,
    pub(crate) as_labels: bool,
    pub(crate) scratch_dir: Option<PathBuf>,
    /// Whether the file is one slice of a folder, so that the other files that it names are not its business.
    pub(crate) as_slice: bool,
}

impl OpenOptions {
    /// The first series at full resolution, without alpha.
    pub fn new() -> Self {
        Self::default()
    }

    /// Chooses one of the images in the file. They count from 1.
    pub fn series(mut self, number: usize) -> Self {
        self.series = Some(number);
        self
    }

    /// Chooses a level of a pyramid. Level 0 is the full resolution.
    pub fn level(mut self, level: usize) -> Self {
        self.level = Some(level);
        self
    }

    /// Says what becomes of an alpha channel.
    pub fn alpha(mut self, alpha: Alpha) -> Self {
        self.alpha = alpha;
        self
    }

    /// Says that the file holds labels or a mask, so that a palette gives its indices and not its colours.
    pub fn as_labels(mut self, as_labels: bool) -> Self {
        self.as_labels = as_labels;
        self
    }

    /// Sets where a gzipped file is unpacked if it is read out of order: the temporary folder unless set.
    pub fn scratch_dir(mut self, folder: impl Into<PathBuf>) -> Self {
        self.scratch_dir = Some(folder.into());
        self
    }

    /// Opens an image and checks its header, as [`open`](crate::open) describes.
    ///
    /// # Errors
    /// As for [`open`](crate::open), or if the file has no such series or level.
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Image> {
        let path = path.as_ref();
        let image = Image::new(path, about(path, || read::open(path, self))?);
        if self.alpha != Alpha::Only || image.level() == self.level.unwrap_or(image.level()) {
            return Ok(image);
        }
        // The mask has only the full resolution.
        let level = self.clone().alpha(Alpha::Ignore).open(path)?;
        image.aligned(&level.grid().without_channels(), None)
    }

    /// Opens several files as the channels of one image, as a satellite's bands and a microscope's stains come.
    ///
    /// The channels are the first axis, in the order of `paths`, and a file may have several. The files are matched by
    /// place to the one that has the most voxels, and a coarser band is read at the nearest of its own. Unequal types are
    /// widened, and unequal nodata values are read as NaN.
    ///
    /// # Errors
    /// As for [`open`](Self::open), or if the files do not lie on one grid.
    pub fn open_channels(&self, paths: &[impl AsRef<Path>]) -> Result<Image> {
        let paths: Vec<_> = paths.iter().map(AsRef::as_ref).collect();
        let first = paths.first().copied().unwrap_or(Path::new(""));
        about(first, || read::open_bands(&paths, self)).map(|opened| Image::new(first, opened))
    }

    /// Opens the array or the group at `path` in a Zarr store that is not a folder. Errors call the store `name`.
    ///
    /// # Errors
    /// As for [`open`](Self::open).
    #[cfg(feature = "zarr")]
    pub fn open_zarr(&self, store: std::sync::Arc<dyn crate::ZarrStore>, name: &str, path: &str) -> Result<Image> {
        let name = Path::new(name);
        about(name, || read::open_zarr_store(store, path, self)).map(|opened| Image::new(name, opened))
    }

    /// The index, from 0, of the chosen series among `count`.
    pub(crate) fn series_index(&self, count: usize) -> io::Result<usize> {
        match self.series.unwrap_or(1) {
            number if (1..=count).contains(&number) => Ok(number - 1),
            number => Err(invalid(format!("there is no series {number}: it has {count}, and they count from 1"))),
        }
    }

    /// The chosen level among `count`.
    pub(crate) fn level_index(&self, count: usize) -> io::Result<usize> {
        match self.level.unwrap_or(0) {
            level if level < count => Ok(level),
            level => Err(invalid(format!("there is no level {level}: it has {count}, and they count from 0"))),
        }
    }
}
