//! A poll's order statistics on the CPU.

use slic_kernels::poll::{MISSING, Select};

use crate::runtime::{Cpu, OnCpu};

impl OnCpu for Select {
    fn on_cpu(&self, _: &Cpu) {
        let mut present = Vec::with_capacity(self.keys(0).len());
        for statistic in 0..self.found.len() as u32 {
            let keys = self.keys(statistic);
            present.clear();
            present.extend((0..keys.len()).map(|place| keys.get(place)).filter(|&key| key != MISSING));
            let answer = match present.len() as u32 {
                0 => MISSING,
                count => *present.select_nth_unstable(self.rank(statistic, count) as usize).1,
            };
            self.found.set(statistic as usize, answer);
        }
    }
}
