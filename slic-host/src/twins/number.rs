//! Painting the pieces on the CPU, with no branch for a voxel whose piece is kept or has joined a kept one.

use std::hint::select_unpredictable;

use slic_kernels::Map;
use slic_kernels::connect::number::Paint;
use slic_kernels::connect::{Pieces, ROOT, is_root};

use super::bits::{WIDTH, members};
use crate::runtime::{Cpu, OnCpu};

impl OnCpu for Paint {
    fn on_cpu(&self, cpu: &Cpu) {
        cpu.each_range(self.items(), 4096, |voxels| {
            let kernel @ Paint { pieces: Pieces { labels, ids, end, .. }, offset } = *self;
            // The way up a chain stops at a word that has a label, or that points to a piece which is not painted.
            let step_up = |voxel: usize, word: u32| {
                let next = select_unpredictable(word < end, word as usize, voxel);
                select_unpredictable(word < end, ids.load(next), word)
            };
            for first in voxels.clone().step_by(WIDTH) {
                let mut unsettled = 0;
                for voxel in first..voxels.end.min(first + WIDTH) {
                    let word = step_up(voxel, step_up(voxel, ids.load(voxel)));
                    let is_settled = is_root(word) & ((voxel as u32) < end);
                    unsettled |= u32::from(!is_settled) << (voxel - first);
                    labels.set(
                        voxel,
                        select_unpredictable(is_settled, (word & !ROOT).wrapping_add(offset), labels.get(voxel)),
                    );
                }
                kernel.map(members(unsettled).map(|step| first + step));
            }
        });
    }
}
