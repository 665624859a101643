//! The order in which regions merge, from which any number of them can be had.

use ndarray::{Array1, Array2};
use slic_kernels::NONE;

use super::{Coarsening, Until};
#[cfg(doc)]
use crate::regions::Regions;
use crate::{Error, Result};

/// The merge at which a region stops being the first of its group.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Link {
    /// Its place in the order of the merges, or `NONE` if there is none.
    pub step: u32,
    /// The first region of the other group, which is an earlier one. It is `NONE` for a region without samples.
    pub into: u32,
}

/// The merges of one frame.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tree {
    /// One for each region.
    pub links: Vec<Link>,
    /// One for each step.
    pub heights: Vec<f64>,
    /// The regions that have samples.
    pub leaves: usize,
}

impl Tree {
    /// Appends each region's new id, and returns the number of those ids.
    fn cut(&self, count: usize, new_ids: &mut Vec<u32>) -> u32 {
        let steps = self.leaves.saturating_sub(count) as u32;
        let first = new_ids.len();
        let mut groups = 0;
        for link in &self.links {
            let id = if link.step < steps {
                new_ids[first + link.into as usize]
            } else if link.into == NONE {
                0
            } else {
                groups += 1;
                groups
            };
            new_ids.push(id);
        }
        groups
    }

    fn linkage(&self) -> Array2<f64> {
        let regions = self.links.len();
        // Each merge as the first regions of its two groups. What never merges joins the first group at the end.
        let mut pairs = vec![[0; 2]; self.heights.len()];
        for (region, link) in self.links.iter().enumerate() {
            if link.step != NONE {
                pairs[link.step as usize] = [link.into as usize, region];
            } else if region > 0 {
                pairs.push([0, region]);
            }
        }
        let mut cluster_of: Vec<usize> = (0..regions).collect();
        let mut sizes = vec![1_usize; regions];
        let mut rows = Vec::with_capacity(pairs.len());
        for (step, [first, second]) in pairs.into_iter().enumerate() {
            let lower = cluster_of[first].min(cluster_of[second]);
            let higher = cluster_of[first].max(cluster_of[second]);
            let height = self.heights.get(step).copied().unwrap_or(f64::INFINITY);
            sizes[first] += sizes[second];
            cluster_of[first] = regions + step;
            rows.push([lower as f64, higher as f64, height, sizes[first] as f64]);
        }
        Array2::from(rows)
    }
}

/// Regions, merged all the way by Ward's rule. It comes from [`Regions::hierarchy`], and needs neither them nor an engine.
#[derive(Clone, PartialEq)]
pub struct Hierarchy {
    /// One for each frame.
    pub(crate) trees: Vec<Tree>,
}

impl Hierarchy {
    /// The number of frames. Labels without frames are one frame.
    pub fn frames(&self) -> usize {
        self.trees.len()
    }

    fn regions(&self) -> usize {
        self.trees.iter().map(|tree| tree.links.len()).sum()
    }

    /// Undoes the last merges until each frame has `count` regions, or as near to that as it can have. Cuts nest: regions
    /// that are together at one count are together at every lower one.
    ///
    /// # Errors
    /// If `count` is 0.
    pub fn cut(&self, count: usize) -> Result<Coarsening> {
        Until::Count(count).check()?;
        let mut new_ids = Vec::with_capacity(self.regions());
        let counts = self.trees.iter().map(|tree| tree.cut(count, &mut new_ids)).collect();
        Ok(Coarsening { new_ids: Array1::from(new_ids), counts, outvoted: 0 })
    }

    /// The merges of a frame of `n` regions, in the form of SciPy's `linkage`: `n - 1` rows, each with two clusters, their
    /// distance, and the number of regions in both.
    ///
    /// The clusters below `n` are the frame's regions in order, and row `i` makes cluster `n + i`. The distance is the root
    /// of twice what the merge adds to the voxels' squared distances from their means, or that of the row before if it is
    /// greater. Groups that do not touch are joined last, at an infinite distance.
    ///
    /// # Errors
    /// If there is no such frame.
    pub fn linkage(&self, frame: usize) -> Result<Array2<f64>> {
        let unknown = || Error::option("frame", frame, format_args!("below {}", self.frames()));
        self.trees.get(frame).map(Tree::linkage).ok_or_else(unknown)
    }
}

impl std::fmt::Debug for Hierarchy {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Hierarchy").field("regions", &self.regions()).field("frames", &self.frames()).finish()
    }
}
