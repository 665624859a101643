//! The centres near a tile, in groups that vectors can sweep.

use std::ops::Range;

use fearless_simd::Simd;
use fearless_simd::prelude::*;
use slic_kernels::assign::{Assignment, RINGS};
use slic_kernels::centres::Centre;
use slic_kernels::geometry::{Extent, each_axis};
use slic_kernels::metric::Metric;

use super::vectors::{Vectors, starts, vector};
use super::{BRICKS, LANES, ROUNDS, brick_size, offset, tile_size};
use crate::runtime::{AlignedVec, SelfAligned};

/// The most bricks along the three axes of a tile together.
const ROWS: usize = 17;
/// The most bricks along z.
const LAYERS: usize = 8;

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
    centres: Vec<(u32, T)>,
    groups: AlignedVec<Group<T, C>>,
    /// A row for each centre: its terms along the whole tile in z, y and x, and then its tag, weight and colours.
    rows: Vec<T>,
    /// The groups that matter to each layer of bricks in each round. Centres come in raster order of their cells.
    layers: [[Range<usize>; ROUNDS]; LAYERS],
    /// The weight that makes colour count least.
    lightest: T,
}

/// A centre, with its terms along each axis of one brick.
pub struct Candidate<'a, T> {
    pub tag: T,
    pub weight: T,
    pub means: &'a [T],
    pub terms: [&'a [T]; 3],
}

/// Where an axis begins in a list of all three, which have these lengths.
const fn start_of(axis: usize, lengths: [u32; 3]) -> usize {
    [0, lengths[0], lengths[0] + lengths[1], lengths[0] + lengths[1] + lengths[2]][axis] as usize
}

impl<T: Vectors, const C: usize, const WIDTH: usize> Candidates<T, C, WIDTH> {
    const TERMS: usize = start_of(3, tile_size(WIDTH));
    const ROW: usize = (Self::TERMS + 2 + C).next_multiple_of(8);

    /// About the memory that this many centres take.
    pub fn bytes(centres: usize) -> usize {
        centres * (size_of::<Group<T, C>>() / LANES + (Self::ROW + 2) * size_of::<T>())
    }

    pub fn with_capacity(centres: usize) -> Self {
        const { assert!(start_of(3, brick_size(WIDTH)) <= ROWS) };
        let groups = centres.div_ceil(LANES);
        Self {
            centres: Vec::with_capacity(centres),
            groups: AlignedVec::with_capacity_in(groups, SelfAligned),
            rows: Vec::with_capacity(groups * LANES * Self::ROW),
            layers: Default::default(),
            lightest: T::ZERO,
        }
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.centres.len()
    }

    /// The groups that matter to a brick of the tile in a round. They include those of the rounds before.
    #[inline(always)]
    pub fn layer(&self, brick: usize, round: usize) -> Range<usize> {
        self.layers[offset(WIDTH, brick)[0]][round].clone()
    }

    /// The centre at a place, as a brick of the tile sees it.
    #[inline(always)]
    pub fn get(&self, place: usize, brick: usize) -> Candidate<'_, T> {
        let row = &self.rows[place * Self::ROW..][..Self::ROW];
        let along = |axis: usize| {
            let step = brick_size(WIDTH)[axis] as usize;
            &row[start_of(axis, tile_size(WIDTH)) + offset(WIDTH, brick % BRICKS)[axis] * step..][..step]
        };
        Candidate {
            tag: row[Self::TERMS],
            weight: row[Self::TERMS + 1],
            means: &row[Self::TERMS + 2..],
            terms: each_axis(along),
        }
    }

    /// Works out the lower bounds for the groups of a brick's last [layer](Self::layer). Its channels lie in these ranges.
    #[inline(always)]
    pub fn bound<S: Simd, M: Metric<T = T>>(
        &self,
        simd: S,
        metric: M,
        brick: usize,
        ranges: [[T::V<S>; 2]; C],
        bounds: &mut [[T; LANES]],
    ) {
        let [z, y, x] = each_axis(|axis| start_of(axis, brick_size(WIDTH)) + offset(WIDTH, brick)[axis]);
        let layer = self.layer(brick, ROUNDS - 1);
        for (group, bounds) in self.groups[layer.clone()].iter().zip(&mut bounds[layer]) {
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

    /// Takes every centre that can be as near as `bound` to a voxel of the tile.
    #[inline(always)]
    pub fn gather<M: Metric<T = T>>(&mut self, job: &Assignment<M>, tile: Extent, bound: T, rounds: [T; ROUNDS]) {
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
            self.rows.resize(groups * LANES * Self::ROW, T::ZERO);
        }
        let rows = self.rows.chunks_exact_mut(Self::ROW);
        for (place, (&(index, _), row)) in self.centres.iter().zip(rows).enumerate() {
            let (centre, group, lane) =
                (centres.records.get(index as usize), &mut self.groups[place / LANES], place % LANES);
            (row[Self::TERMS], row[Self::TERMS + 1]) = (T::tag(index), centre.weight);
            for (channel, mean) in centres.colours.get_array::<C>(index as usize * C).into_iter().enumerate() {
                (row[Self::TERMS + 2 + channel], group.colours[channel][lane]) = (mean, mean);
            }
            Self::tabulate::<M, 0>(metric, &centre, tile, row);
            Self::tabulate::<M, 1>(metric, &centre, tile, row);
            Self::tabulate::<M, 2>(metric, &centre, tile, row);
            for axis in 0..3 {
                (group.wholes[axis][lane], group.parts[axis][lane]) = (centre.whole[axis], centre.part[axis]);
            }
        }
        for group in &mut self.groups[..groups] {
            Self::least_terms::<M, 0>(metric, group, tile);
            Self::least_terms::<M, 1>(metric, group, tile);
            Self::least_terms::<M, 2>(metric, group, tile);
        }
        for (z, layers) in self.layers[..brick_size(WIDTH)[0] as usize].iter_mut().enumerate() {
            if count % LANES > 0 {
                self.groups[groups - 1].least[z][count % LANES..].fill(T::INFINITY);
            }
            for (layer, limit) in layers.iter_mut().zip(rounds) {
                let limit = limit.smaller(bound);
                let matters = |group: &Group<T, C>| {
                    group.least[z]
                        .iter()
                        .fold(false, |any, &term| any | (metric.spatial([term, T::ZERO, T::ZERO]) <= limit))
                };
                let groups = &self.groups[..groups];
                *layer = groups.iter().position(matters).unwrap_or(0)
                    ..groups.iter().rposition(matters).map_or(0, |last| last + 1);
            }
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
        let along = start_of(AXIS, brick_size(WIDTH))..start_of(AXIS + 1, brick_size(WIDTH));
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
