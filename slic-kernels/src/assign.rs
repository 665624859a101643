//! Gives each voxel its nearest centre and, in fast mode, adds it to that centre's sums.
//!
//! A warp takes one tile, and each lane a column of voxels along z. The warp meets the centres in rings of cells,
//! nearest first, and skips those that cannot beat the worst distance it has. This serves any job; most take the faster
//! [`pruned`](crate::pruned) assignment.

use crate::centres::{Centre, Centres};
use crate::device::Gpu;
use crate::device::warp::LANES;
use crate::features::{Features, level_bits};
use crate::geometry::{Area, Dims, Extent, each_axis};
use crate::metric::Metric;
use crate::real::Real;
use crate::samples::Mask;
use crate::update::Sums;
use crate::{Buf, Grid, Kernel, NONE};

/// Voxels in a lane's column.
pub const COLUMN: usize = 8;
pub const RINGS: u32 = 3;

/// A loop over a column that is unrolled however long its body, since a run-time index would put the column in memory.
macro_rules! unrolled {
    ($j:ident => $body:block) => {
        unrolled!($j => $body; 0 1 2 3 4 5 6 7)
    };
    ($j:ident => $body:block; $($value:literal)*) => {
        const { assert!([$($value),*].len() == $crate::assign::COLUMN) };
        $({
            let $j: usize = $value;
            $body
        })*
    };
}
pub(crate) use unrolled;

/// How far from a tile a centre can be and still matter.
#[repr(C)]
#[derive(Clone, Copy, Debug)]
pub struct Search {
    /// The margin of the second ring. The first has none.
    pub inner: [i32; 3],
    /// No centre beyond this margin covers a voxel.
    pub far: [i32; 3],
    /// The offset whose spatial distance is 1.
    pub unit_offset: [f32; 3],
    /// How far rounding can take a centre's whole position from where distances see it.
    pub rounding: [i32; 3],
}

impl Search {
    /// The margin within which a centre of this ring can be as near as `bound`.
    #[inline(always)]
    pub fn margin(&self, ring: u32, bound: f32) -> [i32; 3] {
        if ring == 0 {
            return [0; 3];
        }
        // Halving the exponent's bits overestimates the square root, and so does a Newton step from there.
        let bound = bound + f32::MIN_POSITIVE;
        let guess = f32::from_bits((bound.to_bits() >> 1) + (127 << 22));
        let root = (guess + bound / guess) * 0.501;
        each_axis(|axis| {
            let most = self.far[axis] + (self.inner[axis] - self.far[axis]) * i32::from(ring == 1);
            let offset = root * self.unit_offset[axis];
            if offset < most as f32 { offset as i32 + self.rounding[axis] } else { most }
        })
    }
}

/// One area's assignment. It depends on the area's features and on the centres near it alone.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Assignment<M: Metric> {
    pub metric: M,
    pub search: Search,
    pub centres: Centres<M::T>,
    pub area: Area,
    pub features: Features<M::T>,
    pub mask: Mask,
    /// May be empty in fast mode. In exact mode a voxel that nothing covers keeps its label.
    pub labels: Buf<u32>,
    /// May be empty, and always is in exact mode.
    pub sums: Sums,
}

impl<M: Metric> Assignment<M> {
    /// Writes the label of a voxel for which no centre was found, or that is outside the mask.
    #[inline(always)]
    pub fn label_unassigned(&self, voxel: usize, point: [i32; 3]) {
        if !M::EXACT {
            self.labels.set(voxel, if self.mask.contains(voxel) { self.centres.stray_label(point) } else { NONE });
        }
    }
}

/// The assignment for `C` channels, which stay in registers. With `C` = 0 any number are read from memory.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Assign<M: Metric, const C: usize> {
    pub job: Assignment<M>,
    /// The lanes along each axis: powers of two with a product of 32, and at most 4 along z.
    lanes: Dims,
    tiles: Dims,
}

impl<M: Metric, const C: usize> Assign<M, C> {
    pub fn new(job: Assignment<M>) -> Self {
        let (lanes, tiles) = tiling(job.area.dims);
        Self { job, lanes, tiles }
    }
}

/// The lanes of the most compact tile that wastes little at an area's edges, and the number of tiles.
pub(crate) fn tiling(area: Dims) -> (Dims, Dims) {
    const LAYOUTS: [[u32; 3]; 7] = [[1, 4, 8], [2, 1, 16], [1, 2, 16], [1, 8, 4], [1, 1, 32], [1, 16, 2], [4, 2, 4]];
    best_tiling(area, &LAYOUTS, COLUMN as u32)
}

/// The same among some layouts of lanes, the most compact first, where a lane has `depth` voxels along z.
pub(crate) fn best_tiling(area: Dims, layouts: &[[u32; 3]], depth: u32) -> (Dims, Dims) {
    let tiles = |[z, y, x]: [u32; 3]| Dims(each_axis(|axis| area.0[axis].div_ceil([z * depth, y, x][axis])));
    let fewest = layouts.iter().map(|&lanes| tiles(lanes).voxels()).min().unwrap_or(0);
    let lanes = *layouts.iter().find(|&&lanes| tiles(lanes).voxels() <= fewest + fewest / 3).unwrap_or(&layouts[0]);
    (Dims(lanes), tiles(lanes))
}

#[inline(always)]
fn tile_size(Dims([z, y, x]): Dims) -> [u32; 3] {
    [z * COLUMN as u32, y, x]
}

/// One lane's voxels.
pub(crate) struct Column<'a, M: Metric, const C: usize> {
    job: &'a Assignment<M>,
    pub tile: Extent,
    /// The first voxel's offset in the tile.
    offset: [u32; 3],
    /// The first voxel's index in the area, and how many voxels lie in the area.
    first: u32,
    count: u32,
    colours: [[M::T; COLUMN]; C],
    /// The least distance so far, and its centre. A voxel that takes no part has distance 0, which nothing beats.
    best: [M::T; COLUMN],
    nearest: [u32; COLUMN],
    worst: M::T,
    /// A bit for each voxel that takes part.
    active: u32,
}

impl<'a, M: Metric, const C: usize> Column<'a, M, C> {
    #[inline(always)]
    pub fn new(job: &'a Assignment<M>, origin: [u32; 3], size: [u32; 3], offset: [u32; 3]) -> Self {
        let (dims, start) = (job.area.dims, each_axis(|axis| origin[axis] + offset[axis]));
        let inside = (start[0] < dims.0[0]) & (start[1] < dims.0[1]) & (start[2] < dims.0[2]);
        let (first, count) =
            if inside { (dims.index(start), (dims.0[0] - start[0]).min(COLUMN as u32)) } else { (0, 0) };
        let zeros = [M::T::ZERO; COLUMN];
        let (tile, worst, active) = (job.area.tile(origin, size), M::T::ZERO, (1 << count) - 1);
        let mut column = Self {
            job,
            tile,
            offset,
            first,
            count,
            colours: [zeros; C],
            best: zeros,
            nearest: [0; COLUMN],
            worst,
            active,
        };
        for j in 0..COLUMN {
            for channel in 0..C {
                column.colours[channel][j] = job.features.get(channel, column.voxel(j));
            }
        }
        if !job.mask.is_all() {
            for j in 0..COLUMN {
                column.active &= !(u32::from(!job.mask.contains(column.voxel(j))) << j);
            }
        }
        for j in 0..COLUMN {
            if column.active >> j & 1 != 0 {
                (column.best[j], column.worst) = (M::T::INFINITY, M::T::INFINITY);
            }
        }
        column
    }

    /// The index of voxel `j`, or of some other voxel if that is outside the area.
    #[inline(always)]
    fn voxel(&self, j: usize) -> usize {
        (self.first + if (j as u32) < self.count { j as u32 * self.job.area.dims.plane() } else { 0 }) as usize
    }

    #[inline(always)]
    fn coordinate(&self, axis: usize) -> i32 {
        self.tile.low[axis] + self.offset[axis] as i32
    }

    #[inline(always)]
    fn channels(&self) -> usize {
        if C > 0 { C } else { self.job.features.channels as usize }
    }

    #[inline(always)]
    fn colour(&self, channel: usize, j: usize) -> M::T {
        if C > 0 { self.colours[channel][j] } else { self.job.features.get(channel, self.voxel(j)) }
    }

    /// Tries a centre for every voxel of the tile. `least_z` is its least term along z.
    #[inline(always)]
    pub fn visit(&mut self, gpu: &impl Gpu, index: u32, least_z: M::T) {
        let Assignment { metric, centres, .. } = self.job;
        let centre: Centre<M::T> = centres.records.get(index as usize);
        let (y, x) = (metric.term(1, &centre, self.coordinate(1)), metric.term(2, &centre, self.coordinate(2)));
        if !gpu.any(metric.spatial([least_z, y, x]) <= self.worst) {
            return;
        }
        let mut colour = [M::T::ZERO; COLUMN];
        for channel in 0..self.channels() {
            let mean = centres.colours.get(index as usize * self.channels() + channel);
            for j in 0..COLUMN {
                let term = (self.colour(channel, j) - mean).squared();
                colour[j] = if C > 0 && channel == 0 { term } else { colour[j] + term };
            }
        }
        // Each lane works out the term of one plane for all.
        let z = metric.term(0, &centre, self.tile.low[0] + gpu.lane() as i32);
        unrolled!(j => {
            let spatial = metric.spatial([z.shuffled(gpu, self.offset[0] + j as u32), y, x]);
            let distance = metric.total(spatial, colour[j], centre.weight);
            if distance.precedes(index, self.best[j], self.nearest[j]) {
                (self.best[j], self.nearest[j]) = (distance, index);
            }
        });
        self.worst = (1..COLUMN).fold(self.best[0], |worst, j| worst.larger(self.best[j]));
    }

    /// Visits every centre that may be the nearest to a voxel of the tile.
    #[inline(always)]
    pub fn search(&mut self, gpu: &impl Gpu) {
        if !gpu.any(self.active != 0) {
            return;
        }
        let Assignment { metric, centres, search, .. } = self.job;
        let (mut bound, mut visited) = (f32::INFINITY, Extent::EMPTY);
        let mut ring = 0;
        while ring < RINGS {
            let cells = centres.cells.near(self.tile, search.margin(ring, bound));
            let within = (0..3).all(|a| (cells.low[a] >= visited.low[a]) & (cells.high[a] <= visited.high[a]));
            let count = if within { 0 } else { cells.dims().voxels() as u32 };
            let mut batch = 0;
            while batch < count {
                // Each lane walks the list of one cell.
                let cell = cells.point(batch + gpu.lane());
                let new = (batch + gpu.lane() < count) & !visited.contains(cell);
                let mut index = if new { centres.heads.get(centres.cells.dims.index(cell) as usize) } else { NONE };
                while gpu.any(index != NONE) {
                    let centre = centres.records.get(if index == NONE { 0 } else { index as usize });
                    let least = metric.lower_bound(&centre, &self.tile);
                    let least_z = metric.least_term(0, &centre, &self.tile);
                    let mut hopeful =
                        gpu.ballot((index != NONE) & (least < M::T::INFINITY) & (least.single() <= bound));
                    while hopeful != 0 {
                        let lane = hopeful.ilog2();
                        self.visit(gpu, gpu.shuffle(index, lane), least_z.shuffled(gpu, lane));
                        hopeful ^= 1 << lane;
                    }
                    bound = f32::from_bits(gpu.warp_max(self.worst.single().to_bits()));
                    index = if index == NONE { NONE } else { centre.next };
                }
                batch += LANES;
            }
            (visited, ring) = (cells, ring + 1);
        }
    }

    /// Writes the labels and adds to the sums, once the visits are over.
    #[inline(always)]
    pub fn finish(mut self, gpu: &impl Gpu) {
        for j in 0..COLUMN {
            if self.active >> j & 1 == 0 || self.best[j] == M::T::INFINITY {
                self.nearest[j] = NONE;
            }
        }
        if !self.job.labels.is_empty() {
            self.write_labels();
        }
        if !M::EXACT && !self.job.sums.is_empty() {
            self.add_to_sums(gpu);
        }
    }

    #[inline(always)]
    fn write_labels(&self) {
        let mut unassigned = 0u32;
        for j in 0..COLUMN {
            if self.nearest[j] != NONE {
                self.job.labels.set(self.voxel(j), self.nearest[j]);
            } else if (j as u32) < self.count {
                unassigned |= 1 << j;
            }
        }
        while unassigned != 0 {
            let j = unassigned.ilog2();
            let point = [self.coordinate(0) + j as i32, self.coordinate(1), self.coordinate(2)];
            self.job.label_unassigned(self.voxel(j as usize), point);
            unassigned ^= 1 << j;
        }
    }

    /// Adds the tile to the sums, one label at a time, with one atomic addition for each sum.
    #[inline(always)]
    fn add_to_sums(&mut self, gpu: &impl Gpu) {
        let (lane, mut levels) = (gpu.lane() as usize, [[0; COLUMN]; C]);
        for channel in 0..C {
            for j in 0..COLUMN {
                levels[channel][j] = level_bits(self.colours[channel][j].single());
            }
        }
        // Lane `i` adds sum `i`, and takes the tile's corner into account.
        let [z, y, x] = self.tile.low;
        let corner = if lane == 1 {
            z
        } else if lane == 2 {
            y
        } else if lane == 3 {
            x
        } else {
            0
        };
        loop {
            let label = gpu.warp_min((0..COLUMN).fold(NONE, |least, j| least.min(self.nearest[j])));
            if label == NONE {
                return;
            }
            let level_sum = |channel: usize| {
                let level = |j| if C > 0 { levels[channel][j] } else { level_bits(self.colour(channel, j).single()) };
                gpu.warp_sum((0..COLUMN).fold(0, |sum, j| if self.nearest[j] == label { sum + level(j) } else { sum }))
            };
            let (row, mut mine) = (self.job.sums.row(label as usize), 0);
            for channel in 0..self.channels() {
                let sum = level_sum(channel);
                if C == 0 && lane == 0 {
                    row.fetch_add(Sums::COLOURS + channel, sum.into());
                } else if C > 0 && lane == Sums::COLOURS + channel {
                    mine = sum;
                }
            }
            // Two 16-bit sums share a word.
            let mut packed = 0;
            for j in 0..COLUMN {
                if self.nearest[j] == label {
                    (packed, self.nearest[j]) = (packed + (1 | (j as u32) << 16), NONE);
                }
            }
            let count_z = gpu.warp_sum(packed + (packed & 0xffff) * (self.offset[0] << 16));
            let y_x = gpu.warp_sum((packed & 0xffff) * (self.offset[1] | self.offset[2] << 16));
            if lane < Sums::COLOURS {
                mine = if lane < 2 { count_z } else { y_x } >> (lane % 2 * 16) & 0xffff;
            }
            if lane < Sums::COLOURS + C {
                row.fetch_add(lane, u64::from(mine) + u64::from(count_z & 0xffff) * u64::from(corner as u32));
            }
        }
    }
}

impl<M: Metric, const C: usize> Kernel for Assign<M, C> {
    fn grid(&self) -> Grid {
        Grid::Threads(self.tiles.voxels() * LANES as usize)
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        if gpu.warp() as usize >= self.tiles.voxels() {
            return;
        }
        let (size, tile) = (tile_size(self.lanes), self.tiles.point(gpu.warp()));
        let [_, rows, columns] = self.lanes.0;
        let row = gpu.lane() >> columns.trailing_zeros();
        let offset = [(row >> rows.trailing_zeros()) * COLUMN as u32, row & (rows - 1), gpu.lane() & (columns - 1)];
        let mut column = Column::<M, C>::new(&self.job, each_axis(|axis| tile[axis] * size[axis]), size, offset);
        column.search(gpu);
        column.finish(gpu);
    }
}
