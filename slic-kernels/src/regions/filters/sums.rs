//! Each region's sums of the three filters at one scale in one channel, and their means.
//!
//! Values are rounded to the channel's levels, which leave room for some thousand times its usual samples. A region that
//! has a greater value notes it as its *peak*. All is then summed again, with coarser levels in those regions alone.

use super::load::Normalisation;
use super::{BLURRED, CURVATURE, SLOPES};
use crate::regions::Stretch;
use crate::regions::by_row::Record;
use crate::regions::fixed_point::scale_for;
use crate::{Buf, Map};

/// The Gaussian, its gradient's length and its Laplacian.
pub const FILTERS: usize = 3;
const FIELD_OF_FILTER: [usize; FILTERS] = [BLURRED, SLOPES, CURVATURE];
/// A level's magnitude has this many bits. With `LOW_BITS`, no word overflows in 2^40 voxels.
pub const LEVEL_BITS: u32 = 45;
/// The bits of a stretch's sum that go to the first of its two words.
const LOW_BITS: u32 = 23;
const LOW: u64 = (1 << LOW_BITS) - 1;
/// Adding this to a number of either sign leaves its nearest integer in the low bits.
const SHIFT: f64 = (3u64 << 51) as f64;

/// The levels in one unit, for a region with this peak.
#[inline(always)]
fn levels(normalisation: Normalisation, peak: u32) -> f64 {
    let peak = f32::from_bits(peak);
    if peak > 0.0 && peak.is_finite() { scale_for(peak.into(), LEVEL_BITS) } else { normalisation.levels }
}

/// The count, and then two words for each filter.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FilterSums {
    pub fields: Buf<f32>,
    /// The voxels of a field.
    pub voxels: usize,
    pub normalisation: Normalisation,
    /// The bits of each region's peak, or 0 if it has none.
    pub peaks: Buf<u32>,
    /// It becomes 1 if any region has a peak. It is empty once the peaks are known.
    pub overflowed: Buf<u32>,
}

impl Record for FilterSums {
    const WORDS: usize = 1 + 2 * FILTERS;
    const SUMS: usize = Self::WORDS;

    #[inline(always)]
    fn channels(&self) -> usize {
        1
    }

    #[inline(always)]
    fn words(&self, stretch: Stretch, row: usize, _: usize, mut word: impl FnMut(usize, u64)) {
        let knows_peaks = self.overflowed.is_empty();
        let levels = levels(self.normalisation, if knows_peaks { self.peaks.get(row) } else { 0 });
        let mut sums = [0u64; FILTERS];
        let mut peak = 0;
        for voxel in stretch.voxels() {
            for filter in 0..FILTERS {
                let value = self.fields.get(FIELD_OF_FILTER[filter] * self.voxels + voxel);
                let level = (f64::from(value) * levels + SHIFT).to_bits().wrapping_sub(SHIFT.to_bits());
                sums[filter] = sums[filter].wrapping_add(level);
                // Magnitudes sort as their bits do, with NaN last.
                peak = value.abs().to_bits().max(peak);
            }
        }
        let fits = f64::from(f32::from_bits(peak)) * levels < (1u64 << LEVEL_BITS) as f64;
        if !knows_peaks && !fits {
            self.peaks.raise(row, peak);
            self.overflowed.raise(0, 1);
        }
        word(0, stretch.len.into());
        for filter in 0..FILTERS {
            word(1 + 2 * filter, sums[filter] & LOW);
            word(2 + 2 * filter, (sums[filter] as i64 >> LOW_BITS) as u64);
        }
    }
}

/// Turns a table of [`FilterSums`] into means, in the samples' unit.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FilterMeans {
    pub sums: Buf<u64>,
    pub peaks: Buf<u32>,
    pub normalisation: Normalisation,
    /// The Laplacian of an image of ones, which the weights of the passes leave out.
    pub laplacian_of_one: f64,
    /// It has the shape `[FILTERS, regions, columns]`.
    pub means: Buf<f64>,
    pub columns: usize,
    pub column: usize,
}

impl FilterMeans {
    #[inline(always)]
    fn of_row(&self, row: usize) -> [f64; FILTERS] {
        let words: [u64; FilterSums::WORDS] = self.sums.get_array(row * FilterSums::WORDS);
        let peak = self.peaks.get(row);
        if words[0] == 0 || !f32::from_bits(peak).is_finite() {
            return [f64::NAN; FILTERS];
        }
        let mean = |low: u64, high: u64| {
            // With the carry moved up, the two words no longer depend on how the voxels fell into stretches.
            let high = high.wrapping_add(low >> LOW_BITS) as i64;
            let total = high as f64 * (LOW + 1) as f64 + (low & LOW) as f64;
            total / words[0] as f64 / levels(self.normalisation, peak) / self.normalisation.gain
        };
        let gaussian = mean(words[1], words[2]) + self.normalisation.offset;
        [gaussian, mean(words[3], words[4]), mean(words[5], words[6]) + self.laplacian_of_one * gaussian]
    }
}

impl Map for FilterMeans {
    fn items(&self) -> usize {
        self.peaks.len()
    }

    #[inline(always)]
    fn map(&self, rows: impl Iterator<Item = usize>) {
        for row in rows {
            let means = self.of_row(row);
            for filter in 0..FILTERS {
                self.means.set((filter * self.items() + row) * self.columns + self.column, means[filter]);
            }
        }
    }
}
