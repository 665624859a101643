//! The options that say which part of an array counts, and how much each channel does.

use std::ops::{Bound, RangeBounds};

use crate::{Crop, Options};

impl Options {
    /// Segments only this box, which has a range for each spatial axis, and may have one for the
    /// [`frames`](Self::frames) too. The result is that of slicing the array first, and a source is asked for the box
    /// alone. A mask has the shape of the whole image or of the box. Seeds and centres count from the box's corner.
    /// A [`Crop`] in the field can also count from the axes' ends.
    ///
    /// ```
    /// let options = slic_host::Options::new().crop([0..64, 0..512, 100..356]);
    /// assert_eq!(options.label_shape(&[900, 512, 512])?, [64, 512, 256]);
    /// # Ok::<(), slic_host::Error>(())
    /// ```
    pub fn crop(self, ranges: impl IntoIterator<Item = impl RangeBounds<usize>>) -> Self {
        let index = |at: usize| isize::try_from(at).unwrap_or(isize::MAX);
        let bounds = ranges.into_iter().map(|range| {
            let start = match range.start_bound() {
                Bound::Included(&first) => first,
                Bound::Excluded(before) => before.saturating_add(1),
                Bound::Unbounded => 0,
            };
            let end = match range.end_bound() {
                Bound::Included(last) => Some(last.saturating_add(1)),
                Bound::Excluded(&end) => Some(end),
                Bound::Unbounded => None,
            };
            [Some(index(start)), end.map(index)]
        });
        Self { crop: Some(Crop(bounds.collect())), ..self }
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
    /// one. The default is true for channels that are described as [separate](crate::ColourSpace::Separate);
    /// others share one [`range`](Self::range). Fast mode only.
    pub fn range_per_channel(self, each: bool) -> Self {
        Self { range_per_channel: Some(each), ..self }
    }
}
