//! An open image: its metadata, and reads of all or part of it.

mod aligned;
mod reader;

use std::fmt;
use std::path::{Path, PathBuf};

use slic_host::{DType, Description, Message};

use crate::error::{Result, about};
use crate::read::{Container, Nearest, Opened, Source, Stored, Window};
use crate::{
    AxisRole, Channels, ColourSpace, Format, Grid, NamedAxis, OpenOptions, Pixels, Placement, VoxelSize, record,
};

const DEFAULT_BUDGET: u64 = 32 << 20;

/// Opens an image and checks its header. No samples are read yet.
///
/// `path` is a file, a folder of slices or a Zarr store. A dataset within an HDF5 file, or an array within a Zarr
/// group, follows a colon: `scan.nxs:/entry/data/data`. [`OpenOptions`] chooses a series or a level.
///
/// # Errors
/// If the file cannot be read, is damaged, has a format or a feature that is not handled, or holds several datasets of
/// which none is named.
pub fn open(path: impl AsRef<Path>) -> Result<Image> {
    OpenOptions::new().open(path)
}

/// An image in a file, made by [`open`]. Read it whole with [`read_all`](Self::read_all), or give it to a job, which
/// reads it by slabs and goes by its [`description`](Self::description).
pub struct Image {
    path: PathBuf,
    opened: Opened,
    /// How the image follows from `opened`, if it is read at another resolution.
    nearest: Option<Nearest>,
    grid: Grid,
    /// The grid's placement, without the channel axis.
    placement: Option<Placement>,
    letters: String,
    notes: Vec<String>,
    voxel_size: Option<VoxelSize>,
    window: Window,
}

impl Image {
    pub(crate) fn new(path: &Path, opened: Opened) -> Self {
        Self::of_parts(path.to_owned(), opened, None, Window::new(DEFAULT_BUDGET))
    }

    /// `resampled` is the grid at another resolution, with the map to it.
    fn of_parts(path: PathBuf, opened: Opened, resampled: Option<(Nearest, Grid)>, window: Window) -> Self {
        let (nearest, grid) = resampled.unzip();
        let grid = grid.unwrap_or_else(|| opened.grid());
        let letters = crate::axes::letters(grid.axes());
        let voxel_size = VoxelSize::of(grid.axes().iter().filter(|axis| axis.role() != AxisRole::Channel));
        let placement = grid.without_channels().placement;
        let notes = opened.facts.notes.iter().map(Message::to_string).collect();
        Self { path, opened, nearest, grid, placement, letters, notes, voxel_size, window }
    }

    pub(crate) fn into_source(self) -> Source {
        Source { image: self.opened, nearest: self.nearest }
    }

    /// The container's format.
    pub fn format(&self) -> Format {
        self.opened.format
    }

    /// The length of each axis, the channel axis included, in the file's order.
    pub fn shape(&self) -> &[usize] {
        self.grid.shape()
    }

    /// The type of the samples.
    pub fn dtype(&self) -> DType {
        self.opened.dtype
    }

    /// One letter for each axis: `X`, `Y`, `Z`, `T` for time, `C` for channels, or `Q` where the file does not say.
    pub fn axes(&self) -> &str {
        &self.letters
    }

    /// The name, role and step of each axis.
    pub fn named_axes(&self) -> &[NamedAxis] {
        self.grid.axes()
    }

    /// The text that the file records under `key`, as [`WriteOptions::attribute`](crate::WriteOptions::attribute) does.
    pub fn attribute(&self, key: &str) -> Option<&str> {
        record::attribute(&self.opened.facts.attributes, key)
    }

    /// What the metadata says of the channel axis.
    pub fn channels(&self) -> Channels {
        Channels::of(self.named_axes())
    }

    /// The distance between samples, if the metadata gives it for every axis but the channel axis.
    pub fn voxel_size(&self) -> Option<&VoxelSize> {
        self.voxel_size.as_ref()
    }

    /// Whether the file has an alpha channel, which is left out of the shape and the samples.
    pub fn alpha_dropped(&self) -> bool {
        self.opened.facts.alpha_dropped
    }

    /// What the channels are, if there are several and the file says.
    pub fn colour_space(&self) -> Option<ColourSpace> {
        self.opened.facts.colour
    }

    /// What the file calls each channel, if it names any. A name is the file's own text, and may be empty or repeated.
    pub fn channel_names(&self) -> Option<&[String]> {
        let count = if let Channels::Axis(axis) = self.channels() { self.shape()[axis] } else { 1 };
        let names = &self.opened.facts.channel_names[..];
        (names.len() == count && names.iter().any(|name| !name.is_empty())).then_some(names)
    }

    /// The value that the file says stands for a missing sample. It may be NaN.
    pub fn nodata(&self) -> Option<f64> {
        self.opened.facts.nodata
    }

    /// Whether the file marks its missing samples in a mask apart from its channels, as a TIFF or GDAL's `.msk` does.
    /// [`Alpha::Only`](crate::Alpha::Only) reads that mask.
    pub fn has_mask(&self) -> bool {
        self.opened.facts.has_mask
    }

    /// The shape, the axes and the place together, the channel axis included.
    pub fn grid(&self) -> &Grid {
        &self.grid
    }

    /// Where the image lies, if the file says. Its affine has a step for each axis but the channel axis.
    pub fn placement(&self) -> Option<&Placement> {
        self.placement.as_ref()
    }

    /// The code, from 2 to 8, by which TIFF or Exif asks viewers to turn or mirror the image. It is never applied.
    pub fn orientation(&self) -> Option<u8> {
        self.opened.facts.orientation
    }

    /// Which of the file's images this is, counted from 1.
    pub fn series(&self) -> usize {
        self.opened.facts.series.index + 1
    }

    /// How many images the file holds.
    pub fn series_count(&self) -> usize {
        self.opened.facts.series.count
    }

    /// Which level of a pyramid this is. Level 0 is the full resolution.
    pub fn level(&self) -> usize {
        self.opened.facts.level.index
    }

    /// How many levels the image has.
    pub fn level_count(&self) -> usize {
        self.opened.facts.level.count
    }

    /// Whatever else was left out or guessed, in words for the user.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// The [`notes`](Self::notes), for a program that words the options in them in its own terms.
    pub fn note_messages(&self) -> &[Message] {
        &self.opened.facts.notes
    }

    /// The axes, the colours and the nodata value, and how the samples are numbered if they are labels. A job that reads
    /// the image goes by this.
    pub fn description(&self) -> Description {
        let mut description = self.grid.description();
        description.colour_space = self.colour_space();
        description.nodata = self.nodata();
        description.labelling = record::labelling(&self.opened.facts.attributes);
        description
    }

    /// The path of the dataset within an HDF5 file, or of the array within a Zarr group.
    pub fn dataset(&self) -> Option<&str> {
        self.opened.facts.dataset.as_deref()
    }

    /// The files and folders that the image is read from. The first is the one given to [`open`], less any dataset;
    /// slices and linked files follow.
    pub fn sources(&self) -> &[PathBuf] {
        &self.opened.facts.sources
    }

    /// Where the samples are kept: in one place, or in one for each file that gives channels.
    pub(crate) fn stored(&self) -> Vec<Stored> {
        let facts = &self.opened.facts;
        let Some((first, others)) = facts.sources.split_first().filter(|_| facts.parts.is_empty()) else {
            return facts.parts.clone();
        };
        let container = match self.format() {
            Format::Zarr => Container::Zarr,
            Format::Hdf5 if !facts.fills_its_file => Container::Hdf5,
            _ if first.is_dir() => Container::Folder,
            _ => Container::File,
        };
        vec![Stored { container, location: crate::Location::new(first, self.dataset()), others: others.to_vec() }]
    }

    /// Whether writing to `output` would replace all or part of this image, under whatever name or link.
    pub fn is_overwritten_by(&self, output: impl AsRef<Path>) -> bool {
        let mut claims = crate::Claims::new();
        claims.read(self);
        claims.write(output).is_err()
    }

    /// Sets how many bytes slab reads may use for decoding and reading ahead: 32 MiB unless set.
    ///
    /// More saves decoding deep chunks several times in a sweep. One chunk is always decoded whole, whatever the
    /// budget; [`working_memory`](slic_host::SlabSource::working_memory) gives the outcome.
    pub fn set_memory_budget(&mut self, bytes: u64) {
        self.window = Window::new(bytes);
    }

    /// Reads all the samples, on all the threads of the current rayon pool.
    ///
    /// # Errors
    /// If the file is damaged or cannot be read, or the samples do not fit the memory.
    pub fn read_all(&self) -> Result<Pixels> {
        about(&self.path, || match &self.nearest {
            None => Pixels::read(&self.opened),
            Some(nearest) => Pixels::filled(self.shape(), self.dtype(), |out| {
                let all: Vec<_> = self.shape().iter().map(|&len| 0..len).collect();
                let mut window = Window::new(self.window.budget());
                nearest
                    .read(&self.opened, &all, out, &mut |axis, piece, out| window.read(&self.opened, axis, piece, out))
            }),
        })
    }
}

impl fmt::Debug for Image {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Image")
            .field("path", &self.path)
            .field("format", &self.format())
            .field("shape", &self.shape())
            .field("axes", &self.axes())
            .field("dtype", &self.dtype())
            .finish_non_exhaustive()
    }
}
