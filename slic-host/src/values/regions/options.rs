//! How labels and images are read.

use crate::{Error, PerAxis, Result};

/// The options of [`Engine::regions`](crate::Engine::regions).
#[derive(Clone, Debug, PartialEq)]
#[must_use]
pub struct RegionOptions {
    pub(crate) background: Option<i128>,
    pub(crate) channel_axis: isize,
    pub(crate) frames: Option<isize>,
    spacing: PerAxis,
}

impl Default for RegionOptions {
    fn default() -> Self {
        Self { background: Some(0), channel_axis: -1, frames: None, spacing: 1.0.into() }
    }
}

impl RegionOptions {
    /// The defaults: label 0 is background, channels come last, and voxels are unit cubes.
    pub fn new() -> Self {
        Self::default()
    }

    /// The id that is no region. It is the only one that may be negative.
    pub fn background(self, id: impl Into<i128>) -> Self {
        Self { background: Some(id.into()), ..self }
    }

    /// Makes every id a region, 0 included.
    pub fn no_background(self) -> Self {
        Self { background: None, ..self }
    }

    /// Which axis holds the channels of an image that has one more axis than the labels. Negative values count from
    /// the end.
    pub fn channel_axis(self, axis: isize) -> Self {
        Self { channel_axis: axis, ..self }
    }

    /// Takes each index along this axis of the labels as a frame, whose regions are its own whatever their ids. The
    /// rows go frame by frame, and hold what they would for that frame alone. Negative values count from the end.
    pub fn frames(self, axis: impl Into<Option<isize>>) -> Self {
        Self { frames: axis.into(), ..self }
    }

    /// A voxel's length along each axis but the frames'. Areas, centroids, principal axes and contacts are in its unit.
    pub fn spacing(self, spacing: impl Into<PerAxis>) -> Self {
        Self { spacing: spacing.into(), ..self }
    }

    /// The spacing along z, y and x. In 2D, that along z is 1.
    pub(crate) fn padded_spacing(&self, axes: usize) -> Result<[f64; 3]> {
        let PerAxis(values) = &self.spacing;
        if ![1, axes].contains(&values.len()) || !values.iter().all(|value| (1e-12..=1e12).contains(value)) {
            let allowed = format_args!("one value, or one for each of the {axes} axes, from 1e-12 to 1e12");
            return Err(Error::option("spacing", format_args!("{values:?}"), allowed));
        }
        let mut padded = [1.0; 3];
        padded[3 - axes..].iter_mut().zip(values.iter().cycle()).for_each(|(padded, value)| *padded = *value);
        Ok(padded)
    }
}
