//! What is done with the connected parts of regions, once [`connect`](crate::connect) has found them.
//!
//! A voxel's *code* is its region's row, or [`NONE`] for the background. It is the label of the [`Pieces`].

use crate::connect::{CLAIMED, Pieces, is_root};
use crate::members::Members;
use crate::rank::Choice;
use crate::{Buf, Map, NONE};

/// What surrounds a part of the background is a row, [`NONE`] if nothing does, or this for several regions.
pub const SEVERAL: u32 = NONE - 1;

/// The voxels of a frame. Without frames it is [`NONE`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FrameVoxels(pub u32);

impl FrameVoxels {
    /// The frame of a voxel, counted from the slab's first.
    #[inline(always)]
    fn frame_of(self, voxel: u32) -> u32 {
        if self.0 == NONE { 0 } else { voxel / self.0.max(1) }
    }
}

/// Reads or writes the words at some places.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Exchange {
    pub words: Buf<u32>,
    pub places: Buf<u32>,
    pub values: Buf<u32>,
    /// Whether the values go to the words.
    pub writes: u32,
}

impl Map for Exchange {
    fn items(&self) -> usize {
        self.places.len()
    }

    #[inline(always)]
    fn map(&self, items: impl Iterator<Item = usize>) {
        for item in items {
            let place = self.places.get(item) as usize;
            if self.writes != 0 {
                self.words.set(place, self.values.get(item));
            } else {
                self.values.set(item, self.words.get(place));
            }
        }
    }
}

/// The size of the part that has an id.
#[inline(always)]
fn size_of_part(pieces: Pieces, id: u32) -> u32 {
    pieces.size(id as usize).unwrap_or(0)
}

/// Makes the parts of fewer than `min_size` voxels background.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct DropSpecks {
    pub pieces: Pieces,
    pub min_size: u32,
}

impl Map for DropSpecks {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.pieces.labels.len()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        for voxel in voxels {
            let id = self.pieces.id(voxel as u32);
            if id != NONE && size_of_part(self.pieces, id) < self.min_size {
                self.pieces.labels.set(voxel, NONE);
            }
        }
    }
}

/// Changes the codes so that the background's parts are found, and no others: each row becomes [`CLAIMED`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct OpenBackground {
    pub codes: Buf<u32>,
    pub frame: FrameVoxels,
}

impl Map for OpenBackground {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.codes.len()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        for voxel in voxels {
            let row = self.codes.get(voxel);
            self.codes.set(voxel, if row == NONE { self.frame.frame_of(voxel as u32) } else { CLAIMED | row });
        }
    }
}

/// The parts of the background, after [`OpenBackground`].
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Holes {
    pub pieces: Pieces,
    /// Larger parts are no holes.
    pub max_size: u32,
    /// By id, what surrounds each part that is small enough. It starts as [`NONE`].
    pub surroundings: Buf<u32>,
    pub frame: FrameVoxels,
}

/// Finds what surrounds the holes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct Surround(pub Holes);

impl Map for Surround {
    fn items(&self) -> usize {
        self.0.pieces.labels.len()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        let Holes { pieces, max_size, surroundings, frame } = self.0;
        for voxel in voxels {
            let id = pieces.id(voxel as u32);
            if id == NONE || size_of_part(pieces, id) > max_size {
                continue;
            }
            let own_frame = frame.frame_of(voxel as u32);
            let neighbours = pieces.dims.neighbours(voxel as u32);
            for side in 0..6 {
                let code = pieces.labels.get(neighbours[side] as usize);
                if code & CLAIMED == 0 || frame.frame_of(neighbours[side]) != own_frame {
                    continue;
                }
                let row = code & !CLAIMED;
                let mut known = surroundings.load(id as usize);
                if known == NONE {
                    known = surroundings.compare_swap(id as usize, NONE, row);
                }
                if known != NONE && known != row && known != SEVERAL {
                    surroundings.store(id as usize, SEVERAL);
                }
            }
        }
    }
}

/// Undoes [`OpenBackground`], and gives each hole that one region surrounds to that region.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct FillHoles(pub Holes);

impl Map for FillHoles {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.0.pieces.labels.len()
    }

    #[inline(always)]
    fn map(&self, voxels: impl Iterator<Item = usize>) {
        let Holes { pieces, max_size, surroundings, .. } = self.0;
        for voxel in voxels {
            let code = match pieces.id(voxel as u32) {
                NONE => pieces.labels.get(voxel) & !CLAIMED,
                id if size_of_part(pieces, id) > max_size => NONE,
                id => surroundings.get(id as usize),
            };
            pieces.labels.set(voxel, if code == SEVERAL { NONE } else { code });
        }
    }
}

/// Numbers the parts in order. Each number takes the place of the code of its part's first voxel.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct NumberParts {
    pub pieces: Pieces,
    /// The first voxels belong to the slab before, which has numbered their parts.
    pub shared: u32,
    /// The last number that earlier slabs have given.
    pub before: u32,
    pub frame: FrameVoxels,
    /// With frames, it takes the number of the slab's parts that lie before each, or stays [`NONE`] if that has none.
    pub frame_starts: Buf<u32>,
}

impl Choice for NumberParts {
    fn items(&self) -> usize {
        self.pieces.ids.len()
    }

    #[inline(always)]
    fn candidates(&self) -> Option<Members> {
        Some(self.pieces.before(self.items()))
    }

    #[inline(always)]
    fn test(&self, voxel: usize) -> (bool, bool) {
        let is_first = (voxel >= self.shared as usize) & is_root(self.pieces.ids.get(voxel));
        (is_first, is_first)
    }

    #[inline(always)]
    fn take(&self, voxel: usize, rank: u32, _: bool) {
        self.pieces.labels.set(voxel, self.before.wrapping_add(rank + 1));
        if !self.frame_starts.is_empty() {
            self.frame_starts.lower(self.frame.frame_of(voxel as u32) as usize, rank);
        }
    }
}

/// Gives each voxel that is not shared the number of its part, and the background 0.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct PaintParts {
    pub numbered: NumberParts,
    pub objects: Buf<u32>,
}

impl Map for PaintParts {
    const PER_THREAD: usize = 4;

    fn items(&self) -> usize {
        self.objects.len()
    }

    #[inline(always)]
    fn map(&self, places: impl Iterator<Item = usize>) {
        let NumberParts { pieces, shared, frame, frame_starts, .. } = self.numbered;
        for place in places {
            let id = pieces.id(shared + place as u32);
            // A part that joins an earlier one beyond the slab points at that.
            let id = if id == NONE { NONE } else { pieces.id(id) };
            if id == NONE {
                self.objects.set(place, 0);
                continue;
            }
            let number = pieces.labels.get(id as usize);
            let start = if frame_starts.is_empty() { 0 } else { frame_starts.get(frame.frame_of(id) as usize) };
            self.objects.set(place, number - start);
        }
    }
}
