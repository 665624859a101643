//! How labels and images are read.

use serde::{Deserialize, Serialize};

use crate::{AxisChoice, Nodata, Spacing};

/// The label that is no region. It parses from, and displays as, a whole number or `none`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Background {
    /// Every id is a region, 0 included.
    None,
    /// This id, which is the only one that may be negative. In `u32` labels, -1 stands for 2³² - 1.
    Id(i128),
}

/// The options of [`Engine::regions`](crate::Engine::regions).
///
/// Each field has a method of its name, which says what it means. A field that is `None` was not given, and follows
/// the inputs' [descriptions](crate::Description).
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
#[must_use]
#[allow(missing_docs)]
pub struct RegionOptions {
    pub background: Option<Background>,
    pub channel_axis: Option<AxisChoice>,
    pub frames: Option<AxisChoice>,
    pub spacing: Option<Spacing>,
    pub nodata: Option<Nodata>,
}

impl RegionOptions {
    /// The defaults. For bare arrays, label 0 is background, channels come last, and voxels are unit cubes.
    pub fn new() -> Self {
        Self::default()
    }

    /// The id that is no region.
    ///
    /// The default is the label before the first. That is -1 or 2³² - 1 if the labels hold it, as they do outside a mask
    /// when they start at 0, and otherwise 0. Labels that are [described](crate::Labelling) as starting at 1 always
    /// have 0 for it, and those that are described as starting at 0 never do.
    pub fn background(self, id: impl Into<i128>) -> Self {
        Self { background: Some(Background::Id(id.into())), ..self }
    }

    /// Makes every id a region, 0 and the labels' own nodata value included.
    pub fn no_background(self) -> Self {
        Self { background: Some(Background::None), ..self }
    }

    /// Which axis holds the channels of an image that has one more axis than the labels. The default is the one in
    /// that image's description, or else the last.
    pub fn channel_axis(self, axis: impl Into<AxisChoice>) -> Self {
        Self { channel_axis: Some(axis.into()), ..self }
    }

    /// Takes each index along this axis of the labels as a frame, whose regions are its own whatever their ids. The
    /// rows go frame by frame, and hold what they would for that frame alone. The default is the axis that the labels
    /// were segmented by, if their description has it, or else their time axis.
    pub fn frames(self, axis: impl Into<AxisChoice>) -> Self {
        Self { frames: Some(axis.into()), ..self }
    }

    /// A voxel's length along each axis but the frames'. Areas, centroids, principal axes and contacts are in its unit.
    /// The default is 1, and [`Spacing::File`] takes the voxel size in the labels' description.
    pub fn spacing(self, spacing: impl Into<Spacing>) -> Self {
        Self { spacing: Some(spacing.into()), ..self }
    }

    /// The value of the images' missing samples. By default each input has the one in its description, and NaN is
    /// missing in every input that has a description. With [`Nodata::None`] nothing is missing in any.
    ///
    /// A voxel is missing if any of its channels is, or in an image of colours if all are. It is left out of all that
    /// is measured of that image, and in scribbles it is unmarked. A missing label is background.
    pub fn nodata(self, value: impl Into<Nodata>) -> Self {
        Self { nodata: Some(value.into()), ..self }
    }
}
