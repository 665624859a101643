//! Listing and choosing a round's picks on the CPU.

use slic_kernels::Buf;
use slic_kernels::refine::picks::{Decide, Pick};
use slic_kernels::select::Selector;

use crate::runtime::{Cpu, OnCpu};

/// Segments whose picks take their room in the list together.
const BATCH: usize = 1024;

impl OnCpu for Pick {
    fn on_cpu(&self, cpu: &Cpu) {
        cpu.each_range(self.0.graph.totals.segments, BATCH, |segments| {
            let mut picks = Vec::with_capacity(BATCH);
            for first in segments.clone().step_by(BATCH) {
                picks.clear();
                picks.extend((first..segments.end.min(first + BATCH)).filter_map(|segment| self.of(segment)));
                let mutual = picks.iter().filter(|&&pick| Self::is_mutual(pick)).count();
                let mut places = self.reserve([mutual as u32, (picks.len() - mutual) as u32]);
                for &pick in &picks {
                    let place = &mut places[usize::from(!Self::is_mutual(pick))];
                    self.0.list.set(*place as usize, pick);
                    *place += 1;
                }
            }
        });
    }
}

struct OneThread;

fn kept(keys: Buf<u64>, keeps: impl Fn(u64) -> bool) -> impl Iterator<Item = u64> {
    (0..keys.len()).map(move |place| keys.get(place)).filter(move |&key| keeps(key))
}

impl Selector for OneThread {
    fn count(&self, keys: Buf<u64>, keeps: impl Fn(u64) -> bool) -> u32 {
        kept(keys, keeps).count() as u32
    }

    fn bound(&self, keys: Buf<u64>, keeps: impl Fn(u64) -> bool, wanted: u32) -> u64 {
        let mut copy = Vec::with_capacity(keys.len());
        copy.extend(kept(keys, keeps));
        *copy.select_nth_unstable(wanted as usize - 1).1
    }
}

impl OnCpu for Decide {
    fn on_cpu(&self, _: &Cpu) {
        self.record(self.next_round(&OneThread));
    }
}
