//! Channels that each have a range or a weight of their own, on the CPU. A batch takes one channel at a time, so that
//! its scaling stays in registers.

use slic_kernels::channels::ConvertChannels;
use slic_kernels::features::Scaling;
use slic_kernels::{Map, by_kind};

use crate::runtime::{Cpu, OnCpu, vectorised};

const BATCH: usize = 64;

#[inline(always)]
fn convert_batch(kernel: &ConvertChannels<false>, first: usize) {
    let features = kernel.features;
    let channels = features.channels as usize;
    for channel in 0..channels {
        let (levels, weight) = kernel.channel(channel);
        let mut samples = [0.0; BATCH];
        by_kind!(batch = kernel.samples.part(first * channels, BATCH * channels) => {
            for (voxel, sample) in samples.iter_mut().enumerate() {
                *sample = batch.value(voxel * channels + channel);
            }
        });
        let mut plane = [0.0; BATCH];
        for (feature, sample) in plane.iter_mut().zip(samples) {
            *feature = levels.feature(levels.unit(sample) * weight);
        }
        features.values.set_array(channel * features.voxels + first, plane);
    }
}

impl OnCpu for ConvertChannels<false> {
    fn on_cpu(&self, cpu: &Cpu) {
        cpu.each_range(self.items(), 4096, |voxels| {
            let kernel = *self;
            let batches = voxels.len() / BATCH;
            vectorised!(
                cpu,
                for batch in 0..batches {
                    convert_batch(&kernel, voxels.start + batch * BATCH);
                }
            );
            kernel.map(voxels.start + batches * BATCH..voxels.end);
        });
    }
}
