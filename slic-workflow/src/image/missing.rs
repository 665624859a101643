//! Which voxels of an image have no value: those with its nodata value, with NaN, or outside its internal mask.

use std::ops::Range;

use ndarray::{ArrayD, ArrayView1, Axis, Zip};
use slic_host::{Completed, Nodata, SlabSource};

use super::{Computed, ImageFile, pieces, whole};
use crate::error::Result;
use crate::monitor::Monitor;
use crate::samples::{Sample, is_float, rounded_to, with_sample_type};
use crate::values::Alpha;

/// About how many samples a search reads at once.
const SEARCH_SAMPLES: usize = 1 << 18;

/// The default is that nothing is missing.
#[derive(Default)]
pub(super) struct Missing {
    values: MissingValues,
    /// The file's internal mask, which is zero where voxels are missing.
    mask: Option<Box<ImageFile>>,
}

#[derive(Clone, Copy, Default)]
struct MissingValues {
    nodata: Option<f64>,
    nan: bool,
    /// Whether the channels are a colour, which may well have the nodata value in one of them.
    is_colour: bool,
}

impl MissingValues {
    fn has(self, sample: f64) -> bool {
        Some(sample) == self.nodata || (self.nan && sample.is_nan())
    }

    fn has_voxel(self, channels: ArrayView1<'_, f64>) -> bool {
        let is_nodata = |sample: &f64| Some(*sample) == self.nodata;
        let by_nodata = if self.is_colour { channels.iter().all(is_nodata) } else { channels.iter().any(is_nodata) };
        by_nodata || (self.nan && channels.iter().any(|sample| sample.is_nan()))
    }
}

impl ImageFile {
    /// Takes the samples for missing that have the value `asked` for, or else the file's, or NaN.
    fn heed_nodata(&mut self, asked: Option<Nodata>) {
        let nodata = match asked {
            Some(Nodata::None) => return,
            Some(Nodata::Value(value)) => Some(value),
            None => self.image.nodata(),
        };
        self.missing.values.nodata =
            nodata.filter(|value| !value.is_nan()).map(|value| rounded_to(self.dtype(), value));
        self.missing.values.nan = is_float(self.dtype());
        self.missing.values.is_colour = self.describe_for_regions(false).has_one_colour(self.channels());
    }

    /// Takes the samples for missing that a segmentation with these options does.
    pub fn heed_nodata_of(&mut self, job: &Completed) {
        self.heed_nodata(job.options.nodata);
        self.missing.values.is_colour = job.has_one_colour();
    }

    /// Whether the file has an internal mask that the request does not set aside.
    pub fn uses_internal_mask(&self, nodata: Option<Nodata>) -> bool {
        self.image.has_mask() && nodata != Some(Nodata::None) && self.reading.alpha != Some(Alpha::Ignore)
    }

    /// As [`heed_nodata`](Self::heed_nodata), and takes the voxels outside an internal mask for missing too. The image
    /// must have its final shape.
    pub fn heed_all_that_is_missing(&mut self, asked: Option<Nodata>) -> Result<()> {
        self.heed_nodata(asked);
        if self.uses_internal_mask(asked) {
            let mut mask = self.open_alpha()?;
            mask.image.set_memory_budget(0);
            self.missing.mask = Some(Box::new(mask));
        }
        Ok(())
    }

    pub fn has_internal_mask(&self) -> bool {
        self.missing.mask.is_some()
    }

    /// The nodata value that is heeded, unless it is NaN.
    pub fn nodata(&self) -> Option<f64> {
        self.missing.values.nodata
    }

    pub fn may_have_missing(&self) -> bool {
        self.missing.mask.is_some() || self.missing.values.nan || self.nodata().is_some()
    }

    /// Whether giving 0 to the missing voxels might change any sample.
    pub fn may_have_missing_but_zero(&self) -> bool {
        self.missing.mask.is_some() || self.missing.values.nan || self.nodata().is_some_and(|value| value != 0.0)
    }

    /// Reads the image until it finds a missing voxel.
    pub fn has_missing(&mut self, monitor: &Monitor<'_>) -> Result<bool> {
        if !self.may_have_missing() {
            return Ok(false);
        }
        let shape = self.label_shape();
        for piece in pieces(&shape, &whole(&shape), SEARCH_SAMPLES / self.all_channels()) {
            monitor.check()?;
            if self.may_have_missing_within(&piece)? && self.read_missing(&piece)?.iter().any(|&missing| missing) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// A quick look at a box, which clears most.
    fn may_have_missing_within(&mut self, label_box: &[Range<usize>]) -> Result<bool> {
        if self.missing.mask.is_some() {
            return Ok(true);
        }
        let values = self.missing.values;
        with_sample_type!(self.dtype(), T => self.with_box(label_box, |samples| {
            samples.fold(false, |found, &sample: &T| found | values.has(sample.real()))
        }))
    }

    /// Whether each voxel of a box is missing.
    fn read_missing(&mut self, label_box: &[Range<usize>]) -> Result<ArrayD<bool>> {
        let samples = self.read_f64(label_box)?;
        self.find_missing(label_box, &samples)
    }

    fn find_missing(&mut self, label_box: &[Range<usize>], samples: &ArrayD<f64>) -> Result<ArrayD<bool>> {
        let channels = Axis(label_box.len());
        let values = self.missing.values;
        let mut missing = samples.map_axis(channels, |voxel| values.has_voxel(voxel));
        if let Some(mask) = &mut self.missing.mask {
            let mask = mask.read_f64(label_box)?.index_axis_move(channels, 0);
            missing.zip_mut_with(&mask, |missing, &inside| *missing |= inside == 0.0);
        }
        Ok(missing)
    }

    /// As [`read_f64`](Self::read_f64), with `fill` in every channel of the missing voxels.
    pub fn read_filled(&mut self, label_box: &[Range<usize>], fill: f64) -> Result<ArrayD<f64>> {
        let mut samples = self.read_f64(label_box)?;
        if self.may_have_missing() {
            let missing = self.find_missing(label_box, &samples)?;
            Zip::from(samples.lanes_mut(Axis(label_box.len()))).and(&missing).for_each(|mut voxel, &is_missing| {
                if is_missing {
                    voxel.fill(fill);
                }
            });
        }
        Ok(samples)
    }

    /// The working memory of this file and of its internal mask.
    pub fn memory_with_mask(&self) -> u64 {
        self.working_memory() + self.missing.mask.as_ref().map_or(0, |mask| mask.working_memory())
    }

    /// The image with `fill` for its missing voxels, and with any channels last.
    pub fn filled(&mut self, fill: f64) -> Computed<'_, f64> {
        let mut shape = self.label_shape();
        let rank = shape.len();
        shape.extend(self.channel_axis.map(|_| self.channels()));
        let memory = self.memory_with_mask();
        let compute =
            move |piece: &[Range<usize>]| Ok(self.read_filled(&piece[..rank], fill)?.iter().copied().collect());
        Computed::new(shape, memory, compute)
    }
}
