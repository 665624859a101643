//! Boxes and runs on the CPU, where a thread takes whole stretches.

use fearless_simd::{Simd, dispatch};
use slic_kernels::blocks::boxes::{CopyBox, Stretch, Stretches};
use slic_kernels::blocks::runs::{CollectRuns, ExpandRuns, FindRuns};
use slic_kernels::members::WORD;

use super::bits::members;
use super::rows::{self, first_bits};
use crate::runtime::{Cpu, OnCpu};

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
fn find_runs<S: Simd>(simd: S, FindRuns(cutting): &FindRuns, stretch: Stretch) {
    let labels = cutting.labels_of(stretch);
    let (words, place) = cutting.runs.find(stretch);
    let mut count = 0;
    for word in 0..words.len() {
        let first = word * WORD;
        let here = rows::Stretch::new(simd, labels, first);
        let inside = first_bits(WORD.min(labels.len() - first));
        let changes = !here.alike(here.moved(-1));
        let starts = (changes | u32::from(first == 0)) & inside;
        words.set(word, starts);
        count += starts.count_ones();
    }
    cutting.runs.before.set(place, count);
}

impl OnCpu for FindRuns {
    fn on_cpu(&self, cpu: &Cpu) {
        each_stretch(cpu, self.0.stretches(), |stretch| dispatch!(cpu.level, simd => find_runs(simd, self, stretch)));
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
