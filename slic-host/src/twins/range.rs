//! The samples' extremes on the CPU, in batches of a fixed size that the compiler turns into vectors.

use slic_kernels::Map;
use slic_kernels::range::Extremes;

use super::by_vector_kind;
use crate::runtime::{Cpu, OnCpu, vectorised};

const BATCH: usize = 64;

#[inline(always)]
fn ends<K: Ord + Copy>(keys: impl Iterator<Item = K>, (mut least, mut greatest): (K, K)) -> (K, K) {
    for key in keys {
        (least, greatest) = (least.min(key), greatest.max(key));
    }
    (least, greatest)
}

impl OnCpu for Extremes {
    fn on_cpu(&self, cpu: &Cpu) {
        cpu.each_range(self.items(), 4096, |items| {
            let batches = if self.of.mask.is_all() { items.len() / BATCH } else { 0 };
            let (mut least, mut greatest) = (u64::MAX, 0);
            vectorised!(
                cpu,
                by_vector_kind!(samples = self.of.samples => for batch in 0..batches {
                    let batch = samples.part(items.start + batch * BATCH, BATCH);
                    let keys = (0..BATCH).map(|index| batch.kind.key(batch.bits(index)));
                    // Narrow keys make for twice as many lanes.
                    let (low, high) = if batch.kind.bits() <= 32 {
                        let (low, high) = ends(keys.map(|key| key as u32), (u32::MAX, 0));
                        (low.into(), high.into())
                    } else {
                        ends(keys, (u64::MAX, 0))
                    };
                    (least, greatest) = (least.min(low), greatest.max(high));
                })
            );
            self.record(least, greatest);
            self.map(items.start + batches * BATCH..items.end);
        });
    }
}
