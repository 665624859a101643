//! An open image: its metadata, and reads of all or part of it.

use std::ops::Range;
use std::path::{Path, PathBuf};
use std::{fmt, io};

use slic_host::{DType, SlabSource};

use crate::error::{Result, about, invalid};
use crate::read::{self, Opened, Window};
use crate::{Channels, Format, NamedAxis, Pixels, VoxelSize};

const DEFAULT_BUDGET: u64 = 32 << 20;

/// Opens an image and checks its header. No samples are read yet.
///
/// `path` is a file, a folder of slices or a Zarr store. A dataset within an HDF5 file, or an array within a Zarr
/// group, follows a colon: `scan.nxs:/entry/data/data`.
pub fn open(path: impl AsRef<Path>) -> Result<Image> {
    let path = path.as_ref();
    let opened = about(path, || read::open(path))?;
    Ok(Image { path: path.to_owned(), opened, window: Window::new(DEFAULT_BUDGET) })
}

/// An image in a file, made by [`open`]. Read it whole with [`read_all`](Self::read_all), or give it to a job as a
/// [`SlabSource`].
pub struct Image {
    path: PathBuf,
    opened: Opened,
    window: Window,
}

impl Image {
    /// The container's format.
    pub fn format(&self) -> Format {
        self.opened.format
    }

    /// The length of each axis, the channel axis included, in the file's order.
    pub fn shape(&self) -> &[usize] {
        &self.opened.shape
    }

    /// The type of the samples.
    pub fn dtype(&self) -> DType {
        self.opened.dtype
    }

    /// One letter for each axis: `X`, `Y`, `Z`, `T` for time, `C` for channels, or `Q` where the file does not say.
    pub fn axes(&self) -> &str {
        &self.opened.axes
    }

    /// The name, role and step of each axis.
    pub fn named_axes(&self) -> &[NamedAxis] {
        &self.opened.named_axes
    }

    /// The text that the file records under `key`, as [`WriteOptions::attribute`](crate::WriteOptions::attribute) does.
    pub fn attribute(&self, key: &str) -> Option<&str> {
        self.opened.attributes.iter().find(|(known, _)| known == key).map(|(_, text)| text.as_str())
    }

    /// What the metadata says of the channel axis.
    pub fn channels(&self) -> Channels {
        Channels::of(self.axes())
    }

    /// The distance between samples, if the metadata gives it for every axis but the channel axis.
    pub fn voxel_size(&self) -> Option<&VoxelSize> {
        self.opened.voxel_size.as_ref()
    }

    /// Whether the file has an alpha channel, which is left out of the shape and the samples.
    pub fn alpha_dropped(&self) -> bool {
        self.opened.alpha_dropped
    }

    /// The path of the dataset within an HDF5 file, or of the array within a Zarr group.
    pub fn dataset(&self) -> Option<&str> {
        self.opened.dataset.as_deref()
    }

    /// The files and folders that the image is read from. The first is the one given to [`open`], less any dataset;
    /// slices and linked files follow.
    pub fn sources(&self) -> &[PathBuf] {
        &self.opened.sources
    }

    /// Whether writing to `output` would replace all or part of this image, under whatever name or link.
    pub fn is_overwritten_by(&self, output: impl AsRef<Path>) -> bool {
        crate::write::replaces(output.as_ref(), self)
    }

    /// Sets how many bytes slab reads may use for decoding and reading ahead: 32 MiB unless set.
    ///
    /// More saves decoding deep chunks several times in a sweep. One chunk is always decoded whole, whatever the
    /// budget; [`SlabSource::working_memory`] gives the outcome.
    pub fn set_memory_budget(&mut self, bytes: u64) {
        self.window = Window::new(bytes);
    }

    /// Reads all the samples, on all the threads of the current rayon pool.
    pub fn read_all(&self) -> Result<Pixels> {
        about(&self.path, || Pixels::read(&self.opened))
    }

    fn check_box(&self, axis: usize, ranges: &[Range<usize>], bytes: usize) -> io::Result<()> {
        let shape = self.shape();
        let within = ranges.iter().zip(shape).all(|(range, &len)| range.start <= range.end && range.end <= len);
        let size = || ranges.iter().map(Range::len).product::<usize>() * self.dtype().size();
        if axis < shape.len() && ranges.len() == shape.len() && within && bytes == size() {
            return Ok(());
        }
        Err(invalid(format!("{ranges:?}, across axis {axis} of shape {shape:?}, is no box of {bytes} bytes")))
    }
}

impl SlabSource for Image {
    fn shape(&self) -> &[usize] {
        self.shape()
    }

    fn dtype(&self) -> DType {
        self.dtype()
    }

    fn read(&mut self, axis: usize, range: Range<usize>, out: &mut [u8]) -> io::Result<()> {
        let along = |(other, &len)| if other == axis { range.clone() } else { 0..len };
        let slab: Vec<_> = self.shape().iter().enumerate().map(along).collect();
        self.read_box(axis, &slab, out)
    }

    fn read_box(&mut self, axis: usize, ranges: &[Range<usize>], out: &mut [u8]) -> io::Result<()> {
        about(&self.path, || self.check_box(axis, ranges, out.len()))?;
        Ok(about(&self.path, || self.window.read(&self.opened, axis, ranges, out))?)
    }

    fn working_memory(&self) -> u64 {
        self.window.memory(&self.opened)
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
