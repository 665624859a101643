//! A job's options and shapes, once they have been checked against each other.

use slic_kernels::range::Absence;

use super::blur::Blur;
use super::{Geometry, Layout, Recipe};
use crate::{Centres, DType, Error, IntensityRange, Mode, Options, Result};

/// The compactness of Lab's colours, and that of samples from 0 to 1 if their noise has no say.
const LAB_COMPACTNESS: f64 = 10.0;
const COMPACTNESS: f64 = 0.1;

#[derive(Clone)]
pub(crate) struct Task<'a> {
    pub geometry: Geometry,
    pub options: &'a Options,
    pub seeds: Option<&'a Centres>,
    pub keep_centres: bool,
    /// Whether the image is one of the frames that share their launches.
    pub is_in_group: bool,
    pub dtype: DType,
    /// That of the mask that was given.
    pub mask_dtype: Option<DType>,
    /// The voxels that are left out for their samples. Those that only the image's description calls missing are
    /// among them, until the survey finds none and takes the task [as it was given](Task::as_given).
    pub absence: Option<Absence>,
    /// Whether there is a mask or an `absence`.
    pub masked: bool,
    pub lab: bool,
    /// Unless it [follows the noise](Task::follows_noise).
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
        let absence = absence(options, dtype, options.mode == Mode::Fast);
        Ok(Self {
            blur: Blur::new(&geometry, options, dtype, !lab && options.leaves_blur())?,
            geometry,
            options,
            seeds: None,
            keep_centres: false,
            is_in_group: false,
            dtype,
            mask_dtype: mask.map(|(_, dtype)| dtype),
            absence,
            masked: mask.is_some() || absence.is_some(),
            lab,
            compactness: options.compactness.unwrap_or(if lab { LAB_COMPACTNESS } else { COMPACTNESS }),
        })
    }

    /// `inside` counts the voxels in the mask, once that is known.
    pub fn layout(&self, inside: Option<u64>) -> Result<Layout> {
        let inside = self.masked.then(|| inside.unwrap_or(self.geometry.voxels()));
        Layout::new(&self.geometry, self.options, self.seeds, inside)
    }

    pub fn recipe(&self) -> Recipe {
        Recipe::of(self)
    }

    /// The task of an image that has none of the samples that its description calls missing, if that is another.
    pub fn as_given(&self) -> Option<Self> {
        let given = absence(self.options, self.dtype, false);
        let is_same = match (self.absence, given) {
            (Some(all), Some(given)) => all.nan == given.nan,
            (all, _) => all.is_none(),
        };
        (!is_same).then(|| Self {
            absence: given,
            masked: self.mask_dtype.is_some() || given.is_some(),
            ..self.clone()
        })
    }

    /// The no-data value that the survey looks for: a described one, which counts only if a sample has it, or one that
    /// was given for a described image, which earns a warning if none has.
    pub fn sought_absence(&self) -> Option<Absence> {
        let missing = self.options.missing;
        let value = missing.described.or(self.options.nodata_value().filter(|_| missing.is_described))?;
        Some(Absence { value: self.dtype.nearest(value), in_all_channels: missing.all_channels, nan: value.is_nan() })
    }

    /// Whether the range leaves out the samples far beyond the tails. Colours in bytes have no room for such outliers.
    pub fn trims_range(&self) -> bool {
        self.options.range_rule() == IntensityRange::Auto && !(self.lab && self.dtype.size() == 1)
    }

    /// Whether the noise decides the compactness.
    pub fn follows_noise(&self) -> bool {
        !self.lab && self.options.leaves_compactness()
    }

    /// Whether a piece that has nothing to join gets a weak label. Under a mask the next kept piece, whose label
    /// scikit-image gives it, may be far away. Refinement must start from one segment for each cluster.
    pub fn has_weak_orphans(&self) -> bool {
        (self.masked && !self.is_exact()) || self.options.refine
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

/// The voxels that the options call missing, and those that the image's description does if that `counts`.
fn absence(options: &Options, dtype: DType, counts: bool) -> Option<Absence> {
    let missing = options.missing;
    let value = options.nodata_value().or(missing.described.filter(|_| counts));
    let nan = value.is_some_and(f64::is_nan) || (counts && missing.nan && dtype.kind().is_float());
    if value.is_none() && !nan {
        return None;
    }
    let value = value.map_or(f64::NAN, |value| dtype.nearest(value));
    Some(Absence { value, in_all_channels: missing.all_channels, nan })
}
