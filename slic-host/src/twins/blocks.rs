//! Boxes and runs on the CPU, where a thread takes whole stretches.

use slic_kernels::blocks::boxes::{CopyBox, Stretch, Stretches};
use slic_kernels::blocks::runs::{CollectRuns, ExpandRuns, FindRuns};
use slic_kernels::members::WORD;

use super::bits::{bits, members};
use crate::runtime::{Cpu, OnCpu, vectorised};

/// The stretches that are worth a thread's while.
const GRAIN: usize = 64;

fn each_stretch(cpu: &Cpu, stretches: Stretches, visit: impl Fn(Stretch) + Sync) {
    cpu.each_range(stretches.count(), GRAIN, |range| range.for_each(|index| visit(stretches.get(index))));
}

impl OnCpu for CopyBox {
    fn on_cpu(&self, cpu: &Cpu) {
        each_stretch(cpu, self.stretches(), |stretch| {
            let (source, target) = self.ends(stretch);
            let whole = source.len() / WORD * WORD;
            (0..whole).step_by(WORD).for_each(|first| target.set_array::<WORD>(first, source.get_array(first)));
            (whole..source.len()).for_each(|byte| target.set(byte, source.get(byte)));
        });
    }
}

#[inline(always)]
fn find_runs(FindRuns(cutting): &FindRuns, stretch: Stretch) {
    let labels = cutting.labels_of(stretch);
    let (words, place) = cutting.runs.find(stretch);
    let mut count = 0;
    for word in 0..words.len() {
        let first = word * WORD;
        let starts = if first > 0 && first + WORD <= labels.len() {
            let here = labels.get_array::<WORD>(first);
            let left = labels.get_array::<WORD>(first - 1);
            bits(|step| here[step] != left[step])
        } else {
            let starts = |at: usize| at < labels.len() && (at == 0 || labels.get(at) != labels.get(at - 1));
            bits(|step| starts(first + step))
        };
        words.set(word, starts);
        count += starts.count_ones();
    }
    cutting.runs.before.set(place, count);
}

impl OnCpu for FindRuns {
    fn on_cpu(&self, cpu: &Cpu) {
        each_stretch(cpu, self.0.stretches(), |stretch| vectorised!(cpu, find_runs(self, stretch)));
    }
}

impl OnCpu for CollectRuns {
    fn on_cpu(&self, cpu: &Cpu) {
        each_stretch(cpu, self.0.stretches(), |stretch| {
            let runs = self.0.runs;
            let labels = self.0.labels_of(stretch);
            let (words, place) = runs.find(stretch);
            let mut run = runs.before.get(place) as usize;
            for word in 0..words.len() {
                for step in members(words.get(word)) {
                    runs.labels.set(run, labels.get(word * WORD + step));
                    run += 1;
                }
            }
        });
    }
}

impl OnCpu for ExpandRuns {
    fn on_cpu(&self, cpu: &Cpu) {
        each_stretch(cpu, self.stretches(), |stretch| {
            let runs = self.runs;
            let (skipped, target) = self.target(stretch);
            let (words, place) = runs.find(stretch);
            let starts_at = |step: usize| (words.get(step / WORD) >> (step % WORD) & 1) as usize;
            let mut through = runs.before.get(place) as usize + (0..skipped).map(starts_at).sum::<usize>();
            for voxel in 0..target.len() {
                through += starts_at(skipped + voxel);
                target.set(voxel, runs.labels.get(through - 1));
            }
        });
    }
}
