//! Each region's mean, standard deviation and extremes, channel by channel.
//!
//! One pass is enough for integers of up to 16 bits. Other types take a second, in fixed point over the range that the
//! first found in each region. So does a region of 2^32 voxels or more, whose squares could overflow in the first.

use super::Stretch;
use super::by_row::Record;
use super::fixed_point::{nearest, scale_for};
use crate::device::float::sqrt;
use crate::samples::{Kind, Samples};
use crate::{Buf, Map, by_kind};

/// Whether the samples are integers whose squares can be summed as they are.
#[inline(always)]
pub fn is_narrow(kind: Kind) -> bool {
    !kind.is_float() && kind.bits() <= 16
}

/// Whether [`SampleSums`] has all that is needed of a region of `count` voxels.
#[inline(always)]
pub fn takes_one_pass(kind: Kind, count: u64) -> bool {
    is_narrow(kind) && count >> 32 == 0
}

/// Shows `see` the bits of one channel of a stretch.
#[inline(always)]
fn each_sample(all: Samples, stretch: Stretch, channel: usize, mut see: impl FnMut(Kind, u64)) {
    by_kind!(samples = all => for voxel in stretch.voxels() {
        see(samples.kind, samples.bits(samples.of_voxel(voxel).start + channel));
    }; U8 U16 F32 F64);
}

/// The count, the sum and the sum of squares of the keys, the complement of the least, and the greatest.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct SampleSums(pub Samples);

impl Record for SampleSums {
    const WORDS: usize = 5;
    const SUMS: usize = 3;

    #[inline(always)]
    fn channels(&self) -> usize {
        self.0.channels as usize
    }

    #[inline(always)]
    fn words(&self, stretch: Stretch, _: usize, channel: usize, mut word: impl FnMut(usize, u64)) {
        let (mut sum, mut squares, mut least, mut greatest) = (0, 0, u64::MAX, 0);
        each_sample(
            self.0,
            stretch,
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
        word(0, stretch.len.into());
        word(1, sum);
        word(2, squares);
        word(3, !least);
        word(4, greatest);
    }
}

/// What [`SampleSums`] found in one channel of a region, and the levels that its range is cut into.
#[derive(Clone, Copy)]
struct Scale {
    /// The bits of a stretch's sums that each low word of [`LevelSums`] takes: 32, or fewer if so many could overflow it.
    /// A level has half as many again, so that the high words cannot overflow either.
    word_bits: u32,
    least_key: u64,
    least: f64,
    greatest: f64,
    /// Levels in one unit of the samples.
    per_unit: f64,
}

impl Scale {
    #[inline(always)]
    fn new(kind: Kind, [count, .., least_key, greatest_key]: [u64; SampleSums::WORDS]) -> Self {
        let (least_key, word_bits) = (!least_key, count.leading_zeros().min(32));
        let (least, greatest) = (kind.value_of_key(least_key), kind.value_of_key(greatest_key));
        // A region without samples has its keys the wrong way round.
        let span = greatest_key.wrapping_sub(least_key);
        let half = if kind.is_float() { greatest * 0.5 - least * 0.5 } else { span as f64 * 0.5 };
        let per_unit = if least_key < greatest_key && half.is_finite() {
            scale_for(half.abs(), word_bits * 3 / 2 - 1)
        } else {
            1.0
        };
        Self { word_bits, least_key, least, greatest, per_unit }
    }

    #[inline(always)]
    fn is_finite(self) -> bool {
        self.least.is_finite() && self.greatest.is_finite()
    }

    #[inline(always)]
    fn level(self, kind: Kind, bits: u64) -> u64 {
        nearest(if kind.is_float() {
            kind.value(bits) * self.per_unit - self.least * self.per_unit
        } else {
            (kind.key(bits) - self.least_key) as f64 * self.per_unit
        })
    }
}

/// The sum of the levels in two words, and of their squares in three. Each word counts 2^`word_bits` times the one
/// before.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LevelSums {
    pub samples: Samples,
    /// The finished table of [`SampleSums`].
    pub sample_sums: Buf<u64>,
}

impl Record for LevelSums {
    const WORDS: usize = 5;
    const SUMS: usize = 5;

    #[inline(always)]
    fn channels(&self) -> usize {
        self.samples.channels as usize
    }

    #[inline(always)]
    fn words(&self, stretch: Stretch, row: usize, channel: usize, mut word: impl FnMut(usize, u64)) {
        let range = Scale::new(
            self.samples.kind,
            self.sample_sums.get_array((row * self.channels() + channel) * SampleSums::WORDS),
        );
        if !range.is_finite() {
            return;
        }
        let (mut sum, mut squares) = (0, 0);
        each_sample(
            self.samples,
            stretch,
            channel,
            #[inline(always)]
            |kind, bits| {
                let level = range.level(kind, bits);
                (sum, squares) = (sum + level, squares + u128::from(level) * u128::from(level));
            },
        );
        let (bits, low) = (range.word_bits, (1 << range.word_bits) - 1);
        word(0, sum & low);
        word(1, sum >> bits);
        word(2, squares as u64 & low);
        word(3, squares as u64 >> bits & low);
        word(4, (squares >> (2 * bits)) as u64);
    }
}

/// Finds the size of the largest region in a table of [`SampleSums`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct LargestRegion {
    pub sample_sums: Buf<u64>,
    pub size: Buf<u64>,
}

impl Map for LargestRegion {
    fn items(&self) -> usize {
        self.sample_sums.len() / SampleSums::WORDS
    }

    #[inline(always)]
    fn map(&self, cells: impl Iterator<Item = usize>) {
        cells.for_each(|cell| self.size.raise(0, self.sample_sums.get(cell * SampleSums::WORDS)));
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

/// The mean, the standard deviation, the minimum, the maximum and the sum.
pub const STATISTICS: usize = 5;

/// Turns the sums into statistics.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Summarise {
    pub kind: Kind,
    pub sample_sums: Buf<u64>,
    /// It is empty if every region [`takes_one_pass`].
    pub level_sums: Buf<u64>,
    /// The means of all regions and channels, then their standard deviations, minima, maxima and sums.
    pub statistics: Buf<f64>,
}

impl Summarise {
    #[inline(always)]
    fn of_cell(&self, cell: usize) -> [f64; STATISTICS] {
        let (kind, first) = (self.kind, self.sample_sums.get_array(cell * SampleSums::WORDS));
        let range @ Scale { least, greatest, .. } = Scale::new(kind, first);
        // Each NaN is written out, since processors differ in those that they make.
        if first[0] == 0 {
            return [f64::NAN, f64::NAN, f64::NAN, f64::NAN, 0.0];
        } else if least.is_nan() || greatest.is_nan() {
            return [f64::NAN; STATISTICS];
        } else if !range.is_finite() {
            let sum = if least == -greatest { f64::NAN } else { least + greatest };
            return [sum, f64::NAN, least, greatest, sum];
        }
        let (origin, scale, sum, squares) = if takes_one_pass(kind, first[0]) {
            (kind.value_of_key(0), 1.0, first[1].into(), first[2].into())
        } else {
            let word = |word: usize| u128::from(self.level_sums.get(cell * LevelSums::WORDS + word));
            let bits = range.word_bits;
            (least, range.per_unit, word(0) + (word(1) << bits), word(2) + (word(3) << bits) + (word(4) << (2 * bits)))
        };
        let (whole, rest, deviation) = level_statistics(first[0], sum, squares);
        let total = (origin * scale * first[0] as f64 + to_real(sum)) / scale;
        [(origin * scale + whole + rest) / scale, deviation / scale, least, greatest, total]
    }
}

impl Map for Summarise {
    fn items(&self) -> usize {
        self.statistics.len() / STATISTICS
    }

    #[inline(always)]
    fn map(&self, cells: impl Iterator<Item = usize>) {
        for cell in cells {
            let values = self.of_cell(cell);
            for statistic in 0..STATISTICS {
                self.statistics.set(statistic * self.items() + cell, values[statistic]);
            }
        }
    }
}
