//! Ranking on the CPU.

use slic_kernels::rank::{CHUNK, Choice, Rank, Scan};

use super::bits::each_passing;
use crate::runtime::{Cpu, OnCpu, vectorised};

impl<C: Choice, const TAKE: bool> OnCpu for Rank<C, TAKE> {
    fn on_cpu(&self, cpu: &Cpu) {
        cpu.each_range(self.counts.len(), 8, |chunks| {
            let Self { choice, counts } = *self;
            vectorised!(
                cpu,
                for chunk in chunks {
                    let items = chunk * CHUNK..choice.items().min((chunk + 1) * CHUNK);
                    if !TAKE {
                        counts.set(chunk, items.map(|item| u32::from(choice.test(item).1)).sum());
                        continue;
                    }
                    let mut rank = counts.get(chunk);
                    each_passing(
                        items,
                        |item| choice.test(item).0,
                        |item| {
                            let (_, chosen) = choice.test(item);
                            choice.take(item, rank, chosen);
                            rank += u32::from(chosen);
                        },
                    );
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
