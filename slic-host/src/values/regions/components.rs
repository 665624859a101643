//! How classes are cut into objects.

use ndarray::{Array1, ArrayView1};

use super::{Background, RegionOptions};
use crate::{AxisChoice, AxisRole, Description, Error, Nodata, Result};

/// The greatest size that an option may give. A part's size has 31 bits on the device.
const MOST_VOXELS: u32 = 2_000_000_000;

/// The options of [`Engine::components`](crate::Engine::components).
///
/// Each field has a method of its name, which says what it means.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
#[must_use]
#[allow(missing_docs)]
pub struct ComponentOptions {
    pub min_size: u32,
    pub fill_holes: u32,
    pub background: Option<Background>,
    pub frames: Option<AxisChoice>,
    pub nodata: Option<Nodata>,
}

impl ComponentOptions {
    /// The defaults: 0 is the background, and nothing is dropped or filled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Makes the parts of fewer voxels than this background.
    pub fn min_size(self, voxels: u32) -> Self {
        Self { min_size: voxels, ..self }
    }

    /// Gives each part of the background that has at most this many voxels, and touches only one class, to that class. It
    /// follows [`min_size`](Self::min_size), so a speck of one class within another is filled too.
    pub fn fill_holes(self, voxels: u32) -> Self {
        Self { fill_holes: voxels, ..self }
    }

    /// The value that makes no objects. The default is 0, or for labels that record their first, the one before it.
    pub fn background(self, value: impl Into<i128>) -> Self {
        Self { background: Some(Background::Id(value.into())), ..self }
    }

    /// Makes objects of every value, 0 and the nodata value included.
    pub fn no_background(self) -> Self {
        Self { background: Some(Background::None), ..self }
    }

    /// Takes each index along this axis as a frame, whose objects count from 1. The default is that of
    /// [`RegionOptions::frames`].
    pub fn frames(self, axis: impl Into<AxisChoice>) -> Self {
        Self { frames: Some(axis.into()), ..self }
    }

    /// The value of missing voxels, which are background, in place of the one in the classes' description.
    pub fn nodata(self, value: impl Into<Nodata>) -> Self {
        Self { nodata: Some(value.into()), ..self }
    }

    /// Checks the sizes and the classes' header, and gives the options with which each class is a region.
    pub(crate) fn of_regions(&self, shape: &[usize], classes: Option<&Description>) -> Result<RegionOptions> {
        for (name, voxels) in [("min_size", self.min_size), ("fill_holes", self.fill_holes)] {
            if voxels > MOST_VOXELS {
                return Err(Error::option(name, voxels, format_args!("at most {MOST_VOXELS}")));
            }
        }
        if let Some(axis) = classes.and_then(|classes| classes.axis_of(AxisRole::Channel))
            && let Some(channels @ 2..) = shape.get(axis)
        {
            let cure = "give each class one value, not a colour";
            return Err(Error::input(format!("the classes have {channels} channels, but must have none; {cure}")));
        }
        let records_its_first = classes.is_some_and(|classes| classes.labelling.is_some());
        Ok(RegionOptions {
            background: self.background.or((!records_its_first).then_some(Background::Id(0))),
            frames: self.frames.clone(),
            nodata: self.nodata,
            ..RegionOptions::new()
        })
    }
}

/// What [`Engine::components`](crate::Engine::components) found.
#[derive(Clone, Debug, PartialEq)]
pub struct Components {
    pub(crate) counts: Array1<u32>,
    pub(crate) frame_axis: Option<usize>,
}

impl Components {
    /// The number of objects in each frame. Classes without frames are one frame.
    pub fn counts(&self) -> ArrayView1<'_, u32> {
        self.counts.view()
    }

    /// The axis that was taken for the frames, if any was.
    pub fn frame_axis(&self) -> Option<usize> {
        self.frame_axis
    }
}
