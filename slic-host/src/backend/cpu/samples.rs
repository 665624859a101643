//! The passes over the samples on the CPU, in blocks of a fixed size that the compiler turns into vectors.

use slic_kernels::features::{Convert, Scaling};
use slic_kernels::range::Extremes;
use slic_kernels::real::Real;
use slic_kernels::{Map, by_kind};

use super::{Cpu, OnCpu, vectorised};

const BLOCK: usize = 64;

#[inline(always)]
fn ends<K: Ord + Copy>(keys: impl Iterator<Item = K>, (mut least, mut greatest): (K, K)) -> (K, K) {
    for key in keys {
        (least, greatest) = (least.min(key), greatest.max(key));
    }
    (least, greatest)
}

impl OnCpu for Extremes {
    fn on_cpu(&self, cpu: &Cpu) {
        cpu.each_range(self.items(), 4096, |items| {
            let blocks = if self.of.mask.is_all() { items.len() / BLOCK } else { 0 };
            let (mut least, mut greatest) = (u64::MAX, 0);
            vectorised!(
                cpu,
                by_kind!(samples = self.of.samples => for block in 0..blocks {
                    let block = samples.part(items.start + block * BLOCK, BLOCK);
                    let keys = (0..BLOCK).map(|index| block.kind.key(block.bits(index)));
                    // Narrow keys make for twice as many lanes.
                    let (low, high) = if block.kind.bits() <= 32 {
                        let (low, high) = ends(keys.map(|key| key as u32), (u32::MAX, 0));
                        (low.into(), high.into())
                    } else {
                        ends(keys, (u64::MAX, 0))
                    };
                    (least, greatest) = (least.min(low), greatest.max(high));
                })
            );
            self.record(least, greatest);
            self.map(items.start + blocks * BLOCK..items.end);
        });
    }
}

#[inline(always)]
fn convert_block<S: Scaling, const LAB: bool>(Convert { samples, scaling, features }: Convert<S, LAB>, first: usize) {
    let channels = if LAB { 3 } else { 1 };
    let mut units = [S::T::ZERO; 3 * BLOCK];
    by_kind!(samples = samples => {
        let block = samples.part(first * channels, BLOCK * channels);
        for (index, unit) in units[..BLOCK * channels].iter_mut().enumerate() {
            *unit = scaling.unit(block.value(index));
        }
    });
    let mut planes = [[S::T::ZERO; BLOCK]; 3];
    for voxel in 0..BLOCK {
        for channel in 0..channels {
            planes[channel][voxel] = if LAB { units[3 * voxel + channel] } else { scaling.feature(units[voxel]) };
        }
    }
    if LAB {
        planes = scaling.lab_features(planes);
    }
    for (channel, &plane) in planes[..channels].iter().enumerate() {
        features.values.set_array(channel * features.voxels + first, plane);
    }
}

impl<S: Scaling, const LAB: bool> OnCpu for Convert<S, LAB> {
    fn on_cpu(&self, cpu: &Cpu) {
        cpu.each_range(self.items(), 4096, |voxels| {
            let blocks = if LAB || self.features.channels == 1 { voxels.len() / BLOCK } else { 0 };
            vectorised!(
                cpu,
                for block in 0..blocks {
                    convert_block(*self, voxels.start + block * BLOCK);
                }
            );
            self.map(voxels.start + blocks * BLOCK..voxels.end);
        });
    }
}
