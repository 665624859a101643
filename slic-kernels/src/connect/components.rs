//! Face-connected components, by union-find over the runs of each row.

use super::{CLAIMED, List, Pieces, ROOT, unite};
use crate::device::Gpu;
use crate::device::warp::LANES;
use crate::{Buf, Grid, Kernel, Map, NONE};

/// Voxels for each thread of the warp-wide kernels.
const STEPS: usize = 4;

fn warp_grid(pieces: &Pieces) -> Grid {
    Grid::Threads(pieces.ids.len().div_ceil(STEPS * LANES as usize) * LANES as usize)
}

#[inline(always)]
fn voxel_of(gpu: &impl Gpu, step: usize) -> usize {
    (gpu.warp() as usize * STEPS + step) * LANES as usize + gpu.lane() as usize
}

/// Points each voxel at the start of its run.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Runs(pub Pieces);

impl Kernel for Runs {
    fn grid(&self) -> Grid {
        warp_grid(&self.0)
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        let Pieces { labels, ids, dims, .. } = self.0;
        let mut pairs = [(0, 0); STEPS];
        for step in 0..STEPS {
            let voxel = voxel_of(gpu, step).min(ids.len() - 1);
            pairs[step] = (labels.get(voxel), labels.get(voxel.saturating_sub(1)));
        }
        for step in 0..STEPS {
            let (voxel, (label, left)) = (voxel_of(gpu, step) as u32, pairs[step]);
            let starts = voxel.is_multiple_of(dims.0[2].max(1)) | (label != left);
            let earlier = gpu.ballot(starts) << (LANES - 1 - gpu.lane());
            // A run that began before the warp's voxels is reached through the voxel just before them.
            let parent = if starts { ROOT } else { voxel - earlier.leading_zeros().min(gpu.lane() + 1) };
            if (voxel as usize) < ids.len() {
                ids.set(voxel as usize, if label & CLAIMED != 0 { NONE } else { parent });
            }
        }
    }
}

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

/// Unites the runs that touch.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct UniteRuns(pub Pieces);

impl Map for UniteRuns {
    const PER_THREAD: usize = 2;

    fn items(&self) -> usize {
        self.0.ids.len()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        let Pieces { labels, ids, dims, .. } = self.0;
        let [plane, row, _] = dims.strides();
        for voxel in voxels {
            let (label, voxel) = (labels.get(voxel), voxel as u32);
            let [z, y, x] = dims.point(voxel);
            let alike = |exists: bool, back: u32| exists && labels.get((voxel - back) as usize) == label;
            let (up, back) = Alike {
                left: alike(x > 0, 1),
                up: alike(y > 0, row),
                back: alike(z > 0, plane),
                up_left: alike((y > 0) & (x > 0), row + 1),
                back_left: alike((z > 0) & (x > 0), plane + 1),
                back_up: alike((z > 0) & (y > 0), plane + row),
            }
            .unions();
            if label & CLAIMED == 0 && (up | back) {
                unite(ids, voxel, voxel - if up { row } else { plane });
                if up & back {
                    unite(ids, voxel, voxel - plane);
                }
            }
        }
    }
}

/// Points each voxel at its root, counts the components' sizes, and lists those of more than `max_size` voxels.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct CountSizes {
    pub pieces: Pieces,
    pub max_size: u32,
    pub oversize: List,
}

impl CountSizes {
    /// The root of a voxel that holds `word`, or `NONE`. It changes nothing, since other threads are writing roots.
    #[inline(always)]
    pub fn root(&self, mut voxel: u32, mut word: u32) -> u32 {
        while word & ROOT == 0 {
            (voxel, word) = (word, self.pieces.ids.load(word as usize));
        }
        if word == NONE { NONE } else { voxel }
    }

    #[inline(always)]
    pub fn count(&self, root: u32, voxels: u32) {
        let before = self.pieces.ids.fetch_add(root as usize, voxels) & !ROOT;
        if before <= self.max_size && before + voxels > self.max_size {
            self.oversize.push(root);
        }
    }
}

impl Kernel for CountSizes {
    fn grid(&self) -> Grid {
        warp_grid(&self.pieces)
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        let (ids, lane) = (self.pieces.ids, gpu.lane());
        let mut words = [NONE; STEPS];
        for step in 0..STEPS {
            if voxel_of(gpu, step) < ids.len() {
                words[step] = ids.load(voxel_of(gpu, step));
            }
        }
        for step in 0..STEPS {
            let voxel = voxel_of(gpu, step) as u32;
            let root = self.root(voxel, words[step]);
            if root < voxel && root != words[step] {
                ids.store(voxel as usize, root);
            }
            let starts = (gpu.shuffle(root, lane.saturating_sub(1)) != root) | (lane == 0);
            let later = gpu.ballot(starts) >> lane >> 1;
            if starts && root != NONE {
                self.count(root, (later.trailing_zeros() + 1).min(LANES - lane));
            }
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
