//! Face-connected components, once [`tiles`](super::tiles) has made them the trees of a forest.

use super::{List, Pieces, ROOT};
use crate::device::Gpu;
use crate::device::warp::LANES;
use crate::{Buf, Grid, Kernel, Map, NONE};

/// Which of the voxels before one have its label: `bool`s for one voxel, or bit sets for many.
pub struct Alike<B> {
    pub left: B,
    pub up: B,
    pub back: B,
    pub up_left: B,
    pub back_left: B,
    pub back_up: B,
}

impl<B: Copy + core::ops::BitAnd<Output = B> + core::ops::Not<Output = B>> Alike<B> {
    /// Whether the voxel must be united with the one above, and the one behind. It need not where an earlier voxel
    /// makes the same connection.
    #[inline(always)]
    pub fn unions(&self) -> (B, B) {
        (self.up & !(self.left & self.up_left), self.back & !(self.left & self.back_left) & !(self.up & self.back_up))
    }
}

/// Points each voxel at its root, notes the roots in [`Pieces::firsts`], counts the components' sizes, and lists those
/// of more than `max_size` voxels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CountSizes {
    pub pieces: Pieces,
    pub max_size: u32,
    /// Each frame's own, or empty.
    pub max_sizes: Buf<u32>,
    pub oversize: List,
}

/// Voxels for each thread of [`CountSizes`]. It takes each step for all of them, so their waits for memory overlap.
const STEPS: usize = 4;

impl CountSizes {
    /// Adds to a component's size, and returns what its root held before.
    #[inline(always)]
    pub fn count(&self, root: u32, voxels: u32) -> u32 {
        self.pieces.ids.fetch_add(root as usize, voxels)
    }

    /// Lists a component if that addition has made it too large.
    #[inline(always)]
    pub fn check(&self, root: u32, before: u32, voxels: u32) {
        let before = before & !ROOT;
        if before <= self.max_size && before + voxels > self.max_size {
            self.oversize.push(root);
        }
    }
}

impl Kernel for CountSizes {
    fn grid(&self) -> Grid {
        Grid::Threads(self.pieces.ids.len().div_ceil(STEPS * LANES as usize) * LANES as usize)
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        let (ids, lane) = (self.pieces.ids, gpu.lane());
        let voxel = |step: usize| (gpu.warp() * STEPS as u32 + step as u32) * LANES + lane;
        // No root changes but for its size, so a word that is out of date leads to the same root.
        let mut words = [NONE; STEPS];
        for step in 0..STEPS {
            if (voxel(step) as usize) < ids.len() {
                words[step] = ids.peek(voxel(step) as usize);
            }
        }
        let (mut roots, mut above): ([u32; STEPS], _) = (core::array::from_fn(voxel), words);
        while above.iter().fold(ROOT, |all, word| all & word) == 0 {
            for step in 0..STEPS {
                if above[step] & ROOT == 0 {
                    (roots[step], above[step]) = (above[step], ids.peek(above[step] as usize));
                }
            }
        }
        let mut added = [(0, 0); STEPS];
        for step in 0..STEPS {
            let root = if words[step] == NONE { NONE } else { roots[step] };
            if root < voxel(step) && root != words[step] {
                ids.store(voxel(step) as usize, root);
            }
            let firsts = gpu.ballot(root == voxel(step));
            if lane == 0 && (voxel(step) as usize) < ids.len() {
                self.pieces.firsts.set((voxel(step) / LANES) as usize, firsts);
            }
            let starts = (gpu.shuffle(root, lane.saturating_sub(1)) != root) | (lane == 0);
            let later = gpu.ballot(starts) >> lane >> 1;
            if starts && root != NONE {
                let voxels = (later.trailing_zeros() + 1).min(LANES - lane);
                if self.oversize.entries.is_empty() {
                    // A thread need not wait for an addition whose result it drops.
                    self.pieces.ids.add(root as usize, voxels);
                } else {
                    added[step] = (self.count(root, voxels), voxels);
                }
            }
        }
        for step in 0..STEPS {
            self.check(roots[step], added[step].0, added[step].1);
        }
    }
}

/// Lowers `end` to the least id in the area's last plane.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Frontier {
    pub pieces: Pieces,
    pub end: Buf<u32>,
}

impl Map for Frontier {
    const PER_THREAD: usize = 8;

    fn items(&self) -> usize {
        self.pieces.dims.plane() as usize
    }

    #[inline(always)]
    fn map(&self, places: impl Iterator<Item = usize>) {
        let first = self.pieces.ids.len() - self.items();
        self.end.lower(0, places.fold(NONE, |least, place| least.min(self.pieces.id((first + place) as u32))));
    }
}
