//! Adopting on the CPU, where one thread searches a piece of any size.

use slic_kernels::connect::adopt::{Adopt, AdoptListed};
use slic_kernels::rank::Choice;

use super::bits::each_passing;
use crate::runtime::host::prefetch_all;
use crate::runtime::{Cpu, OnCpu, vectorised};

/// A search runs across the rows, where no CPU sees it coming. So for each stretch of voxels, one far ahead is fetched.
const STRETCH: usize = 64;
const AHEAD: usize = 1 << 15;

impl OnCpu for Adopt {
    fn on_cpu(&self, cpu: &Cpu) {
        cpu.each_range(self.adoption.items(), 4096, |voxels| {
            let adoption = self.adoption;
            let adopt = |id: usize| adoption.adopt_alone(id as u32, adoption.small(id).unwrap_or(0));
            vectorised!(
                cpu,
                for first in voxels.clone().step_by(STRETCH) {
                    for array in [adoption.pieces.ids, adoption.pieces.labels] {
                        prefetch_all(array.as_ptr().wrapping_add(first + AHEAD), STRETCH);
                    }
                    each_passing(first..voxels.end.min(first + STRETCH), |id| adoption.small(id).is_some(), adopt);
                }
            );
        });
    }
}

/// The twin of [`Adopt`] lists nothing.
impl OnCpu for AdoptListed {
    fn on_cpu(&self, _: &Cpu) {}
}
