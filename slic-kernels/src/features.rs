//! From samples to the features that are clustered.

use crate::assign::unrolled;
use crate::geometry::each_axis;
use crate::kernel::BATCH;
use crate::real::Real;
use crate::samples::Samples;
use crate::{Buf, Map, Share, by_kind, lab};

/// Fast mode's features are whole numbers from 0 to this, so that their sums do not depend on the order.
pub const LEVELS: f32 = (1 << 23) as f32;
/// Fast mode's levels cover Lab values from -`LAB_SPAN`/2 to `LAB_SPAN`/2.
pub const LAB_SPAN: f32 = 256.0;

/// Rounds a number between 0 and [`LEVELS`] to a whole one.
#[inline(always)]
pub fn nearest_level(value: f32) -> f32 {
    (value + LEVELS) - LEVELS
}

/// A level as an integer.
#[inline(always)]
pub fn level_bits(level: f32) -> u32 {
    (level + LEVELS).to_bits().wrapping_sub(LEVELS.to_bits())
}

/// The features of an area, one channel after another.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Features<T> {
    pub values: Buf<T>,
    /// The distance from one channel to the next. An assignment may be given a [part](Self::from_voxel) of fewer voxels.
    pub voxels: usize,
    pub channels: u32,
}

impl<T: Real> Features<T> {
    /// The features from a voxel on, where they are.
    pub fn from_voxel(self, first: usize) -> Self {
        Self { values: self.values.part(first, self.values.len() - first), ..self }
    }

    #[inline(always)]
    pub fn get(self, channel: usize, voxel: usize) -> T {
        self.values.get(channel * self.voxels + voxel)
    }

    #[inline(always)]
    pub fn set(self, channel: usize, voxel: usize, value: T) {
        self.values.set(channel * self.voxels + voxel, value);
    }

    /// The squared distance from a voxel's colour to row `row` of `colours`.
    #[inline(always)]
    pub fn distance(self, voxel: usize, colours: Buf<T>, row: usize) -> T {
        let channels = self.channels as usize;
        (0..channels).fold(T::ZERO, |sum, c| sum + (self.get(c, voxel) - colours.get(row * channels + c)).squared())
    }
}

pub const RANGE_WORDS: usize = 3;

/// A mode's way of scaling samples.
pub trait Scaling: Copy + Send + Sync + 'static {
    type T: Real;

    /// The numbers that depend on the image's range of samples.
    fn range(&self) -> [f64; RANGE_WORDS];

    /// The scaling of another frame, which has those numbers.
    fn with_range(self, range: [f64; RANGE_WORDS]) -> Self;

    /// Takes a sample to the range from 0 to 1.
    fn unit(&self, sample: f64) -> Self::T;

    fn feature(&self, unit: Self::T) -> Self::T;

    /// The first step from units to Lab, which takes each sample by itself.
    fn linear<const N: usize>(&self, units: [Self::T; N]) -> [Self::T; N];

    /// The rest of the way.
    fn lab_features<const N: usize>(&self, linear: [[Self::T; N]; 3]) -> [[Self::T; N]; 3];
}

/// Fast mode's scaling. It clips to the range, and takes NaN to 0.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Levels {
    /// A power of two that brings the range near 1, so that nothing overflows.
    pub gain: f64,
    pub low: f64,
    pub inverse_span: f64,
}

impl Scaling for Levels {
    type T = f32;

    fn range(&self) -> [f64; RANGE_WORDS] {
        [self.gain, self.low, self.inverse_span]
    }

    #[inline(always)]
    fn with_range(self, [gain, low, inverse_span]: [f64; RANGE_WORDS]) -> Self {
        Self { gain, low, inverse_span }
    }

    #[inline(always)]
    fn unit(&self, sample: f64) -> f32 {
        let unit = 0f32.at_least(((sample * self.gain - self.low) * self.inverse_span) as f32);
        if unit < 1.0 { unit } else { 1.0 }
    }

    #[inline(always)]
    fn feature(&self, unit: f32) -> f32 {
        nearest_level(unit * LEVELS)
    }

    #[inline(always)]
    fn linear<const N: usize>(&self, units: [f32; N]) -> [f32; N] {
        lab::linear::<f32, false, N>(units)
    }

    #[inline(always)]
    fn lab_features<const N: usize>(&self, linear: [[f32; N]; 3]) -> [[f32; N]; 3] {
        let mut lab = lab::from_linear::<f32, false, N>(linear);
        for value in lab.as_flattened_mut() {
            *value = nearest_level(*value * (LEVELS / LAB_SPAN) + LEVELS / 2.0);
        }
        lab
    }
}

/// scikit-image's scaling, rounding for rounding.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Rescale<T> {
    /// The reciprocal of an integer type's maximum, or 1.
    pub gain: f64,
    /// -1 for integers, or minus infinity.
    pub floor: f64,
    pub low: T,
    pub span: T,
    /// The reciprocal of the compactness, or 1 when smoothing applies it later.
    pub ratio: T,
}

impl<T: Real> Rescale<T> {
    #[inline(always)]
    pub fn as_float(&self, sample: f64) -> T {
        T::of((sample * self.gain).at_least(self.floor))
    }
}

impl<T: Real> Scaling for Rescale<T> {
    type T = T;

    fn range(&self) -> [f64; RANGE_WORDS] {
        [self.gain, self.low.double(), self.span.double()]
    }

    #[inline(always)]
    fn with_range(self, [gain, low, span]: [f64; RANGE_WORDS]) -> Self {
        Self { gain, low: T::of(low), span: T::of(span), ..self }
    }

    #[inline(always)]
    fn unit(&self, sample: f64) -> T {
        (self.as_float(sample) - self.low) / self.span
    }

    #[inline(always)]
    fn feature(&self, unit: T) -> T {
        unit * self.ratio
    }

    #[inline(always)]
    fn linear<const N: usize>(&self, units: [T; N]) -> [T; N] {
        lab::linear::<T, true, N>(units)
    }

    #[inline(always)]
    fn lab_features<const N: usize>(&self, linear: [[T; N]; 3]) -> [[T; N]; 3] {
        let mut lab = lab::from_linear::<T, true, N>(linear);
        for value in lab.as_flattened_mut() {
            *value = self.feature(*value);
        }
        lab
    }
}

/// Makes features of samples, through Lab if `LAB` is set.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Convert<S: Scaling, const LAB: bool> {
    pub samples: Samples,
    pub scaling: S,
    /// Each frame's [`Scaling::range`], or empty.
    pub ranges: Buf<f64>,
    pub features: Features<S::T>,
}

impl<S: Scaling, const LAB: bool> Map for Convert<S, LAB> {
    const PER_THREAD: usize = if LAB { 2 } else { BATCH };

    fn items(&self) -> usize {
        self.features.voxels
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        let Self { scaling, features, .. } = *self;
        if LAB {
            return by_kind!(samples = self.samples => for voxel in voxels {
                let linear = scaling.linear(each_axis(|channel| scaling.unit(samples.value(3 * voxel + channel))));
                let lab = scaling.lab_features(each_axis(|channel| [linear[channel]]));
                for channel in 0..3 {
                    features.set(channel, voxel, lab[channel][0]);
                }
            }; U8);
        }
        by_kind!(samples = self.samples => for voxel in voxels {
            let feature = |index| scaling.feature(scaling.unit(samples.value(index)));
            if samples.channels == 1 {
                features.set(0, voxel, feature(voxel));
            } else {
                samples.of_voxel(voxel).enumerate().for_each(|(c, index)| features.set(c, voxel, feature(index)));
            }
        });
    }

    #[inline(always)]
    fn map_share(&self, mut share: Share) {
        let Self { scaling, features, .. } = *self;
        if !LAB && self.samples.channels == 1 && self.samples.kind.is_common() {
            by_kind!(samples = self.samples => if let Some(voxel) = share.batch() {
                let bits = samples.bits_of(voxel);
                unrolled!(place => {
                    features.set(0, voxel(place), scaling.feature(scaling.unit(samples.kind.value(bits[place]))));
                });
            });
        }
        self.map(share);
    }
}
