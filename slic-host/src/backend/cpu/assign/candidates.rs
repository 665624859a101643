//! The centres that cover a tile, in columns that vectors can sweep.

use fearless_simd::Simd;
use fearless_simd::prelude::*;
use slic_kernels::assign::Assignment;
use slic_kernels::centres::Centre;
use slic_kernels::geometry::{Extent, each_axis};
use slic_kernels::metric::Metric;

use super::block::{Vectors, vector};

/// Rows are padded to a multiple of this, with centres that cover nothing.
const PADDING: usize = 32;

pub struct Candidates<T> {
    /// The length of a row.
    pub width: usize,
    pub indices: Vec<u32>,
    pub weights: Vec<T>,
    /// Each centre's channels together.
    pub colours: Vec<T>,
    /// For each axis, each centre's terms along a whole tile.
    pub terms: [Vec<T>; 3],
    /// For each axis, a row of least terms for each block of the tile.
    pub least: [Vec<T>; 3],
    /// The least of each [`PADDING`] of those. Centres come in raster order of their cells, so most are far in z or y.
    least_of_group: [Vec<T>; 3],
    /// The places of the centres that a block meets next.
    pub chosen: Vec<u32>,
    wholes: [Vec<i32>; 3],
    parts: [Vec<T>; 3],
}

impl<T> Default for Candidates<T> {
    fn default() -> Self {
        Self {
            width: 0,
            indices: Vec::new(),
            weights: Vec::new(),
            colours: Vec::new(),
            terms: Default::default(),
            least: Default::default(),
            least_of_group: Default::default(),
            chosen: Vec::new(),
            wholes: Default::default(),
            parts: Default::default(),
        }
    }
}

impl<T: Vectors> Candidates<T> {
    /// Lists in `chosen` the centres whose spatial distance from block `at` is above `above` and at most `limit`, and
    /// returns their number.
    #[inline(always)]
    pub fn choose<S: Simd, M: Metric<T = T>>(
        &mut self,
        simd: S,
        metric: M,
        at: [usize; 3],
        above: T,
        limit: T,
    ) -> usize {
        let (groups, len, mut count) = (self.width / PADDING, T::V::<S>::LEN, 0);
        let [z, y, x] = each_axis(|axis| &self.least[axis].as_chunks::<PADDING>().0[at[axis] * groups..][..groups]);
        let [least_z, least_y] = [0, 1].map(|axis| &self.least_of_group[axis][at[axis] * groups..][..groups]);
        for group in 0..groups {
            if metric.spatial([least_z[group], least_y[group], T::ZERO]) > limit {
                continue;
            }
            let mut bits = 0;
            for first in (0..PADDING / len).map(|part| part * len) {
                let terms: [T::V<S>; 3] =
                    [vector(simd, &z[group], first), vector(simd, &y[group], first), vector(simd, &x[group], first)];
                let least = metric.spatial(terms);
                bits |= (least.simd_gt(above) & least.simd_le(limit)).to_bitmask() << first;
            }
            while bits != 0 {
                self.chosen[count] = (group * PADDING) as u32 + bits.trailing_zeros();
                (count, bits) = (count + 1, bits & (bits - 1));
            }
        }
        count
    }

    #[inline(always)]
    pub fn gather<M: Metric<T = T>>(&mut self, job: &Assignment<M>, tile: Extent, size: [u32; 3], block: [u32; 3]) {
        let Assignment { metric, centres, search, .. } = *job;
        let (low, high) = (each_axis(|a| tile.low[a] - search.far[a]), each_axis(|a| tile.high[a] + search.far[a]));
        let reach = Extent { low, high };
        self.indices.clear();
        centres.each_in(centres.cells.near(tile, search.far), |index, centre| {
            if reach.contains(centre.whole.map(|whole| whole as u32)) {
                self.indices.push(index);
            }
        });

        let (count, channels) = (self.indices.len(), job.features.channels as usize);
        self.width = count.max(1).next_multiple_of(PADDING);
        self.weights.resize(count, T::ZERO);
        self.colours.resize(count * channels, T::ZERO);
        self.chosen.resize(self.width, 0);
        self.wholes.iter_mut().for_each(|column| column.resize(self.width, 0));
        self.parts.iter_mut().for_each(|column| column.resize(self.width, T::ZERO));
        for (place, &index) in self.indices.iter().enumerate() {
            let centre = centres.records.get(index as usize);
            self.weights[place] = centre.weight;
            for axis in 0..3 {
                (self.wholes[axis][place], self.parts[axis][place]) = (centre.whole[axis], centre.part[axis]);
            }
            for channel in 0..channels {
                self.colours[place * channels + channel] = centres.colours.get(index as usize * channels + channel);
            }
        }

        self.tabulate::<M, 0>(metric, tile, size[0], block[0]);
        self.tabulate::<M, 1>(metric, tile, size[1], block[1]);
        self.tabulate::<M, 2>(metric, tile, size[2], block[2]);
    }

    /// Fills the terms along an axis, on which a whole tile is `span` long and a block `step`.
    #[inline(always)]
    fn tabulate<M: Metric<T = T>, const AXIS: usize>(&mut self, metric: M, tile: Extent, span: u32, step: u32) {
        let (blocks, width, count) = (tile.dims().0[AXIS].div_ceil(step) as usize, self.width, self.indices.len());
        let centres =
            self.wholes[AXIS].iter().zip(&self.parts[AXIS]).map(|(&whole, &part)| Centre::new([whole; 3], [part; 3]));
        self.terms[AXIS].resize(count * span as usize, T::ZERO);
        for (terms, centre) in self.terms[AXIS].chunks_exact_mut(span as usize).zip(centres.clone()) {
            for (offset, term) in terms.iter_mut().enumerate() {
                *term = metric.term(AXIS, &centre, tile.low[AXIS] + offset as i32);
            }
        }
        self.least[AXIS].resize(blocks * width, T::ZERO);
        for (block, row) in self.least[AXIS].chunks_exact_mut(width).enumerate() {
            let low = tile.low[AXIS] + block as i32 * step as i32;
            let block = Extent { low: [low; 3], high: [low + step as i32 - 1; 3] };
            for (least, centre) in row.iter_mut().zip(centres.clone()) {
                *least = metric.least_term(AXIS, &centre, &block);
            }
            row[count..].fill(T::INFINITY);
        }
        self.least_of_group[AXIS].clear();
        for group in self.least[AXIS].as_chunks::<PADDING>().0.iter().filter(|_| AXIS < 2) {
            self.least_of_group[AXIS].push(group.iter().fold(T::INFINITY, |least, &term| least.smaller(term)));
        }
    }
}
