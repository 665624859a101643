//! The centres near a tile, in groups that vectors can sweep.

use std::ops::Range;

use fearless_simd::Simd;
use fearless_simd::prelude::*;
use slic_kernels::assign::{Assignment, RINGS};
use slic_kernels::centres::Centre;
use slic_kernels::geometry::{Extent, each_axis};
use slic_kernels::metric::Metric;

use super::vectors::{Vectors, starts, vector};
use super::{LANES, brick_size, bricks_in_tile, tile_size};

/// The most bricks along the three axes of a tile together.
const ROWS: usize = 21;

/// [`LANES`] centres. The last group is padded with centres that cover nothing.
#[derive(Clone, Copy)]
#[repr(C, align(64))]
struct Group<T, const C: usize> {
    /// The least term in each brick along z, then along y, then along x.
    least: [[T; LANES]; ROWS],
    colours: [[T; LANES]; C],
    parts: [[T; LANES]; 3],
    wholes: [[i32; LANES]; 3],
}

pub struct Candidates<T, const C: usize, const WIDTH: usize> {
    /// Each centre's index and weight.
    pub centres: Vec<(u32, T)>,
    /// The places of the centres that a brick meets next.
    pub chosen: Vec<u32>,
    groups: Vec<Group<T, C>>,
    /// Each centre's terms along the whole tile: in z, then in y, then in x.
    terms: Vec<T>,
    /// The groups that matter to each layer of bricks. Centres come in raster order of their cells.
    layers: [Range<usize>; ROWS],
    /// The weight that makes colour count least.
    lightest: T,
    /// No voxel of the current brick is nearer than this to each centre.
    bounds: Vec<[T; LANES]>,
}

/// Where an axis begins in a list of all three, which have these lengths.
const fn start_of(axis: usize, lengths: [u32; 3]) -> usize {
    [0, lengths[0], lengths[0] + lengths[1], lengths[0] + lengths[1] + lengths[2]][axis] as usize
}

impl<T: Vectors, const C: usize, const WIDTH: usize> Candidates<T, C, WIDTH> {
    const TERMS: usize = start_of(3, tile_size(WIDTH));

    /// About the memory that this many centres take.
    pub fn bytes(centres: usize) -> usize {
        centres * (size_of::<Group<T, C>>() / LANES + (Self::TERMS + 4) * size_of::<T>())
    }

    pub fn with_capacity(centres: usize) -> Self {
        const { assert!(start_of(3, bricks_in_tile(WIDTH)) <= ROWS) };
        let groups = centres.div_ceil(LANES);
        Self {
            centres: Vec::with_capacity(centres),
            chosen: Vec::with_capacity(groups * LANES),
            groups: Vec::with_capacity(groups),
            terms: Vec::with_capacity(groups * LANES * Self::TERMS),
            layers: Default::default(),
            lightest: T::ZERO,
            bounds: Vec::with_capacity(groups),
        }
    }

    /// A centre's terms along each axis of brick `at`.
    #[inline(always)]
    pub fn terms(&self, place: usize, at: [usize; 3]) -> [&[T]; 3] {
        let terms = &self.terms[place * Self::TERMS..][..Self::TERMS];
        each_axis(|axis| {
            let step = brick_size(WIDTH)[axis] as usize;
            &terms[start_of(axis, tile_size(WIDTH)) + at[axis] * step..][..step]
        })
    }

    /// Works out the lower bounds for brick `at`, whose channels lie in these ranges.
    #[inline(always)]
    pub fn bound<S: Simd, M: Metric<T = T>>(&mut self, simd: S, metric: M, at: [usize; 3], ranges: [[T::V<S>; 2]; C]) {
        let ([z, y, x], layer) =
            (each_axis(|axis| start_of(axis, bricks_in_tile(WIDTH)) + at[axis]), &self.layers[at[0]]);
        for (group, bounds) in self.groups[layer.clone()].iter().zip(&mut self.bounds) {
            for lane in starts::<S, T>(LANES) {
                let mut colour = T::V::<S>::splat(simd, T::ZERO);
                for (channel, (&[low, high], means)) in ranges.iter().zip(&group.colours).enumerate() {
                    let means: T::V<S> = vector(simd, means, lane);
                    let gap = means.max(low).min(high) - means;
                    colour = if channel == 0 { gap * gap } else { colour + gap * gap };
                }
                let least = &group.least;
                let terms =
                    [vector(simd, &least[z], lane), vector(simd, &least[y], lane), vector(simd, &least[x], lane)];
                let bound = metric.total(metric.spatial(terms), colour, self.lightest);
                bound.store_slice(&mut bounds[lane..lane + T::V::<S>::LEN]);
            }
        }
    }

    /// Lists in `chosen` the centres whose lower bound is above `above` and at most `limit`, and returns their number.
    #[inline(always)]
    pub fn choose<S: Simd>(&mut self, simd: S, at: [usize; 3], above: T, limit: T) -> usize {
        let (layer, mut count) = (&self.layers[at[0]], 0);
        for (word, groups) in self.bounds[..layer.len()].chunks(64 / LANES).enumerate() {
            let mut bits = 0;
            for (group, bounds) in groups.iter().enumerate() {
                for lane in starts::<S, T>(LANES) {
                    let bounds: T::V<S> = vector(simd, bounds, lane);
                    bits |= (bounds.simd_gt(above) & bounds.simd_le(limit)).to_bitmask() << (group * LANES + lane);
                }
            }
            while bits != 0 {
                self.chosen[count] = (layer.start * LANES + word * 64) as u32 + bits.trailing_zeros();
                (count, bits) = (count + 1, bits & (bits - 1));
            }
        }
        count
    }

    /// Takes every centre that can be as near as `bound` to a voxel of the tile.
    #[inline(always)]
    pub fn gather<M: Metric<T = T>>(&mut self, job: &Assignment<M>, tile: Extent, bound: T) {
        let Assignment { metric, centres, search, .. } = *job;
        let margin = search.margin(RINGS - 1, bound.single());
        let reach =
            Extent { low: each_axis(|a| tile.low[a] - margin[a]), high: each_axis(|a| tile.high[a] + margin[a]) };
        self.centres.clear();
        centres.each_in(centres.cells.near(tile, margin), |index, centre| {
            if reach.contains(centre.whole.map(|whole| whole as u32)) {
                self.centres.push((index, centre.weight));
            }
        });
        let weights = self.centres.iter().map(|&(_, weight)| weight);
        self.lightest = if M::EXACT { weights.fold(T::ZERO, T::larger) } else { weights.fold(T::GREATEST, T::smaller) };

        let (count, zeros) = (self.centres.len(), [T::ZERO; LANES]);
        let groups = count.div_ceil(LANES);
        if self.groups.len() < groups {
            let blank = Group { least: [zeros; ROWS], colours: [zeros; C], parts: [zeros; 3], wholes: [[0; LANES]; 3] };
            self.groups.resize(groups, blank);
            self.bounds.resize(groups, zeros);
            self.chosen.resize(groups * LANES, 0);
            self.terms.resize(groups * LANES * Self::TERMS, T::ZERO);
        }
        let terms = self.terms.chunks_exact_mut(Self::TERMS);
        for (place, (&(index, _), terms)) in self.centres.iter().zip(terms).enumerate() {
            let (centre, group, lane) =
                (centres.records.get(index as usize), &mut self.groups[place / LANES], place % LANES);
            for (colours, colour) in group.colours.iter_mut().zip(centres.colours.get_array::<C>(index as usize * C)) {
                colours[lane] = colour;
            }
            Self::tabulate::<M, 0>(metric, &centre, tile, terms);
            Self::tabulate::<M, 1>(metric, &centre, tile, terms);
            Self::tabulate::<M, 2>(metric, &centre, tile, terms);
            for axis in 0..3 {
                (group.wholes[axis][lane], group.parts[axis][lane]) = (centre.whole[axis], centre.part[axis]);
            }
        }
        for group in &mut self.groups[..groups] {
            Self::least_terms::<M, 0>(metric, group, tile);
            Self::least_terms::<M, 1>(metric, group, tile);
            Self::least_terms::<M, 2>(metric, group, tile);
        }
        for (z, layer) in self.layers[..bricks_in_tile(WIDTH)[0] as usize].iter_mut().enumerate() {
            if count % LANES > 0 {
                self.groups[groups - 1].least[z][count % LANES..].fill(T::INFINITY);
            }
            let matters = |group: &Group<T, C>| {
                group.least[z]
                    .iter()
                    .fold(false, |any, &term| any | (metric.spatial([term, T::ZERO, T::ZERO]) <= bound))
            };
            let groups = &self.groups[..groups];
            *layer = groups.iter().position(matters).unwrap_or(0)
                ..groups.iter().rposition(matters).map_or(0, |last| last + 1);
        }
    }

    #[inline(always)]
    fn tabulate<M: Metric<T = T>, const AXIS: usize>(metric: M, centre: &Centre<T>, tile: Extent, terms: &mut [T]) {
        let along = start_of(AXIS, tile_size(WIDTH))..start_of(AXIS + 1, tile_size(WIDTH));
        for (offset, term) in terms[along].iter_mut().enumerate() {
            *term = metric.term(AXIS, centre, tile.low[AXIS] + offset as i32);
        }
    }

    #[inline(always)]
    fn least_terms<M: Metric<T = T>, const AXIS: usize>(metric: M, group: &mut Group<T, C>, tile: Extent) {
        let along = start_of(AXIS, bricks_in_tile(WIDTH))..start_of(AXIS + 1, bricks_in_tile(WIDTH));
        let step = brick_size(WIDTH)[AXIS] as i32;
        for (brick, least) in group.least[along].iter_mut().enumerate() {
            let low = tile.low[AXIS] + brick as i32 * step;
            let brick = Extent { low: [low; 3], high: [low + step - 1; 3] };
            for (lane, least) in least.iter_mut().enumerate() {
                let centre = Centre::new([group.wholes[AXIS][lane]; 3], [group.parts[AXIS][lane]; 3]);
                *least = metric.least_term(AXIS, &centre, &brick);
            }
        }
    }
}
