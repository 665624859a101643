//! Cuts each oversize component into pieces of at most `max_size` voxels, as scikit-image's capped search does.

use super::flood::{Flood, Waiting};
use super::{CLAIMED, Pieces, ROOT};
use crate::device::Gpu;
use crate::device::shared::{block_max, block_min};
use crate::geometry::{Extent, each_axis};
use crate::members::WORD;
use crate::{Buf, Grid, Kernel, NONE};

/// Voxels that a thread tests at once, in search of the next free one.
const AHEAD: u32 = 4;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct Split {
    pub pieces: Pieces,
    pub oversize: Waiting,
    pub max_size: u32,
    /// Each frame's own, or empty.
    pub max_sizes: Buf<u32>,
}

impl Split {
    /// Makes a voxel part of the piece of `size` voxels that begins at `start`.
    #[inline(always)]
    pub fn enrol(&self, voxel: u32, start: u32, size: u32) {
        self.pieces.ids.store(voxel as usize, if voxel == start { ROOT | size } else { start });
        if voxel == start {
            self.pieces.firsts.fetch_or(voxel as usize / WORD, 1 << (voxel as usize % WORD));
        }
    }

    /// Whether a voxel is in component `id` and in none of its pieces yet.
    #[inline(always)]
    pub fn is_free(&self, voxel: u32, id: u32) -> bool {
        (self.pieces.id_while(true, voxel) == id) & (self.pieces.labels.load(voxel as usize) & CLAIMED == 0)
    }

    /// The bounding box of the voxels in a queue.
    #[inline(always)]
    fn extent(&self, gpu: &impl Gpu, queue: Buf<u32>) -> Extent {
        let (mut low, mut high) = ([NONE; 3], [0; 3]);
        each_voxel(gpu, queue, |voxel| {
            let point = self.pieces.dims.point(voxel);
            (low, high) = (each_axis(|a| low[a].min(point[a])), each_axis(|a| high[a].max(point[a])));
        });
        Extent {
            low: each_axis(|a| block_min(gpu, low[a]) as i32),
            high: each_axis(|a| block_max(gpu, high[a]) as i32),
        }
    }

    #[inline(always)]
    fn split(&self, gpu: &impl Gpu, id: u32, queue: Buf<u32>) {
        let Pieces { labels, dims, .. } = self.pieces;
        let (cluster, size) = (labels.load(id as usize), queue.len() as u32);
        let unmark = |voxels| each_voxel(gpu, voxels, |voxel| labels.store(voxel as usize, cluster));
        let rest = |done: u32| queue.part(done as usize, (size - done) as usize);
        let search = |start, most| Flood { pieces: self.pieces, id, start, most, cutting: true };
        gpu.sync_threads();
        // A search of the whole component begins as the capped one would, so it gives the first piece too.
        search(id, size).together(gpu, queue, cluster, |_, _, _| ());
        if gpu.thread() == 0 {
            self.enrol(id, id, self.max_size);
        }
        unmark(rest(self.max_size));
        let extent = self.extent(gpu, rest(self.max_size));
        let (mut done, mut scanned, last) = (self.max_size, 0, extent.dims().voxels() as u32 - 1);
        while done < size {
            let mut free = NONE;
            for step in 0..AHEAD {
                let voxel = dims.index(extent.point(last.min(scanned + step * gpu.block_size() + gpu.thread())));
                free = free.min(if self.is_free(voxel, id) { voxel } else { NONE });
            }
            let start = block_min(gpu, free);
            if start == NONE {
                scanned += AHEAD * gpu.block_size();
                continue;
            }
            let count = search(start, self.max_size).together(gpu, rest(done), cluster, |_, _, _| ());
            each_voxel(gpu, rest(done).part(0, count as usize), |voxel| self.enrol(voxel, start, count));
            done += count;
        }
        unmark(queue);
    }
}

/// Shares a queue's voxels among the block, and waits for all.
#[inline(always)]
fn each_voxel(gpu: &impl Gpu, queue: Buf<u32>, mut visit: impl FnMut(u32)) {
    let mut place = gpu.thread() as usize;
    while place < queue.len() {
        visit(queue.get(place));
        place += gpu.block_size() as usize;
    }
    gpu.sync_threads();
}

impl Kernel for Split {
    fn grid(&self) -> Grid {
        self.oversize.grid()
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        self.oversize.each(gpu, &self.pieces, |id, queue| self.split(gpu, id, queue));
    }
}
