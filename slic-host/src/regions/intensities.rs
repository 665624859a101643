//! Statistics of an image over each region.

use ndarray::{Array2, Array3, ArrayView2, Axis};
use slic_kernels::Buf;
use slic_kernels::regions::intensity::{Refine, Summarise, Survey, is_narrow};

use super::Regions;
use crate::{Input, Result};

/// Statistics with a row for each region and a column for each channel. It comes from [`Regions::intensities`].
///
/// As in NumPy, a NaN makes all four NaN for its region and channel. An infinity is an extreme like any other, and makes
/// the mean infinite (NaN if there are both) and the standard deviation NaN.
#[derive(Clone, Debug, PartialEq)]
pub struct Intensities(Array3<f64>);

impl Intensities {
    /// The mean.
    pub fn mean(&self) -> ArrayView2<'_, f64> {
        self.0.index_axis(Axis(0), 0)
    }

    /// The standard deviation, with the region's size as the divisor.
    pub fn std(&self) -> ArrayView2<'_, f64> {
        self.0.index_axis(Axis(0), 1)
    }

    /// The least sample.
    pub fn min(&self) -> ArrayView2<'_, f64> {
        self.0.index_axis(Axis(0), 2)
    }

    /// The greatest sample.
    pub fn max(&self) -> ArrayView2<'_, f64> {
        self.0.index_axis(Axis(0), 3)
    }
}

impl Regions<'_> {
    /// Measures an image over each region.
    ///
    /// Sums of integers of up to 32 bits are exact. Other samples are first rounded to 2⁻⁴⁸ of their range in the
    /// region, so neither an offset nor the values in other regions cost any accuracy.
    pub fn intensities<'b>(&mut self, image: impl Into<Input<'b>>) -> Result<Intensities> {
        let (statistics, channels) = self.summarise(image.into())?;
        self.work.fetch(statistics, (4, self.len(), channels)).map(Intensities)
    }

    /// The mean of an image over each region, with a column for each channel.
    pub fn pool<'b>(&mut self, image: impl Into<Input<'b>>) -> Result<Array2<f64>> {
        let (statistics, channels) = self.summarise(image.into())?;
        self.work.fetch(statistics.part(0, self.len() * channels), (self.len(), channels))
    }

    /// The statistics on the device, and the number of channels.
    fn summarise(&mut self, image: Input<'_>) -> Result<(Buf<f64>, usize)> {
        let samples = self.bring(image)?;
        let channels = samples.channels as usize;
        let statistics = self.work.buffer("region reals", 4 * self.len() * channels)?;
        let first = Refine { samples, surveyed: self.tally("region extremes", Survey(samples))? };
        let refined = if is_narrow(samples.kind) { Buf::EMPTY } else { self.tally("region sums", first)? };
        self.work.stream().map(Summarise { first, refined, statistics })?;
        self.work.stream().sync()?;
        Ok((statistics, channels))
    }
}
