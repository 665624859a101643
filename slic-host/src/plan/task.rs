//! A job's options and shapes, once they have been checked against each other.

use super::blur::Blur;
use super::{Geometry, Layout};
use crate::{Centres, DType, Error, Mode, Options, Result};

pub(crate) struct Task<'a> {
    pub geometry: Geometry,
    pub options: &'a Options,
    pub seeds: Option<&'a Centres>,
    pub keep_centres: bool,
    pub dtype: DType,
    /// That of the mask that was given.
    pub mask_dtype: Option<DType>,
    /// Whether there is a mask or a no-data value.
    pub masked: bool,
    pub lab: bool,
    pub compactness: f64,
    pub blur: Blur,
}

impl<'a> Task<'a> {
    /// The image and the mask are each a shape and a type. The task has no given seeds, and keeps no centres.
    pub fn new(options: &'a Options, image: (&[usize], DType), mask: Option<(&[usize], DType)>) -> Result<Self> {
        options.validate()?;
        let (geometry, dtype) = (Geometry::new(image.0, options.channel_index()?)?, image.1);
        if let Some((mask, _)) = mask.filter(|&(shape, _)| shape != geometry.spatial) {
            let image = &geometry.spatial;
            return Err(Error::input(format!(
                "the mask has shape {mask:?}, but the image's spatial shape is {image:?}"
            )));
        }
        let channels = geometry.channels as usize;
        if let Some(weights) = options.channel_weights.as_ref().filter(|weights| weights.len() != channels) {
            let allowed = format_args!("a weight for each of the {channels} channels of shape {:?}", image.0);
            return Err(Error::option("channel_weights", format_args!("{weights:?}"), allowed));
        }
        // As in scikit-image, an image with no channel axis ignores convert2lab.
        let lab = geometry.channel_axis.is_some()
            && options.convert2lab.unwrap_or(channels == 3 && options.weights().is_none());
        if lab && geometry.channels != 3 {
            let allowed = format_args!("false for {} channels; Lab needs 3", geometry.channels);
            return Err(Error::option("convert2lab", true, allowed));
        }
        Ok(Self {
            blur: Blur::new(&geometry, options, dtype)?,
            geometry,
            options,
            seeds: None,
            keep_centres: false,
            dtype,
            mask_dtype: mask.map(|(_, dtype)| dtype),
            masked: mask.is_some() || options.nodata_value().is_some(),
            lab,
            compactness: options.compactness.unwrap_or(if lab { 10.0 } else { 0.1 }),
        })
    }

    /// `inside` counts the voxels in the mask, once that is known.
    pub fn layout(&self, inside: Option<u64>) -> Result<Layout> {
        let inside = self.masked.then(|| inside.unwrap_or(self.geometry.voxels()));
        Layout::new(&self.geometry, self.options, self.seeds, inside)
    }

    pub fn is_exact(&self) -> bool {
        self.options.mode == Mode::Exact
    }

    /// How many ranges the samples are scaled by: one for all channels, or one for each.
    pub fn ranges(&self) -> usize {
        if self.options.has_range_per_channel() { self.channels() } else { 1 }
    }

    pub fn channels(&self) -> usize {
        self.geometry.channels as usize
    }
}
