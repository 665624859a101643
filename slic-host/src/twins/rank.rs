//! Ranking on the CPU.

use slic_kernels::members::WORD;
use slic_kernels::rank::{CHUNK, Choice, Rank, Scan};

use super::bits::{each_member, each_passing};
use crate::runtime::{Cpu, OnCpu, vectorised};

impl<C: Choice, const TAKE: bool> OnCpu for Rank<C, TAKE> {
    fn on_cpu(&self, cpu: &Cpu) {
        cpu.each_range(self.counts.len(), 8, |chunks| {
            let Self { choice, counts } = *self;
            vectorised!(
                cpu,
                for chunk in chunks {
                    let mut rank = if TAKE { counts.get(chunk) } else { 0 };
                    let step = |item| {
                        let (wanted, chosen) = choice.test(item);
                        if TAKE && wanted {
                            choice.take(item, rank, chosen);
                        }
                        rank += u32::from(chosen);
                    };
                    let items = chunk * CHUNK..choice.items().min((chunk + 1) * CHUNK);
                    match choice.candidates() {
                        Some(candidates) => each_member(candidates, items.start / WORD..items.end.div_ceil(WORD), step),
                        None if TAKE => each_passing(items, |item| choice.test(item).0, step),
                        None => items.for_each(step),
                    }
                    if !TAKE {
                        counts.set(chunk, rank);
                    }
                }
            );
        });
    }
}

impl OnCpu for Scan {
    fn on_cpu(&self, _: &Cpu) {
        let mut total = 0;
        for chunk in 0..self.counts.len() {
            let count = self.counts.get(chunk);
            self.counts.set(chunk, total);
            total += count;
        }
        self.total.set(0, total);
    }
}
