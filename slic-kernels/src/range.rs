//! What the samples hold: their extremes, their order statistics, and where they are missing.

use crate::assign::unrolled;
use crate::geometry::{Area, Dims};
use crate::samples::{Kind, Mask, Samples};
use crate::{Buf, Map, Share, by_kind};

/// Which voxels are missing.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Absence {
    /// The no-data value, or NaN if there is none.
    pub value: f64,
    /// Whether a voxel needs that value in all its channels, and not just in one.
    pub in_all_channels: bool,
    /// Whether a NaN in any channel makes it missing.
    pub nan: bool,
}

impl Absence {
    #[inline(always)]
    fn has(self, samples: Samples, voxel: usize) -> bool {
        let mut matches = 0;
        let mut has_nan = false;
        for index in samples.of_voxel(voxel) {
            let value = samples.value(index);
            matches += u32::from(value == self.value);
            has_nan |= value.is_nan();
        }
        let needed = if self.in_all_channels { samples.channels } else { 1 };
        (matches >= needed) | (has_nan & self.nan)
    }
}

/// Masks the voxels that are missing.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct MaskNoData {
    pub samples: Samples,
    pub given: Mask,
    pub absence: Absence,
    pub mask: Buf<u8>,
}

impl Map for MaskNoData {
    const PER_THREAD: usize = 8;

    fn items(&self) -> usize {
        self.mask.len()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        by_kind!(samples = self.samples => for voxel in voxels {
            let is_present = !self.absence.has(samples, voxel);
            self.mask.set(voxel, u8::from(is_present && self.given.contains(voxel)));
        });
    }
}

/// Finds whether any voxel is missing, and the samples that are nearest to the no-data value.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FindNoData {
    pub of: Population,
    pub absence: Absence,
    /// Starts as zeros. It gets 1 if a voxel is missing, inside the mask or not; the key of the greatest sample below
    /// the value, as an `f64`; and the complement of that of the least above it.
    pub found: Buf<u64>,
}

impl Map for FindNoData {
    const PER_THREAD: usize = 32;

    fn items(&self) -> usize {
        self.of.voxels
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        let nodata = self.absence.value;
        let mut any_missing = false;
        let mut below = f64::NEG_INFINITY;
        let mut above = f64::INFINITY;
        by_kind!(samples = self.of.samples => for voxel in voxels {
            any_missing |= self.absence.has(samples, voxel);
            for index in samples.of_voxel(voxel) {
                let value = samples.value(index);
                below = if (value < nodata) & (value > below) { value } else { below };
                above = if (value > nodata) & (value < above) { value } else { above };
            }
        });
        self.found.raise(0, any_missing.into());
        self.found.raise(1, Kind::F64.key(below.to_bits()));
        self.found.raise(2, !Kind::F64.key(above.to_bits()));
    }
}

/// The voxels that a statistic is taken over.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Population {
    pub samples: Samples,
    pub mask: Mask,
    pub voxels: usize,
}

/// Finds the least and greatest key, and counts the voxels inside the mask.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Extremes {
    pub of: Population,
    /// Starts as zeros, and gets the complement of the least key, the greatest key and the count.
    pub found: Buf<u64>,
}

impl Extremes {
    #[inline(always)]
    pub fn record(&self, least: u64, greatest: u64) {
        self.found.raise(0, !least);
        self.found.raise(1, greatest);
    }
}

impl Map for Extremes {
    const PER_THREAD: usize = 32;

    fn items(&self) -> usize {
        self.of.voxels * if self.of.mask.is_all() { self.of.samples.channels as usize } else { 1 }
    }

    #[inline(always)]
    fn map(&self, items: impl Iterator<Item = usize>) {
        let (mut least, mut greatest, mut count) = (u64::MAX, 0, 0);
        let mut see = |samples: Samples, index| {
            let key = samples.kind.key(samples.bits(index));
            (least, greatest) = (least.min(key), greatest.max(key));
        };
        if self.of.mask.is_all() {
            by_kind!(samples = self.of.samples => items.for_each(|index| see(samples, index)));
        } else {
            for voxel in items.filter(|&voxel| self.of.mask.contains(voxel)) {
                self.of.samples.of_voxel(voxel).for_each(|index| see(self.of.samples, index));
                count += 1;
            }
        }
        if least <= greatest {
            self.record(least, greatest);
        }
        if count > 0 {
            self.found.fetch_add(2, count);
        }
    }

    #[inline(always)]
    fn map_share(&self, mut share: Share) {
        if self.of.mask.is_all() && self.of.samples.kind.is_common() {
            // The common kinds' keys have at most 32 bits.
            let (mut least, mut greatest) = (u32::MAX, 0);
            by_kind!(samples = self.of.samples => while let Some(index) = share.batch() {
                let bits = samples.bits_of(index);
                unrolled!(place => {
                    let key = samples.kind.key(bits[place]) as u32;
                    (least, greatest) = (least.min(key), greatest.max(key));
                });
            });
            if least <= greatest {
                self.record(least.into(), greatest.into());
            }
        }
        self.map(share);
    }
}

/// Finds the first voxel that holds a NaN or an infinity.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FirstNonFinite {
    pub of: Population,
    pub area: Area,
    pub image: Dims,
    /// Is lowered to that voxel's index in the image.
    pub first: Buf<u64>,
}

impl Map for FirstNonFinite {
    const PER_THREAD: usize = 8;

    fn items(&self) -> usize {
        self.of.voxels
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        let samples = self.of.samples;
        for voxel in voxels.filter(|&voxel| self.of.mask.contains(voxel)) {
            if samples.of_voxel(voxel).any(|index| !samples.value(index).is_finite()) {
                self.first.lower(0, self.image.wide_index(self.area.point(voxel as u32)));
            }
        }
    }
}

/// How many order statistics are selected together: two neighbours for each of two percentiles.
pub const RANKS: usize = 4;

/// One step of a radix selection: counts the next digit of the keys that begin with each prefix.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Digits {
    pub of: Population,
    /// A key counts for the first prefix that it has.
    pub prefixes: [u64; RANKS],
    /// Each frame's [`Narrow::selection`], whose prefixes take the place of those, or empty.
    pub selection: Buf<u64>,
    /// The position of the digit's lowest bit.
    pub shift: u32,
    pub digit_bits: u32,
    /// A histogram for each prefix.
    pub counts: Buf<u64>,
}

impl Map for Digits {
    const PER_THREAD: usize = 32;

    fn items(&self) -> usize {
        self.of.voxels
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        let samples = self.of.samples;
        // Repeats are added at once, or a flat image would queue on one counter.
        let (mut bin, mut repeats) = (0, 0);
        for voxel in voxels.filter(|&voxel| self.of.mask.contains(voxel)) {
            for index in samples.of_voxel(voxel) {
                let key = samples.kind.key(samples.bits(index)) >> self.shift;
                let prefix = key >> self.digit_bits;
                let Some(rank) = (0..RANKS).find(|&rank| self.prefixes[rank] == prefix) else { continue };
                let next = rank << self.digit_bits | (key ^ prefix << self.digit_bits) as usize;
                if next != bin && repeats > 0 {
                    self.counts.fetch_add(bin, repeats);
                    repeats = 0;
                }
                (bin, repeats) = (next, repeats + 1);
            }
        }
        if repeats > 0 {
            self.counts.fetch_add(bin, repeats);
        }
    }
}

/// Appends to each prefix the digit of the sample of its rank, and makes the rank one among those with that digit.
/// `count` takes a place in [`Digits::counts`].
#[inline(always)]
pub fn narrow(count: impl Fn(usize) -> u64, digit_bits: u32, prefixes: &mut [u64; RANKS], ranks: &mut [u64; RANKS]) {
    let asked = *prefixes;
    for place in 0..RANKS {
        let histogram = (0..RANKS).find(|&other| asked[other] == asked[place]).unwrap_or(place) << digit_bits;
        let mut digit = 0;
        while digit + 1 < 1 << digit_bits && count(histogram + digit) <= ranks[place] {
            ranks[place] -= count(histogram + digit);
            digit += 1;
        }
        prefixes[place] = asked[place] << digit_bits | digit as u64;
    }
}

/// Does what [`narrow`] does where the counts are, for frames that share their launches.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Narrow {
    pub counts: Buf<u64>,
    pub digit_bits: u32,
    /// The prefixes, and then the ranks.
    pub selection: Buf<u64>,
}

impl Map for Narrow {
    fn items(&self) -> usize {
        1
    }

    #[inline(always)]
    fn map(&self, items: impl Iterator<Item = usize>) {
        for _ in items {
            let mut prefixes = self.selection.get_array(0);
            let mut ranks = self.selection.get_array(RANKS);
            narrow(|bin| self.counts.get(bin), self.digit_bits, &mut prefixes, &mut ranks);
            self.selection.set_array(0, prefixes);
            self.selection.set_array(RANKS, ranks);
        }
    }
}
