//! The image's axes, as the caller, scikit-image and the kernels each see them.

use std::ops::Range;

use slic_kernels::geometry::{Area, Dims, each_axis};

use crate::values::{axis_index, has_channels_last};
use crate::{Error, PerAxis, Result};

const MAX_CHANNELS: usize = 4096;
const MAX_AXIS: usize = 1 << 28;
pub(super) const MAX_VOXELS: u128 = 1 << 40;

/// Axes come in three orders. The *array's* are the caller's. *Padded* axes are scikit-image's (z, y, x), with z of
/// length 1 in 2D. The *kernels'* axes are those with any of length 1 moved to the middle, so that slabs are always cut
/// along the first and rows lie along the last; raster order is the same in all.
#[derive(Clone, Debug)]
pub(crate) struct Geometry {
    /// The shape of the labels.
    pub spatial: Vec<usize>,
    pub channel_axis: Option<usize>,
    pub channels: u32,
    /// The lengths of the kernels' axes.
    pub shape: [u32; 3],
    /// The padded axis that each of the kernels' axes is.
    pub order: [usize; 3],
}

impl Geometry {
    /// `channel_axis` is `None` to infer it from the shape.
    pub fn new(shape: &[usize], channel_axis: Option<Option<isize>>) -> Result<Self> {
        let rank = shape.len();
        let inferred = has_channels_last(shape).then_some(-1);
        if !(2..=4).contains(&rank) {
            return Err(Error::input(format!(
                "the image has shape {shape:?}, but must have 2 or 3 spatial axes and at most one of channels"
            )));
        }
        let channel_axis = match channel_axis.unwrap_or(inferred) {
            None if rank == 4 => {
                return Err(Error::option(
                    "channel_axis",
                    "none",
                    format_args!("an axis, since shape {shape:?} has four"),
                ));
            }
            Some(axis) if rank == 2 => {
                return Err(Error::option(
                    "channel_axis",
                    axis,
                    format_args!("none, since shape {shape:?} has only two axes"),
                ));
            }
            axis => axis.map(|axis| axis_index("channel_axis", axis, shape)).transpose()?,
        };
        let mut spatial = shape.to_vec();
        let channels = channel_axis.map_or(1, |axis| spatial.remove(axis));
        let longest = spatial.iter().copied().max().unwrap_or(0);
        let voxels = || spatial.iter().map(|&len| len as u128).product::<u128>();
        let fault = if shape.contains(&0) {
            Some("is empty".to_owned())
        } else if channels > MAX_CHANNELS {
            Some(format!("has {channels} channels, and the limit is {MAX_CHANNELS}; check channel_axis"))
        } else if longest > MAX_AXIS {
            Some("has an axis longer than the limit of 2^28".to_owned())
        } else if voxels() > MAX_VOXELS || voxels() * longest as u128 > u64::MAX.into() {
            Some("is past the limit of 2^40 voxels, or of 2^64 for voxels times the longest axis".to_owned())
        } else {
            None
        };
        if let Some(fault) = fault {
            return Err(Error::input(format!("the image of shape {shape:?} {fault}")));
        }
        let padded = each_axis(|axis| (axis + spatial.len()).checked_sub(3).map_or(1, |axis| spatial[axis] as u32));
        let (long, short): (Vec<_>, Vec<_>) = (0..3).partition(|&axis| padded[axis] > 1);
        let order: Vec<_> = long.iter().take(1).chain(&short).chain(long.iter().skip(1)).collect();
        let order = each_axis(|axis| *order[axis]);
        Ok(Self { spatial, channel_axis, channels: channels as u32, shape: order.map(|axis| padded[axis]), order })
    }

    pub fn voxels(&self) -> u64 {
        self.plane() * u64::from(self.shape[0])
    }

    pub fn plane(&self) -> u64 {
        u64::from(self.shape[1]) * u64::from(self.shape[2])
    }

    /// Whether it has at most two axes that are longer than a voxel.
    pub fn is_flat(&self) -> bool {
        self.shape[1] == 1
    }

    pub fn planes(&self) -> Range<u32> {
        0..self.shape[0]
    }

    pub fn dims(&self) -> Dims {
        Dims(self.shape)
    }

    /// The area of some whole planes.
    pub fn slab(&self, planes: Range<u32>) -> Area {
        Area { origin: [0; 3], dims: self.dims() }.with(0, planes)
    }

    /// Which spatial axis one of the kernels' axes is, unless it is 2D's padding.
    pub fn spatial_axis(&self, axis: usize) -> Option<usize> {
        (self.order[axis] + self.spatial.len()).checked_sub(3)
    }

    /// The spatial axis along which slabs are cut.
    pub fn slab_axis(&self) -> usize {
        self.spatial_axis(0).unwrap_or(0)
    }

    /// The position in the labels of a voxel.
    pub fn position(&self, mut voxel: u64) -> Vec<u64> {
        let mut position = vec![0; self.spatial.len()];
        for (at, &len) in position.iter_mut().zip(&self.spatial).rev() {
            (*at, voxel) = (voxel % len as u64, voxel / len as u64);
        }
        position
    }

    /// An option's values along the kernels' axes. If it has one for each axis, 2D's padding gets `padding`.
    pub fn per_axis(&self, name: &str, PerAxis(values): &PerAxis, padding: f64) -> Result<[f64; 3]> {
        match values[..] {
            [value] => Ok([value; 3]),
            _ if values.len() == self.spatial.len() => {
                Ok(each_axis(|axis| self.spatial_axis(axis).map_or(padding, |axis| values[axis])))
            }
            _ => Err(Error::option(
                name,
                format_args!("{values:?}"),
                format_args!("one value, or one for each of the {} spatial axes", self.spatial.len()),
            )),
        }
    }
}
