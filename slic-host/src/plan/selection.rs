//! The part of an array that a job's crop and choice of channels leave.

use std::ops::Range;

use super::Stack;
use crate::{Crop, Error, Options, Remedy, Result, message};

pub(crate) struct Selection {
    /// What is kept along each of the array's axes. Along that of the channels, it is the span of the chosen ones.
    pub ranges: Vec<Range<usize>>,
    pub channel_axis: Option<usize>,
    /// The chosen channels, counted within their span, unless they are all of it in order.
    pub picks: Option<Vec<usize>>,
    pub frame_axis: Option<usize>,
    whole: Vec<usize>,
    /// The options of a job on the part alone.
    pub options: Options,
}

impl Selection {
    /// The part of an array of this shape that the options ask for, if they ask for one.
    pub fn of(options: &Options, shape: &[usize]) -> Result<Option<Self>> {
        options.selects().then(|| Self::new(options, shape)).transpose()
    }

    /// The part that the options ask for, which may be the whole array.
    pub fn new(options: &Options, shape: &[usize]) -> Result<Self> {
        options.validate()?;
        let mut selection = Self::whole(options, shape)?;
        if let Some(crop) = &options.crop {
            selection.crop(crop)?;
        }
        if let Some(channels) = &options.channels {
            selection.choose(channels)?;
        }
        Ok(selection)
    }

    /// All of the array.
    fn whole(options: &Options, shape: &[usize]) -> Result<Self> {
        // Limits apply to the part. Lengths above 3 tell nothing of the axes, so a small array has the same ones.
        let small = Vec::from_iter(shape.iter().map(|&len| len.min(4)));
        let channel_axis = options.channel_axis_of(&small).or_else(|_| options.channel_axis_of(shape))?;
        let frame_axis = Stack::of(options, &small)?.map(|stack| stack.axis);
        let plain = Options { crop: None, channels: None, ..options.clone() };
        Ok(Self {
            ranges: shape.iter().map(|&len| 0..len).collect(),
            channel_axis,
            picks: None,
            frame_axis,
            whole: shape.to_vec(),
            // The part's shape might suggest another axis.
            options: plain.channel_axis(channel_axis.map(|axis| axis as isize)),
        })
    }

    /// The axes of the labels, or of one frame's.
    pub fn label_axes(&self, with_frames: bool) -> Vec<usize> {
        let is_left_out = |axis| axis == self.channel_axis || (axis == self.frame_axis && !with_frames);
        (0..self.whole.len()).filter(|&axis| !is_left_out(Some(axis))).collect()
    }

    fn crop(&mut self, crop: &Crop) -> Result<()> {
        let shape = &self.whole;
        let spatial = self.label_axes(false).len();
        let axes = self.label_axes(crop.0.len() > spatial);
        if crop.0.len() != axes.len() {
            let allowed = format!("a range for each of the {spatial} spatial axes of shape {shape:?}");
            return Err(Error::option("crop", crop, allowed));
        }
        for (&[start, end], axis) in crop.0.iter().zip(axes) {
            let len = shape[axis];
            let index = |at: isize| if at < 0 { len.checked_add_signed(at) } else { Some(at.cast_unsigned()) };
            match (start.map_or(Some(0), index), end.map_or(Some(len), index)) {
                (Some(start), Some(end)) if start < end && end <= len => self.ranges[axis] = start..end,
                _ => {
                    let allowed = format!("within 0:{len} and not empty along axis {axis} of shape {shape:?}");
                    return Err(Error::option("crop", crop, allowed));
                }
            }
        }
        Ok(())
    }

    fn choose(&mut self, channels: &[usize]) -> Result<()> {
        let (shape, span) = (&self.whole, span(channels));
        let count = self.channel_axis.map_or(1, |axis| shape[axis]);
        if span.end > count {
            let allowed = match self.channel_axis {
                Some(axis) => format!("from 0 to {}, along axis {axis} of shape {shape:?}", count - 1).into(),
                None => message!(
                    format!("left out, since shape {shape:?} has no channel axis; see "),
                    Remedy::option("channel_axis"),
                ),
            };
            return Err(Error::option("channels", format_args!("{channels:?}"), allowed));
        }
        if !channels.iter().copied().eq(span.clone()) {
            self.picks = Some(channels.iter().map(|channel| channel - span.start).collect());
        }
        self.channel_axis.into_iter().for_each(|axis| self.ranges[axis] = span.clone());
        Ok(())
    }

    pub fn shape(&self) -> Vec<usize> {
        let mut shape = Vec::from_iter(self.ranges.iter().map(Range::len));
        self.channel_axis.zip(self.picks.as_ref()).into_iter().for_each(|(axis, picks)| shape[axis] = picks.len());
        shape
    }

    /// The samples in one plane of one frame, with the whole span of channels.
    pub fn plane_samples(&self) -> usize {
        let axes = self.label_axes(false).into_iter().skip_while(|&axis| self.ranges[axis].len() == 1).skip(1);
        axes.chain(self.channel_axis).fold(1, |samples, axis| samples.saturating_mul(self.ranges[axis].len()))
    }

    /// What is kept of a mask. It may be that of all frames or of one, and of the whole array or of the part already.
    pub fn of_mask(&self, mask: &[usize]) -> Result<Vec<Range<usize>>> {
        let lengths = |axes: &[usize], shape: &[usize]| Vec::from_iter(axes.iter().map(|&axis| shape[axis]));
        for axes in [true, false].map(|with_frames| self.label_axes(with_frames)) {
            if mask == lengths(&axes, &self.whole) {
                return Ok(axes.iter().map(|&axis| self.ranges[axis].clone()).collect());
            } else if mask == lengths(&axes, &self.shape()) {
                return Ok(mask.iter().map(|&len| 0..len).collect());
            }
        }
        let [whole, part] = [&self.whole, &self.shape()].map(|shape| lengths(&self.label_axes(true), shape));
        let other = if part == whole { String::new() } else { format!(", or its part's, {part:?}") };
        Err(Error::input(format!("the mask has shape {mask:?}, but must have the image's, {whole:?}{other}")))
    }
}

/// From the least to the greatest.
fn span(channels: &[usize]) -> Range<usize> {
    let (least, greatest) = (channels.iter().min(), channels.iter().max());
    least.map_or(0, |&least| least)..greatest.map_or(0, |greatest| greatest.saturating_add(1))
}
