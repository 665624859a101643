//! Kernels for jobs whose channels each have a range or a weight of their own.

use crate::features::{Features, LEVELS, Levels, Scaling};
use crate::geometry::each_axis;
use crate::range::Population;
use crate::samples::Samples;
use crate::{Buf, Map, by_kind};

/// Shows one channel's samples to a kernel that takes each of its items for a voxel with one channel and no mask.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct InChannel<K> {
    pub kernel: K,
    pub of: Population,
    pub channel: u32,
    /// Counts the voxels inside the mask, unless it is empty.
    pub inside: Buf<u64>,
}

impl<K: Map> Map for InChannel<K> {
    const PER_THREAD: usize = K::PER_THREAD;

    fn items(&self) -> usize {
        self.of.voxels
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        let mut count = 0;
        let inside = voxels.filter(|&voxel| self.of.mask.contains(voxel)).inspect(|_| count += 1);
        self.kernel.map(inside.map(|voxel| self.of.samples.of_voxel(voxel).start + self.channel as usize));
        if count > 0 && !self.inside.is_empty() {
            self.inside.fetch_add(0, count);
        }
    }
}

/// A channel's [`Scaling::range`], and then its weight, which is at most 1.
pub const CHANNEL_WORDS: usize = 4;

/// Makes fast mode's features of samples. With Lab, the weights are those of L, a and b.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct ConvertChannels<const LAB: bool> {
    pub samples: Samples,
    /// [`CHANNEL_WORDS`] for each channel.
    pub channels: Buf<f64>,
    pub features: Features<f32>,
}

impl<const LAB: bool> ConvertChannels<LAB> {
    /// A channel's scaling and its weight.
    #[inline(always)]
    pub fn channel(&self, channel: usize) -> (Levels, f32) {
        let word = |word: usize| self.channels.get(channel * CHANNEL_WORDS + word);
        (Levels { gain: word(0), low: word(1), inverse_span: word(2) }, word(3) as f32)
    }
}

impl<const LAB: bool> Map for ConvertChannels<LAB> {
    const PER_THREAD: usize = if LAB { 2 } else { 8 };

    fn items(&self) -> usize {
        self.features.voxels
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        if LAB {
            let channels = each_axis(|channel| self.channel(channel));
            let any = channels[0].0;
            for voxel in voxels {
                let linear = any.linear(each_axis(|c| channels[c].0.unit(self.samples.value(3 * voxel + c))));
                let lab = any.lab_features(each_axis(|channel| [linear[channel]]));
                for channel in 0..3 {
                    // Lab's zero is the middle level.
                    let unit = (lab[channel][0] / LEVELS - 0.5) * channels[channel].1 + 0.5;
                    self.features.set(channel, voxel, any.feature(unit));
                }
            }
            return;
        }
        by_kind!(samples = self.samples => for voxel in voxels {
            for (channel, index) in samples.of_voxel(voxel).enumerate() {
                let (levels, weight) = self.channel(channel);
                self.features.set(channel, voxel, levels.feature(levels.unit(samples.value(index)) * weight));
            }
        });
    }
}
