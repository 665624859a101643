//! An array of frames, each of which is an image of its own.

use super::geometry::MAX_VOXELS;
use super::{Geometry, Selection};
use crate::values::axis_index;
use crate::{Error, Options, Remedy, Result, message};

/// Each has a summary.
const MAX_FRAMES: usize = 1 << 24;

pub(crate) struct Stack {
    /// The array's axis along which the frames lie, and their number.
    pub axis: usize,
    pub frames: usize,
    /// The array's axis of channels.
    pub channel_axis: Option<usize>,
    /// That of one frame, as the array has it.
    pub geometry: Geometry,
}

impl Stack {
    /// The stack that the options make of an array of this shape, if they ask for frames.
    pub fn of(options: &Options, shape: &[usize]) -> Result<Option<Self>> {
        let Some(asked) = options.frame_index()? else {
            if options.track {
                return Err(Error::option("track", true, message!("false without ", Remedy::option("frames"))));
            }
            return Ok(None);
        };
        if !(3..=5).contains(&shape.len()) {
            return Err(Error::input(format!(
                "the image has shape {shape:?}, but must have an axis of frames, 2 or 3 spatial axes and at most one of channels"
            )));
        }
        let axis = axis_index("frames", asked, shape)?;
        let in_frame = |given: isize| match axis_index("channel_axis", given, shape)? {
            same if same == axis => Err(Error::option("channel_axis", given, "another axis than that of the frames")),
            other => Ok((other - usize::from(other > axis)) as isize),
        };
        let channel_axis = options.channel_index()?.map(|given| given.map(in_frame).transpose()).transpose()?;
        let mut frame = shape.to_vec();
        let frames = frame.remove(axis);
        let geometry = Geometry::new(&frame, channel_axis)
            .map_err(|error| error.in_context(format_args!("with frames along axis {axis} of shape {shape:?}")))?;
        if !(1..=MAX_FRAMES).contains(&frames) || frames as u128 * u128::from(geometry.voxels()) > MAX_VOXELS {
            return Err(Error::input(format!(
                "the stack of shape {shape:?} must have from 1 to 2^24 frames, and at most 2^40 voxels"
            )));
        }
        let channel_axis = geometry.channel_axis.map(|channels| channels + usize::from(channels >= axis));
        Ok(Some(Self { axis, frames, channel_axis, geometry }))
    }

    /// The labels' axis along which the frames lie.
    pub fn label_axis(&self) -> usize {
        self.axis - usize::from(self.channel_axis.is_some_and(|channels| channels < self.axis))
    }

    pub fn label_shape(&self) -> Vec<usize> {
        let mut shape = self.geometry.spatial.clone();
        shape.insert(self.label_axis(), self.frames);
        shape
    }
}

impl Options {
    /// The shape of the labels for an image of this shape.
    ///
    /// # Errors
    /// If the options do not suit that shape.
    pub fn label_shape(&self, image_shape: &[usize]) -> Result<Vec<usize>> {
        if let Some(selection) = Selection::of(self, image_shape)? {
            return selection.options.label_shape(&selection.shape());
        }
        match Stack::of(self, image_shape)? {
            Some(stack) => Ok(stack.label_shape()),
            None => Ok(Geometry::new(image_shape, self.channel_index()?)?.spatial),
        }
    }

    /// The axis that is taken for the channels in an image of this shape.
    ///
    /// # Errors
    /// If the options do not suit that shape.
    pub fn channel_axis_of(&self, image_shape: &[usize]) -> Result<Option<usize>> {
        match Stack::of(self, image_shape)? {
            Some(stack) => Ok(stack.channel_axis),
            None => Ok(Geometry::new(image_shape, self.channel_index()?)?.channel_axis),
        }
    }
}
