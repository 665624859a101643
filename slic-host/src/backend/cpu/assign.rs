//! Assignment on the CPU. It searches as the kernel does, with vector lanes in place of a warp's.
//!
//! The loops over lanes are written so that the compiler turns each into a few vector instructions.

use std::ops::Range;

use slic_kernels::NONE;
use slic_kernels::assign::{Assign, Assignment, RINGS, RUN};
use slic_kernels::centres::Centre;
use slic_kernels::features::level_bits;
use slic_kernels::geometry::{Dims, Extent, each_axis};
use slic_kernels::metric::Metric;
use slic_kernels::real::Real;
use slic_kernels::update::Sums;

use super::{Cpu, OnCpu, vectorised};

const LANES: usize = 16;
/// A value for each voxel of a group: [`RUN`] planes of [`LANES`] voxels.
type Voxels<T> = [[T; LANES]; RUN];

/// How a slab is cut into tiles, each of two groups that share one search.
#[derive(Clone, Copy)]
struct Tiling {
    /// The size of a group.
    group: [u32; 3],
    /// The second group's offset from the first.
    second: [u32; 3],
    size: [u32; 3],
    tiles: Dims,
}

impl Tiling {
    fn new(Dims(dims): Dims) -> Self {
        let (group, second) = if dims[1] < 3 { ([8, 1, 16], [8, 0, 0]) } else { ([8, 4, 4], [0, 0, 4]) };
        let size = each_axis(|axis| group[axis] + second[axis]);
        Self { group, second, size, tiles: Dims(each_axis(|axis| dims[axis].div_ceil(size[axis]))) }
    }
}

#[repr(align(64))]
struct Group<T> {
    /// The least distance so far. A voxel that takes no part has 0, which nothing beats.
    best: Voxels<T>,
    nearest: Voxels<i32>,
    /// The largest of `best` in each lane.
    worst: [T; LANES],
    y: [i32; LANES],
    x: [i32; LANES],
    /// A bit for each voxel of each plane that takes part.
    active: [u16; RUN],
    colours: Vec<Voxels<T>>,
    /// The part of the image that it covers, and the index in the slab of its first voxel.
    extent: Extent,
    first: usize,
}

impl<T: Real> Group<T> {
    fn new(channels: usize) -> Self {
        let zeros = [[T::ZERO; LANES]; RUN];
        let (nearest, colours) = ([[0; LANES]; RUN], vec![zeros; channels]);
        let (y, x) = ([0; LANES], [0; LANES]);
        Self { best: zeros, nearest, worst: zeros[0], y, x, active: [0; RUN], colours, extent: Extent::EMPTY, first: 0 }
    }

    /// Calls `visit` with the plane, the first lane and the first voxel of each row that lies in the slab.
    #[inline(always)]
    fn each_row(extent: Extent, first: usize, dims: Dims, width: usize, mut visit: impl FnMut(usize, usize, usize)) {
        let [planes, rows, _] = extent.dims().0;
        for j in 0..planes {
            for row in 0..rows {
                visit(j as usize, row as usize * width, first + dims.index([j, row, 0]) as usize);
            }
        }
    }

    /// Takes the voxels from `origin` on, in rows of `WIDTH`.
    #[inline(always)]
    fn load<M: Metric<T = T>, const WIDTH: usize>(&mut self, job: &Assignment<M>, origin: [u32; 3], size: [u32; 3]) {
        let (dims, features) = (job.slab.dims, job.features);
        let inside = (0..3).all(|axis| origin[axis] < dims.0[axis]);
        (self.extent, self.first) =
            if inside { (job.slab.tile(origin, size), dims.index(origin) as usize) } else { (Extent::EMPTY, 0) };
        let columns = self.extent.dims().0[2] as usize;
        for (channel, colours) in self.colours.iter_mut().enumerate() {
            let values = features.values.part(channel * features.voxels, features.voxels);
            Self::each_row(self.extent, self.first, dims, WIDTH, |j, lane, voxel| {
                if columns == WIDTH {
                    colours[j][lane..][..WIDTH].copy_from_slice(&values.get_array::<WIDTH>(voxel));
                } else {
                    (0..columns).for_each(|x| colours[j][lane + x] = values.get(voxel + x));
                }
            });
        }
        self.nearest = [[0; LANES]; RUN];
        for lane in 0..LANES {
            self.y[lane] = self.extent.low[1] + (lane / WIDTH) as i32;
            self.x[lane] = self.extent.low[2] + (lane % WIDTH) as i32;
        }
        if job.mask.is_all() && self.extent.dims().0 == size {
            (self.active, self.best, self.worst) = ([u16::MAX; RUN], [[T::INFINITY; LANES]; RUN], [T::INFINITY; LANES]);
            return;
        }
        (self.active, self.best, self.worst) = ([0; RUN], [[T::ZERO; LANES]; RUN], [T::ZERO; LANES]);
        Self::each_row(self.extent, self.first, dims, WIDTH, |j, lane, voxel| {
            for x in (0..columns).filter(|x| job.mask.contains(voxel + x)) {
                self.active[j] |= 1 << (lane + x);
                (self.best[j][lane + x], self.worst[lane + x]) = (T::INFINITY, T::INFINITY);
            }
        });
    }

    #[inline(always)]
    fn bound(&self) -> T {
        self.worst.iter().fold(T::ZERO, |bound, &worst| bound.larger(worst))
    }

    /// Tries a centre for every voxel.
    #[inline(always)]
    fn visit<M: Metric<T = T>, const C: usize>(&mut self, job: &Assignment<M>, index: u32, centre: &Centre<T>) {
        let metric = &job.metric;
        let (mut y, mut x, mut z) = ([T::ZERO; LANES], [T::ZERO; LANES], [T::ZERO; RUN]);
        let (least_z, mut hopeful) = (metric.least_term(0, centre, &self.extent), false);
        for lane in 0..LANES {
            (y[lane], x[lane]) = (metric.term(1, centre, self.y[lane]), metric.term(2, centre, self.x[lane]));
            hopeful |= metric.spatial([least_z, y[lane], x[lane]]) <= self.worst[lane];
        }
        if !hopeful {
            return;
        }
        for (j, z) in z.iter_mut().enumerate() {
            *z = metric.term(0, centre, self.extent.low[0] + j as i32);
        }
        let channels = if C > 0 { C } else { self.colours.len() };
        let (colours, means) =
            (&self.colours[..channels], job.centres.colours.part(index as usize * channels, channels));
        let (fixed_means, mut worst) = (means.get_array::<C>(0), [T::ZERO; LANES]);
        for j in 0..RUN {
            let mut colour = [T::ZERO; LANES];
            for (channel, values) in colours.iter().enumerate() {
                let mean = if C > 0 { fixed_means[channel] } else { means.get(channel) };
                for lane in 0..LANES {
                    let term = (values[j][lane] - mean).squared();
                    colour[lane] = if C > 0 && channel == 0 { term } else { colour[lane] + term };
                }
            }
            let (mut best, mut nearest) = (self.best[j], self.nearest[j]);
            for lane in 0..LANES {
                let distance = metric.total(metric.spatial([z[j], y[lane], x[lane]]), colour[lane], centre);
                let lower = (index as i32) < nearest[lane];
                let wins = if M::EXACT {
                    (distance < best[lane]) | ((distance == best[lane]) & lower)
                } else {
                    // These distances are never NaN, so their bits order them.
                    let bits = |value: T| value.single().to_bits() as i32;
                    bits(distance) - i32::from(lower) < bits(best[lane])
                };
                nearest[lane] = if wins { index as i32 } else { nearest[lane] };
                best[lane] = if distance < best[lane] { distance } else { best[lane] };
                worst[lane] = worst[lane].at_least(best[lane]);
            }
            (self.best[j], self.nearest[j]) = (best, nearest);
        }
        self.worst = worst;
    }

    /// Writes the labels and adds to the sums.
    #[inline(always)]
    fn store<M: Metric<T = T>, const C: usize, const WIDTH: usize>(&mut self, job: &Assignment<M>) {
        let complete = self.active == [u16::MAX; RUN] && self.bound() < T::INFINITY;
        if !complete {
            for (j, lane) in (0..RUN).flat_map(|j| (0..LANES).map(move |lane| (j, lane))) {
                if self.active[j] >> lane & 1 == 0 || self.best[j][lane] == T::INFINITY {
                    self.nearest[j][lane] = NONE as i32;
                }
            }
        }
        if !job.labels.is_empty() {
            let (low, columns) = (self.extent.low, self.extent.dims().0[2] as usize);
            Self::each_row(self.extent, self.first, job.slab.dims, WIDTH, |j, lane, voxel| {
                let labels: [u32; WIDTH] = std::array::from_fn(|x| self.nearest[j][lane + x] as u32);
                if complete {
                    return job.labels.set_array(voxel, labels);
                }
                for (x, &label) in labels[..columns].iter().enumerate() {
                    match label {
                        NONE => job.label_unassigned(voxel + x, [low[0] + j as i32, self.y[lane], self.x[lane + x]]),
                        _ => job.labels.set(voxel + x, label),
                    }
                }
            });
        }
        if !M::EXACT && !job.sums.is_empty() {
            self.add_to_sums::<C, WIDTH>(job.sums);
        }
    }

    /// Adds the group to the sums, one label at a time.
    #[inline(always)]
    fn add_to_sums<const C: usize, const WIDTH: usize>(&self, sums: Sums) {
        let nearest = self.nearest.as_flattened();
        let mut label = nearest.iter().fold(NONE, |least, &label| least.min(label as u32));
        while label != NONE {
            // The count and the sum of z share a word in each lane.
            let (mut packed, mut levels, mut next) = ([0; LANES], [[0; LANES]; C], [NONE; LANES]);
            for j in 0..RUN {
                for lane in 0..LANES {
                    let other = self.nearest[j][lane] as u32;
                    packed[lane] += if other == label { 1 | (j as u32) << 16 } else { 0 };
                    next[lane] = next[lane].min(other.wrapping_sub(label + 1));
                    for (levels, colours) in levels.iter_mut().zip(&self.colours[..C]) {
                        levels[lane] += if other == label { level_bits(colours[j][lane].single()) } else { 0 };
                    }
                }
            }
            let place = |lane: usize| ((lane / WIDTH) | (lane % WIDTH) << 16) as u32;
            let count_z: u32 = packed.iter().sum();
            let y_x: u32 = (0..LANES).map(|lane| (packed[lane] & 0xffff) * place(lane)).sum();
            let (row, count) = (sums.row(label as usize), u64::from(count_z & 0xffff));
            row.fetch_add(0, count);
            for (axis, offsets) in [count_z >> 16, y_x & 0xffff, y_x >> 16].into_iter().enumerate() {
                row.fetch_add(1 + axis, u64::from(offsets) + count * self.extent.low[axis] as u64);
            }
            for (channel, colours) in self.colours.iter().enumerate() {
                let level =
                    |(&other, colour): (&i32, &T)| if other as u32 == label { level_bits(colour.single()) } else { 0 };
                let sum: u32 = if C > 0 {
                    levels[channel].iter().sum()
                } else {
                    nearest.iter().zip(colours.as_flattened()).map(level).sum()
                };
                row.fetch_add(Sums::COLOURS + channel, sum.into());
            }
            label = (label + 1).saturating_add(next.into_iter().fold(NONE, u32::min));
        }
    }
}

/// Visits every centre that may be the nearest to a voxel of the tile.
#[inline(always)]
fn search<M: Metric, const C: usize>(
    job: &Assignment<M>,
    tile: Extent,
    groups: &mut [Group<M::T>; 2],
    found: &mut Vec<(u32, M::T)>,
) {
    let Assignment { metric, centres, search, .. } = job;
    let mut visited = Extent::EMPTY;
    for ring in 0..RINGS {
        let bound = groups[0].bound().larger(groups[1].bound());
        let cells = centres.cells.near(tile, search.margin(ring, bound.single()));
        found.clear();
        for z in cells.low[0]..cells.high[0] + 1 {
            for y in cells.low[1]..cells.high[1] + 1 {
                for x in cells.low[2]..cells.high[2] + 1 {
                    let cell = [z as u32, y as u32, x as u32];
                    let mut index = if visited.contains(cell) {
                        NONE
                    } else {
                        centres.heads.get(centres.cells.dims.index(cell) as usize)
                    };
                    while index != NONE {
                        let centre = centres.records.get(index as usize);
                        let least = metric.lower_bound(&centre, &tile);
                        found.push((index, least));
                        found.truncate(found.len() - usize::from(!((least <= bound) & (least < M::T::INFINITY))));
                        index = centre.next;
                    }
                }
            }
        }
        for &(index, _) in found.iter() {
            let centre = centres.records.get(index as usize);
            for group in groups.iter_mut() {
                group.visit::<M, C>(job, index, &centre);
            }
        }
        visited = cells;
    }
}

#[inline(always)]
fn assign_tiles<M: Metric, const C: usize>(job: Assignment<M>, tiling: Tiling, tiles: Range<usize>) {
    let (mut groups, mut found) = ([(); 2].map(|()| Group::new(job.features.channels as usize)), Vec::new());
    let flat = tiling.group[1] == 1;
    for tile in tiles {
        let place = tiling.tiles.point(tile as u32);
        let origin = each_axis(|axis| place[axis] * tiling.size[axis]);
        for (group, shift) in groups.iter_mut().zip([[0; 3], tiling.second]) {
            let origin = each_axis(|axis| origin[axis] + shift[axis]);
            if flat {
                group.load::<M, 16>(&job, origin, tiling.group)
            } else {
                group.load::<M, 4>(&job, origin, tiling.group)
            }
        }
        if groups.iter().any(|group| group.active != [0; RUN]) {
            search::<M, C>(&job, job.slab.tile(origin, tiling.size), &mut groups, &mut found);
        }
        for group in &mut groups {
            if flat { group.store::<M, C, 16>(&job) } else { group.store::<M, C, 4>(&job) }
        }
    }
}

impl<M: Metric, const C: usize> OnCpu for Assign<M, C> {
    fn on_cpu(&self, cpu: &Cpu) {
        let tiling = Tiling::new(self.job.slab.dims);
        cpu.each_range(tiling.tiles.voxels(), 8, |tiles| {
            vectorised!(cpu, assign_tiles::<M, C>(self.job, tiling, tiles))
        });
    }
}
