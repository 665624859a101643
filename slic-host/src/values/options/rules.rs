//! What a job takes for each option, whether or not it was given.

use crate::{AxisChoice, Error, IntensityRange, Merge, Mode, Nodata, Options, PerAxis, Result, Spacing};

/// The defaults, which are scikit-image's.
pub(crate) const MIN_SIZE_FACTOR: f64 = 0.5;
const MAX_SIZE_FACTOR: f64 = 3.0;

impl Options {
    /// Whether a job with these [completed](Self::complete) options may leave voxels out though it has no mask.
    /// [`Summary::outside_label`](crate::Summary::outside_label) says whether it did.
    pub fn may_mask(&self) -> bool {
        let follows_description = self.mode != Mode::Exact && (self.missing.described.is_some() || self.missing.nan);
        self.nodata_value().is_some() || follows_description
    }

    /// The merge that the job takes.
    pub(crate) fn merge_rule(&self) -> Merge {
        let has_size_factor = self.min_size_factor.is_some() || self.max_size_factor.is_some();
        let implies_skimage = self.mode == Mode::Exact || has_size_factor || !self.enforce_connectivity;
        match self.merge {
            _ if self.refine => Merge::Similar,
            Some(merge) => merge,
            None if implies_skimage => Merge::Skimage,
            None => Merge::Similar,
        }
    }

    /// The range that the job takes.
    pub(crate) fn range_rule(&self) -> IntensityRange {
        let default = if self.mode == Mode::Exact { IntensityRange::MinMax } else { IntensityRange::Auto };
        self.given_range().unwrap_or(default)
    }

    /// The range, unless it is left to the job.
    pub(crate) fn given_range(&self) -> Option<IntensityRange> {
        self.range.filter(|&range| range != IntensityRange::Auto)
    }

    pub(crate) fn has_range_per_channel(&self) -> bool {
        self.range_per_channel == Some(true)
    }

    /// Whether the compactness follows the noise, for samples that are not converted to Lab.
    pub(crate) fn leaves_compactness(&self) -> bool {
        self.mode == Mode::Fast && self.compactness.is_none()
    }

    /// Whether the blur does too.
    pub(crate) fn leaves_blur(&self) -> bool {
        self.leaves_compactness() && self.sigma.is_none()
    }

    /// The width of the Gaussian blur.
    pub(crate) fn blur_sigma(&self) -> PerAxis {
        self.sigma.clone().unwrap_or_else(|| 0.0.into())
    }

    /// The least and the greatest size of a piece in scikit-image's merge, as factors of the mean segment.
    pub(crate) fn size_factors(&self) -> [f64; 2] {
        [self.min_size_factor.unwrap_or(MIN_SIZE_FACTOR), self.max_size_factor.unwrap_or(MAX_SIZE_FACTOR)]
    }

    /// The nodata value that was given. It makes a mask whether or not a sample has it.
    pub(crate) fn nodata_value(&self) -> Option<f64> {
        match self.nodata {
            Some(Nodata::Value(value)) => Some(value),
            Some(Nodata::None) | None => None,
        }
    }

    /// The spacing, if it is in numbers.
    pub(crate) fn given_spacing(&self) -> Option<&PerAxis> {
        match &self.spacing {
            Some(Spacing::Lengths(lengths)) => Some(lengths),
            Some(Spacing::None | Spacing::File) | None => None,
        }
    }

    /// The segment size of completed options, which is in voxels.
    pub(crate) fn size_in_voxels(&self) -> Option<&PerAxis> {
        self.segment_size.as_ref().map(|size| &size.lengths)
    }

    /// The number of the channels' axis, or `Some(None)` for a grey image, or `None` if the shape decides.
    pub(crate) fn channel_index(&self) -> Result<Option<Option<isize>>> {
        self.channel_axis.as_ref().map(|axis| index_of("channel_axis", axis)).transpose()
    }

    /// The number of the frames' axis.
    pub(crate) fn frame_index(&self) -> Result<Option<isize>> {
        self.frames.as_ref().map_or(Ok(None), |axis| index_of("frames", axis))
    }

    pub(crate) fn has_frames(&self) -> bool {
        self.frames.as_ref().is_some_and(|axis| *axis != AxisChoice::None)
    }

    /// The first label once the segments are connected. Refinement goes on from there, and counts from 0.
    pub(crate) fn first_connected_label(&self) -> u32 {
        if self.refine { 0 } else { self.start_label }
    }

    /// The iterations that the job takes. More than half gain refinement nothing.
    pub(crate) fn iterations(&self) -> usize {
        self.max_num_iter.div_ceil(if self.refine { 2 } else { 1 })
    }

    /// Whether a job is on a part of its array.
    pub(crate) fn selects(&self) -> bool {
        self.crop.is_some() || self.channels.is_some()
    }

    /// The channels' weights, unless they make no difference.
    pub(crate) fn weights(&self) -> Option<&[f64]> {
        self.channel_weights.as_deref().filter(|weights| weights.iter().any(|&weight| weight != 1.0))
    }

    pub(crate) fn greatest_weight(&self) -> f64 {
        self.weights().map_or(1.0, |weights| weights.iter().copied().fold(0.0, f64::max))
    }

    /// Whether the channels are not all scaled alike.
    pub(crate) fn scales_channels_apart(&self) -> bool {
        self.has_range_per_channel() || self.weights().is_some()
    }
}

/// Completing the options turns names into numbers, so a name that is left is that of a bare array's axis.
fn index_of(option: &str, axis: &AxisChoice) -> Result<Option<isize>> {
    match axis {
        AxisChoice::None => Ok(None),
        AxisChoice::Index(index) => Ok(Some(*index)),
        AxisChoice::Name(name) => Err(Error::option(option, name, "a number, since the array's axes have no names")),
    }
}
