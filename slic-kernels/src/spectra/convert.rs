//! From samples of many channels to features, which is a transposition.

use crate::assign::unrolled;
use crate::channels::ConvertChannels;
use crate::device::warp::LANES;
use crate::features::{Convert, Features, Scaling};
use crate::kernel::BATCH;
use crate::real::Real;
use crate::samples::Samples;
use crate::{Map, by_kind};

/// A warp's lanes take this many channels side by side, each in a few neighbouring voxels.
const CHANNELS: usize = 4;
const VOXELS: usize = LANES as usize / CHANNELS;
/// The voxels of a warp's strip.
const STRIP: usize = VOXELS * BATCH;

/// A kernel that makes each feature of one sample.
pub trait Conversion: Map {
    type T: Real;

    fn arrays(&self) -> (Samples, Features<Self::T>);

    /// The function from a channel's samples to its features.
    fn of_channel(&self, channel: usize) -> impl Fn(f64) -> Self::T;
}

impl<S: Scaling> Conversion for Convert<S, false> {
    type T = S::T;

    #[inline(always)]
    fn arrays(&self) -> (Samples, Features<S::T>) {
        (self.samples, self.features)
    }

    #[inline(always)]
    fn of_channel(&self, _: usize) -> impl Fn(f64) -> S::T {
        |sample| self.scaling.feature(self.scaling.unit(sample))
    }
}

impl Conversion for ConvertChannels<false> {
    type T = f32;

    #[inline(always)]
    fn arrays(&self) -> (Samples, Features<f32>) {
        (self.samples, self.features)
    }

    #[inline(always)]
    fn of_channel(&self, channel: usize) -> impl Fn(f64) -> f32 {
        let (levels, weight) = self.channel(channel);
        move |sample| levels.feature(levels.unit(sample) * weight)
    }
}

/// Does a conversion's work with a warp for each strip of voxels and few channels. So a small image of many channels
/// fills a GPU too, and both the loads and the stores of a warp lie close together.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct InStrips<K>(pub K);

impl<K: Conversion> Map for InStrips<K> {
    fn items(&self) -> usize {
        let features = self.0.arrays().1;
        features.voxels.div_ceil(STRIP) * (features.channels as usize).div_ceil(CHANNELS) * LANES as usize
    }

    #[inline(always)]
    fn map(&self, items: impl Iterator<Item = usize>) {
        let (any_samples, features) = self.0.arrays();
        let channels = features.channels as usize;
        let warps_in_a_strip = channels.div_ceil(CHANNELS).max(1);
        for item in items {
            let warp = item / LANES as usize;
            let lane = item % LANES as usize;
            let channel = warp % warps_in_a_strip * CHANNELS + lane % CHANNELS;
            if channel >= channels {
                continue;
            }
            let first = warp / warps_in_a_strip * STRIP + lane / CHANNELS;
            let voxel = |place: usize| first + place * VOXELS;
            let feature = self.0.of_channel(channel);
            by_kind!(samples = any_samples => {
                let bits = samples.bits_of(|place| voxel(place).min(features.voxels - 1) * channels + channel);
                unrolled!(place => {
                    if voxel(place) < features.voxels {
                        features.set(channel, voxel(place), feature(samples.kind.value(bits[place])));
                    }
                });
            }; U8 U16 F16 BF16 F32);
        }
    }
}
