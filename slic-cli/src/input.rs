//! An input file, and what its axes mean.

use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use ndarray::{ArrayD, ArrayViewD, Axis};
use slic_host::{Options, SlabSource};
use slic_io::{AxisRole, Channels, Image, NamedAxis, Pixels, Sample, WriteOptions};

use crate::args::ChannelAxis;
use crate::failure::WrongCall;
use crate::samples::{self, with_sample_type};

pub struct Input {
    pub path: PathBuf,
    pub image: Image,
    pub channel_axis: Option<usize>,
    /// The samples, once [`load`](Self::load) has read them.
    pixels: Option<Pixels>,
}

impl Input {
    /// Reads the header. The channel axis is the one asked for, or the file's, or else follows from the shape.
    pub fn open(path: &Path, asked: Option<ChannelAxis>) -> Result<Self> {
        Self::open_up_to(3, path, asked)
    }

    /// As [`open`](Self::open), but there may be an axis of frames besides three in space.
    pub fn open_with_frames(path: &Path, asked: Option<ChannelAxis>) -> Result<Self> {
        Self::open_up_to(4, path, asked)
    }

    fn open_up_to(most_axes: usize, path: &Path, asked: Option<ChannelAxis>) -> Result<Self> {
        let image = slic_io::open(path)?;
        let channel_axis = channel_axis(image.shape(), image.channels(), asked, most_axes);
        let channel_axis = channel_axis.with_context(|| path.display().to_string())?;
        Ok(Self { path: path.to_owned(), image, channel_axis, pixels: None })
    }

    /// Opens labels, a mask or scribbles: an image with no channels, whose palette, if any, is left out.
    pub fn open_labels(path: &Path) -> Result<Self> {
        Self::open_with_frames(path, Some(ChannelAxis::None))
    }

    pub fn load(&mut self) -> Result<()> {
        self.pixels = Some(self.image.read_all()?);
        Ok(())
    }

    pub fn bytes(&self) -> u64 {
        self.image.shape().iter().product::<usize>() as u64 * self.image.dtype().size() as u64
    }

    /// What a job reads: the loaded samples, or else the file by slabs.
    pub fn samples(&mut self) -> Result<slic_host::Input<'_>> {
        if self.pixels.is_none() {
            return Ok(slic_host::Input::from_source(&mut self.image));
        }
        Ok(with_sample_type!(self.image.dtype(), T => self.view::<T>()?.into()))
    }

    /// The loaded samples, which must be `T`s.
    fn view<T: Sample>(&self) -> Result<ArrayViewD<'_, T>> {
        self.pixels.as_ref().and_then(Pixels::view).context("the samples are not loaded")
    }

    pub fn view_channels_last<T: Sample>(&self) -> Result<ArrayViewD<'_, T>> {
        Ok(self.view()?.permuted_axes(self.axes_channels_last()))
    }

    /// Where the loaded samples are not zero.
    pub fn nonzero(&self) -> Result<ArrayD<bool>> {
        Ok(with_sample_type!(self.image.dtype(), T => self.view::<T>()?.mapv(|value| value != T::default())))
    }

    /// The shape of the labels.
    pub fn spatial_shape(&self) -> Vec<usize> {
        self.spatial_axes().map(|axis| self.image.shape()[axis]).collect()
    }

    pub fn channels(&self) -> usize {
        self.channel_axis.map_or(1, |axis| self.image.shape()[axis])
    }

    /// The file's voxel size, unless `--channel-axis` has changed which axes are spatial.
    pub fn voxel_size(&self) -> Option<&slic_io::VoxelSize> {
        let same_axes = !matches!(self.image.channels(), Channels::Axis(axis) if Some(axis) != self.channel_axis);
        self.image.voxel_size().filter(|size| same_axes && size.lengths().len() == self.spatial_axes().count())
    }

    /// The axes of the labels.
    pub fn axes(&self) -> Vec<NamedAxis> {
        let axes = self.spatial_axes().map(|axis| &self.image.named_axes()[axis]);
        // `--channel-axis` may have made the file's channels an axis in space.
        axes.map(|axis| if axis.role() == AxisRole::Channel { NamedAxis::default() } else { axis.clone() }).collect()
    }

    /// Carries all that the file says of its axes and its place over to an output of the labels' shape. For a crop, add
    /// [`WriteOptions::offset`].
    pub fn write_options(&self) -> WriteOptions {
        WriteOptions::new().axes(self.axes())
    }

    /// A range along one spatial axis, with a channel axis last.
    pub fn read_f64(&mut self, spatial_axis: usize, range: Range<usize>) -> Result<ArrayD<f64>> {
        let order = self.axes_channels_last();
        let (axis, dtype, mut shape) = (order[spatial_axis], self.image.dtype(), self.image.shape().to_vec());
        let mut words: Vec<u64>;
        let (bytes, range) = if let Some(pixels) = &self.pixels {
            (pixels.as_bytes(), range)
        } else {
            shape[axis] = range.len();
            let len = shape.iter().product::<usize>() * dtype.size();
            words = vec![0; len.div_ceil(8)];
            let bytes = &mut bytemuck::cast_slice_mut(&mut words)[..len];
            self.image.read(axis, range.clone(), bytes)?;
            (&*bytes, 0..range.len())
        };
        let values = with_sample_type!(dtype, T => {
            let array = ArrayViewD::<T>::from_shape(shape, bytemuck::checked::cast_slice(bytes))?;
            array.slice_axis(Axis(axis), range.into()).mapv(samples::ToF64::to_f64)
        });
        let values = values.permuted_axes(order);
        Ok(if self.channel_axis.is_some() { values } else { values.insert_axis(Axis(self.image.shape().len())) })
    }

    fn axes_channels_last(&self) -> Vec<usize> {
        self.spatial_axes().chain(self.channel_axis).collect()
    }

    fn spatial_axes(&self) -> impl Iterator<Item = usize> {
        (0..self.image.shape().len()).filter(|&axis| Some(axis) != self.channel_axis)
    }
}

fn channel_axis(
    shape: &[usize],
    metadata: Channels,
    asked: Option<ChannelAxis>,
    most_axes: usize,
) -> Result<Option<usize>> {
    let rank = shape.len();
    let axis = match (asked, metadata) {
        (Some(ChannelAxis::Axis(axis)), _) => {
            let index = if axis < 0 { rank.checked_add_signed(axis) } else { Some(axis as usize) };
            let wrong = || WrongCall(format!("--channel-axis {axis} is out of range for the shape {shape:?}"));
            Some(index.filter(|&index| index < rank).ok_or_else(wrong)?)
        }
        (Some(ChannelAxis::None), _) | (None, Channels::None) => None,
        (None, Channels::Axis(axis)) => Some(axis),
        (None, _) if (2..=4).contains(&rank) => Options::new().channel_axis_of(shape)?,
        (None, _) => None,
    };
    let spatial = rank - usize::from(axis.is_some());
    if !(2..=most_axes).contains(&spatial) {
        let hint = if rank == 4 || (rank == 2 && axis.is_some()) { "; see --channel-axis" } else { "" };
        bail!("SLIC needs 2 or 3 spatial axes, and the shape {shape:?} has {spatial}{hint}");
    }
    Ok(axis)
}
