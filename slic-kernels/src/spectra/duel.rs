//! Rules a centre out without looking at any voxel's features.
//!
//! A *holder* is a centre r that is the nearest so far to some voxels of the tile. Let ρ² be the greatest of their
//! distances, and δ² the weighted squared distance between the colours of r and of a candidate c. With S for the spatial
//! part of a distance D, the Cauchy-Schwarz inequality gives for each of those voxels v
//!
//! D(v, c) - D(v, r) ≥ S(v, c) - S(v, r) + δ² - 2ρδ.
//!
//! The difference of the spatial parts is linear in v, so it is least at a corner of the box around r's voxels. A candidate
//! for which the right side is positive there, for every holder, wins no voxel. Under SLICO δ takes the lesser of the two
//! weights, and the share of ρ² that r's greater weight could account for is taken off.
//!
//! # Rounding
//! Let u = 2⁻²⁴, and let M be the sum of ρ², δ², the tile's squared diagonal and c's squared offset from the tile. With C
//! channels a computed distance is within (C + 10)u of itself, so c loses if the true difference is above 3(C + 10)uρ².
//! The terms of colour here are within 3(C + 14)uM together. The spatial ones are below 30M, and take under 10 roundings.
//! So a margin of (2⁻¹⁰ + 8Cu)M covers all. Underflow is covered by a least margin, and overflow gives an infinite margin
//! or a NaN, with which no duel is won.

use super::tile::{DEPTH, Tile, least_label};
use crate::NONE;
use crate::centres::Centre;
use crate::device::Gpu;
use crate::device::hint::{anew, rolled};
use crate::device::words::Words;
use crate::geometry::each_axis;
use crate::metric::Metric;
use crate::real::Real;

/// With more holders than this, the duels would take longer than the distances that they spare.
const MOST_HOLDERS: u32 = 16;
/// The lanes that take one candidate. They share out its channels, and then as many holders.
pub const TEAM: u32 = 2;
/// The quads of words that describe a holder.
const QUADS: u32 = 3;
const LEAST_MARGIN: f32 = 1e-20;

/// What all duels of a tile share.
#[derive(Clone, Copy)]
pub struct Duel {
    /// What each squared offset is multiplied by.
    weights: [f32; 3],
    /// The margin's share of M.
    slack: f32,
    /// The tile's squared diagonal.
    diagonal: f32,
}

impl Duel {
    #[inline(always)]
    pub fn new<M: Metric>(tile: &Tile<'_, M>) -> Self {
        let Tile { job, size, .. } = tile;
        let channels = anew(job.features.channels);
        let weights = job.metric.axis_weights();
        let weights = each_axis(|axis| weights[axis] as f32);
        // In a very long image exact mode rounds the coordinates, and then no difference is linear in them.
        let is_bounded = (0..3).all(|axis| job.search.rounding[axis] == 1) && channels <= 1 << 16;
        let slack = if is_bounded { 1.0 / 1024.0 + channels as f32 / (1 << 21) as f32 } else { f32::INFINITY };
        let diagonal = (0..3).map(|axis| weights[axis] * ((anew(size[axis]) - 1) as f32).squared()).sum();
        Self { weights, slack, diagonal }
    }
}

/// A centre's offset from the tile's corner.
#[inline(always)]
fn offset_in<M: Metric>(tile: &Tile<'_, M>, centre: &Centre<M::T>) -> [f32; 3] {
    let low = tile.extent().low;
    each_axis(|axis| M::offset(axis, centre, low[axis]))
}

/// What a centre multiplies a squared distance in colour by.
#[inline(always)]
fn colour_weight<M: Metric>(metric: &M, centre: &Centre<M::T>) -> f32 {
    metric.total(M::T::ZERO, M::T::ONE, centre.weight).single()
}

#[derive(Clone, Copy)]
struct Holder {
    index: u32,
    /// Its offsets from the tile's corner, and from the low and the high corner of its voxels' box.
    offset: [f32; 3],
    from_low: [f32; 3],
    from_high: [f32; 3],
    /// ρ².
    worst: f32,
    weight: f32,
}

impl Holder {
    /// `coordinates` has a bit for each coordinate of its voxels.
    #[inline(always)]
    fn new<M: Metric>(tile: &Tile<'_, M>, index: u32, coordinates: u32, worst: f32) -> Self {
        let centre = tile.job.centres.records.get_constant(index as usize);
        let offset = offset_in(tile, &centre);
        let along = each_axis(|axis| coordinates >> tile.first_coordinate(axis) & ((1 << tile.size[axis]) - 1));
        let from = |axis: usize, coordinate: u32| offset[axis] - coordinate as f32;
        Self {
            index,
            offset,
            from_low: each_axis(|axis| from(axis, along[axis].trailing_zeros())),
            from_high: each_axis(|axis| from(axis, (along[axis] | 1).ilog2())),
            worst,
            weight: colour_weight(&tile.job.metric, &centre),
        }
    }

    /// Whether it is nearer to all its voxels than a candidate with this offset and weight, whose colour lies at a
    /// squared distance of `apart` from its own.
    #[inline(always)]
    fn beats(&self, duel: &Duel, offset: [f32; 3], weight: f32, apart: f32) -> bool {
        let is_lighter = weight < self.weight;
        let apart = apart * if is_lighter { weight } else { self.weight };
        let mut lead = apart;
        let mut magnitude = self.worst + apart + duel.diagonal;
        for axis in 0..3 {
            let step = offset[axis] - self.offset[axis];
            let from_corner = if step > 0.0 { self.from_high[axis] } else { self.from_low[axis] };
            lead += duel.weights[axis] * step * (step + 2.0 * from_corner);
            magnitude += duel.weights[axis] * offset[axis].squared();
        }
        if is_lighter {
            lead -= self.worst * (1.0 - weight / self.weight);
        }
        lead -= duel.slack * magnitude + LEAST_MARGIN;
        (lead > 0.0) & (lead.squared() > 4.0 * self.worst * apart)
    }
}

/// A tile's holders, in shared memory.
pub struct Holders {
    words: Words,
    /// It is 0 if there are too many.
    len: u32,
}

impl Holders {
    pub const WORDS: u32 = MOST_HOLDERS * QUADS * 4;

    /// Those of a tile in which every voxel that takes part has met a centre.
    #[inline(always)]
    pub fn of<M: Metric>(gpu: &impl Gpu, tile: &Tile<'_, M>, words: Words) -> Self {
        let offset = tile.offset();
        let y_x = 1 << (tile.first_coordinate(1) + offset[1]) | 1 << (tile.first_coordinate(2) + offset[2]);
        let mut left = tile.labels();
        let mut holders = Self { words, len: 0 };
        // Lane `i` describes holder `i`.
        let mut mine = (NONE, 0, 0);
        loop {
            let label = least_label(gpu, left);
            if label == NONE {
                break;
            } else if holders.len == MOST_HOLDERS {
                return Self { words, len: 0 };
            }
            let mut coordinates = 0;
            let mut worst = 0;
            for j in 0..DEPTH {
                if left[j] == label {
                    coordinates |= y_x | 1 << (offset[0] + j as u32);
                    worst = tile.best[j].single().to_bits().max(worst);
                    left[j] = NONE;
                }
            }
            let found = (label, gpu.warp_or(coordinates), gpu.warp_max(worst));
            if gpu.lane() == holders.len {
                mine = found;
            }
            holders.len += 1;
        }
        let (index, coordinates, worst) = mine;
        if index != NONE {
            holders.set(gpu.lane(), Holder::new(tile, index, coordinates, f32::from_bits(worst)));
        }
        gpu.sync_warp();
        holders
    }

    #[inline(always)]
    fn set(&self, place: u32, holder: Holder) {
        let quad = |[z, y, x]: [f32; 3], last: u32| [z.to_bits(), y.to_bits(), x.to_bits(), last];
        self.words.set_quad(QUADS * place, quad(holder.offset, holder.index));
        self.words.set_quad(QUADS * place + 1, quad(holder.from_low, holder.worst.to_bits()));
        self.words.set_quad(QUADS * place + 2, quad(holder.from_high, holder.weight.to_bits()));
    }

    #[inline(always)]
    fn index(&self, place: u32) -> u32 {
        self.words.get(4 * QUADS * place + 3)
    }

    #[inline(always)]
    fn get(&self, place: u32) -> Holder {
        let [first, second, third] = each_axis(|quad| self.words.get_quad(QUADS * place + quad as u32));
        let numbers = |quad: [u32; 4]| each_axis(|axis| f32::from_bits(quad[axis]));
        Holder {
            index: first[3],
            offset: numbers(first),
            from_low: numbers(second),
            from_high: numbers(third),
            worst: f32::from_bits(second[3]),
            weight: f32::from_bits(third[3]),
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// Whether a candidate is sure to win no voxel. Each [`TEAM`] of lanes has its own.
    #[inline(always)]
    pub fn all_beat<M: Metric>(
        &self,
        gpu: &impl Gpu,
        tile: &Tile<'_, M>,
        duel: &Duel,
        compared: u32,
        candidate: u32,
    ) -> bool {
        let centres = &tile.job.centres;
        let colour = |index: u32| centres.colours.part(index as usize * compared as usize, compared as usize);
        let centre = centres.records.get_constant(candidate as usize);
        let own = colour(candidate);
        let member = gpu.lane() % TEAM;

        let mut is_beaten = true;
        let mut first = 0;
        while first < self.len {
            rolled();
            let place = |member: u32| (first + member).min(self.len - 1);
            let mut others = [own; TEAM as usize];
            for other in 0..TEAM {
                others[other as usize] = colour(self.index(place(other)));
            }
            let mut parts = [M::T::ZERO; TEAM as usize];
            let mut channel = member as usize;
            while channel < compared as usize {
                rolled();
                let mean = own.get_constant(channel);
                for other in 0..TEAM as usize {
                    parts[other] = parts[other] + (mean - others[other].get_constant(channel)).squared();
                }
                channel += TEAM as usize;
            }
            let mut apart = 0.0;
            for other in 0..TEAM {
                let sum = team_sum(gpu, parts[other as usize].single());
                apart = if member == other { sum } else { apart };
            }
            let weight = colour_weight(&tile.job.metric, &centre);
            is_beaten &= self.get(place(member)).beats(duel, offset_in(tile, &centre), weight, apart);
            first += TEAM;
        }
        let team = ((1 << TEAM) - 1) << (gpu.lane() - member);
        gpu.ballot(is_beaten) & team == team
    }
}

#[inline(always)]
fn team_sum(gpu: &impl Gpu, mut value: f32) -> f32 {
    for bit in 0..TEAM.ilog2() {
        value += value.shuffled(gpu, gpu.lane() ^ 1 << bit);
    }
    value
}
