//! Exact mode's update on the CPU. Each thread owns a range of clusters, and scans the planes that hold them.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use slic_kernels::geometry::each_axis;
use slic_kernels::ordered::{BoundingBoxes, OrderedUpdate};
use slic_kernels::real::Real;

use crate::runtime::{Cpu, OnCpu};

/// The update's twin needs no boxes.
impl OnCpu for BoundingBoxes {
    fn on_cpu(&self, _: &Cpu) {}
}

impl<T: Real> OnCpu for OrderedUpdate<T> {
    fn on_cpu(&self, cpu: &Cpu) {
        let Self { clusters: BoundingBoxes { labels, dims, .. }, features, centres, .. } = *self;
        let (plane, channels, clusters) = (dims.plane() as usize, features.channels as usize, centres.records.len());
        // The least label of each plane, and one more than its greatest. `NONE` wraps to 0.
        let spans: Vec<[AtomicU32; 2]> = (0..dims.0[0]).map(|_| Default::default()).collect();
        cpu.each_range(spans.len(), 1, |planes| {
            for z in planes {
                let found = (z * plane..(z + 1) * plane).map(|voxel| labels.get(voxel));
                let (low, high) =
                    found.fold((u32::MAX, 0), |(low, high), label| (low.min(label), high.max(label.wrapping_add(1))));
                spans[z][0].store(low, Relaxed);
                spans[z][1].store(high, Relaxed);
            }
        });
        cpu.each_range(clusters, clusters.div_ceil(cpu.threads()), |mine| {
            let width = 3 + channels;
            let (mut sums, mut counts) = (vec![T::ZERO; mine.len() * width], vec![0; mine.len()]);
            for (z, [low, high]) in (0..).zip(&spans) {
                if low.load(Relaxed) as usize >= mine.end || high.load(Relaxed) as usize <= mine.start {
                    continue;
                }
                for y in 0..dims.0[1] {
                    let row = dims.index([z, y, 0]) as usize;
                    for x in 0..dims.0[2] {
                        let voxel = row + x as usize;
                        let slot = (labels.get(voxel) as usize).wrapping_sub(mine.start);
                        let Some(count) = counts.get_mut(slot) else { continue };
                        *count += 1;
                        let (position, colour) = sums[slot * width..][..width].split_at_mut(3);
                        for (sum, coordinate) in position.iter_mut().zip([z, y, x]) {
                            *sum = *sum + T::of_int(coordinate as i32);
                        }
                        for (channel, sum) in colour.iter_mut().enumerate() {
                            *sum = *sum + features.get(channel, voxel);
                        }
                    }
                }
            }
            for ((cluster, sums), &count) in mine.zip(sums.chunks(width)).zip(&counts) {
                centres.records.set(cluster, Self::centre(count, each_axis(|axis| Self::mean(sums[axis], count))));
                for (channel, &sum) in sums[3..].iter().enumerate() {
                    centres.colours.set(cluster * channels + channel, Self::mean(sum, count));
                }
            }
        });
    }
}
