//! The options that say which part of an array counts, and how much each channel does.

use std::collections::HashSet;
use std::ops::{Bound, RangeBounds};

use crate::{Error, IntensityRange, Options, Result};

impl Options {
    /// Segments only this box, which has a range for each spatial axis, and may have one for the
    /// [`frames`](Self::frames) too. The result is that of slicing the array first, and a source is asked for the box
    /// alone. A mask has the shape of the whole image or of the box. Seeds and centres count from the box's corner.
    ///
    /// ```
    /// let options = slic_host::Options::new().crop([0..64, 0..512, 100..356]);
    /// assert_eq!(options.label_shape(&[900, 512, 512])?, [64, 512, 256]);
    /// # Ok::<(), slic_host::Error>(())
    /// ```
    pub fn crop(self, ranges: impl IntoIterator<Item = impl RangeBounds<usize>>) -> Self {
        let ends = ranges.into_iter().map(|range| {
            let start = match range.start_bound() {
                Bound::Included(&first) => first,
                Bound::Excluded(before) => before.saturating_add(1),
                Bound::Unbounded => 0,
            };
            match range.end_bound() {
                Bound::Included(last) => (start, Some(last.saturating_add(1))),
                Bound::Excluded(&end) => (start, Some(end)),
                Bound::Unbounded => (start, None),
            }
        });
        Self { crop: Some(ends.collect()), ..self }
    }

    /// Uses only these channels, counted from 0, in this order. The result is that of choosing them from the array first.
    pub fn channels(self, channels: impl IntoIterator<Item = usize>) -> Self {
        Self { channels: Some(channels.into_iter().collect()), ..self }
    }

    /// Multiplies each channel that is used by its weight, after scaling. Weights other than 1 turn Lab off by default.
    /// If [`convert2lab`](Self::convert2lab) asks for it, they are those of L, a and b. Fast mode only.
    pub fn channel_weights(self, weights: impl IntoIterator<Item = f64>) -> Self {
        Self { channel_weights: Some(weights.into_iter().collect()), ..self }
    }

    /// Whether each channel is scaled by its own extremes or percentiles, so that a dim one counts as much as a bright
    /// one. The default is false: they share one [`range`](Self::range). Fast mode only.
    pub fn range_per_channel(self, each: bool) -> Self {
        Self { range_per_channel: each, ..self }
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
        self.range_per_channel || self.weights().is_some()
    }

    pub(super) fn check_channels(&self) -> Result<()> {
        let is_found = matches!(self.range, IntensityRange::MinMax | IntensityRange::Percentiles(..));
        match (&self.channels, self.weights()) {
            (Some(channels), _) if channels.is_empty() || HashSet::<_>::from_iter(channels).len() < channels.len() => {
                Err(Error::option("channels", format_args!("{channels:?}"), "at least one channel, and each once"))
            }
            (_, Some(weights)) if self.greatest_weight() == 0.0 => {
                Err(Error::option("channel_weights", format_args!("{weights:?}"), "above 0 for some channel"))
            }
            _ if self.range_per_channel && !is_found => {
                Err(Error::option("range_per_channel", true, "false unless range is minmax or percentiles"))
            }
            _ => Ok(()),
        }
    }
}
