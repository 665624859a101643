//! Each region's mean, standard deviation and extremes, channel by channel.
//!
//! One pass is enough for integers of up to 16 bits. Other types take a second, in fixed point over the range that the
//! first found in each region.

use super::Run;
use super::fixed::{nearest, scale_for};
use super::tally::Measure;
use crate::device::float::sqrt;
use crate::samples::{Kind, Samples};
use crate::{Buf, Map, by_kind};

/// The squares of 2^31 levels of this many bits fit in 128.
const LEVEL_BITS: u32 = 48;

/// Whether the samples are integers whose squares can be summed as they are.
#[inline(always)]
pub fn is_narrow(kind: Kind) -> bool {
    !kind.is_float() && kind.bits() <= 16
}

/// Shows `see` the bits of one channel of a run.
#[inline(always)]
fn each_sample(all: Samples, run: Run, channel: usize, mut see: impl FnMut(Kind, u64)) {
    by_kind!(samples = all => for voxel in run.voxels() {
        see(samples.kind, samples.bits(samples.of_voxel(voxel).start + channel));
    }; U8 U16 F32 F64);
}

/// The count, the sum and the sum of squares of the keys, the complement of the least, and the greatest.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Survey(pub Samples);

impl Measure for Survey {
    const WORDS: usize = 5;
    const SUMS: usize = 3;

    #[inline(always)]
    fn channels(&self) -> usize {
        self.0.channels as usize
    }

    #[inline(always)]
    fn measure(&self, run: Run, _: usize, channel: usize, mut word: impl FnMut(usize, u64)) {
        let (mut sum, mut squares, mut least, mut greatest) = (0, 0, u64::MAX, 0);
        each_sample(
            self.0,
            run,
            channel,
            #[inline(always)]
            |kind, bits| {
                let key = kind.key(bits);
                (least, greatest) = (least.min(key), greatest.max(key));
                if is_narrow(kind) {
                    (sum, squares) = (sum + key, squares + key * key);
                }
            },
        );
        word(0, run.len.into());
        word(1, sum);
        word(2, squares);
        word(3, !least);
        word(4, greatest);
    }
}

/// What [`Survey`] found in one channel of a region, and the levels that its range is cut into.
#[derive(Clone, Copy)]
struct Range {
    least_key: u64,
    least: f64,
    greatest: f64,
    /// Levels in one unit of the samples.
    scale: f64,
}

impl Range {
    #[inline(always)]
    fn new(kind: Kind, [.., least_key, greatest_key]: [u64; Survey::WORDS]) -> Self {
        let least_key = !least_key;
        let (least, greatest) = (kind.value_of_key(least_key), kind.value_of_key(greatest_key));
        let half = if kind.is_float() { greatest * 0.5 - least * 0.5 } else { (greatest_key - least_key) as f64 * 0.5 };
        let scale =
            if least_key < greatest_key && half.is_finite() { scale_for(half.abs(), LEVEL_BITS - 1) } else { 1.0 };
        Self { least_key, least, greatest, scale }
    }

    #[inline(always)]
    fn is_finite(self) -> bool {
        self.least.is_finite() && self.greatest.is_finite()
    }

    #[inline(always)]
    fn level(self, kind: Kind, bits: u64) -> u64 {
        nearest(if kind.is_float() {
            kind.value(bits) * self.scale - self.least * self.scale
        } else {
            (kind.key(bits) - self.least_key) as f64 * self.scale
        })
    }
}

/// The sum of the levels in two words, and of their squares in three. Each word counts 2^32 times the one before.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Refine {
    pub samples: Samples,
    /// The finished tally of [`Survey`].
    pub surveyed: Buf<u64>,
}

impl Refine {
    #[inline(always)]
    fn survey(&self, cell: usize) -> [u64; Survey::WORDS] {
        self.surveyed.get_array(cell * Survey::WORDS)
    }
}

impl Measure for Refine {
    const WORDS: usize = 5;
    const SUMS: usize = 5;

    #[inline(always)]
    fn channels(&self) -> usize {
        self.samples.channels as usize
    }

    #[inline(always)]
    fn measure(&self, run: Run, row: usize, channel: usize, mut word: impl FnMut(usize, u64)) {
        let range = Range::new(self.samples.kind, self.survey(row * self.channels() + channel));
        if !range.is_finite() {
            return;
        }
        let (mut sum, mut squares) = (0, 0);
        each_sample(
            self.samples,
            run,
            channel,
            #[inline(always)]
            |kind, bits| {
                let level = range.level(kind, bits);
                (sum, squares) = (sum + level, squares + u128::from(level) * u128::from(level));
            },
        );
        word(0, (sum as u32).into());
        word(1, sum >> 32);
        word(2, (squares as u32).into());
        word(3, ((squares >> 32) as u32).into());
        word(4, (squares >> 64) as u64);
    }
}

/// The GPU has no instruction for this.
#[inline(always)]
fn to_real(value: u128) -> f64 {
    (value >> 64) as u64 as f64 * (1u128 << 64) as f64 + value as u64 as f64
}

/// The mean of some levels, as a whole number and a small rest, and their standard deviation.
#[inline(always)]
fn level_statistics(count: u64, sum: u128, squares: u128) -> (f64, f64, f64) {
    // Moving the origin to the mean while the sums are still integers avoids cancellation.
    let whole = u128::from(nearest(to_real(sum) / count as f64));
    let excess = sum.wrapping_sub(whole * u128::from(count));
    let central = squares.wrapping_sub(whole.wrapping_mul(sum.wrapping_add(excess)));
    let rest = excess as i64 as f64 / count as f64;
    (whole as u64 as f64, rest, sqrt(to_real(central) / count as f64 - rest * rest))
}

/// Turns the tallies into statistics.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Summarise {
    pub first: Refine,
    /// The finished tally of [`Refine`], unless the samples are narrow.
    pub refined: Buf<u64>,
    /// The means of all regions and channels, then their standard deviations, minima and maxima.
    pub statistics: Buf<f64>,
}

impl Summarise {
    #[inline(always)]
    fn of_cell(&self, cell: usize) -> [f64; 4] {
        let (kind, survey) = (self.first.samples.kind, self.first.survey(cell));
        let range @ Range { least, greatest, .. } = Range::new(kind, survey);
        // Each NaN is written out, since processors differ in those that they make.
        if least.is_nan() || greatest.is_nan() {
            return [f64::NAN; 4];
        } else if !range.is_finite() {
            return [if least == -greatest { f64::NAN } else { least + greatest }, f64::NAN, least, greatest];
        }
        let (origin, scale, sum, squares) = if is_narrow(kind) {
            (kind.value_of_key(0), 1.0, survey[1].into(), survey[2].into())
        } else {
            let word = |word: usize| u128::from(self.refined.get(cell * Refine::WORDS + word));
            (least, range.scale, word(0) + (word(1) << 32), word(2) + (word(3) << 32) + (word(4) << 64))
        };
        let (whole, rest, deviation) = level_statistics(survey[0], sum, squares);
        [(origin * scale + whole + rest) / scale, deviation / scale, least, greatest]
    }
}

impl Map for Summarise {
    fn items(&self) -> usize {
        self.statistics.len() / 4
    }

    #[inline(always)]
    fn map(&self, cells: impl Iterator<Item = usize>) {
        for cell in cells {
            let values = self.of_cell(cell);
            for statistic in 0..4 {
                self.statistics.set(statistic * self.items() + cell, values[statistic]);
            }
        }
    }
}
