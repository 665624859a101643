//! The automatic blur on the CPU, a vector of neighbours in a row at a time.

use slic_kernels::denoise::Denoise;

use crate::runtime::{Cpu, OnCpu, vectorised};

const RUN: u32 = 16;

/// Filters the columns of one row.
#[inline(always)]
fn run_row(kernel: &Denoise, layer: u32, y: u32) {
    let inner = kernel.inner();
    let mut in_runs = 0..0;
    if inner.len() >= RUN as usize {
        // The last run may overlap the one before, whose results it repeats.
        for x in inner.clone().step_by(RUN as usize) {
            kernel.filter_columns::<{ RUN as usize }, 1>([layer, y, x.min(inner.end - RUN)]);
        }
        in_runs = inner;
    }
    for x in (0..in_runs.start).chain(in_runs.end..kernel.columns(1).0[2]) {
        kernel.filter_columns::<1, 1>([layer, y, x]);
    }
}

impl OnCpu for Denoise {
    fn on_cpu(&self, cpu: &Cpu) {
        let [layers, rows, width] = self.columns(1).0;
        cpu.each_range((layers * rows) as usize, 512_usize.div_ceil(width as usize), |mine| {
            let kernel = *self;
            vectorised!(
                cpu,
                for row in mine {
                    run_row(&kernel, row as u32 / rows, row as u32 % rows);
                }
            );
        });
    }
}
