//! Moving the centres in exact mode, where each sum must be taken in raster order.

use crate::centres::{Centre, Centres};
use crate::device::Gpu;
use crate::device::warp::LANES;
use crate::features::Features;
use crate::geometry::{Dims, Extent, each_axis};
use crate::real::Real;
use crate::{Buf, Grid, Kernel, Map, NONE};

/// Finds each cluster's bounding box.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct BoundingBoxes {
    pub labels: Buf<u32>,
    pub dims: Dims,
    /// Starts as `NONE`. Each cluster gets its least z, y and x, and the complements of its greatest.
    pub boxes: Buf<u32>,
}

impl Map for BoundingBoxes {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.labels.len()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        for voxel in voxels {
            let (label, around) = (self.labels.get(voxel), self.dims.neighbours(voxel as u32));
            let mut ends = [false; 6];
            for side in 0..6 {
                ends[side] = (around[side] as usize == voxel) | (self.labels.get(around[side] as usize) != label);
            }
            // The first voxel on a face of the box has no neighbour of its cluster before it on any other axis.
            let (point, [x, y, z]) = (self.dims.point(voxel as u32), [ends[1], ends[3], ends[5]]);
            let first = [y & x, z & x, z & y];
            for axis in 0..3 {
                if label != NONE && first[axis] {
                    if ends[5 - 2 * axis] {
                        self.boxes.lower(6 * label as usize + axis, point[axis]);
                    }
                    if ends[4 - 2 * axis] {
                        self.boxes.lower(6 * label as usize + 3 + axis, !point[axis]);
                    }
                }
            }
        }
    }
}

/// Moves each centre to its cluster's mean. A warp scans a cluster's box, and one lane keeps each running sum.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct OrderedUpdate<T> {
    pub clusters: BoundingBoxes,
    pub features: Features<T>,
    pub centres: Centres<T>,
    pub running: RunningSums<T>,
}

/// Lets several short launches scan large boxes, each for a stretch of their voxels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct RunningSums<T> {
    /// Each cluster's sums of z, y, x and the channels, between launches. It is empty if there is only one.
    pub sums: Buf<T>,
    pub counts: Buf<u32>,
    /// The stretch, in multiples of a warp's lanes. The last launch's ends at `NONE`.
    pub start: u32,
    pub end: u32,
}

impl<T: Real> OrderedUpdate<T> {
    /// The centre of a cluster of `count` voxels with this mean position.
    #[inline(always)]
    pub fn centre(count: u32, mean: [T; 3]) -> Centre<T> {
        if count == 0 { Centre::dead() } else { Centre::new(each_axis(|axis| mean[axis].whole()), mean) }
    }

    #[inline(always)]
    pub fn mean(sum: T, count: u32) -> T {
        sum / T::of_int(count as i32)
    }

    /// Where [`RunningSums::sums`] has a component of a cluster.
    #[inline(always)]
    fn place(&self, label: u32, component: u32) -> usize {
        label as usize * (3 + self.features.channels as usize) + component as usize
    }

    /// Sums up to [`STAGED`] components from `first` on, where z, y and x come before the channels. Each lane gets
    /// one of the sums, and the count.
    #[inline(always)]
    fn sums(&self, gpu: &impl Gpu, label: u32, extent: Extent, first: u32, components: u32) -> (T, u32) {
        let (lane, stage) = (gpu.lane(), gpu.shared().cast::<T>());
        let slot = |component: u32, place: u32| (component * (LANES + 1) + place) as usize;
        let RunningSums { sums, counts, start, end } = self.running;
        let mut sum = T::ZERO;
        let mut count = 0;
        if start > 0 {
            sum = sums.get(self.place(label, first + lane.min(components - 1)));
            count = counts.get(label as usize);
        }
        let voxels = extent.dims().voxels() as u32;
        let mut batch = start;
        while batch < voxels.min(end) {
            let point = extent.point((batch + lane).min(voxels - 1));
            let voxel = self.clusters.dims.index(point) as usize;
            let member = (batch + lane < voxels) & (self.clusters.labels.get(voxel) == label);
            let members = gpu.ballot(member);
            batch += LANES;
            if members == 0 {
                continue;
            }
            if member {
                let place = (members & ((1 << lane) - 1)).count_ones();
                // All loads come before any store, so that they wait for the memory together.
                let mut values = [T::ZERO; STAGED as usize];
                for component in 0..STAGED {
                    values[component as usize] = match first + component {
                        0 => T::of_int(point[0] as i32),
                        1 => T::of_int(point[1] as i32),
                        2 => T::of_int(point[2] as i32),
                        later if component < components => self.features.get(later as usize - 3, voxel),
                        _ => T::ZERO,
                    };
                }
                for component in 0..STAGED {
                    stage.set(slot(component, place), values[component as usize]);
                }
            }
            gpu.sync_threads();
            if lane < components {
                sum = (0..members.count_ones()).fold(sum, |sum, place| sum + stage.get(slot(lane, place)));
            }
            count += members.count_ones();
            gpu.sync_threads();
        }
        (sum, count)
    }
}

/// Components that fit in a warp's shared memory at once.
const STAGED: u32 = crate::device::shared::WORDS_PER_WARP / (LANES + 1);

impl<T: Real> Kernel for OrderedUpdate<T> {
    fn grid(&self) -> Grid {
        Grid::Warps(self.centres.records.len() as u32)
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        let (label, lane, channels) = (gpu.block(), gpu.lane(), self.features.channels);
        let corners = self.clusters.boxes.get_array::<6>(6 * label as usize);
        let extent = Extent { low: each_axis(|a| corners[a] as i32), high: each_axis(|a| !corners[3 + a] as i32) };
        let extent = if corners[0] == NONE { Extent::EMPTY } else { extent };
        let mut first = 0;
        while first < 3 + channels {
            let components = STAGED.min(3 + channels - first);
            let (sum, count) = self.sums(gpu, label, extent, first, components);
            if self.running.end != NONE {
                // Every lane has read what the last launch left.
                gpu.sync_threads();
                if lane < components {
                    self.running.sums.set(self.place(label, first + lane), sum);
                }
                first += STAGED;
                if lane == 0 && first >= 3 + channels {
                    self.running.counts.set(label as usize, count);
                }
                continue;
            }
            let mean = Self::mean(sum, count);
            if lane < components && first + lane >= 3 {
                self.centres.colours.set(label as usize * channels as usize + (first + lane - 3) as usize, mean);
            }
            let position = each_axis(|axis| mean.shuffled(gpu, axis as u32));
            if first == 0 && lane == 0 {
                self.centres.records.set(label as usize, Self::centre(count, position));
            }
            first += STAGED;
        }
    }
}
