//! [Shifting](super::shift) on a GPU.
//!
//! Only some voxels lie on a boundary, and few of those would move. So a warp takes a tile of a phase in three steps, each
//! of which lists in shared memory the voxels for the next, and all its lanes have work in each.

use super::shift::{AROUND, Shift};
use crate::device::Gpu;
use crate::device::hint::rolled;
use crate::device::warp::LANES;
use crate::geometry::{Dims, each_axis};
use crate::{Grid, Kernel, NONE};

/// The voxels in a tile, each of whose *items* fits a byte.
const TILE: u32 = 256;
const WARPS: u32 = 4;
/// The words of a list of items. A warp has two of those, and a list of labels.
const LIST_WORDS: u32 = TILE / 4;
const WARP_WORDS: u32 = 2 * LIST_WORDS + TILE;

#[repr(C)]
#[derive(Clone, Copy)]
pub(super) struct Tiles {
    /// The logarithms of a tile's lengths.
    bits: [u32; 3],
    counts: Dims,
}

impl Tiles {
    /// A tile is compact, so that it meets few segments, but four times as long along x, where its voxels share lines of
    /// memory.
    pub fn new(Dims(phase): Dims) -> Self {
        let mut bits = [0; 3];
        for _ in 0..TILE.ilog2() {
            let length = |axis: usize| (1 << bits[axis] >= phase[axis], bits[axis] + if axis == 2 { 0 } else { 2 });
            let shortest = [2, 0, 1].into_iter().min_by_key(|&axis| length(axis));
            bits[shortest.unwrap_or(2)] += 1;
        }
        Self { bits, counts: Dims(each_axis(|axis| phase[axis].div_ceil(1 << bits[axis]))) }
    }

    /// Where an item lies in its tile.
    #[inline(always)]
    fn offset(&self, item: u32) -> [u32; 3] {
        let row = item >> self.bits[2];
        [row >> self.bits[1], row & ((1 << self.bits[1]) - 1), item & ((1 << self.bits[2]) - 1)]
    }
}

/// This lane's place in a list of `len` entries, if it adds one. The list grows by all lanes that do.
#[inline(always)]
fn append(gpu: &impl Gpu, adds: bool, len: &mut u32) -> Option<u32> {
    let lanes = gpu.ballot(adds);
    let place = *len + (lanes & ((1 << gpu.lane()) - 1)).count_ones();
    *len += lanes.count_ones();
    adds.then_some(place)
}

impl<const FLAT: bool> Kernel for Shift<FLAT> {
    const SHARED_WORDS: u32 = WARP_WORDS / 2;

    fn grid(&self) -> Grid {
        Grid::Exactly { blocks: (self.tiles.counts.voxels() as u32).div_ceil(WARPS), threads: WARPS * LANES }
    }

    #[inline(always)]
    fn run(&self, gpu: &impl Gpu) {
        let Self { tiles, phase, .. } = self;
        if gpu.warp() as usize >= tiles.counts.voxels() {
            return;
        }
        let words = gpu.shared_words().part(gpu.thread() / LANES * WARP_WORDS, WARP_WORDS);
        let on_boundary = words.part(0, LIST_WORDS);
        let movers = words.part(LIST_WORDS, LIST_WORDS);
        let new_labels = words.part(2 * LIST_WORDS, TILE);
        let tile = tiles.counts.point(gpu.warp());
        let corner = each_axis(|axis| tile[axis] << tiles.bits[axis]);
        let point_at = |offset: [u32; 3]| {
            each_axis(|axis| if FLAT && axis == 1 { 0 } else { phase.first[axis] + 2 * (corner[axis] + offset[axis]) })
        };

        // A lane first looks at all its voxels, so that its loads overlap.
        let mut found = 0u32;
        for step in 0..TILE / LANES {
            let offset = tiles.offset(step * LANES + gpu.lane());
            let fits = each_axis(|axis| corner[axis] + offset[axis] < phase.dims.0[axis]);
            let is_in_phase = fits[0] & fits[1] & fits[2];
            let point = point_at(each_axis(|axis| if is_in_phase { offset[axis] } else { 0 }));
            found |= u32::from(is_in_phase & self.is_on_boundary(point)) << step;
        }
        let mut waiting = 0;
        for step in 0..TILE / LANES {
            if let Some(place) = append(gpu, found >> step & 1 != 0, &mut waiting) {
                on_boundary.set_byte(place, step * LANES + gpu.lane());
            }
        }
        gpu.sync_warp();

        let mut moving = 0;
        let mut first = 0;
        while first < waiting {
            rolled();
            let mut item = 0;
            let mut rival = NONE;
            if first + gpu.lane() < waiting {
                item = on_boundary.get_byte(first + gpu.lane());
                rival = self.best_rival(point_at(tiles.offset(item)));
            }
            if let Some(place) = append(gpu, rival != NONE, &mut moving) {
                movers.set_byte(place, item);
                new_labels.set(place, rival);
            }
            first += LANES;
        }
        gpu.sync_warp();

        let mut place = gpu.lane();
        while place < moving {
            rolled();
            let point = point_at(tiles.offset(movers.get_byte(place)));
            let label_at = self.labels_around(point);
            self.give(point, [label_at([0; 3]), new_labels.get(place)], |near| label_at(AROUND[near]));
            place += LANES;
        }
    }
}
