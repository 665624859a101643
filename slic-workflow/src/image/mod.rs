//! An image in a file, and what its axes and samples mean.

mod computed;
mod facts;
mod label_axes;
mod mask;
mod matching;
mod measured;
mod missing;

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use ndarray::{ArrayD, ArrayViewD, Axis};
use slic_host::{AxisChoice, DType, Input, SlabSource};
use slic_io::{AxisRole, Channels, ColourSpace, Grid, Image, OpenOptions, Pixels, VoxelSize};

pub(crate) use self::computed::{Computed, pieces};
pub use self::facts::Facts;
pub(crate) use self::facts::{notes_on_a_companion, notes_on_reading};
pub(crate) use self::label_axes::LabelAxes;
pub(crate) use self::mask::Mask;
pub(crate) use self::matching::label_grid;
use self::missing::Missing;
use crate::budget::Share;
use crate::error::{Context, Error, Result};
use crate::samples::{Sample, with_sample_type};
use crate::values::Reading;

/// An open image. Its *label axes* are all but that of the channels: those that its labels have.
pub(crate) struct ImageFile {
    pub path: PathBuf,
    pub image: Image,
    pub reading: Reading,
    pub channel_axis: Option<usize>,
    /// The axis whose indices are taken each by itself.
    pub frame_axis: Option<usize>,
    /// The channels that are used, unless that is all.
    pub chosen: Option<Vec<usize>>,
    missing: Missing,
    decoding: Share,
    /// The samples, once [`load`](Self::load) has read them.
    pixels: Option<Pixels>,
}

impl ImageFile {
    /// Reads the header. No axis has a role yet.
    pub fn open(path: &Path, reading: &Reading) -> Result<Self> {
        Self::open_with(path, reading, reading.options())
    }

    /// Opens labels, a mask or scribbles: an image with no channels, whose palette, if any, is left out.
    pub fn open_as_labels(path: &Path, scratch_dir: Option<&PathBuf>) -> Result<Self> {
        let reading = Reading { scratch_dir: scratch_dir.cloned(), ..Reading::default() };
        Self::open_with(path, &reading, reading.options().as_labels(true))
    }

    /// Opens this image's alpha band or its internal mask, for the part that it has been narrowed to.
    pub fn open_alpha(&self) -> Result<Self> {
        let alpha = Self::open_with(&self.path, &self.reading, self.reading.options().alpha(slic_io::Alpha::Only))?;
        alpha.laid_on(&self.label_grid())
    }

    fn open_with(path: &Path, reading: &Reading, options: OpenOptions) -> Result<Self> {
        Ok(Self {
            path: path.to_owned(),
            image: reading.open(path, &options)?,
            reading: reading.clone(),
            channel_axis: None,
            frame_axis: None,
            chosen: None,
            missing: Missing::default(),
            decoding: Share::default(),
            pixels: None,
        })
    }

    /// The channel axis by the engine's rule: the one asked for, or the file's, or else a guess from the shape.
    pub fn find_channel_axis(&self, asked: Option<&AxisChoice>) -> Result<Option<usize>> {
        self.image.description().channel_axis(self.shape(), asked, self.frame_axis).context(self.path.display())
    }

    pub fn label_axes(&self) -> Vec<usize> {
        (0..self.shape().len()).filter(|&axis| Some(axis) != self.channel_axis).collect()
    }

    pub fn label_shape(&self) -> Vec<usize> {
        self.label_axes().into_iter().map(|axis| self.shape()[axis]).collect()
    }

    /// Where this image's labels lie.
    pub fn label_grid(&self) -> Grid {
        label_grid(self.image.grid(), self.channel_axis, self.frame_axis)
    }

    /// The axis of frames, among the label axes.
    pub fn label_frame_axis(&self) -> Option<usize> {
        self.label_axes().into_iter().position(|axis| Some(axis) == self.frame_axis)
    }

    pub fn set_label_frame_axis(&mut self, axis: Option<usize>) {
        self.frame_axis = axis.map(|axis| self.label_axes()[axis]);
    }

    /// The label axes of one frame, or all of them if there are no frames.
    fn axes_in_frame(&self) -> Vec<usize> {
        self.label_axes().into_iter().filter(|&axis| Some(axis) != self.frame_axis).collect()
    }

    /// The channels that are used.
    pub fn channels(&self) -> usize {
        self.chosen.as_ref().map_or(self.all_channels(), Vec::len)
    }

    pub fn all_channels(&self) -> usize {
        self.channel_axis.map_or(1, |axis| self.shape()[axis])
    }

    /// The file's steps along the axes of one frame. It has none if one of those is what the file calls channels.
    pub fn voxel_size(&self) -> Option<VoxelSize> {
        let axes: Vec<_> = self.axes_in_frame().into_iter().map(|axis| &self.image.named_axes()[axis]).collect();
        let has_channels = axes.iter().any(|axis| axis.role() == AxisRole::Channel);
        VoxelSize::of(axes).filter(|_| !has_channels)
    }

    /// What the file says its channels are, unless others were taken for the channels.
    pub fn colour_space(&self) -> Option<ColourSpace> {
        self.image.colour_space().filter(|_| self.has_its_own_channels())
    }

    /// The same for what it calls them.
    pub fn channel_names(&self) -> Option<&[String]> {
        self.image.channel_names().filter(|_| self.has_its_own_channels())
    }

    fn has_its_own_channels(&self) -> bool {
        self.channel_axis.map(Channels::Axis) == Some(self.image.channels())
    }

    pub fn bytes(&self) -> u64 {
        self.shape().iter().product::<usize>() as u64 * self.dtype().size() as u64
    }

    /// Sets the memory for decoding, and frees what has been read ahead.
    pub fn set_decoding(&mut self, share: Share) {
        self.decoding = share;
        self.image.set_memory_budget(share.bytes);
    }

    /// Frees what has been read ahead.
    pub fn rest(&mut self) {
        self.set_decoding(self.decoding);
    }

    /// Reads all the samples into memory.
    pub fn load(&mut self) -> Result<()> {
        if self.pixels.is_none() {
            self.pixels = Some(self.image.read_all()?);
        }
        Ok(())
    }

    pub fn is_loaded(&self) -> bool {
        self.pixels.is_some()
    }

    /// What the engine reads: the loaded samples, or else the file by slabs. The caller describes it.
    pub fn samples(&mut self) -> Result<Input<'_>> {
        if !self.is_loaded() {
            return Ok(Input::from_source(self));
        }
        Ok(with_sample_type!(self.dtype(), T => self.loaded::<T>().into()))
    }

    /// The samples, which must have been loaded and must be `T`s.
    fn loaded<T: Sample>(&self) -> ArrayViewD<'_, T> {
        self.pixels.as_ref().and_then(Pixels::view).expect("samples of this type have been loaded")
    }

    /// As [`loaded`](Self::loaded), with any channels last.
    pub fn loaded_channels_last<T: Sample>(&self) -> ArrayViewD<'_, T> {
        self.loaded().permuted_axes(self.axes_channels_last())
    }

    fn axes_channels_last(&self) -> Vec<usize> {
        self.label_axes().into_iter().chain(self.channel_axis).collect()
    }

    /// A box that has a range along each label axis, as a box of the file with all its channels.
    fn with_all_channels(&self, label_box: &[Range<usize>]) -> Vec<Range<usize>> {
        let mut ranges = label_box.to_vec();
        if let Some(axis) = self.channel_axis {
            ranges.insert(axis, 0..self.shape()[axis]);
        }
        ranges
    }

    /// Lends the samples of a box to `take`, in the file's order of axes. They must be `T`s.
    pub fn with_box<T: Sample, R>(
        &mut self,
        label_box: &[Range<usize>],
        take: impl FnOnce(ArrayViewD<'_, T>) -> R,
    ) -> Result<R> {
        let ranges = self.with_all_channels(label_box);
        if self.is_loaded() {
            return Ok(take(self.loaded().slice_each_axis(|each| ranges[each.axis.index()].clone().into())));
        }
        let shape: Vec<_> = ranges.iter().map(Range::len).collect();
        let len = shape.iter().product::<usize>() * size_of::<T>();
        // Words are aligned for every type of sample.
        let mut words = slic_host::memory::zeroed::<u64>(len.div_ceil(8)).context(self.path.display())?;
        let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..len];
        let swept = self.label_axes().into_iter().find(|&axis| self.shape()[axis] > 1);
        self.image.read_box(swept.unwrap_or(0), &ranges, bytes)?;
        let samples = ArrayViewD::from_shape(shape, bytemuck::checked::cast_slice(bytes));
        Ok(take(samples.expect("the box has so many samples")))
    }

    /// The samples of a box, with a last axis for the channels that are used, even if the image has none.
    pub fn read_f64(&mut self, label_box: &[Range<usize>]) -> Result<ArrayD<f64>> {
        let samples = with_sample_type!(self.dtype(), T => self.with_box(label_box, |part| part.mapv(T::real))?);
        let mut samples = samples.permuted_axes(self.axes_channels_last());
        let last = Axis(label_box.len());
        if self.channel_axis.is_none() {
            samples.insert_axis_inplace(last);
        }
        Ok(if let Some(chosen) = &self.chosen { samples.select(last, chosen) } else { samples })
    }

    /// The file's steps for a request that asks for them.
    pub fn required_voxel_size(&self) -> Result<Vec<f64>> {
        let Some(size) = self.voxel_size() else {
            let cause = format!("{}: the file has no voxel size for ", self.path.display());
            let asked = slic_host::Remedy::set("spacing", "file");
            return Err(Error::input(slic_host::message!(cause, asked, "; give numbers")));
        };
        Ok(size.lengths().to_vec())
    }
}

impl SlabSource for ImageFile {
    fn shape(&self) -> &[usize] {
        self.image.shape()
    }

    fn dtype(&self) -> DType {
        self.image.dtype()
    }

    fn read(&mut self, axis: usize, range: Range<usize>, out: &mut [u8]) -> io::Result<()> {
        self.image.read(axis, range, out)
    }

    fn read_box(&mut self, axis: usize, ranges: &[Range<usize>], out: &mut [u8]) -> io::Result<()> {
        self.image.read_box(axis, ranges, out)
    }

    fn uses_rayon(&self) -> bool {
        true
    }

    fn working_memory(&self) -> u64 {
        self.decoding.counted(self.image.working_memory())
    }
}

/// The box of all of an array.
pub(crate) fn whole(shape: &[usize]) -> Vec<Range<usize>> {
    shape.iter().map(|&len| 0..len).collect()
}
