//! The true distances from a tile's voxels to several centres at once.
//!
//! Each distance adds up its channels in their order, as every other assignment does. The last step is filled up with
//! zeros on both sides, which add nothing.

use core::marker::PhantomData;

use super::candidates::{Candidates, earlier_lanes};
use super::tile::{DEPTH, MOST_COORDINATES, STEP, Tile};
use crate::device::Gpu;
use crate::device::hint::rolled;
use crate::device::warp::LANES;
use crate::device::words::Words;
use crate::metric::Metric;
use crate::real::Real;

/// The most centres in a batch. Each takes a register for each of a lane's voxels, and has [`STEP`] lanes that fill its
/// [`Row`].
const MOST: usize = LANES as usize / STEP;

/// Runs `$body` for each of a batch's centres, with no loop, so that their distances stay in registers. It takes them in
/// pairs, and so may take a row beyond the last, which repeats that.
macro_rules! each_centre {
    ($place:ident < $len:expr => $body:block) => {
        each_centre!($place, $len, $body, 0 1 2 3 4 5 6 7)
    };
    ($place:ident, $len:expr, $body:block, $($value:literal)*) => {
        'centres: {
            const { assert!([$($value),*].len() == MOST) };
            $(
                let $place: usize = $value;
                if $place > 0 && $place.is_multiple_of(2) && $place as u32 >= $len {
                    break 'centres;
                }
                $body
            )*
        }
    };
}

/// The slots of a [`Row`]. The first have the centre's term for each of the tile's coordinates.
const COLOUR: u32 = MOST_COORDINATES;
const WEIGHT: u32 = COLOUR + STEP as u32;
const INDEX: u32 = WEIGHT + 1;
/// It keeps the rows' quads aligned, and in different banks.
const SLOTS: u32 = 36;

/// What all lanes need of a centre, in shared memory.
#[derive(Clone, Copy)]
struct Row<T>(Words, PhantomData<T>);

impl<T: Real> Row<T> {
    /// The words in a slot.
    const WIDTH: u32 = size_of::<T>() as u32 / 4;

    #[inline(always)]
    fn set(self, slot: u32, value: T) {
        for word in 0..Self::WIDTH {
            self.0.set(slot * Self::WIDTH + word, value.word(word));
        }
    }

    #[inline(always)]
    fn get(self, slot: u32) -> T {
        let mut words = [0; 4];
        for word in 0..Self::WIDTH {
            words[word as usize] = self.0.get(slot * Self::WIDTH + word);
        }
        T::in_quad(words, 0)
    }

    /// The slots from `4 * quad` on.
    #[inline(always)]
    fn get_four(self, quad: u32) -> [T; 4] {
        let in_a_quad = 4 / Self::WIDTH as usize;
        let mut values = [T::ZERO; 4];
        for part in 0..Self::WIDTH {
            let words = self.0.get_quad(quad * Self::WIDTH + part);
            for place in 0..in_a_quad {
                values[part as usize * in_a_quad + place] = T::in_quad(words, place);
            }
        }
        values
    }
}

/// Some centres, in shared memory.
pub struct Batch<T> {
    words: Words,
    len: u32,
    numbers: PhantomData<T>,
}

impl<T: Real> Batch<T> {
    pub const WORDS: u32 = MOST as u32 * SLOTS * Row::<T>::WIDTH;

    /// Takes the nearest candidates off their list, which is not empty.
    #[inline(always)]
    pub fn of_nearest(gpu: &impl Gpu, candidates: &mut Candidates, words: Words) -> Self {
        let mut batch = Self { words, len: 0, numbers: PhantomData };
        let limit = candidates.key_after(gpu, MOST as u32);
        candidates.sift::<1>(
            gpu,
            #[inline(always)]
            |candidate, is_listed| {
                let is_taken = is_listed & (candidate.key() < limit);
                let lanes = gpu.ballot(is_taken);
                if is_taken {
                    batch.set_index(batch.len + earlier_lanes(gpu, lanes), candidate.index);
                }
                batch.len += lanes.count_ones();
                !is_taken
            },
        );
        batch
    }

    #[inline(always)]
    fn row(&self, place: u32) -> Row<T> {
        let words = SLOTS * Row::<T>::WIDTH;
        Row(self.words.part(place * words, words), PhantomData)
    }

    #[inline(always)]
    fn index(&self, place: u32) -> u32 {
        self.row(place).0.get(INDEX * Row::<T>::WIDTH)
    }

    #[inline(always)]
    fn set_index(&self, place: u32, index: u32) {
        self.row(place).0.set(INDEX * Row::<T>::WIDTH, index);
    }

    /// Gives each voxel the nearest of its centre so far and these, by the first `compared` channels.
    #[inline(always)]
    pub fn meet<M: Metric<T = T>>(&self, gpu: &impl Gpu, tile: &mut Tile<'_, M>, compared: u32) {
        let own_place = gpu.lane() / STEP as u32;
        let own_index = self.index(own_place.min(self.len - 1));
        let colours = self.colour_distances(gpu, tile, own_index, compared);
        self.fill_row(gpu, tile, own_index);

        let metric = &tile.job.metric;
        let offset = tile.offset();
        each_centre!(place < self.len => {
            let row = self.row(place as u32);
            let index = self.index(place as u32);
            let weight = row.get(WEIGHT);
            let z = row.get_four(offset[0] / DEPTH as u32);
            let y = row.get(tile.first_coordinate(1) + offset[1]);
            let x = row.get(tile.first_coordinate(2) + offset[2]);
            for j in 0..DEPTH {
                let distance = metric.total(metric.spatial([z[j], y, x]), colours[place][j], weight);
                if distance.precedes(index, tile.best[j], tile.nearest[j]) {
                    tile.best[j] = distance;
                    tile.nearest[j] = index;
                }
            }
        });
        gpu.sync_warp();
    }

    /// Writes this lane's share of what a row says of the centre with this index, but for its colour.
    #[inline(always)]
    fn fill_row<M: Metric<T = T>>(&self, gpu: &impl Gpu, tile: &Tile<'_, M>, index: u32) {
        let place = gpu.lane() / STEP as u32;
        let share = gpu.lane() % STEP as u32;
        let row = self.row(place);
        let centre = tile.job.centres.records.get_constant(index as usize);
        let low = tile.extent().low;
        for axis in 0..3 {
            let mut offset = share;
            while offset < tile.size[axis] {
                rolled();
                let term = tile.job.metric.term(axis, &centre, low[axis] + offset as i32);
                row.set(tile.first_coordinate(axis) + offset, term);
                offset += STEP as u32;
            }
        }
        if share == 0 {
            row.set(WEIGHT, centre.weight);
            if place >= self.len {
                self.set_index(place, index);
            }
        }
        gpu.sync_warp();
    }

    /// The squared distance in colour from each centre to each of the lane's voxels. The lane brings one channel of each
    /// step of the centre with this index.
    #[inline(always)]
    fn colour_distances<M: Metric<T = T>>(
        &self,
        gpu: &impl Gpu,
        tile: &Tile<'_, M>,
        index: u32,
        compared: u32,
    ) -> [[T; DEPTH]; MOST] {
        let mut distances = [[T::ZERO; DEPTH]; MOST];
        if compared == 0 {
            return distances;
        }
        let share = gpu.lane() % STEP as u32;
        let own_row = self.row(gpu.lane() / STEP as u32);
        let colour = tile.job.centres.colours.part(index as usize * compared as usize, compared as usize);
        let mean_in = |first: u32| colour.get_constant((first + share).min(compared - 1) as usize);

        // Each step's loads are under way during the step before.
        let mut next_mean = mean_in(0);
        let mut next_features = tile.load(0);
        let mut first = 0;
        while first < compared {
            rolled();
            own_row.set(COLOUR + share, if first + share < compared { next_mean } else { T::ZERO });
            let mut features = next_features;
            for channel in 1..STEP {
                for j in 0..DEPTH {
                    features[channel][j] =
                        if first + (channel as u32) < compared { features[channel][j] } else { T::ZERO };
                }
            }
            first += STEP as u32;
            if first < compared {
                next_mean = mean_in(first);
                next_features = tile.load(first);
            }
            gpu.sync_warp();
            each_centre!(place < self.len => {
                let means = self.row(place as u32).get_four(COLOUR / 4);
                for channel in 0..STEP {
                    for j in 0..DEPTH {
                        distances[place][j] = distances[place][j] + (features[channel][j] - means[channel]).squared();
                    }
                }
            });
            gpu.sync_warp();
        }
        distances
    }
}
