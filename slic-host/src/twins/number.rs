//! Painting the pieces on the CPU. Each piece first learns its label, so that a voxel needs one step and no branch.

use slic_kernels::connect::number::Paint;
use slic_kernels::connect::{CLAIMED, Pieces, ROOT, is_root, root_of};
use slic_kernels::members::WORD;
use slic_kernels::{Buf, Map, NONE};

use super::bits::{WIDTH, each_member};
use super::rows::GRAIN;
use crate::runtime::{Cpu, OnCpu, vectorised};

/// Makes a root of each piece on the way up from `id`, with the label at the end of their chain. Threads whose ways
/// meet write the same words.
#[inline(always)]
fn settle(ids: Buf<u32>, mut id: u32) {
    let label = ids.load(root_of(ids, id) as usize);
    let mut parent = ids.load(id as usize);
    while parent & ROOT == 0 {
        ids.store(id as usize, label);
        id = parent;
        parent = ids.load(id as usize);
    }
}

/// Paints the voxels from `first` on, whose pieces are settled.
#[inline(always)]
fn paint_stretch(Paint { pieces, offset }: Paint, first: usize) {
    let Pieces { labels, ids, end, .. } = pieces;
    // A piece's first voxel, like a claimed one, has a word that is greater than its index.
    let mut own_ids: [u32; WIDTH] = ids.get_array(first);
    for (step, id) in own_ids.iter_mut().enumerate() {
        *id = (*id).min((first + step) as u32);
    }
    let mut words = [0; WIDTH];
    for (word, &id) in words.iter_mut().zip(&own_ids) {
        *word = ids.get(id as usize);
    }
    let mut painted = if offset == CLAIMED { labels.get_array(first) } else { [NONE.wrapping_add(offset); WIDTH] };
    for step in 0..WIDTH {
        let has_label = (own_ids[step] < end) & is_root(words[step]);
        painted[step] = if has_label { (words[step] & !ROOT).wrapping_add(offset) } else { painted[step] };
    }
    labels.set_array(first, painted);
}

impl OnCpu for Paint {
    fn on_cpu(&self, cpu: &Cpu) {
        let painted = self.pieces.before(self.items().min(self.pieces.end as usize));
        cpu.each_range(painted.end.div_ceil(WORD), GRAIN / WORD, |words| {
            let ids = self.pieces.ids;
            each_member(painted, words, |id| settle(ids, id as u32));
        });
        cpu.each_range(self.items(), GRAIN, |voxels| {
            let kernel = *self;
            let rest = voxels.end - voxels.len() % WIDTH;
            vectorised!(
                cpu,
                for first in (voxels.start..rest).step_by(WIDTH) {
                    paint_stretch(kernel, first);
                }
            );
            kernel.map(rest..voxels.end);
        });
    }
}
