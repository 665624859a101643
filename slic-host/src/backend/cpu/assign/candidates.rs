//! The centres that cover a tile, in columns that vectors can sweep.

use slic_kernels::assign::Assignment;
use slic_kernels::centres::Centre;
use slic_kernels::geometry::{Extent, each_axis};
use slic_kernels::metric::Metric;
use slic_kernels::real::Real;

/// Rows are padded to a multiple of this, with centres that cover nothing.
pub const PADDING: usize = 32;

pub struct Candidates<T> {
    /// The length of a row.
    pub width: usize,
    pub indices: Vec<u32>,
    pub weights: Vec<T>,
    /// Each centre's channels together.
    pub colours: Vec<T>,
    /// For each axis, a row of terms for each coordinate of the tile.
    pub terms: [Vec<T>; 3],
    /// For each axis, a row of least terms for each block of the tile.
    pub least: [Vec<T>; 3],
    /// A block's lower bounds.
    pub bounds: Vec<T>,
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
            bounds: Vec::new(),
            chosen: Vec::new(),
            wholes: Default::default(),
            parts: Default::default(),
        }
    }
}

impl<T: Real> Candidates<T> {
    #[inline(always)]
    pub fn gather<M: Metric<T = T>>(&mut self, job: &Assignment<M>, tile: Extent, block: [u32; 3]) {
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
        self.bounds.resize(self.width, T::ZERO);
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

        self.tabulate::<M, 0>(metric, tile, block[0]);
        self.tabulate::<M, 1>(metric, tile, block[1]);
        self.tabulate::<M, 2>(metric, tile, block[2]);
    }

    /// Fills the terms along an axis, on which blocks are `step` long.
    #[inline(always)]
    fn tabulate<M: Metric<T = T>, const AXIS: usize>(&mut self, metric: M, tile: Extent, step: u32) {
        let (blocks, width) = (tile.dims().0[AXIS].div_ceil(step) as usize, self.width);
        self.terms[AXIS].resize(blocks * step as usize * width, T::ZERO);
        self.least[AXIS].resize(blocks * width, T::ZERO);
        let (mut rows, mut coordinate) = (self.terms[AXIS].chunks_exact_mut(width), tile.low[AXIS]);
        for least in self.least[AXIS].chunks_exact_mut(width) {
            least.fill(T::INFINITY);
            for row in rows.by_ref().take(step as usize) {
                let centres = self.wholes[AXIS].iter().zip(&self.parts[AXIS]);
                for ((term, least), (&whole, &part)) in row.iter_mut().zip(least.iter_mut()).zip(centres) {
                    let value = metric.term(AXIS, &Centre::new([whole; 3], [part; 3]), coordinate);
                    (*term, *least) = (value, if value < *least { value } else { *least });
                }
                coordinate += 1;
            }
            least[self.indices.len()..].fill(T::INFINITY);
        }
    }
}
