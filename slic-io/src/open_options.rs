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
    /// It is all that is read, to serve as a mask. An image without one is an error.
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
    pub fn open(&self, path: impl AsRef<Path>) -> Result<Image> {
        let path = path.as_ref();
        about(path, || read::open(path, self)).map(|opened| Image::new(path, opened))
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
