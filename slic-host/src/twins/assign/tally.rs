//! A thread's recent additions to the sums, kept aside so that few of them need to be atomic.

use slic_kernels::NONE;
use slic_kernels::update::Sums;

const SLOTS: usize = 256;

pub struct Tally {
    sums: Sums,
    width: usize,
    labels: [u32; SLOTS],
    rows: Vec<u64>,
}

impl Tally {
    pub fn new(sums: Sums) -> Self {
        let width = Sums::COLOURS + sums.channels as usize;
        Self { sums, width, labels: [NONE; SLOTS], rows: vec![0; SLOTS * width] }
    }

    pub fn bytes(sums: Sums) -> usize {
        SLOTS * (Sums::COLOURS + sums.channels as usize) * size_of::<u64>()
    }

    /// The row to add a label's voxels to.
    #[inline(always)]
    pub fn row(&mut self, label: u32) -> &mut [u64] {
        let slot = (label.wrapping_mul(0x9e37_79b1) >> (32 - SLOTS.ilog2())) as usize;
        if self.labels[slot] != label {
            self.evict(slot);
            self.labels[slot] = label;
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
        (0..SLOTS).for_each(|slot| self.evict(slot));
    }
}
