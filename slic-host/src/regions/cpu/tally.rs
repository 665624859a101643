//! Sums and extremes over each region, run by run.

use slic_kernels::NONE;
use slic_kernels::regions::tally::{Measure, Tally};

use super::{STRETCH, Stretches, each_share};
use crate::runtime::{Cpu, OnCpu};

/// Words in a worker's cache.
const CACHE_WORDS: usize = 1 << 16;

impl<M: Measure> OnCpu for Tally<M> {
    fn on_cpu(&self, cpu: &Cpu) {
        each_share(cpu, self.rows.dims, STRETCH, |stretches| tally(*self, stretches));
    }
}

fn tally<M: Measure>(tally: Tally<M>, stretches: Stretches) {
    let words = tally.measure.channels() * M::WORDS;
    let slots = (CACHE_WORDS / words).max(64).min(tally.records.len() / words).next_power_of_two();
    let (mut owners, mut records) = (vec![NONE; slots], vec![0; slots * words]);
    let evict = |owner: u32, records: &mut [u64]| {
        if owner != NONE {
            for (at, value) in records.iter_mut().enumerate() {
                tally.commit(owner as usize, at / M::WORDS, at % M::WORDS, std::mem::take(value));
            }
        }
    };
    let mut ends = [0; STRETCH];
    for stretch in stretches {
        let rows = tally.rows.of_voxel.part(stretch.first, stretch.len as usize);
        // Listing the runs' ends first takes no branch that depends on the labels.
        let mut runs = 0;
        for next in 1..rows.len() {
            ends[runs % STRETCH] = next as u32;
            runs += usize::from(rows.get(next) != rows.get(next - 1));
        }
        ends[runs] = stretch.len;
        let mut start = 0;
        for &end in &ends[..=runs] {
            let (row, run) = (rows.get(start as usize), stretch.part(start, end - start));
            start = end;
            if row == NONE {
                continue;
            }
            let slot = row as usize & (slots - 1);
            let records = &mut records[slot * words..][..words];
            if owners[slot] != row {
                evict(std::mem::replace(&mut owners[slot], row), records);
            }
            for channel in 0..tally.measure.channels() {
                tally.measure.add(run, row as usize, channel, &mut records[channel * M::WORDS..][..M::WORDS]);
            }
        }
    }
    owners.into_iter().zip(records.chunks_mut(words)).for_each(|(owner, records)| evict(owner, records));
}
