//! A poll's keys and their order statistics on the CPU.

use slic_kernels::poll::{Entry, MISSING, Record, Select};
use slic_kernels::{Buf, Map};

use super::bits::{WIDTH, bits, members};
use super::by_vector_kind;
use crate::runtime::{Cpu, OnCpu, vectorised};

/// The slots that take each channel together, so that their keys fill whole cache lines.
const GROUP: usize = 32;
/// One key in this many is looked at to guess where a statistic lies.
const SAMPLE_STEP: usize = 17;

impl OnCpu for Record {
    fn on_cpu(&self, cpu: &Cpu) {
        let channels = self.of.samples.channels as usize;
        cpu.each_range(self.items(), (4096 / channels).max(GROUP), |slots| {
            let kernel = *self;
            let mut entries: Vec<Entry> = Vec::with_capacity(GROUP);
            for first in slots.clone().step_by(GROUP) {
                entries.clear();
                entries.extend((first..slots.end.min(first + GROUP)).filter_map(|slot| kernel.entry(slot)));
                by_vector_kind!(samples = kernel.of.samples => for channel in 0..channels {
                    for &entry in &entries {
                        kernel.record(samples, entry, channel);
                    }
                });
            }
        });
    }
}

/// Collects the keys that lie in a range, and counts those below it and those that are present.
#[inline(always)]
fn sift(keys: Buf<u64>, [low, high]: [u64; 2], within: &mut Vec<u64>) -> (u32, u32) {
    let mut below = 0;
    let mut present = 0;
    within.clear();
    for first in (0..keys.len()).step_by(WIDTH) {
        let mut some = [MISSING; WIDTH];
        match first + WIDTH <= keys.len() {
            true => some = keys.get_array(first),
            false => keys.get_slice(first, &mut some[..keys.len() - first]),
        }
        let are_below = bits(|step| some[step] < low);
        below += are_below.count_ones();
        present += bits(|step| some[step] != MISSING).count_ones();
        within.extend(members(bits(|step| some[step] <= high) & !are_below).map(|step| some[step]));
    }
    (below, present)
}

/// A range of keys that very likely holds a statistic, judged by a sample of them.
fn guess(kernel: &Select, statistic: u32, sample: &mut Vec<u64>) -> [u64; 2] {
    let keys = kernel.keys(statistic);
    sample.clear();
    sample.extend((0..keys.len()).step_by(SAMPLE_STEP).map(|place| keys.get(place)).filter(|&key| key != MISSING));
    let rank = kernel.rank(statistic, sample.len().max(1) as u32) as usize;
    // The statistic's rank in the sample has about the spread of a count of those on its nearer side.
    let leeway = 2 * rank.min(sample.len() - rank).isqrt() + 2;
    let mut key_at = |rank: usize| (rank < sample.len()).then(|| *sample.select_nth_unstable(rank).1);
    [rank.checked_sub(leeway).and_then(&mut key_at).unwrap_or(0), key_at(rank + leeway).unwrap_or(MISSING - 1)]
}

fn select(cpu: &Cpu, kernel: &Select, statistic: u32, room: &mut Vec<u64>) -> u64 {
    for range in [guess(kernel, statistic, room), [0, MISSING - 1]] {
        let (below, present) = vectorised!(cpu, sift(kernel.keys(statistic), range, room));
        if present == 0 {
            break;
        }
        let rank = kernel.rank(statistic, present).wrapping_sub(below) as usize;
        if rank < room.len() {
            return *room.select_nth_unstable(rank).1;
        }
    }
    MISSING
}

impl OnCpu for Select {
    fn on_cpu(&self, cpu: &Cpu) {
        let mut room = Vec::with_capacity(self.keys(0).len());
        for statistic in 0..self.found.len() {
            self.found.set(statistic, select(cpu, self, statistic as u32, &mut room));
        }
    }
}
