//! Finds each voxel's nearest listed centre by integer keys, at three and a half instructions for a centre and a voxel
//! of one channel.
//!
//! Points are taken from the tile's middle, and `h` has its half-widths. The scale `s` takes the largest
//! `|abs(P) + h|²` of its centres to at most [`SPAN`]. A centre's *value* at a voxel is then about
//!
//! ```text
//! s (|P|² - 2 v.P)
//! ```
//!
//! which is `s` times the distance, less a term that all centres share. Any part of that sum lies within `SPAN` of 0.
//! So when it is added to [`ROUNDER`], each fused multiply-add rounds to a whole number, which the float's low bits
//! hold. The part along z is the same in all lanes, and comes from a table.
//!
//! # The error of a value
//!
//! Let `u = 2⁻²⁴`, so that `u * SPAN < 1/4`. The sizes of the terms add up to at most `SPAN`, and so does `s` times the
//! distance. Differences of levels and offsets of voxels are exact.
//!
//! | Rounding | Bound |
//! |---|---|
//! | To whole numbers: the square, and each of at most 7 coordinates | `8 * 1/2` |
//! | The square and the slopes, whose terms are rounded at most 11 times | `11/4` |
//! | The metric's own distance, whose terms are rounded at most 8 times | `8/4` |
//!
//! That is less than 9, with room for underflow and for the y term of a flat image, which is at most 1e-30. So a value
//! that is [`DOUBT`] below another belongs to a strictly smaller distance, as the metric rounds it.
//!
//! # Knowing that the winner is that far ahead
//!
//! The *key* of the centre at place `k` of the list is its value plus `k * DOUBT`, above low bits that hold `k`. Each
//! voxel keeps the least key, and the least key with `k * DOUBT` taken off instead. A centre that is least in the first
//! is `DOUBT` ahead of all earlier ones, and one that is least in the second is that far ahead of all later ones. If
//! the two differ, the warp settles that voxel by the true distance.

use super::tiling::point_in;
use super::voxels::Voxels;
use super::{Patch, Point, TILE_CENTRES, Tiling};
use crate::NONE;
use crate::assign::{Assignment, COLUMN, unrolled};
use crate::device::Gpu;
use crate::device::float::fma;
use crate::device::hint::{anew, rolled};
use crate::device::warp::LANES;
use crate::geometry::each_axis;
use crate::metric::Metric;
use crate::real::Real;

/// The low bits of a key tell this many places apart.
pub const TAGS: u32 = 128;
const DOUBT: u32 = 18;
/// It leaves room below 2²² for the errors and for twice `TAGS * DOUBT`.
const SPAN: f32 = 4.0e6;
/// Floats within 2²² of this are the whole numbers.
const ROUNDER: f32 = (3 << 22) as f32;
/// Keys are below this, but for those of a voxel outside the centre's window.
const OUTSIDE: u32 = TAGS << 23;
/// In place of the square, its exponent adds twice [`OUTSIDE`] to a key.
const OUTSIDE_SQUARE: f32 = 4.0 * ROUNDER;

/// A table has a quad for each lane's centre, and one that staggers the tables over the banks of shared memory.
const TABLE: u32 = LANES + 1;
/// The square, the slopes other than along z, and the lanes in the window take two tables. Those along z follow.
const SLOPES: usize = 8;

pub const fn work_words(tiling: Tiling) -> u32 {
    TABLE * (SLOPES as u32 + tiling.tile()[0])
}

/// The two least keys of each of a lane's voxels.
struct Least {
    rising: [u32; COLUMN],
    falling: [u32; COLUMN],
}

impl Least {
    /// Takes the keys of the next centres in the list. Two at a time suit the GPU's minimum of three.
    #[inline(always)]
    fn meet<const N: usize>(&mut self, keys: [[u32; COLUMN]; N]) {
        for j in 0..COLUMN {
            for keys in keys {
                self.rising[j] = self.rising[j].min(keys[j]);
                // To raise all earlier keys is to lower this one.
                self.falling[j] = (self.falling[j] + 2 * DOUBT * TAGS).min(keys[j]);
            }
        }
    }
}

/// A listed centre, as seen from its tile.
struct Candidate {
    point: Point,
    /// Its whole position, from the tile's corner.
    whole: [i32; 3],
}

/// A tile and its list.
struct Tile<const C: usize> {
    number: u32,
    len: u32,
    /// Its corner in the image.
    corner: [i32; 3],
    /// The middles and half-widths of its ranges of colours.
    middle: [f32; C],
    half: [f32; C],
}

impl<G: Gpu, M: Metric, const C: usize, const FLAT: bool> Patch<'_, G, M, C, FLAT> {
    /// This lane's centre among those from place `first` on. Lanes beyond the list's end repeat its last.
    #[inline(always)]
    fn candidate(&self, tile: &Tile<C>, first: u32) -> Candidate {
        let index = self.listed(tile.number, (first + self.lane).min(tile.len - 1));
        let centre = self.job.centres.records.get_constant(index as usize);
        let middle = each_axis(|axis| tile.corner[axis] + Self::TILE[axis] as i32 / 2);
        let whole = each_axis(|axis| centre.whole[axis] - tile.corner[axis]);
        Candidate { point: self.point(index, &centre, (middle, tile.middle)), whole }
    }

    /// `|abs(P) + h|²`.
    #[inline(always)]
    fn size(&self, tile: &Tile<C>, point: &Point) -> f32 {
        let mut size = 0.0;
        for i in 0..Self::COORDINATES {
            let half = if i < Self::AXES { (Self::TILE[Self::axis(i)] / 2) as f32 } else { tile.half[i - Self::AXES] };
            size = fma(self.weight(i) * (point[i].abs() + half), point[i].abs() + half, size);
        }
        size
    }

    /// Writes this lane's centre to the tables, and says whether any lane's window may leave out part of the tile.
    #[inline(always)]
    fn tabulate(&self, Candidate { point, whole }: &Candidate, (place, len): (u32, u32), scale: f32) -> bool {
        let (gpu, reach) = (self.gpu, self.job.search.far);
        let (mut row, mut square) = ([0; SLOPES], 0.0);
        for i in 0..Self::COORDINATES {
            let weighted = self.weight(i) * point[i];
            (row[i], square) = ((weighted * (-2.0 * scale)).to_bits(), fma(weighted, point[i], square));
        }
        let slope = f32::from_bits(core::mem::replace(&mut row[0], fma(square, scale, ROUNDER).to_bits()));
        // Both floats bring the bits of `ROUNDER` with them, and a value of 0 goes to the middle of the keys.
        let zero = (OUTSIDE / 2).wrapping_sub(ROUNDER.to_bits().wrapping_mul(2 * TAGS));
        let (start, mut along_z) = (zero.wrapping_add(place * (DOUBT * TAGS + 1)), [0; 2 * COLUMN]);
        for z in 0..Self::TILE[0] as usize {
            let value = fma(slope, z as f32 - (Self::TILE[0] / 2) as f32, ROUNDER);
            along_z[z] = value.to_bits().wrapping_mul(self.tags).wrapping_add(start);
        }
        let mut short = false;
        for i in 0..Self::AXES {
            short |= point[i].abs() > (reach[Self::axis(i)] - Self::TILE[Self::axis(i)] as i32 / 2) as f32;
        }
        let partial = gpu.any(short);
        if partial {
            // `width` bits for each coordinate in the window.
            let window = |axis: usize, width: u32| {
                let bit = |at: i32| 1u64 << (width * at.max(0).min(Self::TILE[axis] as i32) as u32);
                (bit(whole[axis] + reach[axis] + 1) - bit(whole[axis] - reach[axis])) as u32
            };
            let (planes, each_row) = (window(0, 1), u32::MAX / ((1 << Self::TILE[2]) - 1));
            for z in 0..Self::TILE[0] as usize {
                along_z[z] = along_z[z].wrapping_add(!planes << (OUTSIDE.ilog2() - z as u32) & OUTSIDE);
            }
            row[Self::COORDINATES] = (window(2, 1) * each_row) & if FLAT { u32::MAX } else { window(1, Self::TILE[2]) };
        }
        let write = |table: usize, words: &[u32]| {
            self.work.set_quad(table as u32 * TABLE + self.lane, [words[0], words[1], words[2], words[3]]);
        };
        if place >= len {
            return partial;
        }
        write(0, &row);
        if Self::COORDINATES + usize::from(partial) > 4 {
            write(1, &row[4..]);
        }
        for quad in 0..Self::TILE[0] as usize / 4 {
            write(SLOPES / 4 + quad, &along_z[4 * quad..]);
        }
        partial
    }

    /// The keys of this lane's voxels for the centre that lane `k` tabulated.
    #[inline(always)]
    fn keys<const PARTIAL: bool>(&self, k: u32, colours: &[[f32; COLUMN]; C]) -> [u32; COLUMN] {
        let (offset, table) = (self.offset(), |table: u32| self.work.get_quad(table * TABLE + k));
        let row = [table(0), if Self::COORDINATES + usize::from(PARTIAL) > 4 { table(1) } else { [0; 4] }];
        let first = (SLOPES as u32 + offset[0]) / 4;
        let along_z = [table(first), table(first + 1)];
        let (row, along_z, mut keys) = (row.as_flattened(), along_z.as_flattened(), [0; COLUMN]);
        let mut shared = f32::from_bits(row[0]);
        for i in 1..Self::AXES {
            let at = offset[Self::axis(i)] as f32 - (Self::TILE[Self::axis(i)] / 2) as f32;
            shared = fma(f32::from_bits(row[i]), at, shared);
        }
        if PARTIAL && row[Self::COORDINATES] & 1 << self.lane == 0 {
            shared = OUTSIDE_SQUARE;
        }
        for j in 0..COLUMN {
            let mut value = shared;
            for channel in 0..C {
                value = fma(f32::from_bits(row[Self::AXES + channel]), colours[channel][j], value);
            }
            keys[j] = value.to_bits().wrapping_mul(self.tags).wrapping_add(along_z[j]);
        }
        keys
    }

    /// Meets the first `count` tabulated centres.
    #[inline(always)]
    fn meet<const PARTIAL: bool>(&self, count: u32, colours: &[[f32; COLUMN]; C], least: &mut Least) {
        let mut k = count % 2;
        if k == 1 {
            least.meet([self.keys::<PARTIAL>(0, colours)]);
        }
        while k < count {
            rolled();
            least.meet([self.keys::<PARTIAL>(k, colours), self.keys::<PARTIAL>(k + 1, colours)]);
            k += 2;
        }
    }

    #[inline(always)]
    fn least_keys(&self, tile: &Tile<C>, colours: &[[f32; COLUMN]; C]) -> Least {
        let gpu = self.gpu;
        let mut candidate = self.candidate(tile, 0);
        let (mut size, mut first) = (self.size(tile, &candidate.point), LANES);
        while first < tile.len {
            rolled();
            (size, first) = (size.max(self.size(tile, &self.candidate(tile, first).point)), first + LANES);
        }
        // Negating a float's exponent and fraction gives from 1 to 9/8 of its reciprocal.
        let scale = f32::from_bits(2 * 1f32.to_bits() - gpu.warp_max(size.to_bits())) * (SPAN * 8.0 / 9.0);
        let mut first = 0;
        let mut least = Least { rising: [2 * OUTSIDE; COLUMN], falling: [2 * OUTSIDE; COLUMN] };
        loop {
            gpu.sync_warp();
            let (partial, count) =
                (self.tabulate(&candidate, (first + self.lane, tile.len), scale), (tile.len - first).min(LANES));
            gpu.sync_warp();
            if partial {
                self.meet::<true>(count, colours, &mut least);
            } else {
                self.meet::<false>(count, colours, &mut least);
            }
            first += LANES;
            if first >= tile.len {
                return least;
            }
            candidate = self.candidate(tile, first);
        }
    }

    /// The place of the listed centre that is truly nearest to a voxel. All lanes ask about the same one.
    #[inline(always)]
    fn truly_nearest(&self, tile: &Tile<C>, voxel: [i32; 3], colour: [f32; C]) -> u32 {
        let (gpu, Assignment { metric, centres, .. }) = (self.gpu, self.job);
        let (mut best, mut nearest, mut best_place, mut place) = (f32::INFINITY, NONE, 0, self.lane);
        while place < tile.len {
            let index = self.listed(tile.number, place);
            let (centre, means) =
                (centres.records.get(index as usize), centres.colours.get_array::<C>(index as usize * C));
            let term = |channel: usize| (M::T::of(colour[channel].into()) - means[channel]).squared();
            let spatial = metric.spatial(each_axis(|axis| metric.term(axis, &centre, voxel[axis])));
            let distance = metric.total(spatial, (1..C).fold(term(0), |sum, c| sum + term(c)), centre.weight).single();
            if distance.precedes(index, best, nearest) {
                (best, nearest, best_place) = (distance, index, place);
            }
            place += LANES;
        }
        let tied = if gpu.warp_min(best.to_bits()) == best.to_bits() { nearest } else { NONE };
        gpu.warp_max(if gpu.warp_min(tied) == nearest { best_place } else { 0 })
    }

    /// Settles the voxels whose keys leave a doubt. It gives up if they are many, or if no window covers one.
    #[inline(always)]
    fn settle(&self, tile: &Tile<C>, voxels: &Voxels<C>, Least { rising, falling }: &mut Least) -> bool {
        let (gpu, mut differing, mut all) = (self.gpu, 0, 0);
        for j in 0..COLUMN {
            (differing, all) = (differing | (rising[j] ^ falling[j]), all | rising[j]);
        }
        if !gpu.any((differing % TAGS != 0) | (all >= OUTSIDE)) {
            return true;
        }
        let (mut doubtful, mut uncovered) = (0u32, 0);
        for j in 0..COLUMN {
            doubtful |= u32::from((rising[j] ^ falling[j]) % TAGS != 0) << j;
            uncovered |= u32::from(rising[j] >= OUTSIDE) << j;
        }
        doubtful &= voxels.active;
        // Settling one voxel costs about what the whole tile's true distances to one centre do.
        if gpu.any(uncovered & voxels.active != 0) || gpu.warp_sum(doubtful.count_ones()) > tile.len.min(LANES) + 2 {
            return false;
        }
        loop {
            let chosen = gpu.warp_max(doubtful * LANES + self.lane);
            if chosen < LANES {
                return true;
            }
            let (lane, j, mut colour) = (chosen % LANES, (chosen / LANES).ilog2(), [0.0; C]);
            for channel in 0..C {
                let mut bits = 0;
                unrolled!(other => {
                    bits |= if other as u32 == j { voxels.colours[channel][other].to_bits() } else { 0 };
                });
                colour[channel] = f32::from_bits(gpu.shuffle(bits, lane)) + tile.middle[channel];
            }
            let [z, y, x] = point_in(Self::TILING.lanes(), lane);
            let voxel = each_axis(|axis| tile.corner[axis] + [z * COLUMN as u32 + j, y, x][axis] as i32);
            let (place, settled) = (self.truly_nearest(tile, voxel, colour), u32::from(self.lane == lane) << j);
            for j in 0..COLUMN {
                rising[j] = if settled >> j & 1 != 0 { place } else { rising[j] };
            }
            doubtful ^= settled;
        }
    }

    /// Assigns a tile whose list has `len` centres, or says that it needs the true distance.
    #[inline(always)]
    pub fn assign_by_keys(&self, number: u32, len: u32) -> bool {
        let (Assignment { area, labels, sums, .. }, header) = (self.job, self.header(number));
        let corner = self.corner(number);
        let mut voxels = self.voxels(corner);
        let mut tile = Tile { number, len, corner: area.in_image(corner), middle: [0.0; C], half: [0.0; C] };
        for channel in 0..C {
            tile.middle[channel] = f32::from_bits(header.get(1 + channel as u32));
            tile.half[channel] = f32::from_bits(header.get((1 + C + channel) as u32));
            for j in 0..COLUMN {
                voxels.colours[channel][j] -= tile.middle[channel];
            }
        }
        let mut least = self.least_keys(&tile, &voxels.colours);
        if !self.anew().settle(&tile, &voxels, &mut least) {
            return false;
        }
        let mut places = least.rising;
        if !self.is_plain {
            for j in 0..COLUMN {
                // No list reaches the place of a voxel that takes no part.
                places[j] = anew(if voxels.active >> j & 1 != 0 { places[j] } else { TILE_CENTRES });
            }
        }
        let places = places.map(|key| key % TAGS);
        if !labels.is_empty() {
            let (first, present) = self.anew().column(corner);
            unrolled!(j => {
                let label = self.listed(number, places[j]);
                if present >> j & 1 != 0 {
                    let voxel = first + j as u32 * self.plane;
                    labels.set(voxel as usize, if places[j] == TILE_CENTRES { NONE } else { label });
                }
            });
        }
        if !sums.is_empty() {
            self.anew().tally((number, len, tile.corner), &places, &voxels.colours, tile.middle);
        }
        true
    }
}
