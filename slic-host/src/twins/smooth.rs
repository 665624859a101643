//! Smoothing on the CPU, a vector of neighbours in a row at a time.

use slic_kernels::Map;
use slic_kernels::real::Real;
use slic_kernels::smooth::Smooth;

use crate::runtime::{Cpu, OnCpu, vectorised};

const RUN: usize = 16;

impl<T: Real> OnCpu for Smooth<T> {
    fn on_cpu(&self, cpu: &Cpu) {
        cpu.each_range(self.items(), 4096, |items| {
            let smooth = *self;
            let voxels = smooth.first + items.start..smooth.first + items.end;
            let mut voxel = voxels.start;
            vectorised!(
                cpu,
                while voxel < voxels.end {
                    if voxel + RUN <= voxels.end && smooth.try_run::<RUN>(voxel) {
                        voxel += RUN;
                    } else {
                        smooth.try_run::<1>(voxel);
                        voxel += 1;
                    }
                }
            );
        });
    }
}
