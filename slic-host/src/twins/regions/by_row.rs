//! Sums and extremes over each region, run by run.

use slic_kernels::NONE;
use slic_kernels::regions::by_row::{Record, ReduceByRow};

use super::{STRETCH, Stretches, each_run, each_share};
use crate::runtime::{Cpu, OnCpu};

/// Words in a worker's cache.
const CACHE_WORDS: usize = 1 << 16;

impl<R: Record> OnCpu for ReduceByRow<R> {
    fn on_cpu(&self, cpu: &Cpu) {
        each_share(cpu, self.rows, STRETCH, 8 * cache_slots(self) * words(self), |stretches| reduce(*self, stretches));
    }
}

fn words<R: Record>(kernel: &ReduceByRow<R>) -> usize {
    kernel.record.channels() * R::WORDS
}

fn cache_slots<R: Record>(kernel: &ReduceByRow<R>) -> usize {
    (CACHE_WORDS / words(kernel)).max(64).min(kernel.table.len() / words(kernel)).next_power_of_two()
}

fn reduce<R: Record>(kernel: ReduceByRow<R>, stretches: Stretches) {
    let (words, slots) = (words(&kernel), cache_slots(&kernel));
    let (mut owners, mut records) = (vec![NONE; slots], vec![0; slots * words]);
    let evict = |owner: u32, records: &mut [u64]| {
        if owner != NONE {
            for (at, value) in records.iter_mut().enumerate() {
                kernel.commit(owner as usize, at / R::WORDS, at % R::WORDS, std::mem::take(value));
            }
        }
    };
    let mut ends = [0; STRETCH];
    for stretch in stretches {
        for run in each_run(stretch, &mut ends, |voxel| kernel.rows.of_voxel.get(voxel)) {
            let row = kernel.rows.of_voxel.get(run.first);
            if row == NONE {
                continue;
            }
            let slot = row as usize & (slots - 1);
            let records = &mut records[slot * words..][..words];
            if owners[slot] != row {
                evict(std::mem::replace(&mut owners[slot], row), records);
            }
            for channel in 0..kernel.record.channels() {
                kernel.record.add(run, row as usize, channel, &mut records[channel * R::WORDS..][..R::WORDS]);
            }
        }
    }
    owners.into_iter().zip(records.chunks_mut(words)).for_each(|(owner, records)| evict(owner, records));
}
