//! Merges the regions of one frame whose mean colours are within a threshold, with
//! [refinement's merger](crate::stages::refine::coarsen).
//!
//! That works on integer sums. So each region's sum is taken from the frame's least mean, and scaled by a power of two
//! that keeps the sum of all below 2⁶³. The sums of an image of integers are whole already, and lose nothing.

use ndarray::{Array2, ArrayView1, ArrayView2, Axis};
use slic_kernels::refine::cost::Cost;
use slic_kernels::regions::contact::pair_of;
use slic_kernels::regions::fixed_point::scale_for;

use crate::runtime::{Arena, Runtime};
use crate::stages::refine::TotalScratch;
use crate::stages::refine::coarsen::{CoarsenScratch, Coarsener, EdgeList, Goal, Numbers};
use crate::{Error, Result};

/// A mean has no more bits than this, so that the cost of a merge fits an `f32`.
const MEAN_BITS: u32 = 48;
/// A threshold must be this many times the step to which means are rounded.
const LEAST_STEPS: f64 = 16.0;

/// All that [`Frame::merge`] leases.
pub(crate) fn scratch(arena: &mut Arena, regions: usize, edges: usize, channels: usize) -> impl Sized + use<> {
    let graph = (TotalScratch::new(arena, regions, channels), EdgeList::new(arena, edges));
    (graph, CoarsenScratch::new(arena, regions, edges), Numbers::new(arena, regions))
}

/// The regions of a frame.
pub(crate) struct Frame<'a> {
    /// The row of the first, from which the edges' rows count on.
    pub first_row: u32,
    pub sizes: &'a [u64],
    /// They are finite, but for regions of size 0, whose samples are all missing.
    pub means: ArrayView2<'a, f64>,
    /// Whether the samples are integers.
    pub is_whole: bool,
    pub edges: ArrayView2<'a, u32>,
}

/// How the means of a frame become sums.
pub(crate) struct FixedPoint {
    lows: Vec<f64>,
    /// Half the widest range of means, which cannot overflow.
    half: f64,
    pub scale: f64,
    is_whole: bool,
}

impl FixedPoint {
    pub fn sum(&self, size: u64, mean: f64, channel: usize) -> u64 {
        let low = self.lows[channel];
        match self.is_whole {
            true => (((mean - low) * size as f64).round() * self.scale).round() as u64,
            false => ((mean / 2.0 - low / 2.0) * self.scale * 2.0 * size as f64).round() as u64,
        }
    }

    /// A threshold in the sums' unit. It fails if the means are rounded too coarsely for it.
    fn limit(&self, threshold: f64) -> Result<f64> {
        let finest = LEAST_STEPS / self.scale;
        let is_exact = self.half == 0.0 || self.is_whole && self.scale >= 1.0;
        if !is_exact && threshold > 0.0 && threshold < finest {
            let span = 2.0 * self.half;
            let allowed = format_args!(
                "at least {finest:e}, since the regions' means span {span:e}; make any outliers background"
            );
            return Err(Error::option("threshold", threshold, allowed));
        }
        Ok(threshold * self.scale)
    }
}

impl Frame<'_> {
    pub fn fixed_point(&self) -> FixedPoint {
        let least = |means: ArrayView1<'_, f64>| means.fold(f64::INFINITY, |least, &mean| least.min(mean));
        let lows = self.means.columns().into_iter().map(least);
        let lows = Vec::from_iter(lows.map(|low| if self.is_whole { low.floor() } else { low }));
        let halves = self.means.indexed_iter().map(|((_, channel), mean)| mean / 2.0 - lows[channel] / 2.0);
        let half = halves.fold(0.0, f64::max);
        let scale = scale_for(half, (self.sizes.iter().sum::<u64>().leading_zeros() - 1).min(MEAN_BITS) - 1);
        FixedPoint { lows, half, scale, is_whole: self.is_whole }
    }

    /// Gives each region its new id, from 1, and returns the number of those. A region of size 0 gets 0.
    pub fn merge(&self, runtime: &Runtime, threshold: f64, new_ids: &mut [u32]) -> Result<u32> {
        if !self.sizes.contains(&0) {
            return self.merge_all(runtime, threshold, new_ids);
        }
        let kept: Vec<usize> = (0..self.sizes.len()).filter(|&region| self.sizes[region] > 0).collect();
        let place = |row: u32| kept.binary_search(&((row - self.first_row) as usize)).ok().map(|place| place as u32);
        let edges: Vec<_> =
            self.edges.outer_iter().filter_map(|edge| Some([place(edge[0])?, place(edge[1])?])).collect();
        let edges = Array2::from(edges);
        let sizes: Vec<_> = kept.iter().map(|&region| self.sizes[region]).collect();
        let means = self.means.select(Axis(0), &kept);
        let rest =
            Frame { first_row: 0, sizes: &sizes, means: means.view(), is_whole: self.is_whole, edges: edges.view() };
        let mut kept_ids = vec![0; kept.len()];
        let count = rest.merge_all(runtime, threshold, &mut kept_ids)?;
        new_ids.fill(0);
        for (region, id) in kept.into_iter().zip(kept_ids) {
            new_ids[region] = id;
        }
        Ok(count)
    }

    /// Does the same where no region is empty.
    fn merge_all(&self, runtime: &Runtime, threshold: f64, new_ids: &mut [u32]) -> Result<u32> {
        let (regions, channels) = self.means.dim();
        let stream = &runtime.stream;
        if regions == 0 {
            return Ok(0);
        }
        let fixed = &self.fixed_point();
        let cost = Cost::Difference { limit: fixed.limit(threshold)? };
        // The cost looks at no positions, squares or contacts.
        let words = self.sizes.iter().zip(self.means.outer_iter()).flat_map(|(&size, means)| {
            let sums =
                means.into_iter().enumerate().flat_map(move |(channel, &mean)| [fixed.sum(size, mean, channel), 0]);
            [size, 0, 0, 0].into_iter().chain(sums)
        });
        let totals = runtime.lease(|arena| TotalScratch::new(arena, regions, channels))?;
        let edges = runtime.lease(|arena| EdgeList::new(arena, self.edges.nrows()))?;
        let pairs = self.edges.outer_iter().map(|edge| pair_of(edge[0] - self.first_row, edge[1] - self.first_row));
        stream.bus().write_all(words, totals.0.words)?;
        stream.bus().write_all(pairs, edges.0.pairs)?;
        stream.fill(edges.0.contacts, 0)?;

        let goal = Goal { segments: regions as u32, least: 1, cost };
        let mut coarsener = Coarsener::new(runtime, totals.0, edges.0, &[goal])?;
        while coarsener.round()? {}
        let numbers = runtime.lease(|arena| Numbers::new(arena, regions))?;
        coarsener.number(&numbers, None)?;
        stream.bus().read_into(numbers.0, new_ids)?;
        new_ids.iter_mut().for_each(|id| *id += 1);
        Ok(coarsener.counts()[0])
    }
}
