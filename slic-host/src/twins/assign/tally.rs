//! A thread's recent additions to the sums, kept aside so that few of them need to be atomic.

use slic_kernels::NONE;
use slic_kernels::update::Sums;

use crate::runtime::host::prefetch;

/// Beyond the fewest slots, the rows take at most this many bytes.
const FEWEST_SLOTS: usize = 64;
const MOST_BYTES: usize = 256 << 10;

pub struct Tally {
    sums: Sums,
    width: usize,
    labels: Vec<u32>,
    rows: Vec<u64>,
}

impl Tally {
    /// A tally for tiles that each have so many centres near them.
    pub fn new(sums: Sums, centres: usize) -> Self {
        let slots = Self::slots(sums, centres);
        let width = Self::width(sums);
        Self { sums, width, labels: vec![NONE; slots], rows: vec![0; slots * width] }
    }

    pub fn bytes(sums: Sums, centres: usize) -> usize {
        Self::slots(sums, centres) * (Self::width(sums) + 1) * size_of::<u64>()
    }

    fn width(sums: Sums) -> usize {
        Sums::COLOURS + sums.channels as usize
    }

    fn slots(sums: Sums, centres: usize) -> usize {
        let most = MOST_BYTES / (Self::width(sums) * size_of::<u64>());
        (2 * centres).min(most).max(FEWEST_SLOTS)
    }

    /// The row to add a label's voxels to.
    #[inline(always)]
    pub fn row(&mut self, label: u32) -> &mut [u64] {
        let hash = label.wrapping_mul(0x9e37_79b9);
        let slot = ((u64::from(hash) * self.labels.len() as u64) >> 32) as usize;
        if self.labels[slot] != label {
            self.evict(slot);
            self.labels[slot] = label;
            prefetch(self.sums.row(label as usize).as_ptr());
        }
        &mut self.rows[slot * self.width..][..self.width]
    }

    fn evict(&mut self, slot: usize) {
        let label = std::mem::replace(&mut self.labels[slot], NONE);
        if label != NONE {
            let sums = self.sums.row(label as usize);
            for (place, value) in self.rows[slot * self.width..][..self.width].iter_mut().enumerate() {
                sums.fetch_add(place, std::mem::take(value));
            }
        }
    }

    pub fn flush(&mut self) {
        (0..self.labels.len()).for_each(|slot| self.evict(slot));
    }
}
