//! The means of filters at several scales.

use std::ops::RangeInclusive;

use ndarray::{Array4, ArrayView3, Axis};

#[cfg(doc)]
use crate::regions::Regions;
use crate::{Error, Result};

const MOST_SCALES: usize = 16;
/// In voxels.
const SCALES: RangeInclusive<f64> = 0.1..=64.0;

/// Checks the scales of [`Regions::filter_means`].
///
/// # Errors
/// Unless they are 1 to 16 different numbers from 0.1 to 64.
pub fn check_scales(scales: &[f64]) -> Result<()> {
    let is_usable = |(index, scale): (usize, &f64)| SCALES.contains(scale) && !scales[..index].contains(scale);
    if (1..=MOST_SCALES).contains(&scales.len()) && scales.iter().enumerate().all(is_usable) {
        return Ok(());
    }
    let allowed = format!("1 to {MOST_SCALES} different numbers of voxels from {} to {}", SCALES.start(), SCALES.end());
    Err(Error::option("scales", format_args!("{scales:?}"), allowed))
}

/// Each region's means of three filters, each with the shape `[regions, scales, channels]`. It comes from
/// [`Regions::filter_means`].
#[derive(Clone, Debug, PartialEq)]
pub struct FilterMeans(pub(crate) Array4<f64>);

impl FilterMeans {
    /// The means of the image under a Gaussian blur.
    pub fn gaussian(&self) -> ArrayView3<'_, f64> {
        self.0.index_axis(Axis(0), 0)
    }

    /// The means of the length of that blur's gradient, per voxel of the finest axis.
    pub fn gradient(&self) -> ArrayView3<'_, f64> {
        self.0.index_axis(Axis(0), 1)
    }

    /// The means of its Laplacian, per square of such a voxel.
    pub fn laplacian(&self) -> ArrayView3<'_, f64> {
        self.0.index_axis(Axis(0), 2)
    }
}
