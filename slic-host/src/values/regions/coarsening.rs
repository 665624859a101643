//! How far regions are merged, and what became of each.

use ndarray::{Array1, ArrayView1};

#[cfg(doc)]
use crate::regions::Regions;
use crate::{Error, Result};

/// When [`Regions::coarsen`] stops merging. With frames, it holds for each frame.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Until {
    /// When this many regions are left, or no two touch. It is a cut of their [hierarchy](Regions::hierarchy).
    Count(usize),
    /// When no two regions that touch have means less than this far apart, in the samples' unit. The nearest merge
    /// first, and a merged region has the mean of all its voxels.
    Threshold(f64),
}

impl Until {
    pub(crate) fn check(self) -> Result<()> {
        match self {
            Self::Count(0) => Err(Error::option("count", 0, "at least 1")),
            Self::Threshold(threshold) if threshold.is_nan() || threshold < 0.0 => {
                Err(Error::option("threshold", threshold, "at least 0"))
            }
            _ => Ok(()),
        }
    }
}

/// What became of each region. It comes from [`Regions::coarsen`], [`Regions::grow`] or a cut of a
/// [hierarchy](Regions::hierarchy).
#[derive(Clone, Debug, PartialEq)]
pub struct Coarsening {
    pub(crate) new_ids: Array1<u32>,
    pub(crate) counts: Array1<u32>,
    pub(crate) outvoted: usize,
}

impl Coarsening {
    /// The new id of each row, whose old one is in [`Regions::ids`]. They count from 1 in each frame, in the order of
    /// the lowest old ids. After growing they are the markers' values.
    pub fn new_ids(&self) -> ArrayView1<'_, u32> {
        self.new_ids.view()
    }

    /// The regions that are left in each frame. Labels without frames are one frame.
    pub fn counts(&self) -> ArrayView1<'_, u32> {
        self.counts.view()
    }

    /// After growing, how often a marker was left out of a region because another is commoner there. Smaller regions would
    /// keep the two apart.
    pub fn outvoted_markers(&self) -> usize {
        self.outvoted
    }
}
