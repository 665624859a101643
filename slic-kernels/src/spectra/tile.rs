//! A warp's voxels, and the nearest centre that each has met.

use crate::NONE;
use crate::assign::Assignment;
use crate::device::Gpu;
use crate::device::hint::{anew, rolled};
use crate::device::words::Words;
use crate::features::level_bits;
use crate::geometry::{Dims, Extent, each_axis};
use crate::metric::Metric;
use crate::real::Real;
use crate::update::Sums;

/// A lane's voxels, which follow each other along z.
pub const DEPTH: usize = 4;
/// The channels that a lane loads at a time.
pub const STEP: usize = 4;
/// No tile's three lengths add up to more.
pub const MOST_COORDINATES: u32 = 28;

/// The lanes of the most compact tile that wastes little at an area's edges, and the number of tiles.
pub fn tiling(area: Dims) -> (Dims, Dims) {
    const LAYOUTS: [[u32; 3]; 7] = [[1, 4, 8], [2, 1, 16], [1, 2, 16], [1, 8, 4], [4, 1, 8], [1, 16, 2], [4, 2, 4]];
    crate::assign::best_tiling(area, &LAYOUTS, DEPTH as u32)
}

/// One lane's share of a tile. It keeps little, and works out the rest [anew] where that is needed, so that a batch has
/// the registers.
pub struct Tile<'a, M: Metric> {
    pub job: &'a Assignment<M>,
    /// Its lengths.
    pub size: [u32; 3],
    /// Its corner in the area.
    origin: [u32; 3],
    /// The first voxel's offset in the tile, with a byte for each axis.
    offset: u32,
    /// Each voxel's index in the area, or that of some other voxel if it lies outside.
    voxels: [u32; DEPTH],
    /// A bit for each voxel that is inside the mask, and then one for each that lies in the area.
    flags: u32,
    /// The least distance so far, and its centre. A voxel that takes no part has distance 0, which nothing beats.
    pub best: [M::T; DEPTH],
    pub nearest: [u32; DEPTH],
}

impl<'a, M: Metric> Tile<'a, M> {
    /// `place` counts tiles along each axis.
    #[inline(always)]
    pub fn new(job: &'a Assignment<M>, lanes: Dims, place: [u32; 3], lane: u32) -> Self {
        let dims = job.area.dims;
        let [planes, rows, columns] = lanes.0;
        let size = [planes * DEPTH as u32, rows, columns];
        let origin = each_axis(|axis| place[axis] * size[axis]);
        let row = lane >> columns.trailing_zeros();
        let offset = [(row >> rows.trailing_zeros()) * DEPTH as u32, row & (rows - 1), lane & (columns - 1)];
        let mut tile = Self {
            job,
            size,
            origin,
            offset: offset[0] | offset[1] << 8 | offset[2] << 16,
            voxels: [0; DEPTH],
            flags: 0,
            best: [M::T::ZERO; DEPTH],
            nearest: [0; DEPTH],
        };
        let [z, y, x] = each_axis(|axis| origin[axis] + offset[axis]);
        for j in 0..DEPTH {
            let z = z + j as u32;
            let is_present = (z < dims.0[0]) & (y < dims.0[1]) & (x < dims.0[2]);
            tile.voxels[j] = dims.index(if is_present { [z, y, x] } else { origin });
            let is_active = is_present & job.mask.contains(tile.voxels[j] as usize);
            tile.flags |= u32::from(is_active) << j | u32::from(is_present) << (DEPTH + j);
            tile.best[j] = if is_active { M::T::INFINITY } else { M::T::ZERO };
        }
        tile
    }

    #[inline(always)]
    pub fn takes_part(&self) -> bool {
        !self.flags.is_multiple_of(1 << DEPTH)
    }

    /// The part of its box that lies in the area.
    #[inline(always)]
    pub fn extent(&self) -> Extent {
        self.job.area.tile(each_axis(|axis| anew(self.origin[axis])), self.size)
    }

    /// The offset in the tile of the lane's first voxel.
    #[inline(always)]
    pub fn offset(&self) -> [u32; 3] {
        let bytes = anew(self.offset);
        each_axis(|axis| bytes >> (8 * axis) & 0xff)
    }

    /// Where an axis begins in a list of the tile's coordinates, first those along z, then y, then x.
    #[inline(always)]
    pub fn first_coordinate(&self, axis: usize) -> u32 {
        [0, self.size[0], self.size[0] + self.size[1]][axis]
    }

    /// The greatest distance in the whole tile.
    #[inline(always)]
    pub fn worst(&self, gpu: &impl Gpu) -> f32 {
        let own = (1..DEPTH).fold(self.best[0], |worst, j| worst.larger(self.best[j]));
        f32::from_bits(gpu.warp_max(own.single().to_bits()))
    }

    /// Each voxel's centre, or `NONE`.
    #[inline(always)]
    pub fn labels(&self) -> [u32; DEPTH] {
        let flags = anew(self.flags);
        let mut labels = [NONE; DEPTH];
        for j in 0..DEPTH {
            if (flags >> j & 1 != 0) & (self.best[j] < M::T::INFINITY) {
                labels[j] = self.nearest[j];
            }
        }
        labels
    }

    /// The features in a step's channels from `first` on. The last channel stands for any beyond it.
    #[inline(always)]
    pub fn load(&self, first: u32) -> [[M::T; DEPTH]; STEP] {
        let features = self.job.features;
        let mut voxels = self.voxels;
        for voxel in &mut voxels {
            *voxel = anew(*voxel);
        }
        let mut loaded = [[M::T::ZERO; DEPTH]; STEP];
        for place in 0..STEP {
            let channel = (first + place as u32).min(features.channels - 1);
            let values = features.values.part(channel as usize * features.voxels, self.job.area.voxels());
            for j in 0..DEPTH {
                loaded[place][j] = values.get_constant(voxels[j] as usize);
            }
        }
        loaded
    }

    #[inline(always)]
    pub fn write_labels(&self) {
        let labels = self.labels();
        let mut unassigned = self.flags >> DEPTH;
        for j in 0..DEPTH {
            if labels[j] != NONE {
                self.job.labels.set(self.voxels[j] as usize, labels[j]);
                unassigned ^= 1 << j;
            }
        }
        while unassigned != 0 {
            let j = unassigned.ilog2();
            let voxel = self.voxels[0] + j * self.job.area.dims.plane();
            let mut point = each_axis(|axis| self.extent().low[axis] + self.offset()[axis] as i32);
            point[0] += j as i32;
            self.job.label_unassigned(voxel as usize, point);
            unassigned ^= 1 << j;
        }
    }

    /// Adds the tile to its centres' sums. `list` has room for a label for each voxel.
    #[inline(always)]
    pub fn add_to_sums(&self, gpu: &impl Gpu, list: Words) {
        // The last channels come first, since they are the likeliest to be in the cache still. Each step's loads are
        // under way during the step before.
        let mut first = (self.job.features.channels - 1) / STEP as u32 * STEP as u32;
        let mut next = self.load(first);
        gpu.sync_warp();
        let labels = self.labels();
        let listed = self.add_positions(gpu, labels, list);
        gpu.sync_warp();
        loop {
            rolled();
            let mut levels = [[0; DEPTH]; STEP];
            for channel in 0..STEP {
                for j in 0..DEPTH {
                    levels[channel][j] = level_bits(next[channel][j].single());
                }
            }
            if first > 0 {
                next = self.load(first - STEP as u32);
            }
            for place in 0..listed {
                rolled();
                self.add_levels(gpu, labels, list.get(place), first, &levels);
            }
            if first == 0 {
                return;
            }
            first -= STEP as u32;
        }
    }

    /// Adds the counts and the positions, lists the tile's labels, and returns their number.
    #[inline(always)]
    fn add_positions(&self, gpu: &impl Gpu, mut left: [u32; DEPTH], list: Words) -> u32 {
        let lane = gpu.lane();
        let [z, y, x] = self.extent().low;
        let offset = self.offset();
        // Lane `i` adds sum `i`, and takes the tile's corner into account.
        let corner = z * i32::from(lane == 1) + y * i32::from(lane == 2) + x * i32::from(lane == 3);
        let mut listed = 0;
        loop {
            let label = least_label(gpu, left);
            if label == NONE {
                return listed;
            }
            // Two 16-bit sums share a word.
            let mut own = 0;
            for j in 0..DEPTH {
                if left[j] == label {
                    own += 1 | (offset[0] + j as u32) << 16;
                    left[j] = NONE;
                }
            }
            let count_z = gpu.warp_sum(own);
            let y_x = gpu.warp_sum((own & 0xffff) * (offset[1] | offset[2] << 16));
            if lane < Sums::COLOURS as u32 {
                let within = if lane < 2 { count_z } else { y_x } >> (lane % 2 * 16) & 0xffff;
                let sum = u64::from(within) + u64::from(count_z & 0xffff) * u64::from(corner as u32);
                self.job.sums.row(label as usize).fetch_add(lane as usize, sum);
            }
            if lane == 0 {
                list.set(listed, label);
            }
            listed += 1;
        }
    }

    /// Adds a label's levels in a step's channels from `first` on, in one transaction.
    #[inline(always)]
    fn add_levels(&self, gpu: &impl Gpu, labels: [u32; DEPTH], label: u32, first: u32, levels: &[[u32; DEPTH]; STEP]) {
        let lane = gpu.lane();
        let mut mine = 0;
        for channel in 0..STEP {
            let mut own = 0;
            for j in 0..DEPTH {
                own += if labels[j] == label { levels[channel][j] } else { 0 };
            }
            let sum = gpu.warp_sum(own);
            mine = if lane == channel as u32 { sum } else { mine };
        }
        if (lane < STEP as u32) & (first + lane < self.job.features.channels) {
            self.job.sums.row(label as usize).fetch_add(Sums::COLOURS + (first + lane) as usize, mine.into());
        }
    }
}

/// The least of the whole warp's labels.
#[inline(always)]
pub fn least_label(gpu: &impl Gpu, labels: [u32; DEPTH]) -> u32 {
    gpu.warp_min((0..DEPTH).fold(NONE, |least, j| least.min(labels[j])))
}
