//! The one rule that completes a job's options from its image's shape and description. Given options win.

use std::ops::Range;

use super::voxel_size::Space;
use super::{Selection, axes};
use crate::values::Missing;
use crate::{
    AxisChoice, AxisRole, ColourSpace, Crop, DType, Description, IntensityRange, Labelling, Message, Mode, Nodata,
    Options, Remedy, Result, Spacing, Summary, message,
};

/// The compactness that suits Lab's own units.
const LAB_COMPACTNESS: f64 = 10.0;

/// Options that have been completed for one image. It comes from [`Options::complete`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Completed {
    /// The options, with axes as numbers and lengths in voxels. Completing them again changes nothing.
    pub options: Options,
    /// What was taken from the description, and the options that decide otherwise.
    pub notes: Vec<Message>,
    /// The image's axis of channels.
    pub channel_axis: Option<usize>,
    /// The image's axis of frames.
    pub frame_axis: Option<usize>,
    /// The labels' axis of frames.
    pub label_frame_axis: Option<usize>,
    /// The shape of the labels.
    pub label_shape: Vec<usize>,
    /// The part of the image that is segmented, along each axis of the labels, if a crop was given.
    pub crop: Option<Vec<Range<usize>>>,
    /// The image's voxel size in its own unit, if the spacing was taken from it.
    voxel_size: Option<Vec<f64>>,
}

impl Options {
    /// Fills in the options that were not given from what an image of this shape says of itself: its axes, its colour
    /// space, its nodata value and its voxel size. Every job does this first, so call it only to learn the outcome.
    ///
    /// ```
    /// use slic_host::{Description, Options};
    ///
    /// let description = Description::named(["t", "z", "c", "y", "x"]);
    /// let completed = Options::new().complete(&[5, 20, 2, 64, 48], Some(&description))?;
    /// assert_eq!((completed.frame_axis, completed.channel_axis), (Some(0), Some(2)));
    /// assert_eq!(completed.label_shape, [5, 20, 64, 48]);
    /// # Ok::<(), slic_host::Error>(())
    /// ```
    ///
    /// # Errors
    /// If an option is out of range or does not suit the image, or the image has too few or too many axes, or a short
    /// one that may as well hold channels.
    pub fn complete(&self, shape: &[usize], description: Option<&Description>) -> Result<Completed> {
        self.validate()?;
        let mut options = self.clone();
        if let Some(description) = description {
            axes::take_described(&mut options, shape, description)?;
        }
        let selection = Selection::new(&options, shape)?;
        let label_axes = selection.label_axes(true);
        let kept = || label_axes.iter().map(|&axis| selection.ranges[axis].clone()).collect::<Vec<_>>();
        let mut completed = Completed {
            notes: Vec::new(),
            channel_axis: selection.channel_axis,
            frame_axis: selection.frame_axis,
            label_frame_axis: label_axes.iter().position(|&axis| Some(axis) == selection.frame_axis),
            label_shape: selection.options.label_shape(&selection.shape())?,
            crop: options.crop.is_some().then(kept),
            voxel_size: None,
            options,
        };
        completed.fix_the_part();
        let spatial_axes = selection.label_axes(false);
        axes::refuse_doubt(self, shape, description, selection.frame_axis, &spatial_axes)?;
        if let Some(description) = description {
            let channels = selection.channel_axis.map_or(1, |axis| selection.shape()[axis]);
            completed.take_colour_space(description, channels);
            completed.take_stains(description, channels);
            completed.take_nodata(description, channels);
            if self.frames.is_none() {
                completed.note_time_as_depth(description, &spatial_axes);
            }
        }
        let space = Space { description, axes: &spatial_axes, shape: &selection.shape() };
        let outcome = space.complete(&mut completed.options)?;
        completed.voxel_size = outcome.voxel_size;
        completed.notes.extend(outcome.note);
        completed.options.validate()?;
        Ok(completed)
    }
}

impl Completed {
    /// The options as they are stored with the labels. Those that a job takes by default are filled in, `None` stands
    /// for `none`, and the axis of frames is counted among the labels' axes.
    pub fn recorded(&self) -> Options {
        let options = &self.options;
        let [min_size_factor, max_size_factor] = options.size_factors();
        let spacing = match &self.voxel_size {
            Some(lengths) => Some(lengths.clone().into()),
            None => options.given_spacing().cloned().map(Spacing::Lengths),
        };
        let index = |axis: Option<usize>| axis.map(|axis| AxisChoice::Index(axis.cast_signed()));
        Options {
            sigma: (!options.leaves_blur()).then(|| options.blur_sigma()),
            spacing,
            min_size_factor: Some(min_size_factor),
            max_size_factor: Some(max_size_factor),
            channel_axis: index(self.channel_axis),
            frames: index(self.label_frame_axis),
            merge: Some(options.merge_rule()),
            range: Some(options.range_rule()),
            nodata: options.nodata_value().map(Nodata::Value),
            range_per_channel: options.has_range_per_channel().then_some(true),
            ..options.clone()
        }
    }

    /// How the labels will be numbered.
    pub fn labelling(&self) -> Labelling {
        Labelling { frame_axis: self.label_frame_axis, start_label: self.options.start_label }
    }

    /// Whether the job takes the channels for [one colour](Description::has_one_colour).
    pub fn has_one_colour(&self) -> bool {
        self.options.missing.all_channels
    }

    /// The shapes that a mask may have: that of the whole image or of its crop, with all frames or with one.
    pub(crate) fn mask_shapes(&self, image: &[usize]) -> [Vec<usize>; 4] {
        let without = |shape: &[usize], left_out: Option<usize>| {
            let kept = (0..shape.len()).filter(|&axis| Some(axis) != left_out);
            kept.map(|axis| shape[axis]).collect::<Vec<_>>()
        };
        let whole = without(image, self.channel_axis);
        let whole_frame = without(&whole, self.label_frame_axis);
        let cropped_frame = without(&self.label_shape, self.label_frame_axis);
        [whole, self.label_shape.clone(), whole_frame, cropped_frame]
    }

    /// Puts the axes and the crop into the options as plain numbers.
    fn fix_the_part(&mut self) {
        self.options.channel_axis = Some(AxisChoice::of(self.channel_axis));
        self.options.frames = Some(AxisChoice::of(self.frame_axis));
        let bounds = |range: &Range<usize>| [range.start, range.end].map(|at| Some(at.cast_signed()));
        self.options.crop = self.crop.as_ref().map(|ranges| Crop(ranges.iter().map(bounds).collect()));
    }

    /// Decides what three channels are, and says so unless they are plainly RGB.
    fn take_colour_space(&mut self, description: &Description, channels: usize) {
        let options = &mut self.options;
        if options.convert2lab.is_some() || channels != 3 || options.weights().is_some() {
            return;
        }
        let note = match description.colour_space_along(self.channel_axis) {
            Some(ColourSpace::Rgb) => return,
            None => {
                let otherwise = Remedy::set("convert2lab", false);
                message!("three channels were taken for RGB; ", otherwise, " takes them for measurements")
            }
            Some(ColourSpace::Cmyk | ColourSpace::Separate) => {
                options.convert2lab = Some(false);
                let otherwise = Remedy::set("convert2lab", true);
                message!(
                    "the three channels are not marked as RGB, so they are not converted; ",
                    otherwise,
                    " does that"
                )
            }
            Some(ColourSpace::Lab) => {
                options.convert2lab = Some(false);
                // Exact mode always scales to 0 and 1, as scikit-image does.
                if options.given_range().is_some() || options.has_range_per_channel() || options.mode == Mode::Exact {
                    "the samples are Lab already, and are scaled to 0 and 1, where a compactness of 0.1 is usual".into()
                } else {
                    options.range = Some(IntensityRange::Unscaled);
                    options.compactness.get_or_insert(LAB_COMPACTNESS);
                    "the samples are Lab already, and are used as they are".into()
                }
            }
        };
        self.notes.push(note);
    }

    /// Gives each of several stains its own range, so that a dim one counts.
    fn take_stains(&mut self, description: &Description, channels: usize) {
        let options = &mut self.options;
        let are_stains =
            channels > 1 && description.colour_space_along(self.channel_axis) == Some(ColourSpace::Separate);
        let has_fixed_range = matches!(options.range, Some(IntensityRange::Unscaled | IntensityRange::Values(..)));
        if are_stains && !has_fixed_range && options.convert2lab != Some(true) && options.mode != Mode::Exact {
            options.range_per_channel.get_or_insert(true);
        }
    }

    /// Tells the job which samples are missing. Its first pass finds whether there are any.
    fn take_nodata(&mut self, description: &Description, channels: usize) {
        let described = description.nodata.filter(|_| self.options.nodata.is_none());
        self.options.missing = Missing { is_described: true, described, ..self.options.missing };
        self.options.missing.nan = self.options.nodata != Some(Nodata::None);
        self.options.missing.all_channels = self.is_colour(description, channels);
    }

    /// Tells the job which of a mask's samples are missing, and so outside: those that its description says are.
    pub(crate) fn take_nodata_of_the_mask(&mut self, description: Option<&Description>, dtype: DType) {
        let Some(description) = description.filter(|_| self.options.nodata != Some(Nodata::None)) else { return };
        self.options.missing.in_mask = description.nodata.or(dtype.kind().is_float().then_some(f64::NAN));
    }

    /// Whether the channels make one colour together: as the description says, unless the options take them otherwise.
    fn is_colour(&self, description: &Description, channels: usize) -> bool {
        let colour_space = description.colour_space_along(self.channel_axis);
        let is_described = Description { colour_space, ..description.clone() }.has_one_colour(channels);
        match colour_space {
            Some(_) => is_described || self.options.convert2lab == Some(true),
            None => is_described && self.options.convert2lab.unwrap_or(self.options.weights().is_none()),
        }
    }

    fn note_time_as_depth(&mut self, description: &Description, spatial_axes: &[usize]) {
        let time = description.axis_of(AxisRole::Time);
        if spatial_axes.len() == 3 && time.is_some_and(|time| spatial_axes.contains(&time)) {
            let otherwise = Remedy::set("frames", "t");
            self.notes.push(message!("time was taken as depth; ", otherwise, " segments each frame by itself"));
        }
    }
}

impl Summary {
    /// Adds what the driver of a job with these options does not know.
    pub(crate) fn take_notes_of(&mut self, completed: &Completed) {
        self.notes.splice(..0, completed.notes.iter().cloned());
        self.labelling = completed.labelling();
    }
}
