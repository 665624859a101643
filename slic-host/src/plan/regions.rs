//! What follows from the header of a label array and the options of its regions.

use std::ops::Range;

use slic_kernels::geometry::{Area, Dims, each_axis};
use slic_kernels::regions::index::KeyFormat;
use slic_kernels::regions::missing::MissingSamples;
use slic_kernels::samples::Kind;

use super::filters::described_steps;
use super::label_ids::LabelIds;
use super::{Block, Geometry};
use crate::values::regions::RegionOptions;
use crate::{AxisChoice, AxisRole, DType, Description, Error, Nodata, Remedy, Result, Spacing, message};

/// Checked labels. To the kernels they are one volume, in which a 2D frame has depth 1 and the frames are stacked along
/// `z`. It is cut into slabs of *planes*: the frames if there are several, or else the steps along the first axis that
/// is longer than 1.
#[derive(Clone, Debug)]
pub(crate) struct RegionTask {
    pub shape: Vec<usize>,
    pub kind: Kind,
    pub ids: LabelIds,
    pub frame_axis: Option<usize>,
    pub frames: usize,
    /// The axes of a frame.
    pub axes: usize,
    pub frame: Dims,
    /// The array's axis along which planes are counted.
    pub slab_axis: usize,
    /// Along z, y and x.
    pub spacing: [f64; 3],
    /// The spacing if it was given, or else the labels' own voxel size if they have one.
    pub voxel_size: Option<[f64; 3]>,
    /// What was given for the images.
    pub channel_axis: Option<AxisChoice>,
    nodata: Option<Nodata>,
    /// Whether ids other than the background may be negative: in classes, and in one block of a larger array, whose
    /// background may not be known yet.
    pub takes_negative_ids: bool,
}

/// The labels' axis of frames: the one that is given, or that they were segmented by, or else their time axis.
fn frame_axis(shape: &[usize], description: &Description, given: Option<&AxisChoice>) -> Result<Option<usize>> {
    if let Some(given) = given {
        return description.find_axis("frames", shape, given);
    }
    description.check(shape)?;
    let time = description.axis_of(AxisRole::Time);
    Ok(match description.labelling {
        Some(labelling) => labelling.frame_axis.filter(|&axis| shape.len() > 2 && axis < shape.len()),
        None => time.filter(|_| shape.len() > 2),
    })
}

/// The spacing along z, y and x of the labels' `spatial_axes`. In 2D, that along z is 1.
fn padded_spacing(given: Option<&Spacing>, description: &Description, spatial_axes: &[usize]) -> Result<[f64; 3]> {
    let values = match given {
        None | Some(Spacing::None) => vec![1.0],
        Some(Spacing::Lengths(lengths)) => lengths.0.clone(),
        Some(Spacing::File) => {
            let lacking =
                || message!("the labels have no voxel size for ", Remedy::set("spacing", "file"), "; give numbers");
            description.voxel_size(spatial_axes).ok_or_else(|| Error::input(lacking()))?.lengths
        }
    };
    let axes = spatial_axes.len();
    if ![1, axes].contains(&values.len()) || !values.iter().all(|value| (1e-12..=1e12).contains(value)) {
        let allowed = format!("one value, or one for each of the {axes} axes, from 1e-12 to 1e12");
        return Err(Error::option("spacing", format_args!("{values:?}"), allowed));
    }
    let mut padded = [1.0; 3];
    for (padded, value) in padded[3 - axes..].iter_mut().zip(values.iter().cycle()) {
        *padded = *value;
    }
    Ok(padded)
}

impl RegionTask {
    pub fn new(
        shape: &[usize],
        dtype: DType,
        description: Option<&Description>,
        options: &RegionOptions,
    ) -> Result<Self> {
        let ids = LabelIds::new(dtype, description, options);
        let bare = Description::default();
        let description = description.unwrap_or(&bare);
        let frame_axis = frame_axis(shape, description, options.frames.as_ref())?;
        let spatial_axes: Vec<_> = (0..shape.len()).filter(|&axis| Some(axis) != frame_axis).collect();
        let mut spatial = shape.to_vec();
        let frames = frame_axis.map_or(1, |axis| spatial.remove(axis));
        if !(2..=3).contains(&spatial.len()) || shape.contains(&0) {
            let apart = if frame_axis.is_some() { " apart from the frames'" } else { "" };
            return Err(Error::input(format!(
                "the labels have shape {shape:?}, but must have 2 or 3 axes{apart}, and at least one voxel"
            )));
        }
        let (axes, voxels) = (spatial.len(), Geometry::new(&spatial, Some(None))?.voxels());
        let frame = Dims(each_axis(|axis| (axis + axes).checked_sub(3).map_or(1, |axis| spatial[axis] as u32)));
        if frames.saturating_mul(frame.0[0] as usize) >= 1 << 31 || voxels.saturating_mul(frames as u64) > 1 << 40 {
            return Err(Error::input(format!(
                "the labels of shape {shape:?} are past the limit of 2^40 voxels, or of 2^31 slices in all frames"
            )));
        }
        let longer = || shape.iter().position(|&len| len > 1);
        let spacing = padded_spacing(options.spacing.as_ref(), description, &spatial_axes)?;
        let own_voxel_size = || described_steps(description, shape, &spatial_axes);
        Ok(Self {
            shape: shape.to_vec(),
            kind: dtype.kind(),
            ids,
            frame_axis,
            frames,
            axes,
            frame,
            slab_axis: frame_axis.filter(|_| frames > 1).or_else(longer).unwrap_or(0),
            spacing,
            voxel_size: options.spacing.is_some().then_some(spacing).or_else(own_voxel_size),
            channel_axis: options.channel_axis.clone(),
            nodata: options.nodata,
            takes_negative_ids: false,
        })
    }

    /// Checks an image against the labels, and returns its axis of channels.
    pub fn channel_axis_of(&self, image: &[usize], description: Option<&Description>) -> Result<Option<usize>> {
        let mismatch = format!("the image has shape {image:?}, but the labels have shape {:?}", self.shape);
        if image == self.shape {
            return Ok(None);
        } else if image.len() != self.shape.len() + 1 {
            return Err(Error::input(mismatch));
        }
        let bare = Description::default();
        let description = description.unwrap_or(&bare);
        description.check(image)?;
        let described = description.axis_of(AxisRole::Channel).map_or(-1, usize::cast_signed);
        let choice = self.channel_axis.clone().unwrap_or(AxisChoice::Index(described));
        let axis = description.find_axis("channel_axis", image, &choice)?;
        let mut spatial = image.to_vec();
        let channels = axis.map_or(1, |axis| spatial.remove(axis));
        if spatial != self.shape {
            let option = Remedy::option("channel_axis");
            return Err(Error::input(message!(mismatch, " and ", option, format!(" is {choice}"))));
        }
        if let Some(frames) = self.frame_axis {
            spatial.remove(frames);
        }
        spatial.push(channels);
        Geometry::new(&spatial, Some(Some(-1)))?;
        Ok(axis)
    }

    /// An image's own voxel size along z, y and x, if it has one.
    pub fn voxel_size_of(&self, image: &[usize], description: Option<&Description>) -> Result<Option<[f64; 3]>> {
        let channel_axis = self.channel_axis_of(image, description)?;
        let mut axes: Vec<usize> = (0..image.len()).filter(|&axis| Some(axis) != channel_axis).collect();
        if let Some(frames) = self.frame_axis {
            axes.remove(frames);
        }
        Ok(description.and_then(|description| described_steps(description, image, &axes)))
    }

    /// Which samples are missing in an image of this type, which has so many channels.
    pub fn missing_in(&self, dtype: DType, channels: usize, description: Option<&Description>) -> MissingSamples {
        let value = match (self.nodata, description) {
            (Some(Nodata::None), _) | (None, None) => return MissingSamples::NONE,
            (Some(Nodata::Value(value)), _) => value,
            (None, Some(description)) => description.nodata.unwrap_or(f64::NAN),
        };
        if dtype.bits_of(value).is_none() {
            return MissingSamples::NONE;
        }
        let is_colour = description.is_some_and(|image| image.has_one_colour(channels));
        MissingSamples { value: dtype.nearest(value), channels: if is_colour { channels as u32 } else { 1 } }
    }

    /// Whether the kernels take the voxels in the array's own order.
    pub fn is_in_order(&self) -> bool {
        self.shape[..self.slab_axis].iter().all(|&len| len == 1)
    }

    /// The area of a face across each axis.
    pub fn face_areas(&self) -> [f64; 3] {
        let [z, y, x] = self.spacing;
        [y * x, z * x, z * y]
    }

    pub fn key_format(&self) -> KeyFormat {
        KeyFormat { frame_bits: self.frames.next_power_of_two().ilog2() }
    }

    /// All the frames.
    pub fn image(&self) -> Area {
        Area { origin: [0; 3], dims: self.frame }.with(0, 0..self.frames as u32 * self.frame.0[0])
    }

    pub fn voxels(&self) -> usize {
        self.image().dims.wide_voxels() as usize
    }

    pub fn planes(&self) -> u32 {
        self.shape[self.slab_axis] as u32
    }

    /// The voxels of a plane.
    pub fn plane(&self) -> usize {
        self.voxels() / self.planes() as usize
    }

    /// The kernels' axis along which planes are counted, and a plane's length along it.
    fn stacking(&self) -> (usize, u32) {
        let longer = self.frame.0.iter().position(|&len| len > 1).unwrap_or(0);
        if self.frames > 1 { (0, self.frame.0[0]) } else { (longer, 1) }
    }

    /// The planes that a slab needs on either side for this halo. A frame needs no other.
    pub fn halo_planes(&self, halo: [u32; 3]) -> u32 {
        if self.frames > 1 { 0 } else { halo[self.stacking().0] }
    }

    /// The block of some planes, and all the planes that it holds.
    pub fn slab(&self, planes: Range<u32>, halo: [u32; 3]) -> (Block, Range<u32>) {
        let ((axis, step), halo) = (self.stacking(), self.halo_planes(halo));
        let held = planes.start.saturating_sub(halo)..self.planes().min(planes.end + halo);
        let area = |planes: &Range<u32>| self.image().with(axis, planes.start * step..planes.end * step);
        (Block { core: area(&planes), held: area(&held) }, held)
    }
}
