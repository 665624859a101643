//! The steps of the `similar` merge on the CPU.

use slic_kernels::connect::similar::{Visit, Visitor};

use super::bits::each_passing;
use crate::runtime::{Cpu, OnCpu, vectorised};

impl<V: Visitor> OnCpu for Visit<V> {
    fn on_cpu(&self, cpu: &Cpu) {
        cpu.each_range(self.0.ids().len(), 4096, |voxels| {
            let visitor = self.0;
            vectorised!(
                cpu,
                each_passing(
                    voxels,
                    #[inline(always)]
                    |voxel| visitor.wants(voxel as u32, visitor.word(voxel)),
                    #[inline(always)]
                    |voxel| visitor.visit(voxel as u32),
                )
            );
        });
    }
}
