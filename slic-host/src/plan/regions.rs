//! What follows from the header of a label array and the options of its regions.

use std::ops::Range;

use slic_kernels::geometry::{Area, Dims, each_axis};
use slic_kernels::regions::index::KeyFormat;
use slic_kernels::samples::Kind;

use super::{Block, Geometry};
use crate::values::axis_index;
use crate::values::regions::RegionOptions;
use crate::{DType, Error, Result};

/// Checked labels. To the kernels they are one volume, in which a 2D frame has depth 1 and the frames are stacked along
/// `z`. It is cut into slabs of *planes*: the frames if there are several, or else the steps along the first axis that
/// is longer than 1.
#[derive(Clone, Debug)]
pub(crate) struct RegionTask {
    pub shape: Vec<usize>,
    pub kind: Kind,
    pub frame_axis: Option<usize>,
    pub frames: usize,
    /// The axes of a frame.
    pub axes: usize,
    pub frame: Dims,
    /// The array's axis along which planes are counted.
    pub slab_axis: usize,
    /// Along z, y and x.
    pub spacing: [f64; 3],
    background: Option<i128>,
    pub channel_axis: isize,
    /// The cores of the blocks that a test cuts each slab into, in their order.
    #[cfg(feature = "internals")]
    pub blocks: Vec<Area>,
}

impl RegionTask {
    pub fn new(shape: &[usize], dtype: DType, options: &RegionOptions) -> Result<Self> {
        let frame_axis = options.frames.map(|axis| axis_index("frames", axis, shape)).transpose()?;
        let mut spatial = shape.to_vec();
        let frames = frame_axis.map_or(1, |axis| spatial.remove(axis));
        if !(2..=3).contains(&spatial.len()) || shape.contains(&0) {
            let apart = if frame_axis.is_some() { " apart from the frames'" } else { "" };
            return Err(Error::input(format!(
                "the labels have shape {shape:?}, but must have 2 or 3 axes{apart}, and at least one voxel"
            )));
        }
        if dtype.kind().is_float() {
            return Err(Error::input(format!("the labels are of type {dtype}, but must be integers")));
        }
        let (axes, voxels) = (spatial.len(), Geometry::new(&spatial, Some(None))?.voxels());
        let frame = Dims(each_axis(|axis| (axis + axes).checked_sub(3).map_or(1, |axis| spatial[axis] as u32)));
        if frames.saturating_mul(frame.0[0] as usize) >= 1 << 31 || voxels.saturating_mul(frames as u64) > 1 << 40 {
            return Err(Error::input(format!(
                "the labels of shape {shape:?} are past the limit of 2^40 voxels, or of 2^31 slices in all frames"
            )));
        }
        let longer = || shape.iter().position(|&len| len > 1);
        Ok(Self {
            shape: shape.to_vec(),
            kind: dtype.kind(),
            frame_axis,
            frames,
            axes,
            frame,
            slab_axis: frame_axis.filter(|_| frames > 1).or_else(longer).unwrap_or(0),
            spacing: options.padded_spacing(axes)?,
            background: options.background,
            channel_axis: options.channel_axis,
            #[cfg(feature = "internals")]
            blocks: Vec::new(),
        })
    }

    /// Checks an image against the labels, and returns its axis of channels.
    pub fn channel_axis_of(&self, image: &[usize]) -> Result<Option<usize>> {
        let mismatch = |rest: &str| {
            Error::input(format!("the image has shape {image:?}, but the labels have shape {:?}{rest}", self.shape))
        };
        if image == self.shape {
            return Ok(None);
        } else if image.len() != self.shape.len() + 1 {
            return Err(mismatch(""));
        }
        let (axis, mut spatial) = (axis_index("channel_axis", self.channel_axis, image)?, image.to_vec());
        let channels = spatial.remove(axis);
        if spatial != self.shape {
            return Err(mismatch(&format!(" and channel_axis is {}", self.channel_axis)));
        }
        self.frame_axis.map(|axis| spatial.remove(axis));
        Geometry::new(&[&spatial[..], &[channels]].concat(), Some(Some(-1))).map(|_| Some(axis))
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

    /// The id that a label's bits stand for.
    pub fn id(&self, label: u64) -> i128 {
        i128::from(self.kind.key(label)) - i128::from(self.kind.key(0))
    }

    /// The bits of the background's label, if the labels' type has that id.
    pub fn background(&self) -> Option<u64> {
        let bits = self.background.map(|id| id as u64 & u64::MAX >> (64 - self.kind.bits()));
        bits.filter(|&bits| Some(self.id(bits)) == self.background)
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
